//! Searching, exporting and retrying archived runs.

use std::{
    fs::File,
    io::{BufWriter, Write},
    iter::repeat_n,
    time::{Duration, Instant},
};

use hookrun_client::{Executor, Outcome};
use serde_json::Value;
use tokio::{process::Command, time::sleep};

use crate::{
    Archived, MIB, SHORT_WINDOW,
    corpus::Corpus,
    flood,
    floor::{self, BarePack},
    load::BENCH_SECRET,
    receivers::Hookrun,
    report::{Report, Spread, Target::*, rounds},
    support::*,
};

const NEEDLE: &str = "needle-in-the-archive";
const NEEDLES: u64 = 10;

/// The seconds that a shell pipeline takes, and how many lines it prints. `$0` is the `hookrun` command.
async fn pipeline(hookrun: &Hookrun, line: &str) -> (f64, u64) {
    let (stack, mut shell, began) = (&hookrun.stack, Command::new("bash"), Instant::now());
    shell.args(["-o", "pipefail", "-c", &format!("{line} | wc -l"), env!("CARGO_BIN_EXE_hookrun")]);
    shell.env("HOOKRUN_SERVER", &stack.dispatcher.url).env("HOOKRUN_API_KEY", &stack.api_key);
    let done = Finished(shell.current_dir(&stack.site.dir).kill_on_drop(true).output().await.unwrap());
    (began.elapsed().as_secs_f64(), done.ok().trim().parse().unwrap())
}

/// Sends events with `NEEDLES` spread among them, and writes as many of the same bodies to `events.zst` and to a pack.
async fn hide_needles(hookrun: &Hookrun, corpus: &Corpus, events: u64) -> (u64, BarePack) {
    let mut needle: Value = serde_json::from_str(&corpus.bodies[0].text).unwrap();
    needle["sender"]["login"] = NEEDLE.into();
    for number in 1..=NEEDLES {
        flood(hookrun, corpus, (events * number / NEEDLES).saturating_sub(hookrun.queued().await), true).await;
        post(&hookrun.url, needle.to_string()).signed(BENCH_SECRET).accepted().await;
    }
    let count = hookrun.queued().await;
    let mut file = BufWriter::new(File::create(hookrun.stack.site.dir.path().join("events")).unwrap());
    let (hay, needle) = (corpus.bodies.iter().map(|body| &body.text[..]).cycle(), needle.to_string());
    let bodies = hay.take((count - NEEDLES) as usize).chain(repeat_n(&needle[..], NEEDLES as usize));
    bodies.clone().for_each(|body| writeln!(file, "{body}").unwrap());
    file.flush().unwrap();
    pipeline(hookrun, "zstd -1 --quiet --rm events").await;
    (count, BarePack::of_bodies(bodies))
}

pub async fn measure(report: &mut Report, corpus: &Corpus, events: u64) {
    let archived = Archived::start(SHORT_WINDOW, 256 * MIB, "0s").await;
    let (hookrun, list) = (&archived.hookrun, "$0 run list --trigger bench --all --json");
    let (count, bare) = hide_needles(hookrun, corpus, events).await;
    archived.come_to_rest().await;
    let seconds = |(seconds, found): (f64, u64)| {
        assert_eq!(found, NEEDLES);
        seconds
    };
    let race = async |ours: String, theirs: String| {
        let ours = pipeline(hookrun, &format!("{list} {ours}")).await;
        [ours, pipeline(hookrun, &format!("zstdcat events.zst | {theirs}")).await].map(seconds)
    };
    let times = rounds(async || {
        let [ours, theirs] = race(format!("--text {NEEDLE}"), format!("grep -F {NEEDLE}")).await;
        [ours, theirs, seconds(bare.search(NEEDLE))]
    });
    report.compare_above_floor(
        &format!("`--text` over {count}, s"),
        "`zstdcat` into `grep`",
        &times.await,
        AtMost(2.0),
    );
    let condition = format!(r#"sender.login == "{NEEDLE}""#);
    let times =
        rounds(async || race(format!("--where 'payload.{condition}'"), format!("jq -c 'select(.{condition})'")).await);
    report.compare(&format!("`--where` over {count}, s"), "`zstdcat` into `jq`", &times.await, AtMost(1.0));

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
    // Once, since each further round would find one more error on every run.
    let apart = retry(|id| format!("cannot store {id}")).await;
    archived.hookrun.stop().await;
    let rates = [[apart, floor::retry_rate(count).await]];
    report.figure_above_floor("The same when each has errors of its own, /s", &rates, AtLeast(50_000.0));
}
