//! What is sent, and what the reply makes of the run.

use reqwest::Method;

use super::*;

#[tokio::test]
async fn a_delivery_goes_on_as_it_was_received_and_its_run_keeps_the_answer() {
    let (stack, mut endpoint) = (stack().await, Endpoint::start(|_| reply(201, "made\n")).await);
    let own =
        destination(&format!("{}/in?role=hook", endpoint.url), "headers: {x-team: ours}, auth: {bearer: the-token}");
    let url = stack.live("orders", &format!("verify: {{secret: {SECRET}}}\nmethods: [PUT]\n{own}")).await;
    let sent = request(Method::PUT, &format!("{url}?a=1&role=admin"), r#"{ "qty" : 2.50 }"#).signed(SECRET);
    let forged = ["authorization", "x-team", "webhook-id", "hookrun-run-id", "hookrun-test", "cookie"];
    forged.iter().fold(sent, |sent, name| sent.header(name, "theirs")).accepted().await;

    let (got, run) = (endpoint.next().await, stack.newest_when(RunState::Succeeded).await);
    assert_eq!(
        (&got.method, &got.target[..], text(&got.body)),
        (&Method::PUT, "/in?role=hook&a=1", r#"{ "qty" : 2.50 }"#)
    );
    assert_eq!(got.header("x-hub-signature-256").unwrap(), format!("sha256={}", signature(SECRET, &got.body)));
    let ours = [Some("Bearer the-token"), Some("ours"), Some(&run.id[..]), Some(&run.id[..]), None, None];
    assert_eq!(forged.map(|name| got.header(name)), ours);
    assert!(got.headers.values().all(|value| value != "theirs"));
    assert_eq!((&run.answer[..], run.start_time.is_some()), ("201 Created\nmade", true));
}

#[tokio::test]
async fn a_senders_webhook_id_stays_only_while_its_signature_holds_and_it_names_one_run() {
    let (stack, mut endpoint) = (stack().await, Endpoint::accepting().await);
    let by_id = "dedupe: {by: 'headers[\"webhook-id\"]'}";
    for (id, dedupe, more, stays) in [("a", "", "", false), ("b", by_id, "body: output", false), ("c", by_id, "", true)]
    {
        let url = stack.live("orders", &format!("{dedupe}\n{}", destination(&endpoint.url, more))).await;
        post(&url, "{}").header("webhook-id", id).header("webhook-signature", "v1,theirs").accepted().await;
        let got = endpoint.next().await;
        assert_eq!(got.header("webhook-id"), if stays { Some(id) } else { got.header("hookrun-run-id") });
    }
    stack.line(&format!("run replay {}", stack.runs().await[0].id)).await.ok();
    let got = endpoint.next().await;
    assert_eq!(got.header("webhook-id"), got.header("hookrun-run-id"));
}

#[tokio::test]
async fn a_sender_cannot_shadow_a_header_by_spelling_it_otherwise() {
    let (stack, mut endpoint) = (stack().await, Endpoint::accepting().await);
    let url = stack.live("orders", &destination(&endpoint.url, "headers: {x-team: ours, x_a_b: ours}")).await;
    let forged = ["x_team", "webhook_id", "x-a-b", "x-a_b"];
    let sent = forged.iter().fold(post(&url, "{}"), |sent, name| sent.header(name, "theirs"));
    sent.header("x_other", "harmless").accepted().await;
    let got = endpoint.next().await;
    assert!(got.headers.values().all(|value| value != "theirs"), "{:?}", got.headers);
    assert_eq!(["x-team", "x_a_b", "x_other"].map(|name| got.header(name).unwrap()), ["ours", "ours", "harmless"]);
}

#[tokio::test]
async fn a_sender_that_waits_gets_no_credential_that_the_endpoint_echoes() {
    let (stack, endpoint) =
        (stack().await, Endpoint::start(|got| reply(200, got.header("authorization").unwrap())).await);
    let own = destination(&endpoint.url, "reply: true, auth: {bearer: the-token-of-the-erp}");
    let url = stack.live("orders", &format!("respond: {{wait: 1m}}\n{own}")).await;
    assert_eq!(text(&post(&url, "{}").send().await.body), "Bearer [redacted]");
}

#[tokio::test]
async fn references_fill_the_url_and_one_that_would_leave_its_segment_fails_the_run() {
    let (stack, mut endpoint) = (stack().await, Endpoint::accepting().await);
    let more = "method: PATCH, headers: {x-id: '{{record.id}}'}, auth: {basic: 'user:pass'}";
    let own = destination(&format!("{}/orders/{{{{record.id}}}}", endpoint.url), more);
    let url = stack.live("orders", &format!("dataField: .\n{own}")).await;
    post(&format!("{url}?force=1"), r#"[{"id":"a/../b?c"}]"#).header("x-tenant", "other").accepted().await;
    let got = endpoint.next().await;
    assert_eq!((&got.method, &got.target[..]), (&Method::PATCH, "/orders/a%2F..%2Fb%3Fc"));
    let shown = ["x-id", "authorization", "x-tenant"].map(|name| got.header(name));
    assert_eq!(
        (shown, text(&got.body)),
        ([Some("a/../b?c"), Some("Basic dXNlcjpwYXNz"), None], r#"{"id":"a/../b?c"}"#)
    );

    post(&url, r#"[{"id":".."}]"#).accepted().await;
    assert_eq!(stack.last_error().await, "the value of {{record.id}} would lead to another path");
    assert!(endpoint.so_far().is_empty());
}

#[tokio::test]
async fn with_a_transform_or_a_batch_the_body_is_the_output() {
    let (stack, mut endpoint) = (stack().await, Endpoint::accepting().await);
    let shaped = format!("transform: '{{\"cents\": payload.amount}}'\n{}", destination(&endpoint.url, ""));
    let url = stack.live("single", &shaped).await;
    request(Method::POST, &url, "amount=1")
        .header("content-type", "application/x-www-form-urlencoded")
        .accepted()
        .await;
    let got = endpoint.next().await;
    assert_eq!((text(&got.body), got.header("content-type")), (r#"{"cents":"1"}"#, Some("application/json")));
    post(&url, "{}").accepted().await;
    assert!(stack.last_error().await.contains("amount"));

    let url = stack.live("batched", &format!("{shaped}dataField: .\nbatch: {{maxSize: 3, maxWait: 1h}}")).await;
    post(&url, r#"[{"amount":1.10},{},{"amount":3}]"#).accepted().await;
    assert_eq!(text(&endpoint.next().await.body), r#"[{"cents":1.10},{"cents":3}]"#);
    stack.until_succeeded("batched", 1).await;
    assert_eq!(stack.counts("batched").await.failed, 1);
}

#[tokio::test]
async fn a_status_completes_fails_or_retries_and_no_secret_shows_in_what_the_run_keeps() {
    let stack = stack().await;
    let mut endpoint = Endpoint::start(|got| {
        let echo = format!("{}{}", "x".repeat(880), got.header("x-key").unwrap());
        Response::builder().status(text(&got.body)).header("location", "/elsewhere").body(echo).unwrap()
    })
    .await;
    let more =
        "success: [200, 409], fail: [422], auth: {header: {name: x-key, value: ZZZZ-a-key-that-crosses-the-cut}}";
    let url =
        stack.live("orders", &format!("retry: {{initialBackoff: 1h}}\n{}", destination(&endpoint.url, more))).await;
    for (status, state, start) in [
        ("409", RunState::Succeeded, "409 Conflict\nxxx"),
        ("422", RunState::Failed, "the reply was 422 Unprocessable Entity\nxxx"),
        ("201", RunState::Retrying, "the reply was 201 Created\nxxx"),
        ("307", RunState::Retrying, "the reply was 307 Temporary Redirect, and redirects are not followed\nxxx"),
    ] {
        post(&url, status).accepted().await;
        let mut run = stack.newest_when(state).await;
        let kept = run.failed_attempts.pop().map_or(run.answer, |attempt| attempt.error);
        assert!(kept.starts_with(start) && !kept.contains('Z'), "{kept}");
    }
    assert_eq!(endpoint.so_far().iter().map(|got| &got.target[..]).collect::<Vec<_>>(), ["/"; 4]);
}

#[tokio::test]
async fn an_endpoint_that_never_answers_times_out_and_the_error_has_no_url() {
    let (stack, endpoint) = (stack().await, Endpoint::mute().await);
    let own = destination(&format!("{}/private", endpoint.url), "timeout: 50ms");
    post(&stack.live("orders", &format!("retry: {{maxAttempts: 1}}\n{own}")).await, "{}").accepted().await;
    assert_eq!(stack.last_error().await, "no reply: the request timed out");
}

#[tokio::test]
async fn a_large_body_arrives_whole_and_a_sender_that_waits_gets_the_reply() {
    let stack = stack().await;
    let mut endpoint = Endpoint::start(|got| reply(201, &got.body.len().to_string())).await;
    let settings = format!("maxBodySize: 8MiB\nrespond: {{wait: 50s}}\n{}", destination(&endpoint.url, "reply: true"));
    let body = numbers(500_000);
    let answer = post(&stack.live("orders", &settings).await, &body).send().await;
    assert_eq!((answer.status, text(&answer.body)), (201, &body.len().to_string()[..]));
    assert!(endpoint.next().await.body == body);
}

#[tokio::test]
async fn a_changed_destination_takes_the_runs_that_wait_and_a_queue_can_take_them_back() {
    let (stack, mut old, mut new) = (stack().await, Endpoint::accepting().await, Endpoint::accepting().await);
    let url = stack.live("orders", &destination(&old.url, "")).await;
    post(&url, "1").accepted().await;
    assert_eq!(old.next().await.body, "1");
    for (body, settings) in [("2", destination(&new.url, "")), ("3", String::new())] {
        stack.line("route pause orders default").await.ok();
        post(&url, body).accepted().await;
        stack.live("orders", &settings).await;
        stack.line("route resume orders default").await.ok();
        match body {
            "2" => assert_eq!(new.next().await.body, body),
            _ => assert_eq!(stack.subscribe(LONG_LEASE, 1).await.lease().await.text(), body),
        }
    }
    assert!(old.so_far().is_empty() && new.so_far().is_empty());
}
