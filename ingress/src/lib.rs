//! The HTTP side of Hookrun: verifies each request, and stores it before it answers.

mod batch;
mod body;
mod exchange;
mod storage;

use std::sync::Arc;

use hookrun_core::{admission::Head, reply::Reply};
use hookrun_service::http::Peer;
use hookrun_store::Store;
use http::{HeaderValue, header};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use warp::{Filter, path::FullPath, reply::Response};

use self::{body::MemoryBudget, storage::Storage};

struct Ingress {
    storage: Storage,
    memory: MemoryBudget,
}

/// Serves until `stop`, then answers the requests in flight.
pub async fn serve(listener: TcpListener, store: Store, stop: CancellationToken) {
    let ingress = Arc::new(Ingress { storage: Storage::start(store), memory: MemoryBudget::default() });
    let query = warp::query::raw().or(warp::any().map(String::new)).unify();
    let head = warp::method()
        .and(query)
        .and(warp::header::headers_cloned())
        .and(warp::ext::get())
        .map(|method, query, headers, Peer(client)| Head { method, url: String::new(), query, headers, client });
    let requests = warp::path::full().and(head).and(warp::body::stream()).then(move |path: FullPath, head, body| {
        let ingress = ingress.clone();
        async move {
            let (reply, request_id) = exchange::answer(&ingress, path.as_str(), head, body).await;
            response(reply, request_id)
        }
    });
    hookrun_service::http::serve(listener, requests, stop).await;
}

fn response(Reply { status, mut headers, body }: Reply, request_id: String) -> Response {
    headers.insert("hookrun-request-id", request_id.try_into().expect("an id is ASCII"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox; default-src 'none'"));
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    response
}
