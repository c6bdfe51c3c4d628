//! Starts new runs of the events that runs had.

use std::sync::Arc;

use futures_util::{StreamExt, future::join_all, stream};
use hookrun_core::{repairs::participle, rules::Rules, runs};
use hookrun_proto::v1::{RepairAction, RunState};
use hookrun_service::now_ms;
use hookrun_store::{Append, Appended, Nonce, Origin, Repair, Revision, RunId, Store, StoredRun, StoredTrigger};

use super::{Api, ApiError, MAX_TRIES, lots::in_lots, off_thread, repairs::Outcome};
use crate::Dispatcher;

/// Each may hold a large item.
const REPLAYS_PER_WRITE: usize = 16;
const LOTS_READ_AT_ONCE: usize = 4;

impl Api {
    /// For runs of one trigger. The head of a batch stands for all of its events, and gets the new run of the first.
    pub(super) async fn replay(&self, ids: &[RunId], repair: Repair<'_>) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        for ids in ids.chunks(REPLAYS_PER_WRITE) {
            let read = |id| async move { check_replay(self.run_in(repair.namespace, id).await?, repair) };
            let reads = join_all(ids.iter().copied().map(read)).await;
            let stands_alone = |read: &Result<StoredRun, _>| read.as_ref().is_ok_and(|run| !run.span.style.is_batch);
            for reads in reads.chunk_by(|a, b| stands_alone(a) && stands_alone(b)) {
                match reads {
                    [Err(error)] => outcomes.push(Err(error.clone())),
                    [Ok(head)] if head.span.style.is_batch => outcomes.push(self.replay_batch(head).await),
                    _ => {
                        let runs: Vec<_> = reads.iter().flatten().cloned().collect();
                        let written = self.write_replays(&runs, false).await;
                        outcomes.extend(written.unwrap_or_else(|error| vec![Err(error); runs.len()]));
                    }
                }
            }
        }
        outcomes
    }

    /// All of its events or none, so that trying again after a failure repeats no event.
    async fn replay_batch(&self, head: &StoredRun) -> Outcome {
        let members = self.store().members(head).await?.ok_or(ApiError::NoRun)?;
        let outcomes = self.write_replays(&members, true).await?;
        Ok(outcomes.into_iter().collect::<Result<Vec<_>, _>>()?[0])
    }

    /// With one write. If it is to be whole and any outcome is an error, nothing has been stored.
    async fn write_replays(&self, originals: &[StoredRun], is_whole: bool) -> Result<Vec<Outcome>, ApiError> {
        for _ in 0..MAX_TRIES {
            let stored = self.store().trigger_by_id(originals[0].id.trigger()).await?.ok_or(ApiError::NoRun)?;
            let prepared = prepare_replays(&self.dispatcher, &stored, originals).await?;
            let mut batch = Vec::new();
            let checks: Vec<_> = prepared.into_iter().map(|append| append.map(|append| batch.push(append))).collect();
            let appended = if is_whole {
                checks.iter().cloned().collect::<Result<(), _>>()?;
                self.store().append_whole(stored.id, batch).await?
            } else {
                self.store().append(stored.id, &batch).await?
            };
            let refusal = appended.iter().flatten().find_map(|appended| match appended {
                Appended::Refused(refusal) if is_whole => Some(ApiError::of_refusal(refusal)),
                _ => None,
            });
            refusal.map_or(Ok(()), Err)?;
            if matches!(appended.first(), Some(Ok(Appended::Stale))) {
                continue;
            }
            let mut appended = appended.into_iter();
            let outcomes = checks.into_iter().map(|check| match check.map(|()| appended.next())?.transpose()? {
                Some(Appended::Stored { first: Some(new), .. }) => Ok(new),
                Some(Appended::Refused(refusal)) => Err(ApiError::of_refusal(&refusal)),
                _ => Err(ApiError::NoRun),
            });
            let mut outcomes: Vec<_> = outcomes.collect();
            for error in outcomes.iter_mut().filter_map(|outcome| outcome.as_mut().err()) {
                *error = error.clone().with_quota_of(self.store(), &stored.trigger.namespace).await;
            }
            return Ok(outcomes);
        }
        Err(ApiError::Contended)
    }
}

/// What the script checks for the other repairs.
pub fn check_replay(run: StoredRun, repair: Repair<'_>) -> Result<StoredRun, ApiError> {
    if repair.state.is_some_and(|state| state != run.span.state) {
        return Err(ApiError::WrongRunState { state: run.span.state, done: participle(RepairAction::Replay) });
    }
    if repair.changed_before_ms.is_some_and(|ms| run.span.changed_ms >= ms) {
        return Err(ApiError::RunChanged);
    }
    if let Some(error) = run.damage() {
        return Err(error.clone().into());
    }
    if run.summary().of_callback { Err(ApiError::OutcomeOfCallback) } else { Ok(run) }
}

/// For runs of that trigger.
pub async fn prepare_replays(
    Dispatcher { store, rules, .. }: &Dispatcher,
    stored: &StoredTrigger,
    originals: &[StoredRun],
) -> Result<Vec<Result<Append, ApiError>>, ApiError> {
    if originals.is_empty() {
        return Ok(Vec::new());
    }
    store.ready_for_change(&originals.iter().map(|run| run.id).collect::<Vec<_>>(), false).await?;
    let rules = rules.get(store, stored.id, Some(stored.revision)).await?;
    let lots =
        in_lots(originals.to_vec()).into_iter().map(|lot| prepare_lot(store, stored.revision, rules.clone(), lot));
    Ok(stream::iter(Vec::from_iter(lots)).buffered(LOTS_READ_AT_ONCE).concat().await)
}

async fn prepare_lot(
    store: &Store,
    revision: Revision,
    rules: Arc<Rules>,
    mut originals: Vec<StoredRun>,
) -> Vec<Result<Append, ApiError>> {
    let reads = join_all(Vec::from_iter(originals.iter_mut().map(|run| store.take_for_replay(run)))).await;
    let prepare = move |(original, read): (StoredRun, hookrun_store::Result<Option<_>>)| {
        let (id, (content, shared)) = (original.id, read?.ok_or(ApiError::NoRun)?);
        let route = match original.span.state {
            RunState::Filtered => None,
            _ => Some(rules.routes.by_serial(id.route()).ok_or(ApiError::NoRun)?),
        };
        let delivery = runs::replay(&rules, route, &id.to_string(), original.summary(), content, now_ms());
        let origin = Origin::Replay(shared);
        Ok(Append::new(id.trigger(), revision, origin, Nonce::random(), delivery.map_err(ApiError::Unreadable)?))
    };
    off_thread(move || originals.into_iter().zip(reads).map(prepare).collect()).await
}
