//! Durations and sizes as people write them.

use std::time::Duration;

pub const KIB: usize = 1024;
pub const MIB: usize = 1024 * KIB;

/// Reads `90s`, `15m`, `1h30m`, `7d`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let refusal = || format!("`{text}` is not a duration: write it with a unit, like 500ms, 90s, 15m, 24h or 7d");
    // To humantime `M` is a month, which someone who writes `15M` does not mean.
    if text.contains('M') {
        return Err(refusal());
    }
    humantime::parse_duration(text).map_err(|_| refusal())
}

/// In the largest unit that holds it exactly.
pub fn format_duration(duration: Duration) -> String {
    const SECOND: u128 = 1_000_000_000;
    let units =
        [("d", 86_400 * SECOND), ("h", 3600 * SECOND), ("m", 60 * SECOND), ("s", SECOND), ("ms", 1_000_000), ("ns", 1)];
    if duration.is_zero() { "0s".into() } else { in_largest_unit(duration.as_nanos(), &units) }
}

/// Reads `512`, `100KB`, `1MiB`. KB and KiB are both 1,024 bytes.
pub fn parse_size(text: &str) -> Result<u64, String> {
    parse_size::Config::new()
        .with_binary()
        .parse_size(text)
        .map_err(|_| format!("`{text}` is not a size: write it like 512B, 100KB or 1MiB"))
}

/// In the largest unit that holds it exactly.
pub fn format_size(bytes: usize) -> String {
    in_largest_unit(bytes as u128, &[("MiB", MIB as u128), ("KiB", KIB as u128), ("B", 1)])
}

fn in_largest_unit(amount: u128, units: &[(&str, u128)]) -> String {
    let (name, size) = units.iter().find(|(_, size)| amount.is_multiple_of(*size)).expect("the last unit is 1");
    format!("{}{name}", amount / size)
}

/// The start of `text`, at most `max_bytes` long and ending in `…` if it was cut.
pub fn shorten(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(max_bytes - '…'.len_utf8())])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_binary_in_both_spellings() {
        assert_eq!(parse_size("100KB"), Ok(102_400));
        assert_eq!(parse_size("100KiB"), Ok(102_400));
        assert_eq!(parse_size("1.5 mb"), Ok(1_572_864));
        assert!(parse_size("big").is_err());
    }

    #[test]
    fn durations_need_an_unambiguous_unit() {
        assert_eq!(parse_duration("1h30m"), Ok(Duration::from_mins(90)));
        assert_eq!(format_duration(Duration::from_mins(90)), "90m");
        assert!(parse_duration("30").is_err());
        assert!(parse_duration("15M").is_err());
    }

    #[test]
    fn shortening_keeps_whole_characters() {
        assert_eq!(shorten("ééééé", 8), "éé…");
        assert_eq!(shorten("éééé", 8), "éééé");
    }
}
