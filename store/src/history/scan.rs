//! Goes through all the runs of a trigger, thousands at a time, and reads as little of each as it can.

use std::{
    collections::{HashMap, VecDeque},
    ops::Range,
    sync::{Arc, LazyLock},
};

use hookrun_proto::v1::RunState;
use memchr::memmem::Finder;
use tokio_util::task::AbortOnDropHandle;

use super::listing::{END_OF_TIME, RunQuery, holding_words, position_at, triggers_named};
use crate::{
    Error, Result, Store,
    format::{
        frame::Frame,
        ids::{RunId, TriggerId},
        keys::Scope,
    },
    queue::runs::{FoundRun, Row, Span, StoredRun},
    redis::{link::With, script},
};

/// A call takes Redis a few milliseconds for this many spans, however many runs they have.
const SPANS_PER_CALL: usize = 256;
const MAX_RUNS_PER_CALL: usize = 8192;
/// Bounds the memory of reading a stretch, since a frame can have 256 KiB.
pub(super) const FRAMES_PER_STRETCH: usize = 32;
/// Each can have a hundred errors.
const WHOLE_RUNS_PER_CALL: usize = 64;

static COMPRESSED: LazyLock<Finder> = LazyLock::new(|| Finder::new("content-encoding"));

/// The part of a trigger's log that a query covers, up to its newest run.
#[derive(Debug, Clone)]
pub struct Extent {
    pub trigger: TriggerId,
    /// Sorts extents by the names of their triggers.
    pub rank: String,
    pub positions: Range<u64>,
}

impl RunQuery {
    /// Those that its times allow.
    pub fn positions(&self) -> Range<u64> {
        self.start_ms.map_or(0, position_at)..self.end_ms.map_or(END_OF_TIME, position_at)
    }
}

/// A run whose event has yet to be read.
#[derive(Clone)]
pub struct Listed(pub(super) FoundRun);

impl Listed {
    pub fn id(&self) -> RunId {
        self.0.id
    }

    pub fn span(&self) -> &Span {
        &self.0.span
    }

    /// Set if it only stands for the runs of a pack that cannot be read.
    pub fn damage(&self) -> Option<&Error> {
        self.0.span.damage.as_ref()
    }

    pub fn shares_span_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0.span, &other.0.span)
    }
}

type Page = (Vec<FoundRun>, u64);
/// What `read_wholes.lua` returns.
type Wholes = (Vec<(usize, Row, Vec<u8>)>, Vec<usize>);

/// Lists the next range while its caller works on the last.
pub struct Scan {
    store: Store,
    query: Arc<RunQuery>,
    trigger: TriggerId,
    is_newest_first: bool,
    /// What no call has answered for yet.
    unlisted: Range<u64>,
    runs_per_call: usize,
    call: Option<AbortOnDropHandle<Result<Page>>>,
    listed: VecDeque<Listed>,
}

impl Scan {
    /// The next runs, in order: all those of some events, with few enough frames to read at once.
    pub async fn next(&mut self) -> Result<Option<Vec<Listed>>> {
        while self.listed.is_empty() {
            let Some(call) = self.call.take() else { return Ok(None) };
            self.take_page(call.await.unwrap_or(Err(Error::Timeout))?);
            self.list_ahead();
        }
        let mut frames = 0;
        let is_full = |(run, next): (&Listed, &Listed)| {
            frames += usize::from(!run.shares_span_with(next) && run.span().source != next.span().source);
            frames >= FRAMES_PER_STRETCH && run.id().position != next.id().position
        };
        let last = self.listed.iter().zip(self.listed.iter().skip(1)).position(is_full);
        Ok(Some(self.listed.drain(..last.map_or(self.listed.len(), |last| last + 1)).collect()))
    }

