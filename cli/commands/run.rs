//! `run VERB`.

use anyhow::Result;
use clap::{Args, Subcommand};
use hookrun_client::{Client, api::*};
use hookrun_core::{keyword::Keyword, names::run_name};
use serde_json::{Map, Value, json};

use crate::{
    connection::{Connection, reply, short_name},
    print::{self, Column, Format, time},
};

const COLUMNS: &[Column] = &[
    ("ID", "/id"),
    ("TRIGGER", "/trigger"),
    ("STATE", "/state"),
    ("ATTEMPT", "/attempt"),
    ("RECEIVED", "/receivedAt"),
    ("DELIVERY ID", "/deliveryId"),
];

#[derive(Args)]
pub struct Runs {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Subcommand)]
enum Verb {
    /// List runs, newest first
    List {
        /// Only this trigger's
        #[arg(long, value_name = "NAME")]
        trigger: Option<String>,
        /// queued, running, retrying, succeeded, failed or cancelled
        #[arg(long, value_parser = RunState::from_keyword)]
        state: Option<RunState>,
        /// Every page, not just the newest 50
        #[arg(long)]
        all: bool,
    },
    /// Show a run, with its request and each attempt's error
    Get { id: String },
    /// Print just the JSON that an executor gets
    Output { id: String },
    /// Print just the request's body, byte for byte
    Body { id: String },
    /// Queue a failed, cancelled or retrying run now, with fresh attempts
    Retry { id: String },
    /// End an unfinished run
    Cancel { id: String },
    /// Remove a run, and free its delivery id
    Discard { id: String },
}

impl Runs {
    pub async fn run(self) -> Result<()> {
        let client = self.connection.client()?;
        let mut runs = client.runs();
        let name = |id: &str| run_name(&self.connection.namespace, id);
        let report =
            |run: Run| Ok(self.format.outcome(&to_json(&run), &format!("{} is {}.", run.id, run.state().keyword()))?);
        match &self.verb {
            Verb::List { trigger, state, all } => {
                let filter =
                    RunFilter { trigger: trigger.clone().unwrap_or_default(), state: state.map_or(0, Into::into) };
                self.list(&client, filter, *all).await
            }
            Verb::Get { id } => {
                Ok(self.format.details(&to_json(&reply(runs.get_run(GetRunRequest { name: name(id) }).await)?))?)
            }
            Verb::Output { id } => Ok(print::bytes(&client.read_run(&name(id), RunPart::Output).await?)?),
            Verb::Body { id } => Ok(print::bytes(&client.read_run(&name(id), RunPart::Body).await?)?),
            Verb::Retry { id } => report(reply(runs.retry_run(RetryRunRequest { name: name(id) }).await)?),
            Verb::Cancel { id } => report(reply(runs.cancel_run(CancelRunRequest { name: name(id) }).await)?),
            Verb::Discard { id } => {
                reply(runs.discard_run(DiscardRunRequest { name: name(id) }).await)?;
                Ok(self.format.outcome(&json!({"id": id, "discarded": true}), &format!("{id} is discarded."))?)
            }
        }
    }

    async fn list(&self, client: &Client, filter: RunFilter, all: bool) -> Result<()> {
        let page_size = if all { i32::MAX } else { 0 };
        let mut request =
            ListRunsRequest { parent: self.connection.parent(), page_size, filter: Some(filter), ..Default::default() };
        let mut listing = self.format.listing(COLUMNS);
        loop {
            let page = reply(client.runs().list_runs(request.clone()).await)?;
            page.runs.iter().try_for_each(|run| listing.add(&to_json(run)))?;
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() || !all {
                break;
            }
        }
        listing.finish()?;
        if !request.page_token.is_empty() {
            eprintln!("There are older runs; --all lists them too.");
        }
        Ok(())
    }
}

fn to_json(run: &Run) -> Value {
    let if_set = |text: &str| json!(Some(text).filter(|text| !text.is_empty()));
    let attempts = run.failed_attempts.iter().map(|failed| {
        json!({"attempt": failed.attempt, "startedAt": time(failed.start_time), "endedAt": time(failed.end_time), "error": failed.error})
    });
    json!({
        "id": run.id,
        "trigger": short_name(&run.trigger),
        "state": run.state().keyword(),
        "attempt": run.attempt,
        "receivedAt": time(run.create_time),
        "updatedAt": time(run.update_time),
        "dueAt": time(run.due_time),
        "requestId": run.request_id,
        "deliveryId": if_set(&run.delivery_id),
        "workflow": if_set(&run.workflow),
        "routeKey": if_set(&run.route_key),
        "bodySize": run.body_size,
        "result": if_set(&String::from_utf8_lossy(&run.result)),
        "failedAttempts": attempts.collect::<Value>(),
        "request": run.request.as_ref().map(request_json),
    })
}

fn request_json(request: &HttpRequest) -> Value {
    let mut headers = Map::new();
    for HttpHeader { name, value } in &request.headers {
        let earlier =
            headers.get(name).and_then(Value::as_str).map(|earlier| format!("{earlier}, ")).unwrap_or_default();
        headers.insert(name.clone(), json!(earlier + &String::from_utf8_lossy(value)));
    }
    json!({"method": request.method, "query": request.query, "clientAddress": request.client_address, "headers": headers})
}
