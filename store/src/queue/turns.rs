//! Whose turn it is in a queue: among namespaces, and among each one's routes.

use std::collections::BTreeMap;

use hookrun_core::routes::RouteSerial;

use crate::{
    Error, Result, Store,
    format::{ids::TriggerId, keys::Scope},
    redis::{lexical, link::With, script},
};

/// A route's place in its queue's turn order.
#[derive(Debug, Clone)]
pub struct Turn {
    pub namespace: String,
    pub(crate) member: String,
    pub queue: String,
    pub trigger: TriggerId,
    pub route: RouteSerial,
    joined_us: u64,
}

impl Turn {
    pub fn parse(member: String) -> Result<Self> {
        let [queue, namespace, joined_us, trigger, route] = member.split(' ').collect::<Vec<_>>()[..] else {
            return Err(Error::Damaged("turn"));
        };
        let joined_us = joined_us.parse().map_err(|_| Error::Damaged("turn"))?;
        Ok(Self {
            queue: queue.into(),
            namespace: namespace.into(),
            joined_us,
            trigger: TriggerId::parse(trigger)?,
            route: route.parse().map_err(|_| Error::Damaged("turn"))?,
            member,
        })
    }
}

impl Store {
    /// About `count` routes of a queue, in a group for each namespace. Without a `namespace`, the groups go round
    /// from the one after `last_served`. In each, the routes that have waited longest come first.
    pub async fn next_turns(
        &self,
        queue: &str,
        namespace: Option<&str>,
        last_served: &str,
        count: usize,
    ) -> Result<Vec<Vec<Turn>>> {
        let reads = self.partitions().map(Scope::Partition).map(|scope| match namespace {
            Some(namespace) => lexical::range(&scope.key("rota"), Some(&format!("{queue} {namespace}")), None, count),
            None => script::NEXT_TURNS.call(scope).with((queue, last_served, count)),
        });
        let mut groups: BTreeMap<(bool, String), Vec<Turn>> = BTreeMap::new();
        for member in self.0.reads.read_all(reads).await.those_that_came::<Vec<String>>()?.into_iter().flatten() {
            let turn = Turn::parse(member)?;
            groups.entry((*turn.namespace <= *last_served, turn.namespace.clone())).or_default().push(turn);
        }
        let mut groups: Vec<_> = groups.into_values().take(count).collect();
        let per_group = count.div_ceil(groups.len().max(1));
        for group in &mut groups {
            group.sort_by_key(|turn| turn.joined_us);
            group.truncate(per_group);
        }
        Ok(groups)
    }
}
