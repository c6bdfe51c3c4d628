//! The model: what the manual says becomes of runs, in memory and with no clock.

mod callbacks;
mod destinations;
mod groups;
mod intake;
mod leases;
mod lifecycle;
mod outputs;
mod repairs;
mod throttles;

use std::collections::{BTreeMap, BTreeSet};

use hookrun_client::api::RunState;

use self::{callbacks::Callback, groups::Group, throttles::Usage};
use super::{
    settings::{Route, RouteId, Trigger},
    shaping::Hours,
    steps::{Delivery, Event, Reply, Step},
};

/// These stand for the server's own words.
pub const LEASE_EXPIRED: &str = "the lease expired";
pub const FILTER_FAILED: &str = "the filter failed";
pub const DELAY_FAILED: &str = "the delay failed";
pub const TRANSFORM_FAILED: &str = "the transform failed";

pub fn refusal(status: u16) -> String {
    format!("the reply was {status}")
}

#[derive(Clone, Default)]
pub struct Model {
    pub triggers: Vec<Trigger>,
    /// All that were sent, stored or not.
    pub deliveries: Vec<Delivery>,
    /// Those that are kept.
    pub runs: BTreeMap<usize, Run>,
    /// The run of each lease.
    pub leases: Vec<usize>,
    pub callbacks: Vec<Callback>,
    /// By trigger, the delivery ids that are taken.
    pub taken_ids: BTreeSet<(usize, String)>,
    /// A run that is gone, and was there long enough to be seen.
    pub last_removed: Option<usize>,
    /// Part of the last step is for the server to do by itself, a moment later.
    pub takes_a_moment: bool,
    /// The runs whose requests the last step has sent to a destination.
    pub just_sent: Vec<usize>,
    /// The outcome of the last step depends on timing.
    is_uncertain: bool,
    groups: Vec<Group>,
    /// By route and throttle key.
    usages: BTreeMap<(RouteId, Option<u32>), Usage>,
    /// How many attempts in a row each destination has answered with a 5xx.
    server_errors: BTreeMap<RouteId, usize>,
    made_on_arrival: BTreeSet<usize>,
    /// The runs that a backfill has made, or that the replay of a filtered run stands for.
    given: BTreeSet<usize>,
    event_count: usize,
    step_count: usize,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Run {
    pub route: RouteId,
    pub delivery: usize,
    /// Its event's place in the delivery.
    pub item: usize,
    pub delivery_id: Option<String>,
    pub is_replay: bool,
    pub state: RunState,
    pub attempt: u32,
    pub errors: Vec<String>,
    pub result: String,
    /// The status with which a destination completed it.
    pub answer: Option<u16>,
    /// The lease that holds it, or that settled it last.
    pub lease: Option<usize>,
    /// Its event's place among all.
    event: usize,
    /// The same, but a replay has that of its original.
    first_event: usize,
    order_key: Option<u32>,
    throttle_key: Option<u32>,
    delay: Hours,
    group: Option<usize>,
    /// Its route had `batch` when it was made, so its output is an array.
    is_of_batch: bool,
    /// Another run has its order key.
    is_blocked: bool,
    /// Its filter or its delay failed, and has yet to give an answer.
    is_unjudged: bool,
    /// What it last suspended with.
    saved_state: Option<String>,
    /// Its last lease suspended it, so the next goes on with that attempt.
    has_just_suspended: bool,
    made_at_step: usize,
    ended_at_step: usize,
}

impl Run {
    /// In order of arrival. The last digit is its route.
    fn number(&self) -> usize {
        10 * self.event + self.route.1
    }

    fn is_unfinished(&self) -> bool {
        [RunState::Queued, RunState::Running, RunState::Retrying, RunState::Suspended].contains(&self.state)
    }

    pub fn is_under_retention(&self) -> bool {
        !self.is_unfinished() && self.state != RunState::Failed
    }
}

impl Model {
    pub fn new(triggers: Vec<Trigger>) -> Self {
        Self { triggers, ..Self::default() }
    }

