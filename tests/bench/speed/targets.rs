//! The figures that have a target. Whatever is compared takes turns, round by round.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use futures_util::FutureExt;
use tokio::{io::AsyncReadExt, time::sleep};

use crate::{
    corpus::Corpus,
    floor::{self, Floor},
    load::{CONNECTIONS, Load, Sender, paced},
    receivers::{Hookrun, KEPT_RUNS, Nginx, NginxEndpoint, bullmq_accept_and_settle},
    report::{Report, Spread, Target, rounds},
    support::*,
    usage::mebibytes,
};

pub const SECONDS: u32 = 4;

pub fn millis(time: Duration) -> f64 {
    1000.0 * time.as_secs_f64()
}

async fn nginx_rate(corpus: &Corpus, connections: u64) -> f64 {
    let nginx = Nginx::start().await;
    let load = Load::full(&nginx.url, corpus, connections, SECONDS).await;
    load.assert_count(nginx.stop().await);
    load.rate
}

pub async fn accept(report: &mut Report, size: &str, corpus: &Corpus, connections: u64, factor: f64) {
    let rates = rounds(async || {
        let hookrun = Hookrun::start("").await;
        let ours = hookrun.accept(corpus, connections, SECONDS).await;
        hookrun.stop().await;
        [ours.rate, nginx_rate(corpus, connections).await, floor::rate(corpus, connections, SECONDS, None).await]
    });
    report.race(&format!("Accept, {size}, {connections} connections"), "nginx + Lua", &rates.await, factor);
}

pub async fn p99(report: &mut Report, corpus: &Corpus) {
    let rate = Spread::of(rounds(async || nginx_rate(corpus, CONNECTIONS).await).await).median / 2.0;
    let p99s = rounds(async || {
        let hookrun = Hookrun::start("").await;
        let ours = paced(&hookrun.url, corpus, rate, SECONDS).await;
        assert_eq!(hookrun.queued().await, ours.len() as u64);
        hookrun.stop().await;
        let nginx = Nginx::start().await;
        let theirs = paced(&nginx.url, corpus, rate, SECONDS).await;
        assert_eq!(nginx.stop().await, theirs.len() as u64);
        let floor = Floor::start(None).await;
        let least = paced(&floor.url, corpus, rate, SECONDS).await;
        assert_eq!(floor.stop().await, least.len() as u64);
        [ours, theirs, least].map(|times| millis(times[times.len() * 99 / 100]))
    });
    let work = format!("p99 reply time at {rate:.0}/s, ms");
    report.compare_above_floor(&work, "nginx + Lua", &p99s.await, Target::AtMost(0.7));
}

pub async fn settle(report: &mut Report, corpus: &Corpus) {
    let rates = rounds(async || {
        let hookrun = Hookrun::start("").await;
        let ours = hookrun.accept_and_settle(corpus, 2 * SECONDS).await;
        hookrun.stop().await;
        let theirs = bullmq_accept_and_settle("work", corpus, 2 * SECONDS).await;
        [ours.rate, theirs.rate, floor::rate(corpus, CONNECTIONS, SECONDS, None).await]
    });
    report.race("POST to settled, 1 KB", "Fastify + BullMQ", &rates.await, 6.0);
}

pub async fn destination(report: &mut Report, corpus: &Corpus) {
    let rates = rounds(async || {
        let endpoint = NginxEndpoint::start().await;
        let hookrun = Hookrun::start(&format!("maxConcurrent: 256\ndestination: {{url: '{}'}}", endpoint.url)).await;
        let ours = hookrun.accept_until_settled(corpus, 2 * SECONDS).await;
        ours.assert_count(endpoint.stop().await);
        hookrun.stop().await;
        let endpoint = NginxEndpoint::start().await;
        let theirs = bullmq_accept_and_settle("post", corpus, 2 * SECONDS).await;
        theirs.assert_count(endpoint.stop().await);
        let endpoint = NginxEndpoint::start().await;
        let floor = floor::rate(corpus, CONNECTIONS, SECONDS, Some(&endpoint.url)).await;
        endpoint.stop().await;
        [ours.rate, theirs.rate, floor]
    });
    report.race("POST to an nginx endpoint, 1 KB", "Fastify + BullMQ + undici", &rates.await, 5.0);
}

pub async fn redis_cpu(report: &mut Report, corpus: &Corpus) {
    let micros = rounds(async || {
        let hookrun = Hookrun::start("").await;
        let [_, before, _] = hookrun.cpu_times();
        let load = hookrun.accept_and_settle(corpus, SECONDS).await;
        let [_, after, _] = hookrun.cpu_times();
        hookrun.stop().await;
        let floor = Floor::start(None).await;
        let (idle, bare) = (floor.redis_cpu_time(), Load::full(&floor.url, corpus, CONNECTIONS, SECONDS).await);
        let least = floor.redis_cpu_time() - idle;
        bare.assert_count(floor.stop().await);
        [(after - before, load), (least, bare)].map(|(time, load)| time.as_micros() as f64 / load.accepted as f64)
    });
    report.figure_above_floor("Redis's CPU for a settled 1 KB run, µs", &micros.await, Target::AtMost(11.75));
}

pub async fn ten_routes(report: &mut Report, corpus: &Corpus) {
    let runs_a_second = async |count| {
        let hookrun = Hookrun::start(&routes(count, |_| "default".into())).await;
        let load = hookrun.accept_and_settle(corpus, SECONDS).await;
        hookrun.stop().await;
        load.rate * count as f64
    };
    let rates = rounds(async || [runs_a_second(10).await, runs_a_second(1).await]).await;
    report.compare("Ten routes, runs settled, /s", "one route", &rates, Target::AtLeast(1.5));
}

