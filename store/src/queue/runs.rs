//! Reads runs: their spans from a script, and then their events.

use std::{collections::HashMap, ops::RangeInclusive, sync::Arc};

use bytes::Bytes;
use hookrun_core::{
    delivery::{Content, DedupeKey, Style, Summary},
    keyword::Keyword,
    names::TriggerName,
    routes::RouteSerial,
    time::timestamp,
};
use hookrun_proto::v1::{FailedAttempt, RouteHold, RunState, WaitReason};
use prost::Message;

use super::{
    callbacks::{Callback, CallbackRow},
    shelves::{Shelf, ShelfRow},
};
use crate::{
    Error, Result, Store,
    catalog::triggers::Revision,
    format::{
        frame::{Event, Frame, FrameId},
        ids::{CallbackId, Nonce, RunId, TriggerId, slice_at},
        keys::Scope,
        tokens::RequestPlace,
    },
    log::{append::Original, plan::stored_order_key},
    redis::{fields::Fields, link::With, script},
};

/// No reply starts with this, since each starts with its status.
const SHARED_RESULT: char = '\0';

/// What `row_of` in `rows.lua` returns.
pub(crate) type Row = Vec<u8>;

/// What `read_runs.lua` returns.
type RunsReply = Option<(String, String, Vec<(Option<Row>, Vec<u8>, Option<ShelfRow>)>)>;

/// Each may have a hundred errors.
const RUNS_PER_READ: usize = 32;

/// Runs of one route, one after another, to which the same has happened.
#[derive(Debug)]
pub struct Span {
    pub trigger: TriggerName,
    /// Empty for events that no route takes.
    pub route: String,
    pub queue: String,
    pub style: Style,
    pub state: RunState,
    pub attempt: u32,
    /// Zero if they have not changed since they arrived.
    pub changed_ms: u64,
    /// Of their latest attempt, or zero.
    pub started_ms: u64,
    /// The end of their lease, backoff or wait, or zero.
    pub due_ms: u64,
    pub wait: WaitReason,
    /// Their route's, whatever their state.
    pub hold: RouteHold,
    /// The run that holds their order key, while they wait for it.
    pub blocked_by: Option<RunId>,
    /// A digest, or empty.
    pub(crate) order_key: Vec<u8>,
    /// A destination's reply, or `SHARED_RESULT` and the result of each.
    pub(super) answer: String,
    /// For grouped runs, their group's head.
    pub grouped_into: Option<RunId>,
    /// For a group's head, how many events it has; or zero.
    pub group_size: u32,
    /// Only from a lease, and only if the route has a destination or a transform: the trigger's.
    pub revision: Option<Revision>,
    /// In a list or a lease, only the latest.
    pub failures: Vec<FailedAttempt>,
    /// From `get_run`, all of them. From a lease, those that the run resumes with.
    pub callbacks: Vec<Callback>,
    /// Not in a list or a lease.
    pub replays: Vec<RunId>,
    pub(super) first: RunId,
    pub(crate) count: u32,
    /// Where their events are: a tag, and then a frame's id, which may start with that tag, or a callback's key.
    pub(crate) source: Vec<u8>,
    pub(super) index: u32,
    /// The first position of their delivery, if that has several events; or zero.
    pub(crate) split: u64,
    /// If they were read from one.
    pub(crate) shelf: Option<Box<Shelf>>,
    /// For the one run that stands for a shelf that cannot be read.
    pub(crate) damage: Option<Error>,
}

/// A run whose event has yet to be read.
#[derive(Clone)]
pub(crate) struct FoundRun {
    pub id: RunId,
    pub span: Arc<Span>,
}

impl Span {
    pub(crate) fn runs_in(trigger_id: TriggerId, trigger: &TriggerName, rows: Vec<Row>) -> Result<Vec<FoundRun>> {
        Self::runs_at(trigger_id, trigger, None, rows)
    }

    pub(super) fn runs_at(
        trigger_id: TriggerId,
        trigger: &TriggerName,
        revision: Option<Revision>,
        rows: Vec<Row>,
    ) -> Result<Vec<FoundRun>> {
        let mut runs = Vec::new();
        for row in rows {
            runs.extend(Self { revision, ..Self::from_row(trigger_id, trigger, row)? }.into_runs(0..=u64::MAX));
        }
        Ok(runs)
    }

    /// Those at these positions.
    pub(crate) fn into_runs(self, positions: RangeInclusive<u64>) -> impl DoubleEndedIterator<Item = FoundRun> {
        let (first, last) = (self.first, self.first.position + u64::from(self.count) - 1);
        let (positions, span) = (first.position.max(*positions.start())..=last.min(*positions.end()), Arc::new(self));
        positions.map(move |position| FoundRun { id: RunId { position, ..first }, span: span.clone() })
    }

