//! The settings that scripts read, by name. A stored format, in which zero stands for no limit.

use hookrun_core::{
    routes::{Grouping, Retention, Route},
    rules::Rules,
    time::millis,
    trigger::{Credential, Trigger},
};
use hookrun_proto::v1::TriggerState;
use prost::Message;

use crate::format::{
    ids::TriggerId,
    packing::{Value, table},
    tokens::tag_digest,
};

/// The trigger's, and then each route's.
pub(crate) fn pack_settings(id: TriggerId, revision: String, trigger: &Trigger, rules: &Rules) -> Vec<Vec<u8>> {
    let (routes, path) = (rules.routes.all(), Credential::of_path());
    let own = table! {
        id: id.to_string(),
        revision: revision,
        namespace: &trigger.namespace[..],
        name: &trigger.name[..],
        tags: trigger.spec.tags.iter().flat_map(|tag| tag_digest(tag)).collect::<Vec<u8>>(),
        credentials: Value::list([&path].into_iter().chain(&trigger.urls).chain(&trigger.secrets).map(|it| it.serial)),
        dedupe_ms: rules.dedupe_window.map_or(0, millis),
        rate: rules.rate_limit.map_or(0.0, |limit| limit.per_second),
        burst: rules.rate_limit.map_or(0, |limit| limit.burst),
        refused_bytes: rules.keeping.map_or(0, |keeping| keeping.size),
        refused_ms: rules.keeping.map_or(0, |keeping| millis(keeping.age)),
        is_paused: rules.state == TriggerState::Paused,
        waits: rules.wait.is_some(),
        awaited_route: rules.awaited_route,
        routes: Value::list(routes.iter().map(|route| route.serial)),
        // For its bytes, and for callbacks that have no run.
        queue: &routes[0].queue[..],
        keep_ms: millis(routes[0].retention.age),
    };
    let routes = routes.iter().map(|route| of_route(route, rules.state == TriggerState::Paused));
    [own].into_iter().chain(routes).map(|settings| settings.pack()).collect()
}

fn of_route(route: &Route, trigger_is_paused: bool) -> Value<'_> {
    let (debounce, batch) = match route.grouping {
        Some(Grouping::Debounce { quiet, max_wait }) => {
            (Some(table! { quiet_ms: millis(quiet), max_wait_ms: millis(max_wait) }), None)
        }
        Some(Grouping::Batch { max_size, max_wait }) => {
            (None, Some(table! { max_size: max_size, max_wait_ms: millis(max_wait) }))
        }
        None => (None, None),
    };
    let throttle = route.throttle.map(|it| {
        table! { limit: it.limit, period_ms: millis(it.period), burst: it.burst, is_keyed: it.is_keyed }
    });
    table! {
        serial: route.serial,
        name: &route.name[..],
        queue: &route.queue[..],
        is_paused: route.is_paused || trigger_is_paused,
        style: route.style.encode_to_vec(),
        max_attempts: route.retry.max_attempts,
        backoff_ms: millis(route.retry.initial_backoff),
        max_backoff_ms: millis(route.retry.max_backoff),
        attempt_ms: millis(route.attempt_timeout),
        keep_ms: millis(route.retention.age),
        keep_count: route.retention.count.unwrap_or(Retention::DEFAULT_COUNT),
        has_default_count: route.retention.count.is_none(),
        queue_size: route.queue_size.unwrap_or(0),
        max_concurrent: route.max_concurrent.unwrap_or(0),
        needs_rules: route.destination.is_some() || route.transform.is_some(),
        throttle: throttle,
        debounce: debounce,
        batch: batch,
    }
}
