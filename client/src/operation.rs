//! Follows an operation to its end, whichever dispatcher carries it out.

use crate::{
    Client, Error, RETRY_PAUSE,
    api::{Operation, OperationState, RepairResult, WaitOperationRequest},
};

/// Made by [`Client::follow`].
pub struct Follower {
    client: Client,
    operation: Operation,
    result_cursor: u64,
}

impl Client {
    pub fn follow(&self, operation: Operation) -> Follower {
        Follower { client: self.clone(), operation, result_cursor: 0 }
    }

    /// Returns when an operation has ended, however long that takes.
    pub async fn wait_for_operation(&self, operation: Operation) -> Result<Operation, Error> {
        let mut follower = self.follow(operation);
        while follower.next().await?.is_some() {}
        Ok(follower.operation)
    }
}

impl Follower {
    /// As it was last seen.
    pub fn operation(&self) -> &Operation {
        &self.operation
    }

    /// The next results, which may be none, about every second or sooner. `None` once it has ended and all have been
    /// given. Waits out a server that is out of reach.
    pub async fn next(&mut self) -> Result<Option<Vec<RepairResult>>, Error> {
        let request = WaitOperationRequest { name: self.operation.name.clone(), result_cursor: self.result_cursor };
        let mut has_warned = false;
        let response = loop {
            match self.client.runs().wait_operation(request.clone()).await.map_err(Error::from) {
                Err(error) if error.is_transient() => {
                    if !std::mem::replace(&mut has_warned, true) {
                        tracing::warn!("{error}; still waiting for {}", self.operation.id);
                    }
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
                response => break response?.into_inner(),
            }
        };
        (self.operation, self.result_cursor) = (response.operation.unwrap_or_default(), response.result_cursor);
        let goes_on = matches!(self.operation.state(), OperationState::Running | OperationState::Cancelling);
        Ok(Some(response.results).filter(|results| goes_on || !results.is_empty()))
    }
}
