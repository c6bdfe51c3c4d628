//! Makes the copy of a request that is stored with its runs, without credentials.

use bytes::Bytes;
use hookrun_proto::v1::{HttpHeader, HttpRequest};

use crate::{admission::Head, names::API_KEY_PREFIX, sender::Locator};

pub const REDACTED: &str = "[redacted]";
/// A shorter secret turns up by chance inside other values, so it counts only as a whole value.
const MIN_EMBEDDED_SECRET_BYTES: usize = 8;
const CREDENTIAL_NAME_ENDINGS: [&str; 13] = [
    "authorization",
    "cookie",
    "password",
    "secret",
    "apikey",
    "api-key",
    "api_key",
    "auth-token",
    "auth_token",
    "access-token",
    "access_token",
    "webhook_token",
    "verify_token",
];
/// A run's payload is read again from its stored request, so these must stay.
const BODY_HEADERS: [&str; 2] = ["content-type", "content-encoding"];

/// What must not be stored or shown.
pub(crate) struct Confidential {
    pub values: Vec<String>,
    /// Where the trigger expects a token.
    pub places: Vec<Locator>,
}

impl Confidential {
    pub fn stored_request(&self, head: &Head) -> HttpRequest {
        let headers = head.headers.iter().map(|(name, value)| HttpHeader {
            name: name.as_str().into(),
            value: match self.hides_header(name.as_str(), value.as_bytes()) {
                true => Bytes::from_static(REDACTED.as_bytes()),
                false => Bytes::copy_from_slice(value.as_bytes()),
            },
        });
        HttpRequest {
            method: head.method.as_str().into(),
            query: self.stored_query(&head.query),
            headers: headers.collect(),
            client_address: head.client.to_string(),
        }
    }

    /// For a message that quotes from a request.
    pub fn scrub(&self, message: String) -> String {
        let secrets = self.values.iter().map(|secret| secret.trim());
        secrets.filter(|it| it.len() >= MIN_EMBEDDED_SECRET_BYTES).fold(message, |text, it| text.replace(it, REDACTED))
    }

    fn hides_header(&self, name: &str, value: &[u8]) -> bool {
        !BODY_HEADERS.contains(&name)
            && (is_credential_header(name)
                || self.places.iter().any(|place| place.is_header(name))
                || self.shows_in(value))
    }

    /// Keeps every other parameter exactly as it was written.
    fn stored_query(&self, query: &str) -> String {
        let parameters = query.split('&').map(|parameter| {
            let (name, value) = form_urlencoded::parse(parameter.as_bytes()).next().unwrap_or_default();
            let (written_name, written_value) = parameter.split_once('=').unwrap_or((parameter, ""));
            let hidden = is_credential(&name.to_ascii_lowercase())
                || self.places.iter().any(|place| place.is_parameter(&name))
                || [&value, written_value].iter().any(|value| self.shows_in(value.as_bytes()));
            match () {
                () if self.shows_in(name.as_bytes()) => REDACTED.into(),
                () if hidden => format!("{written_name}={REDACTED}"),
                () => parameter.into(),
            }
        });
        parameters.collect::<Vec<String>>().join("&")
    }

    fn shows_in(&self, value: &[u8]) -> bool {
        let mut secrets = self.values.iter().map(|secret| secret.trim().as_bytes()).filter(|it| !it.is_empty());
        value.starts_with(API_KEY_PREFIX.as_bytes())
            || secrets.any(|it| value == it || it.len() >= MIN_EMBEDDED_SECRET_BYTES && contains(value, it))
    }
}

/// Both are short, so preparing a search would take longer than this.
fn contains(value: &[u8], secret: &[u8]) -> bool {
    memchr::memchr_iter(secret[0], value).any(|at| value[at..].starts_with(secret))
}

pub(crate) fn is_credential_header(name: &str) -> bool {
    is_credential(name) || name.ends_with("-token") && !name.contains("idempotency")
}

fn is_credential(name: &str) -> bool {
    name == "token" || CREDENTIAL_NAME_ENDINGS.iter().any(|ending| name.ends_with(ending))
}
