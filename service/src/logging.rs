//! Logs, on standard error.

use std::{
    fmt::Display,
    io::{self, IsTerminal},
    sync::Mutex,
    time::{Duration, Instant},
};

use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    prelude::*,
};

/// Libraries stay at warnings whatever the level, since their debug output can hold paths and headers.
pub fn init(level: LevelFilter, as_json: bool) {
    let filter = Targets::new().with_default(level.min(LevelFilter::WARN)).with_target("hookrun", level);
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false);
    let lines = match as_json {
        true => lines.json().flatten_event(true).boxed(),
        false => lines.with_ansi(io::stderr().is_terminal()).boxed(),
    };
    tracing_subscriber::registry().with(lines.with_filter(filter)).init();
}

/// For a fault that can repeat thousands of times a second.
#[derive(Default)]
pub struct ThrottledLog(Mutex<Option<Instant>>);

impl ThrottledLog {
    const QUIET_FOR: Duration = Duration::from_secs(5);

    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub fn error(&self, doing: &str, error: &dyn Display) {
        let mut last = self.0.lock().expect("logging does not panic");
        if last.is_none_or(|last| last.elapsed() >= Self::QUIET_FOR) {
            *last = Some(Instant::now());
            tracing::error!("cannot {doing}: {error}");
        }
    }
}
