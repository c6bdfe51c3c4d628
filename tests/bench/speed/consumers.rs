//! `forward` and `exec`, each draining a backlog, against the same work with no queue behind it.

use std::{
    fs,
    time::{Duration, Instant},
};

use tokio::process::Command;

use crate::{
    corpus::Corpus,
    load::Load,
    receivers::{Hookrun, NginxEndpoint},
    report::{Report, Target, rounds},
    support::*,
    targets::SECONDS,
};

async fn drain_rate(corpus: &Corpus, backlog: u64, line: &str) -> f64 {
    let hookrun = Hookrun::start("").await;
    let rate = hookrun.drain_rate(corpus, backlog, hookrun.stack.command(&Vec::from_iter(line.split(' ')))).await;
    hookrun.stop().await;
    rate
}

pub async fn forward(report: &mut Report, corpus: &Corpus) {
    for (concurrency, backlog, share) in [(8, 40_000, 0.055), (128, 80_000, 0.19)] {
        let rates = rounds(async || {
            let endpoint = NginxEndpoint::start().await;
            let line = format!("forward {} --concurrency {concurrency}", endpoint.url);
            let ours = drain_rate(corpus, backlog, &line).await;
            assert_eq!(endpoint.stop().await, backlog);
            let endpoint = NginxEndpoint::start().await;
            let bare = Load::full(&endpoint.url, corpus, 128, SECONDS / 2).await;
            endpoint.stop().await;
            [ours, bare.rate]
        });
        let work = format!("`forward`, concurrency {concurrency}, /s");
        report.compare(&work, "`wrk` to its endpoint", &rates.await, Target::AtLeast(share));
    }
}

/// How long `xargs` takes to run `true` so many times, sixteen at once.
pub async fn xargs_time(commands: usize) -> Duration {
    let arguments = tempfile::NamedTempFile::new().unwrap();
    fs::write(&arguments, "1\n".repeat(commands)).unwrap();
    let began = Instant::now();
    finish(Command::new("xargs").arg("-a").arg(arguments.path()).args(["-n1", "-P16", "true"])).await.ok();
    began.elapsed()
}

pub async fn exec(report: &mut Report, corpus: &Corpus) {
    const COMMANDS: u64 = 8000;
    let rates = rounds(async || {
        let ours = drain_rate(corpus, COMMANDS, "exec --concurrency 16 -- true").await;
        [ours, COMMANDS as f64 / xargs_time(COMMANDS as usize).await.as_secs_f64()]
    });
    report.compare("`exec -- true`, concurrency 16, /s", "`xargs -P16`", &rates.await, Target::AtLeast(0.8));
}
