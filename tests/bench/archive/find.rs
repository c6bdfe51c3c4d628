//! Lookups in a large archive, against the same in a small one.

use std::time::Instant;

use hookrun_client::api::*;

use crate::{
    Archived, MIB, SHORT_WINDOW,
    corpus::Corpus,
    flood,
    floor::{self, BarePack},
    load::{BENCH_SECRET, Load},
    report::{Report, Spread, Target::*, rounds},
    support::*,
};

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

pub async fn measure(report: &mut Report, corpus: &Corpus, events: u64) {
    let ((large, many), (small, few)) =
        (history(corpus, events).await, history(corpus, events.min(100_000) / 10).await);
    let bodies = corpus.bodies.iter().map(|body| &body.text[..]).cycle().take(100_000);
    let packs = [BarePack::of_bodies(bodies), BarePack::of_ids(100_000)];
    let times = rounds(async || {
        let [chunk, ids] = packs.each_ref().map(BarePack::read_ms);
        let call = floor::call_ms(&large.hookrun).await;
        // A page's events are mostly in the chunk that the lookup before it has read.
        [lookup_times(&large).await, lookup_times(&small).await, [call + ids + chunk, call + ids, call, call]]
    })
    .await;
    for (index, lookup) in LOOKUPS.iter().enumerate() {
        let times = times.iter().map(|round| round.map(|times| times[index]));
        let work = format!("{lookup} among {many}, ms");
        report.compare_above_floor(&work, &format!("among {few}"), &Vec::from_iter(times), AtMost(2.0));
    }
    tokio::join!(large.hookrun.stop(), small.hookrun.stop());
}
