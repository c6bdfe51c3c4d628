//! `delay`, `throttle`, `debounce` and `batch`. Times are Redis's, and only their lower bounds are asserted.

mod batch;
mod debounce;
mod delay;
mod throttle;

use hookrun_client::api::*;
use hookrun_core::time::unix_ms;

use crate::support::*;

/// An event such as `a2` has the key `a`, and its own name as its delivery id.
async fn deliver(url: &str, events: &[&str]) {
    for event in events {
        post(url, format!(r#"{{"key":"{}","id":"{event}"}}"#, &event[..1])).id(event).accepted().await;
    }
}

fn ids(leases: &[Lease]) -> Vec<&str> {
    leases.iter().map(|lease| &lease.run().delivery_id[..]).collect()
}

/// The one that the event itself started.
async fn run_of(stack: &Stack, event: &str) -> Run {
    stack.runs().await.into_iter().rfind(|run| run.delivery_id == event).unwrap()
}

/// Ends its wait.
async fn hurry(stack: &Stack, event: &str) {
    stack.cli(&["run", "retry", &run_of(stack, event).await.id]).await.ok();
}

fn stored_ms(run: &Run) -> u64 {
    hookrun_store::RunId::parse(&run.id).unwrap().stored_ms()
}

fn start_ms(lease: &Lease) -> u64 {
    unix_ms(lease.run().start_time.unwrap())
}

fn due_ms(run: &Run) -> u64 {
    unix_ms(run.due_time.unwrap())
}

/// Waits until Redis holds nothing of groups and throttles.
async fn until_no_trace_is_left(stack: &Stack) {
    let has_trace = async || {
        let mut names = Vec::<Vec<u8>>::new();
        for key in stack.site.ask::<Vec<String>>(&["KEYS", "hookrun:*"]).await {
            match key.rsplit(':').next().unwrap() {
                "state" => names.extend(stack.site.ask::<Vec<Vec<u8>>>(&["HKEYS", &key]).await),
                "index" | "due" => names.extend(stack.site.ask::<Vec<Vec<u8>>>(&["ZRANGE", &key, "0", "-1"]).await),
                "order" => return true,
                _ => {}
            }
        }
        let names: Vec<_> = names.iter().map(|name| String::from_utf8_lossy(name)).collect();
        names.iter().any(|name| ["group", "open:", "strays", "throttle", "hold:"].iter().any(|it| name.contains(it)))
    };
    until("the last trace", async || !has_trace().await).await;
}
