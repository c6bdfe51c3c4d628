//! Group commit: questions that arrive while Redis is busy form the next batch. There is no timer.

use std::{collections::HashMap, hash::Hash, sync::RwLock};

use hookrun_service::logging::ThrottledLog;
use hookrun_store::{Result, Store};
use tokio::sync::{mpsc, oneshot};

const MAX_WAITING: usize = 4096;

pub trait Work: Send + Sync + 'static {
    type Question: Send + Sync + 'static;
    type Answer: Send + 'static;

    /// Completes "cannot …" in the log.
    const PURPOSE: &str;
    /// A batch takes no more questions once it weighs this much.
    const FULL_WEIGHT: usize = 256;

    fn weight(_question: &Self::Question) -> usize {
        1
    }

    fn run(&self, batch: &[Self::Question]) -> impl Future<Output = Result<Vec<Result<Self::Answer>>>> + Send;
}

type Asked<W> = (<W as Work>::Question, oneshot::Sender<<W as Work>::Answer>);

/// Keeps a series of batches for each lane, so that a shard that hangs holds up no other. Its tasks end when it is dropped.
pub struct Batcher<Lane, W: Work> {
    store: Store,
    start_work: fn(Store, Lane) -> W,
    lanes: RwLock<HashMap<Lane, mpsc::Sender<Asked<W>>>>,
}

impl<Lane: Copy + Eq + Hash, W: Work> Batcher<Lane, W> {
    pub fn new(store: &Store, start_work: fn(Store, Lane) -> W) -> Self {
        Self { store: store.clone(), start_work, lanes: RwLock::default() }
    }

    /// `None` if the store failed, which has been logged.
    pub async fn ask(&self, lane: Lane, question: W::Question) -> Option<W::Answer> {
        let (sender, answer) = oneshot::channel();
        self.lane(lane).send((question, sender)).await.ok()?;
        answer.await.ok()
    }

    fn lane(&self, lane: Lane) -> mpsc::Sender<Asked<W>> {
        let known = self.lanes.read().expect("nothing panics under this lock").get(&lane).cloned();
        let start = || {
            let (sender, receiver) = mpsc::channel(MAX_WAITING);
            tokio::spawn(run_batches((self.start_work)(self.store.clone(), lane), receiver));
            sender
        };
        let add =
            || self.lanes.write().expect("nothing panics under this lock").entry(lane).or_insert_with(start).clone();
        known.unwrap_or_else(add)
    }
}

async fn run_batches<W: Work>(work: W, mut waiting: mpsc::Receiver<Asked<W>>) {
    let log = ThrottledLog::new();
    while let Some(first) = waiting.recv().await {
        let (mut questions, mut askers, mut weight) = (Vec::new(), Vec::new(), 0);
        let mut next = Some(first);
        while let Some((question, asker)) = next {
            // A request that has been answered 503 meanwhile must not be stored after all.
            if !asker.is_closed() {
                weight += W::weight(&question);
                questions.push(question);
                askers.push(asker);
            }
            next = if weight < W::FULL_WEIGHT { waiting.try_recv().ok() } else { None };
        }
        let answers = work.run(&questions).await.inspect_err(|error| log.error(W::PURPOSE, error)).unwrap_or_default();
        for (answer, asker) in answers.into_iter().zip(askers) {
            match answer {
                Ok(answer) => drop(asker.send(answer)),
                Err(error) => log.error(W::PURPOSE, &error),
            }
        }
    }
}
