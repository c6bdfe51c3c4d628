//! Stores refused requests, at a pace and in an amount of memory that no flood can raise.

mod flood;

use std::{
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

use self::flood::Gate;
use crate::{
    batch::{Batcher, Work},
    body::MemoryBudget,
    storage::Unavailable,
};

/// What a request weighs beside its body: its head, and what its script costs Redis.
const BASE_WEIGHT: usize = 16 * KIB;
/// The longest that a shutdown waits for writes.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Refusals {
    /// For bodies that are read only to be kept, so that they take none of their trigger's share.
    pub memory: MemoryBudget,
    shared: Arc<Shared>,
    writing: TaskTracker,
}

struct Shared {
    writes: Batcher<Partition, RefusalWriter>,
    gate: Mutex<Gate<TriggerId>>,
    started: Instant,
    kept: Counter,
    dropped: Family<Labels<1>, Counter>,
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
            gate: Mutex::new(Gate::new()),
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

    /// `None` in a flood, first for the address that has most waiting.
    pub fn reserve(&self, trigger: TriggerId, client: IpAddr, body_size: usize) -> Option<Place> {
        let (holder, weight) = ((trigger, holder(client)), BASE_WEIGHT + body_size);
        let is_admitted = self.shared.gate().admit(holder, weight);
        is_admitted.then(|| Place { shared: self.shared.clone(), holder, weight })
    }

    /// For one that got no place.
    pub fn count_flooded(&self) {
        self.shared.count_dropped("flood", 1);
    }

    /// Outside a flood it waits for the write, so that whoever reads the reply can readmit the request.
    pub async fn keep(&self, place: Place, refusal: SealedRefusal) -> std::result::Result<(), Unavailable> {
        let started = self.shared.started;
        let turn = self.shared.gate().take_turn(place.weight, started.elapsed());
        let write = self.writing.spawn(async move {
            if let Some(turn) = turn {
                sleep_until(started + turn).await;
            }
            place.shared.write(refusal).await;
        });
        if turn.is_none() { write.await.map_err(|_| Unavailable) } else { Ok(()) }
    }

    /// Writes what is still waiting.
    pub async fn finish(&self) {
        self.writing.close();
        let _ = timeout(PATIENCE, self.writing.wait()).await;
    }
}

impl Shared {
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

    fn gate(&self) -> MutexGuard<'_, Gate<TriggerId>> {
        self.gate.lock().expect("nothing panics under this lock")
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.shared.gate().release(self.holder, self.weight);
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
