//! The executor protocol.

use std::{collections::HashSet, time::Duration};

use futures_util::future::join_all;
use hookrun_client::api::{settlement::Outcome, *};
use hookrun_core::time::unix_ms;
use reqwest::Method;

use crate::support::*;

/// A trigger with these settings and one queued run.
async fn one_run(settings: &str) -> Stack {
    let stack = Stack::start().await;
    post(&stack.live("orders", settings).await, "{}").accepted().await;
    stack
}

fn wait_ms(run: &Run) -> u64 {
    unix_ms(run.due_time.unwrap()) - unix_ms(run.update_time.unwrap())
}

#[tokio::test]
async fn runs_are_leased_in_order_and_only_against_credit() {
    let stack = Stack::start().await;
    let url = stack.live("orders", "").await;
    for n in 1..=5 {
        post(&url, n.to_string()).accepted().await;
    }
    let mut executor = stack.subscribe(LONG_LEASE, 0).await;
    executor.assert_idle().await;
    executor.grant(2);
    let first = executor.leases(2).await;
    executor.assert_idle().await;
    assert_eq!(stack.counts("orders").await, RunCounts { queued: 3, running: 2, ..Default::default() });

    assert_eq!(settle(&stack.client, &first[1], Outcome::Release(Release {})).await, LeaseStatus::Ok);
    executor.grant(10);
    let rest = executor.leases(4).await;
    assert_eq!(first.iter().chain(&rest).map(Lease::text).collect::<Vec<_>>(), ["1", "2", "2", "3", "4", "5"]);
    assert_eq!((&rest[0].run().id, rest[0].run().attempt), (&first[1].run().id, 1));
    assert_ne!(rest[0].token, first[1].token);
}

#[tokio::test]
async fn an_executor_gets_only_its_queue_and_waiting_runs_follow_their_trigger() {
    let stack = one_run("queue: shop").await;
    let mut other = Subscriber::open(&stack.client, "shop-eu", LONG_LEASE, 1).await;
    let mut default = stack.subscribe(LONG_LEASE, 1).await;
    tokio::join!(other.assert_idle(), default.assert_idle());
    stack.live("orders", "queue: shop-eu").await;
    assert_eq!(other.lease().await.text(), "{}");
}

#[tokio::test]
async fn triggers_take_turns() {
    let stack = Stack::start().await;
    for name in ["a", "b", "c", "d"] {
        let url = stack.live(name, "").await;
        join_all((0..10).map(|_| post(&url, "{}").accepted())).await;
    }
    let mut executor = stack.subscribe(LONG_LEASE, 0).await;
    let mut order = String::new();
    for credit in [1, 1, 1, 1, 1, 1, 1, 1, 8] {
        executor.grant(credit);
        order.extend(
            executor.leases(credit as usize).await.iter().map(|lease| lease.run().trigger.chars().last().unwrap()),
        );
    }
    assert_eq!(order, "abcd".repeat(4));
}

#[tokio::test]
async fn settling_is_safe_to_repeat_and_each_item_gets_its_own_result() {
    let stack = one_run("").await;
    let lease = stack.subscribe(LONG_LEASE, 1).await.lease().await;
    let with_result = |result: Vec<u8>| Some(Outcome::Complete(Complete { result: result.into(), reply: None }));
    let forged = format!("{}.{}", lease.run().id, "a".repeat(16));
    let settlements = vec![
        Settlement { token: "nonsense".into(), outcome: Some(complete()) },
        Settlement { token: forged, outcome: Some(fail("no")) },
        Settlement { token: lease.token.clone(), outcome: None },
        Settlement { token: lease.token.clone(), outcome: with_result(vec![0; 16 * 1024 + 1]) },
        Settlement { token: lease.token.clone(), outcome: with_result(b"done".into()) },
        Settlement { token: lease.token.clone(), outcome: Some(retry("too late")) },
    ];
    let results = stack.client.executors().settle(SettleRequest { settlements }).await.unwrap().into_inner().results;
    use LeaseStatus::{Invalid, Ok, Stale};
    assert_eq!(results.iter().map(LeaseResult::status).collect::<Vec<_>>(), [Invalid, Stale, Invalid, Invalid, Ok, Ok]);
    let run = stack.run(lease.run()).await;
    assert_eq!((run.state(), &run.result[..], run.failed_attempts.len()), (RunState::Succeeded, &b"done"[..], 0));
    assert_eq!(extend(&stack.client, &lease).await.status(), Stale);
}

