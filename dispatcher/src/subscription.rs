//! One executor's stream: credit comes in, leases go out.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use hookrun_core::{InvalidField, time::api_duration, units::MIB};
use hookrun_proto::v1::{
    Drain, Heartbeat, Lease, Leases, SubscribeRequest, SubscribeResponse, subscribe_response::Event,
};
use hookrun_service::logging::ThrottledLog;
use hookrun_store::{LeaseAction, LeaseToken, Round, StoredRun, Turn, Wanted};
use prost::Message;
use tokio::{
    sync::{Semaphore, mpsc},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tonic::{Status, Streaming};

use crate::{Dispatcher, api::ApiError, callback_view, queues::Line, run_view};

const MAX_CREDIT: usize = 100_000;
const MAX_LEASES_PER_ROUND: usize = 128;
const MAX_TRIGGERS_PER_ROUND: usize = 32;
const MAX_INLINE_OUTPUT_BYTES: usize = MIB;
/// With one more lease on top, a message stays under the 4 MiB that clients accept.
const FULL_MESSAGE_BYTES: usize = 2 * MIB;
const CONTENT_READS_AT_ONCE: usize = 16;
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);

static LOG: ThrottledLog = ThrottledLog::new();

pub struct Subscription {
    dispatcher: Arc<Dispatcher>,
    line: Arc<Line>,
    term: Duration,
    credit: Semaphore,
    responses: mpsc::Sender<Result<SubscribeResponse, Status>>,
    /// No more runs are leased from here on.
    ending: CancellationToken,
}

impl Subscription {
    pub fn start(
        dispatcher: &Arc<Dispatcher>,
        line: Arc<Line>,
        term: Duration,
        credit: u32,
        requests: Streaming<SubscribeRequest>,
    ) -> mpsc::Receiver<Result<SubscribeResponse, Status>> {
        let (responses, receiver) = mpsc::channel(1);
        let ending = dispatcher.shutdown.stopping.child_token();
        let subscription =
            Self { dispatcher: dispatcher.clone(), line, term, credit: Semaphore::new(0), responses, ending };
        subscription.grant(credit as usize);
        dispatcher.in_flight.spawn(subscription.run(requests));
        receiver
    }

    async fn run(self, requests: Streaming<SubscribeRequest>) {
        let listen = async {
            let heard = tokio::select! {
                biased;
                () = self.beat() => Ok(()),
                () = self.ending.cancelled() => Ok(()),
                heard = self.take_credit(requests) => heard,
            };
            self.ending.cancel();
            heard
        };
        let farewell = match tokio::join!(biased; listen, self.feed()).0 {
            Err(error) => Err(error.into()),
            Ok(()) if self.dispatcher.shutdown.stopping.is_cancelled() => Ok(response(Event::Drain(Drain {}))),
            Ok(()) => return,
        };
        let _ = timeout(FAREWELL_TIMEOUT, self.responses.send(farewell)).await;
    }

    fn grant(&self, credit: usize) {
        self.credit.add_permits(credit.min(MAX_CREDIT.saturating_sub(self.credit.available_permits())));
    }

    async fn take_credit(&self, mut requests: Streaming<SubscribeRequest>) -> Result<(), ApiError> {
        while let Ok(Some(request)) = requests.message().await {
            if request.open.is_some() {
                return Err(InvalidField::new("open", "belongs in the first message only").into());
            }
            self.grant(request.credit as usize);
        }
        Ok(())
    }

    /// Returns when the executor has gone.
    async fn beat(&self) {
        let interval = self.dispatcher.settings.heartbeat;
        let heartbeat = response(Event::Heartbeat(Heartbeat { interval: Some(api_duration(interval)) }));
        while self.responses.send(Ok(heartbeat.clone())).await.is_ok() {
            let _ = timeout(interval, self.responses.closed()).await;
        }
    }

    async fn feed(&self) {
        while let Some(turns) = self.ending.run_until_cancelled(self.next_turns()).await {
            let credit = self.credit.forget_permits(MAX_LEASES_PER_ROUND);
            let mut round = self.dispatcher.store.lease(&shares(turns, credit), self.term).await;
            let sent = self.send(deal(std::mem::take(&mut round.leases))).await;
            self.credit.add_permits(credit - sent);
            if let Some(error) = &round.error {
                LOG.error("lease runs", error);
                self.dispatcher.shutdown.stopping.run_until_cancelled(self.recover(&round)).await;
            }
        }
    }