    fn list_ahead(&mut self) {
        let Self { trigger, is_newest_first, runs_per_call, .. } = *self;
        let (store, query, positions) = (self.store.clone(), self.query.clone(), self.unlisted.clone());
        self.call = (!positions.is_empty()).then(|| {
            let list =
                async move { store.list_range(trigger, &query, positions, runs_per_call, is_newest_first).await };
            AbortOnDropHandle::new(tokio::spawn(list))
        });
    }

    fn take_page(&mut self, (mut runs, reached): Page) {
        match reached {
            0 => self.unlisted.end = self.unlisted.start,
            _ if self.is_newest_first => self.unlisted.end = reached,
            _ => self.unlisted.start = reached + 1,
        }
        let spans = runs.chunk_by(|a, b| Arc::ptr_eq(&a.span, &b.span)).count();
        // It is counted for each route, so there can be many more runs than were asked for.
        let (asked, found) = (self.runs_per_call, runs.len());
        let fitting = (asked * SPANS_PER_CALL / spans.max(1)).min(asked * MAX_RUNS_PER_CALL / found.max(1));
        self.runs_per_call = fitting.clamp(1, MAX_RUNS_PER_CALL.min(4 * asked));
        runs.sort_by_key(|run| run.id);
        if self.is_newest_first {
            runs.reverse();
        }
        self.listed = runs.into_iter().map(Listed).collect();
    }
}

impl Store {
    /// One for each trigger that may have runs that match, in the order of their names.
    pub async fn extents(&self, query: &RunQuery) -> Result<Vec<Extent>> {
        let namespace = query.namespace.as_deref();
        let triggers = match query.trigger {
            Some(trigger) => vec![trigger],
            None if query.is_failing => {
                let mut triggers = Vec::new();
                for state in [RunState::Failed, RunState::Retrying, RunState::Queued] {
                    triggers.extend(self.triggers_holding(Some(state), namespace).await?);
                }
                triggers.sort_by_key(|id| (id.partition(), *id));
                triggers.dedup();
                triggers
            }
            None => self.triggers_holding(query.state, namespace).await?,
        };
        let mut tallies = if query.trigger.is_none() { self.read_tallies(&triggers).await? } else { HashMap::new() };
        // Hidden triggers come first.
        tallies.retain(|_, (name, _)| !name.starts_with('_'));
        let Range { start, end } = query.positions();
        let extents = self.scores_of(&triggers, "recent").await?.into_iter().map(|(trigger, newest)| Extent {
            trigger,
            rank: format!("{} {trigger}", tallies.get(&trigger).map_or("", |(name, _)| name)),
            positions: start..end.min(newest + 1),
        });
        let mut extents: Vec<_> = extents.filter(|extent| !extent.positions.is_empty()).collect();
        extents.sort_by(|a, b| a.rank.cmp(&b.rank));
        Ok(extents)
    }

    async fn triggers_holding(&self, state: Option<RunState>, namespace: Option<&str>) -> Result<Vec<TriggerId>> {
        let Some(words) = state.and_then(|state| holding_words(state, namespace)) else {
            return self.triggers_with_runs(namespace).await;
        };
        let mut triggers = Vec::new();
        for partition in self.partitions() {
            triggers.extend(triggers_named(
                &self.all_under(&Scope::Partition(partition).key("holding"), &words).await?,
                2,
            )?);
        }
        Ok(triggers)
    }

    /// It heeds the query's namespace, route, queue and state.
    pub fn scan_runs(&self, query: Arc<RunQuery>, extent: &Extent, is_newest_first: bool) -> Scan {
        let mut scan = Scan {
            store: self.clone(),
            query,
            trigger: extent.trigger,
            is_newest_first,
            unlisted: extent.positions.clone(),
            runs_per_call: SPANS_PER_CALL,
            call: None,
            listed: VecDeque::new(),
        };
        scan.list_ahead();
        scan
    }

