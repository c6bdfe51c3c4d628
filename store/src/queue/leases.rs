//! Leases runs, and extends and settles the leases.

use std::{
    collections::{BTreeMap, VecDeque},
    iter::repeat_n,
    time::Duration,
};

use futures_util::future::join_all;
use hookrun_core::{names::TriggerName, routes::RouteSerial, time::millis};
use redis::{Cmd, FromRedisValue};

use super::{
    lease_actions::{LeaseAction, LeaseOutcome},
    runs::{Row, Span, StoredRun},
    turns::Turn,
};
use crate::{
    Error, Result, Store,
    catalog::triggers::Revision,
    format::{
        ids::{LeaseToken, Partition, RunId, TriggerId},
        keys::Scope,
    },
    redis::{fields::Fields, link::With, script},
};

/// Bounds the work of one script call.
const RANGES_PER_CALL: usize = 250;

type LeaseReply = Option<(String, String, String, bool, bool, Vec<Row>, Vec<u8>)>;

/// The result of one call of `Store::lease`.
pub struct Round {
    /// For each route that had runs.
    pub leases: Vec<Vec<(LeaseToken, StoredRun)>>,
    /// If some calls failed, why one did.
    pub error: Option<Error>,
    secret: [u8; 10],
    in_doubt: Vec<(TriggerId, RouteSerial)>,
}

impl Round {
    /// Leaves all of its leases to `Store::release_in_doubt`.
    pub fn give_up(&mut self) {
        self.in_doubt.extend(
            self.leases
                .drain(..)
                .filter_map(|leases| leases.first().map(|(token, _)| (token.run.trigger, token.run.route))),
        );
    }
}

/// Leases of one round, one after another, that are all to have the same done to them.
struct Range<'a> {
    first: RunId,
    secret: [u8; 10],
    action: &'a LeaseAction,
    /// Into the updates.
    indexes: Vec<usize>,
}

impl Range<'_> {
    fn goes_on_with(&self, run: RunId, secret: [u8; 10], action: &LeaseAction) -> bool {
        let next = RunId { position: self.first.position + self.indexes.len() as u64, tag: run.tag, ..self.first };
        run == next && secret == self.secret && action.is_shared_with(self.action)
    }

    fn add_arguments(&self, call: Cmd) -> Cmd {
        let call = call.with((self.first.route, self.first.position, self.indexes.len()));
        self.action.add_arguments(call.with(&self.secret))
    }
}

impl Store {
    /// Leases up to the given number of runs for each turn.
    pub async fn lease(&self, shares: &[(Turn, usize)], term: Duration) -> Round {
        let mut round = Round { leases: Vec::new(), error: None, secret: rand::random(), in_doubt: Vec::new() };
        let archive_is_away = self.folder().is_err();
        let calls = shares.iter().map(|(turn, count)| {
            let call = script::LEASE.call(Scope::Trigger(turn.trigger)).with((&turn.member, turn.route, &turn.queue));
            (turn.trigger, call.with((count, millis(term))).with(&round.secret).with(archive_is_away))
        });
        let replies = self.write_to_triggers::<LeaseReply>(calls.collect()).await;
        let reads = shares.iter().zip(replies).map(|((turn, _), reply)| self.read_leased(turn, reply, round.secret));
        for ((turn, _), leases) in shares.iter().zip(join_all(reads.collect::<Vec<_>>()).await) {
            match leases {
                Ok(leases) => round.leases.push(leases),
                Err(error) => {
                    round.error = Some(error);
                    round.in_doubt.push((turn.trigger, turn.route));
                }
            }
        }
        round
    }

    async fn read_leased(
        &self,
        turn: &Turn,
        reply: Result<LeaseReply>,
        secret: [u8; 10],
    ) -> Result<Vec<(LeaseToken, StoredRun)>> {
        let Some((namespace, name, revision, has_set_timer, wants_shelves, rows, frame)) = reply? else {
            return Ok(Vec::new());
        };
        if has_set_timer {
            self.alert_timekeeper(turn.trigger.partition());
        }
        if let Some(archiving) = self.0.archiving.get().filter(|_| wants_shelves) {
            archiving.alerts[usize::from(turn.trigger.partition().0)].notify_one();
        }
        let name = TriggerName { namespace, name };
        let found = Span::runs_at(turn.trigger, &name, Revision::parse(&revision), rows)?;
        if let Some(id) = found.first().and_then(|run| run.span.frame()).filter(|_| !frame.is_empty()) {
            // If it is damaged, reading the run says so.
            drop(self.open_frame((turn.trigger, id), frame));
        }
        let runs = self.read_each(found).await?.into_iter();
        // A damaged record must not hold up its neighbours. Its own leases expire until it fails.
        let runs = runs.filter_map(|run| {
            run.inspect_err(|error| tracing::error!(trigger = %name, "cannot lease a run: {error}")).ok()
        });
        Ok(runs.map(|run| (LeaseToken { run: run.id, secret: self.mask_lease_secret(run.id, secret) }, run)).collect())
    }

