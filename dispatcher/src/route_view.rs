//! A route's endpoint as the API shows it.

use hookrun_core::{names::DESTINATIONS, routes::Route, time::timestamp};
use hookrun_proto::v1::{EndpointHealth, EndpointState, RunCounts, TroubledRoute};
use hookrun_store::{HealthMode, QueueLoad, Result, RouteHealth, Store, TriggerLoad};

/// As it was written, since a variable may have filled it with a secret.
pub fn origin(route: &Route) -> Option<&str> {
    let url = &route.destination.as_ref()?.shown_url;
    let host_at = url.find("://").map_or(0, |at| at + "://".len());
    Some(url[host_at..].find(['/', '?', '#']).map_or(url, |length| &url[..host_at + length]))
}

pub fn health(RouteHealth { mode, since_ms, next_try_ms }: RouteHealth) -> EndpointHealth {
    let state = match mode {
        HealthMode::BackingOff => EndpointState::BackingOff,
        HealthMode::Slowed => EndpointState::Slowed,
        HealthMode::Recovering => EndpointState::Recovering,
    };
    EndpointHealth { state: state.into(), start_time: timestamp(since_ms), next_try_time: timestamp(next_try_ms) }
}

/// Those that have been so for longest come first. One with nothing left to try is not waiting for its endpoint.
pub async fn troubled(store: &Store, namespace: Option<&str>) -> Result<Vec<TroubledRoute>> {
    let mut troubled = Vec::new();
    for TriggerLoad { name, figures } in store.troubled_triggers(namespace).await? {
        troubled.extend(figures.routes.into_iter().filter_map(|route| {
            let (RunCounts { queued, running, retrying, .. }, own) = (route.figures.runs(), route.health?);
            let waiting = queued + running + retrying;
            let (trigger, health) = (name.to_string(), Some(health(own)));
            let shown = TroubledRoute { trigger, route: route.name, health, waiting };
            (waiting > 0 && !route.is_paused).then_some((own.since_ms, shown))
        }));
    }
    troubled.sort_by_key(|(since_ms, _)| *since_ms);
    Ok(troubled.into_iter().map(|(_, route)| route).collect())
}

/// Every dispatcher serves the queue of destinations, which is worth showing only where there are some.
pub fn is_worth_showing((queue, load): &(String, QueueLoad)) -> bool {
    queue != DESTINATIONS || load.figures.runs() != RunCounts::default()
}
