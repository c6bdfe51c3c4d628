//! `--resign`: a fresh signature, for an endpoint that checks one.

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use hookrun_client::{Client, api::*};
use hookrun_core::{file::expand_secret, signing::Signer};

use crate::{
    connection::{Connection, reply},
    input,
};

#[derive(Args)]
pub struct SignerOptions {
    /// Sign afresh, as the run's sender would. The secret can follow here, or be given by --secret
    #[arg(long, num_args = 0..=1, value_name = "SECRET")]
    resign: Option<Option<String>>,
    /// For --resign. Write '${NAME}' to keep the value off the command line
    #[arg(long, env = "HOOKRUN_RESIGN_SECRET", hide_env_values = true)]
    secret: Option<String>,
    /// With --resign, sign as this preset does, whatever the trigger's scheme
    #[arg(long, requires = "resign", value_name = "PRESET")]
    sender: Option<String>,
}

pub struct Signers {
    client: Client,
    pub secret: String,
    /// `None` follows each run's trigger.
    fixed: Option<Signer>,
}

impl SignerOptions {
    pub fn signers(self, connection: &Connection) -> Result<Option<Signers>> {
        let Some(secret) = self.resign else {
            ensure!(self.secret.is_none(), "a secret has no use without --resign");
            return Ok(None);
        };
        let secret =
            secret.or(self.secret).context("--resign needs a secret: give --secret, or set HOOKRUN_RESIGN_SECRET")?;
        let secret = expand_secret(&secret, input::variable).map_err(|problem| anyhow!("the secret: {problem}"))?;
        let sender = self.sender.map(|preset| Sender { kind: Some(sender::Kind::Preset(preset)) });
        // So that a preset or a secret that cannot sign is refused before any run is taken.
        let (is_fixed, signer) = (sender.is_some(), Signer::new(sender, None, &secret)?);
        Ok(Some(Signers { client: connection.client()?, secret, fixed: is_fixed.then_some(signer) }))
    }
}

impl Signers {
    pub async fn for_run(&self, run: &Run) -> Result<Signer> {
        let TriggerSpec { sender, verify, .. } = match &self.fixed {
            Some(signer) => return Ok(signer.clone()),
            None if !run.callback_id.is_empty() => TriggerSpec::default(),
            None => {
                let request = GetTriggerRequest { name: run.trigger.clone() };
                reply(self.client.triggers().get_trigger(request).await)?.spec.unwrap_or_default()
            }
        };
        Ok(Signer::new(sender, verify, &self.secret)?)
    }
}
