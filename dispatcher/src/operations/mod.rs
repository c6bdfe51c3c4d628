//! Carries out operations. Any dispatcher claims one that none holds; its marks, and not that claim, are what keeps a
//! run from being done twice.

mod repairing;
mod replaying;
mod walk;
mod work;

use std::{collections::HashMap, sync::Arc, time::Duration};

use hookrun_core::keyword::Keyword;
use hookrun_proto::v1::{OperationState, RepairAction};
use hookrun_service::{
    logging::ThrottledLog,
    metrics::{Counter, Family, Labels, Metrics},
};
use tokio::{sync::Notify, task::JoinSet, time::sleep};

use crate::Dispatcher;

const MAX_AT_ONCE: usize = 64;
const TICKS_PER_LOOK: u32 = 5;
/// After so long without a word, an operation passes to another dispatcher.
const TICKS_PER_TERM: u32 = 50;
const ENDINGS: [OperationState; 3] = [OperationState::Succeeded, OperationState::Failed, OperationState::Cancelled];

pub struct Operations {
    bell: Notify,
    ended: Family<Labels<1, String>, Counter>,
    runs: Family<Labels<1, String>, Counter>,
}

impl Operations {
    pub fn new(metrics: &Metrics) -> Self {
        let operations = Self {
            bell: Notify::new(),
            ended: metrics.add("operations", "Operations that ended here, by state", Family::default()),
            runs: metrics.add("operation_runs", "Runs that operations repaired, by action", Family::default()),
        };
        // So that the first of each shows as an increase.
        ENDINGS.into_iter().for_each(|state| operations.count_ended(state, 0));
        RepairAction::all().for_each(|action| operations.count_runs(action, 0));
        operations
    }

    pub fn look_for_work(&self) {
        self.bell.notify_one();
    }

    fn count_ended(&self, state: OperationState, count: u64) {
        self.ended.get_or_create(&[("state", state.keyword())]).inc_by(count);
    }

    fn count_runs(&self, action: RepairAction, count: u64) {
        self.runs.get_or_create(&[("action", action.keyword())]).inc_by(count);
    }
}

fn term(dispatcher: &Dispatcher) -> Duration {
    (TICKS_PER_TERM * dispatcher.settings.tick).clamp(Duration::from_secs(1), Duration::from_secs(10))
}

/// Until shutdown, when those at hand are given up for other dispatchers.
pub async fn run(dispatcher: Arc<Dispatcher>) {
    static LOG: ThrottledLog = ThrottledLog::new();
    let (mut tasks, mut own) = (JoinSet::new(), HashMap::new());
    let claim_all = async {
        loop {
            let ids: Vec<_> = own.values().cloned().collect();
            match dispatcher.store.claim_operation(term(&dispatcher), ids.len() < MAX_AT_ONCE, &ids).await {
                Ok(Some(claim)) => {
                    let id = claim.id.clone();
                    own.insert(tasks.spawn(work::attend(dispatcher.clone(), claim)).id(), id);
                    continue;
                }
                Ok(None) => {}
                Err(error) => LOG.error("look for operations", &error),
            }
            tokio::select! {
                () = dispatcher.operations.bell.notified() => {}
                () = sleep((TICKS_PER_LOOK * dispatcher.settings.tick).min(Duration::from_secs(1))) => {}
                Some(ended) = tasks.join_next_with_id() => {
                    own.remove(&ended.map_or_else(|error| error.id(), |(task, ())| task));
                }
            }
        }
    };
    dispatcher.shutdown.stopping.run_until_cancelled(claim_all).await;
    while tasks.join_next().await.is_some() {}
}
