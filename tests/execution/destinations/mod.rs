//! Routes that the dispatcher itself delivers to an HTTP endpoint.

mod addresses;
mod credentials;
mod requests;
mod sharing;
mod trials;
mod trouble;

use hookrun_client::{Client, api::*};
use serde_json::Value;
use warp::http::Response;

use crate::support::*;

const LOOPBACK: [&str; 2] = ["--allow-outbound", "127.0.0.1"];
const SIGNING_SECRET: &str = "whsec_c2VjcmV0LWZvci10aGUtdGVzdHMtb2YtaG9va3J1bg==";

/// Its dispatcher may reach 127.0.0.1, and has these options besides.
async fn stack_with(options: &[&str]) -> Stack {
    let site = Site::new(&[]).await;
    let api_key = finish(&mut site.command(&["init", "--partitions", "3"])).await.ok().trim_end().to_owned();
    let ingress = site.start_ingress(&LOOPBACK).await;
    let dispatcher = site.start_dispatcher(&ingress.url, &[&LOOPBACK, options].concat()).await;
    Stack { client: Client::new(&dispatcher.url, &api_key).unwrap(), api_key, ingress, dispatcher, site }
}

async fn stack() -> Stack {
    stack_with(&[]).await
}

/// The line of a trigger file. `more` are the destination's other settings.
fn destination(url: &str, more: &str) -> String {
    format!("destination: {{url: '{url}', {more}}}\n")
}

fn reply(status: u16, body: &str) -> Response<String> {
    Response::builder().status(status).body(body.into()).unwrap()
}

fn json(request: &Received) -> Value {
    serde_json::from_slice(&request.body).unwrap()
}

impl Stack {
    async fn until_succeeded(&self, trigger: &str, count: u64) {
        until("the runs to succeed", async || self.counts(trigger).await.succeeded >= count).await;
    }

    async fn newest_when(&self, state: RunState) -> Run {
        self.run_when(&self.runs().await[0], state).await
    }

    /// Of the newest run, once it has failed.
    async fn last_error(&self) -> String {
        self.newest_when(RunState::Failed).await.failed_attempts.pop().unwrap().error
    }
}