    pub(crate) fn from_row(trigger: TriggerId, name: &TriggerName, row: Row) -> Result<Self> {
        let mut row = Fields(&row);
        let (serial, position, source): (RouteSerial, u64, Vec<u8>) = (row.take()?, row.take()?, row.take()?);
        let (state, wait): (String, String) = (row.take()?, row.take()?);
        let group: Option<(u64, Vec<u8>, u32)> = row.take()?;
        let holder: Option<(u64, Vec<u8>)> = row.take()?;
        let failures: Vec<(u32, u64, u64, String)> = row.take()?;
        let (callbacks, replays): (Vec<CallbackRow>, Vec<u8>) = (row.take()?, row.take()?);
        let failures = failures.into_iter().map(|(attempt, start_ms, end_ms, error)| FailedAttempt {
            attempt,
            start_time: timestamp(start_ms),
            end_time: timestamp(end_ms),
            error,
        });
        let replays = replays.as_chunks::<13>().0.iter().map(|replay| RunId {
            route: u16::from_be_bytes(slice_at(replay, 0)),
            position: f64::from_be_bytes(slice_at(replay, 2)) as u64,
            tag: slice_at(replay, 10),
            trigger,
        });
        let id = |position, tag: &[u8]| {
            Ok::<_, Error>(RunId {
                position,
                trigger,
                route: serial,
                tag: *tag.first_chunk().ok_or(Error::Damaged("run"))?,
            })
        };
        let state = parse_state(&state)?;
        let (grouped_into, group_size) = match group {
            Some((head, tag, _)) if state == RunState::Grouped => (Some(id(head, &tag)?), 0),
            group => (None, group.map_or(0, |(.., size)| size)),
        };
        Ok(Self {
            // In the order of the row.
            count: row.take()?,
            index: row.take()?,
            split: row.take()?,
            route: row.take()?,
            queue: row.take()?,
            hold: parse_hold(&row.take::<String>()?),
            attempt: row.take()?,
            changed_ms: row.take()?,
            started_ms: row.take()?,
            due_ms: row.take()?,
            style: Style::decode(&row.take::<Vec<u8>>()?[..]).map_err(|_| Error::Damaged("run"))?,
            answer: row.take()?,
            order_key: row.take()?,
            first: id(position, &source)?,
            trigger: name.clone(),
            wait: match &wait[..] {
                "" => WaitReason::Unspecified,
                wait => WaitReason::from_keyword(wait).map_err(|_| Error::Damaged("run"))?,
            },
            blocked_by: holder.map(|(position, tag)| id(position, &tag)).transpose()?,
            revision: None,
            state,
            grouped_into,
            group_size,
            failures: failures.collect(),
            callbacks: callbacks.into_iter().map(|row| Callback::from_row(trigger, row)).collect::<Result<_>>()?,
            replays: replays.collect(),
            source,
            shelf: None,
            damage: None,
        })
    }

    /// What a destination replied to the attempt that succeeded.
    pub fn answer(&self) -> &str {
        if self.answer.starts_with(SHARED_RESULT) { "" } else { &self.answer }
    }

    /// The result of one of its runs, given what that run keeps by itself.
    pub(crate) fn result_beside(&self, own: Bytes) -> Bytes {
        self.answer.strip_prefix(SHARED_RESULT).map_or(own, |shared| shared.to_owned().into())
    }

    /// That of the last attempt that failed. The store keeps a filter's reason in the same place.
    pub fn error(&self) -> &str {
        self.failures.last().filter(|_| self.state != RunState::Filtered).map_or("", |failure| &failure.error)
    }

    /// They have failed for good, or the attempt after one that failed has yet to end. A retry by hand starts anew.
    pub fn is_failing(&self) -> bool {
        let failed = self.failures.last().map(|failure| failure.attempt).filter(|attempt| *attempt > 0);
        match self.state {
            RunState::Failed | RunState::Retrying => true,
            RunState::Queued => failed == Some(self.attempt),
            RunState::Running => failed.is_some_and(|failed| failed + 1 == self.attempt),
            _ => false,
        }
    }

    /// `None` if a callback started the run.
    pub(crate) fn frame(&self) -> Option<FrameId> {
        self.source.last_chunk().filter(|_| self.source.len() <= 3 + size_of::<FrameId>()).copied()
    }

    /// The place in its frame of this run's event.
    pub(crate) fn index_of(&self, run: RunId) -> usize {
        self.index as usize + (run.position - self.first.position) as usize
    }
}

#[derive(Clone)]
pub struct StoredRun {
    pub id: RunId,
    pub span: Arc<Span>,
    pub request_id: String,
    /// Only from `get_run`.
    pub result: Bytes,
    pub(crate) event: Event,
    holder: Holder,
}

