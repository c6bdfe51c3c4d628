//! A stored run as the API shows it.

use std::mem::take;

use hookrun_core::{delivery::Content, names::run_name, rules::Rules, time::timestamp};
use hookrun_proto::v1::{HttpRequest, OutputFormat, RouteHold, Run, RunState};
use hookrun_store::{RunId, Store, StoredRun, Wanted};

use crate::{api::ApiError, callback_view, output};

/// With its request's head and its callbacks. A run whose output a transform makes has no format.
pub fn whole(run: StoredRun, request: Option<HttpRequest>, rules: Option<&Rules>) -> Run {
    let (is_transformed, span) = (rules.is_some_and(|rules| output::is_transformed(rules, &run)), run.span.clone());
    let callbacks = span.callbacks.iter().map(|callback| callback_view::outline(&span.trigger.namespace, callback));
    let run = to_api(run, request);
    Run { callbacks: callbacks.collect(), output_format: if is_transformed { 0 } else { run.output_format }, ..run }
}

/// It takes the request out of the run.
pub async fn content(store: &Store, run: &mut StoredRun, wanted: Wanted) -> Result<Content, ApiError> {
    store.take_content(run, wanted).await?.ok_or(ApiError::NoRun)
}

pub fn to_api(mut run: StoredRun, request: Option<HttpRequest>) -> Run {
    let (id, span) = (run.id.to_string(), run.span.clone());
    let (is_batch, unreadable) = (output::is_batch(&run), run.damage().map(ToString::to_string).unwrap_or_default());
    let (request_id, result, summary) = (take(&mut run.request_id), take(&mut run.result), run.into_summary());
    let readmitted = !summary.refused_as.is_empty() && summary.replay_of.is_empty();
    let mut failed_attempts = span.failures.clone();
    // The store keeps a filter's reason where a run has its errors.
    let filter_reason =
        failed_attempts.pop_if(|_| span.state == RunState::Filtered).map(|it| it.error).unwrap_or_default();
    Run {
        name: run_name(&span.trigger.namespace, &id),
        id,
        trigger: span.trigger.to_string(),
        route: span.route.clone(),
        state: span.state.into(),
        attempt: span.attempt,
        create_time: timestamp(summary.received_ms),
        update_time: timestamp(span.changed_ms).or(timestamp(summary.received_ms)),
        due_time: timestamp(span.due_ms),
        request_id: if readmitted { summary.refused_as } else { request_id },
        readmitted,
        output_format: if is_batch { 0 } else { span.style.output().max(OutputFormat::Payload).into() },
        callback_id: if summary.of_callback { summary.delivery_id.clone() } else { String::new() },
        callbacks: Vec::new(),
        delivery_id: summary.delivery_id,
        workflow: span.style.workflow.clone(),
        route_key: span.style.route_key.clone(),
        body_size: summary.body_size,
        request,
        failed_attempts,
        result,
        event_type: summary.event_type,
        item_index: summary.item_index,
        filter_reason,
        test: summary.is_test,
        masked: summary.is_masked,
        replay_of: summary.replay_of,
        replays: span.replays.iter().map(RunId::to_string).collect(),
        grouped_into: span.grouped_into.map(|head| head.to_string()).unwrap_or_default(),
        group_size: span.group_size,
        wait_reason: span.wait.into(),
        order_key: String::new(),
        blocked_by: span.blocked_by.map(|holder| holder.to_string()).unwrap_or_default(),
        start_time: timestamp(span.started_ms),
        answer: span.answer().into(),
        unreadable,
        batch: is_batch,
        queue: span.queue.clone(),
        hold: match (span.state, span.hold) {
            (RunState::Queued, hold) | (RunState::Retrying, hold @ RouteHold::Paused) => hold.into(),
            _ => 0,
        },
    }
}
