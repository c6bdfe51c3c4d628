//! Gives a route the events that came before it, or that its filter once turned down.

use hookrun_core::{delivery::Placement, reply::Refusal, routes::RouteSerial};
use redis::FromRedisValue;

use super::listing::{END_OF_TIME, RunQuery, position_at};
use crate::{
    Result, Store, StoredTrigger,
    format::{ids::TriggerId, keys::Scope},
    log::{plan::plan_of, portion::refusal},
    queue::runs::StoredRun,
    redis::{link::With, script},
};

const EVENTS_PER_PAGE: usize = 1000;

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
        route: RouteSerial,
        (start_ms, end_ms): (Option<u64>, Option<u64>),
        from: Option<u64>,
    ) -> Result<(Vec<StoredRun>, Option<u64>)> {
        let positions = from.unwrap_or(0).max(start_ms.map_or(0, position_at))..end_ms.map_or(END_OF_TIME, position_at);
        if positions.is_empty() {
            return Ok((Vec::new(), None));
        }
        let (mut found, reached) =
            self.list_range(trigger, &RunQuery::default(), positions, EVENTS_PER_PAGE, false).await?;
        found.sort_by_key(|run| run.id);
        let events: Vec<_> = found.chunk_by(|a, b| a.id.position == b.id.position).collect();
        let next = events.get(EVENTS_PER_PAGE).map(|runs| runs[0].id.position).or((reached > 0).then_some(reached + 1));
        let lacking = events.iter().take(EVENTS_PER_PAGE).filter(|runs| runs.iter().all(|run| run.id.route != route));
        let mut runs = self.read_runs(lacking.map(|runs| runs[0].clone()).collect()).await?;
        runs.retain(|run| {
            !run.summary().is_test && run.summary().replay_of.is_empty() && !run.event.routes.contains(&route.into())
        });
        Ok((runs, next))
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
