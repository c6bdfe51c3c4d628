use std::collections::BTreeMap;

use futures_util::future::join_all;

use super::*;

/// `starts` are sorted.
#[track_caller]
fn assert_within(starts: &[u64], limit: usize, period_ms: u64) {
    assert!(starts.len() > limit);
    assert!(starts.windows(limit + 1).all(|it| it[limit] - it[0] > period_ms), "{starts:?}");
}

/// From both dispatchers at once, in the order in which they started.
async fn lease_from_both(pair: &Pair, count: usize) -> Vec<Lease> {
    let subscribe = |client| Subscriber::open(client, "", LONG_LEASE, 1000);
    let (mut one, mut other) = tokio::join!(subscribe(&pair.clients[0]), subscribe(&pair.clients[1]));
    let mut leases = Vec::new();
    while leases.len() < count {
        leases.push(tokio::select! { lease = one.lease() => lease, lease = other.lease() => lease });
    }
    leases.sort_by_key(|lease| (start_ms(lease), lease.run().item_index));
    leases
}

#[tokio::test]
async fn attempts_are_evenly_spaced_and_in_order_over_two_dispatchers() {
    let pair = Pair::start().await;
    let [url, _] = pair.live("paced", "dataField: .\nthrottle: {limit: 5, period: 500ms}").await;
    post(&url, numbers(12)).accepted().await;
    let leases = lease_from_both(&pair, 12).await;
    assert_eq!(Vec::from_iter(leases.iter().map(|it| it.run().item_index.unwrap())), Vec::from_iter(0..12));
    let starts: Vec<_> = leases.iter().map(start_ms).collect();
    assert_within(&starts, 5, 500);
    assert!(starts.windows(2).all(|pair| pair[1] - pair[0] >= 100), "{starts:?}");
}

#[tokio::test]
async fn a_burst_starts_at_once_and_counts_against_its_period() {
    let pair = Pair::start().await;
    let [url, _] = pair.live("paced", "dataField: .\nthrottle: {limit: 50, period: 400ms, burst: 50}").await;
    post(&url, numbers(160)).accepted().await;
    let starts: Vec<_> = lease_from_both(&pair, 160).await.iter().map(start_ms).collect();
    assert_eq!(starts[0], starts[49]);
    assert_within(&starts, 50, 400);
}

#[tokio::test]
async fn each_key_has_its_own_limit_and_order_and_those_without_one_share() {
    let pair = Pair::start().await;
    let settings =
        "dataField: .\nretention: {count: 0}\nthrottle: {limit: 4, period: 200ms, burst: 2, by: payload.key}";
    let [url, _] = pair.live("paced", settings).await;
    let items = (0..60).map(|n| [r#"{"key":"a"}"#, r#"{"key":"b"}"#, "{}"][n / 2 % 3]);
    post(&url, format!("[{}]", Vec::from_iter(items).join(","))).accepted().await;
    let (leases, mut by_key) = (lease_from_both(&pair, 60).await, BTreeMap::<_, Vec<_>>::new());
    leases.iter().for_each(|lease| by_key.entry(lease.text()).or_default().push(lease));
    assert_eq!(by_key.len(), 3);
    for leases in by_key.values() {
        assert!(leases.is_sorted_by_key(|lease| lease.run().item_index));
        assert_within(&Vec::from_iter(leases.iter().map(|lease| start_ms(lease))), 4, 200);
    }
    settle_all(&pair.stack.client, &leases, complete()).await;
    until_no_trace_is_left(&pair.stack).await;
}

#[tokio::test]
async fn a_key_that_waits_holds_up_no_other_and_a_new_limit_reaches_it() {
    let stack = Stack::start().await;
    let settings = "retry: {initialBackoff: 0s}\nthrottle: {limit: 1, period: 1h, by: payload.key}";
    let url = stack.live("paced", settings).await;
    deliver(&url, &["a1", "a2", "a3", "a4", "b1"]).await;
    let mut executor = stack.subscribe(LONG_LEASE, 100).await;
    let first = executor.leases(2).await;
    assert_eq!(ids(&first), ["a1", "b1"]);
    let waiting = run_of(&stack, "a2").await;
    assert_eq!((waiting.state(), waiting.wait_reason()), (RunState::Queued, WaitReason::Throttle));
    assert!(due_ms(&waiting) > start_ms(&first[0]) + 3_600_000);

    // A retry is an attempt too.
    settle(&stack.client, &first[0], retry("again")).await;
    until("its place in line", async || stack.run(first[0].run()).await.wait_reason() == WaitReason::Throttle).await;
    stack.cli(&["run", "cancel", &waiting.id]).await.ok();
    executor.assert_idle().await;
    stack.live("paced", "throttle: {limit: 10, period: 200ms, by: payload.key}").await;
    assert_eq!(ids(&executor.leases(3).await), ["a1", "a3", "a4"]);
}

#[tokio::test]
async fn a_throttle_reaches_a_backlog_and_its_removal_frees_it() {
    let stack = Stack::start().await;
    let url = stack.live("paced", "").await;
    join_all((0..5).map(|n| post(&url, "{}").id(n).accepted())).await;
    stack.live("paced", "throttle: {limit: 2, period: 1h, burst: 2}").await;
    let mut executor = stack.subscribe(LONG_LEASE, 100).await;
    executor.leases(2).await;
    executor.assert_idle().await;
    let queued = stack.list(RunFilter { state: RunState::Queued.into(), ..Default::default() }, 2).await;
    assert_eq!(Vec::from_iter(queued.iter().map(Run::wait_reason)), [WaitReason::Throttle; 3]);
    stack.live("paced", "").await;
    executor.leases(3).await;
}

#[tokio::test]
async fn a_dropped_route_leaves_no_line_behind() {
    let stack = Stack::start().await;
    let routes = "routes: {kept: {queue: other}, paced: {throttle: {limit: 1, period: 300ms, by: payload.key}}}";
    let url = stack.live("paced", routes).await;
    deliver(&url, &["a1", "a2", "a3", "a4", "a5", "a6", "a7", "a8", "a9"]).await;
    stack.subscribe(LONG_LEASE, 2).await.lease().await;
    let file = stack.site.dir.path().join("paced.yaml");
    std::fs::write(&file, "name: paced\nstate: live\nroutes: {kept: {queue: other}}").unwrap();
    stack.cli(&["apply", "--force", "-f", file.to_str().unwrap()]).await.ok();
    until_no_trace_is_left(&stack).await;
}
