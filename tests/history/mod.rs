//! Finding, watching, trying and repairing runs.

mod find;
mod groups;
mod operations;
mod readmit;
mod readmitted_copies;
mod repairs;
mod runs;
mod search;
mod trials;
mod watching;
