//! The trigger file: YAML or JSON, with one trigger, a list, or several YAML documents.

mod import;
mod variables;

use std::collections::HashSet;

use hookrun_proto::v1::Destination;

pub use self::import::{Imported, import};
use crate::{
    InvalidField,
    destination::{self, destinations},
    names::{DEFAULT_NAMESPACE, TriggerName, check_name},
    placeholder,
    rules::Rules,
    syntax::{List, TriggerFile, documents},
    trigger::{Trigger, secret_fields},
};
pub use crate::{
    placeholder::expand_secret,
    syntax::{Definition, FileError, schema, text_of},
};

/// Reads and checks every trigger of a file, with placeholders filled from `variable`.
pub fn read(bytes: &[u8], variable: impl Fn(&str) -> Option<String>) -> Result<Vec<Definition>, FileError> {
    let filled = variables::rewrite_values(&text_of(bytes)?, |value| placeholder::expand_setting(value, &variable));
    let documents: Vec<List<TriggerFile>> = documents(&filled.map_err(FileError::Syntax)?)?;
    let mut definitions: Vec<Definition> = documents.into_iter().flat_map(|it| it.0).map(Into::into).collect();

    let mut names = HashSet::new();
    for definition in &mut definitions {
        let checked = match names.insert(definition.name.clone()) {
            true => definition.complete(&variable),
            false => Err(InvalidField::new("name", "is used twice in this file")),
        };
        checked.map_err(|invalid| FileError::Setting { trigger: definition.name.clone(), invalid })?;
    }
    if definitions.is_empty() { Err(FileError::Empty) } else { Ok(definitions) }
}

impl Definition {
    /// Fills the placeholders in its secrets, then checks the result as a server would, so that a bad file changes nothing.
    pub fn complete(&mut self, variable: impl Fn(&str) -> Option<String>) -> Result<(), InvalidField> {
        check_name("name", &self.name)?;
        for (field, secret) in self.spec.verify.iter_mut().flat_map(secret_fields) {
            *secret = expand_secret(secret, &variable).map_err(|problem| InvalidField::new(field, problem))?;
        }
        for (_, path, destination) in destinations(&mut self.spec) {
            fill_secrets(destination, &variable).map_err(|invalid| invalid.within(&path))?;
        }
        let mut spec = self.spec.clone();
        for (_, _, destination) in destinations(&mut spec) {
            // Only the server knows whether it holds the rest.
            if !destination::is_complete(destination) {
                *destination = Destination { url: "https://example.com".into(), ..Destination::default() };
            }
        }
        let mut trigger = Trigger::new(&TriggerName::new(DEFAULT_NAMESPACE, &self.name), String::new(), 0);
        trigger.set_spec(spec, 0)?;
        Rules::compile(&trigger).map(drop)
    }

    pub fn has_destination(&self) -> bool {
        self.spec.destination.is_some() || self.spec.routes.values().any(|route| route.destination.is_some())
    }

    /// A file that `read` takes back unchanged.
    pub fn to_yaml(&self) -> String {
        let yaml = serde_saphyr::to_string(&TriggerFile::from(self.clone())).expect("settings are plain data");
        variables::rewrite_values(&yaml, |value| Ok(placeholder::escape(value))).expect("escaping cannot fail")
    }

    pub fn to_json(&self) -> serde_json::Value {
        serde_json::to_value(TriggerFile::from(self.clone())).expect("settings are plain data")
    }
}

/// A variable of the URL or the headers that is not set is left out, so that the server keeps the value that it has.
fn fill_secrets(destination: &mut Destination, variable: impl Fn(&str) -> Option<String>) -> Result<(), InvalidField> {
    for (field, secret) in destination::secret_fields(destination) {
        let filled = expand_secret(secret, &variable).map_err(|problem| InvalidField::new(&field, problem))?;
        // It would read as left out, and keep the old one.
        if filled.is_empty() && !secret.is_empty() {
            return Err(InvalidField::new(field, "is empty"));
        }
        *secret = filled;
    }
    let names = destination::variable_names(destination).into_keys();
    destination.variables = names.filter_map(|name| variable(&name).map(|value| (name, value))).collect();
    Ok(())
}
