//! Writes packs and reads their chunks, whatever they hold.

use std::{
    any::Any,
    fmt,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use bytes::Bytes;
use futures_util::{FutureExt, future::BoxFuture};
use hookrun_archive::{
    Error::{Away, Unreadable},
    Extent, PackKey, PackWriter,
};
use hookrun_core::{
    cache::{self, SizedCache},
    units::MIB,
};
use prost::Message;
use redis::FromRedisValue;
use tokio_util::task::AbortOnDropHandle;

use super::{Folder, in_time};
use crate::{
    Error, Result, Store,
    format::{
        ids::{Partition, TriggerId, to_text},
        keys::Scope,
    },
    redis::{link::With, script},
};

const CACHE_BYTES: usize = 16 * MIB;
/// A larger read is given all the time that the archive's client allows.
const SMALL_READ_BYTES: u64 = MIB as u64;

/// What Redis keeps of a pack, as `name size offset`. A stored format.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Pack {
    /// `partition/trigger/kind-…`, or `partition/ids/…`.
    pub name: Arc<str>,
    pub size: u64,
    /// Of its last chunk, which says what the others are.
    last_offset: u64,
}

impl Pack {
    pub fn parse(text: &str) -> Result<Self> {
        let parsed = || {
            let [name, size, offset] = text.split(' ').collect::<Vec<_>>()[..] else { return None };
            Some(Self { name: name.into(), size: size.parse().ok()?, last_offset: offset.parse().ok()? })
        };
        parsed().filter(|pack| pack.last_offset <= pack.size).ok_or(Error::Damaged("reference to a pack"))
    }

    pub fn last_chunk(&self) -> Extent {
        Extent { offset: self.last_offset, length: self.size - self.last_offset }
    }

    /// For a pack of two chunks.
    pub fn first_chunk(&self) -> Extent {
        Extent { offset: 0, length: self.last_offset }
    }

    pub fn partition(&self) -> Partition {
        Partition(self.name.split('/').next().and_then(|number| number.parse().ok()).unwrap_or(0))
    }

    /// `None` for a pack of ids.
    pub fn trigger(&self) -> Option<TriggerId> {
        TriggerId::parse(self.name.split('/').nth(1)?).ok()
    }

    pub fn damaged(&self) -> Error {
        hookrun_archive::Error::Damaged(self.name.to_string()).into()
    }
}

impl fmt::Display for Pack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.name, self.size, self.last_offset)
    }
}

impl FromRedisValue for Pack {
    fn from_redis_value(value: redis::Value) -> std::result::Result<Self, redis::ParsingError> {
        Self::parse(&String::from_redis_value(value)?).map_err(|_| "no reference to a pack".into())
    }
}

pub(crate) fn folder_of(trigger: TriggerId) -> String {
    format!("{}/{trigger}", trigger.partition().0)
}

/// Lists chunks in the order of their keys. A stored format.
#[derive(Clone, Message)]
pub(crate) struct Directory {
    #[prost(message, repeated, tag = "1")]
    pub chunks: Vec<Listed>,
    /// By their ids, in no order.
    #[prost(message, repeated, tag = "2")]
    pub attachments: Vec<Listed>,
}

#[derive(Clone, Copy, Message)]
pub(crate) struct Listed {
    #[prost(fixed64, tag = "1")]
    pub key: u64,
    #[prost(uint64, tag = "2")]
    offset: u64,
    #[prost(uint64, tag = "3")]
    length: u64,
}

impl Listed {
    pub fn new(key: u64, Extent { offset, length }: Extent) -> Self {
        Self { key, offset, length }
    }

    pub fn extent(self) -> Extent {
        Extent { offset: self.offset, length: self.length }
    }
}

/// A pack that is being made.
pub(crate) struct Draft {
    name: String,
    pub writer: PackWriter,
}

/// Chunks as their readers have decoded them, each with its size.
pub(super) struct ChunkCache(SizedCache<(Arc<str>, u64), Decoded>);

type Decoded = (Arc<dyn Any + Send + Sync>, usize);

impl Default for ChunkCache {
    fn default() -> Self {
        Self(cache::sized(CACHE_BYTES, 512, |_, (_, size): &Decoded| size + 512))
    }
}

/// Others wait for a read that has begun, so it must go on while its caller is held up, as by an executor that does not read.
fn on_its_own<T: Send + 'static>(read: BoxFuture<'static, T>) -> impl Future<Output = T> {
    AbortOnDropHandle::new(tokio::spawn(read)).map(|read| read.expect("reading does not panic"))
}

async fn read_sealed(folder: &Folder, pack: &Pack, extent: Extent, is_paged: bool) -> hookrun_archive::Result<Vec<u8>> {
    let (Folder { pages, objects, .. }, Pack { name, size, .. }) = (folder.clone(), pack.clone());
    let read = on_its_own(Box::pin(async move {
        match is_paged {
            true => pages.read(&name, size, extent).await,
            false => objects.get_range(&name, extent.range()).await.map(Vec::from),
        }
    }));
    if extent.length > SMALL_READ_BYTES { read.await } else { in_time(read).await }
}

