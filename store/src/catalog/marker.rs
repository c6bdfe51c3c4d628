//! The marker that `init` leaves in the directory and in each partition. Without it, an empty answer from Redis
//! means lost data, not an unknown name.

use std::{ops::Range, time::Duration};

use futures_util::{FutureExt, future::select_ok};
use hookrun_core::names::DEFAULT_NAMESPACE;
use prost::Message;
use tokio::{sync::watch, time::sleep};

use crate::{
    Error, Result, Store,
    catalog::{api_keys::ApiKey, namespaces::NamespaceSettings},
    format::{
        ids::{MAX_PARTITIONS, Partition, slice_at},
        keys::Scope,
        seal::{Sealer, SealingKeyId, SecretKeys},
        tokens::TokenKey,
    },
    redis::{
        link::{Clock, Link, With},
        script,
        server::{RedisSettings, Server, Topology},
    },
};

/// The version of the keys and records as a whole.
pub(crate) const FORMAT: u32 = 2;
const SEALED_AS: &[u8] = b"token key";
/// Enough that each shard of a Cluster is likely to get some, and that a new shard can be given some.
const PARTITIONS_PER_SHARD: usize = 4;
/// How long the directory has to answer a health check before the partitions are asked too.
const DIRECTORY_HEAD_START: Duration = Duration::from_millis(250);

#[derive(Message)]
pub(crate) struct Marker {
    #[prost(uint32, tag = "1")]
    pub format: u32,
    #[prost(bytes = "vec", tag = "2")]
    sealed_token_key: Vec<u8>,
    /// The directory's is current. A partition's is the count when it was added.
    #[prost(uint32, tag = "3")]
    partition_count: u32,
    #[prost(uint32, tag = "4")]
    first_partition_count: u32,
    /// A migration to this format has begun, and has yet to end.
    #[prost(bool, tag = "5")]
    pub is_migrating: bool,
}

/// Prepares an empty Redis, with `owner_key` as its first API key. Safe to repeat after a failure.
pub async fn init(
    settings: &RedisSettings,
    key: &SecretKeys,
    partition_count: Option<u16>,
    owner_key: &str,
) -> Result<()> {
    let server = Server::open(settings).await?;
    let (link, sealer) = (Link::new(&server), Sealer::new(key));
    if link.read(redis::cmd("EXISTS").with(Scope::Directory.key("marker"))).await? {
        return Err(Error::AlreadyInitialised);
    }
    if link.read(redis::cmd("EXISTS").with(Scope::Directory.key("restoring"))).await? {
        return Err(Error::Unsupported("a restore into it has not ended; run `hookrun restore` again"));
    }
    let partition_count = partition_count.unwrap_or(match server.topology() {
        Topology::Cluster => (PARTITIONS_PER_SHARD * server.shard_count()).min(MAX_PARTITIONS.into()) as u16,
        _ => 1,
    });
    let in_use = partitions_in_use(&link).await?;
    let partition_count = partition_count.max(in_use);
    // The URLs of callbacks in partitions that have survived must go on working.
    let token_key = match in_use.checked_sub(1) {
        Some(survivor) => open(&sealer, &read_marker(&link, Scope::Partition(Partition(survivor))).await?)?.0.secret,
        None => key.derive("tokens").into(),
    };
    let sealed_token_key = sealer.seal(SEALED_AS, &token_key);
    let count = partition_count.into();
    let marker = Marker {
        format: FORMAT,
        sealed_token_key,
        partition_count: count,
        first_partition_count: count,
        is_migrating: false,
    }
    .encode_to_vec();
    mark_partitions(&link, &sealer, 0..partition_count, &marker).await?;
    let Clock(created_ms) = link.read(redis::cmd("TIME")).await?;
    let (namespace, owner) =
        (NamespaceSettings { created_ms, ..Default::default() }, ApiKey::owner(owner_key, created_ms));
    let call = script::INIT_DIRECTORY.call(Scope::Directory).with(&marker);
    let call = call.with(DEFAULT_NAMESPACE).with(namespace.encode_to_vec());
    match link.write(Scope::Directory, call.with(owner.member()).with(owner.encode_to_vec())).await? {
        true => Ok(()),
        false => Err(Error::AlreadyInitialised),
    }
}

