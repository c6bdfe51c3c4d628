//! Notices from scripts. They can be missed, so they only shorten a polling wait.

use std::{convert::Infallible, sync::Arc, time::Duration};

use redis::{FromRedisValue, PushKind};

use crate::{Result, Store, keys::Scope};

const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub enum Channel {
    /// Gives the name of a queue in which a trigger has gained work.
    Work,
    /// Gives the `ending_notice` of a callback, or of a delivery's first run if its trigger has `respond.wait`.
    Ended,
}

impl Store {
    /// Calls `on_notice` with each notice, and reconnects for as long as it is polled.
    pub async fn listen(&self, channel: Channel, on_notice: impl Fn(&str) + Send + Sync + 'static) -> Infallible {
        let on_notice = Arc::new(on_notice);
        loop {
            if let Err(error) = self.listen_once(channel, on_notice.clone()).await {
                tracing::debug!("cannot listen for notices, so only polling: {error}");
            }
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
    }

    async fn listen_once(&self, channel: Channel, on_notice: Arc<impl Fn(&str) + Send + Sync + 'static>) -> Result<()> {
        let connect = self.0.server.connect(move |mut push| {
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
        for partition in self.partitions() {
            redis::cmd("SSUBSCRIBE")
                .arg(Scope::Partition(partition).key(name))
                .exec_async(&mut connection.redis)
                .await?;
        }
        connection.closed.cancelled().await;
        Ok(())
    }
}
