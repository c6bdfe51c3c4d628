//! Picks steps. It reads only the model, so a seed gives the same steps whatever the server does.

mod routes;

use hookrun_client::api::{CallbackState, RepairAction, RunState};
use rand::{
    RngExt, SeedableRng,
    rngs::StdRng,
    seq::{IndexedRandom, IteratorRandom},
};

use super::{
    expected::Model,
    settings::{FATAL_STATUS, Shape, Trigger, UNROUTED},
    shaping::Hours,
    steps::{Amount, Delivery, Event, Settlement, Step, Wait},
};

const ROUTE_NAMES: [&[&str]; 2] = [&["default"], &["a", "b", "c", UNROUTED]];
// These are few, so that things collide.
const QUEUES: usize = 3;
const IDS: u32 = 16;
const ORDER_KEYS: u32 = 2;
const DELAYS: [Hours; 2] = [3, 20];
/// Past 32 KiB, a body is stored apart from its run.
const LARGE_BYTES: usize = 40_000;

pub struct Generator {
    rng: StdRng,
    seed: u64,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self { rng: StdRng::seed_from_u64(seed), seed }
    }

    pub fn triggers(&mut self) -> Vec<Trigger> {
        let shapes = [Shape::Whole, Shape::SplitWithOneId, Shape::SplitWithItemIds].into_iter().cycle();
        let each = shapes.skip((self.seed % 3) as usize).zip(ROUTE_NAMES);
        each.map(|(shape, names)| Trigger { shape, routes: names.iter().map(|name| self.route(name)).collect() })
            .collect()
    }

    /// One whose outcome the model is sure of.
    pub fn step(&mut self, model: &Model) -> Step {
        loop {
            let step = match self.rng.random_range(0..120) {
                0..20 => self.deliver(model),
                20..38 => self.lease(model),
                38..40 => self.abandon(model),
                40..42 => self.some_lease(model).map(|lease| Step::Extend { lease }),
                42..64 => self.settle(model),
                64..72 => self.answer(model),
                72..80 => self.create_callback(model),
                80..86 => self.end_callback(model),
                86..100 => self.repair(model),
                100..106 => self.end_wait(model),
                106..109 => {
                    model.route_ids().filter(|id| model.route(*id).is_named()).choose(&mut self.rng).map(Step::Backfill)
                }
                _ => self.edit(model),
            };
            if let Some(step) = step.filter(|step| model.is_sure_of(step)) {
                return step;
            }
        }
    }

    fn one_of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.rng).unwrap().clone()
    }

    fn id(&mut self) -> Option<String> {
        self.rng.random_bool(0.85).then(|| format!("d{}", self.rng.random_range(0..IDS)))
    }

    fn event(&mut self) -> Event {
        Event {
            serial: self.rng.random::<u32>().into(),
            id: self.id(),
            key: self.rng.random_bool(0.8).then(|| self.rng.random_range(0..ORDER_KEYS)),
            amount: match self.rng.random_range(0..13) {
                10 => Amount::Missing,
                11.. => Amount::List,
                amount => Amount::Number(amount),
            },
            label: self.rng.random_bool(0.72).then(|| self.rng.random()),
            wait: match self.rng.random_range(0..10) {
                0..5 => Wait::For(self.one_of(&DELAYS)),
                5 => Wait::Garbled,
                _ => Wait::Missing,
            },
            padding_bytes: if self.rng.random_bool(0.12) { LARGE_BYTES } else { self.rng.random_range(0..200) },
        }
    }

    fn deliver(&mut self, model: &Model) -> Option<Step> {
        let trigger = self.rng.random_range(0..model.triggers.len());
        let count = if model.triggers[trigger].shape == Shape::Whole { 1 } else { self.one_of(&[0, 1, 2, 2, 3, 3, 5]) };
        Some(Step::Deliver(Delivery { trigger, id: self.id(), events: (0..count).map(|_| self.event()).collect() }))
    }

    /// The model knows neither whose turn it is nor when a failed transform gives its credit back. Where either
    /// matters, there is credit for all.
    fn lease(&mut self, model: &Model) -> Option<Step> {
        let queue = self.rng.random_range(0..QUEUES);
        let (total, failures) = model.outlook(queue);
        let needs_all = model.routes_ready_in(queue) > 1 || failures > 0;
        let credit = self.rng.random_range(1..=4) + if needs_all { total + failures } else { 0 };
        // To see that nothing comes takes a while, so that is mostly left to queues that hold something back.
        let is_telling = total + failures > 0 || model.holds_back(queue) && self.rng.random_bool(0.3);
        is_telling.then_some(Step::Lease { queue, credit, due: credit.min(total), failures })
    }

    fn abandon(&mut self, model: &Model) -> Option<Step> {
        let is_plain = |queue: &usize| model.routes_ready_in(*queue) == 1 && model.outlook(*queue).1 == 0;
        Some(Step::Abandon { queue: (0..QUEUES).filter(is_plain).choose(&mut self.rng)? })
    }

    fn answer(&mut self, model: &Model) -> Option<Step> {
        let run = model.runs_being_sent().choose(&mut self.rng)?;
        Some(Step::Answer { run, status: self.one_of(&[200, 204, 204, 400, FATAL_STATUS, 503]) })
    }

    fn end_wait(&mut self, model: &Model) -> Option<Step> {
        let waiting = model.runs.iter().filter(|(_, run)| model.wait_of(run).is_some_and(|(_, due)| due.is_some()));
        let (run, _) = waiting.choose(&mut self.rng)?;
        Some(Step::Repair { action: RepairAction::Retry, runs: vec![*run], ungroup: false })
    }

    /// Mostly one that is held; else a recent one, which may be settled or stale.
    fn some_lease(&mut self, model: &Model) -> Option<usize> {
        let running = model.runs.values().filter(|run| run.state == RunState::Running);
        match self.rng.random_bool(0.8) {
            true => running.filter_map(|run| run.lease).choose(&mut self.rng),
            false => (0..model.leases.len()).rev().take(8).choose(&mut self.rng),
        }
    }

    fn settle(&mut self, model: &Model) -> Option<Step> {
        let mut leases: Vec<_> = (0..self.one_of(&[1, 1, 2, 3])).filter_map(|_| self.some_lease(model)).collect();
        // In order of arrival, so that retention keeps the same runs whether or not they end at the same instant.
        leases.sort_by_key(|lease| model.leases[*lease]);
        let settlements: Vec<_> = leases.into_iter().map(|lease| (lease, self.settlement(model, lease))).collect();
        (!settlements.is_empty()).then_some(Step::Settle(settlements))
    }

    fn settlement(&mut self, model: &Model, lease: usize) -> Settlement {
        let (error, text) = (format!("error {}", self.rng.random_range(0..3)), self.rng.random::<u16>().to_string());
        let has_callbacks = model.callbacks_of(model.leases[lease]).next().is_some();
        match self.rng.random_range(0..if has_callbacks { 24 } else { 12 }) {
            0..2 => Settlement::Complete { result: String::new() },
            2..4 => Settlement::Complete { result: text },
            4..8 => Settlement::Retry { error, at_once: self.rng.random_bool(0.6) },
            8..10 => Settlement::Fail { error },
            10 => Settlement::Release,
            _ => Settlement::Suspend { state: text },
        }
    }

    fn create_callback(&mut self, model: &Model) -> Option<Step> {
        let (lease, name) = (self.some_lease(model)?, self.one_of(&["Pay", "Ship"]));
        Some(Step::CreateCallback { lease, name, times_out: self.rng.random_bool(0.15) })
    }

    fn end_callback(&mut self, model: &Model) -> Option<Step> {
        let must_wait = self.rng.random_bool(0.7);
        let is_fit = |number: &usize| !must_wait || model.callbacks[*number].state == CallbackState::Waiting;
        let callback = (0..model.callbacks.len()).filter(is_fit).choose(&mut self.rng)?;
        Some(match self.rng.random_range(0..3) {
            0 => Step::CancelCallback { callback },
            choice => Step::Call { callback, body: format!(r#"{{"choice": {choice}.0}}"#) },
        })
    }

    fn repair(&mut self, model: &Model) -> Option<Step> {
        use {RepairAction::*, RunState::*};
        let action = self.one_of(&[Retry, Retry, Retry, Cancel, Cancel, Discard, Discard, Replay]);
        let is_aimed = action == Retry && self.rng.random_bool(0.8);
        let fit = model.runs.iter().filter(|(_, run)| !is_aimed || [Failed, Cancelled, Retrying].contains(&run.state));
        let wants_head = self.rng.random_bool(0.25);
        let fit = fit.filter(|(number, _)| !wants_head || model.group_size(**number) > 1);
        let gone = model.last_removed.filter(|_| self.rng.random_bool(0.2));
        let count = self.one_of(&[1, 1, 2]);
        let mut runs = fit.map(|(number, _)| *number).chain(gone).sample(&mut self.rng, count);
        runs.sort();
        // Repairing the first could make retention remove the second, before its turn or after.
        if runs.iter().skip(1).any(|run| model.runs.get(run).is_some_and(|run| run.is_under_retention())) {
            runs.truncate(1);
        }
        // Replaying the first could add to the group of the second, before that is read or after.
        if action == Replay && runs.iter().any(|run| model.group_size(*run) > 0) {
            runs.truncate(1);
        }
        let ungroup = action == Retry && self.rng.random_bool(0.5);
        (!runs.is_empty()).then_some(Step::Repair { action, runs, ungroup })
    }
}
