//! Judging kept refusals again.

use futures_util::future::join_all;
use hookrun_client::api::*;
use hookrun_service::now_ms;
use rand::distr::{Alphanumeric, SampleString};
use serde_json::json;

use crate::support::*;

const WRONG: &str = "verify: {secret: a-wrong-secret}";

async fn delivery_ids(stack: &Stack) -> Vec<String> {
    stack.runs().await.into_iter().rev().map(|run| run.delivery_id).collect()
}

#[tokio::test]
async fn of_300_deliveries_refused_for_a_wrong_secret_among_forged_ones_exactly_those_start_once() {
    let stack = Stack::on(Site::new(&[]).await, &["--log", "info"]).await;
    let url = stack.live("orders", WRONG).await;
    for number in 0..300 {
        let real = post(&url, number.to_string()).id(number).signed(SECRET);
        let forged = post(&url, "\"forged\"").id(number).signed("a-guess");
        join_all([real, forged].map(refused)).await;
    }
    stack.kept("orders", 600).await;
    assert_eq!(stack.readmit("orders").await["refusedBy"], json!({"unauthorized": 600}));

    stack.set_secret("orders").await;
    assert_eq!(stack.readmit("orders --dry-run").await["readmitted"], 300);
    assert_eq!(stack.runs().await, []);
    let said = "300 requests readmitted, 300 runs started.\n300 requests did not pass (300 unauthorized).\n";
    assert_eq!(stack.line("trigger readmit orders").await.ok(), said);
    assert_eq!(stack.readmit("orders").await["readmitted"], 0);
    post(&url, "7").id(7).signed(SECRET).accepted().await;

    let leases = stack.subscribe(LONG_LEASE, 400).await.leases(300).await;
    assert_eq!(Vec::from_iter(leases.iter().map(Lease::text)), Vec::from_iter((0..300).map(|it| it.to_string())));
    assert_eq!(stack.runs().await.len(), 300);
    assert_eq!(stack.kept("orders", 300).await.readmitted, 300);
    let audit = stack.line("audit --json").await.rows();
    assert!(audit[0]["action"] == "ReadmitRequests" && audit[0]["detail"].as_str().unwrap().ends_with(" passed"));
}

#[tokio::test]
async fn requests_without_ids_start_once_when_readmits_race_or_one_is_cut_short() {
    let Pair { stack, clients, second_dispatcher: _running, .. } = Pair::start().await;
    let url = stack.live("orders", &format!("{WRONG}\ndedupe: off")).await;
    for copy in 0..2 {
        let sent = (0..50).map(|number| post(&url, number.to_string()).signed(SECRET).header("via", copy.to_string()));
        join_all(sent.map(refused)).await;
    }
    stack.kept("orders", 50).await;
    stack.set_secret("orders").await;
    let keys: Vec<String> = stack.site.ask(&["KEYS", "*:refus*"]).await;
    for key in &keys {
        stack.site.ask::<()>(&["COPY", key, &format!("{key}:before")]).await;
    }

    let request = ReadmitRequestsRequest { name: trigger_name("orders"), ..Default::default() };
    let races = clients.iter().cycle().take(6).map(async |it| it.triggers().readmit_requests(request.clone()).await);
    let results = join_all(races).await.into_iter().flat_map(|page| page.unwrap().into_inner().results);
    assert_eq!(results.filter(|result| result.outcome() == ReadmitOutcome::Admitted).count(), 50);

    // As a dispatcher leaves it that dies when it has stored the runs.
    for key in &keys {
        stack.site.ask::<()>(&["RENAME", &format!("{key}:before"), key]).await;
    }
    let again = stack.readmit("orders").await;
    assert_eq!([&again["readmitted"], &again["duplicates"]], [0, 50]);
    assert_eq!(stack.runs().await.len(), 50);
    stack.kept("orders", 0).await;
}

