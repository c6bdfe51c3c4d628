//! An operator's changes to runs. An error is the reason that the API gives.

use hookrun_client::api::{RepairAction, RunState};

use super::{Model, Run};

impl Model {
    pub(super) fn repair(&mut self, action: RepairAction, number: usize, ungroup: bool) -> Result<(), &'static str> {
        use {RepairAction::*, RunState::*};
        let run = self.runs.get(&number).ok_or("RUN_NOT_FOUND")?;
        match (action, run.state) {
            (Cancel, Cancelled) => {}
            (Retry, state @ (Queued | Failed | Cancelled | Retrying)) => {
                match state {
                    Queued => self.end_wait(number),
                    _ => self.retry(number)?,
                }
                if ungroup {
                    self.ungroup(number);
                }
            }
            (Cancel, _) if run.is_unfinished() => self.end(number, Cancelled),
            (Discard, state) if state != Running => self.discard(number),
            (Replay, _) => self.carried_by(number).into_iter().for_each(|run| self.replay(run)),
            _ => return Err("WRONG_RUN_STATE"),
        }
        Ok(())
    }

    fn retry(&mut self, number: usize) -> Result<(), &'static str> {
        let mut run = Run { attempt: 0, lease: None, has_just_suspended: false, ..self.runs[&number].clone() };
        if run.is_unjudged {
            run = self.judge(run);
        }
        if run.is_unjudged {
            return Err("EXPRESSION_FAILS");
        }
        let state = run.state;
        self.runs.insert(number, run);
        match state {
            // It has had its order key all along.
            RunState::Retrying => self.run_mut(number).state = RunState::Queued,
            RunState::Filtered => self.end(number, RunState::Filtered),
            _ => self.enqueue(number),
        }
        Ok(())
    }

    fn discard(&mut self, number: usize) {
        self.members_of(number).into_iter().for_each(|member| self.discard(member));
        let Run { route, delivery_id, is_replay, .. } = self.runs[&number].clone();
        self.remove(number);
        if let Some(id) = delivery_id.filter(|id| !is_replay && self.runs_with_id(route.0, id).is_empty()) {
            self.taken_ids.remove(&(route.0, id));
        }
    }

    /// Those that the sender's delivery started, on any route.
    pub fn runs_with_id(&self, trigger: usize, id: &str) -> Vec<usize> {
        let has_id = |run: &Run| run.route.0 == trigger && !run.is_replay && run.delivery_id.as_deref() == Some(id);
        self.runs.iter().filter(|(_, run)| has_id(run)).map(|(number, _)| *number).collect()
    }

    fn replay(&mut self, number: usize) {
        let Run { route, first_event, delivery, item, delivery_id, state, .. } = self.runs[&number].clone();
        let (event, is_replay) = (self.event_count, true);
        let template = Run { route, event, first_event, delivery, item, delivery_id, is_replay, ..Run::default() };
        let runs = match state {
            RunState::Filtered => self.fan_out(route.0, &template),
            _ => vec![self.judge(template)],
        };
        self.event_count += 1;
        if state == RunState::Filtered {
            self.given.extend(runs.iter().map(|run| Run { route: run.route, ..self.runs[&number].clone() }.number()));
        }
        runs.into_iter().for_each(|run| self.add(run));
    }
}
