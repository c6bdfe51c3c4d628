//! Stores refused requests, at a pace and in an amount of memory that no flood can raise.

use std::{
    collections::HashMap,
    hash::Hash,
    net::IpAddr,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use hookrun_core::{
    readmission::holder,
    units::{KIB, MIB},
};
use hookrun_service::metrics::{Counter, Family, Labels, Metrics};
use hookrun_store::{KeepOutcome, Partition, RefusalWriter, Result, SealedRefusal, Store, TriggerId};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::task::TaskTracker;

use crate::{
    batch::{Batcher, Work},
    body::MemoryBudget,
};

/// What a request weighs beside its body: its head, and what its script costs Redis.
const BASE_WEIGHT: usize = 16 * KIB;
const MAX_WAITING_WEIGHT: usize = 48 * MIB;
/// About 2,000 small requests, and a tenth of Redis's time.
const WEIGHT_PER_SECOND: usize = 32 * MIB;
/// So much of that pace can be saved up.
const BURST: Duration = Duration::from_secs(2);
/// In a flood, writes start together at such steps, so that they cost few fsyncs.
const STEP_MS: u64 = 50;
/// The longest that a reply or a shutdown waits for a write.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Refusals {
    /// For bodies that are read only to be kept, so that they take none of their trigger's share.
    pub memory: MemoryBudget,
    shared: Arc<Shared>,
    writing: TaskTracker,
}

struct Shared {
    writes: Batcher<Partition, RefusalWriter>,
    waiting: Mutex<Waiting>,
    started: Instant,
    kept: Counter,
    dropped: Family<Labels<1>, Counter>,
}

/// Weights of the requests that have yet to be written.
#[derive(Default)]
struct Waiting {
    total: usize,
    by_trigger: HashMap<TriggerId, usize>,
    by_holder: HashMap<(TriggerId, IpAddr), usize>,
    /// When the pace allows the next write, counted from `BURST` before the start.
    next: Duration,
}

/// Room for one request, until it is dropped.
pub struct Place {
    shared: Arc<Shared>,
    holder: (TriggerId, IpAddr),
    weight: usize,
}

impl Refusals {
    pub fn start(store: &Store, metrics: &Metrics) -> Self {
        let shared = Arc::new(Shared {
            writes: Batcher::new(store, |store, partition| store.refusal_writer(partition)),
            waiting: Mutex::default(),
            started: Instant::now(),
            kept: metrics.add("refusals_kept", "Refused requests that were stored for a readmit", Counter::default()),
            dropped: metrics.add("refusals_dropped", "Refused requests lost for lack of room", Family::default()),
        });
        for cause in ["flood", "size", "unavailable"] {
            shared.count_dropped(cause, 0);
        }
        let (store, counted) = (store.clone(), shared.clone());
        metrics.before_scrape(move || {
            counted.count_dropped("memory", store.take_shed_count());
            async {}
        });
        Self { memory: MemoryBudget::for_refusals(), shared, writing: TaskTracker::new() }
    }

    /// `None` in a flood, first for the address that has most waiting. Each address, and each trigger, leaves as much
    /// free as it takes.
    pub fn reserve(&self, trigger: TriggerId, client: IpAddr, body_size: usize) -> Option<Place> {
        let (holder, weight, mut waiting) = ((trigger, holder(client)), BASE_WEIGHT + body_size, self.shared.waiting());
        let held = waiting.by_trigger.get(&trigger).unwrap_or(&0) + waiting.by_holder.get(&holder).unwrap_or(&0);
        if waiting.total + weight.max(held) > MAX_WAITING_WEIGHT {
            return None;
        }
        waiting.total += weight;
        *waiting.by_trigger.entry(trigger).or_default() += weight;
        *waiting.by_holder.entry(holder).or_default() += weight;
        Some(Place { shared: self.shared.clone(), holder, weight })
    }

    /// For one that got no place.
    pub fn count_flooded(&self) {
        self.shared.count_dropped("flood", 1);
    }

    /// Outside a flood it waits for the write, so that whoever reads the reply can readmit the request.
    pub async fn keep(&self, place: Place, refusal: SealedRefusal) {
        let turn = self.shared.take_turn(place.weight);
        let write = self.writing.spawn(async move {
            if let Some(turn) = turn {
                sleep_until(turn).await;
            }
            place.shared.write(refusal).await;
        });
        if turn.is_none() {
            let _ = timeout(PATIENCE, write).await;
        }
    }

    /// Writes what is still waiting.
    pub async fn finish(&self) {
        self.writing.close();
        let _ = timeout(PATIENCE, self.writing.wait()).await;
    }
}

impl Shared {
    /// `None` if it may be written at once.
    fn take_turn(&self, weight: usize) -> Option<Instant> {
        let (now, mut waiting) = (self.started.elapsed(), self.waiting());
        let turn = waiting.next.max(now);
        waiting.next = turn + Duration::from_secs_f64(weight as f64 / WEIGHT_PER_SECOND as f64);
        let due = turn.checked_sub(BURST).filter(|due| *due > now)?;
        Some(self.started + Duration::from_millis((due.as_millis() as u64).next_multiple_of(STEP_MS)))
    }

    async fn write(&self, refusal: SealedRefusal) {
        match self.writes.ask(refusal.id().trigger().partition(), refusal).await {
            Some(KeepOutcome::Kept(dropped)) => {
                self.kept.inc();
                self.count_dropped("size", dropped);
            }
            Some(KeepOutcome::Needless) => {}
            Some(KeepOutcome::TooLarge) => self.count_dropped("size", 1),
            Some(KeepOutcome::NoMemory) => self.count_dropped("memory", 1),
            None => self.count_dropped("unavailable", 1),
        }
    }

    fn count_dropped(&self, cause: &'static str, count: u64) {
        self.dropped.get_or_create(&[("cause", cause)]).inc_by(count);
    }

    fn waiting(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().expect("nothing panics under this lock")
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut waiting = self.shared.waiting();
        waiting.total -= self.weight;
        subtract(&mut waiting.by_trigger, self.holder.0, self.weight);
        subtract(&mut waiting.by_holder, self.holder, self.weight);
    }
}

fn subtract<K: Eq + Hash>(weights: &mut HashMap<K, usize>, key: K, weight: usize) {
    if let Some(held @ 1..) = weights.remove(&key).map(|held| held - weight) {
        weights.insert(key, held);
    }
}

impl Work for RefusalWriter {
    type Question = SealedRefusal;
    type Answer = KeepOutcome;
    const PURPOSE: &str = "keep a refused request";
    const FULL_WEIGHT: usize = MIB;

    fn weight(refusal: &SealedRefusal) -> usize {
        BASE_WEIGHT + refusal.size()
    }

    async fn run(&self, batch: &[SealedRefusal]) -> Result<Vec<Result<KeepOutcome>>> {
        self.keep(batch).await
    }
}
