//! A disk that can be filled without filling the machine's.

use std::{fs, io::Write, path::PathBuf, process::Stdio};

use hookrun_client::Client;
use tempfile::TempDir;
use tokio::process::Command;

use crate::support::*;

/// Less than a pack, so that each write is cut off partway.
const BYTES_LEFT: u64 = 64 << 10;

pub struct Disk {
    /// Has a tmpfs mounted in a namespace of its own, which ends with it. `None` where that is not allowed.
    holder: Option<Process>,
    path: PathBuf,
    _dir: TempDir,
}

impl Disk {
    pub async fn new(bytes: u64) -> Self {
        let dir = TempDir::new().unwrap();
        let mounted = |then: &str| {
            let script = format!("mount -t tmpfs -o size={bytes} tmpfs \"$0\" && {then}");
            let mut unshare = Command::new("unshare");
            unshare.args(["--map-root-user", "--mount", "sh", "-c", &script]).arg(dir.path()).kill_on_drop(true);
            unshare
        };
        if !mounted("true").output().await.is_ok_and(|tried| tried.status.success()) {
            println!(
                "NO TMPFS CAN BE MOUNTED HERE: a limit on the size of the dispatcher's files stands in for a full disk."
            );
            return Self { holder: None, path: dir.path().into(), _dir: dir };
        }
        let holder = Process::start(mounted("echo mounted && exec cat").stdin(Stdio::piped()));
        holder.wait_for("mounted").await;
        Self {
            path: format!("/proc/{}/root{}", holder.id(), dir.path().display()).into(),
            holder: Some(holder),
            _dir: dir,
        }
    }

    pub fn url(&self) -> String {
        format!("file://{}/archive", self.path.display())
    }

    /// Under the stand-in, the dispatcher must get an error from a write that is too long, and not a signal.
    pub async fn prepare(&self, mut stack: Stack<RedisGroup>) -> Stack<RedisGroup> {
        if self.holder.is_none() {
            let line = ["dispatcher", "--grpc", ANY_PORT, "--public-url", &stack.ingress.url, "--log", "info"];
            let (plain, mut shell) = (stack.site.command(&line), Command::new("sh"));
            let plain = plain.as_std();
            shell.args(["-c", "trap '' XFSZ; exec \"$0\" \"$@\""]).arg(plain.get_program()).args(plain.get_args());
            shell.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?)))).kill_on_drop(true);
            let process = Process::start(&mut shell);
            stack.dispatcher = Service { url: process.url("grpc").await, process };
            stack.client = Client::new(&stack.dispatcher.url, &stack.api_key).unwrap();
        }
        stack
    }

    pub fn fill(&self, dispatcher: &Process) {
        if self.holder.is_none() {
            return limit_files(dispatcher, BYTES_LEFT);
        }
        let mut ballast = fs::File::create(self.path.join("ballast")).unwrap();
        let error = std::iter::repeat_with(|| ballast.write_all(&[1; 1 << 16])).find_map(Result::err).unwrap();
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
        ballast.set_len(ballast.metadata().unwrap().len() - BYTES_LEFT).unwrap();
    }

    pub fn free(&self, dispatcher: &Process) {
        match self.holder {
            Some(_) => fs::remove_file(self.path.join("ballast")).unwrap(),
            None => limit_files(dispatcher, "unlimited"),
        }
    }
}

fn limit_files(process: &Process, bytes: impl std::fmt::Display) {
    let options = [format!("--pid={}", process.id()), format!("--fsize={bytes}:")];
    Finished(std::process::Command::new("prlimit").args(options).output().unwrap()).ok();
}
