//! The deliveries of a batch that are for one trigger, as `append.lua` takes them and answers for them.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use hookrun_core::{
    delivery::{DedupeKey, IdKey, Placement},
    readmission::Obstacle,
    reply::Refusal,
};
use redis::{Cmd, FromRedisValue};

use super::{
    append::{Append, Appended, Form, Repeats},
    plan::plan_of,
};
use crate::{
    Error, Result,
    format::{
        frame::{Framer, Packed},
        ids::{RunId, TriggerId, slice_at},
        keys::Scope,
        packing::{Value, table},
    },
    redis::link::With,
};

/// A larger frame is written by a plain command ahead of the script, since Lua hashes all that it is given.
const MAX_ARGUMENT_BYTES: usize = 4096;
/// About what a delivery takes beside its frame: its id, and its runs' places in their routes.
const BYTES_PER_EVENT: usize = 100;

pub(super) struct Portion<'a> {
    /// With their places in the batch.
    appends: Vec<(usize, &'a Append)>,
    /// In the order of their events.
    frames: Vec<FrameOf<'a>>,
    /// For each delivery, about what it takes.
    sizes: Vec<usize>,
}

enum FrameOf<'a> {
    Batch(Packed),
    Delivery(&'a Packed),
}

impl FrameOf<'_> {
    fn get(&self) -> &Packed {
        match self {
            Self::Batch(frame) => frame,
            Self::Delivery(frame) => frame,
        }
    }
}

/// The position before the first event; and for each delivery that is not stored whole its number, outcome, detail,
/// how many of its events repeat an id, and what the first of those repeats.
pub(super) struct PortionReply(u64, Vec<(usize, String, u64, u32, Vec<u8>)>);

impl PortionReply {
    /// `None` if the revision was stale.
    pub fn parse(reply: Option<&redis::Value>) -> Result<Option<Self>> {
        match reply.ok_or(Error::Damaged("outcome"))? {
            redis::Value::BulkString(error) => Err(Error::Script(String::from_utf8_lossy(error).into())),
            reply => Ok(Option::from_redis_value_ref(reply)?.map(|(base, exceptions)| Self(base, exceptions))),
        }
    }
}

impl<'a> Portion<'a> {
    pub fn new(appends: Vec<(usize, &'a Append)>) -> Self {
        let (mut framer, mut frames, mut loose_bytes) = (Framer::new(None), Vec::new(), 1);
        for (_, append) in &appends {
            match &append.form {
                Form::Loose(entry) => {
                    framer.push(entry);
                    loose_bytes += entry.size();
                }
                Form::Framed { frames: own, .. } => {
                    frames
                        .extend(framer.take().into_iter().map(FrameOf::Batch).chain(own.iter().map(FrameOf::Delivery)));
                }
            }
        }
        frames.extend(framer.take().into_iter().map(FrameOf::Batch));
        let held_loose: usize =
            frames.iter().filter(|it| matches!(it, FrameOf::Batch(_))).map(|it| it.get().held_bytes()).sum();
        let sizes = appends.iter().map(|(_, append)| {
            BYTES_PER_EVENT * append.events.len()
                + match &append.form {
                    Form::Loose(entry) => entry.size() * held_loose / loose_bytes,
                    Form::Framed { frames, attachments } => {
                        frames.iter().chain(attachments).map(Packed::held_bytes).sum()
                    }
                }
        });
        Self { sizes: sizes.collect(), appends, frames }
    }

    pub fn trigger(&self) -> TriggerId {
        self.appends[0].1.trigger
    }

    pub fn size(&self) -> usize {
        self.sizes.iter().sum()
    }

    fn deliveries(&self) -> impl Iterator<Item = &'a Append> + Clone {
        self.appends.iter().map(|(_, append)| *append)
    }

    fn attachments(&self) -> impl Iterator<Item = &Packed> {
        self.deliveries().flat_map(|append| match &append.form {
            Form::Loose(_) => &[][..],
            Form::Framed { attachments, .. } => attachments,
        })
    }

    fn staged(&self) -> impl Iterator<Item = &Packed> {
        self.frames.iter().map(FrameOf::get).filter(|frame| !is_inline(frame)).chain(self.attachments())
    }

    /// It has what was staged removed, should the script never run. Empty if nothing is staged.
    fn staging_timer(&self) -> Vec<u8> {
        let listed: Vec<u8> = self.staged().flat_map(|it| it.id.into_iter().chain([it.pieces as u8])).collect();
        if listed.is_empty() { listed } else { [format!("{}:staged:", self.trigger()).into_bytes(), listed].concat() }
    }

