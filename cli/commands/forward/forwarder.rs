//! Makes, signs and sends requests, for `forward` and `listen`.

use anyhow::Result;
use clap::Args;
use futures_util::future::OptionFuture;
use hookrun_client::{Error, api::Run};
use hookrun_core::signing::SignedRequest;
use hookrun_outbound::{Attempt, Endpoint, Material, Verdict};

use super::{
    endpoint::EndpointOptions,
    signer::{SignerOptions, Signers},
};
use crate::connection::Connection;

#[derive(Args)]
pub struct RequestOptions {
    #[command(flatten)]
    endpoint: EndpointOptions,
    #[command(flatten)]
    signer: SignerOptions,
}

pub struct Forwarder {
    endpoint: Endpoint,
    signers: Option<Signers>,
}

/// What came of one request.
pub struct Sent {
    pub verdict: Verdict,
    pub status: Option<u16>,
    /// The endpoint has not seen it, because that or the Hookrun server is out of reach.
    pub is_unsent: bool,
}

impl RequestOptions {
    pub fn sends_output(&self) -> bool {
        self.endpoint.sends_output()
    }

    pub fn sends_bodies(&self) -> bool {
        self.endpoint.sends_bodies()
    }

    /// With `replies`, a verdict has the whole reply to a success.
    pub fn forwarder(self, url: String, replies: bool, connection: &Connection) -> Result<Forwarder> {
        let signers = self.signer.signers(connection)?;
        let endpoint = self.endpoint.endpoint(url, replies, signers.as_ref().map(|it| it.secret.clone()))?;
        Ok(Forwarder { endpoint, signers })
    }
}

impl Forwarder {
    pub async fn request<M: Material>(&self, material: &M) -> Result<SignedRequest, M::Error> {
        self.endpoint.request(material).await
    }

    pub async fn send(&self, request: SignedRequest, run: &Run) -> Sent {
        match OptionFuture::from(self.signers.as_ref().map(|signers| signers.for_run(run))).await.transpose() {
            Ok(signer) => {
                let Attempt { verdict, reply, is_unsent, .. } =
                    self.endpoint.attempt(request, &run.id, signer.as_ref()).await;
                Sent { verdict, status: reply.map(|reply| reply.status.as_u16()), is_unsent }
            }
            Err(error) => Sent {
                verdict: Verdict::retry(format!("cannot sign: {error:#}"), None),
                status: None,
                is_unsent: error.downcast_ref().is_some_and(Error::is_transient),
            },
        }
    }
}
