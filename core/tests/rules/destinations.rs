use std::process::Command;

use hookrun_core::{
    destination::{self, Auth, Destination, Kept},
    file::Definition,
    mask,
    names::{DESTINATIONS, check_name},
    rules::Rules,
    signing::SignedRequest,
    time::SECOND,
    trigger::Trigger,
};
use serde_json::json;

use crate::support::{NOW_MS, assert_says, definitions, live, post, spec, trigger};

const SIGNING_SECRET: &str = "whsec_c2lnbmluZy1zZWNyZXQtZm9yLXRlc3Rz";

/// A certificate and its key.
fn identity() -> [String; 2] {
    let line = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=client -keyout -";
    let pem = String::from_utf8(Command::new("openssl").args(line.split(' ')).output().unwrap().stdout).unwrap();
    let (key, cert) = pem.split_at(pem.find("-----BEGIN CERTIFICATE").unwrap());
    [cert.into(), key.into()]
}

fn destination_of(trigger: &Trigger) -> Destination {
    Rules::compile(trigger).unwrap().routes.all()[0].destination.clone().unwrap()
}

/// What a server makes of an update from a file.
fn updated(before: &Trigger, settings: &str) -> Result<Trigger, String> {
    let (mut after, spec) = (before.clone(), definitions(format!("name: t\n{settings}").as_bytes())?.remove(0).spec);
    after.set_spec(spec, NOW_MS).and_then(|()| Rules::compile(&after)).map_err(|invalid| invalid.to_string())?;
    Ok(after)
}

fn credential(trigger: &Trigger) -> Option<String> {
    Some(match destination_of(trigger).auth? {
        Auth::Header(name, value) => format!("{name}: {}", value.to_str().unwrap()),
        Auth::Oauth2(client) => client.client_secret,
    })
}

/// With a secret of every kind but those that `auth` can only have one of.
fn with_all_secrets(auth: &str, [cert, key]: &[String; 2]) -> String {
    let destination = json!({
        "url": "https://erp.example/${SET}/{{record.id}}",
        "headers": {"X-Shop": "${SET}, $${KEPT}", "X-Api-Key": "written-out-key", "X-Plain": "plain"},
        "auth": serde_json::from_str::<serde_json::Value>(auth).unwrap(),
        "tls": {"ca": cert, "cert": cert, "key": key},
        "sign": {"secret": SIGNING_SECRET},
    });
    format!("destination: {destination}")
}

#[test]
fn a_destination_has_defaults_and_a_queue_that_nobody_can_name() {
    let rules = live("destination: {url: 'https://erp.example'}");
    let (route, destination) = (&rules.routes.all()[0], rules.routes.all()[0].destination.as_ref().unwrap());
    assert_eq!((&route.queue[..], route.max_concurrent), (DESTINATIONS, Some(32)));
    assert!(check_name("queue", DESTINATIONS).is_err());
    assert_eq!((&destination.method, destination.timeout, destination.sends_output), (&None, 30 * SECOND, false));
    assert_eq!([199, 200, 299, 300].map(|it| destination.success.contains(it)), [false, true, true, false]);

    let own =
        destination_of(&trigger("destination: {url: 'http://a/', method: put, success: [2XX, 409], fail: 400-404}"));
    assert_eq!(own.method.unwrap(), "PUT");
    assert_eq!(
        [204, 404, 409].map(|it| (own.success.contains(it), own.fail.contains(it))),
        [(true, false), (false, true), (true, false)]
    );
}

#[test]
fn a_routes_queue_or_destination_overrides_the_triggers_whichever_that_is() {
    let shown = |settings| {
        let rules = live(settings);
        let routes = rules.routes.all().iter().map(|route| match &route.destination {
            Some(it) => format!("{} {}", it.url, if it.sends_output { "output" } else { "received" }),
            None => route.queue.clone(),
        });
        routes.collect::<Vec<_>>()
    };
    assert_eq!(
        shown(
            "destination: {url: 'http://all/'}\nroutes: {a: {queue: q}, b: {}, c: {destination: {url: 'http://c/'}}, \
             d: {transform: payload.a}, e: {batch: {maxWait: 1s}}}"
        ),
        ["q", "http://all/ received", "http://c/ received", "http://all/ output", "http://all/ output", "q"]
    );
    assert_eq!(
        shown("queue: q\nroutes: {a: {}, b: {destination: {url: 'http://b/'}}}"),
        ["q", "http://b/ received", "q"]
    );
}

