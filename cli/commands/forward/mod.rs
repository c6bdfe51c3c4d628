//! `forward`: an executor that sends each run to an HTTP endpoint.

mod endpoint;
mod signer;

use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use clap::Args;
use futures_util::future::OptionFuture;
use hookrun_client::{
    Error, Job, Outcome, Template,
    api::{HttpRequest, Run, RunPart},
};
use hookrun_outbound::{Endpoint, Material, Verdict, Woe};

use self::{
    endpoint::EndpointOptions,
    signer::{SignerOptions, Signers},
};
use crate::{
    connection::Connection,
    executor::{ExecutorOptions, Trouble},
};

#[derive(Args)]
pub struct Forward {
    #[command(flatten)]
    endpoint: EndpointOptions,
    #[command(flatten)]
    signer: SignerOptions,
    #[command(flatten)]
    executor: ExecutorOptions,
    #[command(flatten)]
    connection: Connection,
}

struct Forwarder {
    endpoint: Endpoint,
    signers: Option<Signers>,
}

struct Leased(Job);

impl Forward {
    pub async fn run(self) -> Result<()> {
        let signers = self.signer.signers(&self.connection)?;
        let endpoint = self.endpoint.endpoint(signers.as_ref().map(|it| it.secret.clone()))?;
        let forwarder = Arc::new(Forwarder { endpoint, signers });
        self.executor.run(&self.connection, move |job| forwarder.clone().forward(Leased(job))).await
    }
}

impl Forwarder {
    async fn forward(self: Arc<Self>, leased: Leased) -> Result<Outcome, Trouble> {
        let (request, run) = (self.endpoint.request(&leased).await?, leased.run());
        let signer = OptionFuture::from(self.signers.as_ref().map(|signers| signers.for_run(run))).await;
        let verdict = match signer.transpose() {
            Ok(signer) => self.endpoint.attempt(request, &run.id, signer.as_ref()).await.verdict,
            Err(error) => Verdict::retry(format!("cannot sign: {error:#}"), None),
        };
        Ok(self.outcome(run, verdict))
    }

    fn outcome(&self, run: &Run, verdict: Verdict) -> Outcome {
        let first_line = |text: &str| text.lines().next().unwrap_or_default().to_owned();
        if let Verdict::Retry { error, .. } | Verdict::Fail(error) = &verdict {
            tracing::warn!("attempt {} of {} failed: {}", run.attempt, run.id, first_line(error));
        }
        match verdict {
            Verdict::Delivered { reply: Some(reply), .. } => Outcome::reply(reply),
            Verdict::Delivered { answer, .. } => {
                if self.endpoint.settings().reply {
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
