//! What the senders, executors, callers, admin and watcher saw. Times are microseconds on the suite's own clock.

use std::{sync::Mutex, time::Instant};

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub enum Lane {
    Plain,
    /// Has no executor until the end, so that its runs must outlast every fault.
    Held,
    Ordered,
    Limited,
    Rotating,
    Calling,
}

pub const MAX_CONCURRENT: usize = 3;

#[derive(Debug, Clone, Serialize)]
pub enum Event {
    /// All requests with one id. One that was not accepted may have been stored all the same.
    Sent {
        id: u64,
        lane: Lane,
        order_key: u64,
        url: usize,
        start: u64,
        end: u64,
        accepted: bool,
    },
    /// The URL with this number was replaced.
    Rotated {
        url: usize,
        start: u64,
        end: u64,
    },
    /// `resume` is the callback's id and outcome.
    Leased {
        id: u64,
        run: String,
        attempt: u32,
        token: String,
        resume: Option<(String, String)>,
        at: u64,
    },
    /// `start` is that of its first try. If it `was_repeated`, an earlier try may have been honoured.
    Settled {
        token: String,
        completes: bool,
        start: u64,
        honoured: bool,
        was_repeated: bool,
    },
    /// A delivery got neither 202 nor 503.
    OddReply {
        id: u64,
        status: u16,
    },
    Called {
        callback: String,
        body: String,
        status: u16,
    },
    /// After an error that says that events were dropped, the watcher starts again from now.
    WatchBegan {
        at: u64,
    },
    Watched {
        run: String,
        state: &'static str,
        attempt: u32,
    },
    Fault {
        name: String,
        may_drop_events: bool,
        at: u64,
    },
}

pub struct History {
    began: Instant,
    events: Mutex<Vec<Event>>,
}

impl History {
    pub fn new() -> Self {
        Self { began: Instant::now(), events: Mutex::default() }
    }

    pub fn now(&self) -> u64 {
        self.began.elapsed().as_micros() as u64
    }

    pub fn record(&self, event: Event) {
        self.events.lock().unwrap().push(event);
    }

    pub fn take(&self) -> Vec<Event> {
        std::mem::take(&mut self.events.lock().unwrap())
    }
}
