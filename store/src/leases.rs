//! Leases runs, and extends and settles the leases.

use std::{collections::BTreeMap, time::Duration};

use bytes::Bytes;
use futures_util::future::join_all;
use hookrun_core::{names::TriggerName, time::millis};
use redis::{Cmd, FromRedisValue};

use crate::{
    Error, Result, Store,
    ids::{LeaseToken, Partition, TriggerId},
    keys::Scope,
    link::With,
    runs::{Row, StoredRun},
    script,
};

/// Bounds the work of one script call.
const LEASES_PER_CALL: usize = 200;

/// A trigger's place in its queue's turn order.
#[derive(Debug, Clone)]
pub struct Turn {
    member: String,
    queue: String,
    joined_us: u64,
    trigger: TriggerId,
}

impl Turn {
    fn parse(member: String) -> Result<Self> {
        let [queue, _namespace, joined_us, trigger] = member.split(' ').collect::<Vec<_>>()[..] else {
            return Err(Error::Damaged("turn"));
        };
        let joined_us = joined_us.parse().map_err(|_| Error::Damaged("turn"))?;
        Ok(Self { queue: queue.into(), joined_us, trigger: TriggerId::parse(trigger)?, member })
    }
}

#[derive(Debug, Clone)]
pub enum LeaseAction {
    Extend,
    Complete { result: Bytes },
    Retry { error: String, delay: Option<Duration> },
    Fail { error: String },
    Release,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LeaseOutcome {
    /// With the new end of an extended lease, or zero.
    Done {
        expires_ms: u64,
    },
    Stale,
    Cancelled,
}

impl Store {
    /// The triggers of a queue that have waited longest for a turn.
    pub async fn next_turns(&self, queue: &str, namespace: Option<&str>, count: usize) -> Result<Vec<Turn>> {
        let prefix = namespace.map_or(queue.into(), |namespace| format!("{queue} {namespace}"));
        let range = (format!("[{prefix} "), format!("({prefix}!"), "BYLEX", "LIMIT", 0, count);
        let reads =
            self.partitions().map(|it| redis::cmd("ZRANGE").with(Scope::Partition(it).key("turns")).with(&range));
        let mut replies = self.0.reads.read_all(reads).await?;
        let mut turns = Vec::new();
        for _ in self.partitions() {
            for member in replies.take::<Vec<String>>()? {
                turns.push(Turn::parse(member)?);
            }
        }
        turns.sort_by_key(|turn| turn.joined_us);
        turns.truncate(count);
        Ok(turns)
    }

    /// Leases up to the given number of runs for each turn.
    pub async fn lease(&self, shares: &[(Turn, usize)], term: Duration) -> Vec<Result<Vec<(LeaseToken, StoredRun)>>> {
        let secret: [u8; 10] = rand::random();
        let calls = shares.iter().map(|(turn, count)| {
            let call = script::LEASE.call(Scope::Trigger(turn.trigger)).with((&turn.member, &turn.queue));
            (turn.trigger, call.with((*count.min(&LEASES_PER_CALL), millis(term))).with(&secret))
        });
        let replies = self.write_to_triggers::<Option<(String, String, Vec<Row>)>>(calls.collect()).await;
        let leases = shares.iter().zip(replies).map(|((turn, _), reply)| {
            let Some((namespace, name, rows)) = reply? else { return Ok(Vec::new()) };
            let name = TriggerName { namespace, name };
            // A damaged record must not hold up its neighbours. Its own leases expire until it fails.
            let runs = rows.into_iter().filter_map(|row| {
                let run = self.run_from_row(turn.trigger, &name, row);
                run.inspect_err(|error| tracing::error!(trigger = %name, "cannot lease a run: {error}")).ok()
            });
            Ok(runs.map(|run| (LeaseToken { run: run.id, secret }, run)).collect())
        });
        leases.collect()
    }

    /// The outcomes are in the order of `updates`.
    pub async fn update_leases(&self, updates: &[(LeaseToken, LeaseAction)]) -> Result<Vec<LeaseOutcome>> {
        let mut by_trigger: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (index, (token, _)) in updates.iter().enumerate() {
            by_trigger.entry(token.run.trigger).or_default().push(index);
        }
        let groups: Vec<(TriggerId, &[usize])> = by_trigger
            .iter()
            .flat_map(|(trigger, indexes)| indexes.chunks(LEASES_PER_CALL).map(|chunk| (*trigger, chunk)))
            .collect();
        let calls = groups.iter().map(|(trigger, indexes)| {
            let call = script::UPDATE_LEASES.call(Scope::Trigger(*trigger));
            (*trigger, indexes.iter().fold(call, |call, &index| with_update(call, &updates[index])))
        });
        let replies = self.write_to_triggers::<Vec<(String, u64)>>(calls.collect()).await;

        let mut outcomes = vec![LeaseOutcome::Stale; updates.len()];
        for ((_, indexes), reply) in groups.iter().zip(replies) {
            for (&index, (status, expires_ms)) in indexes.iter().zip(reply?) {
                outcomes[index] = match status.as_str() {
                    "ok" => LeaseOutcome::Done { expires_ms },
                    "cancelled" => LeaseOutcome::Cancelled,
                    _ => LeaseOutcome::Stale,
                };
            }
        }
        Ok(outcomes)
    }

    /// Sends one pipeline to each partition, all at once. The replies are in the order of `calls`.
    pub(crate) async fn write_to_triggers<T: FromRedisValue>(&self, calls: Vec<(TriggerId, Cmd)>) -> Vec<Result<T>> {
        let mut by_partition: BTreeMap<Partition, (Vec<usize>, Vec<Cmd>)> = BTreeMap::new();
        for (index, (trigger, call)) in calls.into_iter().enumerate() {
            let (indexes, commands) = by_partition.entry(trigger.partition()).or_default();
            indexes.push(index);
            commands.push(call);
        }
        let writes = by_partition.into_iter().map(|(partition, (indexes, commands))| async move {
            let mut replies = self.0.writes.write_all(Scope::Partition(partition), commands).await;
            let mut next = || replies.as_mut().map_err(|error| error.clone())?.take();
            indexes.into_iter().map(|index| (index, next())).collect::<Vec<_>>()
        });
        let replies: BTreeMap<_, _> = join_all(writes).await.into_iter().flatten().collect();
        replies.into_values().collect()
    }
}

fn with_update(call: Cmd, (token, action): &(LeaseToken, LeaseAction)) -> Cmd {
    let (name, text, delay): (_, &[u8], _) = match action {
        LeaseAction::Extend => ("extend", b"", None),
        LeaseAction::Complete { result } => ("complete", result, None),
        LeaseAction::Retry { error, delay } => ("retry", error.as_bytes(), *delay),
        LeaseAction::Fail { error } => ("fail", error.as_bytes(), None),
        LeaseAction::Release => ("release", b"", None),
    };
    let delay_ms = delay.map(|delay| millis(delay).to_string()).unwrap_or_default();
    call.with(token.run.position).with(&token.secret).with(name).with(text).with(delay_ms)
}
