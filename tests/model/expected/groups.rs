//! Debounce and batch: how runs join groups and leave them, and what a run waits for.

use hookrun_client::api::{RunState, WaitReason};

use super::{Model, Run};
use crate::model::{
    settings::RouteId,
    shaping::{Fold, Grouping, Hours},
};

#[derive(Debug, Clone)]
pub struct Group {
    route: RouteId,
    /// `None` on a route that has only one group.
    key: Option<u32>,
    is_batch: bool,
    /// A batch of backfilled events.
    is_old: bool,
    is_open: bool,
    opened_at_step: usize,
    head: usize,
    /// For a debounce, when its last event first arrived; and that one's run, if the head only keeps its place for it.
    last_event: usize,
    heir: Option<usize>,
    has_had_members: bool,
    /// When `maxWait` is over.
    deadline: Hours,
    /// When the delays of the events that it is to deliver are over.
    delay: Hours,
    due: Hours,
}

impl Model {
    /// Queues a new run, or folds it into the open group of its key.
    pub(super) fn gather(&mut self, number: usize) {
        let (run, route) = (&self.runs[&number], self.route(self.runs[&number].route));
        let is_keyed = route.is_ordered || route.grouping.is_some_and(|it| it.is_keyed);
        let key = self.event_of(run).key.filter(|_| is_keyed);
        let Some(grouping) = route.grouping.filter(|_| key.is_some() || !is_keyed) else { return self.enqueue(number) };
        let id = self.group_with_room(number, key, grouping).unwrap_or_else(|| self.open_group(number, key, grouping));
        self.run_mut(number).group = Some(id);
        self.groups[id].has_had_members |= self.groups[id].head != number;
        match grouping.fold {
            Fold::Debounce { quiet } => self.debounce(id, number, quiet),
            Fold::Batch { max_size } => self.batch(id, number, max_size),
        }
    }

    /// Closes an open group that cannot take the run.
    fn group_with_room(&mut self, number: usize, key: Option<u32>, grouping: Grouping) -> Option<usize> {
        let (Run { route, delay, .. }, is_old) = (self.runs[&number].clone(), self.is_old(number, grouping));
        let id =
            self.groups.iter().position(|it| it.is_open && (it.route, it.key, it.is_old) == (route, key, is_old))?;
        let Group { is_batch, deadline, head, .. } = self.groups[id];
        let outwaits_event = is_batch && (deadline > delay + grouping.max_wait || number < head);
        match grouping.fold {
            _ if is_batch != grouping.is_batch() || delay > deadline || outwaits_event => {
                self.groups[id].is_open = false
            }
            Fold::Batch { max_size } if self.events_in(id).count() >= max_size => self.groups[id].stop_gathering(),
            _ => return Some(id),
        }
        None
    }

    fn is_old(&self, number: usize, grouping: Grouping) -> bool {
        grouping.is_batch() && self.given.contains(&number)
    }

    fn open_group(&mut self, head: usize, key: Option<u32>, grouping: Grouping) -> usize {
        let Run { route, delay, .. } = self.runs[&head];
        let (is_batch, deadline) = (grouping.is_batch(), delay + grouping.max_wait);
        let (is_open, has_had_members, due) = (true, false, deadline);
        let (is_old, opened_at_step, last_event, heir) = (self.is_old(head, grouping), self.step_count, 0, None);
        self.groups.push(Group {
            route,
            key,
            is_batch,
            is_old,
            is_open,
            opened_at_step,
            head,
            last_event,
            heir,
            has_had_members,
            deadline,
            delay,
            due,
        });
        self.groups.len() - 1
    }

    fn debounce(&mut self, id: usize, number: usize, quiet: Hours) {
        let (head, Run { first_event, delay, .. }) = (self.groups[id].head, self.runs[&number].clone());
        let group = &mut self.groups[id];
        let is_last = first_event >= group.last_event;
        let is_overdue = group.deadline == 0 && group.opened_at_step < self.step_count && !self.runs[&head].is_blocked;
        if is_last {
            (group.last_event, group.heir) = (first_event, is_overdue.then_some(number));
        }
        if !is_last || is_overdue {
            self.run_mut(number).state = RunState::Grouped;
            return;
        }
        if head != number {
            // It is in no line for its order key yet.
            self.run_mut(number).state = RunState::Grouped;
            self.end(head, RunState::Grouped);
        }
        let group = &mut self.groups[id];
        (group.head, group.delay, group.due) = (number, delay, group.deadline.min(delay + quiet));
        self.takes_a_moment |= group.due == 0;
        self.enqueue(number);
    }

