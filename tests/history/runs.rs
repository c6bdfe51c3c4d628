//! Listing, repairing and removing runs.

use std::collections::HashSet;

use futures_util::future::join_all;
use hookrun_client::api::*;

use crate::support::*;

fn ids(runs: &[Run]) -> Vec<u32> {
    runs.iter().map(|run| run.delivery_id.parse().unwrap()).collect()
}

#[tokio::test]
async fn pages_list_every_run_once_newest_first_across_many_triggers() {
    let stack = Stack::start().await;
    let urls = join_all((0..120).map(async |n| stack.live(&format!("t{n}"), "").await)).await;
    for n in 0..240 {
        post(&urls[n * 7 % 120], "{}").id(n).accepted().await;
    }
    for page_size in [7, 200] {
        assert_eq!(ids(&stack.list(RunFilter::default(), page_size).await), (0..240).rev().collect::<Vec<_>>());
    }
    assert_eq!(ids(&stack.list(RunFilter { trigger: "t7".into(), ..Default::default() }, 1).await), [121, 1]);
}

#[tokio::test]
async fn a_page_reads_about_as_much_of_many_routes_as_of_few_and_no_run_is_missed() {
    let (stack, mut sent) = (Stack::start().await, Vec::new());
    let sent_by_redis = async || {
        stack.site.ask::<redis::InfoDict>(&["INFO", "stats"]).await.get::<u64>("total_net_output_bytes").unwrap()
    };
    for count in [5, 40] {
        // Order keys give each run a span of its own.
        let routes = String::from_iter((0..count).map(|number| format!("r{number}: {{orderBy: payload}}, ")));
        let trigger = format!("t{count}");
        post(&stack.live(&trigger, &format!("dataField: .\nroutes: {{{routes}}}")).await, numbers(210))
            .accepted()
            .await;
        let filter = RunFilter { trigger: trigger.clone(), ..Default::default() };
        let (parent, page_token) = ("namespaces/default".into(), String::new());
        let request = ListRunsRequest { parent, filter: Some(filter.clone()), page_size: 200, page_token };
        let before = sent_by_redis().await;
        assert_eq!(stack.client.runs().list_runs(request).await.unwrap().into_inner().runs.len(), 200);
        sent.push(sent_by_redis().await - before);

        let listed = Vec::from_iter(stack.list(filter, 200).await.into_iter().rev().map(|run| run.id));
        let exported = stack.line(&format!("run export --all --trigger {trigger}")).await.rows();
        assert_eq!((listed.len(), listed.iter().collect::<HashSet<_>>().len()), (210 * count, 210 * count));
        assert_eq!(Vec::from_iter(exported.iter().map(|row| row["id"].as_str().unwrap())), listed);
    }
    assert!(sent[1] < 2 * sent[0], "{sent:?}");
}

#[tokio::test]
async fn pages_are_full_when_one_route_of_many_has_all_the_latest_runs() {
    let stack = Stack::start().await;
    let settings = |others: &str, more: &str| {
        let others = String::from_iter((0..62).map(|number| format!("r{number}: {{filter: '{others}'}}, ")));
        format!("dataField: .\nroutes: {{busy: {{orderBy: payload, filter: 'payload >= 0'}}, {others}{more}}}")
    };
    // The others have fewer runs in the one, and more in the other.
    for (trigger, early) in [("quiet", 1), ("retired", 250)] {
        let url = stack.live(trigger, &settings("payload < 0", "")).await;
        post(&url, format!("{:?}", Vec::from_iter(-early..0))).accepted().await;
        post(&url, numbers(210)).accepted().await;
        let filter = Some(RunFilter { trigger: trigger.into(), ..Default::default() });
        let request =
            ListRunsRequest { parent: "namespaces/default".into(), filter, page_size: 200, ..Default::default() };
        assert_eq!(stack.client.runs().list_runs(request).await.unwrap().into_inner().runs.len(), 200, "{trigger}");
    }
    stack.live("quiet", &settings("payload < 0", "new: {}")).await;
    let request = BackfillRouteRequest { name: trigger_name("quiet"), route: "new".into(), ..Default::default() };
    assert_eq!(stack.client.triggers().backfill_route(request).await.unwrap().into_inner().added, 64);
}

#[tokio::test]
async fn runs_are_listed_and_counted_by_state() {
    let stack = Stack::start().await;
    let url = stack.live("orders", "retry: {initialBackoff: 1h}").await;
    for n in 0..10 {
        post(&url, "{}").id(n).accepted().await;
    }
    let leases = stack.subscribe(LONG_LEASE, 5).await.leases(5).await;
    let outcomes = [complete(), settlement::Outcome::Release(Release {}), retry("later"), fail("no")];
    for (lease, outcome) in leases.iter().zip(outcomes) {
        settle(&stack.client, lease, outcome).await;
    }
    for run in &stack.runs().await[1..4] {
        stack.cli(&["run", "cancel", &run.id]).await.ok();
    }

    use RunState::*;
    let expected = [
        (Succeeded, &[0][..]),
        (Queued, &[9, 5, 1]),
        (Retrying, &[2]),
        (Failed, &[3]),
        (Running, &[4]),
        (Cancelled, &[8, 7, 6]),
    ];
    for (state, expected) in expected {
        for page_size in [1, 50] {
            let filter = RunFilter { state: state.into(), ..Default::default() };
            assert_eq!(ids(&stack.list(filter, page_size).await), expected, "{state:?}");
        }
    }
    let counts =
        RunCounts { succeeded: 1, queued: 3, retrying: 1, failed: 1, running: 1, cancelled: 3, ..Default::default() };
    assert_eq!(stack.counts("orders").await, counts);
    let leased: Vec<_> =
        stack.subscribe(LONG_LEASE, 9).await.leases(3).await.into_iter().flat_map(|it| it.run).collect();
    assert_eq!(ids(&leased), [1, 5, 9]);
}

