//! What both of Hookrun's servers need, and that has nothing to do with triggers or Redis.

pub mod http;
mod listener;
pub mod logging;
pub mod metrics;
pub mod ops;
mod pace;
mod shutdown;
pub mod tls;
pub mod traces;

use std::time::{SystemTime, UNIX_EPOCH};

pub use self::{
    listener::Listener,
    pace::Pace,
    shutdown::{DeadlinePassed, Shutdown, Signals, quiet},
};

/// What a service shares with the process around it.
#[derive(Clone, Default)]
pub struct Surroundings {
    pub shutdown: Shutdown,
    pub metrics: metrics::Metrics,
    pub tracer: traces::Tracer,
}

/// This machine's clock, in Unix milliseconds.
pub fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}
