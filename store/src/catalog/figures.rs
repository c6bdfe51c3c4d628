//! What changes about a trigger without a new revision.

use std::{collections::HashMap, time::Duration};

use hookrun_proto::v1::{RouteRates, RunCounts, Traffic};

use super::symptom::{Symptom, SymptomRow};
use crate::{Result, redis::fields::Fields};

/// Bounds the time for which one pipeline keeps Redis busy.
pub(crate) const TRIGGERS_PER_READ: usize = 200;
const OLDEST_WAIT: &str = "oldest_wait_ms";
const READY_WAIT: &str = "ready_wait_ms";
const TRAFFIC_HOURS: usize = 24;

type RouteReply = (String, String, bool, HashMap<String, u64>, Option<(String, u64, u64)>);

#[derive(Debug, Clone, Default)]
pub struct TriggerFigures {
    pub is_paused: bool,
    /// Its own, and those of its routes together.
    pub total: Figures,
    pub routes: Vec<RouteFigures>,
    pub symptoms: Vec<Symptom>,
}

#[derive(Debug, Clone)]
pub struct RouteFigures {
    /// Empty for the one that keeps the events that no other takes.
    pub name: String,
    pub queue: String,
    /// By itself, or with its trigger.
    pub is_paused: bool,
    pub figures: Figures,
    /// `None` while its endpoint is well.
    pub health: Option<RouteHealth>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RouteHealth {
    pub mode: HealthMode,
    pub since_ms: u64,
    /// Zero if an attempt may start now.
    pub next_try_ms: u64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum HealthMode {
    BackingOff,
    Slowed,
    Recovering,
}

impl From<(String, u64, u64)> for RouteHealth {
    fn from((mode, since_ms, next_try_ms): (String, u64, u64)) -> Self {
        let mode = match &mode[..] {
            "down" => HealthMode::BackingOff,
            "busy" => HealthMode::Slowed,
            _ => HealthMode::Recovering,
        };
        Self { mode, since_ms, next_try_ms }
    }
}

impl TriggerFigures {
    /// From what `trigger_figures` in `figures.lua` returns.
    pub(crate) fn unpack(packed: &[u8]) -> Result<Self> {
        let mut fields = Fields(packed);
        let mut total = Figures(fields.take()?);
        let (routes, symptoms): (Vec<RouteReply>, Vec<SymptomRow>) = (fields.take()?, fields.take()?);
        let routes = routes.into_iter().map(|(name, queue, is_paused, figures, health)| {
            let figures = Figures(figures);
            total.add(&figures);
            RouteFigures { name, queue, is_paused, figures, health: health.map(Into::into) }
        });
        let symptoms = symptoms.into_iter().map(Into::into).collect();
        Ok(Self { routes: routes.collect(), symptoms, is_paused: total.get("paused") > 0, total })
    }
}

#[derive(Debug, Clone, Default)]
pub struct Figures(pub(crate) HashMap<String, u64>);

impl Figures {
    pub fn runs(&self) -> RunCounts {
        RunCounts {
            queued: self.get("queued"),
            running: self.get("running"),
            retrying: self.get("retrying"),
            succeeded: self.get("succeeded"),
            failed: self.get("failed"),
            cancelled: self.get("cancelled"),
            filtered: self.get("filtered"),
            suspended: self.get("suspended"),
            grouped: self.get("grouped"),
        }
    }

    pub fn rates(&self) -> RouteRates {
        RouteRates { new_runs: self.get("added"), good_attempts: self.get("good"), failed_attempts: self.get("bad") }
    }

    /// Those that are queued, and wait for no delay or group.
    pub fn due(&self) -> u64 {
        self.get("queued") - self.get("not_due")
    }

    pub fn unfinished_or_failed(&self) -> u64 {
        ["queued", "running", "retrying", "suspended", "failed"].map(|state| self.get(state)).iter().sum()
    }

    /// Makes these the figures of both together.
    pub fn add(&mut self, other: &Self) {
        for (name, figure) in &other.0 {
            let sum = self.0.entry(name.clone()).or_default();
            *sum = if [OLDEST_WAIT, READY_WAIT].contains(&&name[..]) { *figure.max(sum) } else { *sum + figure };
        }
    }

    /// The same, for the waits alone.
    pub(crate) fn add_waits(&mut self, other: &Self) {
        self.add(&Self([OLDEST_WAIT, READY_WAIT].map(|name| (name.into(), other.get(name))).into()));
    }

    pub fn bytes(&self) -> u64 {
        self.get("bytes")
    }

    pub fn archived_bytes(&self) -> u64 {
        self.get("archived_bytes")
    }

    /// The age of the oldest queued run.
    pub fn oldest_wait(&self) -> Option<Duration> {
        (self.get("queued") > 0).then(|| Duration::from_millis(self.get(OLDEST_WAIT)))
    }

    /// The age of the oldest run that waits for nothing but an executor, or zero.
    pub fn ready_wait(&self) -> Duration {
        Duration::from_millis(self.get(READY_WAIT))
    }

    /// Deliveries since the trigger was created.
    pub fn accepted(&self) -> u64 {
        self.get("accepted")
    }

    pub fn traffic(&self) -> Option<Traffic> {
        let (this_hour, [mut accepted, mut refused]) = (self.get("hour"), [(); 2].map(|()| vec![0; TRAFFIC_HOURS]));
        for (name, count) in &self.0 {
            let Some((kind @ ("accepted" | "refused"), hour)) = name.split_once(':') else { continue };
            let ago = hour.parse().ok().and_then(|hour| this_hour.checked_sub(hour));
            let counts = if kind == "accepted" { &mut accepted } else { &mut refused };
            if let Some(of_hour) = ago.and_then(|ago| counts.iter_mut().nth_back(ago as usize)) {
                *of_hour = *count;
            }
        }
        accepted.iter().chain(&refused).any(|count| *count > 0).then_some(Traffic { accepted, refused })
    }

    /// Zero if no delivery has used the credential.
    pub fn last_use_ms(&self, serial: u32) -> u64 {
        self.get(&format!("used:{serial}"))
    }

    fn get(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }
}
