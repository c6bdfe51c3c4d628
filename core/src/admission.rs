//! Judges a request: first by its head, then with its body.

use std::net::IpAddr;

use bytes::Bytes;
use hookrun_proto::v1::TriggerState;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};

use crate::{
    delivery::{DedupeKey, Delivery, NewRun, Summary},
    payload::Payload,
    redact,
    reply::{Refusal, Reply},
    rules::Rules,
    units::shorten,
};

const DELIVERY_ID_HEADERS: [&str; 3] = ["x-webhook-delivery-id", "x-github-delivery", "idempotency-key"];
/// A longer id is shown cut, though all of it counts for dedupe.
const MAX_SHOWN_ID_BYTES: usize = 256;

/// All of a request but its body.
pub struct Head {
    pub method: Method,
    /// Without the `?`.
    pub query: String,
    pub headers: HeaderMap,
    pub client: IpAddr,
}

#[derive(Debug)]
pub enum Verdict {
    /// Store the delivery, then send the reply.
    Accept(Box<Delivery>, Reply),
    /// Starts no run, and is no error.
    Answer(Reply),
    Refuse(Refusal),
}

/// The reply for a token that no trigger has: what a trigger with default settings says when all is well.
pub fn answer_unknown(head: &Head) -> Reply {
    match screen_method(head) {
        None => Reply::received(),
        Some(Verdict::Accept(_, reply) | Verdict::Answer(reply)) => reply,
        Some(Verdict::Refuse(refusal)) => refusal.reply(),
    }
}

/// The verdict, if the head alone decides it, so that the body need not be read.
pub fn screen(rules: &Rules, head: &Head) -> Option<Verdict> {
    let declared_size = head.headers.get(header::CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse().ok());
    screen_method(head).or_else(|| {
        let refusal = match rules.state {
            TriggerState::Draft => Refusal::NotPublished,
            _ => check_size(rules, declared_size?).err()?,
        };
        Some(Verdict::Refuse(refusal))
    })
}

fn screen_method(head: &Head) -> Option<Verdict> {
    let is_probe = head.method == Method::HEAD || head.method == Method::GET && head.query.is_empty();
    match head.method {
        Method::POST => None,
        _ if is_probe => Some(Verdict::Answer(Reply::empty(StatusCode::OK))),
        _ => Some(Verdict::Refuse(Refusal::MethodNotAllowed)),
    }
}

/// The verdict on a request that `screen` let through. A reader may stop one byte past the size limit.
pub fn judge(rules: &Rules, head: &Head, body: Bytes, now_ms: u64) -> Verdict {
    match admit(rules, head, body, now_ms) {
        Ok(delivery) => Verdict::Accept(Box::new(delivery), Reply::received()),
        Err(refusal) => Verdict::Refuse(refusal),
    }
}

fn admit(rules: &Rules, head: &Head, body: Bytes, now_ms: u64) -> Result<Delivery, Refusal> {
    check_size(rules, body.len())?;
    let secret_serial = match &rules.verifier {
        None => None,
        Some(verifier) if verifier.awaits_secret() => return Err(Refusal::AwaitingSecret),
        Some(verifier) => Some(verifier.signer(&head.headers, &body, now_ms).ok_or(Refusal::Unauthorized)?),
    };
    let content_type = head.headers.get(header::CONTENT_TYPE).map(HeaderValue::as_bytes);
    Payload::read(content_type, &body).map_err(Refusal::InvalidBody)?;

    let id = DELIVERY_ID_HEADERS.iter().filter_map(|name| head.headers.get(*name)).find(|id| !id.is_empty());
    let summary = Summary {
        received_ms: now_ms,
        body_size: body.len() as u32,
        delivery_id: id
            .map(|id| shorten(&String::from_utf8_lossy(id.as_bytes()), MAX_SHOWN_ID_BYTES))
            .unwrap_or_default(),
        workflow: rules.workflow.clone(),
        route_key: rules.route_key.clone(),
    };
    Ok(Delivery {
        request: redact::stored_request(head, &rules.confidential),
        body,
        dedupe_key: rules.dedupe_window.and(id).map(|id| DedupeKey::of(id.as_bytes())),
        secret_serial,
        runs: vec![NewRun { summary, item: None, dedupe_key: None }],
    })
}

fn check_size(rules: &Rules, size: usize) -> Result<(), Refusal> {
    if size > rules.max_body_size { Err(Refusal::TooLarge { limit_bytes: rules.max_body_size }) } else { Ok(()) }
}