    /// For a run whose turn it is. Returns the one that is to start in its place, if any is.
    pub(super) fn give_way(&mut self, head: usize) -> Option<usize> {
        let heir = self.group_led_by(head).and_then(|id| Some((id, self.groups[id].heir.take()?)));
        let Some((id, heir)) = heir.filter(|(_, heir)| self.runs.contains_key(heir)) else { return Some(head) };
        self.end(head, RunState::Grouped);
        self.groups[id].head = heir;
        self.enqueue(heir);
        // Under another throttle key it waits for a turn of its own, which may come in this round or the next.
        self.is_uncertain |= self.runs[&heir].throttle_key != self.runs[&head].throttle_key;
        (!self.runs[&heir].is_blocked).then_some(heir)
    }

    /// Those that were folded into it.
    pub(super) fn members_of(&self, head: usize) -> Vec<usize> {
        self.group_led_by(head).into_iter().flat_map(|id| self.events_in(id)).filter(|it| *it != head).collect()
    }

    fn batch(&mut self, id: usize, number: usize, max_size: usize) {
        self.groups[id].delay = self.groups[id].delay.max(self.runs[&number].delay);
        self.takes_a_moment |= self.groups[id].due == 0;
        if self.groups[id].head == number {
            self.enqueue(number);
        } else {
            self.run_mut(number).state = RunState::Grouped;
        }
        if self.events_in(id).count() >= max_size {
            self.groups[id].stop_gathering();
        }
    }

    /// With the head, oldest first.
    fn events_in(&self, id: usize) -> impl Iterator<Item = usize> {
        self.runs.iter().filter(move |(_, run)| run.group == Some(id)).map(|(number, _)| *number)
    }

    fn group_led_by(&self, number: usize) -> Option<usize> {
        self.runs.get(&number)?.group.filter(|id| self.groups[*id].head == number)
    }

    /// The runs whose events it delivers: for the head of a batch all of those, by when they first arrived.
    pub fn carried_by(&self, number: usize) -> Vec<usize> {
        let batch = self.group_led_by(number).filter(|id| self.groups[*id].is_batch);
        let mut runs = batch.map_or(vec![number], |id| self.events_in(id).collect());
        runs.sort_by_key(|run| self.runs.get(run).map(|run| run.first_event));
        runs
    }

    pub fn group_size(&self, number: usize) -> usize {
        self.group_led_by(number).map_or(0, |id| self.events_in(id).count())
    }

    pub fn grouped_into(&self, run: &Run) -> Option<usize> {
        run.group.filter(|_| run.state == RunState::Grouped).map(|id| self.groups[id].head)
    }

    /// What keeps a queued run from its throttle, and for how long if that is known.
    pub fn wait_of(&self, run: &Run) -> Option<(WaitReason, Option<Hours>)> {
        let group = run.group.map(|id| &self.groups[id]);
        let due = group.map_or(run.delay, |group| group.due);
        let reason = match group.filter(|_| run.delay == 0) {
            _ if run.state != RunState::Queued => return None,
            _ if run.is_blocked => return Some((WaitReason::OrderKey, None)),
            Some(group) if group.is_batch => WaitReason::Batch,
            Some(_) => WaitReason::Debounce,
            None => WaitReason::Delay,
        };
        (due > 0).then_some((reason, Some(due)))
    }

    pub(super) fn end_wait(&mut self, number: usize) {
        self.run_mut(number).delay = 0;
        if let Some(id) = self.group_led_by(number) {
            (self.groups[id].is_open, self.groups[id].due) = (false, 0);
        }
    }

    /// For a run that is leased or cancelled. A group that never had a second event is none from then on.
    pub(super) fn seal_group(&mut self, number: usize) {
        let Some(id) = self.group_led_by(number) else { return };
        self.groups[id].stop_gathering();
        if !self.groups[id].has_had_members {
            self.run_mut(number).group = None;
        }
    }

    /// If it is the head, the oldest of the others takes its place.
    pub(super) fn leave_batch(&mut self, number: usize) {
        let led = self.group_led_by(number);
        self.run_mut(number).group = None;
        if let Some((id, heir)) = led.and_then(|id| Some((id, self.events_in(id).next()?))) {
            self.groups[id].head = heir;
            self.enqueue(heir);
        }
    }

    pub(super) fn ungroup(&mut self, head: usize) {
        let Some(id) = self.group_led_by(head).filter(|id| self.groups[*id].is_batch) else { return };
        for number in Vec::from_iter(self.events_in(id)) {
            self.run_mut(number).group = None;
            if number != head {
                self.enqueue(number);
            }
        }
    }

    pub(super) fn remove_members_without_a_head(&mut self) {
        let is_stray = |run: &Run| self.grouped_into(run).is_some_and(|head| !self.runs.contains_key(&head));
        let strays: Vec<_> = self.runs.iter().filter(|(_, run)| is_stray(run)).map(|(number, _)| *number).collect();
        self.takes_a_moment |= !strays.is_empty();
        strays.into_iter().for_each(|number| self.remove(number));
    }
}

impl Group {
    /// From now on it waits only for delays.
    fn stop_gathering(&mut self) {
        (self.is_open, self.due) = (false, self.due.min(self.delay));
    }
}
