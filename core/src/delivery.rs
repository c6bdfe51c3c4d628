//! An accepted request, and what each of its runs keeps of it.

use std::time::Duration;

use bytes::Bytes;
use hookrun_proto::v1::{HttpRequest, OutputFormat, ParseMode};
use sha2::{Digest, Sha256};

/// A request that passed admission. It is stored whole or not at all.
#[derive(Debug, Clone, Default)]
pub struct Delivery {
    pub request: HttpRequest,
    /// As received, unless something in it was masked.
    pub body: Bytes,
    /// Set when one id covers the whole delivery.
    pub dedupe_key: Option<IdKey>,
    /// Set when a captured copy of it must not count.
    pub signature: Option<UsedSignature>,
    /// The secret that verified it.
    pub secret_serial: Option<u32>,
    /// Empty for an empty split, or when every item was skipped.
    pub events: Vec<NewEvent>,
    pub skipped: Skipped,
}

impl Delivery {
    pub fn traced(mut self, traceparent: Option<String>) -> Self {
        if let Some(traceparent) = traceparent {
            self.events.iter_mut().for_each(|event| event.summary.traceparent.clone_from(&traceparent));
        }
        self
    }

    /// For a request of `trigger send`. Its ids are kept apart, so that a test never stands in for a real event.
    pub fn mark_as_sent_test(&mut self) {
        let apart =
            |key: IdKey, shown: &str| IdKey::qualified(DedupeKey::of_parts([&b"test"[..], &key.dedupe.0]), shown);
        for NewEvent { summary, dedupe_key, .. } in &mut self.events {
            (summary.is_test, summary.was_sent) = (true, true);
            *dedupe_key = dedupe_key.map(|key| apart(key, &summary.delivery_id));
        }
        self.dedupe_key =
            self.dedupe_key.zip(self.events.first()).map(|(key, event)| apart(key, &event.summary.delivery_id));
    }
}

/// Until it lapses, a request that has this signature again is a duplicate.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct UsedSignature {
    /// A digest of the signed bytes, since a signature itself can be spelled in several ways.
    pub key: DedupeKey,
    pub signed_ms: u64,
    pub lapses_ms: u64,
    pub signs_body: bool,
}

/// What `onError: skip` dropped.
#[derive(Debug, Clone, Default)]
pub struct Skipped {
    pub count: u32,
    /// What was wrong with the first few.
    pub problems: Vec<String>,
}

/// A delivery, or one item of a split.
#[derive(Debug, Clone)]
pub struct NewEvent {
    pub summary: Summary,
    /// The payload, if it is one item of a split.
    pub item: Option<Bytes>,
    /// Set when each item of a split has its own id.
    pub dedupe_key: Option<IdKey>,
    /// Never empty.
    pub runs: Vec<Placement>,
}

/// A run that an event is to start.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Placement {
    /// The route's serial.
    pub route: u16,
    pub standing: Standing,
    /// A digest of its `orderBy` key.
    pub order_key: Option<DedupeKey>,
    pub delay: Option<Delay>,
    /// A digest of its `throttle.by` key. Runs without one share a limit.
    pub throttle_key: Option<DedupeKey>,
    /// Names its debounce or batch. Without one, it runs alone.
    pub group_key: Option<DedupeKey>,
}

impl Placement {
    /// One that nothing holds back.
    pub fn new(route: u16, standing: Standing) -> Self {
        Self { route, standing, order_key: None, delay: None, throttle_key: None, group_key: None }
    }

    pub fn is_timed(&self) -> bool {
        self.delay.is_some() || self.throttle_key.is_some() || self.group_key.is_some()
    }
}

/// How long a run waits before its first attempt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Delay {
    After(Duration),
    /// In Unix milliseconds.
    Until(u64),
}

/// What a run keeps of its route's settings as they were when it started. A stored format.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Style {
    #[prost(enumeration = "OutputFormat", tag = "1")]
    pub output: i32,
    #[prost(string, tag = "2")]
    pub workflow: String,
    #[prost(string, tag = "3")]
    pub route_key: String,
    /// Its output is an array, even of one.
    #[prost(bool, tag = "4")]
    pub is_batch: bool,
}

