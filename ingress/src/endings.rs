//! Waits for a delivery's runs to end, for `respond.wait`.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use hookrun_store::{Channel, Ending, Result, RunId, Store};
use tokio::{sync::watch, time::timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::batch::{Batcher, Work};

/// In case a notice was missed.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub struct Endings {
    reads: Batcher<ReadEndings>,
    bells: Arc<Bells>,
    _listener: AbortOnDropHandle<std::convert::Infallible>,
}

/// By the notice that rings each.
#[derive(Default)]
struct Bells(Mutex<HashMap<String, watch::Sender<()>>>);

impl Bells {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, watch::Sender<()>>> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

struct Waiter<'a> {
    bells: &'a Bells,
    notice: String,
    bell: Option<watch::Receiver<()>>,
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let mut bells = self.bells.lock();
        self.bell = None;
        if bells.get(&self.notice).is_some_and(watch::Sender::is_closed) {
            bells.remove(&self.notice);
        }
    }
}

impl Endings {
    pub fn start(store: Store) -> Self {
        let (reads, bells) = (Batcher::start(ReadEndings(store.clone())), Arc::<Bells>::default());
        let rung = bells.clone();
        let ring = move |notice: &str| rung.lock().get(notice).into_iter().for_each(|bell| bell.send_replace(()));
        let listener = tokio::spawn(async move { store.listen(Channel::Ended, ring).await });
        Self { reads, bells, _listener: AbortOnDropHandle::new(listener) }
    }

    /// `run` is one of the delivery's. Goes on waiting while the store fails.
    pub async fn of(&self, run: RunId) -> Ending {
        let notice = run.ending_notice();
        let bell = self.bells.lock().entry(notice.clone()).or_default().subscribe();
        let mut waiter = Waiter { bells: &self.bells, notice, bell: None };
        let bell = waiter.bell.insert(bell);
        loop {
            match self.reads.ask(run).await.flatten() {
                Some(ending) => return ending,
                None => drop(timeout(POLL_INTERVAL, bell.changed()).await),
            }
        }
    }
}

struct ReadEndings(Store);

impl Work for ReadEndings {
    type Question = RunId;
    type Answer = Option<Ending>;
    const PURPOSE: &str = "read how a run ended";

    async fn run(&self, batch: &[RunId]) -> Result<Vec<Result<Option<Ending>>>> {
        self.0.endings(batch).await
    }
}
