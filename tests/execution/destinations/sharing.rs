//! Several dispatchers, their ends, and tenants that share one.

use std::collections::BTreeSet;

use tokio::sync::watch;

use super::*;

const SHORT_LEASE: [&str; 2] = ["--outbound-lease", "1s"];

/// Holds every request until it is opened.
async fn gated() -> (Endpoint, watch::Sender<bool>) {
    let (gate, is_open) = watch::channel(false);
    let endpoint = Endpoint::answering(move |_| {
        let mut is_open = is_open.clone();
        async move {
            let _ = is_open.wait_for(|is_open| *is_open).await;
            reply(204, "")
        }
    });
    (endpoint.await, gate)
}

async fn take(endpoint: &mut Endpoint, count: usize) -> Vec<Received> {
    let mut taken = Vec::new();
    while taken.len() < count {
        taken.push(endpoint.next().await);
    }
    taken
}

fn ids(requests: &[Received]) -> BTreeSet<&str> {
    requests.iter().map(|got| got.header("webhook-id").unwrap()).collect()
}

fn split_to(endpoint: &Endpoint) -> String {
    format!("dataField: .\nretry: {{initialBackoff: 1ms}}\n{}", destination(&endpoint.url, "timeout: 5m"))
}

#[tokio::test]
async fn two_dispatchers_keep_to_one_limit_and_send_each_run_once() {
    let (stack, (mut endpoint, gate)) = (stack().await, gated().await);
    let _second = stack.another_dispatcher(&LOOPBACK).await;
    post(&stack.live("orders", &split_to(&endpoint)).await, numbers(2000)).accepted().await;
    let mut got = take(&mut endpoint, 32).await;
    assert_eq!((stack.counts("orders").await.running, endpoint.so_far().len()), (32, 0));
    let (status, routes) = (stack.line("status").await, stack.line("route list orders").await);
    assert!(!status.ok().contains("no executor") && status.ok().contains(&endpoint.url), "{}", status.ok());
    assert!(routes.ok().contains(&endpoint.url) && !routes.ok().contains('@'), "{}", routes.ok());
    assert!(!stack.line("doctor").await.ok().contains("no executor"));
    gate.send_replace(true);
    stack.until_succeeded("orders", 2000).await;
    got.extend(endpoint.so_far());
    assert_eq!((got.len(), ids(&got).len()), (2000, 2000));
}

#[tokio::test]
async fn what_a_killed_dispatcher_was_sending_is_sent_by_another_under_the_same_ids() {
    let (mut stack, (mut endpoint, gate)) = (stack_with(&SHORT_LEASE).await, gated().await);
    post(&stack.live("orders", &split_to(&endpoint)).await, numbers(100)).accepted().await;
    let cut_off = take(&mut endpoint, 32).await;
    let (_second, client) = stack.another_dispatcher(&LOOPBACK).await;
    stack.dispatcher.process.signal(Signal::KILL);
    stack.dispatcher.process.exit().await;
    stack.client = client;
    gate.send_replace(true);
    stack.until_succeeded("orders", 100).await;
    let sent = endpoint.so_far();
    assert!(ids(&sent).len() == 100 && ids(&sent).is_superset(&ids(&cut_off)));
}

#[tokio::test]
async fn attempts_that_end_while_redis_is_away_are_settled_when_it_is_back_and_not_repeated() {
    let (mut stack, (mut endpoint, gate)) = (stack_with(&["--outbound-lease", "5m"]).await, gated().await);
    post(&stack.live("orders", &split_to(&endpoint)).await, numbers(100)).accepted().await;
    let mut got = take(&mut endpoint, 32).await;
    stack.site.redis.stop(Signal::KILL).await;
    gate.send_replace(true);
    stack.dispatcher.process.wait_for("settle or renew").await;
    stack.site.redis.launch().await.unwrap();
    got.extend(take(&mut endpoint, 68).await);
    until("Redis", async || stack.line("status").await.0.status.success()).await;
    stack.until_succeeded("orders", 100).await;
    assert_eq!((ids(&got).len(), endpoint.so_far().len()), (100, 0));
}

