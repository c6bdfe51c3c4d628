//! One round: a fresh rig under traffic, a series of faults, a drain, and the verdict.

use std::{
    fs,
    io::{BufWriter, Write},
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures_util::FutureExt;
use hookrun_client::api::*;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tokio::task::JoinSet;

use crate::{
    checker::{Violations, check},
    destination,
    executors::Executors,
    faults::{Fault, with_redis_stopped},
    history::{Event, History, Lane},
    lanes::lanes,
    rig::Rig,
    support::*,
    workload::{Workload, path_of},
};

const COMMON_SETTINGS: &str =
    "retry: {maxAttempts: 10000, initialBackoff: 1ms, maxBackoff: 50ms}\nretention: {count: 1000}";

/// How Redis loses data before the traffic starts. All that is accepted afterwards must still get its run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Loss {
    None,
    Emptied,
    Restored,
}

#[derive(Debug)]
pub struct Round {
    pub topology: Topology,
    pub seed: u64,
    pub loss: Loss,
    pub faults: Vec<Fault>,
    pub deliveries: u64,
    /// Tells the services not to wait for replicas. Only the held lane runs then: the others would never recover.
    pub is_reckless: bool,
    /// Gives it a small Redis, and an archive on S3 to which everything moves as soon as it can.
    pub has_archive: bool,
}

pub struct Verdict {
    pub accepted: u64,
    pub violations: Violations,
}

impl Round {
    pub async fn play(&self) -> Verdict {
        let mut rig = Rig::start(
            self.topology,
            if self.is_reckless { &["--redis-wait-replicas", "0"] } else { &[] },
            self.has_archive,
        )
        .await;
        let lost_urls = self.lose_data(&mut rig).await;
        let workload = Arc::new(Workload {
            history: History::new(),
            seed: self.seed,
            ingresses: rig.ingresses(),
            clients: rig.clients(),
            rotating_paths: Default::default(),
            accepted: 0.into(),
            next_id: 0.into(),
            watched_until: 0.into(),
            stop_sending: Default::default(),
            senders: Default::default(),
        });
        let played = std::panic::AssertUnwindSafe(self.drive(&mut rig, &workload, lost_urls)).catch_unwind().await;
        let events = workload.history.take();
        let violations = check(&events);
        let restarts = events.iter().filter(|event| matches!(event, Event::WatchBegan { .. })).count() - 1;
        let accepted = workload.accepted.load(Relaxed);
        let seconds = workload.history.now() / 1_000_000;
        let repairs = events.iter().filter(|event| matches!(event, Event::Repaired { .. })).count();
        println!(
            "{:?}, {:?}: {accepted} accepted and {repairs} repaired in {seconds} s; the watch was told of {restarts} gaps",
            self.topology, self.loss
        );
        if played.is_err() || !violations.is_empty() {
            self.keep(&events, &violations);
        }
        played.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Verdict { accepted, violations }
    }

    /// Returns URLs that worked before, and whose triggers Redis no longer has.
    async fn lose_data(&self, rig: &mut Rig) -> Vec<String> {
        if self.loss == Loss::None {
            return Vec::new();
        }
        let early = live(rig, "early", "").await;
        if self.loss == Loss::Restored {
            with_redis_stopped(rig.redis(), "cp -r appendonlydir backup").await;
        }
        let late = live(rig, "late", "").await;
        for url in
            rig.ingresses().iter().flat_map(|ingress| [&early, &late].map(|url| format!("{ingress}{}", path_of(url))))
        {
            until("a cached trigger", async || post(&url, "{}").send().await.status == 401).await;
        }
        if self.loss == Loss::Restored {
            with_redis_stopped(rig.redis(), "rm -r appendonlydir; mv backup appendonlydir").await;
        } else {
            with_redis_stopped(rig.redis(), "rm -rf appendonlydir dump.rdb").await;
            rig.stack.api_key =
                finish(&mut rig.stack.site.command(&["init", "--partitions", "3"])).await.ok().trim_end().into();
        }
        vec![early, late]
    }

