//! Keeps a sender's value from being read as anything but that value.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Where a template's text is going. Outside JSON, a string gives its text and any other value its JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Landing {
    /// Nothing is escaped.
    Text,
    /// Percent-encoded. In the path, a value cannot be empty, `null`, `.` or `..`.
    Url,
    /// A value cannot hold a control character.
    Header,
    /// The value itself, or inside a string its text.
    Json,
    /// One argument of a command. A value cannot hold a NUL, or make the argument read as an option.
    Argument,
    /// An argument after `--`, where nothing reads as an option.
    Operand,
}

impl Landing {
    /// `value` is JSON, and `before` is what has been filled so far. The error completes "the value of X".
    pub(super) fn escape(self, value: &str, before: &str) -> Result<String, &'static str> {
        let is_string = value.starts_with('"');
        let text = || match is_string {
            true => serde_json::from_str::<String>(value).map_err(|_| "has half a surrogate pair, so it is not text"),
            false => Ok(value.to_owned()),
        };
        match self {
            Self::Json if !ends_inside_string(before) => Ok(value.into()),
            Self::Json => {
                let token = if is_string { value.into() } else { serde_json::Value::from(value).to_string() };
                Ok(token[1..token.len() - 1].into())
            }
            Self::Url
                if !before.contains(['?', '#']) && (value == "null" || ["", ".", ".."].contains(&&text()?[..])) =>
            {
                Err("would lead to another path")
            }
            Self::Url => Ok(utf8_percent_encode(&text()?, RESERVED).to_string()),
            Self::Header if text()?.contains(|c: char| c.is_control() && c != '\t') => Err("has a control character"),
            Self::Argument | Self::Operand if text()?.contains('\0') => Err("has a NUL, which no argument can hold"),
            Self::Argument if is_string && before.is_empty() && text()?.starts_with('-') => Err(
                "starts with `-`, so it would read as an option; put `--` just before it, or join it to its option with `=`",
            ),
            Self::Text | Self::Header | Self::Argument | Self::Operand => text(),
        }
    }
}

fn ends_inside_string(json: &str) -> bool {
    let step =
        |(inside, escaped): (bool, bool), byte| (inside != (byte == b'"' && !escaped), byte == b'\\' && !escaped);
    json.bytes().fold((false, false), step).0
}
