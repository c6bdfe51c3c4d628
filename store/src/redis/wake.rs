//! Notices from scripts. They can be missed, so they only shorten a polling wait.

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures_util::future::join_all;
use redis::{FromRedisValue, PushKind};

use crate::{Result, Store, format::keys::Scope, redis::server::Node};

const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub enum Channel {
    /// Gives the `Turn` of a route that has gained work.
    Work,
    /// Gives the `ending_notice` of a callback, or of a delivery's first run if its trigger has `respond.wait`.
    Ended,
}

impl Store {
    /// Calls `on_notice` with each notice, from whichever nodes have partitions, for as long as it is polled.
    pub async fn listen(&self, channel: Channel, on_notice: impl Fn(&str) + Send + Sync + 'static) -> Infallible {
        let on_notice = Arc::new(on_notice);
        loop {
            let (outdated, known) = (self.0.server.outdated(), self.partitions().count());
            let mut nodes: Vec<_> =
                self.partitions().filter_map(|it| self.0.server.node(Scope::Partition(it)).ok()).collect();
            nodes.sort_by_key(|node| Arc::as_ptr(node).addr());
            nodes.dedup_by(|a, b| Arc::ptr_eq(a, b));
            let listeners = join_all(nodes.iter().map(|node| self.keep_listening(node, channel, on_notice.clone())));
            tokio::select! {
                () = outdated.cancelled() => {}
                () = self.partitions_change(known) => {}
                _ = listeners, if !nodes.is_empty() => {}
            }
        }
    }

    async fn keep_listening(
        &self,
        node: &Arc<Node>,
        channel: Channel,
        on_notice: Arc<impl Fn(&str) + Send + Sync + 'static>,
    ) {
        loop {
            if let Err(error) = self.listen_once(node, channel, on_notice.clone()).await {
                tracing::debug!("cannot listen for notices, so only polling: {error}");
            }
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
    }

    async fn listen_once(
        &self,
        node: &Arc<Node>,
        channel: Channel,
        on_notice: Arc<impl Fn(&str) + Send + Sync + 'static>,
    ) -> Result<()> {
        let connect = node.connect(move |mut push| {
            let notice = push.data.pop().filter(|_| push.kind == PushKind::SMessage);
            if let Some(Ok(notice)) = notice.map(String::from_redis_value) {
                on_notice(&notice);
            }
        });
        let mut connection = connect.await?;
        let name = match channel {
            Channel::Work => "wake",
            Channel::Ended => "ended",
        };
        for partition in self.partitions_on(node) {
            redis::cmd("SSUBSCRIBE")
                .arg(Scope::Partition(partition).key(name))
                .exec_async(&mut connection.redis)
                .await?;
        }
        connection.closed.cancelled().await;
        Ok(())
    }
}
