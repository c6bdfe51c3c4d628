//! Restores a backup. Each snapshot is opened in a private Redis, from which Hookrun's keys alone are copied.

use std::path::Path;

use futures_util::{StreamExt, TryStreamExt, stream};
use hookrun_archive::Archive;
use hookrun_local_redis::{LocalError, LocalRedis};
use hookrun_store::{RedisSettings, Restore, SecretKeys, Store};
use tempfile::TempDir;

use crate::{
    Error, OBJECTS_AT_ONCE, Progress, Result,
    folder::Folder,
    manifest::{Content, Manifest, Snapshot, is_pack},
};

/// One that is finished.
pub struct Backup {
    folder: Folder,
    pub manifest: Manifest,
}

pub struct Target<'a> {
    pub redis: &'a RedisSettings,
    pub keys: &'a SecretKeys,
    pub archive: Option<&'a Archive>,
    /// No service can be running on this Redis, so there is no need to wait for word of one.
    pub is_private: bool,
    /// Leaves out packs that are damaged in the backup, in place of failing.
    pub skips_damaged_packs: bool,
}

/// A restore that has found nothing against it, and has written nothing yet.
pub struct Restoring<'a> {
    backup: &'a Backup,
    target: Target<'a>,
    redis: Restore,
}

impl Backup {
    pub fn open(dir: &Path) -> Result<Self> {
        let folder = Folder::for_reading(dir)?;
        Ok(Self { manifest: folder.manifest()?.ok_or_else(|| Error::NoBackup(dir.into()))?, folder })
    }

    /// Compares every file with its checksum.
    pub async fn verify(&self, progress: Progress<'_>) -> Result<()> {
        for content in self.manifest.contents() {
            self.folder.read(content, |bytes| progress(bytes.len() as u64)).await?;
        }
        Ok(())
    }

    pub async fn prepare<'a>(&'a self, mut target: Target<'a>) -> Result<Restoring<'a>> {
        let Manifest { key_ids, partitions, archive_id, snapshots, .. } = &self.manifest;
        let redis = Restore::check(target.redis, target.keys, key_ids, *partitions).await?;
        target.archive = archive_id.as_ref().map(|_| target.archive.ok_or(Error::NeedsArchive)).transpose()?;
        for snapshot in snapshots {
            self.folder.read(&snapshot.content, |_| {}).await?;
        }
        Ok(Restoring { backup: self, target, redis })
    }

    async fn open_snapshot(&self, snapshot: &Snapshot) -> std::result::Result<(LocalRedis, TempDir), LocalError> {
        let dir = TempDir::with_prefix("hookrun-restore-")?;
        std::os::unix::fs::symlink(self.folder.file(&snapshot.content), dir.path().join("dump.rdb"))?;
        let only_reading = ["--appendonly", "no", "--maxmemory", "0", "--databases", "1024"];
        Ok((LocalRedis::start(dir.path(), &only_reading).await?, dir))
    }
}

impl Restoring<'_> {
    /// Safe to repeat after a failure.
    pub async fn run(mut self, progress: Progress<'_>) -> Result<()> {
        let (backup, earlier) = (self.backup, self.redis.claim().await?);
        if !self.target.is_private {
            self.redis.check_unused().await?;
        }
        self.redis.clear().await?;
        if let Some((archive, earlier)) = self.target.archive.zip(earlier) {
            archive.delete_folder(&earlier).await?;
        }
        for snapshot in &backup.manifest.snapshots {
            let opened = backup.open_snapshot(snapshot).await;
            let (source, _dir) =
                opened.map_err(|cause| Error::Unopened { program: snapshot.program.clone(), cause })?;
            self.redis.copy(&source.url(), snapshot.database, &snapshot.tags, progress).await?;
        }
        if let Some(archive) = self.target.archive {
            // In a folder of its own, it can never touch the objects of the installation that it came from.
            let archive = archive.within(&self.redis.id);
            // By these counters, a mover would find this Redis older than its archive.
            let objects = backup.manifest.objects.iter().filter(|(name, _)| !name.ends_with("/moves"));
            let copies = stream::iter(objects).map(|(name, content)| self.object(&archive, name, content, progress));
            copies.buffer_unordered(OBJECTS_AT_ONCE).try_collect::<()>().await?;
        }
        self.redis.finish(self.target.archive.is_some()).await?;
        let Target { redis, keys, .. } = self.target;
        let note = async { Store::open(redis, keys).await?.note_backup("Restore", backup.manifest.taken_ms).await };
        if let Err(error) = note.await {
            tracing::warn!("the restore has ended, but the audit log will not show it: {error}");
        }
        Ok(())
    }

    async fn object(&self, archive: &Archive, name: &str, content: &Content, progress: Progress<'_>) -> Result<()> {
        let mut bytes = Vec::new();
        match self.backup.folder.read(content, |more| bytes.extend_from_slice(more)).await {
            Err(error @ Error::Damaged(_)) if self.target.skips_damaged_packs && is_pack(name) => {
                tracing::warn!("left out the pack {name}: {error}");
            }
            read => {
                read?;
                archive.put(name, bytes.into()).await?;
            }
        }
        progress(content.bytes);
        Ok(())
    }
}
