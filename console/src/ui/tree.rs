//! JSON as a tree in which each field copies its reference. It takes one pass, and its size is bounded.

use std::collections::HashMap;

use hookrun_client::{api::OutputFormat, path_step};
use hookrun_core::{json::Tokens, units::shorten};
use maud::{Markup, html};

use super::{counted, grouped};

const MAX_FIELDS: usize = 1500;
const MAX_CHILDREN: usize = 200;
const MAX_SHOWN_BYTES: usize = 400;
const MAX_PATH_BYTES: usize = 500;
const OPEN_LEVELS: usize = 4;

/// How the references of a tree begin.
#[derive(Clone)]
pub enum Root {
    Output(OutputFormat),
    /// The payload of the callback with this name.
    Callback(String),
    /// No reference reaches it.
    None,
}

struct Node<'a> {
    /// A whole scalar, or the bracket that opens a container.
    token: &'a str,
    /// With the token of each one's name, in an object.
    children: Vec<(Option<&'a str>, Node<'a>)>,
    child_count: usize,
    /// A later member has its name, and a reference would give that one.
    is_shadowed: bool,
}

pub fn tree(json: &[u8], root: &Root) -> Markup {
    let (json, mut budget) = (String::from_utf8_lossy(json), MAX_FIELDS);
    let Some(node) = read(&mut Tokens { rest: &json }, &mut budget) else { return html! {} };
    let path = match root {
        Root::Output(OutputFormat::Merged) => Some("webhook".into()),
        Root::Output(OutputFormat::Envelope | OutputFormat::Unspecified) | Root::None => None,
        Root::Output(_) => Some("1".into()),
        Root::Callback(name) => path_step(name).map(|step| format!("ResponseBinding{step}.body")),
    };
    let is_envelope = matches!(root, Root::Output(OutputFormat::Envelope));
    html! {
        ul.tree {
            @if node.child_count == 0 { (field("", &node, path, 0)) } @else { (children(&node, path, is_envelope, 0)) }
        }
    }
}

/// `None` at the end of the container around it.
fn read<'a>(tokens: &mut Tokens<'a>, budget: &mut usize) -> Option<Node<'a>> {
    let token = tokens.next().filter(|token| !matches!(*token, "}" | "]"))?;
    let mut node = Node { token, children: Vec::new(), child_count: 0, is_shadowed: false };
    let mut by_name: HashMap<String, usize> = HashMap::new();
    while matches!(token, "{" | "[") && !tokens.rest.trim_ascii_start().starts_with(['}', ']']) {
        let name = if token == "{" { Some(tokens.next()?) } else { None };
        let is_shown = *budget > 0 && node.child_count < MAX_CHILDREN;
        if let Some(name) = name.filter(|_| is_shown || !by_name.is_empty()).and_then(name_of) {
            let earlier = if is_shown { by_name.insert(name, node.children.len()) } else { by_name.remove(&name) };
            earlier.into_iter().for_each(|index| node.children[index].1.is_shadowed = true);
        }
        node.child_count += 1;
        if is_shown {
            *budget -= 1;
            node.children.push((name, read(tokens, budget)?));
        } else {
            tokens.value()?;
        }
    }
    if matches!(token, "{" | "[") {
        tokens.next();
    }
    Some(node)
}

/// `None` for a name that a reference cannot carry through a clipboard.
fn name_of(token: &str) -> Option<String> {
    let name: String =
        Some(token).filter(|token| token.len() <= 6 * MAX_PATH_BYTES).and_then(|it| serde_json::from_str(it).ok())?;
    (!name.contains(char::is_control)).then_some(name)
}

fn children(node: &Node, path: Option<String>, is_envelope: bool, level: usize) -> Markup {
    html! {
        @for (index, (token, child)) in node.children.iter().enumerate() {
            @let name = token.and_then(name_of);
            @let step = if token.is_some() { name.as_deref().and_then(path_step) } else { Some(format!(".{index}")) };
            @let own = match is_envelope {
                true => (name.as_deref() == Some("body")).then(|| "1".into()),
                false => path.as_ref().zip(step).map(|(path, step)| format!("{path}{step}")),
            };
            @let label = shorten(name.as_deref().or(*token).unwrap_or(&index.to_string()), MAX_SHOWN_BYTES);
            (field(&label, child, own.filter(|own| own.len() <= MAX_PATH_BYTES && !child.is_shadowed), level))
        }
        @if node.child_count > node.children.len() {
            li.dim { "and " (grouped((node.child_count - node.children.len()) as u64)) " more, in the download" }
        }
    }
}

