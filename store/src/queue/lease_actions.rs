//! What can be done with a lease, and what comes of it.

use std::time::Duration;

use bytes::Bytes;
use hookrun_core::{abridge::abridge, time::millis};
use hookrun_proto::v1::HttpReply;
use prost::Message;
use redis::Cmd;

use crate::{
    format::{ids::RunId, packing::or_blank, records::MAX_ERROR_BYTES},
    redis::link::With,
};

/// A shared result is a text of its span, so it is read with every list.
const MAX_SHARED_RESULT_BYTES: usize = 256;

#[derive(Debug, Clone)]
pub enum LeaseAction {
    Extend,
    Complete {
        result: Bytes,
        reply: Option<HttpReply>,
    },
    /// Completes it with what a destination answered.
    Delivered {
        answer: String,
        reply: Option<HttpReply>,
    },
    Retry {
        error: String,
        delay: Option<Duration>,
        min_delay: Option<Duration>,
        trouble: Option<Trouble>,
    },
    Fail {
        error: String,
    },
    /// Fails one event of its batch. If that is its own, the lease ends, and the others are queued again under a new head.
    FailMember {
        member: RunId,
        error: String,
    },
    Release,
    Suspend {
        state: Bytes,
    },
}

/// What a failed attempt shows of the endpoint that all of its route's runs go to. See `health.lua`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trouble {
    Down,
    /// It asks for fewer requests, from `min_delay` on. The attempt does not count.
    Busy,
    Gone,
}

impl LeaseAction {
    /// It can be done to a range of runs at once, since it leaves none of them anything of its own.
    pub(super) fn is_shared_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Extend, Self::Extend) | (Self::Release, Self::Release) => true,
            (Self::Complete { result, reply: None }, Self::Complete { result: other, reply: None }) => {
                result == other && result.len() <= MAX_SHARED_RESULT_BYTES && str::from_utf8(result).is_ok()
            }
            (Self::Delivered { answer, reply: None }, Self::Delivered { answer: other, reply: None }) => {
                answer == other
            }
            (Self::Fail { error }, Self::Fail { error: other }) => error == other,
            _ => false,
        }
    }

    /// Its name in `update_leases.lua`, its text and its detail.
    pub(super) fn add_arguments(&self, call: Cmd) -> Cmd {
        let encoded = |reply: &Option<HttpReply>| reply.as_ref().map(Message::encode_to_vec).unwrap_or_default();
        let kept = |text: &str| abridge(text, MAX_ERROR_BYTES);
        match self {
            Self::Extend | Self::Release => call.with((self.name(), "", "")),
            Self::Complete { result, reply } => call.with("complete").with(&result[..]).with(encoded(reply)),
            Self::Delivered { answer, reply } => call.with(("deliver", kept(answer))).with(encoded(reply)),
            Self::Retry { error, delay, min_delay, trouble } => {
                let [delay, min_delay] = [delay, min_delay].map(|delay| or_blank(delay.map(millis)));
                let trouble = match trouble {
                    Some(Trouble::Down) => "down",
                    Some(Trouble::Busy) => "busy",
                    Some(Trouble::Gone) => "gone",
                    None => "",
                };
                call.with(("retry", kept(error), format!("{delay} {min_delay} {trouble}")))
            }
            Self::Fail { error } => call.with(("fail", kept(error), "")),
            Self::FailMember { member, error } => call.with(("fail_event", kept(error), member.position)),
            Self::Suspend { state } => call.with("suspend").with(&state[..]).with(""),
        }
    }

    /// As metrics and traces show it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Extend => "extend",
            Self::Complete { .. } | Self::Delivered { .. } => "complete",
            Self::Retry { .. } => "retry",
            Self::Fail { .. } | Self::FailMember { .. } => "fail",
            Self::Release => "release",
            Self::Suspend { .. } => "suspend",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LeaseOutcome {
    /// With the new end of an extended lease, or zero.
    Done {
        expires_ms: u64,
    },
    Stale,
    Cancelled,
    Suspended,
    NothingToWaitFor,
    /// The namespace has no room for the state.
    OverQuota,
    /// It is done, and the route's endpoint has now said for several runs in a row that it is gone.
    RouteGone,
}

impl LeaseOutcome {
    pub(super) fn of(status: &str, expires_ms: u64) -> Self {
        match status {
            "ok" => Self::Done { expires_ms },
            "cancelled" => Self::Cancelled,
            "suspended" => Self::Suspended,
            "nothing_to_wait_for" => Self::NothingToWaitFor,
            "namespace_full" => Self::OverQuota,
            "route_gone" => Self::RouteGone,
            _ => Self::Stale,
        }
    }
}
