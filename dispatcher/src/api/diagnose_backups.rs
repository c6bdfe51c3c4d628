//! The checks of `hookrun doctor` that are about backups, and about what a restore has lost.

use std::time::Duration;

use hookrun_core::time::{days, millis, rfc3339};
use hookrun_proto::v1::Health::Warning;
use hookrun_store::Result;

use super::{Api, diagnose::Findings};

/// So that a daily backup may fail once. `HookrunBackupOld` has the same.
const MAX_BACKUP_AGE: Duration = days(2);
/// Few senders leave longer between two tries.
const UNKNOWN_URLS_SHOW_FOR: Duration = days(1);

impl Api {
    /// An installation that has never had one may be backed up by other means.
    pub(super) async fn check_backups(&self) -> Result<Findings> {
        let Some(age) = self.store().last_backup_age_ms().await?.map(Duration::from_millis) else {
            return Ok((Vec::new(), "none has been taken with `hookrun backup`".into()));
        };
        let minutes = age.as_secs() / 60;
        let said = format!("the last backup is {} h {} min old", minutes / 60, minutes % 60);
        Ok((Vec::from_iter((age > MAX_BACKUP_AGE).then(|| (Warning, format!("{said}: run `hookrun backup`")))), said))
    }

    /// Anyone can make such a URL, so it fails nothing.
    pub(super) async fn check_urls(&self) -> Result<Findings> {
        let since_ms = self.store().now_ms().await?.saturating_sub(millis(UNKNOWN_URLS_SHOW_FOR));
        let problems = self.store().unknown_urls(since_ms).await?.into_iter().map(|(fingerprint, at_ms)| {
            let found = format!("at {}, a sender got 503 for a URL that Redis does not know", rfc3339(at_ms));
            (Warning, format!("{found} (fingerprint {fingerprint}): if a restore lost it, give the sender a new one"))
        });
        Ok((problems.collect(), "no sender has asked within a day for a URL that Redis has lost".into()))
    }
}