#[tokio::test]
async fn a_lease_is_renewed_while_its_request_lasts_and_a_cancelled_run_gives_up_its_place() {
    let options = ["--outbound-lease", "3s", "--outbound-concurrency", "2"];
    let (stack, (mut endpoint, gate)) = (stack_with(&options).await, gated().await);
    post(&stack.live("orders", &split_to(&endpoint)).await, numbers(2)).accepted().await;
    endpoint.next().await;
    let [second, first] = &stack.runs().await[..] else { panic!("two runs were started") };
    let ms = |time: Option<_>| time.map_or(0, hookrun_core::time::unix_ms);
    until("renewals", async || ms(stack.run(first).await.due_time) > ms(first.due_time) + 3000).await;
    assert_eq!((stack.run(first).await.attempt, stack.run(second).await.attempt), (1, 0));
    stack.line(&format!("run cancel {}", first.id)).await.ok();
    assert_eq!(endpoint.next().await.body, "1");
    gate.send_replace(true);
    stack.run_when(second, RunState::Succeeded).await;
}

#[tokio::test]
async fn on_shutdown_requests_finish_until_the_deadline_and_the_rest_are_released() {
    let mut stack = stack_with(&["--shutdown-timeout", "6s"]).await;
    let ((mut quick, gate), mut mute) = (gated().await, Endpoint::mute().await);
    for (name, endpoint) in [("quick", &mut quick), ("mute", &mut mute)] {
        post(&stack.live(name, &split_to(endpoint)).await, "[1]").accepted().await;
        endpoint.next().await;
    }
    stack.dispatcher.process.signal(Signal::TERM);
    stack.dispatcher.process.wait_for("shutting down").await;
    gate.send_replace(true);
    assert!(stack.dispatcher.process.exit().await.success());
    let (_second, client) = stack.another_dispatcher(&LOOPBACK).await;
    stack.client = client;
    assert_eq!(mute.next().await.header("hookrun-attempt"), Some("1"));
    assert_eq!((stack.counts("quick").await.succeeded, quick.so_far().len()), (1, 0));
}

#[tokio::test]
async fn a_tenant_with_many_slow_routes_holds_up_neither_another_tenant_nor_its_own_healthy_route() {
    let stack = stack_with(&["--outbound-concurrency", "800"]).await;
    let (mut mute, healthy, tenant) =
        (Endpoint::mute().await, Endpoint::accepting().await, stack.tenant("slow", "").await);
    // More of them stand at the front of the turn order than one look takes in.
    let routes: String = (0..40).map(|n| format!("  r{n}: {{}}\n")).collect();
    let slow = tenant.apply("slow", &format!("state: live\n{}routes:\n{routes}", split_to(&mute))).await.unwrap();
    post(&slow.url, numbers(100)).accepted().await;
    let routes_of = async |trigger: &Trigger| {
        let trigger = tenant.client.triggers().get_trigger(GetTriggerRequest { name: trigger.name.clone() }).await;
        trigger.unwrap().into_inner().routes.into_iter().map(|route| route.runs.unwrap())
    };
    until("every slow route to be busy", async || routes_of(&slow).await.all(|runs| runs.running > 0)).await;

    let own = tenant.apply("own", &format!("state: live\n{}", split_to(&healthy))).await.unwrap();
    post(&own.url, numbers(100)).accepted().await;
    post(&stack.live("other", &split_to(&healthy)).await, numbers(100)).accepted().await;
    stack.until_succeeded("other", 100).await;
    until("its own healthy route", async || routes_of(&own).await.all(|runs| runs.succeeded == 100)).await;
    take(&mut mute, 300).await;
    assert!(mute.so_far().len() <= 100, "a namespace gets half of the room");
}
