//! How many attempts a route's throttle has left.

use super::{Model, Run};
use crate::model::{
    settings::RouteId,
    shaping::{Allowance, Throttle},
};

/// What one key of a route has used.
#[derive(Debug, Clone, Copy)]
pub struct Usage {
    starts: usize,
    burst_left: usize,
}

impl Model {
    /// Runs that have no key share one.
    fn throttle_key(&self, run: &Run) -> (RouteId, Option<u32>) {
        (run.route, run.throttle_key.filter(|_| self.route(run.route).throttle.is_some_and(|it| it.is_keyed)))
    }

    fn usage(&self, run: &Run, burst: usize) -> Usage {
        let usage = self.usages.get(&self.throttle_key(run));
        usage.map_or(Usage { starts: 0, burst_left: burst }, |it| Usage { burst_left: it.burst_left.min(burst), ..*it })
    }

    pub fn is_throttled(&self, run: &Run) -> bool {
        self.route(run.route).throttle.and_then(|it| it.allowance).is_some_and(|Allowance { limit, burst }| {
            let usage = self.usage(run, burst);
            usage.starts >= limit || usage.burst_left == 0
        })
    }

    pub(super) fn count_start(&mut self, number: usize) {
        let run = &self.runs[&number];
        let Some(throttle) = self.route(run.route).throttle else { return };
        let Usage { starts, burst_left } = self.usage(run, throttle.allowance.map_or(usize::MAX, |it| it.burst));
        let usage = Usage { starts: starts + 1, burst_left: burst_left.saturating_sub(1) };
        self.usages.insert(self.throttle_key(run), usage);
    }

    /// Once attempts have been counted, what they leave of a larger allowance depends on when it was given.
    pub(super) fn can_foresee(&self, route: RouteId, next: Option<Throttle>) -> bool {
        let [before, after] = [self.route(route).throttle, next].map(|throttle| throttle?.allowance);
        let Some(after) = after else { return true };
        before.is_some_and(|it| after.limit <= it.limit && after.burst <= it.burst)
            || self.usages.keys().all(|(counted, _)| *counted != route)
    }
}
