//! Routes' progress: turns, leases, timers and callbacks.

pub(crate) mod bells;
pub(crate) mod callbacks;
pub(crate) mod endings;
pub(crate) mod lease_actions;
pub(crate) mod leases;
pub(crate) mod runs;
pub(crate) mod shelves;
pub(crate) mod timers;
mod timing;
pub(crate) mod turns;
