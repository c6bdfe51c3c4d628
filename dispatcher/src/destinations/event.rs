//! What a destination's request is made from.

use bytes::Bytes;
use hookrun_core::delivery::{Content, Summary};
use hookrun_outbound::Material;
use hookrun_proto::v1::{HttpRequest, OutputFormat, Run};
use hookrun_reference::{Source, Template};
use hookrun_store::{LeaseToken, StoredRun};

use crate::{
    Dispatcher,
    api::ApiError,
    output::{of_leased, render},
};

pub struct Event<'a> {
    pub run: Run,
    pub traceparent: &'a str,
    pub summary: &'a Summary,
    pub content: &'a Content,
    pub output: Output<'a>,
}

pub enum Output<'a> {
    /// It is made only if it is sent.
    Of(&'a Dispatcher, LeaseToken, &'a StoredRun),
    Made(Bytes),
}

impl Material for Event<'_> {
    type Error = ApiError;

    fn run(&self) -> &Run {
        &self.run
    }

    fn received(&self) -> Option<&HttpRequest> {
        self.content.request.as_ref()
    }

    fn traceparent(&self) -> &str {
        self.traceparent
    }

    async fn body(&self) -> Result<Bytes, ApiError> {
        Ok(self.content.body.clone())
    }

    async fn output(&self) -> Result<Bytes, ApiError> {
        match &self.output {
            Output::Of(dispatcher, token, run) => {
                Ok(Box::pin(of_leased(dispatcher, *token, run, self.content)).await?.json)
            }
            Output::Made(output) => Ok(output.clone()),
        }
    }

    async fn fill(&self, template: &Template) -> Result<String, ApiError> {
        let mut read = Vec::new();
        for (source, format) in [(Source::Payload, OutputFormat::Payload), (Source::Merged, OutputFormat::Merged)] {
            if template.sources().any(|wanted| *wanted == source) {
                read.push((source, render(self.summary, self.content, format).await?));
            }
        }
        Ok(template.fill(|wanted| read.iter().find(|(source, _)| source == wanted).map(|(_, json)| &json[..]))?)
    }
}
