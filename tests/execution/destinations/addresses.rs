//! What a trigger's settings may make a dispatcher call. Every address here is a listener of the test's own.

use super::*;

const ONCE: &str = "retry: {maxAttempts: 1}\n";

#[tokio::test]
async fn without_the_flag_nothing_reaches_loopback_and_the_error_names_the_address_and_the_flag() {
    let (stack, mut endpoint) = (Stack::start().await, Endpoint::accepting().await);
    let port = endpoint.url.rsplit(':').next().unwrap().to_owned();
    let oauth = format!("auth: {{oauth2: {{tokenUrl: '{}', clientId: a, clientSecret: b}}}}", endpoint.url);
    let hosts = ["127.0.0.1", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "localhost"];
    for (number, (host, more)) in
        hosts.map(|host| (host, "")).into_iter().chain([("127.0.0.1", &oauth[..])]).enumerate()
    {
        let (name, own) = (format!("t{number}"), destination(&format!("http://{host}:{port}/"), more));
        post(&stack.live(&name, &format!("{ONCE}{own}")).await, "{}").accepted().await;
        let error = stack.last_error().await;
        let names_address = error.contains("--allow-outbound 127.0.0.1") || error.contains("--allow-outbound ::1");
        assert!(names_address && error.starts_with(if more.is_empty() { "no reply" } else { "no token" }), "{error}");
        stack.line(&format!("route test {name} default")).await.assert_fails_with("--allow-outbound");
    }
    assert!(endpoint.so_far().is_empty());
}

#[tokio::test]
async fn only_the_proxy_that_the_operator_names_is_used_and_only_for_allowed_targets() {
    let (mut proxy, mut endpoint) = (Endpoint::accepting().await, Endpoint::accepting().await);
    let mut stack = Stack::start().await;
    let url = stack.live("orders", &format!("{ONCE}{}", destination(&endpoint.url, ""))).await;
    let by_proxy = ["--outbound-proxy", &proxy.url];
    for options in [&LOOPBACK[..], &[LOOPBACK, by_proxy].concat(), &by_proxy] {
        stack.dispatcher.process.signal(Signal::KILL);
        stack.dispatcher.process.exit().await;
        let mut command = stack.site.command(&["dispatcher", "--public-url", &stack.ingress.url, "--grpc", ANY_PORT]);
        let variables = ["HTTP_PROXY", "http_proxy", "ALL_PROXY"].map(|name| (name, &proxy.url));
        stack.dispatcher.process = Process::start(command.args(options).envs(variables));
        stack.client = Client::new(&stack.dispatcher.process.url("grpc").await, &stack.api_key).unwrap();
        post(&url, "{}").accepted().await;
        stack.newest_when(if options == by_proxy { RunState::Failed } else { RunState::Succeeded }).await;
    }
    assert!(stack.last_error().await.contains("127.0.0.1 is not a public address"));
    let proxied = proxy.so_far();
    assert_eq!((endpoint.so_far().len(), proxied.len()), (1, 1));
    assert_eq!(proxied[0].header("host"), endpoint.url.strip_prefix("http://"));
}

#[tokio::test]
async fn dev_reaches_loopback_by_itself() {
    let (dir, mut endpoint) = (tempfile::tempdir().unwrap(), Endpoint::accepting().await);
    let mut dev = Process::start(&mut hookrun(
        dir.path(),
        &["dev", "--http", ANY_PORT, "--grpc", ANY_PORT, "--console", ANY_PORT],
    ));
    dev.wait_for("API key").await;
    std::fs::write(dir.path().join("t.yaml"), format!("name: t\nstate: live\n{}", destination(&endpoint.url, "")))
        .unwrap();
    finish(&mut hookrun(dir.path(), &["apply", "-f", "t.yaml"])).await.ok();
    finish(&mut hookrun(dir.path(), &["trigger", "send", "t", "-d", "7"])).await.ok();
    assert_eq!(endpoint.next().await.body, "7");
    dev.signal(Signal::TERM);
    assert!(dev.exit().await.success());
}
