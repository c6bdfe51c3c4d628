//! A trigger's settings with defaults applied and everything checked.

use std::{sync::Arc, time::Duration};

use hookrun_proto::v1::{Respond, RetiredUrl, SenderProfile, TriggerSpec, TriggerState};
use http::Method;

use crate::{
    InvalidField,
    address::{self, Network},
    body::Reading,
    cors::Cors,
    expression::Cost,
    flow::RateLimit,
    json,
    keys::KeyStore,
    limits::{MAX_BODY_SIZE, check_count, check_length, check_line, known_value},
    path,
    plan::Plan,
    readmission::Keeping,
    redact::Confidential,
    reply::Reply,
    routes::{RouteSerial, Routes},
    sender::{self, Sender},
    subpath,
    time::{MILLISECOND, SECOND, days, duration_within},
    trigger::Trigger,
    units::{KIB, MIB, format_size, shorten},
    verify::Verifier,
};

const MAX_DESCRIPTION_BYTES: usize = 4000;
const MAX_SAMPLE_BYTES: usize = 64 * KIB;
const MAX_TAGS: usize = 32;
const METHODS: [Method; 5] = [Method::POST, Method::PUT, Method::PATCH, Method::DELETE, Method::GET];

pub struct Rules {
    pub state: TriggerState,
    pub routes: Routes,
    pub max_body_size: usize,
    /// `None` when dedupe is off.
    pub dedupe_window: Option<Duration>,
    pub rate_limit: Option<RateLimit>,
    /// How long a reply is held for the runs to end.
    pub wait: Option<Duration>,
    /// The one route whose runs it is held for.
    pub awaited_route: Option<RouteSerial>,
    /// Without a trailing slash.
    pub path: Option<String>,
    pub takes_subpaths: bool,
    pub request_timeout: Duration,
    /// The sender gives up on an event after a 429, so it must get 503 in its place.
    pub drops_429: bool,
    /// A retired URL answers as if all were well.
    pub accepts_retired_urls: bool,
    /// `None` when refused requests are not kept.
    pub keeping: Option<Keeping>,
    /// Never empty.
    pub(crate) methods: Vec<Method>,
    /// Empty allows any address.
    pub(crate) allowed_networks: Vec<Network>,
    pub(crate) cors: Option<Cors>,
    pub(crate) sender: Arc<Sender>,
    pub(crate) verifier: Option<Verifier>,
    pub(crate) verify_token: Option<String>,
    pub(crate) plan: Plan,
    /// Of its plan and its routes, for one request.
    pub(crate) cost: Cost,
    /// In place of the sender's.
    pub(crate) fixed_reply: Option<Reply>,
    pub(crate) confidential: Confidential,
    /// What the trigger says of its sender, so that a diagnosis can say what to change.
    pub(crate) preset: Option<String>,
    pub(crate) overrides_header: bool,
}

impl Rules {
    /// The only place where defaults and limits are applied to a trigger's settings.
    pub fn compile(trigger: &Trigger) -> Result<Self, InvalidField> {
        let spec = &trigger.spec;
        check_texts(spec)?;
        let no_profile = SenderProfile::default();
        let profile = spec.sender.as_ref().map_or(Ok(&no_profile), sender::profile)?;
        let sender = sender::compiled(spec.sender.as_ref())?;
        let verify = spec.verify.clone().unwrap_or_default();
        let verifier = match trigger.verifies() {
            true => Some(Verifier::compile(&verify, profile.scheme.as_ref(), &sender, &trigger.secrets)?),
            false => None,
        };
        let routes = Routes::compile(trigger)?;
        let plan = Plan::compile(spec, &sender)?;
        Ok(Self {
            state: match known_value("state", spec.state)? {
                TriggerState::Unspecified => TriggerState::Draft,
                state => state,
            },
            max_body_size: max_body_size(spec, profile)?,
            dedupe_window: dedupe_window(spec, profile)?,
            rate_limit: spec.rate_limit.map(RateLimit::compile).transpose()?,
            awaited_route: awaited_route(spec.respond.as_ref(), &routes)?,
            wait: wait(spec.respond.as_ref())?,
            path: path::compile(spec)?,
            takes_subpaths: subpath::compile(spec)?,
            request_timeout: duration_within("request_timeout", spec.request_timeout, MILLISECOND..=600 * SECOND)?
                .unwrap_or(30 * SECOND),
            drops_429: profile.drops_429,
            accepts_retired_urls: known_value::<RetiredUrl>("retired_url", spec.retired_url)? == RetiredUrl::Accept,
            keeping: Keeping::compile(spec.keep_refused)?,
            methods: methods(&spec.methods)?,
            allowed_networks: address::compile_allowed(&spec.allow_ips)?,
            cors: spec.cors.as_ref().map(Cors::compile).transpose()?,
            verify_token: trigger.verify_token.as_ref().map(|token| token.value.clone()),
            cost: plan.cost() + routes.cost(),
            fixed_reply: fixed_reply(spec.respond.as_ref())?,
            confidential: Confidential::of(trigger, verifier.as_ref(), &sender),
            preset: spec.sender.as_ref().and_then(sender::preset_name),
            overrides_header: !verify.header.is_empty(),
            plan,
            routes,
            sender,
            verifier,
        })
    }

