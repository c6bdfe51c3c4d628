//! Who changed what, and when.

use hookrun_client::api::ListAuditEntriesRequest;
use maud::html;

use crate::{problem::Answer, ui::*, visit::Visit};

pub async fn list(visit: &Visit) -> Answer {
    let request =
        ListAuditEntriesRequest { parent: visit.parent(), page_size: 0, page_token: visit.params.get("page").into() };
    let page = visit.client.access().list_audit_entries(request).await?.into_inner();
    let own = format!("{}/", visit.parent());
    let rows = html! {
        @for entry in &page.entries {
            tr {
                td {
                    span.strong { (entry.action) } " "
                    span.id { (entry.resource.strip_prefix(&own).or(entry.resource.strip_prefix("namespaces/")).unwrap_or_default()) }
                    div.dim { (entry.detail) }
                }
                td { div.clip { @if entry.key_id.is_empty() { "hookrun init" } (entry.key_label) } div.id.dim.wide { (entry.key_id) } }
                td.wide { (entry.client_address) }
                td.number { (moment(entry.time)) }
            }
        }
    };
    let body = html! {
        (heading("Audit log", "Who changed what, newest first.", html! {}))
        @if page.entries.is_empty() {
            (empty("Nothing has been changed yet", html! { p { "Changes to triggers, runs and keys appear here." } }))
        } @else {
            (table("Audit log", &["Change", "Key", "From.wide", "When.number"], rows))
        }
        (pager(visit, &[], &page.next_page_token))
    };
    Page::new("Audit log", "audit", body).show(visit)
}
