//! Executors and destinations get the bytes that were sent, and only the events that the filter takes.

use std::collections::HashMap;

use super::{Broken, Checker, Found};
use crate::history::Event;

impl<'a> Checker<'a> {
    pub(super) fn payloads(&self) -> Found {
        let sent =
            |event: &Event| if let Event::Sent { id, payload, .. } = *event { Some((id, payload)) } else { None };
        let sent: HashMap<_, _> = self.events.iter().filter_map(sent).collect();
        let received = |event: &'a Event| match event {
            Event::Leased { id, run, payload, .. } | Event::Posted { id, run, payload, .. } => {
                vec![(*id, run, payload)]
            }
            Event::Gathered { run, events } => events.iter().map(|(id, payload)| (*id, run, payload)).collect(),
            Event::Left { run, kept: Some((_, payload)) } => {
                Vec::from_iter(self.repairs_of(run).first().map(|repaired| (repaired.id, run, payload)))
            }
            _ => Vec::new(),
        };
        let altered = self.events.iter().flat_map(received).filter(|(id, _, payload)| sent.get(id) != Some(payload));
        altered.map(|(id, run, _)| (Broken::AlteredPayload, format!("{run} of delivery {id}"))).collect()
    }

    /// Retention may remove a filtered run, but its id stays known.
    pub(super) fn filters(&self) -> Found {
        let judge = |event: &Event| match *event {
            Event::Sent { id, is_wanted: false, .. } if !self.leases_of(id).is_empty() => {
                Some((Broken::FilterIgnored, format!("delivery {id}")))
            }
            Event::LookedUp { id, is_known: false } => Some((Broken::LostDelivery, format!("filtered delivery {id}"))),
            _ => None,
        };
        self.events.iter().filter_map(judge).collect()
    }
}
