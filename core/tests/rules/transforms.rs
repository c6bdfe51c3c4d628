use bytes::Bytes;
use hookrun_core::{
    delivery::{Content, Delivery},
    output::{self, Effort, TransformError},
};
use serde_json::json;

use crate::support::{Request, assert_says, live, mistake, post};

const ORDER: &str = r#"{"id": 18446744073709551617, "total": 1.10, "n": 2, "note": "caf\u00e9 \/ \ud800", "none": null,
  "paid": true, "at": "2026-05-14T12:00:00+02:00", "to": {"z": 1e3, "a": -0.0}, "e\u0078": 1.0, "n": 3,
  "lines": [{"sku": "EU-1", "price": 2.50}, {"sku": "US-2", "price": 10.00}]}"#;

fn with_effort(source: &str, request: &Request, effort: Effort) -> Result<String, TransformError> {
    let rules = live(&format!("maxBodySize: 25MiB\ntransform: {}", json!(source)));
    let Delivery { request, body, mut events, .. } = request.accepted(&rules);
    let content = Content { request: Some(request), body, item: None };
    let transform = rules.routes.all()[0].transform.as_ref().unwrap();
    let output: Bytes = output::transform(&events.remove(0).summary, &content, transform, effort)?;
    Ok(String::from_utf8(output.into()).unwrap())
}

fn shaped(source: &str, body: &str) -> String {
    with_effort(source, &post(body), Effort::Full).unwrap_or_else(|error| error.to_string())
}

#[track_caller]
fn assert_shapes(cases: &[(&str, &str)]) {
    for (source, expected) in cases {
        assert_eq!(shaped(source, ORDER), *expected, "{source}");
    }
}

