//! Makes the copy of a request that is stored with its runs, without credentials.

use bytes::Bytes;
use hookrun_proto::v1::{HttpHeader, HttpRequest};
use memchr::memmem;

use crate::admission::Head;

const REDACTED: &str = "[redacted]";
/// A shorter secret turns up by chance inside other values, so it counts only as a whole value.
const MIN_EMBEDDED_SECRET_BYTES: usize = 8;
const CREDENTIAL_NAME_ENDINGS: [&str; 11] = [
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
];

pub(crate) fn stored_request(head: &Head, confidential: &[String]) -> HttpRequest {
    let headers = head.headers.iter().map(|(name, value)| HttpHeader {
        name: name.as_str().into(),
        value: match is_credential(name.as_str(), value.as_bytes(), confidential) {
            true => Bytes::from_static(REDACTED.as_bytes()),
            false => Bytes::copy_from_slice(value.as_bytes()),
        },
    });
    HttpRequest {
        method: head.method.as_str().into(),
        query: stored_query(&head.query, confidential),
        headers: headers.collect(),
        client_address: head.client.to_string(),
    }
}

/// Keeps every other parameter exactly as it was written.
fn stored_query(query: &str, confidential: &[String]) -> String {
    let parameters = query.split('&').map(|parameter| {
        let (name, value) = form_urlencoded::parse(parameter.as_bytes()).next().unwrap_or_default();
        let (written_name, written_value) = parameter.split_once('=').unwrap_or((parameter, ""));
        let hidden = |value: &str| is_credential(&name.to_ascii_lowercase(), value.as_bytes(), confidential);
        match () {
            () if reveals(name.as_bytes(), confidential) => REDACTED.into(),
            () if hidden(&value) || hidden(written_value) => format!("{written_name}={REDACTED}"),
            () => parameter.into(),
        }
    });
    parameters.collect::<Vec<String>>().join("&")
}

fn is_credential(name: &str, value: &[u8], confidential: &[String]) -> bool {
    name == "token"
        || CREDENTIAL_NAME_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || reveals(value, confidential)
}

fn reveals(value: &[u8], confidential: &[String]) -> bool {
    confidential.iter().map(String::as_bytes).any(|secret| {
        value == secret || secret.len() >= MIN_EMBEDDED_SECRET_BYTES && memmem::find(value, secret).is_some()
    })
}
