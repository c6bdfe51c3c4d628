//! Hookrun follows a new primary with no restart, and counts no write that the new one may lack.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use futures_util::future::join_all;
use hookrun_client::api::*;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
};

use crate::support::*;

async fn start(topology: Topology) -> Stack<RedisGroup> {
    Stack::on(Site::on(RedisGroup::start(topology, false).await), &["--log", "info"]).await
}

/// As a sender does: until it succeeds.
async fn deliver(url: &str, id: impl ToString) {
    until("a success", async || {
        let answer = post(url, "{}").id(id.to_string()).send().await;
        answer.status == 202 || answer.assert_error(503, "unavailable").is_empty()
    })
    .await;
}

/// A new dispatcher's scripts are such writes. About half the time, Valkey 9.1 leaves one unread.
#[tokio::test]
async fn large_writes_behind_a_wait_for_replicas_are_answered() {
    let stack = start(Topology::Sentinel).await;
    for round in 0..8 {
        let (_dispatcher, client) = stack.another_dispatcher(&[]).await;
        let create = async |n| apply_as(&client, &trigger_name(&format!("t{round}-{n}")), "state: live").await.unwrap();
        assert!(join_all((0..12).map(create)).await.iter().all(|trigger| !trigger.url.is_empty()));
    }
}

#[tokio::test]
async fn an_idle_executor_gets_new_deliveries_after_its_primary_has_died() {
    for topology in [Topology::Sentinel, Topology::Cluster] {
        let mut stack = start(topology).await;
        let urls = join_all((0..12).map(async |n| stack.live(&format!("t{n}"), "").await)).await;
        let mut executor = stack.subscribe(LONG_LEASE, 100).await;
        executor.assert_idle().await;
        let ((primary, replicas), _) = stack.site.redis.shard_of(0).await;
        stack.site.redis.nodes[primary].stop(Signal::KILL).await;
        stack.site.redis.election(&replicas).await;

        join_all(urls.iter().flat_map(|url| (0..5).map(move |n| deliver(url, n)))).await;
        assert!(executor.leases(60).await.iter().all(|lease| lease.run().attempt == 1), "{topology:?}");
        executor.assert_idle().await;
    }
}

#[tokio::test]
async fn no_run_stays_running_after_a_frozen_primary_is_replaced() {
    let stack = start(Topology::Sentinel).await;
    let url = stack.live("orders", "maxConcurrent: 4\nretry: {initialBackoff: 1h}").await;
    for n in 0..5 {
        deliver(&url, n).await;
    }
    let _lost = stack.subscribe(Duration::from_secs(3), 4).await.leases(4).await;
    let mut next = stack.subscribe(LONG_LEASE, 1).await;
    let (primary, replicas) = stack.site.redis.settle().await.remove(0);
    stack.site.redis.nodes[primary].signal(Signal::STOP);
    stack.site.redis.election(&replicas).await;

    assert_eq!(next.lease().await.run().delivery_id, "4");
    until("the four", async || {
        stack.counts("orders").await == RunCounts { retrying: 4, running: 1, ..Default::default() }
    })
    .await;
}

#[tokio::test]
async fn a_write_does_not_count_while_a_replica_that_could_be_promoted_lacks_it() {
    let mut stack = start(Topology::Sentinel).await;
    let url = stack.live("orders", "").await;
    let (_, replicas) = stack.site.redis.settle().await.remove(0);
    // This is the first step of a planned failover. The other replica goes on confirming.
    for sentinel in &stack.site.redis.sentinels {
        sentinel.ask::<()>(&["DEBUG", "PUBLISH-PERIOD", "600000"]).await.unwrap();
    }
    stack.site.redis.nodes[replicas[0]].ask::<()>(&["REPLICAOF", "NO", "ONE"]).await;
    post(&url, "{}").id(1).send().await.assert_error(503, "unavailable");

    stack.site.redis.nodes[replicas[0]].stop(Signal::KILL).await;
    deliver(&url, 1).await;
    stack.site.redis.nodes[replicas[1]].stop(Signal::KILL).await;
    post(&url, "{}").id(2).send().await.assert_error(503, "unavailable");
}

