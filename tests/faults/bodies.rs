//! What the senders send. No two events have the same bytes, so one that reaches the wrong run shows.

use hookrun_client::api::Run;
use rand::{Rng, RngExt, SeedableRng, rngs::StdRng};
use serde_json::Value;

use crate::{
    history::{Digest, Lane},
    support::text,
};

const MAX_ITEMS: u64 = 8;
const MAX_ROUTES: u64 = 3;
/// Each event has an id for each route, so that the checker follows every route's run by itself.
pub const IDS_PER_DELIVERY: u64 = MAX_ITEMS * MAX_ROUTES;
/// Before it is written in hex. The least is past 32 KiB then, where a body is stored apart from its run.
const LARGE_PADDING_BYTES: std::ops::Range<usize> = 17_000..40_000;

pub struct Delivery {
    /// Its items' ids count up from this.
    pub id: u64,
    pub lane: Lane,
    pub body: String,
    pub items: Vec<Item>,
}

pub struct Item {
    pub id: u64,
    pub order_key: u64,
    pub payload: Digest,
    pub is_wanted: bool,
}

impl Delivery {
    pub fn new(lane: Lane, id: u64, order_key: u64, seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed ^ id << 16);
        let is_split =
            matches!(lane, Lane::Split | Lane::Batched | Lane::Gathered | Lane::Throttled | Lane::ThrottledByKey);
        let (mut items, mut payloads) = (Vec::new(), Vec::new());
        let route_count = match lane {
            Lane::Fanned => MAX_ROUTES,
            Lane::Ordered | Lane::Batched | Lane::Gathered => 2,
            _ => 1,
        };
        for id in (0..if is_split { rng.random_range(1..=MAX_ITEMS) } else { 1 }).map(|item| id + item * MAX_ROUTES) {
            let is_wanted = match lane {
                Lane::Split | Lane::Filtered | Lane::Fanned => rng.random_bool(0.6),
                Lane::Gathered => rng.random_bool(0.9),
                _ => true,
            };
            let is_large = lane == Lane::Large || (is_split || lane == Lane::Repaired) && rng.random_bool(0.03);
            let mut padding = vec![0; rng.random_range(if is_large { LARGE_PADDING_BYTES } else { 0..16 })];
            rng.fill_bytes(&mut padding);
            let padding = data_encoding::HEXLOWER.encode(&padding);
            // The price and its spacing would not survive being parsed and written again.
            let payload =
                format!(r#"{{"id":{id},"key":{order_key},"wanted":{is_wanted},"price": 1.10,"pad":"{padding}"}}"#);
            items.extend((0..route_count).map(|route| Item {
                id: id + route,
                order_key: order_key * MAX_ROUTES + route,
                payload: Digest::of(&payload),
                is_wanted: is_wanted || lane == Lane::Fanned && route > 0,
            }));
            payloads.push(payload);
        }
        let body = if is_split { format!(r#"{{"items":[{}]}}"#, payloads.join(", ")) } else { payloads.concat() };
        Self { id, lane, body, items }
    }
}

/// The id of a run's event, for its route.
pub fn id_of(run: &Run) -> u64 {
    let place = if run.trigger.ends_with("batched") { run.item_index() } else { 0 };
    id_on_route(run.delivery_id.parse::<u64>().unwrap() + u64::from(place) * MAX_ROUTES, &run.route)
}

pub fn id_on_route(id: u64, route: &str) -> u64 {
    id + route.strip_prefix('r').map_or(0, |number| number.parse().unwrap())
}

/// The id and the payload of each. It cuts the text, since parsing would hide a change of bytes. An output of
/// another form gives events that nobody sent.
pub fn events_in_batch(output: &[u8], route: &str) -> Vec<(u64, Digest)> {
    let payloads = text(output).strip_prefix(r#"[{"event":"#).and_then(|rest| rest.strip_suffix("}]"));
    let event = |payload: &str| {
        let id = serde_json::from_str::<Value>(payload).ok().and_then(|event| event["id"].as_u64());
        (id.map_or(u64::MAX, |id| id_on_route(id, route)), Digest::of(payload))
    };
    payloads.unwrap_or_default().split(r#"},{"event":"#).map(event).collect()
}
