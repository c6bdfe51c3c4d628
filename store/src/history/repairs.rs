//! An operator's changes to runs.

use std::collections::HashMap;

use hookrun_core::{delivery::Placement, keyword::Keyword, repairs};
use hookrun_proto::v1::{RepairAction, RunState};
use redis::Cmd;

use crate::{
    Result, Store,
    format::{
        ids::{RunId, TriggerId},
        keys::Scope,
    },
    log::plan::plan_of,
    queue::runs::parse_state,
    redis::{link::With, script},
};

#[derive(Debug, PartialEq)]
pub enum Repaired {
    /// Now, or by an earlier call.
    Done,
    Missing,
    /// It failed in an expression as it arrived, so it has never passed the filter or been given an order key.
    Unjudged,
    /// The repair does not apply to a run in this state.
    Refused(RunState),
}

/// Anything but a replay.
#[derive(Clone, Copy)]
pub struct Repair<'a> {
    pub action: RepairAction,
    /// For a retry: each event of a batch is to run by itself.
    pub ungroups: bool,
    /// This and the next leave alone the runs that are not in it.
    pub namespace: Option<&'a str>,
    pub state: Option<RunState>,
}

impl Repair<'_> {
    fn call(self, trigger: TriggerId) -> Cmd {
        let Self { action, ungroups, namespace, state } = self;
        let allowed = |it: &RunState| state.is_none_or(|required| required == *it);
        let changed: Vec<_> =
            RunState::all().filter(|it| repairs::applies(action, *it)).filter(allowed).map(Keyword::keyword).collect();
        let already = repairs::leads_to(action).filter(allowed).map(Keyword::keyword).unwrap_or_default();
        let name = if ungroups { "ungroup".into() } else { action.keyword() };
        script::REPAIR_RUN.call(Scope::Trigger(trigger)).with((
            name,
            namespace.unwrap_or(""),
            changed.join(" "),
            already,
        ))
    }
}

impl Store {
    /// For runs of one trigger, in the order given.
    pub async fn repair_runs(&self, ids: &[RunId], repair: Repair<'_>) -> Vec<Result<Repaired>> {
        let mut results = Vec::new();
        // A call does as much as it has time for.
        while let left @ [_, ..] = &ids[results.len()..] {
            match self.repair_some(left, repair).await {
                Ok(replies) => results.extend(replies.into_iter().map(parse)),
                Err(error) => results.resize_with(ids.len(), || Err(error.clone())),
            }
        }
        results
    }

    async fn repair_some(&self, ids: &[RunId], repair: Repair<'_>) -> Result<Vec<(String, String)>> {
        // Only a run's event knows its delivery id. A damaged one can be discarded all the same.
        let runs = if repair.action == RepairAction::Discard { self.get_runs(ids).await? } else { Vec::new() };
        let events: HashMap<_, _> = runs.iter().flatten().map(|run| (run.id, &run.event)).collect();
        let call = ids.iter().fold(repair.call(ids[0].trigger), |call, id| {
            let event = events.get(id);
            let call = with_run(call, *id).with(event.map_or(&[][..], |event| &event.id));
            call.with((event.is_some_and(|event| event.shares_id), ""))
        });
        self.0.writes.write(Scope::Trigger(ids[0].trigger), call).await
    }

    /// For a run that was `Unjudged`, with what today's expressions make of it.
    pub async fn retry_judged(&self, id: RunId, judged: &Placement) -> Result<Repaired> {
        let (state, order_key, reason, timing) = plan_of(judged, None);
        let retry = Repair { action: RepairAction::Retry, ungroups: false, namespace: None, state: None };
        let call = with_run(retry.call(id.trigger), id);
        let call = call.with((state, if state == "queued" { order_key } else { reason }, timing));
        let [reply] = self.0.writes.write(Scope::Trigger(id.trigger), call).await?;
        parse(reply)
    }
}

fn with_run(call: Cmd, id: RunId) -> Cmd {
    call.with((id.route, id.position)).with(&id.tag)
}

fn parse((outcome, state): (String, String)) -> Result<Repaired> {
    match outcome.as_str() {
        "done" => Ok(Repaired::Done),
        "missing" => Ok(Repaired::Missing),
        "unjudged" => Ok(Repaired::Unjudged),
        _ => parse_state(&state).map(Repaired::Refused),
    }
}
