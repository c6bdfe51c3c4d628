//! Retry, replay, cancel, discard and export, in bulk.

use std::time::{Duration, Instant};

use hookrun_client::api::*;
use reqwest::Method;
use serde_json::json;

use crate::support::*;

async fn run(stack: &Stack, line: &str) -> Finished {
    stack.cli(&[&["run"][..], &line.split(' ').collect::<Vec<_>>()].concat()).await
}

#[tokio::test]
async fn bulk_commands_reach_what_their_filters_match_and_a_dry_run_nothing() {
    let stack = Stack::start().await;
    for (name, count) in [("orders", 450), ("other", 5)] {
        post(&stack.live(name, "dataField: .").await, numbers(count)).accepted().await;
    }
    let mut executor = stack.subscribe(LONG_LEASE, 455).await;
    settle_all(&stack.client, &executor.leases(455).await, fail("broken")).await;

    run(&stack, "retry").await.assert_fails_with("give a run's id, filters");
    run(&stack, "discard --trigger orders").await.assert_fails_with("--state, or --all");
    run(&stack, "retry --state succeeded").await.assert_fails_with("a succeeded run cannot be retried");
    assert!(run(&stack, "retry --trigger orders --dry-run").await.ok().ends_with("450 runs would be retried.\n"));
    assert_eq!(run(&stack, "discard --all --dry-run --json").await.rows().len(), 455);
    assert_eq!(stack.counts("orders").await.failed, 450);

    assert_eq!(run(&stack, "retry --trigger orders").await.ok(), "450 runs retried.\n");
    executor.grant(3);
    assert_eq!(executor.leases(3).await.iter().map(Lease::text).collect::<Vec<_>>(), ["0", "1", "2"]);
    assert_eq!(run(&stack, "cancel --all").await.ok(), "450 runs cancelled.\n");
    let discarded = run(&stack, "discard --state cancelled --json").await.rows();
    assert!(discarded.len() == 450 && discarded.iter().all(|row| row["done"] == true));
    assert_eq!(stack.counts("orders").await, RunCounts::default());
    assert_eq!(stack.counts("other").await.failed, 5);
}

#[tokio::test]
async fn a_rate_spreads_the_work_out() {
    let stack = Stack::start().await;
    post(&stack.live("orders", "dataField: .").await, numbers(25)).accepted().await;
    let began = Instant::now();
    assert_eq!(run(&stack, "cancel --all --rate 50").await.ok(), "25 runs cancelled.\n");
    assert!(began.elapsed() >= Duration::from_millis(400));
}

#[tokio::test]
async fn a_run_that_has_left_the_state_is_left_alone_and_the_others_go_on() {
    let stack = Stack::start().await;
    post(&stack.live("orders", "dataField: .").await, numbers(3)).accepted().await;
    let run_ids: Vec<_> = stack.runs().await.into_iter().map(|run| run.id).collect();
    run(&stack, &format!("cancel {}", run_ids[0])).await.ok();
    run(&stack, &format!("discard {}", run_ids[1])).await.ok();
    for action in [RepairAction::Replay, RepairAction::Discard] {
        let (parent, run_ids) = ("namespaces/default".into(), run_ids.clone());
        let request = RepairRunsRequest {
            parent,
            run_ids,
            action: action.into(),
            state: RunState::Queued.into(),
            ungroup: false,
        };
        let results = stack.client.runs().repair_runs(request).await.unwrap().into_inner().results;
        assert_eq!(
            results.iter().map(|it| &it.reason[..]).collect::<Vec<_>>(),
            ["WRONG_RUN_STATE", "RUN_NOT_FOUND", ""]
        );
    }
}

