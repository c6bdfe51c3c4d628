//! Each setting and format that a request can meet, against the floor's receiver with the same requests.

use super::{
    SCALES, Sheet, is_wanted,
    orders::{Format, LINES_PER_KB, Post, orders, send_all},
};
use crate::{floor::Floor, receivers::Hookrun, report::rounds, support::*};

const REQUESTS: usize = 3000;

/// What comes of each request.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Runs(u64),
    RunForEachLine,
    /// It has been sent before.
    Duplicate,
    Refused,
    /// An executor completes its run before it is answered.
    Awaited,
}

const ONE: Fate = Fate::Runs(1);

const SCHEMA: &str = "schema: {type: object, required: [id, lines], properties: {lines: {type: array, items: \
    {type: object, required: [sku], properties: {sku: {type: string, pattern: '^SKU-'}, price: {type: integer}}}}}}";
const ROUTES: &str = "routes: {a: {filter: payload.total > 0}, b: {filter: payload.type == 'order.paid'}, \
    c: {filter: has(payload.email)}, d: {filter: payload.account != 'test'}, e: {}}";

const CASES: &[(&str, &str, Format, Fate)] = &[
    ("JSON", "", Post::json, ONE),
    ("Stripe's signature", "sender: stripe", Post::stripe, ONE),
    ("gzip", "", Post::gzip, ONE),
    ("a form", "", Post::form, ONE),
    ("a nested form", "parse: nested-form", Post::form, ONE),
    ("multipart", "", Post::multipart, ONE),
    ("XML", "parse: xml", Post::xml, ONE),
    ("a filter", "filter: payload.total > 0", Post::json, ONE),
    ("a filter with a loop", "filter: payload.lines.all(line, line.price > 0)", Post::json, ONE),
    ("a schema", SCHEMA, Post::json, ONE),
    ("five routes", ROUTES, Post::json, Fate::Runs(5)),
    ("a split", "dataField: lines", Post::json, Fate::RunForEachLine),
    ("a split with ids", "dataField: lines\ndedupe: {by: payload.id}", Post::json, Fate::RunForEachLine),
    ("limits", "rateLimit: {requestsPerSecond: 100000, burst: 100000}\nqueueSize: 100000", Post::json, ONE),
    ("`orderBy`", "orderBy: payload.account", Post::json, ONE),
    ("`delay`", "delay: 10m", Post::json, ONE),
    ("`throttle`", "throttle: {limit: 100, period: 1m, by: payload.account}", Post::json, ONE),
    ("`debounce`", "debounce: {quiet: 30s, maxWait: 5m, by: payload.account}", Post::json, ONE),
    ("`batch`", "batch: {maxSize: 100, maxWait: 5m}", Post::json, ONE),
    ("a duplicate", "", Post::json, Fate::Duplicate),
    ("a refusal", "", Post::missigned, Fate::Refused),
    ("`respond.wait`", "respond: {wait: 25s}", Post::json, Fate::Awaited),
];

pub async fn measure(sheet: &mut Sheet) {
    let cases = CASES.iter().map(|case| (format!("Accept: {}", case.0), case)).filter(|(work, _)| is_wanted(work));
    let cases = Vec::from_iter(cases);
    for scale in SCALES.into_iter().filter(|_| !cases.is_empty()) {
        let orders = orders(REQUESTS, scale);
        for (work, (_, settings, format, fate)) in &cases {
            let posts = Vec::from_iter(orders.iter().map(format));
            let round = async || {
                let (hookrun, floor) = (Hookrun::start(settings).await, Floor::start(None).await);
                let time = accept(&hookrun, &posts, *fate).await;
                assert_eq!(run_count(&hookrun.stack).await, REQUESTS as u64 * fate.runs(scale), "{work}");
                hookrun.stop().await;
                let least = send_all(&floor.url, &posts, "202").await;
                assert_eq!(floor.stop().await, REQUESTS as u64);
                sheet.note([work, "HTTP", "3,000 of 1 KB"], scale, time, least);
            };
            rounds(round).await;
        }
    }
}

impl Fate {
    fn runs(self, kilobytes: usize) -> u64 {
        match self {
            Self::Runs(count) => count,
            Self::RunForEachLine => (LINES_PER_KB * kilobytes) as u64,
            Self::Duplicate | Self::Awaited => 1,
            Self::Refused => 0,
        }
    }
}

async fn accept(hookrun: &Hookrun, posts: &[Post], fate: Fate) -> std::time::Duration {
    let status = match fate {
        Fate::Refused => "401",
        Fate::Awaited => "200",
        _ => "20",
    };
    let send = async || send_all(&hookrun.url, posts, status).await;
    if fate == Fate::Duplicate {
        send().await;
    }
    tokio::select! {
        time = send() => time,
        () = hookrun.stack.drain(), if fate == Fate::Awaited => unreachable!("it drains for as long as it is polled"),
    }
}

async fn run_count(stack: &Stack) -> u64 {
    let counts = stack.counts("bench").await;
    counts.queued + counts.grouped + counts.succeeded
}
