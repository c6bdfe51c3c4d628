//! What changes about a trigger without a new revision.

use std::{cmp::Reverse, collections::HashMap, time::Duration};

use hookrun_core::names::TriggerName;
use hookrun_proto::v1::{RunCounts, Traffic};

use crate::{Result, Store, ids::TriggerId, keys::Scope, link::With, script};

/// Bounds the time for which one pipeline keeps Redis busy.
pub(crate) const TRIGGERS_PER_READ: usize = 200;
const OLDEST_WAIT: &str = "oldest_wait_ms";
const READY_WAIT: &str = "ready_wait_ms";
const TRAFFIC_HOURS: u64 = 24;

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
            *sum = if [OLDEST_WAIT, READY_WAIT].contains(&&name[..]) { *figure.max(sum) } else { *sum + figure };
        }
    }

    pub fn bytes(&self) -> u64 {
        self.get("bytes")
    }

    /// The age of the oldest queued run.
    pub fn oldest_wait(&self) -> Option<Duration> {
        (self.get("queued") > 0).then(|| Duration::from_millis(self.get(OLDEST_WAIT)))
    }

    /// The age of the oldest run that waits for nothing but an executor, or zero.
    pub fn ready_wait(&self) -> Duration {
        Duration::from_millis(self.get(READY_WAIT))
    }

    /// Deliveries since the trigger was created.
    pub fn accepted(&self) -> u64 {
        self.get("accepted")
    }

    pub fn traffic(&self) -> Option<Traffic> {
        let hours = (0..TRAFFIC_HOURS).rev().map(|ago| self.get("hour").saturating_sub(ago));
        let [accepted, refused]: [Vec<u64>; 2] =
            ["accepted", "refused"].map(|kind| hours.clone().map(|hour| self.get(&format!("{kind}:{hour}"))).collect());
        accepted.iter().chain(&refused).any(|count| *count > 0).then_some(Traffic { accepted, refused })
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
    /// Those of the triggers that one of their partitions' sorted sets has, with their scores, highest first.
    pub(crate) async fn scores_of(&self, ids: &[TriggerId], key: &str) -> Result<Vec<(TriggerId, u64)>> {
        let mut scores = Vec::new();
        for ids in ids.chunk_by(|a, b| a.partition() == b.partition()).flat_map(|ids| ids.chunks(1000)) {
            let members: Vec<_> = ids.iter().map(TriggerId::to_string).collect();
            let read = redis::cmd("ZMSCORE").with(Scope::Trigger(ids[0]).key(key)).with(members);
            let found = ids.iter().zip(self.0.reads.read::<Vec<Option<f64>>>(read).await?);
            scores.extend(found.filter_map(|(id, score)| Some((*id, score? as u64))));
        }
        scores.sort_by_key(|(_, score)| Reverse(*score));
        Ok(scores)
    }

    /// Every trigger that has ever had a run, in no order.
    pub(crate) async fn triggers_with_runs(&self, namespace: Option<&str>) -> Result<Vec<TriggerId>> {
        if let Some(namespace) = namespace {
            let recent = self.scores_of(&self.triggers_of(namespace).await?, "recent").await?;
            return Ok(recent.into_iter().map(|(id, _)| id).collect());
        }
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

    pub async fn trigger_loads(&self, namespace: Option<&str>) -> Result<Vec<TriggerLoad>> {
        let mut loads = Vec::new();
        for ids in self.triggers_with_runs(namespace).await?.chunks(TRIGGERS_PER_READ) {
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
