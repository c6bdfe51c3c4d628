//! Broken and hostile clients, one kind after another, beside a well-behaved sender and executor.
//! Each service may have 512 MiB of data. Linux only.

#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../support/mod.rs"]
mod support;
#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod usage;

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures_util::{StreamExt, future::join_all, stream};
use rand::{
    SeedableRng,
    distr::{Alphanumeric, SampleString},
    rngs::StdRng,
};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit, setrlimit};
use support::*;
use tokio::{io::AsyncWriteExt, net::TcpStream, time::sleep};

const MEMORY_CAP: u64 = 512 << 20;
const A_WHILE: Duration = Duration::from_secs(10);

#[tokio::main]
async fn main() {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
    let mut stack = Stack::on(Site::new(&["--maxmemory", "4gb"]).await, &["--log", "info"]).await;
    (stack.dispatcher, stack.client) = stack.another_dispatcher(&["--log", "info", "--heartbeat", "10s"]).await;
    let services = [&stack.ingress, &stack.dispatcher].map(|service| service.process.id());
    for pid in services {
        // The allocator reserves far more than it uses, so that is left out.
        let untouched_mib = (usage::mebibytes(pid, "VmData") - usage::mebibytes(pid, "VmRSS")) as u64;
        let cap = Some(MEMORY_CAP + (untouched_mib << 20));
        prlimit(Pid::from_raw(pid as i32), Resource::Data, Rlimit { current: cap, maximum: cap }).unwrap();
    }
    let good = stack.live("good", &format!("verify: {{secret: {SECRET}}}\nrespond: {{wait: 20s}}")).await;
    let target = stack.live("target", "queue: target\nmaxBodySize: 25MiB").await;
    let address = stack.ingress.url.trim_start_matches("http://");

    println!(
        "| Beside | Good deliveries | Slowest, POST to settled | Peak of ingress | Peak of dispatcher | The others got |\n|---|---|---|---|---|---|"
    );
    let beside = async |name: &str, trouble: futures_util::future::LocalBoxFuture<'_, String>| {
        let (mut count, mut slowest) = (0, Duration::ZERO);
        let send = async {
            loop {
                let began = Instant::now();
                // A connection of its own, so that accepting is tried too.
                let request =
                    http_client().build().unwrap().post(&good).header("x-hub-signature-256", signature(SECRET, b"{}"));
                assert_eq!(request.body("{}").send().await.unwrap().status(), 200, "beside {name}");
                (count, slowest) = (count + 1, slowest.max(began.elapsed()));
                sleep(Duration::from_millis(20)).await;
            }
        };
        let got = tokio::select! {
            got = trouble => got,
            () = send => unreachable!(),
        };
        let [ingress, dispatcher] = services.map(|pid| usage::mebibytes(pid, "VmHWM") as u64);
        println!("| {name} | {count} | {slowest:.0?} | {ingress} MiB | {dispatcher} MiB | {got} |");
        assert!(count > 0 && ingress.max(dispatcher) < MEMORY_CAP >> 20);
        services.iter().for_each(|pid| std::fs::write(format!("/proc/{pid}/clear_refs"), "5").unwrap());
    };
    let path = reqwest::Url::parse(&target).unwrap().path().to_owned();
    let head = format!("POST {path} HTTP/1.1\r\nHost: test\r\n");
    let scenarios = async {
        beside("nothing", Box::pin(async { (sleep(A_WHILE / 5).await, String::new()).1 })).await;
        beside("10,000 idle connections", Box::pin(dawdle(address, 10_000, "", ""))).await;
        beside(
            "2,000 slow heads of 60 KB",
            Box::pin(dawdle(address, 2000, &format!("{head}X-Slow: {}", "x".repeat(60_000)), "x")),
        )
        .await;
        let begun = format!("{head}Content-Length: 1000000\r\n\r\n{}", "x".repeat(65_000));
        beside("2,000 slow bodies of 65 KB", Box::pin(dawdle(address, 2000, &begun, "x"))).await;
        beside("100,000 unknown tokens", Box::pin(guess_tokens(&stack.ingress.url))).await;
        beside("200 uploads of 25 MiB at once", Box::pin(upload(&target))).await;
        beside("an executor that never reads", Box::pin(never_read(&stack))).await;
    };
    tokio::select! {
        () = scenarios => {}
        () = stack.drain() => unreachable!(),
    }
}

fn tally(statuses: Vec<Option<u16>>) -> String {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    statuses
        .iter()
        .for_each(|status| *counts.entry(status.map_or("no reply".into(), |it| it.to_string())).or_default() += 1);
    counts.iter().map(|(status, count)| format!("{count} × {status}")).collect::<Vec<_>>().join(", ")
}

/// Each connection sends `start`, then `drip` every second.
async fn dawdle(address: &str, count: usize, start: &str, drip: &str) -> String {
    let open = async |_| {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(start.as_bytes()).await.unwrap();
        stream
    };
    let mut streams: Vec<_> = stream::iter(0..count).map(open).buffer_unordered(32).collect().await;
    for _ in 0..A_WHILE.as_secs() {
        sleep(Duration::from_secs(1)).await;
        join_all(streams.iter_mut().map(|stream| stream.write_all(drip.as_bytes()))).await;
    }
    String::new()
}

async fn guess_tokens(ingress: &str) -> String {
    let guess = async |n: usize| {
        Some(post(&format!("{ingress}/{}/{n:a>48}", ["hooks", "callbacks"][n % 2]), "{}").try_send().await.ok()?.status)
    };
    tally(stream::iter(0..100_000).map(guess).buffer_unordered(256).collect().await)
}

/// In waves, for a while.
async fn upload(url: &str) -> String {
    // It does not compress, so every copy of it is whole.
    let body = Bytes::from(Alphanumeric.sample_string(&mut StdRng::seed_from_u64(1), 25 << 20));
    let (http, began, mut statuses) = (http_client().build().unwrap(), Instant::now(), Vec::new());
    while began.elapsed() < A_WHILE {
        let send = async |_| Some(http.post(url).body(body.clone()).send().await.ok()?.status().as_u16());
        statuses.extend(join_all((0..200).map(send)).await);
    }
    assert!(statuses.contains(&Some(202)), "the uploads starved one another");
    tally(statuses)
}

/// It has all the credit that it can, for a queue of large runs.
async fn never_read(stack: &Stack) -> String {
    let (url, body) = (stack.live("unread", "queue: unread").await, format!("\"{}\"", "x".repeat(1_000_000)));
    let client = hookrun_client::Client::new(&stack.dispatcher.url, &stack.api_key).unwrap();
    for _ in 0..1000 {
        post(&url, &body).accepted().await;
    }
    let _executor = Subscriber::open(&client, "unread", LONG_LEASE, 100_000).await;
    sleep(A_WHILE).await;
    format!("{} of 1000 leases", stack.counts("unread").await.running)
}
