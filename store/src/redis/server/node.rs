//! One primary, for as long as it is one.

use std::{
    sync::{
        Mutex,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use redis::{AsyncConnectionConfig, PushInfo, PushKind, aio::MultiplexedConnection};
use tokio_util::sync::CancellationToken;

use super::{discovery::Shard, endpoint::Endpoint};
use crate::Result;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// Longer than the news of a promotion takes to reach a service.
const DOUBT_AFTER_SILENCE: Duration = Duration::from_secs(10);

pub(crate) struct Node {
    /// For a single Redis this is its URL, which may hold a password.
    pub address: String,
    pub deposed: CancellationToken,
    endpoint: Endpoint,
    promotable_replicas: AtomicU32,
    /// The fewest that must confirm, however few are in sync.
    least_replicas: AtomicU32,
    silent_at: Mutex<Option<Instant>>,
    /// The last time that a call failed or a link had to connect.
    troubled_at: Mutex<Instant>,
}

#[derive(Clone)]
pub(crate) struct Connection {
    pub redis: MultiplexedConnection,
    /// Cancelled when Redis closes it, or when it can no longer be trusted.
    pub closed: CancellationToken,
}

impl Node {
    pub(super) fn new(address: &str, endpoint: Endpoint) -> Self {
        Self {
            address: address.into(),
            deposed: CancellationToken::new(),
            endpoint,
            least_replicas: AtomicU32::new(1),
            silent_at: Mutex::default(),
            promotable_replicas: AtomicU32::new(0),
            troubled_at: Instant::now().into(),
        }
    }

    pub fn name(&self) -> String {
        self.endpoint.name()
    }

    pub fn connection_info(&self) -> &redis::ConnectionInfo {
        self.endpoint.client.get_connection_info()
    }

    pub async fn connect(&self, on_push: impl Fn(PushInfo) + Send + Sync + 'static) -> Result<Connection> {
        let closed = self.deposed.child_token();
        let on_close = closed.clone();
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECT_TIMEOUT))
            .set_response_timeout(None)
            .set_push_sender(move |push: PushInfo| {
                // A Cluster ends the subscriptions to a slot that has moved.
                if matches!(push.kind, PushKind::Disconnection | PushKind::SUnsubscribe) {
                    on_close.cancel()
                } else {
                    on_push(push)
                }
                Ok::<(), ()>(())
            });
        let redis = self.endpoint.connect(&config).await?;
        Ok(Connection { redis, closed })
    }

    /// All that could be promoted, and so many that one of them is a first choice for promotion.
    pub(super) fn replicas_to_wait_for(&self) -> u32 {
        self.promotable_replicas.load(Relaxed).max(self.least_replicas.load(Relaxed))
    }

    /// A replica counts from when it is in sync until it is known to be down. One that has merely stopped following
    /// may be the new primary, and then the others' word must not be enough.
    pub(super) fn count_replicas(&self, shard: &Shard) {
        let before = self.replicas_to_wait_for();
        let counted = self.promotable_replicas.load(Relaxed).max(shard.synced_replicas);
        self.promotable_replicas.store(counted.min(shard.live_replicas.len() as u32), Relaxed);
        let mut silent_at = self.silent_at.lock().expect("nothing panics under this lock");
        *silent_at = shard.is_silent.then(Instant::now).or(silent_at.filter(|at| at.elapsed() < DOUBT_AFTER_SILENCE));
        // A primary that comes back may have been replaced, and a replica that was away would confirm in place of the new one.
        let in_doubt = silent_at.map_or(0, |_| shard.live_replicas.len() as u32);
        self.least_replicas.store(in_doubt.max(shard.outranked_replicas + 1), Relaxed);
        if let after = self.replicas_to_wait_for()
            && after != before
        {
            tracing::debug!("the replicas of {} that could be promoted are now {after}", self.name());
        }
    }

    /// For how long it has taken and confirmed this process's calls without a break.
    pub fn untroubled_for(&self) -> Duration {
        self.troubled_at.lock().expect("nothing panics under this lock").elapsed()
    }

    pub fn note_trouble(&self) {
        *self.troubled_at.lock().expect("nothing panics under this lock") = Instant::now();
    }
}

#[cfg(test)]
mod tests {
    use super::{super::settings::Location, *};
    use crate::RedisSettings;

    #[test]
    fn a_replica_that_returns_while_its_primary_is_silent_counts_before_it_is_in_sync() {
        let location = Location::parse(&RedisSettings::new("redis+sentinel://sentinel:1/main".to_owned())).unwrap();
        let node = Node::new("primary:1", location.node("primary:1").unwrap());
        let wanted = |live, synced_replicas, is_silent| {
            node.count_replicas(&Shard {
                live_replicas: vec![String::new(); live],
                synced_replicas,
                is_silent,
                ..Shard::default()
            });
            node.replicas_to_wait_for()
        };
        assert_eq!([wanted(1, 1, false), wanted(2, 1, false)], [1, 1]);
        assert_eq!([wanted(1, 0, true), wanted(2, 0, true), wanted(2, 1, false)], [1, 2, 2]);
    }
}
