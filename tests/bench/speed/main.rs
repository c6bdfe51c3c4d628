//! Hookrun against hand-made receivers and against itself, as `docs/performance.md` describes. `make bench` installs
//! what this needs. To run some parts alone, give the start of their names:
//! `ROUNDS=1 cargo bench --bench speed -- accept-1k settle`.

mod cluster;
mod consumers;
mod corpus;
mod costs;
mod floor;
mod intake;
mod libraries;
mod load;
mod many_triggers;
mod receivers;
mod report;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../support/mod.rs"]
mod support;
mod targets;
#[path = "../usage.rs"]
mod usage;
mod waiting;
mod wide;

use std::cell::LazyCell;

use futures_util::future::LocalBoxFuture;

use self::{corpus::Corpus, report::Report};

struct Corpora {
    small: LazyCell<Corpus>,
    large: LazyCell<Corpus>,
}

type Part = for<'a> fn(&'a mut Report, &'a Corpora) -> LocalBoxFuture<'a, ()>;

const PARTS: &[(&str, Part)] = &[
    ("accept-1k-64", |report, it| Box::pin(targets::accept(report, "1 KB", &it.small, 64, 1.7))),
    ("accept-1k-256", |report, it| Box::pin(targets::accept(report, "1 KB", &it.small, 256, 2.0))),
    ("accept-8k-64", |report, it| Box::pin(targets::accept(report, "8 KB", &it.large, 64, 2.0))),
    ("accept-8k-256", |report, it| Box::pin(targets::accept(report, "8 KB", &it.large, 256, 2.5))),
    ("rules-1k", |report, it| Box::pin(intake::rules(report, "1 KB", &it.small))),
    ("rules-8k", |report, it| Box::pin(intake::rules(report, "8 KB", &it.large))),
    ("tls", |report, it| Box::pin(intake::tls(report, &it.small))),
    ("http2", |report, it| Box::pin(intake::http2(report, &it.small))),
    ("largest", |report, _| Box::pin(intake::largest(report))),
    ("p99", |report, it| Box::pin(targets::p99(report, &it.small))),
    ("settle", |report, it| Box::pin(targets::settle(report, &it.small))),
    ("destination", |report, it| Box::pin(targets::destination(report, &it.small))),
    ("forward", |report, it| Box::pin(consumers::forward(report, &it.small))),
    ("exec", |report, it| Box::pin(consumers::exec(report, &it.small))),
    ("worker-typescript", |report, it| Box::pin(libraries::typescript(report, &it.small))),
    ("worker-python", |report, it| Box::pin(libraries::python_handlers(report, &it.small))),
    ("redis-cpu", |report, it| Box::pin(targets::redis_cpu(report, &it.small))),
    ("routes-settle", |report, it| Box::pin(targets::ten_routes(report, &it.small))),
    ("routes-memory", |report, it| Box::pin(targets::twenty_routes(report, &it.large))),
    ("idle", |report, it| Box::pin(targets::idle(report, &it.small))),
    ("backlog", |report, it| Box::pin(targets::backlog(report, &it.small))),
    ("triggers", |report, it| Box::pin(many_triggers::traffic(report, &it.small))),
    ("spread", |report, it| Box::pin(many_triggers::settling(report, &it.small))),
    ("apply", |report, _| Box::pin(many_triggers::files(report))),
    ("waiting", |report, _| Box::pin(waiting::measure(report))),
    ("memory", |report, it| Box::pin(targets::memory(report, &it.large))),
    ("costs", |report, it| Box::pin(costs::measure(report, &it.small, &it.large))),
    ("cluster", |report, it| Box::pin(cluster::measure(report, &it.small))),
    ("wide", |report, _| Box::pin(wide::measure(report))),
];

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let names: Vec<_> = PARTS.iter().map(|(name, _)| *name).collect();
    for start in &wanted {
        assert!(names.iter().any(|name| name.starts_with(start)), "`{start}` starts none of {}", names.join(", "));
    }
    let corpora = Corpora { small: LazyCell::new(Corpus::small), large: LazyCell::new(Corpus::large) };
    let mut report = Report::default();
    for (name, part) in PARTS {
        if wanted.is_empty() || wanted.iter().any(|start| name.starts_with(start)) {
            part(&mut report, &corpora).await;
        }
    }
    report.finish();
}
