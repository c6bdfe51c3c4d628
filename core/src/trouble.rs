//! How people are told that a route's runs wait for its endpoint.

use hookrun_proto::v1::{EndpointState, TroubledRoute};

use crate::{
    names::short_name,
    time::{rfc3339, unix_ms},
};

/// It completes "the route".
pub fn describe(TroubledRoute { trigger, route, health, waiting }: &TroubledRoute) -> String {
    let health = health.unwrap_or_default();
    let state = match health.state() {
        EndpointState::BackingOff | EndpointState::Unspecified => "is backing off: its endpoint has been failing since",
        EndpointState::Slowed => "is slowed: its endpoint has been asking for fewer requests since",
        EndpointState::Recovering => "is recovering from trouble with its endpoint, which began at",
    };
    let since = rfc3339(health.start_time.map_or(0, unix_ms));
    format!("`{route}` of `{}` {state} {since}; runs waiting: {waiting}", short_name(trigger))
}
