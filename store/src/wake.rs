//! Tells dispatchers that a queue has work. Messages can be missed, so this only shortens a polling wait.

use std::sync::Arc;

use redis::{FromRedisValue, PushKind};

use crate::{Result, Store, keys::Scope, link::Connection};

/// Listens for as long as it is kept.
pub struct Wakeups(Connection);

impl Wakeups {
    /// Resolves when the connection is lost.
    pub async fn ended(self) {
        self.0.closed.cancelled().await;
    }
}

impl Store {
    /// Calls `on_work` with a queue's name whenever one of its triggers gains work.
    pub async fn listen(&self, on_work: Arc<dyn Fn(&str) + Send + Sync>) -> Result<Wakeups> {
        let connect = self.0.server.connect(move |mut push| {
            let queue = push.data.pop().filter(|_| push.kind == PushKind::SMessage);
            if let Some(Ok(queue)) = queue.map(String::from_redis_value) {
                on_work(&queue);
            }
        });
        let mut connection = connect.await?;
        for partition in self.partitions() {
            redis::cmd("SSUBSCRIBE")
                .arg(Scope::Partition(partition).key("wake"))
                .exec_async(&mut connection.redis)
                .await?;
        }
        Ok(Wakeups(connection))
    }
}
