//! One trigger, several consumers.

use std::{collections::BTreeSet, fs, ops::Range};

use futures_util::future::join_all;
use hookrun_client::api::*;
use serde_json::json;

use crate::support::*;

async fn runs_on(stack: &Stack, route: &str) -> Vec<Run> {
    stack.list(RunFilter { route: route.into(), ..Default::default() }, 200).await.into_iter().rev().collect()
}

async fn ids_on(stack: &Stack, route: &str) -> Vec<u32> {
    runs_on(stack, route).await.iter().map(|run| run.delivery_id.parse().unwrap()).collect()
}

async fn send(url: &str, ids: Range<u32>) {
    for id in ids {
        post(url, format!(r#"{{"n":{id}}}"#)).id(id).accepted().await;
    }
}

async fn apply_file(stack: &Stack, settings: &str, options: &str) -> Finished {
    fs::write(stack.site.dir.path().join("t.yaml"), format!("name: t\nstate: live\n{settings}")).unwrap();
    stack.line(format!("apply -f t.yaml {options}").trim_end()).await
}

#[tokio::test]
async fn four_routes_each_get_exactly_their_events_through_kills_a_pause_and_a_backfill() {
    const FIRST: &str = "retry: {maxAttempts: 2, initialBackoff: 1ms}\nroutes:
  healthy: {queue: work, retry: {maxAttempts: 50}}
  failing: {queue: work}
  unserved: {queue: nobody}";
    let mut stack = Stack::start().await;
    let path = stack.live("t", FIRST).await;
    let executor = |stack: &Stack| {
        let script = r#"test "$HOOKRUN_ROUTE" != failing && echo "$HOOKRUN_ROUTE $(cat)" >>done"#;
        Process::start(&mut stack.command(&["exec", "--queue", "work", "--lease", "1s", "--", "sh", "-c", script]))
    };
    let mut working = executor(&stack);
    send(&path, 0..20).await;
    stack
        .live(
            "t",
            &format!("{FIRST}\n  even: {{queue: work, filter: int(payload.n) % 2 == 0, retry: {{maxAttempts: 50}}}}"),
        )
        .await;
    stack.line("route pause t healthy").await.ok();
    send(&path, 20..40).await;

    for process in [&mut working, &mut stack.ingress.process, &mut stack.dispatcher.process] {
        process.signal(Signal::KILL);
        process.exit().await;
    }
    stack.site.redis.stop(Signal::KILL).await;
    stack.site.redis.launch().await.unwrap();
    stack.ingress = stack.site.start_ingress(&[]).await;
    (stack.dispatcher, stack.client) = stack.another_dispatcher(&[]).await;
    let _working = executor(&stack);
    send(&stack.ingress.rebase(&path), 30..60).await;

    assert_eq!(
        stack.line("route backfill t even --dry-run").await.ok(),
        "10 runs would be added. A filter turned down 30 events.\n"
    );
    for added in [10, 0] {
        assert_eq!(stack.line("route backfill t even --json").await.rows()[0]["added"], added);
    }
    let rows = async || {
        let rows = stack.line("route list t --json").await.rows();
        json!(Vec::from_iter(rows.iter().map(|it| json!([
            it["name"],
            it["runs"]["succeeded"],
            it["runs"]["failed"],
            it["runs"]["queued"]
        ]))))
    };
    until("the filtered route", async || rows().await[0] == json!(["even", 30, 0, 0])).await;
    assert!(
        runs_on(&stack, "healthy").await[20..].iter().all(|run| (run.state(), run.attempt) == (RunState::Queued, 0))
    );
    stack.line("route resume t healthy").await.ok();
    let end = json!([["even", 30, 0, 0], ["failing", 0, 60, 0], ["healthy", 60, 0, 0], ["unserved", 0, 0, 60]]);
    until("every route", async || rows().await == end).await;

    let (all, even) = (Vec::from_iter(0..60), Vec::from_iter((0..60).step_by(2)));
    for (route, ids) in [("healthy", &all), ("failing", &all), ("unserved", &all), ("even", &even)] {
        assert_eq!(&ids_on(&stack, route).await, ids, "{route}");
    }
    let lines = |route: &str, ids: &[u32]| Vec::from_iter(ids.iter().map(|id| format!(r#"{route} {{"n":{id}}}"#)));
    let done = fs::read_to_string(stack.site.dir.path().join("done")).unwrap();
    assert_eq!(
        BTreeSet::from_iter(done.lines().map(String::from)),
        [lines("healthy", &all), lines("even", &even)].concat().into_iter().collect()
    );
}

#[tokio::test]
async fn each_route_has_its_own_output_and_labels_and_an_event_that_none_takes_is_kept_once() {
    let stack = Stack::start().await;
    let routes = "workflow: shared\nfilter: payload.n > 0\nroutes:
  a: {filter: payload.n > 1, output: envelope, workflow: own}
  b: {filter: payload.n > 2, queue: other}";
    send(&stack.live("t", routes).await, 0..4).await;
    let rows = Vec::from_iter(
        stack
            .runs()
            .await
            .iter()
            .rev()
            .map(|it| format!("{} {} {:?} {}", it.delivery_id, it.route, it.state(), it.workflow)),
    );
    assert_eq!(
        rows,
        ["0  Filtered shared", "1  Filtered shared", "2 a Queued own", "3 a Queued own", "3 b Queued shared"]
    );
    assert!(stack.subscribe(LONG_LEASE, 1).await.lease().await.text().contains(r#""body":{"n":2}"#));
    let lease = Subscriber::open(&stack.client, "other", LONG_LEASE, 1).await.lease().await;
    assert_eq!((lease.text(), &lease.run().route[..]), (r#"{"n":3}"#, "b"));
    let found = stack.line("run find 3").await;
    assert!(found.ok().contains("on the route `a` is queued") && found.ok().contains("on the route `b` is running"));

    let status = stack.line("status --route b --json").await.rows().remove(0);
    assert_eq!(
        json!([status["queues"][0]["queue"], status["queues"][0]["runs"]["running"], status["queues"][1]]),
        json!(["other", 1, null])
    );
    stack.line("run list --trigger t --route c").await.assert_fails_with("has no route `c`");
    assert_eq!(stack.line("run cancel --route a").await.ok(), "2 runs cancelled.\n");
    assert_eq!(stack.counts("t").await.running, 1);
}

#[tokio::test]
async fn a_route_with_work_is_dropped_only_by_force_and_a_new_name_is_a_new_route() {
    let stack = Stack::start().await;
    let url = stack.live("t", "").await;
    send(&url, 0..2).await;
    for options in ["", "--dry-run"] {
        apply_file(&stack, "routes: {a: {}}", options)
            .await
            .assert_fails_with("the route `default` has 2 unfinished or failed runs");
    }
    apply_file(&stack, "routes: {default: {}, a: {}}", "").await.ok();
    stack.line("route pause t a").await.ok();
    send(&url, 2..3).await;
    let status = stack.line("status").await;
    assert!(status.ok().contains("no executor.\nThe route `a` of `t` is paused with a backlog"));
    assert!(status.ok().ends_with("runs waiting: 1. `hookrun route resume t a` resumes it.\n"));
    assert!(apply_file(&stack, "routes: {a: {}}", "--force").await.ok().contains("The route `a` stays paused"));
    assert_eq!((ids_on(&stack, "a").await, stack.runs().await.len()), (vec![2], 1));
    stack.subscribe(LONG_LEASE, 1).await.assert_idle().await;

    apply_file(&stack, "", "--force").await.ok();
    assert_eq!(stack.runs().await, []);
    until("its bytes to go", async || stack.site.ask::<Vec<String>>(&["KEYS", "*:frames"]).await.is_empty()).await;
    assert!(stack.line("audit").await.ok().contains("route a paused"));
}

#[tokio::test]
async fn a_full_route_refuses_the_whole_delivery_and_the_activity_names_it() {
    let stack = Stack::start().await;
    let url = stack.live("t", "routes: {roomy: {}, tight: {queueSize: 1, filter: payload.n < 5}}").await;
    send(&url, 0..1).await;
    post(&url, r#"{"n":1}"#).id(1).send().await.assert_error(503, "queue_full");
    send(&url, 5..6).await;
    assert_eq!(ids_on(&stack, "roomy").await, [0, 5]);
    until("the entry", async || {
        stack.activity("t").await.entries.iter().any(|it| it.message.contains("route `tight`"))
    })
    .await;
}

#[tokio::test]
async fn a_held_reply_waits_for_every_route_or_for_the_one_that_is_named() {
    let stack = Stack::start().await;
    let reply = |body: &'static str| {
        let reply = Some(HttpReply { body: body.into(), ..Default::default() });
        settlement::Outcome::Complete(Complete { reply, ..Default::default() })
    };
    for (name, respond, status) in [("all", "wait: 50s", 500), ("one", "wait: 50s, route: b", 200)] {
        let url =
            stack.live(name, &format!("respond: {{{respond}}}\nqueue: {name}\nroutes: {{a: {{}}, b: {{}}}}")).await;
        let work = async {
            let mut leases = Subscriber::open(&stack.client, name, LONG_LEASE, 2).await.leases(2).await;
            leases.sort_by_key(|lease| lease.run().route.clone());
            settle(&stack.client, &leases[1], reply("from b")).await;
            settle(&stack.client, &leases[0], fail("no")).await;
        };
        let (answer, ()) = tokio::join!(post(&url, "{}").send(), work);
        assert_eq!((answer.status, answer.body == "from b"), (status, status == 200));
    }
}

#[tokio::test]
async fn a_watch_and_a_key_can_be_confined_to_one_route() {
    let stack = Stack::start().await;
    let url = stack.live("t", "routes: {a: {queue: qa}, b: {queue: qb}}").await;
    let tail = Process::start(&mut stack.command(&["tail", "--route", "b", "--json"]));
    tail.wait_for("following runs").await;
    send(&url, 0..1).await;
    let [a, b] = [runs_on(&stack, "a").await.remove(0).id, runs_on(&stack, "b").await.remove(0).id];
    assert!(tail.wait_for(r#"{"id":""#).await.starts_with(&b));

    let key = stack.line("key create worker --role executor --queue qb").await;
    assert_eq!(stack.line_as(key.ok().trim(), &format!("run output {b}")).await.ok(), r#"{"n":0}"#);
    stack.line_as(key.ok().trim(), &format!("run output {a}")).await.assert_fails_with("qa");
}

#[tokio::test]
async fn a_backfill_goes_page_by_page_oldest_first_and_keeps_to_its_times() {
    let stack = Stack::start().await;
    let url = stack.live("t", "dataField: .\nroutes: {old: {queue: old}}").await;
    join_all((0..3).map(|_| post(&url, numbers(750)).accepted())).await;
    stack.live("t", "dataField: .\nroutes: {old: {queue: old}, new: {}}").await;
    for (options, added) in [("--until 1h", 0), ("--since 1h", 2250)] {
        assert_eq!(stack.line(&format!("route backfill t new --json {options}")).await.rows()[0]["added"], added);
    }
    let leases = stack.subscribe(LONG_LEASE, 2250).await.leases(2250).await;
    assert_eq!(
        Vec::from_iter(leases.iter().map(|lease| lease.text().parse::<u32>().unwrap())),
        Vec::from_iter((0..2250).map(|n| n % 750))
    );
}

#[tokio::test]
async fn a_backfill_has_smaller_pages_with_many_routes_or_large_bodies_and_misses_nothing() {
    let stack = Stack::start().await;
    let old = String::from_iter((0..10).map(|number| format!("r{number}: {{queue: old}}, ")));
    post(&stack.live("wide", &format!("dataField: .\nroutes: {{{old}}}")).await, numbers(250)).accepted().await;
    stack.live("wide", &format!("dataField: .\nroutes: {{{old} new: {{}}}}")).await;
    let url = stack.live("large", "routes: {old: {queue: old}}").await;
    for number in 0..40 {
        post(&url, format!("{:?}", number.to_string().repeat(150_000))).accepted().await;
    }
    stack.live("large", "routes: {old: {queue: old}, new: {}}").await;
    for (trigger, expected) in [("wide", &[100, 100, 50][..]), ("large", &[32, 8])] {
        let mut request =
            BackfillRouteRequest { name: trigger_name(trigger), route: "new".into(), ..Default::default() };
        let mut pages = Vec::new();
        while pages.is_empty() || !request.page_token.is_empty() {
            let page = stack.client.triggers().backfill_route(request.clone()).await.unwrap().into_inner();
            pages.push(page.added);
            request.page_token = page.next_page_token;
        }
        assert_eq!(pages, expected, "{trigger}");
    }
}

#[tokio::test]
async fn a_backfill_fills_the_gaps_among_the_runs_that_a_route_has() {
    let stack = Stack::start().await;
    let routes = |filter| format!("dataField: .\nroutes: {{old: {{queue: old}}, new: {{filter: '{filter}'}}}}");
    post(&stack.live("t", &routes("int(payload) % 7 == 3")).await, numbers(1300)).accepted().await;
    stack.live("t", &routes("payload != 100")).await;
    assert_eq!(stack.line("route backfill t new --json").await.rows()[0]["added"], 1300 - 186 - 1);
    let leases = stack.subscribe(LONG_LEASE, 1299).await.leases(1299).await;
    let numbers = leases.iter().map(|lease| lease.text().parse::<u32>().unwrap());
    assert_eq!(Vec::from_iter(numbers), Vec::from_iter((0..1300).filter(|n| *n != 100)));
    for leases in leases.chunks(433) {
        assert_eq!(settle_all(&stack.client, leases, complete()).await, [LeaseStatus::Ok; 433]);
    }
    assert_eq!(stack.counts("t").await.succeeded, 1299);
}

#[tokio::test]
async fn a_backfill_leaves_out_an_event_that_the_replay_of_a_filtered_run_gave_the_route() {
    let stack = Stack::start().await;
    send(&stack.live("t", "routes: {a: {filter: 'false'}, b: {filter: 'false'}}").await, 0..1).await;
    stack.live("t", "routes: {a: {}, b: {filter: 'false'}}").await;
    stack.line("run replay --state filtered").await.ok();
    stack.live("t", "routes: {a: {}, b: {}}").await;
    for (route, added) in [("b", 1), ("a", 0)] {
        assert_eq!(stack.line(&format!("route backfill t {route} --json")).await.rows()[0]["added"], added);
    }
}
