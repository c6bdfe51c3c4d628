//! What 100,000 keys that wait cost the others.

use std::time::{Duration, Instant};

use tokio::time::sleep;

use crate::{
    load::BENCH_SECRET,
    receivers::Hookrun,
    report::{Report, Spread, Target, rounds},
    support::*,
    targets::millis,
};

const KEYS: usize = 100_000;
const KEYS_PER_DELIVERY: usize = 5000;
const IDLE: Duration = Duration::from_secs(3);

/// A route, the executor of its runs, and the keys that it has had.
struct Rig {
    hookrun: Hookrun,
    executor: Subscriber,
    keys: usize,
}

impl Rig {
    async fn start(settings: &str) -> Self {
        let hookrun = Hookrun::start(&format!("dataField: .\n{settings}")).await;
        Self { executor: hookrun.stack.subscribe(LONG_LEASE, 0).await, hookrun, keys: 0 }
    }

    async fn send(&self, items: impl Iterator<Item = String>) {
        post(&self.hookrun.url, format!("[{}]", Vec::from_iter(items).join(","))).signed(BENCH_SECRET).accepted().await;
    }

    async fn complete(&mut self, count: usize) {
        self.executor.grant(count as u32);
        for leases in self.executor.leases(count).await.chunks(1000) {
            settle_all(&self.hookrun.stack.client, leases, complete()).await;
        }
    }

    /// Under a throttle, a key waits from its second event on.
    async fn fill(&mut self, is_throttle: bool, then: Option<&str>) {
        while self.keys < KEYS {
            let items = (self.keys..self.keys + KEYS_PER_DELIVERY).map(|key| format!(r#"{{"key":{key},"wait":"1h"}}"#));
            self.send(items.clone()).await;
            if is_throttle {
                self.send(items).await;
                self.complete(KEYS_PER_DELIVERY).await;
            }
            self.keys += KEYS_PER_DELIVERY;
        }
        if let Some(settings) = then {
            self.hookrun.add_trigger("bench", &format!("dataField: .\n{settings}")).await;
        }
        // It comes after them all, so by then each has been passed over.
        self.lease_time().await;
        assert_eq!(self.hookrun.stack.counts("bench").await.queued, KEYS as u64);
    }

    /// From the POST of an event that need not wait, to its lease.
    async fn lease_time(&mut self) -> Duration {
        self.keys += 1;
        self.executor.grant(1);
        sleep(Duration::from_millis(10)).await;
        let began = Instant::now();
        self.send([format!(r#"{{"key":{},"wait":"0s"}}"#, self.keys)].into_iter()).await;
        let (lease, took) = (self.executor.lease().await, began.elapsed());
        assert!(lease.text().contains("0s"));
        settle(&self.hookrun.stack.client, &lease, complete()).await;
        took
    }

    async fn median_lease_ms(&mut self) -> f64 {
        let mut times = Vec::new();
        for _ in 0..51 {
            times.push(millis(self.lease_time().await));
        }
        Spread::of(times).median
    }

    /// Of one core, for Redis and both services together.
    async fn idle_percent(&self) -> f64 {
        let before: Duration = self.hookrun.cpu_times().iter().sum();
        sleep(IDLE).await;
        100.0 * (self.hookrun.cpu_times().iter().sum::<Duration>() - before).div_duration_f64(IDLE)
    }
}

pub async fn measure(report: &mut Report) {
    // The keys that wait under the debounce keep the times that they came with, once it has been made short.
    for (name, settings, then) in [
        ("throttle", "throttle: {limit: 1, period: 1h, by: payload.key}", None),
        ("debounce", "debounce: {quiet: 1h, by: payload.key}", Some("debounce: {quiet: 1ms, by: payload.key}")),
        ("delay", "delay: duration(payload.wait)", None),
    ] {
        let (mut full, mut empty) = (Rig::start(settings).await, Rig::start(then.unwrap_or(settings)).await);
        full.fill(name == "throttle", then).await;
        let times = rounds(async || [full.median_lease_ms().await, empty.median_lease_ms().await]).await;
        let work = format!("POST to lease beside 100,000 keys under `{name}`, ms");
        report.compare(&work, "none", &times, Target::AtMost(1.2));
        empty.hookrun.stop().await;
        let idle = Spread::of(rounds(async || full.idle_percent().await).await);
        report.bound(&format!("Idle load with 100,000 keys under `{name}`, % of a core"), idle, 5.0);
        full.hookrun.stop().await;
    }
}