impl Store {
    /// The key of tokens outlasts rotations and restores.
    fn pack_key(&self, name: &str) -> PackKey {
        PackKey::new(&self.0.installation.token_key().secret, name)
    }

    /// Its name starts with `start`. The rest is random, so that no Redis, however old a copy it is, comes to the same.
    pub(crate) fn draft(&self, start: &str) -> Draft {
        let name = format!("{start}{}", to_text(&rand::random::<[u8; 20]>()));
        Draft { writer: PackWriter::new(self.pack_key(&name)), name }
    }

    /// Returns once it is durable. It is removed again, unless a script records it soon.
    pub(crate) async fn put_pack(&self, Draft { name, mut writer }: Draft, last_chunk: &[u8]) -> Result<Pack> {
        let (last, folder) = (writer.add(last_chunk), self.folder()?);
        let pack = Pack { name: name.into(), size: last.range().end, last_offset: last.offset };
        let scope = Scope::Partition(pack.partition());
        self.0.writes.write::<()>(scope, script::PLAN_PACK.call(scope).with(&*pack.name)).await?;
        // Before and after, or it could go into the bare mount point of a disk that is no longer there.
        self.check_archive().await?;
        folder.objects.put(&pack.name, writer.finish()).await?;
        self.check_archive().await?;
        self.archiving()?.written_bytes.fetch_add(pack.size, Relaxed);
        Ok(pack)
    }

    /// For a chunk that is likely to be read again. `decode` gives its value, and about how many bytes that takes.
    pub(crate) async fn read_decoded<T: Any + Send + Sync>(
        &self,
        pack: &Pack,
        extent: Extent,
        decode: fn(Bytes) -> Option<(T, usize)>,
    ) -> Result<Arc<T>> {
        let key = (pack.name.clone(), extent.offset);
        let (value, _) = match self.archiving()?.chunks.0.get(&key) {
            Some(decoded) => decoded,
            None => {
                let (store, pack) = (self.clone(), pack.clone());
                let load = async move {
                    let read = async {
                        let (value, size) =
                            decode(store.read_chunk(&pack, extent).await?).ok_or_else(|| pack.damaged())?;
                        Ok::<Decoded, Error>((Arc::new(value), size))
                    };
                    store.archiving()?.chunks.0.get_or_insert_async(&key, read).await
                };
                on_its_own(load.boxed()).await?
            }
        };
        value.downcast().map_err(|_| pack.damaged())
    }

    pub(crate) async fn directory(&self, pack: &Pack) -> Result<Arc<Directory>> {
        let decode = |bytes: Bytes| Some((Directory::decode(&bytes[..]).ok()?, 2 * bytes.len()));
        self.read_decoded(pack, pack.last_chunk(), decode).await
    }

    pub(crate) async fn read_chunk(&self, pack: &Pack, extent: Extent) -> Result<Bytes> {
        // Ids are looked up all over their packs, so a page would be read in vain.
        self.read_chunk_as(pack, extent, pack.trigger().is_some()).await
    }

    /// Notes what a failure shows: that the archive is away, or that the pack is damaged or missing.
    pub(super) async fn read_chunk_as(&self, pack: &Pack, extent: Extent, is_paged: bool) -> Result<Bytes> {
        let folder = self.folder()?;
        let mut sealed = read_sealed(&folder, pack, extent, is_paged).await;
        // It may have been all of the archive, for a moment.
        if matches!(sealed, Err(Unreadable { .. })) {
            Box::pin(self.check_archive()).await?;
            sealed = read_sealed(&folder, pack, extent, is_paged).await;
        }
        let error = match sealed.and_then(|sealed| self.pack_key(&pack.name).open(extent, sealed)) {
            Ok(chunk) => return Ok(chunk),
            Err(error) => Error::from(error),
        };
        if matches!(error, Error::Archive(Away(_))) {
            self.note_away(&error);
            return Err(error);
        }
        Box::pin(self.check_archive()).await?;
        folder.pages.forget(&pack.name);
        let entry = (&*pack.name, format!("{pack},{},{}", extent.offset, extent.length));
        // It is noted again by the next read, so nothing waits for a replica.
        let note = redis::cmd("HSET").with(Scope::Partition(pack.partition()).key("damage")).with(entry);
        drop(self.0.reads.read::<()>(note).await);
        Err(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_whose_last_chunk_lies_past_its_end_is_damaged() {
        assert_eq!(Pack::parse("0/ids/a 100 60").unwrap().last_chunk(), Extent { offset: 60, length: 40 });
        assert!(matches!(Pack::parse("0/ids/a 10 60"), Err(Error::Damaged(_))));
    }
}
