//! An archive that is away, damaged, or newer than its Redis.

use std::{fs, os::unix::fs::symlink, path::Path};

use hookrun_client::api::*;

use super::{backlog::work_off, body, eager};
use crate::support::*;

pub fn name_of(pack: &Path) -> &str {
    pack.file_name().unwrap().to_str().unwrap()
}

/// With nothing cached.
pub async fn restart_dispatcher(stack: &mut Stack, after: &str) {
    (stack.dispatcher, stack.client) = stack.another_dispatcher(&["--archive-after", after, "--log", "info"]).await;
}

#[tokio::test]
async fn a_damaged_or_missing_pack_of_events_fails_only_its_own_runs_and_names_itself() {
    let mut stack = eager().await;
    let url = stack.live("t", "").await;
    // Too large to be merged with the next.
    let mut packs = Vec::new();
    for number in 0..4 {
        post(&url, body(number, 500_000)).accepted().await;
        stack.until_moved("t").await;
        packs.extend(stack.packs("/events-").into_iter().find(|pack| !packs.contains(pack)));
    }
    let saved = [0, 1, 2].map(|at| fs::read(&packs[at]).unwrap());
    let mut flipped = saved[0].clone();
    flipped[1000] ^= 1;
    fs::write(&packs[0], flipped).unwrap();
    fs::remove_file(&packs[1]).unwrap();
    // An error of the file system, even for root.
    fs::remove_file(&packs[2]).unwrap();
    symlink(&packs[2], &packs[2]).unwrap();
    restart_dispatcher(&mut stack, "10m").await;

    assert_eq!(work_off(&stack, "default", 1).await, [body(3, 500_000)]);
    until("the three to fail", async || stack.counts("t").await.failed == 3).await;
    let runs: Vec<_> = stack.runs().await.into_iter().rev().collect();
    for (at, how) in [(0, "is damaged"), (1, "has lost"), (2, "cannot be read")] {
        let error = &runs[at].failed_attempts[0].error;
        assert!(error.contains(name_of(&packs[at])) && error.contains(how), "{error}");
        let read = stack.client.read_run(&runs[at].name, RunPart::Body).await.unwrap_err().to_string();
        assert!(read.contains(name_of(&packs[at])), "{read}");
        assert!(stack.diagnosis().await.contains(name_of(&packs[at])));
    }
    assert!(runs[1].unreadable.contains(name_of(&packs[1])) && runs[3].unreadable.is_empty());
    assert!(stack.line("run list").await.ok().contains(name_of(&packs[1])));

    fs::remove_file(&packs[2]).unwrap();
    for at in 0..3 {
        fs::write(&packs[at], &saved[at]).unwrap();
        stack.cli(&["run", "retry", &runs[at].id]).await.ok();
    }
    assert!(stack.diagnosis().await.starts_with("Ok "));
    assert_eq!(work_off(&stack, "default", 3).await, [0, 1, 2].map(|number| body(number, 500_000)));
}

#[tokio::test]
async fn a_missing_pack_of_runs_is_named_and_holds_up_no_others() {
    let mut stack = eager().await;
    let url = stack.live("t", "orderBy: payload.key").await;
    post(&url, body(0, 10)).accepted().await;
    stack.until_moved("t").await;
    stack.collect_garbage().await;
    let (lost, pack) = (stack.runs().await.remove(0), stack.packs("/runs-").remove(0));
    let saved = fs::read(&pack).unwrap();
    fs::remove_file(&pack).unwrap();
    restart_dispatcher(&mut stack, "0s").await;

    post(&url, body(3, 10)).accepted().await;
    assert_eq!(work_off(&stack, "default", 1).await, [body(3, 10)]);
    let runs = stack.runs().await;
    assert!(runs.len() == 2 && runs[1].unreadable.contains(name_of(&pack)), "{runs:?}");
    let read = stack.client.runs().get_run(GetRunRequest { name: lost.name.clone() }).await;
    assert!(assert_status(read, tonic::Code::DataLoss, "DAMAGED_PACK").message().contains(name_of(&pack)));
    stack.cli(&["run", "cancel", &lost.id]).await.assert_fails_with(name_of(&pack));
    assert!(stack.diagnosis().await.contains(name_of(&pack)));

    fs::write(&pack, saved).unwrap();
    stack.hasten("returns").await;
    assert_eq!(work_off(&stack, "default", 1).await, [body(0, 10)]);
}

