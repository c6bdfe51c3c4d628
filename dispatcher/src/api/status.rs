//! The server at a glance.

use std::{cmp::Reverse, collections::BTreeMap};

use hookrun_core::time::api_duration;
use hookrun_proto::v1::{Backlog, QueueStatus, ServerStatus, TriggerStatus};
use hookrun_store::TriggerFigures;

use super::{Api, ApiError};

const LARGEST_TRIGGERS: usize = 10;

impl Api {
    pub(super) async fn status(&self, namespace: Option<&str>) -> Result<ServerStatus, ApiError> {
        let store = self.store();
        let (mut loads, subscribers, memory) =
            tokio::try_join!(store.trigger_loads(namespace), store.subscribers(), store.fullest_memory())?;
        loads.retain(|load| load.figures.bytes() > 0);

        let mut queues: BTreeMap<String, (TriggerFigures, u32)> = BTreeMap::new();
        for load in &loads {
            queues.entry(load.queue.clone()).or_default().0.add(&load.figures);
        }
        for group in subscribers.into_iter().filter(|group| group.serve(namespace)) {
            queues.entry(group.queue).or_default().1 += group.count;
        }
        let queues = queues.into_iter().map(|(queue, (sum, executors))| QueueStatus {
            queue,
            backlog: backlog(&sum),
            executors,
        });

        loads.sort_by_key(|load| Reverse(load.figures.bytes()));
        let largest = loads.into_iter().take(LARGEST_TRIGGERS).map(|load| TriggerStatus {
            trigger: load.name.to_string(),
            backlog: backlog(&load.figures),
            queue: load.queue,
            paused: load.is_paused,
        });
        let memory = if self.grant().namespace.is_none() { memory } else { Default::default() };
        Ok(ServerStatus {
            queues: queues.collect(),
            largest_triggers: largest.collect(),
            redis_used_bytes: memory.used_bytes,
            redis_max_bytes: memory.max_bytes,
        })
    }
}

fn backlog(figures: &TriggerFigures) -> Option<Backlog> {
    Some(Backlog {
        runs: Some(figures.runs()),
        bytes: figures.bytes(),
        oldest_wait: figures.oldest_wait().map(api_duration),
    })
}
