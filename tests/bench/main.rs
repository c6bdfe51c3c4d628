//! Accepted deliveries a second: Hookrun's ingress and an nginx + Lua receiver in turns, each on a fresh Redis with
//! `appendfsync always`. `make bench` installs what this needs.

#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../support/mod.rs"]
mod support;

use std::{fs, path::Path};

use serde_json::{Value, json};
use support::*;
use tokio::{net::TcpStream, process::Command};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bench");
const ROUNDS: usize = 5;
const CONNECTIONS: u64 = 64;
/// These three are fixed in the peer's files.
const PEER_SECRET: &str = "bench-secret";
const REDIS_PORT: &str = "7500";
const PEER_ADDRESS: &str = "127.0.0.1:7502";

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let mut is_level = true;
    println!(
        "| Body | Hookrun, /s | nginx + Lua, /s | Ratio | Hookrun p99, ms | nginx + Lua p99, ms |\n|---|---|---|---|---|---|"
    );
    for body in bodies() {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            ours.push(measure_hookrun(&body).await);
            theirs.push(measure_peer(&body).await);
        }
        let ratio = Spread::of(ours.iter().zip(&theirs).map(|(ours, theirs)| ours.rate / theirs.rate));
        let [our_rate, their_rate] =
            [&ours, &theirs].map(|loads| Spread::of(loads.iter().map(|load| load.rate)).show(0));
        let [our_p99, their_p99] =
            [&ours, &theirs].map(|loads| Spread::of(loads.iter().map(|load| load.p99_ms)).show(1));
        println!("| {} B | {our_rate} | {their_rate} | {} | {our_p99} | {their_p99} |", body.len(), ratio.show(2));
        is_level &= ratio.median >= 1.0;
    }
    assert!(is_level, "Hookrun is slower than the peer");
}

/// GitHub's largest example of a push, cut down and whole.
fn bodies() -> [String; 2] {
    let pushes = github_examples().into_iter().filter(|(event, _)| event == "push").map(|(_, example)| example);
    let push = pushes.max_by_key(|push| push.to_string().len()).unwrap();
    let pick = |object: &Value, keys: &[&str]| Value::from_iter(keys.iter().map(|&key| (key, object[key].clone())));
    let mut small = pick(&push, &["ref", "before", "after", "compare", "pusher", "head_commit"]);
    small["repository"] = json!(pick(&push["repository"], &["id", "full_name", "html_url"]));
    [small.to_string(), push.to_string()]
}

/// On TCP, and with no log rewrite in the middle of a round.
async fn fresh_redis() -> Site {
    Site::new(&["--port", REDIS_PORT, "--bind", "127.0.0.1", "--auto-aof-rewrite-percentage", "0"]).await
}

async fn measure_hookrun(body: &str) -> Load {
    let tcp = format!("redis://127.0.0.1:{REDIS_PORT}");
    let mut stack = Stack::on(fresh_redis().await, &["--redis-url", &tcp, "--log", "info"]).await;
    let url = stack.live("bench", &format!("verify: {{secret: {PEER_SECRET}}}")).await;
    let load = Load::apply(stack.site.dir.path(), &url, body).await;
    load.assert_stored(stack.counts("bench").await.queued);
    stack.site.redis.stop(Signal::KILL).await;
    load
}

async fn measure_peer(body: &str) -> Load {
    let mut site = fresh_redis().await;
    let dir = site.dir.path().to_owned();
    for file in fs::read_dir(Path::new(HERE).join("peers")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), dir.join(file.file_name())).unwrap();
    }
    site.ask::<()>(&["SCRIPT", "LOAD", &fs::read_to_string(dir.join("enqueue.lua")).unwrap()]).await;
    let mut nginx =
        Process::start(Command::new("nginx").arg("-p").arg(&dir).args(["-e", "stderr", "-c", "nginx-lua.conf"]));
    until("nginx", async || TcpStream::connect(PEER_ADDRESS).await.is_ok()).await;
    let load = Load::apply(&dir, &format!("http://{PEER_ADDRESS}/hook"), body).await;
    nginx.signal(Signal::TERM);
    nginx.exit().await;
    load.assert_stored(site.ask(&["XLEN", "deliveries"]).await);
    site.redis.stop(Signal::KILL).await;
    load
}

struct Load {
    accepted: u64,
    rate: f64,
    p99_ms: f64,
}

impl Load {
    async fn apply(dir: &Path, url: &str, body: &str) -> Self {
        fs::write(dir.join("body.json"), body).unwrap();
        let mut wrk = Command::new("wrk");
        wrk.args([
            "-t1",
            &format!("-c{CONNECTIONS}"),
            "-d5s",
            "-s",
            &format!("{HERE}/post.lua"),
            url,
            "--",
            "body.json",
        ]);
        let finished = finish(wrk.arg(signature(PEER_SECRET, body.as_bytes())).current_dir(dir)).await;
        let report: Value = serde_json::from_str(finished.ok().lines().last().unwrap()).unwrap();
        let figure = |name: &str| report[name].as_f64().unwrap();
        assert!(figure("non2xx") + figure("socket_errors") == 0.0, "some requests failed: {report}");
        Self {
            accepted: figure("requests") as u64,
            rate: figure("requests") / figure("seconds"),
            p99_ms: figure("p99_ms"),
        }
    }

    /// The requests in flight when the load stops are stored without being counted.
    fn assert_stored(&self, stored: u64) {
        assert!(
            (self.accepted..=self.accepted + CONNECTIONS).contains(&stored),
            "{} accepted, {stored} stored",
            self.accepted
        );
    }
}

struct Spread {
    least: f64,
    median: f64,
    most: f64,
}

impl Spread {
    fn of(values: impl Iterator<Item = f64>) -> Self {
        let mut values: Vec<_> = values.collect();
        values.sort_by(f64::total_cmp);
        Self { least: values[0], median: values[values.len() / 2], most: values[values.len() - 1] }
    }

    fn show(&self, decimals: usize) -> String {
        format!("{:.decimals$} ({:.decimals$}–{:.decimals$})", self.median, self.least, self.most)
    }
}
