//! `trigger VERB`.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use hookrun_client::{Client, api::*};
use hookrun_core::{file::Definition, keyword::Keyword, time::api_duration, units::parse_duration};
use serde_json::{Value, json};

use crate::{
    connection::{Connection, reply, short_name},
    print::{Column, Format, time},
};

pub const AWAITING_SECRET: &str = "It verifies but has no secret yet, so deliveries get 503.";

const COLUMNS: &[Column] = &[
    ("NAME", "/name"),
    ("STATE", "/state"),
    ("QUEUE", "/queue"),
    ("QUEUED", "/runs/queued"),
    ("RUNNING", "/runs/running"),
    ("RETRYING", "/runs/retrying"),
    ("FAILED", "/runs/failed"),
    ("LABEL", "/label"),
];

#[derive(Args)]
pub struct Triggers {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Subcommand)]
enum Verb {
    /// List triggers, with their backlogs
    List,
    /// Create a trigger. `hookrun apply` offers every setting
    Create(Create),
    /// Show a trigger
    Get { name: String },
    /// Print just the URL
    Url { name: String },
    /// Accept and dispatch deliveries; also ends a pause
    Publish { name: String },
    /// Refuse deliveries; runs already accepted carry on
    Unpublish { name: String },
    /// Accept deliveries, and hold their runs
    Pause { name: String },
    /// Replace the URL
    RotateUrl {
        name: String,
        /// How long the old URL goes on working
        #[arg(long, value_parser = parse_duration, default_value = "0s", value_name = "TIME")]
        grace: Duration,
    },
    /// Delete a trigger and its runs
    Delete {
        name: String,
        /// Even if it has unfinished or failed runs
        #[arg(long)]
        force: bool,
    },
}

#[derive(Args)]
struct Create {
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
    /// Require an HMAC-SHA256 of the body. Write '${NAME}' to keep the value off the command line
    #[arg(long)]
    secret: Option<String>,
    /// The header that holds the signature
    #[arg(long, requires = "secret")]
    header: Option<String>,
}

impl Triggers {
    pub async fn run(self) -> Result<()> {
        let client = self.connection.client()?;
        let (mut triggers, etag) = (client.triggers(), String::new());
        let resource = |name: &str| self.connection.trigger(name);
        match &self.verb {
            Verb::List => self.list(&client).await,
            Verb::Create(create) => self.report(triggers.create_trigger(create.request(&self.connection)?).await),
            Verb::Get { name } => {
                let trigger = reply(triggers.get_trigger(GetTriggerRequest { name: resource(name)? }).await)?;
                Ok(self.format.details(&to_json(&trigger))?)
            }
            Verb::Url { name } => {
                let Trigger { url, .. } =
                    reply(triggers.get_trigger(GetTriggerRequest { name: resource(name)? }).await)?;
                ensure!(!url.is_empty(), "a draft has no URL; run `hookrun trigger publish {name}` first");
                Ok(self.format.outcome(&json!({"name": name, "url": url}), &url)?)
            }
            Verb::Publish { name } => {
                self.report(triggers.publish_trigger(PublishTriggerRequest { name: resource(name)?, etag }).await)
            }
            Verb::Unpublish { name } => {
                self.report(triggers.unpublish_trigger(UnpublishTriggerRequest { name: resource(name)?, etag }).await)
            }
            Verb::Pause { name } => {
                self.report(triggers.pause_trigger(PauseTriggerRequest { name: resource(name)?, etag }).await)
            }
            Verb::RotateUrl { name, grace } => self.rotate_url(&client, resource(name)?, *grace).await,
            Verb::Delete { name, force } => {
                let request = DeleteTriggerRequest { name: resource(name)?, force: *force, ..Default::default() };
                reply(triggers.delete_trigger(request).await)?;
                Ok(self.format.outcome(&json!({"name": name, "deleted": true}), &format!("{name} is deleted."))?)
            }
        }
    }

    async fn list(&self, client: &Client) -> Result<()> {
        let mut request =
            ListTriggersRequest { parent: self.connection.parent(), page_size: i32::MAX, ..Default::default() };
        let mut listing = self.format.listing(COLUMNS);
        loop {
            let page = reply(client.triggers().list_triggers(request.clone()).await)?;
            page.triggers.iter().try_for_each(|trigger| listing.add(&to_json(trigger)))?;
            if page.next_page_token.is_empty() {
                return Ok(listing.finish()?);
            }
            request.page_token = page.next_page_token;
        }
    }

