//! Runs that wait in the archive.

use std::{collections::HashMap, time::Duration};

use futures_util::{StreamExt, stream};
use hookrun_client::api::{settlement::Outcome, *};

use super::{body, eager, number_in};
use crate::support::*;

/// Leases and completes so many, and returns their outputs in the order of their leases.
pub async fn work_off(stack: &Stack, queue: &str, count: usize) -> Vec<String> {
    let (mut executor, mut outputs) = (Subscriber::open(&stack.client, queue, LONG_LEASE, 0).await, Vec::new());
    while outputs.len() < count {
        let wanted = (count - outputs.len()).min(100);
        executor.grant(wanted as u32);
        let leases = executor.leases(wanted).await;
        assert!(leases.iter().all(|lease| lease.run().attempt == 1));
        assert!(settle_all(&stack.client, &leases, complete()).await.iter().all(|it| *it == LeaseStatus::Ok));
        outputs.extend(leases.iter().map(|lease| lease.text().to_owned()));
    }
    outputs
}

#[tokio::test]
async fn a_backlog_twice_the_size_of_redis_waits_and_drains_whole() {
    const COUNT: usize = 1600;
    let stack = Stack::on(Site::new(&["--maxmemory", "24mb"]).await.with_archive("10m"), &["--log", "info"]).await;
    let url = stack.live("t", "").await;
    // How fast the mover is beside the senders is for the benchmarks to say.
    let send = async |number| until("room", async || post(&url, body(number, 30_000)).send().await.status == 202).await;
    stream::iter(0..COUNT).for_each_concurrent(8, &send).await;
    // They are read one after the other, and the mover may still be at work.
    let agreed = async || {
        let status = stack.cli(&["status", "--json"]).await.rows().remove(0);
        (status["queues"][0]["archivedBytes"] == status["triggers"][0]["archivedBytes"]).then_some(status)
    };
    let status = eventually("the queue's archived bytes to be the trigger's", agreed).await;
    assert_eq!(status["triggers"][0]["runs"]["queued"], COUNT);
    assert!(status["triggers"][0]["archivedBytes"].as_u64().unwrap() > 24 << 20, "{status}");

    assert_eq!(stack.runs().await.len(), COUNT);
    let mut outputs = work_off(&stack, "default", COUNT).await;
    outputs.sort_by_key(|output| number_in(output));
    assert!(outputs.iter().enumerate().all(|(number, output)| *output == body(number, 30_000)));
    assert_eq!(stack.counts("t").await.succeeded, COUNT as u64, "history was purged");
}

#[tokio::test]
async fn each_route_drains_many_shelves_in_order_and_at_its_own_pace() {
    const COUNT: usize = 2500;
    let stack = eager().await;
    // With a key of its own each run has a span of its own, and a shelf has up to 1,024.
    let url = stack
        .live("t", "dataField: .\nroutes: {a: {queue: a, orderBy: payload}, b: {queue: b, filter: payload % 2 == 0}}")
        .await;
    post(&url, numbers(COUNT)).accepted().await;
    stack.until_events_moved("t").await;
    until("shelves", async || stack.packs("/runs-").len() >= 5).await;
    let numbers = |step| Vec::from_iter((0..COUNT).step_by(step).map(|number| number.to_string()));
    assert_eq!(work_off(&stack, "b", COUNT / 2).await, numbers(2));
    assert_eq!(work_off(&stack, "a", COUNT).await, numbers(1));
}

#[tokio::test]
async fn no_run_overtakes_one_of_its_key_that_is_in_the_archive() {
    let stack = eager().await;
    let url = stack.live("t", "orderBy: payload.key").await;
    for number in 0..30 {
        post(&url, body(number, 10)).accepted().await;
    }
    stack.until_moved("t").await;
    let send_more = async {
        for number in 30..60 {
            post(&url, body(number, 10)).accepted().await;
        }
    };
    let work = async {
        let (mut executor, mut next) = (stack.subscribe(LONG_LEASE, 60).await, HashMap::from([(0, 0), (1, 1), (2, 2)]));
        for _ in 0..20 {
            let leases = executor.leases(3).await;
            for number in leases.iter().map(|lease| number_in(lease.text())) {
                assert_eq!(next.insert(number % 3, number + 3), Some(number));
            }
            assert_eq!(stack.counts("t").await.running, 3);
            settle_all(&stack.client, &leases, complete()).await;
        }
    };
    tokio::join!(send_more, work);
}

