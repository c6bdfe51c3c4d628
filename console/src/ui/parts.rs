//! Small pieces that several pages share.

use hookrun_client::api::Run;
use hookrun_core::{
    keyword::Keyword,
    names::{namespace_of, run_name, short_name},
    routes::telling_name,
    wait,
};
use maud::{Markup, html};

use super::{grouped, moment};
use crate::visit::Visit;

pub fn heading(title: &str, about: &str, tools: Markup) -> Markup {
    html! { div.heading { div { h1 { (title) } p.dim { (about) } } div.tools { (tools) } } }
}

pub fn empty(title: &str, advice: Markup) -> Markup {
    html! { div.empty { h2 { (title) } (advice) } }
}

/// Its colour comes from its word.
pub fn badge(word: &str) -> Markup {
    html! { span.badge data-word=(word) { (word) } }
}

/// A zero is dimmed, so that the others stand out.
pub fn figure(count: u64) -> Markup {
    html! { span.dim[count == 0] { (grouped(count)) } }
}

pub fn alarming(count: u64, href: &str) -> Markup {
    html! { @if count > 0 { a.bad href=(href) { (grouped(count)) } } @else { (figure(0)) } }
}

/// `columns` are headings, each followed by any classes after a dot: `number` aligns right, and `wide` hides on phones.
pub fn table(label: &str, columns: &[&str], rows: Markup) -> Markup {
    html! {
        div.table role="region" aria-label=(label) tabindex="0" {
            table {
                thead { tr {
                    @for (title, classes) in columns.iter().map(|it| it.split_once('.').unwrap_or((it, ""))) {
                        th scope="col" class=(classes.replace('.', " ")) { (title) }
                    }
                } }
                tbody { (rows) }
            }
        }
    }
}

/// The script keeps what is inside up to date.
pub fn live(id: &str, content: Markup) -> Markup {
    live_from("", id, content)
}

/// The same, from another address than the page's own. All regions of a page share it.
pub fn live_from(source: &str, id: &str, content: Markup) -> Markup {
    html! { div id=(id) data-live=(source) { (content) } }
}

pub fn live_switch() -> Markup {
    html! { button.live type="button" aria-pressed="true" title="Pause or resume the updates" { "Live" } }
}

/// `kept` names the query's fields that every page shares.
pub fn pager(visit: &Visit, kept: &[&str], next_token: &str) -> Markup {
    html! {
        @if visit.params.has("page") || !next_token.is_empty() {
            nav.pager aria-label="Pages" {
                @if visit.params.has("page") { a.button href={ "?" (visit.params.query(kept, &[])) } { "First page" } }
                @if !next_token.is_empty() {
                    a.button rel="next" href={ "?" (visit.params.query(kept, &[("page", next_token)])) } { "Next page" }
                }
            }
        }
    }
}

pub fn copyable(id: &str, text: &str, label: &str) -> Markup {
    html! { div.copyable { code id=(id) { (text) } button type="button" data-copy=(text) aria-label=(label) { "Copy" } } }
}

/// The holders of callbacks have no page.
pub fn trigger_link(visit: &Visit, name: &str) -> Markup {
    html! {
        @if visit.spans_namespaces() { span.dim { (namespace_of(name)) " / " } }
        @if short_name(name).starts_with('_') { span.dim { "callbacks" } } @else { a href={ "/" (name) } { (short_name(name)) } }
    }
}

/// The rest of an id is its trigger.
pub fn run_link(name: &str) -> Markup {
    html! { a.id href={ "/" (name) } title=(short_name(name)) { (short_name(name).get(..20).unwrap_or_default()) } }
}

pub fn run_table(visit: &Visit, runs: &[Run]) -> Markup {
    let rows = html! {
        @for run in runs {
            tr {
                td { (run_link(&run.name)) @if let Some(route) = telling_name(&run.route) { " " span.tag { (route) } } @if run.test { " " span.tag { "test" } } div.phone.dim { (short_name(&run.trigger)) } }
                td { (badge(&run.state().keyword())) (state_note(run)) }
                td.wide { (trigger_link(visit, &run.trigger)) }
                td.wide.clip { (run.event_type) }
                td.wide.clip.id { (run.delivery_id) }
                td.wide.number { (figure(run.attempt.into())) }
                td.number { (moment(run.create_time)) }
            }
        }
    };
    table(
        "Runs",
        &[
            "Run",
            "State",
            "Trigger.wide",
            "Event type.wide",
            "Delivery id.wide",
            "Attempts.wide.number",
            "Received.number",
        ],
        rows,
    )
}

/// What it waits for, or the run that it was folded into.
fn state_note(run: &Run) -> Markup {
    html! {
        @if let Some(cause) = wait::cause(run.wait_reason()) {
            div.dim { "waits for " (cause) @if run.due_time.is_some() { ", due " (moment(run.due_time)) } }
        } @else if !run.grouped_into.is_empty() {
            div.dim { "into " (run_link(&run_name(namespace_of(&run.name), &run.grouped_into))) }
        }
    }
}

/// Pairs of a term and its value. Those without a value are left out.
pub fn facts<'a>(pairs: impl IntoIterator<Item = (&'a str, Markup)>) -> Markup {
    html! { dl { @for (term, value) in pairs { @if !value.0.is_empty() { dt { (term) } dd { (value) } } } } }
}

pub fn plain(text: &str) -> Markup {
    html! { (text) }
}

/// Text with its line breaks, in a box that scrolls.
pub fn block(label: &str, text: &str) -> Markup {
    html! { pre role="region" aria-label=(label) tabindex="0" { (text) } }
}
