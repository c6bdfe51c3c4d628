//! Compares the runs of a route as a list shows them.

use std::time::SystemTime;

use hookrun_client::api::*;

use super::{Server, comparison::same};
use crate::model::{
    expected::{DELAY_FAILED, FILTER_FAILED, LEASE_EXPIRED, Model, TRANSFORM_FAILED, refusal},
    settings::{RouteId, Shape},
    shaping::Hours,
};

#[derive(Debug, PartialEq)]
struct Row {
    state: RunState,
    attempt: u32,
    last_error: Option<String>,
    answer: Option<u16>,
    delivery_id: String,
    item_index: Option<u32>,
    request_id: String,
    is_replay: bool,
    /// Why, and for how long.
    wait: Option<(WaitReason, Option<Hours>)>,
    group_size: usize,
    grouped_into: Option<usize>,
}

impl Server<'_> {
    /// Returns the id of each run.
    pub(super) async fn compare_rows(&self, model: &Model, route: RouteId) -> Result<Vec<(usize, String)>, String> {
        let listed = self.list(model, route, RunState::Unspecified).await;
        let numbers: Vec<_> = model.runs_of(route).map(|(number, _)| number).collect();
        let ids: Vec<_> = numbers.iter().zip(&listed).map(|(number, run)| (*number, run.id.clone())).collect();
        for (place, number) in numbers.iter().enumerate() {
            let shown = listed.get(place).map(|run| shown_row(run, &ids));
            let says_throttled = listed.get(place).is_some_and(|run| run.wait_reason() == WaitReason::Throttle);
            let mut expected = self.expected_row(model, *number, says_throttled);
            // A run in the archive has given up its order key, and learns whose turn it is when it comes back.
            if expected.wait == Some((WaitReason::OrderKey, None)) && self.stack.site.archive().exists() {
                expected.wait = shown.as_ref().and_then(|row| row.wait);
            }
            same(format!("run {number}"), shown, Some(expected))?;
        }
        same(format!("one more run of {route:?}"), listed.get(numbers.len()).map(|run| shown_row(run, &ids)), None)?;
        Ok(ids)
    }

    fn expected_row(&self, model: &Model, number: usize, says_throttled: bool) -> Row {
        let run = &model.runs[&number];
        // A run meets its throttle when it would be leased, which only a destination is sure to have tried.
        let has_met_throttle =
            says_throttled || model.route(run.route).has_destination && model.can_start_more(run.route);
        let is_throttled = has_met_throttle && run.state == RunState::Queued && model.is_throttled(run);
        Row {
            state: run.state,
            attempt: run.attempt,
            last_error: run.errors.last().filter(|_| run.state != RunState::Filtered).cloned(),
            answer: run.answer,
            delivery_id: run.delivery_id.clone().unwrap_or_default(),
            item_index: (model.triggers[run.route.0].shape != Shape::Whole).then_some(run.item as u32),
            request_id: if run.is_replay { String::new() } else { self.request_ids[run.delivery].clone() },
            is_replay: run.is_replay,
            wait: model.wait_of(run).or(is_throttled.then_some((WaitReason::Throttle, None))),
            group_size: model.group_size(number),
            grouped_into: model.grouped_into(run),
        }
    }
}

/// `ids` are those of its route's runs.
fn shown_row(run: &Run, ids: &[(usize, String)]) -> Row {
    Row {
        state: run.state(),
        attempt: run.attempt,
        last_error: run.failed_attempts.last().filter(|_| run.state() != RunState::Filtered).map(error_of),
        answer: status_in(&run.answer),
        delivery_id: run.delivery_id.clone(),
        item_index: run.item_index,
        request_id: run.request_id.clone(),
        is_replay: !run.replay_of.is_empty(),
        wait: match run.wait_reason() {
            WaitReason::Unspecified => None,
            reason @ (WaitReason::OrderKey | WaitReason::Throttle) => Some((reason, None)),
            reason => Some((reason, hours_until_due(run))),
        },
        group_size: run.group_size as usize,
        grouped_into: ids.iter().find(|(_, id)| *id == run.grouped_into).map(|(number, _)| *number),
    }
}

fn hours_until_due(run: &Run) -> Option<Hours> {
    let left = SystemTime::try_from(run.due_time?).ok()?.duration_since(SystemTime::now()).unwrap_or_default();
    Some((left.as_secs_f64() / 3600.0).round() as Hours)
}

fn status_in(text: &str) -> Option<u16> {
    text.split(|it: char| !it.is_ascii_digit()).find_map(|word| word.parse().ok())
}

pub fn error_of(failed: &FailedAttempt) -> String {
    match &failed.error {
        error if error.starts_with(LEASE_EXPIRED) => LEASE_EXPIRED.into(),
        error if error.starts_with("the reply was") => refusal(status_in(error).unwrap()),
        error if error.contains("`transform` failed") => TRANSFORM_FAILED.into(),
        error if error.contains("`delay` failed") => DELAY_FAILED.into(),
        error if error.contains("filter") => FILTER_FAILED.into(),
        error => error.clone(),
    }
}
