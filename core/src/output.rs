//! What an executor gets.

use std::sync::LazyLock;

use bytes::Bytes;
use hookrun_proto::v1::{HttpRequest, OutputFormat};

pub use crate::expression::{Effort, Transform, TransformError};
use crate::{
    body::Reading,
    delivery::{Content, Summary},
    json,
    limits::MAX_BODY_SIZE,
    request::Request,
    time::rfc3339,
};

/// The output of a stored run, under the settings that held when it arrived.
/// Fails only if the record is not one that admission made.
pub fn render(summary: &Summary, content: &Content, format: OutputFormat) -> Result<Bytes, String> {
    let stored = content.item.as_ref().unwrap_or(&content.body);
    if summary.is_verbatim && matches!(format, OutputFormat::Payload | OutputFormat::Unspecified) {
        return Ok(stored.clone());
    }
    with_payload(summary, content, |request, payload| match format {
        OutputFormat::Merged => merged(payload.trim_ascii(), summary.received_ms).into(),
        OutputFormat::Envelope => {
            let (body, headers, query) = (payload.trim_ascii(), request.headers_json(), request.query_json());
            let path = Some(request.subpath).filter(|path| !path.is_empty()).map(json::quote);
            let members = [(r#""body""#, body), (r#""headers""#, &headers), (r#""query""#, &query)];
            json::object(members.into_iter().chain(path.as_deref().map(|path| (r#""path""#, path)))).into()
        }
        OutputFormat::Payload | OutputFormat::Unspecified if payload.as_bytes() == stored => stored.clone(),
        OutputFormat::Payload | OutputFormat::Unspecified => Bytes::copy_from_slice(payload.as_bytes()),
    })
}

/// The output that a transform makes of a stored run.
pub fn transform(
    summary: &Summary,
    content: &Content,
    transform: &Transform,
    effort: Effort,
) -> Result<Bytes, TransformError> {
    let applied = with_payload(summary, content, |request, payload| transform.apply(summary, request, payload, effort));
    applied.map_err(TransformError::Failed)?.map(Into::into)
}

/// Reads a stored run's request and payload as they were read when it arrived.
pub(crate) fn with_payload<T>(
    summary: &Summary,
    content: &Content,
    use_them: impl FnOnce(&Request, &str) -> T,
) -> Result<T, String> {
    let request = stored_request(summary, content);
    let payload = match &content.item {
        Some(item) => {
            let text = str::from_utf8(item).map_err(|error| error.to_string())?;
            json::check(text).map(|()| text)?
        }
        None => request.run_payload().map_err(|refusal| refusal.message())?,
    };
    Ok(use_them(&request, payload))
}

pub(crate) fn stored_request<'a>(summary: &'a Summary, content: &'a Content) -> Request<'a> {
    static NO_REQUEST: LazyLock<HttpRequest> = LazyLock::new(HttpRequest::default);
    let reading = Reading::of(summary, MAX_BODY_SIZE);
    Request::stored(content.request.as_ref().unwrap_or(&NO_REQUEST), &content.body, reading)
}

fn merged(payload: &str, received_ms: u64) -> String {
    let time = json::quote(&rfc3339(received_ms));
    let added = [(r#""triggeredAt""#, time.as_str()), (r#""source""#, r#""webhook""#)];
    let collides = |name: &str| added.iter().any(|(added, _)| json::unquote(added) == json::unquote(name));
    match json::members(payload) {
        Some(members) => json::object(members.filter(|(name, _)| !collides(name)).chain(added)),
        None => json::object([(r#""body""#, payload)].into_iter().chain(added)),
    }
}
