//! Accepting in other ways than the plainest: under rules, over other protocols, and at the limits of size.

use std::time::Duration;

use rand::RngExt;

use crate::{
    corpus::Corpus,
    floor::Floor,
    load::{BENCH_SECRET, CONNECTIONS, Load},
    receivers::{Hookrun, Nginx, fresh_redis, stop_redis},
    report::{Report, Spread, Target, rounds},
    support::*,
    targets::{SECONDS, millis},
};

const SCHEMA: &str = "schema: {type: object, required: [sender, repository], properties: {sender: {type: object}, \
    repository: {type: object, required: [id], properties: {id: {type: integer}}}}}";

/// The floor for runs with order keys: it looks for a run with each key, and then lists one. The argument starts the keys.
const LIST_KEYS: &str = "for n = 1, 20000 do
    local key = ARGV[1] .. n * 7919 % 20000
    redis.call('ZRANGE', 'order', '[' .. key .. ' ', '(' .. key .. '!', 'BYLEX', 'LIMIT', 0, 2)
    redis.call('ZADD', 'order', 0, key .. ' ' .. n)
end";

pub async fn rules(report: &mut Report, size: &str, corpus: &Corpus) {
    const RULES: [(&str, &str); 2] = [("a filter", "filter: payload.sender.login != 'ghost'"), ("a schema", SCHEMA)];
    let rate = async |settings| {
        let hookrun = Hookrun::start(settings).await;
        let load = hookrun.accept(corpus, CONNECTIONS, SECONDS / 2).await;
        hookrun.stop().await;
        load.rate
    };
    let rates = rounds(async || [rate(RULES[0].1).await, rate(RULES[1].1).await, rate("").await]).await;
    for (index, (rule, _)) in RULES.iter().enumerate() {
        let rates = Vec::from_iter(rates.iter().map(|round| [round[index], round[2]]));
        report.compare(&format!("Accept, {size}, with {rule}, /s"), "with neither", &rates, Target::AtLeast(0.85));
    }
}

pub async fn tls(report: &mut Report, corpus: &Corpus) {
    let rates = rounds(async || {
        let mut hookrun = Hookrun::start("").await;
        hookrun.serve_tls().await;
        let ours = hookrun.accept(corpus, CONNECTIONS, SECONDS).await;
        hookrun.stop().await;
        let nginx = Nginx::start().await;
        let theirs = Load::full(Nginx::TLS_URL, corpus, CONNECTIONS, SECONDS).await;
        theirs.assert_count(nginx.stop().await);
        let floor = Floor::with_tls().await;
        let most = Load::full(&floor.url, corpus, CONNECTIONS, SECONDS).await;
        most.assert_count(floor.stop().await);
        [ours.rate, theirs.rate, most.rate]
    });
    report.compare_above_floor("Accept over TLS, 1 KB, /s", "nginx + Lua", &rates.await, Target::AtLeast(1.5));
}

pub async fn http2(report: &mut Report, corpus: &Corpus) {
    let rates = rounds(async || {
        let hookrun = Hookrun::start("").await;
        let ours = Load::over_http2(&hookrun.url, corpus, SECONDS).await;
        assert_eq!(hookrun.queued().await, ours.accepted);
        hookrun.stop().await;
        let nginx = Nginx::start().await;
        let theirs = Load::over_http2(Nginx::HTTP2_URL, corpus, SECONDS).await;
        assert_eq!(nginx.stop().await, theirs.accepted);
        let floor = Floor::start(None).await;
        let most = Load::over_http2(&floor.url, corpus, SECONDS).await;
        assert_eq!(floor.stop().await, most.accepted);
        [ours.rate, theirs.rate, most.rate]
    });
    report.compare_above_floor("Accept over HTTP/2, 1 KB, /s", "nginx + Lua", &rates.await, Target::AtLeast(1.5));
}

pub async fn largest(report: &mut Report) {
    let noise =
        |length| String::from_iter(rand::rng().sample_iter(rand::distr::Alphanumeric).take(length).map(char::from));
    let large = || format!(r#"{{"data":"{}"}}"#, noise((25 << 20) - 16));
    let split = || {
        let items = (0..10_000).map(|_| format!(r#"{{"id":"{}","data":"{}"}}"#, noise(16), noise(200)));
        format!(r#"{{"items":[{}]}}"#, Vec::from_iter(items).join(","))
    };
    let cases: [(&str, &str, &dyn Fn() -> String); 3] = [
        ("a body of 25 MiB", "", &large),
        ("a split of 10,000", "dataField: items", &split),
        ("a split of 10,000 with ids", "dataField: items\ndedupe: {by: payload.id}", &split),
    ];
    let title = |work| format!("Redis's slowest command for {work}, ms");
    let slowest_for = async |settings: &str, body: &dyn Fn() -> String| {
        let hookrun = Hookrun::start(&format!("maxBodySize: 25MiB\n{settings}")).await;
        let send = async || drop(post(&hookrun.url, body()).signed(BENCH_SECRET).accepted().await);
        let times = rounds(async || slowest_command(&hookrun.stack.site, send()).await).await;
        hookrun.stop().await;
        times
    };
    for (work, settings, body) in cases {
        report.bound(&title(work), Spread::of(slowest_for(settings, body).await), 20.0);
    }
    let ours =
        slowest_for("dataField: items\nroutes: {a: {orderBy: payload.id}, b: {orderBy: payload.id}}", &split).await;
    let site = fresh_redis(spare_port()).await;
    let least = rounds(async || slowest_command(&site, site.ask(&["EVAL", LIST_KEYS, "0", &noise(8)])).await).await;
    stop_redis(site).await;
    let times = Vec::from_iter(ours.into_iter().zip(least).map(Into::into));
    report.figure_above_floor(&title("a split that starts 20,000 runs with order keys"), &times, Target::AtMost(20.0));
}

/// In milliseconds.
async fn slowest_command(site: &Site, work: impl Future<Output = ()>) -> f64 {
    site.ask::<()>(&["CONFIG", "SET", "slowlog-log-slower-than", "100"]).await;
    site.ask::<()>(&["SLOWLOG", "RESET"]).await;
    work.await;
    let commands: Vec<Vec<redis::Value>> = site.ask(&["SLOWLOG", "GET", "-1"]).await;
    let micros = commands.iter().map(|it| redis::from_redis_value_ref::<u64>(&it[2]).unwrap()).max();
    millis(Duration::from_micros(micros.unwrap()))
}
