//! A trigger's runs from one end of a range of positions, whether they are in Redis or on shelves.

use std::ops::{Range, RangeInclusive};

use futures_util::future::{join_all, try_join_all};
use hookrun_core::{keyword::Keyword, names::TriggerName};
use hookrun_proto::v1::RunState;
use redis::Cmd;

use super::listing::RunQuery;
use crate::{
    Result, Store,
    format::ids::TriggerId,
    queue::{
        runs::{FoundRun, Row, Span},
        shelves::{Shelf, ShelfRow},
    },
    redis::{link::With, script},
};

/// Which runs of a range are wanted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pick {
    Oldest,
    Newest,
    /// Like `Newest`, but there may be gaps among those that are failing.
    Sample,
}

impl Pick {
    fn word(self) -> &'static str {
        match self {
            Self::Oldest => "oldest",
            Self::Newest => "newest",
            Self::Sample => "sample",
        }
    }
}

impl Store {
    /// The runs from one end of a range, in no order, of `count` events or as many as a call has time for; and the last
    /// position up to which they are complete, or zero if that is all of it.
    pub(crate) async fn list_range(
        &self,
        id: TriggerId,
        query: &RunQuery,
        positions: Range<u64>,
        count: usize,
        is_newest_first: bool,
    ) -> Result<(Vec<FoundRun>, u64)> {
        let pick = if is_newest_first { Pick::Newest } else { Pick::Oldest };
        Ok(self.list_ranges(&[(id, positions)], query, count, pick).await?.remove(0))
    }

    /// The same for each of many triggers.
    pub(crate) async fn list_ranges(
        &self,
        ranges: &[(TriggerId, Range<u64>)],
        query: &RunQuery,
        count: usize,
        pick: Pick,
    ) -> Result<Vec<(Vec<FoundRun>, u64)>> {
        let [route, queue] = [&query.route, &query.queue].map(|name| name.as_deref().unwrap_or(""));
        let state =
            if query.is_failing { "failing".into() } else { query.state.map(Keyword::keyword).unwrap_or_default() };
        let with_terms = |call: Cmd, places: &[usize]| {
            let bounds = places.iter().map(|place| &ranges[*place].1).map(|range| (range.start, range.end - 1));
            bounds.fold(call.with((route, &state, queue, count, pick.word())), Cmd::with)
        };
        let ids = Vec::from_iter(ranges.iter().map(|(id, _)| *id));
        let is_newest_first = pick != Pick::Oldest;
        let replies = self.read_in_batches(&script::LIST_RUNS, &ids, with_terms).await?;
        let lists =
            ranges.iter().zip(replies).map(|(range, reply)| self.runs_of(range, reply, query, count, is_newest_first));
        try_join_all(Vec::from_iter(lists)).await
    }

    async fn runs_of(
        &self,
        &(id, ref positions): &(TriggerId, Range<u64>),
        reply: RangeReply,
        query: &RunQuery,
        count: usize,
        is_newest_first: bool,
    ) -> Result<(Vec<FoundRun>, u64)> {
        let Some((namespace, name, rows, shelves, reached)) = reply else { return Ok((Vec::new(), 0)) };
        let name = TriggerName { namespace, name };
        if !name.is_in(query.namespace.as_deref()) {
            return Ok((Vec::new(), 0));
        }
        let mut stretch = Stretch {
            runs: Span::runs_in(id, &name, rows)?,
            positions: positions.start..=positions.end - 1,
            reached: 0,
            is_newest_first,
        };
        stretch.stop_at(reached);
        let mut shelves: Vec<_> = shelves.into_iter().map(|row| Shelf::of(id, row)).collect();
        shelves.sort_by_key(|shelf| (shelf.serial, if is_newest_first { !shelf.first } else { shelf.first }));
        for shelves in shelves.chunk_by(|a, b| a.serial == b.serial) {
            Box::pin(self.add_shelved(&mut stretch, shelves, &name, query.state, count)).await?;
        }
        stretch.runs.retain(|run| stretch.positions.contains(&run.id.position));
        Ok((stretch.runs, stretch.reached))
    }

    /// From one route's shelves, nearest first, until it has `count`.
    async fn add_shelved(
        &self,
        stretch: &mut Stretch,
        shelves: &[Shelf],
        name: &TriggerName,
        state: Option<RunState>,
        count: usize,
    ) -> Result<()> {
        let enough = stretch.runs.len() + count;
        let reads = join_all(shelves.iter().map(|shelf| self.spans_on(shelf))).await;
        for (shelf, spans) in shelves.iter().zip(reads) {
            let spans = match spans {
                Ok(spans) => spans,
                Err(error) if error.is_outage() => return Err(error),
                Err(error) => {
                    stretch.runs.extend(shelf.lost_run(name, state.unwrap_or_default(), error, &stretch.positions));
                    continue;
                }
            };
            let mut spans =
                spans.within(&stretch.positions).iter().filter(|it| state.is_none_or(|state| it.state() == state));
            while let Some(span) = if stretch.is_newest_first { spans.next_back() } else { spans.next() } {
                let mut runs = span.to_listed_span(shelf, name).into_runs(stretch.positions.clone());
                while let Some(run) = if stretch.is_newest_first { runs.next_back() } else { runs.next() } {
                    let position = run.id.position;
                    stretch.runs.push(run);
                    if stretch.runs.len() >= enough {
                        stretch.stop_at(position);
                        return Ok(());
                    }
                }
            }
        }
        Ok(())
    }
}

/// What `list_runs.lua` returns for a trigger.
type RangeReply = Option<(String, String, Vec<Row>, Vec<ShelfRow>, u64)>;

/// The runs from one end of a range.
struct Stretch {
    runs: Vec<FoundRun>,
    /// Those for which they are complete.
    positions: RangeInclusive<u64>,
    /// The far end of those, or zero if it is the range's.
    reached: u64,
    is_newest_first: bool,
}

impl Stretch {
    fn stop_at(&mut self, position: u64) {
        if position > 0 {
            let (start, end) = (*self.positions.start(), *self.positions.end());
            (self.positions, self.reached) =
                (if self.is_newest_first { position..=end } else { start..=position }, position);
        }
    }
}
