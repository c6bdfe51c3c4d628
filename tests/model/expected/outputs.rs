//! What an executor or a destination gets, and what becomes of a run whose transform fails.

use hookrun_client::api::RunState;

use super::{Model, TRANSFORM_FAILED};
use crate::model::shaping::Transform;

impl Model {
    /// By the transform that its route has now. `None` if that fails.
    pub fn output_of(&self, number: usize) -> Option<String> {
        let outputs: Option<Vec<_>> = self.carried_by(number).into_iter().map(|run| self.own_output(run)).collect();
        let outputs = outputs?.join(",");
        let run = &self.runs[&number];
        let is_array = run.is_of_batch && ![RunState::Grouped, RunState::Filtered].contains(&run.state);
        Some(if is_array { format!("[{outputs}]") } else { outputs })
    }

    fn own_output(&self, number: usize) -> Option<String> {
        let run = &self.runs[&number];
        let event = self.event_of(run);
        Some(match self.route(run.route).transform.filter(|_| run.state != RunState::Filtered) {
            None => event.payload(),
            Some(Transform::Wrap) => format!(r#"{{"event":{}}}"#, event.payload()),
            Some(Transform::Pick) => format!("[{},1.10,{}]", event.serial, event.label?),
        })
    }

    /// For a run that has just been leased. Each event fails alone. Returns how many did.
    pub(super) fn apply_transform(&mut self, head: usize) -> usize {
        let mut failing = self.carried_by(head);
        failing.retain(|run| self.own_output(*run).is_none());
        failing.sort_by_key(|run| *run == head);
        for &number in &failing {
            if self.runs[&head].is_of_batch {
                self.leave_batch(number);
            }
            let run = self.run_mut(number);
            run.attempt = run.attempt.max(1);
            run.errors.push(TRANSFORM_FAILED.into());
            self.end(number, RunState::Failed);
        }
        failing.len()
    }
}
