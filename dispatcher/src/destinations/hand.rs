//! Sees the leases that one round gave one route to their end: attempts them, renews them and settles them.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use hookrun_outbound::Endpoint;
use hookrun_service::logging::ThrottledLog;
use hookrun_store::{LeaseAction, LeaseOutcome, LeaseToken, Revision, StoredRun};
use tokio::{
    task::{AbortHandle, Id, JoinError, JoinSet},
    time::{Instant, sleep, sleep_until, timeout_at},
};

use super::{attempt, gone, room::Claim, settler::Updates};
use crate::{Dispatcher, api::ApiError, leasing::give_back};

/// How long the first attempt to end waits for its neighbours, which Redis settles and stores as one.
const LINGER: Duration = Duration::from_millis(2);
const RENEWALS_PER_TERM: u32 = 3;

static LOG: ThrottledLog = ThrottledLog::new();

struct Hand {
    dispatcher: Arc<Dispatcher>,
    claim: Claim,
    revision: Option<Revision>,
    attempts: JoinSet<LeaseAction>,
    under_way: HashMap<Id, Held>,
    ended: Vec<(Held, LeaseAction)>,
    renew_at: Instant,
}

struct Held {
    token: LeaseToken,
    traceparent: String,
    attempt: Option<AbortHandle>,
}

/// `leased` is from before the call that gave the leases.
pub async fn play(dispatcher: Arc<Dispatcher>, claim: Claim, leases: Vec<(LeaseToken, StoredRun)>, leased: Instant) {
    let endpoint = endpoint_of(&dispatcher, &leases[0].1).await;
    let term = dispatcher.settings.outbound.lease;
    let mut hand = Hand {
        revision: leases[0].1.span.revision,
        attempts: JoinSet::new(),
        under_way: HashMap::with_capacity(leases.len()),
        ended: Vec::with_capacity(leases.len()),
        renew_at: leased + term / RENEWALS_PER_TERM,
        dispatcher,
        claim,
    };
    match endpoint {
        // After a stall the runs may be another dispatcher's, and a later one of their key may have been sent.
        Ok(Some(endpoint)) if leased.elapsed() < term => hand.start(&endpoint, leases),
        Ok(_) => hand.end_unsent(leases, &LeaseAction::Release),
        Err(error) => hand.end_unsent(leases, &give_back(&error)),
    }
    while !hand.under_way.is_empty() || !hand.ended.is_empty() {
        hand.gather().await;
        hand.update().await;
    }
}

/// `None` if its route has just lost its destination.
async fn endpoint_of(dispatcher: &Dispatcher, run: &StoredRun) -> Result<Option<Arc<Endpoint>>, ApiError> {
    let (key, revision) = ((run.id.trigger(), run.id.route()), run.span.revision);
    let rules = dispatcher.rules.get(&dispatcher.store, key.0, revision).await?;
    let Some(route) = rules.routes.by_serial(key.1) else { return Ok(None) };
    dispatcher.destinations.endpoints.shared(&run.span.trigger.namespace, (key, revision), route)
}

impl Hand {
    fn start(&mut self, endpoint: &Arc<Endpoint>, leases: Vec<(LeaseToken, StoredRun)>) {
        for (token, run) in leases {
            let traceparent = self.dispatcher.observe_lease(&run);
            let (dispatcher, bytes) = (self.dispatcher.clone(), self.claim.bytes.clone());
            let attempt = self.attempts.spawn(attempt::make(
                dispatcher,
                endpoint.clone(),
                (token, run),
                traceparent.clone(),
                bytes,
            ));
            self.under_way.insert(attempt.id(), Held { token, traceparent, attempt: Some(attempt) });
        }
    }

    fn end_unsent(&mut self, leases: Vec<(LeaseToken, StoredRun)>, action: &LeaseAction) {
        let held = leases.into_iter().map(|(token, _)| Held { token, traceparent: String::new(), attempt: None });
        self.ended.extend(held.map(|held| (held, action.clone())));
    }

    /// Waits until there is something to settle or to renew.
    async fn gather(&mut self) {
        if self.ended.is_empty() {
            tokio::select! {
                biased;
                Some(ended) = self.attempts.join_next_with_id() => self.note(ended),
                () = self.dispatcher.shutdown.hurrying.cancelled() => {
                    self.attempts.abort_all();
                    self.ended.extend(self.under_way.drain().map(|(_, held)| (held, LeaseAction::Release)));
                }
                () = sleep_until(self.renew_at) => return,
            }
        }
        let until = Instant::now() + LINGER;
        let neighbours = async {
            while let Some(ended) = self.attempts.join_next_with_id().await {
                self.note(ended);
            }
        };
        let _ = timeout_at(until, neighbours).await;
    }

    fn note(&mut self, ended: Result<(Id, LeaseAction), JoinError>) {
        let (id, action) = ended.unwrap_or_else(|error| (error.id(), attempt::retry("the attempt broke down")));
        self.ended.extend(self.under_way.remove(&id).map(|held| (held, action)));
    }

    /// After a failure, what has ended stays for the next call.
    async fn update(&mut self) {
        let (dispatcher, asked, began) = (&*self.dispatcher, Instant::now(), SystemTime::now());
        let renewed: Vec<Id> = self.under_way.keys().copied().filter(|_| asked >= self.renew_at).collect();
        let (settled, mut updates): (Vec<_>, Updates) =
            self.ended.drain(..).map(|(held @ Held { token, .. }, action)| (held, (token, action))).unzip();
        updates.extend(renewed.iter().map(|id| (self.under_way[id].token, LeaseAction::Extend)));
        let partition = self.claim.route.0.partition();
        let (updates, outcomes) = dispatcher.destinations.settler.update(&dispatcher.store, partition, updates).await;
        let settled = settled.into_iter().zip(updates.into_iter().map(|(_, action)| action));
        let outcomes = match outcomes {
            Ok(outcomes) => outcomes,
            Err(error) => {
                LOG.error("settle or renew the attempts of a destination", &error);
                self.ended.extend(settled.filter(|_| !dispatcher.shutdown.hurrying.is_cancelled()));
                return sleep(dispatcher.settings.tick).await;
            }
        };
        for ((held, action), outcome) in settled.zip(&outcomes) {
            if matches!(outcome, LeaseOutcome::Done { .. } | LeaseOutcome::RouteGone) {
                dispatcher.observe_settlement(&held.traceparent, &action, began);
            }
        }
        let lost =
            renewed.iter().rev().zip(outcomes.iter().rev()).filter(|(_, it)| !matches!(it, LeaseOutcome::Done { .. }));
        lost.filter_map(|(id, _)| self.under_way.remove(id)?.attempt).for_each(|attempt| attempt.abort());
        if asked >= self.renew_at {
            self.renew_at = asked + dispatcher.settings.outbound.lease / RENEWALS_PER_TERM;
        }
        if outcomes.contains(&LeaseOutcome::RouteGone)
            && let Err(error) = gone::pause(&dispatcher.store, self.claim.route, self.revision).await
        {
            LOG.error("pause a route whose endpoint is gone", &error);
        }
        self.claim.shrink_to(self.under_way.len());
    }
}
