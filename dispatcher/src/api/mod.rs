//! The gRPC services.

mod access;
mod audit;
mod callbacks;
mod diagnose;
mod diagnose_backups;
mod error;
mod executor;
mod find;
mod imports;
mod keys;
mod listen;
mod lots;
mod namespaces;
mod operations;
mod previews;
mod quota;
mod readmit;
mod refusals;
mod repairs;
mod replays;
mod reseal;
mod rights;
mod route_trial;
mod routes;
mod run_errors;
mod runs;
mod search;
mod send;
mod senders;
mod status;
mod trials;
mod trigger_changes;
mod trigger_sets;
mod trigger_view;
mod triggers;
mod watch;

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, stream::BoxStream};
use hookrun_core::{
    InvalidField,
    access::Grant,
    names::{TriggerName, namespace_of, parse_parent},
    units::{KIB, MIB},
};
use hookrun_proto::v1::HttpHeader;
use hookrun_store::{Store, StoredNamespace, StoredTrigger, TriggerFigures};
use http::{HeaderMap, HeaderName, HeaderValue};
use tonic::{Request, Response, Status};

pub(crate) use self::{
    error::ApiError,
    repairs::{Outcome, judge, outcome_of, repair_result},
    replays::{check_replay, prepare_replays},
    runs::query_of,
};
use self::{quota::Exceeded, rights::Guarded};
use crate::{Dispatcher, caller::Caller};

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
pub struct Services(pub(crate) Arc<Dispatcher>);

/// The server as one call sees it.
pub struct Api {
    dispatcher: Arc<Dispatcher>,
    caller: Caller,
    method: &'static str,
}

impl Services {
    /// Every method runs through here, so none can go without an API key, the right role, and a name that is confined
    /// to the key's namespace.
    async fn call<T: Guarded, R, F>(&self, request: Request<T>, method: impl FnOnce(Api, T) -> F) -> Reply<R>
    where
        F: Future<Output = Result<R, ApiError>>,
    {
        let _in_flight = self.0.in_flight.token();
        let (metadata, extensions, mut message) = request.into_parts();
        let answer = async {
            let mut caller = Caller::identify(&self.0.store, &metadata, &extensions).await?;
            caller.key = caller.key.acting_in(message.target().map_or("", |name| namespace_of(name)));
            caller.key.grant.require(T::RIGHT)?;
            message.target().map(|name| caller.key.grant.confine(name)).transpose()?;
            let namespace = message.target().map(|name| namespace_of(name).to_owned()).unwrap_or_default();
            let error = match method(Api { dispatcher: self.0.clone(), caller, method: T::METHOD }, message).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            Err::<R, ApiError>(error.with_quota_of(&self.0.store, &namespace).await)
        };
        let reply = answer.await.map(Response::new).map_err(Status::from);
        self.0.metrics.count_call(T::METHOD, reply.as_ref().err().map_or(tonic::Code::Ok, Status::code));
        reply
    }
}

impl Api {
    fn store(&self) -> &Store {
        &self.dispatcher.store
    }

    fn grant(&self) -> &Grant {
        &self.caller.key.grant
    }

    fn in_chunks<T: 'static>(&self, bytes: Bytes, message: fn(Bytes) -> T) -> Chunks<T> {
        let in_flight = self.dispatcher.in_flight.token();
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
            self.open_namespace(namespace).await?;
        }
        Ok(namespace)
    }

    async fn existing_trigger(&self, name: &TriggerName) -> Result<(StoredTrigger, TriggerFigures), ApiError> {
        self.store().get_trigger(name).await?.ok_or_else(|| ApiError::NoTrigger(name.name.clone()))
    }

    async fn open_namespace(&self, name: &str) -> Result<StoredNamespace, ApiError> {
        let open = self.store().get_namespace(name).await?.filter(|namespace| !namespace.is_closing);
        open.ok_or_else(|| ApiError::NoNamespace(name.into()))
    }
}

/// Reads `namespaces/{namespace}`, where that must not be `-`.
fn one_namespace<'a>(field: &str, name: &'a str) -> Result<&'a str, InvalidField> {
    parse_parent(field, name)?.ok_or_else(|| InvalidField::new(field, "must name one namespace"))
}

fn if_set(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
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
