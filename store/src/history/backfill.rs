//! Gives a route the events that came before it, or that its filter once turned down.

use hookrun_core::{delivery::Placement, reply::Refusal, routes::RouteSerial, units::MIB};
use redis::FromRedisValue;

use super::{
    listing::{END_OF_TIME, RunQuery, position_at},
    scan::FRAMES_PER_STRETCH,
};
use crate::{
    Result, Store, StoredTrigger,
    format::{ids::TriggerId, keys::Scope},
    log::{plan::plan_of, portion::refusal},
    queue::runs::{FoundRun, StoredRun},
    redis::{link::With, script},
};

/// A page is listed by one script, which may give a row for each event on each route.
const RUNS_PER_PAGE: usize = 1000;
const MIN_EVENTS_PER_PAGE: usize = 64;
/// Either ends a page early. They bound its memory, and the time for reading it.
const FRAMES_PER_PAGE: usize = 256;
const FULL_PAGE_BYTES: usize = 4 * MIB;

pub enum Backfilled {
    Added(u32),
    /// The trigger has changed.
    Stale,
    Refused(Refusal),
}

impl Store {
    /// A run for each of the next kept events that the route may never have had, oldest first; and the position to go
    /// on from. The times are by Redis's clock.
    pub async fn events_to_backfill(
        &self,
        trigger: TriggerId,
        (route, other_routes): (RouteSerial, usize),
        (start_ms, end_ms): (Option<u64>, Option<u64>),
        from: Option<u64>,
    ) -> Result<(Vec<StoredRun>, Option<u64>)> {
        let positions = from.unwrap_or(0).max(start_ms.map_or(0, position_at))..end_ms.map_or(END_OF_TIME, position_at);
        if positions.is_empty() {
            return Ok((Vec::new(), None));
        }
        let count = (RUNS_PER_PAGE / other_routes.max(1)).max(MIN_EVENTS_PER_PAGE);
        let (mut found, reached) = self.list_range(trigger, &RunQuery::default(), positions, count, false).await?;
        found.sort_by_key(|run| run.id);
        let events: Vec<_> = found.chunk_by(|a, b| a.id.position == b.id.position).collect();
        let next = events.get(count).map(|runs| runs[0].id.position).or((reached > 0).then_some(reached + 1));
        let lacking = events.iter().take(count).filter(|runs| runs.iter().all(|run| run.id.route != route));
        let (mut runs, unread) = self.read_a_page(&Vec::from_iter(lacking.map(|runs| runs[0].clone()))).await?;
        runs.retain(|run| {
            !run.summary().is_test && run.summary().replay_of.is_empty() && !run.event.routes.contains(&route.into())
        });
        Ok((runs, unread.or(next)))
    }

    /// The first of these runs, and the position of the one after them if there is any.
    async fn read_a_page(&self, found: &[FoundRun]) -> Result<(Vec<StoredRun>, Option<u64>)> {
        let (frames, mut runs) = (Vec::from_iter(found.chunk_by(|a, b| a.span.source == b.span.source)), Vec::new());
        for (number, stretch) in frames.chunks(FRAMES_PER_STRETCH).enumerate() {
            let bytes: usize = runs.iter().map(StoredRun::payload_size).sum();
            if bytes >= FULL_PAGE_BYTES || number * FRAMES_PER_STRETCH >= FRAMES_PER_PAGE {
                return Ok((runs, Some(stretch[0][0].id.position)));
            }
            runs.extend(self.read_runs(stretch.concat()).await?);
        }
        Ok((runs, None))
    }

    /// `runs` are from `events_to_backfill`, each with what is to become of its event on the one route.
    pub async fn backfill(
        &self,
        stored: &StoredTrigger,
        runs: &[(StoredRun, Placement)],
        is_trial: bool,
    ) -> Result<Backfilled> {
        let Some((_, Placement { route, .. })) = runs.first() else { return Ok(Backfilled::Added(0)) };
        let (scope, room) = (Scope::Trigger(stored.id), self.memory(stored.id.partition()).await?.free());
        let call = script::BACKFILL.call(scope).with((stored.revision.to_string(), route, room, is_trial));
        let call = runs.iter().fold(call, |call, (run @ StoredRun { id, span, .. }, placement)| {
            let call = call.with(id.position).with(&span.source);
            call.with((span.index_of(*id), span.split, run.payload_size()))
                .with(plan_of(placement, Some(run.summary().first_stored_us).filter(|us| *us > 0)))
        });
        Ok(match self.0.writes.write(scope, call).await? {
            redis::Value::Int(added) => Backfilled::Added(added as u32),
            outcome => match &String::from_redis_value(outcome)?[..] {
                "stale" => Backfilled::Stale,
                refused => Backfilled::Refused(refusal(refused, 0)?),
            },
        })
    }
}
