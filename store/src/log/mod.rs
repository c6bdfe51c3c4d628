//! A trigger's events: storing them in frames, dedupe, reading them back, and the requests that started none.

pub(crate) mod activity;
pub(crate) mod append;
pub(crate) mod frames;
pub(crate) mod plan;
pub(crate) mod portion;
