//! Prints objects as tables for people, or one a line as JSON.

use std::{
    io::{self, Write},
    iter::repeat_n,
};

use clap::Args;
use hookrun_core::time::{rfc3339, unix_ms};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

#[derive(Args, Clone, Copy)]
pub struct Format {
    /// Print one JSON object a line
    #[arg(long, global = true)]
    pub json: bool,
}

/// A table's heading, and the JSON pointer of what stands under it.
pub type Column = (&'static str, &'static str);

/// JSON goes out row by row. A table waits for all of its rows, to align them.
pub struct Listing {
    columns: Vec<Column>,
    table: Option<Vec<Vec<String>>>,
}

impl Listing {
    pub fn add(&mut self, row: &Value) -> io::Result<()> {
        let Some(table) = &mut self.table else { return line(serde_json::to_string(row)?) };
        table.push(self.columns.iter().map(|(_, at)| row.pointer(at).map(cell).unwrap_or_default()).collect());
        Ok(())
    }

    pub fn finish(self) -> io::Result<()> {
        self.table.map_or(Ok(()), table)
    }
}

impl Format {
    pub fn listing(self, columns: &[Column]) -> Listing {
        let headings = columns.iter().map(|(heading, _)| (*heading).into()).collect();
        Listing { columns: columns.into(), table: (!self.json).then(|| vec![headings]) }
    }

    pub fn rows(self, columns: &[Column], rows: impl IntoIterator<Item = Value>) -> io::Result<()> {
        let mut listing = self.listing(columns);
        rows.into_iter().try_for_each(|row| listing.add(&row))?;
        listing.finish()
    }

    /// For people, every value that is set, under its path.
    pub fn details(self, object: &Value) -> io::Result<()> {
        if self.json {
            return line(object);
        }
        let mut rows = Vec::new();
        flatten(String::new(), object, &mut rows);
        table(rows)
    }

    /// The object, or for people a sentence.
    pub fn outcome(self, object: &Value, sentence: &str) -> io::Result<()> {
        if self.json { line(object) } else { line(sentence) }
    }
}

pub fn line(text: impl std::fmt::Display) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{text}")
}

pub fn bytes(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes)?;
    stdout.flush()
}

pub fn time(timestamp: Option<prost_types::Timestamp>) -> Option<String> {
    timestamp.map(|timestamp| rfc3339(unix_ms(timestamp)))
}

pub fn if_set(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

/// A JSON member for any bytes: `name` with their text, or if they are not UTF-8, `nameBase64`.
pub fn text_or_base64(name: &str, bytes: &[u8]) -> (String, Value) {
    match str::from_utf8(bytes) {
        Ok(text) => (name.into(), text.into()),
        Err(_) => (format!("{name}Base64"), data_encoding::BASE64.encode(bytes).into()),
    }
}

/// Prints an object with further members whose values are JSON text, which parsing would round. In JSON a line break is
/// only ever spacing.
pub fn line_with_json(object: &Value, members: &[(&str, &[u8])]) -> io::Result<()> {
    let mut line = Vec::new();
    add_line_with_json(&mut line, object, members)?;
    bytes(&line)
}

/// The same, for lines that go out together.
pub fn add_line_with_json(lines: &mut Vec<u8>, object: &impl Serialize, members: &[(&str, &[u8])]) -> io::Result<()> {
    serde_json::to_writer(&mut *lines, object)?;
    lines.pop();
    for (name, json) in members {
        write!(lines, r#","{name}":"#)?;
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\r', b'\n', json).chain([json.len()]) {
            lines.extend_from_slice(&json[start..end]);
            start = end + 1;
        }
    }
    lines.write_all(b"}\n")
}

/// Shown on standard error, if that is a terminal.
pub fn progress(length: Option<u64>, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    length.map_or_else(ProgressBar::no_length, ProgressBar::new).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// Such as `1 run` and `2 runs`.
pub fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

/// Senders choose much of what is shown, so control characters must not reach the terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    text.chars().for_each(|c| if c.is_control() { shown.extend(c.escape_default()) } else { shown.push(c) });
    shown
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => printable(text),
        other => printable(&other.to_string()),
    }
}

fn flatten(path: String, value: &Value, rows: &mut Vec<Vec<String>>) {
    match value {
        Value::Object(fields) => {
            let dot = if path.is_empty() { "" } else { "." };
            fields.iter().for_each(|(name, field)| flatten(format!("{path}{dot}{name}"), field, rows));
        }
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(i, item)| flatten(format!("{path}[{i}]"), item, rows))
        }
        _ if cell(value).is_empty() => {}
        _ => rows.push(vec![printable(&path), cell(value)]),
    }
}

fn table(rows: Vec<Vec<String>>) -> io::Result<()> {
    line(aligned(&rows))
}

/// The libraries for this take several times as long as listing the rows does, or count an emoji's parts.
fn aligned(rows: &[Vec<String>]) -> String {
    const GAP: usize = 2;
    let width_of = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
    let widths = Vec::from_iter((0..rows.first().map_or(0, Vec::len)).map(width_of));
    let lines = rows.iter().map(|row| {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(&widths) {
            line.push_str(cell);
            line.extend(repeat_n(' ', width - cell.width() + GAP));
        }
        line.trim_end().to_owned()
    });
    Vec::from_iter(lines).join("\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn columns_line_up_by_the_width_that_a_terminal_gives_them() {
        let rows =
            [["TYPE", "ID", "NOTE"], ["注文", "", "late"], ["👨‍👩‍👧", "7", ""]].map(|row| Vec::from(row.map(String::from)));
        assert_eq!(super::aligned(&rows), "TYPE  ID  NOTE\n注文      late\n👨‍👩‍👧    7");
    }
}
