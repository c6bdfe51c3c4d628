//! A route's `transform` makes the output, wherever that is read.

use hookrun_client::{Executor, Job, Landing, Outcome, Template, api::*};

use crate::support::*;

const ORDER: &str = r#"{"id": 18446744073709551617, "total": 1.10}"#;

#[tokio::test]
async fn a_fix_reaches_waiting_runs_on_every_dispatcher_and_a_retry_the_failed_one() {
    let Pair { stack, clients, .. } = &Pair::start().await;
    let url = stack.live("orders", "transform: '[payload.totl]'").await;
    for _ in 0..3 {
        post(&url, ORDER).accepted().await;
    }
    stack.live("orders", "transform: '[payload.total]'").await;
    for client in clients {
        let lease = Subscriber::open(client, "", LONG_LEASE, 1).await.lease().await;
        assert_eq!((lease.text(), lease.run().output_format()), ("[1.10]", OutputFormat::Unspecified));
    }

    stack.live("orders", "transform: '[payload.totl]'").await;
    let mut subscriber = Subscriber::open(&clients[1], "", LONG_LEASE, 1).await;
    let failed = stack.run_when(&stack.runs().await[0], RunState::Failed).await;
    let [FailedAttempt { error, .. }] = &failed.failed_attempts[..] else { panic!("{failed:?}") };
    assert!(error.starts_with("`transform` failed: `totl` is missing"), "{error}");

    stack.live("orders", "transform: '[payload.id]'").await;
    stack.line("run retry --trigger orders").await.ok();
    assert_eq!(subscriber.lease().await.text(), "[18446744073709551617]");
    stack.live("orders", "").await;
    post(&url, ORDER).accepted().await;
    subscriber.grant(1);
    let plain = subscriber.lease().await;
    assert_eq!((plain.text(), plain.run().output_format()), (ORDER, OutputFormat::Payload));
}

#[tokio::test]
async fn an_executor_gets_outputs_of_any_size_and_its_references_read_the_payload() {
    let stack = Stack::start().await;
    let transform = "transform: 'payload.copies.map(n, payload.text)'\nmaxBodySize: 4MiB";
    let (url, mut expected) = (stack.live("orders", transform).await, Vec::new());
    // Large in and small out; small in and large out; more work than an I/O thread is given.
    for (length, copies) in [(2 << 20, 0), (100_000, 20), (1, 20_000)] {
        let text = format!("{:?}", "x".repeat(length));
        post(&url, format!(r#"{{"n":{copies},"text":{text},"copies":{}}}"#, numbers(copies))).accepted().await;
        expected.push(format!("{copies} [{}]", vec![text; copies].join(",")));
    }
    let (sender, mut outputs) = tokio::sync::mpsc::unbounded_channel();
    let handle = move |job: Job| {
        let sender = sender.clone();
        async move {
            let copies = job.fill(&Template::new("{{record.n}}", Landing::Text).unwrap()).await.unwrap();
            sender.send(format!("{copies} {}", text(&job.output))).unwrap();
            Outcome::complete()
        }
    };
    let check = async {
        for expected in expected {
            assert!(soon("an output", outputs.recv()).await.unwrap() == expected, "{expected:.20}");
        }
    };
    Executor::new(stack.client.clone()).concurrency(1).run(handle, check).await.unwrap();
}

#[tokio::test]
async fn an_event_of_a_batch_whose_transform_fails_fails_alone() {
    for (items, bad) in [("[1, 0, 3, 0]", [1, 3]), ("[0, 1, 0, 3]", [0, 2])] {
        let stack = Stack::start().await;
        let settings = "dataField: .\ntransform: 12 / payload\nbatch: {maxSize: 4, maxWait: 1h}";
        post(&stack.live("orders", settings).await, items).accepted().await;
        let lease = stack.subscribe(LONG_LEASE, 1).await.lease().await;
        assert_eq!((lease.text(), lease.run().group_size), ("[12,4]", 2));
        assert_eq!(stack.client.read_run(&lease.run().name, RunPart::Output).await.unwrap(), "[12,4]");

        let failed = stack.list(RunFilter { state: RunState::Failed.into(), ..Default::default() }, 10).await;
        assert_eq!(failed.iter().rev().map(Run::item_index).collect::<Vec<_>>(), bad);
        assert!(failed.iter().all(|run| run.failed_attempts[0].error.contains("divides by zero")));
        let grouped = stack.line("run list --state grouped --json").await.rows().remove(0);
        assert_eq!(grouped["groupedInto"], lease.run().id);
        assert_eq!(stack.line(&format!("run output {}", grouped["id"].as_str().unwrap())).await.ok(), "4");
    }
}

#[tokio::test]
async fn trigger_test_shows_each_routes_result_or_error_and_so_does_an_export() {
    let stack = Stack::start().await;
    let routes = "routes: {a: {transform: '{\"sum\": payload.total}'}, b: {transform: payload.gone}, c: {}}";
    stack.live("orders", routes).await;
    let shown = stack.cli(&["trigger", "test", "orders", "-d", ORDER]).await.ok().to_owned();
    let outputs: Vec<_> = shown.lines().skip(1).step_by(2).collect();
    assert_eq!([outputs[0], outputs[2]], [r#"{"sum":1.10}"#, ORDER]);
    assert!(outputs[1].starts_with("It has no output: `transform` failed: `gone` is missing"), "{shown}");

    let exported = stack.line("run export --all").await;
    assert!(exported.ok().contains(r#""output":{"sum":1.10}"#), "{}", exported.ok());
    let rows = exported.rows();
    let failing = rows.iter().find(|row| row["route"] == "b").unwrap();
    assert!(
        rows.len() == 3 && failing["output"].is_null() && failing["outputError"].as_str().unwrap().contains("`gone`")
    );

    let id = failing["id"].as_str().unwrap();
    stack.line(&format!("run output {id}")).await.assert_fails_with("`gone` is missing");
    assert_eq!(stack.line(&format!("run fill {id} {{{{record.total}}}}")).await.ok(), "1.10\n");
    let mut formats = Vec::new();
    for run in stack.runs().await {
        formats.push((run.route.clone(), stack.run(&run).await.output_format()));
    }
    formats.sort();
    let formats: Vec<_> = formats.into_iter().map(|it| it.1).collect();
    assert_eq!(formats, [OutputFormat::Unspecified, OutputFormat::Unspecified, OutputFormat::Payload]);
}

#[tokio::test]
async fn a_filtered_run_shows_the_payload_that_was_turned_down() {
    let stack = Stack::start().await;
    post(&stack.live("orders", "filter: has(payload.sku)\ntransform: payload.sku").await, ORDER).accepted().await;
    assert_eq!(stack.outputs().await, [ORDER]);
}