impl Style {
    /// The default output is left out, so that the usual style is empty and takes no room.
    pub fn new(output: OutputFormat, workflow: String, route_key: String) -> Self {
        let output = if output == OutputFormat::Payload { 0 } else { output.into() };
        Self { output, workflow, route_key, is_batch: false }
    }
}

/// The state in which a run is stored.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Standing {
    Queued,
    /// The filter turned it down, for this reason.
    Filtered(String),
    /// An expression ended in this error.
    Failed(String),
    /// A test that is not to be dispatched.
    Recorded,
}

/// The small facts about an event, which lists show. A stored format: never change a tag, nor use 4, 5 or 8.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Summary {
    #[prost(uint64, tag = "1")]
    pub received_ms: u64,
    #[prost(uint32, tag = "2")]
    pub body_size: u32,
    #[prost(string, tag = "3")]
    pub delivery_id: String,
    #[prost(string, tag = "6")]
    pub event_type: String,
    /// The item's place in its array, from 0, if the run is one item of a split.
    #[prost(uint32, optional, tag = "7")]
    pub item_index: Option<u32>,
    /// This and the next two are the settings that the payload is read under.
    #[prost(enumeration = "ParseMode", tag = "9")]
    pub parse: i32,
    #[prost(string, tag = "10")]
    pub payload_field: String,
    #[prost(string, tag = "24")]
    pub charsets_field: String,
    #[prost(bool, tag = "11")]
    pub is_test: bool,
    /// The id of the run that this one replays.
    #[prost(string, tag = "12")]
    pub replay_of: String,
    /// It is the outcome of the callback that `delivery_id` names.
    #[prost(bool, tag = "13")]
    pub of_callback: bool,
    /// The trace context of the request, if it was traced.
    #[prost(string, tag = "14")]
    pub traceparent: String,
    /// It is a test that came over HTTP, so it has a request id.
    #[prost(bool, tag = "15")]
    pub was_sent: bool,
    /// Credentials in its body were masked.
    #[prost(bool, tag = "16")]
    pub is_masked: bool,
    /// For a replay or a readmitted event, when its request first came, which says which of a group's events is the last.
    #[prost(uint64, tag = "17")]
    pub first_stored_us: u64,
    /// If it was readmitted or spooled, the request id that its sender got.
    #[prost(string, tag = "18")]
    pub refused_as: String,
    /// The steps that take its payload out of its envelope.
    #[prost(string, repeated, tag = "26")]
    pub unwrap: Vec<String>,
    /// Its body is its payload, byte for byte, so an output needs no second reading of it.
    #[prost(bool, tag = "27")]
    pub is_verbatim: bool,
}

/// What a run's output is made from. A stored format.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Content {
    #[prost(message, optional, tag = "1")]
    pub request: Option<HttpRequest>,
    /// Left empty when an item of a split is read for its output.
    #[prost(bytes = "bytes", tag = "2")]
    pub body: Bytes,
    #[prost(bytes = "bytes", optional, tag = "3")]
    pub item: Option<Bytes>,
}

/// A digest of a delivery id. 14 bytes is the most that fits Redis's 16-byte allocation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct DedupeKey(pub [u8; 14]);

impl DedupeKey {
    pub fn of(delivery_id: &[u8]) -> Self {
        Self::of_parts([delivery_id])
    }

    /// Of the parts one after another.
    pub fn of_parts(parts: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        let digest = parts.into_iter().fold(Sha256::new(), Digest::chain_update).finalize();
        Self(*digest.first_chunk().expect("a digest has 32 bytes"))
    }

    /// What finds a run by its id, where that id alone does not dedupe.
    pub fn alias_of(delivery_id: &str) -> Self {
        Self::of_parts(["\0alias\0", delivery_id])
    }
}

/// What is remembered of a delivery id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct IdKey {
    pub dedupe: DedupeKey,
    /// Set if `dedupe` is made of more than the id.
    pub alias: Option<DedupeKey>,
}

impl IdKey {
    pub fn plain(delivery_id: &[u8]) -> Self {
        Self { dedupe: DedupeKey::of(delivery_id), alias: None }
    }

    pub(crate) fn qualified(dedupe: DedupeKey, shown_id: &str) -> Self {
        Self { dedupe, alias: Some(DedupeKey::alias_of(shown_id)) }
    }
}