#[tokio::test]
async fn a_write_that_is_in_flight_waits_for_a_replica_that_comes_back_meanwhile() {
    let stack = Stack::on(Site::on(RedisGroup::start(Topology::Sentinel, false).await), &["--log", "debug"]).await;
    let (url, redis) = (stack.live("orders", "").await, &stack.site.redis);
    let [primary, _, returning] = &redis.nodes[..] else { unreachable!() };
    let counts = |count: &str| {
        let lines = stack.ingress.process.lines();
        lines.iter().rfind(|line| line.contains("could be promoted")).is_some_and(|line| line.ends_with(count))
    };
    deliver(&url, 1).await;
    returning.signal(Signal::STOP);
    until("one replica", async || counts("1")).await;
    deliver(&url, 2).await;
    for sentinel in &redis.sentinels {
        sentinel.ask::<()>(&["SET", "main", "down-after-milliseconds", "600000"]).await.unwrap();
    }

    primary.ask::<()>(&["CLIENT", "PAUSE", "60000", "WRITE"]).await;
    let promote = async {
        returning.signal(Signal::CONT);
        until("both replicas", async || counts("2")).await;
        returning.ask::<()>(&["REPLICAOF", "NO", "ONE"]).await;
        primary.ask::<()>(&["CLIENT", "UNPAUSE"]).await;
    };
    tokio::join!(post(&url, "{}").id(3).send(), promote).0.assert_error(503, "unavailable");
}

/// Kills a replica of the shard of a new trigger. Returns the trigger's URL, and the shard's primary and other replica.
async fn lose_a_replica(stack: &mut Stack<RedisGroup>) -> (String, usize, usize) {
    let url = stack.live("orders", "").await;
    let ((primary, replicas), _) = stack.site.redis.shard_of(partition_of(&stack.trigger("orders").await)).await;
    stack.site.redis.nodes[replicas[0]].stop(Signal::KILL).await;
    deliver(&url, "excused").await;
    (url, primary, replicas[1])
}

#[tokio::test]
async fn a_replica_is_excused_only_while_a_majority_of_sentinels_answers() {
    let mut stack = start(Topology::Sentinel).await;
    let (url, ..) = lose_a_replica(&mut stack).await;
    let [first, second, _] = &stack.site.redis.sentinels[..] else { unreachable!() };
    first.process.signal(Signal::STOP);
    deliver(&url, 1).await;

    second.process.signal(Signal::STOP);
    for id in [2, 2, 1] {
        post(&url, "{}").id(id).send().await.assert_error(503, "unavailable");
    }
    stack.ingress.process.wait_for("no majority").await;
    first.process.signal(Signal::CONT);
    deliver(&url, 2).await;
    assert_eq!(stack.runs().await.len(), 3);
}

#[tokio::test]
async fn a_replica_is_excused_only_while_a_majority_of_primaries_answers() {
    let mut stack = start(Topology::Cluster).await;
    let (url, primary, _) = lose_a_replica(&mut stack).await;
    let redis = &stack.site.redis;
    // Left to itself, the primary would soon stop taking writes.
    redis.nodes[primary].ask::<()>(&["CONFIG", "SET", "cluster-node-timeout", "600000"]).await;
    let others: Vec<_> = redis.shards().await.into_iter().map(|(node, _)| node).filter(|it| *it != primary).collect();
    others.iter().for_each(|node| redis.nodes[*node].signal(Signal::STOP));
    post(&url, "{}").id(1).send().await.assert_error(503, "unavailable");
    others.iter().for_each(|node| redis.nodes[*node].signal(Signal::CONT));
    deliver(&url, 1).await;
}

#[tokio::test]
async fn the_word_of_every_replica_needs_no_sentinel() {
    let stack = start(Topology::Sentinel).await;
    let url = stack.live("orders", "").await;
    stack.site.redis.sentinels.iter().for_each(|sentinel| sentinel.process.signal(Signal::STOP));
    stack.ingress.process.wait_for("a failover would go unnoticed").await;
    deliver(&url, 1).await;
    until("a warning", async || text(&stack.line("doctor").await.0.stdout).contains("SENTINEL RESET")).await;
}

