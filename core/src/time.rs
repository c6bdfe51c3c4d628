//! Between Hookrun's own times (Unix milliseconds and `Duration`) and the API's.

use std::{ops::RangeInclusive, time::Duration};

use crate::{
    InvalidField,
    units::{format_duration, parse_duration},
};

pub const MILLISECOND: Duration = Duration::from_millis(1);
pub const SECOND: Duration = Duration::from_secs(1);
pub const HOUR: Duration = Duration::from_hours(1);
/// The longest that a route's settings can hold a run back.
pub const MAX_WAIT: Duration = days(90);

pub const fn days(count: u64) -> Duration {
    Duration::from_hours(24 * count)
}

pub fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}

/// Zero stands for "never", and gives `None`.
pub fn timestamp(unix_ms: u64) -> Option<prost_types::Timestamp> {
    (unix_ms > 0).then(|| prost_types::Timestamp {
        seconds: (unix_ms / 1000) as i64,
        nanos: (unix_ms % 1000 * 1_000_000) as i32,
    })
}

pub fn unix_ms(timestamp: prost_types::Timestamp) -> u64 {
    let millis = timestamp.seconds.saturating_mul(1000).saturating_add(i64::from(timestamp.nanos) / 1_000_000);
    millis.max(0) as u64
}

/// Such as `2026-05-14T10:00:00.000Z`.
pub fn rfc3339(unix_ms: u64) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(unix_ms as i64).unwrap_or(jiff::Timestamp::MAX))
}

/// Reads `2026-05-14T10:00:00Z`, or a duration such as `6h` for that long ago.
pub fn parse_moment(text: &str, now_ms: u64) -> Result<u64, String> {
    parse_time(text, |ago| now_ms.saturating_sub(ago), "how long ago, like 6h")
}

/// The same, with a duration that counts from now.
pub fn parse_deadline(text: &str, now_ms: u64) -> Result<u64, String> {
    parse_time(text, |ahead| now_ms.saturating_add(ahead), "how long from now, like 90d").map(|at| at.max(1))
}

fn parse_time(text: &str, shift: impl Fn(u64) -> u64, or_else: &str) -> Result<u64, String> {
    let absolute = text.parse::<jiff::Timestamp>().map(|time| time.as_millisecond().max(0) as u64);
    let time = absolute.or_else(|_| parse_duration(text).map(millis).map(shift));
    time.map_err(|_| format!("write a time with its zone, like 2026-05-14T10:00:00Z, or {or_else}"))
}

pub fn api_duration(duration: Duration) -> prost_types::Duration {
    prost_types::Duration {
        seconds: i64::try_from(duration.as_secs()).unwrap_or(i64::MAX),
        nanos: duration.subsec_nanos() as i32,
    }
}

/// A duration from the API, if it is set, checked against its range.
pub fn duration_within(
    field: &str,
    value: Option<prost_types::Duration>,
    range: RangeInclusive<Duration>,
) -> Result<Option<Duration>, InvalidField> {
    let Some(value) = value else { return Ok(None) };
    match Duration::try_from(value) {
        Ok(duration) if range.contains(&duration) => Ok(Some(duration)),
        _ => {
            let (least, most) = (format_duration(*range.start()), format_duration(*range.end()));
            Err(InvalidField::new(field, format!("must be from {least} to {most}")))
        }
    }
}
