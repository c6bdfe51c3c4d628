//! Which runs are leased, and how leases end.

use hookrun_client::api::{LeaseStatus, RunState};

use super::{LEASE_EXPIRED, Model, Run};
use crate::model::{
    settings::RouteId,
    steps::{Leased, Reply, Settlement},
};

/// Its `maxConcurrent`, unless it has one.
const CONCURRENT_FOR_DESTINATION: usize = 32;

impl Model {
    fn routes_in(&self, queue: usize) -> Vec<RouteId> {
        self.route_ids().filter(|id| self.route(*id).queue == queue && !self.route(*id).has_destination).collect()
    }

    /// How many have a run that can be leased now.
    pub fn routes_ready_in(&self, queue: usize) -> usize {
        self.routes_in(queue).into_iter().filter_map(|route| self.next_on(route)).count()
    }

    /// How many leases an executor with credit enough would get, and how many transforms would fail.
    pub fn outlook(&self, queue: usize) -> (usize, usize) {
        let (started, failures) = self.clone().start_runs(&self.routes_in(queue), usize::MAX);
        (started.len(), failures)
    }

    /// Whether it has runs that wait for something.
    pub fn holds_back(&self, queue: usize) -> bool {
        let waits = |run: &Run| run.is_unfinished() && run.state != RunState::Running;
        self.routes_in(queue).into_iter().any(|route| self.runs_of(route).any(|(_, run)| waits(run)))
    }

    pub(super) fn running_on(&self, route: RouteId) -> usize {
        self.runs_of(route).filter(|(_, run)| run.state == RunState::Running).count()
    }

    pub fn can_start_more(&self, id: RouteId) -> bool {
        let route = self.route(id);
        let most = route.max_concurrent.or(route.has_destination.then_some(CONCURRENT_FOR_DESTINATION));
        !route.is_paused && most.is_none_or(|most| self.running_on(id) < most)
    }

    /// Those that have only the route's limits to pass, oldest first.
    fn due_on(&self, route: RouteId) -> impl Iterator<Item = (usize, &Run)> {
        self.runs_of(route).filter(|(_, run)| run.state == RunState::Queued && self.wait_of(run).is_none())
    }

    pub fn has_throttled(&self, route: RouteId) -> bool {
        self.due_on(route).any(|(_, run)| self.is_throttled(run))
    }

    fn next_on(&self, route: RouteId) -> Option<usize> {
        let (number, _) = self.due_on(route).find(|(_, run)| !self.is_throttled(run))?;
        self.can_start_more(route).then_some(number)
    }

    /// Returns those that are running now, by route and oldest first; and how many failed in their transform.
    pub(super) fn start_runs(&mut self, routes: &[RouteId], credit: usize) -> (Vec<usize>, usize) {
        let (mut started, mut failures) = (Vec::new(), 0);
        for &route in routes {
            let mut failed_heads = 0;
            loop {
                let mut round = Vec::new();
                while let Some(number) = self.next_on(route).filter(|_| started.len() + round.len() < credit) {
                    let Some(number) = self.give_way(number) else { continue };
                    self.start(number);
                    round.push(number);
                }
                if round.is_empty() {
                    break;
                }
                failures += round.iter().map(|number| self.apply_transform(*number)).sum::<usize>();
                let is_running = |number: &usize| self.runs[number].state == RunState::Running;
                let (running, failed): (Vec<_>, Vec<_>) = round.into_iter().partition(is_running);
                failed_heads += failed.len();
                started.extend(running);
            }
            // Each failure frees a place and an order key. Where not all can start, it matters which is stored first.
            self.is_uncertain |= failed_heads > 1 && self.due_on(route).next().is_some();
        }
        started.sort_by_key(|number| (self.runs[number].route, *number));
        (started, failures)
    }

    fn start(&mut self, number: usize) {
        self.count_start(number);
        self.seal_group(number);
        let run = self.run_mut(number);
        run.attempt += u32::from(!std::mem::take(&mut run.has_just_suspended));
        (run.state, run.lease) = (RunState::Running, None);
    }

    pub(super) fn lease(&mut self, queue: usize, credit: usize) -> Vec<Leased> {
        let (started, failures) = self.start_runs(&self.routes_in(queue), credit);
        self.takes_a_moment |= failures > 0;
        let lease_one = |number| {
            self.run_mut(number).lease = Some(self.leases.len());
            self.leases.push(number);
            Leased { run: number, attempt: self.runs[&number].attempt, resume: self.resume(number) }
        };
        started.into_iter().map(lease_one).collect()
    }

    pub(super) fn abandon(&mut self, queue: usize) -> Reply {
        let leases = self.lease(queue, 1);
        self.run_mut(leases[0].run).lease = None;
        self.spend_attempt(leases[0].run, LEASE_EXPIRED, RunState::Retrying);
        Reply::Leases(leases)
    }

    /// Its run, unless the lease has been replaced or the run cancelled.
    pub(super) fn run_under(&self, lease: usize) -> Result<&Run, LeaseStatus> {
        let run =
            self.runs.get(&self.leases[lease]).filter(|run| run.lease == Some(lease)).ok_or(LeaseStatus::Stale)?;
        if run.state == RunState::Cancelled { Err(LeaseStatus::Cancelled) } else { Ok(run) }
    }

    pub(super) fn extend(&self, lease: usize) -> LeaseStatus {
        match self.run_under(lease) {
            Err(status) => status,
            Ok(run) if run.state == RunState::Running => LeaseStatus::Ok,
            Ok(run) if run.has_just_suspended => LeaseStatus::Suspended,
            Ok(_) => LeaseStatus::Stale,
        }
    }

    pub(super) fn settle(&mut self, lease: usize, settlement: &Settlement) -> LeaseStatus {
        let number = match self.run_under(lease) {
            Err(status) => return status,
            Ok(settled) if settled.state != RunState::Running => return LeaseStatus::Ok,
            Ok(_) => self.leases[lease],
        };
        match settlement {
            Settlement::Complete { result } => {
                self.run_mut(number).result = result.clone();
                self.end(number, RunState::Succeeded);
            }
            Settlement::Retry { error, at_once: true } => self.spend_attempt(number, error, RunState::Queued),
            Settlement::Retry { error, at_once: false } => self.spend_attempt(number, error, RunState::Retrying),
            Settlement::Fail { error } => self.spend_attempt(number, error, RunState::Failed),
            Settlement::Release => {
                let run = self.run_mut(number);
                (run.state, run.attempt) = (RunState::Queued, run.attempt - 1);
            }
            Settlement::Suspend { state } => return self.suspend(number, state),
        }
        LeaseStatus::Ok
    }

    pub(super) fn spend_attempt(&mut self, number: usize, error: &str, next: RunState) {
        let max_attempts = self.route(self.runs[&number].route).max_attempts;
        let run = self.run_mut(number);
        run.errors.push(error.into());
        if next == RunState::Failed || run.attempt >= max_attempts {
            self.end(number, RunState::Failed);
        } else {
            run.state = next;
        }
    }
}
