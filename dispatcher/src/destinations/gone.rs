//! Pauses a route whose endpoint says that it is gone, as `PauseRoute` would.

use hookrun_core::rules::Rules;
use hookrun_proto::v1::AuditEntry;
use hookrun_service::now_ms;
use hookrun_store::{Put, PutTerms, Revision, Store};

use super::RouteKey;
use crate::api::ApiError;

/// It does nothing if the trigger has changed since `revision`, since that may have been the cure.
pub async fn pause(store: &Store, (id, serial): RouteKey, revision: Option<Revision>) -> Result<(), ApiError> {
    let Some(stored) = store.trigger_by_id(id).await?.filter(|it| Some(it.revision) == revision) else { return Ok(()) };
    let Some(route) = Rules::compile(&stored.trigger)?.routes.by_serial(serial).map(|it| it.name.clone()) else {
        return Ok(());
    };
    let mut trigger = stored.trigger.clone();
    trigger.roster.set_paused(&route, true);
    trigger.mark_changed("", now_ms())?;
    let entry = AuditEntry {
        key_label: "the dispatcher".into(),
        action: "PauseRoute".into(),
        resource: trigger.full_name().to_string(),
        detail: format!("route {route} paused, because its endpoint answers 410 Gone"),
        ..AuditEntry::default()
    };
    let (rules, terms) = (Rules::compile(&trigger)?, PutTerms { most_live: None, force: false });
    let receipt = store.add_audit_entry(Some(&trigger.namespace), &entry).await?;
    match store.put_trigger(id, Some(&stored), &trigger, &rules, terms).await? {
        Put::Stored(_) => {
            tracing::warn!(action = entry.action, resource = entry.resource, detail = entry.detail, "audit")
        }
        _ => store.drop_audit_entry(receipt).await?,
    }
    Ok(())
}
