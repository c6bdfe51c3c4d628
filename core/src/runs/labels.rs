//! The id and the type that a sender gives its events.

use std::{borrow::Cow, slice};

use crate::{
    delivery::DedupeKey,
    json::Path,
    request::header_text,
    sender::{Finder, Locator, Place, text_at},
    units::shorten,
};

/// A longer label is shown cut, though all of an id counts for dedupe.
const MAX_SHOWN_BYTES: usize = 256;

#[derive(Clone, Default)]
pub(super) struct DeliveryId {
    pub shown: String,
    pub key: Option<DedupeKey>,
}

impl DeliveryId {
    /// `scope` is a value within which the id is unique.
    pub fn new(id: Option<&[u8]>, scope: Option<DedupeKey>) -> Self {
        let key = |id: &[u8]| scope.map_or_else(|| DedupeKey::of(id), |scope| DedupeKey::of(&[&scope.0, id].concat()));
        Self { shown: shown(id), key: id.map(key) }
    }
}

pub(super) fn shown(label: Option<&[u8]>) -> String {
    shorten(&header_text(label.unwrap_or_default()), MAX_SHOWN_BYTES)
}

/// The id of the delivery as a whole. A batch has the ids of all its items, so only the same batch repeats it.
pub(super) fn whole_id<'r>(finder: Finder<'r, '_>, locators: &'r [Locator]) -> Option<Cow<'r, [u8]>> {
    of_delivery(finder, locators, |ids, next| ids.extend(b",".iter().chain(next)), |_, next| !next.is_empty())
}

/// The type of the delivery as a whole. A batch has one only if all its items share it.
pub(super) fn whole_type<'r>(finder: Finder<'r, '_>, locators: &'r [Locator]) -> Option<Cow<'r, [u8]>> {
    of_delivery(finder, locators, |_, _| {}, |first, next| first == next)
}

fn of_delivery<'r>(
    finder: Finder<'r, '_>,
    locators: &'r [Locator],
    join: fn(&mut Vec<u8>, &[u8]),
    agrees: fn(&[u8], &[u8]) -> bool,
) -> Option<Cow<'r, [u8]>> {
    locators.iter().find_map(|locator| {
        let Place::Item { .. } = locator.place else { return finder.first(slice::from_ref(locator)) };
        let mut values = finder.all(locator);
        let mut label = values.next().filter(|first| !first.is_empty())?;
        values.try_for_each(|next| agrees(&label, &next).then(|| join(label.to_mut(), &next)))?;
        Some(label)
    })
}

/// Where each item has this label, if the split is on the sender's own batch.
pub(super) fn item_paths<'a>(locators: &'a [Locator], split: &Path) -> Vec<&'a Path> {
    let paths = locators.iter().filter_map(|locator| match &locator.place {
        Place::Item { batch, path } if batch == split => Some(path),
        _ => None,
    });
    paths.collect()
}

pub(super) fn of_item<'a>(paths: &[&Path], item: &'a str) -> Option<Cow<'a, [u8]>> {
    paths.iter().filter_map(|path| text_at(path, item)).find(|label| !label.is_empty())
}
