//! What a sender gets back.

mod custom;
mod refusal;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, StatusCode, header};

pub use self::{custom::MAX_EXECUTOR_BODY_BYTES, refusal::Refusal};

const JSON: HeaderValue = HeaderValue::from_static("application/json");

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
        reply.headers.insert(header::CONTENT_TYPE, JSON);
        reply
    }
}