    async fn drive(&self, rig: &mut Rig, workload: &Arc<Workload>, lost_urls: Vec<String>) {
        let (history, mut rng, mut tasks) = (&workload.history, StdRng::seed_from_u64(self.seed), JoinSet::new());
        let executors = Arc::new(Executors::new(workload.clone()));
        tasks.spawn(workload.clone().watch());
        until("the watch", async || workload.watched_until.load(Relaxed) > 0).await;
        (0..2).for_each(|side| drop(tasks.spawn(executors.clone().work("default", side))));
        for url in lost_urls.iter().cycle().take(20) {
            workload.send_once(Lane::Plain, 0, &path_of(url)).await;
        }
        let endpoint = destination::start(workload.clone()).await;
        let (mut partitions, mut lanes) = (Vec::new(), lanes(&endpoint.url).to_vec());
        tasks.spawn(destination::forget_requests(endpoint));
        lanes.retain(|(lane, ..)| !self.is_reckless || *lane == Lane::Held);
        let mut paths = Vec::new();
        for (_, name, settings, _) in &lanes {
            paths.push(path_of(&live(rig, name, settings).await));
            partitions.push(partition_of(&trigger(workload, name).await));
        }
        for (&(lane, _, _, senders), path) in lanes.iter().zip(paths) {
            if lane == Lane::Rotating {
                workload.rotating_paths.lock().unwrap().push(path.clone());
                workload.senders.spawn(workload.clone().rotate());
            }
            (0..senders).for_each(|key| drop(workload.senders.spawn(workload.clone().send(lane, path.clone(), key))));
        }

        let share = self.deliveries.div_ceil(self.faults.len() as u64 + 1);
        for (done, fault) in self.faults.iter().map(Some).chain([None]).enumerate() {
            let goal = (share * (done as u64 + 1)).max(workload.accepted.load(Relaxed) + 200);
            while workload.accepted.load(Relaxed) < goal {
                let before = workload.accepted.load(Relaxed);
                until("deliveries to go on", async || workload.accepted.load(Relaxed) > before).await;
            }
            let Some(fault) = fault else { break };
            history.record(Event::Fault {
                name: format!("{fault:?}"),
                may_drop_events: fault.may_drop_events(self.topology),
                at: history.now(),
            });
            let partition = partitions[rng.random_range(0..partitions.len())];
            fault.inflict(rig, &mut rng, partition).await;
        }

        workload.stop_sending.cancel();
        workload.senders.close();
        soon("the senders", workload.senders.wait()).await;
        (0..2).for_each(|side| drop(tasks.spawn(executors.clone().work("held", side))));
        let names: Vec<_> = lanes.iter().map(|(_, name, ..)| *name).collect();
        drain(workload, &names).await;
        executors.batches.close();
        soon("the repairs", executors.batches.wait()).await;
        // The last retries and replays have queued runs again.
        drain(workload, &names).await;
        executors.operator.look_at_what_is_left().await;
        soon("the callers", workload.senders.wait()).await;
        let drained_at = history.now() + Duration::from_secs(1).as_micros() as u64;
        until("the watch to catch up", async || workload.watched_until.load(Relaxed) > drained_at).await;
    }

    fn keep(&self, events: &[Event], violations: &Violations) {
        let path = format!("{}/faults-{:?}-{}.jsonl", env!("CARGO_TARGET_TMPDIR"), self.topology, self.seed);
        let mut file = BufWriter::new(fs::File::create(&path).unwrap());
        writeln!(
            file,
            "{}",
            serde_json::json!({"Round": format!("{self:?}"), "Violations": format!("{violations:?}")})
        )
        .unwrap();
        events.iter().for_each(|event| writeln!(file, "{}", serde_json::to_string(event).unwrap()).unwrap());
        for (broken, subjects) in violations {
            println!("{broken:?}: {} times, such as {}", subjects.len(), subjects[0]);
        }
        println!("The seed and the history are in {path}");
    }
}

/// Repeated, since Redis may have only just come back.
async fn live(rig: &Rig, name: &str, settings: &str) -> String {
    let file = rig.stack.site.dir.path().join("trigger.yaml");
    fs::write(&file, format!("name: {name}\nstate: live\nverify: {{secret: {SECRET}}}\n{COMMON_SETTINGS}\n{settings}"))
        .unwrap();
    let apply = async || {
        Some(rig.stack.cli(&["apply", "-f", "trigger.yaml", "--json", "--show-urls"]).await)
            .filter(|it| it.0.status.success())
    };
    eventually("a trigger", apply).await.rows()[0]["url"].as_str().unwrap().into()
}

async fn drain(workload: &Workload, triggers: &[&str]) {
    for name in triggers {
        let unfinished = async || {
            trigger(workload, name).await.runs.map(|it| it.queued + it.running + it.retrying + it.suspended).unwrap()
        };
        while let before @ 1.. = unfinished().await {
            until("the backlog to shrink", async || unfinished().await < before).await;
        }
    }
}

async fn trigger(workload: &Workload, name: &str) -> Trigger {
    let get = |client: hookrun_client::Client| async move {
        client.triggers().get_trigger(GetTriggerRequest { name: trigger_name(name) }).await
    };
    workload.call(0, get).await.unwrap()
}
