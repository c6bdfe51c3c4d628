//! The episodes that run by default must meet each setting at work. A change of the generator could leave one out unseen.

use hookrun_client::api::{RunState::*, WaitReason};

use super::{
    STEPS_PER_EPISODE, default_seeds,
    expected::{Model, Run, TRANSFORM_FAILED},
    generator::Generator,
};
use crate::support::Topology;

/// What one step did to a run that was there before it.
struct Change<'a> {
    number: usize,
    before: &'a Model,
    after: &'a Model,
    old: &'a Run,
    new: Option<&'a Run>,
}

type Situation = (&'static str, fn(&Change) -> bool);

const SITUATIONS: [Situation; 14] = [
    ("a transformed run starts", |it| it.starts() && it.before.route(it.old.route).transform.is_some()),
    ("a transform fails a run", |it| it.old.state == Queued && it.fails_in_transform()),
    ("a transform fails a member alone", |it| it.old.state == Grouped && it.fails_in_transform()),
    ("a member takes the place of a head that failed", |it| it.old.state == Grouped && it.starts()),
    ("a delay is ended", |it| it.waits_for(it.before) == Some(WaitReason::Delay) && it.waits_for(it.after).is_none()),
    ("a throttle holds back a run", |it| it.is_throttled(false)),
    ("a throttle holds back a key", |it| it.is_throttled(true)),
    ("a debounce displaces its head", |it| it.old.state == Queued && it.new.is_some_and(|new| new.state == Grouped)),
    ("a debounce starts", |it| it.starts() && it.after.group_size(it.number) > it.after.carried_by(it.number).len()),
    ("a batch starts", |it| it.starts() && it.after.carried_by(it.number).len() > 1),
    ("a batch is ungrouped", |it| it.old.state == Grouped && it.new.is_some_and(|new| new.state == Queued)),
    ("a member goes with its head", |it| {
        it.before.grouped_into(it.old).is_some_and(|head| !it.after.runs.contains_key(&head))
    }),
    ("a destination takes a run", |it| it.old.answer.is_none() && it.new.is_some_and(|new| new.answer.is_some())),
    ("a destination is sent a group", |it| {
        it.after.just_sent.contains(&it.number) && it.after.group_size(it.number) > 1
    }),
];

impl Change<'_> {
    fn starts(&self) -> bool {
        self.old.state != Running && self.new.is_some_and(|new| new.state == Running)
    }

    fn fails_in_transform(&self) -> bool {
        self.new.is_some_and(|new| new.state == Failed && new.errors.ends_with(&[TRANSFORM_FAILED.into()]))
    }

    fn waits_for(&self, model: &Model) -> Option<WaitReason> {
        Some(model.wait_of(model.runs.get(&self.number).unwrap_or(self.old))?.0)
    }

    fn is_throttled(&self, by_key: bool) -> bool {
        let is_due = self.old.state == Queued && self.waits_for(self.before).is_none();
        let throttle = self.before.route(self.old.route).throttle;
        is_due && self.before.is_throttled(self.old) && throttle.is_some_and(|it| it.is_keyed == by_key)
    }
}

#[test]
fn the_default_episodes_meet_every_setting_at_work() {
    let mut unmet = SITUATIONS.to_vec();
    for seed in [Topology::Single, Topology::Sentinel, Topology::Cluster].into_iter().flat_map(default_seeds) {
        let mut generator = Generator::new(seed);
        let mut model = Model::new(generator.triggers());
        for _ in 0..STEPS_PER_EPISODE {
            let before = model.clone();
            model.take(&generator.step(&before));
            for (&number, old) in &before.runs {
                let change = Change { number, before: &before, after: &model, old, new: model.runs.get(&number) };
                unmet.retain(|(_, is_met)| !is_met(&change));
            }
        }
    }
    assert_eq!(Vec::from_iter(unmet.iter().map(|(name, _)| *name)), [""; 0]);
}
