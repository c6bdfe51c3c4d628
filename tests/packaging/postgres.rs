//! A PostgreSQL for the examples that write to one.

use std::os::unix::fs::chown;

use tempfile::TempDir;
use tokio::process::Command;

use crate::support::*;

const NOBODY: u32 = 65534;

/// On a Unix socket.
pub struct Postgres {
    /// How to connect.
    pub database: String,
    process: Process,
    _dir: TempDir,
}

impl Postgres {
    pub async fn start() -> Self {
        // It refuses to run as root.
        let (dir, is_root) = (TempDir::new().unwrap(), rustix::process::geteuid().is_root());
        chown(dir.path(), is_root.then_some(NOBODY), None).unwrap();
        let command = |program| {
            let mut command = Command::new(program);
            command.args(["-D", "data"]).current_dir(dir.path()).kill_on_drop(true);
            if is_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            command
        };
        finish(command("initdb").args([
            "--username=crm",
            "--auth=trust",
            "--no-sync",
            "--no-locale",
            "--encoding=UTF8",
        ]))
        .await
        .ok();
        let process = Process::start(command("postgres").args(["-h", "", "-k"]).arg(dir.path()));
        process.wait_for("ready to accept connections").await;
        Self { database: format!("host={} user=crm dbname=postgres", dir.path().display()), process, _dir: dir }
    }

    pub async fn psql(&self, arguments: &[&str]) -> String {
        let mut psql = Command::new("psql");
        finish(psql.args(["-AtX", "-v", "ON_ERROR_STOP=1", &self.database]).args(arguments)).await.ok().to_owned()
    }

    pub async fn stop(mut self) {
        self.process.signal(Signal::INT);
        self.process.exit().await;
    }
}