    /// Waits for credit, for an executor that reads, and for work.
    async fn next_turns(&self) -> Vec<Turn> {
        drop(self.credit.acquire().await);
        drop(self.responses.reserve().await);
        self.line.next_turns(&self.dispatcher.store, self.credit.available_permits().min(MAX_TRIGGERS_PER_ROUND)).await
    }

    /// Leases nothing more until the store works, so that an outage cannot use up runs' attempts.
    async fn recover(&self, round: &Round) {
        loop {
            sleep(self.dispatcher.settings.tick).await;
            if self.dispatcher.store.release_in_doubt(round).await.is_ok() {
                return;
            }
        }
    }

    /// Returns how many were sent. What could not be sent is released.
    async fn send(&self, leased: Vec<(LeaseToken, StoredRun)>) -> usize {
        let mut leases = stream::iter(leased)
            .map(|(token, run)| async move { (token, self.describe(token, run).await) })
            .buffered(CONTENT_READS_AT_ONCE);
        let (mut sent, mut unsent, mut has_more) = (0, Vec::new(), true);
        while has_more {
            let (mut tokens, mut message, mut bytes) = (Vec::new(), Leases::default(), 0);
            while has_more && bytes < FULL_MESSAGE_BYTES {
                match leases.next().await {
                    Some((token, Ok(lease))) => {
                        bytes += lease.encoded_len();
                        tokens.push(token);
                        message.leases.push(lease);
                    }
                    Some((token, Err(error))) if error.is_passing() => unsent.push((token, LeaseAction::Release)),
                    Some((token, Err(error))) => unsent.push((token, LeaseAction::Fail { error: error.to_string() })),
                    None => has_more = false,
                }
            }
            if tokens.is_empty() {
                break;
            }
            match self.ending.run_until_cancelled(self.responses.send(Ok(response(Event::Leases(message))))).await {
                Some(Ok(())) => sent += tokens.len(),
                _ => unsent.extend(tokens.into_iter().map(|token| (token, LeaseAction::Release))),
            }
        }
        if let Err(error) = self.dispatcher.store.update_leases(&unsent).await {
            LOG.error("release runs, so their leases will expire", &error);
        }
        sent
    }

    async fn describe(&self, token: LeaseToken, run: StoredRun) -> Result<Lease, ApiError> {
        let is_small = run.payload_size() <= MAX_INLINE_OUTPUT_BYTES;
        let content =
            run_view::content(&self.dispatcher.store, &run, if is_small { Wanted::Payload } else { Wanted::Head })
                .await?;
        let output = if is_small {
            Some(run_view::render(run.summary(), &content, run.summary().output()).await?)
        } else {
            None
        };
        Ok(Lease {
            token: token.to_string(),
            output: output.filter(|output| output.len() <= MAX_INLINE_OUTPUT_BYTES),
            resume: match run.callbacks.is_empty() {
                true => None,
                // Boxed, or every lease would pay for copying so large a future.
                false => Some(Box::pin(callback_view::resume(&self.dispatcher.store, &run)).await?),
            },
            run: Some(run_view::to_api(run, content.request)),
        })
    }
}

/// Shares the credit evenly.
fn shares(turns: Vec<Turn>, credit: usize) -> Vec<(Turn, usize)> {
    let count = turns.len();
    turns.into_iter().enumerate().map(|(i, turn)| (turn, credit / count + usize::from(i < credit % count))).collect()
}

/// One from each trigger, then the next from each.
fn deal<T>(hands: Vec<Vec<T>>) -> Vec<T> {
    let mut dealt: Vec<_> = hands.into_iter().flat_map(|hand| hand.into_iter().enumerate()).collect();
    dealt.sort_by_key(|(round, _)| *round);
    dealt.into_iter().map(|(_, lease)| lease).collect()
}

fn response(event: Event) -> SubscribeResponse {
    SubscribeResponse { event: Some(event) }
}
