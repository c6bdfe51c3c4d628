//! What goes with a lease, whether an executor or a destination takes it.

use std::time::SystemTime;

use hookrun_core::redact::without_own_credentials;
use hookrun_service::traces::SpanKind;
use hookrun_store::{LeaseAction, Round, StoredRun};
use tokio::time::sleep;

use crate::{Dispatcher, api::ApiError};

impl Dispatcher {
    /// Counts and traces a lease. Returns the context for the spans of its work.
    pub fn observe_lease(&self, run: &StoredRun) -> String {
        let (Self { metrics, tracer, .. }, parent) = (self, &run.summary().traceparent);
        metrics.leases.inc();
        if run.span.attempt == 1 && run.span.failures.is_empty() && run.span.callbacks.is_empty() {
            metrics.first_lease_seconds.observe(run.span.changed_ms.saturating_sub(run.id.stored_ms()) as f64 / 1000.0);
        }
        let span =
            (!parent.is_empty()).then(|| tracer.start("lease", SpanKind::Producer, || parent, SystemTime::now()));
        let Some(span) = span.flatten() else { return parent.clone() };
        span.set("hookrun.trigger", run.span.trigger.to_string());
        span.set("hookrun.run_id", run.id.to_string());
        span.set("hookrun.attempt", i64::from(run.span.attempt));
        span.traceparent()
    }

    /// `parent` is what `observe_lease` returned.
    pub fn observe_settlement(&self, parent: &str, action: &LeaseAction, began: SystemTime) {
        let outcome = action.name();
        self.metrics.settlements.get_or_create(&[("outcome", outcome)]).inc();
        let span = (!parent.is_empty()).then(|| self.tracer.start("settle", SpanKind::Internal, || parent, began));
        let Some(span) = span.flatten() else { return };
        span.set("hookrun.outcome", outcome);
        // The error's text is the executor's, and could hold anything.
        if matches!(action, LeaseAction::Retry { .. } | LeaseAction::Fail { .. }) {
            span.fail();
        }
    }

    /// Releases what a failed round may have leased, waiting for the store to work. Its taker must lease nothing more
    /// of those routes meanwhile, so that an outage cannot use up runs' attempts.
    pub async fn recover(&self, round: &Round) {
        let release = async {
            loop {
                sleep(self.settings.tick).await;
                if self.store.release_in_doubt(round).await.is_ok() {
                    return;
                }
            }
        };
        self.shutdown.stopping.run_until_cancelled(release).await;
    }
}

/// For a run that was leased, and cannot be handed on.
pub fn give_back(error: &ApiError) -> LeaseAction {
    if error.is_passing() { LeaseAction::Release } else { LeaseAction::Fail { error: error.to_string() } }
}

/// What an attempt reports, as anyone who may see runs may read it.
pub fn shown(text: &str) -> String {
    String::from_utf8_lossy(&without_own_credentials(text.as_bytes())).into_owned()
}
