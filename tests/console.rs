//! The console's guards, over plain HTTP. `tests/browser` uses it as people do.

use reqwest::Method;

use crate::support::*;

const HERE: &str = "/namespaces/default";

struct Browser {
    origin: String,
    cookie: String,
    token: String,
}

impl Browser {
    async fn sign_in(console: &Service, key: &str) -> Self {
        let mut browser =
            Self { origin: console.process.url("console").await, cookie: String::new(), token: String::new() };
        let answer = browser.form("/sign-in", &[("key", key), ("next", "//elsewhere.example")]).send().await;
        let set = answer.header("set-cookie");
        assert!(set.contains("; HttpOnly; SameSite=Lax") && !set.contains(key) && answer.header("location") == "/");
        browser.cookie = set.split(';').next().unwrap().into();
        browser.token = value_of(&browser.page("/namespaces").await, "token");
        browser
    }

    fn get(&self, path: &str) -> Request {
        request(Method::GET, &format!("{}{path}", self.origin), "").header("cookie", &self.cookie)
    }

    async fn page(&self, path: &str) -> String {
        text(&self.get(path).send().await.body).into()
    }

    fn form(&self, path: &str, fields: &[(&str, &str)]) -> Request {
        let body = form_urlencoded::Serializer::new(String::new())
            .append_pair("token", &self.token)
            .extend_pairs(fields)
            .finish();
        request(Method::POST, &format!("{}{path}", self.origin), body).header("cookie", &self.cookie)
    }

    /// Fills in a trigger's form as if it had just been opened.
    async fn edit(&self, tab: &str, fields: &[(&str, &str)]) -> Answer {
        let path = format!("{HERE}/triggers/orders/{tab}");
        let etag = value_of(&self.page(&path).await, "etag");
        self.form(&path, &[fields, &[("etag", &etag)]].concat()).send().await
    }
}

fn value_of(page: &str, hidden: &str) -> String {
    page.split(&format!("name=\"{hidden}\" value=\"")).nth(1).unwrap().split('"').next().unwrap().into()
}

async fn with_console(options: &[&str]) -> (Stack, Service) {
    let stack = Stack::start().await;
    let (console, _) = stack.another_dispatcher(&[&["--console", ANY_PORT], options].concat()).await;
    (stack, console)
}

