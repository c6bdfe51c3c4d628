//! An operator's changes to runs.

use std::{collections::HashMap, iter};

use hookrun_core::{delivery::Placement, keyword::Keyword, repairs};
use hookrun_proto::v1::{RepairAction, RunState};
use redis::Cmd;

use super::{operations::Step, scan::Listed};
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

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Repaired {
    /// Now, or by an earlier call.
    Done,
    Missing,
    /// It failed in an expression as it arrived, so it has never passed the filter or been given an order key.
    Unjudged,
    /// The repair does not apply to a run in this state.
    Refused(RunState),
    /// It or its group is no longer as it was when it was chosen.
    Changed,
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
    /// Leaves alone the runs whose states have changed at this time or later.
    pub changed_before_ms: Option<u64>,
}

pub struct RunToRepair {
    pub id: RunId,
    /// What today's expressions make of it, for the retry of one that was `Unjudged`.
    pub judged: Option<Placement>,
    /// It spares a discard the search for its event.
    pub listed: Option<Listed>,
    /// A cancel or a discard leaves it alone if its group has grown past this.
    pub most_events: Option<usize>,
}

/// What frees a run's delivery id: its digests, and the first position of the split if it is that of a whole one, or zero.
type DeliveryId = (Vec<u8>, u64);

fn delivery_id_of(run: &StoredRun) -> DeliveryId {
    (run.event.id.to_vec(), if run.event.shares_id { run.span.split } else { 0 })
}

impl From<RunId> for RunToRepair {
    fn from(id: RunId) -> Self {
        Self { id, judged: None, listed: None, most_events: None }
    }
}

impl Repair<'_> {
    fn of_any_run(action: RepairAction) -> Self {
        Self { action, ungroups: false, namespace: None, state: None, changed_before_ms: None }
    }

    fn call(self, trigger: TriggerId, step: Option<&Step>) -> Cmd {
        let Self { action, ungroups, namespace, state, changed_before_ms } = self;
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
            changed_before_ms.map(|ms| ms.to_string()).unwrap_or_default(),
            step.map(Step::pack).unwrap_or_default(),
        ))
    }
}

impl Store {
    /// For runs of one trigger, in the order given.
    pub async fn repair_runs(&self, ids: &[RunId], repair: Repair<'_>) -> Vec<Result<Repaired>> {
        let (runs, mut results): (Vec<_>, _) = (ids.iter().copied().map(RunToRepair::from).collect(), Vec::new());
        // A call does as much as it has time for.
        while let left @ [_, ..] = &runs[results.len()..] {
            match self.repair_some(left, repair, None).await {
                Ok(repaired) => results.extend(repaired),
                Err(error) => results.resize_with(ids.len(), || Err(error.clone())),
            }
        }
        results
    }

    /// For a run that was `Unjudged`, with what today's expressions make of it.
    pub async fn retry_judged(&self, id: RunId, judged: Placement) -> Result<Repaired> {
        let retry = Repair::of_any_run(RepairAction::Retry);
        self.repair_some(&[RunToRepair { judged: Some(judged), ..id.into() }], retry, None).await?.remove(0)
    }

    /// For runs of one trigger. Those that follow one another on a route are repaired together. It gives what became of
    /// the first few; for a step, of all, or of none if the step may not be taken.
    pub async fn repair_some(
        &self,
        wanted: &[RunToRepair],
        repair: Repair<'_>,
        step: Option<&Step>,
    ) -> Result<Vec<Result<Repaired>>> {
        let ids: &[RunId] = &wanted.iter().map(|run| run.id).collect::<Vec<_>>();
        let returned = self.ready_for_change(ids, repair.action == RepairAction::Discard).await?;
        // Only a run's event knows its delivery id. A damaged one can be discarded all the same.
        let runs =
            if repair.action == RepairAction::Discard { self.read_for_discard(wanted).await? } else { Vec::new() };
        let is_wanted = |run: &StoredRun| {
            let (span, state) = (&run.span, run.span.state);
            span.trigger.is_in(repair.namespace)
                && repair.state.is_none_or(|it| it == state)
                && repairs::applies(repair.action, state)
        };
        let mut groups = HashMap::new();
        for head in runs.iter().flatten().filter(|run| run.span.group_size > 1 && is_wanted(run)) {
            groups.insert(head.id, self.members_with_ids(head).await?);
        }
        let repaired = self.send_repair(wanted, runs.iter().flatten(), repair, step).await?;
        for (id, _) in ids.iter().zip(&repaired).filter(|(_, repaired)| **repaired == Repaired::Done) {
            self.discard_strays(&groups.remove(id).unwrap_or_default()).await?;
        }
        let loss = |id: &RunId, repaired| (repaired == Repaired::Missing).then(|| returned.error_for(*id))?;
        Ok(ids.iter().zip(repaired).map(|(id, repaired)| loss(id, repaired).map_or(Ok(repaired), Err)).collect())
    }

