//! Hookrun and its peers, each on a fresh Redis over TCP with `appendfsync always`.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use hookrun_client::{Executor, Outcome};
use reqwest::Method;
use tempfile::TempDir;
use tokio::{net::TcpStream, process::Command, time::sleep};

use crate::{
    corpus::Corpus,
    load::{BENCH_SECRET, CONNECTIONS, HERE, Load},
    support::*,
    usage::cpu_time,
};

/// Fixed in the peers' files.
pub const PEERS_REDIS_PORT: u16 = 7500;
const NGINX_ADDRESS: &str = "127.0.0.1:7502";
pub const FASTIFY_URL: &str = "http://127.0.0.1:7503/hook";
const ENDPOINT_ADDRESS: &str = "127.0.0.1:7504";
/// Asking more often whether all is settled would take from the cores.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// What retention keeps by default.
pub const KEPT_RUNS: u64 = 10_000;

/// With no log rewrite in the middle of a round.
pub async fn fresh_redis(port: u16) -> Site {
    fresh_redis_with(port, "").await
}

pub async fn fresh_redis_with(port: u16, more: &str) -> Site {
    let settings = format!("--port {port} --bind 127.0.0.1 --auto-aof-rewrite-percentage 0 --maxmemory 6gb {more}");
    Site::new(&settings.split_whitespace().collect::<Vec<_>>()).await
}

/// The shutdown of a Redis that is dropped would overlap the next round.
pub async fn stop_redis(mut site: Site) {
    site.redis.stop(Signal::KILL).await;
}

pub struct Hookrun {
    pub stack: Stack,
    /// That of the trigger `bench`.
    pub url: String,
    pub redis_url: String,
}

fn options_for(redis_url: &str) -> [&str; 6] {
    ["--redis-url", redis_url, "--log", "info", "--ops", ANY_PORT]
}

impl Hookrun {
    /// With default settings, but for the trigger's secret and these lines of its file.
    pub async fn start(settings: &str) -> Self {
        Self::start_with(settings, &[], &[]).await
    }

    /// `archive` goes to `init` and the dispatcher, and `more` to the dispatcher alone.
    pub async fn start_with(settings: &str, archive: &[&str], more: &[&str]) -> Self {
        let port = spare_port();
        Self::on(fresh_redis(port).await, format!("redis://127.0.0.1:{port}"), settings, archive, more).await
    }

    pub async fn on(site: Site, redis_url: String, settings: &str, archive: &[&str], more: &[&str]) -> Self {
        let init = finish(site.command(&["init", "--redis-url", &redis_url]).args(archive)).await;
        let (api_key, options) = (init.ok().trim_end().to_owned(), options_for(&redis_url));
        let ingress = site.start_ingress(&options).await;
        let own = ["--tick", "100ms", "--heartbeat", "10s", "--allow-outbound", "127.0.0.1"];
        let dispatcher = site.start_dispatcher(&ingress.url, &[&options[..], &own, archive, more].concat()).await;
        let client = hookrun_client::Client::new(&dispatcher.url, &api_key).unwrap();
        let stack = Stack { client, api_key, ingress, dispatcher, site };
        let mut hookrun = Self { stack, url: String::new(), redis_url };
        hookrun.url = hookrun.add_trigger("bench", settings).await;
        hookrun
    }

    pub async fn serve_tls(&mut self) {
        make_certificates(self.stack.site.dir.path()).await;
        let options = [&options_for(&self.redis_url)[..], &["--tls-cert", "cert.pem", "--tls-key", "key.pem"]].concat();
        self.stack.ingress = self.stack.site.start_ingress(&options).await;
        self.url = self.stack.ingress.rebase(&self.url).replacen("http", "https", 1);
    }

    pub async fn add_trigger(&self, name: &str, settings: &str) -> String {
        self.stack.live(name, &format!("verify: {{secret: {BENCH_SECRET}}}\n{settings}")).await
    }

