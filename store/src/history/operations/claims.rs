//! One dispatcher at a time holds an operation, for a term that it renews.

use std::time::Duration;

use hookrun_core::{keyword::Keyword, time::millis};
use hookrun_proto::v1::OperationState;
use prost::Message;

use super::{OperationId, Progress, Results, parse_state};
use crate::{
    Result, Store,
    format::keys::Scope,
    redis::{
        link::{Clock, With},
        script,
    },
};

/// Each method gives the operation's state, or `None` if it has been removed or has passed to another dispatcher.
#[derive(Clone)]
pub struct Claim {
    pub id: OperationId,
    /// Also the fence of the marks that it opens.
    pub(super) token: String,
    term: Duration,
    pub(super) store: Store,
}

impl Store {
    /// One that no dispatcher holds, if there is room for it. `own` are those that the caller is at work on. It also
    /// removes those that ended long ago.
    pub async fn claim_operation(&self, term: Duration, has_room: bool, own: &[OperationId]) -> Result<Option<Claim>> {
        let earliest = redis::cmd("ZRANGE").with((Scope::Directory.key("operation_timers"), 0, 0, "WITHSCORES"));
        let mut replies = self.0.reads.read_all([earliest, redis::cmd("TIME")]).await;
        let (earliest, Clock(now_ms)): (Vec<(String, f64)>, _) = (replies.take()?, replies.take()?);
        if earliest.first().is_none_or(|(_, due_ms)| *due_ms as u64 > now_ms) {
            return Ok(None);
        }
        let token = format!("{:016x}", rand::random::<u64>());
        let call = script::CLAIM_OPERATION.call(Scope::Directory).with((&token, millis(term), has_room));
        let call = own.iter().fold(call, |call, id| call.with(id.as_str()));
        let id: Option<String> = self.0.writes.write(Scope::Directory, call).await?;
        Ok(id.and_then(|id| OperationId::parse(&id)).map(|id| Claim { id, token, term, store: self.clone() }))
    }
}

impl Claim {
    pub async fn renew(&self) -> Result<Option<OperationState>> {
        self.send(self.term, None, Vec::new(), "").await
    }

    pub async fn save(&self, progress: &Progress, results: Results) -> Result<Option<OperationState>> {
        self.send(self.term, Some(progress), results.pack(), "").await
    }

    /// Any dispatcher may claim it after `rest`.
    pub async fn release(&self, progress: Option<&Progress>, rest: Duration) -> Result<Option<OperationState>> {
        self.send(rest, progress, Vec::new(), "released").await
    }

    pub async fn end(&self, progress: &Progress, state: OperationState) -> Result<Option<OperationState>> {
        self.send(Duration::ZERO, Some(progress), Vec::new(), &state.keyword()).await
    }

    async fn send(
        &self,
        term: Duration,
        progress: Option<&Progress>,
        results: Vec<u8>,
        ending: &str,
    ) -> Result<Option<OperationState>> {
        let call = script::SAVE_OPERATION.call(Scope::Directory).with((self.id.as_str(), &self.token, millis(term)));
        let call = call.with((progress.map(Message::encode_to_vec).unwrap_or_default(), results, ending));
        let state: Option<String> = self.store.0.writes.write(Scope::Directory, call).await?;
        state.as_deref().map(parse_state).transpose()
    }
}
