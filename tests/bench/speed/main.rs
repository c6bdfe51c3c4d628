//! Hookrun against hand-made receivers and against itself, as `docs/performance.md` describes. `make bench` installs
//! what this needs. Name parts to run them alone: `cargo bench --bench speed -- accept settle`.

mod costs;
mod load;
mod receivers;
mod report;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../support/mod.rs"]
mod support;
mod targets;
#[path = "../usage.rs"]
mod usage;

use serde_json::{Value, json};

use self::report::Report;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let named: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let ([small, large], mut report) = (bodies(), Report::default());
    for part in ["accept", "settle", "idle", "backlog", "triggers", "memory", "costs"] {
        if !named.is_empty() && !named.iter().any(|name| name == part) {
            continue;
        }
        match part {
            "accept" => targets::accept(&mut report, &small, &large).await,
            "settle" => targets::settle(&mut report, &small).await,
            "idle" => targets::idle(&mut report, &small).await,
            "backlog" => targets::backlog(&mut report, &small).await,
            "triggers" => targets::triggers(&mut report, &small).await,
            "memory" => targets::memory(&mut report, &large).await,
            _ => costs::measure(&mut report, &small, &large).await,
        }
    }
    report.finish();
}

/// GitHub's largest example of a push, cut down and whole.
fn bodies() -> [String; 2] {
    let pushes = support::github_examples().into_iter().filter(|(event, _)| event == "push").map(|(_, it)| it);
    let push = pushes.max_by_key(|push| push.to_string().len()).unwrap();
    let pick = |object: &Value, keys: &[&str]| Value::from_iter(keys.iter().map(|&key| (key, object[key].clone())));
    let mut small = pick(&push, &["ref", "before", "after", "compare", "pusher", "head_commit"]);
    small["repository"] = json!(pick(&push["repository"], &["id", "full_name", "html_url"]));
    [small.to_string(), push.to_string()]
}
