//! An executor that subscribes for one step, so that no credit outlasts it.

use std::time::Duration;

use hookrun_client::api::{subscribe_response::Event, *};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::Server;
use crate::{
    model::{
        expected::Model,
        settings::queue_name,
        steps::{self, Leased, Reply},
    },
    support::*,
};

/// The first comes at once, so this is one interval in which the server could have leased a run.
const HEARTBEATS_FOR_NOTHING: usize = 2;
/// About ten seconds.
const HEARTBEATS_BEFORE_GIVING_UP: usize = 200;

#[derive(Clone, Copy)]
pub struct Ask {
    pub queue: usize,
    pub term: Duration,
    pub credit: usize,
    /// How many leases are to come.
    pub due: usize,
    /// Some transforms are to fail.
    pub has_failures: bool,
}

impl Server<'_> {
    pub(super) async fn lease(&mut self, model: &Model, ask: Ask) -> Reply {
        let number_of = |lease: &Lease| {
            let known =
                self.run_ids.iter().find(|(number, id)| **id == lease.run().id && model.runs.contains_key(number));
            *known.unwrap_or_else(|| panic!("a lease of a run that should not be there: {:?}", lease.run())).0
        };
        let received = self.receive(model, ask).await;
        let mut leases: Vec<_> = received.into_iter().map(|lease| (number_of(&lease), lease)).collect();
        // A failure can let an older run go after a newer one.
        leases.sort_by_key(|(run, _)| (model.runs[run].route, ask.has_failures.then_some(*run)));

        let mut leased = Vec::new();
        for (run, lease) in leases {
            assert!(Some(lease.text()) == model.output_of(run).as_deref(), "the output of run {run} differs");
            leased.push(Leased { run, attempt: lease.run().attempt, resume: lease.resume.as_ref().map(resume) });
            self.leases.push(lease);
        }
        Reply::Leases(leased)
    }

    /// Waits for those that are due, and then reads the stream to its end, to catch any more.
    async fn receive(&self, model: &Model, Ask { queue, term, credit, due, has_failures }: Ask) -> Vec<Lease> {
        let (requests, outgoing) = mpsc::unbounded_channel();
        let (parent, queue) = ("namespaces/default".into(), queue_name(self.seed, queue));
        let open = Subscription { parent, queue, lease_duration: term.try_into().ok(), with_bodies: false };
        requests.send(SubscribeRequest { open: Some(open), credit: credit as u32 }).unwrap();
        let subscribed = self.stack.client.executors().subscribe(UnboundedReceiverStream::new(outgoing)).await;
        let (mut responses, mut requests) = (subscribed.unwrap().into_inner(), Some(requests));

        let (mut leases, mut heartbeats) = (Vec::new(), 0);
        while let Some(response) = soon("a message", responses.message()).await.unwrap() {
            match response.event {
                Some(Event::Leases(batch)) => leases.extend(batch.leases),
                _ => heartbeats += 1,
            }
            let is_done = if due == 0 { heartbeats >= HEARTBEATS_FOR_NOTHING } else { leases.len() >= due };
            let is_done = is_done && (!has_failures || self.compare_all_counts(model).await.is_ok());
            requests.take_if(|_| is_done || heartbeats >= HEARTBEATS_BEFORE_GIVING_UP);
        }
        leases
    }
}

fn resume(resume: &Resume) -> steps::Resume {
    let outcome = |(name, callback): (&String, &Callback)| {
        (name.clone(), callback.state(), callback.call.as_ref().map_or("", |call| text(call.payload())).into())
    };
    let mut callbacks: Vec<_> = resume.callbacks.iter().map(outcome).collect();
    callbacks.sort();
    steps::Resume { state: text(&resume.state).into(), callbacks }
}
