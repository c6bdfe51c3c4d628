//! Signatures, OAuth and TLS.

use std::{
    fs,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
};

use reqwest::Method;
use serde_json::json;
use tokio::{net::TcpStream, process::Command};

use super::*;

#[tokio::test]
async fn every_attempt_is_signed_with_the_runs_id_so_that_a_receiver_of_that_scheme_accepts_it() {
    let (stack, mut endpoint) = (stack().await, Endpoint::start(|_| reply(400, "")).await);
    let signed = destination(&endpoint.url, &format!("sign: {{secret: '{SIGNING_SECRET}'}}"));
    let url = stack.live("retried", &format!("retry: {{maxAttempts: 2, initialBackoff: 1ms}}\n{signed}")).await;
    post(&url, "{}").header("webhook-id", "theirs").header("svix-signature", "v1,theirs").accepted().await;
    let run = stack.newest_when(RunState::Failed).await;
    for got in [endpoint.next().await, endpoint.next().await] {
        assert_eq!((got.header("webhook-id"), got.header("svix-signature")), (Some(&run.id[..]), None));
    }

    for preset in ["standard-webhooks", "svix", "stripe", "github", "slack", "shopify"] {
        let inner = format!("sender: {preset}\nverify: {{secret: '{SIGNING_SECRET}'}}");
        let sign = format!("sign: {{secret: '{SIGNING_SECRET}', sender: {preset}}}");
        let own = destination(&stack.live(preset, &inner).await, &sign);
        post(&stack.live(&format!("to-{preset}"), &own).await, r#"{"id":"evt_1"}"#).accepted().await;
        stack.until_succeeded(&format!("to-{preset}"), 1).await;
        assert_eq!(stack.counts(preset).await.queued, 1, "{preset}");
    }
}

#[tokio::test]
#[ignore = "needs the npm packages standardwebhooks and stripe"]
async fn the_libraries_of_standard_webhooks_and_stripe_accept_what_is_signed() {
    const CHECK: &str = "
        const [scheme, secret, body, headers] = process.argv.slice(1).map(JSON.parse);
        const event = scheme === 'stripe'
          ? require('stripe').webhooks.constructEvent(body, headers['stripe-signature'], secret)
          : new (require('standardwebhooks').Webhook)(secret).verify(body, headers);
        console.log(event.name);";
    let (stack, mut endpoint) = (stack().await, Endpoint::accepting().await);
    for scheme in ["standard-webhooks", "stripe"] {
        let own = destination(&endpoint.url, &format!("sign: {{secret: '{SIGNING_SECRET}', sender: {scheme}}}"));
        post(&stack.live(scheme, &own).await, r#"{ "name": "Zoë", "total": 1.10 }"#).accepted().await;
        let got = endpoint.next().await;
        let headers: Value = got.headers.keys().map(|name| (name.as_str(), got.header(name.as_str()))).collect();
        let check = async |body: &str| {
            let arguments =
                [json!(scheme), json!(SIGNING_SECRET), json!(body), headers.clone()].map(|it| it.to_string());
            let tools = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools");
            finish(Command::new("node").args(["-e", CHECK]).args(arguments).current_dir(tools)).await
        };
        assert_eq!(check(text(&got.body)).await.ok(), "Zoë\n");
        check(&text(&got.body).replace("1.10", "9.10")).await.assert_fails_with("signature");
    }
}

/// Issues `token-number-1` and so on, and counts them.
async fn token_server(expires_in: u32, accepts: fn(&Received) -> bool) -> (Endpoint, Arc<AtomicU64>) {
    let issued = Arc::new(AtomicU64::new(0));
    let counter = issued.clone();
    let server = Endpoint::start(move |got| match accepts(got) {
        true => {
            let token = format!("token-number-{}", counter.fetch_add(1, SeqCst) + 1);
            reply(200, &json!({"access_token": token, "expires_in": expires_in}).to_string())
        }
        false => reply(401, &format!("unknown client {}", text(&got.body))),
    });
    (server.await, issued)
}

fn with_oauth(endpoint: &Endpoint, server: &Endpoint) -> String {
    let client = format!("tokenUrl: '{}', clientId: shop, clientSecret: 'ZZZZ secret/1', scopes: [a, b]", server.url);
    format!(
        "dataField: .\nretry: {{maxAttempts: 1}}\n{}",
        destination(&endpoint.url, &format!("auth: {{oauth2: {{{client}}}}}"))
    )
}

#[tokio::test]
async fn attempts_share_a_token_and_a_refused_one_is_replaced_once_with_no_attempt_spent() {
    let (stack, (mut server, issued)) = (stack().await, token_server(3600, |_| true).await);
    let valid = Arc::new(AtomicU64::new(1));
    let current = valid.clone();
    let endpoint = Endpoint::start(move |got| {
        let (shown, wanted) = (got.header("authorization").unwrap(), current.load(SeqCst));
        reply(if shown == format!("Bearer token-number-{wanted}") { 200 } else { 401 }, shown)
    });
    let endpoint = endpoint.await;
    let url = stack.live("orders", &with_oauth(&endpoint, &server)).await;
    for round in 1..=3 {
        valid.store(round, SeqCst);
        post(&url, numbers(50)).accepted().await;
        stack.until_succeeded("orders", 50 * round).await;
        assert_eq!(issued.load(SeqCst), round);
    }
    let asked = server.next().await;
    let basic = format!("Basic {}", data_encoding::BASE64.encode(b"shop:ZZZZ+secret%2F1"));
    assert_eq!(
        (text(&asked.body), asked.header("authorization")),
        ("grant_type=client_credentials&scope=a+b", Some(&basic[..]))
    );
    assert_eq!(stack.newest_when(RunState::Succeeded).await.answer, "200 OK\nBearer [redacted]");

    valid.store(0, SeqCst);
    post(&url, numbers(50)).accepted().await;
    until("the runs to fail", async || stack.counts("orders").await.failed == 50).await;
    assert!(issued.load(SeqCst) < 10, "an endpoint that refuses every token must not cost one for each run");
}

#[tokio::test]
async fn a_token_is_renewed_when_it_expires_also_by_a_server_that_wants_the_secret_in_the_form() {
    let in_form = |got: &Received| text(&got.body).ends_with("&client_id=shop&client_secret=ZZZZ+secret%2F1");
    let (stack, (mut server, _), mut endpoint) =
        (stack().await, token_server(1, in_form).await, Endpoint::accepting().await);
    let url = stack.live("orders", &with_oauth(&endpoint, &server)).await;
    until("a second token", async || {
        post(&url, "[1]").accepted().await;
        endpoint.next().await.header("authorization") == Some("Bearer token-number-2")
    })
    .await;
    assert_eq!(server.so_far().iter().map(in_form).collect::<Vec<_>>(), [false, true, true]);

    let (refusing, _) = token_server(1, |_| false).await;
    post(&stack.live("refused", &with_oauth(&endpoint, &refusing)).await, "[1]").accepted().await;
    let error = stack.last_error().await;
    assert!(error.starts_with("no token: the reply was 401") && error.ends_with("client_secret=[redacted]"), "{error}");
}

/// The `tls` setting with these of the files that `make_certificates` writes.
fn tls(dir: &Path, names: &[&str]) -> String {
    let pem = |name: &&str| (name.to_string(), fs::read_to_string(dir.join(format!("{name}.pem"))).unwrap());
    format!("tls: {}", names.iter().map(pem).collect::<Value>())
}

#[tokio::test]
async fn mutual_tls_needs_both_the_authority_and_the_clients_certificate() {
    let stack = stack().await;
    let dir = stack.site.dir.path().join("tls");
    make_certificates(&dir).await;
    let line =
        "s_server -accept 127.0.0.1:0 -cert cert.pem -key key.pem -CAfile ca.pem -Verify 1 -verify_return_error -www";
    let server = Process::start(Command::new("openssl").args(line.split(' ')).current_dir(&dir).kill_on_drop(true));
    let address = format!("https://{}/", server.wait_for("ACCEPT ").await);
    let send = async |name: &str, files: &[&str]| {
        let settings =
            format!("methods: [GET]\nretry: {{maxAttempts: 1}}\n{}", destination(&address, &tls(&dir, files)));
        request(Method::GET, &format!("{}?a=1", stack.live(name, &settings).await), "").accepted().await;
    };
    send("both", &["ca", "cert", "key"]).await;
    assert!(stack.newest_when(RunState::Succeeded).await.answer.starts_with("200 OK"));
    send("distrustful", &["cert", "key"]).await;
    assert!(stack.last_error().await.contains("UnknownIssuer"));
    send("anonymous", &["ca"]).await;
    assert!(stack.last_error().await.starts_with("no reply"));
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn nginx_gets_every_run_over_mutual_tls_and_http2_though_it_keeps_retiring_connections() {
    let (stack, port) = (stack().await, spare_port());
    let dir = stack.site.dir.path().join("nginx");
    make_certificates(&dir).await;
    let config = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; keepalive_requests 100;
         server {{ listen 127.0.0.1:{port} ssl http2; ssl_certificate cert.pem; ssl_certificate_key key.pem;
         ssl_client_certificate ca.pem; ssl_verify_client on; return 200 '$server_protocol $ssl_client_s_dn'; }} }}"
    );
    fs::write(dir.join("nginx.conf"), config).unwrap();
    let mut nginx = Command::new("nginx");
    let _nginx =
        Process::start(nginx.arg("-p").arg(&dir).args(["-e", "stderr", "-c", "nginx.conf"]).kill_on_drop(true));
    until("nginx", async || TcpStream::connect(("127.0.0.1", port)).await.is_ok()).await;
    let own = destination(&format!("https://127.0.0.1:{port}/"), &tls(&dir, &["ca", "cert", "key"]));
    post(&stack.live("orders", &format!("dataField: .\n{own}")).await, numbers(1000)).accepted().await;
    stack.until_succeeded("orders", 1000).await;
    let runs = stack.runs().await;
    assert_eq!(stack.run(&runs[0]).await.answer, "200 OK\nHTTP/2.0 CN=node");
    assert_eq!(runs.iter().flat_map(|run| &run.failed_attempts).next(), None);
}
