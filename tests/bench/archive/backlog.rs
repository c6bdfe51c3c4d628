//! A backlog that is far larger than Redis: accepting it, and draining it.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Instant,
};

use crate::{
    Archived, FULL_SIZE, MIB,
    corpus::Corpus,
    flood,
    receivers::Hookrun,
    report::{Report, Spread, Target::*, rounds},
    support::*,
    usage,
};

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

pub async fn measure(report: &mut Report, corpus: &Corpus, events: u64) {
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
