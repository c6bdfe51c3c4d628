//! How long a failover is felt.

use std::time::{Duration, Instant};

use futures_util::future::join_all;

use crate::{rig::Rig, support::*};

const AFTER_ELECTION: Duration = Duration::from_secs(10);
const ANY_REPLY: Duration = Duration::from_secs(5);

pub async fn measure(topology: Topology, signal: Signal) {
    let mut rig = Rig::start(topology, &[], false).await;
    let url = rig.stack.live("orders", "").await;
    let partition = partition_of(&rig.stack.trigger("orders").await);
    let ((primary, replicas), _) = rig.redis().shard_of(partition).await;
    let (stack, mut executor) = (&rig.stack, rig.stack.subscribe(LONG_LEASE, 100).await);
    let unknown = format!("{}/hooks/unknown", stack.ingress.url);
    for url in [&url, &unknown] {
        post(url, "{}").header("idempotency-key", "warm").accepted().await;
    }
    executor.lease().await;

    stack.site.redis.nodes[primary].signal(signal);
    let sender = async |number: u64| {
        tokio::time::sleep(Duration::from_millis(100 * number)).await;
        let mut slowest = Duration::ZERO;
        loop {
            let began = Instant::now();
            let answer = post(&url, "{}").id(number).send().await;
            slowest = slowest.max(began.elapsed());
            if answer.status == 202 {
                return (Instant::now(), slowest);
            }
            answer.assert_error(503, "unavailable");
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let (sent, elected, leased) = tokio::join!(
        join_all((0..10).map(sender)),
        async { (stack.site.redis.election(&replicas).await, Instant::now()).1 },
        async { (executor.leases(10).await, Instant::now()).1 },
    );
    let [accepted, leased] =
        [sent.iter().map(|it| it.0).max().unwrap(), leased].map(|at| at.saturating_duration_since(elected));
    let slowest = sent.iter().map(|it| it.1).max().unwrap();
    let blow = if signal == Signal::KILL { "killed" } else { "frozen" };
    println!("| {topology:?} | {blow} | {accepted:.1?} | {leased:.1?} | {slowest:.1?} |");
    assert!(accepted.max(leased) <= AFTER_ELECTION && slowest <= ANY_REPLY);
}
