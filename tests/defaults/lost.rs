use hookrun_core::time::unix_ms;
use serde_json::json;
use warp::http::Response;

use super::*;

#[tokio::test]
async fn a_retired_url_answers_404_unless_its_trigger_says_accept() {
    let stack = Stack::on(Site::new(&[]).await, &["--ops", ANY_PORT]).await;
    let first = stack.live("orders", "").await;
    let second = stack.line("trigger rotate-url orders --json").await.rows()[0]["url"].as_str().unwrap().to_owned();
    post(&first, "{}").send().await.assert_error(404, "url_retired");
    assert_eq!(stack.activity("orders").await.entries[0].kind, "retired_url");
    stack.line("trigger delete orders").await.ok();
    for url in [&first, &second] {
        post(url, "{}").send().await.assert_error(404, "url_retired");
    }

    let quiet = stack.live("quiet", "retiredUrl: accept").await;
    for line in ["trigger rotate-url quiet", "trigger delete quiet"] {
        stack.line(line).await.ok();
        post(&quiet, "{}").accepted().await;
    }
    post(&format!("{}/hooks/{}", stack.ingress.url, "a".repeat(48)), "{}").accepted().await;
    let metrics = request(Method::GET, &format!("{}/metrics", stack.ingress.process.url("ops").await), "").send().await;
    assert!(text(&metrics.body).contains(r#"outcome="unknown_url",refused="false"} 2"#));
}

#[tokio::test]
async fn retry_after_lengthens_a_backoff_and_never_shortens_it() {
    let answer = |got: &Received| {
        Response::builder().status(503).header("retry-after", text(&got.body)).body(String::new()).unwrap()
    };
    let (stack, endpoint) = (Stack::start().await, Endpoint::start(answer).await);
    let url = stack.live("orders", "retry: {initialBackoff: 10m}").await;
    let _forwarder = Process::start(&mut stack.command(&["forward", &endpoint.url]));
    for (seconds, expected) in [(1, 480..=720), (7200, 7200..=7200)] {
        post(&url, seconds.to_string()).accepted().await;
        let run = eventually("a failed attempt", async || {
            Some(newest(&stack).await).filter(|it| !it.failed_attempts.is_empty())
        })
        .await;
        let wait_ms =
            unix_ms(run.due_time.unwrap_or_default()).saturating_sub(unix_ms(run.failed_attempts[0].end_time.unwrap()));
        assert!(expected.contains(&(wait_ms / 1000)), "{wait_ms}");
    }
}

#[tokio::test]
async fn apply_does_not_bring_back_a_secret_that_was_replaced() {
    let stack = Stack::start().await;
    let apply =
        async |secret| apply_file(&stack, "name: t\nstate: live\nverify:\n  secret: ${S}", ("S", secret), &[]).await;
    apply("first").await.ok();
    stack.line("trigger rotate-secret t --secret second --overlap 24h").await.ok();
    apply("first").await.assert_fails_with("retiring");
    assert_eq!(apply("second").await.ok(), "t: unchanged\n");
    let url = stack.trigger("t").await.url;
    assert_eq!(runs_after(&stack, ["first", "second"].map(|secret| post(&url, "{}").signed(secret))).await, 2);

    stack.line("trigger rotate-secret t --secret third").await.ok();
    apply("first").await.assert_fails_with("retired");
    stack.line("trigger rotate-secret t --secret first").await.ok();
    apply("first").await.ok();
}

#[tokio::test]
async fn a_variable_in_a_filter_is_filled_from_the_environment() {
    let stack = Stack::start().await;
    let file = "name: t\nstate: live\nfilter: payload.env == \"${ENVNAME}\"";
    apply_file(&stack, file, ("ENVNAME", "prod"), &[]).await.ok();
    post(&stack.trigger("t").await.url, r#"{"env":"prod"}"#).accepted().await;
    assert_eq!(newest(&stack).await.state(), RunState::Queued);
    apply_file(&stack, file, ("OTHER", ""), &[]).await.assert_fails_with("ENVNAME is not set");
}

#[tokio::test]
async fn a_missing_field_is_null_to_equality_and_false_to_order() {
    let stack = Stack::start().await;
    for (filter, state) in [("payload.kind != 'test'", RunState::Queued), ("payload.n < 1", RunState::Filtered)] {
        post(&stack.live("t", &format!("filter: {filter}")).await, "{}").accepted().await;
        assert_eq!(newest(&stack).await.state(), state, "{filter}");
    }
}

#[tokio::test]
async fn one_id_in_two_topics_or_sites_is_two_events() {
    let stack = Stack::start().await;
    let url = stack.live("grid", "sender: azure-event-grid\nverify: none").await;
    let event = |topic: &str| post(&url, json!([{"id": "1", "topic": topic}]).to_string());
    assert_eq!(runs_after(&stack, ["/s/a", "/s/b", "/s/a"].map(event)).await, 2);
    assert_eq!(stack.line("run find 1 --json").await.rows().len(), 1, "the id alone still finds the latest");

    let url = stack.live("jira", "sender: jira\nverify: none").await;
    let event =
        |site: &str| post(&url, json!({"self": site}).to_string()).header("x-atlassian-webhook-identifier", "7");
    assert_eq!(runs_after(&stack, ["a.example", "b.example", "a.example"].map(event)).await, 4);
}

#[tokio::test]
async fn each_item_has_its_own_scope() {
    let stack = Stack::start().await;
    let settings =
        "sender: {batch: ., deliveryId: 'item:/id', deliveryIdScope: 'item:/shop'}\nverify: none\ndataField: .";
    let url = stack.live("t", settings).await;
    assert_eq!(runs_after(&stack, [post(&url, r#"[{"id":5,"shop":"x"},{"id":5,"shop":"y"}]"#)]).await, 2);
    assert_eq!(runs_after(&stack, [post(&url, r#"[{"id":5,"shop":"z"},{"id":5,"shop":"y"}]"#)]).await, 3);
}

#[tokio::test]
async fn linears_last_retry_is_taken_and_a_copy_under_another_id_is_not() {
    let stack = Stack::start().await;
    let url = stack.live("t", &format!("sender: linear\nverify: {{secret: {SECRET}}}")).await;
    let sent = |(hours, id): (u64, &str), now_ms: u64| {
        let body = json!({"type": "Issue", "webhookTimestamp": now_ms - hours * 3_600_000}).to_string();
        post(&url, &body).header("linear-signature", signature(SECRET, body.as_bytes())).header("linear-delivery", id)
    };
    let now_ms = now_ms();
    assert_eq!(runs_after(&stack, [(6, "a"), (6, "b"), (5, "a"), (5, "c")].map(|it| sent(it, now_ms))).await, 1);
    sent((9, "d"), now_ms).send().await.assert_error(401, "unauthorized");
}

#[tokio::test]
async fn gitlab_and_jira_may_send_large_bodies() {
    let stack = Stack::start().await;
    for (count, sender) in (1..).zip(["gitlab", "jira"]) {
        let url = stack.live(sender, &format!("sender: {sender}\nverify: none")).await;
        assert_eq!(runs_after(&stack, [post(&url, json!("x".repeat(3_000_000)).to_string())]).await, count);
    }
}

#[tokio::test]
async fn basic_authentication_challenges() {
    let stack = Stack::start().await;
    let answer = post(&stack.live("t", "verify: {type: basic, secret: 'a:b'}").await, "{}").send().await;
    assert_eq!((answer.status, answer.header("www-authenticate")), (401, r#"Basic realm="hookrun", charset="UTF-8""#));
}

#[tokio::test]
async fn mailgun_may_post_a_form() {
    let stack = Stack::start().await;
    let url = stack.live("t", &format!("sender: mailgun\nverify: {{secret: {SECRET}}}")).await;
    let time = seconds_ago(Duration::from_hours(8));
    let body =
        format!("subject=hi&timestamp={time}&token=t1&signature={}", signature(SECRET, format!("{time}t1").as_bytes()));
    assert_eq!(runs_after(&stack, [form(&url, &body), form(&url, body.replace("hi", "forged"))]).await, 1);
}

#[tokio::test]
async fn supabase_has_its_own_spelling_of_secrets_and_signatures_and_needs_json_back() {
    let (stack, time) = (Stack::start().await, seconds_ago(Duration::ZERO));
    let base64 = |bytes: &[u8]| data_encoding::BASE64.encode(bytes);
    let mac =
        data_encoding::HEXLOWER.decode(signature(SECRET, format!("m1.{time}.{{}}").as_bytes()).as_bytes()).unwrap();
    for sender in ["standard-webhooks", "supabase-auth"] {
        let settings = format!("sender: {sender}\nverify: {{secret: 'v1,whsec_{}'}}", base64(SECRET.as_bytes()));
        let request = post(&stack.live(sender, &settings).await, "{}").header("webhook-id", "m1");
        let signatures = format!("v1,{}, v1,{}", base64(&mac), base64(&[0; 32]));
        let answer =
            request.header("webhook-timestamp", time.to_string()).header("webhook-signature", signatures).send().await;
        assert_eq!((answer.status, answer.header("content-type"), text(&answer.body)), (200, "application/json", "{}"));
    }
}

#[tokio::test]
async fn discord_gets_the_reply_that_suits_the_interaction() {
    let stack = Stack::start().await;
    let url = stack.live("t", "sender: discord\nverify: none").await;
    for (kind, expected) in [(4, json!({"type": 8, "data": {"choices": []}})), (2, json!({"type": 5}))] {
        let answer = post(&url, json!({"id": kind, "type": kind}).to_string()).send().await;
        assert_eq!(serde_json::from_slice::<serde_json::Value>(&answer.body).unwrap(), expected);
    }
    assert_eq!(stack.runs().await.len(), 2);
}

#[tokio::test]
async fn a_bare_object_is_a_batch_of_one() {
    let stack = Stack::start().await;
    post(&stack.live("t", "dataField: .").await, r#"{"id":1}"#).accepted().await;
    assert_eq!(stack.outputs().await, [r#"{"id":1}"#]);
}

#[tokio::test]
async fn one_odd_field_does_not_cost_the_others() {
    let stack = Stack::start().await;
    let url = stack.live("t", "").await;
    form(&url, "a=1&b=%FF").accepted().await;
    let part = |name: &str, head: &str| {
        format!("--x\r\nContent-Disposition: form-data; name={name}\r\n{head}\r\n").into_bytes()
    };
    let own_charset = part("a", "Content-Type: text/plain; charset=iso-8859-1\r\n");
    let body = [&own_charset[..], b"\xE9\r\n", &part("b", ""), b"\xFF\r\n--x--\r\n"].concat();
    request(Method::POST, &url, body).header("content-type", "multipart/form-data; boundary=x").accepted().await;
    let expected = ["1", "é"].map(|a| format!(r#"{{"a":"{a}","b":{{"size":1,"base64":"/w=="}}}}"#));
    assert_eq!(stack.outputs().await, expected);
}

#[tokio::test]
async fn an_object_is_a_dedupe_key_whatever_its_order() {
    let stack = Stack::start().await;
    let url = stack.live("t", "dedupe: {by: payload.doc}").await;
    let bodies = [r#"{"doc":{"a":1,"b":2}}"#, r#"{"doc":{"b":2,"a":1}}"#, r#"{"doc":{"a":2,"b":1}}"#];
    assert_eq!(runs_after(&stack, bodies.map(|body| post(&url, body))).await, 2);
    assert_eq!(stack.counts("t").await.queued, 2);
}

#[tokio::test]
async fn activity_tells_of_requests_that_miss_the_url_or_break_http() {
    let stack = Stack::start().await;
    for (name, settings) in [("token", ""), ("fixed", "path: /shop/orders\nverify: none")] {
        let url = stack.live(name, settings).await;
        let says =
            async |part: &str| stack.activity(name).await.entries.first().is_some_and(|it| it.message.contains(part));
        post(&format!("{url}/messages-upsert"), "{}").send().await.assert_error(404, "not_found");
        assert!(says(if name == "token" { "`POST URL/messages-upsert`" } else { "`POST URL/…`" }).await);

        let mut raw = RawPost::begin(&url, "Content-Length: 0\r\n").await;
        raw.status().await;
        raw.write(format!("POST {}?a=\"b\" HTTP/1.1\r\n\r\n", url.strip_prefix(&stack.ingress.url).unwrap())).await;
        until("a note of the raw quote", async || says("a raw `\"`").await).await;
    }
    let url = stack.trigger("token").await.url;
    for mangled in [format!("{url}%20"), format!("{url}."), url.replace("/hooks/", "//hooks/"), url.to_uppercase()] {
        post(&mangled, "{}").send().await.assert_error(404, "not_found");
    }
    let activity = stack.activity("token").await;
    assert!(
        activity.counters["not_found"] == 5 && !format!("{activity:?}").to_lowercase().contains(&url[url.len() - 20..])
    );
}
