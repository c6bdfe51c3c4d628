//! What can be done, and what is answered. Deliveries, runs, leases and callbacks go by number, in order of making.

use std::sync::LazyLock;

use hookrun_client::api::{CallbackState, LeaseStatus, RepairAction};
use rand::{
    SeedableRng,
    distr::{Alphanumeric, SampleString},
    rngs::StdRng,
};
use tonic::Code;

use super::{
    settings::{Route, RouteId, Shape},
    shaping::Hours,
};

#[derive(Debug)]
pub enum Step {
    Deliver(Delivery),
    /// `due` is how many leases there are for that credit, and `failures` how many transforms fail meanwhile.
    Lease {
        queue: usize,
        credit: usize,
        due: usize,
        failures: usize,
    },
    /// Takes one lease, and lets it run out.
    Abandon {
        queue: usize,
    },
    Extend {
        lease: usize,
    },
    Settle(Vec<(usize, Settlement)>),
    /// A destination answers the request that it holds.
    Answer {
        run: usize,
        status: u16,
    },
    CreateCallback {
        lease: usize,
        name: &'static str,
        times_out: bool,
    },
    Call {
        callback: usize,
        body: String,
    },
    CancelCallback {
        callback: usize,
    },
    Repair {
        action: RepairAction,
        runs: Vec<usize>,
        ungroup: bool,
    },
    Edit(RouteId, Route),
    Backfill(RouteId),
}

#[derive(Debug, Clone)]
pub enum Settlement {
    Complete { result: String },
    Retry { error: String, at_once: bool },
    Fail { error: String },
    Release,
    Suspend { state: String },
}

#[derive(Debug, PartialEq)]
pub enum Reply {
    Done,
    Http(u16),
    Refused(Code),
    /// By route, and in each as they came.
    Leases(Vec<Leased>),
    Statuses(Vec<LeaseStatus>),
    Callback {
        number: usize,
        existed: bool,
    },
    Backfilled {
        added: u32,
        filtered: u32,
    },
    /// For each run, why not, or nothing.
    Repaired(Vec<String>),
}

#[derive(Debug, PartialEq)]
pub struct Leased {
    pub run: usize,
    pub attempt: u32,
    pub resume: Option<Resume>,
}

#[derive(Debug, PartialEq)]
pub struct Resume {
    pub state: String,
    /// By name, with the payload of the call or nothing.
    pub callbacks: Vec<(String, CallbackState, String)>,
}

#[derive(Debug, Clone)]
pub struct Delivery {
    pub trigger: usize,
    /// In a header.
    pub id: Option<String>,
    pub events: Vec<Event>,
}

#[derive(Debug, Clone)]
pub struct Event {
    /// Makes its bytes unlike any other's.
    pub serial: u64,
    pub id: Option<String>,
    pub key: Option<u32>,
    pub amount: Amount,
    pub wait: Wait,
    pub label: Option<u8>,
    pub padding_bytes: usize,
}

#[derive(Debug, Clone, Copy)]
pub enum Amount {
    Number(u32),
    /// A filter turns it down.
    Missing,
    /// A filter fails on it.
    List,
}

/// What an event asks of a computed delay.
#[derive(Debug, Clone, Copy)]
pub enum Wait {
    For(Hours),
    Missing,
    /// The delay fails on it.
    Garbled,
}

impl Step {
    pub fn sets_a_short_timer(&self) -> bool {
        match self {
            Self::Settle(all) => all.iter().any(|(_, how)| matches!(how, Settlement::Retry { at_once: true, .. })),
            Self::CreateCallback { times_out, .. } => *times_out,
            other => matches!(other, Self::Abandon { .. }),
        }
    }
}

impl Delivery {
    pub fn body(&self, shape: Shape) -> String {
        let events: Vec<_> = self.events.iter().map(Event::payload).collect();
        if shape == Shape::Whole { events.concat() } else { format!("{{\"items\": [{}]}}", events.join(" ,\n")) }
    }
}

impl Event {
    /// With spacing, an escape and a number that would not survive being parsed and written again.
    pub fn payload(&self) -> String {
        static NOISE: LazyLock<String> =
            LazyLock::new(|| Alphanumeric.sample_string(&mut StdRng::seed_from_u64(0), 1 << 17));
        let padding = &NOISE[usize::from(self.serial as u16)..][..self.padding_bytes];
        let fields = [
            Some(format!(r#""serial":{},  "price": 1.10, "note":"é\u00e9""#, self.serial)),
            self.id.as_ref().map(|id| format!(r#""id":"{id}""#)),
            self.key.map(|key| format!(r#""key":{key}"#)),
            self.label.map(|label| format!(r#""label":{label}"#)),
            match self.amount {
                Amount::Number(amount) => Some(format!(r#""amount":{amount}"#)),
                Amount::Missing => None,
                Amount::List => Some(r#""amount":[]"#.into()),
            },
            match self.wait {
                Wait::For(hours) => Some(format!(r#""wait":"{hours}h""#)),
                Wait::Missing => None,
                Wait::Garbled => Some(r#""wait":"soon""#.into()),
            },
            Some(format!(r#""padding":"{padding}""#)),
        ];
        format!("{{{}}}", Vec::from_iter(fields.into_iter().flatten()).join(","))
    }
}
