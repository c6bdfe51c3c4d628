//! The names that users give to things, and the API's resource names.

use std::fmt;

use crate::InvalidField;

pub const DEFAULT_NAMESPACE: &str = "default";
pub const DEFAULT_QUEUE: &str = "default";
/// The queue of the routes that have a destination. `check_name` refuses it, so no executor can take their runs.
pub const DESTINATIONS: &str = "@destinations";
/// Stands for every namespace.
pub const ANY_NAMESPACE: &str = "-";
/// Stands for the namespace of the key that makes a call.
pub const OWN_NAMESPACE: &str = "~";

/// Every API key starts with it, so that one can be recognised where it does not belong.
pub const API_KEY_PREFIX: &str = "hrk_";

const MAX_NAME_BYTES: usize = 63;

/// The one rule for the names of triggers, queues and namespaces. Storage relies on their having no `/` or space.
pub fn check_name(field: &str, name: &str) -> Result<(), InvalidField> {
    let well_formed = name.len() <= MAX_NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if well_formed {
        return Ok(());
    }
    let rule =
        format!("use 1 to {MAX_NAME_BYTES} ASCII letters, digits, `-`, `_` and `.`, starting with a letter or digit");
    Err(InvalidField::new(field, rule))
}

/// A queue's name, or the default for an empty one.
pub fn queue_or_default<'a>(field: &str, queue: &'a str) -> Result<&'a str, InvalidField> {
    if queue.is_empty() { Ok(DEFAULT_QUEUE) } else { check_name(field, queue).map(|()| queue) }
}

/// Reads `namespaces/{namespace}`. `None` is every namespace.
pub fn parse_parent<'a>(field: &str, parent: &'a str) -> Result<Option<&'a str>, InvalidField> {
    match parent.strip_prefix("namespaces/") {
        Some(ANY_NAMESPACE) => Ok(None),
        Some(namespace) => check_name(field, namespace).map(|()| Some(namespace)),
        None => Err(InvalidField::new(field, "expected `namespaces/NAMESPACE`, such as `namespaces/default`")),
    }
}

/// Reads `namespaces/{namespace}/{collection}/{id}`.
pub fn parse_resource<'a>(
    field: &str,
    collection: &str,
    name: &'a str,
) -> Result<(Option<&'a str>, &'a str), InvalidField> {
    let expected = || InvalidField::new(field, format!("expected `namespaces/NAMESPACE/{collection}/ID`"));
    let (parent, id) = name.rsplit_once(&format!("/{collection}/")).ok_or_else(expected)?;
    Ok((parse_parent(field, parent)?, id))
}

/// `None` is every namespace.
pub fn namespace_name(namespace: Option<&str>) -> String {
    format!("namespaces/{}", namespace.unwrap_or(ANY_NAMESPACE))
}

pub fn api_key_name(namespace: Option<&str>, id: &str) -> String {
    format!("{}/apiKeys/{id}", namespace_name(namespace))
}

pub fn callback_name(namespace: &str, id: &str) -> String {
    format!("namespaces/{namespace}/callbacks/{id}")
}

pub fn operation_name(namespace: Option<&str>, id: &str) -> String {
    format!("{}/operations/{id}", namespace_name(namespace))
}

pub fn run_name(namespace: &str, id: &str) -> String {
    format!("namespaces/{namespace}/runs/{id}")
}

/// Shown as `namespaces/{namespace}/triggers/{name}`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TriggerName {
    pub namespace: String,
    pub name: String,
}

impl TriggerName {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    /// `None` is every namespace.
    pub fn is_in(&self, namespace: Option<&str>) -> bool {
        namespace.is_none_or(|namespace| namespace == self.namespace)
    }

    pub fn parse(field: &str, text: &str) -> Result<Self, InvalidField> {
        let ["namespaces", namespace, "triggers", name] = text.split('/').collect::<Vec<_>>()[..] else {
            return Err(InvalidField::new(field, "expected `namespaces/NAMESPACE/triggers/NAME`"));
        };
        check_name(field, namespace)?;
        check_name(field, name)?;
        Ok(Self::new(namespace, name))
    }
}

impl fmt::Display for TriggerName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "namespaces/{}/triggers/{}", self.namespace, self.name)
    }
}

/// The last part of a resource name.
pub fn short_name(resource: &str) -> &str {
    resource.rsplit('/').next().unwrap_or(resource)
}

/// The namespace in a resource name.
pub fn namespace_of(resource: &str) -> &str {
    resource.split('/').nth(1).unwrap_or_default()
}
