//! Runs a handler for each run of a queue.

mod job;
mod leases;
mod line;
mod outcome;
mod stalls;
mod subscription;

use std::{pin::pin, sync::Arc, time::Duration};

use futures_util::FutureExt;
use tokio::{
    sync::{OwnedSemaphorePermit, mpsc},
    time::timeout,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use self::{
    job::{CallbackOptions, Job, JobCallback},
    outcome::Outcome,
};
use self::{
    leases::{HeldLease, Leases},
    line::{Hand, Line},
    stalls::Stalls,
};
use crate::{
    Client, Error,
    api::{Lease, Subscription},
};

/// How long the last settlements may take. After that, their leases are left to expire.
const SETTLE_ON_EXIT: Duration = Duration::from_secs(5);

/// Subscribes to a queue, and reconnects, extends leases and settles them for its handler.
pub struct Executor {
    client: Client,
    namespace: String,
    queue: String,
    concurrency: usize,
    leases_ahead: bool,
    with_bodies: bool,
    lease_duration: Duration,
    grace: Duration,
    hurry: CancellationToken,
    waits_for_server: bool,
}

impl Executor {
    /// One run at a time, from the queue `default` of the client's [namespace](Client::namespace).
    pub fn new(client: Client) -> Self {
        Self {
            namespace: client.namespace().into(),
            client,
            queue: "default".into(),
            concurrency: 1,
            leases_ahead: false,
            with_bodies: false,
            lease_duration: Duration::from_secs(30),
            grace: Duration::from_secs(20),
            hurry: CancellationToken::new(),
            waits_for_server: false,
        }
    }

    /// `-` is every namespace.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    pub fn queue(self, queue: impl Into<String>) -> Self {
        Self { queue: queue.into(), ..self }
    }

    pub fn concurrency(self, concurrency: usize) -> Self {
        Self { concurrency: concurrency.max(1), ..self }
    }

    /// Keeps quick handlers busy, by leasing as many more runs as they get through in 20 ms. They start in their order.
    /// One that has to wait long is given back. If this process dies, each has spent an attempt.
    pub fn lease_ahead(self) -> Self {
        Self { leases_ahead: true, ..self }
    }

    /// For a handler that [reads](Job::read) the body of every run: each comes with its lease, unless it is large.
    pub fn with_bodies(self, with_bodies: bool) -> Self {
        Self { with_bodies, ..self }
    }

    /// How long a run is held up if this process dies. Handlers may take longer: leases are extended.
    pub fn lease_duration(self, lease_duration: Duration) -> Self {
        Self { lease_duration, ..self }
    }

    /// How long handlers get to finish after the stop. Then they are dropped, and their runs released.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// Cancelling this token cuts the grace time short.
    pub fn hurry(self, hurry: CancellationToken) -> Self {
        Self { hurry, ..self }
    }

    /// Keeps trying a server that is out of reach at the start, as it does later.
    pub fn wait_for_server(self) -> Self {
        Self { waits_for_server: true, ..self }
    }

    /// Works until `stop` resolves. Fails if the server cannot be reached at the start, or refuses it for good.
    ///
    /// A handler returns an [`Outcome`], nothing to complete its run, or a `Result` whose error retries it.
    /// It is not called for a lease that ran out while this process stood still.
    /// It is dropped when its run is cancelled or its lease is lost. One that panics has failed its attempt.
    /// One that blocks its thread keeps its lease, unless the client was made [on a channel](Client::on_channel).
    pub async fn run<H, F>(self, handler: H, stop: impl Future<Output = ()>) -> Result<(), Error>
    where
        H: Fn(Job) -> F + Send + Sync + 'static,
        F: Future<Output: Into<Outcome>> + Send + 'static,
    {
        let (leases, keep_leases) = Leases::new(self.client.clone(), self.lease_duration);
        let (stopping, out_of_time) = (CancellationToken::new(), CancellationToken::new());
        let stalls = Stalls::new(self.lease_duration);
        let line = Line::new(self.concurrency, self.leases_ahead);
        let worker = Arc::new(Worker { client: self.client.clone(), handler, stalls, line });
        let (jobs, (arrivals, mut arrived)) = (TaskTracker::new(), mpsc::unbounded_channel());
        let open = Subscription {
            parent: format!("namespaces/{}", self.namespace),
            queue: self.queue.clone(),
            lease_duration: self.lease_duration.try_into().ok(),
            with_bodies: self.with_bodies,
        };

        let subscribed = async {
            // Dropped with this, which ends `start_all`.
            let (arrivals, Worker { line, stalls, .. }) = (arrivals, &*worker);
            let arrive = |lease: Lease, slot, good_at| {
                let abandon = out_of_time.child_token();
                // Held from now, since a handler that blocks can keep its task from starting.
                let held = leases.hold(lease.token.clone(), abandon.clone());
                let _ = arrivals.send((line.join(), Task { lease, held, slot, good_at, abandon }));
            };
            let waits = self.waits_for_server;
            let mut kept = pin!(subscription::keep(&self.client, &open, waits, &line.slots, stalls, &stopping, arrive));
            tokio::select! {
                result = &mut kept => result,
                () = stop => {
                    stopping.cancel();
                    kept.await
                }
            }
        };
        let start_all = async {
            while let Some((ticket, task)) = arrived.recv().await {
                let hand = stopping.run_until_cancelled(worker.line.hand_for(&ticket)).await.flatten();
                jobs.spawn(worker.clone().work(task, hand));
            }
        };
        let work = async {
            let (result, ()) = tokio::join!(subscribed, start_all);
            jobs.close();
            if self.hurry.run_until_cancelled(timeout(self.grace, jobs.wait())).await != Some(Ok(())) {
                out_of_time.cancel();
                let _ = timeout(SETTLE_ON_EXIT, jobs.wait()).await;
            }
            result
        };
        // Also if this future is dropped: handlers must not outlive their leases.
        let _abandon_jobs = out_of_time.drop_guard_ref();
        tokio::select! {
            result = work => result,
            never = keep_leases => match never {},
            never = worker.stalls.watch() => match never {},
        }
    }
}