    pub fn staging(&self) -> Vec<Cmd> {
        let (scope, timer) = (Scope::Trigger(self.trigger()), self.staging_timer());
        let timer = (!timer.is_empty()).then(|| redis::cmd("ZADD").with((scope.key("due"), 0)).with(timer));
        let fields = self.staged().flat_map(Packed::fields);
        timer
            .into_iter()
            .chain(fields.map(|(field, bytes)| redis::cmd("HSET").with(scope.key("frames")).with(field).with(bytes)))
            .collect()
    }

    pub fn add_arguments(&self, call: Cmd) -> Cmd {
        let inline = self.frames.iter().map(FrameOf::get).filter(|frame| is_inline(frame));
        inline.fold(call.with(self.shape().pack()).with(self.particulars()), |call, frame| call.with(&frame.bytes))
    }

    /// What differs for every trigger, as `read_batch` takes it.
    fn particulars(&self) -> Vec<u8> {
        let events = self.deliveries().flat_map(|append| &append.events);
        let unusual = (1usize..).zip(self.deliveries()).filter_map(|(number, it)| Some((number.into(), unusual(it)?)));
        Value::pack_each([
            self.appends[0].1.revision.to_string().into(),
            self.size().into(),
            Value::list(self.sizes.iter().copied()),
            Value::list(events.map(|event| bytes(digest_of(&event.id)))),
            Value::list(self.frames.iter().map(|frame| describe(frame.get()))),
            Value::Table(unusual.collect()),
        ])
    }

    /// The rest, which is often the same for many.
    fn shape(&self) -> Value<'_> {
        let (first, events) = (self.appends[0].1, self.deliveries().flat_map(|append| &append.events));
        let (mut plans, mut numbers, mut last) = (Vec::new(), HashMap::new(), None);
        let fates = self
            .deliveries()
            .flat_map(|append| append.events.iter().map(|event| (&event.runs, append.first_stored_us)));
        let plan_numbers = Value::list(fates.map(|fate| {
            // Most events have the fate of the one before.
            last = last.filter(|(earlier, _)| *earlier == fate).or_else(|| {
                let number = numbers.entry(fate).or_insert_with(|| {
                    plans.push(fate);
                    plans.len()
                });
                Some((fate, *number))
            });
            last.map(|(_, number)| number)
        }));
        let runs = plans.iter().flat_map(|(runs, _)| *runs);
        let routes: BTreeSet<_> = runs.clone().map(|run| run.route).collect();
        let has_groups = runs.clone().any(|run| run.group_key.is_some());
        let mut ids: Vec<_> = events.clone().filter_map(|event| digest_of(&event.id)).map(|digest| digest.0).collect();
        ids.sort_unstable();
        let credentials = self.deliveries().filter(|it| it.readmitted.is_none());
        let credentials = credentials.flat_map(|it| [it.sender.map(|(url_serial, _)| url_serial), it.secret_serial]);
        let has_aliases = events.clone().any(|event| alias_of(&event.id).is_some());
        let others = self.deliveries().flat_map(|it| {
            [digest_of(&it.shared_id), alias_of(&it.shared_id), it.signature.as_ref().map(|it| &it.key)]
        });
        let marks: Vec<_> = self.deliveries().filter_map(|it| Some(it.readmitted?.id.mark().0.to_vec())).collect();
        let others =
            others.flatten().map(|digest| Value::from(&digest.0[..])).chain(marks.into_iter().map(Value::from));
        table! {
            from_sender: first.sender.is_some(),
            is_spooled: first.sender.is_some() && first.readmitted.is_some(),
            dedupe_ms: first.sender.map(|(_, dedupe_ms)| dedupe_ms),
            credentials: Value::list(credentials.flatten().collect::<BTreeSet<_>>()),
            step: first.step.as_deref(),
            staged: self.staging_timer(),
            attachments: Value::list(self.attachments().map(describe)),
            has_ids: !ids.is_empty(),
            repeats_itself: ids.windows(2).any(|pair| pair[0] == pair[1]),
            aliases: Value::list(events.clone().filter(|_| has_aliases).map(|event| bytes(alias_of(&event.id)))),
            payload_sizes: has_groups.then(|| Value::list(events.map(|event| event.payload_size))),
            other_digests: Value::list(others),
            routes: Value::list(routes),
            plans: Value::list(plans.into_iter().map(|(runs, first_us)| Value::list(runs.iter().map(|run| planned(run, first_us))))),
            plan_of: plan_numbers,
        }
    }

    pub fn read(&self, reply: Result<Option<PortionReply>>, results: &mut [Result<Appended>]) {
        let Ok(Some(PortionReply(base, exceptions))) = reply else {
            let result = reply.map(|_| Appended::Stale);
            return self.appends.iter().for_each(|(index, _)| results[*index] = result.clone());
        };
        let frames = self.frames.iter().map(FrameOf::get);
        let mut tags = frames.flat_map(|frame| std::iter::repeat_n(slice_at(&frame.id, 0), frame.event_count));
        let (mut exceptions, mut position) = (exceptions.into_iter().peekable(), base + 1);
        for (number, (index, append)) in (1..).zip(&self.appends) {
            let route = append.events.first().map_or(0, |event| event.runs[0].route);
            let run = |position, tag| RunId { position, trigger: append.trigger, route, tag };
            let first = tags.by_ref().take(append.events.len()).last().map(|tag| run(position, tag));
            let count = append.events.iter().map(|event| event.runs.len() as u32).sum();
            position += append.events.len() as u64;
            let Some((_, outcome, detail, repeat_count, repeated)) = exceptions.next_if(|it| it.0 == number) else {
                results[*index] = Ok(Appended::Stored { first, count, repeats: Repeats::default() });
                continue;
            };
            let repeated =
                repeated.split_first_chunk().map(|(at, tag)| run(f64::from_be_bytes(*at) as u64, slice_at(tag, 0)));
            let repeats = Repeats { count: repeat_count, run: repeated.filter(|run| run.position > 0) };
            results[*index] = match &outcome[..] {
                "stored" => Ok(Appended::Stored { first, count, repeats }),
                "duplicate" => Ok(Appended::Duplicate(repeats)),
                "too_old" => Ok(Appended::Doubtful(Obstacle::TooOld)),
                "unverified" => Ok(Appended::Doubtful(Obstacle::SignatureMayBeSpent)),
                "gone" => Ok(Appended::OriginalGone),
                refused => refusal(refused, detail).map(Appended::Refused),
            };
        }
    }
}

