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
    let report = String::from_utf8_lossy(&report.stdout);
    let sound_bytes = sound_length(&report).ok_or_else(damaged)?;

    let mut file = File::options().read(true).write(true).open(&log)?;
    // If the log merely ends early, what looks like the end of a transaction is part of a sender's body.
    if !report.contains("bytes, got") && !report.contains("Reached EOF") {
        let mut rest = Vec::new();
        file.seek(SeekFrom::Start(damage_offset(&report).unwrap_or(sound_bytes)))?;
        file.read_to_end(&mut rest)?;
        // A whole transaction after the damage was acknowledged, and only the owner may give that up.
        if memchr::memmem::find(&rest, END_OF_TRANSACTION).is_some() {
            return Err(damaged());
        }
    }
    let cut_bytes = file.metadata()?.len() - sound_bytes;
    file.set_len(sound_bytes)?;
    file.sync_all()?;
    tracing::warn!("cut an unfinished write of {cut_bytes} bytes from the end of Redis's log");
    Ok(())
}

fn sound_length(report: &str) -> Option<u64> {
    report.split_once("ok_up_to=")?.1.split(',').next()?.parse().ok()
}

fn damage_offset(report: &str) -> Option<u64> {
    let (offset, _) = report.lines().find_map(|line| line.strip_prefix("0x")?.split_once(':'))?;
    u64::from_str_radix(offset.trim(), 16).ok()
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The deployments' script has the same job, so it takes the same test.
    #[tokio::test]
    async fn a_write_is_cut_wherever_it_was_torn_whatever_its_body_holds() {
        let (program, dir) = (Program::find().unwrap(), tempfile::tempdir().unwrap());
        let log = dir.path().join("appendonlydir/a.incr.aof");
        fs::create_dir(log.parent().unwrap()).unwrap();
        fs::write(log.with_file_name("appendonly.aof.manifest"), "file a.incr.aof seq 1 type i").unwrap();
        let write = redis::pipe().atomic().set("k", END_OF_TRANSACTION).get_packed_pipeline();
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/redis/start-redis"));
        script.arg("--version").current_dir(&dir);
        for length in 1..write.len() {
            let torn = [&write, &write[..length]].concat();
            fs::write(&log, &torn).unwrap();
            mend_torn_log(&program, dir.path()).await.unwrap();
            assert_eq!(fs::read(&log).unwrap(), write, "{length}");
            fs::write(&log, &torn).unwrap();
            assert!(script.output().await.unwrap().status.success(), "{length}");
            assert_eq!(fs::read(&log).unwrap(), write, "{length}");
        }
    }
}
