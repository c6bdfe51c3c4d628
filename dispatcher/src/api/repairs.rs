//! Retries, replays, cancels and discards runs, one or many.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};
use hookrun_core::{
    InvalidField,
    delivery::{Placement, Standing},
    keyword::Keyword,
    limits::known_value,
    repairs::{self, participle},
};
use hookrun_proto::v1::{RepairAction, RepairResult, RepairRunsRequest, RepairRunsResponse};
use hookrun_store::{Repair, Repaired, RunId};

use super::{
    Api, ApiError, MAX_PAGE_SIZE,
    audit::Subject,
    routes::offer,
    runs::{parse_id, state_if_set},
};
use crate::{Dispatcher, run_view::to_api};

const TRIGGERS_AT_ONCE: usize = 4;
const READS_AT_ONCE: usize = 16;

/// The run, or for a replay the new one.
pub type Outcome = Result<RunId, ApiError>;

impl Api {
    pub(super) async fn repair_many(&self, request: RepairRunsRequest) -> Result<RepairRunsResponse, ApiError> {
        if request.run_ids.len() > MAX_PAGE_SIZE {
            return Err(InvalidField::new("run_ids", format!("at most {MAX_PAGE_SIZE} fit in one call")).into());
        }
        let ids: Vec<_> = request.run_ids.iter().map(|id| parse_id("run_ids", id)).collect::<Result<_, _>>()?;
        let (action, state) = (known_value("action", request.action)?, state_if_set("state", request.state)?);
        let namespace = self.parent(&request.parent).await?;
        let repair = Repair { action, ungroups: request.ungroup, namespace, state, changed_before_ms: None };
        let outcomes = self.repair(&ids, repair).await?;
        let results = outcomes.into_iter().zip(request.run_ids).map(|(outcome, run_id)| async move {
            let filter_reason = match (action, &outcome) {
                (RepairAction::Retry | RepairAction::Replay, Ok(id)) => self.filter_reason(*id).await,
                _ => None,
            };
            RepairResult { run_id, filter_reason: filter_reason.unwrap_or_default(), ..repair_result(action, outcome) }
        });
        let results = stream::iter(results.collect::<Vec<_>>()).buffered(READS_AT_ONCE).collect().await;
        Ok(RepairRunsResponse { results })
    }

    /// The repair is done, so a read that fails must not fail its result.
    async fn filter_reason(&self, id: RunId) -> Option<String> {
        Some(to_api(self.store().get_run(id).await.ok()??, None).filter_reason)
    }

    pub(super) async fn repair(&self, ids: &[RunId], repair: Repair<'_>) -> Result<Vec<Outcome>, InvalidField> {
        repairs::check(repair.action, repair.ungroups)?;
        let mut by_trigger: BTreeMap<_, (Vec<usize>, Vec<RunId>)> = BTreeMap::new();
        for (index, id) in ids.iter().enumerate() {
            let (indexes, ids) = by_trigger.entry(id.trigger()).or_default();
            indexes.push(index);
            ids.push(*id);
        }
        let repairs = by_trigger.into_values().map(|(indexes, ids)| async move {
            let outcomes = self.repair_audited(&ids, repair).await;
            indexes.into_iter().zip(outcomes.unwrap_or_else(|error| vec![Err(error); ids.len()]))
        });
        let outcomes: Vec<_> = stream::iter(repairs.collect::<Vec<_>>()).buffered(TRIGGERS_AT_ONCE).collect().await;
        Ok(outcomes.into_iter().flatten().collect::<BTreeMap<_, _>>().into_values().collect())
    }

    /// Runs of one trigger, with one entry in the audit log.
    async fn repair_audited(&self, ids: &[RunId], repair: Repair<'_>) -> Result<Vec<Outcome>, ApiError> {
        let trigger = self.store().trigger_by_id(ids[0].trigger()).await?.map(|stored| stored.trigger.full_name());
        let trigger = trigger.filter(|name| name.is_in(repair.namespace)).ok_or(ApiError::NoRun)?;
        let how = if repair.ungroups { ", one event at a time" } else { "" };
        let subject = |ids: &[RunId]| {
            let runs = match ids {
                [first, .., last] => format!("{} runs, from {first} to {last}", ids.len()),
                _ => ids[0].to_string(),
            };
            Subject::new(&*trigger.namespace, &trigger, format!("{} {runs}{how}", repair.action.keyword()))
        };
        let planned = self.write_ahead(subject(ids)).await?;
        let outcomes = self.repair_runs(ids, repair).await;
        let may_be_done = |outcome: &Outcome| outcome.as_ref().err().is_none_or(ApiError::is_passing);
        let done: Vec<_> = ids.iter().zip(&outcomes).filter(|(_, it)| may_be_done(it)).map(|(id, _)| *id).collect();
        let mut plan_stands = !done.is_empty();
        if (1..ids.len()).contains(&done.len())
            && let Ok(exact) = self.write_ahead(subject(&done)).await
        {
            self.conclude(exact, true).await;
            plan_stands = false;
        }
        self.conclude(planned, plan_stands).await;
        Ok(outcomes)
    }

    async fn repair_runs(&self, ids: &[RunId], repair: Repair<'_>) -> Vec<Outcome> {
        if repair.action == RepairAction::Replay {
            return self.replay(ids, repair).await;
        }
        let mut outcomes = Vec::new();
        for (id, repaired) in ids.iter().zip(self.store().repair_runs(ids, repair).await) {
            let repaired = match repaired {
                Ok(Repaired::Unjudged) => self.judge_and_retry(*id).await,
                other => other.map_err(Into::into),
            };
            outcomes.push(repaired.and_then(|repaired| outcome_of(*id, repair.action, repaired)));
        }
        outcomes
    }

    async fn judge_and_retry(&self, id: RunId) -> Result<Repaired, ApiError> {
        Ok(self.store().retry_judged(id, judge(&self.dispatcher, id).await?).await?)
    }
}

/// What today's expressions make of a run that failed in one as it arrived.
pub async fn judge(Dispatcher { store, rules, .. }: &Dispatcher, id: RunId) -> Result<Placement, ApiError> {
    let (run, rules) = (store.get_run(id).await?.ok_or(ApiError::NoRun)?, rules.get(store, id.trigger(), None).await?);
    match offer(store, &rules, id.route(), vec![run]).await?.pop().ok_or(ApiError::NoRun)?.1 {
        Placement { standing: Standing::Failed(error), .. } => Err(ApiError::ExpressionFails(error)),
        judged => Ok(judged),
    }
}

pub fn outcome_of(id: RunId, action: RepairAction, repaired: Repaired) -> Outcome {
    match repaired {
        Repaired::Done => Ok(id),
        Repaired::Missing | Repaired::Unjudged => Err(ApiError::NoRun),
        Repaired::Changed => Err(ApiError::RunChanged),
        Repaired::Refused(state) => Err(ApiError::WrongRunState { state, done: participle(action) }),
    }
}

/// Without its run's id.
pub fn repair_result(action: RepairAction, outcome: Outcome) -> RepairResult {
    match outcome {
        Ok(new) if action == RepairAction::Replay => RepairResult { new_run_id: new.to_string(), ..Default::default() },
        Ok(_) => RepairResult::default(),
        Err(error) => RepairResult { reason: error.reason().into(), message: error.to_string(), ..Default::default() },
    }
}
