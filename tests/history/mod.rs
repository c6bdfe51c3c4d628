//! Finding, watching, trying and repairing runs.

mod find;
mod readmit;
mod repairs;
mod runs;
mod trials;
mod watching;
