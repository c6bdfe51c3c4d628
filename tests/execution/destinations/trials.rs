//! `route test`.

use super::*;

#[tokio::test]
async fn it_sends_the_sample_and_shows_the_exchange_without_any_credential() {
    let stack = stack().await;
    let mut endpoint = Endpoint::start(|got| reply(200, &format!("you sent {}", got.header("x-key").unwrap()))).await;
    let file = format!(
        "name: orders
samplePayload: {{id: a/b, total: 1.5}}
routes:
  local: {{queue: shop}}
  erp:
    filter: 'false'
    transform: '{{\"sum\": payload.total}}'
    destination:
      url: '{}/${{SHORT}}/{{{{record.id}}}}'
      headers: {{x-shop: 'shop ${{SHORT}}', x-api-key: ZZ2}}
      auth: {{header: {{name: x-key, value: ZZZZ-the-key}}}}
      sign: {{secret: '{SIGNING_SECRET}'}}",
        endpoint.url
    );
    std::fs::write(stack.site.dir.path().join("t.yaml"), file).unwrap();
    finish(stack.command(&["apply", "-f", "t.yaml"]).env("SHORT", "ZZ1")).await.ok();

    let (printed, got) = (stack.line("route test orders erp").await, endpoint.next().await);
    assert_eq!((&got.target[..], text(&got.body)), ("/ZZ1/a%2Fb", r#"{"sum":1.5}"#));
    let sent = ["x-shop", "x-api-key", "x-key", "hookrun-test", "hookrun-route"].map(|name| got.header(name).unwrap());
    assert_eq!(sent, ["shop ZZ1", "ZZ2", "ZZZZ-the-key", "1", "erp"]);
    let start = format!("POST {}/${{SHORT}}/a%2Fb\n", endpoint.url);
    for part in
        [&start, "x-shop: shop ${SHORT}\n", "x-key: [redacted]\n", "\n\n{\"sum\":1.5}\n\n200 OK", "you sent [redacted]"]
    {
        assert!(printed.ok().contains(part), "{part} in {}", printed.ok());
    }
    let signature = got.header("webhook-signature").unwrap();
    assert!(!printed.ok().replace(signature, "").contains("ZZ"), "{}", printed.ok());

    let shown = &stack.line(r#"route test orders erp --json -d {"id":1,"total":2}"#).await.rows()[0];
    assert_eq!((&shown["request"]["body"], &shown["reply"]["status"]), (&r#"{"sum":2}"#.into(), &200.into()));
    assert!(stack.runs().await.is_empty());
    assert_eq!(
        stack.line("audit --json").await.rows().iter().filter(|entry| entry["action"] == "TestRoute").count(),
        2
    );
    stack.line("route test orders local").await.assert_fails_with("has no destination");
    stack.line("route test orders other").await.assert_fails_with("has no route");
    stack.line(r#"route test orders erp -d {"total":2}"#).await.assert_fails_with("{{record.id}} is missing");
}

#[tokio::test]
async fn it_fails_with_an_attempt_that_would() {
    let (stack, endpoint) = (stack().await, Endpoint::start(|_| reply(503, "later")).await);
    stack.live("orders", &destination(&endpoint.url, "")).await;
    let printed = stack.line("route test orders default").await;
    printed.assert_fails_with("the reply was 503");
    assert!(text(&printed.0.stdout).ends_with("\nlater\n"));
}
