//! From a request's URL to its trigger.

use crate::{
    Error, Result, Store,
    ids::{Partition, TriggerId},
    keys::Scope,
    link::With,
    script,
    tokens::digest,
    triggers::{Revision, StoredTrigger},
};

/// Stands for a URL token without revealing it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct RouteKey {
    digest: [u8; 20],
    /// `None` if this installation never issued the token.
    partition: Option<Partition>,
}

#[derive(Debug)]
pub enum Route {
    /// The trigger that the token was issued for, which may have retired it since.
    To(Box<StoredTrigger>),
    /// The token was never issued, or its trigger was deleted.
    Nowhere,
}

type TokenReply = (Option<Vec<u8>>, Option<String>, Option<Vec<u8>>);

impl Store {
    pub fn route_key(&self, token: &str) -> RouteKey {
        RouteKey { digest: digest(token), partition: self.0.installation.token_key.partition_of(token) }
    }

    /// Asks Redis even about a token that was never issued, so that every URL fails alike while Redis does.
    pub async fn find_routes(&self, keys: &[RouteKey]) -> Result<Vec<Result<Route>>> {
        let calls = keys.iter().map(|key| {
            script::FIND_TOKEN.call(Scope::Partition(key.partition.unwrap_or(Partition(0)))).with(&key.digest)
        });
        let mut replies = self.0.reads.read_all(calls).await?;
        Ok(keys.iter().map(|key| self.route(key, replies.take()?)).collect())
    }

    fn route(&self, key: &RouteKey, (marker, id, record): TokenReply) -> Result<Route> {
        self.0.installation.vouch(marker)?;
        match id.zip(record) {
            Some((id, record)) => {
                let stored = self.open_trigger(TriggerId::parse(&id)?, &record)?;
                Ok(stored.map_or(Route::Nowhere, |stored| Route::To(Box::new(stored))))
            }
            None if key.partition.is_some() => Err(Error::Lost("the trigger of a URL that was issued")),
            None => Ok(Route::Nowhere),
        }
    }

    /// Whether each trigger is still at that revision.
    pub async fn are_current(&self, triggers: &[(TriggerId, Revision)]) -> Result<Vec<Result<bool>>> {
        let reads =
            triggers.iter().map(|(id, _)| redis::cmd("HGET").with(Scope::Trigger(*id).key("trigger")).with("revision"));
        let mut replies = self.0.reads.read_all(reads).await?;
        Ok(triggers
            .iter()
            .map(|(_, revision)| Ok(replies.take::<Option<String>>()? == Some(revision.to_string())))
            .collect())
    }
}
