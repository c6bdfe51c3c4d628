//! Shares out Redis's memory, so that one trigger cannot fill it and the system can recover by itself.

use std::{
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use redis::InfoDict;

use crate::{Result, Store, ids::TriggerId, keys::Scope, link::With, script};

/// From here finished runs and activity are removed.
const PURGE_PERCENT: u64 = 70;
/// From here the triggers that hold most are refused, and a run keeps only its latest error.
const SHARE_PERCENT: u64 = 80;
/// From here nothing is admitted. The rest is for leases, errors and admin calls.
const STOP_PERCENT: u64 = 90;
const EVENTS_PERCENT: u64 = 3;
/// The most that an entry of the stream of events usually takes.
const EVENT_ENTRY_BYTES: u64 = 320;
const MIN_EVENT_ENTRIES: u64 = 1000;
const PURGES_AT_ONCE: isize = 4;
const READING_LIFE: Duration = Duration::from_millis(50);
/// Exact in Lua, and more than any Redis holds.
const UNLIMITED: u64 = 1 << 53;

#[derive(Debug, Clone, Copy, Default)]
pub struct Memory {
    pub used_bytes: u64,
    /// Zero if there is no limit.
    pub max_bytes: u64,
    /// What the largest trigger holds.
    largest_bytes: u64,
}

impl Memory {
    fn level(self, percent: u64) -> u64 {
        if self.max_bytes == 0 { UNLIMITED } else { self.max_bytes / 100 * percent }
    }

    pub(crate) fn is_short(self) -> bool {
        self.used_bytes >= self.level(SHARE_PERCENT)
    }

    /// How many more bytes may be admitted.
    pub(crate) fn room(self) -> u64 {
        self.level(STOP_PERCENT).saturating_sub(self.used_bytes)
    }

    /// The most that a trigger may hold and still be given more: half of what the largest holds, shrinking to
    /// nothing as the room runs out. So a second and a third flood also stop while small triggers still fit.
    /// An equal share would refuse nearly everyone where there are many triggers.
    pub(crate) fn share(self) -> u64 {
        if !self.is_short() {
            return UNLIMITED;
        }
        let room_left = self.room() as f64 / (self.level(STOP_PERCENT) - self.level(SHARE_PERCENT)) as f64;
        let fair = self.largest_bytes.max(self.max_bytes / 10) as f64 / 2.0;
        (fair * room_left) as u64
    }

    /// The same for callbacks that have no run. Up to a point they are taken even when deliveries are not.
    pub(crate) fn callback_share(self) -> u64 {
        self.share().max(self.level(1))
    }
}

/// The last reading, with what this process has stored since.
#[derive(Default)]
pub(crate) struct Gauge(Mutex<(Option<Instant>, Memory)>);

impl Gauge {
    fn lock(&self) -> MutexGuard<'_, (Option<Instant>, Memory)> {
        self.0.lock().expect("nothing panics under this lock")
    }

    pub fn last(&self) -> Memory {
        self.lock().1
    }

    pub fn add(&self, bytes: usize) {
        self.lock().1.used_bytes += bytes as u64;
    }
}

impl Store {
    /// A recent reading.
    pub async fn memory(&self) -> Result<Memory> {
        let (taken, memory) = *self.0.memory.lock();
        if taken.is_some_and(|taken| taken.elapsed() < READING_LIFE) {
            return Ok(memory);
        }
        let largest = |it| redis::cmd("ZRANGE").with((Scope::Partition(it).key("sizes"), -1, -1, "WITHSCORES"));
        let reads = std::iter::once(redis::cmd("INFO").with("memory")).chain(self.partitions().map(largest));
        let mut replies = self.0.reads.read_all(reads).await?;
        let info: InfoDict = replies.take()?;
        let figure = |name| info.get::<u64>(name).unwrap_or(0);
        let mut memory = Memory {
            // Redis leaves its log and replication buffers out when it compares with `maxmemory`.
            used_bytes: figure("used_memory").saturating_sub(figure("mem_not_counted_for_evict")),
            max_bytes: figure("maxmemory"),
            largest_bytes: 0,
        };
        for _ in self.partitions() {
            let largest: Vec<(String, f64)> = replies.take()?;
            memory.largest_bytes = memory.largest_bytes.max(largest.first().map_or(0, |(_, bytes)| *bytes as u64));
        }
        *self.0.memory.lock() = (Some(Instant::now()), memory);
        Ok(memory)
    }

    /// Trims the streams of events, and purges some of the largest triggers if memory is short.
    /// Says whether there is more to purge.
    pub async fn free_memory(&self) -> Result<bool> {
        let memory = self.memory().await?;
        let for_events = memory.level(EVENTS_PERCENT) / self.partitions().count() as u64;
        let event_entries = (for_events / EVENT_ENTRY_BYTES).max(MIN_EVENT_ENTRIES);
        let mut purges = Vec::new();
        for scope in self.partitions().map(Scope::Partition) {
            // A trim is harmless to lose, so it waits for no replica.
            self.0
                .reads
                .read::<()>(redis::cmd("XTRIM").with((scope.key("events"), "MAXLEN", "~", event_entries)))
                .await?;
            if memory.used_bytes >= memory.level(PURGE_PERCENT) {
                let largest = redis::cmd("ZRANGE").with((scope.key("purgeable"), -PURGES_AT_ONCE, -1));
                for text in self.0.reads.read::<Vec<String>>(largest).await? {
                    let id = TriggerId::parse(&text)?;
                    purges.push((id, script::SWEEP.call(Scope::Trigger(id)).with((text, true))));
                }
            }
        }
        Ok(self.write_to_triggers::<bool>(purges).await.into_iter().collect::<Result<Vec<_>>>()?.contains(&true))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_share_spares_small_triggers_until_the_room_is_gone() {
        let at = |used_bytes| Memory { used_bytes, max_bytes: 1000, largest_bytes: 700 };
        assert_eq!([799, 800, 850, 890, 900].map(|used| at(used).share()), [UNLIMITED, 350, 175, 35, 0]);
        assert_eq!([800, 950].map(|used| at(used).room()), [100, 0]);
        assert_eq!(Memory { used_bytes: 1 << 40, ..Memory::default() }.share(), UNLIMITED);
    }
}
