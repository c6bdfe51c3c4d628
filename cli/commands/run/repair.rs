//! `run retry`, `replay`, `cancel` and `discard`.

use anyhow::{Context, Result, bail, ensure};
use hookrun_client::{Client, api::*};
use hookrun_core::{keyword::Keyword, names::run_name, repairs};
use serde_json::json;

use super::{
    filters::Filters,
    selection::{ChosenRuns, Selection},
    view,
};
use crate::{
    connection::{Connection, reply},
    print::{self, Format, counted, if_set},
};

const RUNS_PER_CALL: usize = 200;
/// These concern one run, and are no reason to stop.
const LEFT_ALONE: [&str; 4] = ["WRONG_RUN_STATE", "RUN_NOT_FOUND", "EXPRESSION_FAILS", "OUTCOME_OF_CALLBACK"];

pub struct Repair<'a> {
    pub client: &'a Client,
    pub connection: &'a Connection,
    pub format: Format,
    pub action: RepairAction,
    pub ungroup: bool,
}

impl Repair<'_> {
    pub async fn run(&self, mut selection: Selection) -> Result<()> {
        match &selection.id {
            Some(id) if !selection.dry_run => return self.one(id).await,
            Some(_) => {}
            None => self.complete(&mut selection.filters)?,
        }
        // A test is dispatched only when it is asked for by its id.
        let is_for_tests = selection.id.is_some() || self.action != RepairAction::Replay;
        // What is done to a group's run is done to the events that were folded into it.
        let is_for_grouped = selection.id.is_some() || selection.filters.state.is_some();
        let wanted = |run: &Run| {
            self.applies(run.state())
                && (is_for_tests || !run.test)
                && (is_for_grouped || run.state() != RunState::Grouped)
        };
        let mut chosen = selection.choose(self.client, self.connection, wanted).await?;
        if selection.dry_run {
            return chosen.print_dry_run(self.format, self.done());
        }
        // The others go newest first, so that removing a run never lets the next with its order key start.
        if matches!(self.action, RepairAction::Retry | RepairAction::Replay) {
            chosen.put_oldest_first();
        }
        let mut done = 0;
        let result = self.many(&selection, &chosen, &mut done).await;
        result.with_context(|| format!("stopped after {done} of {}", counted(chosen.count(), "run")))?;
        let mut sentence = format!("{} {}.{}", counted(done, "run"), self.done(), chosen.groups_note());
        if done < chosen.count() {
            sentence += &format!(" {} left alone; --json says why.", counted(chosen.count() - done, "run"));
        }
        Ok(if self.format.json { Ok(()) } else { print::line(sentence) }?)
    }

    /// Retrying a queued run ends its wait.
    fn applies(&self, state: RunState) -> bool {
        repairs::applies(self.action, state) || (self.action, state) == (RepairAction::Retry, RunState::Queued)
    }

    fn done(&self) -> &'static str {
        repairs::participle(self.action)
    }

    /// A forgotten option must not reach every run.
    fn complete(&self, filters: &mut Filters) -> Result<()> {
        ensure!(*filters != Filters::default(), "give a run's id, filters such as --trigger and --state, or --all");
        match (filters.state, self.action) {
            (Some(state), _) => {
                ensure!(self.applies(state), "a {} run cannot be {}", state.keyword(), self.done())
            }
            (None, RepairAction::Retry) => filters.state = Some(RunState::Failed),
            (None, RepairAction::Discard | RepairAction::Replay) => {
                ensure!(filters.all, "say which runs: --state, or --all for every state")
            }
            (None, _) => {}
        }
        Ok(())
    }

    async fn one(&self, id: &str) -> Result<()> {
        let (mut runs, name) = (self.client.runs(), run_name(self.connection.namespace(), id));
        let run = match self.action {
            RepairAction::Retry => reply(runs.retry_run(RetryRunRequest { name, ungroup: self.ungroup }).await)?,
            RepairAction::Replay => reply(runs.replay_run(ReplayRunRequest { name }).await)?,
            RepairAction::Cancel => reply(runs.cancel_run(CancelRunRequest { name }).await)?,
            RepairAction::Discard | RepairAction::Unspecified => {
                reply(runs.discard_run(DiscardRunRequest { name }).await)?;
                return Ok(self
                    .format
                    .outcome(&json!({"id": id, "discarded": true}), &format!("{id} is discarded."))?);
            }
        };
        Ok(self.format.outcome(&view::to_json(&run), &view::summary(&run))?)
    }

    async fn many(&self, selection: &Selection, chosen: &ChosenRuns, done: &mut usize) -> Result<()> {
        let mut pace = selection.pace(chosen.count());
        let step_size = pace.step_size(RUNS_PER_CALL);
        for runs in chosen.0.values().flat_map(|runs| runs.chunks(step_size)) {
            pace.admit(runs.len()).await;
            let request = RepairRunsRequest {
                parent: self.connection.parent(),
                run_ids: runs.iter().map(|run| run.id.clone()).collect(),
                action: self.action.into(),
                state: selection.filters.state.map_or(0, Into::into),
                ungroup: self.ungroup,
            };
            let results = reply(self.client.runs().repair_runs(request).await)?.results;
            *done += results.iter().filter(|result| result.reason.is_empty()).count();
            pace.bar.inc(runs.len() as u64);
            if self.format.json {
                let mut rows = runs.iter().zip(&results).map(|(run, result)| {
                    json!({"id": run.id, "done": result.reason.is_empty(), "newId": if_set(&result.new_run_id), "error": if_set(&result.message)})
                });
                pace.bar.suspend(|| rows.try_for_each(print::line))?;
            }
            if let Some(failure) =
                results.iter().find(|it| if_set(&it.reason).is_some_and(|reason| !LEFT_ALONE.contains(&reason)))
            {
                bail!("{}", failure.message);
            }
        }
        Ok(())
    }
}