#[tokio::test]
async fn an_executor_learns_of_a_cancellation_and_cannot_undo_it() {
    let stack = Stack::start().await;
    post(&stack.live("orders", "").await, "{}").accepted().await;
    let lease = stack.subscribe(LONG_LEASE, 1).await.lease().await;
    stack
        .cli(&["run", "discard", &lease.run().id])
        .await
        .assert_fails_with("the run is running, so it cannot be discarded");
    stack.cli(&["run", "cancel", &lease.run().id]).await.ok();
    assert_eq!(extend(&stack.client, &lease).await.status(), LeaseStatus::Cancelled);
    assert_eq!(settle(&stack.client, &lease, complete()).await, LeaseStatus::Cancelled);
    assert_eq!(stack.run(lease.run()).await.state(), RunState::Cancelled);
}

#[tokio::test]
async fn discarding_a_run_frees_its_delivery_id() {
    let stack = Stack::start().await;
    let url = stack.live("orders", "").await;
    post(&url, "1").id("d1").accepted().await;
    let id = stack.runs().await.remove(0).id;
    stack.cli(&["run", "discard", &id]).await.ok();
    stack.cli(&["run", "get", &id]).await.assert_fails_with("no such run");
    post(&url, "2").id("d1").accepted().await;
    assert_eq!(stack.counts("orders").await.queued, 1);
    assert_eq!(stack.subscribe(LONG_LEASE, 1).await.lease().await.text(), "2");
}

#[tokio::test]
async fn a_run_goes_at_its_age_though_nothing_else_happens() {
    let stack = Stack::start().await;
    post(&stack.live("orders", "retention: {age: 1s}").await, "{}").accepted().await;
    settle(&stack.client, &stack.subscribe(LONG_LEASE, 1).await.lease().await, complete()).await;
    until("the run to go", async || stack.runs().await.is_empty()).await;
}

#[tokio::test]
async fn retention_removes_finished_runs_by_count_and_age_and_leaves_nothing_behind() {
    let stack = Stack::start().await;
    let url = stack.live("orders", "retention: {count: 2}\nretry: {initialBackoff: 0s}").await;
    for n in 0..6 {
        post(&url, format!("[{}0]", "0,".repeat(n * 10_000))).id(n).accepted().await;
    }
    let mut executor = stack.subscribe(LONG_LEASE, 12).await;
    settle_all(&stack.client, &executor.leases(6).await, retry("once")).await;
    let mut leases = executor.leases(6).await;
    leases.sort_by_key(|lease| lease.run().delivery_id.clone());
    settle(&stack.client, &leases[0], fail("kept")).await;
    settle_all(
        &stack.client,
        &leases[1..],
        settlement::Outcome::Complete(Complete { result: "result".into(), reply: None }),
    )
    .await;
    until("the oldest to go", async || ids(&stack.runs().await) == [5, 4, 0]).await;
    post(&url, "{}").id(1).accepted().await;

    stack.live("orders", "retention: {age: 1ms}\ndedupe: off").await;
    until("the rest to go", async || ids(&stack.runs().await) == [0]).await;
    stack.cli(&["run", "discard", &leases[0].run().id]).await.ok();
    let uid = stack.trigger("orders").await.uid;
    until("its id's sweep", async || stack.site.ask::<Vec<String>>(&["KEYS", "*:dedupe_log"]).await.is_empty()).await;
    let mut keys: Vec<String> = stack.site.ask(&["KEYS", &format!("*{uid}*")]).await;
    keys.retain(|key| !key.ends_with(":activity"));
    keys.sort();
    assert_eq!(keys.iter().map(|key| key.rsplit(':').next().unwrap()).collect::<Vec<_>>(), ["counters", "state"]);
    let mut fields: Vec<String> = stack.site.ask(&["HKEYS", &keys[1]]).await;
    fields.sort();
    assert_eq!(fields, ["forgotten:ids", "revision", "route:0", "settings", "tally", "tally:0", "used:1"]);
    let records = format!("{}}}:triggers", keys[0].split_once('}').unwrap().0);
    let trigger_alone = 1000 + stack.site.ask::<u64>(&["HSTRLEN", &records, &uid]).await;
    assert_eq!(stack.cli(&["namespace", "get", "default", "--json"]).await.rows()[0]["storedBytes"], trigger_alone);
}