/// What has a run's payload, unless that is an attachment.
#[derive(Clone)]
enum Holder {
    Frame(Arc<Frame>),
    Call(CallbackId),
    /// It is in the archive, and cannot be had.
    Unreadable(Box<Error>),
}

/// How much of a run's content to read. The request's head always comes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Wanted {
    Head,
    /// What the output is made from.
    Payload,
    Body,
}

impl StoredRun {
    pub fn summary(&self) -> &Summary {
        &self.event.summary
    }

    /// Why its event cannot be read from the archive, if it cannot. Its summary is then blank.
    pub fn damage(&self) -> Option<&Error> {
        if let Holder::Unreadable(error) = &self.holder { Some(error) } else { None }
    }

    pub fn into_summary(self) -> Summary {
        self.event.summary
    }

    pub fn has_order_key(&self) -> bool {
        !self.span.order_key.is_empty()
    }

    /// Only a digest of its key is stored.
    pub fn is_ordered_by(&self, key: &str) -> bool {
        self.span.order_key == stored_order_key(self.id.route, DedupeKey::of(key.as_bytes())).as_bytes()
    }

    /// The size of what `Wanted::Payload` reads.
    pub fn payload_size(&self) -> usize {
        self.event.item_size.unwrap_or(self.summary().body_size) as usize
    }

    /// When its request first arrived, however often it has been replayed since.
    pub fn first_stored_us(&self) -> u64 {
        Some(self.summary().first_stored_us).filter(|us| *us > 0).unwrap_or(self.id.position)
    }
}

impl Store {
    /// In the same order, without those that have been removed meanwhile. One that is damaged fails alone.
    pub(crate) async fn read_each(&self, found: Vec<FoundRun>) -> Result<Vec<Result<StoredRun>>> {
        let key_of = |run: &FoundRun| Some((run.id.trigger, run.span.frame().filter(|_| run.span.damage.is_none())?));
        let mut keys: Vec<_> = found.iter().filter_map(|run| Some((key_of(run)?, run.id.position))).collect();
        keys.dedup_by_key(|(key, _)| *key);
        let (frames, mut runs) = (self.read_frames(keys).await?, Vec::with_capacity(found.len()));
        let unreadable = |error: &Error| Ok(Some((Event::default(), Holder::Unreadable(error.clone().into()))));
        for run in found {
            let read = match key_of(&run).map(|key| frames.get(&key).cloned()) {
                Some(Some(Err(error))) if error.is_of_archive() => unreadable(&error),
                None if let Some(error) = &run.span.damage => unreadable(error),
                Some(None) => continue,
                Some(Some(frame)) => {
                    frame.and_then(|frame| Ok(frame.event(run.span.index_of(run.id))?.zip(Some(Holder::Frame(frame)))))
                }
                None => {
                    let callback =
                        CallbackId::with_key(run.id.trigger, &String::from_utf8_lossy(&run.span.source[3..]))?;
                    Ok(Box::pin(self.outcome_event(callback)).await?.zip(Some(Holder::Call(callback))))
                }
            };
            runs.extend(read.transpose().map(|read| read.map(|(event, holder)| self.complete(run, event, holder))));
        }
        Ok(runs)
    }

    pub(crate) async fn read_runs(&self, found: Vec<FoundRun>) -> Result<Vec<StoredRun>> {
        self.read_each(found).await?.into_iter().collect()
    }

    fn complete(&self, FoundRun { id, span }: FoundRun, mut event: Event, holder: Holder) -> StoredRun {
        let summary = &mut event.summary;
        // The record for a callback that is never called is made in advance.
        if summary.received_ms == 0 {
            summary.received_ms = id.stored_ms();
        }
        let came_over_http = (!summary.is_test || summary.was_sent)
            && !summary.of_callback
            && summary.replay_of.is_empty()
            && !matches!(holder, Holder::Unreadable(_));
        let place =
            RequestPlace::Started(RunId { position: if span.split > 0 { span.split } else { id.position }, ..id });
        let request_id =
            if came_over_http { self.request_id(Nonce(event.nonce.to_be_bytes()), place) } else { String::new() };
        StoredRun { id, span, request_id, result: Bytes::new(), event, holder }
    }

    pub async fn get_run(&self, id: RunId) -> Result<Option<StoredRun>> {
        self.get_runs(&[id]).await?.pop().transpose()
    }

