//! `${NAME}` and `{{env.NAME}}` in secrets.

/// Replaces every placeholder with its variable's value, which is not searched for more.
pub fn expand_secret(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<String, String> {
    // Taken as it stands, this would be a secret that anyone can guess.
    let is_variable = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_uppercase())
            && name.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'))
    };
    if text.trim().strip_prefix('$').is_some_and(is_variable) {
        return Err("reads like a variable without its braces; write `${NAME}`".into());
    }
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some(next) = rest.chars().next() {
        match leading_placeholder(rest) {
            Some((name, after)) => {
                expanded += &variable(name).ok_or_else(|| format!("the environment variable {name} is not set"))?;
                rest = after;
            }
            None => {
                expanded.push(next);
                rest = &rest[next.len_utf8()..];
            }
        }
    }
    Ok(expanded)
}

pub(crate) fn is_placeholder(text: &str) -> bool {
    let text = text.trim();
    // Also shell forms such as `${NAME:-default}`, which nothing here expands.
    text.starts_with("${") && text.ends_with('}') || text.starts_with("{{") && text.ends_with("}}")
}

/// The variable's name, and the text after the placeholder.
fn leading_placeholder(text: &str) -> Option<(&str, &str)> {
    let (inside, close) = match text.strip_prefix("${") {
        Some(inside) => (inside, "}"),
        None => (text.strip_prefix("{{")?.trim_start().strip_prefix("env.")?, "}}"),
    };
    let (name, rest) = inside.split_at(inside.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?);
    (!name.is_empty()).then_some((name, rest.trim_start().strip_prefix(close)?))
}