#[tokio::test]
async fn a_replica_that_cannot_be_promoted_does_not_confirm_for_one_that_can() {
    let stack = start(Topology::Sentinel).await;
    let (url, redis) = (stack.live("orders", "").await, &stack.site.redis);
    let [_, shunned, heir] = &redis.nodes[..] else { unreachable!() };
    // It goes on following the primary.
    shunned.ask::<()>(&["ACL", "SETUSER", "default", "-ping"]).await;
    redis.sentinels_see(shunned, "flags", "s_down").await;
    deliver(&url, 1).await;

    heir.ask::<()>(&["CONFIG", "SET", "masterauth", "wrong"]).await;
    heir.ask::<()>(&["CLIENT", "KILL", "TYPE", "master"]).await;
    for id in 2..5 {
        post(&url, "{}").id(id).send().await.assert_error(503, "unavailable");
    }
    heir.ask::<()>(&["CONFIG", "SET", "masterauth", ""]).await;
    deliver(&url, 2).await;
}

#[tokio::test]
async fn a_replica_that_sentinel_knows_under_two_addresses_counts_once() {
    let redis = RedisGroup::start(Topology::Sentinel, false).await;
    let (replica, relay) = (&redis.nodes[1], TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (address, port) = (replica.address(), relay.local_addr().unwrap().port().to_string());
    tokio::spawn(async move {
        while let Ok((mut from, _)) = relay.accept().await {
            let Ok(mut to) = TcpStream::connect(&address).await else { return };
            tokio::spawn(async move { copy_bidirectional(&mut from, &mut to).await });
        }
    });
    replica.ask::<()>(&["CONFIG", "SET", "replica-announce-port", &port]).await;
    replica.ask::<()>(&["CLIENT", "KILL", "TYPE", "master"]).await;
    for sentinel in &redis.sentinels {
        until("three replicas", async || {
            let replicas: Vec<HashMap<String, String>> = sentinel.ask(&["REPLICAS", "main"]).await.unwrap();
            replicas.iter().filter(|it| it["flags"] == "slave" && it["master-link-status"] == "ok").count() == 3
        })
        .await;
    }
    let stack = Stack::on(Site::on(redis), &[]).await;
    deliver(&stack.live("orders", "").await, 1).await;
}

#[tokio::test]
async fn the_sentinels_that_a_url_leaves_out_are_asked_too() {
    let mut redis = RedisGroup::start(Topology::Sentinel, false).await;
    redis.url = format!("{}/main", redis.url.split(',').next().unwrap());
    let mut stack = Stack::on(Site::on(redis), &[]).await;
    let (url, ..) = lose_a_replica(&mut stack).await;
    stack.site.redis.sentinels[0].process.signal(Signal::STOP);
    deliver(&url, 1).await;
}

#[tokio::test]
async fn no_replica_is_excused_once_a_sentinel_has_begun_a_failover() {
    let mut stack = start(Topology::Sentinel).await;
    let (url, _, replica) = lose_a_replica(&mut stack).await;
    let (redis, leader) = (&stack.site.redis, &stack.site.redis.sentinels[0]);
    // The failover stays at its first step, and the replica goes on confirming.
    redis.nodes[replica].ask::<()>(&["ACL", "SETUSER", "default", "-slaveof", "-replicaof"]).await;
    leader.ask::<()>(&["SET", "main", "failover-timeout", "600000"]).await.unwrap();
    eventually("a failover", async || leader.ask::<()>(&["FAILOVER", "main"]).await.ok()).await;
    post(&url, "{}").id(1).send().await.assert_error(503, "unavailable");

    leader.ask::<()>(&["SET", "main", "failover-timeout", "1"]).await.unwrap();
    deliver(&url, 1).await;
}

#[tokio::test]
async fn runs_and_a_watch_follow_their_slots_to_other_shards() {
    let stack = start(Topology::Cluster).await;
    let url = stack.live("orders", "").await;
    let mut watch =
        stack.client.watch(WatchRunsRequest { parent: "namespaces/-".into(), ..Default::default() }).await.unwrap();
    deliver(&url, "before").await;
    for partition in 0..3 {
        stack.site.redis.migrate(partition).await;
    }
    for id in ["before", "after"] {
        deliver(&url, id).await;
    }
    for lease in stack.subscribe(LONG_LEASE, 9).await.leases(2).await {
        assert_eq!(soon("an event", watch.next()).await.unwrap().run_id, lease.run().id);
    }
}

#[tokio::test]
async fn a_write_does_not_count_while_the_replica_that_sentinel_prefers_is_away() {
    for (away_priority, other_priority) in [("10", "100"), ("100", "0")] {
        let redis = RedisGroup::start(Topology::Sentinel, false).await;
        for (node, priority) in redis.nodes[1..].iter().zip([away_priority, other_priority]) {
            node.ask::<()>(&["CONFIG", "SET", "replica-priority", priority]).await;
            redis.sentinels_see(node, "slave-priority", priority).await;
        }
        let stack = Stack::on(Site::on(redis), &[]).await;
        let url = stack.live("orders", "").await;
        post(&url, "{}").accepted().await;

        let Stack { mut site, ingress: _ingress, .. } = stack;
        site.redis.nodes[1].stop(Signal::KILL).await;
        site.redis.sentinels_see(&site.redis.nodes[1], "flags", "s_down").await;
        post(&url, "{}").id(1).send().await.assert_error(503, "unavailable");
        site.redis.nodes[1].redis.launch().await.unwrap();
        deliver(&url, 1).await;
    }
}

#[tokio::test]
async fn a_shard_that_is_frozen_or_emptied_spares_the_others() {
    let redis = RedisGroup::start(Topology::Cluster, false).await;
    let stack = Stack::on(Site::on(redis), &["--ops", ANY_PORT]).await;
    let (redis, ready) = (&stack.site.redis, stack.ingress.process.url("ops").await + "/readyz");
    let (directory, mut triggers) = (redis.shard_of("directory").await.0, Vec::new());
    finish(&mut stack.site.command(&["init", "--grow-to", "12"])).await.ok();
    for name in (0..100).map(|number| format!("t{number}")) {
        if triggers.iter().map(|(_, _, shard)| shard).collect::<HashSet<_>>().len() == 3 {
            break;
        }
        let url = stack.live(&name, "").await;
        let shard = redis.shard_of(partition_of(&stack.trigger(&name).await)).await.0;
        triggers.push((name, url, shard));
    }
    let (lost_name, lost_url, lost) = triggers.iter().find(|(.., shard)| *shard != directory).unwrap();
    let others_work = async || {
        let others = triggers.iter().filter(|(.., shard)| shard != lost).map(|(_, url, _)| post(url, "{}").accepted());
        tokio::join!(post(lost_url, "{}").send(), join_all(others)).0.assert_error(503, "unavailable");
        assert_eq!(reqwest::get(&ready).await.unwrap().status(), 200);
    };

    let signal = |signal| lost.1.iter().chain([&lost.0]).for_each(|node| redis.nodes[*node].signal(signal));
    signal(Signal::STOP);
    others_work().await;
    signal(Signal::CONT);
    deliver(lost_url, 1).await;

    redis.settle().await;
    until("the shard", async || stack.cli(&["trigger", "list"]).await.0.status.success()).await;
    let ((primary, _), _) = redis.shard_of(partition_of(&stack.trigger(lost_name).await)).await;
    redis.nodes[primary].ask::<()>(&["FLUSHALL"]).await;
    others_work().await;
    stack.cli(&["trigger", "list"]).await.assert_fails_with("hookrun init --repair");
    assert!(finish(&mut stack.site.command(&["init", "--repair"])).await.ok().contains("are empty now"));
    stack.cli(&["trigger", "list"]).await.ok();
    post(&stack.live(lost_name, "").await, "{}").accepted().await;
    others_work().await;
}
