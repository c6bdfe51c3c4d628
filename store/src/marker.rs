//! The marker that `init` leaves in the directory and in each partition. Without it, an empty answer from Redis
//! means lost data, not an unknown name.

use std::ops::Range;

use hookrun_core::names::DEFAULT_NAMESPACE;
use prost::Message;
use tokio::sync::watch;

use crate::{
    Error, Result, Store,
    api_keys::ApiKey,
    ids::Partition,
    keys::Scope,
    link::{Link, With},
    script,
    seal::{Sealer, SecretKey},
    server::{RedisSettings, Server, Topology},
    tokens::{TokenKey, digest},
};

/// The version of the keys and records as a whole.
const FORMAT: u32 = 1;
const SEALED_AS: &[u8] = b"token key";
pub const MAX_PARTITIONS: u16 = 256;
/// Enough that each shard of a Cluster is likely to get some, and that a new shard can be given some.
const PARTITIONS_PER_SHARD: usize = 4;

#[derive(Message)]
struct Marker {
    #[prost(uint32, tag = "1")]
    format: u32,
    #[prost(bytes = "vec", tag = "2")]
    sealed_token_key: Vec<u8>,
    /// The directory's is current. A partition's is the count when it was added.
    #[prost(uint32, tag = "3")]
    partition_count: u32,
    #[prost(uint32, tag = "4")]
    first_partition_count: u32,
}

/// Prepares an empty Redis, with `owner_key` as its first API key. Safe to repeat after a failure.
pub async fn init(
    settings: &RedisSettings,
    key: &SecretKey,
    partition_count: Option<u16>,
    owner_key: &str,
) -> Result<()> {
    let server = Server::open(settings).await?;
    let (link, sealer) = (Link::new(&server), Sealer::new(key));
    if link.read(redis::cmd("EXISTS").with(Scope::Directory.key("marker"))).await? {
        return Err(Error::AlreadyInitialised);
    }
    let partition_count = partition_count.unwrap_or(match server.topology() {
        Topology::Cluster => (PARTITIONS_PER_SHARD * server.shard_count()).min(MAX_PARTITIONS.into()) as u16,
        _ => 1,
    });
    // Derived, not random: after an emptied Redis is prepared again, the old URLs still pass their checksum,
    // and so get a 503 where an unknown one gets a 202.
    let sealed_token_key = sealer.seal(SEALED_AS, &key.derive("tokens"));
    let count = partition_count.into();
    let marker = Marker { format: FORMAT, sealed_token_key, partition_count: count, first_partition_count: count }
        .encode_to_vec();
    mark_partitions(&link, &sealer, 0..partition_count, &marker).await?;
    let call = script::INIT_DIRECTORY.call(Scope::Directory).with(&marker).with(DEFAULT_NAMESPACE);
    match link.write(Scope::Directory, call.with(&digest(owner_key)).with(ApiKey::owner().encode_to_vec())).await? {
        true => Ok(()),
        false => Err(Error::AlreadyInitialised),
    }
}

async fn mark_partitions(link: &Link, sealer: &Sealer, numbers: Range<u16>, marker: &[u8]) -> Result<()> {
    for scope in numbers.map(|number| Scope::Partition(Partition(number))) {
        open(sealer, &link.write::<Vec<u8>>(scope, script::INIT_PARTITION.call(scope).with(marker)).await?)?;
    }
    Ok(())
}

/// What a service learns from the marker.
pub(crate) struct Installation {
    pub sealer: Sealer,
    pub token_key: TokenKey,
    /// For what must be placed alike for good.
    pub first_partition_count: u16,
    partition_count: watch::Sender<u16>,
    marker: Vec<u8>,
}

impl Installation {
    pub async fn load(link: &Link, key: SecretKey) -> Result<Self> {
        let (marker, sealer) = (read_marker(link).await?, Sealer::new(&key));
        let (token_key, opened) = open(&sealer, &marker)?;
        let partition_count = watch::Sender::new(opened.partition_count as u16);
        Ok(Self {
            sealer,
            token_key,
            first_partition_count: opened.first_partition_count as u16,
            partition_count,
            marker,
        })
    }

    pub fn partition_count(&self) -> u16 {
        *self.partition_count.borrow()
    }

    /// Fails unless a marker that was read along with some data shows that data to be this installation's.
    /// This is also how a running process learns of new partitions.
    pub fn vouch(&self, marker: Option<Vec<u8>>) -> Result<()> {
        let marker = marker.ok_or(Error::NoMarker)?;
        if marker != self.marker {
            let count = open(&self.sealer, &marker)?.1.partition_count as u16;
            self.partition_count.send_if_modified(|known| std::mem::replace(known, count.max(*known)) < count);
        }
        Ok(())
    }
}

async fn read_marker(link: &Link) -> Result<Vec<u8>> {
    link.read::<Option<_>>(redis::cmd("GET").with(Scope::Directory.key("marker"))).await?.ok_or(Error::NoMarker)
}

fn open(sealer: &Sealer, stored: &[u8]) -> Result<(TokenKey, Marker)> {
    let marker = Marker::decode(stored).map_err(|_| Error::Damaged("marker"))?;
    if marker.format > FORMAT {
        return Err(Error::NewerFormat(marker.format));
    }
    Ok((TokenKey::new(&sealer.open(SEALED_AS, &marker.sealed_token_key)?), marker))
}

impl Store {
    /// Succeeds if Redis answers, and holds Hookrun's data wherever it does. One shard's outage spares the others.
    pub async fn check_health(&self) -> Result<()> {
        let scopes = self.partitions().map(Scope::Partition).chain([Scope::Directory]);
        let markers = self.0.reads.read_all(scopes.map(|it| redis::cmd("GET").with(it.key("marker")))).await;
        markers.those_that_came()?.into_iter().try_for_each(|marker| self.0.installation.vouch(marker))
    }

    /// Adds partitions for new triggers. Nothing moves. Safe to repeat after a failure.
    pub async fn grow_to(&self, partition_count: u16) -> Result<()> {
        loop {
            let (before, sealer) = (read_marker(&self.0.reads).await?, &self.0.installation.sealer);
            let marker = open(sealer, &before)?.1;
            let held = marker.partition_count as u16;
            if held > partition_count {
                return Err(Error::MorePartitions(held));
            }
            let after = Marker { partition_count: partition_count.into(), ..marker }.encode_to_vec();
            mark_partitions(&self.0.writes, sealer, held..partition_count, &after).await?;
            if self
                .0
                .writes
                .write(Scope::Directory, script::REPLACE_MARKER.call(Scope::Directory).with(before).with(after))
                .await?
            {
                return Ok(());
            }
        }
    }

    pub async fn more_partitions_than(&self, known: usize) {
        let _ = self.0.installation.partition_count.subscribe().wait_for(|count| usize::from(*count) > known).await;
    }
}
