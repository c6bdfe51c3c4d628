//! No event is lost from a batch or a debounce. Their senders go on until each delivery is accepted, and only then send the next.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Broken, Checker, Found};
use crate::history::{Event, Lane, MAX_BATCH_SIZE};

impl Checker<'_> {
    /// An event is in one batch, whose every attempt has the same events; or it fails alone.
    pub(super) fn batches(&self) -> Found {
        let (mut outputs, mut failed, mut found) = (HashMap::new(), HashSet::new(), Found::new());
        for event in self.events {
            match event {
                Event::Gathered { run, events } if *outputs.entry(run).or_insert(events) != events => {
                    found.push((Broken::MisshapenBatch, format!("{run}, whose attempts differ")));
                }
                Event::FailedAlone { id } => drop(failed.insert(*id)),
                _ => {}
            }
        }
        let (keys, mut appearances) = (HashMap::<_, _>::from_iter(self.ids_in(Lane::Gathered)), HashMap::new());
        for (run, events) in outputs {
            events.iter().for_each(|(id, _)| *appearances.entry(*id).or_insert(0) += 1);
            let has_one_key = BTreeSet::from_iter(events.iter().map(|(id, _)| keys.get(id))).len() == 1;
            if !has_one_key || events.len() > MAX_BATCH_SIZE || !events.is_sorted_by_key(|(id, _)| id) {
                found.push((Broken::MisshapenBatch, run.clone()));
            }
        }
        for event in self.events {
            let Event::Sent { id, lane: Lane::Gathered, is_wanted, .. } = *event else { continue };
            let broken = match (appearances.get(&id).unwrap_or(&0), failed.contains(&id)) {
                (0, false) => Broken::LostFromGroup,
                (1, false) if is_wanted => continue,
                (0, true) if !is_wanted => continue,
                (2.., _) => Broken::TwiceInGroups,
                _ => Broken::WrongEventFailed,
            };
            found.push((broken, format!("delivery {id}")));
        }
        found
    }

    /// Each run stands for its own event and for all of its key since the last that ran, and says how many those are.
    pub(super) fn debounces(&self) -> Found {
        let mut sizes = HashMap::<_, Vec<_>>::new();
        for event in self.events {
            if let Event::Debounced { id, group_size } = *event {
                sizes.entry(id).or_default().push(group_size.max(1));
            }
        }
        let (mut waiting, mut found) = (HashMap::new(), Found::new());
        for (id, key) in self.ids_in(Lane::Debounced) {
            let count = *waiting.entry(key).and_modify(|count| *count += 1).or_insert(1);
            let Some(sizes) = sizes.get(&id) else { continue };
            waiting.remove(&key);
            for &size in sizes.iter().filter(|size| **size != count) {
                let broken = if size < count { Broken::LostFromGroup } else { Broken::TwiceInGroups };
                found.push((broken, format!("delivery {id} ran for {size} events, and followed {}", count - 1)));
            }
        }
        found.extend(waiting.keys().map(|key| (Broken::LostFromGroup, format!("the last event of key {key}"))));
        found
    }
}
