//! A run as commands print it.

use hookrun_client::api::{HttpHeader, HttpRequest, Run};
use hookrun_core::keyword::Keyword;
use serde_json::{Map, Value, json};

use crate::{
    connection::short_name,
    print::{Column, if_set, printable, time},
};

pub const COLUMNS: &[Column] = &[
    ("ID", "/id"),
    ("TRIGGER", "/trigger"),
    ("STATE", "/state"),
    ("ATTEMPT", "/attempt"),
    ("RECEIVED", "/receivedAt"),
    ("EVENT TYPE", "/eventType"),
    ("DELIVERY ID", "/deliveryId"),
];

pub fn summary(run: &Run) -> String {
    let reason = if_set(&run.filter_reason).map_or(".".into(), |reason| format!(": {}", printable(reason)));
    format!("{} is {}{reason}", run.id, run.state().keyword())
}

pub fn to_json(run: &Run) -> Value {
    let attempts = run.failed_attempts.iter().map(|failed| {
        json!({"attempt": failed.attempt, "startedAt": time(failed.start_time), "endedAt": time(failed.end_time), "error": failed.error})
    });
    json!({
        "id": run.id,
        "trigger": short_name(&run.trigger),
        "state": run.state().keyword(),
        "attempt": run.attempt,
        "receivedAt": time(run.create_time),
        "updatedAt": time(run.update_time),
        "dueAt": time(run.due_time),
        "requestId": if_set(&run.request_id),
        "deliveryId": if_set(&run.delivery_id),
        "eventType": if_set(&run.event_type),
        "itemIndex": run.item_index,
        "filterReason": if_set(&run.filter_reason),
        "test": run.test,
        "replayOf": if_set(&run.replay_of),
        "workflow": if_set(&run.workflow),
        "routeKey": if_set(&run.route_key),
        "bodySize": run.body_size,
        "result": if_set(&String::from_utf8_lossy(&run.result)),
        "failedAttempts": attempts.collect::<Value>(),
        "request": run.request.as_ref().map(request_json),
    })
}

/// The output goes in as text, since parsing would round its numbers. In JSON a line break is only ever spacing.
pub fn line_with_output(object: &Value, output: &[u8]) -> Vec<u8> {
    let output: Vec<u8> = output.iter().copied().filter(|byte| !b"\r\n".contains(byte)).collect();
    let object = object.to_string();
    [&object.as_bytes()[..object.len() - 1], br#","output":"#, &output, b"}\n"].concat()
}

fn request_json(request: &HttpRequest) -> Value {
    let mut headers = Map::new();
    for HttpHeader { name, value } in &request.headers {
        let earlier =
            headers.get(name).and_then(Value::as_str).map(|earlier| format!("{earlier}, ")).unwrap_or_default();
        headers.insert(name.clone(), json!(earlier + &String::from_utf8_lossy(value)));
    }
    json!({"method": request.method, "query": request.query, "clientAddress": request.client_address, "headers": headers})
}