    /// Leaves out the runs whose payloads plainly lack the text, without decoding their events. Those whose payloads are
    /// compressed, kept apart or unreadable stay, and so do the heads of groups.
    pub async fn sift(&self, mut runs: Vec<Listed>, text: &Finder<'_>) -> Result<Vec<Listed>> {
        let key_of = |run: &Listed| Some((run.id().trigger, run.span().frame()?));
        let spans = || runs.chunk_by(Listed::shares_span_with);
        let frames = self
            .read_frames(spans().filter_map(|span| Some((key_of(&span[0])?, span[0].id().position))).collect())
            .await?;
        let lacks_text = |frame: &Frame, index| {
            frame.payload(index).is_ok_and(|payload| !payload.is_empty() && text.find(payload).is_none())
                && frame.head(index).is_some_and(|head| COMPRESSED.find(head).is_none())
        };
        let mut stays = Vec::with_capacity(runs.len());
        for span in spans() {
            let frame = key_of(&span[0]).and_then(|key| frames.get(&key)?.as_ref().ok());
            stays.extend(span.iter().map(|run| !frame.is_some_and(|it| lacks_text(it, run.span().index_of(run.id())))));
        }
        let mut stays = stays.into_iter();
        runs.retain(|run| stays.next() == Some(true) || run.span().group_size > 1);
        Ok(runs)
    }

    /// In the same order, without those that have been removed meanwhile. One that cannot be read fails alone.
    pub async fn read_listed(&self, runs: Vec<Listed>) -> Result<Vec<(Listed, Result<StoredRun>)>> {
        let read = self.read_each(runs.iter().map(|run| run.0.clone()).collect()).await?;
        if read.len() == runs.len() {
            return Ok(runs.into_iter().zip(read).collect());
        }
        if read.iter().all(Result::is_ok) {
            let listed = |run: &StoredRun| Listed(FoundRun { id: run.id, span: run.span.clone() });
            return Ok(read.into_iter().flatten().map(|run| (listed(&run), Ok(run))).collect());
        }
        // An error does not say whose it is.
        let mut paired = Vec::new();
        for run in runs {
            paired.extend(self.read_each(vec![run.0.clone()]).await?.pop().map(|read| (run, read)));
        }
        Ok(paired)
    }

    /// Gives runs of one trigger what a list leaves out: their results, earlier failures, callbacks and replays.
    pub async fn make_whole(&self, mut runs: Vec<&mut StoredRun>) -> Result<()> {
        // Only a run that is alone in its span has anything of its own.
        let alone = runs.iter_mut().filter(|run| run.span.count == 1 && run.damage().is_none());
        self.read_own_parts(alone.map(|run| &mut **run).collect()).await?;
        for run in runs {
            run.result = run.span.result_beside(std::mem::take(&mut run.result));
        }
        Ok(())
    }

    async fn read_own_parts(&self, runs: Vec<&mut StoredRun>) -> Result<()> {
        let (shelved, mut in_redis): (Vec<_>, Vec<_>) = runs.into_iter().partition(|run| run.span.shelf.is_some());
        for run in shelved {
            if let Some(shelf) = &run.span.shelf
                && let Some((found, result)) = self.run_on(shelf, &run.span.trigger, run.id).await?
            {
                (run.span, run.result) = (found.span, result);
            }
        }
        for runs in in_redis.chunks_mut(WHOLE_RUNS_PER_CALL) {
            let call = script::READ_WHOLES.call(Scope::Trigger(runs[0].id.trigger));
            let call = runs.iter().fold(call, |call, run| call.with((run.id.route, run.id.position)).with(&run.id.tag));
            let (wholes, absent): Wholes = self.0.reads.read(call).await?;
            for (number, row, result) in wholes {
                let run = &mut runs[number - 1];
                (run.span, run.result) =
                    (Span::from_row(run.id.trigger, &run.span.trigger, row)?.into(), result.into());
            }
            // They may have moved to the archive since they were listed.
            for number in absent {
                let run = &mut runs[number - 1];
                if let Some(StoredRun { span, result, .. }) = self.get_run(run.id).await? {
                    (run.span, run.result) = (span, result);
                }
            }
        }
        Ok(())
    }
}
