//! Mends the end of Redis's log after a crash.
//!
//! Redis's own recovery can leave a transaction open on disk, and then loses or half-applies later writes at the
//! restart after that. So the whole unfinished transaction is cut here. It was never acknowledged.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    process::Stdio,
};

use tokio::process::Command;

use super::{LocalError, program::Program};

const END_OF_TRANSACTION: &[u8] = b"*1\r\n$4\r\nEXEC\r\n";

pub(super) async fn mend_torn_log(program: &Program, dir: &Path) -> Result<(), LocalError> {
    let Some(log) = newest_log(&dir.join("appendonlydir"))? else { return Ok(()) };
    let mut checker = Command::new(&program.path);
    checker.arg0(program.checker_name).arg(&log).env("LC_ALL", "C").stdin(Stdio::null()).kill_on_drop(true);
    let report = checker.output().await?;
    if report.status.success() {
        return Ok(());
    }
    let damaged = || LocalError::Damaged { log: log.clone(), checker: program.checker_name };
    let sound_bytes = sound_length(&String::from_utf8_lossy(&report.stdout)).ok_or_else(damaged)?;

    let (mut file, mut tail) = (File::options().read(true).write(true).open(&log)?, Vec::new());
    file.seek(SeekFrom::Start(sound_bytes))?;
    file.read_to_end(&mut tail)?;
    // A whole transaction after the damage was acknowledged, and only the owner may give that up.
    if memchr::memmem::find(&tail, END_OF_TRANSACTION).is_some() {
        return Err(damaged());
    }
    file.set_len(sound_bytes)?;
    file.sync_all()?;
    tracing::warn!("cut an unfinished write of {} bytes from the end of Redis's log", tail.len());
    Ok(())
}

fn sound_length(report: &str) -> Option<u64> {
    report.split_once("ok_up_to=")?.1.split(',').next()?.parse().ok()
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
