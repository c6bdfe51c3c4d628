//! Retries many runs: exactly those that the preview counted.

use std::collections::BTreeMap;

use hookrun_client::api::*;
use hookrun_core::{access::Right, keyword::Keyword, repairs, units::shorten};
use http::StatusCode;
use maud::html;

use super::runs::{FILTERS, filter};
use crate::{
    problem::{Answer, Problem},
    ui::*,
    visit::Visit,
};

const MAX_RUNS: usize = 5000;
const PAGE_SIZE: usize = 200;
/// A rare event type gives many empty pages.
const MAX_PAGES: usize = 100;

pub async fn preview(visit: &Visit) -> Answer {
    visit.require(Right::Administer)?;
    let mut filter = filter(visit)?;
    if !repairs::applies(RepairAction::Retry, filter.state()) {
        filter.set_state(RunState::Failed);
    }
    let state = filter.state().keyword();
    let mut request = ListRunsRequest {
        parent: visit.parent(),
        page_size: PAGE_SIZE as i32,
        filter: Some(filter),
        ..Default::default()
    };
    let (mut ids, mut groups) = (Vec::new(), BTreeMap::<String, (u64, String)>::new());
    for _ in 0..MAX_PAGES {
        let page = visit.client.runs().list_runs(request.clone()).await?.into_inner();
        for mut run in page.runs {
            groups.entry(run.trigger).or_insert_with(|| (0, run.failed_attempts.pop().unwrap_or_default().error)).0 +=
                1;
            ids.push(run.id);
        }
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() || ids.len() >= MAX_RUNS {
            break;
        }
    }
    ids.reverse();
    let back = format!("{}?{}", visit.href("runs"), visit.params.query(&FILTERS, &[]));
    let rows = html! {
        @for (trigger, (count, error)) in &groups {
            tr { td { (trigger_link(visit, trigger)) } td.number { (grouped(*count)) } td.id { (shorten(error, 200)) } }
        }
    };
    let body = html! {
        (heading("Retry in bulk", &format!("The {state} runs that match your filters get fresh attempts, oldest first."), html! {}))
        @if !request.page_token.is_empty() {
            p.notice.warn { "Older runs may match too. To retry all of them in their order, use " code { "hookrun run retry" } "." }
        }
        @if ids.is_empty() {
            (empty(&format!("No {state} run matches"), html! { a.button href=(back) { "Back to the executions" } }))
        } @else {
            (table("Runs to retry", &["Trigger", "Runs.number", "Latest error"], rows))
            (post(visit, &visit.href("retry"), html! {
                (hidden("ids", &ids.join(" ")))
                (hidden("state", &state))
                (hidden("trigger", visit.params.get("trigger")))
                div.tools { button.primary { "Retry " (counted(ids.len() as u64, "run")) } a.button href=(back) { "Cancel" } }
            }))
        }
    };
    Page::new("Retry in bulk", "runs", body).show(visit)
}

pub async fn perform(visit: &Visit) -> Answer {
    let (ids, state) = (visit.params.get("ids").split(' ').map(String::from).collect::<Vec<_>>(), filter(visit)?.state);
    let mut results = Vec::new();
    for ids in ids.chunks(PAGE_SIZE) {
        let request = RepairRunsRequest {
            parent: visit.parent(),
            run_ids: ids.into(),
            action: RepairAction::Retry.into(),
            state,
            ungroup: false,
        };
        results.extend(visit.client.runs().repair_runs(request).await?.into_inner().results);
    }
    let count = results.iter().filter(|result| result.reason.is_empty()).count();
    if let Some(refused) = results.iter().find(|result| !result.reason.is_empty()) {
        let message =
            format!("{count} of {} runs were queued again. Of the first that was not: {}.", ids.len(), refused.message);
        return Err(Problem::new(StatusCode::CONFLICT, message));
    }
    let query = visit.params.query(&["trigger"], &[("done", "retry-many"), ("count", &count.to_string())]);
    Ok(redirect(&format!("{}?{query}", visit.href("runs"))))
}
