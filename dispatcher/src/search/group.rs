//! What a repair may do to a group, of whose events only some may match.

use hookrun_proto::v1::RepairAction;
use hookrun_store::{Listed, RunId, Store, StoredRun};

use crate::api::ApiError;

/// One that is being matched, an event at a time.
pub(super) struct Group {
    pub listed: Listed,
    pub head: StoredRun,
    pub unmatched: Vec<StoredRun>,
    pub matching: Vec<RunId>,
    pub others: Vec<RunId>,
    pub action: RepairAction,
}

impl Group {
    /// With the head itself.
    pub async fn events_of(store: &Store, head: &StoredRun) -> Result<Vec<StoredRun>, ApiError> {
        if let Some(events) = store.members(head).await? {
            return Ok(events);
        }
        // It may have moved to the archive since it was listed.
        store.members(&store.get_run(head.id).await?.ok_or(ApiError::NoRun)?).await?.ok_or(ApiError::NoRun)
    }

    /// The events that the repair reaches, once all have been matched. There may be none.
    pub fn reached(&self) -> Result<Vec<RunId>, ApiError> {
        let Self { head, matching, others, .. } = self;
        let is_batch = head.span.style.is_batch;
        match self.action {
            _ if matching.is_empty() => Ok(Vec::new()),
            // It loses nothing, and no event can run without its group.
            RepairAction::Retry => Ok([&matching[..], others].concat()),
            RepairAction::Replay if is_batch || matching.contains(&head.id) => Ok(matching.clone()),
            _ if others.is_empty() => Ok(matching.clone()),
            _ => Err(ApiError::MixedGroup {
                matching: matching.len(),
                size: matching.len() + others.len(),
                batch: is_batch.then_some(head.id),
            }),
        }
    }
}
