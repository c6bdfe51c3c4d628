//! One executor's stream: credit comes in, leases go out.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use hookrun_core::{InvalidField, time::api_duration, units::MIB};
use hookrun_proto::v1::{
    Drain, Heartbeat, Lease, Leases, SubscribeRequest, SubscribeResponse, subscribe_response::Event,
};
use hookrun_service::logging::ThrottledLog;
use hookrun_store::{LeaseAction, LeaseToken, StoredRun, Turn, Wanted};
use prost::Message;
use tokio::{
    sync::{Semaphore, mpsc},
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;
use tonic::{Status, Streaming};

use crate::{
    Dispatcher, api::ApiError, cadence::Cadence, callback_view, caller::Caller, leasing::give_back, output,
    queues::Line, run_view,
};

const MAX_CREDIT: usize = 100_000;
const MAX_LEASES_PER_ROUND: usize = 128;
const MAX_INLINE_OUTPUT_BYTES: usize = MIB;
const MAX_INLINE_BODY_BYTES: usize = MIB / 4;
/// With one more lease on top, a message stays under the 4 MiB that clients accept.
const FULL_MESSAGE_BYTES: usize = 3 * MIB / 2;
const CONTENT_READS_AT_ONCE: usize = 16;
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);

/// In a lease's token, comes before the trace context, which so reaches whichever replica gets the settlement.
pub const TRACE_MARK: char = '~';

static LOG: ThrottledLog = ThrottledLog::new();

/// What an executor asks of its leases.
pub struct Terms {
    pub duration: Duration,
    pub with_bodies: bool,
}

pub struct Subscription {
    dispatcher: Arc<Dispatcher>,
    caller: Caller,
    line: Arc<Line>,
    terms: Terms,
    credit: Semaphore,
    responses: mpsc::Sender<Result<SubscribeResponse, Status>>,
    /// No more runs are leased from here on.
    ending: CancellationToken,
}

impl Subscription {
    pub fn start(
        dispatcher: &Arc<Dispatcher>,
        caller: Caller,
        line: Arc<Line>,
        terms: Terms,
        credit: u32,
        requests: Streaming<SubscribeRequest>,
    ) -> mpsc::Receiver<Result<SubscribeResponse, Status>> {
        let (responses, receiver) = mpsc::channel(1);
        let ending = dispatcher.shutdown.stopping.child_token();
        let subscription =
            Self { dispatcher: dispatcher.clone(), caller, line, terms, credit: Semaphore::new(0), responses, ending };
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
                lapsed = self.caller.lapse(&self.dispatcher.store) => Err(lapsed),
            };
            self.ending.cancel();
            heard
        };
        let (heard, fed) = tokio::join!(biased; listen, self.feed());
        let farewell = match heard.and(fed) {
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

    /// Fails if the key has lapsed.
    async fn feed(&self) -> Result<(), ApiError> {
        let (store, _ends_with_this) = (&self.dispatcher.store, self.ending.drop_guard_ref());
        let mut cadence = Cadence::new();
        while let Some(shares) = self.ending.run_until_cancelled(self.next_shares(&cadence)).await {
            let began = Instant::now();
            let credit = self.credit.forget_permits(shares.iter().map(|(_, count)| count).sum());
            // Side by side, so that the check costs no time. Without it, nothing is sent.
            let (mut round, checked) =
                tokio::join!(store.lease(&shares, self.terms.duration), self.caller.recheck(store));
            if checked.is_err() {
                round.give_up();
            }
            cadence.note_round(began, &shares, &round.leases);
            let sent = self.send(deal(std::mem::take(&mut round.leases))).await;
            self.credit.add_permits(credit - sent);
            round.error.iter().for_each(|error| LOG.error("lease runs", error));
            if round.error.is_some() || checked.is_err() {
                self.dispatcher.recover(&round).await;
            }
            checked.or_else(|error| if error.is_passing() { Ok(()) } else { Err(error) })?;
        }
        Ok(())
    }

    /// Waits for credit, for an executor that reads, and for work.
    async fn next_shares(&self, cadence: &Cadence) -> Vec<(Turn, usize)> {
        cadence.wait().await;
        drop(self.credit.acquire().await);
        drop(self.responses.reserve().await);
        self.line
            .next_shares(
                &self.dispatcher.store,
                || self.credit.available_permits().min(MAX_LEASES_PER_ROUND),
                cadence.least_share(),
            )
            .await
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
                    Some((token, Err(error))) => unsent.push((token, give_back(&error))),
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
        if let Err(error) = self.dispatcher.store.update_leases(None, &unsent).await {
            LOG.error("release runs, so their leases will expire", &error);
        }
        sent
    }

    async fn describe(&self, token: LeaseToken, mut run: StoredRun) -> Result<Lease, ApiError> {
        let is_made_now = run.payload_size() <= MAX_INLINE_OUTPUT_BYTES || output::may_be_shaped(&run);
        let wanted = if is_made_now { Wanted::Payload } else { Wanted::Head };
        let content = run_view::content(&self.dispatcher.store, &mut run, wanted).await?;
        let output =
            if is_made_now { Some(output::of_leased(&self.dispatcher, token, &run, &content).await?) } else { None };
        let traceparent = self.dispatcher.observe_lease(&run);
        let is_plain = output.as_ref().is_some_and(|it| !it.is_transformed) && !output::is_batch(&run);
        let has_body = is_plain && content.item.is_none() && content.body.len() <= MAX_INLINE_BODY_BYTES;
        Ok(Lease {
            body: (self.terms.with_bodies && has_body).then_some(content.body),
            token: if traceparent.is_empty() { token.to_string() } else { format!("{token}{TRACE_MARK}{traceparent}") },
            traceparent,
            output: output
                .as_ref()
                .map(|output| output.json.clone())
                .filter(|json| json.len() <= MAX_INLINE_OUTPUT_BYTES),
            resume: match run.span.callbacks.is_empty() {
                true => None,
                // Boxed, or every lease would pay for copying so large a future.
                false => Some(Box::pin(callback_view::resume(&self.dispatcher.store, &run)).await?),
            },
            run: Some(output.iter().fold(run_view::to_api(run, content.request), |run, output| output.amend(run))),
        })
    }
}

/// One from each route, then the next from each.
fn deal<T>(hands: Vec<Vec<T>>) -> Vec<T> {
    let mut dealt: Vec<_> = hands.into_iter().flat_map(|hand| hand.into_iter().enumerate()).collect();
    dealt.sort_by_key(|(round, _)| *round);
    dealt.into_iter().map(|(_, lease)| lease).collect()
}

fn response(event: Event) -> SubscribeResponse {
    SubscribeResponse { event: Some(event) }
}