#[tokio::test]
async fn while_the_archive_is_away_recent_runs_flow_and_no_attempt_is_spent() {
    let mut stack = eager().await;
    let url = stack.live("t", "routes: {plain: {queue: plain}, keyed: {queue: keyed, orderBy: payload.key}}").await;
    post(&url, body(0, 10)).accepted().await;
    stack.until_moved("t").await;
    stack.dispatcher.process.signal(Signal::KILL);
    stack.dispatcher.process.exit().await;
    let elsewhere = stack.site.dir.path().join("unmounted");
    fs::rename(stack.site.archive(), &elsewhere).unwrap();
    restart_dispatcher(&mut stack, "0s").await;

    post(&url, body(3, 10)).accepted().await;
    let mut keyed = Subscriber::open(&stack.client, "keyed", LONG_LEASE, 2).await;
    assert_eq!(work_off(&stack, "plain", 1).await, [body(3, 10)]);
    keyed.assert_idle().await;
    let diagnosis = stack.diagnosis().await;
    assert!(diagnosis.starts_with("Failing") && diagnosis.contains("mounted"), "{diagnosis}");
    assert!(!stack.site.archive().exists(), "it wrote into the mount point");

    fs::rename(&elsewhere, stack.site.archive()).unwrap();
    assert_eq!(work_off(&stack, "plain", 1).await, [body(0, 10)]);
    assert_eq!(keyed.lease().await.text(), body(0, 10));
    until("doctor to say so", async || stack.diagnosis().await.starts_with("Ok ")).await;
}

#[tokio::test]
async fn an_older_copy_of_redis_removes_and_overwrites_nothing_until_it_is_accepted() {
    let mut stack = eager().await;
    let (url, unmoved) = (stack.live("t", "").await, stack.live("unmoved", "queue: other").await);
    post(&url, body(0, 10)).accepted().await;
    stack.until_moved("t").await;
    let mut copy = Vec::new();
    for key in stack.site.ask::<Vec<String>>(&["KEYS", "*"]).await {
        copy.extend(stack.site.ask::<Option<Vec<u8>>>(&["DUMP", &key]).await.map(|dump| (key, dump)));
    }
    post(&unmoved, "{}").accepted().await;
    stack.until_moved("unmoved").await;
    for number in 1..4 {
        post(&url, body(number, 10)).accepted().await;
        stack.until_moved("t").await;
    }
    let mover = stack.key_of("t", "state").await.split_inclusive('}').next().unwrap().to_owned() + ":mover";
    let is_counted = async || {
        let moves: String = stack.site.ask(&["HGET", &mover, "moves"]).await;
        stack.packs("/moves").iter().any(|count| fs::read_to_string(count).is_ok_and(|count| count == moves))
    };
    until("the archive to have the count", is_counted).await;
    stack.dispatcher.process.signal(Signal::KILL);
    stack.dispatcher.process.exit().await;
    let packs: Vec<_> = stack.packs("s-").into_iter().map(|path| (fs::read(&path).unwrap(), path)).collect();
    let mut redis = redis::Client::open(stack.site.redis.url()).unwrap().get_connection().unwrap();
    let mut restore = redis::pipe();
    copy.iter().fold(restore.cmd("FLUSHALL"), |restore, (key, dump)| restore.cmd("RESTORE").arg((key, 0)).arg(dump));
    restore.exec(&mut redis).unwrap();
    restart_dispatcher(&mut stack, "0s").await;

    until("doctor to notice", async || stack.diagnosis().await.contains("older copy")).await;
    post(&url, body(9, 10)).accepted().await;
    stack.until_moved("t").await;
    stack.hasten("garbage").await;
    post(&url, body(10, 10)).accepted().await;
    stack.until_moved("t").await;
    assert_eq!(stack.outputs().await, [0, 9, 10].map(|number| body(number, 10)));
    assert!(packs.iter().all(|(bytes, path)| fs::read(path).unwrap() == *bytes));

    assert!(
        finish(&mut stack.site.command(&["init", "--repair"])).await.ok().contains("removed from the archive again")
    );
    stack.collect_garbage().await;
    assert!(stack.diagnosis().await.starts_with("Ok "));
    assert_eq!(stack.outputs().await.len(), 3);

    let folder = format!("/{}/", stack.key_of("unmoved", "state").await.split(':').nth(2).unwrap());
    assert!(!stack.packs(&folder).is_empty());
    stack.line("trigger delete unmoved").await.ok();
    until("the packs that this copy never knew to go", async || stack.packs(&folder).is_empty()).await;
}
