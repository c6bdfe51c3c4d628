//! What changes about a trigger without a new revision.

use std::{collections::HashMap, time::Duration};

use hookrun_core::names::TriggerName;
use hookrun_proto::v1::RunCounts;

use crate::{Result, Store, ids::TriggerId, keys::Scope, link::With, script};

/// Bounds the time for which one pipeline keeps Redis busy.
pub(crate) const TRIGGERS_PER_READ: usize = 200;
const OLDEST_WAIT: &str = "oldest_wait_ms";

#[derive(Debug, Default)]
pub struct TriggerFigures(pub(crate) HashMap<String, u64>);

impl TriggerFigures {
    pub fn runs(&self) -> RunCounts {
        RunCounts {
            queued: self.get("queued"),
            running: self.get("running"),
            retrying: self.get("retrying"),
            succeeded: self.get("succeeded"),
            failed: self.get("failed"),
            cancelled: self.get("cancelled"),
            filtered: self.get("filtered"),
            suspended: self.get("suspended"),
        }
    }

    /// Makes these the figures of both triggers together.
    pub fn add(&mut self, other: &Self) {
        for (name, figure) in &other.0 {
            let sum = self.0.entry(name.clone()).or_default();
            *sum = if name == OLDEST_WAIT { *figure.max(sum) } else { *sum + figure };
        }
    }

    pub fn bytes(&self) -> u64 {
        self.get("bytes")
    }

    /// The age of the oldest queued run.
    pub fn oldest_wait(&self) -> Option<Duration> {
        (self.get("queued") > 0).then(|| Duration::from_millis(self.get(OLDEST_WAIT)))
    }

    /// Zero if no delivery has used the credential.
    pub fn last_use_ms(&self, serial: u32) -> u64 {
        self.get(&format!("used:{serial}"))
    }

    fn get(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }
}

pub struct TriggerLoad {
    pub name: TriggerName,
    pub queue: String,
    pub is_paused: bool,
    pub figures: TriggerFigures,
}

type LoadReply = Option<(String, String, String, bool, HashMap<String, u64>)>;

impl Store {
    /// Every trigger that has ever had a run, in no order.
    pub(crate) async fn triggers_with_runs(&self) -> Result<Vec<TriggerId>> {
        let mut ids = Vec::new();
        for partition in self.partitions() {
            let (recent, mut cursor) = (Scope::Partition(partition).key("recent"), 0u64);
            loop {
                let (next, members): (u64, Vec<String>) =
                    self.0.reads.read(redis::cmd("ZSCAN").with((&recent, cursor, "COUNT", 1000))).await?;
                for id in members.iter().step_by(2) {
                    ids.push(TriggerId::parse(id)?);
                }
                cursor = next;
                if cursor == 0 {
                    break;
                }
            }
        }
        ids.sort();
        ids.dedup();
        Ok(ids)
    }

    pub async fn trigger_loads(&self) -> Result<Vec<TriggerLoad>> {
        let mut loads = Vec::new();
        for ids in self.triggers_with_runs().await?.chunks(TRIGGERS_PER_READ) {
            let mut replies =
                self.0.reads.read_all(ids.iter().map(|id| script::READ_FIGURES.call(Scope::Trigger(*id)))).await;
            for _ in ids {
                loads.extend(replies.take::<LoadReply>()?.map(|(namespace, name, queue, is_paused, figures)| {
                    TriggerLoad {
                        name: TriggerName { namespace, name },
                        queue,
                        is_paused,
                        figures: TriggerFigures(figures),
                    }
                }));
            }
        }
        Ok(loads)
    }
}
