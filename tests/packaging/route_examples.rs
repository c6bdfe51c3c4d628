//! The triggers of `examples/routes`, with the commands that the examples' README gives.

use serde_json::json;

use super::{examples::EXAMPLES, postgres::Postgres};
use crate::support::*;

async fn apply(stack: &Stack, file: &str, variables: &[(&str, &str)]) {
    let mut command = stack.command(&["apply", "-f", &format!("{EXAMPLES}/routes/{file}")]);
    finish(command.envs(variables.iter().copied())).await.ok();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn stripe_feeds_an_executor_a_batch_into_postgresql_and_an_endpoint() {
    let (mut stack, postgres, mut crm) = tokio::join!(Stack::start(), Postgres::start(), Endpoint::accepting());
    stack.dispatcher.process.signal(Signal::TERM);
    stack.dispatcher.process.exit().await;
    (stack.dispatcher, stack.client) = stack.another_dispatcher(&["--allow-outbound", "127.0.0.1"]).await;
    let secrets = [("STRIPE_WEBHOOK_SECRET", SECRET), ("CRM_SECRET", "whsec_YS1zZWNyZXQtZm9yLXRoZS1jcm0tZXhhbXBsZQ==")];
    apply(&stack, "stripe.yaml", &[secrets[0], secrets[1], ("CRM_URL", &crm.url)]).await;

    stack.cli(&["trigger", "send", "stripe"]).await.ok();
    let customer = "'); drop table payments; -- `id` \\ :batch";
    for (id, kind) in [("evt_2", "invoice.paid"), ("evt_3", "invoice.voided"), ("evt_4", "customer.created")] {
        let object = json!({"customer": customer, "amount_paid": 9007199254740993u64});
        let event = json!({"id": id, "type": kind, "data": {"object": object}}).to_string();
        stack.cli(&["trigger", "send", "stripe", "-d", &event]).await.ok();
    }
    let load = format!("{EXAMPLES}/routes/load.sql");
    let _loader = Process::start(&mut stack.command(&[
        "exec",
        "--queue",
        "loader",
        "--",
        "psql",
        "-qX",
        "-f",
        &load,
        &postgres.database,
    ]));
    let billing =
        Process::start(&mut stack.command(&["exec", "--queue", "billing", "--", "echo", "billed", "{{record.id}}"]));
    until("every route", async || stack.counts("stripe").await.succeeded == 3 + 1 + 4).await;

    let rows = postgres.psql(&["-c", "select customer, cents from payments order by 2"]).await;
    assert_eq!(rows, format!("cus_1|2450\n{customer}|9007199254740993\n"));
    billing.wait_for("billed evt_3").await;
    assert!(!billing.lines().concat().contains("evt_4"));
    assert_eq!(crm.so_far().iter().filter(|request| request.header("webhook-signature").is_some()).count(), 4);
    postgres.stop().await;
}

#[tokio::test]
async fn eight_pushes_to_a_branch_make_one_build() {
    let stack = Stack::start().await;
    apply(&stack, "pushes.yaml", &[("GITHUB_WEBHOOK_SECRET", SECRET)]).await;
    let url = stack.trigger("pushes").await.url;
    for (number, branch) in ["main"; 8].into_iter().chain(["fix"]).enumerate() {
        let push = json!({"ref": branch, "after": number, "deleted": false, "repository": {"full_name": "shop/site"}});
        let delivery = post(&url, push.to_string()).header("x-github-event", "push").id(number);
        assert_eq!(delivery.signed(SECRET).send().await.status, 200);
    }
    let mut builds = Subscriber::open(&stack.client, "builds", LONG_LEASE, 10).await;
    let outputs = builds.leases(2).await.iter().map(|lease| lease.text().to_owned()).collect::<Vec<_>>();
    let build = |branch, commit| json!({"repository": "shop/site", "ref": branch, "commit": commit}).to_string();
    assert_eq!(outputs, [build("main", 7), build("fix", 8)]);
    assert_eq!(stack.counts("pushes").await.grouped, 7);
    stack.line("trigger send pushes --event-type push").await.ok();
    assert_eq!(
        builds.lease().await.text(),
        r#"{"repository":"shop/site","ref":"refs/heads/main","commit":"6113728f27ae82c7b1a177c8d03f9e96e0adf246"}"#
    );
}
