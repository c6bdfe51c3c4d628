//! A Redis that is running out of memory.

use std::{cell::RefCell, collections::HashSet};

use futures_util::future::join_all;
use hookrun_client::api::*;
use rand::{Rng, SeedableRng, rngs::StdRng};
use reqwest::Method;

use crate::support::*;

/// Bytes that do not compress.
fn noise(size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    StdRng::seed_from_u64(1).fill_bytes(&mut bytes);
    bytes
}

/// Returns the request ids of those that were accepted before the first 503.
async fn flood(url: &str, size: usize) -> HashSet<String> {
    let (body, accepted) = (noise(size), RefCell::new(HashSet::new()));
    let sender = async || {
        loop {
            let answer = request(Method::POST, url, &body).send().await;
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
