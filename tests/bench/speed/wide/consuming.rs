//! Each way of running a backlog, from the end of its trigger's pause until no run is left.

use std::{
    future::pending,
    time::{Duration, Instant},
};

use hookrun_client::{CallbackOptions, Executor, Job, Outcome, api::*};
use tokio::time::sleep;

use super::{
    SCALES, Sheet,
    bare::Bare,
    is_wanted,
    orders::{Post, orders, send_all},
};
use crate::{
    consumers::xargs_time,
    libraries::peer,
    load::BENCH_SECRET,
    receivers::{Hookrun, NginxEndpoint},
    report::rounds,
    support::*,
};

const USUAL: usize = 2000;

#[derive(Clone, Copy)]
enum Consumer {
    Rust(fn(&Job) -> Outcome),
    /// It fails each run with an error of its own. All the others complete theirs.
    Failer,
    /// It suspends each run on a callback, which it has called, and completes it when that resumes it.
    Suspender,
    Library(&'static str, &'static str),
    Destination,
    Forward,
    Exec,
}

const COMPLETES: Consumer = Consumer::Rust(|_| Outcome::complete());
const TRANSFORM: &str = "transform: \"{'order': payload.id, 'skus': payload.lines.map(line, line.sku)}\"";

fn retry_once(job: &Job) -> Outcome {
    if job.run.attempt == 1 { Outcome::retry_after("not yet", Duration::ZERO) } else { Outcome::complete() }
}

const CASES: &[(&str, &str, Consumer)] = &[
    ("complete", "", COMPLETES),
    ("complete with a result each", "", Consumer::Rust(|job| Outcome::complete_with(job.run.id.clone()))),
    ("fail with an error each", "", Consumer::Failer),
    ("retry once", "", Consumer::Rust(retry_once)),
    ("suspend and resume", "", Consumer::Suspender),
    ("a transform", TRANSFORM, COMPLETES),
    ("`orderBy`", "orderBy: payload.account", COMPLETES),
    ("`throttle`", "throttle: {limit: 100000, period: 1s, by: payload.account}", COMPLETES),
    ("`batch`", "batch: {maxSize: 100, maxWait: 100ms}", COMPLETES),
    ("complete", "", Consumer::Library("dist/drain.js", "")),
    ("complete", "", Consumer::Library("drain.py", "async")),
    ("as received", "destination: {url: 'URL'}", Consumer::Destination),
    ("signed", "destination: {url: 'URL', sign: {secret: a-secret, sender: stripe}}", Consumer::Destination),
    ("with references", "destination: {url: 'URL?order={{record.id}}'}", Consumer::Destination),
    ("as received", "", Consumer::Forward),
    ("`true`", "", Consumer::Exec),
];

pub async fn measure(sheet: &mut Sheet) {
    let (mut bare, mut posts) = (Bare::start().await, Vec::new());
    for (work, settings, consumer) in CASES {
        let (work, (interface, usual)) = (format!("Run: {work}"), consumer.interface_and_size());
        for scale in SCALES.into_iter().filter(|_| is_wanted(&format!("{work} {interface}"))) {
            if posts.is_empty() {
                posts.extend(orders(USUAL * SCALES[1], 1).iter().map(Post::json));
            }
            let (posts, settings) = (&posts[..usual * scale], settings.replace("URL", &NginxEndpoint::url()));
            let round = async || {
                let (endpoint, time) = (NginxEndpoint::start().await, consumer.drain(&settings, posts).await);
                let posted = matches!(consumer, Consumer::Destination | Consumer::Forward).then_some(posts.len() + 1);
                assert_eq!(endpoint.stop().await, posted.unwrap_or(0) as u64);
                let least = bare.drain(posts.len()).await + consumer.own_floor(posts).await;
                sheet.note([&work, interface, &format!("{usual} runs")], scale, time, least);
            };
            rounds(round).await;
        }
    }
    bare.stop().await;
}