#[tokio::test]
async fn a_signed_time_is_judged_as_of_the_arrival_and_an_old_request_needs_force() {
    let stack = Stack::start().await;
    let url = stack.live("pay", &format!("sender: stripe\n{WRONG}")).await;
    let from_stripe = |id: &str, time_ms: u64| {
        let (time, body) = (time_ms / 1000, format!(r#"{{"id":"{id}"}}"#));
        let signed = signature(SECRET, format!("{time}.{body}").as_bytes());
        post(&url, body).header("stripe-signature", format!("t={time},v1={signed}"))
    };
    for (id, age_ms) in [("lost", 0), ("retried", 0), ("captured", 4_000_000)] {
        refused(from_stripe(id, now_ms() - age_ms)).await;
    }
    stack.kept("pay", 3).await;
    stack.set_secret("pay").await;
    stack.live("pay", "sender: stripe\ndedupe: {window: 1ms}").await;
    assert_eq!(from_stripe("retried", now_ms() + 5000).send().await.status / 100, 2);

    let held = stack.readmit("pay").await;
    assert_eq!([&held["readmitted"], &held["tooOld"], &held["refused"]], [0, 2, 1]);
    let forced = stack.readmit("pay --force").await;
    assert_eq!([&forced["readmitted"], &forced["duplicates"], &forced["refused"]], [1, 1, 1]);
    assert_eq!(delivery_ids(&stack).await, ["retried", "lost"]);
}

#[tokio::test]
async fn hits_on_a_retired_url_need_their_flag_and_keep_no_token() {
    let stack = Stack::start().await;
    let url = stack.live("orders", "schema: {type: object}").await;
    refused(post(&url, "1").id("before")).await;
    stack.line("trigger rotate-url orders").await.ok();
    refused(post(&url, json!({"hook": url}).to_string()).id("after").header("x-original-url", &url)).await;
    stack.live("orders", "retiredUrl: accept").await;
    post(&url, "2").id("swallowed").accepted().await;
    stack.kept("orders", 3).await;

    assert_eq!(stack.readmit("orders").await["retiredUrl"], 3);
    assert_eq!(stack.readmit("orders --retired-url").await["readmitted"], 3);
    assert_eq!(delivery_ids(&stack).await, ["before", "after", "swallowed"]);
    let exported = stack.line("run export --all").await.ok().to_owned();
    assert!(exported.contains("/hooks/[redacted]") && !exported.contains(url.rsplit('/').next().unwrap()));
}

#[tokio::test]
async fn one_request_is_found_explained_and_readmitted_by_its_id() {
    let stack = Stack::start().await;
    let url = stack.live("orders", &format!("{WRONG}\nrateLimit: {{requestsPerSecond: 0.001}}")).await;
    let large = format!("{:?}", Alphanumeric.sample_string(&mut rand::rng(), 900_000));
    let first = refused(post(&url, &large).id("large").signed(SECRET)).await;
    let copy = refused(post(&url, &large).id("large").signed(SECRET)).await;
    refused(post(&url, "{}").id("other").signed(SECRET)).await;
    stack.kept("orders", 2).await;
    let find = async || stack.line(&format!("run find {first}")).await.ok().to_owned();
    assert!(find().await.contains("It is kept, and `hookrun trigger readmit`"));
    let by_id = format!("trigger readmit orders --request {copy}");
    stack.line(&by_id).await.assert_fails_with("secret");

    stack.set_secret("orders").await;
    stack.line("trigger unpublish orders").await.ok();
    stack.line(&by_id).await.assert_fails_with("publish it first");
    stack.line("trigger publish orders").await.ok();
    stack.live("others", "").await;
    stack.line(&by_id.replace("orders", "others")).await.assert_fails_with("keeps no refused request with this id");
    assert_eq!(stack.readmit("orders --since 2100-01-01T00:00:00Z").await["readmitted"], 0);
    assert_eq!(stack.readmit("orders --until 1d").await["readmitted"], 0);

    // It may be counted before its last piece is written.
    let listed = async || Some(stack.line(&format!("{by_id} --list --json")).await).filter(|it| it.0.status.success());
    let (row, run) = (eventually("all of it", listed).await.rows().remove(0), stack.runs().await.remove(0));
    assert_eq!([&row["deliveryId"], &row["outcome"], &row["runId"]], ["large", "admitted", &run.id]);
    assert!(run.readmitted && run.request_id == first);
    assert_eq!(stack.outputs().await, [large]);
    assert!(find().await.contains("It was readmitted") && find().await.contains(&run.id));
    stack.line(&by_id).await.assert_fails_with("keeps no refused request with this id");
    assert_eq!(stack.readmit("orders --since 1d").await["readmitted"], 1);
}

#[tokio::test]
async fn a_readmitted_event_displaces_no_newer_one_in_a_debounce() {
    let stack = Stack::start().await;
    let settings = "debounce: {quiet: 1h}";
    let url = stack.live("orders", &format!("{settings}\nschema: {{type: object}}")).await;
    let heads = async || {
        let runs = stack.runs().await.into_iter().filter(|run| run.state() == RunState::Queued);
        Vec::from_iter(runs.map(|run| (run.delivery_id, run.group_size)))
    };
    refused(post(&url, "1").id("older")).await;
    stack.kept("orders", 1).await;
    post(&url, "{}").id("accepted").accepted().await;
    let newer = refused(post(&url, "3").id("newer")).await;
    stack.kept("orders", 2).await;
    stack.live("orders", settings).await;

    let listed = stack.line("trigger readmit orders --dry-run --list --json").await.rows();
    stack.readmit(&format!("orders --request {}", listed[0]["requestId"].as_str().unwrap())).await;
    assert_eq!(heads().await, [("accepted".into(), 2)]);
    stack.readmit(&format!("orders --request {newer}")).await;
    assert_eq!(heads().await, [("newer".into(), 3)]);
}

#[tokio::test]
async fn a_request_that_finds_no_room_stays_kept() {
    let stack = Stack::start().await;
    refused(post(&stack.live("orders", WRONG).await, "{}").signed(SECRET)).await;
    stack.kept("orders", 1).await;
    stack.set_secret("orders").await;
    stack.line("namespace update default --max-stored-bytes 1KiB").await.ok();
    stack.line("trigger readmit orders").await.assert_fails_with("maxStoredBytes");
    stack.line("namespace update default --max-stored-bytes 1MiB").await.ok();
    assert_eq!(stack.readmit("orders").await["readmitted"], 1);
}
