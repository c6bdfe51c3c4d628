//! Executors that sometimes fail or vanish, and come back with leases that are stale.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use futures_util::future::join_all;
use hookrun_client::api::{settlement::Outcome, subscribe_response::Event as Message, *};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tokio::{sync::mpsc, time::sleep};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::task::TaskTracker;

use crate::{
    bodies::{events_in_batch, id_of},
    history::{Digest, Event, Repair},
    operator::Operator,
    support::*,
    workload::{PAUSE, Workload, path_of},
};

const TERM: Duration = Duration::from_secs(2);
const CREDIT: u32 = 1000;

pub struct Executors {
    workload: Arc<Workload>,
    pub operator: Operator,
    /// Each works on the leases of one message, and then on the repairs that they call for.
    pub batches: TaskTracker,
    /// By run and attempt, the token of a lease that was let go without a word.
    abandoned: Mutex<HashMap<(String, u32), String>>,
}

impl Executors {
    pub fn new(workload: Arc<Workload>) -> Self {
        let operator = Operator::new(workload.clone());
        Self { workload, operator, batches: TaskTracker::new(), abandoned: Mutex::default() }
    }

    pub async fn work(self: Arc<Self>, queue: &'static str, side: usize) {
        loop {
            let _ = self.follow(queue, side).await;
            sleep(PAUSE).await;
        }
    }

    async fn follow(self: &Arc<Self>, queue: &str, side: usize) -> tonic::Result<()> {
        let (requests, outgoing) = mpsc::unbounded_channel();
        let open = Subscription {
            parent: "namespaces/-".into(),
            queue: queue.into(),
            lease_duration: TERM.try_into().ok(),
            with_bodies: false,
        };
        let _ = requests.send(SubscribeRequest { open: Some(open), credit: CREDIT });
        let mut responses = self.workload.clients[side]
            .executors()
            .subscribe(UnboundedReceiverStream::new(outgoing))
            .await?
            .into_inner();
        while let Some(response) = responses.message().await? {
            let Some(Message::Leases(Leases { leases })) = response.event else { continue };
            leases.iter().for_each(|lease| self.record(lease));
            let (executors, requests) = (self.clone(), requests.clone());
            self.batches.spawn(async move {
                let settlements = join_all(leases.iter().map(|lease| executors.decide(lease, side))).await;
                let failed = executors.settle(settlements.concat(), side).await;
                let _ = requests.send(SubscribeRequest { open: None, credit: leases.len() as u32 });
                for run in leases.iter().filter(|lease| failed.contains(&lease.token)).map(Lease::run) {
                    if let Some(repair) = executors.operator.plan_for(run) {
                        executors.operator.repair(run, repair, side).await;
                    }
                }
            });
        }
        Ok(())
    }

    fn record(&self, lease: &Lease) {
        let (history, run) = (&self.workload.history, lease.run());
        let resume =
            lease.resume.as_ref().map(|resume| &resume.callbacks["Pay"]).map(|it| (it.id.clone(), outcome_of(it)));
        let (id, token) = (id_of(run), lease.token.clone());
        let mut payload = Digest::of(lease.output());
        if run.trigger.ends_with("gathered") {
            let events = events_in_batch(lease.output(), &run.route);
            // The run is that of its first event.
            payload = events[0].1;
            history.record(Event::Gathered { run: run.id.clone(), events });
        } else if run.trigger.ends_with("debounced") {
            history.record(Event::Debounced { id, group_size: run.group_size });
        } else if run.trigger.ends_with("throttled") {
            let start = SystemTime::try_from(run.start_time.unwrap()).unwrap().duration_since(UNIX_EPOCH).unwrap();
            history.record(Event::Started { id, redis_ms: start.as_millis() as u64 });
        }
        history.record(Event::Leased {
            id,
            run: run.id.clone(),
            attempt: run.attempt,
            token,
            resume,
            payload,
            is_replay: !run.replay_of.is_empty(),
            at: history.now(),
        });
    }

