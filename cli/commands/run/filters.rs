//! The options that choose runs, and the paging that fetches them.

use anyhow::Result;
use clap::Args;
use hookrun_client::{
    Client,
    api::{ListRunsRequest, Run, RunFilter, RunSearch, RunState},
};
use hookrun_core::{
    keyword::Keyword,
    time::{parse_moment, timestamp},
};
use hookrun_service::now_ms;

use crate::connection::reply;

#[derive(Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// Only this trigger's runs
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    trigger: Option<String>,
    /// Only the runs of routes with this name
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    route: Option<String>,
    /// Only the runs of routes that have this queue, or @destinations
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    queue: Option<String>,
    /// queued, running, retrying, suspended, succeeded, failed, cancelled, filtered or grouped
    #[arg(long, value_parser = RunState::from_keyword)]
    pub state: Option<RunState>,
    /// Only this kind of event, as its sender names it
    #[arg(long, value_name = "TYPE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    event_type: Option<String>,
    /// Stored at this time or later: 2026-05-14T10:00:00Z, or 6h for that long ago. For when a readmitted request arrived, use --where with receivedAt
    #[arg(long, value_parser = moment, value_name = "TIME")]
    since: Option<u64>,
    /// Stored before this time
    #[arg(long, value_parser = moment, value_name = "TIME")]
    until: Option<u64>,
    /// Only where this CEL is true. It has payload, headers, query, path, eventType, receivedAt, orderKey, error and attempt
    #[arg(long = "where", value_name = "CEL", allow_hyphen_values = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    condition: Option<String>,
    /// Only if the body has exactly this text
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    text: Option<String>,
    /// Every run that matches. For `list`, not just the newest 50
    #[arg(long)]
    pub all: bool,
}

/// Never zero, which would read as not set.
pub fn moment(text: &str) -> Result<u64, String> {
    parse_moment(text, now_ms()).map(|unix_ms| unix_ms.max(1))
}

impl Filters {
    /// Whether they ask for more than a list can tell.
    pub fn need_search(&self) -> bool {
        self.condition.is_some() || self.text.is_some()
    }

    pub fn search(&self) -> RunSearch {
        let filter = RunFilter {
            trigger: self.trigger.clone().unwrap_or_default(),
            route: self.route.clone().unwrap_or_default(),
            queue: self.queue.clone().unwrap_or_default(),
            state: self.state.map_or(0, Into::into),
            event_type: self.event_type.clone().unwrap_or_default(),
            start_time: self.since.and_then(timestamp),
            end_time: self.until.and_then(timestamp),
        };
        let (condition, text) = (self.condition.clone().unwrap_or_default(), self.text.clone().unwrap_or_default());
        RunSearch { filter: Some(filter), r#where: condition, text: text.into(), ..Default::default() }
    }

    /// Gives `take` the newest `most` runs, newest first, and says whether there may be more.
    pub async fn each(
        &self,
        client: &Client,
        parent: String,
        most: usize,
        mut take: impl FnMut(Run) -> Result<()>,
    ) -> Result<bool> {
        let ask = |page_token, wanted: usize| {
            let (parent, filter, page_size) =
                (parent.clone(), self.search().filter, wanted.try_into().unwrap_or(i32::MAX));
            let (mut runs, request) = (client.runs(), ListRunsRequest { parent, filter, page_size, page_token });
            // In a task, so that the server reads the next page while this one is dealt with.
            tokio::spawn(async move { runs.list_runs(request).await })
        };
        let (mut next, mut wanted, mut has_more) = (Some(ask(String::new(), most)), most, false);
        while let Some(asked) = next {
            let page = reply(asked.await?)?;
            (wanted, has_more) = (wanted - page.runs.len(), !page.next_page_token.is_empty());
            next = (wanted > 0 && has_more).then(|| ask(page.next_page_token, wanted));
            page.runs.into_iter().try_for_each(&mut take)?;
        }
        Ok(has_more)
    }
}
