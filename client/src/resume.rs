//! Callbacks' outcomes as JSON, for references and for programs in other languages.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::api::{Callback, CallbackCall, CallbackState, HttpRequest};

/// `{id, outcome, body, headers, query}`, the last three only if it was called. It needs the call's payload.
pub fn callback_json(callback: &Callback) -> String {
    let outcome = match callback.state() {
        CallbackState::Called => "called",
        CallbackState::TimedOut => "timed-out",
        CallbackState::Cancelled => "cancelled",
        CallbackState::Waiting | CallbackState::Unspecified => "waiting",
    };
    let call = match &callback.call {
        // The payload goes in as text, since parsing would round its numbers.
        Some(CallbackCall { request: Some(request), payload: Some(payload), .. }) => {
            format!(
                r#","body":{},"headers":{},"query":{}"#,
                String::from_utf8_lossy(payload).trim(),
                headers_json(request),
                json!(request.query)
            )
        }
        _ => String::new(),
    };
    format!(r#"{{"id":{},"outcome":"{outcome}"{call}}}"#, json!(callback.id))
}

/// The values of a repeated header are joined by commas. One that is not UTF-8 is read as Latin-1.
pub fn headers_json(request: &HttpRequest) -> Value {
    let mut headers: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for header in &request.headers {
        let latin_1 = |_| header.value.iter().copied().map(char::from).collect();
        headers.entry(&header.name).or_default().push(str::from_utf8(&header.value).map_or_else(latin_1, String::from));
    }
    headers.into_iter().map(|(name, values)| (name, values.join(", "))).collect()
}
