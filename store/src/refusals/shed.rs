//! Drops kept refusals when memory is short, before anything else has to give way.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tokio::sync::Mutex;

use crate::{
    Result, Store,
    capacity::memory::Memory,
    format::{
        ids::{Partition, TriggerId},
        keys::Scope,
    },
    redis::{link::With, script},
};

#[derive(Default)]
pub(crate) struct Shedding {
    /// Tasks that acted on the same reading would each drop all of the excess.
    turn: Mutex<()>,
    dropped: AtomicU64,
}

impl Store {
    /// Drops some from the trigger that has most on this partition's node, if `excess` finds bytes too many.
    /// Says whether it did.
    pub(crate) async fn shed_refusals(&self, partition: Partition, excess: impl Fn(Memory) -> u64) -> Result<bool> {
        if excess(self.memory(partition).await?) == 0 {
            return Ok(false);
        }
        let _turn = self.0.shedding.turn.lock().await;
        self.forget_memory(partition);
        let bytes = excess(self.memory(partition).await?);
        let largest = if bytes > 0 { self.most_refusing(partition).await? } else { None };
        let Some(trigger) = largest else { return Ok(false) };
        let call = script::SHED_REFUSALS.call(Scope::Trigger(trigger)).with((trigger.to_string(), bytes));
        // Like a trim, it is harmless to lose, so it waits for no replica.
        self.0.shedding.dropped.fetch_add(self.0.reads.read(call).await?, Relaxed);
        self.forget_memory(partition);
        Ok(true)
    }

    async fn most_refusing(&self, partition: Partition) -> Result<Option<TriggerId>> {
        let node = self.0.server.node(Scope::Partition(partition))?;
        let largest = |it| redis::cmd("ZRANGE").with((Scope::Partition(it).key("refusing"), -1, -1, "WITHSCORES"));
        let replies = self.0.reads.read_at(&node, self.partitions_on(&node).into_iter().map(largest)).await?;
        let sizes = replies.those_that_came::<Vec<(String, f64)>>()?.into_iter().flatten();
        sizes.max_by_key(|(_, bytes)| *bytes as u64).map(|(id, _)| TriggerId::parse(&id)).transpose()
    }

    /// How many this process has dropped so since it was last asked.
    pub fn take_shed_count(&self) -> u64 {
        self.0.shedding.dropped.swap(0, Relaxed)
    }
}
