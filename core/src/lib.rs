//! Hookrun's rules: what a trigger may be, which requests it accepts, and what their runs receive.
//!
//! Everything here is a pure function. Time and randomness are arguments; only the time limit on expressions
//! reads a clock.

pub mod abridge;
pub mod access;
pub mod address;
pub mod admission;
pub mod approval;
pub mod arrival;
mod body;
pub mod cache;
pub mod callback;
pub mod changes;
mod cors;
mod crypto;
pub mod delivery;
pub mod destination;
pub mod diagnosis;
mod edits;
mod expression;
pub mod file;
pub mod flow;
pub mod json;
pub mod keys;
pub mod keyword;
pub mod limits;
pub mod mask;
mod media_type;
mod mistakes;
pub mod names;
pub mod offers;
pub mod output;
pub mod path;
mod pattern;
pub mod people;
mod placeholder;
mod plan;
mod preview;
pub mod readmission;
pub mod redact;
pub mod repairs;
pub mod reply;
mod request;
mod retirement;
pub mod routes;
pub mod rules;
pub mod runs;
pub mod search;
pub mod sender;
mod sensitive;
pub mod signing;
mod spelling;
pub mod spooling;
pub mod subpath;
mod syntax;
pub mod time;
pub mod trigger;
pub mod units;
mod verify;
pub mod wait;

/// A value that a user gave and that cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct InvalidField {
    /// The path of the field, spelled as in the API.
    pub field: String,
    pub problem: String,
}

impl InvalidField {
    pub fn new(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { field: field.into(), problem: problem.into() }
    }

    /// The same mistake, in a field of the group `parent`, or with an empty field in the group itself.
    pub fn within(self, parent: &str) -> Self {
        Self { field: if self.field.is_empty() { parent.into() } else { format!("{parent}.{}", self.field) }, ..self }
    }
}
