//! A destination's secrets go in, and come out nowhere but in its requests.

use std::fs;

use hookrun_client::Client;
use hookrun_store::SecretKeys;

use crate::support::*;

const SECRETS: [(&str, &str); 3] = [
    ("ERP_TOKEN", "the-bearer-token"),
    ("ERP_PATH", "the-secret-path"),
    ("ERP_SECRET", "whsec_dGhlLXNpZ25pbmctc2VjcmV0"),
];

const FILE: &str = "
name: orders
state: paused
routes:
  erp:
    destination:
      url: http://127.0.0.1:1/${ERP_PATH}
      auth: {bearer: '${ERP_TOKEN}'}
      sign: {secret: '${ERP_SECRET}'}
";

async fn apply(stack: &Stack, file: &str, variables: &[(&str, &str)], options: &[&str]) -> Finished {
    fs::write(stack.site.dir.path().join("triggers.yaml"), file).unwrap();
    finish(stack.command(&["apply", "-f", "triggers.yaml"]).args(options).envs(variables.iter().copied())).await
}

#[tokio::test]
async fn they_are_never_shown_or_stored_in_the_clear_and_outlast_a_change_of_key() {
    let mut stack = Stack::on(Site::new(&[]).await, &["--drain-delay", "0s"]).await;
    let mut shown = String::new();
    for options in [&["--dry-run"][..], &["--json"]] {
        shown += apply(&stack, FILE, &SECRETS, options).await.ok();
    }
    let rotated = [&[("ERP_TOKEN", "the-second-token")], &SECRETS[1..]].concat();
    for options in [&["--dry-run"][..], &[]] {
        let report = apply(&stack, &format!("{FILE}label: new"), &rotated, options).await.ok().to_owned();
        assert!(report.contains("+ label: new") && report.contains("+ (a new secret for a destination)"), "{report}");
        shown += &report;
    }
    for line in ["trigger get orders", "trigger list --json", "route list orders --json", "audit --all --json"] {
        shown += stack.line(line).await.ok();
    }
    shown += &format!("{:?}", stack.trigger("orders").await);

    let (old, new) = (stack.site.secret_key.clone(), SecretKeys::random_hex());
    stack.ingress.process.signal(Signal::TERM);
    stack.ingress.process.exit().await;
    for keys in [format!("{new},{old}"), new] {
        stack.dispatcher.process.signal(Signal::TERM);
        stack.dispatcher.process.exit().await;
        shown += &stack.dispatcher.process.lines().concat();
        stack.site.secret_key = keys;
        stack.dispatcher = stack.site.start_dispatcher(&stack.ingress.url, &["--drain-delay", "0s"]).await;
        stack.client = Client::new(&stack.dispatcher.url, &stack.api_key).unwrap();
        stack.line("key reseal").await.ok();
    }
    assert!(apply(&stack, &format!("{FILE}label: new"), &rotated, &[]).await.ok().starts_with("orders: unchanged"));

    let log = fs::read(stack.site.dir.path().join("redis/appendonlydir/appendonly.aof.1.incr.aof")).unwrap();
    shown += &String::from_utf8_lossy(&log);
    for sign_of_life in ["/${ERP_PATH}", "[redacted]", "label, destination secret", "UpdateTrigger", "HSET"] {
        assert!(shown.contains(sign_of_life), "{sign_of_life}");
    }
    for (_, secret) in SECRETS.iter().chain(&rotated) {
        assert!(!shown.contains(secret), "{secret}");
    }
}

#[tokio::test]
async fn a_file_without_them_keeps_them_and_says_so_but_cannot_move_them() {
    let stack = Stack::start().await;
    let bare = FILE.split("      auth").next().unwrap();
    apply(&stack, &format!("name: first\n---{bare}"), &[], &[]).await.assert_fails_with("${ERP_PATH} has no value");
    assert_eq!(stack.line("trigger list --json").await.ok(), "");

    apply(&stack, FILE, &SECRETS, &[]).await.ok();
    let report = apply(&stack, bare, &[], &[]).await.ok().to_owned();
    for part in ["orders: unchanged", "`routes.erp.destination.auth` is kept; `auth: none`", "ERP_PATH is not set"] {
        assert!(report.contains(part), "{report}");
    }
    let moved = bare.replace(":1/", ":2/");
    apply(&stack, &moved, &SECRETS, &[])
        .await
        .assert_fails_with("routes.erp.destination.auth.bearer: must be given again");
    assert!(apply(&stack, FILE, &SECRETS, &[]).await.ok().starts_with("orders: unchanged"));
    assert!(apply(&stack, &FILE.replace(":1/", ":2/"), &SECRETS, &[]).await.ok().starts_with("orders: updated"));
}
