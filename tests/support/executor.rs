//! Plays an executor, message by message.

use std::{collections::VecDeque, iter::repeat, time::Duration};

use hookrun_client::{
    Client,
    api::{settlement::Outcome, subscribe_response::Event, *},
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;

use super::soon;

pub const LONG_LEASE: Duration = Duration::from_mins(10);
pub const SHORT_LEASE: Duration = Duration::from_millis(100);

pub struct Subscriber {
    requests: mpsc::UnboundedSender<SubscribeRequest>,
    responses: Streaming<SubscribeResponse>,
    received: VecDeque<Lease>,
}

impl Subscriber {
    pub async fn open(client: &Client, queue: &str, term: Duration, credit: u32) -> Self {
        let (parent, lease_duration) = ("namespaces/-".into(), term.try_into().ok());
        Self::with(client, Subscription { parent, queue: queue.into(), lease_duration, with_bodies: false }, credit)
            .await
    }

    pub async fn with(client: &Client, open: Subscription, credit: u32) -> Self {
        let (requests, outgoing) = mpsc::unbounded_channel();
        requests.send(SubscribeRequest { open: Some(open), credit }).unwrap();
        let responses =
            client.executors().subscribe(UnboundedReceiverStream::new(outgoing)).await.unwrap().into_inner();
        Self { requests, responses, received: VecDeque::new() }
    }

    pub fn grant(&self, credit: u32) {
        self.requests.send(SubscribeRequest { open: None, credit }).unwrap();
    }

    /// Reads to the error that ends the stream, before which there must be no lease.
    pub async fn refusal(&mut self) -> Result<(), tonic::Status> {
        while let Some(response) = soon("a message", self.responses.message()).await? {
            assert!(matches!(response.event, Some(Event::Heartbeat(_))), "{response:?}");
        }
        Ok(())
    }

    /// `None` at the end of the stream.
    pub async fn event(&mut self) -> Option<Event> {
        soon("a message", self.responses.message()).await.unwrap()?.event
    }

    pub async fn lease(&mut self) -> Lease {
        let receive = async {
            while self.received.is_empty() {
                if let Event::Leases(batch) = self.event().await.unwrap() {
                    self.received.extend(batch.leases);
                }
            }
        };
        soon("a lease", receive).await;
        self.received.pop_front().unwrap()
    }

    pub async fn leases(&mut self, count: usize) -> Vec<Lease> {
        let mut leases = Vec::new();
        while leases.len() < count {
            leases.push(self.lease().await);
        }
        leases
    }

    /// The next messages, which span several rounds of leasing, are all heartbeats.
    pub async fn assert_idle(&mut self) {
        assert_eq!(self.received.len(), 0);
        for _ in 0..4 {
            let event = self.event().await;
            assert!(matches!(event, Some(Event::Heartbeat(_))), "{event:?}");
        }
    }
}

pub trait LeaseExt {
    fn run(&self) -> &Run;
    fn text(&self) -> &str;
}

impl LeaseExt for Lease {
    fn run(&self) -> &Run {
        self.run.as_ref().unwrap()
    }

    fn text(&self) -> &str {
        super::text(self.output.as_ref().unwrap())
    }
}

pub fn complete() -> Outcome {
    Outcome::Complete(Complete::default())
}

pub fn retry(error: &str) -> Outcome {
    Outcome::Retry(Retry { error: error.into(), ..Default::default() })
}

pub fn fail(error: &str) -> Outcome {
    Outcome::Fail(Fail { error: error.into() })
}

pub async fn settle_all(client: &Client, leases: &[Lease], outcome: Outcome) -> Vec<LeaseStatus> {
    settle_each(client, leases, repeat(outcome)).await
}

pub async fn settle_each(
    client: &Client,
    leases: &[Lease],
    outcomes: impl Iterator<Item = Outcome>,
) -> Vec<LeaseStatus> {
    let settlements = leases
        .iter()
        .zip(outcomes)
        .map(|(lease, outcome)| Settlement { token: lease.token.clone(), outcome: Some(outcome) });
    let response = client.executors().settle(SettleRequest { settlements: settlements.collect() }).await.unwrap();
    response.into_inner().results.iter().map(LeaseResult::status).collect()
}

pub async fn settle(client: &Client, lease: &Lease, outcome: Outcome) -> LeaseStatus {
    settle_all(client, std::slice::from_ref(lease), outcome).await[0]
}

pub async fn extend(client: &Client, lease: &Lease) -> LeaseResult {
    let response = client.executors().extend(ExtendRequest { tokens: vec![lease.token.clone()] }).await.unwrap();
    response.into_inner().results.remove(0)
}
