//! Text with references to a run's values, such as `{{record.email}}`.

mod json;
mod landing;
mod syntax;

use url::Url;

use self::syntax::Piece;
pub use self::{
    landing::Landing,
    syntax::{Source, path_step},
};

/// A reference is mistyped, or its value is missing or cannot stand where it would land.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ReferenceError(pub String);

/// Text in which each reference stands for a value of a run, escaped for where it lands.
///
/// | Reference | Value |
/// |---|---|
/// | `{{ 1.data.amount }}`, `{{record.email}}` | In the payload |
/// | `{webhook.price}` | In the merged form |
/// | `{{ResponseBinding.Pay.body.status}}` | In the payload of the callback named `Pay` |
/// | `{{ResponseBinding.Pay.headers['x-event-id']}}` | One of its headers |
#[derive(Debug, Clone)]
pub struct Template {
    pieces: Vec<Piece>,
    landing: Landing,
}

impl Template {
    pub fn new(text: &str, landing: Landing) -> Result<Self, ReferenceError> {
        let template = Self { pieces: syntax::parse(text).map_err(ReferenceError)?, landing };
        if landing == Landing::Json {
            template.render(|_| Some("null"))?;
        }
        Ok(template)
    }

    /// An HTTP or HTTPS URL whose origin no value can change, and its part before the first reference.
    pub fn http_url(text: &str) -> Result<(Self, Url), ReferenceError> {
        let template = Self::new(text, Landing::Url)?;
        let fixed = template.before_references();
        let is_past_host = |fixed: &str| {
            let rest = fixed.split_once("://").map_or("", |(_, rest)| rest);
            rest.trim_start_matches(['/', '\\', '\t', '\r', '\n']).contains(['/', '?'])
        };
        if !fixed.is_none_or(is_past_host) {
            let problem = "a reference can stand only after the URL's host, which a sender must not choose";
            return Err(ReferenceError(problem.into()));
        }
        match Url::parse(fixed.unwrap_or(text)) {
            Ok(start) if ["http", "https"].contains(&start.scheme()) => Ok((template, start)),
            _ => Err(ReferenceError("expected a URL like https://example.com/webhooks".into())),
        }
    }

    /// The text before the first reference, if there is one.
    pub fn before_references(&self) -> Option<&str> {
        match &self.pieces[..] {
            [Piece::Text(text), _, ..] => Some(text),
            _ => None,
        }
    }

    /// For a payload that you have at hand. References to anything else are missing.
    pub fn fill_from_payload(&self, json: &str) -> Result<String, ReferenceError> {
        self.render(|reference| json::find(json, &reference.path).filter(|_| reference.source == Source::Payload))
    }

    /// What its references read, with repeats.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.references().map(|reference| &reference.source)
    }

    /// Its references as they were written, which is how errors quote them.
    pub fn written(&self) -> impl Iterator<Item = &str> {
        self.references().map(|reference| &reference.written[..])
    }

    fn references(&self) -> impl Iterator<Item = &syntax::Reference> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Reference(reference) => Some(reference),
            Piece::Text(_) => None,
        })
    }

    /// `json_of` gives each of its [`sources`](Self::sources) that there is.
    pub fn fill<'a>(&self, json_of: impl Fn(&Source) -> Option<&'a [u8]>) -> Result<String, ReferenceError> {
        self.render(|reference| json::find(str::from_utf8(json_of(&reference.source)?).ok()?, &reference.path))
    }

    fn render<'a>(&self, value_of: impl Fn(&syntax::Reference) -> Option<&'a str>) -> Result<String, ReferenceError> {
        let mut filled = String::new();
        for piece in &self.pieces {
            match piece {
                Piece::Text(text) => filled += text,
                Piece::Reference(reference) => {
                    let escaped =
                        value_of(reference).ok_or("is missing").and_then(|value| self.landing.escape(value, &filled));
                    filled += &escaped
                        .map_err(|problem| ReferenceError(format!("the value of {} {problem}", reference.written)))?;
                }
            }
        }
        if self.landing == Landing::Json && serde_json::from_str::<serde::de::IgnoredAny>(&filled).is_err() {
            return Err(ReferenceError("the template is not JSON".into()));
        }
        Ok(filled)
    }
}

#[cfg(test)]
mod tests;
