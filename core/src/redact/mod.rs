//! Keeps credentials out of what is stored and shown: a request's head, its body, and the texts that quote them.

mod body;
mod head;
mod search;

use std::{borrow::Cow, sync::LazyLock};

use hookrun_proto::v1::TriggerSpec;
use prost::Message;
use regex::bytes::Regex;

use self::search::Search;
pub use crate::sensitive::{REDACTED, is_credential_header};
use crate::{
    InvalidField, json, mask,
    names::API_KEY_PREFIX,
    path,
    sender::{Locator, Sender},
    trigger::Trigger,
    verify::{Check, Verifier, key_text},
};

/// A shorter secret turns up by chance inside other values, so it counts only as a whole value.
const MIN_EMBEDDED_SECRET_BYTES: usize = 8;
/// A body is changed only for a secret that cannot be in it by chance.
const MIN_MASKED_SECRET_BYTES: usize = 16;

/// What must not be stored or shown.
pub(crate) struct Confidential {
    values: Vec<String>,
    /// Those of them that are masked in a body.
    in_body: Search,
    /// Those that are looked for inside a header or a parameter.
    in_head: Search,
    path: Option<(String, Search)>,
    token_places: Vec<Locator>,
    signature_places: Vec<Locator>,
    /// Where the sender names its events. No proxy echoes a path there.
    label_places: Vec<Locator>,
}

impl Confidential {
    pub fn of(trigger: &Trigger, verifier: Option<&Verifier>, sender: &Sender) -> Self {
        let mut values: Vec<_> = trigger.urls.iter().chain(&trigger.verify_token).map(|it| it.value.clone()).collect();
        let (mut token_places, mut signature_places) = (Vec::new(), Vec::new());
        if let Some(verifier) = verifier {
            values.extend(trigger.secrets.iter().flat_map(|secret| forms_of(&secret.value, verifier)));
            match &verifier.check {
                Check::Token(check) => token_places.clone_from(&check.places),
                Check::Signature(check) => signature_places.clone_from(&check.places),
                Check::Jwt(check) if !check.is_payload => token_places.clone_from(&check.places),
                Check::Jwt(_) | Check::Script(_) => {}
            }
        }
        let mut values: Vec<_> = values.iter().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()).collect();
        // Where one holds another, all of the longer must go.
        values.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        values.dedup();
        let path = Some(path::normalize(&trigger.spec.path)).filter(|path| !path.is_empty());
        Self {
            in_body: Search::new(values.iter().filter(|value| value.len() >= MIN_MASKED_SECRET_BYTES)),
            label_places: path.map(|_| sender.labels().cloned().collect()).unwrap_or_default(),
            in_head: Search::new(values.iter().filter(|value| value.len() >= MIN_EMBEDDED_SECRET_BYTES)),
            path: path.map(|path| (path.into(), Search::new([&path.into()].into_iter()))),
            values,
            token_places,
            signature_places,
        }
    }

    pub fn has_token_in_body(&self) -> bool {
        self.token_places.iter().any(Locator::is_in_body)
    }

    /// For a message or a label that quotes from a request.
    pub fn scrub<'t>(&self, text: impl Into<Cow<'t, str>>) -> Cow<'t, str> {
        let mut text = self.in_body.mask_text(text.into());
        for value in &self.values {
            if value.len() >= MIN_EMBEDDED_SECRET_BYTES && text.contains(value) {
                text = text.replace(value, REDACTED).into();
            } else if self.has_token_in_body() {
                let quoted = json::quote(value);
                text =
                    if text == *value { REDACTED.into() } else { text.replace(&quoted, &json::quote(REDACTED)).into() };
            }
        }
        text
    }
}

/// Each text that gives a secret away. A public key has none.
fn forms_of(secret: &str, verifier: &Verifier) -> Vec<String> {
    if verifier.is_public(secret) {
        return Vec::new();
    }
    let mut forms = vec![secret.into(), key_text(&verifier.scheme, secret).into()];
    if let Check::Token(check) = &verifier.check {
        forms.extend(check.other_forms(secret));
    }
    forms
}

/// Viewers read the settings. Give it only a secret that the caller has sent, or its answer would confirm a guess.
pub(crate) fn refuse_in_settings(
    spec: &TriggerSpec,
    secret: &str,
    verifier: Option<&Verifier>,
) -> Result<(), InvalidField> {
    let Secrets(search) = Secrets::new(verifier.map_or_else(|| vec![secret.into()], |it| forms_of(secret, it)));
    // One look at all of them is far quicker than finding out which has it.
    if !search.shows_in(&spec.encode_to_vec()) {
        return Ok(());
    }
    let problem = "holds the trigger's secret, and settings are not kept secret; a script can read it as `secret`";
    mask::find_setting(spec, &|text| search.shows_in(text)).map_or(Ok(()), |it| Err(InvalidField::new(it, problem)))
}

/// For what an executor reports, which anyone who may see runs can read: without API keys and generated URLs.
pub fn without_own_credentials(text: &[u8]) -> Cow<'_, [u8]> {
    static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            format!(r"(?-u){API_KEY_PREFIX}[A-Za-z0-9]{{32,}}|((?:hooks|callbacks)(?:\\?/|%2[fF]))[a-z2-7]{{48,}}");
        Regex::new(&pattern).expect("a valid pattern")
    });
    match CREDENTIAL.is_match(text) {
        true => CREDENTIAL.replace_all(text, format!("${{1}}{REDACTED}").as_bytes()),
        false => text.into(),
    }
}

/// Masks an executor's own secrets in the text of its errors.
pub struct Secrets(Search);

impl Secrets {
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let mut values: Vec<_> = values.into_iter().map(|value| value.trim().to_owned()).collect();
        values.retain(|value| value.len() >= MIN_EMBEDDED_SECRET_BYTES);
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        Self(Search::new(values.iter()))
    }

    /// Those of the variables whose names say that they hold a credential.
    pub fn of_variables(variables: impl Iterator<Item = (String, String)>) -> impl Iterator<Item = String> {
        let values = variables.map(|(name, value)| (name.to_ascii_lowercase().replace('_', "-"), value));
        values.filter_map(|(name, value)| match is_credential_header(&name) || name.ends_with("-key") {
            true => Some(value),
            false => url::Url::parse(&value).ok()?.password().map(Into::into),
        })
    }

    /// A text that is to be cut must be given with this many bytes more, or part of a secret could be left.
    pub fn margin(&self) -> usize {
        self.0.longest()
    }

    /// The first `most` bytes, masked.
    pub fn mask_start(&self, text: &[u8], most: usize) -> Vec<u8> {
        self.0.mask_within(text, 0..most.min(text.len()))
    }

    /// The last `most` bytes, masked.
    pub fn mask_end(&self, text: &[u8], most: usize) -> Vec<u8> {
        self.0.mask_within(text, text.len().saturating_sub(most)..text.len())
    }
}