#[test]
fn secrets_reach_the_sender_and_nothing_that_is_shown() {
    let identity = identity();
    for (auth, secret, expected) in [
        (r#"{"bearer": "the-token"}"#, "the-token", "authorization: Bearer the-token"),
        (r#"{"basic": "me:the-password"}"#, "the-password", "authorization: Basic bWU6dGhlLXBhc3N3b3Jk"),
        (r#"{"header": {"name": "X-Pass", "value": "the-${SET}"}}"#, "the-from-env", "x-pass: the-from-env"),
        (
            r#"{"oauth2": {"tokenUrl": "https://id.example/t", "clientId": "me", "clientSecret": "the-secret"}}"#,
            "the-secret",
            "the-secret",
        ),
    ] {
        let settings = with_all_secrets(auth, &identity);
        let stored = trigger(&settings);
        let destination = destination_of(&stored);
        assert_eq!(credential(&stored).unwrap(), expected);
        assert_eq!(destination.url, "https://erp.example/from-env/{{record.id}}");
        assert_eq!(destination.shown_url, "https://erp.example/${SET}/{{record.id}}");
        let headers: Vec<_> = destination.headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        assert_eq!(headers, ["x-api-key: written-out-key", "x-plain: plain", "x-shop: from-env, ${KEPT}"]);
        assert!(destination.tls.identity.unwrap().key == identity[1]);

        let yaml = Definition { name: "t".into(), spec: stored.spec.clone() }.to_yaml();
        assert_says(&yaml, &["${SET}, $${KEPT}", "[redacted]", "plain"]);
        for secret in [secret, "from-env", "written-out-key", SIGNING_SECRET] {
            assert!(!format!("{yaml}{stored:?}").contains(secret), "{secret}");
            assert!(destination.secrets.iter().any(|masked| masked == secret), "{secret}");
        }
        assert!(!format!("{yaml}{stored:?}").contains("PRIVATE"));

        // The same file changes nothing, and nor does the one that is shown, read where its variables are not set.
        assert_eq!(updated(&stored, &settings).unwrap(), stored);
        let (mut again, shown) = (stored.clone(), hookrun_core::file::read(yaml.as_bytes(), |_| None).unwrap());
        again.set_spec(shown[0].spec.clone(), NOW_MS).unwrap();
        assert_eq!(again, stored);
    }
}

#[test]
fn what_is_left_out_is_kept_until_none_removes_it() {
    let stored = trigger(&with_all_secrets(r#"{"bearer": "the-token"}"#, &identity()));
    let has = |trigger: &Trigger| {
        let Destination { auth, tls, signer, .. } = destination_of(trigger);
        [auth.is_some(), tls.identity.is_some(), signer.is_some()]
    };
    let bare = "destination: {url: 'https://ERP.example:443/other'}";
    let kept = updated(&stored, bare).unwrap();
    assert_eq!((has(&kept), credential(&kept)), ([true; 3], credential(&stored)));
    assert_eq!(kept.destination_secrets.serial, stored.destination_secrets.serial);
    let groups = ["auth", "tls", "sign"].map(|key| Kept::Group { path: "destination".into(), key });
    assert_eq!(destination::kept(&spec(bare), &kept.spec), groups);

    let replaced = updated(&kept, "destination: {url: 'https://erp.example', auth: {basic: 'a:b'}}").unwrap();
    assert_eq!(replaced.destination_secrets.serial, stored.destination_secrets.serial + 1);
    let removed =
        updated(&kept, "destination: {url: 'https://erp.example', auth: none, tls: none, sign: none}").unwrap();
    assert_eq!(has(&removed), [false; 3]);
    for gone in [replaced, removed, updated(&kept, "queue: q").unwrap()] {
        let back = updated(&gone, "destination: {url: 'https://erp.example', auth: {bearer: '[redacted]'}}");
        assert_says(&back.unwrap_err(), &["destination.auth.bearer: needs its value"]);
    }
}

#[test]
fn no_secret_follows_a_destination_to_another_origin_or_route() {
    let bearer = trigger("destination: {url: 'https://erp.example/a', auth: {bearer: the-token}}");
    let in_url = trigger("destination: {url: 'https://${SET}.example/a'}");
    let oauth = |token_url: &str, secret: &str| {
        let client = format!("{{tokenUrl: '{token_url}', clientId: me, clientSecret: '{secret}'}}");
        format!("destination: {{url: 'https://erp.example', auth: {{oauth2: {client}}}}}")
    };
    let client = trigger(&oauth("https://id.example/a", "the-secret"));
    for url in ["https://other.example/a", "http://erp.example/a", "https://erp.example:8443/a", "https://${SET}/a"] {
        let error = updated(&bearer, &format!("destination: {{url: '{url}'}}")).unwrap_err();
        assert_says(&error, &["destination.auth.bearer: must be given again"]);
        assert!(updated(&bearer, &format!("destination: {{url: '{url}', auth: {{bearer: the-token}}}}")).is_ok());
        assert!(updated(&bearer, &format!("destination: {{url: '{url}', auth: none}}")).is_ok());
    }
    assert_eq!(
        credential(&updated(&client, &oauth("https://id.example/b", "[redacted]")).unwrap()).unwrap(),
        "the-secret"
    );
    let error = updated(&client, &oauth("https://other.example/a", "[redacted]")).unwrap_err();
    assert_says(&error, &["destination.auth.oauth2.client_secret: must be given again"]);
    let moved = updated(&bearer, "routes: {a: {destination: {url: 'https://erp.example/a', auth: {bearer: ''}}}}");
    assert_says(&moved.unwrap_err(), &["routes.a.destination.auth.bearer: needs its value"]);

    for (url, is_allowed) in [
        ("https://${SET}.example/b", true),
        ("https://other.example/${SET}", false),
        ("https://${SET}.example.org/", false),
    ] {
        let mut update = in_url.spec.clone();
        update.destination.as_mut().unwrap().url = url.into();
        let merged = mask::apply(&in_url.spec, &update, &["spec.destination.url".into()]).unwrap();
        match in_url.clone().set_spec(merged, NOW_MS) {
            Ok(()) => assert!(is_allowed, "{url}"),
            Err(invalid) => {
                assert!(!is_allowed && invalid.problem.starts_with("${SET} must be given again"), "{invalid}")
            }
        }
    }
}

#[test]
fn what_a_destination_signs_passes_that_senders_verification() {
    for (sender, preset) in [("", "standard-webhooks"), (", sender: Stripe", "stripe"), (", sender: github", "github")]
    {
        let settings = format!("destination: {{url: 'http://a/', sign: {{secret: {SIGNING_SECRET}{sender}}}}}");
        let mut request = post("{}").json();
        let (method, headers) = (request.head.method.clone(), request.head.headers.clone());
        let unsigned = SignedRequest { method, url: "http://a/".into(), headers, body: request.body.clone() };
        request.head.headers =
            destination_of(&trigger(&settings)).signer.unwrap().sign(unsigned, NOW_MS, "run_1").unwrap().headers;
        request.accepted(&live(&format!("sender: {preset}\nverify: {{secret: {SIGNING_SECRET}}}")));
    }
}

#[test]
fn mistakes_in_a_destination_are_named_and_quote_no_secret() {
    let ([cert, key], [_, other_key]) = (identity(), identity());
    let tls = |tls: serde_json::Value| format!("url: 'http://a/', tls: {tls}");
    let not_x509 = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----";
    for (keys, expected) in [
        ("", "url: expected a URL"),
        ("url: 'ftp://a/${SET}'", "url: expected a URL"),
        ("url: erp.example/orders", "url: expected a URL"),
        ("url: 'https://{{record.host}}/a'", "url: a reference can stand only after"),
        ("url: 'https://a.example{{record.path}}'", "url: a reference can stand only after"),
        ("url: 'https://a/{{recrod.${SET}}}'", "url: has braces that are no reference"),
        ("url: 'https://me:${SET}@a/'", "url: must not hold a user or a password"),
        ("url: 'https://a/${UNSET}'", "url: ${UNSET} has no value"),
        ("url: 'https://a/${SET:-x}'", "url: only `${NAME}` is filled"),
        ("url: 'http://a/', method: CONNECT", "method: `CONNECT` is not one of"),
        ("url: 'http://a/', headers: {Host: b}", "headers: `host` is Hookrun's to set"),
        ("url: 'http://a/', headers: {Hookrun_Run_Id: b}", "headers: `hookrun_run_id` is Hookrun's to set"),
        ("url: 'http://a/', headers: {'X-A: from-env': b}", "headers: has a name that HTTP does not allow"),
        ("url: 'http://a/', headers: {X-A: a, x-a: b}", "headers: `x-a` is given twice"),
        ("url: 'http://a/', headers: {X-A: \"${SET}\\r\\nB: c\"}", "headers: `x-a` must not hold a control character"),
        (
            "url: 'http://a/', headers: {Authorization: a}, auth: {bearer: b}",
            "headers: `authorization` is set by `auth`",
        ),
        ("url: 'http://a/{{record.${SET}}}'", "url: a `${NAME}` cannot be part of a reference"),
        (
            "url: 'http://a/', headers: {x-a: \"{{record['${SET}']}}\"}",
            "headers: a `${NAME}` cannot be part of a reference",
        ),
        ("url: 'http://a/', success: [200, 99]", "success: `99` is no status"),
        ("url: 'http://a/', fail: 204", "fail: names only statuses that are a success"),
        ("url: 'http://a/', timeout: 11m", "timeout: must be from 1ms to 10m"),
        ("url: 'http://a/', auth: {}", "auth: needs exactly one of"),
        ("url: 'http://a/', auth: {bearer: a, basic: 'b:c'}", "auth: needs exactly one of"),
        ("url: 'http://a/', auth: {basic: '${SET}'}", "auth.basic: must read `user:password`"),
        ("url: 'http://a/', auth: {bearer: '${UNSET}'}", "auth.bearer: the environment variable UNSET is not set"),
        ("url: 'http://a/', auth: {bearer: $ERP_TOKEN}", "auth.bearer: reads like a variable"),
        ("url: 'http://a/', auth: {header: {name: Connection, value: a}}", "auth.header.name: `connection` is"),
        ("url: 'http://a/', auth: {oauth2: {clientId: a, clientSecret: b}}", "auth.oauth2.tokenUrl: expected a URL"),
        (
            "url: 'http://a/', auth: {oauth2: {tokenUrl: 'http://a/', clientSecret: b}}",
            "auth.oauth2.clientId: is required",
        ),
        ("url: 'http://a/', sign: {}", "sign.secret: needs its value"),
        ("url: 'http://a/', sign: {secret: 'not base64: ${SET}!'}", "sign.secret: "),
        (
            "url: 'http://a/', sign: {secret: a, sender: strip}",
            "sign.sender: `strip` is no preset; the nearest is `stripe`",
        ),
        ("url: 'http://a/', sign: {secret: a, sender: discord}", "sign.sender: `discord` signs with a private key"),
        (&tls(json!({"ca": "ca.pem"})), "tls.ca: expected the text of a PEM file"),
        (&tls(json!({"ca": not_x509})), "tls.ca: holds something that is not"),
        (&tls(json!({"cert": not_x509, "key": key})), "tls.cert: is not a version 3"),
        (&tls(json!({"cert": cert})), "tls.key: needs its value"),
        (&tls(json!({"key": key})), "tls.cert: expected the text"),
        (&tls(json!({"cert": cert, "key": "key.pem"})), "tls.key: expected an RSA"),
        (&tls(json!({"cert": cert, "key": other_key})), "tls.key: is not the key of `cert`"),
        (&tls(json!({"cert": format!("{cert}{key}"), "key": key})), "tls.cert: holds a private key"),
    ] {
        let error = updated(&trigger(""), &format!("routes: {{a: {{destination: {{{keys}}}}}}}")).unwrap_err();
        assert_says(&error, &[&format!("routes.a.destination.{expected}")]);
        assert!(!error.contains("from-env"), "{error}");
    }
    for (settings, expected) in [
        ("batch: {maxWait: 1s}\ndestination: {url: 'http://a/{{record.id}}'}", "batch.by: is required"),
        ("queue: q\ndestination: {url: 'http://a/'}", "destination: takes the place of `queue`"),
        ("transform: payload\ndestination: {url: 'http://a/', body: received}", "destination.body: must be `output`"),
        ("destination: {url: 'http://a/', auth: from-env}", "expected `none`, or keys such as `bearer`"),
        ("destination: {url: 'http://a/', auth: {bearer: }}", "this key has no value"),
        ("url: http://a/", "`url` under `destination`"),
    ] {
        assert_says(&updated(&trigger(""), settings).unwrap_err(), &[expected]);
    }
}
