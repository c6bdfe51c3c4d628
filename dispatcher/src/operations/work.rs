//! One claim on an operation, from taking it up to its end or its release.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use hookrun_core::{keyword::Keyword, search::note_undecided};
use hookrun_proto::v1::{AuditEntry, OperationState, RepairAction};
use hookrun_service::{Pace, logging::ThrottledLog};
use hookrun_store::{Claim, Plan, Progress, Results, RunId, Store, StoredOperation, TriggerId};

use super::term;
use crate::{
    Dispatcher,
    api::{ApiError, Outcome, repair_result},
    search::undecided,
};

const OUTAGE_REST: Duration = Duration::from_millis(500);

/// Why work stops short.
pub(super) enum Halt {
    /// Whoever claims it next finds out from Redis where it stands.
    Interrupted,
    Error(ApiError),
}

impl<E: Into<ApiError>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

pub(super) struct Work {
    pub dispatcher: Arc<Dispatcher>,
    pub claim: Claim,
    pub namespace: Option<String>,
    pub plan: Plan,
    /// It changes only once what it tells of is certain.
    pub progress: Progress,
    pub pace: Pace,
    pub saved_at: Instant,
    /// The one in which it has steps allowed.
    pub open_mark: Option<TriggerId>,
    /// As it was when this claim began.
    state: OperationState,
}

pub(super) async fn attend(dispatcher: Arc<Dispatcher>, claim: Claim) {
    static LOG: ThrottledLog = ThrottledLog::new();
    let attend = async {
        let Some(StoredOperation { namespace, state, plan, progress, .. }) =
            dispatcher.store.get_operation(&claim.id).await?
        else {
            return Ok(());
        };
        let (pace, saved_at) = (Pace::new(Some(plan.spec.rate).filter(|rate| *rate > 0.0)), Instant::now());
        Work { dispatcher, claim, namespace, plan, progress, pace, saved_at, open_mark: None, state }.attend().await
    };
    // Its claim lapses, and it is taken up again.
    attend.await.unwrap_or_else(|error: hookrun_store::Error| LOG.error("keep an operation", &error));
}

impl Work {
    pub fn store(&self) -> &Store {
        &self.dispatcher.store
    }

    pub fn action(&self) -> RepairAction {
        self.plan.spec.action()
    }

    async fn attend(mut self) -> hookrun_store::Result<()> {
        let (dispatcher, claim, state) = (self.dispatcher.clone(), self.claim.clone(), self.state);
        let hold = async {
            loop {
                tokio::time::sleep(term(&dispatcher) / 5).await;
                if claim.renew().await.is_ok_and(|now| now != Some(state)) {
                    return;
                }
            }
        };
        let ending = tokio::select! {
            ending = self.carry_out() => ending,
            () = hold => Err(Halt::Interrupted),
            () = dispatcher.shutdown.stopping.cancelled() => Err(Halt::Interrupted),
        };
        match ending {
            Ok(state) => {
                claim.end(&self.progress, state).await?.inspect(|_| dispatcher.operations.count_ended(state, 1));
            }
            Err(Halt::Interrupted) => drop(claim.release(None, Duration::ZERO).await?),
            Err(Halt::Error(error)) => {
                self.progress.error = error.to_string();
                claim.release(Some(&self.progress), OUTAGE_REST).await?;
            }
        }
        Ok(())
    }

    /// Gives the state in which it ends.
    async fn carry_out(&mut self) -> Result<OperationState, Halt> {
        if let Some(visit) = &self.progress.visit {
            self.open(visit.trigger_id()?).await?;
        }
        let walked = if self.state == OperationState::Cancelling { Ok(()) } else { self.walk().await };
        let (state, error) = match walked {
            Ok(()) if self.state == OperationState::Cancelling => (OperationState::Cancelled, String::new()),
            Ok(()) => (OperationState::Succeeded, String::new()),
            Err(Halt::Error(error)) if !is_worth_waiting_out(&error) => (OperationState::Failed, error.to_string()),
            Err(halt) => return Err(halt),
        };
        self.close().await?;
        self.progress.error = error;
        Ok(state)
    }

    /// Learns of the steps that an earlier claim took in the trigger and did not save.
    pub async fn open(&mut self, trigger: TriggerId) -> Result<(), Halt> {
        self.open_mark = self.claim.open_mark(trigger, &mut self.progress).await?.then_some(trigger);
        self.save(Vec::new()).await
    }

    pub async fn close(&mut self) -> Result<(), Halt> {
        let Some(trigger) = self.open_mark else { return Ok(()) };
        self.audit(trigger).await?;
        self.save(Vec::new()).await?;
        self.claim.close_mark(trigger).await?;
        self.open_mark = None;
        Ok(())
    }

    /// The entry of its start says what was asked for. This one says what was done, where the trigger's own admins see it.
    async fn audit(&mut self, trigger: TriggerId) -> Result<(), Halt> {
        let count = self.progress.done - self.progress.audited;
        if count > 0
            && let Some(stored) = self.store().trigger_by_id(trigger).await?
        {
            let (name, runs) = (stored.trigger.full_name(), if count == 1 { "run" } else { "runs" });
            let detail = format!("{} {count} {runs}, by {}", self.action().keyword(), self.claim.id.as_str());
            let entry = AuditEntry { resource: name.to_string(), detail, ..self.plan.author.clone() };
            self.store().add_audit_entry(Some(&name.namespace), &entry).await?;
        }
        self.progress.audited = self.progress.done;
        Ok(())
    }

    /// The progress that the next step starts from.
    pub fn next_progress(&self) -> Progress {
        Progress { steps: self.progress.steps + 1, error: String::new(), ..self.progress.clone() }
    }

    /// For a step that has been taken.
    pub async fn advance(&mut self, progress: Progress, outcomes: Vec<(RunId, Outcome)>) -> Result<(), Halt> {
        self.dispatcher.operations.count_runs(self.action(), progress.done - self.progress.done);
        self.progress = progress;
        self.save(outcomes).await
    }

    pub async fn save(&mut self, outcomes: Vec<(RunId, Outcome)>) -> Result<(), Halt> {
        let (action, reports) = (self.action(), self.plan.spec.report_results);
        let results =
            outcomes.into_iter().filter(|_| reports).map(|(id, outcome)| (id, repair_result(action, outcome)));
        let state = self.claim.save(&self.progress, Results::of(results)).await?;
        self.saved_at = Instant::now();
        if state == Some(self.state) { Ok(()) } else { Err(Halt::Interrupted) }
    }
}

/// An error of the store that says nothing about the run at hand, and may not be there a moment later.
pub(super) fn is_worth_waiting_out(error: &ApiError) -> bool {
    use hookrun_store::Error::{Refused, Unconfirmed};
    matches!(error, ApiError::Stopping | ApiError::Store(Refused(_) | Unconfirmed { .. }))
        || matches!(error, ApiError::Store(error) if error.is_outage())
}

/// For a run that is left alone.
pub(super) fn note_left(progress: &mut Progress, run: RunId, error: &ApiError) {
    progress.left += 1;
    let Some(run) = undecided(run, error) else { return };
    let counts = [&mut progress.unreadable, &mut progress.where_errors, &mut progress.mixed_groups];
    note_undecided(run, counts, &mut progress.undecided);
}
