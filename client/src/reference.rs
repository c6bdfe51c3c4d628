//! Fetches what a template's references read.

use std::collections::HashMap;

use bytes::Bytes;
use hookrun_reference::{ReferenceError, Source, Template};

use crate::{
    Client, Error, Job,
    api::{GetCallbackRequest, GetRunRequest, OutputFormat, RunPart},
    resume::callback_json,
};

impl From<ReferenceError> for Error {
    fn from(ReferenceError(problem): ReferenceError) -> Self {
        Self::Reference(problem)
    }
}

impl Job {
    /// Fails with [`Error::Reference`] if a value is missing or cannot stand where it would land.
    ///
    /// ```
    /// use hookrun_client::{Job, Landing, Template};
    ///
    /// async fn order_url(job: &Job) -> Result<String, hookrun_client::Error> {
    ///     job.fill(&Template::new("https://erp.example/orders/{{record.id}}", Landing::Url)?).await
    /// }
    /// ```
    pub async fn fill(&self, template: &Template) -> Result<String, Error> {
        let mut sources = HashMap::<_, Bytes>::new();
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
        Ok(template.fill(|source| Some(&sources.get(source)?[..]))?)
    }
}

impl Client {
    /// Like [`Job::fill`], for any run that is kept. `name` is the run's resource name.
    pub async fn fill(&self, name: &str, template: &Template) -> Result<String, Error> {
        let run = self.runs().get_run(GetRunRequest { name: name.into() }).await?.into_inner();
        let mut sources = HashMap::<_, Bytes>::new();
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
        Ok(template.fill(|source| Some(&sources.get(source)?[..]))?)
    }
}
