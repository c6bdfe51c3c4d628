//! Stores deliveries, many with one write.

use std::collections::HashMap;

use bytes::Bytes;
use hookrun_core::{
    delivery::{Content, DedupeKey, Delivery, IdKey, NewEvent, Placement, UsedSignature},
    readmission::{Leniency, Obstacle},
    reply::Refusal,
    rules::Rules,
    time::{days, millis},
    units::MIB,
};
use hookrun_proto::v1::HttpRequest;

use super::portion::{Portion, PortionReply};
use crate::{
    Result, Store,
    catalog::triggers::Revision,
    format::{
        frame::{Attachment, Entry, Event, FrameId, Framer, Packed},
        ids::{Nonce, Partition, RefusalId, RunId, TriggerId},
        keys::Scope,
        records::MAX_INLINE_BYTES,
    },
    redis::{
        link::{Link, With},
        script,
    },
};

/// Bounds the work of one script call.
const TRIGGERS_PER_CALL: usize = 64;
/// Where a larger write may be refused, that is asked first, so that its bytes take no room that others need.
const BYTES_WORTH_ASKING: u64 = MIB as u64;

/// Who asks for a delivery to be stored. Only senders count against the trigger's limits.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Sender {
        url_serial: u32,
        rules: &'a Rules,
    },
    Test,
    Replay(Original),
    Readmit(Readmitted),
    /// A sender's that has waited in a spool, where it met the rate limit. It is deduped as a readmitted one is.
    Spool(Readmitted, &'a Rules),
}

/// A kept refusal that has passed.
#[derive(Clone, Copy)]
pub struct Readmitted {
    pub(super) id: RefusalId,
    pub(super) arrived_us: u64,
    /// Until then it is a duplicate, which outlasts the keeping of it and of any copy.
    pub(super) lapses_ms: u64,
    pub(super) is_forced: bool,
}

impl Readmitted {
    pub fn new(id: RefusalId, arrived_us: u64, rules: &Rules, leniency: Leniency, now_ms: u64) -> Self {
        let kept_for = rules.keeping.map(|keeping| keeping.age).unwrap_or_default();
        Self { id, arrived_us, lapses_ms: now_ms + millis(kept_for.max(days(1))), is_forced: leniency.too_old }
    }
}

/// A run that is replayed, and the attachments that its replay shares.
#[derive(Clone, Copy)]
pub struct Original {
    pub(crate) run: RunId,
    pub(crate) first_stored_us: u64,
    pub(crate) body: Option<Attachment>,
    pub(crate) item: Option<Attachment>,
}

/// A delivery in its stored form. Making a large one compresses it, which is work for the request's own task.
pub struct Append {
    pub(super) trigger: TriggerId,
    pub(super) revision: Revision,
    /// For a sender's: the serial of its URL, and the dedupe window or zero.
    pub(super) sender: Option<(u32, u64)>,
    pub(super) secret_serial: Option<u32>,
    /// Set if one id covers several events.
    pub(super) shared_id: Option<IdKey>,
    pub(super) signature: Option<UsedSignature>,
    pub(super) original: Option<Original>,
    pub(super) readmitted: Option<Readmitted>,
    pub(super) first_stored_us: Option<u64>,
    pub(super) events: Vec<Planned>,
    /// On the first of a batch that is a step of an operation, as `marks.lua` takes it.
    pub(crate) step: Option<Vec<u8>>,
    pub(super) form: Form,
}

/// What the script is told of an event.
pub(super) struct Planned {
    pub id: Option<IdKey>,
    pub runs: Vec<Placement>,
    pub payload_size: u32,
}

pub(super) enum Form {
    /// Its one event joins the frame of its batch.
    Loose(Entry),
    Framed {
        frames: Vec<Packed>,
        attachments: Vec<Packed>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Appended {
    /// `first` is a run of its first event, or `None` if it has no events. `count` is of runs.
    Stored {
        first: Option<RunId>,
        count: u32,
        repeats: Repeats,
    },
    Duplicate(Repeats),
    /// A limit turned it away.
    Refused(Refusal),
    /// It is readmitted, and its twin may have run and been forgotten. Nothing was stored.
    Doubtful(Obstacle),
    /// The trigger is no longer at the revision under which the request was judged. Nothing was stored.
    Stale,
    /// The run that it replays has been removed.
    OriginalGone,
}

/// The events of a delivery whose ids were seen before.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Repeats {
    pub count: u32,
    /// A run that one of those ids started. `None` if they only repeat one another.
    pub run: Option<RunId>,
}

impl Append {
    pub fn new(trigger: TriggerId, revision: Revision, origin: Origin, nonce: Nonce, delivery: Delivery) -> Self {
        let Delivery { request, body, dedupe_key, mut signature, secret_serial, mut events, .. } = delivery;
        let (mut sender, mut original, mut readmitted) = (None, None, None);
        match origin {
            Origin::Sender { url_serial, rules } => sender = Some((url_serial, rules.dedupe_window.map_or(0, millis))),
            Origin::Test => {}
            Origin::Replay(given) => original = Some(given),
            Origin::Readmit(given) => readmitted = Some(given),
            Origin::Spool(given, rules) => {
                (sender, readmitted) = (Some((0, rules.dedupe_window.map_or(0, millis))), Some(given));
                // It passed the same tolerance as its twin, so that is remembered until this one lapses.
                signature = signature.map(|it| UsedSignature { signed_ms: it.lapses_ms, ..it });
            }
        }
        let first_stored_us = original.map(|it| it.first_stored_us).or(readmitted.map(|it| it.arrived_us));
        // A secret's last use tells whether its sender still has it.
        let secret_serial = secret_serial.filter(|_| readmitted.is_none());
        let shared_id = match &mut events[..] {
            [only] => {
                only.dedupe_key = only.dedupe_key.or(dedupe_key);
                None
            }
            _ => dedupe_key,
        };
        let (form, events) = Form::of(request, body, events, Marks { nonce, shared_id, original, first_stored_us });
        Self {
            trigger,
            revision,
            sender,
            secret_serial,
            shared_id,
            signature,
            original,
            readmitted,
            first_stored_us,
            events,
            step: None,
            form,
        }
    }

