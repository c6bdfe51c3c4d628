//! What a trigger knows of its sender, from a preset or from a profile of its own.

mod catalog;
mod condition;
mod content;
mod echo;
mod guide;
mod guide_to_keys;
mod handshake;
mod locator;
mod needs;
mod template;
mod unwrap;

use std::{
    slice,
    sync::{Arc, OnceLock},
    time::Duration,
};

use hookrun_proto::v1::{self as api, SenderProfile, sender::Kind};
use prost::Message;

use self::echo::EchoedHeaders;
pub(crate) use self::{
    catalog::names,
    condition::Condition,
    content::SameContent,
    handshake::{Handshake, Own, Proof, is_word},
    locator::{Finder, Locator, Place, text_at},
    template::Template,
    unwrap::unwrap,
};
pub use self::{
    catalog::{BuiltIn, presets},
    needs::settings_of,
};
use crate::{
    InvalidField,
    json::Path,
    limits::{check_count, check_length, known_value},
    reply::Reply,
    time::{days, duration_within},
    units::{KIB, format_size},
};

const DEFAULT_DELIVERY_ID: [&str; 3] = ["X-Webhook-Delivery-Id", "X-GitHub-Delivery", "Idempotency-Key"];
const MAX_PROFILE_BYTES: usize = 16 * KIB;
const MAX_HANDSHAKES: usize = 8;

type Compiled = Result<Arc<Sender>, InvalidField>;

/// For a service, the preset that it uses.
pub(crate) fn preset_name(sender: &api::Sender) -> Option<String> {
    let Some(Kind::Preset(name)) = &sender.kind else { return None };
    Some(BuiltIn::find(name).map_or(name.as_str(), |it| it.preset).to_ascii_lowercase())
}

/// `sender: none`, which removes a trigger's sender.
pub(crate) fn is_none(sender: &api::Sender) -> bool {
    preset_name(sender).is_some_and(|name| name == "none")
}

pub(crate) fn profile(sender: &api::Sender) -> Result<&SenderProfile, InvalidField> {
    let problem = match &sender.kind {
        Some(Kind::Profile(profile)) if profile.encoded_len() <= MAX_PROFILE_BYTES => return Ok(profile),
        Some(Kind::Profile(_)) => format!("must be at most {}", format_size(MAX_PROFILE_BYTES)),
        Some(Kind::Preset(name)) => match BuiltIn::named(name) {
            Ok(built_in) => return Ok(&built_in.profile),
            Err(problem) => problem,
        },
        None => "needs a preset or a profile".into(),
    };
    Err(InvalidField::new("sender", problem))
}

/// Triggers with the same preset, or with no sender, share one.
pub(crate) fn compiled(sender: Option<&api::Sender>) -> Compiled {
    static OF_NONE: OnceLock<Compiled> = OnceLock::new();
    let compile = || {
        Sender::compile(sender.map_or(Ok(&SenderProfile::default()), profile)?)
            .map(Arc::new)
            .map_err(|invalid| invalid.within("sender"))
    };
    let shared = match sender.map(|sender| &sender.kind) {
        Some(Some(Kind::Preset(name))) => BuiltIn::find(name).map(|built_in| &built_in.compiled),
        Some(_) => None,
        None => Some(&OF_NONE),
    };
    shared.map_or_else(compile, |shared| shared.get_or_init(compile).clone())
}

/// How long a sender goes on using a secret that has been replaced.
pub(crate) fn secret_overlap(sender: Option<&api::Sender>) -> Duration {
    sender.and_then(|sender| overlap_of(profile(sender).ok()?).ok()).unwrap_or_default()
}

fn overlap_of(profile: &SenderProfile) -> Result<Duration, InvalidField> {
    Ok(duration_within("secret_overlap", profile.secret_overlap, Duration::ZERO..=days(90))?.unwrap_or_default())
}

/// A profile, checked. Its scheme is the verifier's business.
pub(crate) struct Sender {
    pub payload_field: String,
    pub parse: api::ParseMode,
    pub charsets_field: String,
    pub batch: Option<Path>,
    pub unwrap: Vec<String>,
    pub delivery_id: Vec<Locator>,
    pub delivery_id_scope: Vec<Locator>,
    pub same_content: Option<SameContent>,
    pub event_type: Vec<Locator>,
    pub handshakes: Vec<Handshake>,
    pub success: Reply,
    pub echoed_headers: EchoedHeaders,
    pub special_replies: Vec<(Condition, Reply)>,
    pub empty_unauthorized: bool,
    pub needs_429: bool,
}

impl Sender {
    /// The error names a field of the profile.
    pub fn compile(profile: &SenderProfile) -> Result<Self, InvalidField> {
        check_length("payload_field", &profile.payload_field, 60)?;
        check_length("charsets_field", &profile.charsets_field, 60)?;
        overlap_of(profile)?;
        unwrap::check(&profile.unwrap)?;
        check_count("handshakes", profile.handshakes.len(), MAX_HANDSHAKES)?;
        let batch = Path::parse_setting("batch", &profile.batch)?;
        let locators = |field, texts: &[String]| Locator::parse_all(field, texts, batch.as_ref());
        let handshakes = profile.handshakes.iter().map(|handshake| Handshake::compile(handshake, batch.as_ref()));
        let fixed = |reply: &api::SenderReply| Reply::fixed(reply.status, &reply.headers, &reply.body);
        let success = profile.success.as_ref().map(fixed);
        check_count("special_replies", profile.special_replies.len(), MAX_HANDSHAKES)?;
        let special_replies = profile.special_replies.iter().map(|it| {
            let condition = Condition::compile("when", &it.when, slice::from_ref(&it.equals), batch.as_ref())?;
            Ok((condition, fixed(&it.reply.clone().unwrap_or_default()).map_err(|invalid| invalid.within("reply"))?))
        });
        let same_content = profile.same_content.as_ref().map(|it| SameContent::compile(it, batch.as_ref()));
        Ok(Self {
            payload_field: profile.payload_field.clone(),
            parse: known_value("parse", profile.parse)?,
            charsets_field: profile.charsets_field.clone(),
            delivery_id: match profile.delivery_id.is_empty() {
                true => locators("delivery_id", &DEFAULT_DELIVERY_ID.map(String::from))?,
                false => locators("delivery_id", &profile.delivery_id)?,
            },
            delivery_id_scope: locators("delivery_id_scope", &profile.delivery_id_scope)?,
            same_content: same_content.transpose().map_err(|invalid| invalid.within("same_content"))?,
            special_replies: special_replies
                .collect::<Result<_, InvalidField>>()
                .map_err(|it| it.within("special_replies"))?,
            event_type: locators("event_type", &profile.event_type)?,
            handshakes: handshakes.collect::<Result<_, _>>().map_err(|invalid| invalid.within("handshakes"))?,
            success: success.transpose().map_err(|invalid| invalid.within("success"))?.unwrap_or_else(Reply::received),
            echoed_headers: EchoedHeaders::compile(&profile.echo_headers)?,
            empty_unauthorized: profile.empty_unauthorized,
            needs_429: profile.needs_429,
            unwrap: profile.unwrap.clone(),
            batch,
        })
    }

    /// Whether its payload is the claims of the token at this place, and nothing else.
    pub fn unwraps_token_at(&self, place: &Locator) -> bool {
        matches!(place.place, Place::Json(_)) && self.unwrap.first() == Some(&format!("{}|jwt", place.name))
    }

    /// Where it names its events.
    pub fn labels(&self) -> impl Iterator<Item = &Locator> {
        self.delivery_id.iter().chain(&self.delivery_id_scope).chain(&self.event_type)
    }
}
