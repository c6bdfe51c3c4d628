//! Hookrun with an archive, against itself without one and against plain tools: `backlog`, `search` and `find`.
//! Name some to run them alone. `EVENTS` scales them all: `EVENTS=200000 ROUNDS=1 cargo bench --bench archive -- search`.

#[allow(dead_code, reason = "the other benchmarks use the rest")]
#[path = "speed/corpus.rs"]
mod corpus;
#[allow(dead_code, reason = "the other benchmarks use the rest")]
#[path = "speed/load.rs"]
mod load;
#[allow(dead_code, reason = "the other benchmarks use the rest")]
#[path = "speed/receivers.rs"]
mod receivers;
#[allow(dead_code, reason = "the other benchmarks use the rest")]
#[path = "speed/report.rs"]
mod report;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../support/mod.rs"]
mod support;
mod usage;

use std::{
    fs::File,
    io::{BufWriter, Write},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use hookrun_client::{Executor, Outcome, api::*};
use serde_json::Value;
use tempfile::TempDir;
use tokio::{process::Command, time::sleep};

use self::{
    corpus::Corpus,
    load::{BENCH_SECRET, CONNECTIONS, Load},
    receivers::Hookrun,
    report::{Report, Spread, Target::*, rounds},
    support::*,
};

const FULL_SIZE: u64 = 10_000_000;
const MIB: u64 = 1 << 20;
const LONGEST_TURN_SECONDS: f64 = 30.0;
const NEEDLE: &str = "needle-in-the-archive";
const NEEDLES: u64 = 10;
/// For the triggers whose ids are looked up. Within the window, ids stay in Redis.
const SHORT_WINDOW: &str = "dedupe: {window: 1s}";

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let named: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let is_wanted = |name: &str| named.is_empty() || named.iter().any(|it| it == name);
    let events = std::env::var("EVENTS").map_or(FULL_SIZE, |count| count.parse().unwrap());
    let (corpus, mut report) = (Corpus::small(), Report::default());
    if is_wanted("backlog") {
        backlog(&mut report, &corpus, events).await;
    }
    if is_wanted("search") {
        search(&mut report, &corpus, events / 10).await;
    }
    if is_wanted("find") {
        find(&mut report, &corpus, events).await;
    }
    report.print();
}

/// Hookrun with its archive in a folder.
struct Archived {
    hookrun: Hookrun,
    folder: TempDir,
}

impl Archived {
    /// Its Redis rewrites its log as in production, which would otherwise outgrow the archive.
    async fn start(settings: &str, maxmemory: u64, after: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let url = format!("file://{}", folder.path().display());
        let hookrun = Hookrun::start_with(settings, &["--archive-url", &url], &["--archive-after", after]).await;
        let limits = ["CONFIG", "SET", "maxmemory", &maxmemory.to_string(), "auto-aof-rewrite-percentage", "100"];
        hookrun.stack.site.ask::<()>(&limits).await;
        Self { hookrun, folder }
    }

    /// Returns the bytes in the archive, once they have stopped changing.
    async fn come_to_rest(&self) -> u64 {
        let archived = async || self.hookrun.status().await.queues[0].backlog.unwrap().archived_bytes;
        until("the first move", async || archived().await > 0).await;
        let mut before = 0;
        loop {
            let bytes = archived().await;
            if std::mem::replace(&mut before, bytes) == bytes {
                return bytes;
            }
            sleep(Duration::from_secs(2)).await;
        }
    }
}

/// Without a break, until about so many are accepted. Returns the rate, and how many were refused.
async fn flood(hookrun: &Hookrun, corpus: &Corpus, count: u64, with_ids: bool) -> (f64, u64) {
    let (mut accepted, mut refused, mut spent, mut seconds) = (0, 0, 0.0, 1.0);
    while accepted < count {
        let (load, failures) = Load::counted(&hookrun.url, corpus, CONNECTIONS, seconds as u32, with_ids).await;
        assert!(load.accepted > 0, "nothing is accepted any more, after {accepted}");
        (accepted, refused) = (accepted + load.accepted, refused + failures);
        spent += load.accepted as f64 / load.rate;
        seconds = (count.saturating_sub(accepted) as f64 / load.rate).clamp(1.0, LONGEST_TURN_SECONDS);
    }
    (accepted as f64 / spent, refused)
}

async fn drain_rate(hookrun: &Hookrun, count: u64) -> f64 {
    let enough = async |done: &AtomicU64| {
        while let before = done.load(Relaxed)
            && before < count
        {
            until("the drain to go on", async || done.load(Relaxed) > before).await;
        }
    };
    let began = Instant::now();
    hookrun.execute(enough).await as f64 / began.elapsed().as_secs_f64()
}