impl Consumer {
    fn interface_and_size(self) -> (&'static str, usize) {
        match self {
            Self::Rust(_) | Self::Failer => ("Rust", USUAL),
            Self::Suspender => ("Rust", USUAL / 10),
            Self::Library("drain.py", _) => ("Python", USUAL),
            Self::Library(..) => ("TypeScript", USUAL),
            Self::Destination => ("destination", USUAL),
            Self::Forward => ("`forward`", USUAL),
            Self::Exec => ("`exec`", USUAL / 10),
        }
    }

    async fn drain(self, settings: &str, posts: &[Post]) -> Duration {
        let hookrun = Hookrun::start(&format!("retention: {{count: 100000}}\n{settings}")).await;
        let (stack, name) = (&hookrun.stack, trigger_name("bench"));
        stack.line("trigger pause bench").await.ok();
        send_all(&hookrun.url, posts, "202").await;
        let ended = async |trigger| {
            let counts = stack.counts(trigger).await;
            counts.succeeded + counts.failed + counts.grouped
        };
        let timed = async {
            // One run of another trigger shows that the consumer has started.
            let first = hookrun.add_trigger("first", settings).await;
            post(&first, orders(1, 1)[0].to_string()).signed(BENCH_SECRET).accepted().await;
            until("the consumer", async || ended("first").await == 1).await;
            let began = Instant::now();
            stack
                .client
                .triggers()
                .publish_trigger(PublishTriggerRequest { name, ..Default::default() })
                .await
                .unwrap();
            while ended("bench").await < posts.len() as u64 {
                // Asking costs as much as twenty runs.
                sleep(began.elapsed() / 25).await;
            }
            began.elapsed()
        };
        let time = tokio::select! {
            time = soon("the backlog to drain", timed) => time,
            () = self.work(stack) => unreachable!("it works for as long as it is polled"),
        };
        let is_to_fail = matches!(self, Self::Failer);
        assert_eq!(stack.counts("bench").await.failed, if is_to_fail { posts.len() as u64 } else { 0 });
        hookrun.stop().await;
        time
    }

    async fn work(self, stack: &Stack) {
        let executor = Executor::new(stack.client.clone()).concurrency(256);
        let mut command = match self {
            Self::Rust(handle) => {
                return executor.run(move |job| async move { handle(&job) }, pending()).await.unwrap();
            }
            Self::Failer => return executor.run(async |job| Outcome::fail(job.run.id), pending()).await.unwrap(),
            Self::Suspender => return executor.run(suspend_once, pending()).await.unwrap(),
            Self::Destination => return pending().await,
            Self::Library(file, role) => peer(file, role),
            Self::Forward => stack.command(&["forward", &NginxEndpoint::url(), "--concurrency", "64"]),
            Self::Exec => stack.command(&["exec", "--concurrency", "16", "--", "true"]),
        };
        command.env("HOOKRUN_SERVER", &stack.dispatcher.url).env("HOOKRUN_API_KEY", &stack.api_key);
        panic!("it ended with {}", Process::start(&mut command).exit().await);
    }

    /// For what it does with the runs.
    async fn own_floor(self, posts: &[Post]) -> Duration {
        match self {
            Self::Destination | Self::Forward | Self::Suspender => {
                let endpoint = NginxEndpoint::start().await;
                let time = send_all(&endpoint.url, posts, "204").await;
                endpoint.stop().await;
                time
            }
            Self::Exec => xargs_time(posts.len()).await,
            Self::Rust(_) | Self::Failer | Self::Library(..) => Duration::ZERO,
        }
    }
}

async fn suspend_once(job: Job) -> Outcome {
    if job.callback("Pay").is_some() {
        return Outcome::complete();
    }
    let callback = job.create_callback(CallbackOptions::named("Pay")).await.unwrap();
    assert_eq!(post(&callback.url, job.output.clone()).send().await.status / 100, 2);
    Outcome::suspend("paying")
}
