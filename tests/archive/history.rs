//! Finished and failed runs in the archive are read and repaired as any others are.

use hookrun_client::api::{settlement::Outcome, *};

use super::{backlog::work_off, body, eager};
use crate::support::*;

async fn find(stack: &Stack, id: &str) -> Vec<String> {
    let request = FindRequest { parent: "namespaces/default".into(), id: id.into(), trigger: String::new() };
    let findings = stack.client.runs().find(request).await.unwrap().into_inner().findings;
    findings.into_iter().filter_map(|finding| Some(finding.run?.id)).collect()
}

#[tokio::test]
async fn every_run_reads_the_same_after_it_has_moved() {
    let mut stack = Stack::on(Site::new(&[]).await.with_archive("10m"), &[]).await;
    let settings = "maxBodySize: 3MiB\ndataField: items\nfilter: payload.n != 1\nretry: {initialBackoff: 1ms}";
    let url = stack.live("t", settings).await;
    let split = |numbers: &[usize], size| {
        format!(r#"{{"items":[{}]}}"#, numbers.iter().map(|n| body(*n, size)).collect::<Vec<_>>().join(","))
    };
    for (number, body) in [split(&[0, 1, 2, 3], 100), split(&[4], 40_000), split(&[5], 2_000_000)].iter().enumerate() {
        post(&url, body).id(number).accepted().await;
    }
    let mut executor = stack.subscribe(LONG_LEASE, 6).await;
    let leases = executor.leases(5).await;
    let result = Outcome::Complete(Complete { result: r#"{"ok":1}"#.into(), ..Default::default() });
    for (lease, outcome) in leases.iter().zip([result, retry("first"), fail("no"), complete(), complete()]) {
        settle(&stack.client, lease, outcome).await;
    }
    settle(&stack.client, &executor.lease().await, fail("second")).await;
    let everything = async |stack: &Stack| {
        let mut seen = Vec::new();
        for run in stack.list(RunFilter::default(), 2).await {
            seen.push(format!("{run:?} {:?} {:?}", stack.run(&run).await, find(stack, &run.request_id).await));
            for part in [RunPart::Body, RunPart::Payload, RunPart::Output] {
                seen.push(text(&stack.client.read_run(&run.name, part).await.unwrap()).into());
            }
        }
        let failed = stack.list(RunFilter { state: RunState::Failed.into(), ..Default::default() }, 1).await;
        (seen, failed, stack.counts("t").await, find(stack, "0").await)
    };
    let before = everything(&stack).await;
    assert_eq!((before.0.len(), before.1.len(), before.3.len()), (24, 2, 4));

    (stack.dispatcher, stack.client) = stack.another_dispatcher(&["--archive-after", "0s"]).await;
    stack.until_moved("t").await;
    assert!(everything(&stack).await == before);
    assert_eq!(settle(&stack.client, &leases[3], complete()).await, LeaseStatus::Ok, "a settle that is sent again");
}

#[tokio::test]
async fn an_id_is_found_after_its_window_and_redis_keeps_nothing_of_it() {
    let stack = eager().await;
    let url = stack.live("t", "dedupe: {window: 1s}").await;
    // Each is a move of its own, so that packs of events and of ids are merged.
    for number in 0..10 {
        post(&url, body(number, 10)).id(format!("id-{number}")).accepted().await;
        stack.until_events_moved("t").await;
    }
    let ids = stack.key_of("t", "dedupe").await;
    until("the window to pass", async || !stack.site.ask::<bool>(&["EXISTS", &ids]).await).await;
    for (number, run) in stack.runs().await.into_iter().rev().enumerate() {
        assert_eq!(find(&stack, &format!("id-{number}")).await, [run.id]);
    }
    assert!(find(&stack, "id-10").await.is_empty());
    let are_merged = async || {
        stack.collect_garbage().await;
        matches!(["/events-", "/runs-", "/ids/"].map(|kind| stack.packs(kind).len()), [1, 1, 1..4])
    };
    until("small packs to be merged", are_merged).await;
}

#[tokio::test]
async fn archived_runs_are_retried_replayed_cancelled_and_discarded() {
    let stack = eager().await;
    let url = stack.live("t", "dataField: .").await;
    let items = format!("[{},{}]", body(0, 40_000), body(1, 10));
    post(&url, &items).id("split").accepted().await;
    post(&url, body(2, 10)).id("single").accepted().await;
    post(&url, body(3, 10)).accepted().await;
    let leases = stack.subscribe(LONG_LEASE, 3).await.leases(3).await;
    settle_all(&stack.client, &leases, fail("no")).await;
    stack.until_moved("t").await;
    let ids: Vec<_> = stack.runs().await.into_iter().rev().map(|run| run.id).collect();
    for (action, id) in ["replay", "retry", "discard", "cancel"].into_iter().zip(&ids) {
        stack.cli(&["run", action, id]).await.ok();
    }
    assert_eq!(work_off(&stack, "default", 2).await, [body(1, 10), body(0, 40_000)]);
    let replay = stack.runs().await.remove(0);
    assert_eq!(stack.client.read_run(&replay.name, RunPart::Body).await.unwrap(), items);
    assert_eq!(find(&stack, "split").await.len(), 3, "its two runs, and the replay");
    let counts = stack.counts("t").await;
    assert_eq!((counts.succeeded, counts.failed, counts.cancelled, counts.queued), (2, 1, 1, 0));
    post(&url, body(2, 10)).id("single").accepted().await;
    assert_eq!(stack.counts("t").await.queued, 1, "the discard has freed its id");
}

#[tokio::test]
async fn a_backfill_gives_archived_events_once() {
    let stack = eager().await;
    let url = stack.live("t", "routes: {a: {queue: a}}").await;
    for number in 0..5 {
        post(&url, number.to_string()).accepted().await;
    }
    stack.until_moved("t").await;
    stack.live("t", "routes: {a: {queue: a}, b: {queue: b, retention: {count: 0}}}").await;
    let backfill = async || {
        let request = BackfillRouteRequest { name: trigger_name("t"), route: "b".into(), ..Default::default() };
        stack.client.triggers().backfill_route(request).await.unwrap().into_inner().added
    };
    assert_eq!(backfill().await, 5);
    assert_eq!(work_off(&stack, "b", 5).await, ["0", "1", "2", "3", "4"]);
    until("retention", async || stack.counts("t").await.succeeded == 0).await;
    assert_eq!(backfill().await, 0);
    assert_eq!(work_off(&stack, "a", 5).await.len(), 5);
}

#[tokio::test]
async fn history_has_no_count_by_default() {
    let stack = eager().await;
    let (all, few) = ("dataField: .\nfilter: 'false'", "dataField: .\nfilter: 'false'\nretention: {count: 10001}");
    for (name, settings) in [("all", all), ("few", few)] {
        let url = stack.live(name, settings).await;
        post(&url, numbers(10_000)).accepted().await;
        stack.until_moved(name).await;
        post(&url, numbers(500)).accepted().await;
    }
    until("retention", async || stack.counts("few").await.filtered == 10_001).await;
    let newest = ListRunsRequest { parent: "namespaces/default".into(), page_size: 1, ..Default::default() };
    assert_eq!(
        stack.client.runs().list_runs(newest).await.unwrap().into_inner().runs[0].item_index,
        Some(499),
        "the oldest go first"
    );
    assert_eq!(stack.counts("all").await.filtered, 10_500);
}

#[tokio::test]
async fn a_result_that_runs_share_moves_with_them() {
    let stack = eager().await;
    post(&stack.live("t", "dataField: .").await, numbers(5)).accepted().await;
    let leases = stack.subscribe(LONG_LEASE, 5).await.leases(5).await;
    settle_all(&stack.client, &leases, Outcome::Complete(Complete { result: "ok".into(), reply: None })).await;
    stack.until_moved("t").await;
    let run = stack.run(leases[2].run()).await;
    assert_eq!((&run.result[..], &run.answer[..]), (&b"ok"[..], ""));
    let exported = stack.line("run export --all").await.rows();
    assert_eq!(Vec::from_iter(exported.iter().map(|row| &row["result"])), ["ok"; 5]);
}

#[tokio::test]
async fn ids_are_found_in_packs_that_have_been_divided() {
    let stack = eager().await;
    let url = stack.live("t", "dataField: .\ndedupe: {by: payload, window: 1s}").await;
    let is_divided =
        || stack.packs("/ids/").iter().any(|path| path.file_name().unwrap().to_str().unwrap().contains('-'));
    let mut sent = 0;
    while !is_divided() {
        assert!(sent < 2_000_000, "no pack has been divided");
        post(&url, format!("{:?}", Vec::from_iter(sent..sent + 10_000))).accepted().await;
        sent += 10_000;
        stack.until_events_moved("t").await;
    }
    // The id of a split's first item may stay with the split's counts, which stay if its runs lie on two shelves.
    let unexpired = stack.key_of("t", "dedupe_log").await;
    until("the window to pass", async || !stack.site.ask::<bool>(&["EXISTS", &unexpired]).await).await;
    assert!(stack.site.ask::<usize>(&["HLEN", &stack.key_of("t", "dedupe").await]).await <= sent / 10_000);
    stack.collect_garbage().await;
    for number in (1..sent).step_by(sent / 40 + 1) {
        let [id] = &find(&stack, &number.to_string()).await[..] else { panic!("{number} has not one run") };
        assert_eq!(stack.line(&format!("run get {id} --json")).await.rows()[0]["deliveryId"], number.to_string());
    }
    assert!(find(&stack, &sent.to_string()).await.is_empty());
}
