//! Delays and throttles hold, whatever a service's clock says.

use std::collections::HashMap;

use super::{Broken, Checker, Found};
use crate::history::{DELAY_MS, Event, KEYED_LIMIT, Lane, PERIOD_MS, UNKEYED_LIMIT};

impl Checker<'_> {
    /// An event is stored after its first request began, and a lease is received after it began.
    pub(super) fn delays(&self) -> Found {
        let judge = |event: &Event| {
            let Event::Sent { id, lane: Lane::Delayed, start, .. } = *event else { return None };
            let is_early = self.leases_of(id).iter().any(|lease| lease.at < start + DELAY_MS * 1000);
            is_early.then(|| (Broken::DelayCutShort, format!("delivery {id}")))
        };
        self.events.iter().filter_map(judge).collect()
    }

    /// A failover excuses nothing: it can forget only starts whose leases nobody was given, and all of the suite's Redis
    /// servers have one clock. Leases that never arrived are not counted here, which can hide an excess but not feign one.
    pub(super) fn throttles(&self) -> Found {
        let mut buckets: HashMap<_, _> = self.ids_in(Lane::Throttled).map(|(id, _)| (id, None)).collect();
        buckets.extend(self.ids_in(Lane::ThrottledByKey).map(|(id, key)| (id, Some(key))));
        let mut starts = HashMap::<_, Vec<_>>::new();
        for event in self.events {
            if let Event::Started { id, redis_ms } = *event {
                starts.entry(buckets.get(&id).copied().flatten()).or_default().push(redis_ms);
            }
        }
        let mut found = Found::new();
        for (key, mut times) in starts {
            times.sort();
            let limit = if key.is_some() { KEYED_LIMIT } else { UNKEYED_LIMIT };
            let crowded = times.windows(limit + 1).filter(|times| times[limit] - times[0] < PERIOD_MS);
            found.extend(crowded.map(|times| (Broken::ThrottleExceeded, format!("key {key:?} from {}", times[0]))));
        }
        found
    }
}
