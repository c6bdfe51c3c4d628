//! Lists runs newest first, merging the streams of many triggers.

use std::cmp::Reverse;

use futures_util::future::try_join_all;
use hookrun_core::{keyword::Keyword, names::TriggerName};
use hookrun_proto::v1::RunState;

use crate::{
    Result, Store,
    ids::{Partition, RunId, TriggerId},
    keys::Scope,
    lexical,
    link::With,
    runs::{Row, StoredRun},
    script,
};

/// Past every position, and still exact in Lua.
const END_OF_TIME: u64 = 1 << 53;
const TRIGGERS_AT_ONCE: usize = 32;
const MAX_FEW_TRIGGERS: usize = 500;
/// How many runs of one trigger a page looks at before it ends early, so that a rare event type costs no more.
const MAX_LOOKED_AT: usize = 2000;
const MAX_ROWS_PER_CALL: usize = 201;

#[derive(Debug, Default)]
pub struct RunQuery {
    /// `None` is every one.
    pub namespace: Option<String>,
    pub trigger: Option<TriggerId>,
    pub state: Option<RunState>,
    pub event_type: Option<String>,
    /// By Redis's clock, in Unix milliseconds. The start counts as inside, and the end does not.
    pub start_ms: Option<u64>,
    pub end_ms: Option<u64>,
    /// Only runs that arrived before this one.
    pub before: Option<RunId>,
}

pub struct RunPage {
    pub runs: Vec<StoredRun>,
    /// The next page's `before`, unless this is the last.
    pub next: Option<RunId>,
}

/// The newest matching runs found so far.
struct Page {
    runs: Vec<StoredRun>,
    /// One more than the page shows, which tells whether another follows.
    size: usize,
    /// Below this position some trigger has not been looked at.
    horizon: u64,
}

impl Page {
    /// No run at an earlier position can still make the page.
    fn floor(&self) -> u64 {
        self.runs.get(self.size - 1).map_or(0, |run| run.id.position).max(self.horizon)
    }

    fn merge(&mut self, (runs, horizon): (Vec<StoredRun>, u64)) {
        self.horizon = self.horizon.max(horizon);
        self.runs.extend(runs);
        self.runs.retain(|run| run.id.position >= self.horizon);
        self.runs.sort_by_key(|run| Reverse(run.id));
        self.runs.dedup_by_key(|run| run.id);
        self.runs.truncate(self.size);
    }

    fn finish(mut self) -> RunPage {
        let next = if self.runs.len() == self.size {
            self.runs.pop();
            self.runs.last().map(|run| run.id)
        } else {
            (self.horizon > 0).then_some(RunId { position: self.horizon, trigger: TriggerId([0; 10]), tag: [0; 3] })
        };
        RunPage { runs: self.runs, next }
    }
}

impl Store {
    pub async fn list_runs(&self, query: &RunQuery, count: usize) -> Result<RunPage> {
        let mut page = Page { runs: Vec::new(), size: count + 1, horizon: 0 };
        match query.trigger {
            Some(trigger) => page.merge(self.list_trigger_runs(query, trigger, 0, page.size).await?),
            None => {
                for partition in self.partitions() {
                    self.list_partition_runs(query, partition, &mut page).await?;
                }
            }
        }
        Ok(page.finish())
    }

    /// Visits triggers by their newest run, until the rest have nothing new enough for the page.
    async fn list_partition_runs(&self, query: &RunQuery, partition: Partition, page: &mut Page) -> Result<()> {
        if let Some(triggers) = self.few_triggers(query.namespace.as_deref(), partition).await? {
            for batch in self.scores_of(&triggers, "recent").await?.chunks(TRIGGERS_AT_ONCE) {
                let ids = batch.iter().filter(|(_, newest)| *newest >= page.floor()).map(|(id, _)| id.to_string());
                self.merge_runs_of(query, &ids.collect::<Vec<_>>(), page).await?;
            }
            return Ok(());
        }
        // By rank, not by score: a trigger that gains a run moves to the front, which can repeat one but skips none
        // of the others. The last round picks up those that moved.
        let recent = Scope::Partition(partition).key("recent");
        let newest_first = |from: usize, to: isize| redis::cmd("ZRANGE").with((&recent, from, to, "REV", "WITHSCORES"));
        let mut newest_seen = None;
        for start in (0..).step_by(TRIGGERS_AT_ONCE) {
            let batch: Vec<(String, f64)> =
                self.0.reads.read(newest_first(start, (start + TRIGGERS_AT_ONCE - 1) as isize)).await?;
            newest_seen = newest_seen.or(batch.first().map(|(_, newest)| *newest));
            let floor = page.floor().max(position_at(query.start_ms.unwrap_or(0)));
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

    /// Those of a small namespace, which must not pay for looking past the triggers of all the others.
    async fn few_triggers(&self, namespace: Option<&str>, partition: Partition) -> Result<Option<Vec<TriggerId>>> {
        let Some(namespace) = namespace else { return Ok(None) };
        let range =
            lexical::range(&Scope::Partition(partition).key("members"), Some(namespace), None, MAX_FEW_TRIGGERS + 1);
        let members: Vec<String> = self.0.reads.read(range).await?;
        let ids = members.iter().map(|member| TriggerId::parse(lexical::last_word(member)));
        (members.len() <= MAX_FEW_TRIGGERS).then(|| ids.collect()).transpose()
    }

    async fn merge_runs_of(&self, query: &RunQuery, triggers: &[String], page: &mut Page) -> Result<()> {
        let (floor, count) = (page.floor(), page.size);
        let lists =
            triggers.iter().map(async |id| self.list_trigger_runs(query, TriggerId::parse(id)?, floor, count).await);
        try_join_all(lists).await?.into_iter().for_each(|list| page.merge(list));
        Ok(())
    }

    /// The runs, and the position at which it gave up looking, or zero.
    async fn list_trigger_runs(
        &self,
        query: &RunQuery,
        id: TriggerId,
        floor: u64,
        count: usize,
    ) -> Result<(Vec<StoredRun>, u64)> {
        let state = query.state.map(Keyword::keyword).unwrap_or_default();
        let floor = floor.max(position_at(query.start_ms.unwrap_or(0)));
        let after_page = query.before.map(|before| before.position + u64::from(id < before.trigger));
        let end = [after_page, query.end_ms.map(position_at)].into_iter().flatten().fold(END_OF_TIME, u64::min);
        let per_call = if query.event_type.is_some() { MAX_ROWS_PER_CALL } else { count };

        let (mut runs, mut end, mut looked_at) = (Vec::new(), end, 0);
        while runs.len() < count && end > floor {
            if looked_at >= MAX_LOOKED_AT {
                return Ok((runs, end));
            }
            let call = script::LIST_RUNS.call(Scope::Trigger(id)).with((&state, end - 1, floor, per_call));
            let reply: Option<(String, String, Vec<Row>, u64)> = self.0.reads.read(call).await?;
            let Some((namespace, name, rows, reached)) = reply else { break };
            if query.namespace.as_ref().is_some_and(|wanted| *wanted != namespace) {
                break;
            }
            let name = TriggerName { namespace, name };
            for row in rows {
                let run = self.run_from_row(id, &name, row)?;
                runs.extend(query.event_type.as_ref().is_none_or(|it| *it == run.summary().event_type).then_some(run));
            }
            (end, looked_at) = (reached, looked_at + per_call);
        }
        Ok((runs, 0))
    }
}

fn position_at(unix_ms: u64) -> u64 {
    unix_ms.saturating_mul(1000).min(END_OF_TIME)
}
