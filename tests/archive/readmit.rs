//! Readmitting requests whose runs, or whose twins' runs, move to the archive.

use std::fs;

use serde_json::json;

use super::eager;
use crate::support::*;

/// Has the trigger forget its ids, as the end of their window would, and then gives it these settings.
async fn forget_ids(stack: &Stack, settings: &str) {
    stack.until_moved("t").await;
    stack.live("t", "dedupe: {window: 1ms}").await;
    let ids = stack.key_of("t", "dedupe").await;
    until("its ids to be forgotten", async || !stack.site.ask::<bool>(&["EXISTS", &ids]).await).await;
    stack.live("t", settings).await;
}

async fn refused_as_draft(stack: &Stack, requests: impl IntoIterator<Item = Request>) {
    stack.line("trigger unpublish t").await.ok();
    for request in requests {
        refused(request).await;
    }
    stack.line("trigger publish t").await.ok();
}

#[tokio::test]
async fn a_readmitted_run_is_archived_masked_and_a_kept_request_is_not_archived() {
    let (stack, credential) = (eager().await, "a-password-that-no-pack-may-have");
    let url = stack.live("t", "verify: {secret: a-wrong-secret}").await;
    let sent = |id: &str, secret| {
        post(&url, json!({"secret": SECRET}).to_string()).id(id).signed(secret).header("authorization", credential)
    };
    let request_id = refused(sent("real", SECRET)).await;
    refused(sent("forged", "a-guess")).await;
    stack.kept("t", 2).await;
    assert!(stack.packs("/events-").is_empty());

    stack.set_secret("t").await;
    assert_eq!(stack.readmit("t").await["readmitted"], 1);
    stack.until_moved("t").await;
    let [run] = &stack.runs().await[..] else { panic!("it must have one run") };
    assert!(run.readmitted && run.request_id == request_id);
    assert!(stack.line(&format!("run find {request_id}")).await.ok().contains(&run.id));

    // Packs are sealed, so it takes an export to see what they hold.
    let exported = stack.line("run export --all").await.ok().to_owned();
    assert!(exported.contains("authorization") && exported.contains("[redacted]"), "{exported}");
    let packs: Vec<_> = stack.packs("").iter().flat_map(fs::read).collect();
    assert!(!packs.is_empty());
    for held in packs.iter().map(|pack| String::from_utf8_lossy(pack)).chain([exported.into()]) {
        let unwanted = [credential, SECRET, "forged", url.rsplit('/').next().unwrap()];
        assert_eq!(unwanted.iter().find(|it| held.contains(*it)), None);
    }
    stack.kept("t", 1).await;
}

#[tokio::test]
async fn a_request_repeats_a_forgotten_id_that_ran_before_or_after_it() {
    let stack = eager().await;
    let url = stack.live("t", "").await;
    let sent = |id: &str| post(&url, "{}").id(id);
    sent("before").accepted().await;
    let other_try = sent("before").header("x-try", "2");
    refused_as_draft(&stack, [sent("before"), other_try, sent("after"), sent("lost")]).await;
    stack.kept("t", 4).await;
    sent("after").accepted().await;
    forget_ids(&stack, "dedupe: {window: 7d}").await;

    // One at a time, since the first to go must leave the id to the other that claims it.
    for row in &stack.line("trigger readmit t --dry-run --list --json").await.rows()[..4] {
        let totals = stack.readmit(&format!("t --request {}", row["requestId"].as_str().unwrap())).await;
        assert_eq!(totals[if row["deliveryId"] == "lost" { "readmitted" } else { "duplicates" }], 1, "{row}");
    }
    assert_eq!(stack.runs().await.len(), 3);
    assert!(!stack.site.ask::<bool>(&["EXISTS", &stack.key_of("t", "refused").await]).await);
}

#[tokio::test]
async fn items_repeat_forgotten_ids_and_an_id_that_was_not_noted_needs_force() {
    let (stack, by_item) = (eager().await, "dataField: .\ndedupe: {by: payload.id}");
    let url = stack.live("t", by_item).await;
    let sent = |ids: &[&str]| post(&url, json!(Vec::from_iter(ids.iter().map(|id| json!({"id": id})))).to_string());
    sent(&["a"]).accepted().await;
    refused_as_draft(&stack, [sent(&["a", "b"])]).await;
    stack.live("t", "dataField: .").await;
    refused_as_draft(&stack, [sent(&["c"])]).await;
    stack.kept("t", 2).await;
    forget_ids(&stack, by_item).await;

    let totals = stack.readmit("t").await;
    assert_eq!([&totals["readmitted"], &totals["tooOld"]], [1, 1]);
    stack.kept("t", 1).await;
    assert_eq!(stack.readmit("t --force").await["readmitted"], 1);
    assert_eq!(Vec::from_iter(stack.runs().await.into_iter().map(|run| run.delivery_id)), ["c", "b", "a"]);
}
