//! Runs the command once.

use std::{
    ffi::OsString,
    io,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use hookrun_client::{Job, Outcome, api::HttpReply};
use hookrun_core::reply::MAX_EXECUTOR_BODY_BYTES;
use rustix::process::Pid;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{ChildStderr, ChildStdout, Command},
    sync::watch,
    time::timeout,
};

use super::watchdog::Watchdog;
use crate::connection::short_name;

/// With the exit status, this fits in the 1 KiB that an attempt's error may have.
const STDERR_TAIL_BYTES: usize = 900;
/// A process that the command left running can keep its standard error open for good.
const STDERR_LINGER: Duration = Duration::from_millis(200);

pub struct Program {
    pub command: Vec<OsString>,
    /// Its standard output answers the sender.
    pub replies: bool,
    pub watchdog: Watchdog,
}

pub async fn attempt(Program { command, replies, watchdog }: &Program, job: &Job) -> io::Result<Outcome> {
    let run = &job.run;
    let variables = [
        ("HOOKRUN_RUN_ID", run.id.as_str()),
        ("HOOKRUN_ATTEMPT", &run.attempt.to_string()),
        ("HOOKRUN_TRIGGER", short_name(&run.trigger)),
        ("HOOKRUN_EVENT_TYPE", &run.event_type),
        ("HOOKRUN_TEST", if run.test { "1" } else { "" }),
        ("HOOKRUN_DELIVERY_ID", &run.delivery_id),
        ("HOOKRUN_WORKFLOW", &run.workflow),
        ("HOOKRUN_ROUTE_KEY", &run.route_key),
    ];
    let mut child = Command::new(&command[0])
        .args(&command[1..])
        // A variable cannot hold a NUL.
        .envs(variables.map(|(name, value)| (name, value.replace('\0', "\u{fffd}"))))
        .stdin(Stdio::piped())
        .stdout(if *replies { Stdio::piped() } else { Stdio::inherit() })
        .stderr(Stdio::piped())
        // Ctrl-C then leaves it its grace time, and it can be killed with all that it started.
        .process_group(0)
        .spawn()?;
    let group = watchdog.watch(child.id().and_then(|id| Pid::from_raw(id as i32)).expect("it has not been waited for"));
    let (tail_sender, tail) = watch::channel(Vec::new());
    let relay = tokio::spawn(relay_stderr(child.stderr.take().expect("it is piped"), tail_sender));
    let mut stdin = child.stdin.take().expect("it is piped");
    let feed = async {
        // The command need not read its input.
        let _ = stdin.write_all(&job.output).await;
        drop(stdin);
        std::future::pending().await
    };
    let reply = read_reply(child.stdout.take());
    let (status, reply) = tokio::select! {
        ended = async { tokio::try_join!(child.wait(), reply) } => ended?,
        never = feed => never,
    };
    group.finished();
    let _ = timeout(STDERR_LINGER, relay).await;
    Ok(outcome(job, status, reply, &tail.borrow()))
}

fn outcome(job: &Job, status: ExitStatus, reply: Option<HttpReply>, stderr_tail: &[u8]) -> Outcome {
    if status.success() {
        return reply.map_or_else(Outcome::complete, Outcome::reply);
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

/// Keeps one byte more than a reply may have, so that a longer one is refused and not cut.
async fn read_reply(stdout: Option<ChildStdout>) -> io::Result<Option<HttpReply>> {
    let Some(mut stdout) = stdout else { return Ok(None) };
    let mut body = Vec::new();
    (&mut stdout).take(MAX_EXECUTOR_BODY_BYTES as u64 + 1).read_to_end(&mut body).await?;
    tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await?;
    Ok((!body.is_empty()).then(|| HttpReply { body: body.into(), ..HttpReply::default() }))
}
