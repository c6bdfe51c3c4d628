//! The gRPC services.

mod callbacks;
mod error;
mod executor;
mod find;
mod repairs;
mod runs;
mod send;
mod status;
mod trials;
mod trigger_changes;
mod trigger_view;
mod triggers;
mod watch;

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, stream::BoxStream};
use hookrun_core::{
    InvalidField,
    names::{TriggerName, parse_parent},
    units::{KIB, MIB},
};
use hookrun_proto::v1::HttpHeader;
use hookrun_store::{Store, StoredTrigger, TriggerFigures};
use http::{HeaderMap, HeaderName, HeaderValue};
use tonic::{Request, Response, Status};

pub use self::error::ApiError;
use crate::Dispatcher;

const DEFAULT_PAGE_SIZE: usize = 50;
const MAX_PAGE_SIZE: usize = 200;
/// Keeps a page under the 4 MiB that clients accept.
const FULL_PAGE_BYTES: usize = 3 * MIB;
const CHUNK_BYTES: usize = MIB;
const MAX_HEADERS: usize = 100;
const MAX_HEADER_BYTES: usize = 64 * KIB;
/// For what must be done again if its trigger changed meanwhile. Each lost race is one that another call won, so
/// this many are lost only under a storm of changes.
const MAX_TRIES: usize = 64;

type Reply<T> = Result<Response<T>, Status>;
type Chunks<T> = BoxStream<'static, Result<T, Status>>;

#[derive(Clone)]
pub struct Api(pub(crate) Arc<Dispatcher>);

impl Api {
    fn store(&self) -> &Store {
        &self.0.store
    }

    /// Every method runs through here, so none can go without an API key. Keys are never cached.
    async fn call<T, R, F>(&self, request: Request<T>, method: impl FnOnce(T) -> F) -> Reply<R>
    where
        F: Future<Output = Result<R, ApiError>>,
    {
        let _in_flight = self.0.in_flight.token();
        let (metadata, _, message) = request.into_parts();
        let credentials = metadata.get("authorization").and_then(|value| value.to_str().ok()?.split_once(' '));
        let Some((_, key)) = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
            return Err(ApiError::NoApiKey.into());
        };
        self.store().find_api_key(key.trim()).await.map_err(ApiError::from)?.ok_or(ApiError::UnknownApiKey)?;
        Ok(Response::new(method(message).await?))
    }

    fn in_chunks<T: 'static>(&self, bytes: Bytes, message: fn(Bytes) -> T) -> Chunks<T> {
        let in_flight = self.0.in_flight.token();
        let chunks = (0..bytes.len()).step_by(CHUNK_BYTES).map(move |start| {
            let _until_sent = &in_flight;
            Ok(message(bytes.slice(start..bytes.len().min(start + CHUNK_BYTES))))
        });
        futures_util::stream::iter(chunks).boxed()
    }

    /// The namespace that a `parent` field names, which must exist. `None` is every namespace.
    async fn parent<'a>(&self, parent: &'a str) -> Result<Option<&'a str>, ApiError> {
        let namespace = parse_parent("parent", parent)?;
        if let Some(namespace) = namespace {
            self.require_namespace(namespace).await?;
        }
        Ok(namespace)
    }

    async fn existing_trigger(&self, name: &TriggerName) -> Result<(StoredTrigger, TriggerFigures), ApiError> {
        self.store().get_trigger(name).await?.ok_or_else(|| ApiError::NoTrigger(name.name.clone()))
    }

    async fn require_namespace(&self, namespace: &str) -> Result<(), ApiError> {
        match self.store().has_namespace(namespace).await? {
            true => Ok(()),
            false => Err(ApiError::NoNamespace(namespace.into())),
        }
    }
}

/// For work that could hold up other calls.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

fn page_size(requested: i32) -> Result<usize, InvalidField> {
    match usize::try_from(requested) {
        Ok(0) => Ok(DEFAULT_PAGE_SIZE),
        Ok(size) => Ok(size.min(MAX_PAGE_SIZE)),
        Err(_) => Err(InvalidField::new("page_size", "must not be negative")),
    }
}

/// `None` for the first page.
fn page_start<T>(token: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>, InvalidField> {
    let start = || parse(token).ok_or_else(|| InvalidField::new("page_token", "is not one that this method returned"));
    (!token.is_empty()).then(start).transpose()
}

fn header_map(headers: &[HttpHeader]) -> Result<HeaderMap, InvalidField> {
    let invalid = |problem: &str| InvalidField::new("headers", problem);
    let bytes: usize = headers.iter().map(|header| header.name.len() + header.value.len()).sum();
    if headers.len() > MAX_HEADERS || bytes > MAX_HEADER_BYTES {
        return Err(invalid("at most 100 are allowed, of 64KiB in all"));
    }
    let parse = |header: &HttpHeader| {
        Some((header.name.parse::<HeaderName>().ok()?, HeaderValue::from_bytes(&header.value).ok()?))
    };
    headers
        .iter()
        .map(parse)
        .collect::<Option<_>>()
        .ok_or_else(|| invalid("one has a name or a value that HTTP does not allow"))
}
