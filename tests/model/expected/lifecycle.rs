//! How runs take and give up their order keys, end, and are removed.

use hookrun_client::api::RunState;

use super::Model;

impl Model {
    /// It waits for whichever run has its key, unless that one came later and has yet to start.
    pub(super) fn enqueue(&mut self, number: usize) {
        let rival = self.oldest_rival(number);
        let overtaken = rival.filter(|rival| {
            let run = &self.runs[rival];
            let has_started = run.state != RunState::Queued || run.attempt > 0 || run.saved_state.is_some();
            *rival > number && !run.is_blocked && !has_started
        });
        if let Some(overtaken) = overtaken {
            self.run_mut(overtaken).is_blocked = true;
        }
        let run = self.run_mut(number);
        (run.state, run.is_blocked) = (RunState::Queued, rival != overtaken);
    }

    /// Of the other unfinished runs with its route and key.
    fn oldest_rival(&self, number: usize) -> Option<usize> {
        let (route, key) = (self.runs[&number].route, self.runs[&number].order_key?);
        let mut unfinished = self.runs_of(route).filter(|(other, run)| *other != number && run.is_unfinished());
        unfinished.find(|(_, run)| run.order_key == Some(key)).map(|(other, _)| other)
    }

    pub(super) fn end(&mut self, number: usize, state: RunState) {
        if state != RunState::Grouped {
            self.seal_group(number);
        }
        let (run, step) = (&self.runs[&number], self.step_count);
        if let Some(next) = self.oldest_rival(number).filter(|_| run.is_unfinished() && !run.is_blocked) {
            self.run_mut(next).is_blocked = false;
        }
        let run = self.run_mut(number);
        (run.state, run.is_blocked, run.ended_at_step) = (state, false, step);
        // A failed run can be retried, so its callbacks go on waiting.
        if state != RunState::Failed {
            self.cancel_callbacks_of(number);
        }
    }

    pub(super) fn remove(&mut self, number: usize) {
        self.end(number, RunState::Cancelled);
        if self.runs.remove(&number).unwrap().made_at_step < self.step_count {
            self.last_removed = Some(number);
        }
    }

    pub(super) fn apply_retention(&mut self) {
        for route in self.route_ids() {
            for state in [RunState::Succeeded, RunState::Cancelled, RunState::Filtered] {
                let in_state = self.runs_of(route).filter(|(_, run)| run.state == state);
                let mut by_end: Vec<_> = in_state.map(|(number, run)| (run.ended_at_step, number)).collect();
                by_end.sort();
                let excess = by_end.len().saturating_sub(self.route(route).retention_count);
                self.takes_a_moment |= excess > 0;
                by_end[..excess].iter().for_each(|(_, number)| self.remove(*number));
            }
        }
    }
}
