//! Suggests what someone meant to type.

pub(crate) fn nearest<'a>(typed: &str, choices: impl Iterator<Item = &'a str>) -> &'a str {
    let likeness = |choice: &str| strsim::jaro_winkler(&typed.to_lowercase(), &choice.to_lowercase());
    choices.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default()
}
