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
    queue::runs::{StoredRun, parse_state},
    redis::{link::With, script},
};

const MEMBERS_PER_CALL: usize = 256;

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
        let returned = match self.ready_for_change(ids, repair.action == RepairAction::Discard).await {
            Ok(returned) => returned,
            Err(error) => return ids.iter().map(|_| Err(error.clone())).collect(),
        };
        let mut results = Vec::new();
        // A call does as much as it has time for.
        while let left @ [_, ..] = &ids[results.len()..] {
            match self.repair_some(left, repair).await {
                Ok(replies) => results.extend(replies.into_iter().map(parse)),
                Err(error) => results.resize_with(ids.len(), || Err(error.clone())),
            }
        }
        for (id, result) in ids.iter().zip(&mut results).filter(|(_, result)| matches!(result, Ok(Repaired::Missing))) {
            *result = returned.error_for(*id).map_or(Ok(Repaired::Missing), Err);
        }
        results
    }

    async fn repair_some(&self, ids: &[RunId], repair: Repair<'_>) -> Result<Vec<(String, String)>> {
        // Only a run's event knows its delivery id. A damaged one can be discarded all the same.
        let runs = if repair.action == RepairAction::Discard { self.get_runs(ids).await? } else { Vec::new() };
        let is_wanted = |run: &StoredRun| {
            let (span, state) = (&run.span, run.span.state);
            span.trigger.is_in(repair.namespace)
                && repair.state.is_none_or(|it| it == state)
                && repairs::applies(repair.action, state)
        };
        for head in runs.iter().flatten().filter(|run| run.span.group_size > 1 && is_wanted(run)) {
            self.discard_members(head).await?;
        }
        self.send_repair(ids, runs.iter().flatten(), repair).await
    }

    /// The sweep would remove them too, but could not free their delivery ids.
    async fn discard_members(&self, head: &StoredRun) -> Result<()> {
        let discard =
            Repair { action: RepairAction::Discard, ungroups: false, namespace: None, state: Some(RunState::Grouped) };
        let mut after = Some(Vec::new());
        while let Some(stretch) = after {
            let Some((page, last)) = self.members_after(head, stretch).await? else { break };
            for found in page.chunks(MEMBERS_PER_CALL) {
                let (ids, runs): (Vec<_>, _) =
                    (found.iter().map(|run| run.id).collect(), self.read_each(found.into()).await?);
                let mut done = 0;
                while done < ids.len() {
                    done += self.send_repair(&ids[done..], runs.iter().flatten(), discard).await?.len();
                }
            }
            after = last;
        }
        Ok(())
    }

    /// `runs` are those of them whose delivery ids are to be freed.
    async fn send_repair(
        &self,
        ids: &[RunId],
        runs: impl Iterator<Item = &StoredRun>,
        repair: Repair<'_>,
    ) -> Result<Vec<(String, String)>> {
        let events: HashMap<_, _> = runs.map(|run| (run.id, &run.event)).collect();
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
