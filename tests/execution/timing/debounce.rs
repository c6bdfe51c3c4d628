use super::*;

const UNTIL_HURRIED: &str = "debounce: {quiet: 1h, by: payload.key}";

#[tokio::test]
async fn of_each_keys_events_only_the_last_runs_and_the_others_name_it() {
    let stack = Stack::start().await;
    let url = stack.live("builds", UNTIL_HURRIED).await;
    deliver(&url, &["a1", "b1", "a2", "a3"]).await;
    post(&url, "{}").id("no key").accepted().await;
    let mut executor = stack.subscribe(LONG_LEASE, 100).await;
    assert_eq!(ids(&executor.leases(1).await), ["no key"]);
    let last = run_of(&stack, "a3").await;
    assert_eq!((last.wait_reason(), last.group_size), (WaitReason::Debounce, 3));
    assert!(due_ms(&last).abs_diff(stored_ms(&last) + 3_600_000) <= 1);
    for event in ["a1", "a2"] {
        let run = run_of(&stack, event).await;
        assert_eq!((run.state(), &run.grouped_into), (RunState::Grouped, &last.id));
    }
    assert_eq!(stack.counts("builds").await, RunCounts { queued: 2, running: 1, grouped: 2, ..Default::default() });

    hurry(&stack, "a3").await;
    assert_eq!(executor.lease().await.text(), r#"{"key":"a","id":"a3"}"#);
    deliver(&url, &["a4"]).await;
    assert_eq!([run_of(&stack, "a3").await.group_size, run_of(&stack, "a4").await.group_size], [3, 1]);
}

#[tokio::test]
async fn a_steady_flow_runs_after_max_wait() {
    let pair = Pair::start().await;
    let urls = pair.live("builds", "debounce: {quiet: 300ms, maxWait: 600ms}").await;
    let mut executor = pair.stack.subscribe(LONG_LEASE, 1).await;
    let flow = async {
        for (number, url) in urls.iter().cycle().enumerate() {
            post(url, "{}").id(number).accepted().await;
        }
    };
    let lease = tokio::select! { lease = executor.lease() => lease, () = flow => unreachable!() };
    let first = run_of(&pair.stack, "0").await;
    assert!(start_ms(&lease) + 1 >= (stored_ms(&first) + 600).min(stored_ms(lease.run()) + 300));
    assert_eq!(lease.run().delivery_id, (lease.run().group_size.max(1) - 1).to_string());
}

#[tokio::test]
async fn a_replay_or_a_backfill_never_displaces_a_newer_event() {
    let stack = Stack::start().await;
    let url = stack.live("builds", "routes: {log: {queue: log}}").await;
    deliver(&url, &["a1"]).await;
    stack.live("builds", &format!("routes: {{log: {{queue: log}}, build: {{{UNTIL_HURRIED}}}}}")).await;
    deliver(&url, &["a2", "a3"]).await;
    stack.cli(&["route", "backfill", "builds", "build"]).await.ok();
    let of_route = async || stack.list(RunFilter { route: "build".into(), ..Default::default() }, 50).await;
    stack.cli(&["run", "replay", &of_route().await[1].id]).await.ok();
    stack.cli(&["run", "replay", &of_route().await[0].id]).await.ok();
    let runs = of_route().await;
    let shown: Vec<_> = runs.iter().map(|run| (&run.delivery_id[..], run.group_size)).collect();
    assert_eq!(shown, [("a2", 0), ("a2", 0), ("a3", 5), ("a2", 0), ("a1", 0)]);
}

#[tokio::test]
async fn with_an_order_key_events_gather_behind_the_run_that_is_under_way() {
    let stack = Stack::start().await;
    let url = stack.live("builds", "orderBy: payload.key\ndebounce: {quiet: 1ms}\nretention: {count: 0}").await;
    let mut executor = stack.subscribe(LONG_LEASE, 100).await;
    deliver(&url, &["a1"]).await;
    let first = executor.lease().await;
    // Past its `maxWait` too, a group takes events until it is leased.
    deliver(&url, &["a2", "a3"]).await;
    executor.assert_idle().await;
    deliver(&url, &["a4"]).await;
    settle(&stack.client, &first, complete()).await;
    let last = executor.lease().await;
    assert_eq!((&last.run().delivery_id[..], last.run().group_size), ("a4", 3));

    assert_eq!(stack.counts("builds").await.grouped, 2);
    settle(&stack.client, &last, complete()).await;
    until("retention", async || stack.counts("builds").await == RunCounts::default()).await;
    until_no_trace_is_left(&stack).await;
}

#[tokio::test]
async fn a_test_displaces_no_real_event() {
    let stack = Stack::start().await;
    deliver(&stack.live("builds", UNTIL_HURRIED).await, &["a1"]).await;
    stack.line(r#"trigger send builds -d {"key":"a"}"#).await.ok();
    stack.line(r#"trigger test builds --dispatch -d {"key":"a"}"#).await.ok();
    let sizes: Vec<_> = stack.runs().await.iter().map(|run| (run.test, run.group_size)).collect();
    assert_eq!(sizes, [(true, 2), (true, 0), (false, 1)]);
}

#[tokio::test]
async fn past_max_wait_a_busy_key_keeps_its_place_in_a_backlog() {
    for throttle in ["", "throttle: {limit: 1, period: 50ms, by: '\"all\"'}"] {
        let stack = Stack::start().await;
        let url =
            stack.live("builds", &format!("debounce: {{quiet: 1ms, maxWait: 1ms, by: payload.key}}\n{throttle}")).await;
        for event in ["a1", "b1", "c1", "b2", "a2", "b3"] {
            deliver(&url, &[event]).await;
            let is_due = |run: &Run| run.wait_reason() == WaitReason::Unspecified;
            until("its quiet", async || stack.runs().await.iter().all(is_due)).await;
        }
        let leases = stack.subscribe(LONG_LEASE, 100).await.leases(3).await;
        assert_eq!(ids(&leases), ["a2", "b3", "c1"]);
        assert_eq!(run_of(&stack, "b1").await.grouped_into, leases[1].run().id);
    }
}
