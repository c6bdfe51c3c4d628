//! An operator's changes to runs.

use hookrun_core::keyword::Keyword;
use hookrun_proto::v1::RunState;

use crate::{Result, Store, ids::RunId, keys::Scope, link::With, runs::parse_state, script};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Repair {
    Retry,
    Cancel,
    Discard,
}

#[derive(Debug, PartialEq)]
pub enum Repaired {
    /// Now, or by an earlier call.
    Done,
    Missing,
    /// The repair does not apply to a run in this state.
    Refused(RunState),
}

impl Store {
    /// Each trigger's runs in the order given. A `namespace` or a `state` leaves alone the runs that are not in it.
    pub async fn repair_runs(
        &self,
        ids: &[RunId],
        repair: Repair,
        namespace: Option<&str>,
        state: Option<RunState>,
    ) -> Vec<Result<Repaired>> {
        let action = match repair {
            Repair::Retry => "retry",
            Repair::Cancel => "cancel",
            Repair::Discard => "discard",
        };
        let terms = (action, namespace.unwrap_or(""), state.map(Keyword::keyword).unwrap_or_default());
        let calls = ids.iter().map(|id| {
            (
                id.trigger,
                script::REPAIR_RUN.call(Scope::Trigger(id.trigger)).with(id.position).with(&id.tag).with(&terms),
            )
        });
        let repaired = self.write_to_triggers::<(String, String)>(calls.collect()).await.into_iter().map(|reply| {
            let (outcome, state) = reply?;
            match outcome.as_str() {
                "done" => Ok(Repaired::Done),
                "missing" => Ok(Repaired::Missing),
                _ => parse_state(&state).map(Repaired::Refused),
            }
        });
        repaired.collect()
    }
}
