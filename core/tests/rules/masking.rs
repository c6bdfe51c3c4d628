use hookrun_core::{
    delivery::Delivery,
    redact::{Secrets, without_own_credentials},
};

use crate::support::{URL, URL_TOKEN, gzip, live, post, signed};

const SECRET: &str = "a long/secret+value=";
const SETTINGS: &str = "verify: {secret: 'a long/secret+value='}";

fn stored(delivery: &Delivery) -> (&str, bool) {
    (str::from_utf8(&delivery.body).unwrap(), delivery.events[0].summary.is_masked)
}

#[test]
fn only_the_credentials_change_however_they_are_escaped() {
    for (body, expected) in [
        (
            format!(r#"{{ "n": 1.10, "url": "{URL}?a" }}"#),
            r#"{ "n": 1.10, "url": "https://hooks.example.com/hooks/[redacted]?a" }"#,
        ),
        (r#"["a long\/secret\u002bvalue="]"#.into(), r#"["[redacted]"]"#),
        (format!(r#"{{"\u0065{}":1}}"#, &URL_TOKEN[1..]), r#"{"[redacted]":1}"#),
        ("a=1&s=a+long%2Fsecret%2Bvalue%3D".into(), "a=1&s=[redacted]"),
        (format!("<s>{SECRET}</s>"), "<s>[redacted]</s>"),
    ] {
        let delivery = signed(SETTINGS, Some(body.as_bytes())).accepted(&live(SETTINGS));
        assert_eq!(stored(&delivery), (expected, true));
        let signature = delivery.request.headers.iter().find(|header| header.name == "x-hub-signature-256");
        assert_eq!(signature.unwrap().value, "[redacted]");
    }
}

#[test]
fn a_path_a_short_secret_and_a_near_miss_are_left_alone() {
    let settings = "path: /default/orders-of-the-shop\nverify: {secret: fifteen-bytes-x}";
    let body = format!(r#"["/default/orders-of-the-shop", "fifteen-bytes-x", "{}"]"#, &URL_TOKEN[1..]);
    assert_eq!(stored(&signed(settings, Some(body.as_bytes())).accepted(&live(settings))), (&body[..], false));
}

#[test]
fn a_body_that_is_compressed_or_in_utf16_is_masked_too() {
    let body = format!(r#"{{"url":"{URL_TOKEN}"}}"#);
    let utf16: Vec<u8> = format!("\u{feff}{body}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for request in [post(gzip(&body)).json().header("content-encoding", "gzip"), post(utf16).json()] {
        assert_eq!(stored(&request.accepted(&live(""))), (r#"{"url":"[redacted]"}"#, true));
        assert_eq!(request.output(&live("")), r#"{"url":"[redacted]"}"#);
    }
}

#[test]
fn ids_and_filters_read_the_body_first_and_each_item_is_masked() {
    let rules =
        live("sender: microsoft-graph\nverify: {secret: s}\ndataField: value\nfilter: payload.clientState == 's'");
    let request = post(r#"{"value":[{"clientState":"s","name":"s"},{"clientState":"s"}]}"#).json();
    assert_eq!(
        request.outputs(&rules),
        [r#"{"clientState":"[redacted]","name":"s"}"#, r#"{"clientState":"[redacted]"}"#]
    );
    assert_eq!(format!("{:?}", request.standing(&rules)), "Queued");
}

#[test]
fn an_error_that_is_cut_inside_a_secret_keeps_none_of_it() {
    let (secrets, text) = (Secrets::new([SECRET.into()]), format!("one {SECRET} two"));
    assert_eq!(secrets.mask_start(text.as_bytes(), 9), b"one [redacted]");
    assert_eq!(secrets.mask_end(text.as_bytes(), 9), b"[redacted] two");
    let own = format!("hrk_{0} at /hooks/{0}", "a".repeat(48));
    assert_eq!(&*without_own_credentials(own.as_bytes()), b"[redacted] at /hooks/[redacted]");
}

#[test]
fn a_header_is_redacted_however_it_escapes_the_secret_or_the_path() {
    let settings = format!("{SETTINGS}\npath: /in/x7");
    let stored = |value| {
        let headers = signed(&settings, None).header("x-echo", value).accepted(&live(&settings)).request.headers;
        headers.into_iter().find(|header| header.name == "x-echo").unwrap().value
    };
    for echo in [
        r#"{"s":"a long\/secret+value="}"#,
        "a%2520long%252Fsecret%252Bvalue%253D",
        r#"{"url":"https:\/\/host\/in\/x7"}"#,
        "https%253A%252F%252Fhost%252Fin%252Fx7%253Fa",
    ] {
        assert_eq!(stored(echo), "[redacted]", "{echo}");
    }
    assert_eq!(stored(r"\/in\/x78"), r"\/in\/x78");
}

#[test]
fn a_content_type_loses_a_url_and_keeps_its_meaning() {
    let rules = live("path: /in/x7\nverify: none");
    let part = |edge| format!("--{edge}\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\né\r\n--{edge}--\r\n");
    for request in [
        post(b"{\"a\":\"\xe9\"}").typed(&format!("application/json; source=\"{URL}\"; charset=latin1")),
        post(part("B")).typed("multipart/form-data; from=\"https://host/in/x7;a\"; boundary=B"),
        post(part(URL_TOKEN)).typed(&format!("multipart/form-data; boundary={URL_TOKEN}")),
    ] {
        let stored = format!("{:?}", request.accepted(&rules).request);
        assert!(!stored.contains(URL_TOKEN) && !stored.contains("x7"), "{stored}");
        assert_eq!(request.output(&rules), r#"{"a":"é"}"#);
    }
}

#[test]
fn a_raw_body_that_does_not_inflate_is_masked_as_far_as_it_can_be_read() {
    let (rules, text) = (live("parse: raw"), format!("to {URL_TOKEN} and on, and on, and on"));
    let (whole, length) = (gzip(&text), gzip(&text).len());
    for (coding, body) in [
        ("gzip", [&whole[..], b"\n"].concat()),
        ("gzip", whole[..length - 8].into()),
        ("gzip", [&whole[..length - 8], &[0; 8]].concat()),
        ("zstd", whole.clone()),
        ("gzip, gzip", gzip(&whole)),
    ] {
        let delivery = post(body).header("content-encoding", coding).accepted(&rules);
        assert_eq!(stored(&delivery), ("to [redacted] and on, and on, and on", true), "{coding}");
        assert!(delivery.request.headers.iter().all(|header| header.name != "content-encoding"));
    }
    let harmless = [&gzip("text")[..], b"\n"].concat();
    assert_eq!(post(&harmless).header("content-encoding", "gzip").accepted(&rules).body, harmless);
}

#[test]
fn only_a_body_that_is_stored_as_its_payload_is_given_out_unread() {
    let leaky = format!(r#"{{"url": "{URL}"}}"#);
    for (settings, body, is_verbatim, output) in [
        ("", r#" {"a": 1} "#, true, r#" {"a": 1} "#),
        ("", "\u{feff}[1]", false, "[1]"),
        ("", "", false, "{}"),
        ("", &leaky, false, r#"{"url": "https://hooks.example.com/hooks/[redacted]"}"#),
        ("parse: raw", "[1]", false, r#""[1]""#),
        ("dataField: items", r#"{"items": [[1]]}"#, false, "[1]"),
    ] {
        let (request, rules) = (post(body).json(), live(settings));
        assert_eq!(
            (request.accepted(&rules).events[0].summary.is_verbatim, &request.output(&rules)[..]),
            (is_verbatim, output)
        );
    }
}
