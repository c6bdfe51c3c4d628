//! API keys, which are stored only as digests, and the namespaces that they reach.

use hookrun_core::names::API_KEY_PREFIX;
use prost::Message;

use crate::{Error, Result, Store, ids::to_text, keys::Scope, link::With, script, tokens::digest};

/// A stored format.
#[derive(Clone, Message)]
pub struct ApiKey {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub role: String,
}

impl ApiKey {
    pub(crate) fn owner() -> Self {
        Self { name: "owner".into(), role: "owner".into() }
    }
}

pub fn new_api_key() -> String {
    format!("{API_KEY_PREFIX}{}", to_text(&rand::random::<[u8; 25]>()))
}

impl Store {
    pub async fn find_api_key(&self, key: &str) -> Result<Option<ApiKey>> {
        let marker = redis::cmd("GET").with(Scope::Directory.key("marker"));
        let record = redis::cmd("HGET").with(Scope::Directory.key("api_keys")).with(&digest(key));
        let mut replies = self.0.reads.read_all([marker, record]).await;
        self.0.installation.vouch(Scope::Directory, replies.take()?)?;
        let record: Option<Vec<u8>> = replies.take()?;
        record.map(|record| ApiKey::decode(&record[..]).map_err(|_| Error::Damaged("API key"))).transpose()
    }

    /// For an owner who has lost the key. The earlier one stops working.
    pub async fn set_owner_key(&self, key: &str) -> Result<()> {
        let call =
            script::SET_OWNER_KEY.call(Scope::Directory).with(&digest(key)).with(ApiKey::owner().encode_to_vec());
        self.0.writes.write(Scope::Directory, call).await
    }

    pub async fn has_namespace(&self, namespace: &str) -> Result<bool> {
        self.0.reads.read(redis::cmd("HEXISTS").with(Scope::Directory.key("namespaces")).with(namespace)).await
    }
}
