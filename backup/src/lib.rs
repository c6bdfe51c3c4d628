//! A backup is a directory: a snapshot of each primary, the archive's objects, and a manifest that makes them count.

mod folder;
mod manifest;
mod restore;
mod take;

use std::{io, path::PathBuf};

pub use self::{
    manifest::Manifest,
    restore::{Backup, Restoring, Target},
    take::take,
};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Redis(#[from] hookrun_store::BackupError),
    #[error(transparent)]
    Archive(#[from] hookrun_archive::Error),
    #[error("cannot use {path}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
    #[error("{0} holds other files; give a new or an empty directory, or one with an earlier backup")]
    NotEmpty(PathBuf),
    #[error("{0} holds a backup of another installation, which would be replaced; give another directory")]
    OtherInstallation(PathBuf),
    #[error("another backup or restore is using {0}")]
    InUse(PathBuf),
    #[error("{0} holds no finished backup")]
    NoBackup(PathBuf),
    #[error("the backup's file {0} is missing or damaged")]
    Damaged(PathBuf),
    #[error("the backup has version {0}, which needs a newer Hookrun")]
    Newer(u32),
    #[error("the installation has an archive: give --archive-url")]
    NeedsArchive,
    #[error("--archive-url leads to none of this installation's objects; give the URL that the dispatchers have")]
    OtherArchive,
    #[error("cannot open a snapshot, which takes {program} or newer on this machine: {cause}")]
    Unopened { program: String, cause: hookrun_local_redis::LocalError },
}

impl From<hookrun_store::Error> for Error {
    fn from(error: hookrun_store::Error) -> Self {
        Self::Redis(error.into())
    }
}

/// A pack may be dozens of megabytes, and is held whole.
const OBJECTS_AT_ONCE: usize = 4;

/// Told of the bytes that each step has copied.
pub type Progress<'a> = &'a (dyn Fn(u64) + Sync);
