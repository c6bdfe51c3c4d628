//! Lists runs newest first, merging the routes of many triggers.

use std::cmp::Reverse;

use futures_util::future::try_join_all;
use hookrun_core::keyword::Keyword;
use hookrun_proto::v1::RunState;

use crate::{
    Result, Store,
    format::{
        ids::{Partition, RunId, TriggerId},
        keys::Scope,
    },
    queue::runs::{FoundRun, StoredRun},
    redis::{lexical, link::With},
};

/// Past every position, and still exact in Lua.
pub(crate) const END_OF_TIME: u64 = 1 << 53;
const TRIGGERS_AT_ONCE: usize = 32;
const MAX_FEW_TRIGGERS: usize = 2000;
/// How many runs of one trigger a page looks at before it ends early, so that a rare event type costs no more.
const MAX_LOOKED_AT: usize = 2000;
const MAX_ROWS_PER_CALL: usize = 201;

#[derive(Debug, Default)]
pub struct RunQuery {
    /// `None` is every one.
    pub namespace: Option<String>,
    pub trigger: Option<TriggerId>,
    pub route: Option<String>,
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
    runs: Vec<FoundRun>,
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

    fn merge(&mut self, (runs, horizon): (Vec<FoundRun>, u64)) {
        self.horizon = self.horizon.max(horizon);
        self.runs.extend(runs);
        self.runs.retain(|run| run.id.position >= self.horizon);
        self.runs.sort_by_key(|run| Reverse(run.id));
        self.runs.dedup_by_key(|run| run.id);
        self.runs.truncate(self.size);
    }

    /// With the next page's `before`.
    fn finish(mut self) -> (Vec<FoundRun>, Option<RunId>) {
        let next = if self.runs.len() == self.size {
            self.runs.pop();
            self.runs.last().map(|run| run.id)
        } else {
            (self.horizon > 0).then_some(RunId {
                position: self.horizon,
                trigger: TriggerId([0; 10]),
                route: 0,
                tag: [0; 3],
            })
        };
        (self.runs, next)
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
        let (found, next) = page.finish();
        Ok(RunPage { runs: self.read_runs(found).await?, next })
    }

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
            let members: Vec<(String, String)> =
                self.scan_all("ZSCAN", &Scope::Partition(partition).key("recent"), "*").await?;
            ids.extend(members.iter().map(|(id, _)| TriggerId::parse(id)).collect::<Result<Vec<_>>>()?);
        }
        ids.sort();
        ids.dedup();
        Ok(ids)
    }

    /// Visits triggers by their newest run, until the rest have nothing new enough for the page.
    async fn list_partition_runs(&self, query: &RunQuery, partition: Partition, page: &mut Page) -> Result<()> {
        if let Some(triggers) = self.few_triggers(query, partition).await? {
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

    /// Those that have runs in a rare state, or those of a small namespace, which must not pay for looking past the rest.
    async fn few_triggers(&self, query: &RunQuery, partition: Partition) -> Result<Option<Vec<TriggerId>>> {
        let namespace = query.namespace.as_deref();
        let (key, words, place) = match (query.state.and_then(|state| holding_words(state, namespace)), namespace) {
            (Some(words), _) => ("holding", words, 2),
            (None, Some(namespace)) => ("members", namespace.into(), 1),
            (None, None) => return Ok(None),
        };
        let range = lexical::range(&Scope::Partition(partition).key(key), Some(&words), None, MAX_FEW_TRIGGERS + 1);
        let members: Vec<String> = self.0.reads.read(range).await?;
        (members.len() <= MAX_FEW_TRIGGERS).then(|| triggers_named(&members, place)).transpose()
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
    ) -> Result<(Vec<FoundRun>, u64)> {
        let floor = floor.max(position_at(query.start_ms.unwrap_or(0)));
        let after_page = query.before.map(|before| before.position + u64::from(id <= before.trigger));
        let end = [after_page, query.end_ms.map(position_at)].into_iter().flatten().fold(END_OF_TIME, u64::min);
        let per_call = if query.event_type.is_some() { MAX_ROWS_PER_CALL } else { count + 1 };

        let (mut runs, mut end, mut looked_at) = (Vec::new(), end, 0);
        while runs.len() < count && end > floor {
            if looked_at >= MAX_LOOKED_AT {
                return Ok((runs, end));
            }
            let (mut found, reached) = self.list_range(id, query, floor..end, per_call, true).await?;
            found.retain(|run| query.before.is_none_or(|before| run.id < before));
            if let Some(wanted) = &query.event_type {
                let read = self
                    .read_runs(found)
                    .await?
                    .into_iter()
                    .filter(|run| run.summary().event_type == *wanted || run.damage().is_some());
                found = read.map(|StoredRun { id, span, .. }| FoundRun { id, span }).collect();
            }
            runs.extend(found);
            (end, looked_at) = (reached, looked_at + per_call);
        }
        Ok((runs, 0))
    }
}

pub(super) fn position_at(unix_ms: u64) -> u64 {
    unix_ms.saturating_mul(1000).min(END_OF_TIME)
}

/// What the members of `holding` start with for the routes that may have runs in this state. See `routes.lua`.
pub(crate) fn holding_words(state: RunState, namespace: Option<&str>) -> Option<String> {
    let listed_as = match state {
        RunState::Succeeded | RunState::Unspecified => return None,
        RunState::Queued | RunState::Running => "unfinished".into(),
        state => state.keyword(),
    };
    Some(namespace.map_or(listed_as.clone(), |namespace| format!("{listed_as} {namespace}")))
}

/// The triggers whose ids are this word of the members, each once.
pub(crate) fn triggers_named(members: &[String], place: usize) -> Result<Vec<TriggerId>> {
    let ids = members.iter().map(|member| TriggerId::parse(member.split(' ').nth(place).unwrap_or_default()));
    let mut ids = ids.collect::<Result<Vec<_>>>()?;
    ids.dedup();
    Ok(ids)
}
