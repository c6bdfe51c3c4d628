//! Hookrun with an archive, against itself without one and against plain tools: `backlog`, `search` and `find`.
//! Name some to run them alone. `EVENTS` scales them all: `EVENTS=200000 ROUNDS=1 cargo bench --bench archive -- search`.

mod backlog;
#[allow(dead_code, reason = "the other benchmarks use the rest")]
#[path = "../speed/corpus.rs"]
mod corpus;
mod find;
mod floor;
#[allow(dead_code, reason = "the other benchmarks use the rest")]
#[path = "../speed/load.rs"]
mod load;
#[allow(dead_code, reason = "the other benchmarks use the rest")]
#[path = "../speed/receivers.rs"]
mod receivers;
#[allow(dead_code, reason = "the other benchmarks use the rest")]
#[path = "../speed/report.rs"]
mod report;
mod search;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../support/mod.rs"]
mod support;
#[path = "../usage.rs"]
mod usage;

use std::time::Duration;

use tempfile::TempDir;
use tokio::time::sleep;

use self::{
    corpus::Corpus,
    load::{CONNECTIONS, Load},
    receivers::Hookrun,
    report::Report,
    support::*,
};

const FULL_SIZE: u64 = 10_000_000;
const MIB: u64 = 1 << 20;
const LONGEST_TURN_SECONDS: f64 = 30.0;
/// For the triggers whose ids are looked up. Within the window, ids stay in Redis.
const SHORT_WINDOW: &str = "dedupe: {window: 1s}";

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let named: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let is_wanted = |name: &str| named.is_empty() || named.iter().any(|it| it == name);
    let events = std::env::var("EVENTS").map_or(FULL_SIZE, |count| count.parse().unwrap());
    let (corpus, mut report) = (Corpus::small(), Report::default());
    if is_wanted("backlog") {
        backlog::measure(&mut report, &corpus, events).await;
    }
    if is_wanted("search") {
        search::measure(&mut report, &corpus, events / 10).await;
    }
    if is_wanted("find") {
        find::measure(&mut report, &corpus, events).await;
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
