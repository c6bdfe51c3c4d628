use hookrun_core::file::import;
use serde_json::{Value, json};

use crate::support::assert_says;

fn imported(pipeline: &str) -> (Value, String) {
    let imported = import(pipeline.as_bytes()).unwrap().remove(0);
    (imported.definition.to_json(), imported.left_out.join("\n"))
}

#[test]
fn every_option_of_an_input_is_carried_over_or_named() {
    let (trigger, left_out) = imported(
        "name: Shop orders (EU)
version: 2
tags: [shop]
input:
  type: webhook
  name: Orders
  description: From the shop
  enabled: false
  onError: SKIP
  path: /in/orders
  listenAddress: 0.0.0.0:9000
  requestTimeoutMs: 1500
  signature: {type: hmac-sha256, header: X-Sig, secret: '${KEY}'}
  rateLimit: {requestsPerSecond: 5, burst: 9}
  queueSize: 70
  maxConcurrent: 2
  dataField: data.orders
  colour: red
filters: []
output: {}",
    );
    let expected = json!({
        "name": "Shop-orders-EU", "label": "Orders", "description": "From the shop", "tags": ["shop"], "state": "draft",
        "path": "/in/orders", "verify": {"type": "hmac-sha256", "secret": "${KEY}", "header": "X-Sig"},
        "requestTimeout": "1500ms", "dataField": "data.orders", "onError": "skip", "dedupe": "off",
        "rateLimit": {"requestsPerSecond": 5.0, "burst": 9}, "queueSize": 70, "maxConcurrent": 2,
    });
    assert_eq!(trigger, expected);
    assert_says(&left_out, &["`input.listenAddress`", "`input.colour`", "`version`", "`filters`", "`output`"]);
    assert_eq!(left_out.lines().count(), 5);
}

#[test]
fn the_smallest_input_is_live_open_and_waits() {
    let expected = json!({"name": "in-parcels", "state": "live", "path": "/in/parcels", "verify": "none", "dedupe": "off", "respond": {"wait": "25s"}});
    assert_eq!(imported("input: {type: webhook, path: /in/parcels, queueSize: 0}"), (expected, String::new()));
}

#[test]
fn what_cannot_be_carried_over_is_named_and_never_opens_the_trigger() {
    let (trigger, left_out) =
        imported("input: {type: webhook, path: /hooks/a, onError: log, signature: {type: md5, secret: s3cret}}");
    assert_eq!([&trigger["verify"], &trigger["path"]], [&json!({}), &json!(null)]);
    assert_says(&left_out, &["`input.signature`", "`md5`", "503", "`input.path`", "`input.onError`"]);
    assert!(!left_out.contains("s3cret") && !left_out.contains("line"), "{left_out}");
    assert_says(&import(b"input: {type: httpPolling}").err().unwrap().to_string(), &["of the type `webhook`"]);
}

#[test]
fn an_input_as_people_type_it_is_not_misread() {
    let (trigger, left_out) = imported(
        "input: {type: Webhook, enabled: yes, requestTimeoutMs: '5000', rateLimit: {requestsPerSecond: 2, burst: 0}, signature: {secret: 0012345}}",
    );
    let read = [&trigger["state"], &trigger["requestTimeout"], &trigger["verify"]["secret"]];
    assert_eq!(
        (json!(read), &trigger["rateLimit"], &left_out[..]),
        (json!(["live", "5s", "0012345"]), &json!({"requestsPerSecond": 2.0}), "")
    );
    for slip in ["signature: ", "secret: s3cret"] {
        let (trigger, left_out) = imported(&format!("input:\n  type: webhook\n  {slip}"));
        assert!(trigger["verify"] == json!({}) && left_out.contains("503"), "{left_out}");
    }
}
