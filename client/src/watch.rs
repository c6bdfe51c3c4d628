//! Follows run events, and resumes where it left off after a disconnection.

use std::collections::VecDeque;

use tonic::Streaming;

use crate::{
    Client, Error, RETRY_PAUSE,
    api::{RunEvent, WatchRunsRequest, WatchRunsResponse},
};

/// Gives every event once, each trigger's in order. Made by [`Client::watch`].
pub struct Watch {
    client: Client,
    /// With the cursor of the last message.
    request: WatchRunsRequest,
    responses: Option<Streaming<WatchRunsResponse>>,
    received: VecDeque<RunEvent>,
}

impl Client {
    /// Returns once the watch is in place, so that it sees whatever happens next.
    pub async fn watch(&self, request: WatchRunsRequest) -> Result<Watch, Error> {
        let mut watch = Watch { client: self.clone(), request, responses: None, received: VecDeque::new() };
        watch.receive().await.map(|()| watch)
    }
}

impl Watch {
    /// Waits out a server that is out of reach. Fails with `OUT_OF_RANGE` if events were dropped meanwhile.
    pub async fn next(&mut self) -> Result<RunEvent, Error> {
        let mut has_warned = false;
        loop {
            if let Some(event) = self.received.pop_front() {
                return Ok(event);
            }
            match self.receive().await {
                Err(error) if error.is_transient() => {
                    if !std::mem::replace(&mut has_warned, true) {
                        tracing::warn!("{error}; the watch will resume");
                    }
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
                received => has_warned = received.map(|()| false)?,
            }
        }
    }

    async fn receive(&mut self) -> Result<(), Error> {
        let mut responses = match self.responses.take() {
            Some(responses) => responses,
            None => self.client.runs().watch_runs(self.request.clone()).await?.into_inner(),
        };
        let response = responses.message().await?.ok_or_else(|| tonic::Status::unavailable("the watch has ended"))?;
        (self.request.cursor, self.responses) = (response.cursor, Some(responses));
        self.received.extend(response.events);
        Ok(())
    }
}