    /// Checks that all it accepted was stored.
    pub async fn accept(&self, corpus: &Corpus, connections: u64, seconds: u32) -> Load {
        let before = self.queued().await;
        let load = Load::full(&self.url, corpus, connections, seconds).await;
        until("the last requests", async || self.queued().await >= before + load.accepted).await;
        load.assert_count(self.queued().await - before);
        load
    }

    /// In the first queue by name.
    pub async fn queued(&self) -> u64 {
        self.status().await.queues.first().map_or(0, |queue| queue.backlog.unwrap().runs.unwrap().queued)
    }

    pub async fn status(&self) -> hookrun_client::api::ServerStatus {
        let request = hookrun_client::api::GetStatusRequest { parent: "namespaces/-".into(), ..Default::default() };
        self.stack.client.runs().get_status(request).await.unwrap().into_inner()
    }

    /// Completes runs with the client library until `stop`, which is given their count so far. Returns that count.
    pub async fn execute(&self, stop: impl AsyncFnOnce(&AtomicU64)) -> u64 {
        let count = Arc::new(AtomicU64::new(0));
        let counted = count.clone();
        let handle = move |_| {
            counted.fetch_add(1, Relaxed);
            async { Outcome::complete() }
        };
        Executor::new(self.stack.client.clone()).concurrency(256).run(handle, stop(&count)).await.unwrap();
        count.load(Relaxed)
    }

    /// Accepts and completes at once, with an executor.
    pub async fn accept_and_settle(&self, corpus: &Corpus, seconds: u32) -> Load {
        let mut done = None;
        let completed = self.execute(async |_| done = Some(self.accept_until_settled(corpus, seconds).await)).await;
        let load = done.unwrap();
        load.assert_count(completed / self.stack.trigger("bench").await.routes.len() as u64);
        load
    }

    /// The rate is over the time until the last run is settled, and retention has caught up.
    pub async fn accept_until_settled(&self, corpus: &Corpus, seconds: u32) -> Load {
        let (routes, began) = (self.stack.trigger("bench").await.routes.len() as u64, Instant::now());
        let load = Load::full(&self.url, corpus, CONNECTIONS, seconds).await;
        while let counts = self.stack.counts("bench").await
            && (counts.queued + counts.running > 0 || counts.succeeded > KEPT_RUNS * routes)
        {
            sleep(POLL_INTERVAL).await;
        }
        let (load, counts) = (load.settled_since(began), self.stack.counts("bench").await);
        assert_eq!([counts.retrying, counts.failed], [0, 0]);
        load
    }

    /// Stores a backlog, and then has `worker` drain it.
    pub async fn drain_rate(&self, corpus: &Corpus, backlog: u64, worker: Command) -> f64 {
        Load::each(&vec![self.url.clone(); backlog as usize], corpus).await;
        let left = async || {
            let counts = self.stack.counts("bench").await;
            assert_eq!([counts.retrying, counts.failed], [0, 0]);
            // BullMQ trims as it completes, so retention must have caught up.
            (counts.queued + counts.running).max((counts.succeeded > KEPT_RUNS).into())
        };
        drain_rate(worker, backlog, left).await
    }

    /// Of the ingress, Redis and the dispatcher.
    pub fn cpu_times(&self) -> [Duration; 3] {
        let Stack { ingress, dispatcher, site, .. } = &self.stack;
        [ingress.process.id(), site.redis.pid().unwrap().as_raw_pid() as u32, dispatcher.process.id()].map(cpu_time)
    }

    pub async fn stop(self) {
        let Stack { site, ingress, dispatcher, .. } = self.stack;
        drop((ingress, dispatcher));
        stop_redis(site).await;
    }
}

impl Load {
    fn settled_since(self, began: Instant) -> Self {
        Self { rate: self.accepted as f64 / began.elapsed().as_secs_f64(), ..self }
    }
}

pub struct Nginx {
    pub url: String,
    process: Process,
    site: Site,
}

impl Nginx {
    pub const TLS_URL: &str = "https://127.0.0.1:7505/hook";
    pub const HTTP2_URL: &str = "http://127.0.0.1:7506/hook";