async fn backlog(report: &mut Report, corpus: &Corpus, events: u64) {
    let (maxmemory, share) = ((256 * MIB * events / FULL_SIZE).clamp(32 * MIB, 256 * MIB), events / 25);
    let archived = Archived::start("", maxmemory, "10m").await;
    let (accept_rate, refused) = flood(&archived.hookrun, corpus, events, false).await;
    let (waiting, bytes) = (archived.hookrun.queued().await, archived.come_to_rest().await);
    assert!(waiting >= events);
    let rates = rounds(async || {
        let plain = Hookrun::start("").await;
        let plain_rates = [flood(&plain, corpus, share, false).await.0, drain_rate(&plain, share).await];
        plain.stop().await;
        [[accept_rate, plain_rates[0]], [drain_rate(&archived.hookrun, share).await, plain_rates[1]]]
    })
    .await;

    let work = format!("Accept {waiting} behind {} MiB, /s", maxmemory / MIB);
    report.compare(&work, "no archive", &Vec::from_iter(rates.iter().map(|it| it[0])), AtLeast(0.7));
    report.bound("Of those, refused", Spread::of([refused as f64]), 0.0);
    report.compare(
        "Drain from the archive, /s",
        "from Redis",
        &Vec::from_iter(rates.iter().map(|it| it[1])),
        AtLeast(0.7),
    );
    let Stack { ingress, dispatcher, site, .. } = &archived.hookrun.stack;
    for (name, service) in [("ingress", ingress), ("dispatcher", dispatcher)] {
        let peak = usage::mebibytes(service.process.id(), "VmHWM");
        report.bound(&format!("Peak of the {name}, MiB"), Spread::of([peak]), 200.0);
    }
    let peak: u64 = site.ask::<redis::InfoDict>(&["INFO", "memory"]).await.get("used_memory_peak").unwrap();
    let row = format!("| {} | {} |", bytes / waiting, peak / MIB);
    report.table(&["Bytes of an event in the archive", "Peak of Redis, MiB"], &[row]);
    archived.hookrun.stop().await;
}

/// The seconds that a shell pipeline takes, and how many lines it prints. `$0` is the `hookrun` command.
async fn pipeline(hookrun: &Hookrun, line: &str) -> (f64, u64) {
    let (stack, mut shell, began) = (&hookrun.stack, Command::new("bash"), Instant::now());
    shell.args(["-o", "pipefail", "-c", &format!("{line} | wc -l"), env!("CARGO_BIN_EXE_hookrun")]);
    shell.env("HOOKRUN_SERVER", &stack.dispatcher.url).env("HOOKRUN_API_KEY", &stack.api_key);
    let done = Finished(shell.current_dir(&stack.site.dir).kill_on_drop(true).output().await.unwrap());
    (began.elapsed().as_secs_f64(), done.ok().trim().parse().unwrap())
}

/// Sends events with `NEEDLES` spread among them, and writes as many of the same bodies to `events.zst`.
async fn hide_needles(hookrun: &Hookrun, corpus: &Corpus, events: u64) -> u64 {
    let mut needle: Value = serde_json::from_str(&corpus.bodies[0].text).unwrap();
    needle["sender"]["login"] = NEEDLE.into();
    for number in 1..=NEEDLES {
        flood(hookrun, corpus, (events * number / NEEDLES).saturating_sub(hookrun.queued().await), true).await;
        post(&hookrun.url, needle.to_string()).signed(BENCH_SECRET).accepted().await;
    }
    let count = hookrun.queued().await;
    let mut file = BufWriter::new(File::create(hookrun.stack.site.dir.path().join("events")).unwrap());
    corpus
        .bodies
        .iter()
        .cycle()
        .take((count - NEEDLES) as usize)
        .for_each(|body| writeln!(file, "{}", body.text).unwrap());
    (0..NEEDLES).for_each(|_| writeln!(file, "{needle}").unwrap());
    file.flush().unwrap();
    pipeline(hookrun, "zstd -1 --quiet --rm events").await;
    count
}

