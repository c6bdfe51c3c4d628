//! From a delivery to its runs: dedupe, filters, delays and `queueSize`.

use std::collections::BTreeSet;

use hookrun_client::api::RunState;

use super::{DELAY_FAILED, FILTER_FAILED, Model, Run};
use crate::model::{
    settings::{RouteId, Shape},
    shaping::{Delay, Grouping},
    steps::{Amount, Delivery, Reply, Wait},
};

impl Model {
    pub(super) fn deliver(&mut self, delivery: &Delivery) -> Reply {
        let (number, trigger) = (self.deliveries.len(), delivery.trigger);
        self.deliveries.push(delivery.clone());
        let (mut taken_ids, mut runs) = (self.taken_ids.clone(), Vec::new());
        for (item, delivery_id) in self.ids_in(number).into_iter().enumerate() {
            if let Some(id) = delivery_id.clone().map(|id| (trigger, id)) {
                let has_own_id = self.triggers[trigger].shape == Shape::SplitWithItemIds;
                let is_new = if has_own_id { !taken_ids.contains(&id) } else { !self.taken_ids.contains(&id) };
                if !is_new {
                    continue;
                }
                taken_ids.insert(id);
            }
            let event = self.event_count + item;
            let template = Run { event, first_event: event, delivery: number, item, delivery_id, ..Run::default() };
            runs.extend(self.fan_out(trigger, &template));
        }
        if runs.iter().any(|run| run.state == RunState::Queued && self.is_full(run.route)) {
            return Reply::Http(503);
        }
        (self.taken_ids, self.event_count) = (taken_ids, self.event_count + delivery.events.len());
        self.made_on_arrival.extend(runs.iter().map(Run::number));
        runs.into_iter().for_each(|run| self.add(run));
        Reply::Http(202)
    }

    /// The delivery id of each event.
    pub fn ids_in(&self, delivery: usize) -> Vec<Option<String>> {
        let Delivery { trigger, id, events } = &self.deliveries[delivery];
        let has_item_ids = self.triggers[*trigger].shape == Shape::SplitWithItemIds;
        events.iter().map(|event| if has_item_ids { event.id.clone() } else { id.clone() }).collect()
    }

    /// A run on each route that takes the event; or if none does, one that is filtered.
    pub(super) fn fan_out(&self, trigger: usize, template: &Run) -> Vec<Run> {
        let routes: Vec<_> = self.route_ids().filter(|route| route.0 == trigger).collect();
        let (filtered, taken): (Vec<_>, Vec<_>) = (routes.iter().filter(|route| self.route(**route).is_named()))
            .map(|route| self.judge(Run { route: *route, ..template.clone() }))
            .partition(|run| run.state == RunState::Filtered);
        if taken.is_empty() { vec![Run { route: routes[routes.len() - 1], ..filtered[0].clone() }] } else { taken }
    }

    /// Gives it the state, the keys and the delay that its route's expressions now lead to.
    pub(super) fn judge(&self, mut run: Run) -> Run {
        let (route, event) = (self.route(run.route), self.event_of(&run));
        run.state = match (route.above, event.amount) {
            (None, _) => RunState::Queued,
            (Some(least), Amount::Number(amount)) if amount > least => RunState::Queued,
            (Some(_), Amount::List) => RunState::Failed,
            (Some(_), _) => RunState::Filtered,
        };
        run.errors.extend((run.state == RunState::Failed).then(|| FILTER_FAILED.into()));
        match (route.delay.filter(|_| run.state == RunState::Queued), event.wait) {
            (Some(Delay::Fixed(hours)), _) | (Some(Delay::Computed), Wait::For(hours)) => run.delay = hours,
            (Some(Delay::Computed), Wait::Garbled) => {
                run.state = RunState::Failed;
                run.errors.push(DELAY_FAILED.into());
            }
            _ => {}
        }
        let key = event.key.filter(|_| run.state == RunState::Queued);
        run.order_key = key.filter(|_| route.is_ordered);
        run.throttle_key = key.filter(|_| route.throttle.is_some_and(|it| it.is_keyed));
        run.is_unjudged = run.state == RunState::Failed;
        run
    }

    /// Gives it the kept events that it has never had a run for, nor been offered by a replay.
    pub(super) fn backfill(&mut self, route: RouteId) -> Reply {
        let mut kept: Vec<_> =
            self.runs.values().filter(|run| run.route.0 == route.0 && !run.is_replay).cloned().collect();
        kept.dedup_by_key(|run| run.event);
        let (mut added, mut filtered) = (0, 0);
        for Run { event, delivery, item, delivery_id, .. } in kept {
            let run =
                self.judge(Run { route, event, first_event: event, delivery, item, delivery_id, ..Run::default() });
            match run.state {
                _ if self.made_on_arrival.contains(&run.number()) || self.runs.contains_key(&run.number()) => {}
                RunState::Filtered => filtered += 1,
                _ if !self.given.insert(run.number()) => {}
                _ => (added, ()) = (added + 1, self.add(run)),
            }
        }
        Reply::Backfilled { added, filtered }
    }

    pub(super) fn add(&mut self, run: Run) {
        let (number, is_queued) = (run.number(), run.state == RunState::Queued);
        let is_of_batch = self.route(run.route).grouping.is_some_and(Grouping::is_batch);
        let step = self.step_count;
        self.runs.insert(number, Run { is_of_batch, made_at_step: step, ended_at_step: step, ..run });
        if is_queued {
            self.gather(number);
        }
    }

    /// A replay takes a place of its own.
    fn is_full(&self, route: RouteId) -> bool {
        let place = |(number, run): (usize, &Run)| (run.delivery, run.is_replay.then_some(number));
        let places: BTreeSet<_> = self.runs_of(route).filter(|(_, run)| run.is_unfinished()).map(place).collect();
        self.route(route).queue_size.is_some_and(|size| places.len() >= size)
    }
}
