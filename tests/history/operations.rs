//! Bulk repairs as operations on the server.

use std::collections::HashSet;

use hookrun_client::{Client, api::*};
use rand::distr::{Alphanumeric, SampleString};
use serde_json::{Value, json};
use tonic::Code;

use crate::support::*;

const OPERATIONS: &str = "hookrun:{directory}:operations";

async fn detached(stack: &Stack, line: &str) -> String {
    stack.line(&format!("run {line} --detach")).await.ok().trim().into()
}

async fn get(client: &Client, id: &str) -> Operation {
    let request = GetOperationRequest { name: format!("namespaces/-/operations/{id}") };
    client.runs().get_operation(request).await.unwrap().into_inner()
}

/// Waits until it has done more than so many, and says how many.
async fn past(client: &Client, id: &str, count: u64) -> u64 {
    eventually("progress", async || Some(get(client, id).await.done_count).filter(|done| *done > count)).await
}

/// Of the items that were replayed, in the order of their replays.
async fn replayed(stack: &Stack, options: &str) -> Vec<u64> {
    let rows = stack.line(&format!("run list --all --json {options}")).await.rows();
    rows.iter().rev().filter(|row| row["replayOf"].is_string()).map(|row| row["itemIndex"].as_u64().unwrap()).collect()
}

async fn marks(stack: &Stack) -> usize {
    let mut count = 0;
    for key in stack.site.ask::<Vec<String>>(&["KEYS", "*:state"]).await {
        let fields: Vec<Vec<u8>> = stack.site.ask(&["HKEYS", &key]).await;
        count += fields.iter().filter(|field| field.starts_with(b"operation:")).count();
    }
    count
}

#[tokio::test]
async fn an_operation_repairs_what_a_search_finds_and_is_listed_and_audited_without_its_terms() {
    let stack = Stack::start().await;
    for name in ["a", "b"] {
        post(&stack.live(name, "dataField: .\nroutes: {one: {}, two: {}}").await, numbers(300)).accepted().await;
    }
    let mut executor = stack.subscribe(LONG_LEASE, 1200).await;
    for leases in executor.leases(1200).await.chunks(400) {
        settle_all(&stack.client, leases, fail("broken")).await;
    }
    assert!(stack.line("run retry --where payload<117 --dry-run").await.ok().ends_with("468 runs would be retried.\n"));
    let rows = stack.line("run retry --where payload<117 --json").await.rows();
    let queued: HashSet<_> =
        stack.runs().await.into_iter().filter(|run| run.state() == RunState::Queued).map(|run| run.id).collect();
    assert!(rows.len() == 468 && queued.len() == 468);
    assert!(rows.iter().all(|row| row["done"] == true && queued.contains(row["id"].as_str().unwrap())));
    assert_eq!(stack.line("run discard --all --text 29").await.ok(), "52 runs discarded.\n");

    let listed = stack.line("operation list --json").await.rows();
    let brief = |it: &Value| {
        json!([it["action"], it["state"], it["estimated"], it["searched"], it["done"], it["filters"]["where"]])
    };
    assert_eq!(
        listed.iter().map(brief).collect::<Value>(),
        json!([["discard", "succeeded", 1200, 1200, 52, null], ["retry", "succeeded", 1200, 1200, 468, "payload<117"]])
    );
    let (audit, id) = (stack.line("audit").await, listed[1]["id"].as_str().unwrap());
    assert_eq!(audit.ok().matches(&format!("retry 234 runs, by {id}")).count(), 2);
    assert!(audit.ok().contains(&format!("operations/{id}")) && !audit.ok().contains("payload<"));
    assert_eq!(marks(&stack).await, 0);
}

#[tokio::test]
async fn a_replay_outlives_a_dispatcher_that_saved_too_little_and_does_no_run_twice() {
    let mut stack = Stack::start().await;
    post(&stack.live("orders", "dataField: .").await, numbers(4000)).accepted().await;
    let id = detached(&stack, "replay --all --rate 20").await;
    let field = format!("{id}:progress");
    past(&stack.client, &id, 0).await;
    stack
        .site
        .ask::<()>(&[
            "EVAL",
            "redis.call('SET', 'saved', redis.call('HGET', KEYS[1], ARGV[1]))",
            "1",
            OPERATIONS,
            &field,
        ])
        .await;
    let done = past(&stack.client, &id, get(&stack.client, &id).await.done_count + 2).await;
    stack.dispatcher.process.signal(Signal::KILL);
    stack.dispatcher.process.exit().await;
    // As if it had died between each of its later steps and the saving of that.
    stack
        .site
        .ask::<()>(&[
            "EVAL",
            "redis.call('HSET', KEYS[1], ARGV[1], redis.call('GET', 'saved'))",
            "1",
            OPERATIONS,
            &field,
        ])
        .await;

    (stack.dispatcher, stack.client) = stack.another_dispatcher(&[]).await;
    past(&stack.client, &id, done + 4).await;
    let cancelled = stack.line(&format!("operation cancel {id} --json")).await.rows().remove(0);
    assert_eq!(cancelled["state"], "cancelled");
    assert_eq!(replayed(&stack, "--trigger orders").await, Vec::from_iter(0..cancelled["done"].as_u64().unwrap()));
    assert_eq!(marks(&stack).await, 0);
}

