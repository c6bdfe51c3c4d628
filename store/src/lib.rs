//! The only code that knows Redis. `docs/storage.md` describes the keys and records.
//!
//! A method that changes something returns once the change is durable. An error means that the outcome is unknown.

mod api_keys;
mod append;
mod durability;
mod error;
mod ids;
mod keys;
mod leases;
mod link;
mod listing;
pub mod local;
mod marker;
mod records;
mod routes;
mod runs;
mod script;
mod seal;
mod timers;
mod tokens;
mod triggers;
mod wake;

use std::sync::Arc;

pub use self::{
    api_keys::{ApiKey, new_api_key},
    append::{Append, Appended, Appender},
    error::Error,
    ids::{LeaseToken, Nonce, Partition, RunId, TriggerId},
    leases::{LeaseAction, LeaseOutcome, Turn},
    link::RedisSettings,
    listing::RunQuery,
    marker::{MAX_PARTITIONS, init},
    routes::{Route, RouteKey},
    runs::{Repair, Repaired, StoredRun, Wanted},
    seal::SecretKey,
    triggers::{Deleted, Revision, StoredTrigger, TriggerFigures},
    wake::Wakeups,
};
use self::{
    link::{Link, Server},
    marker::Installation,
};

pub type Result<T> = std::result::Result<T, Error>;

/// A handle on a prepared Redis. Clones share connections.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    server: Arc<Server>,
    /// Apart from `writes`, because waiting for a replica blocks a connection.
    reads: Link,
    writes: Link,
    installation: Installation,
}

impl Store {
    /// Fails unless this Redis is durable, was prepared by `init`, and opens with this key.
    pub async fn open(settings: &RedisSettings, secret_key: SecretKey) -> Result<Self> {
        let server = Server::new(settings)?;
        let reads = Link::new(&server);
        let installation = Installation::load(&reads, secret_key).await?;
        Ok(Self(Arc::new(Shared { writes: Link::new(&server), server, reads, installation })))
    }

    pub fn partitions(&self) -> impl Iterator<Item = Partition> + use<> {
        (0..self.0.installation.partition_count).map(Partition)
    }
}
