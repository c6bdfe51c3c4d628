//! Which repairs a run's state allows.

use hookrun_proto::v1::{OperationState, RepairAction, RunState};

use crate::InvalidField;

pub fn applies(action: RepairAction, state: RunState) -> bool {
    use RunState::*;
    match action {
        RepairAction::Retry => matches!(state, Failed | Cancelled | Retrying),
        RepairAction::Cancel => matches!(state, Queued | Running | Retrying | Suspended),
        RepairAction::Discard => state != Running,
        RepairAction::Replay | RepairAction::Unspecified => true,
    }
}

/// Whether a bulk repair takes a run in this state. `named` is the state that it was given, if any.
pub fn reaches(action: RepairAction, named: Option<RunState>, state: RunState) -> bool {
    match named {
        // Retrying a queued run ends its wait.
        Some(named) => {
            named == state && (applies(action, state) || (action, state) == (RepairAction::Retry, RunState::Queued))
        }
        // What is done to a group's run is done to the events that were folded into it.
        None => applies(action, state) && state != RunState::Grouped,
    }
}

/// A test is dispatched only when it is asked for by its id.
pub fn reaches_tests(action: RepairAction) -> bool {
    action != RepairAction::Replay
}

/// The others go newest first, so that removing a run never lets the next with its order key start.
pub fn goes_oldest_first(action: RepairAction) -> bool {
    matches!(action, RepairAction::Retry | RepairAction::Replay)
}

pub fn check(action: RepairAction, ungroups: bool) -> Result<(), InvalidField> {
    if action == RepairAction::Unspecified {
        return Err(InvalidField::new("action", "must be set"));
    }
    if ungroups && action != RepairAction::Retry {
        return Err(InvalidField::new("ungroup", "goes only with a retry"));
    }
    Ok(())
}

/// The state in which there is nothing left for it to do, so that it is safe to repeat.
pub fn leads_to(action: RepairAction) -> Option<RunState> {
    match action {
        RepairAction::Retry => Some(RunState::Queued),
        RepairAction::Cancel => Some(RunState::Cancelled),
        _ => None,
    }
}

/// Such as `retried`.
pub fn participle(action: RepairAction) -> &'static str {
    match action {
        RepairAction::Retry => "retried",
        RepairAction::Replay => "replayed",
        RepairAction::Cancel => "cancelled",
        RepairAction::Discard | RepairAction::Unspecified => "discarded",
    }
}

pub fn has_ended(operation: OperationState) -> bool {
    !matches!(operation, OperationState::Running | OperationState::Cancelling)
}
