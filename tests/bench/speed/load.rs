//! Signed POSTs, each with its own delivery id: as fast as they are answered, or at a set rate.

use std::{
    cell::RefCell,
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures_util::future::join_all;
use rand::seq::IndexedRandom;
use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    process::Command,
    sync::{Mutex, mpsc},
};

use crate::{
    corpus::{Body, Corpus},
    support::*,
};

pub const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bench/speed");
/// Fixed in the peers' files.
pub const BENCH_SECRET: &str = "bench-secret";
/// Unless a row says otherwise.
pub const CONNECTIONS: u64 = 64;
const HTTP2_CONNECTIONS: usize = 4;
/// For a set rate, where a slow reply must not hold up the next request.
const SPARE_CONNECTIONS: usize = 256;

pub struct Load {
    pub accepted: u64,
    pub rate: f64,
    pub connections: u64,
}

impl Load {
    /// With `wrk`.
    pub async fn full(url: &str, corpus: &Corpus, connections: u64, seconds: u32) -> Self {
        let (load, failures) = Self::counted(url, corpus, connections, seconds, true).await;
        assert!(failures == 0, "{failures} requests failed");
        load
    }

    /// Also returns how many requests failed.
    pub async fn counted(url: &str, corpus: &Corpus, connections: u64, seconds: u32, with_ids: bool) -> (Self, u64) {
        let mut wrk = Command::new("wrk");
        wrk.args(["-t1", &format!("-c{connections}"), &format!("-d{seconds}s"), "-s", &format!("{HERE}/post.lua")]);
        wrk.args([url, "--"]).arg(corpus.path()).args(with_ids.then(|| format!("{:08x}", rand::random::<u32>())));
        let finished = finish(&mut wrk).await;
        let report: Value = serde_json::from_str(finished.ok().lines().last().unwrap()).unwrap();
        let figure = |name: &str| report[name].as_f64().unwrap();
        let accepted = (figure("requests") - figure("failures")).max(0.0);
        (Self { accepted: accepted as u64, rate: accepted / figure("seconds"), connections }, figure("failures") as u64)
    }

    /// One request to each of `urls`. `wrk` slows down when its requests differ this much.
    pub async fn each(urls: &[String], corpus: &Corpus) -> Self {
        let time = send_each(&urls[0], urls, async |sender, url| sender.post(url, corpus).await).await;
        Self { accepted: urls.len() as u64, rate: urls.len() as f64 / time.as_secs_f64(), connections: CONNECTIONS }
    }

    /// As a proxy sends them: over a few connections, each with many streams.
    pub async fn over_http2(url: &str, corpus: &Corpus, seconds: u32) -> Self {
        let mut senders = Vec::new();
        for _ in 0..HTTP2_CONNECTIONS {
            let stream = Sender::connect(url).await.0;
            let (sender, connection) = h2::client::handshake(stream).await.unwrap();
            tokio::spawn(connection);
            senders.push(sender);
        }
        let (url, began) = (url.parse::<http::Uri>().unwrap(), Instant::now());
        let send = async |mut sender: h2::client::SendRequest<Bytes>| {
            let mut accepted = 0;
            while began.elapsed().as_secs() < seconds.into() {
                let Body { event, signature, text } = corpus.bodies.choose(&mut rand::rng()).unwrap();
                let head = http::Request::post(&url)
                    .header("content-type", "application/json")
                    .header("content-length", text.len())
                    .header("x-github-event", event)
                    .header("x-hub-signature-256", format!("sha256={signature}"))
                    .header("x-github-delivery", format!("{:032x}", rand::random::<u128>()));
                sender = sender.ready().await.unwrap();
                let (reply, mut body) = sender.send_request(head.body(()).unwrap(), false).unwrap();
                body.send_data(text.clone().into(), true).unwrap();
                let mut reply = reply.await.unwrap();
                assert_eq!(reply.status(), 202);
                while let Some(data) = reply.body_mut().data().await {
                    reply.body_mut().flow_control().release_capacity(data.unwrap().len()).unwrap();
                }
                accepted += 1;
            }
            accepted
        };
        let streams = senders.iter().cycle().take(CONNECTIONS as usize).cloned().map(send);
        let accepted = join_all(streams).await.into_iter().sum();
        Self { accepted, rate: accepted as f64 / began.elapsed().as_secs_f64(), connections: CONNECTIONS }
    }

