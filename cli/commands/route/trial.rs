//! `route test`: one request to a route's destination, and its reply.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use hookrun_client::{Client, api::*};
use reqwest::StatusCode;
use serde_json::{Value, json};

use crate::{
    connection::{Connection, reply},
    input::{Body, header},
    print::{Format, if_set, printable},
};

#[derive(Args)]
pub struct Test {
    trigger: String,
    route: String,
    #[command(flatten)]
    body: Body,
    /// As from the sender, such as 'X-GitHub-Event: push'. Can be repeated
    #[arg(short = 'H', long, value_parser = header, value_name = "LINE")]
    header: Vec<HttpHeader>,
}

impl Test {
    pub async fn run(&self, client: &Client, connection: &Connection, format: Format) -> Result<()> {
        let request = TestRouteRequest {
            name: connection.trigger(&self.trigger)?,
            route: self.route.clone(),
            payload: self.body.read()?,
            headers: self.header.clone(),
        };
        let TestRouteResponse { method, url, headers, body, reply, error, duration } =
            reply(client.triggers().test_route(request).await)?;
        let time = duration.and_then(|time| Duration::try_from(time).ok()).unwrap_or_default();
        let mut text = message(&format!("{method} {url}"), &headers, &body);
        if let Some(HttpReply { status, headers, body }) = &reply {
            let status = StatusCode::from_u16(*status as u16)?;
            text += &format!("\n\n{}", message(&format!("{status}, after {} ms", time.as_millis()), headers, body));
        }
        let object = json!({
            "request": {"method": method, "url": url, "headers": to_json(&headers), "body": String::from_utf8_lossy(&body)},
            "reply": reply.map(|it| json!({"status": it.status, "headers": to_json(&it.headers), "body": String::from_utf8_lossy(&it.body)})),
            "seconds": time.as_secs_f64(),
            "error": if_set(&error),
        });
        format.outcome(&object, &text)?;
        ensure!(error.is_empty(), "{}", printable(error.lines().next().unwrap_or_default()));
        Ok(())
    }
}

fn message(start: &str, headers: &[HttpHeader], body: &[u8]) -> String {
    let head = headers.iter().map(|header| format!("{}: {}\n", header.name, String::from_utf8_lossy(&header.value)));
    let text = format!("{start}\n{}\n{}", head.collect::<String>(), String::from_utf8_lossy(body));
    text.trim_end().lines().map(printable).collect::<Vec<_>>().join("\n")
}

fn to_json(headers: &[HttpHeader]) -> Value {
    hookrun_client::headers_json(&HttpRequest { headers: headers.into(), ..HttpRequest::default() })
}
