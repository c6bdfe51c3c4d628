//! Shares out Redis's memory, so that one trigger cannot fill it and the system can recover by itself.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use redis::InfoDict;

use crate::{
    Result, Store,
    archive::{Shortage, lock},
    format::{
        ids::{Partition, TriggerId},
        keys::Scope,
    },
    redis::{link::With, script, server::Node},
};

/// From here kept refusals are dropped, and so they are if they alone take more than the second.
const REFUSALS_PERCENT: u64 = 60;
const REFUSALS_OWN_PERCENT: u64 = 25;
/// With an archive, from here events move there whatever their age; and from the next, however few they are.
const MOVE_PERCENT: u64 = 40;
const MOVE_ALL_PERCENT: u64 = 55;
/// From here runs come back from the archive only if they can go on.
const TIGHT_PERCENT: u64 = 65;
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
/// What a run grows by when it first fails, however short memory is. It is kept free for each that has yet to.
const FAILURE_BYTES: u64 = 128;
/// The most that is kept free for that while runs that fail can move to an archive.
const MOVING_RESERVE_PERCENT: u64 = 10;
const SMALL_CALL_BYTES: u64 = 16 * 1024;
const PURGES_AT_ONCE: isize = 4;
const PATIENCE_WITH_MOVER: Duration = Duration::from_mins(1);
const PATIENCE_IN_TROUBLE: Duration = Duration::from_secs(15);
const READING_LIFE: Duration = Duration::from_millis(50);
const RENEWAL_AGE: Duration = Duration::from_millis(40);
const PLENTY_BYTES: u64 = 128 << 20;
/// Exact in Lua, and more than any Redis holds.
const UNLIMITED: u64 = 1 << 53;

#[derive(Debug, Clone, Copy, Default)]
pub struct Memory {
    pub used_bytes: u64,
    /// Zero if there is no limit.
    pub max_bytes: u64,
    /// What is kept free so that every unfinished run can fail.
    reserved_bytes: u64,
    /// What kept refusals take of `used_bytes`.
    pub refused_bytes: u64,
    /// What the largest trigger holds.
    largest_bytes: u64,
    partition_count: u64,
}

impl Memory {
    fn level(self, percent: u64) -> u64 {
        if self.max_bytes == 0 { UNLIMITED } else { self.max_bytes / 100 * percent }
    }

    /// How much is left below that level.
    fn left_until(self, percent: u64) -> u64 {
        self.level(percent).saturating_sub(self.used_bytes + self.reserved_bytes)
    }

    pub(crate) fn wants_moves(self) -> bool {
        self.left_until(MOVE_PERCENT) == 0
    }

    pub(crate) fn wants_every_move(self) -> bool {
        self.left_until(MOVE_ALL_PERCENT) == 0
    }

    pub(crate) fn is_tight(self) -> bool {
        self.left_until(TIGHT_PERCENT) == 0
    }

    /// Finished runs are being removed.
    pub fn is_purging(self) -> bool {
        self.left_until(PURGE_PERCENT) == 0
    }

    /// Some triggers are being refused.
    pub fn is_short(self) -> bool {
        self.free() == 0
    }

    /// How many bytes of refusals may be written, after which others may have to be dropped.
    pub(crate) fn refusal_room(self) -> u64 {
        let without_them = Self { used_bytes: self.used_bytes.saturating_sub(self.refused_bytes), ..self };
        without_them
            .left_until(REFUSALS_PERCENT)
            .min(self.left_until(PURGE_PERCENT))
            .min(self.level(REFUSALS_OWN_PERCENT))
    }

    /// How many bytes of them must be dropped.
    pub(crate) fn refusal_excess(self) -> u64 {
        let over_level = (self.used_bytes + self.reserved_bytes).saturating_sub(self.level(REFUSALS_PERCENT));
        over_level.min(self.refused_bytes).max(self.refused_bytes.saturating_sub(self.level(REFUSALS_OWN_PERCENT)))
    }

    /// The same, if they could get deliveries of this size refused.
    pub(crate) fn refusals_in_way_of(self, bytes: u64) -> u64 {
        // They take more in Redis than their own size, but not twice as much.
        let bytes = 2 * bytes;
        if bytes < self.free() { 0 } else { Self { used_bytes: self.used_bytes + bytes, ..self }.refusal_excess() }
    }

    /// How many more bytes may be admitted.
    pub(crate) fn room(self) -> u64 {
        self.left_until(STOP_PERCENT)
    }

    /// How many may be admitted whoever they are for.
    pub(crate) fn free(self) -> u64 {
        self.left_until(SHARE_PERCENT)
    }

    /// The most that a trigger may hold and be given more than is free: half of what the largest holds, shrinking to
    /// nothing as the room runs out. So a second and a third flood also stop while small triggers still fit.
    /// An equal share would refuse nearly everyone where there are many triggers.
    pub(crate) fn share(self) -> u64 {
        if self.max_bytes == 0 {
            return UNLIMITED;
        }
        let room_left = (self.room() as f64 / (self.level(STOP_PERCENT) - self.level(SHARE_PERCENT)) as f64).min(1.0);
        let fair = self.largest_bytes.max(self.max_bytes / 10) as f64 / 2.0;
        (fair * room_left) as u64
    }