#[tokio::test]
async fn after_a_typo_in_a_filter_replays_run_under_todays_settings_and_outlive_their_originals() {
    let stack = Stack::start().await;
    let url = stack.live("orders", "filter: payload.stauts == 'paid'").await;
    let large = "x".repeat(100_000);
    for (id, status, note) in [(1, "paid", ""), (2, "open", ""), (3, "paid", &large[..])] {
        post(&url, json!({"status": status, "note": note}).to_string()).id(id).accepted().await;
    }
    let originals = stack.runs().await;
    stack.live("orders", "filter: payload.status == 'paid'\noutput: merged\nqueueSize: 1").await;
    assert_eq!(run(&stack, "replay --state filtered").await.ok(), "3 runs replayed.\n");
    assert_eq!(run(&stack, "discard --state filtered").await.ok(), "4 runs discarded.\n");

    let leases = stack.subscribe(LONG_LEASE, 9).await.leases(2).await;
    for (lease, (original, note)) in leases.iter().zip([(&originals[2], ""), (&originals[0], &large)]) {
        assert_eq!([&lease.run().replay_of, &lease.run().delivery_id], [&original.id, &original.delivery_id]);
        assert!(lease.text().starts_with(&format!(r#"{{"status":"paid","note":"{note}","triggeredAt""#)));
    }
    let again = run(&stack, &format!("replay {} --json", leases[1].run().id)).await.rows().remove(0);
    assert_eq!([&again["state"], &again["replayOf"]], ["queued", &leases[1].run().id]);
}

#[tokio::test]
async fn replaying_an_item_of_a_split_starts_that_item_alone() {
    let stack = Stack::start().await;
    post(&stack.live("orders", "dataField: .").await, "[1.10,2.20]").accepted().await;
    let id = stack.runs().await.remove(0).id;
    let new = run(&stack, &format!("replay {id} --json")).await.rows()[0]["id"].as_str().unwrap().to_owned();
    assert_eq!(stack.outputs().await, ["1.10", "2.20", "2.20"]);
    assert_eq!(run(&stack, &format!("body {new}")).await.ok(), "[1.10,2.20]");
}

#[tokio::test]
async fn an_export_has_a_line_for_each_run_with_exact_outputs_and_bodies() {
    let stack = Stack::start().await;
    let (url, pretty) = (stack.live("orders", "").await, "{\r\n \"n\": 7300000000000000123000,\n \"p\": 1.10\n}\n");
    post(&url, pretty).accepted().await;
    request(Method::POST, &url, b"\xff\x00").accepted().await;
    post(&stack.live("split", "dataField: .").await, "[1,2]").accepted().await;

    let exported = run(&stack, "export").await;
    assert!(exported.ok().lines().next().unwrap().ends_with(r#""output":{ "n": 7300000000000000123000, "p": 1.10}}"#));
    let rows: Vec<_> = exported.rows().iter().map(|row| json!([row["body"], row["bodyBase64"]])).collect();
    assert_eq!(rows, [json!([pretty, null]), json!([null, "/wA="]), json!(["[1,2]", null]), json!([null, null])]);
    let last = run(&stack, &format!("export {}", stack.runs().await[0].id)).await.rows();
    assert_eq!(json!([last.len(), last[0]["output"], last[0]["body"]]), json!([1, 2, "[1,2]"]));
}

#[tokio::test]
async fn retrying_a_run_that_failed_in_an_expression_puts_it_through_todays() {
    let stack = Stack::start().await;
    let url = stack.live("orders", "filter: payload.n > 100").await;
    for n in ["5", "500", "600", "many"] {
        post(&url, json!({"n": n}).to_string()).accepted().await;
    }
    assert_eq!(run(&stack, "retry --all").await.ok(), "0 runs retried. 4 runs left alone; --json says why.\n");
    stack.live("orders", "filter: int(payload.n) > 100\norderBy: size(payload.n)").await;
    assert!(run(&stack, "retry --all").await.ok().starts_with("3 runs retried."));
    run(&stack, &format!("retry {}", stack.runs().await[0].id)).await.assert_fails_with("would fail again");

    let mut executor = stack.subscribe(LONG_LEASE, 4).await;
    assert_eq!(executor.lease().await.text(), r#"{"n":"500"}"#);
    executor.assert_idle().await;
    assert_eq!(
        stack.counts("orders").await,
        RunCounts { filtered: 1, running: 1, queued: 1, failed: 1, ..Default::default() }
    );
}

#[tokio::test]
async fn the_id_of_a_whole_split_is_freed_with_its_last_run() {
    let stack = Stack::start().await;
    let url = stack.live("orders", "dataField: .").await;
    post(&url, "[1,2]").id("d1").accepted().await;
    for (item, left) in stack.runs().await.iter().rev().zip([1, 2]) {
        run(&stack, "find d1").await.ok();
        run(&stack, &format!("discard {}", item.id)).await.ok();
        post(&url, "[1,2]").id("d1").accepted().await;
        assert_eq!(stack.runs().await.len(), left);
    }
}

#[tokio::test]
async fn a_bulk_replay_must_name_its_runs_and_leaves_tests_out() {
    let stack = Stack::start().await;
    post(&stack.live("orders", "").await, "1").accepted().await;
    stack.cli(&["trigger", "test", "orders", "-d", "2"]).await.ok();
    run(&stack, "replay --trigger orders").await.assert_fails_with("--state, or --all");
    assert_eq!(run(&stack, "replay --all").await.ok(), "1 run replayed.\n");
}
