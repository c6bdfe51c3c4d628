//! A frame holds the events of one write, compressed together: what describes them, and then their payloads, so that
//! the one can be read without the other. It says nothing of what becomes of them.

use std::{mem, sync::OnceLock};

use bytes::Bytes;
use hookrun_core::delivery::{Content, Summary};
use hookrun_proto::v1::HttpRequest;
use prost::{Message, encoding};

use super::{
    ids::{joined, slice_at},
    records::{pack, pack_encoded, unpack_into},
};
use crate::{Error, Result};

/// Bounds the work of reading one event, and of one change to a span.
const MAX_EVENTS: usize = 128;
const FULL_BYTES: usize = 256 * 1024;
/// With Redis's own header, a piece fills a size that its allocator offers. No command on one is slow.
const PIECE_BYTES: usize = 1024 * 1024 - 16;

/// Names a frame or an attachment within its trigger. A frame's starts with the tag of its runs.
pub(crate) type FrameId = [u8; 8];

/// A stored format.
#[derive(Clone, Message)]
pub(crate) struct Event {
    #[prost(message, required, tag = "1")]
    pub summary: Summary,
    /// Not set for an item of a split, whose request is the frame's.
    #[prost(message, optional, tag = "2")]
    pub request: Option<HttpRequest>,
    #[prost(fixed64, tag = "3")]
    pub nonce: u64,
    /// Set for an item of a split.
    #[prost(uint32, optional, tag = "4")]
    pub item_size: Option<u32>,
    /// Set if the request's body is large, or was split.
    #[prost(message, optional, tag = "5")]
    pub body: Option<Attachment>,
    /// Set if the item is large.
    #[prost(message, optional, tag = "6")]
    pub item: Option<Attachment>,
    /// The routes that it started runs on as it arrived.
    #[prost(uint32, repeated, tag = "7")]
    pub routes: Vec<u32>,
    /// The digests of its delivery id, if that dedupes.
    #[prost(bytes = "bytes", tag = "8")]
    pub id: Bytes,
    /// That id is its whole split's.
    #[prost(bool, tag = "9")]
    pub shares_id: bool,
}

/// A packed `Content` that frames share, stored in pieces. A stored format.
#[derive(Clone, Copy, PartialEq, Message)]
pub(crate) struct Attachment {
    #[prost(fixed64, tag = "1")]
    number: u64,
    #[prost(uint32, tag = "2")]
    pub pieces: u32,
}

impl Attachment {
    pub fn new(id: FrameId, pieces: u32) -> Self {
        Self { number: u64::from_be_bytes(id), pieces }
    }

    pub fn of(content: &Content) -> (Self, Packed) {
        let (id, bytes) = (rand::random(), pack(content));
        let attachment = Self::new(id, bytes.len().div_ceil(PIECE_BYTES) as u32);
        (attachment, Packed { id, pieces: attachment.pieces, event_count: 0, uses: Vec::new(), bytes })
    }

    pub fn id(self) -> FrameId {
        self.number.to_be_bytes()
    }

    /// Of the hash of frames.
    pub fn fields(self) -> impl Iterator<Item = Vec<u8>> {
        (1..=self.pieces).map(move |number| [&self.id(), number.to_string().as_bytes()].concat())
    }
}

/// A frame or an attachment, ready to store.
pub(crate) struct Packed {
    pub id: FrameId,
    /// Zero for a frame.
    pub pieces: u32,
    pub event_count: usize,
    /// A frame's attachments.
    pub uses: Vec<FrameId>,
    pub bytes: Vec<u8>,
}

impl Packed {
    /// Of the hash of frames, with their values.
    pub fn fields(&self) -> Vec<(Vec<u8>, &[u8])> {
        match self.pieces {
            0 => vec![(self.id.into(), &self.bytes)],
            pieces => Attachment::new(self.id, pieces).fields().zip(self.bytes.chunks(PIECE_BYTES)).collect(),
        }
    }

    /// What Redis spends on it: its allocator has four sizes to each doubling.
    pub fn held_bytes(&self) -> usize {
        let allocated = |length: usize| length.next_multiple_of((length.next_power_of_two() / 8).max(16));
        self.bytes.chunks(PIECE_BYTES).map(|piece| 56 + allocated(piece.len() + 10)).sum()
    }
}

/// One of a frame's two halves. An event that has been cut out is empty.
#[derive(Clone, Message)]
struct Half {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    entries: Vec<Bytes>,
    #[prost(message, optional, tag = "2")]
    request: Option<HttpRequest>,
}