    /// The same for callbacks that have no run. Up to a point they are taken even when deliveries are not.
    pub(crate) fn callback_share(self) -> u64 {
        if self.is_short() { self.share().max(self.level(1)) } else { UNLIMITED }
    }

    /// The largest call that a callback may take. A small one is always taken, since it lets a run finish.
    pub(crate) fn call_room(self) -> u64 {
        self.room().max(SMALL_CALL_BYTES)
    }
}

/// For lack of room. See `sweep.lua`.
#[derive(Clone, Copy)]
pub(crate) enum Remedy {
    Purge,
    Leftovers,
    Thin,
}

/// By the address of each node, the last reading, with what this process has stored since.
#[derive(Default)]
pub(crate) struct Gauges(Mutex<HashMap<String, (Instant, Memory)>>);

impl Gauges {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, (Instant, Memory)>> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

impl Store {
    /// A recent reading of the node that has this partition.
    pub(crate) async fn memory(&self, partition: Partition) -> Result<Memory> {
        let node = self.0.server.node(Scope::Partition(partition))?;
        let last = self.0.gauges.lock().get(&node.address).copied();
        match last.filter(|(taken, _)| taken.elapsed() < READING_LIFE) {
            Some((_, memory)) => Ok(memory),
            None => self.read_memory(&node).await,
        }
    }

    /// In the background, so that steady traffic never waits for a reading. Such a one may miss what is being written,
    /// so this does nothing unless there is plenty of room.
    pub(crate) fn renew_memory_early(&self, partition: Partition) {
        let Ok(node) = self.0.server.node(Scope::Partition(partition)) else { return };
        let last = self.0.gauges.lock().get(&node.address).copied();
        if last.is_some_and(|(taken, memory)| taken.elapsed() > RENEWAL_AGE && memory.free() > PLENTY_BYTES) {
            let store = self.clone();
            tokio::spawn(async move { store.read_memory(&node).await });
        }
    }

    async fn read_memory(&self, node: &Arc<Node>) -> Result<Memory> {
        let neighbours = self.partitions_on(node);
        let largest =
            |it: &Partition| redis::cmd("ZRANGE").with((Scope::Partition(*it).key("sizes"), -1, -1, "WITHSCORES"));
        let usage =
            |it: &Partition| redis::cmd("HMGET").with((Scope::Partition(*it).key("usage"), " spotless", " refused"));
        let mut reads = vec![redis::cmd("INFO").with("memory")];
        let mover =
            |it: &Partition| redis::cmd("HMGET").with((Scope::Partition(*it).key("mover"), "archive", "trouble"));
        reads.extend(
            neighbours.iter().map(usage).chain(neighbours.first().map(mover)).chain(neighbours.iter().map(largest)),
        );
        let mut replies = self.0.reads.read_at(node, reads).await?;
        let info: InfoDict = replies.take()?;
        let figure = |name| info.get::<u64>(name).unwrap_or(0);
        // One that has moved to another node counts there.
        let usages: Vec<[Option<i64>; 2]> = neighbours.iter().filter_map(|_| replies.take().ok()).collect();
        let [spotless, refused] = [0, 1].map(|field| usages.iter().filter_map(|usage| usage[field]).sum::<i64>());
        let has_mover = !neighbours.is_empty() && matches!(replies.take::<[Option<String>; 2]>(), Ok([Some(_), None]));
        let most_reserved = if has_mover { figure("maxmemory") / 100 * MOVING_RESERVE_PERCENT } else { u64::MAX };
        let sizes = replies.those_that_came::<Vec<(String, f64)>>()?.into_iter().flatten();
        let memory = Memory {
            // Redis leaves its log and replication buffers out when it compares with `maxmemory`.
            used_bytes: figure("used_memory").saturating_sub(figure("mem_not_counted_for_evict")),
            max_bytes: figure("maxmemory"),
            reserved_bytes: most_reserved.min(FAILURE_BYTES * spotless.max(0) as u64),
            refused_bytes: refused.max(0) as u64,
            largest_bytes: sizes.map(|(_, bytes)| bytes as u64).max().unwrap_or(0),
            partition_count: neighbours.len() as u64,
        };
        self.0.gauges.lock().insert(node.address.clone(), (Instant::now(), memory));
        Ok(memory)
    }

    pub async fn fullest_memory(&self) -> Result<Memory> {
        let mut fullest = Memory::default();
        for partition in self.partitions() {
            fullest = std::cmp::max_by_key(fullest, self.memory(partition).await?, |it| {
                ((it.used_bytes * 1000).checked_div(it.max_bytes), it.used_bytes)
            });
        }
        Ok(fullest)
    }

    /// By the last reading.
    pub(crate) fn memory_is_short(&self, partition: Partition) -> bool {
        let node = self.0.server.node(Scope::Partition(partition));
        node.is_ok_and(|node| self.0.gauges.lock().get(&node.address).is_some_and(|(_, memory)| memory.is_short()))
    }

