//! From a request's URL to its trigger or callback.

use futures_util::future::{Either, join_all};
use hookrun_core::trigger::Trigger;

use crate::{
    Error, Result, Store,
    callbacks::Ticket,
    ids::{Partition, TriggerId},
    keys::Scope,
    link::With,
    script,
    tokens::{CallbackToken, digest, partition_of},
    triggers::{Revision, StoredTrigger},
};

/// Stands for a URL without revealing its token.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum RouteKey {
    Token {
        digest: [u8; 20],
        /// `None` if the token is made up.
        partition: Option<Partition>,
    },
    Path(String),
    Callback(Ticket),
}

impl RouteKey {
    /// Where it is looked up: `None` for the directory.
    pub fn partition(&self) -> Option<Partition> {
        match self {
            Self::Token { partition, .. } => Some(partition.unwrap_or(Partition(0))),
            Self::Path(_) => None,
            Self::Callback(ticket) => Some(ticket.id.trigger().partition()),
        }
    }

    fn scope(&self) -> Scope {
        self.partition().map_or(Scope::Directory, Scope::Partition)
    }
}

#[derive(Debug)]
pub enum Route {
    /// For a token, the trigger that it was issued for, which may have retired it since.
    To(Box<StoredTrigger>),
    /// With its settings.
    Callback(Ticket, Box<Trigger>),
    /// To a callback that has been removed.
    Expired,
    /// Nothing has it.
    Nowhere,
    /// A trigger is being given this path.
    Changing,
}

type TokenReply = (Option<Vec<u8>>, Option<String>, Option<Vec<u8>>);

impl Store {
    pub fn token_key(&self, token: &str) -> RouteKey {
        RouteKey::Token { digest: digest(token), partition: partition_of(token) }
    }

    /// One that is not ours is looked up like a trigger's token that was lost, or never issued.
    pub fn callback_key(&self, token: &str) -> RouteKey {
        match self.0.installation.token_key().read_callback_token(token) {
            CallbackToken::Ours(ticket) => RouteKey::Callback(ticket),
            CallbackToken::Foreign => RouteKey::Token { digest: [0; 20], partition: Some(Partition(0)) },
            CallbackToken::MadeUp => RouteKey::Token { digest: [0; 20], partition: None },
        }
    }

    /// Asks Redis even about a token that was never issued, so that every URL fails alike while Redis does.
    pub async fn find_routes(&self, keys: &[RouteKey]) -> Result<Vec<Result<Route>>> {
        let calls = keys.iter().filter_map(|key| match key {
            RouteKey::Token { digest, .. } => Some(script::FIND_TOKEN.call(key.scope()).with(digest)),
            RouteKey::Path(path) => Some(script::FIND_PATH.call(key.scope()).with(path)),
            RouteKey::Callback(_) => None,
        });
        let mut replies = self.0.reads.read_all(calls).await;
        let routes = keys.iter().map(|key| match key {
            RouteKey::Callback(ticket) => Either::Left(self.follow_ticket(*ticket)),
            _ => Either::Right(self.route(key, replies.take())),
        });
        Ok(join_all(routes).await)
    }

    async fn route(&self, key: &RouteKey, reply: Result<TokenReply>) -> Result<Route> {
        let (marker, holder, record) = reply?;
        let is_beyond = key.partition().is_some_and(|it| it.0 >= self.0.installation.partition_count());
        if marker.is_none() && is_beyond {
            return Err(Error::StrangeUrl);
        }
        self.0.installation.vouch(key.scope(), marker)?;
        match (key, holder, record) {
            (RouteKey::Path(path), Some(claim), _) => self.follow_claim(path, &claim).await,
            (RouteKey::Token { digest: wanted, .. }, Some(id), Some(record)) => {
                let id = TriggerId::parse(&id)?;
                let stored = self.open_trigger(id, &record)?;
                // A retired URL swallows deliveries, so a failover must not be able to bring it back.
                if stored.as_ref().is_none_or(|stored| digest(&stored.trigger.urls[0].value) != *wanted) {
                    self.confirm(id).await?;
                }
                Ok(stored.map_or(Route::Nowhere, |stored| Route::To(Box::new(stored))))
            }
            (RouteKey::Token { partition: Some(_), .. }, ..) => Err(Error::StrangeUrl),
            _ => Ok(Route::Nowhere),
        }
    }

    /// Whether each trigger is still at that revision.
    pub async fn are_current(&self, triggers: &[(TriggerId, Revision)]) -> Result<Vec<Result<bool>>> {
        let reads =
            triggers.iter().map(|(id, _)| redis::cmd("HGET").with(Scope::Trigger(*id).key("trigger")).with("revision"));
        let mut replies = self.0.reads.read_all(reads).await;
        Ok(triggers
            .iter()
            .map(|(_, revision)| Ok(replies.take::<Option<String>>()? == Some(revision.to_string())))
            .collect())
    }
}