/// An event as a frame takes it.
#[derive(Default)]
pub(crate) struct Entry {
    event: Vec<u8>,
    /// Its body or its item, unless that is an attachment.
    payload: Bytes,
    uses: Vec<FrameId>,
}

impl Entry {
    pub fn new(event: &Event, payload: Bytes) -> Self {
        let uses = event.body.iter().chain(&event.item).map(|attachment| attachment.id()).collect();
        Self { event: event.encode_to_vec(), payload, uses }
    }

    pub fn size(&self) -> usize {
        self.event.len() + self.payload.len()
    }
}

/// Packs events into frames that have one tag.
pub(crate) struct Framer<'a> {
    next_id: FrameId,
    /// Of the splits' items among the events.
    request: Option<&'a HttpRequest>,
    open: Vec<&'a Entry>,
    open_bytes: usize,
    closed: Vec<Packed>,
}

impl<'a> Framer<'a> {
    pub fn new(request: Option<&'a HttpRequest>) -> Self {
        Self { next_id: rand::random(), request, open: Vec::new(), open_bytes: 0, closed: Vec::new() }
    }

    /// A frame's events have the same attachments, so that none outlasts its own.
    pub fn push(&mut self, entry: &'a Entry) {
        let is_full = self.open.len() == MAX_EVENTS || self.open_bytes >= FULL_BYTES;
        if is_full || self.open.last().is_some_and(|last| last.uses != entry.uses) {
            self.close();
        }
        self.open_bytes += entry.size();
        self.open.push(entry);
    }

    /// The frames so far.
    pub fn take(&mut self) -> Vec<Packed> {
        self.close();
        mem::take(&mut self.closed)
    }

    fn close(&mut self) {
        let (entries, id) = (mem::take(&mut self.open), self.next_id);
        let Some(first) = entries.first() else { return };
        let halves = entries.iter().map(|entry| (&entry.event[..], &entry.payload[..]));
        let bytes = pack_halves(halves, self.request, mem::take(&mut self.open_bytes));
        self.closed.push(Packed { id, pieces: 0, event_count: entries.len(), uses: first.uses.clone(), bytes });
        self.next_id = joined(&[&id[..4], &u32::from_be_bytes(slice_at(&id, 4)).wrapping_add(1).to_be_bytes()]);
    }
}

/// The length of the first half, and then both. `size` is about what they hold.
fn pack_halves<'e>(
    entries: impl Iterator<Item = (&'e [u8], &'e [u8])> + Clone,
    request: Option<&HttpRequest>,
    size: usize,
) -> Vec<u8> {
    let (mut packed, mut encoded) = (vec![0; 4], Vec::with_capacity(size + 1024));
    let add = |bytes: &[u8], encoded: &mut Vec<u8>| {
        encoding::encode_key(1, encoding::WireType::LengthDelimited, encoded);
        encoding::encode_varint(bytes.len() as u64, encoded);
        encoded.extend_from_slice(bytes);
    };
    entries.clone().for_each(|(event, _)| add(event, &mut encoded));
    request.into_iter().for_each(|request| encoding::message::encode(2, request, &mut encoded));
    pack_encoded(&encoded, &mut packed);
    let length = packed.len() as u32 - 4;
    packed[..4].copy_from_slice(&length.to_le_bytes());
    encoded.clear();
    entries.for_each(|(_, payload)| add(payload, &mut encoded));
    pack_encoded(&encoded, &mut packed);
    packed
}

/// A frame that has been read.
pub(crate) struct Frame {
    events: Half,
    packed_payloads: Bytes,
    payloads: OnceLock<Result<Half>>,
}

impl Frame {
    pub fn open(mut bytes: Bytes) -> Result<Self> {
        let length = bytes.first_chunk().map(|length| 4 + u32::from_le_bytes(*length) as usize);
        let packed_events = bytes.split_to(length.filter(|length| *length < bytes.len()).ok_or(Error::Damaged("run"))?);
        let mut events = Half::default();
        unpack_into(&mut events, &packed_events[4..])?;
        Ok(Self { events, packed_payloads: bytes, payloads: OnceLock::new() })
    }

    /// About the memory that it takes once its payloads have been read.
    pub fn weight(&self) -> usize {
        let payloads = self.packed_payloads.get(1..).and_then(|block| lz4_flex::block::uncompressed_size(block).ok());
        self.events.encoded_len() + self.packed_payloads.len() + payloads.map_or(0, |(size, _)| size) + 1024
    }

