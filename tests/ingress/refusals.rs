//! Which refused requests are kept, within what bounds, and what shows of them.

use std::fs;

use futures_util::future::join_all;
use hookrun_store::SecretKeys;
use rand::distr::{Alphanumeric, SampleString};
use reqwest::Method;

use crate::support::*;

const WRONG: &str = "verify: {secret: a-wrong-secret}";

/// JSON that does not compress.
fn noise(size: usize) -> String {
    format!("{:?}", Alphanumeric.sample_string(&mut rand::rng(), size))
}

async fn behind_a_proxy(redis_arguments: &[&str]) -> Stack {
    let mut stack = Stack::on(Site::new(redis_arguments).await, &["--log", "info"]).await;
    stack.ingress = stack.site.start_ingress(&["--trusted-proxies", "127.0.0.1", "--log", "info"]).await;
    stack
}

async fn refusal_keys(stack: &Stack) -> Vec<String> {
    stack.site.ask(&["KEYS", "*:refus*"]).await
}

#[tokio::test]
async fn refusals_that_may_be_our_own_mistake_are_kept_and_no_others() {
    let stack = Stack::start().await;
    let settings = format!("verify: {{secret: {SECRET}}}\nschema: {{type: object}}\nmaxBodySize: 1KiB");
    let url = stack.live("orders", &settings).await;
    post(&url, "{}").send().await.assert_error(401, "unauthorized");
    post(&url, "{").signed(SECRET).send().await.assert_error(400, "invalid_body");
    post(&url, "[]").signed(SECRET).send().await.assert_error(422, "invalid_payload");
    post(&url, noise(2000)).send().await.assert_error(413, "too_large");
    request(Method::PUT, &url, "{}").send().await.assert_error(405, "method_not_allowed");
    post(&format!("{url}/more"), "{}").send().await.assert_error(404, "not_found");
    stack.cli(&["trigger", "send", "orders", "-d", "[1]"]).await.assert_fails_with("422");

    stack.apply("orders", &format!("state: draft\n{settings}")).await;
    post(&url, "1").send().await.assert_error(409, "not_published");
    post(&url, noise(2000)).send().await.assert_error(409, "not_published");
    stack.apply("orders", &format!("allowIps: 192.0.2.1\n{settings}")).await;
    post(&url, "2").send().await.assert_error(409, "not_published");

    stack.live("orders", &settings).await;
    stack.line("trigger rotate-url orders").await.ok();
    request(Method::GET, &url, "").refused_as_retired().await;
    post(&url, "3").refused_as_retired().await;
    assert_eq!(stack.kept("orders", 5).await.dropped, 0);

    post(&stack.live("waiting", "sender: github").await, "{}").send().await.assert_error(503, "unavailable");
    stack.kept("waiting", 1).await;
    assert!(stack.line("trigger activity orders").await.ok().contains(": 5 refused requests, "));
}

#[tokio::test]
async fn junk_pushes_out_junk_however_it_varies_its_address_within_a_site() {
    let stack = behind_a_proxy(&[]).await;
    let url = stack.ingress.rebase(&stack.live("orders", &format!("{WRONG}\nkeepRefused: {{size: 100KiB}}")).await);
    let from = |address: &str, body: String| post(&url, body).header("x-forwarded-for", address);
    for number in 0..10 {
        from("192.0.2.1", noise(1000)).id(number).signed(SECRET).send().await;
    }
    for round in 0..10 {
        let addresses = (0..20).flat_map(|host| ["198.51.100.7".into(), format!("2001:db8:1:{round}{host}::1")]);
        join_all(addresses.map(|address: String| from(&address, noise(1000)).send())).await;
    }
    from("192.0.2.1", noise(200_000)).signed(SECRET).send().await;
    let counted = async || Some(stack.kept_now("orders").await).filter(|kept| kept.count + kept.dropped == 411);
    let kept = eventually("each to be kept or dropped", counted).await;
    assert!((90 << 10..=100 << 10).contains(&kept.bytes), "{kept:?}");

    stack.set_secret("orders").await;
    assert_eq!(stack.readmit("orders").await["readmitted"], 10);
}

#[tokio::test]
async fn they_go_with_their_age_with_a_change_of_the_setting_and_with_their_trigger() {
    let stack = Stack::start().await;
    let refuse = async |settings: &str| {
        let url = stack.live("orders", &format!("{WRONG}\n{settings}")).await;
        join_all((0..5).map(|_| post(&url, noise(1000)).send())).await;
    };
    let all_gone = async || until("their removal", async || refusal_keys(&stack).await.is_empty()).await;
    refuse("keepRefused: {age: 100ms}").await;
    all_gone().await;
    assert_eq!(stack.kept_now("orders").await.dropped, 0);

    refuse("").await;
    stack.kept("orders", 5).await;
    stack.live("orders", "keepRefused: {size: 5KiB}").await;
    assert_eq!(stack.kept("orders", 2).await.dropped, 3);
    refuse("keepRefused: off").await;
    all_gone().await;

    refuse("").await;
    stack.kept("orders", 5).await;
    let usage = format!("hookrun:{{{}}}:usage", partition_of(&stack.trigger("orders").await));
    stack.line("trigger delete orders").await.ok();
    assert_eq!(refusal_keys(&stack).await, [""; 0]);
    assert_eq!(stack.site.ask::<i64>(&["HGET", &usage, " refused"]).await, 0);
}

