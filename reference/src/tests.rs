use super::{Landing::*, *};

const PAYLOAD: &str = r#" { "data": {"amount": 1.10, "big": 7300000000000000123000}, "email": "a@b.example", "\ud800": 1,
    "lines": [ {"sku": "first"} , {"sku": "last"} ], "odd name.}}": true, "twice": 1, "twice": 2, "none": null,
    "evil": "a/../b?c=1#é \"\\", "dots": "..", "break": "a\r\nX-B: 1", "dash": "-rf", "minus": -5, "nul": "a\u0000",
    "half": "\ud800", "again": "{{record.email}}" } "#;

fn fill(text: &str, landing: Landing) -> Result<String, String> {
    let json_of = |source: &Source| match source {
        Source::Payload => Some(PAYLOAD.as_bytes()),
        Source::Merged => Some(r#"{"price":150.20}"#.as_bytes()),
        Source::Callback(name) => {
            (name == "Pay").then_some(r#"{"body":{"status":"ok"},"headers":{"x-event-id":"e1"}}"#.as_bytes())
        }
    };
    Template::new(text, landing).and_then(|template| template.fill(json_of)).map_err(|error| error.to_string())
}

#[test]
fn every_spelling_gives_its_value_as_it_was_written() {
    for (text, value) in [
        ("{{ 1.data.amount }}|{{1.data.big}}", "1.10|7300000000000000123000"),
        ("to {{record.email}}", "to a@b.example"),
        ("{webhook.price}{ webhook.price }", "150.20150.20"),
        ("{{ResponseBinding.Pay.body.status}}", "ok"),
        ("{{ResponseBinding.Pay.headers['x-event-id']}} {{ResponseBinding.Pay.headers.X-Event-Id}}", "e1 e1"),
        ("{{record.lines[1].sku}} {{record.lines.0}}", r#"last {"sku": "first"}"#),
        (r#"{{record["odd name.}}"]}} {{record.twice}} {{record.none}}"#, "true 2 null"),
        ("{{1.odd%20name%2E%7D%7D}}", "true"),
        ("{{record.again}}", "{{record.email}}"),
        ("{{.Name}} {a.b} ${webhook} {{}} {{name}}", "{{.Name}} {a.b} ${webhook} {{}} {{name}}"),
    ] {
        assert_eq!(fill(text, Text).as_deref(), Ok(value));
    }
}

#[test]
fn a_value_is_escaped_for_where_it_lands() {
    for (text, landing, value) in [
        ("/{{record.evil}}?q={{record.dots}}", Url, "/a%2F..%2Fb%3Fc%3D1%23%C3%A9%20%22%5C?q=.."),
        (r#"{"a":{"b":{{record.evil}}}}"#, Json, r#"{"a":{"b":"a/../b?c=1#é \"\\"}}"#),
        (r#"["\"{{record.evil}}", {{record.half}}]"#, Json, r#"["\"a/../b?c=1#é \"\\", "\ud800"]"#),
        (r#""{{record.lines[0]}}""#, Json, r#""{\"sku\": \"first\"}""#),
        ("--name={{record.dash}}", Argument, "--name=-rf"),
        ("{{record.minus}}", Argument, "-5"),
        ("{{record.dash}}", Operand, "-rf"),
    ] {
        assert_eq!(fill(text, landing).as_deref(), Ok(value));
    }
}

#[test]
fn what_is_missing_mistyped_or_unfit_is_named() {
    for (text, landing, problem) in [
        ("{{ 1.data.total }}", Text, "the value of {{ 1.data.total }} is missing"),
        ("{{record.lines[2]}}", Text, "is missing"),
        ("{{record.email.host}}", Text, "is missing"),
        ("{{ResponseBinding.Ship.body}}", Text, "{{ResponseBinding.Ship.body}} is missing"),
        ("{{recrod.email}}", Text, "{{recrod.email}} is no reference"),
        ("{{ 2.email }}", Text, "is no reference"),
        ("{{record.email}", Text, "is no reference"),
        ("{{record..email}}", Text, "is no reference"),
        ("{{record.half}}", Text, "surrogate"),
        ("/a/{{record.dots}}/b", Url, "another path"),
        ("/a/{{record.none}}", Url, "another path"),
        ("{{record.break}}", Header, "control character"),
        ("{{record.dash}}", Argument, "read as an option"),
        ("{{record.nul}}", Operand, "NUL"),
        ("-{{record.email}}", Json, "not JSON"),
        ("{a: {{record.email}}}", Json, "not JSON"),
    ] {
        let error = fill(text, landing).unwrap_err();
        assert!(error.contains(problem), "{text}: {error}");
    }
}

#[test]
fn no_reference_stands_in_a_urls_origin() {
    let (_, start) = Template::http_url("https://erp.example:8443/orders/{{record.id}}?a={{record.a}}").unwrap();
    assert_eq!(start.as_str(), "https://erp.example:8443/orders/");
    for text in [
        "{{record.url}}",
        "https://{{record.host}}/",
        "https://erp.example{{record.end}}",
        "https://erp.example:{{record.port}}/",
        "https:///erp.example{{record.end}}",
        "https://\\/erp.example{{record.end}}",
        "https://\t/erp.example{{record.end}}",
        "ftp://erp.example/{{record.id}}",
    ] {
        assert!(Template::http_url(text).is_err(), "{text}");
    }
}
