//! The rules, tested through the crate's public functions.

mod admission;
mod changes;
mod file;
mod support;
