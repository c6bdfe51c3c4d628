//! Repairs by a search, of groups in which only some events match.

use hookrun_client::api::*;
use hookrun_store::{RedisSettings, Repair, Repaired, RunId, RunToRepair, SecretKeys, Store};

use crate::support::*;

/// Its events are `{"c":"A"}` and so on.
async fn gather(stack: &Stack, settings: &str, customers: &str) {
    let url = stack.live("rows", &format!("transform: payload.c\n{settings}")).await;
    for customer in customers.chars() {
        post(&url, format!(r#"{{"c":"{customer}"}}"#)).id(customer).accepted().await;
    }
}

async fn failed_batch(stack: &Stack) -> String {
    gather(stack, "batch: {maxSize: 3, maxWait: 1h}", "ABC").await;
    let lease = stack.subscribe(LONG_LEASE, 1).await.lease().await;
    settle(&stack.client, &lease, fail("junk")).await;
    lease.run().id.clone()
}

#[tokio::test]
async fn a_discard_takes_a_batch_only_if_all_of_its_events_match_and_else_says_what_to_do() {
    let stack = Stack::start().await;
    let head = failed_batch(&stack).await;
    for (filters, matching) in [
        ("--all --where payload.c!='B'", 2),
        ("--all --where payload.c=='B'", 1),
        ("--state failed --where payload.c=='B'&&error=='junk'", 1),
        ("--state failed --text B", 1),
    ] {
        for mode in ["", " --dry-run"] {
            let finished = stack.line(&format!("run discard {filters}{mode}")).await;
            let stderr = text(&finished.0.stderr);
            assert!(finished.ok().starts_with("0 runs "), "{filters}{mode}");
            assert!(stderr.contains(&format!("only {matching} of the 3 events")), "{stderr}");
            assert!(stderr.contains(&format!("run retry --ungroup {head}")) && stderr.contains("left out 1 group"));
        }
    }
    assert_eq!(stack.line("run discard --all --text Z").await.ok(), "0 runs discarded.\n");
    assert_eq!(stack.counts("rows").await, RunCounts { failed: 1, grouped: 2, ..Default::default() });

    assert_eq!(stack.line("run discard --state grouped --text B").await.ok(), "1 run discarded.\n");
    assert!(stack.line("run discard --all --where payload.c!='B'&&error=='junk'").await.ok().starts_with("1 run "));
    assert_eq!(stack.counts("rows").await, RunCounts::default());
}

#[tokio::test]
async fn a_replay_takes_the_events_that_match_and_a_retry_their_whole_batch() {
    let stack = Stack::start().await;
    failed_batch(&stack).await;
    let preview = stack.line("run replay --all --where payload.c!='A' --dry-run").await;
    assert!(preview.ok().ends_with("1 run would be replayed. Their groups hold 1 more event.\n"));
    stack.line("run replay --all --where payload.c!='A'").await.ok();
    stack.line("run retry --state queued").await.ok();
    assert_eq!(stack.subscribe(LONG_LEASE, 1).await.lease().await.text(), r#"["B","C"]"#);

    assert!(stack.line("run retry --text B --dry-run").await.ok().contains("1 run would be retried."));
    assert!(stack.line("run retry --text B --ungroup").await.ok().starts_with("1 run retried."));
    assert_eq!(stack.line("run list --state queued --json --where attempt==0").await.rows().len(), 3);
}

#[tokio::test]
async fn a_waiting_group_is_not_cancelled_with_an_event_that_does_not_match_or_that_joined_later() {
    for settings in ["batch: {maxWait: 1h}", "debounce: {quiet: 1h}"] {
        let stack = Stack::start().await;
        gather(&stack, settings, "ABC").await;
        for customer in ["A", "C"] {
            let finished = stack.line(&format!("run cancel --text {customer}")).await;
            assert!(finished.ok().starts_with("0 runs cancelled. 1 run left alone"), "{settings}");
        }
        let head = stack.runs().await.into_iter().find(|run| run.state() == RunState::Queued).unwrap();
        let keys = SecretKeys::from_hex(&stack.site.secret_key).unwrap();
        let (head, store) = (
            RunId::parse(&head.id).unwrap(),
            Store::open(&RedisSettings::new(stack.site.redis.url()), &keys).await.unwrap(),
        );
        for action in [RepairAction::Cancel, RepairAction::Discard] {
            let repair = Repair { action, ungroups: false, namespace: None, state: None, changed_before_ms: None };
            let runs = [RunToRepair { most_events: Some(2), ..head.into() }];
            assert_eq!(store.repair_some(&runs, repair, None).await.unwrap().remove(0).unwrap(), Repaired::Changed);
        }
        assert_eq!(stack.counts("rows").await, RunCounts { queued: 1, grouped: 2, ..Default::default() });
        assert!(stack.line("run cancel --where payload.c<'D'").await.ok().starts_with("1 run cancelled."));
    }
}
