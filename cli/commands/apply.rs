//! `apply`: makes the server's triggers match a file.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use hookrun_client::{
    Client,
    api::{GetTriggerRequest, Trigger, TriggerState, UpdateTriggerRequest},
};
use hookrun_core::{
    destination::{self, Kept},
    file::{self, Definition},
    redact::REDACTED,
};
use prost_types::FieldMask;
use serde_json::json;
use similar::{ChangeTag, TextDiff};
use tonic::Code;

use super::trigger::view::{AWAITING_SECRET, definition, to_json, without_urls};
use crate::{
    connection::{Connection, reply},
    input,
    print::{Format, printable},
};

#[derive(Args)]
pub struct Apply {
    /// A YAML or JSON trigger file, or - for standard input
    #[arg(short, long)]
    file: PathBuf,
    /// Show the difference, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Drop routes that the file leaves out even if they have unfinished or failed runs, and delete those
    #[arg(long)]
    force: bool,
    /// Print URLs and fixed paths, which are left out so that they stay out of logs
    #[arg(long)]
    show_urls: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    connection: Connection,
}

impl Apply {
    pub async fn run(self) -> Result<()> {
        let definitions =
            file::read(&input::read(&self.file)?, input::variable).with_context(|| self.file.display().to_string())?;
        let client = self.connection.client()?;
        let context = |definition: &Definition| format!("trigger `{}`", definition.name);
        // Only the server can check a destination against the secrets that it holds.
        for definition in definitions.iter().skip(1).filter(|it| it.has_destination() && !self.dry_run) {
            self.update(&client, definition, true).await.with_context(|| context(definition))?;
        }
        for definition in &definitions {
            self.apply(&client, definition).await.with_context(|| context(definition))?;
        }
        Ok(())
    }

    async fn update(&self, client: &Client, wanted: &Definition, validate_only: bool) -> Result<Trigger> {
        let name = self.connection.trigger(&wanted.name)?;
        let request = UpdateTriggerRequest {
            trigger: Some(Trigger { name, spec: Some(wanted.spec.clone()), ..Trigger::default() }),
            update_mask: Some(FieldMask { paths: vec!["*".into()] }),
            allow_missing: true,
            validate_only,
            request_id: String::new(),
            force: self.force,
        };
        reply(client.triggers().update_trigger(request).await)
    }

    async fn apply(&self, client: &Client, wanted: &Definition) -> Result<()> {
        let name = self.connection.trigger(&wanted.name)?;
        let before = match client.triggers().get_trigger(GetTriggerRequest { name }).await {
            Err(status) if status.code() == Code::NotFound => None,
            found => Some(reply(found)?),
        };
        let after = self.update(client, wanted, self.dry_run).await?;

        let changes = difference(before.as_ref(), &after, self.show_urls);
        let after = if self.show_urls { after } else { without_urls(after) };
        let (action, dry_action) = match () {
            () if before.is_none() => ("created", "would be created"),
            () if changes.is_empty() => ("unchanged", "unchanged"),
            () => ("updated", "would be updated"),
        };
        let mut object = to_json(&after);
        object["action"] = json!(action);
        object["changes"] = json!(changes);
        let mut report = format!("{}: {}", wanted.name, if self.dry_run { dry_action } else { action });
        let url = Some(after.url.clone()).filter(|url| !url.is_empty());
        for line in changes.into_iter().chain(notes(wanted, before.as_ref(), &after)).chain(url) {
            report += &format!("\n  {}", printable(&line));
        }
        Ok(self.format.outcome(&object, &report)?)
    }
}

/// Changed lines of the trigger file, each nested one under the keys that it belongs to.
fn difference(before: Option<&Trigger>, after: &Trigger, shows_path: bool) -> Vec<String> {
    let old_path = before.map(|it| definition(it).spec.path).filter(|path| !path.is_empty());
    let yaml = |trigger| {
        let mut shown = definition(trigger);
        if !shows_path && !shown.spec.path.is_empty() {
            let is_changed = old_path.as_ref().is_some_and(|old| *old != shown.spec.path);
            shown.spec.path = if is_changed { format!("{REDACTED} (changed)") } else { REDACTED.into() };
        }
        shown.to_yaml()
    };
    let (old, new) = (before.map(yaml).unwrap_or_default(), yaml(after));
    let (mut lines, mut parents) = (Vec::new(), Vec::new());
    for change in TextDiff::from_lines(&old, &new).iter_all_changes() {
        let text = change.value().trim_end();
        let depth = text.len() - text.trim_start_matches([' ', '-']).len();
        parents.retain(|(parent_depth, _)| *parent_depth < depth);
        if change.tag() == ChangeTag::Equal {
            parents.push((depth, format!("  {text}")));
        } else {
            lines.extend(parents.drain(..).map(|(_, line)| line));
            lines.push(format!("{} {text}", change.tag()));
        }
    }
    if after.destination_secrets_serial != before.map_or(0, |before| before.destination_secrets_serial) {
        lines.push("+ (a new secret for a destination)".into());
    }
    let secret = |trigger: &Trigger| trigger.secrets.first().map(|secret| secret.serial);
    let is_touched = before.is_none_or(|before| before.update_time != after.update_time);
    if secret(after).is_some() && secret(after) != before.and_then(secret) || is_touched && lines.is_empty() {
        lines.push("+ (a new secret)".into());
    }
    lines
}

/// What someone who wrote this file may not expect.
fn notes(wanted: &Definition, before: Option<&Trigger>, after: &Trigger) -> Vec<String> {
    let (name, spec) = (&wanted.name, definition(after).spec);
    let mut notes = Vec::new();
    match spec.state() {
        TriggerState::Draft => notes.push(format!("It is a draft, with no URL yet: `hookrun trigger publish {name}`.")),
        TriggerState::Paused if wanted.spec.state() != TriggerState::Paused => {
            notes.push(format!("It stays paused until `hookrun trigger publish {name}` or `unpublish`."));
        }
        _ => {}
    }
    let has = |trigger: &Trigger, name: &str| trigger.routes.iter().any(|route| route.name == name);
    for route in after.routes.iter().filter(|route| route.paused) {
        notes.push(format!("The route `{0}` stays paused until `hookrun route resume {name} {0}`.", route.name));
    }
    for route in before.iter().flat_map(|before| &before.routes).filter(|route| !has(after, &route.name)) {
        notes.push(format!("The route `{}` is dropped, and its runs are deleted with it.", route.name));
    }
    if after.awaiting_secret {
        notes.push(AWAITING_SECRET.into());
    } else if wanted.spec.verify.is_none() && spec.verify.is_some() && !after.secrets.is_empty() {
        notes.push("Its verification is kept; `verify: none` switches it off.".into());
    }
    notes.extend(destination::kept(&wanted.spec, &spec).into_iter().map(|kept| match kept {
        Kept::Group { path, key } => format!("Its `{path}.{key}` is kept; `{key}: none` removes it."),
        Kept::Variable { path, name } => format!("{name} is not set, so `{path}` keeps the value that it has."),
    }));
    notes
}