#[tokio::test]
async fn a_dispatcher_that_stood_still_takes_no_step_once_another_has_taken_over() {
    let mut stack = Stack::start().await;
    post(&stack.live("orders", "dataField: .").await, numbers(4000)).accepted().await;
    let id = detached(&stack, "replay --all --rate 20").await;
    past(&stack.client, &id, 0).await;
    stack.dispatcher.process.signal(Signal::STOP);
    let (mut second, client) = stack.another_dispatcher(&[]).await;
    let done = past(&client, &id, get(&client, &id).await.done_count + 4).await;
    stack.dispatcher.process.signal(Signal::CONT);
    past(&client, &id, done + 4).await;
    second.process.signal(Signal::KILL);
    second.process.exit().await;
    stack.site.redis.stop(Signal::KILL).await;
    stack.site.redis.launch().await.unwrap();

    until("Redis", async || stack.line("status").await.0.status.success()).await;
    past(&stack.client, &id, get(&stack.client, &id).await.done_count).await;
    let done = stack.line(&format!("operation cancel {id} --json")).await.rows()[0]["done"].as_u64().unwrap();
    assert_eq!(replayed(&stack, "--trigger orders").await, Vec::from_iter(0..done));
}

#[tokio::test]
async fn a_replay_that_runs_out_of_room_within_a_batch_resumes_there_and_never_meets_its_own_runs() {
    let stack = Stack::start().await;
    let admin = stack.tenant("acme", "").await;
    let url = admin.apply("rows", "state: live\ndataField: .\nbatch: {maxSize: 400, maxWait: 1h}").await.unwrap().url;
    let items: Vec<_> = (0..400).map(|_| Alphanumeric.sample_string(&mut rand::rng(), 2000)).collect();
    post(&url, json!(items).to_string()).accepted().await;
    let used = stack.line("namespace get acme --json").await.rows()[0]["storedBytes"].as_u64().unwrap();
    stack.line(&format!("namespace update acme --max-stored-bytes {}", used + 400_000)).await.ok();

    stack
        .line("run replay --all -n acme")
        .await
        .assert_fails_with("stopped after 0 runs: the namespace has reached its quota");
    assert!((1..400).contains(&replayed(&stack, "-n acme").await.len()));
    stack.line("namespace update acme --max-stored-bytes 1GiB").await.ok();
    let id = stack.line("operation list -n acme --json").await.rows()[0]["id"].as_str().unwrap().to_owned();
    let resumed = stack.line(&format!("operation resume {id} -n acme")).await;
    assert_eq!(resumed.ok(), format!("{id} is succeeded. 1 run replayed. Their groups hold 399 more events.\n"));
    assert_eq!(replayed(&stack, "-n acme").await, Vec::from_iter(0..400));
}

#[tokio::test]
async fn runs_that_arrive_or_fail_after_the_start_are_left_out_even_by_a_resumed_operation() {
    let stack = Stack::start().await;
    let url = stack.live("orders", "dataField: .").await;
    post(&url, numbers(3)).accepted().await;
    let leases = stack.subscribe(LONG_LEASE, 3).await.leases(3).await;
    settle_all(&stack.client, &leases[..2], fail("early")).await;
    let id = detached(&stack, "retry --all --rate 0.001").await;
    past(&stack.client, &id, 0).await;
    stack.line(&format!("operation cancel {id}")).await.ok();
    stack.line(&format!("operation get {id} --wait")).await.assert_fails_with("stopped after 1 run: it was cancelled");
    settle(&stack.client, &leases[2], fail("late")).await;
    post(&url, numbers(1)).accepted().await;
    for lease in stack.subscribe(LONG_LEASE, 2).await.leases(2).await {
        settle(&stack.client, &lease, fail("late")).await;
    }
    assert!(stack.line(&format!("operation resume {id}")).await.ok().ends_with(" 2 runs retried.\n"));
    assert_eq!(stack.counts("orders").await, RunCounts { queued: 1, failed: 3, ..Default::default() });
}

