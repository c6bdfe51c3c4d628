//! The spellings of a reference.

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// The JSON that a reference reads.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Source {
    Payload,
    Merged,
    Callback(String),
}

#[derive(Debug, Clone)]
pub(super) struct Reference {
    pub written: String,
    pub source: Source,
    pub path: Vec<String>,
}

#[derive(Debug, Clone)]
pub(super) enum Piece {
    Text(String),
    Reference(Reference),
}

/// The pieces take turns, and begin and end with text.
pub(super) fn parse(text: &str) -> Result<Vec<Piece>, String> {
    let (mut pieces, mut literal, mut rest) = (Vec::new(), String::new(), text);
    while let Some(next) = rest.chars().next() {
        match leading_reference(rest)? {
            Some(reference) => {
                rest = &rest[reference.written.len()..];
                pieces.extend([Piece::Text(std::mem::take(&mut literal)), Piece::Reference(reference)]);
            }
            None => {
                literal.push(next);
                rest = &rest[next.len_utf8()..];
            }
        }
    }
    pieces.push(Piece::Text(literal));
    Ok(pieces)
}

/// Other braces, such as JSON's or those of `{{.Name}}`, are text.
fn leading_reference(text: &str) -> Result<Option<Reference>, String> {
    let Some((inside, close)) =
        text.strip_prefix("{{").map(|it| (it, "}}")).or(text.strip_prefix('{').map(|it| (it, "}")))
    else {
        return Ok(None);
    };
    let inside = inside.trim_start();
    let (root, after_root) = inside.split_at(inside.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(inside.len()));
    let has_path = after_root.starts_with(['.', '[']);
    let is_known = ["1", "record", "webhook", "ResponseBinding"].contains(&root);
    let is_meant = if close == "}" { root == "webhook" && has_path } else { is_known || has_path && !root.is_empty() };
    if !is_meant {
        return Ok(None);
    }

    let shown = &text[..text.find(close).map_or(text.len(), |at| at + close.len())];
    let malformed = || {
        format!(
            "{shown} is no reference like {{{{record.id}}}}, {{webhook.id}} or {{{{ResponseBinding.NAME.body.id}}}}"
        )
    };
    let (mut path, rest) = leading_path(after_root).ok_or_else(malformed)?;
    let rest = rest.trim_start().strip_prefix(close).ok_or_else(malformed)?;
    let source = match root {
        "1" | "record" => Source::Payload,
        "webhook" => Source::Merged,
        "ResponseBinding" if !path.is_empty() => Source::Callback(path.remove(0)),
        _ => return Err(malformed()),
    };
    if let (Source::Callback(_), [group, header]) = (&source, &mut path[..])
        && group == "headers"
    {
        header.make_ascii_lowercase();
    }
    Ok(Some(Reference { written: text[..text.len() - rest.len()].into(), source, path }))
}

/// How a reference's path spells a member's name so that a shell keeps it whole, or `None` if it cannot.
pub fn path_step(name: &str) -> Option<String> {
    let spell = |c: char| match c.is_alphanumeric() || "_-".contains(c) {
        true => c.to_string(),
        false => utf8_percent_encode(c.encode_utf8(&mut [0; 4]), NON_ALPHANUMERIC).to_string(),
    };
    (!name.is_empty()).then(|| format!(".{}", name.chars().map(spell).collect::<String>()))
}

/// Reads `.name`, `.any%20name`, `['any name']` and `[0]` for as long as they follow one another.
fn leading_path(mut text: &str) -> Option<(Vec<String>, &str)> {
    let mut path = Vec::new();
    loop {
        let (name, rest) = if let Some(dotted) = text.strip_prefix('.') {
            let length =
                dotted.find(|c: char| c.is_whitespace() || ".[]{}".contains(c)).filter(|length| *length > 0)?;
            dotted.split_at(length)
        } else if let Some(bracketed) = text.strip_prefix('[') {
            match bracketed.split_at_checked(1)? {
                (quote @ ("'" | "\""), quoted) => quoted.split_once(&format!("{quote}]"))?,
                _ => bracketed.split_once(']').filter(|(index, _)| index.parse::<usize>().is_ok())?,
            }
        } else {
            return Some((path, text));
        };
        let decoded = percent_decode_str(name).decode_utf8().ok().filter(|_| text.starts_with('.'));
        path.push(decoded.unwrap_or(name.into()).into());
        text = rest;
    }
}
