//! Hookrun's rules: what a trigger may be, which requests it accepts, and what their runs receive.
//!
//! Everything here is a pure function. Time and randomness are arguments.

pub mod admission;
pub mod delivery;
pub mod file;
mod json;
pub mod keyword;
pub mod mask;
pub mod names;
pub mod output;
mod payload;
mod redact;
pub mod reply;
pub mod rules;
pub mod time;
pub mod trigger;
pub mod units;
mod verify;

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
}
