//! Redis's part of a backup and of a restore. It knows nothing of the files that a backup is kept in.

pub(crate) mod hold;
mod packs;
mod pieces;
pub(crate) mod restore;
pub(crate) mod snapshot;
pub(crate) mod survey;

use hookrun_core::time::rfc3339;
use hookrun_proto::v1::AuditEntry;

use crate::{
    Error, Result, Store,
    format::keys::Scope,
    redis::{link::With, script},
};

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error(transparent)]
    Store(#[from] Error),
    #[error("{server} gives no snapshot ({refusal}); the user of a backup needs `+sync +replconf`")]
    NoSnapshot { server: String, refusal: String },
    #[error("the snapshot of {server} broke off: {cause}")]
    BrokenOff { server: String, cause: std::io::Error },
    #[error("a failover, a slot migration, a new partition or a new secret key came in between; run it again")]
    Changed,
    #[error("its hold on the archive lapsed, so packs that it needs may be gone; run it again")]
    HoldLapsed,
    #[error("this Redis has Hookrun's data; restore into one that has none")]
    NotEmpty,
    #[error("an ingress or a dispatcher is using this Redis; stop them all until the restore has ended")]
    InUse,
    #[error("another restore has taken over this Redis")]
    TakenOver,
}

type BackupResult<T> = std::result::Result<T, BackupError>;

/// 32 hex digits.
fn random_id() -> String {
    format!("{:032x}", rand::random::<u128>())
}

impl Store {
    /// Stays the same through restores, and so tells this installation's backups from those of any other, even one
    /// that `init` has made in its place.
    pub async fn backup_series(&self) -> Result<String> {
        self.0.writes.write(Scope::Directory, script::BEGIN_SERIES.call(Scope::Directory).with(random_id())).await
    }

    /// Once a backup is whole and on disk, or has been restored. `action` is for the audit log.
    pub async fn note_backup(&self, action: &str, taken_ms: u64) -> Result<()> {
        let note = script::NOTE_BACKUP.call(Scope::Directory).with(taken_ms);
        self.0.writes.write::<()>(Scope::Directory, note).await?;
        let detail = format!("the data of {}", rfc3339(taken_ms));
        self.add_audit_entry(None, &AuditEntry { action: action.into(), detail, ..Default::default() }).await.map(drop)
    }

    /// `None` if there has been none.
    pub async fn last_backup_age_ms(&self) -> Result<Option<u64>> {
        let taken = self.0.reads.read(redis::cmd("HGET").with((Scope::Directory.key("backups"), "taken_ms")));
        let (taken_ms, now_ms): (Option<u64>, _) = tokio::try_join!(taken, self.now_ms())?;
        Ok(taken_ms.map(|taken_ms| now_ms.saturating_sub(taken_ms)))
    }
}
