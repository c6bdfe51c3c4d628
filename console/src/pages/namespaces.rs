//! The namespaces to choose from, with their quotas.

use hookrun_client::api::ListNamespacesRequest;
use hookrun_core::names::short_name;
use maud::html;

use crate::{problem::Answer, ui::*, visit::Visit};

pub async fn list(visit: &Visit) -> Answer {
    let request = ListNamespacesRequest { page_size: 0, page_token: visit.params.get("page").into() };
    let page = visit.client.access().list_namespaces(request).await?.into_inner();
    let of =
        |used: String, most: Option<String>| html! { (used) @if let Some(most) = most { span.dim { " of " (most) } } };
    let count = |count: u32| grouped(count.into());
    let rows = html! {
        @for namespace in &page.namespaces {
            @let (quota, usage) = (namespace.quota.unwrap_or_default(), namespace.usage.unwrap_or_default());
            tr {
                td { a.strong href={ "/" (namespace.name) "/triggers" } { (short_name(&namespace.name)) } div.dim.clip { (namespace.label) } }
                td.number { (of(count(usage.live_triggers), quota.max_live_triggers.map(count))) }
                td.number.wide { (of(count(usage.triggers), quota.max_triggers.map(count))) }
                td.number { (of(size(usage.stored_bytes), quota.max_stored_bytes.map(size))) }
                td.number.wide { (of(size(usage.archived_bytes), quota.max_archived_bytes.map(size))) }
            }
        }
    };
    let body = html! {
        (heading("Namespaces", "Each has its own triggers, runs and keys.", html! { a.button href="/namespaces/-/triggers" { "See all at once" } }))
        (table("Namespaces", &["Namespace", "Live triggers.number", "All triggers.number.wide", "Stored.number", "Archived.number.wide"], rows))
        (pager(visit, &[], &page.next_page_token))
    };
    Page::new("Namespaces", "", body).show(visit)
}
