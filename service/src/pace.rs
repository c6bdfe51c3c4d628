//! Spreads work out to a rate.

use std::{ops::RangeInclusive, time::Duration};

use tokio::time::{Instant, sleep_until};

/// With a rate, work is done in this many steps a second.
const STEPS_PER_SECOND: f64 = 10.0;

pub struct Pace {
    rate: Option<f64>,
    next: Instant,
}

impl Pace {
    /// In items a second.
    pub const RATES: RangeInclusive<f64> = 0.001..=1e9;

    pub fn new(rate: Option<f64>) -> Self {
        Self { rate, next: Instant::now() }
    }

    pub fn step_size(&self, most: usize) -> usize {
        self.rate.map_or(most, |rate| ((rate / STEPS_PER_SECOND) as usize).clamp(1, most))
    }

    /// Waits until the next `count` items may go. Time that was lost is not made up for with a burst.
    pub async fn admit(&mut self, count: usize) {
        if let Some(rate) = self.rate {
            let start = self.next.max(Instant::now());
            sleep_until(start).await;
            self.next = start + Duration::from_secs_f64(count as f64 / rate);
        }
    }
}
