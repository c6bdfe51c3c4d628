//! Where the time goes, for sizing. Nothing here has a target.

use std::time::Duration;

use tokio::process::Command;

use crate::{
    corpus::Corpus,
    load::{CONNECTIONS, Load},
    receivers::{Hookrun, fresh_redis, stop_redis},
    report::{Report, Spread, rounds},
    support::*,
    targets::SECONDS,
};

const ITEMS: usize = 10;

pub async fn measure(report: &mut Report, small: &Corpus, large: &Corpus) {
    let batch = small.batched(ITEMS);
    let mut rows = Vec::new();
    for (work, settings, corpus, settles) in [
        ("Accept, 1 KB", "", small, false),
        ("Accept, 8 KB", "", large, false),
        ("Accept, split into ten of 1 KB", "dataField: events", &batch, false),
        ("POST to settled, 1 KB", "", small, true),
        ("POST to settled, 8 KB", "", large, true),
    ] {
        let figures = rounds(async || {
            let hookrun = Hookrun::start(settings).await;
            let before = hookrun.cpu_times();
            let load = match settles {
                true => hookrun.accept_and_settle(corpus, SECONDS / 2).await,
                false => Load::full(&hookrun.url, corpus, CONNECTIONS, SECONDS / 2).await,
            };
            if !settles {
                load.assert_count(hookrun.queued().await / if std::ptr::eq(corpus, &batch) { ITEMS as u64 } else { 1 });
            }
            let micros = |time: Duration| time.as_micros() as f64 / load.accepted as f64;
            let after = hookrun.cpu_times();
            hookrun.stop().await;
            (load.rate, [0, 1, 2].map(|process| micros(after[process] - before[process])))
        })
        .await;
        let rate = Spread::of(figures.iter().map(|it| it.0));
        let [ingress, redis, dispatcher] =
            [0, 1, 2].map(|index| Spread::of(figures.iter().map(|it| it.1[index])).median);
        let share = match settings.is_empty() && !settles {
            true => {
                let ceiling = Spread::of(rounds(async || ceiling(&corpus.bodies[0].text).await).await).median;
                format!("{:.0}% of {ceiling:.0} ", 100.0 * rate.median / ceiling)
            }
            false => String::new(),
        };
        rows.push(format!("| {work} | {} | {ingress:.0} | {redis:.0} | {dispatcher:.0} | {share}|", rate.show()));
    }
    report.table(&["Work", "/s", "Ingress, µs", "Redis, µs", "Dispatcher, µs", "Share of the ceiling"], &rows);
}

/// Pipelined `XADD`s a second, with nothing else to do. Redis does not compress, so one body will do.
async fn ceiling(body: &str) -> f64 {
    let port = spare_port();
    let site = fresh_redis(port).await;
    let options = format!("--csv -p {port} -n 64000 -c 32 -P 16 -r 2000000000 XADD deliveries * id __rand_int__ body");
    let finished = finish(Command::new("redis-benchmark").args(options.split(' ')).arg(body)).await;
    stop_redis(site).await;
    // The rate, and then six reply times.
    finished.ok().trim_end().rsplit(',').nth(6).unwrap().trim_matches('"').parse().unwrap()
}