/// More than the directory knows of, if its shard alone was emptied or restored.
async fn partitions_in_use(link: &Link) -> Result<u16> {
    let has_triggers = |number| redis::cmd("EXISTS").with(Scope::Partition(Partition(number)).key("triggers"));
    let mut replies = link.read_all((0..MAX_PARTITIONS).map(has_triggers)).await;
    (1..=MAX_PARTITIONS).try_fold(0, |in_use, count| Ok(if replies.take()? { count } else { in_use }))
}

async fn mark_partitions(link: &Link, sealer: &Sealer, numbers: Range<u16>, marker: &[u8]) -> Result<()> {
    let key_id = open(sealer, marker)?.1.key_id();
    for scope in numbers.map(|number| Scope::Partition(Partition(number))) {
        open(
            sealer,
            &link.write::<Vec<u8>>(scope, script::INIT_PARTITION.call(scope).with(marker).with(&key_id)).await?,
        )?;
    }
    Ok(())
}

/// What a service learns from the marker.
pub(crate) struct Installation {
    pub sealer: Sealer,
    token_key: watch::Sender<TokenKey>,
    partition_counts: watch::Sender<PartitionCounts>,
    /// The marker that this process began with, to spare opening it again.
    known: (Vec<u8>, TokenKey, PartitionCounts),
}

#[derive(Clone, Copy, PartialEq)]
struct PartitionCounts {
    now: u16,
    first: u16,
}

impl Marker {
    pub fn is_current(&self) -> bool {
        self.format == FORMAT && !self.is_migrating
    }

    /// Of a marker that has opened.
    pub fn key_id(&self) -> SealingKeyId {
        slice_at(&self.sealed_token_key, 0)
    }

    fn counts(&self) -> PartitionCounts {
        PartitionCounts { now: self.partition_count as u16, first: self.first_partition_count as u16 }
    }
}

impl Installation {
    pub async fn load(link: &Link, keys: &SecretKeys, takes_older_formats: bool) -> Result<Self> {
        let (marker, sealer) = (read_marker(link, Scope::Directory).await?, Sealer::new(keys));
        let (token_key, opened) = if takes_older_formats { open_any } else { open }(&sealer, &marker)?;
        sealer.switch_to(&opened.key_id())?;
        let counts = opened.counts();
        let known = (marker, token_key.clone(), counts);
        Ok(Self {
            sealer,
            token_key: watch::Sender::new(token_key),
            partition_counts: watch::Sender::new(counts),
            known,
        })
    }

    pub fn token_key(&self) -> watch::Ref<'_, TokenKey> {
        self.token_key.borrow()
    }

    pub fn partition_count(&self) -> u16 {
        self.partition_counts.borrow().now
    }

    /// For what must be placed alike for good.
    pub fn first_partition_count(&self) -> u16 {
        self.partition_counts.borrow().first
    }

    /// Fails unless a marker that was read along with some data shows that data to be this installation's.
    /// This is also how a running process learns of new partitions, of those that a restore took away, and of the
    /// key of tokens after an emptied Redis was prepared again.
    pub fn vouch(&self, scope: Scope, marker: Option<Vec<u8>>) -> Result<()> {
        let marker = marker.ok_or(scope.missing())?;
        let (token_key, counts) = match marker == self.known.0 {
            true => (self.known.1.clone(), self.known.2),
            false => open(&self.sealer, &marker).map(|(token_key, opened)| (token_key, opened.counts()))?,
        };
        if self.token_key().secret != token_key.secret {
            self.token_key.send_replace(token_key);
        }
        self.partition_counts.send_if_modified(|known| {
            (scope == Scope::Directory || counts.now > known.now) && std::mem::replace(known, counts) != counts
        });
        Ok(())
    }
}

impl Scope {
    /// What it means that this scope has no marker.
    pub(crate) fn missing(self) -> Error {
        match self {
            Self::Directory => Error::NoMarker,
            Self::Partition(partition) => Error::LostPartition(partition.0),
            Self::Trigger(id) => Error::LostPartition(id.partition().0),
        }
    }
}

pub(crate) async fn read_marker(link: &Link, scope: Scope) -> Result<Vec<u8>> {
    link.read::<Option<_>>(redis::cmd("GET").with(scope.key("marker"))).await?.ok_or(scope.missing())
}

