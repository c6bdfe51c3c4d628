//! `trigger create`.

use anyhow::Result;
use clap::Args;
use hookrun_client::api::{CreateTriggerRequest, Sender, Trigger, TriggerSpec, TriggerState, Verify, sender::Kind};
use hookrun_core::{file::Definition, keyword::Keyword};

use crate::{connection::Connection, input};

#[derive(Args)]
pub struct Create {
    name: String,
    /// draft, live or paused
    #[arg(long, value_parser = TriggerState::from_keyword, default_value = "draft")]
    state: TriggerState,
    /// The queue whose executors get its runs
    #[arg(long)]
    queue: Option<String>,
    /// A display name
    #[arg(long)]
    label: Option<String>,
    /// The service that sends to it, such as stripe or github
    #[arg(long, value_name = "PRESET")]
    sender: Option<String>,
    /// To verify with; without --sender, an HMAC-SHA256 of the body. Write '${NAME}' to keep the value off the command line
    #[arg(long)]
    secret: Option<String>,
    /// The header that holds the signature
    #[arg(long, requires = "secret")]
    header: Option<String>,
}

impl Create {
    pub fn request(&self, connection: &Connection) -> Result<CreateTriggerRequest> {
        let header = self.header.clone().unwrap_or_default();
        let spec = TriggerSpec {
            state: self.state.into(),
            queue: self.queue.clone().unwrap_or_default(),
            label: self.label.clone().unwrap_or_default(),
            sender: self.sender.clone().map(|preset| Sender { kind: Some(Kind::Preset(preset)) }),
            verify: self.secret.is_some().then(|| Verify { secret: self.secret.clone(), header, ..Verify::default() }),
            ..TriggerSpec::default()
        };
        let mut definition = Definition { name: self.name.clone(), spec };
        definition.complete(input::variable)?;
        Ok(CreateTriggerRequest {
            parent: connection.parent(),
            trigger_id: definition.name,
            trigger: Some(Trigger { spec: Some(definition.spec), ..Trigger::default() }),
            ..Default::default()
        })
    }
}
