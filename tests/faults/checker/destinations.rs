//! A destination takes every accepted event, unchanged and always under one `webhook-id`.

use std::collections::{HashMap, HashSet};

use super::{Broken, Checker, Found};
use crate::history::{Event, Lane};

impl Checker<'_> {
    pub(super) fn destinations(&self) -> Found {
        let (mut runs, mut taken, mut found) = (HashMap::new(), HashSet::new(), Found::new());
        for event in self.events {
            let Event::Posted { id, run, is_taken, .. } = event else { continue };
            taken.extend(is_taken.then_some(*id));
            if *runs.entry(id).or_insert(run) != run {
                found.push((Broken::TwoRunsForOneId, format!("delivery {id}, at its destination")));
            }
        }
        let lost = self.ids_in(Lane::Delivered).filter(|(id, _)| !taken.contains(id));
        found.extend(lost.map(|(id, _)| (Broken::LostDelivery, format!("delivery {id}, to its destination"))));
        found
    }
}
