//! What both of Hookrun's servers need, and that has nothing to do with triggers or Redis.

pub mod http;
pub mod logging;
pub mod ops;
mod shutdown;

use std::time::{SystemTime, UNIX_EPOCH};

pub use self::shutdown::{DeadlinePassed, Shutdown, Signals, quiet};

/// This machine's clock, in Unix milliseconds.
pub fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}