    /// Leaves out those that are gone.
    pub async fn get_runs(&self, ids: &[RunId]) -> Result<Vec<Result<StoredRun>>> {
        let groups = by_trigger(ids, RUNS_PER_READ);
        let read = |ids: &&[RunId]| {
            let call = script::READ_RUNS.call(Scope::Trigger(ids[0].trigger));
            ids.iter().fold(call, |call, id| call.with((id.route, id.position)).with(&id.tag))
        };
        let mut replies = self.0.reads.read_all(Vec::from_iter(groups.iter().map(read))).await;
        let (mut found, mut results, mut lost) = (Vec::new(), HashMap::new(), Vec::new());
        for ids in groups {
            let Some((namespace, name, runs)) = replies.take::<RunsReply>()? else { continue };
            let name = TriggerName { namespace, name };
            for (id, (row, result, shelf)) in ids.iter().zip(runs) {
                if let Some(row) = row {
                    found.extend(Span::runs_in(id.trigger, &name, vec![row])?);
                    results.insert(*id, Bytes::from(result));
                } else if let Some(row) = shelf {
                    match Box::pin(self.run_on(&Shelf::of(id.trigger, row), &name, *id)).await {
                        Ok(None) => {}
                        Ok(Some((run, result))) => drop((found.push(run), results.insert(*id, result))),
                        Err(error) if error.is_outage() => return Err(error),
                        Err(error) => lost.push(Err(error)),
                    }
                }
            }
        }
        let with_result =
            |run: StoredRun| StoredRun { result: run.span.result_beside(results[&run.id].clone()), ..run };
        Ok(self.read_each(found).await?.into_iter().map(|run| run.map(with_result)).chain(lost).collect())
    }

    /// The executor's own state, for a run that resumes: from its last suspension, or else from the callback that
    /// started it.
    pub async fn resume_state(&self, run: &StoredRun) -> Result<Bytes> {
        let RunId { position, route, .. } = run.id;
        let own = if route == 0 { position.to_string() } else { format!("{position}.{route}") };
        let starter = CallbackId::parse(&run.summary().delivery_id).filter(|_| run.summary().of_callback);
        let fields: Vec<_> =
            [own].into_iter().chain(starter.map(CallbackId::key)).map(|it| format!("{it}:state")).collect();
        let read = redis::cmd("HMGET").with(Scope::Trigger(run.id.trigger).key("parts")).with(fields);
        Ok(self
            .0
            .reads
            .read::<Vec<Option<Vec<u8>>>>(read)
            .await?
            .into_iter()
            .flatten()
            .next()
            .unwrap_or_default()
            .into())
    }

    /// It takes the request out of the run. `None` if the run has been removed since it was read.
    pub async fn take_content(&self, run: &mut StoredRun, wanted: Wanted) -> Result<Option<Content>> {
        let (mut content, event) = (Content { request: run.event.request.take(), ..Content::default() }, &run.event);
        let wants_item = wanted == Wanted::Payload && event.item_size.is_some();
        match (if wants_item { event.item } else { event.body }, &run.holder) {
            (_, Holder::Unreadable(error)) => return Err((**error).clone()),
            _ if wanted == Wanted::Head => {}
            (Some(attachment), _) => {
                return Ok(Box::pin(self.read_attachment(run.id, attachment, &mut content)).await?.then_some(content));
            }
            (None, Holder::Frame(frame)) if wants_item => {
                content.item = Some(frame.payload(run.span.index_of(run.id))?.clone())
            }
            (None, Holder::Frame(frame)) => content.body = frame.payload(run.span.index_of(run.id))?.clone(),
            (None, Holder::Call(_)) if content.request.is_none() => {}
            (None, Holder::Call(callback)) => {
                return Ok(Box::pin(self.read_call(*callback, false)).await?.map(|(_, it)| it));
            }
        }
        Ok(Some(content))
    }

    /// What a replay of it needs: its payload, and the attachments that it can share; or for those in the archive, their bytes.
    pub async fn take_for_replay(&self, run: &mut StoredRun) -> Result<Option<(Content, Original)>> {
        let Some(mut content) = self.take_content(run, Wanted::Payload).await? else { return Ok(None) };
        let Event { body, item, item_size, .. } = run.event;
        let mut original = Original { run: run.id, first_stored_us: run.first_stored_us(), body, item };
        if let Some(body) = body.filter(|_| self.has_archive())
            && self.segment_at(run.id.trigger, run.id.position).await?.is_some()
        {
            (original.body, original.item) = (None, None);
            if item_size.is_some() && !self.read_attachment(run.id, body, &mut content).await? {
                return Ok(None);
            }
        }
        Ok(Some((content, original)))
    }
}

/// In their order, cut into what one call of a script can take.
pub(super) fn by_trigger(ids: &[RunId], most: usize) -> Vec<&[RunId]> {
    ids.chunk_by(|a, b| a.trigger == b.trigger).flat_map(|ids| ids.chunks(most)).collect()
}

pub(super) fn parse_hold(text: &str) -> RouteHold {
    if text.is_empty() { RouteHold::Unspecified } else { RouteHold::from_keyword(text).unwrap_or_default() }
}

pub(crate) fn parse_state(text: &str) -> Result<RunState> {
    RunState::from_keyword(text).map_err(|_| Error::Damaged("run state"))
}
