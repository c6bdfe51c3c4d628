//! `namespace VERB`.

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use hookrun_client::api::*;
use hookrun_core::{
    names::{namespace_name, short_name},
    units::parse_size,
};
use prost_types::FieldMask;
use serde_json::{Value, json};

use crate::{
    connection::{Connection, each_page, reply},
    print::{Column, Format, if_set, time},
};

const COLUMNS: &[Column] = &[
    ("NAME", "/name"),
    ("LIVE", "/liveTriggers"),
    ("MAX LIVE", "/maxLiveTriggers"),
    ("TRIGGERS", "/triggers"),
    ("MAX TRIGGERS", "/maxTriggers"),
    ("BYTES", "/storedBytes"),
    ("MAX BYTES", "/maxStoredBytes"),
    ("ARCHIVED", "/archivedBytes"),
    ("MAX ARCHIVED", "/maxArchivedBytes"),
    ("LABEL", "/label"),
];

#[derive(Args)]
pub struct Namespaces {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Subcommand)]
enum Verb {
    /// Make a namespace for a tenant
    Create(Settings),
    /// List namespaces with their quotas
    List,
    /// Show a namespace's quota, and what it uses
    Get { name: String },
    /// Change the settings that are given. A lower quota removes no trigger, and no run that is unfinished or failed
    Update(Settings),
    /// Remove a namespace with its keys and audit log
    Delete {
        name: String,
        /// Also remove its triggers, runs, callbacks and API keys
        #[arg(long)]
        force: bool,
    },
}

#[derive(Args)]
struct Settings {
    name: String,
    /// A display name
    #[arg(long)]
    label: Option<String>,
    /// How many triggers may be live or paused, or none for no limit
    #[arg(long, value_parser = count, value_name = "N")]
    max_live_triggers: Option<Limit<u32>>,
    /// How many it may have with drafts, or none
    #[arg(long, value_parser = count, value_name = "N")]
    max_triggers: Option<Limit<u32>>,
    /// About how much of Redis its runs may take, such as 100MiB, or none
    #[arg(long, value_parser = |text: &str| limit(text, parse_size), value_name = "SIZE")]
    max_stored_bytes: Option<Limit<u64>>,
    /// About how much of the archive they may take, compressed, such as 50GiB, or none
    #[arg(long, value_parser = |text: &str| limit(text, parse_size), value_name = "SIZE")]
    max_archived_bytes: Option<Limit<u64>>,
}

type Limit<T> = Option<T>;

fn limit<T>(text: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<Limit<T>, String> {
    (!text.eq_ignore_ascii_case("none")).then(|| parse(text)).transpose()
}

fn count(text: &str) -> Result<Limit<u32>, String> {
    limit(text, |text| text.parse().map_err(|_| "expected a whole number, or none".into()))
}

impl Namespaces {
    pub async fn run(self) -> Result<()> {
        let mut access = self.connection.client()?.access();
        let namespace = match &self.verb {
            Verb::Create(settings) => {
                let request =
                    CreateNamespaceRequest { namespace_id: settings.name.clone(), namespace: Some(settings.to_api()) };
                reply(access.create_namespace(request).await)?
            }
            Verb::Get { name } => {
                reply(access.get_namespace(GetNamespaceRequest { name: namespace_name(Some(name)) }).await)?
            }
            Verb::Update(settings) => {
                let request =
                    UpdateNamespaceRequest { namespace: Some(settings.to_api()), update_mask: Some(settings.mask()?) };
                reply(access.update_namespace(request).await)?
            }
            Verb::List => {
                let page = async |page_token| {
                    let page =
                        reply(access.list_namespaces(ListNamespacesRequest { page_size: i32::MAX, page_token }).await)?;
                    Ok((page.namespaces, page.next_page_token))
                };
                let mut listing = self.format.listing(COLUMNS);
                each_page(page, |namespace| listing.add(&to_json(&namespace))).await?;
                return Ok(listing.finish()?);
            }
            Verb::Delete { name, force } => {
                let request =
                    DeleteNamespaceRequest { name: namespace_name(Some(name)), force: *force, etag: String::new() };
                reply(access.delete_namespace(request).await)?;
                return Ok(self
                    .format
                    .outcome(&json!({"name": name, "deleted": true}), &format!("{name} is deleted."))?);
            }
        };
        Ok(self.format.details(&to_json(&namespace))?)
    }
}

impl Settings {
    fn to_api(&self) -> Namespace {
        let quota = Quota {
            max_live_triggers: self.max_live_triggers.flatten(),
            max_triggers: self.max_triggers.flatten(),
            max_stored_bytes: self.max_stored_bytes.flatten(),
            max_archived_bytes: self.max_archived_bytes.flatten(),
        };
        let (name, label) = (namespace_name(Some(&self.name)), self.label.clone().unwrap_or_default());
        Namespace { name, label, quota: Some(quota), ..Namespace::default() }
    }

    fn mask(&self) -> Result<FieldMask> {
        let fields = [
            ("label", self.label.is_some()),
            ("quota.max_live_triggers", self.max_live_triggers.is_some()),
            ("quota.max_triggers", self.max_triggers.is_some()),
            ("quota.max_stored_bytes", self.max_stored_bytes.is_some()),
            ("quota.max_archived_bytes", self.max_archived_bytes.is_some()),
        ];
        let paths: Vec<_> = fields.into_iter().filter(|(_, is_given)| *is_given).map(|(path, _)| path.into()).collect();
        ensure!(!paths.is_empty(), "give a setting to change, such as --max-live-triggers 10");
        Ok(FieldMask { paths })
    }
}

fn to_json(namespace: &Namespace) -> Value {
    let (quota, usage) = (namespace.quota.unwrap_or_default(), namespace.usage.unwrap_or_default());
    json!({
        "name": short_name(&namespace.name),
        "label": if_set(&namespace.label),
        "liveTriggers": usage.live_triggers,
        "maxLiveTriggers": quota.max_live_triggers,
        "triggers": usage.triggers,
        "maxTriggers": quota.max_triggers,
        "storedBytes": usage.stored_bytes,
        "maxStoredBytes": quota.max_stored_bytes,
        "archivedBytes": usage.archived_bytes,
        "maxArchivedBytes": quota.max_archived_bytes,
        "createdAt": time(namespace.create_time),
        "deleting": namespace.deleting.then_some(true),
    })
}
