//! What has happened to a run, in order.

use std::time::Duration;

use hookrun_client::api::*;
use hookrun_core::{
    keyword::Keyword,
    names::{namespace_of, run_name},
    time::unix_ms,
    wait,
};
use maud::{Markup, html};
use prost_types::Timestamp;

use crate::ui::*;

/// The time, the word that colours it, what happened, and any detail.
type Step = (Option<Timestamp>, String, String, Markup);

pub fn of(run: &Run) -> Markup {
    let step = |time, word: &str, title: String| (time, word.to_owned(), title, html! {});
    let mut steps: Vec<Step> = Vec::new();
    // An executor that is broken fails many times in the same way.
    for alike in run.failed_attempts.chunk_by(|a, b| a.error == b.error && a.attempt + 1 == b.attempt) {
        let (first, last) = (&alike[0], &alike[alike.len() - 1]);
        let took =
            Duration::from_millis(last.end_time.map_or(0, unix_ms).saturating_sub(last.start_time.map_or(0, unix_ms)));
        let title = match (first.attempt, last.attempt) {
            (0, _) => "An expression failed".into(),
            (from, to) if from == to => format!("Attempt {to} failed after {}", span(took)),
            (from, to) => format!("Attempts {from} to {to} failed"),
        };
        steps.push((last.end_time, "failed".into(), title, html! { div.error { (last.error) } }));
    }
    for callback in &run.callbacks {
        let (name, state) = (callback.spec.as_ref().map_or("", |spec| &spec.name), callback.state().keyword());
        steps.push(step(callback.create_time, "suspended", format!("Callback {name} created")));
        steps.extend(
            callback
                .end_time
                .map(|time| step(Some(time), &state, format!("Callback {name} {}", state.replace('-', " ")))),
        );
    }
    steps.sort_by_key(|(time, ..)| time.map(unix_ms));
    steps.insert(0, step(run.create_time, "received", "Received".into()));
    let (title, detail) = match run.state() {
        _ if let Some(cause) = wait::cause(run.wait_reason()) => (
            format!("Waits for {cause}"),
            html! { @if run.due_time.is_some() { p { "That ends " (moment(run.due_time)) "." } } },
        ),
        RunState::Grouped => {
            let leader = run_name(namespace_of(&run.name), &run.grouped_into);
            ("Grouped".into(), html! { p { "It was folded into " (run_link(&leader)) "." } })
        }
        RunState::Running => (format!("Attempt {} is running", run.attempt), html! {}),
        RunState::Retrying => {
            ("Waits to be retried".into(), html! { p { "The next attempt is due " (moment(run.due_time)) "." } })
        }
        RunState::Suspended => ("Waits for a callback".into(), html! {}),
        RunState::Succeeded if run.attempt == 0 => ("Recorded, and not given to an executor".into(), html! {}),
        RunState::Succeeded => (format!("Attempt {} succeeded", run.attempt), html! {}),
        RunState::Failed => {
            ("Failed for good".into(), html! { p { "It stays until someone retries or discards it." } })
        }
        RunState::Cancelled => ("Cancelled".into(), html! {}),
        RunState::Filtered => ("Filtered out".into(), html! { p { (prose(&sentence(&run.filter_reason))) } }),
        _ => ("Waits for an executor".into(), html! {}),
    };
    steps.push((run.update_time, run.state().keyword(), title, detail));
    html! {
        ol.timeline {
            @for (time, word, title, detail) in steps {
                li data-word=(word) { div.split { strong { (title) } span.dim { (moment(time)) } } (detail) }
            }
        }
    }
}
