//! The HTTP side of Hookrun: verifies each request, and stores it before it answers.

mod activity;
mod batch;
mod body;
mod endings;
mod exchange;
mod storage;
mod workers;

use std::sync::Arc;

use hookrun_core::{
    address::{Network, client_address},
    admission::Head,
    reply::Reply,
};
use hookrun_service::http::Peer;
use hookrun_store::Store;
use http::{HeaderName, HeaderValue, header};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use warp::{Filter, path::FullPath, reply::Response};

use self::{activity::Activity, body::MemoryBudget, endings::Endings, storage::Storage, workers::Workers};

const REQUEST_ID: HeaderName = HeaderName::from_static("hookrun-request-id");
const NO_SNIFFING: HeaderValue = HeaderValue::from_static("nosniff");
const NO_CONTENT_RUNS: HeaderValue = HeaderValue::from_static("sandbox; default-src 'none'");

struct Ingress {
    storage: Storage,
    activity: Activity,
    endings: Endings,
    memory: MemoryBudget,
    workers: Workers,
    trusted_proxies: Vec<Network>,
    stop: CancellationToken,
}

/// Serves until `stop`, then answers the requests in flight. `X-Forwarded-For` counts only from `trusted_proxies`.
pub async fn serve(listener: TcpListener, store: Store, trusted_proxies: Vec<Network>, stop: CancellationToken) {
    let ingress = Arc::new(Ingress {
        activity: Activity::start(store.clone()),
        endings: Endings::start(store.clone()),
        storage: Storage::start(store),
        memory: MemoryBudget::for_process(),
        workers: Workers::default(),
        trusted_proxies,
        stop: stop.clone(),
    });
    let query = warp::query::raw().or(warp::any().map(String::new)).unify();
    let parts = warp::method().and(warp::path::full()).and(query).and(warp::header::headers_cloned());
    let shared = ingress.clone();
    let requests = parts.and(warp::ext::get()).and(warp::body::stream()).then(
        move |method, path: FullPath, query, headers, Peer(peer), body| {
            let ingress = shared.clone();
            Box::pin(async move {
                let client = client_address(peer, &headers, &ingress.trusted_proxies);
                let head = Head { method, url: String::new(), query, headers, client };
                let (reply, request_id) = exchange::answer(&ingress, path.as_str(), head, body).await;
                response(reply, request_id)
            })
        },
    );
    tokio::select! {
        () = hookrun_service::http::serve(listener, requests, stop) => ingress.activity.flush().await,
        never = ingress.activity.keep_flushing() => match never {},
    }
}

fn response(Reply { status, mut headers, body }: Reply, request_id: String) -> Response {
    headers.insert(REQUEST_ID, request_id.try_into().expect("an id is ASCII"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, NO_SNIFFING);
    headers.insert(header::CONTENT_SECURITY_POLICY, NO_CONTENT_RUNS);
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    response
}