/// Every form that changes something, with what it would need. The trigger `orders` has a failed run.
async fn changes(stack: &Stack) -> Vec<(String, Vec<(&'static str, String)>)> {
    let url = stack.live("orders", "samplePayload: {}").await;
    post(&url, "{}").accepted().await;
    let lease = stack.subscribe(LONG_LEASE, 1).await.lease().await;
    settle(&stack.client, &lease, fail("no")).await;
    let id = async |line: &str| stack.line(line).await.rows()[0]["id"].as_str().unwrap().to_owned();
    let (callback, key, run) =
        (id("callback create c --json").await, id("key create k --role viewer --json").await, &lease.run().id);
    let fields = [
        ("etag", &stack.trigger("orders").await.etag[..]),
        ("yaml", "name: orders\nlabel: b"),
        ("label", "b"),
        ("payload", "1"),
        ("trigger_id", "new"),
        ("force", "on"),
        ("ids", run),
        ("role", "viewer"),
    ]
    .map(|(name, value)| (name, value.to_owned()));
    let of_trigger =
        "publish pause unpublish rotate send settings yaml test delete confirm-secret discard-offers".split(' ');
    let paths = of_trigger.map(|verb| format!("triggers/orders/{verb}"));
    let paths = paths.chain(["retry", "replay", "rerun", "cancel"].map(|verb| format!("runs/{run}/{verb}")));
    let others =
        ["new-trigger", "retry", "keys", &format!("keys/{key}/revoke"), &format!("callbacks/{callback}/cancel")]
            .map(String::from);
    paths.chain(others).map(|path| (format!("{HERE}/{path}"), fields.to_vec())).collect()
}

#[tokio::test]
async fn neither_a_viewer_nor_another_site_nor_a_get_changes_anything() {
    let (stack, console) = with_console(&[]).await;
    let (changes, viewer) = (changes(&stack).await, stack.key("v --role viewer").await);
    let (viewer, owner) =
        (Browser::sign_in(&console, &viewer.text).await, Browser::sign_in(&console, &stack.api_key).await);
    let (before, url) = (stack.line("audit --all").await, stack.trigger("orders").await.url);
    for (path, fields) in &changes {
        let fields: Vec<_> = fields.iter().map(|(name, value)| (*name, &value[..])).collect();
        let without_token = [&fields[..], &[("token", &viewer.token)]].concat();
        for refused in [
            viewer.form(path, &fields),
            owner.form(path, &without_token),
            owner.form(path, &fields).header("origin", "http://127.0.0.1:1"),
        ] {
            assert_eq!(refused.send().await.status, 403, "{path}");
        }
        owner.get(&format!("{path}?token={}&force=on&trigger_id=new&role=viewer&payload=1", owner.token)).send().await;
        assert!(!viewer.page(path).await.contains(url.rsplit('/').next().unwrap()));
    }
    assert_eq!(stack.line("audit --all").await.ok(), before.ok());
    let overview = format!("{HERE}/triggers/orders");
    assert_eq!(
        [owner.page(&overview).await.contains(&url), viewer.page(&overview).await.contains("/hooks/")],
        [true, false]
    );

    assert_eq!(owner.form(&format!("{overview}/pause"), &[]).header("origin", &owner.origin).send().await.status, 303);
    assert_eq!(stack.line("audit --json").await.rows()[0]["clientAddress"], "console");
}

#[tokio::test]
async fn it_answers_only_to_its_own_names_and_to_keys_that_still_work() {
    let (stack, console) = with_console(&["--console-url", "http://console.example"]).await;
    let tenant = stack.tenant("acme", "").await;
    let mut browser = Browser::sign_in(&console, &tenant.text).await;
    for (host, status) in [("console.example", 303), ("localhost:1", 303), ("[::1]:1", 303), ("rebound.example", 421)] {
        let answer = browser.get("/").header("host", host).send().await;
        assert!(
            answer.status == status && answer.header("content-security-policy").starts_with("default-src 'none'"),
            "{host}"
        );
    }
    assert_eq!(browser.get("/").send().await.header("location"), "/namespaces/acme/triggers");
    assert_eq!(browser.get(&format!("{HERE}/triggers")).send().await.status, 403);
    for refused in [
        browser.form("/sign-in", &[("key", "hrk_wrong")]),
        browser.get("/sign-in?ticket="),
        browser.get("/sign-in?ticket=guess"),
    ] {
        let answer = refused.send().await;
        assert!(answer.status == 401 && !answer.headers.contains_key("set-cookie"));
    }

    let (replica, _) = stack.another_dispatcher(&["--console", ANY_PORT]).await;
    browser.origin = replica.process.url("console").await;
    assert_eq!(browser.get("/namespaces/acme/keys").send().await.status, 200);
    stack.line("key revoke acme-admin").await.ok();
    assert_eq!(browser.get("/namespaces/acme/keys").send().await.status, 401);
    let public = ["dispatcher", "--public-url", "http://h", "--grpc", ANY_PORT, "--console", "0.0.0.0:0"];
    finish(&mut stack.site.command(&public)).await.assert_fails_with("--allow-plaintext");
}

#[tokio::test]
async fn forms_never_switch_verification_off_by_accident_nor_read_the_servers_variables() {
    let (stack, console) = with_console(&[]).await;
    let url = stack.live("orders", "").await;
    let browser = Browser::sign_in(&console, &stack.api_key).await;
    let secret = ("verify.secret", " a-secret-for-tests\n");
    for (fields, statuses) in [
        (&[("label", "a")][..], [202, 202]),
        (&[secret], [401, 202]),
        (&[("label", "b")], [401, 202]),
        (&[("sender", "stripe")], [401, 401]),
        (&[("sender", "")], [401, 202]),
        (&[("unverified", "on")], [202, 202]),
        (&[("unverified", "on"), ("label", "c")], [202, 202]),
        (&[("sender", "github")], [503, 503]),
        (&[("sender", "github"), secret], [401, 200]),
    ] {
        assert_eq!(browser.edit("settings", fields).await.status, 303, "{fields:?}");
        let answers = [post(&url, "{}").send().await, post(&url, "{}").signed(SECRET).send().await];
        assert_eq!(answers.map(|answer| answer.status), statuses, "{fields:?}");
    }
    for (yaml, problem) in [
        ("name: orders\r\nverify: {secret: '${HOOKRUN_SECRET_KEY}'}", "cannot be read from a browser"),
        ("name: orders\r\nlable: a", "line 2"),
        ("name: other", "expected one trigger"),
    ] {
        let answer = browser.edit("yaml", &[("yaml", yaml)]).await;
        assert!(answer.status == 422 && text(&answer.body).to_lowercase().contains(problem), "{}", text(&answer.body));
    }
    let without_etag = browser.form(&format!("{HERE}/triggers/orders/settings"), &[("label", "blind")]);
    assert_eq!(without_etag.send().await.status, 412);
}
