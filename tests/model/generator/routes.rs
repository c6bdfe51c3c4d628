//! Picks a route's settings, and edits of them.

use rand::{RngExt, seq::IteratorRandom};

use super::{DELAYS, Generator, QUEUES};
use crate::model::{
    expected::Model,
    settings::{Route, RouteId},
    shaping::{Allowance, Delay, Fold, Grouping, Hours, Throttle, Transform},
    steps::Step,
};

/// It lies between the delays, and equals no difference of them, so no two waits end together by chance.
const MAX_WAIT: Hours = 10;

impl Generator {
    pub(super) fn route(&mut self, name: &'static str) -> Route {
        let delay = self.one_of(&[Delay::Fixed(DELAYS[0]), Delay::Computed, Delay::Computed]);
        let transform = self.one_of(&[Transform::Wrap, Transform::Pick, Transform::Pick]);
        let mut route = Route {
            name,
            queue: self.rng.random_range(0..QUEUES),
            has_destination: self.rng.random_bool(0.25),
            above: self.one_of(&[None, None, Some(1), Some(4)]),
            is_ordered: self.rng.random_bool(0.5),
            max_concurrent: self.one_of(&[None, None, Some(1), Some(3)]),
            queue_size: self.one_of(&[None, None, Some(1), Some(2), Some(4)]),
            max_attempts: self.rng.random_range(1..=4),
            retention_count: self.one_of(&[0, 1, 3, 1000, 1000]),
            is_paused: false,
            transform: self.rng.random_bool(0.5).then_some(transform),
            delay: self.rng.random_bool(0.25).then_some(delay),
            throttle: self.rng.random_bool(0.25).then(|| self.throttle()),
            grouping: self.rng.random_bool(0.6).then(|| self.grouping()),
        };
        if !route.is_foreseeable() {
            (route.has_destination, route.delay) = (false, None);
        }
        route
    }

    fn throttle(&mut self) -> Throttle {
        let burst = self.rng.random_range(1..=4);
        let allowance = Allowance { burst, limit: burst + self.one_of(&[0, 0, 2]) };
        Throttle { allowance: self.rng.random_bool(0.8).then_some(allowance), is_keyed: self.rng.random_bool(0.6) }
    }

    fn grouping(&mut self) -> Grouping {
        let max_wait = self.one_of(&[0, MAX_WAIT, MAX_WAIT]);
        let fold = match self.rng.random_bool(0.65) {
            true => Fold::Batch { max_size: self.one_of(&[1, 2, 3, 3, 5]) },
            false => Fold::Debounce { quiet: self.one_of(&[0, 2, 9]).min(max_wait) },
        };
        Grouping { fold, max_wait, is_keyed: self.rng.random_bool(0.5) }
    }

    pub(super) fn edit(&mut self, model: &Model) -> Option<Step> {
        let id: RouteId = match self.rng.random_bool(0.3) {
            // Nothing else lets their runs go on.
            true => model.route_ids().filter(|id| model.has_throttled(*id)).choose(&mut self.rng)?,
            false => model.route_ids().choose(&mut self.rng)?,
        };
        let mut route = model.route(id).clone();
        let other = self.route(route.name);
        match self.rng.random_range(0..17) {
            _ if !route.is_named() => route.retention_count = other.retention_count,
            _ if route.is_paused && self.rng.random_bool(0.6) => route.is_paused = false,
            _ if model.has_throttled(id) && self.rng.random_bool(0.6) => route.throttle = other.throttle,
            0 => route.is_paused = true,
            1 => route.queue = other.queue,
            2 => route.is_ordered = other.is_ordered,
            3 => route.max_concurrent = other.max_concurrent,
            4 => route.queue_size = other.queue_size,
            5 => route.max_attempts = other.max_attempts,
            6 => route.retention_count = other.retention_count,
            7 => route.has_destination = other.has_destination,
            8..10 => route.transform = other.transform,
            10 => route.delay = other.delay,
            11..13 => route.throttle = other.throttle,
            13..15 => route.grouping = other.grouping,
            // Often to none, which lets a run whose filter failed be retried.
            _ => route.above = other.above.filter(|_| route.above.is_none() || self.rng.random_bool(0.5)),
        }
        (route != *model.route(id) && route.is_foreseeable()).then_some(Step::Edit(id, route))
    }
}