fn field(label: &str, node: &Node, path: Option<String>, level: usize) -> Markup {
    let reference = path.as_deref().filter(|path| *path != "webhook").map(|path| match path.starts_with("webhook") {
        true => format!("{{{path}}}"),
        false => format!("{{{{{path}}}}}"),
    });
    let (kind, value) = match node.token {
        "{" => ("dim", counted(node.child_count as u64, "field")),
        "[" => ("dim", counted(node.child_count as u64, "item")),
        text if text.starts_with('"') => ("string", shorten(text, MAX_SHOWN_BYTES)),
        literal => ("literal", shorten(literal, MAX_SHOWN_BYTES)),
    };
    let line = html! { @if !label.is_empty() { span.name { (label) } " " } span class=(kind) { (value) } };
    html! {
        li {
            @if node.child_count > 0 {
                details open[level < OPEN_LEVELS && node.child_count <= 50] {
                    summary { (line) }
                    ul { (children(node, path, false, level + 1)) }
                }
                @if let Some(reference) = reference {
                    button.whole type="button" data-copy=(reference) data-say title=(reference) aria-label={ "Copy " (reference) } { "Copy" }
                }
            } @else if let Some(reference) = reference {
                button.leaf type="button" data-copy=(reference) data-say title={ "Copy " (reference) } { (line) }
            } @else {
                div.leaf { (line) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use hookrun_client::{Landing, Template};

    use super::*;

    fn references(json: &str, format: OutputFormat) -> Vec<String> {
        let page = tree(json.as_bytes(), &Root::Output(format)).into_string();
        let attributes = page.split("data-copy=\"").skip(1).map(|rest| rest.split('"').next().unwrap());
        attributes.map(|text| text.replace("&quot;", "\"")).collect()
    }

    #[test]
    fn each_reference_gives_the_value_that_it_stands_beside() {
        let json = r#"{"a b":1.10, "it's']":[2,{"":3}], "x']\"]":0, "twice":{"lost":0}, "\ud800":0, "é.}}":4, "tw\u0069ce":5, "e":[]}"#;
        let fill =
            |reference: &String| Template::new(reference, Landing::Json).unwrap().fill_from_payload(json).unwrap();
        let values: Vec<_> = references(json, OutputFormat::Payload).iter().map(fill).collect();
        assert_eq!(values, ["1.10", "2", r#"{"":3}"#, r#"[2,{"":3}]"#, "0", "4", "5", "[]"]);
        let is_safe = |c: char| c.is_alphanumeric() || "{}.%_-".contains(c);
        assert!(
            references(json, OutputFormat::Payload).iter().all(|it| it.chars().all(is_safe)),
            "a shell keeps it whole"
        );
    }

    #[test]
    fn each_output_has_its_own_spelling() {
        assert_eq!(references("7", OutputFormat::Payload), ["{{1}}"]);
        assert_eq!(references(r#"{"source":"webhook"}"#, OutputFormat::Merged), ["{webhook.source}"]);
        assert_eq!(
            references(r#"{"body":{"id":1},"headers":{"a":"b"}}"#, OutputFormat::Envelope),
            ["{{1.id}}", "{{1}}"]
        );
    }

    #[test]
    fn the_page_stays_small_whatever_the_shape() {
        let (long, row) = (format!("\"{}\"", "x".repeat(100_000)), format!("[{}0]", "0,".repeat(300)));
        let shapes = [
            format!("[{}0]", format!("{row},").repeat(300)),
            format!("{}{long}{}", format!("{{{long}:").repeat(128), "}".repeat(128)),
        ];
        for json in shapes {
            assert!(tree(json.as_bytes(), &Root::Output(OutputFormat::Payload)).0.len() < 400_000);
        }
    }
}
