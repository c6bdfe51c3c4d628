//! Lists runs newest first, merging the streams of many triggers.

use std::cmp::Reverse;

use futures_util::future::try_join_all;
use hookrun_core::{keyword::Keyword, names::TriggerName};
use hookrun_proto::v1::RunState;

use crate::{
    Result, Store,
    ids::{Partition, RunId, TriggerId},
    keys::Scope,
    link::With,
    runs::{Row, StoredRun},
    script,
};

/// Past every position, and still exact in Lua.
const END_OF_TIME: u64 = 1 << 53;
const TRIGGERS_AT_ONCE: usize = 32;

#[derive(Debug, Default)]
pub struct RunQuery {
    /// `None` is every one.
    pub namespace: Option<String>,
    pub trigger: Option<TriggerId>,
    pub state: Option<RunState>,
    /// Only runs that arrived before this one.
    pub before: Option<RunId>,
}

/// The newest matching runs found so far.
struct Page {
    runs: Vec<StoredRun>,
    size: usize,
}

impl Page {
    /// No run at an earlier position can still make the page.
    fn floor(&self) -> u64 {
        self.runs.get(self.size - 1).map_or(0, |run| run.id.position)
    }

    fn merge(&mut self, runs: impl IntoIterator<Item = StoredRun>) {
        self.runs.extend(runs);
        self.runs.sort_by_key(|run| Reverse(run.id));
        self.runs.dedup_by_key(|run| run.id);
        self.runs.truncate(self.size);
    }
}

impl Store {
    /// Fewer than `count` means that there are no more.
    pub async fn list_runs(&self, query: &RunQuery, count: usize) -> Result<Vec<StoredRun>> {
        let mut page = Page { runs: Vec::new(), size: count };
        match query.trigger {
            Some(trigger) => page.merge(self.list_trigger_runs(query, trigger, 0, count).await?),
            None => {
                for partition in self.partitions() {
                    self.list_partition_runs(query, partition, &mut page).await?;
                }
            }
        }
        Ok(page.runs)
    }

    /// Visits triggers by their newest run, until the rest have nothing new enough for the page.
    async fn list_partition_runs(&self, query: &RunQuery, partition: Partition, page: &mut Page) -> Result<()> {
        // By rank, not by score: a trigger that gains a run moves to the front, which can repeat one but skips none
        // of the others. The last round picks up those that moved.
        let recent = Scope::Partition(partition).key("recent");
        let newest_first = |from: usize, to: isize| redis::cmd("ZRANGE").with((&recent, from, to, "REV", "WITHSCORES"));
        let mut newest_seen = None;
        for start in (0..).step_by(TRIGGERS_AT_ONCE) {
            let batch: Vec<(String, f64)> =
                self.0.reads.read(newest_first(start, (start + TRIGGERS_AT_ONCE - 1) as isize)).await?;
            newest_seen = newest_seen.or(batch.first().map(|(_, newest)| *newest));
            let floor = page.floor();
            let triggers: Vec<_> =
                batch.into_iter().filter(|(_, newest)| *newest as u64 >= floor).map(|(id, _)| id).collect();
            self.merge_runs_of(query, &triggers, page).await?;
            if triggers.len() < TRIGGERS_AT_ONCE {
                break;
            }
        }
        let Some(newest_seen) = newest_seen else { return Ok(()) };
        let moved = redis::cmd("ZRANGE").with((&recent, format!("({newest_seen}"), "+inf", "BYSCORE"));
        for triggers in self.0.reads.read::<Vec<String>>(moved).await?.chunks(TRIGGERS_AT_ONCE) {
            self.merge_runs_of(query, triggers, page).await?;
        }
        Ok(())
    }

    async fn merge_runs_of(&self, query: &RunQuery, triggers: &[String], page: &mut Page) -> Result<()> {
        let (floor, count) = (page.floor(), page.size);
        let lists =
            triggers.iter().map(async |id| self.list_trigger_runs(query, TriggerId::parse(id)?, floor, count).await);
        page.merge(try_join_all(lists).await?.into_iter().flatten());
        Ok(())
    }

    async fn list_trigger_runs(
        &self,
        query: &RunQuery,
        id: TriggerId,
        floor: u64,
        count: usize,
    ) -> Result<Vec<StoredRun>> {
        let state = query.state.map(Keyword::keyword).unwrap_or_default();
        let mut ceiling = match query.before {
            Some(before) if id < before.trigger => before.position.min(END_OF_TIME),
            Some(before) => before.position.min(END_OF_TIME).saturating_sub(1),
            None => END_OF_TIME,
        };
        let mut runs = Vec::new();
        while runs.len() < count && ceiling > 0 {
            let call = script::LIST_RUNS.call(Scope::Trigger(id)).with((&state, ceiling, floor, count));
            let reply: Option<(String, String, Vec<Row>, u64)> = self.0.reads.read(call).await?;
            let Some((namespace, name, rows, reached)) = reply else { break };
            if query.namespace.as_ref().is_some_and(|wanted| *wanted != namespace) {
                break;
            }
            let name = TriggerName { namespace, name };
            for row in rows {
                runs.push(self.run_from_row(id, &name, row)?);
            }
            ceiling = reached.saturating_sub(1);
        }
        Ok(runs)
    }
}
