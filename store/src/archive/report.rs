//! How the archive is doing, for `doctor` and the metrics.

use std::sync::atomic::Ordering::Relaxed;

use hookrun_archive::Extent;
use hookrun_core::names::TriggerName;

use super::packs::Pack;
use crate::{
    Error, Result, Store,
    format::{ids::Partition, keys::Scope},
    redis::link::With,
};

/// Each is read again, to see whether it has been put back.
const MAX_DAMAGE_LOOKED_AT: usize = 20;

#[derive(Default)]
pub struct ArchiveReport {
    /// Why it cannot be read, or written.
    pub trouble: Option<String>,
    /// Redis is an older copy than the one that last used the archive, so nothing is removed from it.
    pub is_ahead_of_redis: bool,
    /// Packs that a read has found damaged or missing.
    pub damaged_count: usize,
    /// Some of them, each with its trigger, unless it is of the index of delivery ids.
    pub damage: Vec<(Error, Option<TriggerName>)>,
    /// By this process.
    pub written_bytes: u64,
}

impl Store {
    /// `None` if there is no archive.
    pub async fn archive_report(&self) -> Result<Option<ArchiveReport>> {
        let Ok(archiving) = self.archiving() else {
            return self.archive_id().await?.map_or(Ok(None), |_| Err(Error::ArchiveNotGiven));
        };
        let mut report = ArchiveReport {
            trouble: self.check_archive().await.err().map(|error| error.to_string()),
            written_bytes: archiving.written_bytes.load(Relaxed),
            ..Default::default()
        };
        for partition in self.partitions() {
            let read = redis::cmd("HMGET").with((Scope::Partition(partition).key("mover"), "trouble", "behind"));
            let (trouble, behind): (Option<String>, Option<String>) = self.0.reads.read(read).await?;
            report.trouble = report.trouble.or(trouble);
            report.is_ahead_of_redis |= behind.is_some_and(|it| it == "noticed");
            self.add_damage(partition, &mut report).await?;
        }
        Ok(Some(report))
    }

    async fn add_damage(&self, partition: Partition, report: &mut ArchiveReport) -> Result<()> {
        let key = Scope::Partition(partition).key("damage");
        for (name, entry) in self.scan_all::<String>("HSCAN", &key, "*").await? {
            let looks = report.damage.len() < MAX_DAMAGE_LOOKED_AT && report.trouble.is_none();
            match if looks { Some(self.look_again(&entry).await?) } else { None } {
                Some(None) => self.0.reads.read::<()>(redis::cmd("HDEL").with((&key, name))).await?,
                found => {
                    report.damaged_count += 1;
                    report.damage.extend(found.flatten());
                }
            }
        }
        Ok(())
    }

    /// `None` if it can be read again, or is no longer needed.
    async fn look_again(&self, entry: &str) -> Result<Option<(Error, Option<TriggerName>)>> {
        let [pack, offset, length] = entry.split(',').collect::<Vec<_>>()[..] else { return Ok(None) };
        let (Ok(offset), Ok(length)) = (offset.parse(), length.parse()) else { return Ok(None) };
        let pack = Pack::parse(pack)?;
        let trigger = match pack.trigger() {
            Some(id) => self.trigger_by_id(id).await?.map(|stored| stored.trigger.full_name()),
            None => None,
        };
        if !self.is_recorded(&pack).await? {
            return Ok(None);
        }
        Ok(self.read_chunk(&pack, Extent { offset, length }).await.err().map(|error| (error, trigger)))
    }

    /// A reader with an old reference can note a pack that was removed on purpose.
    async fn is_recorded(&self, pack: &Pack) -> Result<bool> {
        let Some(trigger) = pack.trigger() else {
            let key = Scope::Partition(pack.partition()).key("id_packs");
            return self.0.reads.read(redis::cmd("HEXISTS").with((key, pack.to_string()))).await;
        };
        self.0.reads.read(redis::cmd("EXISTS").with(Scope::Trigger(trigger).key("state"))).await
    }

    /// For `init --repair`: lets packs be removed again after Redis was restored from an older copy. Says whether it was.
    pub async fn accept_older_redis(&self) -> Result<bool> {
        let mut was_older = false;
        for scope in self.partitions().map(Scope::Partition) {
            if self.0.reads.read(redis::cmd("HEXISTS").with((scope.key("mover"), "behind"))).await? {
                self.0
                    .writes
                    .write::<()>(scope, redis::cmd("HSET").with((scope.key("mover"), "behind", "accepted")))
                    .await?;
                was_older = true;
            }
        }
        Ok(was_older)
    }
}
