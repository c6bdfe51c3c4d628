//! Finds a value in JSON text without building a tree, so that its numbers stay as they were written.

use serde::de::IgnoredAny;

/// Of two members with one name the last counts, as it does on the server.
pub(super) fn find<'a>(json: &'a str, path: &[String]) -> Option<&'a str> {
    path.iter().try_fold(json.trim(), |value, name| match value.split_at_checked(1)? {
        ("[", items) => values(items).nth(name.parse().ok()?),
        ("{", members) => {
            let mut tokens = values(members);
            let members = std::iter::from_fn(|| tokens.next().zip(tokens.next()));
            members
                .filter(|(key, _)| serde_json::from_str::<String>(key).is_ok_and(|key| key == *name))
                .last()
                .map(|it| it.1)
        }
        _ => None,
    })
}

/// The names and values up to the end of a container.
fn values(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches([',', ':', ' ', '\t', '\r', '\n']);
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        stream.next()?.ok()?;
        let value;
        (value, rest) = rest.split_at(stream.byte_offset());
        Some(value)
    })
}
