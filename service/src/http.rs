//! Serves warp filters with the limits that `warp::serve` lacks.

use std::{net::IpAddr, sync::Arc, time::Duration};

use hyper::service::{Service, service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::{conn::auto::Builder, graceful::GracefulShutdown},
    service::TowerToHyperService,
};
use tokio::sync::Semaphore;
use tokio_io_timeout::TimeoutStream;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use warp::{Filter, Rejection, reply::Response};

use crate::{Listener, shutdown::quiet};

const MAX_CONNECTIONS: usize = 16_384;
const MAX_HEAD_BYTES: usize = 64 * 1024;
/// Also ends idle connections, so it outlasts the 60 s for which load balancers commonly reuse one.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
/// For a peer that has stopped reading its reply.
const WRITE_STALL: Duration = Duration::from_secs(30);

/// The other end of the connection, for `warp::ext::get`.
#[derive(Clone, Copy)]
pub struct Peer(pub IpAddr);

/// HTTP/1 and HTTP/2. After `stop`, returns once the requests in flight are answered.
pub async fn serve<F>(listener: Listener, filter: F, stop: CancellationToken)
where
    F: Filter<Extract = (Response,), Error = Rejection> + Clone + Send + Sync + 'static,
{
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(HEAD_TIMEOUT)
        .max_header_list_size(MAX_HEAD_BYTES as u32);
    let (connections, slots) = (GracefulShutdown::new(), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
    let (builder, in_flight) = (Arc::new(builder), TaskTracker::new());

    let accept = async {
        loop {
            let slot = slots.clone().acquire_owned().await.expect("the semaphore is never closed");
            let (address, handshake) = listener.accept().await;
            let (routes, in_flight) = (TowerToHyperService::new(warp::service(filter.clone())), in_flight.clone());
            let service = service_fn(move |mut request: http::Request<hyper::body::Incoming>| {
                request.extensions_mut().insert(Peer(address.ip().to_canonical()));
                in_flight.track_future(routes.call(request))
            });
            let (builder, watcher) = (builder.clone(), connections.watcher());
            tokio::spawn(async move {
                let Some(stream) = handshake.await else { return };
                let mut stream = TimeoutStream::new(stream);
                stream.set_write_timeout(Some(WRITE_STALL));
                if let Err(error) =
                    watcher.watch(builder.serve_connection(TokioIo::new(Box::pin(stream)), service)).await
                {
                    tracing::debug!("a connection from {address} failed: {error}");
                }
                drop(slot);
            });
        }
    };
    stop.run_until_cancelled(accept).await;
    drop(listener);
    tokio::select! {
        () = connections.shutdown() => {}
        () = quiet(&in_flight) => {}
    }
}
