//! The request that a run becomes.

use std::cell::RefCell;

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, ValueEnum};
use hookrun_client::{
    Error, Job, Landing, Template,
    api::{HttpRequest, RunPart},
};
use hookrun_core::{
    file::expand_secret,
    names::{namespace_of, short_name},
    redact::{REDACTED, is_credential_header},
    signing::SignedRequest,
};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::{
    Method, Url,
    header::{self, HeaderMap, HeaderName, HeaderValue},
};

use crate::input;

/// These are about the sender's connection, or could be taken for a proxy's or ours. A final `*` stands for any ending.
const NOT_PASSED_ON: &str = "accept-encoding cf-connecting-ip connection content-length expect forwarded hookrun-* host \
    http2-settings keep-alive proxy proxy-* remote-* te trailer transfer-encoding true-client-ip upgrade via x-client-ip \
    x-forwarded-* x-http-method* x-method-override x-original-* x-real-ip x-rewrite-url";
/// These would be wrong for another body.
const ABOUT_THE_BODY: [&str; 4] = ["content-encoding", "content-md5", "content-digest", "digest"];
const UNFIT_FOR_HEADER: &AsciiSet = &CONTROLS.add(b'%');

#[derive(Args)]
pub struct RequestOptions {
    /// Its path and query can hold references, such as {{record.id}}
    url: String,
    /// [default: the sender's]
    #[arg(long, value_parser = |text: &str| text.to_ascii_uppercase().parse::<Method>())]
    method: Option<Method>,
    /// Such as 'Authorization: Bearer ${TOKEN}'. It can hold references, and be repeated
    #[arg(short = 'H', long, value_name = "LINE")]
    header: Vec<String>,
    /// The body as it was received, or the run's output. An item of a split is always sent as its output
    #[arg(long, default_value = "raw")]
    body: BodyChoice,
    /// A JSON body of your own, such as '{"id": {{record.id}}}'
    #[arg(long, conflicts_with = "body", value_name = "JSON")]
    template: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum BodyChoice {
    Raw,
    Output,
}

pub struct Plan {
    url: Template,
    method: Option<Method>,
    headers: Vec<(HeaderName, Template)>,
    body: BodyChoice,
    template: Option<Template>,
}

impl RequestOptions {
    /// Adds to `secrets` what it fills in from variables, and the credentials in its headers.
    pub fn plan(self, secrets: &RefCell<Vec<String>>) -> Result<Plan> {
        let variable = |name: &str| input::variable(name).inspect(|value| secrets.borrow_mut().push(value.clone()));
        let written = expand_secret(&self.url, variable).map_err(|problem| anyhow!("the URL: {problem}"))?;
        let (url, _) = Template::http_url(&written)?;

        let header = |line: &String| {
            let (name, value) = line.split_once(':').context("write --header like 'Name: value'")?;
            let name: HeaderName =
                name.trim().parse().ok().context("a --header has a name that HTTP does not allow")?;
            let value =
                expand_secret(value.trim(), variable).map_err(|problem| anyhow!("--header {name}: {problem}"))?;
            ensure!(HeaderValue::from_bytes(value.as_bytes()).is_ok(), "--header {name} has a control character");
            if is_credential_header(name.as_str()) {
                secrets.borrow_mut().extend(value.rsplit(' ').next().map(String::from));
            }
            Ok((name, Template::new(&value, Landing::Header)?))
        };
        Ok(Plan {
            url,
            method: self.method,
            headers: self.header.iter().map(header).collect::<Result<_>>()?,
            body: self.body,
            template: self.template.map(|text| Template::new(&text, Landing::Json)).transpose()?,
        })
    }
}

impl Plan {
    pub async fn request(&self, job: &Job) -> Result<SignedRequest, Error> {
        let mut received = job.run.request.clone().unwrap_or_default();
        // A callback that nobody called has no request.
        let is_raw = self.template.is_none()
            && self.body == BodyChoice::Raw
            && job.run.item_index.is_none()
            && job.run.request.is_some();
        let body = match &self.template {
            Some(template) => job.fill(template).await?.into(),
            None if is_raw => job.read(RunPart::Body).await?,
            None => job.output.clone(),
        };
        // What a sender adds must not steer a request that was built to do one thing, often with credentials.
        let is_built = self.template.is_some() || self.url.before_references().is_some();
        if is_built {
            received.headers.retain(|header| is_raw && header.name.starts_with("content-"));
            received.query.clear();
        }
        let as_sent = received.method.parse().ok().filter(|method| is_raw || method != Method::GET);

        let mut headers = passed_on(&received, is_raw);
        headers.extend(facts(job, &received));
        let mut own = HeaderMap::new();
        for (name, template) in &self.headers {
            let value = HeaderValue::from_bytes(job.fill(template).await?.as_bytes());
            own.append(name, value.map_err(|_| Error::Reference(format!("{name} cannot hold its value")))?);
        }
        headers.extend(own);
        let url = with_query(&job.fill(&self.url).await?, &received.query)?;
        Ok(SignedRequest { method: self.method.clone().or(as_sent).unwrap_or(Method::POST), url, headers, body })
    }
}

fn passed_on(received: &HttpRequest, is_raw: bool) -> HeaderMap {
    let is_kept = |name: &str| {
        // Some frameworks read `_` as `-`.
        let name = name.replace('_', "-");
        let is_listed = |listed: &str| listed.strip_suffix('*').map_or(name == listed, |start| name.starts_with(start));
        !NOT_PASSED_ON.split(' ').any(is_listed) && (is_raw || !ABOUT_THE_BODY.contains(&&name[..]))
    };
    let kept = received.headers.iter().filter(|header| is_kept(&header.name) && header.value != REDACTED);
    let mut headers: HeaderMap =
        kept.filter_map(|it| Some((it.name.parse().ok()?, HeaderValue::from_bytes(&it.value).ok()?))).collect();
    if !is_raw {
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    }
    headers
}

fn facts(Job { run, traceparent, .. }: &Job, received: &HttpRequest) -> HeaderMap {
    let facts = [
        ("hookrun-run-id", &run.id[..]),
        ("hookrun-attempt", &run.attempt.to_string()),
        ("hookrun-namespace", namespace_of(&run.name)),
        ("hookrun-trigger", short_name(&run.trigger)),
        ("hookrun-route", &run.route),
        ("hookrun-request-id", &run.request_id),
        ("hookrun-delivery-id", &run.delivery_id),
        ("hookrun-event-type", &run.event_type),
        ("hookrun-workflow", &run.workflow),
        ("hookrun-route-key", &run.route_key),
        ("hookrun-client-address", &received.client_address),
        ("hookrun-test", if run.test { "1" } else { "" }),
        ("hookrun-masked", if run.masked { "1" } else { "" }),
        ("traceparent", traceparent),
    ];
    let encoded =
        |value| utf8_percent_encode(value, UNFIT_FOR_HEADER).to_string().try_into().expect("it is printable ASCII");
    facts
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| (HeaderName::from_static(name), encoded(value)))
        .collect()
}

/// Adds the sender's parameters, but for redacted ones and those that the URL sets itself.
fn with_query(url: &str, query: &str) -> Result<String, Error> {
    let mut url =
        Url::parse(url).map_err(|error| Error::Reference(format!("the URL is not valid with its values: {error}")))?;
    let is_passed = |pair: &&str| {
        form_urlencoded::parse(pair.as_bytes()).next().is_some_and(|(name, value)| {
            name != REDACTED && name != "_method" && value != REDACTED && url.query_pairs().all(|(own, _)| own != name)
        })
    };
    let pairs: Vec<_> = url.query().into_iter().chain(query.split('&').filter(is_passed)).map(String::from).collect();
    url.set_query(Some(&pairs.join("&")[..]).filter(|query| !query.is_empty()));
    Ok(url.into())
}
