//! The settings that the model knows, and the trigger file that says them.

use super::shaping::{Delay, Grouping, Throttle, Transform};

/// A destination fails a run for good on this answer.
pub const FATAL_STATUS: u16 = 422;

/// Beside named routes, this stands for the place of the events that none of them takes.
pub const UNROUTED: &str = "";

/// A route's place among the triggers, and among that trigger's routes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RouteId(pub usize, pub usize);

#[derive(Debug, Clone)]
pub struct Trigger {
    pub shape: Shape,
    pub routes: Vec<Route>,
}

/// How a delivery becomes events, and where their ids are.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shape {
    Whole,
    SplitWithOneId,
    SplitWithItemIds,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Route {
    pub name: &'static str,
    pub queue: usize,
    /// It takes the place of the queue.
    pub has_destination: bool,
    /// The filter: it takes events with an amount above this.
    pub above: Option<u32>,
    pub is_ordered: bool,
    pub max_concurrent: Option<usize>,
    pub queue_size: Option<usize>,
    pub max_attempts: u32,
    pub retention_count: usize,
    pub is_paused: bool,
    pub transform: Option<Transform>,
    pub delay: Option<Delay>,
    pub throttle: Option<Throttle>,
    pub grouping: Option<Grouping>,
}

/// Episodes share a server, so their names differ.
pub fn queue_name(seed: u64, queue: usize) -> String {
    format!("s{seed}-q{queue}")
}

impl Trigger {
    pub fn file(&self, seed: u64, endpoint: &str) -> String {
        let shape = match self.shape {
            Shape::Whole => "",
            Shape::SplitWithOneId => "dataField: items\n",
            Shape::SplitWithItemIds => "dataField: items\ndedupe: {by: payload.id}\n",
        };
        let (last, named) = self.routes.split_last().unwrap();
        if last.is_named() {
            return format!("state: live\n{shape}{}", last.lines(seed, endpoint).join("\n"));
        }
        let routes: String = named
            .iter()
            .map(|it| format!("  {}:\n    {}\n", it.name, it.lines(seed, endpoint).join("\n    ")))
            .collect();
        format!("state: live\n{shape}retention: {{count: {}}}\nroutes:\n{routes}", last.retention_count)
    }
}

impl Route {
    pub fn is_named(&self) -> bool {
        self.name != UNROUTED
    }

    /// A group that falls due in a moment races whatever else a destination could start, and the end of a delay.
    pub fn is_foreseeable(&self) -> bool {
        !self.grouping.is_some_and(Grouping::is_brief) || !self.has_destination && self.delay.is_none()
    }

    /// A pause is no part of a file.
    fn lines(&self, seed: u64, endpoint: &str) -> Vec<String> {
        let lines = [
            Some(match self.has_destination {
                true => format!("destination: {{url: '{endpoint}', fail: '{FATAL_STATUS}', timeout: 10m}}"),
                false => format!("queue: {}", queue_name(seed, self.queue)),
            }),
            self.transform.map(Transform::line),
            self.delay.map(Delay::line),
            self.throttle.map(Throttle::line),
            self.grouping.map(Grouping::line),
            self.above.map(|amount| format!("filter: payload.amount > {amount}")),
            self.is_ordered.then(|| "orderBy: payload.key".into()),
            self.max_concurrent.map(|most| format!("maxConcurrent: {most}")),
            self.queue_size.map(|most| format!("queueSize: {most}")),
            // No backoff ends by itself within a test.
            Some(format!("retry: {{maxAttempts: {}, initialBackoff: 1d}}", self.max_attempts)),
            Some(format!("retention: {{count: {}}}", self.retention_count)),
        ];
        lines.into_iter().flatten().collect()
    }
}
