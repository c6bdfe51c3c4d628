//! Waits for a delivery's runs to end, for `respond.wait`.

use hookrun_store::{Bells, Ending, Partition, Result, RunId, Store};

use crate::batch::{Batcher, Work};

pub struct Endings {
    reads: Batcher<Partition, ReadEndings>,
    bells: Bells,
}

impl Endings {
    pub fn start(store: Store) -> Self {
        Self { reads: Batcher::new(&store, |store, _| ReadEndings(store)), bells: Bells::start(store) }
    }

    /// `run` is one of the delivery's. Goes on waiting while the store fails.
    pub async fn of(&self, run: RunId) -> Ending {
        self.bells
            .wait(run.ending_notice(), || async move { self.reads.ask(run.trigger().partition(), run).await.flatten() })
            .await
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
