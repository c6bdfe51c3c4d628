//! The options that say what a destination's settings would.

use std::{cell::RefCell, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, ValueEnum};
use data_encoding::BASE64;
use hookrun_client::{Landing, Template};
use hookrun_core::{
    destination::{Destination, Statuses, Tls},
    file::expand_secret,
    redact::is_credential_header,
    units::parse_duration,
};
use hookrun_outbound::{Endpoint, Proxy, Sender, Terms};
use percent_encoding::percent_decode_str;
use reqwest::{
    Method, Url,
    header::{AUTHORIZATION, HeaderName, HeaderValue},
};

use crate::input;

/// More than `--concurrency` ever opens.
const CONNECTIONS: usize = 1 << 20;

#[derive(Args)]
pub struct EndpointOptions {
    /// [default: the sender's]
    #[arg(long, value_parser = |text: &str| text.to_ascii_uppercase().parse::<Method>())]
    method: Option<Method>,
    /// Such as 'Authorization: Bearer ${TOKEN}'. It can hold references, and be repeated
    #[arg(short = 'H', long, value_name = "LINE")]
    header: Vec<String>,
    /// The body as it was received, or the run's output. With a transform, a batch or a split, it is always the output
    #[arg(long, default_value = "raw")]
    body: BodyChoice,
    /// A JSON body of your own, such as '{"id": {{record.id}}}'
    #[arg(long, conflicts_with = "body", value_name = "JSON")]
    template: Option<String>,
    /// The statuses that count as success, such as 200,204 or 2xx,409 or 200-299
    #[arg(long, default_value = "2xx", value_name = "CODES")]
    success: Vec<String>,
    /// The statuses that are not worth another attempt, such as 400,422. With `forward`, they fail the run for good
    #[arg(long, value_name = "CODES")]
    fail: Vec<String>,
    /// For one request, from connecting to the end of the reply
    #[arg(long, value_parser = parse_duration, default_value = "30s", value_name = "TIME")]
    timeout: Duration,
    /// Send through this HTTP proxy. Variables such as HTTP_PROXY are ignored
    #[arg(long, env = "HOOKRUN_PROXY", hide_env_values = true, value_name = "URL")]
    proxy: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum BodyChoice {
    #[value(alias = "received")]
    Raw,
    Output,
}

impl EndpointOptions {
    pub fn sends_output(&self) -> bool {
        self.body == BodyChoice::Output
    }

    pub fn sends_bodies(&self) -> bool {
        !self.sends_output() && self.template.is_none()
    }

    /// Masks `secret`, what it fills in from variables, and the credentials in its headers.
    pub fn endpoint(self, shown_url: String, reply: bool, secret: Option<String>) -> Result<Endpoint> {
        let secrets = RefCell::new(Vec::from_iter(secret));
        let variable = |name: &str| input::variable(name).inspect(|value| secrets.borrow_mut().push(value.clone()));
        let url = expand_secret(&shown_url, variable).map_err(|problem| anyhow!("the URL: {problem}"))?;
        let mut headers = self.header.iter().map(|line| header(line, variable)).collect::<Result<Vec<_>>>()?;
        if headers.iter().all(|(name, _)| name != AUTHORIZATION) {
            headers.extend(credentials_in(&Template::http_url(&url)?.1));
        }
        let credentials = headers.iter().filter(|(name, _)| is_credential_header(name.as_str()));
        secrets.borrow_mut().extend(credentials.filter_map(|(_, value)| value.rsplit(' ').next()).map(String::from));
        let sends_output = self.sends_output();
        let settings = Destination {
            url,
            shown_url,
            method: self.method,
            headers,
            sends_output,
            success: statuses("--success", &self.success)?,
            fail: statuses("--fail", &self.fail)?,
            reply,
            timeout: self.timeout,
            auth: None,
            tls: Tls::default(),
            signer: None,
            secrets: secrets.take(),
        };
        let proxy = self.proxy.map(|url| url.parse::<Proxy>().map_err(|problem| anyhow!("--proxy {problem}")));
        // The process is the user's own, and so is its choice of address.
        let sender = Sender::new(Terms { guard: None, proxy: proxy.transpose()?, connections: CONNECTIONS });
        let template = self.template.map(|text| Template::new(&text, Landing::Json)).transpose()?;
        Ok(Endpoint::of_forward(settings, template, &sender)?)
    }
}

fn header(line: &str, variable: impl Fn(&str) -> Option<String>) -> Result<(HeaderName, String)> {
    let (name, value) = line.split_once(':').context("write --header like 'Name: value'")?;
    let name: HeaderName = name.trim().parse().ok().context("a --header has a name that HTTP does not allow")?;
    let value = expand_secret(value.trim(), variable).map_err(|problem| anyhow!("--header {name}: {problem}"))?;
    ensure!(HeaderValue::from_bytes(value.as_bytes()).is_ok(), "--header {name} has a control character");
    Ok((name, value))
}

fn credentials_in(url: &Url) -> Option<(HeaderName, String)> {
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let encoded = BASE64.encode(&percent_decode_str(&pair).collect::<Vec<_>>());
    (pair != ":").then(|| (AUTHORIZATION, format!("Basic {encoded}")))
}

fn statuses(flag: &str, lists: &[String]) -> Result<Statuses> {
    match lists {
        [] => Ok(Statuses::default()),
        _ => lists.join(",").parse().map_err(|problem| anyhow!("{flag}: {problem}")),
    }
}
