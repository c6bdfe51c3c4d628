//! Checks JSON text without building a tree, so that nothing in it is rewritten.

use serde::de::IgnoredAny;

const MAX_DEPTH: usize = 128;

/// The error names the cause and the position.
pub(crate) fn check(text: &str) -> Result<(), String> {
    serde_json::from_str::<IgnoredAny>(text).map_err(|error| format!("the body is not valid JSON: {error}"))?;
    match first_too_deep(text.as_bytes()) {
        Some(offset) => Err(format!("the JSON is nested more than {MAX_DEPTH} deep at byte {offset}")),
        None => Ok(()),
    }
}

/// serde_json sets no limit on the depth of what it skips.
fn first_too_deep(json: &[u8]) -> Option<usize> {
    // Nearly every body has too few brackets to need the exact scan.
    memchr::memchr2_iter(b'{', b'[', json).nth(MAX_DEPTH)?;
    let (mut depth, mut in_string, mut escaped) = (0, false, false);
    json.iter().position(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth -= 1,
            _ => {}
        }
        depth > MAX_DEPTH
    })
}
