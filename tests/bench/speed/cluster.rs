//! What a run costs on a real Cluster of three shards, against one of a single shard. Each shard has the same traffic.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::time::sleep;

use crate::{
    corpus::Corpus,
    load::{CONNECTIONS, Load, paced},
    receivers::{Hookrun, KEPT_RUNS, POLL_INTERVAL, fresh_redis_with, stop_redis},
    report::{Report, Spread, Target, rounds},
    support::*,
    targets::SECONDS,
    usage::cpu_time,
};

const SLOTS: usize = 16_384;
/// Two cores cannot keep three shards busy, and a shard with less traffic has smaller batches. So both sides have this for each.
const PACE: f64 = 3000.0;
const PROCESSES: [&str; 3] = ["the ingress", "Redis", "the dispatcher"];

struct Cluster {
    /// It has the first shard.
    hookrun: Hookrun,
    others: Vec<Site>,
    /// The name and URL of a trigger on each shard.
    triggers: Vec<(String, String)>,
}

impl Cluster {
    async fn start(shards: usize) -> Self {
        let ports = Vec::from_iter((0..shards).map(|_| [spare_port(), spare_port()]));
        let mut nodes = Vec::new();
        for (number, [port, bus_port]) in ports.iter().enumerate() {
            let node = fresh_redis_with(*port, &format!("--cluster-enabled yes --cluster-port {bus_port}")).await;
            let [first, last] = [SLOTS * number / shards, SLOTS * (number + 1) / shards - 1].map(|it| it.to_string());
            node.ask::<()>(&["CLUSTER", "SET-CONFIG-EPOCH", &(number + 1).to_string()]).await;
            node.ask::<()>(&["CLUSTER", "ADDSLOTSRANGE", &first, &last]).await;
            for [port, bus_port] in &ports[..number] {
                node.ask::<()>(&["CLUSTER", "MEET", "127.0.0.1", &port.to_string(), &bus_port.to_string()]).await;
            }
            nodes.push(node);
        }
        for node in &nodes {
            until("the Cluster", async || node.ask::<String>(&["CLUSTER", "INFO"]).await.contains("state:ok")).await;
        }
        nodes[0].variables.push(("HOOKRUN_REDIS_WAIT_REPLICAS", "0".into()));
        let hookrun =
            Hookrun::on(nodes.remove(0), format!("redis+cluster://127.0.0.1:{}", ports[0][0]), "", &[], &[]).await;
        let (mut triggers, mut names) = (vec![None; shards], (0..).map(|number| format!("t{number}")));
        while triggers.contains(&None) {
            let name = names.next().unwrap();
            let url = hookrun.add_trigger(&name, "").await;
            let tag = partition_of(&hookrun.stack.trigger(&name).await).to_string();
            let slot: usize = hookrun.stack.site.ask(&["CLUSTER", "KEYSLOT", &tag]).await;
            triggers[slot * shards / SLOTS] = Some((name, url));
        }
        Self { hookrun, others: nodes, triggers: triggers.into_iter().flatten().collect() }
    }

    fn cpu_times(&self) -> [Duration; 3] {
        let [ingress, first, dispatcher] = self.hookrun.cpu_times();
        let others = self.others.iter().map(|node| cpu_time(node.redis.pid().unwrap().as_raw_pid() as u32));
        [ingress, first + others.sum::<Duration>(), dispatcher]
    }

    /// Runs a second, and then the microseconds of each of `PROCESSES` for one run. Without a `pace` for each shard, the
    /// senders go as fast as they are answered.
    async fn settle(self, corpus: &Corpus, pace: Option<f64>) -> [f64; 4] {
        let (before, began) = (self.cpu_times(), Instant::now());
        let send = async |(name, url): &(String, String)| {
            let accepted = match pace {
                Some(rate) => paced(url, corpus, rate, SECONDS).await.len() as u64,
                None => Load::full(url, corpus, CONNECTIONS, SECONDS).await.accepted,
            };
            while let counts = self.hookrun.stack.counts(name).await
                && (counts.queued + counts.running > 0 || counts.succeeded > KEPT_RUNS)
            {
                sleep(POLL_INTERVAL).await;
            }
            accepted
        };
        let mut accepted = Vec::new();
        let runs =
            self.hookrun.execute(async |_| accepted = join_all(self.triggers.iter().map(send)).await).await as f64;
        assert!(runs >= accepted.iter().sum::<u64>() as f64);
        let (rate, after) = (runs / began.elapsed().as_secs_f64(), self.cpu_times());
        self.hookrun.stop().await;
        join_all(self.others.into_iter().map(stop_redis)).await;
        let [ingress, redis, dispatcher] = [0, 1, 2].map(|it| (after[it] - before[it]).as_micros() as f64 / runs);
        [rate, ingress, redis, dispatcher]
    }
}

pub async fn measure(report: &mut Report, corpus: &Corpus) {
    const CASES: [(usize, Option<f64>); 4] = [(1, Some(PACE)), (3, Some(PACE)), (1, None), (3, None)];
    let round = async || {
        let mut figures = Vec::new();
        for (shards, pace) in CASES {
            figures.push(Cluster::start(shards).await.settle(corpus, pace).await);
        }
        figures
    };
    let figures = rounds(round).await;
    let totals = Vec::from_iter(figures.iter().map(|round| [1, 0].map(|case| round[case][1..].iter().sum())));
    report.compare("CPU for a settled run on three shards, µs", "one shard", &totals, Target::AtMost(1.0));
    let row = |(case, (shards, pace)): (usize, &(usize, Option<f64>))| {
        let cells = [0, 1, 2, 3].map(|figure| Spread::of(figures.iter().map(|round| round[case][figure])).show());
        let traffic = pace.map_or("all that two cores allow".into(), |rate| format!("{rate} a second each"));
        format!("| {shards} | {traffic} | {} |", cells.join(" | "))
    };
    let [ingress, redis, dispatcher] = PROCESSES.map(|name| format!("µs of {name}"));
    let rows = Vec::from_iter(CASES.iter().enumerate().map(row));
    report.table(&["Shards", "Traffic", "Settled, /s", &ingress, &redis, &dispatcher], &rows);
}
