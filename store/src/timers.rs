//! Acts on what has fallen due: ends of leases, backoffs and callbacks, and sweeps of old runs and ids.

use std::collections::BTreeMap;

use hookrun_core::time::millis;

use crate::{
    Error, Result, Store,
    ids::{Partition, TriggerId},
    keys::Scope,
    link::With,
    script,
};

/// Bounds the work of one round.
const TIMERS_PER_ROUND: usize = 128;

impl Store {
    /// Says whether more may be due already. Any number of dispatchers may call this at once.
    pub async fn fire_timers(&self, partition: Partition) -> Result<bool> {
        let due = script::DUE_TIMERS.call(Scope::Partition(partition)).with(TIMERS_PER_ROUND);
        let due: Vec<String> = self.0.reads.read(due).await?;
        let in_touch_ms = millis(self.0.server.node(Scope::Partition(partition))?.untroubled_for());
        let memory_is_short = self.memory_is_short(partition);

        let mut calls = Vec::new();
        let mut positions: BTreeMap<TriggerId, Vec<&str>> = BTreeMap::new();
        for timer in &due {
            let (trigger, subject) = timer.split_once(':').ok_or(Error::Damaged("timer"))?;
            let id = TriggerId::parse(trigger)?;
            match subject {
                "sweep" => calls.push((id, script::SWEEP.call(Scope::Trigger(id)).with((trigger, false)))),
                position => positions.entry(id).or_default().push(position),
            }
        }
        calls.extend(positions.into_iter().map(|(id, positions)| {
            (
                id,
                script::FIRE_TIMERS.call(Scope::Trigger(id)).with((
                    id.to_string(),
                    in_touch_ms,
                    memory_is_short,
                    positions,
                )),
            )
        }));
        let unfinished = self.write_to_triggers::<bool>(calls).await.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(due.len() == TIMERS_PER_ROUND || unfinished.contains(&true))
    }
}