    async fn decide(&self, lease: &Lease, side: usize) -> Vec<Settlement> {
        let run = lease.run();
        let mut rng = StdRng::seed_from_u64(
            self.workload.seed ^ id_of(run) << 16 ^ u64::from(run.attempt) << 1 ^ u64::from(lease.resume.is_some()),
        );
        let stale = self.abandoned.lock().unwrap().remove(&(run.id.clone(), run.attempt - 1));
        let stale = stale.map(|token| Settlement { token, outcome: Some(complete()) });
        let repair = self.operator.plan_for(run);
        let outcome = match rng.random_range(0..if run.trigger.ends_with("bulk") { 50_000 } else { 1000 }) {
            0..2 => None,
            2..30 => Some(retry("by chance")),
            _ if repair == Some(Repair::Cancel) => {
                self.operator.repair(run, Repair::Cancel, side).await;
                Some(complete())
            }
            _ if repair.is_some() => Some(fail("for good")),
            _ if run.trigger.ends_with("calling") && lease.resume.is_none() => {
                self.start_job(lease, side, rng.random_bool(0.2)).await
            }
            _ if run.trigger.ends_with("limited") => {
                // Long enough for the checker to see leases overlap.
                sleep(Duration::from_millis(5)).await;
                Some(complete())
            }
            _ => Some(complete()),
        };
        if outcome.is_none() {
            self.abandoned.lock().unwrap().insert((run.id.clone(), run.attempt), lease.token.clone());
        }
        stale
            .into_iter()
            .chain(outcome.map(|outcome| Settlement { token: lease.token.clone(), outcome: Some(outcome) }))
            .collect()
    }

    /// Two callers with different bodies race each other, the suspend, and perhaps a timeout.
    async fn start_job(&self, lease: &Lease, side: usize, is_hasty: bool) -> Option<Outcome> {
        let request = &CreateCallbackRequest {
            parent: "namespaces/-".into(),
            spec: Some(lasting("Pay", if is_hasty { Duration::from_millis(5) } else { Duration::from_hours(1) })),
            binding: Some(create_callback_request::Binding::LeaseToken(lease.token.clone())),
            ..Default::default()
        };
        let created =
            self.workload.call(side, |client| async move { client.callbacks().create_callback(request.clone()).await });
        let callback = created.await.ok()?.callback?;
        for first_side in 0..2 {
            let (workload, callback) = (self.workload.clone(), callback.clone());
            self.workload.senders.spawn(async move {
                let (path, body) = (path_of(&callback.url), first_side.to_string());
                for side in first_side.. {
                    match workload.post(side, &path, 0, &body).await {
                        Some(503) | None => sleep(PAUSE).await,
                        Some(status) => {
                            return workload.history.record(Event::Called { callback: callback.id, body, status });
                        }
                    }
                }
            });
        }
        Some(suspend(""))
    }

    /// Returns the tokens whose runs have now failed for good.
    async fn settle(&self, settlements: Vec<Settlement>, side: usize) -> Vec<String> {
        let (history, request) = (&self.workload.history, &SettleRequest { settlements });
        let (start, tries) = (history.now(), &AtomicU32::new(0));
        let settled = self
            .workload
            .call(side, |client| async move {
                tries.fetch_add(1, Relaxed);
                client.executors().settle(request.clone()).await
            })
            .await;
        let mut failed = Vec::new();
        for (Settlement { token, outcome }, result) in request.settlements.iter().zip(settled.unwrap().results) {
            let completes = matches!(outcome, Some(Outcome::Complete(_)));
            let honoured = result.status() == LeaseStatus::Ok;
            failed.extend((honoured && matches!(outcome, Some(Outcome::Fail(_)))).then(|| token.clone()));
            history.record(Event::Settled {
                token: token.clone(),
                completes,
                start,
                honoured,
                was_repeated: tries.load(Relaxed) > 1,
            });
        }
        failed
    }
}
