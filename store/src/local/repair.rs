//! Mends the end of Redis's log after a crash.
//!
//! Redis's own recovery can leave a transaction open on disk, and then loses or half-applies later writes at the
//! restart after that. Its checker cuts the whole transaction, which was never acknowledged.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::Stdio,
};

use tokio::{io::AsyncWriteExt, process::Command};

use super::{LocalError, program::Program};

pub(super) async fn mend_torn_log(program: &Program, dir: &Path) -> Result<(), LocalError> {
    let Some(log) = newest_log(&dir.join("appendonlydir"))? else { return Ok(()) };
    if run_checker(program, &log, &[]).await? {
        return Ok(());
    }
    // The checker cuts at the first damage, wherever that is, so nothing is cut without a copy.
    let size = fs::metadata(&log)?.len();
    let copy = dir.join(format!("torn-at-{size}.aof"));
    fs::copy(&log, &copy)?;
    if !run_checker(program, &log, &["--fix"]).await? {
        return Err(LocalError::Unrepairable(log));
    }
    let cut_bytes = size - fs::metadata(&log)?.len();
    tracing::warn!(
        "cut {cut_bytes} unreadable bytes from the end of Redis's log; {} is the log as it was",
        copy.display()
    );
    Ok(())
}

/// The file that Redis was appending to: the last that its manifest lists as incremental.
fn newest_log(log_dir: &Path) -> io::Result<Option<PathBuf>> {
    let manifest = match fs::read_to_string(log_dir.join("appendonly.aof.manifest")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other?,
    };
    let newest = manifest.split_whitespace().rfind(|word| word.ends_with(".incr.aof"));
    Ok(newest.map(|name| log_dir.join(name)))
}

async fn run_checker(program: &Program, log: &Path, options: &[&str]) -> io::Result<bool> {
    let mut checker = Command::new(&program.path)
        .arg0(program.checker_name)
        .args(options)
        .arg(log)
        .env("LC_ALL", "C")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    // Confirms the cut. A checker with nothing to ask may have closed its input already.
    let _ = checker.stdin.take().expect("the input is piped").write_all(b"y\n").await;
    Ok(checker.wait().await?.success())
}