#[tokio::test]
async fn delays_backoffs_and_batches_wait_in_the_archive() {
    let stack = eager().await;
    let routes = "routes: {late: {queue: late, delay: 1h}, again: {queue: again}, batch: {queue: batch, batch: {maxSize: 3, maxWait: 1h}}}";
    let url = stack.live("t", routes).await;
    for number in 0..3 {
        post(&url, number.to_string()).accepted().await;
    }
    let leases = Subscriber::open(&stack.client, "again", LONG_LEASE, 3).await.leases(3).await;
    let later = Retry { error: "not yet".into(), delay: Duration::from_hours(1).try_into().ok(), ..Default::default() };
    settle_all(&stack.client, &leases, Outcome::Retry(later)).await;
    let before = stack.runs().await;
    stack.until_moved("t").await;
    assert_eq!(stack.runs().await, before);
    let head = before.iter().find(|run| run.group_size == 3).unwrap();
    assert_eq!(stack.client.read_run(&head.name, RunPart::Output).await.unwrap(), "[0,1,2]");
    assert_eq!(work_off(&stack, "batch", 1).await, ["[0,1,2]"]);

    // Their shelves come back a little before they are due, and their own timers take over.
    let shelf_timers = async || stack.site.ask::<Vec<String>>(&["KEYS", "hookrun:*}:returns"]).await;
    let key = shelf_timers().await.remove(0);
    let timers: Vec<(String, f64)> = stack.site.ask(&["ZRANGE", &key, "0", "-1", "WITHSCORES"]).await;
    let first_due =
        |route| before.iter().filter(|run| run.route == route).map(|run| run.due_time.unwrap().seconds).min().unwrap();
    for due in [first_due("late"), first_due("again")] {
        assert!(timers.iter().any(|(_, at)| (4..=6).contains(&(due - *at as i64 / 1000))), "{timers:?} {due}");
    }
    stack.hasten("returns").await;
    let due = key.replace("returns", "due");
    let has_own_timers = async || {
        stack
            .site
            .ask::<Vec<String>>(&["ZRANGE", &due, "0", "-1"])
            .await
            .iter()
            .filter(|it| it.contains(":block:"))
            .count()
            >= 2
    };
    until("the shelves to come back", has_own_timers).await;
    stack.cli(&["run", "retry", &leases[0].run().id]).await.ok();
    let lease = Subscriber::open(&stack.client, "again", LONG_LEASE, 1).await.lease().await;
    assert_eq!((lease.text(), &lease.run().failed_attempts[0].error[..]), ("0", "not yet"));
}

#[tokio::test]
async fn runs_that_move_while_the_one_before_them_runs_follow_it() {
    let stack = eager().await;
    let url = stack.live("t", "orderBy: payload.key").await;
    post(&url, body(0, 10)).accepted().await;
    let mut executor = stack.subscribe(LONG_LEASE, 10).await;
    let first = executor.lease().await;
    stack.until_events_moved("t").await;
    stack.collect_garbage().await;
    let shelves = stack.packs("/runs-");
    for number in [3, 6] {
        post(&url, body(number, 10)).accepted().await;
    }
    until("a shelf", async || stack.packs("/runs-").iter().any(|pack| !shelves.contains(pack))).await;
    executor.assert_idle().await;
    settle(&stack.client, &first, complete()).await;
    for number in [3, 6] {
        let lease = executor.lease().await;
        assert_eq!(number_in(lease.text()), number);
        settle(&stack.client, &lease, complete()).await;
    }
}

#[tokio::test]
async fn history_outlasts_a_redis_that_filled_while_no_dispatcher_ran() {
    let mut stack = Stack::on(Site::new(&["--maxmemory", "24mb"]).await.with_archive("10m"), &["--log", "info"]).await;
    let (history, flood) =
        (stack.live("history", "dataField: .\nfilter: 'false'").await, stack.live("flood", "").await);
    post(&history, numbers(100)).accepted().await;
    stack.dispatcher.process.signal(Signal::KILL);
    stack.dispatcher.process.exit().await;
    // As a mover that met an outage leaves it.
    let mover = stack.key_of("history", "state").await.split_inclusive('}').next().unwrap().to_owned() + ":mover";
    stack.site.ask::<()>(&["HSET", &mover, "trouble", "it was away", "until", "0"]).await;
    let mut number = 0;
    while post(&flood, body(number, 200_000)).send().await.status == 202 {
        number += 1;
    }
    (stack.dispatcher, stack.client) = stack.another_dispatcher(&["--log", "info"]).await;
    let used = async || stack.line("status --json").await.rows()[0]["redis"]["usedBytes"].as_u64().unwrap();
    until("room", async || used().await < 12 << 20).await;
    assert_eq!(stack.counts("history").await.filtered, 100);
}