#[tokio::test]
async fn a_run_that_has_changed_since_the_start_is_left_alone_with_all_of_its_group() {
    for (verb, done, spared) in [("discard", "discarded", 0), ("replay", "replayed", 1)] {
        let stack = Stack::start().await;
        post(&stack.live("rows", "dataField: .\nbatch: {maxSize: 3, maxWait: 1h}").await, numbers(6)).accepted().await;
        let mut leases = stack.subscribe(LONG_LEASE, 2).await.leases(2).await;
        leases.sort_by_key(|lease| lease.run().item_index);
        settle_all(&stack.client, &leases, fail("junk")).await;
        let id = detached(&stack, &format!("{verb} --all --where error=='junk' --rate 0.001")).await;
        past(&stack.client, &id, 0).await;
        stack.line(&format!("operation cancel {id}")).await.ok();
        // It keeps its error, so only the step can tell.
        let head = &leases[spared].run().id;
        stack.line(&format!("run retry {head}")).await.ok();
        let before = stack.counts("rows").await;

        let resumed = stack.line(&format!("operation resume {id}")).await;
        let summary = format!("1 run {done}. Their groups hold 2 more events. 1 run left alone");
        assert!(resumed.ok().contains(&summary), "{}", resumed.ok());
        assert_eq!(stack.counts("rows").await, before);
        assert_eq!(stack.line(&format!("run output {head}")).await.ok().trim(), leases[spared].text());
    }
}

#[tokio::test]
async fn operations_are_bounded_in_number_and_go_with_their_namespace() {
    let stack = Stack::start().await;
    let admin = stack.tenant("acme", "").await;
    post(&admin.apply("orders", "state: live\ndataField: .").await.unwrap().url, numbers(2)).accepted().await;
    let start = async |action: RepairAction, rate| {
        let spec = Some(OperationSpec { action: action.into(), rate, report_results: true, ..Default::default() });
        admin.client.runs().start_operation(StartOperationRequest { parent: "namespaces/~".into(), spec }).await
    };
    assert_status(start(RepairAction::Replay, f64::NAN).await, Code::InvalidArgument, "INVALID_FIELD");
    let first = start(RepairAction::Retry, 0.0).await.unwrap().into_inner();
    admin.client.wait_for_operation(first.clone()).await.unwrap();
    for _ in 0..100 {
        admin.client.wait_for_operation(start(RepairAction::Retry, 0.0).await.unwrap().into_inner()).await.unwrap();
    }
    for _ in 0..16 {
        start(RepairAction::Replay, 0.001).await.unwrap();
    }
    assert_status(start(RepairAction::Retry, 0.0).await, Code::ResourceExhausted, "TOO_MANY_OPERATIONS");
    assert_status(
        admin.client.runs().get_operation(GetOperationRequest { name: first.name }).await,
        Code::NotFound,
        "OPERATION_NOT_FOUND",
    );
    assert_eq!(stack.line("operation list --json -n acme").await.rows().len(), 116);
    assert!(stack.line("operation list --json").await.rows().is_empty());

    stack.line("namespace delete acme --force").await.ok();
    assert_eq!(stack.site.ask::<Vec<String>>(&["KEYS", "*operation*"]).await, [""; 0]);
}

#[tokio::test]
async fn an_operation_that_ended_a_week_ago_is_removed() {
    let stack = Stack::start().await;
    post(&stack.live("orders", "").await, "{}").accepted().await;
    assert_eq!(stack.line("run cancel --all --json").await.rows().len(), 1);
    let age = "local id = redis.call('ZRANGE', KEYS[2], 0, 0)[1]
        local it = cmsgpack.unpack(redis.call('HGET', KEYS[1], id))
        it.changed_ms = it.changed_ms - 7 * 86400000
        redis.call('HSET', KEYS[1], id, cmsgpack.pack(it))
        redis.call('ZADD', KEYS[2], 0, id)";
    stack.site.ask::<()>(&["EVAL", age, "2", OPERATIONS, "hookrun:{directory}:operation_timers"]).await;
    until("its removal", async || stack.site.ask::<Vec<String>>(&["KEYS", "*operation*"]).await.is_empty()).await;
}