#[test]
fn values_that_are_only_moved_keep_their_bytes() {
    assert_shapes(&[
        ("payload", ORDER),
        ("{'b': payload.id, 'a': [payload.total]}", r#"{"b":18446744073709551617,"a":[1.10]}"#),
        ("payload.note", r#""caf\u00e9 \/ \ud800""#),
        ("payload['to']", r#"{"z": 1e3, "a": -0.0}"#),
        ("[payload.ex, payload.n, payload.none, payload.paid]", "[1.0,3,null,true]"),
        ("payload.lines[payload.n - 2].price", "10.00"),
        ("payload.paid ? payload.total : 0", "1.10"),
        ("payload.lines.map(l, {l.sku: l.price})", r#"[{"EU-1":2.50},{"US-2":10.00}]"#),
        ("payload.lines.filter(l, l.price > 5)", r#"[{"sku": "US-2", "price": 10.00}]"#),
        ("payload.lines.map(l, l.sku.startsWith('EU'), l.price) + [payload.total]", "[2.50,1.10]"),
        ("(payload.lines + payload.lines)[3].price", "10.00"),
        ("payload.to.map(k, [k, payload.to[k]])", r#"[["z",1e3],["a",-0.0]]"#),
        ("{'x': {'y': payload.total}}.x.y", "1.10"),
        ("[payload.?total.orValue(0), payload.?gone.orValue(payload.to.z), dyn(payload.ex)]", "[1.10,1e3,1.0]"),
        ("{?'a': payload.?total, ?'b': payload.?gone, 'c': payload.?gone}", r#"{"a":1.10,"c":null}"#),
        ("[?payload.?gone, ?payload.lines[?0].price, ?payload.lines[?2]]", "[2.50]"),
        ("payload.?to.optMap(to, [to.z, payload.total])", "[1e3,1.10]"),
    ]);
}

#[test]
fn it_computes_as_every_other_expression_does() {
    assert_shapes(&[
        ("[payload.total * 2.0, payload.n + 1, -payload.n, payload.to.z + 0.5]", "[2.2,4,-3,1000.5]"),
        ("payload.lines[0].sku.lowerAscii() + '/' + payload.lines[1].sku", r#""eu-1/US-2""#),
        ("[size(payload.lines), size(payload.to), string(payload.id)]", r#"[2,2,"18446744073709551617"]"#),
        ("[has(payload.none), has(payload.gone), 'z' in payload.to, 3 in [payload.n]]", "[true,false,true,true]"),
        ("[payload.gone == 1, payload.gone.deep == null, payload.total == 1.1]", "[false,true,true]"),
        ("payload.gone == 1", "false"),
        ("[type(payload), type(payload.n), type(payload.id)]", r#"["map","int","string"]"#),
        ("payload.to == {'a': 0.0, 'z': payload.to.z}", "true"),
        ("[payload.lines.all(l, l.price > 1), payload.lines.exists_one(l, l.price > 5)]", "[true,true]"),
        ("payload.lines.exists(l, l.sku == 'EU-1' ? l.gone : true)", "true"),
        ("{'b': 1, 'a': 2}.map(k, k)", r#"["b","a"]"#),
        ("[{'at': timestamp(payload.at)}].filter(it, it.at == receivedAt).size()", "1"),
        ("{1: 2u, true: b'hi', 'q\"': 'a\\n'}", r#"{"1":2,"true":"aGk=","q\"":"a\n"}"#),
        (
            "[receivedAt, timestamp(payload.at) + duration('1.5s')]",
            r#"["2026-05-14T10:00:00Z","2026-05-14T10:00:01.500Z"]"#,
        ),
        ("[duration('1h'), duration('-1.5s'), int(receivedAt)]", r#"["3600s","-1.500s",1778752800]"#),
    ]);
}

#[test]
fn it_reads_the_head_as_it_is_stored() {
    let request = post("a=1").form().header("X-Z", "1").header("Authorization", "Bearer abc").query("b=2&b=3");
    let output = with_effort("[payload, headers['X-Z'], headers, query, eventType]", &request, Effort::Light).unwrap();
    let headers = r#"{"content-type":"application/x-www-form-urlencoded","x-z":"1","authorization":"[redacted]"}"#;
    assert_eq!(output, format!(r#"[{{"a":"1"}},"1",{headers},{{"b":["2","3"]}},""]"#));
}

#[test]
fn an_error_says_what_went_wrong_and_quotes_no_value() {
    for (source, expected) in [
        ("{'a': payload.gone}", "`gone` is missing"),
        ("payload.lines[2]", "an entry that it reads is missing"),
        ("payload.to[payload.at]", "an entry that it reads is missing"),
        ("payload.none.x", "an object that it reads from is missing"),
        ("payload.total.x", "an object that it reads from is missing"),
        ("payload.lines['x']", "`[]` does not apply to list and string"),
        ("payload.n + payload.at", "does not apply to int and string"),
        ("payload.at.map(x, x)", "string where an iterable is needed"),
        ("payload.at ? 1 : 2", "string where a bool is needed"),
        ("payload.total / 0.0", "not finite"),
        ("{'EU-1': 1, payload.lines[0].sku: 2}", "one name twice"),
        ("{payload.to: 1}", "wrong type"),
    ] {
        let error = shaped(source, ORDER);
        assert_says(&error, &["`transform` failed: ", expected]);
        assert!(!error.contains("2026"), "{error}");
    }
    assert_says(&mistake("routes: {a: {transform: paylod}}"), &["routes.a.transform", "the nearest is `payload`"]);
}

#[test]
fn work_and_output_are_bounded_however_values_are_shared() {
    let (numbers, text) = (format!("{:?}", vec![1; 2000]), json!("x".repeat(1 << 20)).to_string());
    let doubled = format!("[payload]{}", ".map(x, {'a': x, 'b': x})".repeat(25));
    for (source, body, expected) in [
        ("payload.map(a, payload.map(b, 1))", &numbers, "limit of 1000000 steps"),
        ("payload.map(a, size(payload))", &numbers, "limit of 1000000 steps"),
        ("payload[0]", &format!("{:?}", vec![1; 1_000_001]), "limit of 1000000 steps"),
        (&doubled, &"1".into(), "limit of 1000000 steps"),
        (&format!("{doubled} == 1"), &"1".into(), "limit of 1000000 steps"),
        (&doubled, &text, "its output is over 32MiB"),
    ] {
        let error = shaped(source, body);
        assert!(error.contains(expected) || error.contains("limit of 2s"), "{source}: {:.200}", error);
    }
}

#[test]
fn a_large_part_that_is_only_moved_costs_next_to_nothing() {
    let items = format!("{:?}", vec![1; 2_000_000]);
    assert!(shaped("{'all': payload.items}", &format!(r#"{{"items":{items}}}"#)) == format!(r#"{{"all":{items}}}"#));
}

#[test]
fn a_light_effort_gives_up_on_what_a_full_one_finishes() {
    let (source, request) = ("size(payload.map(x, x))", post(format!("{:?}", vec![1; 20_000])));
    assert_eq!(with_effort(source, &request, Effort::Light), Err(TransformError::TooHeavy));
    assert_eq!(with_effort(source, &request, Effort::Full).unwrap(), "20000");
}

#[test]
fn a_routes_transform_or_output_overrides_the_triggers_whichever_that_is() {
    let transforms = |settings| live(settings).routes.named().map(|it| it.transform.is_some()).collect::<Vec<_>>();
    assert_eq!(
        transforms("transform: payload.a\nroutes: {a: {}, b: {output: envelope}, c: {transform: off}}"),
        [true, false, false]
    );
    assert_eq!(transforms("output: merged\nroutes: {a: {}, b: {transform: payload.a}}"), [false, true]);
    assert_says(&mistake("output: merged\ntransform: payload.a"), &["transform: takes the place of `output`"]);
}
