//! What one Sentinel says of a primary and its replicas.

use std::collections::HashMap;

use redis::Pipeline;

use super::{
    discovery::{ALL_SLOTS, Shard, View},
    settings::address,
};

/// Sentinel promotes no replica that has been silent for longer.
const MAX_SILENCE_MS: u64 = 5000;

type Fields = HashMap<String, String>;

pub(super) fn questions(primary_name: &str) -> Pipeline {
    let mut questions = redis::pipe();
    for question in ["GET-MASTER-ADDR-BY-NAME", "MASTER", "REPLICAS"] {
        questions.cmd("SENTINEL").arg(question).arg(primary_name);
    }
    questions
}

pub(super) fn read_answers(((host, port), about, mut replicas): ((String, String), Fields, Vec<Fields>)) -> View {
    let primary = address(&host, &port);
    // A client that has only taken a snapshot stays listed, without a port.
    replicas.retain(|replica| address_of(replica) != primary && number(replica, "port") != 0);
    // Sentinel promotes the lowest priority but 0, and only among those the replica with the most data.
    let priority = |replica: &Fields| Some(number(replica, "slave-priority")).filter(|priority| *priority > 0);
    let first_choice = replicas.iter().filter_map(priority).min();
    replicas.retain(is_live);
    let shard = Shard {
        primary,
        slots: vec![ALL_SLOTS],
        live_replicas: replicas.iter().map(address_of).collect(),
        synced_replicas: replicas.iter().filter(|it| field(it, "master-link-status") == "ok").count() as u32,
        outranked_replicas: replicas.iter().filter(|it| priority(it) != first_choice).count() as u32,
        is_silent: false,
    };
    View { epoch: number(&about, "config-epoch"), shards: vec![shard] }
}

fn is_live(replica: &Fields) -> bool {
    !field(replica, "flags").split(',').any(|flag| ["s_down", "disconnected"].contains(&flag))
        && number(replica, "last-ok-ping-reply") <= MAX_SILENCE_MS
}

fn address_of(replica: &Fields) -> String {
    address(field(replica, "ip"), field(replica, "port"))
}

fn field<'a>(fields: &'a Fields, name: &str) -> &'a str {
    fields.get(name).map_or("", String::as_str)
}

fn number(fields: &Fields, name: &str) -> u64 {
    field(fields, name).parse().unwrap_or(0)
}