fn open(sealer: &Sealer, stored: &[u8]) -> Result<(TokenKey, Marker)> {
    let (token_key, marker) = open_any(sealer, stored)?;
    if marker.is_current() { Ok((token_key, marker)) } else { Err(Error::NeedsMigration) }
}

pub(crate) fn open_any(sealer: &Sealer, stored: &[u8]) -> Result<(TokenKey, Marker)> {
    let marker = Marker::decode(stored).map_err(|_| Error::Damaged("marker"))?;
    if marker.format > FORMAT {
        return Err(Error::NewerFormat(marker.format));
    }
    Ok((TokenKey::new(sealer.open(SEALED_AS, &marker.sealed_token_key)?), marker))
}

impl Store {
    /// Succeeds as soon as any shard answers with Hookrun's data, so that one's trouble spares the others' triggers.
    pub async fn check_health(&self) -> Result<()> {
        let check = async |scope: Scope, delay| {
            sleep(delay).await;
            self.0.installation.vouch(scope, self.0.reads.read(redis::cmd("GET").with(scope.key("marker"))).await?)
        };
        let partitions = self.partitions().map(|it| check(Scope::Partition(it), DIRECTORY_HEAD_START).boxed());
        select_ok(partitions.chain([check(Scope::Directory, Duration::ZERO).boxed()])).await.map(drop)
    }

    /// Adds partitions for new triggers. Nothing moves. Safe to repeat after a failure.
    pub async fn grow_to(&self, partition_count: u16) -> Result<()> {
        loop {
            let (before, sealer) = (read_marker(&self.0.reads, Scope::Directory).await?, &self.0.installation.sealer);
            let marker = open(sealer, &before)?.1;
            let held = marker.partition_count as u16;
            if held > partition_count {
                return Err(Error::MorePartitions(held));
            }
            let after = Marker { partition_count: partition_count.into(), ..marker }.encode_to_vec();
            mark_partitions(&self.0.writes, sealer, held..partition_count, &after).await?;
            let replace = script::REPLACE_MARKER.call(Scope::Directory).with(before).with(after);
            if self.0.writes.write(Scope::Directory, replace).await? {
                return Ok(());
            }
        }
    }

    /// After one shard was emptied or restored, makes the directory and the partitions agree again.
    /// Returns the partitions that had lost their data, which are now empty.
    pub async fn repair_partitions(&self) -> Result<Vec<u16>> {
        let (Installation { sealer, .. }, reads) = (&self.0.installation, &self.0.reads);
        let count = partitions_in_use(reads).await?.max(self.0.installation.partition_count());
        self.grow_to(count).await?;
        let (marker, mut lost) = (read_marker(reads, Scope::Directory).await?, Vec::new());
        for number in 0..count {
            if !reads.read(redis::cmd("EXISTS").with(Scope::Partition(Partition(number)).key("marker"))).await? {
                mark_partitions(&self.0.writes, sealer, number..number + 1, &marker).await?;
                lost.push(number);
            }
        }
        Ok(lost)
    }

    /// The key that the directory's marker is sealed with, which is the last thing that a rotation changes.
    pub(crate) async fn sealing_key_id(&self) -> Result<SealingKeyId> {
        let marker = read_marker(&self.0.reads, Scope::Directory).await?;
        self.0.installation.vouch(Scope::Directory, Some(marker.clone()))?;
        Ok(open(&self.0.installation.sealer, &marker)?.1.key_id())
    }

    pub(crate) async fn reseal_marker(&self, scope: Scope) -> Result<()> {
        loop {
            let (before, sealer) = (read_marker(&self.0.reads, scope).await?, &self.0.installation.sealer);
            let marker = open(sealer, &before)?.1;
            let Some(sealed_token_key) = sealer.reseal(SEALED_AS, &marker.sealed_token_key)? else {
                return self.0.writes.write_all(scope, []).await.map(drop);
            };
            let after = Marker { sealed_token_key, ..marker }.encode_to_vec();
            if self.0.writes.write(scope, script::REPLACE_MARKER.call(scope).with(before).with(after)).await? {
                return Ok(());
            }
        }
    }

    /// Returns when the number of partitions is no longer `known`.
    pub async fn partitions_change(&self, known: usize) {
        let mut counts = self.0.installation.partition_counts.subscribe();
        let _ = counts.wait_for(|counts| usize::from(counts.now) != known).await;
    }
}