    /// The requests in flight when the load stops are stored without being counted.
    #[track_caller]
    pub fn assert_count(&self, count: u64) {
        let accepted = self.accepted;
        assert!(
            (accepted..=accepted + self.connections).contains(&count),
            "{accepted} were accepted, but {count} counted"
        );
    }
}

/// Gives each item to the next connection to `host_of` that is free. Returns how long all took.
pub async fn send_each<T>(host_of: &str, items: &[T], send: impl AsyncFn(&mut Sender, &T)) -> Duration {
    let senders = join_all((0..CONNECTIONS).map(|_| Sender::connect(host_of))).await;
    let (left, began) = (RefCell::new(items.iter()), Instant::now());
    let send_some = async |mut sender: Sender| {
        while let Some(item) = { left.borrow_mut().next() } {
            send(&mut sender, item).await;
        }
    };
    join_all(senders.into_iter().map(send_some)).await;
    began.elapsed()
}

/// The reply times, sorted. Each counts from when its request was due, whether or not a connection was free.
pub async fn paced(url: &str, corpus: &Corpus, rate: f64, seconds: u32) -> Vec<Duration> {
    let senders = join_all((0..SPARE_CONNECTIONS).map(|_| Sender::connect(url))).await;
    let ((due, waiting), began) = (mpsc::unbounded_channel(), Instant::now());
    let pace = async move {
        for number in 0..(rate * f64::from(seconds)) as u32 {
            let at = began + Duration::from_secs_f64(f64::from(number) / rate);
            if at > Instant::now() {
                tokio::time::sleep_until(at.into()).await;
            }
            due.send(at).unwrap();
        }
    };
    let waiting = Mutex::new(waiting);
    let send = async |mut sender: Sender| {
        let mut times = Vec::new();
        while let Some(due) = async { waiting.lock().await.recv().await }.await {
            sender.post(url, corpus).await;
            times.push(due.elapsed());
        }
        times
    };
    let mut times = tokio::join!(pace, join_all(senders.into_iter().map(send))).1.concat();
    times.sort();
    times
}

/// One connection. It does far less for each request than an HTTP library, which would compete for the cores.
pub struct Sender(TcpStream);

impl Sender {
    pub async fn connect(url: &str) -> Self {
        let stream = TcpStream::connect(host_and_path(url).0).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self(stream)
    }

    pub async fn post(&mut self, url: &str, corpus: &Corpus) {
        let Body { event, signature, text: body } = corpus.bodies.choose(&mut rand::rng()).unwrap();
        let headers = format!(
            "Content-Type: application/json\r\nX-GitHub-Event: {event}\r\nX-Hub-Signature-256: sha256={signature}\r\n\
             X-GitHub-Delivery: {:032x}\r\n",
            rand::random::<u128>()
        );
        self.exchange(url, &headers, body.as_bytes(), "202").await;
    }

    /// Each of `headers` ends in CRLF. The reply's status must start with `status`.
    pub async fn exchange(&mut self, url: &str, headers: &str, body: &[u8], status: &str) {
        let (host, path) = host_and_path(url);
        let head = format!("POST {path} HTTP/1.1\r\nHost: {host}\r\nContent-Length: {}\r\n{headers}\r\n", body.len());
        self.0.write_all(&[head.as_bytes(), body].concat()).await.unwrap();
        // Every receiver here writes its short reply at once. If one did not, the next check would fail.
        let mut reply = [0; 1024];
        let length = self.0.read(&mut reply).await.unwrap();
        assert!(reply["HTTP/1.1 ".len()..].starts_with(status.as_bytes()), "{}", text(&reply[..length]));
    }
}

fn host_and_path(url: &str) -> (&str, &str) {
    let rest = url.trim_start_matches("http://");
    rest.split_at(rest.find('/').unwrap())
}
