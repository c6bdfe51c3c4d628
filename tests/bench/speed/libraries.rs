//! The Python and TypeScript workers against BullMQ's, each draining a backlog with an empty handler.

use tokio::process::Command;

use crate::{
    corpus::Corpus,
    load::Load,
    receivers::{FASTIFY_URL, Hookrun, KEPT_RUNS, PEERS_REDIS_PORT, drain_rate, fresh_redis, stop_redis},
    report::{Report, Target, rounds},
    support::*,
};

const TARGET: Target = Target::AtLeast(2.0);

pub fn peer(file: &str, role: &str) -> Command {
    let interpreter = if file.ends_with(".py") { python } else { node };
    let mut command = interpreter(&format!("tests/bench/speed/peers/{file}"));
    command.arg(role);
    command
}

pub async fn typescript(report: &mut Report, corpus: &Corpus) {
    const BACKLOG: u64 = 80_000;
    let rates = rounds(async || {
        let ours = hookrun_rate(corpus, BACKLOG, peer("dist/drain.js", "")).await;
        [ours, bullmq_rate(corpus, BACKLOG, peer("dist/bullmq.js", "work")).await]
    });
    report.compare("Drain with the TypeScript worker, /s", "BullMQ for Node", &rates.await, TARGET);
}

pub async fn python_handlers(report: &mut Report, corpus: &Corpus) {
    const BACKLOG: u64 = 20_000;
    const KINDS: [&str; 2] = ["async", "plain"];
    let rates = rounds(async || {
        let ours = async |kind| hookrun_rate(corpus, BACKLOG, peer("drain.py", kind)).await;
        ([ours(KINDS[0]).await, ours(KINDS[1]).await], bullmq_rate(corpus, BACKLOG, peer("drain.py", "bullmq")).await)
    })
    .await;
    for (index, kind) in KINDS.into_iter().enumerate() {
        let rates: Vec<_> = rates.iter().map(|(ours, theirs)| [ours[index], *theirs]).collect();
        report.compare(
            &format!("Drain with the Python worker, {kind} handler, /s"),
            "BullMQ for Python",
            &rates,
            TARGET,
        );
    }
}

async fn hookrun_rate(corpus: &Corpus, backlog: u64, mut worker: Command) -> f64 {
    let hookrun = Hookrun::start("").await;
    worker.env("HOOKRUN_SERVER", &hookrun.stack.dispatcher.url).env("HOOKRUN_API_KEY", &hookrun.stack.api_key);
    let rate = hookrun.drain_rate(corpus, backlog, worker).await;
    hookrun.stop().await;
    rate
}

async fn bullmq_rate(corpus: &Corpus, backlog: u64, worker: Command) -> f64 {
    let site = fresh_redis(PEERS_REDIS_PORT).await;
    let receiver = Process::start(&mut peer("dist/bullmq.js", "receive"));
    receiver.wait_for("ready").await;
    Load::each(&vec![FASTIFY_URL.into(); backlog as usize], corpus).await;
    drop(receiver);
    let length = async |list| site.ask::<u64>(&["LLEN", list]).await;
    let left = async || length("bull:deliveries:wait").await + length("bull:deliveries:active").await;
    let rate = drain_rate(worker, backlog, left).await;
    assert_eq!(site.ask::<u64>(&["ZCARD", "bull:deliveries:completed"]).await, KEPT_RUNS);
    assert_eq!(site.ask::<u64>(&["ZCARD", "bull:deliveries:failed"]).await, 0);
    stop_redis(site).await;
    rate
}
