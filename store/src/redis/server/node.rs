//! One primary, for as long as it is one.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use redis::{AsyncConnectionConfig, PushInfo, PushKind, aio::MultiplexedConnection};
use tokio_util::sync::CancellationToken;

use super::{endpoint::Endpoint, progress::Progress, replicas::Replicas, view::Shard};
use crate::{Result, redis::script::Loaded};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);

pub(crate) struct Node {
    /// For a single Redis this is its URL, which may hold a password.
    pub address: String,
    pub deposed: CancellationToken,
    pub(super) progress: tokio::sync::Mutex<Progress>,
    endpoint: Endpoint,
    replicas: Mutex<Replicas>,
    /// The last time that a call failed or a link had to connect.
    troubled_at: Mutex<Instant>,
}

#[derive(Clone)]
pub(crate) struct Connection {
    pub redis: MultiplexedConnection,
    /// Cancelled when Redis closes it, or when it can no longer be trusted.
    pub closed: CancellationToken,
    pub scripts: Arc<Loaded>,
}

impl Node {
    pub(super) fn new(address: &str, endpoint: Endpoint) -> Self {
        Self {
            address: address.into(),
            deposed: CancellationToken::new(),
            progress: Default::default(),
            endpoint,
            replicas: Mutex::default(),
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
        Ok(Connection { redis, closed, scripts: Arc::default() })
    }

    pub(super) fn replicas(&self) -> MutexGuard<'_, Replicas> {
        self.replicas.lock().expect("nothing panics under this lock")
    }

    pub(super) fn count_replicas(&self, shard: &Shard) {
        let mut replicas = self.replicas();
        let before = replicas.wanted();
        replicas.update(shard);
        if replicas.wanted() != before {
            tracing::debug!("the replicas of {} that could be promoted are now {}", self.name(), replicas.wanted());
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
