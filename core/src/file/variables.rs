//! Rewrites the values that take `${NAME}` in a file's text, before it is read, so that a number or a duration can
//! come from a variable too.

use std::sync::LazyLock;

use regex::Regex;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use crate::{json, placeholder::has_opening};

/// The first three are data, in which `${` is common. The secrets have rules of their own.
const LEFT_ALONE: [&[&str]; 5] =
    [&["schema"], &["samplePayload"], &["respond", "body"], &["verify", "secret"], &["verify", "verifyToken"]];
/// The same within a destination, whose URL and headers keep their variables as secrets.
const LEFT_ALONE_IN_DESTINATION: [&[&str]; 8] = [
    &["url"],
    &["headers"],
    &["auth", "bearer"],
    &["auth", "basic"],
    &["auth", "header", "value"],
    &["auth", "oauth2", "clientSecret"],
    &["tls", "key"],
    &["sign", "secret"],
];

enum Within {
    List,
    /// With the key whose value is being read.
    Map(Option<String>),
}

/// `rewrite` is given each value that has `${`. Its error is returned with the value's line and key.
pub(super) fn rewrite_values(text: &str, rewrite: impl Fn(&str) -> Result<String, String>) -> Result<String, String> {
    let (mut rewritten, mut copied, mut around) = (String::new(), 0, Vec::new());
    // Reading the result reports a mistake of syntax.
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        match event {
            Event::MappingStart { .. } => around.push(Within::Map(None)),
            Event::SequenceStart { .. } => around.push(Within::List),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                around.pop();
                end_value(&mut around);
            }
            Event::Alias { .. } => end_value(&mut around),
            Event::Scalar { value, style, .. } => {
                if let Some(Within::Map(key @ None)) = around.last_mut() {
                    *key = Some(value.into());
                    continue;
                }
                let keys =
                    || around.iter().filter_map(|it| if let Within::Map(key) = it { key.as_deref() } else { None });
                let is_left_alone = || is_left_alone(&keys().collect::<Vec<_>>());
                if let Some(range) = span.byte_range().filter(|_| has_opening(&value) && !is_left_alone()) {
                    let locate = |problem| {
                        format!("line {}: {}: {problem}", span.start.line(), keys().collect::<Vec<_>>().join("."))
                    };
                    let (before, written) = (&text[copied..range.start], &text[range.clone()]);
                    let filled = rewrite(&value).map_err(locate)?;
                    rewritten += &match style {
                        ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. } => {
                            match instead_of_block(&filled, before, written) {
                                Some(quoted) => quoted,
                                None => {
                                    [before, &in_block(written, span.start.col(), &rewrite).map_err(locate)?].concat()
                                }
                            }
                        }
                        _ => [before, &quoted(&filled, written, &text[range.end..])].concat(),
                    };
                    copied = range.end;
                }
                end_value(&mut around);
            }
            _ => {}
        }
    }
    Ok(rewritten + &text[copied..])
}

fn is_left_alone(keys: &[&str]) -> bool {
    match keys {
        ["destination", keys @ ..] | ["routes", _, "destination", keys @ ..] => {
            LEFT_ALONE_IN_DESTINATION.iter().any(|path| keys.starts_with(path))
        }
        _ => LEFT_ALONE.iter().any(|path| keys.starts_with(path)),
    }
}

fn end_value(around: &mut [Within]) {
    if let Some(Within::Map(key)) = around.last_mut() {
        *key = None;
    }
}

/// A block's text has no escapes, but a line that a value adds must be indented like the others.
fn in_block(written: &str, indent: usize, rewrite: impl Fn(&str) -> Result<String, String>) -> Result<String, String> {
    let line_break = format!("\n{}", " ".repeat(indent));
    let lines = written.split('\n').map(|line| match has_opening(line) {
        true => rewrite(line).map(|line| line.replace('\n', &line_break)),
        false => Ok(line.into()),
    });
    Ok(lines.collect::<Result<Vec<_>, _>>()?.join("\n"))
}

/// Blanks at the start of a block would count as its indentation, so such a value is quoted where the header was.
fn instead_of_block(value: &str, before: &str, written: &str) -> Option<String> {
    static HEADER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[|>][-+0-9]{0,2}(?:[ \t]+#.*)?\s*$").expect("a valid pattern"));
    if !value.trim_start_matches(['\r', '\n']).starts_with([' ', '\t']) {
        return None;
    }
    let header = HEADER.find(before)?;
    let line_breaks = "\n".repeat(header.as_str().matches('\n').count() + written.matches('\n').count());
    let next_indent = written.rsplit('\n').next().filter(|rest| rest.trim().is_empty()).unwrap_or_default();
    Some([&before[..header.start()], &json::quote(value), &line_breaks, next_indent].concat())
}

/// Takes as many lines as `written` did, so that later mistakes keep their line numbers.
fn quoted(value: &str, written: &str, after: &str) -> String {
    let line_breaks = if after.starts_with(['\r', '\n']) { written.matches('\n').count() } else { 0 };
    json::quote(value) + &"\n".repeat(line_breaks)
}
