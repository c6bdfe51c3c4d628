//! The installation's archive, as a dispatcher reads and writes it. What to move there is the business of `mover`.

pub(crate) mod events;
pub(crate) mod ids;
pub(crate) mod packs;
pub(crate) mod report;

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Mutex, MutexGuard, atomic::AtomicU64},
    time::{Duration, Instant},
};

use data_encoding::HEXLOWER;
use hookrun_archive::{Archive, Pages};
use quick_cache::sync::Cache;
use tokio::{
    sync::{Notify, Semaphore},
    time::timeout,
};

use self::{events::Segment, packs::ChunkCache};
use crate::{
    Error, Result, Store,
    format::{
        ids::{MAX_PARTITIONS, Partition, TriggerId},
        keys::Scope,
    },
    redis::link::With,
};

/// The object that shows a folder to be an installation's, so that a wrong or unmounted one is not taken for lost packs.
const SIGN: &str = "installation";
/// For a small read. Past it the archive counts as away, and leases go on without it.
const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// Bounds the memory for writing them, however many partitions there are.
const LARGE_PACKS_AT_ONCE: usize = 2;

pub struct ArchiveSettings {
    pub archive: Archive,
    /// While memory is plentiful, events stay in Redis for this long.
    pub after: Duration,
}

pub(crate) struct Archiving {
    pub settings: ArchiveSettings,
    /// Or why it cannot be read now.
    folder: Mutex<Result<Folder>>,
    chunks: ChunkCache,
    /// The one of each trigger that was read last.
    segments: Cache<TriggerId, Segment>,
    /// Those that their namespace's quota needs moved.
    pub urgent: Mutex<BTreeSet<TriggerId>>,
    /// Since when this process has seen each shortage without a break.
    pub shortages: Mutex<HashMap<Shortage, Instant>>,
    pub large_packs: Semaphore,
    /// For each partition: a lease has asked for shelves.
    pub alerts: [Notify; MAX_PARTITIONS as usize],
    written_bytes: AtomicU64,
}

/// Of room in Redis.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Shortage {
    Memory(Partition),
    Quota(String),
}

/// This installation's part of the archive.
#[derive(Clone)]
pub(crate) struct Folder {
    pub id: String,
    pub objects: Archive,
    pages: Pages,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under this lock")
}

async fn in_time<T>(read: impl Future<Output = hookrun_archive::Result<T>>) -> hookrun_archive::Result<T> {
    timeout(READ_TIMEOUT, read).await.unwrap_or_else(|_| Err(hookrun_archive::Error::Away("it does not answer".into())))
}

async fn check_sign(objects: &Archive) -> Result<()> {
    match in_time(objects.get(SIGN)).await {
        Err(hookrun_archive::Error::Missing(_)) => Err(Error::StrangeArchive),
        Err(hookrun_archive::Error::Unreadable { cause, .. }) => Err(hookrun_archive::Error::Away(cause).into()),
        sign => Ok(sign.map(drop)?),
    }
}

impl Store {
    /// Gives the installation this archive, and says whether it had none. If it has one, this must be it; or with
    /// `starts_afresh`, it takes the place of one that is lost.
    pub async fn attach_archive(&self, archive: &Archive, starts_afresh: bool) -> Result<bool> {
        let known = self.archive_id().await?;
        let id = match known.clone() {
            Some(id) => id,
            None => self.surviving_archive_id().await?.unwrap_or_else(|| HEXLOWER.encode(&rand::random::<[u8; 16]>())),
        };
        let objects = archive.within(&id);
        match check_sign(&objects).await {
            Err(Error::StrangeArchive) if known.is_none() || starts_afresh => {
                objects
                    .put(SIGN, "The archive of one installation of Hookrun. Its Redis knows what is here.\n".into())
                    .await?
            }
            checked => checked?,
        }
        let set = redis::cmd("SETNX").with((Scope::Directory.key("archive"), id));
        self.0.writes.write(Scope::Directory, set).await
    }

    async fn archive_id(&self) -> Result<Option<String>> {
        self.0.reads.read(redis::cmd("GET").with(Scope::Directory.key("archive"))).await
    }

    /// After the directory's shard alone was emptied, the partitions still have packs under it.
    async fn surviving_archive_id(&self) -> Result<Option<String>> {
        let reads = self.partitions().map(|it| redis::cmd("HGET").with((Scope::Partition(it).key("mover"), "archive")));
        Ok(self.0.reads.read_all(reads).await.those_that_came::<Option<String>>()?.into_iter().flatten().next())
    }

    /// For a dispatcher, once. It fails unless the installation has an archive just if one is given, which may be away.
    pub async fn use_archive(&self, settings: Option<ArchiveSettings>) -> Result<()> {
        let settings = match (settings, self.archive_id().await?) {
            (None, None) => return Ok(()),
            (None, Some(_)) => return Err(Error::ArchiveNotGiven),
            (Some(_), None) => return Err(Error::ArchiveNotAttached),
            (Some(settings), Some(_)) => settings,
        };
        self.0.archiving.get_or_init(|| Archiving {
            settings,
            folder: Mutex::new(Err(Error::ArchiveNotAttached)),
            chunks: ChunkCache::default(),
            segments: Cache::new(1024),
            urgent: Mutex::default(),
            shortages: Mutex::default(),
            large_packs: Semaphore::new(LARGE_PACKS_AT_ONCE),
            alerts: [const { Notify::const_new() }; _],
            written_bytes: AtomicU64::new(0),
        });
        if let Err(error) = self.watch_archive().await {
            tracing::error!("{error}");
        }
        Ok(())
    }

    pub fn has_archive(&self) -> bool {
        self.0.archiving.get().is_some()
    }

    pub(crate) fn archiving(&self) -> Result<&Archiving> {
        self.0.archiving.get().ok_or(Error::ArchiveNotGiven)
    }

    /// It fails at once while the archive is known to be away.
    pub(crate) fn folder(&self) -> Result<Folder> {
        lock(&self.archiving()?.folder).clone()
    }

    /// To be called now and then: it notices an archive that is back, and the new id after a restore.
    pub async fn watch_archive(&self) -> Result<()> {
        let (archiving, known) = (self.archiving()?, self.folder().ok());
        let id = match self.archive_id().await {
            Ok(id) => id,
            Err(_) if known.is_some() => return Ok(()),
            Err(error) => return Err(error),
        };
        if known.is_some_and(|folder| Some(folder.id) == id) {
            return Ok(());
        }
        let open = async {
            let id = id.ok_or(Error::ArchiveNotAttached)?;
            let objects = archiving.settings.archive.within(&id);
            check_sign(&objects).await?;
            Ok(Folder { pages: Pages::of(objects.clone()), objects, id })
        };
        let folder = open.await;
        *lock(&archiving.folder) = folder.clone();
        folder.map(drop)
    }

    /// Fails unless the archive is there just now.
    pub(crate) async fn check_archive(&self) -> Result<()> {
        check_sign(&self.folder()?.objects).await.inspect_err(|error| self.note_away(error))
    }

    fn note_away(&self, error: &Error) {
        if let Ok(archiving) = self.archiving() {
            *lock(&archiving.folder) = Err(error.clone());
        }
    }
}