    /// Releases whatever the failed calls of a round did lease, since no executor will get it. Repeat it until it works.
    pub async fn release_in_doubt(&self, round: &Round) -> Result<()> {
        for (trigger, route) in &round.in_doubt {
            let (scope, mut from) = (Scope::Trigger(*trigger), Some(0u64));
            while let Some(position) = from {
                let call = script::RELEASE_ROUND.call(scope).with(route).with(&round.secret).with(position);
                from = self.0.writes.write(scope, call).await?;
            }
        }
        Ok(())
    }

    /// The outcomes are in the order of `updates`. With a `namespace`, the leases of any other are stale.
    pub async fn update_leases(
        &self,
        namespace: Option<&str>,
        updates: &[(LeaseToken, LeaseAction)],
    ) -> Result<Vec<LeaseOutcome>> {
        let mut outcomes = self.update_in_redis(namespace, updates).await?;
        if self.has_archive() && outcomes.contains(&LeaseOutcome::Stale) {
            // If they cannot come back, they have no lease that counts.
            drop(Box::pin(self.update_shelved(namespace, updates, &mut outcomes)).await);
        }
        Ok(outcomes)
    }

    /// A settle that is sent again, or that of a cancelled run, gets the same answer wherever the run is by then.
    async fn update_shelved(
        &self,
        namespace: Option<&str>,
        updates: &[(LeaseToken, LeaseAction)],
        outcomes: &mut [LeaseOutcome],
    ) -> Result<()> {
        let mut stale: Vec<_> = (0..updates.len()).filter(|index| outcomes[*index] == LeaseOutcome::Stale).collect();
        stale.sort_by_key(|index| updates[*index].0.run.trigger);
        for indexes in stale.chunk_by(|a, b| updates[*a].0.run.trigger == updates[*b].0.run.trigger) {
            let again: Vec<_> = indexes.iter().map(|index| updates[*index].clone()).collect();
            self.ready_for_change(&again.iter().map(|(token, _)| token.run).collect::<Vec<_>>(), false).await?;
            indexes
                .iter()
                .zip(self.update_in_redis(namespace, &again).await?)
                .for_each(|(index, outcome)| outcomes[*index] = outcome);
        }
        Ok(())
    }

    async fn update_in_redis(
        &self,
        namespace: Option<&str>,
        updates: &[(LeaseToken, LeaseAction)],
    ) -> Result<Vec<LeaseOutcome>> {
        let (mut outcomes, mut left) = (vec![LeaseOutcome::Stale; updates.len()], self.ranges_of(updates));
        // A call does as much as it has time for.
        while !left.is_empty() {
            let calls = left.iter().map(|(trigger, ranges)| {
                let terms = (self.memory_is_short(trigger.partition()), namespace.unwrap_or(""));
                let call = script::UPDATE_LEASES.call(Scope::Trigger(*trigger)).with(terms);
                (*trigger, ranges.iter().take(RANGES_PER_CALL).fold(call, |call, range| range.add_arguments(call)))
            });
            let replies = self.write_to_triggers::<Vec<u8>>(calls.collect()).await;
            for (ranges, reply) in left.values_mut().zip(replies) {
                let mut answers = outcomes_in(Fields(&reply?))?.into_iter().peekable();
                while let Some(range) = answers.peek().and_then(|_| ranges.pop_front()) {
                    range.indexes.into_iter().zip(&mut answers).for_each(|(index, answer)| outcomes[index] = answer);
                }
            }
            left.retain(|_, ranges| !ranges.is_empty());
        }
        Ok(outcomes)
    }

    /// Those of one lease stay in the order given.
    fn ranges_of<'a>(&self, updates: &'a [(LeaseToken, LeaseAction)]) -> BTreeMap<TriggerId, VecDeque<Range<'a>>> {
        let (mut order, mut ranges): (Vec<_>, BTreeMap<_, VecDeque<Range>>) =
            ((0..updates.len()).collect(), BTreeMap::new());
        order.sort_by_key(|index| (updates[*index].0.run.route, updates[*index].0.run.position));
        for index in order {
            let (LeaseToken { run, secret }, action) = &updates[index];
            let (secret, ranges) = (self.mask_lease_secret(*run, *secret), ranges.entry(run.trigger).or_default());
            match ranges.back_mut().filter(|last| last.goes_on_with(*run, secret, action)) {
                Some(last) => last.indexes.push(index),
                None => ranges.push_back(Range { first: *run, secret, action, indexes: vec![index] }),
            }
        }
        ranges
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

fn outcomes_in(mut reply: Fields) -> Result<Vec<LeaseOutcome>> {
    let mut outcomes = Vec::new();
    while !reply.is_empty() {
        outcomes.extend(repeat_n(LeaseOutcome::of(&reply.take::<String>()?, reply.take()?), reply.take()?));
    }
    Ok(outcomes)
}