    /// Makes the next reading a fresh one.
    pub(crate) fn forget_memory(&self, partition: Partition) {
        if let Ok(node) = self.0.server.node(Scope::Partition(partition))
            && let Some((taken, _)) = self.0.gauges.lock().get_mut(&node.address)
        {
            *taken = taken.checked_sub(READING_LIFE).unwrap_or(*taken);
        }
    }

    pub(crate) fn note_stored(&self, partition: Partition, bytes: usize) {
        if let Ok(node) = self.0.server.node(Scope::Partition(partition))
            && let Some((_, memory)) = self.0.gauges.lock().get_mut(&node.address)
        {
            memory.used_bytes += bytes as u64;
        }
    }

    /// Bytes that were noted as stored and then refused must not get others refused.
    pub(crate) fn note_unstored(&self, partition: Partition) {
        if self.memory_is_short(partition) {
            self.forget_memory(partition);
        }
    }

    /// Trims a partition's stream of events, and purges some of its largest triggers if memory is short.
    /// Says whether there is more to purge.
    pub async fn free_memory(&self, partition: Partition) -> Result<bool> {
        if self.shed_refusals(partition, Memory::refusal_excess).await? {
            return Ok(true);
        }
        let (memory, scope) = (self.memory(partition).await?, Scope::Partition(partition));
        let event_entries = memory.level(EVENTS_PERCENT) / memory.partition_count.max(1) / EVENT_ENTRY_BYTES;
        // A trim is harmless to lose, so it waits for no replica.
        let trim =
            redis::cmd("XTRIM").with((scope.key("changes"), "MAXLEN", "~", event_entries.max(MIN_EVENT_ENTRIES)));
        self.0.reads.read::<()>(trim).await?;
        let Some(lasted) = self.time_of(Shortage::Memory(partition), memory.is_purging()) else { return Ok(false) };
        let Some(remedy) = self.remedy_in_redis(partition, lasted).await? else { return Ok(false) };
        let largest = redis::cmd("ZRANGE").with((scope.key("purgeables"), -PURGES_AT_ONCE, -1));
        let largest: Vec<String> = self.0.reads.read(largest).await?;
        let ids = largest.iter().map(|id| TriggerId::parse(id)).collect::<Result<Vec<_>>>()?;
        self.purge(&ids, remedy).await
    }

    /// For how long it has lasted while this process has had an archive, if it holds now.
    pub(crate) fn time_of(&self, shortage: Shortage, holds: bool) -> Option<Duration> {
        let Ok(archiving) = self.archiving() else { return holds.then_some(Duration::ZERO) };
        let mut shortages = lock(&archiving.shortages);
        if !holds {
            shortages.remove(&shortage);
            return None;
        }
        Some(shortages.entry(shortage).or_insert_with(Instant::now).elapsed())
    }

    /// Finished runs are removed only once a mover has had its chance to take them. `None` while it has.
    pub(crate) async fn remedy_in_redis(&self, partition: Partition, lasted: Duration) -> Result<Option<Remedy>> {
        if !self.has_archive() {
            return Ok(Some(Remedy::Purge));
        }
        let has_trouble = redis::cmd("HEXISTS").with((Scope::Partition(partition).key("mover"), "trouble"));
        Ok(match self.0.reads.read(has_trouble).await? {
            true => (lasted >= PATIENCE_IN_TROUBLE).then_some(Remedy::Purge),
            false => (lasted >= PATIENCE_WITH_MOVER).then_some(Remedy::Leftovers),
        })
    }

    /// Removes some of these triggers' finished runs. Says whether they have more.
    pub(crate) async fn purge(&self, ids: &[TriggerId], remedy: Remedy) -> Result<bool> {
        let remedy = match remedy {
            Remedy::Purge => "purge",
            Remedy::Leftovers => "leftovers",
            Remedy::Thin => "thin",
        };
        let sweep =
            |id: TriggerId| script::SWEEP.call(Scope::Trigger(id)).with((id.to_string(), self.has_archive(), remedy));
        let purges = ids.iter().map(|id| (*id, sweep(*id)));
        Ok(self
            .write_to_triggers::<bool>(purges.collect())
            .await
            .into_iter()
            .collect::<Result<Vec<_>>>()?
            .contains(&true))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_share_spares_small_triggers_until_the_room_is_gone() {
        let at = |used_bytes| Memory {
            used_bytes,
            max_bytes: 1000,
            largest_bytes: 700,
            partition_count: 1,
            ..Memory::default()
        };
        assert_eq!([799, 800, 850, 890, 900].map(|used| at(used).share()), [350, 350, 175, 35, 0]);
        assert_eq!([700, 799, 800].map(|used| Memory { reserved_bytes: 1, ..at(used) }.free()), [99, 0, 0]);
        assert_eq!([800, 950].map(|used| at(used).room()), [100, 0]);
        assert_eq!(Memory { used_bytes: 1 << 40, ..Memory::default() }.share(), UNLIMITED);
    }
}