/// A run, from its lease until it is settled.
struct Task {
    lease: Lease,
    held: HeldLease,
    slot: Option<OwnedSemaphorePermit>,
    /// The count of stalls at which the lease was known to be good, if it ever was.
    good_at: Option<u64>,
    abandon: CancellationToken,
}

struct Worker<H> {
    client: Client,
    handler: H,
    stalls: Stalls,
    line: Line,
}

impl<H: Fn(Job) -> F, F: Future<Output: Into<Outcome>>> Worker<H> {
    /// Without a hand, the run is given back.
    async fn work(self: Arc<Self>, Task { lease, held, slot, good_at, abandon }: Task, hand: Option<Hand>) {
        let (mut outcome, mut wanted_ahead) = (Outcome::release(), 0);
        if let Some(hand) = hand {
            let attempt = std::panic::AssertUnwindSafe(self.attempt(lease, &held, good_at)).catch_unwind();
            if let Some(ended) = abandon.run_until_cancelled(attempt).await {
                outcome = ended.unwrap_or_else(|_| Outcome::retry("the handler panicked"));
            }
            wanted_ahead = self.line.finish(hand, outcome.is_trouble());
        }
        if let Some(problem) = held.settle(outcome.0).await {
            // Left to expire, the run would be done again and again to the same end.
            held.settle(Outcome::fail(format!("the executor's outcome was refused: {problem}")).0).await;
        }
        slot.into_iter().for_each(|slot| self.line.leave(slot, wanted_ahead));
    }

    async fn attempt(&self, lease: Lease, held: &HeldLease, mut good_at: Option<u64>) -> Outcome {
        let job = match Job::of_lease(&self.client, lease).await {
            Ok(job) => job,
            Err(error) => return Outcome::retry(format!("cannot read the run: {error}")),
        };
        // A stall can also come while the server's answer is on its way.
        while let stalls = Some(self.stalls.count())
            && stalls != good_at
        {
            if !Box::pin(held.confirm(&self.client)).await {
                return Outcome::release();
            }
            good_at = stalls;
        }
        (self.handler)(job).await.into()
    }
}
