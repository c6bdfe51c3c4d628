//! What dispatchers tell the rest of the installation: the public URL, and their executors.

use std::{collections::HashMap, time::Duration};

use hookrun_core::time::millis;
use prost::Message;

use crate::{Error, Result, Store, keys::Scope, link::With, script};

/// The subscriptions of one dispatcher that want the same runs. A stored format.
#[derive(Clone, PartialEq, Message)]
pub struct Subscribers {
    #[prost(string, tag = "1")]
    pub queue: String,
    /// `None` is every namespace.
    #[prost(string, optional, tag = "2")]
    pub namespace: Option<String>,
    #[prost(uint32, tag = "3")]
    pub count: u32,
}

#[derive(Message)]
struct Presence {
    #[prost(message, repeated, tag = "1")]
    subscribers: Vec<Subscribers>,
}

impl Store {
    /// Holds for `life`, or until this process announces again. A `public_url` holds until another is given.
    pub async fn announce(
        &self,
        public_url: Option<&str>,
        subscribers: Vec<Subscribers>,
        life: Duration,
    ) -> Result<()> {
        let call =
            script::ANNOUNCE.call(Scope::Directory).with((self.0.process_id, public_url.unwrap_or(""), millis(life)));
        self.0.writes.write(Scope::Directory, call.with(Presence { subscribers }.encode_to_vec())).await
    }

    pub async fn public_url(&self) -> Result<Option<String>> {
        self.0.reads.read(redis::cmd("GET").with(Scope::Directory.key("public_url"))).await
    }

    /// Of all dispatchers.
    pub async fn subscribers(&self) -> Result<Vec<Subscribers>> {
        let reads = [redis::cmd("TIME"), redis::cmd("HGETALL").with(Scope::Directory.key("dispatchers"))];
        let mut replies = self.0.reads.read_all(reads).await;
        let ((now_seconds, _), records): ((u64, u64), HashMap<String, Vec<u8>>) = (replies.take()?, replies.take()?);
        let mut subscribers = Vec::new();
        for record in records.values() {
            let (expires_ms, presence) = record.split_first_chunk().ok_or(Error::Damaged("dispatcher"))?;
            if f64::from_be_bytes(*expires_ms) as u64 >= now_seconds * 1000 {
                subscribers.extend(Presence::decode(presence).map_err(|_| Error::Damaged("dispatcher"))?.subscribers);
            }
        }
        Ok(subscribers)
    }
}