    /// Takes a step, with all that follows from it by itself.
    pub fn take(&mut self, step: &Step) -> Reply {
        self.step_count += 1;
        self.takes_a_moment = step.sets_a_short_timer();
        let reply = match step {
            Step::Deliver(delivery) => self.deliver(delivery),
            Step::Lease { queue, credit, .. } => Reply::Leases(self.lease(*queue, *credit)),
            Step::Abandon { queue } => self.abandon(*queue),
            Step::Extend { lease } => Reply::Statuses(vec![self.extend(*lease)]),
            Step::Settle(settlements) => {
                Reply::Statuses(settlements.iter().map(|(lease, how)| self.settle(*lease, how)).collect())
            }
            Step::Answer { run, status } => self.answer(*run, *status),
            Step::CreateCallback { lease, name, times_out } => self.create_callback(*lease, name, *times_out),
            Step::Call { callback, body } => self.call(*callback, body),
            Step::CancelCallback { callback } => self.cancel_callback(*callback),
            Step::Repair { action, runs, ungroup } => {
                let reasons = runs.iter().map(|run| self.repair(*action, *run, *ungroup).err().unwrap_or("").into());
                Reply::Repaired(reasons.collect())
            }
            Step::Backfill(route) => self.backfill(*route),
            Step::Edit(route, settings) => self.edit(*route, settings),
        };
        self.send_to_destinations();
        self.apply_retention();
        self.remove_members_without_a_head();
        reply
    }

    pub fn is_sure_of(&self, step: &Step) -> bool {
        let mut trial = self.clone();
        trial.take(step);
        !trial.is_uncertain
    }

    fn edit(&mut self, id: RouteId, settings: &Route) -> Reply {
        // An executor's short backoff would race what the destination starts.
        let changes_hands = settings.has_destination != self.route(id).has_destination;
        self.is_uncertain |= changes_hands && self.running_on(id) > 0 || !self.can_foresee(id, settings.throttle);
        self.takes_a_moment |= settings.throttle != self.route(id).throttle;
        self.triggers[id.0].routes[id.1] = settings.clone();
        Reply::Done
    }

    pub fn route_ids(&self) -> impl Iterator<Item = RouteId> + use<> {
        let counts: Vec<_> = self.triggers.iter().map(|trigger| trigger.routes.len()).collect();
        counts.into_iter().enumerate().flat_map(|(trigger, count)| (0..count).map(move |route| RouteId(trigger, route)))
    }

    pub fn route(&self, RouteId(trigger, route): RouteId) -> &Route {
        &self.triggers[trigger].routes[route]
    }

    /// Oldest first.
    pub fn runs_of(&self, route: RouteId) -> impl Iterator<Item = (usize, &Run)> {
        self.runs.iter().filter(move |(_, run)| run.route == route).map(|(number, run)| (*number, run))
    }

    pub fn event_of(&self, run: &Run) -> &Event {
        &self.deliveries[run.delivery].events[run.item]
    }

    /// Those that are new, and those with a run, a callback or an output that is new, changed or gone.
    pub fn deliveries_changed_since(&self, before: &Self) -> BTreeSet<usize> {
        let has_changed = |number: usize| {
            self.runs.get(&number) != before.runs.get(&number)
                || !self.callbacks_of(number).eq(before.callbacks_of(number))
                || self.carried_by(number) != before.carried_by(number)
                || self.route(self.runs[&number].route).transform != before.route(self.runs[&number].route).transform
        };
        let changed = self.runs.iter().chain(&before.runs).filter(|(number, _)| has_changed(**number));
        changed.map(|(_, run)| run.delivery).chain(before.deliveries.len()..self.deliveries.len()).collect()
    }

    fn run_mut(&mut self, number: usize) -> &mut Run {
        self.runs.get_mut(&number).unwrap()
    }
}
