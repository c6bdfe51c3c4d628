//! The marker that `init` leaves in the directory and in each partition. Without it, an empty answer from Redis
//! means lost data, not an unknown name.

use hookrun_core::names::DEFAULT_NAMESPACE;
use prost::Message;

use crate::{
    Error, Result, Store,
    api_keys::ApiKey,
    ids::Partition,
    keys::Scope,
    link::{Link, RedisSettings, Server, With},
    script,
    seal::{Sealer, SecretKey},
    tokens::{TokenKey, digest},
};

/// The version of the keys and records as a whole.
const FORMAT: u32 = 1;
const SEALED_AS: &[u8] = b"token key";
pub const MAX_PARTITIONS: u16 = 256;

#[derive(Message)]
struct Marker {
    #[prost(uint32, tag = "1")]
    format: u32,
    #[prost(bytes = "vec", tag = "2")]
    sealed_token_key: Vec<u8>,
    #[prost(uint32, tag = "3")]
    partition_count: u32,
}

/// Prepares an empty Redis, with `owner_key` as its first API key. Safe to repeat after a failure.
pub async fn init(settings: &RedisSettings, key: &SecretKey, partition_count: u16, owner_key: &str) -> Result<()> {
    let link = Link::new(&Server::new(settings)?);
    if link.read(redis::cmd("EXISTS").with(Scope::Directory.key("marker"))).await? {
        return Err(Error::AlreadyInitialised);
    }
    // Derived, not random: after an emptied Redis is prepared again, the old URLs still pass their checksum,
    // and so get a 503 where an unknown one gets a 202.
    let sealed_token_key = Sealer::new(key).seal(SEALED_AS, &key.derive("tokens"));
    let marker = Marker { format: FORMAT, sealed_token_key, partition_count: partition_count.into() }.encode_to_vec();
    for scope in (0..partition_count).map(|number| Scope::Partition(Partition(number))) {
        open(
            &Sealer::new(key),
            &link.write::<Vec<u8>>(scope, script::INIT_PARTITION.call(scope).with(&marker)).await?,
        )?;
    }
    let call = script::INIT_DIRECTORY.call(Scope::Directory).with(&marker).with(DEFAULT_NAMESPACE);
    match link.write(Scope::Directory, call.with(&digest(owner_key)).with(ApiKey::owner().encode_to_vec())).await? {
        true => Ok(()),
        false => Err(Error::AlreadyInitialised),
    }
}

/// What a service learns from the marker when it starts.
pub(crate) struct Installation {
    pub sealer: Sealer,
    pub token_key: TokenKey,
    pub partition_count: u16,
    marker: Vec<u8>,
}

impl Installation {
    pub async fn load(link: &Link, key: SecretKey) -> Result<Self> {
        let stored: Option<Vec<u8>> = link.read(redis::cmd("GET").with(Scope::Directory.key("marker"))).await?;
        let (marker, sealer) = (stored.ok_or(Error::NoMarker)?, Sealer::new(&key));
        let (token_key, partition_count) = open(&sealer, &marker)?;
        Ok(Self { sealer, token_key, partition_count, marker })
    }

    /// Fails unless a marker that was read along with some data shows that data to be this installation's.
    pub fn vouch(&self, marker: Option<Vec<u8>>) -> Result<()> {
        match marker.ok_or(Error::NoMarker)? {
            marker if marker == self.marker => Ok(()),
            marker => open(&self.sealer, &marker).map(drop),
        }
    }
}

fn open(sealer: &Sealer, stored: &[u8]) -> Result<(TokenKey, u16)> {
    let marker = Marker::decode(stored).map_err(|_| Error::Damaged("marker"))?;
    if marker.format > FORMAT {
        return Err(Error::NewerFormat(marker.format));
    }
    Ok((TokenKey::new(&sealer.open(SEALED_AS, &marker.sealed_token_key)?), marker.partition_count as u16))
}

impl Store {
    /// Succeeds if Redis answers and holds all of Hookrun's partitions.
    pub async fn check_health(&self) -> Result<()> {
        let scopes: Vec<_> = self.partitions().map(Scope::Partition).chain([Scope::Directory]).collect();
        let mut markers =
            self.0.reads.read_all(scopes.iter().map(|it| redis::cmd("GET").with(it.key("marker")))).await?;
        scopes.iter().try_for_each(|_| self.0.installation.vouch(markers.take()?))
    }
}
