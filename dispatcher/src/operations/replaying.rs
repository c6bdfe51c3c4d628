//! Steps that replay.

use std::collections::{HashMap, HashSet};

use futures_util::{StreamExt, stream};
use hookrun_core::repairs;
use hookrun_proto::v1::RepairAction;
use hookrun_store::{Appended, BatchPlace, Progress, Repair, RunId, StoredRun, TriggerId};

use super::{
    walk::pass,
    work::{Halt, Work, is_worth_waiting_out, note_left},
};
use crate::{
    api::{ApiError, Outcome, check_replay, prepare_replays},
    search::Finding,
};

const READS_AT_ONCE: usize = 16;
const MEMBERS_PER_STEP: usize = 64;

/// A run, or why it is not replayed.
type Original = (RunId, Result<StoredRun, ApiError>);

impl Work {
    /// Either one run of a route that batches, or runs that stand for themselves.
    pub async fn replay(
        &mut self,
        trigger: TriggerId,
        repair: Repair<'_>,
        mut found: Vec<Finding>,
    ) -> Result<(), Halt> {
        let (last, count, store) = (found[found.len() - 1].listed.id(), found.len() as u64, self.store());
        let matching: Option<HashSet<_>> = found[0].events.take().map(HashSet::from_iter);
        let ids = Vec::from_iter(found.iter().map(|finding| finding.listed.id()));
        let mut whole: HashMap<_, _> = match store.get_runs(&ids).await {
            Err(error) if error.is_outage() => return Err(error.into()),
            read => read.into_iter().flatten().flatten().map(|run| (run.id, run)).collect(),
        };
        let found = Vec::from_iter(found.into_iter().map(|finding| (whole.remove(&finding.listed.id()), finding)));
        let reads = found.into_iter().map(|(run, Finding { listed, verdict, .. })| async move {
            let read = async {
                verdict?;
                // Read by itself, one that is missing gets its own reason.
                let run = if run.is_some() { run } else { store.get_run(listed.id()).await? };
                check_replay(run.ok_or(ApiError::NoRun)?, repair)
            };
            (listed.id(), read.await)
        });
        let mut originals: Vec<Original> =
            stream::iter(reads.collect::<Vec<_>>()).buffered(READS_AT_ONCE).collect().await;
        let is_test = |run: &StoredRun| run.summary().is_test;
        originals.retain(|(_, run)| repairs::reaches_tests(RepairAction::Replay) || !run.as_ref().is_ok_and(is_test));
        if let [(_, run)] = &mut originals[..]
            && let Ok(head) = run
            && head.span.style.is_batch
        {
            let members = store.members(head).await.map_err(ApiError::from).and_then(|members| {
                let mut members = members.unwrap_or_default();
                members.retain(|run| matching.as_ref().is_none_or(|matching| matching.contains(&run.id)));
                if members.is_empty() { Err(ApiError::NoRun) } else { Ok(members) }
            });
            match members {
                Ok(members) => return self.replay_batch(trigger, last, members).await,
                Err(error) => *run = Err(error),
            }
        }
        let account = |progress: &mut Progress, done| {
            pass(progress, last);
            (progress.searched, progress.done) = (progress.searched + count, progress.done + done);
        };
        let (progress, outcomes) = self.write_replays(trigger, originals, account).await?;
        self.advance(progress, outcomes).await
    }

    /// The head stands for these events of its batch, and gets the new run of the first.
    async fn replay_batch(&mut self, trigger: TriggerId, head: RunId, mut members: Vec<StoredRun>) -> Result<(), Halt> {
        let (grouped, place_of) =
            (members.len() as u64 - 1, |run: &StoredRun| (run.first_stored_us(), run.id.position()));
        let reached = self.progress.visit.as_ref().and_then(|visit| visit.batch.as_ref());
        if let Some(reached) = reached.filter(|place| place.head == head.to_string()) {
            members.retain(|run| place_of(run) > (reached.first_stored_us, reached.position));
        }
        let mut first = None;
        loop {
            let some: Vec<_> = members.drain(..members.len().min(MEMBERS_PER_STEP)).collect();
            let next = some.last().filter(|_| !members.is_empty()).map(place_of);
            let account = |progress: &mut Progress, _| match (next, &mut progress.visit) {
                (Some((first_stored_us, position)), Some(visit)) => {
                    visit.batch = Some(BatchPlace { head: head.to_string(), first_stored_us, position })
                }
                _ => {
                    pass(progress, head);
                    (progress.searched, progress.done) = (progress.searched + 1, progress.done + 1);
                    progress.grouped += grouped;
                }
            };
            let originals = some.into_iter().map(|run| (run.id, Ok(run))).collect();
            let (progress, mut outcomes) = self.write_replays(trigger, originals, account).await?;
            first = first.or(outcomes.iter().find_map(|(_, new)| new.as_ref().ok().copied()));
            outcomes.retain(|(_, new)| new.is_err());
            outcomes.extend(next.is_none().then_some((head, Ok(first.unwrap_or(head)))));
            self.advance(progress, outcomes).await?;
            if next.is_none() {
                return Ok(());
            }
        }
    }

    /// One step. `account` adds to its progress, given how many of the originals it replays.
    async fn write_replays(
        &self,
        trigger: TriggerId,
        mut originals: Vec<Original>,
        account: impl Fn(&mut Progress, u64),
    ) -> Result<(Progress, Vec<(RunId, Outcome)>), Halt> {
        loop {
            let stored = self.store().trigger_by_id(trigger).await?.ok_or(Halt::Interrupted)?;
            let runs: Vec<_> = originals.iter().filter_map(|(_, run)| run.clone().ok()).collect();
            let (prepared, mut batch) = (prepare_replays(&self.dispatcher, &stored, &runs).await?, Vec::new());
            for (run, append) in replayable(&mut originals).zip(prepared) {
                append.map_or_else(|error| *run = Err(error), |append| batch.push(append));
            }
            let mut progress = self.next_progress();
            for (id, error) in originals.iter().filter_map(|(id, run)| Some((id, run.as_ref().err()?))) {
                if is_worth_waiting_out(error) {
                    return Err(error.clone().into());
                }
                note_left(&mut progress, *id, error);
            }
            account(&mut progress, batch.len() as u64);
            let appended = match batch.len() {
                0 => Vec::new(),
                _ => self.store().append_step(trigger, batch, self.claim.step(&progress)).await?,
            };
            let (mut new, mut is_stale, count) = (Vec::new(), false, appended.len());
            for (run, appended) in replayable(&mut originals).zip(appended) {
                match appended? {
                    Appended::Stored { first: Some(first), .. } => new.push(first),
                    Appended::Refused(refusal) => {
                        let error = ApiError::of_refusal(&refusal);
                        return Err(error.with_quota_of(self.store(), &stored.trigger.namespace).await.into());
                    }
                    Appended::Stale => is_stale = true,
                    _ => *run = Err(ApiError::NoRun),
                }
            }
            if is_stale {
                return Err(Halt::Interrupted);
            }
            // Otherwise none was stored, and the step is tried again without those that are gone.
            if new.len() == count {
                let mut new = new.into_iter();
                let outcomes = originals.into_iter().map(|(id, run)| (id, run.map(|_| new.next().unwrap_or(id))));
                return Ok((progress, outcomes.collect()));
            }
        }
    }
}

fn replayable(originals: &mut [Original]) -> impl Iterator<Item = &mut Result<StoredRun, ApiError>> {
    originals.iter_mut().map(|(_, run)| run).filter(|run| run.is_ok())
}
