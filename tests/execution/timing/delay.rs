use super::*;

const HOUR_MS: u64 = 3_600_000;

#[tokio::test]
async fn a_run_waits_its_delay_through_a_killed_dispatcher() {
    let mut stack = Stack::start().await;
    let url = stack.live("later", "delay: 1500ms").await;
    deliver(&url, &["a1", "a2"]).await;
    stack.dispatcher.process.signal(Signal::KILL);
    stack.dispatcher.process.exit().await;
    (stack.dispatcher, stack.client) = stack.another_dispatcher(&[]).await;
    let leases = stack.subscribe(LONG_LEASE, 10).await.leases(2).await;
    assert_eq!(ids(&leases), ["a1", "a2"]);
    assert!(leases.iter().all(|lease| start_ms(lease) >= stored_ms(lease.run()) + 1500));
}

#[tokio::test]
async fn a_waiting_run_says_until_when_and_holds_its_key_until_it_is_hurried() {
    let stack = Stack::start().await;
    let url =
        stack.live("later", "orderBy: payload.key\ndelay: 'duration(payload.id == \"a1\" ? \"1h\" : \"0s\")'").await;
    deliver(&url, &["a1", "a2", "b1"]).await;
    let mut executor = stack.subscribe(LONG_LEASE, 10).await;
    assert_eq!(ids(&executor.leases(1).await), ["b1"]);
    executor.assert_idle().await;
    let (first, second) = (run_of(&stack, "a1").await, run_of(&stack, "a2").await);
    assert_eq!((first.state(), first.wait_reason()), (RunState::Queued, WaitReason::Delay));
    assert!((HOUR_MS..=HOUR_MS + 1).contains(&(due_ms(&first) - stored_ms(&first))));
    assert_eq!((second.wait_reason(), second.due_time), (WaitReason::OrderKey, None));
    assert_eq!(stack.counts("later").await.queued, 2);

    // Taking back a cancellation does not cut the wait short.
    stack.cli(&["run", "cancel", &second.id]).await.ok();
    stack.cli(&["run", "cancel", &first.id]).await.ok();
    stack.cli(&["run", "retry", &first.id]).await.ok();
    assert_eq!(stack.run(&first).await.due_time, first.due_time);
    hurry(&stack, "a1").await;
    assert_eq!(ids(&executor.leases(1).await), ["a1"]);
}

#[tokio::test]
async fn a_time_in_the_payload_is_kept_to_and_one_that_is_too_far_fails_its_run() {
    let stack = Stack::start().await;
    let url = stack.live("later", "delay: timestamp(payload.at)").await;
    let soon_ms = hookrun_service::now_ms() + HOUR_MS;
    let soon = hookrun_core::time::rfc3339(soon_ms);
    for (id, at) in [("past", "2001-01-01T00:00:00Z"), ("soon", &soon), ("far", "2999-01-01T00:00:00Z")] {
        post(&url, format!(r#"{{"at":"{at}"}}"#)).id(id).accepted().await;
    }
    assert_eq!(ids(&stack.subscribe(LONG_LEASE, 10).await.leases(1).await), ["past"]);
    assert_eq!(due_ms(&run_of(&stack, "soon").await), soon_ms);
    let far = run_of(&stack, "far").await;
    assert_eq!(far.state(), RunState::Failed);

    stack.live("later", "delay: 1h\nsamplePayload: {}").await;
    stack.cli(&["run", "retry", &far.id]).await.ok();
    assert_eq!(stack.run(&far).await.wait_reason(), WaitReason::Delay);
    let tested = stack
        .client
        .triggers()
        .test_trigger(TestTriggerRequest { name: trigger_name("later"), ..Default::default() })
        .await;
    assert_eq!(tested.unwrap().into_inner().delays, ["the route `default` delays it by 1h"]);
}
