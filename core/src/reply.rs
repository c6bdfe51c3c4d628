//! What a sender gets back.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, StatusCode, header};

use crate::units::format_size;

const RETRY_AFTER_SECONDS: HeaderValue = HeaderValue::from_static("5");

#[derive(Debug, Clone, PartialEq)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    /// For an accepted delivery, and for an unknown token.
    pub fn received() -> Self {
        Self::json(StatusCode::ACCEPTED, Bytes::from_static(br#"{"received":true}"#))
    }

    pub(crate) fn empty(status: StatusCode) -> Self {
        Self { status, headers: HeaderMap::new(), body: Bytes::new() }
    }

    fn json(status: StatusCode, body: Bytes) -> Self {
        let mut reply = Self { body, ..Self::empty(status) };
        reply.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        reply
    }
}

/// Why a request was turned away.
#[derive(Debug, Clone, PartialEq)]
pub enum Refusal {
    NotFound,
    MethodNotAllowed,
    NotPublished,
    Unauthorized,
    AwaitingSecret,
    TooLarge {
        limit_bytes: usize,
    },
    InvalidBody(String),
    /// The body did not arrive in time.
    Timeout,
    /// The ingress holds as many bodies as its memory allows.
    Busy,
    /// Any doubt about the store.
    Unavailable,
}

impl Refusal {
    pub fn reply(&self) -> Reply {
        let (status, code, message) = self.describe();
        let mut reply = Reply::json(status, serde_json::json!({"error": code, "message": message}).to_string().into());
        if status == StatusCode::SERVICE_UNAVAILABLE {
            reply.headers.insert(header::RETRY_AFTER, RETRY_AFTER_SECONDS);
        }
        if *self == Self::MethodNotAllowed {
            reply.headers.insert(header::ALLOW, HeaderValue::from_static("POST"));
        }
        reply
    }

    fn describe(&self) -> (StatusCode, &'static str, String) {
        let unavailable = |message: &str| (StatusCode::SERVICE_UNAVAILABLE, "unavailable", message.into());
        match self {
            Self::NotFound => (StatusCode::NOT_FOUND, "not_found", "nothing is served at this path".into()),
            Self::MethodNotAllowed => (StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", "use POST".into()),
            Self::NotPublished => (StatusCode::CONFLICT, "not_published", "this trigger is not published".into()),
            Self::Unauthorized => {
                (StatusCode::UNAUTHORIZED, "unauthorized", "the request could not be verified".into())
            }
            Self::AwaitingSecret => unavailable("this trigger has no secret to verify with yet; try again later"),
            Self::TooLarge { limit_bytes } => {
                let message = format!("the body is larger than the limit of {}", format_size(*limit_bytes));
                (StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
            }
            Self::InvalidBody(cause) => (StatusCode::BAD_REQUEST, "invalid_body", cause.clone()),
            Self::Timeout => (StatusCode::REQUEST_TIMEOUT, "timeout", "the body did not arrive in time".into()),
            Self::Busy => unavailable("too many large requests are under way; try again"),
            Self::Unavailable => unavailable("the delivery could not be confirmed as stored; try again"),
        }
    }
}
