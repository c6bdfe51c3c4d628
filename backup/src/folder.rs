//! The directory of a backup. Only its owner can read it, and a file has its name only once it is whole and on disk.

use std::{
    collections::HashSet,
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use data_encoding::HEXLOWER;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tempfile::{NamedTempFile, TempPath};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{
    Error, Result,
    manifest::{Content, Manifest, VERSION},
};

/// Two lines: the manifest in JSON, and the SHA-256 of that line.
const MANIFEST: &str = "manifest";
const FILES: &str = "files";
/// Also tells a backup that was cut short from other people's files.
const LOCK: &str = "hookrun-backup.lock";
const READ_BYTES: usize = 1 << 20;

pub(crate) struct Folder {
    pub path: PathBuf,
    _lock: Option<File>,
}

fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Io { path: path.into(), cause }
}

fn checksum(bytes: impl AsRef<[u8]>) -> String {
    HEXLOWER.encode(&Sha256::digest(bytes))
}

fn sync(dir: &Path) -> io::Result<()> {
    File::open(dir)?.sync_all()
}

impl Folder {
    pub fn for_writing(path: &Path) -> Result<Self> {
        let create = |dir: &Path| DirBuilder::new().recursive(true).mode(0o700).create(dir);
        create(path).map_err(at(path))?;
        // A volume of its own begins with this one.
        let mut entries = fs::read_dir(path).map_err(at(path))?.flatten().filter(|it| it.file_name() != "lost+found");
        if !path.join(LOCK).exists() && entries.next().is_some() {
            return Err(Error::NotEmpty(path.into()));
        }
        let prepare = || {
            let lock = File::options().append(true).create(true).mode(0o600).open(path.join(LOCK))?;
            create(&path.join(FILES))?;
            fs::set_permissions(path.join(FILES), Permissions::from_mode(0o700))?;
            sync(&path.join("..")).map(|()| lock)
        };
        let lock = prepare().map_err(at(path))?;
        Self::locked(path, lock.try_lock(), Some(lock))
    }

    /// It may be a copy on a medium that cannot be written.
    pub fn for_reading(path: &Path) -> Result<Self> {
        let lock = File::open(path.join(LOCK)).ok();
        Self::locked(path, lock.as_ref().map_or(Ok(()), File::try_lock_shared), lock)
    }

    fn locked(path: &Path, outcome: std::result::Result<(), TryLockError>, lock: Option<File>) -> Result<Self> {
        match outcome {
            Ok(()) => Ok(Self { path: std::path::absolute(path).map_err(at(path))?, _lock: lock }),
            Err(TryLockError::WouldBlock) => Err(Error::InUse(path.into())),
            Err(TryLockError::Error(cause)) => Err(at(path)(cause)),
        }
    }

    pub fn manifest(&self) -> Result<Option<Manifest>> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let path = self.path.join(MANIFEST);
        let text = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => String::from_utf8(bytes.map_err(at(&path))?).unwrap_or_default(),
        };
        let damaged = || Error::Damaged(path.clone());
        let (json, _) =
            text.trim_end().split_once('\n').filter(|(json, sum)| checksum(json) == *sum).ok_or_else(damaged)?;
        match serde_json::from_str(json).map_err(|_| damaged())? {
            Versioned { version } if version > VERSION => Err(Error::Newer(version)),
            _ => serde_json::from_str(json).map_err(|_| damaged()),
        }
    }

    /// From here on, this is the directory's backup.
    pub fn commit(&self, manifest: &Manifest) -> Result<()> {
        let json = serde_json::to_string(manifest).expect("a manifest is plain data");
        let commit = || {
            let mut file = NamedTempFile::new_in(self.path.join(FILES))?;
            writeln!(file, "{json}\n{}", checksum(&json))?;
            file.as_file().sync_all()?;
            sync(&self.path.join(FILES))?;
            file.persist(self.path.join(MANIFEST))?;
            sync(&self.path)
        };
        commit().map_err(at(&self.path))
    }

    /// Removes the files of backups that were replaced, or never ended.
    pub fn keep_only(&self, manifest: Option<&Manifest>) -> Result<()> {
        let needed: HashSet<_> = manifest.into_iter().flat_map(Manifest::contents).map(|it| self.file(it)).collect();
        let files = self.path.join(FILES);
        let remove = |path: PathBuf| if needed.contains(&path) { Ok(()) } else { fs::remove_file(path) };
        fs::read_dir(&files).and_then(|mut entries| entries.try_for_each(|it| remove(it?.path()))).map_err(at(&files))
    }

    pub fn file(&self, content: &Content) -> PathBuf {
        self.path.join(FILES).join(content.sha256.replace('/', ""))
    }

    pub fn new_file(&self) -> Result<NewFile<'_>> {
        let (file, path) = NamedTempFile::new_in(self.path.join(FILES)).map_err(at(&self.path))?.into_parts();
        Ok(NewFile { folder: self, file: file.into(), path, hash: Sha256::new(), bytes: 0 })
    }

    /// Gives its bytes to `each`, and then fails unless they were the right ones.
    pub async fn read(&self, content: &Content, mut each: impl FnMut(&[u8])) -> Result<()> {
        let path = self.file(content);
        let mut file = match tokio::fs::File::open(&path).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(Error::Damaged(path)),
            file => file.map_err(at(&path))?,
        };
        let (mut hash, mut buffer) = (Sha256::new(), Vec::with_capacity(READ_BYTES));
        while file.read_buf(&mut buffer).await.map_err(at(&path))? > 0 {
            hash.update(&buffer);
            each(&buffer);
            buffer.clear();
        }
        if HEXLOWER.encode(&hash.finalize()) == content.sha256 { Ok(()) } else { Err(Error::Damaged(path)) }
    }
}

/// Removed if it is dropped.
pub(crate) struct NewFile<'a> {
    folder: &'a Folder,
    file: tokio::fs::File,
    path: TempPath,
    hash: Sha256,
    bytes: u64,
}

impl NewFile<'_> {
    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.hash.update(bytes);
        self.bytes += bytes.len() as u64;
        self.file.write_all(bytes).await.map_err(at(&self.folder.path))
    }

    pub async fn finish(mut self) -> Result<Content> {
        let content = Content { sha256: HEXLOWER.encode(&self.hash.finalize()), bytes: self.bytes };
        let failed = at(&self.folder.path);
        // Only this reports that the last write failed.
        self.file.flush().await.map_err(&failed)?;
        self.file.sync_all().await.map_err(&failed)?;
        self.path.persist(self.folder.file(&content)).map_err(|error| failed(error.error))?;
        Ok(content)
    }
}
