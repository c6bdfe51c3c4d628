//! Routes that the dispatcher delivers itself. An attempt lasts until a step answers it.

use hookrun_client::api::RunState;

use super::{Model, refusal};
use crate::model::{settings::FATAL_STATUS, steps::Reply};

/// Fewer than make a route back off, which takes a clock to follow.
const MOST_SERVER_ERRORS_IN_A_ROW: usize = 4;

impl Model {
    /// Starts all that can start.
    pub(super) fn send_to_destinations(&mut self) {
        let routes: Vec<_> = self.route_ids().filter(|id| self.route(*id).has_destination).collect();
        let (started, failures) = self.start_runs(&routes, usize::MAX);
        self.takes_a_moment |= failures > 0 || !started.is_empty() || routes.iter().any(|id| self.has_throttled(*id));
        for &number in &started {
            self.resume(number);
        }
        self.just_sent = started;
    }

    pub fn runs_being_sent(&self) -> impl Iterator<Item = usize> {
        let running = self.runs.iter().filter(|(_, run)| run.state == RunState::Running);
        running.filter(|(_, run)| self.route(run.route).has_destination).map(|(number, _)| *number)
    }

    pub(super) fn answer(&mut self, number: usize, status: u16) -> Reply {
        let in_a_row = self.server_errors.entry(self.runs[&number].route).or_default();
        match status {
            500.. => *in_a_row += 1,
            FATAL_STATUS => {}
            _ => *in_a_row = 0,
        }
        self.is_uncertain |= *in_a_row > MOST_SERVER_ERRORS_IN_A_ROW;
        self.takes_a_moment = true;
        match status {
            ..300 => {
                self.run_mut(number).answer = Some(status);
                self.end(number, RunState::Succeeded);
            }
            FATAL_STATUS => self.spend_attempt(number, &refusal(status), RunState::Failed),
            _ => self.spend_attempt(number, &refusal(status), RunState::Retrying),
        }
        Reply::Done
    }
}