    /// The trigger verifies, and has no secret to do it with.
    pub fn awaits_secret(&self) -> bool {
        self.verifier.as_ref().is_some_and(Verifier::awaits_secret)
    }

    /// Whether admission reads `Head::url`, which may otherwise be left empty.
    pub fn signs_url(&self) -> bool {
        self.verifier.as_ref().is_some_and(Verifier::signs_url) || self.sender.handshakes.iter().any(|it| it.uses_url())
    }

    /// `None` unless they need keys that are fetched. It is the same for rules that need the same ones.
    pub fn key_source(&self) -> Option<[u8; 32]> {
        self.verifier.as_ref()?.published.as_ref().filter(|it| !it.is_in_token()).map(|it| it.identity)
    }

    /// Until this is called, a request that needs fetched keys is refused for the lack of them.
    pub fn use_keys(&mut self, store: Arc<dyn KeyStore>) {
        if let Some(published) = self.verifier.as_mut().and_then(|verifier| verifier.published.as_mut()) {
            published.store = Some(store);
        }
    }

    pub(crate) fn reading(&self) -> Reading<'_> {
        Reading::of(&self.plan.summary, self.max_body_size)
    }
}

fn check_texts(spec: &TriggerSpec) -> Result<(), InvalidField> {
    check_count("tags", spec.tags.len(), MAX_TAGS)?;
    check_line("label", &spec.label)?;
    spec.tags.iter().try_for_each(|tag| check_line("tags", tag))?;
    check_length("sample_payload", &spec.sample_payload, MAX_SAMPLE_BYTES)?;
    if !spec.sample_payload.is_empty() {
        json::check(&spec.sample_payload).map_err(|_| InvalidField::new("sample_payload", "is not valid JSON"))?;
    }
    check_length("description", &spec.description, MAX_DESCRIPTION_BYTES)
}

fn max_body_size(spec: &TriggerSpec, profile: &SenderProfile) -> Result<usize, InvalidField> {
    let field = if spec.max_body_size.is_some() { "max_body_size" } else { "sender.max_body_size" };
    match spec.max_body_size.or(profile.max_body_size).map_or(MIB, |size| size as usize) {
        size @ 1..=MAX_BODY_SIZE => Ok(size),
        _ => Err(InvalidField::new(field, format!("must be from 1B to {}", format_size(MAX_BODY_SIZE)))),
    }
}

fn dedupe_window(spec: &TriggerSpec, profile: &SenderProfile) -> Result<Option<Duration>, InvalidField> {
    let window = |field, value| duration_within(field, value, MILLISECOND..=days(90));
    let dedupe = spec.dedupe.clone().unwrap_or_default();
    let given = window("dedupe.window", dedupe.window)?.or(window("sender.dedupe_window", profile.dedupe_window)?);
    Ok((!dedupe.off).then(|| given.unwrap_or(days(1))))
}

fn methods(names: &[String]) -> Result<Vec<Method>, InvalidField> {
    let spells = |name: &String, method: &Method| name.eq_ignore_ascii_case(method.as_str());
    if let Some(name) = names.iter().find(|name| !METHODS.iter().any(|method| spells(name, method))) {
        let problem =
            format!("`{}` is not one of {}", shorten(name, 20), METHODS.each_ref().map(Method::as_str).join(", "));
        return Err(InvalidField::new("methods", problem));
    }
    let named: Vec<_> = METHODS.into_iter().filter(|method| names.iter().any(|name| spells(name, method))).collect();
    Ok(if named.is_empty() { vec![Method::POST] } else { named })
}

fn fixed_reply(respond: Option<&Respond>) -> Result<Option<Reply>, InvalidField> {
    let fixed = respond.filter(|it| it.status.is_some() || it.body.is_some() || !it.headers.is_empty());
    fixed.map(|it| Reply::fixed(it.status, &it.headers, it.body())).transpose().map_err(|it| it.within("respond"))
}

fn wait(respond: Option<&Respond>) -> Result<Option<Duration>, InvalidField> {
    let wait = duration_within("respond.wait", respond.and_then(|it| it.wait), MILLISECOND..=300 * SECOND)?;
    if wait.is_some() && fixed_reply(respond)?.is_some() {
        return Err(InvalidField::new("respond.wait", "sends the executor's reply, so it cannot go with a fixed one"));
    }
    Ok(wait)
}

fn awaited_route(respond: Option<&Respond>, routes: &Routes) -> Result<Option<RouteSerial>, InvalidField> {
    let Some(Respond { route, wait, .. }) = respond.filter(|it| !it.route.is_empty()) else { return Ok(None) };
    let problem = match routes.by_name(route) {
        Some(route) if wait.is_some() => return Ok(Some(route.serial)),
        Some(_) => "has no use without `respond.wait`".into(),
        None => format!("the trigger has no route `{}`", shorten(route, 63)),
    };
    Err(InvalidField::new("respond.route", problem))
}
