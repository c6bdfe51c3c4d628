//! Moves events and runs to the archive, and keeps it tidy. Each step writes a pack, waits until it is durable, and
//! then has one script check that nothing has changed, record the pack, and free the memory. So a mover can be killed
//! anywhere, and two at once do no harm.

mod garbage;
mod ids;
mod returns;
mod segments;
mod shelving;
mod terms;
mod tidying;

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use futures_util::{StreamExt, stream};
use hookrun_core::{time::millis, units::KIB};
use tokio::time::sleep;

use self::{
    shelving::Cursors,
    terms::{Terms, Urge},
};
use crate::{
    Error, Result, Store,
    archive::lock,
    format::{
        ids::{Partition, TriggerId},
        keys::Scope,
    },
    redis::{link::With, script},
};

const TICKS_PER_PAUSE: u32 = 5;
const TICKS_PER_TERM: u32 = 100;
const LARGEST_PER_ROUND: isize = 16;
const TRIGGERS_AT_ONCE: usize = 8;
/// After a smaller move it pauses, or a trickle would be written event by event.
const WORTH_HURRYING_BYTES: u64 = 16 * KIB as u64;

/// One dispatcher's mover for a partition.
pub struct Mover {
    store: Store,
    partition: Partition,
    tick: Duration,
    /// The count of moves that Redis and the archive were last seen to agree on.
    agreed_moves: Option<u64>,
    /// Goes round all triggers, a few in each round.
    scan_cursor: u64,
    /// Triggers that had nothing to move under an urge, and when to look again.
    resting: HashMap<TriggerId, (Urge, Instant)>,
    cursors: HashMap<TriggerId, Cursors>,
}

/// What a look at one trigger came to.
struct Visit {
    id: TriggerId,
    terms: Terms,
    began: Instant,
    /// Its routes, if it has events in the archive and may add to them.
    routes: Vec<u16>,
    /// About how many bytes it has taken out of Redis.
    moved_bytes: u64,
}

impl Store {
    /// `None` if there is no archive.
    pub fn mover(&self, partition: Partition, tick: Duration) -> Option<Mover> {
        self.has_archive().then(|| Mover {
            store: self.clone(),
            partition,
            tick,
            agreed_moves: None,
            scan_cursor: 0,
            resting: HashMap::new(),
            cursors: HashMap::new(),
        })
    }

    /// The partition's count of moves and Redis's time, or `None` if another process is its mover.
    async fn take_mover_lease(&self, partition: Partition, term: Duration) -> Result<Option<(u64, u64)>> {
        let call = script::TAKE_MOVER_LEASE.call(Scope::Partition(partition));
        // It is harmless to lose, so it waits for no replica.
        self.0.reads.read(call.with((self.0.process_id, millis(term), self.folder()?.id))).await
    }
}

impl Mover {
    /// Does a round of work, and returns when there may be more.
    pub async fn work(&mut self) -> Result<()> {
        let (store, partition) = (self.store.clone(), self.partition);
        let term = (TICKS_PER_TERM * self.tick).clamp(Duration::from_secs(1), Duration::from_secs(10));
        let has_more = match store.take_mover_lease(partition, term).await {
            Ok(Some((moves, now_ms))) => {
                let renew = async {
                    loop {
                        sleep(term / 3).await;
                        drop(store.take_mover_lease(partition, term).await);
                    }
                };
                let has_more =
                    tokio::select! { has_more = self.round(moves, now_ms) => has_more, never = renew => never };
                self.note_trouble(has_more.as_ref().err()).await;
                has_more
            }
            Ok(None) => Ok(false),
            Err(error) => {
                self.note_trouble(Some(&error)).await;
                Err(error)
            }
        };
        match has_more {
            Ok(true) => {}
            Ok(false) => sleep(TICKS_PER_PAUSE * self.tick).await,
            Err(_) => sleep(term / 10).await,
        }
        has_more.map(drop)
    }

    /// For every dispatcher's `doctor`: an archive that is full can still be read.
    async fn note_trouble(&self, error: Option<&Error>) {
        let key = Scope::Partition(self.partition).key("mover");
        let note = match error {
            Some(error) if error.is_of_archive() => redis::cmd("HSET").with((key, "trouble", error.to_string())),
            Some(_) => return,
            None => redis::cmd("HDEL").with((key, "trouble")),
        };
        drop(self.store.0.reads.read::<()>(note).await);
    }

