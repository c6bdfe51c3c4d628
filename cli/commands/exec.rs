//! `exec`: an executor that runs a command.

use std::{
    ffi::OsString,
    io,
    num::NonZeroUsize,
    process::{ExitStatus, Stdio},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use clap::Args;
use hookrun_client::{Executor, Job, Outcome};
use hookrun_core::{names::DEFAULT_QUEUE, units::parse_duration};
use hookrun_service::Signals;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{ChildStderr, Command},
    sync::{mpsc, watch},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use crate::connection::{Connection, short_name};

/// With the exit status, this fits in the 1 KiB that an attempt's error may have.
const STDERR_TAIL_BYTES: usize = 900;
/// A process that the command left running can keep its standard error open for good.
const STDERR_LINGER: Duration = Duration::from_millis(200);

#[derive(Args)]
pub struct Exec {
    /// The queue to take runs from
    #[arg(long, env = "HOOKRUN_QUEUE", default_value = DEFAULT_QUEUE)]
    queue: String,
    /// How many commands may run at once
    #[arg(long, env = "HOOKRUN_CONCURRENCY", default_value = "1", value_name = "N")]
    concurrency: NonZeroUsize,
    /// How long a run is held up if this process dies. The command may take longer
    #[arg(long, env = "HOOKRUN_LEASE", value_parser = parse_duration, default_value = "30s", value_name = "TIME")]
    lease: Duration,
    /// After SIGTERM, how long commands get to finish before they are killed and their runs released
    #[arg(long, env = "HOOKRUN_GRACE", value_parser = parse_duration, default_value = "20s", value_name = "TIME")]
    grace: Duration,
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
        let executor = Executor::new(self.connection.client()?)
            .namespace(&self.connection.namespace)
            .queue(self.queue)
            .concurrency(self.concurrency.get())
            .lease_duration(self.lease)
            .grace(self.grace);

        let (command, (broken, mut breakage)) = (Arc::new(self.command), mpsc::channel(1));
        let handler = move |job: Job| {
            let (command, broken) = (command.clone(), broken.clone());
            async move {
                attempt(&command, &job).await.unwrap_or_else(|error| {
                    // The fault is this executor's, and must not use up the attempts of every run in the queue.
                    let _ = broken.try_send(error);
                    Outcome::release()
                })
            }
        };
        let (mut signals, mut failure) = (Signals::catch()?, None);
        let stop = CancellationToken::new();
        let watch_for_stop = async {
            tokio::select! {
                _ = signals.next() => tracing::info!("finishing the commands that are running; signal again to kill them"),
                error = breakage.recv() => failure = error,
            }
            stop.cancel();
            signals.next().await;
        };
        tokio::select! {
            result = executor.run(handler, stop.cancelled()) => result?,
            () = watch_for_stop => {}
        }
        failure.map_or(Ok(()), |error| Err(error).context(cannot_run))
    }
}

async fn attempt(command: &[OsString], job: &Job) -> io::Result<Outcome> {
    let run = &job.run;
    let variables = [
        ("HOOKRUN_RUN_ID", run.id.as_str()),
        ("HOOKRUN_ATTEMPT", &run.attempt.to_string()),
        ("HOOKRUN_TRIGGER", short_name(&run.trigger)),
        ("HOOKRUN_DELIVERY_ID", &run.delivery_id),
        ("HOOKRUN_WORKFLOW", &run.workflow),
        ("HOOKRUN_ROUTE_KEY", &run.route_key),
    ];
    let mut child = Command::new(&command[0])
        .args(&command[1..])
        // A variable cannot hold a NUL.
        .envs(variables.map(|(name, value)| (name, value.replace('\0', "\u{fffd}"))))
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        // Ctrl-C then leaves it its grace time, and it can be killed with all that it started.
        .process_group(0)
        .spawn()?;
    let mut group = KillOnDrop(child.id().and_then(|id| Pid::from_raw(id as i32)));
    let (tail_sender, tail) = watch::channel(Vec::new());
    let relay = tokio::spawn(relay_stderr(child.stderr.take().expect("it is piped"), tail_sender));
    let mut stdin = child.stdin.take().expect("it is piped");
    let feed = async {
        // The command need not read its input.
        let _ = stdin.write_all(&job.output).await;
        drop(stdin);
        std::future::pending().await
    };
    let status = tokio::select! {
        status = child.wait() => status?,
        never = feed => never,
    };
    group.0 = None;
    let _ = timeout(STDERR_LINGER, relay).await;
    Ok(outcome(job, status, &tail.borrow()))
}

fn outcome(job: &Job, status: ExitStatus, stderr_tail: &[u8]) -> Outcome {
    if status.success() {
        return Outcome::complete();
    }
    tracing::warn!("attempt {} of {} failed with {status}", job.run.attempt, job.run.id);
    Outcome::retry(format!("{status}\n{}", String::from_utf8_lossy(stderr_tail)).trim_end())
}

/// Passes the command's standard error on, and keeps its end for the attempt's error.
async fn relay_stderr(mut source: ChildStderr, tail: watch::Sender<Vec<u8>>) {
    let (mut buffer, mut stderr) = (vec![0; 8192], tokio::io::stderr());
    while let Ok(count @ 1..) = source.read(&mut buffer).await {
        tail.send_modify(|tail| {
            tail.extend_from_slice(&buffer[..count]);
            tail.drain(..tail.len().saturating_sub(STDERR_TAIL_BYTES));
        });
        let _ = stderr.write_all(&buffer[..count]).await;
        let _ = stderr.flush().await;
    }
}

/// Ends a process group whose run was cancelled, lost or released.
struct KillOnDrop(Option<Pid>);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        let _ = self.0.map(|group| kill_process_group(group, Signal::KILL));
    }
}
