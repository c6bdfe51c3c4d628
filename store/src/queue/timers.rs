//! Acts on what has fallen due: ends of leases, backoffs, waits and callbacks, sweeps of old runs and ids, and frames to tidy.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use hookrun_core::time::millis;
use tokio::time::{sleep, timeout};

use crate::{
    Error, Result, Store,
    format::{
        ids::{Partition, TriggerId},
        keys::Scope,
    },
    redis::{link::With, script},
};

/// Bounds the work of one round.
const TIMERS_PER_ROUND: usize = 128;
/// A process that is held up for this long may have been stopped, and then its executors could not reach it.
const STALL: Duration = Duration::from_secs(2);

/// One dispatcher's watch over a partition's timers. Any number may watch at once.
pub struct Timekeeper {
    store: Store,
    partition: Partition,
    /// The longest pause that it takes.
    tick: Duration,
    last_round: Instant,
}

impl Store {
    pub fn timekeeper(&self, partition: Partition, tick: Duration) -> Timekeeper {
        Timekeeper { store: self.clone(), partition, tick, last_round: Instant::now() }
    }

    /// For a timer that may be due before this process's timekeeper would next look.
    pub(super) fn alert_timekeeper(&self, partition: Partition) {
        self.0.alerts[usize::from(partition.0)].notify_one();
    }
}

impl Timekeeper {
    /// Fires what is due, and returns when more may be.
    pub async fn keep_time(&mut self) -> Result<()> {
        let next = self.fire_timers().await;
        let pause = next.as_ref().map_or(self.tick, |next| next.saturating_duration_since(Instant::now()));
        match next {
            Ok(_) if pause.is_zero() => {}
            Ok(_) => drop(timeout(pause, self.store.0.alerts[usize::from(self.partition.0)].notified()).await),
            Err(_) => sleep(pause).await,
        }
        next.map(drop)
    }

    async fn fire_timers(&mut self) -> Result<Instant> {
        let (store, scope) = (&self.store, Scope::Partition(self.partition));
        let (now_ms, due, next_ms): (u64, Vec<Vec<u8>>, Option<u64>) =
            store.0.reads.read(script::DUE_TIMERS.call(scope).with(TIMERS_PER_ROUND)).await?;
        let node = store.0.server.node(scope)?;
        if std::mem::replace(&mut self.last_round, Instant::now()).elapsed() > self.tick + STALL {
            node.note_trouble();
        }
        let terms = (millis(node.untroubled_for()), now_ms + millis(STALL), store.memory_is_short(self.partition));

        let (mut calls, mut untidy, mut others) = (Vec::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for timer in &due {
            let colon = timer.iter().position(|byte| *byte == b':').ok_or(Error::Damaged("timer"))?;
            let (id, subject) = (TriggerId::parse(&String::from_utf8_lossy(&timer[..colon]))?, &timer[colon + 1..]);
            match subject.strip_prefix(b"frame:").and_then(|frame| frame.try_into().ok()) {
                Some(frame) => untidy.push((id, frame)),
                None if subject == b"sweep" => calls
                    .push((id, script::SWEEP.call(Scope::Trigger(id)).with((id.to_string(), store.has_archive(), "")))),
                None => others.entry(id).or_default().push(timer),
            }
        }
        calls.extend(
            others
                .into_iter()
                .map(|(id, timers)| (id, script::FIRE_TIMERS.call(Scope::Trigger(id)).with(terms).with(timers))),
        );
        calls.extend(store.tidying_calls(&untidy).await?);
        let unfinished = store.write_to_triggers::<bool>(calls).await.into_iter().collect::<Result<Vec<_>>>()?;
        let pause = match next_ms {
            _ if due.len() == TIMERS_PER_ROUND || unfinished.contains(&true) => Duration::ZERO,
            Some(next_ms) => self.tick.min(Duration::from_millis(next_ms - now_ms)),
            None => self.tick,
        };
        Ok(self.last_round + pause)
    }
}
