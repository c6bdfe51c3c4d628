//! The same I/O with no work: a receiver that checks nothing, and writes each batch of bodies with one `XADD`.

use std::{
    io::Write,
    iter::repeat_n,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use bytes::Bytes;
use hookrun_service::{
    Listener,
    tls::{Tls, TlsFiles},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpSocket, TcpStream},
    runtime::Runtime,
    sync::{mpsc, oneshot},
};
use warp::{Filter, Rejection, Reply, http::StatusCode, reply::Response};

use crate::{
    corpus::Corpus,
    load::Load,
    receivers::{fresh_redis, stop_redis},
    support::*,
    usage::cpu_time,
};

const POSTERS: usize = 256;

type Waiting = (Bytes, oneshot::Sender<()>);
/// What `XREAD` returns: the stream, the entry's id, and its count and bodies.
type OneEntry = ((String, ((String, (u64, Vec<u8>)),)),);

/// Posts bodies on one connection, as plainly as can be. Counts those that are done.
async fn pass_on(endpoint: String, mut bodies: mpsc::UnboundedReceiver<Bytes>, done: Arc<AtomicU64>) {
    let host = endpoint.trim_start_matches("http://").trim_end_matches('/');
    let (mut stream, mut reply) = (TcpStream::connect(host).await.unwrap(), [0; 1024]);
    while let Some(body) = bodies.recv().await {
        let head = format!("POST / HTTP/1.1\r\nHost: {host}\r\nContent-Length: {}\r\n\r\n", body.len());
        stream.write_all(&[head.as_bytes(), &body].concat()).await.unwrap();
        assert!(stream.read(&mut reply).await.unwrap() > 0 && reply.starts_with(b"HTTP/1.1 20"));
        done.fetch_add(1, Relaxed);
    }
}

/// The bodies that arrive during one write make the next, compressed as Hookrun's are. Then `posters` take turns at them.
async fn write_batches(
    port: u16,
    mut waiting: mpsc::UnboundedReceiver<Waiting>,
    posters: Vec<mpsc::UnboundedSender<Bytes>>,
) {
    let client = redis::Client::open(format!("redis://127.0.0.1:{port}")).unwrap();
    let (mut redis, mut batch) = (client.get_multiplexed_async_connection().await.unwrap(), Vec::new());
    let mut posters = posters.iter().cycle();
    while waiting.recv_many(&mut batch, usize::MAX).await > 0 {
        let bodies: Vec<_> = batch.iter().map(|(body, _)| &body[..]).collect();
        let entry = ("deliveries", "*", batch.len(), lz4_flex::block::compress(&bodies.concat()));
        redis::cmd("XADD").arg(entry).exec_async(&mut redis).await.unwrap();
        for (body, stored) in batch.drain(..) {
            stored.send(()).unwrap_or_default();
            posters.next().inspect(|poster| poster.send(body).unwrap());
        }
    }
}

pub struct Floor {
    pub url: String,
    site: Site,
    redis_port: u16,
    runtime: Runtime,
    passed_on: Arc<AtomicU64>,
}

