//! `run retry`, `replay`, `cancel` and `discard`.

use std::{io, sync::mpsc};

use anyhow::{Result, ensure};
use clap::Args;
use hookrun_client::{Client, api::*};
use hookrun_core::{keyword::Keyword, names::run_name, repairs};
use serde_json::json;

use super::{filters::Filters, selection::Selection, view};
use crate::{
    commands::operation,
    connection::{Connection, reply},
    print::{self, Format, counted, if_set},
};

#[derive(Args)]
pub struct RepairOptions {
    /// Print the operation's id, and do not wait for it
    #[arg(long, conflicts_with_all = ["id", "dry_run"])]
    detach: bool,
    #[command(flatten)]
    selection: Selection,
}

pub struct Repair<'a> {
    pub client: &'a Client,
    pub connection: &'a Connection,
    pub format: Format,
    pub action: RepairAction,
    pub ungroup: bool,
}

impl Repair<'_> {
    pub async fn run(&self, RepairOptions { detach, mut selection }: RepairOptions) -> Result<()> {
        match &selection.id {
            Some(id) if !selection.dry_run => return self.one(id).await,
            Some(_) => {}
            None => self.complete(&mut selection.filters)?,
        }
        if selection.dry_run {
            let wanted = |run: &Run| match selection.id {
                Some(_) => repairs::reaches(self.action, Some(run.state()), run.state()),
                None => repairs::reaches_tests(self.action) || !run.test,
            };
            return selection.print_dry_run(self.client, self.connection, self.format, Some(self.action), wanted).await;
        }
        let spec = OperationSpec {
            action: self.action.into(),
            search: Some(selection.filters.search()),
            ungroup: self.ungroup,
            rate: selection.rate.unwrap_or_default(),
            report_results: self.format.json && !detach,
        };
        let request = StartOperationRequest { parent: self.connection.parent(), spec: Some(spec) };
        let started = reply(self.client.runs().start_operation(request).await)?;
        match (detach, self.format.json) {
            (true, _) => Ok(self.format.outcome(&operation::to_json(&started), &started.id)?),
            (false, true) => self.print_results(started).await,
            (false, false) => {
                let ended = operation::follow(self.client, started, drop).await?;
                if ended.state() == OperationState::Succeeded {
                    print::line(operation::summary(&ended))?;
                }
                operation::verdict(&ended)
            }
        }
    }

    fn done(&self) -> &'static str {
        repairs::participle(self.action)
    }

    /// A forgotten option must not reach every run.
    fn complete(&self, filters: &mut Filters) -> Result<()> {
        ensure!(*filters != Filters::default(), "give a run's id, filters such as --trigger and --state, or --all");
        match (filters.state, self.action) {
            (Some(state), _) => {
                ensure!(
                    repairs::reaches(self.action, Some(state), state),
                    "a {} run cannot be {}",
                    state.keyword(),
                    self.done()
                )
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

    /// From a thread of its own, since the server keeps only the latest for a reader that lags.
    async fn print_results(&self, started: Operation) -> Result<()> {
        let (sender, receiver) = mpsc::channel::<Vec<RepairResult>>();
        let printer = tokio::task::spawn_blocking(move || {
            receiver.into_iter().try_fold(0, |count, results| {
                let lines = results.iter().map(|result| {
                    let (new_id, error) = (if_set(&result.new_run_id), if_set(&result.message));
                    format!(
                        "{}\n",
                        json!({"id": result.run_id, "done": result.reason.is_empty(), "newId": new_id, "error": error})
                    )
                });
                print::bytes(lines.collect::<String>().as_bytes())?;
                io::Result::Ok(count + results.len() as u64)
            })
        });
        let ended = operation::follow(self.client, started, move |results| drop(sender.send(results))).await?;
        if let missing @ 1.. = (ended.done_count + ended.left_count).saturating_sub(printer.await??) {
            eprintln!(
                "No line is printed for {}, whose results were not kept. {}",
                counted(missing as usize, "run"),
                operation::summary(&ended)
            );
        }
        operation::verdict(&ended)
    }
}