    async fn rotate_url(&self, client: &Client, name: String, grace: Duration) -> Result<()> {
        let request = RotateTriggerUrlRequest { name, grace: Some(api_duration(grace)), ..Default::default() };
        let rotated = reply(client.triggers().rotate_trigger_url(request).await)?;
        let (trigger, last_use) = (rotated.trigger.unwrap_or_default(), time(rotated.old_url_last_use_time));
        let mut object = to_json(&trigger);
        object["oldUrlLastUsedAt"] = json!(last_use);
        let fate = time(trigger.urls.get(1).and_then(|old| old.expire_time))
            .map_or("no longer works".into(), |end| format!("works until {end}"));
        let usage = last_use.map_or("It was never used.".into(), |at| {
            format!("It was in use, last at {at}: give its sender the new one, or its deliveries will start no runs.")
        });
        Ok(self.format.outcome(&object, &format!("{}\nThe old URL {fate}. {usage}", summary(&trigger)))?)
    }

    fn report(&self, response: Result<tonic::Response<Trigger>, tonic::Status>) -> Result<()> {
        let trigger = reply(response)?;
        Ok(self.format.outcome(&to_json(&trigger), &summary(&trigger))?)
    }
}

impl Create {
    fn request(&self, connection: &Connection) -> Result<CreateTriggerRequest> {
        let header = self.header.clone().unwrap_or_default();
        let spec = TriggerSpec {
            state: self.state.into(),
            queue: self.queue.clone().unwrap_or_default(),
            label: self.label.clone().unwrap_or_default(),
            verify: self.secret.is_some().then(|| Verify { secret: self.secret.clone(), header, ..Verify::default() }),
            ..TriggerSpec::default()
        };
        let mut definition = Definition { name: self.name.clone(), spec };
        definition.complete(|name| std::env::var(name).ok())?;
        Ok(CreateTriggerRequest {
            parent: connection.parent(),
            trigger_id: definition.name,
            trigger: Some(Trigger { spec: Some(definition.spec), ..Trigger::default() }),
            ..Default::default()
        })
    }
}

fn summary(trigger: &Trigger) -> String {
    let Definition { name, spec } = definition(trigger);
    let state = match spec.state() {
        TriggerState::Draft => format!("{name} is a draft, and refuses deliveries."),
        state => format!("{name} is {} at {}", state.keyword(), trigger.url),
    };
    if trigger.awaiting_secret { format!("{state}\n{AWAITING_SECRET}") } else { state }
}

pub fn definition(trigger: &Trigger) -> Definition {
    Definition { name: short_name(&trigger.name).into(), spec: trigger.spec.clone().unwrap_or_default() }
}

/// The settings as a trigger file spells them, then what the server adds.
pub fn to_json(trigger: &Trigger) -> Value {
    let credentials = |held: &[Credential]| -> Value {
        let each = held.iter().map(|credential| {
            json!({
                "createdAt": time(credential.create_time),
                "expiresAt": time(credential.expire_time),
                "lastUsedAt": time(credential.last_use_time),
            })
        });
        each.collect()
    };
    let RunCounts { queued, running, retrying, succeeded, failed, cancelled } = trigger.runs.unwrap_or_default();
    let mut object = definition(trigger).to_json();
    if object.get("queue").is_none() {
        object["queue"] = json!(hookrun_core::names::DEFAULT_QUEUE);
    }
    let added = [
        ("id", json!(trigger.uid)),
        ("url", json!(Some(&trigger.url).filter(|url| !url.is_empty()))),
        ("awaitingSecret", json!(trigger.awaiting_secret)),
        ("createdAt", json!(time(trigger.create_time))),
        ("updatedAt", json!(time(trigger.update_time))),
        ("urls", credentials(&trigger.urls)),
        ("secrets", credentials(&trigger.secrets)),
        (
            "runs",
            json!({
                "queued": queued, "running": running, "retrying": retrying,
                "succeeded": succeeded, "failed": failed, "cancelled": cancelled,
            }),
        ),
    ];
    added.into_iter().for_each(|(key, value)| object[key] = value);
    object
}