    /// About how much work it is for Redis, in bytes.
    pub fn weight(&self) -> usize {
        const PER_EVENT: usize = 2048;
        self.size() + PER_EVENT * self.events.len().max(1)
    }

    fn size(&self) -> usize {
        match &self.form {
            Form::Loose(entry) => entry.size(),
            Form::Framed { frames, attachments } => frames.iter().chain(attachments).map(|it| it.bytes.len()).sum(),
        }
    }

    /// The attachments that are stored already.
    pub(super) fn reuses(&self) -> impl Iterator<Item = FrameId> {
        self.original.into_iter().flat_map(|it| [it.body, it.item]).flatten().map(Attachment::id)
    }
}

/// What every event of a delivery is stored with.
#[derive(Clone, Copy)]
struct Marks {
    nonce: Nonce,
    shared_id: Option<IdKey>,
    original: Option<Original>,
    first_stored_us: Option<u64>,
}

impl Marks {
    /// What is stored of it, what the script is told, and its item.
    fn split(self, new: NewEvent) -> (Event, Planned, Option<Bytes>) {
        let NewEvent { mut summary, item, dedupe_key, mut runs } = new;
        // A test must neither displace a real event nor travel with it.
        for key in runs.iter_mut().filter(|_| summary.is_test).filter_map(|run| run.group_key.as_mut()) {
            *key = DedupeKey::of_parts([&b"test"[..], &key.0]);
        }
        let ids = dedupe_key.or(self.shared_id).into_iter().flat_map(|id| [Some(id.dedupe), id.alias]).flatten();
        let item_size = item.as_ref().map(|item| item.len() as u32);
        let payload_size = item_size.unwrap_or(summary.body_size);
        summary.first_stored_us = self.first_stored_us.unwrap_or(0);
        let event = Event {
            summary,
            nonce: u64::from_be_bytes(self.nonce.0),
            item_size,
            body: self.original.and_then(|original| original.body),
            item: self.original.and_then(|original| original.item),
            routes: runs.iter().map(|run| run.route.into()).collect(),
            id: ids.flat_map(|digest| digest.0).collect(),
            shares_id: self.shared_id.is_some(),
            request: None,
        };
        (event, Planned { id: dedupe_key, runs, payload_size }, item)
    }
}

impl Form {
    fn of(request: HttpRequest, body: Bytes, mut events: Vec<NewEvent>, marks: Marks) -> (Self, Vec<Planned>) {
        let shared_body = marks.original.and_then(|original| original.body);
        let is_loose = events.len() == 1 && shared_body.is_none() && body.len() <= MAX_INLINE_BYTES;
        if let Some(only) = events.pop_if(|only| is_loose && only.item.is_none()) {
            let (event, planned, _) = marks.split(only);
            return (Self::Loose(Entry::new(&Event { request: Some(request), ..event }, body)), vec![planned]);
        }

        let mut attachments = Vec::new();
        let mut attach = |content: Content| {
            let (attachment, packed) = Attachment::of(&content);
            attachments.push(packed);
            attachment
        };
        let body = shared_body.or_else(|| (!events.is_empty()).then(|| attach(Content { body, ..Content::default() })));
        let entries = events.into_iter().map(|new| {
            let (mut event, planned, item) = marks.split(new);
            let mut item = item.filter(|_| event.item.is_none());
            if let Some(large) = item.take_if(|item| item.len() > MAX_INLINE_BYTES) {
                event.item = Some(attach(Content { item: Some(large), ..Content::default() }));
            }
            (Entry::new(&Event { body, ..event }, item.unwrap_or_default()), planned)
        });
        let (entries, planned): (Vec<_>, _) = entries.unzip();
        let mut framer = Framer::new(Some(&request));
        entries.iter().for_each(|entry| framer.push(entry));
        (Self::Framed { frames: framer.take(), attachments }, planned)
    }
}

/// Writes to one partition, on a connection of its own.
pub struct Appender {
    store: Store,
    partition: Partition,
    link: Link,
    /// Two large writes at once would count on the same room, and hold more than is there until one is refused.
    large_write: tokio::sync::Mutex<()>,
}

impl Appender {
    /// With one fsync for all. The results are in the order of `batch`.
    pub async fn append(&self, batch: &[Append]) -> Result<Vec<Result<Appended>>> {
        let mut _turn = None;
        if batch.iter().any(|append| append.size() as u64 > BYTES_WORTH_ASKING) {
            _turn = Some(self.large_write.lock().await);
            self.store.forget_memory(self.partition);
        }
        self.store.append_on(&self.link, self.partition, batch).await
    }
}

impl Store {
    pub fn appender(&self, partition: Partition) -> Appender {
        Appender { store: self.clone(), partition, link: Link::new(&self.0.server), large_write: Default::default() }
    }

