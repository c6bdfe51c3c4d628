//! A Redis that is running out of memory.

use std::{
    cell::RefCell,
    collections::HashSet,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use futures_util::future::join_all;
use hookrun_client::api::*;
use rand::{
    Rng, SeedableRng,
    distr::{Alphanumeric, SampleString},
    rngs::StdRng,
};
use reqwest::Method;

use crate::support::*;

/// Bytes that compress neither alone nor beside others.
fn noise(size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    static CALLS: AtomicU64 = AtomicU64::new(0);
    StdRng::seed_from_u64(CALLS.fetch_add(1, Relaxed)).fill_bytes(&mut bytes);
    bytes
}

/// Returns the request ids of those that were accepted before the first 503.
async fn flood(url: &str, size: usize) -> HashSet<String> {
    let accepted = RefCell::new(HashSet::new());
    let sender = async || {
        loop {
            let answer = request(Method::POST, url, noise(size)).send().await;
            if answer.status != 202 {
                return answer.assert_error(503, "queue_full");
            }
            accepted.borrow_mut().insert(answer.header("hookrun-request-id").to_owned());
            assert!(accepted.borrow().len() * size < 64 << 20);
        }
    };
    join_all((0..8).map(|_| sender())).await;
    accepted.into_inner()
}

#[tokio::test]
async fn one_triggers_flood_stops_only_that_trigger_and_admission_resumes_as_it_drains() {
    let stack = Stack::on(Site::new(&["--maxmemory", "64mb"]).await, &[]).await;
    let (loud, quiet) = (stack.live("loud", "").await, stack.live("quiet", "queue: other").await);
    let mut accepted = flood(&loud, 12_000).await;
    assert!(accepted.len() * 12_000 > 32 << 20, "only {} fit", accepted.len());

    join_all((0..100).map(|_| request(Method::POST, &quiet, noise(12_000)).accepted())).await;
    stack.cli(&["trigger", "create", "another"]).await.ok();
    stack.cli(&["trigger", "rotate-url", "quiet"]).await.ok();
    let status = stack.cli(&["status", "--json"]).await.rows().remove(0);
    assert_eq!(status["triggers"][0]["trigger"], "loud");
    assert_eq!(status["triggers"][0]["runs"]["queued"], accepted.len());

    let mut executor = stack.subscribe(LONG_LEASE, 0).await;
    while !accepted.is_empty() {
        let count = accepted.len().min(500);
        executor.grant(count as u32);
        let leases = executor.leases(count).await;
        assert!(leases.iter().all(|lease| accepted.remove(&lease.run().request_id)));
        assert_eq!(settle_all(&stack.client, &leases, complete()).await, vec![LeaseStatus::Ok; count]);
    }
    until("admission", async || request(Method::POST, &loud, noise(12_000)).send().await.status == 202).await;
    assert_eq!(stack.counts("quiet").await.queued, 100);
}

#[tokio::test]
async fn finished_runs_make_room_before_anyone_is_refused_and_failed_ones_stay() {
    let stack = Stack::on(Site::new(&["--maxmemory", "32mb"]).await, &[]).await;
    let (url, body) = (stack.live("orders", "").await, noise(100_000));
    let mut executor = stack.subscribe(LONG_LEASE, 1000).await;
    for round in 0..60 {
        join_all((0..10).map(|_| request(Method::POST, &url, &body).accepted())).await;
        settle_all(&stack.client, &executor.leases(10).await, if round == 0 { fail("kept") } else { complete() }).await;
    }
    let counts = stack.counts("orders").await;
    assert!(counts.failed == 10 && (1..300).contains(&counts.succeeded), "{counts:?}");
}

#[tokio::test]
async fn a_redis_that_is_over_its_limit_refuses_deliveries_while_executors_and_admins_carry_on() {
    let stack = Stack::start().await;
    let url = stack.live("orders", "").await;
    post(&url, "{}").accepted().await;
    stack.site.ask::<()>(&["CONFIG", "SET", "maxmemory", "1"]).await;
    post(&url, "{}").send().await.assert_error(503, "unavailable");
    stack.apply("another", "").await;
    stack.cli(&["status"]).await.ok();
    let lease = stack.subscribe(LONG_LEASE, 1).await.lease().await;
    assert_eq!(settle(&stack.client, &lease, complete()).await, LeaseStatus::Ok);
}

/// Redis's own count, as it compares it with `maxmemory`.
async fn used_bytes(stack: &Stack) -> u64 {
    let info: redis::InfoDict = stack.site.ask(&["INFO", "memory"]).await;
    info.get::<u64>("used_memory").unwrap() - info.get::<u64>("mem_not_counted_for_evict").unwrap()
}

/// Leases this many runs, and settles each as `outcome` says by its number.
async fn settle_each(stack: &Stack, count: usize, outcome: impl Fn(usize) -> settlement::Outcome) {
    let mut executor = stack.subscribe(LONG_LEASE, count as u32).await;
    for from in (0..count).step_by(500) {
        let leases = executor.leases(500.min(count - from)).await.into_iter().zip(from..);
        let settlements =
            leases.map(|(lease, number)| Settlement { token: lease.token, outcome: Some(outcome(number)) });
        let settled = stack.client.executors().settle(SettleRequest { settlements: settlements.collect() }).await;
        assert!(settled.unwrap().into_inner().results.iter().all(|result| result.status() == LeaseStatus::Ok));
    }
}

/// A JSON array of strings that all differ, and do not compress.
fn varied_items(seed: u64, count: usize, size: usize) -> String {
    let mut rng = StdRng::seed_from_u64(seed);
    format!("{:?}", Vec::from_iter((0..count).map(|_| Alphanumeric.sample_string(&mut rng, size))))
}

#[tokio::test]
async fn a_full_backlog_can_fail_with_long_errors_and_take_no_room_from_others() {
    let stack = Stack::on(Site::new(&["--maxmemory", "20mb"]).await, &["--log", "info"]).await;
    let loud = stack.live("loud", "dataField: .\nretry: {initialBackoff: 1h}").await;
    let quiet = stack.live("quiet", "queue: other").await;
    let mut count = 0;
    while post(&loud, varied_items(count as u64, 20, 500)).send().await.status == 202 {
        count += 20;
    }
    assert!(count > 10_000, "only {count} fit");
    for _ in 0..3 {
        settle_each(&stack, count, |number| retry(&format!("{number:0900}"))).await;
        stack.line("run retry --state retrying").await.ok();
    }
    assert!(used_bytes(&stack).await < (20 << 20) * 85 / 100);
    join_all((0..20).map(|_| post(&quiet, numbers(200)).accepted())).await;
}

#[tokio::test]
async fn large_uploads_that_are_refused_take_no_room_from_others() {
    let stack = Stack::on(Site::new(&["--maxmemory", "64mb"]).await, &["--log", "info"]).await;
    let (loud, quiet) = (stack.live("loud", "maxBodySize: 8MiB").await, stack.live("quiet", "").await);
    let body = noise(5 << 20);
    let upload = async |_| {
        for _ in 0..8 {
            request(Method::POST, &loud, &body).send().await;
        }
    };
    let trickle = async {
        loop {
            post(&quiet, "{}").accepted().await;
        }
    };
    tokio::select! {
        _ = join_all((0..4).map(upload)) => assert!((5..12).contains(&stack.counts("loud").await.queued)),
        () = trickle => {}
    }
}

#[tokio::test]
async fn calls_of_unbound_callbacks_are_counted_shared_out_and_can_be_deleted() {
    let stack = Stack::on(Site::new(&["--maxmemory", "16mb"]).await, &["--log", "info"]).await;
    let (url, body) = (stack.live("orders", "").await, noise(300_000));
    let mut statuses = Vec::new();
    for _ in 0..50 {
        let Ok(created) = try_create(&stack.client, None, named("Job")).await else { break };
        statuses.push(request(Method::POST, &created.callback.unwrap().url, &body).send().await.status);
    }
    assert!(statuses.len() < 50 || statuses.contains(&503));
    post(&url, numbers(200)).accepted().await;
    let largest = async || stack.line("status --json").await.rows()[0]["triggers"][0]["bytes"].as_u64().unwrap();
    assert!(largest().await > 8 << 20);
    for callback in stack.line("callback list --ended --json").await.rows() {
        stack.line(&format!("callback delete {}", callback["id"].as_str().unwrap())).await.ok();
    }
    assert!(largest().await < 100_000);
}

#[tokio::test]
async fn the_few_runs_that_stay_hold_what_is_counted_for_them() {
    let stack = Stack::on(Site::new(&[]).await, &["--log", "info"]).await;
    let url = stack.live("orders", "retention: {count: 0}").await;
    let body = |number| varied_items(number, 1, 100);
    for from in (0..4000).step_by(50) {
        join_all((from..from + 50).map(|number| post(&url, body(number)).accepted())).await;
    }
    let queued = stack.line("status --json").await.rows()[0]["triggers"][0]["bytes"].as_u64().unwrap();
    settle_each(&stack, 4000, |number| if number % 20 == 0 { fail("no") } else { complete() }).await;
    let keys: Vec<String> = stack.site.ask(&["KEYS", &format!("*{}*", stack.trigger("orders").await.uid)]).await;
    let due = format!("hookrun:{{{}}}:due", partition_of(&stack.trigger("orders").await));
    until("the sweep", async || stack.site.ask::<u32>(&["ZCARD", &due]).await == 0).await;

    let counted = stack.line("status --json").await.rows()[0]["triggers"][0]["bytes"].as_u64().unwrap();
    let sizes =
        keys.iter().map(async |key| stack.site.ask::<Option<u64>>(&["MEMORY", "USAGE", key, "SAMPLES", "0"]).await);
    let held: u64 = join_all(sizes).await.into_iter().flatten().sum();
    assert!(held.abs_diff(counted) < held / 5 && held < queued / 4, "{held} held, {counted} counted, {queued} before");
}

#[tokio::test]
async fn results_errors_and_states_are_bounded_by_the_quota() {
    let stack = Stack::start().await;
    let url = stack.live("orders", "dataField: .").await;
    stack.line("namespace update default --max-stored-bytes 200KiB").await.ok();
    post(&url, numbers(300)).accepted().await;
    let mut suspended = Vec::new();
    let leases = stack.subscribe(LONG_LEASE, 300).await.leases(300).await;
    join_all(leases[290..].iter().map(|lease| create(&stack.client, Some(lease), named("Pay")))).await;
    for (number, lease) in leases.iter().enumerate().rev() {
        let result = Complete { result: vec![b'r'; 16_000].into(), reply: None };
        match number % 3 {
            _ if number >= 290 => {
                suspended.push(settle(&stack.client, lease, suspend(&"s".repeat(60_000))).await);
            }
            0 => assert_eq!(settle(&stack.client, lease, settlement::Outcome::Complete(result)).await, LeaseStatus::Ok),
            _ => assert_eq!(settle(&stack.client, lease, fail(&format!("{number:01000}"))).await, LeaseStatus::Ok),
        }
    }
    assert_eq!([suspended[0], suspended[9]], [LeaseStatus::Ok, LeaseStatus::Invalid]);
    let stored = stack.line("namespace get default --json").await.rows()[0]["storedBytes"].as_u64().unwrap();
    assert!(stored < 2 * (200 << 10) + (100 << 10), "{stored}");
}