pub async fn twenty_routes(report: &mut Report, corpus: &Corpus) {
    let kb_each = async |count| waiting_kb(corpus, &routes(count, |number| format!("q{number}"))).await;
    let sizes = rounds(async || [kb_each(20).await, kb_each(1).await]).await;
    report.compare(
        "Redis memory for a waiting 8 KB event with twenty routes, KB",
        "one route",
        &sizes,
        Target::AtMost(1.2),
    );
}

fn routes(count: usize, queue_of: impl Fn(usize) -> String) -> String {
    (0..count).fold("routes:".into(), |file, number| format!("{file}\n  r{number}: {{queue: {}}}", queue_of(number)))
}

/// What Redis holds for each event that waits.
async fn waiting_kb(corpus: &Corpus, settings: &str) -> f64 {
    let hookrun = Hookrun::start(settings).await;
    let empty_bytes = hookrun.status().await.redis_used_bytes;
    hookrun.accept(corpus, CONNECTIONS, SECONDS / 2).await;
    let kb_each = (hookrun.status().await.redis_used_bytes - empty_bytes) as f64 / hookrun.queued().await as f64 / 1e3;
    hookrun.stop().await;
    kb_each
}

/// The time from a lone POST's reply until `lease` is done, and what that gave.
async fn reply_to_lease<T>(post: impl Future<Output = ()>, lease: impl Future<Output = T>) -> (Duration, T) {
    sleep(Duration::from_millis(10)).await;
    let (replied, (lease, leased)) = tokio::join!(post.map(|()| Instant::now()), lease.map(|it| (it, Instant::now())));
    (leased.saturating_duration_since(replied), lease)
}

pub async fn idle(report: &mut Report, corpus: &Corpus) {
    let (hookrun, floor) = (Hookrun::start("").await, Floor::start(None).await);
    let (mut sender, mut bare_sender) = (Sender::connect(&hookrun.url).await, Sender::connect(&floor.url).await);
    let (mut executor, mut bare_executor) = (hookrun.stack.subscribe(LONG_LEASE, 100_000).await, floor.leases().await);
    let redis = redis::Client::open(&*hookrun.redis_url).unwrap();
    let mut redis = redis.get_multiplexed_async_connection().await.unwrap();
    let medians = rounds(async || {
        let (mut times, mut bytes) = (Vec::new(), [0; 8192]);
        for _ in 0..101 {
            let (ours, lease) = reply_to_lease(sender.post(&hookrun.url, corpus), executor.lease()).await;
            crate::support::settle(&hookrun.stack.client, &lease, complete()).await;
            let (least, read) =
                reply_to_lease(bare_sender.post(&floor.url, corpus), bare_executor.read(&mut bytes)).await;
            assert!(read.unwrap() > 0);
            sleep(Duration::from_millis(10)).await;
            let began = Instant::now();
            redis::cmd("INCR").arg("round-trips").exec_async(&mut redis).await.unwrap();
            times.push([ours, began.elapsed(), least]);
        }
        [0, 1, 2].map(|side| Spread::of(times.iter().map(|it| millis(it[side]))).median)
    });
    let work = "From a lone POST's reply to its lease, median, ms";
    report.compare_above_floor(work, "a durable round trip to Redis", &medians.await, Target::AtMost(1.2));
    tokio::join!(hookrun.stop(), floor.stop());
}

pub async fn backlog(report: &mut Report, corpus: &Corpus) {
    let (full, empty) = (Hookrun::start("").await, Hookrun::start("").await);
    // It drains about as many as it accepted.
    let accept_then_drain = async |hookrun: &Hookrun| {
        let (load, began) = (hookrun.accept(corpus, CONNECTIONS, SECONDS / 2).await, Instant::now());
        let all = async |count: &AtomicU64| until("the drain", async || count.load(Relaxed) >= load.accepted).await;
        let rates = [load.rate, hookrun.execute(all).await as f64 / began.elapsed().as_secs_f64()];
        until("retention", async || hookrun.stack.counts("bench").await.succeeded <= KEPT_RUNS).await;
        rates
    };
    let rates = rounds(async || {
        while full.queued().await < 1_000_000 {
            full.accept(corpus, CONNECTIONS, SECONDS).await;
        }
        [accept_then_drain(&full).await, accept_then_drain(&empty).await]
    })
    .await;
    for (index, work) in ["Accept", "Drain"].into_iter().enumerate() {
        let rates: Vec<_> = rates.iter().map(|round| round.map(|rates| rates[index])).collect();
        report.compare(&format!("{work} behind 1,000,000, /s"), "an empty queue", &rates, Target::AtLeast(0.8));
    }
    tokio::join!(full.stop(), empty.stop());
}

pub async fn memory(report: &mut Report, corpus: &Corpus) {
    let figures = rounds(async || {
        let kb_each = waiting_kb(corpus, "").await;
        let hookrun = Hookrun::start("").await;
        let Stack { ingress, dispatcher, .. } = &hookrun.stack;
        let peaks = || [ingress, dispatcher].map(|service| mebibytes(service.process.id(), "VmHWM"));
        let idle = peaks();
        hookrun.accept_and_settle(corpus, SECONDS / 2).await;
        let busy = peaks();
        hookrun.stop().await;
        (busy, idle, kb_each)
    })
    .await;
    for (index, service) in ["ingress", "dispatcher"].into_iter().enumerate() {
        let peaks = Vec::from_iter(figures.iter().map(|(busy, idle, _)| [busy[index], idle[index]]));
        report.figure_above_floor(&format!("Peak memory of the {service} at 8 KB, MiB"), &peaks, Target::AtMost(50.0));
    }
    report.bound("Redis memory for a waiting 8 KB event, KB", Spread::of(figures.iter().map(|it| it.2)), 3.5);
}
