//! Repairs runs while the faults go on, and afterwards looks at what is left.

use std::{
    collections::HashSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use futures_util::{StreamExt, stream};
use hookrun_client::{Client, Error, api::*};
use tonic::{Code, Response};

use crate::{
    bodies::{IDS_PER_DELIVERY, id_of},
    history::{Digest, Event, Lane, Repair},
    lanes::trigger_of,
    workload::{Workload, name_of},
};

const READS_AT_ONCE: usize = 32;

pub struct Operator {
    workload: Arc<Workload>,
    /// The runs that executors are to fail no more.
    retried: Mutex<HashSet<String>>,
}

impl Operator {
    pub fn new(workload: Arc<Workload>) -> Self {
        Self { workload, retried: Mutex::default() }
    }

    /// The repair that this run has coming.
    pub fn plan_for(&self, run: &Run) -> Option<Repair> {
        let repairs = [Repair::Retry, Repair::Cancel, Repair::Replay, Repair::Discard];
        let is_due = run.trigger.ends_with("repaired")
            && run.replay_of.is_empty()
            && !self.retried.lock().unwrap().contains(&run.id);
        is_due.then(|| repairs[(id_of(run) / IDS_PER_DELIVERY) as usize % repairs.len()])
    }

    pub async fn repair(&self, run: &Run, repair: Repair, side: usize) {
        if repair == Repair::Retry {
            self.retried.lock().unwrap().insert(run.id.clone());
        }
        let tries = &AtomicU32::new(0);
        let request = |client: Client| async move {
            tries.fetch_add(1, Relaxed);
            let (mut runs, name) = (client.runs(), run.name.clone());
            Ok(match repair {
                Repair::Retry => runs.retry_run(RetryRunRequest { name, ungroup: false }).await?.map(|_| None),
                Repair::Cancel => runs.cancel_run(CancelRunRequest { name }).await?.map(|_| None),
                Repair::Replay => runs.replay_run(ReplayRunRequest { name }).await?.map(|new| Some(new.id)),
                Repair::Discard => runs.discard_run(DiscardRunRequest { name }).await?.map(|()| None),
            })
        };
        let answer = self.workload.call(side, request).await;
        self.workload.history.record(Event::Repaired {
            id: id_of(run),
            run: run.id.clone(),
            repair,
            tries: tries.load(Relaxed),
            acknowledged: answer.is_ok(),
            new_run: answer.ok().flatten(),
            end: self.workload.history.now(),
        });
    }

    /// For what no lease can show. It needs quiet, since a read during a failover can be out of date.
    pub async fn look_at_what_is_left(&self) {
        let history = &self.workload.history;
        let repaired =
            history.select(|event| if let Event::Repaired { run, .. } = event { Some(run.clone()) } else { None });
        stream::iter(repaired).for_each_concurrent(READS_AT_ONCE, |run| self.read(run)).await;
        let filtered = history.select(|event| match *event {
            Event::Sent { id, lane, is_wanted: false, .. } if lane != Lane::Gathered => Some((id, lane)),
            _ => None,
        });
        stream::iter(filtered).for_each_concurrent(READS_AT_ONCE, |(id, lane)| self.look_up(id, lane)).await;
        // Not every round has that lane.
        if !history.select(|event| matches!(event, Event::Sent { lane: Lane::Gathered, .. }).then_some(())).is_empty() {
            self.list_failed_alone().await;
        }
    }

    async fn list_failed_alone(&self) {
        let (trigger, state) = (trigger_of(Lane::Gathered).into(), RunState::Failed.into());
        let (parent, filter) = ("namespaces/default".into(), Some(RunFilter { trigger, state, ..Default::default() }));
        let mut request = ListRunsRequest { parent, filter, page_size: 200, ..Default::default() };
        loop {
            let asked = &request;
            let list = |client: Client| async move { client.runs().list_runs(asked.clone()).await };
            let page = self.workload.call(0, list).await.unwrap();
            page.runs.iter().for_each(|run| self.workload.history.record(Event::FailedAlone { id: id_of(run) }));
            if page.next_page_token.is_empty() {
                return;
            }
            request.page_token = page.next_page_token;
        }
    }

    async fn read(&self, run: String) {
        let name = &format!("namespaces/default/runs/{run}");
        let request = |client: Client| async move {
            let state = client.runs().get_run(GetRunRequest { name: name.clone() }).await?.into_inner().state();
            match client.read_run(name, RunPart::Output).await {
                Ok(output) => Ok(Response::new((name_of(state), Digest::of(output)))),
                Err(Error::Call(status)) => Err(status),
                Err(error) => panic!("{error}"),
            }
        };
        let kept = match self.workload.call(0, request).await {
            Err(Error::Call(status)) if status.code() == Code::NotFound => None,
            read => Some(read.unwrap()),
        };
        self.workload.history.record(Event::Left { run, kept });
    }

    async fn look_up(&self, id: u64, lane: Lane) {
        let trigger = trigger_of(lane);
        let request = &FindRequest { parent: "namespaces/default".into(), id: id.to_string(), trigger: trigger.into() };
        let found = self.workload.call(0, |client| async move { client.runs().find(request.clone()).await }).await;
        self.workload.history.record(Event::LookedUp { id, is_known: !found.unwrap().findings.is_empty() });
    }
}