    /// With its request. `None` if it has been cut out.
    pub fn event(&self, index: usize) -> Result<Option<Event>> {
        let encoded = self.events.entries.get(index).ok_or(Error::Damaged("run"))?;
        if encoded.is_empty() {
            return Ok(None);
        }
        let mut event = Event::decode(encoded.clone()).map_err(|_| Error::Damaged("run"))?;
        event.request = event.request.or_else(|| self.events.request.clone());
        Ok(Some(event))
    }

    /// An event as it is encoded, for a look that is quicker than decoding it.
    pub fn head(&self, index: usize) -> Option<&[u8]> {
        self.events.entries.get(index).map(|head| &head[..])
    }

    pub fn payload(&self, index: usize) -> Result<&Bytes> {
        self.payloads()?.get(index).ok_or(Error::Damaged("run"))
    }

    fn payloads(&self) -> Result<&[Bytes]> {
        let read = || {
            let mut payloads = Half::default();
            unpack_into(&mut payloads, &self.packed_payloads).map(|()| payloads)
        };
        self.payloads.get_or_init(read).as_ref().map(|half| &half.entries[..]).map_err(Error::clone)
    }

    /// The same frame, with only the events that still have users.
    pub fn without_unused(&self, id: FrameId, users: &[u32]) -> Result<Packed> {
        let entries = self.events.entries.iter().zip(self.payloads()?).zip(users);
        let kept = entries
            .map(|((event, payload), users)| if *users > 0 { (&event[..], &payload[..]) } else { Default::default() });
        let event_count = users.iter().filter(|users| **users > 0).count();
        Ok(Packed {
            id,
            pieces: 0,
            event_count,
            uses: Vec::new(),
            bytes: pack_halves(kept, self.events.request.as_ref(), 0),
        })
    }
}

/// A frame without its own compression, as a pack has it. A stored format.
#[derive(Clone, Message)]
pub(crate) struct LooseFrame {
    #[prost(fixed64, tag = "1")]
    number: u64,
    /// Of its first event that had a run when it was packed.
    #[prost(uint64, tag = "2")]
    pub first_position: u64,
    #[prost(message, required, tag = "3")]
    events: Half,
    #[prost(message, required, tag = "4")]
    payloads: Half,
    /// In their place, what Redis had if that could not be read.
    #[prost(bytes = "bytes", optional, tag = "5")]
    damaged: Option<Bytes>,
}

/// The fields of an `Event` that lead to it, or from it to other bytes. Reading only these is much quicker.
#[derive(Message)]
pub(crate) struct EventLinks {
    #[prost(message, optional, tag = "5")]
    body: Option<Attachment>,
    #[prost(message, optional, tag = "6")]
    item: Option<Attachment>,
    #[prost(bytes = "bytes", tag = "8")]
    pub id: Bytes,
}

impl EventLinks {
    pub fn attachments(&self) -> impl Iterator<Item = Attachment> + use<> {
        self.body.into_iter().chain(self.item)
    }
}

impl LooseFrame {
    pub fn of(id: FrameId, first_position: u64, packed: Bytes) -> Self {
        let halves = Frame::open(packed.clone()).ok().and_then(|frame| {
            let payloads = Half { entries: frame.payloads().ok()?.into(), request: None };
            Some((frame.events, payloads))
        });
        let damaged = halves.is_none().then_some(packed);
        let (events, payloads) = halves.unwrap_or_default();
        Self { number: u64::from_be_bytes(id), first_position, events, payloads, damaged }
    }

    pub fn id(&self) -> FrameId {
        self.number.to_be_bytes()
    }

    pub fn event_count(&self) -> usize {
        self.events.entries.len()
    }

    /// Cuts out the events that `is_kept` does not name by their places. Says whether there were any.
    pub fn keep_only(&mut self, is_kept: impl Fn(usize) -> bool) -> bool {
        let entries = self.events.entries.iter_mut().zip(&mut self.payloads.entries).enumerate();
        let cut = entries.filter(|(index, (event, _))| !event.is_empty() && !is_kept(*index));
        cut.map(|(_, (event, payload))| (event.clear(), payload.clear())).count() > 0
    }

    /// For each event, in order.
    pub fn links(&self) -> impl Iterator<Item = EventLinks> {
        self.events.entries.iter().map(|event| EventLinks::decode(event.clone()).unwrap_or_default())
    }

    pub fn into_frame(self) -> Result<Frame> {
        match self.damaged {
            Some(_) => Err(Error::Damaged("run")),
            None => {
                Ok(Frame { events: self.events, packed_payloads: Bytes::new(), payloads: Ok(self.payloads).into() })
            }
        }
    }
}