#[tokio::test]
async fn runs_that_are_completed_together_each_show_their_result() {
    let stack = Stack::start().await;
    let results: [&[u8]; 9] = [b"ok", b"ok", b"ok", b"\0", b"\0", b"\xff", b"\xff", &[b'x'; 300], &[b'x'; 300]];
    post(&stack.live("orders", "dataField: .").await, numbers(results.len())).accepted().await;
    let leases = stack.subscribe(LONG_LEASE, 9).await.leases(9).await;
    let settle = |(lease, result): (&Lease, &[u8])| Settlement {
        token: lease.token.clone(),
        outcome: Some(Outcome::Complete(Complete { result: result.to_vec().into(), reply: None })),
    };
    let settlements = leases.iter().zip(results).map(settle).collect();
    stack.client.executors().settle(SettleRequest { settlements }).await.unwrap();
    for (lease, result) in leases.iter().zip(results) {
        let run = stack.run(lease.run()).await;
        assert_eq!((run.state(), &run.result[..], &run.answer[..]), (RunState::Succeeded, result, ""));
    }
    assert!(stack.runs().await.iter().all(|run| run.result.is_empty() && run.answer.is_empty()));

    stack.line(&format!("run discard {}", leases[0].run().id)).await.ok();
    let exported = stack.line("run export --all").await.rows();
    assert_eq!([&exported[0]["result"], &exported[1]["result"]], ["ok", "ok"]);
}

#[tokio::test]
async fn results_are_kept_when_there_are_too_many_kinds_to_share() {
    let stack = Stack::start().await;
    post(&stack.live("orders", "dataField: .").await, numbers(600)).accepted().await;
    let leases = stack.subscribe(LONG_LEASE, 600).await.leases(600).await;
    let result = |number: usize| format!("{:0200}", number / 3);
    let settle = |(number, lease): (usize, &Lease)| Settlement {
        token: lease.token.clone(),
        outcome: Some(Outcome::Complete(Complete { result: result(number).into(), reply: None })),
    };
    let settlements = leases.iter().enumerate().map(settle).collect();
    stack.client.executors().settle(SettleRequest { settlements }).await.unwrap();
    let exported = stack.line("run export --all").await.rows();
    let results = exported.iter().map(|row| row["result"].as_str().unwrap());
    assert_eq!(Vec::from_iter(results), Vec::from_iter((0..600).map(result)));
}

