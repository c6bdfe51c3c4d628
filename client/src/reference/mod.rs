//! Text with references to a run's values, such as `{{record.email}}`.

mod json;
mod landing;
mod syntax;

use std::collections::HashMap;

use bytes::Bytes;

use self::syntax::{Piece, Source};
pub use self::{landing::Landing, syntax::path_step};
use crate::{
    Client, Error, Job,
    api::{GetCallbackRequest, GetRunRequest, OutputFormat, RunPart},
    resume::callback_json,
};

/// Text in which each reference stands for a value of a run, escaped for where it lands.
///
/// | Reference | Value |
/// |---|---|
/// | `{{ 1.data.amount }}`, `{{record.email}}` | In the payload |
/// | `{webhook.price}` | In the merged form |
/// | `{{ResponseBinding.Pay.body.status}}` | In the payload of the callback named `Pay` |
/// | `{{ResponseBinding.Pay.headers['x-event-id']}}` | One of its headers |
///
/// ```
/// use hookrun_client::{Job, Landing, Template};
///
/// async fn order_url(job: &Job) -> Result<String, hookrun_client::Error> {
///     job.fill(&Template::new("https://erp.example/orders/{{record.id}}", Landing::Url)?).await
/// }
/// ```
#[derive(Debug, Clone)]
pub struct Template {
    pieces: Vec<Piece>,
    landing: Landing,
}

impl Template {
    pub fn new(text: &str, landing: Landing) -> Result<Self, Error> {
        let template = Self { pieces: syntax::parse(text).map_err(Error::Reference)?, landing };
        if landing == Landing::Json {
            template.render(|_| Some("null"))?;
        }
        Ok(template)
    }

    /// The text before the first reference, if there is one.
    pub fn before_references(&self) -> Option<&str> {
        match &self.pieces[..] {
            [Piece::Text(text), _, ..] => Some(text),
            _ => None,
        }
    }

    /// For a payload that you have at hand. References to anything else are missing.
    pub fn fill_from_payload(&self, json: &str) -> Result<String, Error> {
        self.render(|reference| json::find(json, &reference.path).filter(|_| reference.source == Source::Payload))
    }

    fn sources(&self) -> impl Iterator<Item = &Source> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Reference(reference) => Some(&reference.source),
            Piece::Text(_) => None,
        })
    }

    fn fill(&self, sources: &HashMap<&Source, Bytes>) -> Result<String, Error> {
        self.render(|reference| json::find(str::from_utf8(sources.get(&reference.source)?).ok()?, &reference.path))
    }

    fn render<'a>(&self, value_of: impl Fn(&syntax::Reference) -> Option<&'a str>) -> Result<String, Error> {
        let mut filled = String::new();
        for piece in &self.pieces {
            match piece {
                Piece::Text(text) => filled += text,
                Piece::Reference(reference) => {
                    let escaped =
                        value_of(reference).ok_or("is missing").and_then(|value| self.landing.escape(value, &filled));
                    filled += &escaped
                        .map_err(|problem| Error::Reference(format!("the value of {} {problem}", reference.written)))?;
                }
            }
        }
        if self.landing == Landing::Json && serde_json::from_str::<serde::de::IgnoredAny>(&filled).is_err() {
            return Err(Error::Reference("the template is not JSON".into()));
        }
        Ok(filled)
    }
}

impl Job {
    /// Fails with [`Error::Reference`] if a value is missing or cannot stand where it would land.
    pub async fn fill(&self, template: &Template) -> Result<String, Error> {
        let mut sources = HashMap::new();
        for source in template.sources() {
            let json = match (source, self.run.output_format()) {
                _ if sources.contains_key(source) => continue,
                (Source::Payload, OutputFormat::Payload) | (Source::Merged, OutputFormat::Merged) => {
                    Some(self.output.clone())
                }
                (Source::Payload, _) => Some(self.read(RunPart::Payload).await?),
                (Source::Merged, _) => Some(self.read(RunPart::Merged).await?),
                (Source::Callback(name), _) => self.callback(name).map(|callback| callback_json(callback).into()),
            };
            sources.extend(json.map(|json| (source, json)));
        }
        template.fill(&sources)
    }
}

impl Client {
    /// Like [`Job::fill`], for any run that is kept. `name` is the run's resource name.
    pub async fn fill(&self, name: &str, template: &Template) -> Result<String, Error> {
        let run = self.runs().get_run(GetRunRequest { name: name.into() }).await?.into_inner();
        let mut sources = HashMap::new();
        for source in template.sources() {
            let json = match source {
                _ if sources.contains_key(source) => continue,
                Source::Payload => self.read_run(name, RunPart::Payload).await?,
                Source::Merged => self.read_run(name, RunPart::Merged).await?,
                Source::Callback(wanted) => {
                    let latest =
                        run.callbacks.iter().rfind(|it| it.spec.as_ref().is_some_and(|spec| spec.name == *wanted));
                    let Some(latest) = latest else { continue };
                    let callback =
                        self.callbacks().get_callback(GetCallbackRequest { name: latest.name.clone() }).await?;
                    callback_json(&self.with_payloads(callback.into_inner()).await?).into()
                }
            };
            sources.insert(source, json);
        }
        template.fill(&sources)
    }
}

#[cfg(test)]
mod tests;
