//! The figures of queues and of the triggers that matter most, read without visiting the others.

use std::{cmp::Reverse, collections::BTreeMap};

use futures_util::future::try_join_all;
use hookrun_core::names::TriggerName;

use crate::{
    Error, Result, Store,
    catalog::figures::{Figures, TRIGGERS_PER_READ, TriggerFigures},
    format::{ids::TriggerId, keys::Scope},
    ranking::{End, class_of_route},
    redis::{link::With, script},
};

/// In the order of `PLACES` in `tally.lua`.
const TOTALS: [&str; 12] = [
    "queued",
    "queued",
    "running",
    "retrying",
    "suspended",
    "failed",
    "succeeded",
    "cancelled",
    "filtered",
    "bytes",
    "grouped",
    "archived_bytes",
];

pub struct TriggerLoad {
    pub name: TriggerName,
    pub figures: TriggerFigures,
}

#[derive(Default)]
pub struct QueueLoad {
    pub figures: Figures,
    /// Open subscriptions, on all dispatchers.
    pub executors: u32,
}

impl Store {
    /// Queues that have runs or executors, in one namespace or all.
    pub async fn queue_loads(&self, namespace: Option<&str>) -> Result<BTreeMap<String, QueueLoad>> {
        let (mut queues, totals) = tokio::try_join!(self.served_queues(namespace), self.totals(namespace))?;
        for ((_, queue), figures) in totals {
            queues.entry(queue).or_default().figures.add(&figures);
        }
        self.add_waits(&mut queues, namespace).await?;
        Ok(queues)
    }

    /// Each partition's figures for a namespace and a queue, without waits.
    pub(super) async fn totals(&self, namespace: Option<&str>) -> Result<Vec<((String, String), Figures)>> {
        let (keys, pattern) = (
            Vec::from_iter(self.partitions().map(|it| Scope::Partition(it).key("totals"))),
            format!("{} *", namespace.unwrap_or("*")),
        );
        let mut totals = Vec::new();
        for fields in try_join_all(keys.iter().map(|key| self.scan_all("HSCAN", key, &pattern))).await? {
            for (field, packed) in BTreeMap::<_, Vec<u8>>::from_iter(fields) {
                let (namespace, queue) = field.split_once(' ').ok_or(Error::Damaged("total"))?;
                let mut figures = Figures::default();
                for (name, number) in TOTALS.iter().zip(packed.as_chunks().0) {
                    *figures.0.entry(name.to_string()).or_default() += f64::from_be_bytes(*number) as u64;
                }
                totals.push(((namespace.into(), queue.into()), figures));
            }
        }
        Ok(totals)
    }

    /// Like `queue_loads` for the routes with one name; and their triggers, largest first. It visits each of those.
    pub async fn route_loads(
        &self,
        namespace: Option<&str>,
        route: &str,
    ) -> Result<(BTreeMap<String, QueueLoad>, Vec<TriggerLoad>)> {
        let (mut served, mut queues) = (self.served_queues(namespace).await?, BTreeMap::new());
        let mut triggers = self.loads_of(&self.triggers_with_route(namespace, route).await?).await?;
        triggers.retain_mut(|TriggerLoad { figures, .. }| {
            figures.routes.retain(|it| it.name == route);
            let Some(own) = figures.routes.first() else { return false };
            figures.total = Figures(
                [("bytes".into(), figures.total.bytes()), ("archived_bytes".into(), figures.total.archived_bytes())]
                    .into(),
            );
            figures.total.add(&own.figures);
            queues
                .entry(own.queue.clone())
                .or_insert_with(|| served.remove(&own.queue).unwrap_or_default())
                .figures
                .add(&figures.total);
            true
        });
        triggers.sort_by_key(|load| Reverse(load.figures.total.bytes()));
        Ok((queues, triggers))
    }

    async fn served_queues(&self, namespace: Option<&str>) -> Result<BTreeMap<String, QueueLoad>> {
        let mut queues = BTreeMap::<_, QueueLoad>::new();
        for group in self.subscribers().await?.into_iter().filter(|group| group.serve(namespace)) {
            queues.entry(group.queue).or_default().executors += group.count;
        }
        Ok(queues)
    }

    /// Those that have had a run, and may have the route.
    async fn triggers_with_route(&self, namespace: Option<&str>, route: &str) -> Result<Vec<TriggerId>> {
        let Some(class) = class_of_route(route) else { return self.triggers_with_runs(namespace).await };
        let Some(heads) = self.heads(&[&class], namespace, End::Newest).await? else {
            return self.triggers_with_runs(namespace).await;
        };
        let mut ids: Vec<_> = self.ranks_from(&heads, 0).await?.iter().map(|rank| rank.trigger).collect();
        ids.sort_by_key(|id| (id.partition(), *id));
        ids.dedup();
        Ok(self.scores_of(&ids, "recent").await?.into_iter().map(|(id, _)| id).collect())
    }

    /// Largest first.
    pub async fn largest_triggers(&self, namespace: Option<&str>, count: usize) -> Result<Vec<TriggerLoad>> {
        // The ranking is rough.
        let mut ids = self.roughly_largest(namespace, 3 * count).await?;
        if ids.len() > count {
            let mut tallies = Vec::from_iter(self.read_tallies(&ids).await?);
            tallies.sort_by_key(|(id, (_, bytes))| (Reverse(*bytes), *id));
            ids = tallies.into_iter().take(count).map(|(id, _)| id).collect();
        }
        let mut loads = self.loads_of(&ids).await?;
        loads.retain(|load| load.figures.total.bytes() > 0);
        loads.sort_by_key(|load| Reverse(load.figures.total.bytes()));
        Ok(loads)
    }

    async fn roughly_largest(&self, namespace: Option<&str>, count: usize) -> Result<Vec<TriggerId>> {
        let ranked = match namespace {
            Some(namespace) => match self.largest_in(namespace, count).await? {
                Some(ids) => return Ok(ids),
                None => self.scores_of(&self.triggers_of(namespace).await?, "sizes").await?,
            },
            None => {
                let top =
                    |it| redis::cmd("ZRANGE").with((Scope::Partition(it).key("sizes"), 0, count, "REV", "WITHSCORES"));
                let lists =
                    self.0.reads.read_all(self.partitions().map(top)).await.those_that_came::<Vec<(String, f64)>>()?;
                let ranked = lists.iter().flatten().map(|(id, bytes)| Ok((TriggerId::parse(id)?, *bytes as u64)));
                let mut ranked = ranked.collect::<Result<Vec<_>>>()?;
                ranked.sort_by_key(|(_, bytes)| Reverse(*bytes));
                ranked
            }
        };
        Ok(ranked.into_iter().take(count).map(|(id, _)| id).collect())
    }

    pub(crate) async fn loads_of(&self, ids: &[TriggerId]) -> Result<Vec<TriggerLoad>> {
        let mut loads = Vec::new();
        for ids in ids.chunks(TRIGGERS_PER_READ) {
            let replies = self.read_by_ids::<Option<(String, String, Vec<u8>)>>(&script::READ_FIGURES, ids).await?;
            for (namespace, name, figures) in replies.into_iter().flatten() {
                loads.push(TriggerLoad {
                    name: TriggerName { namespace, name },
                    figures: TriggerFigures::unpack(&figures)?,
                });
            }
        }
        Ok(loads)
    }
}
