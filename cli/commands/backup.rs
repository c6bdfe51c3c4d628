//! `backup` and `restore`, of an installation in production or of the data directory of `dev`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use hookrun_archive::Archive;
use hookrun_backup::{Manifest, Target};
use hookrun_core::time::rfc3339;
use hookrun_local_redis::{LocalAddress, LocalError, LocalRedis};
use hookrun_store::{RedisSettings, SecretKeys, Store};
use indicatif::HumanBytes;
use rustix::process::Signal;

use crate::{
    dev_dir::{self, DevDir},
    print::{self, counted},
    server::{ArchiveUrl, RedisOptions},
};

/// Without a Redis URL, it is that of the data directory.
#[derive(Args)]
#[command(mut_arg("redis_url", |url| url.required(false)))]
#[command(mut_arg("archive_url", |url| url.help("Where the archive is, if the installation has one")))]
struct Installation {
    #[command(flatten)]
    archive: ArchiveUrl,
    #[command(flatten)]
    dev: DevDir,
    #[command(flatten)]
    redis: RedisOptions,
}

impl Installation {
    fn archive(&self) -> Result<Option<Archive>> {
        Ok(match self.redis.has_url() {
            true => self.archive.open()?,
            false => Some(Archive::in_folder(&self.dev.path.join(dev_dir::ARCHIVE))?),
        })
    }

    fn dev_key(&self) -> Result<Option<SecretKeys>> {
        let invalid = || format!("{} does not hold 64 hex digits", self.dev.path.join(dev_dir::SECRET_KEY).display());
        self.dev.read(dev_dir::SECRET_KEY)?.map(|key| SecretKeys::from_hex(&key).with_context(invalid)).transpose()
    }

    async fn start_dev_redis(&self) -> Result<LocalRedis, LocalError> {
        LocalRedis::start(&self.dev.path.join("redis"), &[]).await
    }
}

/// So that nothing of it is left running when the command has ended.
async fn with_redis<T>(mut redis: LocalRedis, work: impl AsyncFnOnce(RedisSettings) -> T) -> T {
    let result = work(RedisSettings::new(redis.url())).await;
    redis.stop(Signal::TERM).await;
    result
}

fn describe(manifest: &Manifest) -> String {
    let objects = counted(manifest.object_count(), "object");
    format!(
        "the data of {} ({}, with {objects} of the archive)",
        rfc3339(manifest.taken_ms),
        HumanBytes(manifest.bytes())
    )
}

/// A loss must be heard of, though the rest is worth having.
fn check_packs(manifest: &Manifest) -> Result<()> {
    let [first, ..] = &manifest.lost_packs[..] else { return Ok(()) };
    bail!(
        "the backup lacks {} that the archive had lost or cut, such as {first}",
        counted(manifest.lost_packs.len(), "pack")
    )
}

#[derive(Args)]
pub struct Backup {
    /// A new or an empty directory; or one with an earlier backup, which is replaced, and whose packs are not copied again
    dir: PathBuf,
    #[command(flatten)]
    of: Installation,
}

impl Backup {
    pub async fn run(self) -> Result<()> {
        let (manifest, key) = match self.of.redis.has_url() {
            true => (self.take(self.of.redis.open().await?).await?, "HOOKRUN_SECRET_KEY".into()),
            false => (self.take_of_dev().await?, self.of.dev.path.join(dev_dir::SECRET_KEY).display().to_string()),
        };
        print::line(format!("Backed up {}.\nKeep {key} too: it is not in the backup.", describe(&manifest)))?;
        check_packs(&manifest)
    }

    async fn take_of_dev(&self) -> Result<Manifest> {
        let data_dir = &self.of.dev.path;
        let key = self.of.dev_key()?.with_context(|| {
            format!("set HOOKRUN_REDIS_URL; no `hookrun dev` has run with the data directory {}", data_dir.display())
        })?;
        let take = async |redis: RedisSettings| self.take(Store::open(&redis, &key).await?).await;
        match self.of.start_dev_redis().await {
            Err(LocalError::InUse(dir)) => {
                let address = LocalAddress::of(&dir)?;
                take(RedisSettings::new(address.url())).await
            }
            started => with_redis(started?, take).await,
        }
    }

    async fn take(&self, store: Store) -> Result<Manifest> {
        let (archive, bar) = (self.of.archive()?, print::progress(None, "{spinner} backing up: {binary_bytes}"));
        let taken = hookrun_backup::take(&store, archive.as_ref(), &self.dir, &|bytes| bar.inc(bytes)).await;
        taken.context("the backup failed")
    }
}

#[derive(Args)]
pub struct Restore {
    /// A directory that `hookrun backup` has written
    dir: PathBuf,
    /// Only compare the backup's files with their checksums. It needs no Redis and no key
    #[arg(long)]
    verify: bool,
    /// Leave out packs that are damaged in the backup. Their runs then have a named error
    #[arg(long, conflicts_with = "verify")]
    skip_damaged_packs: bool,
    #[command(flatten)]
    into: Installation,
}

impl Restore {
    pub async fn run(self) -> Result<()> {
        let backup = hookrun_backup::Backup::open(&self.dir)?;
        if self.verify {
            let bar = print::progress(Some(backup.manifest.bytes()), "{wide_bar} {binary_bytes}");
            backup.verify(&|bytes| bar.inc(bytes)).await?;
            drop(bar);
            check_packs(&backup.manifest)?;
            return Ok(print::line(format!("The backup is whole: {}.", describe(&backup.manifest)))?);
        }
        match self.into.redis.has_url() {
            true => self.restore(&backup, self.into.redis.settings()?, self.into.redis.secret_keys()?).await?,
            false => self.restore_to_dev(&backup).await?,
        }
        if let Err(loss) = check_packs(&backup.manifest) {
            tracing::warn!("{loss}");
        }
        let dev = format!("the data directory {}", self.into.dev.path.display());
        let place = if self.into.redis.has_url() { "Redis" } else { &dev };
        Ok(print::line(format!("Restored {} into {place}.", describe(&backup.manifest)))?)
    }

    async fn restore_to_dev(&self, backup: &hookrun_backup::Backup) -> Result<()> {
        let own_key = self.into.dev_key()?;
        ensure!(
            own_key.is_some() || self.into.redis.secret_key().is_some(),
            "set HOOKRUN_SECRET_KEY to the key of the backup, and HOOKRUN_REDIS_URL unless it is for `hookrun dev`"
        );
        let key = own_key.map_or_else(|| self.into.redis.secret_keys(), Ok)?;
        self.into.dev.create()?;
        with_redis(self.into.start_dev_redis().await?, async |redis| self.restore(backup, redis, key).await).await
    }

    async fn restore(&self, backup: &hookrun_backup::Backup, redis: RedisSettings, keys: SecretKeys) -> Result<()> {
        let (archive, is_private) = (self.into.archive()?, !self.into.redis.has_url());
        let skips_damaged_packs = self.skip_damaged_packs;
        let target = Target { redis: &redis, keys: &keys, archive: archive.as_ref(), is_private, skips_damaged_packs };
        let restoring = backup.prepare(target).await.context("nothing was restored")?;
        // It has proved to be the right one, and must be on disk before the data is.
        if let Some(key) = self.into.redis.secret_key().filter(|_| is_private) {
            self.into.dev.read_or_create(dev_dir::SECRET_KEY, || key.into())?;
        }
        let bar = print::progress(None, "{spinner} restoring: {binary_bytes}");
        restoring.run(&|bytes| bar.inc(bytes)).await.context("the restore has not ended, and can be run again")
    }
}
