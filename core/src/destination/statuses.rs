//! Sets of HTTP statuses, as in `200,204`, `2xx` or `400-499`.

use std::{ops::RangeInclusive, str::FromStr};

use crate::{InvalidField, limits::check_count, units::shorten};

const MAX_RANGES: usize = 64;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Statuses(Vec<RangeInclusive<u16>>);

impl Statuses {
    pub(super) fn successful() -> Self {
        Self(vec![200..=299])
    }

    /// `None` if none is given.
    pub(super) fn parse_setting(field: &str, texts: &[String]) -> Result<Option<Self>, InvalidField> {
        if texts.is_empty() {
            return Ok(None);
        }
        let statuses: Self = texts.join(",").parse().map_err(|problem| InvalidField::new(field, problem))?;
        check_count(field, statuses.0.len(), MAX_RANGES).map(|()| Some(statuses))
    }

    pub fn contains(&self, status: u16) -> bool {
        self.0.iter().any(|range| range.contains(&status))
    }

    /// By itself, not only as part of a range.
    pub fn names(&self, status: u16) -> bool {
        self.0.contains(&(status..=status))
    }

    pub(super) fn are_all_in(&self, others: &Self) -> bool {
        self.0.iter().cloned().flatten().all(|status| others.contains(status))
    }
}

impl FromStr for Statuses {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let refusal = |part| format!("`{}` is no status from 200 to 599, like 204, 4xx or 500-504", shorten(part, 20));
        text.split(',').map(|part| range(part).ok_or_else(|| refusal(part))).collect::<Result<_, _>>().map(Self)
    }
}

fn range(text: &str) -> Option<RangeInclusive<u16>> {
    let text = text.to_ascii_lowercase();
    let (first, last) = text.split_once('-').unwrap_or((&text, &text));
    let (first, last) = (first.trim().replace('x', "0").parse().ok()?, last.trim().replace('x', "9").parse().ok()?);
    (200 <= first && first <= last && last < 600).then_some(first..=last)
}