#[tokio::test]
async fn they_take_no_quota_and_leave_redis_before_history_does() {
    let stack = behind_a_proxy(&["--maxmemory", "32mb"]).await;
    let (junk, real) = (stack.live("junk", WRONG).await, stack.live("real", "").await);
    let (junk, real) = (stack.ingress.rebase(&junk), stack.ingress.rebase(&real));
    let stored = async || stack.line("namespace get default --json").await.rows()[0]["storedBytes"].clone();
    let (before, body) = (stored().await, noise(300_000));
    for number in 0..40 {
        post(&junk, &body).id(number).send().await.assert_error(401, "unauthorized");
    }
    let bounded =
        async || Some(stack.kept_now("junk").await).filter(|it| it.count + it.dropped == 40 && it.bytes <= 8 << 20);
    assert!(eventually("a quarter of the memory at most", bounded).await.count > 20);
    assert_eq!(stored().await, before);

    let mut executor = stack.subscribe(LONG_LEASE, 1).await;
    post(&real, "{}").accepted().await;
    settle(&stack.client, &executor.lease().await, complete()).await;
    while stack.kept_now("junk").await.count > 5 {
        post(&real, &body).accepted().await;
    }
    assert_eq!(stack.counts("real").await.succeeded, 1);
}

#[tokio::test]
async fn they_get_no_delivery_refused_even_while_no_dispatcher_runs() {
    let mut stack = Stack::on(Site::new(&["--maxmemory", "32mb"]).await, &["--log", "info"]).await;
    let (junk, real, body) = (stack.live("junk", WRONG).await, stack.live("real", "").await, noise(300_000));
    for number in 0..20 {
        post(&junk, &body).id(number).send().await;
    }
    stack.kept("junk", 20).await;
    stack.dispatcher.process.signal(Signal::KILL);
    stack.dispatcher.process.exit().await;
    for _ in 0..200 {
        if post(&real, &body).send().await.status != 202 {
            return assert_eq!(refusal_keys(&stack).await, [""; 0]);
        }
    }
    panic!("Redis never filled up");
}

#[tokio::test]
async fn nothing_of_them_is_readable_in_redis_and_they_outlast_a_new_secret_key() {
    let mut stack = Stack::on(Site::new(&["--rdbcompression", "no"]).await, &[]).await;
    let url = stack.live("orders", "verify: {type: bearer, secret: a-wrong-secret}").await;
    let refused = post(&format!("{url}?key=in-the-query"), r#"{"card":"in-the-body"}"#);
    refused.header("authorization", format!("Bearer {SECRET}")).header("cookie", "in-a-cookie").send().await;
    stack.kept("orders", 1).await;
    stack.site.ask::<()>(&["SAVE"]).await;
    for file in ["appendonlydir/appendonly.aof.1.incr.aof", "dump.rdb"] {
        let held = fs::read(stack.site.dir.path().join("redis").join(file)).unwrap();
        let held = String::from_utf8_lossy(&held);
        assert!(held.contains(":refused_order"));
        for confidential in [SECRET, "in-the-query", "in-the-body", "in-a-cookie", url.rsplit('/').next().unwrap()] {
            assert!(!held.contains(confidential), "{confidential} in {file}");
        }
    }

    let new_key = SecretKeys::random_hex();
    stack.ingress.process.signal(Signal::TERM);
    stack.ingress.process.exit().await;
    for keys in [format!("{new_key},{}", stack.site.secret_key), new_key] {
        stack.dispatcher.process.signal(Signal::TERM);
        stack.dispatcher.process.exit().await;
        stack.site.secret_key = keys;
        (stack.dispatcher, stack.client) = stack.another_dispatcher(&[]).await;
        // A service's last announcement can land after it has signed off, and then lapses.
        until("the reseal", async || stack.line("key reseal").await.0.status.success()).await;
    }
    stack.set_secret("orders").await;
    assert_eq!(stack.readmit("orders").await["readmitted"], 1);
    let exported = stack.line("run export --all").await.ok().to_owned();
    assert!(exported.contains("in-the-body") && !exported.contains(SECRET) && !exported.contains("in-a-cookie"));
}

#[tokio::test]
async fn activity_shows_a_refused_requests_delivery_id_as_harmless_text() {
    let stack = Stack::start().await;
    let url = stack.live("orders", &format!("verify: {{secret: {SECRET}}}")).await;
    for id in ["d-1".into(), format!("x{SECRET}"), "y".repeat(5000)] {
        post(&url, "{").id(id).send().await;
    }
    stack.live("orders", "dedupe: {by: payload.id}").await;
    post(&url, r#"{"id":"a\u001b[2J\nb"}"#).send().await;
    stack.live("orders", "").await;
    stack.line("trigger rotate-url orders").await.ok();
    post(&url, "{}").id("late").refused_as_retired().await;

    let rows = stack.line("trigger activity orders --json").await.rows();
    let ids: Vec<_> = rows[1..].iter().map(|row| row["deliveryId"].as_str().unwrap()).collect();
    assert_eq!(ids, ["late", "a?[2J?b", &format!("{}…", "y".repeat(253)), "x[redacted]", "d-1"]);
    assert!(stack.line("trigger activity orders").await.ok().contains("  delivery id d-1\n"));
}
