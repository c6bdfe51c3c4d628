//! An operator's changes to runs.

use hookrun_core::{
    delivery::{NewRun, Standing},
    keyword::Keyword,
    units::shorten,
};
use hookrun_proto::v1::RunState;
use redis::Cmd;

use crate::{
    MAX_ERROR_BYTES, Result, Store,
    ids::{RunId, to_text},
    keys::Scope,
    link::With,
    runs::parse_state,
    script,
};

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
    /// It failed in an expression as it arrived, so it has never passed the filter or been given an order key.
    Unjudged,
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
        let calls = ids.iter().map(|id| (id.trigger, call(*id, repair, namespace, state)));
        self.write_to_triggers(calls.collect()).await.into_iter().map(|reply| parse(reply?)).collect()
    }

    /// For a run that was `Unjudged`, with what today's expressions make of it.
    pub async fn retry_judged(&self, id: RunId, judged: &NewRun) -> Result<Repaired> {
        let verdict = match &judged.standing {
            Standing::Filtered(reason) => ("filtered", shorten(reason, MAX_ERROR_BYTES)),
            _ => ("queued", judged.order_key.map(|key| to_text(&key.0)).unwrap_or_default()),
        };
        parse(self.0.writes.write(Scope::Trigger(id.trigger), call(id, Repair::Retry, None, None).with(verdict)).await?)
    }
}

fn call(id: RunId, repair: Repair, namespace: Option<&str>, state: Option<RunState>) -> Cmd {
    let action = match repair {
        Repair::Retry => "retry",
        Repair::Cancel => "cancel",
        Repair::Discard => "discard",
    };
    let terms = (action, namespace.unwrap_or(""), state.map(Keyword::keyword).unwrap_or_default());
    script::REPAIR_RUN.call(Scope::Trigger(id.trigger)).with(id.position).with(&id.tag).with(terms)
}

fn parse((outcome, state): (String, String)) -> Result<Repaired> {
    match outcome.as_str() {
        "done" => Ok(Repaired::Done),
        "missing" => Ok(Repaired::Missing),
        "unjudged" => Ok(Repaired::Unjudged),
        _ => parse_state(&state).map(Repaired::Refused),
    }
}
