//! The fault suite: clients record a history while real processes fail, and a checker judges it afterwards.
//! `make faults-short` runs a few faults on each topology, and `make faults` the ignored tests too.

mod archive;
mod bodies;
mod broken_histories;
mod checker;
mod destination;
mod executors;
mod faults;
mod history;
mod lanes;
mod operator;
mod recovery;
mod rig;
mod round;
#[allow(dead_code, unused_imports, reason = "the other tests use the rest")]
#[path = "../support/mod.rs"]
mod support;
mod workload;

use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};

use self::{
    checker::Broken,
    faults::{Blow, Fault},
    round::{Loss, Round},
    support::{Signal, Topology},
};

const TOPOLOGIES: [Topology; 3] = [Topology::Single, Topology::Sentinel, Topology::Cluster];

/// It fixes the faults and their order. The processes' own timing differs on each run.
fn seed() -> u64 {
    std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_short_round_on_each_topology_breaks_no_promise() {
    use Fault::*;
    for (topology, loss, faults) in [
        (Topology::Single, Loss::Restored, vec![Dispatcher(Blow::Kill), TornLog, DroppedReplies, FullRedis]),
        (Topology::Sentinel, Loss::None, vec![PlannedFailover, SkewedClock, Failover(Blow::Stop)]),
        (Topology::Cluster, Loss::None, vec![SlotMigration, Ingress(Blow::Kill), Failover(Blow::Kill)]),
    ] {
        let round =
            Round { topology, seed: seed(), loss, faults, deliveries: 3000, is_reckless: false, has_archive: false };
        assert_eq!(round.play().await.violations.keys().count(), 0);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_short_round_with_a_small_redis_and_an_archive_breaks_no_promise() {
    use Fault::*;
    let (topology, faults) = (Topology::Single, vec![Dispatcher(Blow::Kill), Archive(Blow::Stop), TornLog]);
    let round = Round {
        topology,
        seed: seed(),
        loss: Loss::None,
        faults,
        deliveries: 2000,
        is_reckless: false,
        has_archive: true,
    };
    assert_eq!(round.play().await.violations.keys().count(), 0);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes several minutes"]
async fn every_fault_with_a_small_redis_and_an_archive_breaks_no_promise() {
    for topology in TOPOLOGIES {
        let mut faults = Fault::all_for(topology);
        faults.extend([Blow::Kill, Blow::Stop, Blow::Term].map(Fault::Archive));
        faults.shuffle(&mut StdRng::seed_from_u64(seed()));
        let round = Round {
            topology,
            seed: seed(),
            loss: Loss::None,
            faults,
            deliveries: 100_000,
            is_reckless: false,
            has_archive: true,
        };
        assert_eq!(round.play().await.violations.keys().count(), 0);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn without_the_wait_for_replicas_a_failover_is_caught_losing_deliveries() {
    let faults = vec![Fault::PlannedFailover; 2];
    let round = Round {
        topology: Topology::Sentinel,
        seed: seed(),
        loss: Loss::None,
        faults,
        deliveries: 1000,
        is_reckless: true,
        has_archive: false,
    };
    assert!(round.play().await.violations.contains_key(&Broken::LostDelivery));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes a quarter of an hour"]
async fn a_million_deliveries_under_two_hundred_faults_break_no_promise() {
    let (mut accepted, mut inflicted, mut broken) = (0, 0, Vec::new());
    let first_round = std::env::var("FIRST_ROUND").map_or(0, |number| number.parse().unwrap());
    for (number, (topology, loss)) in
        TOPOLOGIES.iter().flat_map(|it| [(*it, Loss::Emptied), (*it, Loss::Restored)]).enumerate().skip(first_round)
    {
        let seed = seed() * 100 + number as u64;
        let (mut faults, mut rng) = (Fault::all_for(topology), StdRng::seed_from_u64(seed));
        faults.shuffle(&mut rng);
        let faults: Vec<_> = faults.into_iter().cycle().take(33).collect();
        inflicted += faults.len() + 1;
        let deliveries = if topology == Topology::Single { 300_000 } else { 100_000 };
        let verdict =
            Round { topology, seed, loss, faults, deliveries, is_reckless: false, has_archive: false }.play().await;
        accepted += verdict.accepted;
        broken.extend(verdict.violations.into_keys());
    }
    assert_eq!(broken, []);
    println!("{accepted} deliveries were accepted under {inflicted} faults, with no violation.");
    assert!(first_round > 0 || accepted >= 1_000_000 && inflicted >= 200);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "measures time, so it needs a quiet machine"]
async fn work_resumes_soon_after_an_election() {
    println!("| Topology | Primary | Accepted after | Leased after | Slowest reply |\n|---|---|---|---|---|");
    for topology in [Topology::Sentinel, Topology::Cluster] {
        for signal in [Signal::KILL, Signal::STOP] {
            recovery::measure(topology, signal).await;
        }
    }
}