    /// For what is too rare to need an `Appender`. All of `batch` is for this trigger.
    pub async fn append(&self, trigger: TriggerId, batch: &[Append]) -> Result<Vec<Result<Appended>>> {
        self.append_on(&self.0.writes, trigger.partition(), batch).await
    }

    /// Stores all of the batch, or if any result is other than `Stored`, none of it.
    pub async fn append_whole(&self, trigger: TriggerId, mut batch: Vec<Append>) -> Result<Vec<Result<Appended>>> {
        batch[0].step = Some(Vec::new());
        self.append(trigger, &batch).await
    }

    /// What `append` would return if there were room, for a batch of one revision and origin. It stores nothing.
    pub async fn try_append(&self, trigger: TriggerId, batch: &[Append]) -> Result<Vec<Result<Appended>>> {
        let mut results = vec![Ok(Appended::Stale); batch.len()];
        if !batch.is_empty() {
            let trial = [Portion::new(batch.iter().enumerate().collect())];
            send(&self.0.writes, trigger.partition(), &trial, [u32::MAX.into(); 3], true, &mut results).await?;
        }
        Ok(results)
    }

    async fn append_on(&self, link: &Link, partition: Partition, batch: &[Append]) -> Result<Vec<Result<Appended>>> {
        let (mut memory, size) =
            (self.memory(partition).await?, batch.iter().map(Append::weight).sum::<usize>() as u64);
        while memory.refusals_in_way_of(size) > 0 {
            let has_more = Box::pin(self.shed_refusals(partition, |memory| memory.refusals_in_way_of(size))).await?;
            memory = self.memory(partition).await?;
            if !has_more {
                break;
            }
        }
        let terms = [memory.room(), memory.free(), memory.share()];
        let is_doubtful = |append: &Append| append.size() as u64 > BYTES_WORTH_ASKING.max(memory.free());
        let (mut results, mut alike) = (vec![Ok(Appended::Stale); batch.len()], HashMap::<_, Vec<_>>::new());
        for (index, append) in batch.iter().enumerate() {
            if is_doubtful(append) {
                let trial = [Portion::new(vec![(index, append)])];
                Box::pin(send(link, partition, &trial, terms, true, &mut results)).await?;
                if matches!(results[index], Ok(Appended::Refused(_)) | Err(_)) {
                    if batch[0].step.is_some() {
                        return Ok(results);
                    }
                    continue;
                }
            }
            alike.entry((append.trigger, append.revision, append.sender.is_some())).or_default().push((index, append));
        }
        let portions: Vec<_> = alike.into_values().map(Portion::new).collect();
        // Ahead of the write, so that the next batch does not count on the same room.
        self.note_stored(partition, portions.iter().map(Portion::size).sum());
        self.renew_memory_early(partition);
        send(link, partition, &portions, terms, false, &mut results).await?;
        if results.iter().any(|result| matches!(result, Ok(Appended::Refused(_)))) {
            self.note_unstored(partition);
        }
        Ok(results)
    }
}

async fn send(
    link: &Link,
    partition: Partition,
    portions: &[Portion<'_>],
    memory: [u64; 3],
    is_trial: bool,
    results: &mut [Result<Appended>],
) -> Result<()> {
    let mut commands: Vec<_> = portions.iter().filter(|_| !is_trial).flat_map(Portion::staging).collect();
    let staging_count = commands.len();
    commands.extend(portions.chunks(TRIGGERS_PER_CALL).map(|group| {
        let triggers: Vec<_> = group.iter().map(Portion::trigger).collect();
        let call = script::APPEND.call_with_more(Scope::Trigger(triggers[0]), &triggers[1..]);
        group.iter().fold(call.with(&memory).with(is_trial), |call, portion| portion.add_arguments(call))
    }));
    let mut replies = link.write_all(Scope::Partition(partition), commands).await?;
    // The script finds out whether they worked.
    (0..staging_count).for_each(|_| drop(replies.take::<()>()));
    for group in portions.chunks(TRIGGERS_PER_CALL) {
        let reply = replies.take::<Vec<redis::Value>>();
        for (number, portion) in group.iter().enumerate() {
            portion
                .read(reply.as_ref().map_err(Clone::clone).and_then(|it| PortionReply::parse(it.get(number))), results);
        }
    }
    Ok(())
}
