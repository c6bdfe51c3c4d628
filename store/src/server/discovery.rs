//! Asks Sentinels, or a Cluster, where the primaries are.

use std::{
    collections::HashMap,
    ops::RangeInclusive,
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use futures_util::future::join_all;
use rand::seq::SliceRandom;
use redis::{AsyncConnectionConfig, Client, FromRedisValue, InfoDict, Pipeline, aio::MultiplexedConnection};

use super::settings::{Location, Topology, address};
use crate::{Error, Result};

pub(super) const ALL_SLOTS: RangeInclusive<u16> = 0..=16_383;
const ASK_TIMEOUT: Duration = Duration::from_secs(1);
/// Sentinel promotes no replica that has been silent for longer.
const MAX_SILENCE_MS: u64 = 5000;

#[derive(Debug, Default, PartialEq)]
pub(super) struct View {
    /// Rises with each failover, so that an older view can be told from a newer.
    pub epoch: u64,
    pub shards: Vec<Shard>,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Shard {
    pub primary: String,
    pub slots: Vec<RangeInclusive<u16>>,
    /// Replicas that are not known to be down, and so could be promoted.
    pub live_replicas: u32,
    /// Those that are known to be following the primary.
    pub synced_replicas: u32,
}

#[derive(Default)]
pub(super) struct Discovery {
    connections: Mutex<HashMap<String, MultiplexedConnection>>,
    /// The nodes of the Cluster that were up when it was last asked.
    members: Mutex<Vec<String>>,
}

type Fields = HashMap<String, String>;

impl Discovery {
    pub async fn view(&self, location: &Location) -> Result<View> {
        let mut view = match &location.topology {
            Topology::Single => {
                let only = Shard { primary: location.seeds[0].clone(), slots: vec![ALL_SLOTS], ..Shard::default() };
                return Ok(View { epoch: 0, shards: vec![only] });
            }
            Topology::Sentinel { primary_name } => self.ask_sentinels(location, primary_name).await?,
            Topology::Cluster => self.ask_cluster(location).await?,
        };
        join_all(view.shards.iter_mut().map(async |shard| {
            shard.synced_replicas =
                shard.synced_replicas.max(self.replicas_online(location, &shard.primary).await.unwrap_or(0));
        }))
        .await;
        Ok(view)
    }

    /// Believes the Sentinel that knows of the latest failover. A replica is down only if all that agree on it say so.
    async fn ask_sentinels(&self, location: &Location, name: &str) -> Result<View> {
        let answers = join_all(location.seeds.iter().map(|seed| self.ask_sentinel(location, seed, name))).await;
        let error = answers.iter().find_map(|answer| answer.as_ref().err()).cloned();
        let views = answers.into_iter().flatten();
        let best = views.max_by_key(|view| (view.epoch, view.shards[0].live_replicas, view.shards[0].synced_replicas));
        best.ok_or_else(|| error.expect("there is a seed"))
    }

    async fn ask_sentinel(&self, location: &Location, seed: &str, name: &str) -> Result<View> {
        let mut questions = redis::pipe();
        for question in ["GET-MASTER-ADDR-BY-NAME", "MASTER", "REPLICAS"] {
            questions.cmd("SENTINEL").arg(question).arg(name);
        }
        let ((host, port), about, replicas): ((String, String), Fields, Vec<Fields>) =
            self.ask(seed, || location.sentinel(seed), &questions).await?;
        let field = |fields: &Fields, name: &str| fields.get(name).cloned().unwrap_or_default();
        let number = |fields: &Fields, name: &str| field(fields, name).parse::<u64>().unwrap_or(0);
        let primary = address(&host, &port);
        let is_live = |replica: &&Fields| {
            address(&field(replica, "ip"), &field(replica, "port")) != primary
                && !field(replica, "flags").split(',').any(|flag| ["s_down", "disconnected"].contains(&flag))
                && number(replica, "last-ok-ping-reply") <= MAX_SILENCE_MS
        };
        let live: Vec<_> = replicas.iter().filter(is_live).collect();
        let synced_replicas = live.iter().filter(|replica| field(replica, "master-link-status") == "ok").count() as u32;
        let shard = Shard { slots: vec![ALL_SLOTS], live_replicas: live.len() as u32, synced_replicas, primary };
        Ok(View { epoch: number(&about, "config-epoch"), shards: vec![shard] })
    }

    /// Asks another node each time, so that one that is cut off cannot mislead for long.
    async fn ask_cluster(&self, location: &Location) -> Result<View> {
        let (mut members, mut seeds) = (lock(&self.members).clone(), location.seeds.clone());
        members.shuffle(&mut rand::rng());
        seeds.retain(|seed| !members.contains(seed));
        let (mut question, mut last_error) = (redis::pipe(), Error::Timeout);
        question.cmd("CLUSTER").arg("NODES");
        for member in members.iter().chain(&seeds) {
            let answer = self.ask::<(String,)>(member, || location.node(member), &question).await;
            match answer.map(|(nodes,)| parse_nodes(&nodes, member)) {
                Ok((view, members)) if !view.shards.is_empty() => {
                    *lock(&self.members) = members;
                    return Ok(view);
                }
                Ok(_) => last_error = Error::Unsupported("the Cluster has no slots assigned"),
                Err(error) => last_error = error,
            }
        }
        Err(last_error)
    }

    async fn replicas_online(&self, location: &Location, primary: &str) -> Result<u32> {
        let (info,): (InfoDict,) =
            self.ask(primary, || location.node(primary), redis::pipe().cmd("INFO").arg("replication")).await?;
        let replicas = (0..).map_while(|number| info.get::<String>(&format!("slave{number}")));
        Ok(replicas.filter(|replica| replica.contains("state=online")).count() as u32)
    }

    async fn ask<T: FromRedisValue>(
        &self,
        address: &str,
        client: impl Fn() -> Result<Client>,
        questions: &Pipeline,
    ) -> Result<T> {
        let kept = lock(&self.connections).remove(address);
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(ASK_TIMEOUT))
            .set_response_timeout(Some(ASK_TIMEOUT));
        let mut connection = match kept {
            Some(connection) => connection,
            None => client()?.get_multiplexed_async_connection_with_config(&config).await?,
        };
        let answer = questions.query_async(&mut connection).await?;
        lock(&self.connections).insert(address.into(), connection);
        Ok(answer)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under this lock")
}

/// Reads `CLUSTER NODES`, as given by the node at `asked`. Also returns the address of each node that is up.
fn parse_nodes(nodes: &str, asked: &str) -> (View, Vec<String>) {
    let (mut view, mut members, mut shard_ids, mut followed) = (View::default(), Vec::new(), Vec::new(), Vec::new());
    for line in nodes.lines() {
        let [id, endpoint, flags, follows, _, _, epoch, link, ref slots @ ..] = line.split(' ').collect::<Vec<_>>()[..]
        else {
            continue;
        };
        // `ip:port@bus,hostname`. A certificate is more likely to have the name.
        let Some((ip, port)) = endpoint.split('@').next().and_then(|it| it.rsplit_once(':')) else { continue };
        let host = endpoint.split(',').nth(1).filter(|name| !name.is_empty()).unwrap_or(ip);
        let has_flag = |wanted: &str| flags.split(',').any(|flag| flag == wanted);
        let address = if host.is_empty() && has_flag("myself") { asked.into() } else { address(host, port) };
        if link == "connected" && !has_flag("fail") && !has_flag("noaddr") {
            members.push(address.clone());
            followed.push(follows);
        }
        // A slot that is on the move is in brackets, and stays with its owner until it has arrived.
        let slots = slots.iter().filter_map(|range| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            Some(first.parse().ok()?..=last.parse().ok()?)
        });
        let slots: Vec<_> = slots.collect();
        if has_flag("master") && !slots.is_empty() {
            view.epoch = view.epoch.max(epoch.parse().unwrap_or(0));
            view.shards.push(Shard { primary: address, slots, ..Shard::default() });
            shard_ids.push(id);
        }
    }
    for (shard, id) in view.shards.iter_mut().zip(shard_ids) {
        shard.live_replicas = followed.iter().filter(|follows| **follows == id).count() as u32;
    }
    view.shards.sort_by_key(|shard| *shard.slots[0].start());
    (view, members)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clusters_nodes_give_each_shard_its_primary_slots_and_live_replicas() {
        let nodes = "b ::1:7002@17002,b.internal master - 0 1 9 connected 100-16383 [7-<-a]\n\
            a :7001@17001 myself,master - 0 0 4 connected 0-6 7 8-99 [7->-b]\n\
            c ::1:7003@17003,,shard-id=x slave,fail? a 0 1 4 connected\n\
            d 10.0.0.4:7004@17004 slave a 0 1 4 disconnected\n\
            e 10.0.0.5:7005@17005 master,fail - 0 1 2 connected\n";
        let shards = vec![
            Shard {
                primary: "seed:7001".into(),
                slots: vec![0..=6, 7..=7, 8..=99],
                live_replicas: 1,
                synced_replicas: 0,
            },
            Shard { primary: "b.internal:7002".into(), slots: vec![100..=16_383], ..Shard::default() },
        ];
        let members = ["b.internal:7002", "seed:7001", "[::1]:7003"].map(String::from).into();
        assert_eq!(parse_nodes(nodes, "seed:7001"), (View { epoch: 9, shards }, members));
    }
}
