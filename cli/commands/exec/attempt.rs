//! Runs the command once.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, Seek, Write},
    path::Path,
    process::{ExitStatus, Stdio},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use hookrun_client::{
    Job, Outcome,
    api::{HttpReply, Resume},
    callback_json,
};
use hookrun_core::{
    names::{namespace_of, short_name},
    redact::Secrets,
    reply::MAX_EXECUTOR_BODY_BYTES,
};
use rustix::process::Pid;
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{ChildStderr, ChildStdout, Command},
    sync::watch,
    time::timeout,
};

use super::{arguments::Arguments, watchdog::Watchdog};
use crate::{
    executor::{LEASE_TOKEN_VARIABLE, Trouble},
    print::text_or_base64,
};

/// With the exit status, this fits in the 1 KiB that an attempt's error may have.
const STDERR_TAIL_BYTES: usize = 900;
/// A process that the command left running can keep its standard error open for good.
const STDERR_LINGER: Duration = Duration::from_millis(200);

pub struct Program {
    pub path: OsString,
    pub arguments: Arguments,
    /// `None` removes one.
    pub variables: Vec<(&'static str, Option<OsString>)>,
    /// Masked in an attempt's error, which viewers read.
    pub secrets: Secrets,
    /// Its standard output answers the sender.
    pub replies: bool,
    pub watchdog: Watchdog,
}

pub async fn attempt(program: Arc<Program>, job: Job) -> Result<Outcome, Trouble> {
    let arguments = program.arguments.for_job(&job).await?;
    match run(&program, arguments, &job).await {
        Err(error) if error.kind() == io::ErrorKind::ArgumentListTooLong => Ok(Outcome::fail(error)),
        ran => ran.with_context(|| format!("cannot run {}", program.path.display())).map_err(Trouble::Executor),
    }
}

/// Readable by this user alone, and removed when it is dropped.
fn resume_file(Resume { state, callbacks }: &Resume) -> io::Result<NamedTempFile> {
    let (state_key, state) = text_or_base64("state", state);
    let callbacks: Vec<_> =
        callbacks.iter().map(|(name, it)| format!("{}:{}", json!(name), callback_json(it))).collect();
    let mut file = NamedTempFile::with_suffix(".json")?;
    file.write_all(format!("{{\"{state_key}\":{state},\"callbacks\":{{{}}}}}\n", callbacks.join(",")).as_bytes())?;
    Ok(file)
}

/// Whole before the command starts: a pipe would end early, with no error, if `exec` were killed.
fn input_file(output: &[u8]) -> io::Result<File> {
    // In memory, since a container may have nowhere to write.
    #[cfg(target_os = "linux")]
    let mut file = File::from(rustix::fs::memfd_create("input", rustix::fs::MemfdFlags::CLOEXEC)?);
    #[cfg(not(target_os = "linux"))]
    let mut file = tempfile::tempfile()?;
    file.write_all(output)?;
    file.rewind()?;
    Ok(file)
}

async fn run(
    Program { path, variables, secrets, replies, watchdog, .. }: &Program,
    arguments: Vec<OsString>,
    job: &Job,
) -> io::Result<Outcome> {
    let (run, resume_file) = (&job.run, job.resume.as_ref().map(resume_file).transpose()?);
    let facts = [
        ("HOOKRUN_RUN_ID", run.id.as_str()),
        ("HOOKRUN_ATTEMPT", &run.attempt.to_string()),
        ("HOOKRUN_NAMESPACE", namespace_of(&run.name)),
        ("HOOKRUN_TRIGGER", short_name(&run.trigger)),
        ("HOOKRUN_ROUTE", &run.route),
        ("HOOKRUN_EVENT_TYPE", &run.event_type),
        ("HOOKRUN_TEST", if run.test { "1" } else { "" }),
        ("HOOKRUN_DELIVERY_ID", &run.delivery_id),
        ("HOOKRUN_WORKFLOW", &run.workflow),
        ("HOOKRUN_ROUTE_KEY", &run.route_key),
        ("TRACEPARENT", &job.traceparent),
        (LEASE_TOKEN_VARIABLE, job.lease_token()),
    ];
    let mut command = Command::new(path);
    for (name, value) in variables {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    let mut child = command
        .args(arguments)
        // A variable cannot hold a NUL.
        .envs(facts.map(|(name, value)| (name, value.replace('\0', "\u{fffd}"))))
        .env("HOOKRUN_RESUME", resume_file.as_ref().map_or(Path::new(""), NamedTempFile::path))
        .stdin(input_file(&job.output)?)
        .stdout(if *replies { Stdio::piped() } else { Stdio::inherit() })
        .stderr(Stdio::piped())
        // Ctrl-C then leaves it its grace time, and it can be killed with all that it started.
        .process_group(0)
        .spawn()?;
    let group = watchdog.watch(child.id().and_then(|id| Pid::from_raw(id as i32)).expect("it has not been waited for"));
    let (tail_sender, tail) = watch::channel(Vec::new());
    let stderr = child.stderr.take().expect("it is piped");
    let relay = tokio::spawn(relay_stderr(stderr, tail_sender, STDERR_TAIL_BYTES + secrets.margin()));
    let reply = read_reply(child.stdout.take());
    let (status, reply) = tokio::try_join!(child.wait(), reply)?;
    group.finished();
    let _ = timeout(STDERR_LINGER, relay).await;
    Ok(outcome(job, status, reply, &secrets.mask_end(&tail.borrow(), STDERR_TAIL_BYTES)))
}

fn outcome(job: &Job, status: ExitStatus, reply: Option<HttpReply>, stderr_tail: &[u8]) -> Outcome {
    if status.success() {
        return reply.map_or_else(Outcome::complete, Outcome::reply);
    }
    tracing::warn!("attempt {} of {} failed with {status}", job.run.attempt, job.run.id);
    Outcome::retry(format!("{status}\n{}", String::from_utf8_lossy(stderr_tail)).trim_end())
}

/// Passes the command's standard error on, and keeps its end for the attempt's error.
async fn relay_stderr(mut source: ChildStderr, tail: watch::Sender<Vec<u8>>, most: usize) {
    let (mut buffer, mut stderr) = (vec![0; 8192], tokio::io::stderr());
    while let Ok(count @ 1..) = source.read(&mut buffer).await {
        tail.send_modify(|tail| {
            tail.extend_from_slice(&buffer[..count]);
            tail.drain(..tail.len().saturating_sub(most));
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