impl Floor {
    /// With an `endpoint`, each body goes on to that from memory.
    pub async fn start(endpoint: Option<&str>) -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(ANY_PORT.parse().unwrap()).unwrap();
        // Its connections inherit this. Without it, replies over HTTP/2 would wait for one another.
        socket.set_nodelay(true).unwrap();
        let (mut floor, receive) = Self::without_server(endpoint).await;
        floor.url = format!("http://{}/", socket.local_addr().unwrap());
        let listener = floor.runtime.spawn(async { socket.listen(1024).unwrap() }).await.unwrap();
        floor.runtime.spawn(async { warp::serve(receive).incoming(listener).run().await });
        floor
    }

    /// warp has no TLS, so this one has Hookrun's listener.
    pub async fn with_tls() -> Self {
        let (mut floor, receive) = Self::without_server(None).await;
        let dir = floor.site.dir.path();
        make_certificates(dir).await;
        let files = TlsFiles { certificate: dir.join("cert.pem"), key: dir.join("key.pem"), client_authorities: None };
        let bind = async { Listener::bind(ANY_PORT, Some(Tls::load(files).unwrap())).await.unwrap() };
        let listener = floor.runtime.spawn(bind).await.unwrap();
        floor.url = format!("{}/", listener.local_url());
        floor.runtime.spawn(hookrun_service::http::serve(listener, receive, |_| async {}, Default::default()));
        floor
    }

    async fn without_server(
        endpoint: Option<&str>,
    ) -> (Self, impl Filter<Extract = (Response,), Error = Rejection> + Clone + Send + Sync + use<>) {
        let redis_port = spare_port();
        let site = fresh_redis(redis_port).await;
        let ((bodies, waiting), runtime) = (mpsc::unbounded_channel(), Runtime::new().unwrap());
        let passed_on = Arc::new(AtomicU64::new(0));
        let posters = endpoint.into_iter().flat_map(|url| repeat_n(url, POSTERS)).map(|url| {
            let (poster, bodies) = mpsc::unbounded_channel();
            runtime.spawn(pass_on(url.into(), bodies, passed_on.clone()));
            poster
        });
        let receive = warp::body::bytes().then(move |body| {
            let (stored, answer) = oneshot::channel();
            bodies.send((body, stored)).unwrap();
            async { answer.await.map_or(StatusCode::SERVICE_UNAVAILABLE, |()| StatusCode::ACCEPTED).into_response() }
        });
        runtime.spawn(write_batches(redis_port, waiting, posters.collect()));
        (Self { url: String::new(), site, redis_port, runtime, passed_on }, receive)
    }

    /// Does for each write what a lease must at the least: hears of it from Redis, makes a durable write, and sends it here.
    pub async fn leases(&self) -> TcpStream {
        let listener = TcpListener::bind(ANY_PORT).await.unwrap();
        let mut executor = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let mut redis = redis::Client::open(("127.0.0.1", self.redis_port)).unwrap().get_connection().unwrap();
        // It ends with its Redis.
        std::thread::spawn(move || -> redis::RedisResult<()> {
            let mut last = "0".to_owned();
            loop {
                let read = ("BLOCK", 0, "STREAMS", "deliveries", &last);
                let ((_, ((id, (_, bodies)),)),): OneEntry = redis::cmd("XREAD").arg(read).query(&mut redis)?;
                redis::cmd("INCR").arg("leases").exec(&mut redis)?;
                executor.write_all(&bodies)?;
                last = id;
            }
        });
        listener.accept().await.unwrap().0
    }

    pub fn redis_cpu_time(&self) -> Duration {
        cpu_time(self.site.redis.pid().unwrap().as_raw_pid() as u32)
    }

    /// Returns how many bodies it stored.
    pub async fn stop(self) -> u64 {
        self.runtime.shutdown_background();
        let count =
            "local n = 0 for _, it in ipairs(redis.call('XRANGE', KEYS[1], '-', '+')) do n = n + it[2][1] end return n";
        let stored = self.site.ask(&["EVAL", count, "1", "deliveries"]).await;
        stop_redis(self.site).await;
        stored
    }
}

/// With an `endpoint`, the clock stops once the last body has reached that.
pub async fn rate(corpus: &Corpus, connections: u64, seconds: u32, endpoint: Option<&str>) -> f64 {
    let floor = Floor::start(endpoint).await;
    let load = Load::full(&floor.url, corpus, connections, seconds).await;
    let ended = Instant::now();
    until("the last post", async || endpoint.is_none() || floor.passed_on.load(Relaxed) >= load.accepted).await;
    let rate = load.accepted as f64 / (load.accepted as f64 / load.rate + ended.elapsed().as_secs_f64());
    load.assert_count(floor.stop().await);
    rate
}