    /// Says whether there is more to do at once. Each kind of work has its turn whatever becomes of the others: removing
    /// garbage is the cure for a full disk.
    async fn round(&mut self, moves: u64, now_ms: u64) -> Result<bool> {
        let mut results = vec![self.collect_garbage(moves).await, self.move_some().await];
        results.push(self.store.merge_ids(self.partition, now_ms).await);
        results.push(self.store.tidy_a_segment(self.partition, now_ms).await);
        results.into_iter().try_fold(false, |has_more, result| Ok(has_more | result?))
    }

    async fn move_some(&mut self) -> Result<bool> {
        let (store, candidates) = (self.store.clone(), self.candidates().await?);
        let mut has_more = false;
        for candidates in candidates.chunks(8 * TRIGGERS_AT_ONCE) {
            let visits = store.move_events(self.partition, candidates).await?;
            let with_cursors =
                visits.into_iter().map(|visit| (self.cursors.remove(&visit.id).unwrap_or_default(), visit));
            let shelvings: Vec<_> = with_cursors.map(|(cursors, visit)| store.shelve(visit, cursors)).collect();
            let shelved: Vec<_> = stream::iter(shelvings).buffer_unordered(TRIGGERS_AT_ONCE).collect().await;
            for shelved in shelved {
                let (visit, cursors) = shelved?;
                has_more |= self.conclude(visit, cursors);
            }
        }
        Ok(has_more)
    }

    /// Says whether it is worth another visit at once.
    fn conclude(&mut self, Visit { id, terms, began, moved_bytes, .. }: Visit, cursors: Cursors) -> bool {
        let is_busy = !cursors.is_empty();
        if is_busy {
            self.cursors.insert(id, cursors);
        }
        if moved_bytes == 0 {
            // In proportion to what the look cost, so that what cannot move takes little of Redis's time.
            let rest = if terms.urge == Urge::Calm && !terms.age.is_zero() { 50 } else { 5 } * began.elapsed();
            self.resting
                .insert(id, (terms.urge, Instant::now() + if is_busy { rest } else { rest.max(terms.age / 10) }));
        }
        moved_bytes >= WORTH_HURRYING_BYTES
    }

    /// The largest triggers, those that a quota needs moved, and the next few of the rest.
    async fn candidates(&mut self) -> Result<Vec<(TriggerId, Terms)>> {
        let (store, sizes) = (&self.store, Scope::Partition(self.partition).key("sizes"));
        let (memory, archiving) = (store.memory(self.partition).await?, store.archiving()?);
        let urge = match () {
            () if memory.wants_every_move() => Urge::Desperate,
            () if memory.wants_moves() => Urge::Pressed,
            () => Urge::Calm,
        };
        let largest = redis::cmd("ZRANGE").with((&sizes, 0, LARGEST_PER_ROUND - 1, "REV"));
        let scan =
            redis::cmd("ZSCAN").with((&sizes, self.scan_cursor, "COUNT", if urge == Urge::Calm { 20 } else { 200 }));
        let mut replies = store.0.reads.read_all([largest, scan]).await;
        let largest: Vec<String> = replies.take()?;
        let (cursor, scanned): (u64, Vec<(String, f64)>) = replies.take()?;
        self.scan_cursor = cursor;

        let mut candidates: Vec<_> = lock(&archiving.urgent)
            .extract_if(.., |id| id.partition() == self.partition)
            .map(|id| (id, Urge::Desperate))
            .collect();
        for id in largest.iter().chain(scanned.iter().map(|(id, _)| id)) {
            let id = TriggerId::parse(id)?;
            if candidates.iter().all(|(known, _)| *known != id) {
                candidates.push((id, urge));
            }
        }
        self.resting.retain(|_, (_, until)| *until > Instant::now());
        candidates.retain(|(id, urge)| self.resting.get(id).is_none_or(|(rested_under, _)| urge > rested_under));
        Ok(candidates.into_iter().map(|(id, urge)| (id, Terms::of(urge, archiving.settings.after))).collect())
    }
}