    /// The head of a group is read afresh, since it may have more members by now.
    async fn read_for_discard(&self, wanted: &[RunToRepair]) -> Result<Vec<Result<StoredRun>>> {
        let (mut known, mut unknown) = (Vec::new(), Vec::new());
        for run in wanted {
            match run.listed.as_ref().filter(|listed| listed.span().group_size == 0) {
                Some(listed) => known.push(listed.0.clone()),
                None => unknown.push(run.id),
            }
        }
        let runs: Vec<_> = self.read_each(known).await?.into_iter().chain(self.get_runs(&unknown).await?).collect();
        // While the archive is away, their delivery ids could not be freed.
        match runs.iter().flatten().filter_map(StoredRun::damage).find(|error| error.is_outage()) {
            Some(outage) => Err(outage.clone()),
            None => Ok(runs),
        }
    }

    /// It is asked before the head goes, since the sweep may take them at any time after that.
    async fn members_with_ids(&self, head: &StoredRun) -> Result<Vec<(RunId, DeliveryId)>> {
        let (mut members, mut after) = (Vec::new(), Some(Vec::new()));
        while let Some(stretch) = after {
            let Some((page, last)) = self.members_after(head, stretch).await? else { break };
            for found in page.chunks(MEMBERS_PER_CALL) {
                let runs = self.read_each(found.into()).await?;
                let mut ids: HashMap<_, _> = runs.iter().flatten().map(|run| (run.id, delivery_id_of(run))).collect();
                members.extend(found.iter().map(|run| (run.id, ids.remove(&run.id).unwrap_or_default())));
            }
            after = last;
        }
        Ok(members)
    }

    /// For the members of a group whose head is gone. The sweep would remove them too, but not free their delivery ids.
    async fn discard_strays(&self, members: &[(RunId, DeliveryId)]) -> Result<()> {
        for members in members.chunks(MEMBERS_PER_CALL) {
            let scope = Scope::Trigger(members[0].0.trigger);
            let call = members.iter().fold(script::DISCARD_STRAYS.call(scope), |call, (id, (digests, split))| {
                call.with((id.route, id.position)).with(&id.tag).with(&digests[..]).with(*split)
            });
            self.0.writes.write::<()>(scope, call).await?;
        }
        Ok(())
    }

    /// `runs` are those of them whose delivery ids are to be freed.
    async fn send_repair(
        &self,
        wanted: &[RunToRepair],
        runs: impl Iterator<Item = &StoredRun>,
        repair: Repair<'_>,
        step: Option<&Step>,
    ) -> Result<Vec<Repaired>> {
        let events: HashMap<_, _> =
            runs.filter(|run| !run.event.id.is_empty()).map(|run| (run.id, delivery_id_of(run))).collect();
        let is_plain =
            |run: &RunToRepair| run.judged.is_none() && run.most_events.is_none() && !events.contains_key(&run.id);
        let stretches = wanted.chunk_by(|a, b| a.id.after(1) == b.id && is_plain(a) && is_plain(b));
        let trigger = wanted[0].id.trigger;
        let call = stretches.fold(repair.call(trigger, step), |call, stretch| {
            let RunToRepair { id, judged, most_events, .. } = &stretch[0];
            let most_events = most_events.map(|most| most.to_string()).unwrap_or_default();
            let call = call.with((id.route, id.position)).with(&id.tag).with(stretch.len());
            match (judged.as_ref().map(|judged| plan_of(judged, None)), events.get(id)) {
                (Some((state @ "queued", detail, _, timing) | (state, _, detail, timing)), _) => {
                    call.with((state, detail, timing))
                }
                (None, Some((digests, split))) => call.with(&digests[..]).with((*split, most_events)),
                (None, None) => call.with(("", "", most_events)),
            }
        });
        let replies: Option<Vec<(usize, String, String)>> = self.0.writes.write(Scope::Trigger(trigger), call).await?;
        let mut repaired = Vec::new();
        for (count, outcome, state) in replies.unwrap_or_default() {
            repaired.extend(iter::repeat_n(parse(&outcome, &state)?, count));
        }
        Ok(repaired)
    }
}

fn parse(outcome: &str, state: &str) -> Result<Repaired> {
    match outcome {
        "done" => Ok(Repaired::Done),
        "missing" => Ok(Repaired::Missing),
        "changed" => Ok(Repaired::Changed),
        "unjudged" => Ok(Repaired::Unjudged),
        _ => parse_state(state).map(Repaired::Refused),
    }
}
