//! Joins the updates of many routes into one write. Those that come while it is in flight form the next.

use std::{collections::BTreeMap, sync::Mutex};

use hookrun_store::{LeaseAction, LeaseOutcome, LeaseToken, Partition, Result, Store};
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

const REQUESTS_PER_WRITE: usize = 256;

pub type Updates = Vec<(LeaseToken, LeaseAction)>;
type Request = (Updates, oneshot::Sender<(Updates, Result<Vec<LeaseOutcome>>)>);

/// Each partition has a writer of its own, so that a shard that is down holds up no other. Its queue is bounded by the
/// room for attempts, since whoever asks waits for the answer.
#[derive(Default)]
pub struct Settler(Mutex<BTreeMap<Partition, Writer>>);

struct Writer {
    requests: mpsc::UnboundedSender<Request>,
    _task: AbortOnDropHandle<()>,
}

impl Settler {
    /// The updates come back with their outcomes.
    pub async fn update(
        &self,
        store: &Store,
        partition: Partition,
        updates: Updates,
    ) -> (Updates, Result<Vec<LeaseOutcome>>) {
        let (answer, answered) = oneshot::channel();
        let start = || {
            let (requests, asked) = mpsc::unbounded_channel();
            Writer { requests, _task: AbortOnDropHandle::new(tokio::spawn(write(store.clone(), asked))) }
        };
        let writers = || self.0.lock().expect("nothing panics under this lock");
        let _ = writers().entry(partition).or_insert_with(start).requests.send((updates, answer));
        answered.await.expect("a writer answers all that it is asked")
    }
}

async fn write(store: Store, mut requests: mpsc::UnboundedReceiver<Request>) {
    let mut batch = Vec::new();
    while requests.recv_many(&mut batch, REQUESTS_PER_WRITE).await > 0 {
        let counts: Vec<_> = batch.iter().map(|(updates, _)| updates.len()).collect();
        let updates: Updates = batch.iter_mut().flat_map(|(updates, _)| updates.drain(..)).collect();
        let mut outcomes = store.update_leases(None, &updates).await.map(Vec::into_iter);
        let mut updates = updates.into_iter();
        for ((mut own, answer), count) in batch.drain(..).zip(counts) {
            own.extend(updates.by_ref().take(count));
            let _ = answer.send((own, outcomes.as_mut().map(|all| all.take(count).collect()).map_err(|it| it.clone())));
        }
    }
}
