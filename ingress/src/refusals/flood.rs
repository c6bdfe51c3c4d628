//! Decides which refusals may wait to be written, and when their turn is.

use std::{collections::HashMap, hash::Hash, net::IpAddr, time::Duration};

use hookrun_core::units::MIB;

const MAX_WAITING_WEIGHT: usize = 48 * MIB;
/// About 1,000 small requests, which take under a tenth of Redis's time.
const WEIGHT_PER_SECOND: usize = 16 * MIB;
/// So much of that pace can be saved up.
const BURST: Duration = Duration::from_secs(16);
/// In a flood, writes start together at such steps, so that they cost few fsyncs.
const STEP_MS: u64 = 50;

/// Holds the weights of the requests that have yet to be written. Its times count from any one moment.
pub struct Gate<Trigger> {
    total: usize,
    by_trigger: HashMap<Trigger, usize>,
    by_holder: HashMap<(Trigger, IpAddr), usize>,
    /// When the next write would be due if there were no burst.
    next: Duration,
}

impl<Trigger: Copy + Eq + Hash> Gate<Trigger> {
    pub fn new() -> Self {
        Self { total: 0, by_trigger: HashMap::new(), by_holder: HashMap::new(), next: Duration::ZERO }
    }

    /// Each trigger, and each address of it, must leave as much free as it has taken. So there is room for a newcomer.
    pub fn admit(&mut self, holder: (Trigger, IpAddr), weight: usize) -> bool {
        let held = self.by_trigger.get(&holder.0).unwrap_or(&0) + self.by_holder.get(&holder).unwrap_or(&0);
        if self.total + weight.max(held) > MAX_WAITING_WEIGHT {
            return false;
        }
        self.total += weight;
        *self.by_trigger.entry(holder.0).or_default() += weight;
        *self.by_holder.entry(holder).or_default() += weight;
        true
    }

    pub fn release(&mut self, holder: (Trigger, IpAddr), weight: usize) {
        self.total -= weight;
        subtract(&mut self.by_trigger, holder.0, weight);
        subtract(&mut self.by_holder, holder, weight);
    }

    /// `None` if it may be written at once.
    pub fn take_turn(&mut self, weight: usize, now: Duration) -> Option<Duration> {
        let turn = self.next.max(now);
        self.next = turn + Duration::from_secs_f64(weight as f64 / WEIGHT_PER_SECOND as f64);
        let due = turn.checked_sub(BURST).filter(|due| *due > now)?;
        Some(Duration::from_millis((due.as_millis() as u64).next_multiple_of(STEP_MS)))
    }
}

fn subtract<K: Eq + Hash>(weights: &mut HashMap<K, usize>, key: K, weight: usize) {
    if let Some(held @ 1..) = weights.remove(&key).map(|held| held - weight) {
        weights.insert(key, held);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(number: u32) -> IpAddr {
        number.to_be_bytes().into()
    }

    #[test]
    fn a_flood_leaves_room_for_other_addresses_and_one_from_many_for_other_triggers() {
        let mut gate = Gate::new();
        let of_one = (0..100).filter(|_| gate.admit(("loud", address(0)), MIB)).count();
        let of_many: Vec<_> = (1..1000).filter(|number| gate.admit(("loud", address(*number)), MIB)).collect();
        assert_eq!((of_one, of_many.len()), (17, 8));
        assert!(gate.admit(("quiet", address(0)), 20 * MIB) && !gate.admit(("third", address(0)), 20 * MIB));

        gate.release(("quiet", address(0)), 20 * MIB);
        gate.release(("loud", address(0)), of_one * MIB);
        of_many.into_iter().for_each(|number| gate.release(("loud", address(number)), MIB));
        assert_eq!((gate.total, gate.by_trigger.len(), gate.by_holder.len()), (0, 0, 0));
    }

    #[test]
    fn after_a_burst_writes_are_paced_until_a_lull() {
        let (mut gate, second) = (Gate::<()>::new(), Duration::from_secs(1));
        let turns = [0, 0, 0, 0, 0, 60].map(|now| gate.take_turn(8 * WEIGHT_PER_SECOND, now * second));
        assert_eq!(turns, [None, None, None, Some(8 * second), Some(16 * second), None]);
    }
}
