use hookrun_core::{delivery::Standing, rules::Rules};
use hookrun_proto::v1::OutputFormat;

use crate::support::{NOW_MS, assert_says, live, mistake, post, spec, trigger};

/// Such as `a=Queued b=Failed`.
fn runs(rules: &Rules, body: &str) -> String {
    let runs = post(body).accepted(rules).events.remove(0).runs.into_iter().map(|run| {
        let standing = format!("{:?}", run.standing);
        format!("{}={}", rules.routes.by_serial(run.route).unwrap().name, standing.split('(').next().unwrap())
    });
    runs.collect::<Vec<_>>().join(" ")
}

#[test]
fn an_event_starts_a_run_on_each_route_that_takes_it_or_else_one_that_is_filtered() {
    let rules =
        live("filter: payload.size > 0\nroutes: {big: {filter: payload.n > 5}, odd: {filter: payload.n % 2 == 1}}");
    for (body, expected) in [
        (r#"{"size":1,"n":7}"#, "big=Queued odd=Queued"),
        (r#"{"size":1,"n":3}"#, "odd=Queued"),
        (r#"{"size":1,"n":6.5}"#, "big=Queued odd=Failed"),
        (r#"{"size":1,"n":2}"#, "=Filtered"),
        (r#"{"size":0,"n":7}"#, "=Filtered"),
        (r#"{"size":"?","n":2}"#, "big=Failed odd=Failed"),
    ] {
        assert_eq!(runs(&rules, body), expected, "{body}");
    }
    let Standing::Filtered(reason) = post(r#"{"size":1,"n":2}"#).standing(&rules) else { panic!() };
    assert_says(&reason, &["big: the filter `payload.n > 5` is false", "odd: "]);
    assert_eq!(runs(&live("filter: 'false'"), "{}"), "default=Filtered");
}

#[test]
fn the_top_level_is_the_default_of_each_setting() {
    let rules = live(
        "queue: q\noutput: merged\nretry: {maxAttempts: 3, maxBackoff: 1m}\nmaxConcurrent: 2\n\
         routes:\n  plain:\n  own: {queue: r, output: payload, retry: {maxAttempts: 9}}",
    );
    let shown = |name| {
        let route = rules.routes.by_name(name).unwrap();
        let is_merged = route.style.output() == OutputFormat::Merged;
        (&route.queue[..], is_merged, route.retry.max_attempts, route.retry.max_backoff.as_secs(), route.max_concurrent)
    };
    assert_eq!([shown("plain"), shown("own")], [("q", true, 3, 60, Some(2)), ("r", false, 9, 60, Some(2))]);
}

#[test]
fn a_route_keeps_its_serial_and_pause_through_edits_and_a_new_name_is_a_new_route() {
    let mut trigger = trigger("");
    assert!(trigger.roster.set_paused("default", true) && !trigger.roster.set_paused("a", true));
    let mut after = |settings| {
        trigger.set_spec(spec(settings), NOW_MS).unwrap();
        Rules::compile(&trigger).unwrap().routes.named().map(|it| (it.serial, it.is_paused)).collect::<Vec<_>>()
    };
    assert_eq!(after("routes: {a: {}, default: {queue: q}}"), [(1, false), (0, true)]);
    assert_eq!(after("routes: {a: {}}"), [(1, false)]);
    assert_eq!(after(""), [(3, false)]);
}

#[test]
fn mistakes_in_routes_are_named() {
    let many = format!("routes: {{{}}}", (0..65).map(|n| format!("r{n}: {{}},")).collect::<String>());
    for (settings, expected) in [
        ("routes: {my_route: {retry: {maxAttempts: 0}}}", "routes.my_route.retry.maxAttempts: must be from 1"),
        ("retry: {maxAttempts: 0}\nroutes: {a: {}}", "`t`: retry.maxAttempts"),
        ("routes: {a: {filtre: x}}", "the nearest valid key is `filter`"),
        ("routes: {a: {filter: 'payload.'}}", "routes.a.filter"),
        ("routes: {'a b': {}}", "routes: `a b` is no name"),
        ("routes: {a: {dedupe: off}}", "`dedupe` belongs to the whole trigger"),
        ("route: {a: {}}", "the nearest valid key is `routes`"),
        ("retry: {initialBackoff: 1m}\nroutes: {a: {retry: {maxBackoff: 1s}}}", "routes.a.retry.maxBackoff"),
        ("routes: {'': {}}", "routes: "),
        ("routes: {a: {}}\nrespond: {wait: 1s, route: b}", "respond.route: the trigger has no route `b`"),
        ("respond: {route: default}", "without `respond.wait`"),
        (&many, "at most 64"),
    ] {
        assert_says(&mistake(settings), &[expected]);
    }
}

#[test]
fn a_split_may_start_100_000_runs() {
    let rules =
        live(&format!("dataField: .\nroutes: {{{}}}", (0..20).map(|n| format!("r{n}: {{}},")).collect::<String>()));
    let items = |count| post(format!("{:?}", vec![0; count]));
    assert_eq!(items(5000).reply(&rules).status, 202);
    assert_says(&items(5001).answer(&rules), &["413", "100000 runs"]);
}

#[test]
fn a_split_may_start_20_000_runs_with_order_keys() {
    let rules = live("dataField: .\norderBy: payload\nroutes: {a: {}, b: {}, c: {}, d: {}}");
    let items = |count| post(format!("{:?}", vec![0; count]));
    assert_eq!(items(5000).reply(&rules).status, 202);
    assert_says(&items(5001).answer(&rules), &["413", "20000 runs with a key or a delay of their own"]);
}

#[test]
fn runs_that_wait_alike_count_once_toward_that() {
    let rules = live("dataField: .\ndebounce: {quiet: 1s, by: payload}\nroutes: {a: {}, b: {}, c: {}, d: {}}");
    assert_eq!(post(format!("{:?}", vec![0; 5001])).reply(&rules).status, 202);
    assert_says(&post(format!("{:?}", Vec::from_iter(0..5001))).answer(&rules), &["413", "20000 runs with a key"]);
}
