//! The same I/O with no work: a receiver that checks nothing, and writes each batch of bodies with one `XADD`.

use bytes::Bytes;
use tokio::{
    net::TcpListener,
    runtime::Runtime,
    sync::{mpsc, oneshot},
};
use warp::{Filter, http::StatusCode};

use crate::{
    corpus::Corpus,
    load::Load,
    receivers::{fresh_redis, stop_redis},
    support::*,
};

type Waiting = (Bytes, oneshot::Sender<()>);

/// The bodies that arrive during one write make the next, compressed as Hookrun's are.
async fn write_batches(port: u16, mut waiting: mpsc::UnboundedReceiver<Waiting>) {
    let client = redis::Client::open(format!("redis://127.0.0.1:{port}")).unwrap();
    let (mut redis, mut batch) = (client.get_multiplexed_async_connection().await.unwrap(), Vec::new());
    while waiting.recv_many(&mut batch, usize::MAX).await > 0 {
        let bodies: Vec<_> = batch.iter().map(|(body, _)| &body[..]).collect();
        let entry = ("deliveries", "*", batch.len(), lz4_flex::block::compress(&bodies.concat()));
        redis::cmd("XADD").arg(entry).exec_async(&mut redis).await.unwrap();
        batch.drain(..).for_each(|(_, stored)| stored.send(()).unwrap_or_default());
    }
}

pub async fn rate(corpus: &Corpus, connections: u64, seconds: u32) -> f64 {
    let (redis_port, listener) = (spare_port(), std::net::TcpListener::bind(ANY_PORT).unwrap());
    let (site, url) = (fresh_redis(redis_port).await, format!("http://{}/", listener.local_addr().unwrap()));
    let ((bodies, waiting), runtime) = (mpsc::unbounded_channel(), Runtime::new().unwrap());
    let receive = warp::body::bytes().then(move |body| {
        let (stored, answer) = oneshot::channel();
        bodies.send((body, stored)).unwrap();
        async { answer.await.map_or(StatusCode::SERVICE_UNAVAILABLE, |()| StatusCode::ACCEPTED) }
    });
    listener.set_nonblocking(true).unwrap();
    runtime.spawn(write_batches(redis_port, waiting));
    runtime.spawn(async { warp::serve(receive).incoming(TcpListener::from_std(listener).unwrap()).run().await });
    let load = Load::full(&url, corpus, connections, seconds).await;
    runtime.shutdown_background();
    let count =
        "local n = 0 for _, it in ipairs(redis.call('XRANGE', KEYS[1], '-', '+')) do n = n + it[2][1] end return n";
    load.assert_count(site.ask(&["EVAL", count, "1", "deliveries"]).await);
    stop_redis(site).await;
    load.rate
}
