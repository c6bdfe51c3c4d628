//! `exec`: an executor that runs a command.

mod attempt;
mod watchdog;

use std::{ffi::OsString, num::NonZeroUsize, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use clap::Args;
use hookrun_client::{Executor, Job, Outcome};
use hookrun_core::{
    flow::LEASE_TERMS,
    names::DEFAULT_QUEUE,
    time::{api_duration, duration_within},
    units::parse_duration,
};
use hookrun_service::Signals;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use self::{
    attempt::{Program, attempt},
    watchdog::Watchdog,
};
use crate::connection::Connection;

#[derive(Args)]
pub struct Exec {
    /// The queue to take runs from
    #[arg(long, env = "HOOKRUN_QUEUE", default_value = DEFAULT_QUEUE)]
    queue: String,
    /// How many commands may run at once
    #[arg(long, env = "HOOKRUN_CONCURRENCY", default_value = "1", value_name = "N")]
    concurrency: NonZeroUsize,
    /// How long a run is held up if this process dies. The command may take longer
    #[arg(long, env = "HOOKRUN_LEASE", value_parser = lease_term, default_value = "30s", value_name = "TIME")]
    lease: Duration,
    /// After SIGTERM, how long commands get to finish before they are killed and their runs released
    #[arg(long, env = "HOOKRUN_GRACE", value_parser = parse_duration, default_value = "20s", value_name = "TIME")]
    grace: Duration,
    /// Answer a sender that waits (`respond.wait`) with the command's standard output
    #[arg(long)]
    reply: bool,
    /// Gets the run's output on standard input. Exit 0 completes the run; anything else retries it
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    connection: Connection,
}

impl Exec {
    pub async fn run(self) -> Result<()> {
        let cannot_run = format!("cannot run {}", self.command[0].display());
        which::which(&self.command[0]).context(cannot_run.clone())?;
        let (stop, hurry) = (CancellationToken::new(), CancellationToken::new());
        let executor = Executor::new(self.connection.client()?)
            .namespace(&self.connection.namespace)
            .queue(self.queue)
            .concurrency(self.concurrency.get())
            .lease_duration(self.lease)
            .grace(self.grace)
            .hurry(hurry.clone());

        let watchdog = Watchdog::start().context("cannot run /bin/sh")?;
        let program = Arc::new(Program { command: self.command, replies: self.reply, watchdog });
        let (broken, mut breakage) = mpsc::channel(1);
        let handler = move |job: Job| {
            let (program, broken) = (program.clone(), broken.clone());
            async move {
                attempt(&program, &job).await.unwrap_or_else(|error| {
                    // The fault is this executor's, and must not use up the attempts of every run in the queue.
                    let _ = broken.try_send(error);
                    Outcome::release()
                })
            }
        };
        let (mut signals, mut failure) = (Signals::catch()?, None);
        let watch_for_stop = async {
            tokio::select! {
                _ = signals.next() => tracing::info!("finishing the commands that are running; signal again to kill them"),
                error = breakage.recv() => failure = error,
            }
            stop.cancel();
            signals.next().await;
            hurry.cancel();
            std::future::pending().await
        };
        tokio::select! {
            result = executor.run(handler, stop.cancelled()) => result?,
            never = watch_for_stop => never,
        }
        failure.map_or(Ok(()), |error| Err(error).context(cannot_run))
    }
}

fn lease_term(text: &str) -> Result<Duration, String> {
    let term = Some(api_duration(parse_duration(text)?));
    Ok(duration_within("", term, LEASE_TERMS).map_err(|invalid| invalid.problem)?.unwrap_or_default())
}
