//! Sends a sample to a route's destination, and shows the exchange. It stores nothing but an audit entry.

use std::time::{Duration, Instant};

use bytes::Bytes;
use hookrun_core::{
    InvalidField,
    delivery::{Content, Delivery, NewEvent, Summary},
    names::{TriggerName, check_name, run_name},
    output::{self, Effort},
    routes::Route,
    rules::Rules,
    runs,
    signing::SignedRequest,
    time::api_duration,
    trigger::Trigger,
    units::KIB,
};
use hookrun_outbound::{Attempt, Material, Verdict};
use hookrun_proto::v1::{self as api, HttpHeader, HttpReply, OutputFormat, Run, TestRouteRequest, TestRouteResponse};
use hookrun_reference::{Landing, Template};
use hookrun_service::now_ms;
use http::HeaderMap;

use super::{Api, ApiError, audit::Subject, header_map, off_thread};
use crate::{
    destinations::{Event, Output},
    leasing::shown,
};

/// Less than clients give a call.
const TIME_LIMIT: Duration = Duration::from_secs(25);
const SHOWN_BODY_BYTES: usize = 256 * KIB;
const SMALL_EVENT: &str = r#"{"test":true}"#;

struct Sample {
    summary: Summary,
    content: Content,
    output: Bytes,
}

impl Api {
    pub(super) async fn test_route(&self, request: TestRouteRequest) -> Result<TestRouteResponse, ApiError> {
        let (name, headers) = (TriggerName::parse("name", &request.name)?, header_map(&request.headers)?);
        check_name("route", &request.route)?;
        let trigger = self.existing_trigger(&name).await?.0.trigger;
        let own = trigger.spec.routes.get(&request.route).and_then(|route| route.destination.as_ref());
        let (written, route_name) = (own.or(trigger.spec.destination.as_ref()).cloned(), request.route.clone());
        let prepare = off_thread(move || {
            let rules = Rules::compile(&trigger)?;
            let route = rules.routes.by_name(&route_name).ok_or_else(|| ApiError::NoRoute(route_name.clone()))?;
            let settings = route.destination.clone().ok_or(ApiError::NoDestination(route_name))?;
            let sample = Sample::of(&trigger, &rules, route, request.payload, headers)?;
            Ok::<_, ApiError>((settings, sample.run(&trigger, route), sample))
        });
        let (settings, run, Sample { summary, content, output }) = prepare.await?;
        let event = Event { run, traceparent: "", summary: &summary, content: &content, output: Output::Made(output) };
        let endpoint = self.dispatcher.destinations.endpoints.make(&name.namespace, &settings, TIME_LIMIT)?;
        let sent = endpoint.request(&event).await?;
        let send = async {
            let began = Instant::now();
            Ok((endpoint.attempt(sent, &event.run.id, None).await, began.elapsed()))
        };
        let subject = Subject::new(&*name.namespace, &name, format!("route {}", request.route));
        let (attempt, time) = self.audited(subject, send, |_| true).await?;
        let exchange = exchange(&attempt, &written.unwrap_or_default(), &event).await?;
        Ok(TestRouteResponse { duration: Some(api_duration(time)), ..exchange })
    }
}

impl Sample {
    /// Of a split, the first item. No filter applies.
    fn of(
        trigger: &Trigger,
        rules: &Rules,
        route: &Route,
        payload: Option<Bytes>,
        headers: HeaderMap,
    ) -> Result<Self, ApiError> {
        let field = if payload.is_some() { "payload" } else { "sample_payload" };
        let given = payload.or_else(|| super::if_set(&trigger.spec.sample_payload).map(|it| it.to_owned().into()));
        let is_given = given.is_some();
        let Delivery { request, body, events, .. } =
            runs::unverified(rules, headers, given.unwrap_or(SMALL_EVENT.into()), now_ms()).map_err(|refusal| {
                if is_given { InvalidField::new(field, refusal.message()).into() } else { ApiError::NoSample }
            })?;
        let NewEvent { summary, item, .. } =
            events.into_iter().next().ok_or_else(|| ApiError::SampleStartsNothing("it has no item".into()))?;
        let content = Content { request: Some(request), body, item };
        let output = match &route.transform {
            Some(transform) => output::transform(&summary, &content, transform, Effort::Full)?,
            None => output::render(&summary, &content, route.style.output()).map_err(ApiError::Unreadable)?,
        };
        let output = if route.style.is_batch { [b"[", &output[..], b"]"].concat().into() } else { output };
        Ok(Self { summary, content, output })
    }

    fn run(&self, trigger: &Trigger, route: &Route) -> Run {
        let id = format!("test_{:016x}", rand::random::<u64>());
        Run {
            name: run_name(&trigger.namespace, &id),
            id,
            trigger: trigger.full_name().to_string(),
            route: route.name.clone(),
            attempt: 1,
            delivery_id: self.summary.delivery_id.clone(),
            event_type: self.summary.event_type.clone(),
            item_index: self.summary.item_index,
            workflow: route.style.workflow.clone(),
            route_key: route.style.route_key.clone(),
            output_format: OutputFormat::Payload.into(),
            test: true,
            ..Run::default()
        }
    }
}

/// The URL and the destination's own headers are filled from `written`, which has no secret, however short.
async fn exchange(
    attempt: &Attempt,
    written: &api::Destination,
    event: &Event<'_>,
) -> Result<TestRouteResponse, ApiError> {
    let SignedRequest { method, headers, body, .. } = &attempt.request;
    let lines = |headers: &HeaderMap| -> Vec<_> {
        let line =
            |(name, value)| HttpHeader { name: format!("{name}"), value: attempt.shown_header(name, value).into() };
        headers.iter().map(line).collect()
    };
    let mut headers = lines(headers);
    for header in &mut headers {
        if let Some((_, text)) = written.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(&header.name)) {
            header.value = event.fill(&Template::new(text, Landing::Header)?).await?.into();
        }
    }
    Ok(TestRouteResponse {
        method: method.to_string(),
        url: event.fill(&Template::new(&written.url, Landing::Url)?).await?,
        headers,
        body: attempt.masked_start(body, SHOWN_BODY_BYTES).into(),
        reply: attempt.reply.as_ref().map(|reply| HttpReply {
            status: reply.status.as_u16().into(),
            headers: lines(&reply.headers),
            body: shown(&attempt.shown_body()).into(),
        }),
        error: match &attempt.verdict {
            Verdict::Delivered { .. } => String::new(),
            Verdict::Retry { error, .. } | Verdict::Fail(error) => shown(error),
        },
        duration: None,
    })
}
