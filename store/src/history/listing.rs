//! Lists runs newest first, merging the routes of many triggers.

use std::{cmp::Reverse, ops::Range};

use hookrun_core::keyword::Keyword;
use hookrun_proto::v1::RunState;

use super::range::Pick;
use crate::{
    Result, Store,
    format::{
        ids::{RunId, TriggerId},
        keys::Scope,
    },
    queue::runs::{FoundRun, StoredRun},
    redis::link::With,
};

/// Past every position, and still exact in Lua.
pub(crate) const END_OF_TIME: u64 = 1 << 53;
const TRIGGERS_AT_ONCE: usize = 64;
/// A page that has not filled after a window of this many triggers ends early.
const MAX_VISITED: usize = 1000;
/// How many runs of one trigger a page looks at before it ends early, so that a rare event type costs no more.
const MAX_LOOKED_AT: usize = 2000;
const MAX_ROWS_PER_CALL: usize = 201;
const LEAST_ROWS_PER_CALL: usize = 8;

#[derive(Debug, Default)]
pub struct RunQuery {
    /// `None` is every one.
    pub namespace: Option<String>,
    pub trigger: Option<TriggerId>,
    pub route: Option<String>,
    pub queue: Option<String>,
    pub state: Option<RunState>,
    /// For a scan without a state: passes over most runs that are not failing.
    pub is_failing: bool,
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

    fn merge(&mut self, runs: Vec<FoundRun>, horizon: u64) {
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
            Some(trigger) => self.fill(&mut page, query, &[trigger], query.positions()).await?,
            None => self.list_across_triggers(query, &mut page).await?,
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

    /// Goes back in ever wider windows of time. The first has about as many triggers as the page has runs, so it is usually
    /// the last.
    async fn list_across_triggers(&self, query: &RunQuery, page: &mut Page) -> Result<()> {
        let (ranking, Range { start, end }) = (self.ranking_for(query).await?, query.positions());
        let mut end = query.before.map_or(end, |before| end.min(before.position + 1));
        let (mut wanted, mut is_first) = (page.size, true);
        while end > start.max(page.floor()) {
            let from = self.start_of_window(&ranking, end, wanted).await?.max(start);
            let triggers = self.triggers_from(&ranking, query, from).await?;
            for batch in triggers.chunks(TRIGGERS_AT_ONCE) {
                let floor = from.max(page.floor());
                let ids = Vec::from_iter(batch.iter().filter(|(_, newest)| *newest >= floor).map(|(id, _)| *id));
                self.fill(page, query, &ids, from..end).await?;
            }
            if triggers.len() >= MAX_VISITED && !is_first && from > start.max(page.floor()) {
                page.merge(Vec::new(), from);
            }
            (end, wanted, is_first) = (from, triggers.len().max(4 * wanted), false);
        }
        Ok(())
    }

    /// Asks each trigger for about twice its share of the page, and again those that may have more for it.
    async fn fill(&self, page: &mut Page, query: &RunQuery, ids: &[TriggerId], positions: Range<u64>) -> Result<()> {
        let Range { start, end } = positions;
        let end_of = |id| query.before.map_or(end, |it| end.min(it.position + u64::from(id <= it.trigger)));
        let (mut ranges, mut looked_at) = (Vec::from_iter(ids.iter().map(|id| (*id, start..end_of(*id)))), 0);
        loop {
            ranges.iter_mut().for_each(|(_, range)| range.start = start.max(page.floor()));
            ranges.retain(|(_, range)| !range.is_empty());
            let Some(unseen) = ranges.iter().map(|(_, range)| range.end).max() else { return Ok(()) };
            if looked_at >= MAX_LOOKED_AT {
                page.merge(Vec::new(), unseen);
                return Ok(());
            }
            let count = match query.event_type {
                Some(_) => MAX_ROWS_PER_CALL,
                None => (2 * page.size / ranges.len()).max(LEAST_ROWS_PER_CALL).max(4 * looked_at).min(page.size + 1),
            };
            let (lists, mut found) = (self.list_ranges(&ranges, query, count, Pick::Newest).await?, Vec::new());
            // A call that has run out of time gives fewer than were asked for.
            looked_at += lists.iter().map(|(runs, _)| runs.len()).fold(LEAST_ROWS_PER_CALL, usize::max).min(count);
            for ((_, range), (runs, reached)) in ranges.iter_mut().zip(lists) {
                found.extend(runs.into_iter().filter(|run| query.before.is_none_or(|before| run.id < before)));
                range.end = reached;
            }
            if let Some(wanted) = &query.event_type {
                let read = self.read_runs(found).await?.into_iter();
                let read = read.filter(|run| run.summary().event_type == *wanted || run.damage().is_some());
                found = read.map(|StoredRun { id, span, .. }| FoundRun { id, span }).collect();
            }
            page.merge(found, 0);
        }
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
