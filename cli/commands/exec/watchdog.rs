//! Ends commands that would outlive their leases, even when `exec` itself is killed.

use std::{
    io::{self, Write},
    os::unix::process::CommandExt,
    process::{ChildStdin, Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process_group};

/// Reads `+ GROUP` and `- GROUP`. Its input ends when `exec` does, however that happens.
const SCRIPT: &str = r#"
trap '' INT TERM HUP
groups=' '
while read -r sign group; do
  if [ "$sign" = + ]; then groups="$groups$group "; else groups="${groups%% $group *} ${groups#* $group }"; fi
done
for group in $groups; do kill -s KILL -- "-$group"; done
"#;

pub struct Watchdog(ChildStdin);

/// A process group, which is killed if this is dropped before `finished`: its run was cancelled, lost or released.
pub struct Watched<'a> {
    watchdog: &'a Watchdog,
    group: Pid,
    is_finished: bool,
}

impl Watchdog {
    pub fn start() -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        Ok(Self(shell.spawn()?.stdin.expect("it is piped")))
    }

    pub fn watch(&self, group: Pid) -> Watched<'_> {
        self.tell('+', group);
        Watched { watchdog: self, group, is_finished: false }
    }

    /// One short write, so that lines from several threads do not mix. Without the watchdog, commands still run.
    fn tell(&self, sign: char, group: Pid) {
        let _ = (&self.0).write_all(format!("{sign} {}\n", group.as_raw_nonzero()).as_bytes());
    }
}

impl Watched<'_> {
    pub fn finished(mut self) {
        self.is_finished = true;
    }
}

impl Drop for Watched<'_> {
    fn drop(&mut self) {
        if !self.is_finished {
            let _ = kill_process_group(self.group, Signal::KILL);
        }
        self.watchdog.tell('-', self.group);
    }
}
