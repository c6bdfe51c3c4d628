//! Searches, exports and operations over archived runs.

use std::{
    fs,
    iter::{once, repeat},
};

use hookrun_client::api::{Complete, settlement};

use super::{
    body, eager,
    trouble::{name_of, restart_dispatcher},
};
use crate::support::*;

#[tokio::test]
async fn searches_exports_and_operations_cover_archived_runs() {
    let stack = eager().await;
    let url = stack.live("t", "dataField: .\nmaxBodySize: 8MiB").await;
    let items: Vec<_> = (0..300).map(|number| body(number, if number == 7 { 100_000 } else { 200 })).collect();
    post(&url, format!("[{}]", items.join(","))).accepted().await;
    let leases = stack.subscribe(LONG_LEASE, 300).await.leases(300).await;
    let done = settlement::Outcome::Complete(Complete { result: "done".into(), ..Default::default() });
    // In one call: a split whose runs come to rest on two shelves keeps its counts in Redis.
    settle_each(&stack.client, &leases, once(done).chain(repeat(fail("broken")))).await;
    stack.until_moved("t").await;

    assert_eq!(stack.line(r#"run list --json --text "n":7,"#).await.rows()[0]["itemIndex"], 7);
    assert_eq!(stack.line("run list --all --json --where payload.key==1&&error=='broken'").await.rows().len(), 100);
    assert_eq!(stack.line("run errors --json").await.rows()[0]["count"], 299);
    let exported = stack.line("run export").await.rows();
    assert_eq!(exported.iter().map(|row| row["output"].to_string()).collect::<Vec<_>>(), items);
    assert_eq!(exported[0]["result"], "done");
    for (line, said) in [
        ("retry --where payload.key==1", "100 runs retried.\n"),
        ("replay --state failed --where payload.n<30", "19 runs replayed.\n"),
        ("discard --state failed", "199 runs discarded.\n"),
        ("cancel --all", "119 runs cancelled.\n"),
    ] {
        assert_eq!(stack.line(&format!("run {line}")).await.ok(), said);
        stack.until_events_moved("t").await;
    }
}

#[tokio::test]
async fn each_names_a_damaged_pack_of_events_and_goes_on_with_the_other_runs() {
    let mut stack = eager().await;
    let url = stack.live("t", "").await;
    // Too large to be merged with the next.
    post(&url, body(0, 500_000)).accepted().await;
    stack.until_moved("t").await;
    let pack = stack.packs("/events-").remove(0);
    post(&url, body(1, 500_000)).accepted().await;
    stack.until_moved("t").await;
    let mut flipped = fs::read(&pack).unwrap();
    flipped[1000] ^= 1;
    fs::write(&pack, flipped).unwrap();
    restart_dispatcher(&mut stack, "10m").await;

    for line in ["list --text text", "list --where payload.n>=0", "export", "cancel --text text", "replay --all"] {
        let finished = stack.line(&format!("run {line} --json")).await;
        finished.assert_fails_with(name_of(&pack));
        let others = text(&finished.0.stdout).lines().filter(|line| !line.contains(name_of(&pack)));
        assert_eq!(others.count(), 1, "{line}");
    }
    let counts = stack.counts("t").await;
    assert_eq!((counts.queued, counts.cancelled), (2, 1));
}

#[tokio::test]
async fn each_names_a_missing_pack_of_runs_and_goes_on_with_the_other_runs() {
    // With this key, a run fails as it arrives.
    names_a_missing_pack("orderBy: payload.key / 0", &["errors"]).await;
    names_a_missing_pack("", &["list --text text", "export", "cancel --all"]).await;
}

async fn names_a_missing_pack(settings: &str, lines: &[&str]) {
    let mut stack = eager().await;
    let url = stack.live("t", settings).await;
    post(&url, body(0, 10)).accepted().await;
    stack.until_moved("t").await;
    stack.collect_garbage().await;
    let pack = stack.packs("/runs-").remove(0);
    fs::remove_file(&pack).unwrap();
    restart_dispatcher(&mut stack, "10m").await;
    post(&stack.live("u", settings).await, body(1, 10)).accepted().await;

    assert!(stack.line("run list").await.ok().contains(name_of(&pack)));
    for line in lines {
        let finished = stack.line(&format!("run {line} --json")).await;
        finished.assert_fails_with(name_of(&pack));
        let others = text(&finished.0.stdout).lines().filter(|line| !line.contains(name_of(&pack)));
        assert_eq!(others.count(), 1, "{line}");
    }
}

#[tokio::test]
async fn an_operation_waits_for_an_archive_that_is_away() {
    let mut stack = eager().await;
    post(&stack.live("t", "dataField: .").await, numbers(50)).accepted().await;
    stack.until_moved("t").await;
    stack.dispatcher.process.signal(Signal::KILL);
    stack.dispatcher.process.exit().await;
    let (archive, elsewhere) = (stack.site.archive(), stack.site.dir.path().join("elsewhere"));
    fs::rename(&archive, &elsewhere).unwrap();
    restart_dispatcher(&mut stack, "10m").await;

    let id = stack.line("run cancel --where payload<20 --detach").await.ok().trim().to_owned();
    let get = async |option| stack.line(&format!("operation get {id} --json{option}")).await.rows().remove(0);
    let waiting =
        eventually("it to say why it waits", async || Some(get("").await).filter(|it| it["error"].is_string())).await;
    assert_eq!(waiting["state"], "running");
    fs::rename(&elsewhere, &archive).unwrap();
    let ended = get(" --wait").await;
    assert!(ended["done"] == 20 && ended["leftAlone"] == 0 && ended["error"].is_null(), "{ended}");
}