async fn search(report: &mut Report, corpus: &Corpus, events: u64) {
    let archived = Archived::start(SHORT_WINDOW, 256 * MIB, "0s").await;
    let (hookrun, list) = (&archived.hookrun, "$0 run list --trigger bench --all --json");
    let count = hide_needles(hookrun, corpus, events).await;
    archived.come_to_rest().await;
    let condition = format!(r#"sender.login == "{NEEDLE}""#);
    for (flag, value, tool, theirs, target) in [
        ("--text", NEEDLE.into(), "grep", format!("-F {NEEDLE}"), 2.0),
        ("--where", format!("'payload.{condition}'"), "jq", format!("-c 'select(.{condition})'"), 1.0),
    ] {
        let lines = [format!("{list} {flag} {value}"), format!("zstdcat events.zst | {tool} {theirs}")];
        let times = rounds(async || {
            let both = [pipeline(hookrun, &lines[0]).await, pipeline(hookrun, &lines[1]).await];
            assert_eq!(both.map(|(_, found)| found), [NEEDLES; 2]);
            both.map(|(seconds, _)| seconds)
        });
        report.compare(
            &format!("`{flag}` over {count}, s"),
            &format!("`zstdcat` into `{tool}`"),
            &times.await,
            AtMost(target),
        );
    }

    let export = async || {
        let (seconds, lines) = pipeline(hookrun, "$0 run export --trigger bench --all").await;
        assert_eq!(lines, count);
        count as f64 / seconds
    };
    report.at_least("`run export`, /s", Spread::of(rounds(export).await), 50_000.0);
    let retry = async |error: fn(&str) -> String| {
        let all_failed = async {
            while let before = hookrun.stack.counts("bench").await.failed
                && before < count
            {
                sleep(Duration::from_millis(200)).await;
                until("more to fail", async || hookrun.stack.counts("bench").await.failed > before).await;
            }
        };
        let executor = Executor::new(hookrun.stack.client.clone()).concurrency(256);
        executor.run(move |job| std::future::ready(Outcome::fail(error(&job.run.id))), all_failed).await.unwrap();
        archived.come_to_rest().await;
        let (seconds, _) = pipeline(hookrun, "$0 run retry --trigger bench --state failed").await;
        assert_eq!(hookrun.queued().await, count);
        count as f64 / seconds
    };
    // Only a first failure leaves a span whole.
    let alike = retry(|_| "cannot connect to the database".into()).await;
    report.at_least("A bulk `run retry` of runs that failed alike, /s", Spread::of([alike]), 50_000.0);
    let apart = rounds(async || retry(|id| format!("cannot store {id}")).await).await;
    report.at_least("The same when each has errors of its own, /s", Spread::of(apart), 50_000.0);
    archived.hookrun.stop().await;
}

const LOOKUPS: [&str; 4] = ["Find a delivery id", "Find an absent id", "List the newest page", "List an old page"];
const SAMPLES: u64 = 51;

/// An archive with at least so many runs, among which are spread those of `evt_0` and on.
async fn history(corpus: &Corpus, runs: u64) -> (Archived, u64) {
    let archived = Archived::start(SHORT_WINDOW, 256 * MIB, "0s").await;
    let hookrun = &archived.hookrun;
    for number in 0..SAMPLES {
        post(&hookrun.url, "{}")
            .header("x-github-delivery", format!("evt_{number}"))
            .signed(BENCH_SECRET)
            .accepted()
            .await;
        // A turn of `wrk` takes a second at least.
        match (runs * (number + 1) / SAMPLES).saturating_sub(hookrun.queued().await) {
            few @ ..20_000 => Load::each(&vec![hookrun.url.clone(); few.max(1) as usize], corpus).await.rate,
            many => flood(hookrun, corpus, many, true).await.0,
        };
    }
    archived.come_to_rest().await;
    let count = hookrun.queued().await;
    (archived, count)
}

/// The median milliseconds of each of `LOOKUPS`, on a dispatcher that has just started and has nothing cached.
async fn lookup_times(Archived { hookrun, folder }: &Archived) -> [f64; 4] {
    let url = format!("file://{}", folder.path().display());
    let options = ["--archive-url", &url, "--log", "info", "--tick", "100ms", "--heartbeat", "10s"];
    let (_dispatcher, client) = hookrun.stack.another_dispatcher(&options).await;
    let (parent, mut times) = (|| "namespaces/default".to_owned(), LOOKUPS.map(|_| Vec::new()));
    let find = async |id| client.runs().find(FindRequest { parent: parent(), id, ..Default::default() }).await.unwrap();
    let list = async |end_time| {
        let filter = Some(RunFilter { trigger: "bench".into(), end_time, ..Default::default() });
        client.runs().list_runs(ListRunsRequest { parent: parent(), filter, ..Default::default() }).await.unwrap()
    };
    for number in 1..SAMPLES {
        let mut began = Instant::now();
        let mut lap = |lookup: usize| times[lookup].push(std::mem::replace(&mut began, Instant::now()).elapsed());
        let run = find(format!("evt_{number}")).await.into_inner().findings.remove(0).run.unwrap();
        lap(0);
        assert_eq!(find(format!("absent_{number}")).await.into_inner().findings, []);
        lap(1);
        for (lookup, end_time) in [(2, None), (3, run.create_time)] {
            assert!(!list(end_time).await.into_inner().runs.is_empty());
            lap(lookup);
        }
    }
    times.map(|times| Spread::of(times.iter().map(|time| 1000.0 * time.as_secs_f64())).median)
}

async fn find(report: &mut Report, corpus: &Corpus, events: u64) {
    let ((large, many), (small, few)) =
        (history(corpus, events).await, history(corpus, events.min(100_000) / 10).await);
    let times = rounds(async || [lookup_times(&large).await, lookup_times(&small).await]).await;
    for (index, lookup) in LOOKUPS.iter().enumerate() {
        let times = Vec::from_iter(times.iter().map(|round| round.map(|times| times[index])));
        report.compare(&format!("{lookup} among {many}, ms"), &format!("among {few}"), &times, AtMost(2.0));
    }
    tokio::join!(large.hookrun.stop(), small.hookrun.stop());
}
