//! What must not slow down as triggers are added.

use std::{
    fs,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Instant,
};

use futures_util::{StreamExt, stream};
use rand::seq::SliceRandom;

use crate::{
    corpus::Corpus,
    load::{BENCH_SECRET, CONNECTIONS, Load},
    receivers::{Hookrun, fresh_redis, stop_redis},
    report::{Report, Spread, Target, rounds},
    support::{varied::*, *},
    targets::millis,
    usage::mebibytes,
};

const MANY: usize = 100_000;
const FEW: usize = 100;
const IN_FILES: usize = 2000;

async fn with_triggers(count: usize, settings: &str) -> (Hookrun, Vec<String>) {
    let hookrun = Hookrun::start("").await;
    let creates = stream::iter(0..count).map(async |number| hookrun.add_trigger(&format!("t{number}"), settings).await);
    let urls = creates.buffer_unordered(128).collect().await;
    (hookrun, urls)
}

pub async fn traffic(report: &mut Report, corpus: &Corpus) {
    let ((many, mut urls), (few, few_urls)) = (with_triggers(MANY, "").await, with_triggers(FEW, "").await);
    let (first, same) = (Load::each(&urls, corpus).await, vec![few.url.clone(); MANY / 2]);
    Load::each(&few_urls, corpus).await;
    let port = spare_port();
    let bare = fresh_redis(port).await;
    bare_rate(port, &urls, corpus).await;
    let rates = rounds(async || {
        urls.shuffle(&mut rand::rng());
        let half = &urls[..MANY / 2];
        [Load::each(half, corpus).await.rate, Load::each(&same, corpus).await.rate, bare_rate(port, half, corpus).await]
    })
    .await;
    stop_redis(bare).await;
    let sent = rates.len() * MANY / 2;
    assert_eq!([many.queued().await, few.queued().await], [MANY + sent, FEW + sent].map(|count| count as u64));
    report.compare_above_floor("Accept over 100,000 triggers, /s", "one trigger", &rates, Target::AtLeast(0.7));
    let peak = mebibytes(many.stack.ingress.process.id(), "VmHWM");
    let head = ["Triggers", "The first delivery to each, /s", "Peak memory of the ingress, MiB"];
    report.table(&head, &[format!("| 100,000 | {:.0} | {peak:.0} |", first.rate)]);
    commands(report, [&many, &few]).await;
    tokio::join!(many.stop(), few.stop());
}

/// Each run is the only one of its trigger for a while, so nothing is done for several at once. Its end removes the one before.
pub async fn settling(report: &mut Report, corpus: &Corpus) {
    let figures = rounds(async || {
        let (hookrun, urls) = with_triggers(IN_FILES, "retention: {count: 1}").await;
        Load::each(&urls, corpus).await;
        let settle = async |urls: &[String], runs: usize| {
            let send = async |count: &AtomicU64| {
                Load::each(urls, corpus).await;
                until("the runs", async || count.load(Relaxed) == runs as u64).await;
            };
            hookrun.execute(send).await;
        };
        settle(&urls, 2 * urls.len()).await;
        let urls = [&urls[..]; 5].concat();
        let (before, began) = (hookrun.cpu_times(), Instant::now());
        settle(&urls, urls.len()).await;
        let (time, after) = (began.elapsed(), hookrun.cpu_times());
        hookrun.stop().await;
        [urls.len() as f64 / time.as_secs_f64(), (after[1] - before[1]).as_micros() as f64 / urls.len() as f64]
    })
    .await;
    let [rate, micros] = [0, 1].map(|index| Spread::of(figures.iter().map(|round| round[index])).show());
    report.table(&["Triggers", "POST to settled, /s", "µs of Redis"], &[format!("| 2,000 | {rate} | {micros} |")]);
}

/// Redis's part alone, with no HTTP: two connections, each with half as many deliveries at a time as there are senders.
async fn bare_rate(port: u16, urls: &[String], corpus: &Corpus) -> f64 {
    let (client, script) =
        (redis::Client::open(("127.0.0.1", port)).unwrap(), redis::Script::new(include_str!("spread.lua")));
    let (frame, began) = (lz4_flex::block::compress(corpus.bodies[0].text.as_bytes()), Instant::now());
    let store = async |urls: &[String]| {
        let mut redis = client.get_multiplexed_async_connection().await.unwrap();
        for batch in urls.chunks(CONNECTIONS as usize / 2) {
            let deliveries = Vec::from_iter(batch.iter().map(|url| (&url[url.len() - 16..], rand::random::<u64>())));
            script.arg(&frame).arg(deliveries).invoke_async::<()>(&mut redis).await.unwrap();
        }
    };
    let (first, second) = urls.split_at(urls.len() / 2);
    tokio::join!(store(first), store(second));
    urls.len() as f64 / began.elapsed().as_secs_f64()
}

async fn commands(report: &mut Report, systems: [&Hookrun; 2]) {
    for hookrun in systems {
        let url = hookrun.add_trigger("failing", "filter: 1 / payload.zero > 0").await;
        post(&url, r#"{"zero": 0}"#).id("sought").signed(BENCH_SECRET).accepted().await;
    }
    for (line, shown) in [("status", "default"), ("run list --state failed", "failing"), ("run find sought", "failing")]
    {
        let time = async |hookrun: &Hookrun| {
            let mut times = Vec::new();
            for _ in 0..7 {
                let (output, time) = timed(hookrun, line).await;
                assert!(output.contains(shown), "{output}");
                times.push(time);
            }
            Spread::of(times).median
        };
        let times = rounds(async || [time(systems[0]).await, time(systems[1]).await]).await;
        report.compare(&format!("`{line}` with 100,000 triggers, ms"), "100", &times, Target::AtMost(3.0));
    }
}

pub async fn files(report: &mut Report) {
    let plain = |n| format!("- {{name: t{n}, state: live, label: Shop {n}, verify: {{secret: secret-of-{n}-shop}}}}\n");
    let apply = async |hookrun: &Hookrun, file: String, fate: &str| {
        fs::write(hookrun.stack.site.dir.path().join("all.yaml"), file).unwrap();
        let (output, time) = timed(hookrun, "apply -f all.yaml").await;
        assert_eq!(output.lines().filter(|line| line.starts_with('t') && line.ends_with(fate)).count(), IN_FILES);
        time
    };
    let times = rounds(async || {
        let hookrun = Hookrun::start("").await;
        let creating = apply(&hookrun, String::from_iter((0..IN_FILES).map(plain)), "created").await;
        hookrun.stop().await;
        let hookrun = Hookrun::start("").await;
        create_all(&hookrun.stack.client, &Varied::new(1).triggers(IN_FILES)).await;
        let (file, exporting) = timed(&hookrun, "trigger export").await;
        let round_trip = exporting + apply(&hookrun, file, "unchanged").await;
        hookrun.stop().await;
        [creating, round_trip]
    })
    .await;
    let figure = |index: usize| Spread::of(times.iter().map(|round| round[index]));
    report.bound("`apply` of 2,000 new triggers, ms", figure(0), 780.0);
    report.bound("`trigger export` of 2,000 varied triggers, and `apply` of that, ms", figure(1), 2000.0);
}

/// With the milliseconds that it took.
async fn timed(hookrun: &Hookrun, line: &str) -> (String, f64) {
    let began = Instant::now();
    let finished = hookrun.stack.line(line).await;
    let time = millis(began.elapsed());
    (finished.ok().into(), time)
}