#[tokio::test]
async fn a_lease_has_the_body_only_if_that_is_asked_for_whole_and_small() {
    let stack = Stack::start().await;
    let (plain, split) = (stack.live("plain", "").await, stack.live("split", "dataField: .").await);
    let form = || request(Method::POST, &plain, "a=1").header("content-type", "application/x-www-form-urlencoded");
    form().accepted().await;
    assert_eq!(stack.subscribe(LONG_LEASE, 1).await.lease().await.body, None);

    let open = Subscription { parent: "namespaces/default".into(), with_bodies: true, ..Default::default() };
    let mut executor = Subscriber::with(&stack.client, open, 5).await;
    let text = |length: usize| format!(r#""{}""#, "x".repeat(length - 2));
    for (request, body) in [
        (form(), Some("a=1".into())),
        (post(&plain, text(256 << 10)), Some(text(256 << 10))),
        (post(&plain, text((256 << 10) + 1)), None),
        (post(&split, "[1]"), None),
        (post(&stack.live("shaped", "transform: payload.a").await, r#"{"a": 1}"#), None),
    ] {
        request.accepted().await;
        assert_eq!(executor.lease().await.body, body.map(Into::into));
    }
}

#[tokio::test]
async fn a_lapsed_lease_spends_an_attempt_and_then_changes_nothing() {
    let stack = one_run("retry: {initialBackoff: 0s}").await;
    let lapsed = stack.subscribe(SHORT_LEASE, 1).await.lease().await;
    let next = stack.subscribe(LONG_LEASE, 1).await.lease().await;
    assert_eq!((&next.run().id, next.run().attempt), (&lapsed.run().id, 2));
    assert!(next.run().failed_attempts[0].error.contains("lease expired"));
    assert_eq!(settle(&stack.client, &lapsed, complete()).await, LeaseStatus::Stale);

    assert_eq!(settle(&stack.client, &next, complete()).await, LeaseStatus::Ok);
    assert_eq!(extend(&stack.client, &lapsed).await.status(), LeaseStatus::Stale);
    assert_eq!(settle(&stack.client, &lapsed, fail("late")).await, LeaseStatus::Stale);
    assert_eq!(stack.run(next.run()).await.state(), RunState::Succeeded);
}

#[tokio::test]
async fn extending_moves_the_end_of_a_lease_but_not_past_the_attempt_timeout() {
    let stack = one_run("").await;
    let lease = stack.subscribe(LONG_LEASE, 1).await.lease().await;
    let first_end = unix_ms(lease.run().due_time.unwrap());
    until("the end to move", async || unix_ms(extend(&stack.client, &lease).await.expire_time.unwrap()) > first_end)
        .await;

    stack.live("orders", "attemptTimeout: 50ms\nretry: {maxAttempts: 1}").await;
    until("the lease to end", async || extend(&stack.client, &lease).await.status() == LeaseStatus::Stale).await;
    let run = stack.run(lease.run()).await;
    assert_eq!(run.state(), RunState::Failed);
    assert!(run.failed_attempts[0].error.contains("attemptTimeout"), "{run:?}");
}

#[tokio::test]
async fn backoff_triples_up_to_its_limit_and_varies_by_a_fifth() {
    let stack = Stack::start().await;
    let url = stack.live("orders", "retry: {initialBackoff: 1h, maxBackoff: 5h}").await;
    join_all((0..24).map(|_| post(&url, "{}").accepted())).await;
    let mut executor = stack.subscribe(LONG_LEASE, 100).await;
    let at_once =
        Outcome::Retry(Retry { error: "again".into(), delay: Duration::ZERO.try_into().ok(), ..Default::default() });
    // In each round eight runs take the trigger's backoff, and the others go straight on to their next attempt.
    for (remaining, hours) in [(24, 1), (16, 3), (8, 5)] {
        let leases = executor.leases(remaining).await;
        settle_all(&stack.client, &leases[..8], retry("busy")).await;
        settle_all(&stack.client, &leases[8..], at_once.clone()).await;
        let waits: HashSet<_> =
            join_all(leases[..8].iter().map(|it| stack.run(it.run()))).await.iter().map(wait_ms).collect();
        assert!(waits.iter().all(|wait| (hours * 2_880_000..=hours * 4_320_000).contains(wait)), "{hours}h: {waits:?}");
        assert!(waits.len() > 1);
    }
}

#[tokio::test]
async fn a_run_out_of_attempts_stays_failed_with_its_errors_until_it_is_retried() {
    let stack = one_run("retry: {maxAttempts: 2, initialBackoff: 1ms}\nretention: {count: 0}").await;
    let mut executor = stack.subscribe(LONG_LEASE, 10).await;
    let lease = executor.lease().await;
    settle(&stack.client, &lease, retry("first")).await;
    settle(&stack.client, &executor.lease().await, retry(&"é".repeat(2000))).await;
    executor.assert_idle().await;

    let run = stack.run(lease.run()).await;
    assert_eq!((run.state(), run.attempt), (RunState::Failed, 2));
    let errors: Vec<_> = run.failed_attempts.iter().map(|failed| (failed.attempt, failed.error.clone())).collect();
    assert_eq!(errors, [(1, "first".into()), (2, format!("{0}\n[… cut …]\n{0}", "é".repeat(252)))]);

    stack.cli(&["run", "retry", &run.id]).await.ok();
    let again = executor.lease().await;
    assert_eq!((again.text(), again.run().attempt), ("{}", 1));
    settle(&stack.client, &again, fail("for good")).await;
    let run = stack.run(&run).await;
    assert_eq!((run.state(), run.failed_attempts.len()), (RunState::Failed, 3));
}

#[tokio::test]
async fn two_expired_leases_then_a_retry_give_a_fresh_set_of_attempts() {
    let stack = one_run("retry: {maxAttempts: 2, initialBackoff: 1ms}").await;
    let mut executor = stack.subscribe(SHORT_LEASE, 10).await;
    for _ in 0..2 {
        let leases = executor.leases(2).await;
        assert_eq!([leases[0].run().attempt, leases[1].run().attempt], [1, 2]);
        let run = stack.run_when(leases[0].run(), RunState::Failed).await;
        stack.cli(&["run", "retry", &run.id]).await.ok();
    }
}

#[tokio::test]
async fn many_large_outputs_fit_a_default_clients_message_limit() {
    let stack = Stack::start().await;
    let url = stack.live("orders", "").await;
    let body = format!("\"{}\"", "x".repeat((1 << 20) - 2));
    for _ in 0..6 {
        post(&url, &body).accepted().await;
    }
    // As JSON, each of these characters takes six bytes.
    request(reqwest::Method::POST, &url, "\u{1}".repeat(1 << 20)).accepted().await;
    let leases = stack.subscribe(LONG_LEASE, 7).await.leases(7).await;
    assert!(leases[..6].iter().all(|lease| lease.text() == body));
    assert_eq!(leases[6].output, None);
    assert_eq!(stack.client.read_run(&leases[6].run().name, RunPart::Output).await.unwrap().len(), (6 << 20) + 2);
}

#[tokio::test]
async fn one_leases_secret_does_not_settle_its_neighbour() {
    let stack = Stack::start().await;
    post(&stack.live("orders", "dataField: .").await, "[1,2]").accepted().await;
    let leases = stack.subscribe(LONG_LEASE, 2).await.leases(2).await;
    let borrowed =
        Lease { token: leases[0].token.replace(&leases[0].run().id, &leases[1].run().id), ..Default::default() };
    assert_eq!(settle(&stack.client, &borrowed, complete()).await, LeaseStatus::Stale);
}

#[tokio::test]
async fn a_dispatcher_that_was_stopped_gives_leases_one_more_term() {
    let stack = Stack::start().await;
    post(&stack.live("orders", "").await, "{}").accepted().await;
    let lease = stack.subscribe(Duration::from_secs(12), 1).await.lease().await;
    stack.dispatcher.process.signal(Signal::STOP);
    let end = lease.run().due_time.unwrap();
    until("the lease's end", async || stack.site.ask::<(i64, i64)>(&["TIME"]).await.0 > end.seconds).await;
    stack.dispatcher.process.signal(Signal::CONT);
    until("its timer", async || stack.run(lease.run()).await.due_time != Some(end)).await;
    assert_eq!(settle(&stack.client, &lease, complete()).await, LeaseStatus::Ok);
    assert_eq!(stack.run(lease.run()).await.failed_attempts, []);
}

#[tokio::test]
async fn runs_that_fail_together_each_keep_their_own_errors() {
    let stack = Stack::start().await;
    post(&stack.live("t", "dataField: .").await, numbers(4)).accepted().await;
    let mut executor = stack.subscribe(LONG_LEASE, 9).await;
    for error in ["first", "second"] {
        let leases = executor.leases(4).await;
        assert_eq!(settle_all(&stack.client, &leases, fail(error)).await, [LeaseStatus::Ok; 4]);
        let one = leases[1].run().id.clone();
        stack
            .line(&if error == "first" { "run retry --trigger t".into() } else { format!("run retry {one}") })
            .await
            .ok();
    }
    settle(&stack.client, &executor.lease().await, fail("third")).await;
    for run in stack.runs().await {
        let errors: Vec<_> = stack.run(&run).await.failed_attempts.into_iter().map(|it| it.error).collect();
        assert_eq!(errors, ["first", "second", "third"][..if run.item_index == Some(1) { 3 } else { 2 }]);
    }
}
