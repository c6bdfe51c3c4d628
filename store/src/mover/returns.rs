//! Brings shelves back as their timers fall due: ahead of leases, at the end of a wait, and for retention.
//! Every dispatcher does it, apart from its mover, so that no lease waits for a pack to be written.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use tokio::time::timeout;

use crate::{
    Result, Store,
    format::{
        ids::{Partition, TriggerId},
        keys::Scope,
    },
    queue::shelves::{Cause, Shelf, ShelfRow},
    redis::{link::With, script},
};

const TIMERS_PER_ROUND: usize = 32;
const TIMERS_AT_ONCE: usize = 4;

impl Store {
    /// Does what is due, and returns when more may be.
    pub async fn return_shelves(&self, partition: Partition, tick: Duration) -> Result<()> {
        let (alert, has_more) = (&self.archiving()?.alerts[usize::from(partition.0)], self.return_due(partition).await);
        if !matches!(has_more, Ok(true)) {
            drop(timeout(tick, alert.notified()).await);
        }
        has_more.map(drop)
    }

    async fn return_due(&self, partition: Partition) -> Result<bool> {
        self.folder()?;
        let due = script::DUE_RETURNS.call(Scope::Partition(partition)).with(TIMERS_PER_ROUND);
        let timers: Vec<String> = self.0.reads.read(due).await?;
        let returns: Vec<_> = timers.iter().map(|timer| self.return_for(timer)).collect();
        stream::iter(returns).buffer_unordered(TIMERS_AT_ONCE).try_collect::<()>().await?;
        Ok(timers.len() == TIMERS_PER_ROUND)
    }

    async fn return_for(&self, timer: &str) -> Result<()> {
        let id = TriggerId::parse(timer.split(':').next().unwrap_or_default())?;
        let (scope, is_tight) = (Scope::Trigger(id), self.memory(id.partition()).await?.is_tight());
        let rows: Vec<ShelfRow> = self.0.reads.read(script::CLAIM_RETURN.call(scope).with((timer, is_tight))).await?;
        let shelves: Vec<_> = rows.into_iter().map(|row| Shelf::of(id, row)).collect();
        let contents = try_join_all(shelves.iter().map(|shelf| self.contents_of(shelf))).await?;
        for (number, (shelf, contents)) in shelves.iter().zip(contents).enumerate() {
            let cause = match number {
                _ if !timer.ends_with(":ahead") => Cause::Work,
                0 => Cause::Ahead,
                _ => Cause::MoreAhead,
            };
            self.bring_back(shelf, &contents, cause).await?;
        }
        Ok(())
    }
}
