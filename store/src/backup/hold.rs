//! While a backup holds the archive, no dispatcher removes anything from it.

use std::time::Duration;

use futures_util::future::try_join_all;
use hookrun_core::time::millis;

use super::{BackupError, BackupResult, random_id};
use crate::{
    Store,
    format::{ids::Partition, keys::Scope},
    redis::{link::With, script},
};

/// How long a backup that was killed delays removals, and how long Redis may be away from one that runs.
const TERM: Duration = Duration::from_secs(60);
const RENEWAL_INTERVAL: Duration = Duration::from_secs(5);

/// Any number of backups can have one at once.
pub struct Hold {
    store: Store,
    id: String,
    partitions: Vec<Partition>,
}

impl Store {
    pub async fn hold_archive(&self) -> BackupResult<Hold> {
        let hold = Hold { store: self.clone(), id: random_id(), partitions: self.partitions().collect() };
        hold.change("take").await.map(|()| hold)
    }
}

impl Hold {
    /// Returns only if it has lapsed.
    pub async fn keep(&self) -> BackupError {
        loop {
            tokio::time::sleep(RENEWAL_INTERVAL).await;
            match self.change("renew").await {
                Ok(()) => {}
                Err(BackupError::Store(error)) => tracing::warn!("cannot renew the hold on the archive: {error}"),
                Err(lapsed) => return lapsed,
            }
        }
    }

    /// Succeeds only if it has held without a break.
    pub async fn release(self) -> BackupResult<()> {
        self.change("release").await
    }

    async fn change(&self, action: &str) -> BackupResult<()> {
        let calls = self.partitions.iter().map(|partition| {
            let scope = Scope::Partition(*partition);
            self.store.0.writes.write(scope, script::HOLD_ARCHIVE.call(scope).with((action, &self.id, millis(TERM))))
        });
        if try_join_all(calls).await?.contains(&false) { Err(BackupError::HoldLapsed) } else { Ok(()) }
    }
}
