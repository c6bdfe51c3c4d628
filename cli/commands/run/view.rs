//! A run as commands print it.

use std::io;

use bytes::Bytes;
use hookrun_client::{
    Client, Error,
    api::{HttpRequest, Run, RunPart, WaitReason},
    headers_json,
};
use hookrun_core::{
    keyword::Keyword,
    names::{namespace_of, short_name},
    routes::telling_name,
    wait,
};
use serde_json::{Value, json};
use tonic::Code;

use crate::{
    commands::callback,
    print::{self, Column, counted, if_set, printable, time},
};

pub const COLUMNS: &[Column] = &[
    ("ID", "/id"),
    ("TRIGGER", "/trigger"),
    ("ROUTE", "/route"),
    ("STATE", "/state"),
    ("ATTEMPT", "/attempt"),
    ("RECEIVED", "/receivedAt"),
    ("EVENT TYPE", "/eventType"),
    ("DELIVERY ID", "/deliveryId"),
    ("NOTE", "/note"),
];

pub fn summary(run: &Run) -> String {
    let reason = if_set(&run.filter_reason).map_or(".".into(), |reason| format!(": {}", printable(reason)));
    let note = note(run).map(|note| format!(" ({note})")).unwrap_or_default();
    format!("{} is {}{note}{reason}", title(run), run.state().keyword())
}

/// What its state alone does not say: what it waits for, or which group it is in.
fn note(run: &Run) -> Option<String> {
    let until = time(run.due_time).map(|time| format!(" until {time}")).unwrap_or_default();
    let parts = [
        if_set(&run.grouped_into).map(|id| format!("into {id}")),
        (run.group_size > 0).then(|| counted(run.group_size as usize, "event")),
        wait::cause(run.wait_reason()).map(|cause| format!("waits for {cause}{until}")),
    ];
    Some(parts.into_iter().flatten().collect::<Vec<_>>().join(", ")).filter(|note| !note.is_empty())
}

/// The inner error is why its route's transform gives it none.
pub async fn output(client: &Client, run: &Run) -> Result<Result<Bytes, String>, Error> {
    match client.read_run(&run.name, RunPart::Output).await {
        Err(Error::Call(status)) if status.code() == Code::FailedPrecondition => Ok(Err(status.message().into())),
        output => output.map(Ok),
    }
}

/// Prints a run's JSON with `output`, or else `outputError`.
pub fn print_with_output(mut object: Value, output: Result<Bytes, String>) -> io::Result<()> {
    let output = output.unwrap_or_else(|error| {
        object["outputError"] = error.into();
        Bytes::from_static(b"null")
    });
    print::line_with_json(&object, &[("output", &output)])
}

/// Its id, and its route if that tells it from others.
pub fn title(run: &Run) -> String {
    telling_name(&run.route).map_or(run.id.clone(), |route| format!("{} (route {route})", run.id))
}

pub fn to_json(run: &Run) -> Value {
    let attempts = run.failed_attempts.iter().map(|failed| {
        json!({"attempt": failed.attempt, "startedAt": time(failed.start_time), "endedAt": time(failed.end_time), "error": failed.error})
    });
    json!({
        "id": run.id,
        "namespace": namespace_of(&run.name),
        "trigger": short_name(&run.trigger),
        "route": if_set(&run.route),
        "state": run.state().keyword(),
        "attempt": run.attempt,
        "receivedAt": time(run.create_time),
        "updatedAt": time(run.update_time),
        "dueAt": time(run.due_time),
        "startedAt": time(run.start_time),
        "waitReason": (run.wait_reason() != WaitReason::Unspecified).then(|| run.wait_reason().keyword()),
        "groupedInto": if_set(&run.grouped_into),
        "groupSize": (run.group_size > 0).then_some(run.group_size),
        "note": note(run),
        "requestId": if_set(&run.request_id),
        "deliveryId": if_set(&run.delivery_id),
        "eventType": if_set(&run.event_type),
        "itemIndex": run.item_index,
        "filterReason": if_set(&run.filter_reason),
        "test": run.test,
        "masked": run.masked,
        "readmitted": run.readmitted.then_some(true),
        "replayOf": if_set(&run.replay_of),
        "replays": run.replays,
        "workflow": if_set(&run.workflow),
        "routeKey": if_set(&run.route_key),
        "bodySize": run.body_size,
        "result": if_set(&String::from_utf8_lossy(&run.result)),
        "answer": if_set(&run.answer),
        "failedAttempts": attempts.collect::<Value>(),
        "callbacks": run.callbacks.iter().map(callback::outline_json).collect::<Value>(),
        "request": run.request.as_ref().map(request_json),
    })
}

pub fn request_json(request: &HttpRequest) -> Value {
    json!({"method": request.method, "query": request.query, "clientAddress": request.client_address, "headers": headers_json(request)})
}