    pub async fn start() -> Self {
        let site = fresh_redis(PEERS_REDIS_PORT).await;
        let dir = site.dir.path();
        make_certificates(dir).await;
        for file in ["enqueue.lua", "nginx-hook.lua", "nginx-lua.conf"] {
            fs::copy(format!("{HERE}/peers/{file}"), dir.join(file)).unwrap();
        }
        site.ask::<()>(&["SCRIPT", "LOAD", &fs::read_to_string(dir.join("enqueue.lua")).unwrap()]).await;
        let process =
            Process::start(Command::new("nginx").arg("-p").arg(dir).args(["-e", "stderr", "-c", "nginx-lua.conf"]));
        until("nginx", async || TcpStream::connect(NGINX_ADDRESS).await.is_ok()).await;
        Self { url: format!("http://{NGINX_ADDRESS}/hook"), process, site }
    }

    /// Returns how many deliveries it stored.
    pub async fn stop(mut self) -> u64 {
        self.process.signal(Signal::TERM);
        self.process.exit().await;
        let stored = self.site.ask(&["XLEN", "deliveries"]).await;
        stop_redis(self.site).await;
        stored
    }
}

/// What destinations and the worker that posts send to.
pub struct NginxEndpoint {
    pub url: String,
    process: Process,
    _dir: TempDir,
}

impl NginxEndpoint {
    pub fn url() -> String {
        format!("http://{ENDPOINT_ADDRESS}/")
    }

    pub async fn start() -> Self {
        let (dir, mut nginx) = (TempDir::new().unwrap(), Command::new("nginx"));
        nginx.arg("-p").arg(dir.path()).args(["-e", "stderr", "-c", &format!("{HERE}/peers/nginx-endpoint.conf")]);
        let process = Process::start(nginx.kill_on_drop(true));
        until("nginx", async || TcpStream::connect(ENDPOINT_ADDRESS).await.is_ok()).await;
        Self { url: Self::url(), process, _dir: dir }
    }

    /// Returns how many requests it had.
    pub async fn stop(mut self) -> u64 {
        let status = request(Method::GET, &format!("{}status", self.url), "").send().await.body;
        let requests: u64 = text(&status).lines().nth(2).unwrap().split_whitespace().last().unwrap().parse().unwrap();
        self.process.signal(Signal::TERM);
        self.process.exit().await;
        requests - 1
    }
}

/// As `Hookrun::accept_until_settled`, with Fastify and a BullMQ worker in the role `work` or `post`.
pub async fn bullmq_accept_and_settle(role: &str, corpus: &Corpus, seconds: u32) -> Load {
    let site = fresh_redis(PEERS_REDIS_PORT).await;
    let start = |job| {
        Process::start(Command::new("node").arg(format!("{HERE}/peers/dist/bullmq.js")).arg(job).kill_on_drop(true))
    };
    let (receiver, worker) = (start("receive"), start(role));
    tokio::join!(receiver.wait_for("ready"), worker.wait_for("ready"));

    let began = Instant::now();
    let load = Load::full(FASTIFY_URL, corpus, CONNECTIONS, seconds).await;
    while site.ask::<u32>(&["EXISTS", "bull:deliveries:wait", "bull:deliveries:active"]).await > 0 {
        sleep(POLL_INTERVAL).await;
    }
    let load = load.settled_since(began);
    worker.signal(Signal::TERM);
    load.assert_count(worker.wait_for("completed ").await.parse().unwrap());
    drop((receiver, worker));
    stop_redis(site).await;
    load
}

/// From when the first are seen to be done, which leaves out the time that an interpreter takes to start.
pub async fn drain_rate(mut worker: Command, backlog: u64, left: impl AsyncFn() -> u64) -> f64 {
    assert_eq!(left().await, backlog);
    let _worker = Process::start(&mut worker);
    let timed = eventually("the worker", async || Some(left().await).filter(|left| *left < backlog)).await;
    let began = Instant::now();
    while left().await > 0 {
        sleep(POLL_INTERVAL).await;
    }
    timed as f64 / began.elapsed().as_secs_f64()
}
