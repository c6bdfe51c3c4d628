//! Leases runs of the routes whose turn it is, as far as there is room.

use std::sync::Arc;

use hookrun_core::names::DESTINATIONS;
use hookrun_service::logging::ThrottledLog;
use hookrun_store::{Result, Turn};
use tokio::time::Instant;

use super::{hand, room::Claim};
use crate::{Dispatcher, cadence::Cadence, queues::Line};

const ROUTES_PER_ROUND: usize = 32;
const LEASES_PER_ROUND: usize = 1024;
const LEASES_PER_ROUTE: usize = 256;

static LOG: ThrottledLog = ThrottledLog::new();

/// What one look at the turn order found.
#[derive(Default)]
struct Look {
    claims: Vec<(Turn, Claim)>,
    /// Some route may have work, and has no room.
    is_crowded: bool,
}

struct Intake {
    dispatcher: Arc<Dispatcher>,
    line: Arc<Line>,
    cadence: Cadence,
    last_served: String,
}

/// Until shutdown.
pub async fn run(dispatcher: Arc<Dispatcher>) {
    let (line, stopping) = (dispatcher.queues.line(DESTINATIONS, None), dispatcher.shutdown.stopping.clone());
    let mut intake = Intake { dispatcher, line, cadence: Cadence::new(), last_served: String::new() };
    while let Some(claims) = stopping.run_until_cancelled(intake.next_claims()).await {
        intake.lease(claims).await;
    }
}

impl Intake {
    async fn next_claims(&mut self) -> Vec<(Turn, Claim)> {
        self.cadence.wait().await;
        loop {
            let look = self.look().await.inspect_err(|error| LOG.error("look for runs", error)).unwrap_or_default();
            if let Some((last, _)) = look.claims.last() {
                self.last_served.clone_from(&last.namespace);
                return look.claims;
            }
            tokio::select! {
                () = self.line.rest() => {}
                () = self.dispatcher.destinations.room.freed(), if look.is_crowded => {}
            }
        }
    }

    /// Those without room keep their places at the front, for another dispatcher, so this looks past them.
    async fn look(&self) -> Result<Look> {
        let (store, room) = (&self.dispatcher.store, &self.dispatcher.destinations.room);
        let Some(full) = room.full_namespaces() else { return Ok(Look { is_crowded: true, ..Look::default() }) };
        let groups = store.next_turns(DESTINATIONS, None, &self.last_served, ROUTES_PER_ROUND + full).await?;
        let share = (LEASES_PER_ROUND / groups.iter().map(Vec::len).sum::<usize>().max(1)).clamp(1, LEASES_PER_ROUTE);
        let claim = |turn: Turn| room.claim(&turn.namespace, (turn.trigger, turn.route), share).map(|it| (turn, it));
        let mut look = Look::default();
        for group in groups {
            let (namespace, offered) = (group[0].namespace.clone(), group.len());
            let mut claims: Vec<_> = group.into_iter().filter_map(claim).collect();
            look.is_crowded |= claims.len() < offered;
            if claims.is_empty()
                && let Some(busy) = room.busy_routes(&namespace)
            {
                let turns = store.next_turns(DESTINATIONS, Some(&namespace), "", busy + offered).await?;
                claims = turns.into_iter().flatten().filter_map(claim).take(offered).collect();
            }
            look.claims.extend(claims);
        }
        Ok(look)
    }

    async fn lease(&mut self, claims: Vec<(Turn, Claim)>) {
        let (dispatcher, began) = (&self.dispatcher, Instant::now());
        let (shares, mut claims): (Vec<_>, Vec<_>) =
            claims.into_iter().map(|(turn, it)| ((turn, it.count), it)).unzip();
        let mut round = dispatcher.store.lease(&shares, dispatcher.settings.outbound.lease).await;
        self.cadence.note_round(began, &shares, &round.leases);
        for leases in round.leases.drain(..) {
            let Some(run) = leases.first().map(|(token, _)| token.run()) else { continue };
            let is_its = |claim: &Claim| claim.route == (run.trigger(), run.route()) && claim.count >= leases.len();
            let mut claim = claims.remove(claims.iter().position(is_its).expect("only what was claimed is leased"));
            claim.shrink_to(leases.len());
            dispatcher.in_flight.spawn(hand::play(dispatcher.clone(), claim, leases, began));
        }
        if let Some(error) = &round.error {
            // The other routes go on, since they may be on a shard that works.
            LOG.error("lease runs", error);
            claims.iter_mut().for_each(Claim::bar_route);
            let recovering = dispatcher.clone();
            dispatcher.in_flight.spawn(async move {
                recovering.recover(&round).await;
                drop(claims);
            });
        }
    }
}
