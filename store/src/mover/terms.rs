//! What is worth moving, by how short memory is.

use std::time::Duration;

use hookrun_core::units::{KIB, MIB};

/// How much memory is wanted.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Urge {
    Calm,
    Pressed,
    Desperate,
}

/// What moves under an urge.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub urge: Urge,
    /// How long an event stays in any case.
    pub age: Duration,
    /// Fewer bytes of events wait for company, until the oldest is `overdue`.
    pub least_bytes: usize,
    pub overdue: Duration,
    pub least_spans: usize,
    /// These two are as `shelving.lua` says.
    pub quiet: Duration,
    pub idle: Duration,
}

impl Terms {
    pub fn of(urge: Urge, after: Duration) -> Self {
        // With the default of ten minutes that is a day, so a quiet trigger writes one pack a day.
        let overdue = after * 144;
        // What has just happened to a run is often followed by more.
        let (quiet, idle) = (after.min(Duration::from_secs(10)), Duration::from_secs(30));
        let pressed = Self { urge, age: Duration::ZERO, least_bytes: 256 * KIB, overdue, least_spans: 64, quiet, idle };
        match urge {
            Urge::Calm if after.is_zero() => Self { least_bytes: 1, least_spans: 1, ..pressed },
            Urge::Calm => {
                Self { age: after, least_bytes: MIB, least_spans: 256, quiet: after, idle: idle.max(after), ..pressed }
            }
            Urge::Pressed if !after.is_zero() => pressed,
            _ => Self { least_bytes: 1, least_spans: 1, quiet: quiet.min(Duration::from_secs(1)), ..pressed },
        }
    }
}
