use futures_util::future::join_all;

use super::*;

const OF_IDS: &str = "transform: payload.id\n";

fn outputs(leases: &[Lease]) -> Vec<&str> {
    leases.iter().map(Lease::text).collect()
}

#[tokio::test]
async fn a_batch_runs_when_it_is_full_or_has_waited_with_its_events_oldest_first() {
    let stack = Stack::start().await;
    let url = stack.live("rows", "dataField: .\nbatch: {maxSize: 200, maxWait: 400ms}").await;
    let mut executor = stack.subscribe(LONG_LEASE, 100).await;
    let items: Vec<_> = (0..403).map(|n| format!("{n}.10")).collect();
    post(&url, format!("[{}]", items.join(", "))).accepted().await;
    let leases = executor.leases(3).await;
    assert_eq!(outputs(&leases), Vec::from_iter(items.chunks(200).map(|items| format!("[{}]", items.join(",")))));
    assert!(start_ms(&leases[2]) + 1 >= stored_ms(leases[0].run()) + 400);
    assert_eq!(stack.counts("rows").await, RunCounts { running: 3, grouped: 400, ..Default::default() });
}

#[tokio::test]
async fn each_key_has_its_batches_and_an_event_without_one_is_a_batch_of_one() {
    let stack = Stack::start().await;
    let url = stack.live("rows", &format!("{OF_IDS}batch: {{maxSize: 3, maxWait: 1h, by: payload.key}}")).await;
    deliver(&url, &["a1", "b1", "a2", "a3", "a4", "b2"]).await;
    post(&url, r#"{"id":"alone"}"#).accepted().await;
    let mut executor = stack.subscribe(LONG_LEASE, 100).await;
    assert_eq!(outputs(&executor.leases(2).await), [r#"["a1","a2","a3"]"#, r#"["alone"]"#]);
    let head = run_of(&stack, "b1").await;
    assert_eq!((head.wait_reason(), head.group_size), (WaitReason::Batch, 2));
    assert_eq!(run_of(&stack, "b2").await.grouped_into, head.id);
    hurry(&stack, "b1").await;
    assert_eq!(executor.lease().await.text(), r#"["b1","b2"]"#);
}

#[tokio::test]
async fn a_batch_closes_before_its_payloads_pass_25_mib() {
    let stack = Stack::start().await;
    let url = stack.live("rows", "maxBodySize: 10MiB\nbatch: {maxWait: 1h}").await;
    let body = format!(r#""{}""#, "x".repeat(9 << 20));
    for id in 0..3 {
        post(&url, &body).id(id).accepted().await;
    }
    let lease = stack.subscribe(LONG_LEASE, 100).await.lease().await;
    assert_eq!((lease.run().group_size, &lease.output), (2, &None));
    let output = stack.client.read_run(&lease.run().name, RunPart::Output).await.unwrap();
    assert!(output == format!("[{body},{body}]").as_bytes());
    assert_eq!(run_of(&stack, "2").await.wait_reason(), WaitReason::Batch);
}

#[tokio::test]
async fn an_event_whose_transform_fails_fails_alone_even_if_it_is_the_first() {
    let stack = Stack::start().await;
    let settings = "dataField: .\norderBy: '\"all\"'\nbatch: {maxSize: 5, maxWait: 1h}\n";
    let url = stack.live("rows", &format!("{settings}transform: 12 / payload")).await;
    post(&url, "[0, 0, 3, 0, 4,  1, 2, 3, 4, 6]").accepted().await;
    let mut executor = stack.subscribe(LONG_LEASE, 100).await;
    let first = executor.lease().await;
    assert_eq!((first.text(), first.run().item_index, first.run().attempt), ("[4,3]", Some(2), 1));
    assert_eq!(
        stack.counts("rows").await,
        RunCounts { queued: 1, running: 1, failed: 3, grouped: 5, ..Default::default() }
    );
    settle(&stack.client, &first, complete()).await;
    let second = executor.lease().await;
    assert_eq!(second.text(), "[12,6,4,3,2]");
    settle(&stack.client, &second, complete()).await;

    stack.live("rows", settings).await;
    stack.cli(&["run", "retry", "--all"]).await.ok();
    assert_eq!(executor.lease().await.text(), "[0]");
}

#[tokio::test]
async fn good_events_outlast_any_number_of_bad_ones_before_them() {
    let stack = Stack::start().await;
    // Two keys in turn, so that each event of a batch is listed by itself.
    let url = stack
        .live("rows", "dataField: .\nbatch: {maxSize: 1202, maxWait: 1h, by: payload.key}\ntransform: payload.v")
        .await;
    let bad = [r#"{"key":1}"#, r#"{"key":2,"v":0}"#].repeat(1200).join(",");
    post(&url, format!(r#"[{bad},{{"key":1,"v":7}},{{"key":1,"v":8}}]"#)).accepted().await;
    assert_eq!(stack.subscribe(LONG_LEASE, 100).await.lease().await.text(), "[7,8]");
    assert_eq!(stack.counts("rows").await.failed, 1200);
}

#[tokio::test]
async fn a_discarded_batch_frees_every_delivery_id() {
    let stack = Stack::start().await;
    let url = stack.live("rows", "batch: {maxWait: 1h}").await;
    deliver(&url, &["a1", "a2", "a3"]).await;
    assert!(
        stack
            .line("run discard --all --dry-run")
            .await
            .ok()
            .contains("1 run would be discarded. Their groups hold 2 more")
    );
    stack.line("run discard --all").await.ok();
    assert_eq!(stack.counts("rows").await, RunCounts::default());
    deliver(&url, &["a1", "a2", "a3"]).await;
    assert_eq!(run_of(&stack, "a1").await.group_size, 3);

    stack.line("run retry --state queued --ungroup").await.ok();
    assert_eq!(stack.subscribe(LONG_LEASE, 100).await.leases(3).await[0].text(), r#"[{"key":"a","id":"a1"}]"#);
}

#[tokio::test]
async fn backfilled_batches_go_before_newer_events_of_their_key() {
    let stack = Stack::start().await;
    let url = stack.live("rows", "routes: {log: {queue: log}}").await;
    deliver(&url, &["a1", "a2", "a3", "a4", "a5"]).await;
    let rows = "rows: {transform: payload.id, orderBy: payload.key, batch: {maxSize: 3, maxWait: 1h}}";
    stack.live("rows", &format!("routes: {{log: {{queue: log}}, {rows}}}")).await;
    deliver(&url, &["a6"]).await;
    stack.line("route backfill rows rows").await.ok();
    deliver(&url, &["a7"]).await;
    stack.line("run retry --state queued").await.ok();
    let mut executor = stack.subscribe(LONG_LEASE, 100).await;
    for expected in [r#"["a1","a2","a3"]"#, r#"["a4","a5"]"#, r#"["a6","a7"]"#] {
        let lease = executor.lease().await;
        assert_eq!(lease.text(), expected);
        settle(&stack.client, &lease, complete()).await;
    }
}

#[tokio::test]
async fn a_failed_batch_is_retried_whole_replayed_whole_or_run_one_by_one_in_order() {
    let stack = Stack::start().await;
    let url = stack.live("rows", &format!("{OF_IDS}orderBy: payload.key\nbatch: {{maxSize: 3, maxWait: 1h}}")).await;
    deliver(&url, &["a1", "a2", "a3"]).await;
    let mut executor = stack.subscribe(LONG_LEASE, 100).await;
    let mut work = async |outcome| {
        let lease = executor.lease().await;
        settle(&stack.client, &lease, outcome).await;
        lease.text().to_owned()
    };
    let (whole, head) = (r#"["a1","a2","a3"]"#, run_of(&stack, "a1").await.id);
    assert_eq!(work(fail("one is bad")).await, whole);
    stack.cli(&["run", "retry", &head]).await.ok();
    assert_eq!(work(fail("one is bad")).await, whole);
    stack.cli(&["run", "replay", "--all"]).await.ok();
    assert_eq!(work(complete()).await, whole);
    assert_eq!(stack.counts("rows").await, RunCounts { succeeded: 1, failed: 1, grouped: 4, ..Default::default() });

    stack.cli(&["run", "retry", "--ungroup", &head]).await.ok();
    assert_eq!(
        [work(complete()).await, work(fail("bad")).await, work(complete()).await],
        [r#"["a1"]"#, r#"["a2"]"#, r#"["a3"]"#]
    );
    assert_eq!(run_of(&stack, "a2").await.state(), RunState::Failed);
}

#[tokio::test]
async fn large_batches_expire_are_ungrouped_and_are_discarded_with_nothing_left_behind() {
    let stack = Stack::start().await;
    let url = stack.live("rows", "dataField: .\nbatch: {maxWait: 1h, by: payload % 2}\nretention: {count: 0}").await;
    post(&url, numbers(4000)).accepted().await;
    let heads = stack.list(RunFilter { state: RunState::Queued.into(), ..Default::default() }, 50).await;
    assert_eq!(Vec::from_iter(heads.iter().map(|run| run.group_size)), [2000, 2000]);
    stack.cli(&["run", "cancel", "--all"]).await.ok();
    until("retention", async || stack.counts("rows").await == RunCounts::default()).await;
    stack.live("rows", "dataField: .\nbatch: {maxWait: 1h, by: payload % 2}").await;

    post(&url, numbers(4000)).accepted().await;
    stack.cli(&["run", "cancel", "--all"]).await.ok();
    let heads = stack.list(RunFilter { state: RunState::Cancelled.into(), ..Default::default() }, 50).await;
    stack.cli(&["run", "retry", "--ungroup", &heads[0].id]).await.ok();
    stack.cli(&["run", "discard", &heads[1].id]).await.ok();
    until("the sweep", async || stack.counts("rows").await == RunCounts { queued: 2000, ..Default::default() }).await;
    until_no_trace_is_left(&stack).await;
}

#[tokio::test]
async fn no_event_leaves_before_its_delay_or_is_held_by_a_longer_one() {
    let stack = Stack::start().await;
    let url = stack.live("rows", &format!("{OF_IDS}batch: {{maxWait: 200ms}}\ndelay: duration(payload.wait)")).await;
    for (id, wait) in [("long", "1h"), ("short", "300ms")] {
        post(&url, format!(r#"{{"id":"{id}","wait":"{wait}"}}"#)).accepted().await;
    }
    let lease = stack.subscribe(LONG_LEASE, 100).await.lease().await;
    assert_eq!(lease.text(), r#"["short"]"#);
    assert!(start_ms(&lease) >= stored_ms(lease.run()) + 500);
}

#[tokio::test]
async fn senders_that_wait_learn_how_their_batch_ended() {
    let stack = Stack::start().await;
    let url = stack.live("rows", "batch: {maxSize: 3, maxWait: 1h}\nrespond: {wait: 1m}").await;
    let mut executor = stack.subscribe(LONG_LEASE, 100).await;
    for (outcome, status) in [(complete(), 200), (fail("no"), 500)] {
        let work = async { settle(&stack.client, &executor.lease().await, outcome).await };
        let (replies, _) = tokio::join!(join_all((0..3).map(|_| post(&url, "{}").send())), work);
        assert_eq!(Vec::from_iter(replies.iter().map(|reply| reply.status)), [status; 3]);
    }
}
