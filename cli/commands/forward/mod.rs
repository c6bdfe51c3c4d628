//! `forward`: an executor that sends each run to an HTTP endpoint.

mod endpoint;
mod forwarder;
mod signer;

use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use clap::Args;
use hookrun_client::{
    Error, Job, Outcome, Template,
    api::{HttpRequest, Run, RunPart},
};
use hookrun_outbound::{Material, Verdict, Woe};

pub use self::forwarder::{Forwarder, RequestOptions, Sent};
use crate::{
    connection::Connection,
    executor::{ExecutorOptions, Trouble, work},
};

#[derive(Args)]
pub struct Forward {
    /// Its path and query can hold references, such as {{record.id}}
    url: String,
    /// Answer a sender that waits (`respond.wait`) with the endpoint's status, content type and body
    #[arg(long)]
    reply: bool,
    #[command(flatten)]
    request: RequestOptions,
    #[command(flatten)]
    executor: ExecutorOptions,
    #[command(flatten)]
    connection: Connection,
}

struct Leased(Job);

impl Forward {
    pub async fn run(self) -> Result<()> {
        let (sends_bodies, replies) = (self.request.sends_bodies(), self.reply);
        let forwarder = Arc::new(self.request.forwarder(self.url, replies, &self.connection)?);
        let executor = self.executor.executor(&self.connection)?.lease_ahead().with_bodies(sends_bodies);
        work(executor, move |job| Leased(job).forward(forwarder.clone(), replies)).await
    }
}

impl Leased {
    async fn forward(self, forwarder: Arc<Forwarder>, replies: bool) -> Result<Outcome, Trouble> {
        let sent = forwarder.send(forwarder.request(&self).await?, self.run()).await;
        Ok(self.outcome(sent.verdict, replies))
    }

    fn outcome(&self, verdict: Verdict, replies: bool) -> Outcome {
        let run = self.run();
        let first_line = |text: &str| text.lines().next().unwrap_or_default().to_owned();
        if let Verdict::Retry { error, .. } | Verdict::Fail(error) = &verdict {
            tracing::warn!("attempt {} of {} failed: {}", run.attempt, run.id, first_line(error));
        }
        match verdict {
            Verdict::Delivered { reply: Some(reply), .. } => Outcome::reply(reply),
            Verdict::Delivered { answer, .. } => {
                if replies {
                    tracing::warn!("the reply for {} is cut short or over 512KiB, so it is not passed on", run.id);
                }
                Outcome::complete_with(first_line(&answer))
            }
            Verdict::Retry { error, not_before, woe: Some(Woe::Down) } => Outcome::down(error, not_before),
            Verdict::Retry { error, not_before, woe: Some(Woe::Busy) } => Outcome::busy(error, not_before),
            Verdict::Retry { error, not_before, .. } => {
                Outcome::retry_not_before(error, not_before.unwrap_or_default())
            }
            Verdict::Fail(error) => Outcome::fail(error),
        }
    }
}

impl Material for Leased {
    type Error = Error;

    fn run(&self) -> &Run {
        &self.0.run
    }

    fn received(&self) -> Option<&HttpRequest> {
        self.0.run.request.as_ref()
    }

    fn traceparent(&self) -> &str {
        &self.0.traceparent
    }

    async fn body(&self) -> Result<Bytes, Error> {
        self.0.read(RunPart::Body).await
    }

    async fn output(&self) -> Result<Bytes, Error> {
        Ok(self.0.output.clone())
    }

    async fn fill(&self, template: &Template) -> Result<String, Error> {
        self.0.fill(template).await
    }
}