pub(crate) fn refusal(outcome: &str, detail: u64) -> Result<Refusal> {
    Ok(match outcome {
        "rate_limited" => Refusal::RateLimited { retry_after: Duration::from_millis(detail) },
        "queue_full" => Refusal::QueueFull { route: detail as u16 },
        "over_share" => Refusal::OverShare,
        "namespace_full" => Refusal::OverQuota,
        "full" => Refusal::StoreFull,
        _ => return Err(Error::Damaged("outcome")),
    })
}

fn is_inline(packed: &Packed) -> bool {
    packed.pieces == 0 && packed.bytes.len() <= MAX_ARGUMENT_BYTES
}

fn digest_of(id: &Option<IdKey>) -> Option<&DedupeKey> {
    id.as_ref().map(|id| &id.dedupe)
}

fn alias_of(id: &Option<IdKey>) -> Option<&DedupeKey> {
    id.as_ref()?.alias.as_ref()
}

fn bytes(digest: Option<&DedupeKey>) -> &[u8] {
    digest.map_or(&[], |digest| &digest.0)
}

fn describe(packed: &Packed) -> Value<'_> {
    table! {
        id: &packed.id[..],
        count: packed.event_count,
        size: packed.held_bytes(),
        pieces: packed.pieces,
        uses: Value::list(packed.uses.iter().map(|id| &id[..])),
        is_inline: is_inline(packed),
    }
}

/// `None` for a sender's single event with at most an id.
fn unusual(append: &Append) -> Option<Value<'_>> {
    (append.events.len() != 1 || append.signature.is_some() || append.first_stored_us.is_some()).then(|| {
        table! {
            count: append.events.len(),
            key: bytes(digest_of(&append.shared_id)),
            alias: bytes(alias_of(&append.shared_id)),
            signature: bytes(append.signature.as_ref().map(|it| &it.key)),
            lapses_ms: append.signature.map(|it| it.lapses_ms).max(append.readmitted.map(|it| it.lapses_ms)),
            readmitted: append.readmitted.map(|it| it.id.mark().0.to_vec()),
            kept_as: append.readmitted.map(|it| it.id.key.to_vec()),
            is_forced: append.readmitted.map(|it| it.is_forced),
            signed_ms: append.readmitted.and(append.signature).map(|it| it.signed_ms),
            signs_body: append.readmitted.and(append.signature).map(|it| it.signs_body),
            arrived_ms: append.readmitted.map(|it| it.arrived_us / 1000),
            replay_of: append.original.map(|it| Value::list([u64::from(it.run.route), it.run.position])),
            reuses: Value::list(append.reuses().map(Vec::from)),
        }
    })
}

fn planned(run: &Placement, first_stored_us: Option<u64>) -> Value<'_> {
    let (state, order_key, reason, timing) = plan_of(run, first_stored_us);
    table! { route: run.route, state: state, order_key: order_key, reason: reason, timing: timing }
}
