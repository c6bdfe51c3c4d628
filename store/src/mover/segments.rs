//! Moves triggers' oldest frames into packs.

use std::time::Instant;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use hookrun_core::{delivery::DedupeKey, time::millis, units::KIB};
use redis::Cmd;
use tokio::task::spawn_blocking;

use super::{TRIGGERS_AT_ONCE, Terms, Visit, ids::replace_id_packs};
use crate::{
    Result, Store,
    archive::{
        events::EventWriter,
        ids::{Branch, IdEntry, id_entry},
        packs::Pack,
    },
    format::{
        frame::{Attachment, FrameId, LooseFrame},
        ids::{Partition, TriggerId},
        keys::Scope,
    },
    log::frames::read_frame,
    redis::{link::With, script},
};

/// A smaller pack is written again with the next events, so that a quiet trigger has few.
const SMALL_PACK_BYTES: u64 = 256 * KIB as u64;
/// A reply takes room in Redis until it has been read.
const EVENTS_PER_READ: usize = 512;
/// A move of so many events, or with attachments, counts as large, and waits for its turn.
const MANY_EVENTS: usize = 256;

/// What `plan_segment.lua` returns.
type Plan = Option<(String, Vec<u16>, u64, String, Vec<PlannedFrame>, bool)>;
/// Its id, how many runs each event has, and its spans.
type PlannedFrame = (FrameId, Vec<u32>, Vec<(u64, u64, usize)>);

/// A pack that has yet to be recorded.
struct Written {
    pack: Pack,
    replaced: String,
    archived_to: u64,
    frames: Vec<PlannedFrame>,
    ids: Vec<IdEntry>,
    bytes: u64,
}

fn first_position((.., spans): &PlannedFrame) -> u64 {
    spans.iter().map(|(position, ..)| *position).min().unwrap_or(0)
}

impl Written {
    fn record(&self, trigger: TriggerId, ids: &str) -> Cmd {
        let spans = self.frames.iter().flat_map(|(.., spans)| spans);
        let last = spans.map(|(position, count, _)| position + count - 1).max();
        let runs: u32 = self.frames.iter().flat_map(|(_, users, _)| users).sum();
        let call =
            script::RECORD_SEGMENT.call(Scope::Trigger(trigger)).with((self.pack.to_string(), &self.replaced, ids));
        let call = call.with((self.archived_to, first_position(&self.frames[0]), last, runs));
        self.frames.iter().fold(call, |call, (id, ..)| call.with(id))
    }
}

impl Store {
    /// One pack for each of these triggers that has enough, and one for all their delivery ids.
    pub(super) async fn move_events(
        &self,
        partition: Partition,
        triggers: &[(TriggerId, Terms)],
    ) -> Result<Vec<Visit>> {
        let writes: Vec<_> = triggers.iter().map(|(id, terms)| self.write_events(*id, *terms)).collect();
        let writes: Vec<_> = stream::iter(writes).buffer_unordered(TRIGGERS_AT_ONCE).collect().await;
        let (mut visits, mut written, mut failure) = (Vec::new(), Vec::new(), None);
        for write in writes {
            match write {
                Ok((visit, None)) => visits.push(visit),
                Ok((visit, Some(pack))) => written.push((visit, pack)),
                Err(error) => failure = Some(error),
            }
        }
        if !written.is_empty() {
            let ids = written.iter_mut().flat_map(|(_, written)| std::mem::take(&mut written.ids)).collect();
            let (ids, scope) = (self.put_ids(partition, &Branch::default(), ids).await?, Scope::Partition(partition));
            let record_ids = ids.is_some().then(|| replace_id_packs(partition, ids.as_slice(), &[]));
            let ids = ids.map(|pack| pack.to_string()).unwrap_or_default();
            let records = written.iter().map(|(visit, written)| written.record(visit.id, &ids));
            let mut replies =
                self.0.writes.write_all(scope, record_ids.into_iter().chain(records).collect::<Vec<_>>()).await?;
            if !ids.is_empty() {
                replies.take::<()>()?;
            }
            for (visit, written) in written {
                visits.push(Visit { moved_bytes: if replies.take()? { written.bytes } else { 0 }, ..visit });
            }
            self.forget_memory(partition);
        }
        failure.map_or(Ok(visits), Err)
    }

    async fn write_events(&self, id: TriggerId, terms: Terms) -> Result<(Visit, Option<Written>)> {
        let mut visit = Visit { id, terms, began: Instant::now(), routes: Vec::new(), moved_bytes: 0 };
        let call = script::PLAN_SEGMENT.call(Scope::Trigger(id));
        let plan: Plan =
            self.0.reads.read(call.with((millis(terms.age), terms.least_bytes, millis(terms.overdue)))).await?;
        let Some((namespace, routes, archived_to, tail, frames, has_attachments)) = plan else {
            return Ok((visit, None));
        };
        if archived_to == 0 && frames.is_empty() || !self.has_room_in_archive(&namespace).await? {
            return Ok((visit, None));
        }
        visit.routes = routes;
        if frames.is_empty() {
            return Ok((visit, None));
        }
        let is_large = frames.iter().map(|(_, users, _)| users.len()).sum::<usize>() >= MANY_EVENTS || has_attachments;
        let _turn = if is_large { self.archiving()?.large_packs.acquire().await.ok() } else { None };
        let (mut writer, mut replaced) = (self.event_writer(id), String::new());
        if let Some(small) = Pack::parse(&tail).ok().filter(|pack| pack.size < SMALL_PACK_BYTES) {
            match self.copy_events(&small, &mut writer, |_| true).await {
                Ok(()) => replaced = tail,
                // It stays as it is, and spoils no new events.
                Err(error) if error.is_lost_pack() => writer = self.event_writer(id),
                Err(error) => return Err(error),
            }
        }
        let (writer, ids, bytes) = self.add_from_redis(id, &frames, writer).await?;
        Ok((visit, Some(Written { pack: writer.finish(self).await?, replaced, archived_to, frames, ids, bytes })))
    }

    /// Returns their delivery ids too, and the bytes that Redis has of them. Packing leaves the I/O threads.
    async fn add_from_redis(
        &self,
        id: TriggerId,
        frames: &[PlannedFrame],
        mut writer: EventWriter,
    ) -> Result<(EventWriter, Vec<IdEntry>, u64)> {
        let (mut ids, mut bytes, mut events) = (Vec::new(), 0, 0);
        let is_full = |(_, users, _): &PlannedFrame| {
            events += users.len();
            (events >= EVENTS_PER_READ).then(|| events = 0).is_some()
        };
        for frames in Vec::from_iter(frames.split_inclusive(is_full)) {
            let mut replies =
                self.0.reads.read_all(Vec::from_iter(frames.iter().map(|it| read_frame((id, it.0))))).await;
            let packed = frames.iter().map(|frame| Ok((frame.clone(), replies.take::<Option<Vec<u8>>>()?)));
            let packed = packed.collect::<Result<Vec<_>>>()?;
            bytes += packed.iter().flat_map(|(_, packed)| packed).map(Vec::len).sum::<usize>();
            let pack = spawn_blocking(move || (add_frames(id, packed, &mut writer, &mut ids), writer, ids));
            let attachments;
            (attachments, writer, ids) = pack.await.expect("packing does not panic");
            for attachment in attachments {
                // If it is not there, the runs that needed it are gone.
                if !writer.has_attachment(attachment.id())
                    && let Some(packed) = self.attachment_in_redis(id, attachment).await?
                {
                    bytes += packed.len();
                    let pack = spawn_blocking(move || (writer.add_attachment(attachment.id(), &packed), writer).1);
                    writer = pack.await.expect("packing does not panic");
                }
            }
        }
        Ok((writer, ids, bytes as u64))
    }

    /// Adds a pack's frames for which `keep` is true, and their attachments. It may change them.
    pub(super) async fn copy_events(
        &self,
        pack: &Pack,
        writer: &mut EventWriter,
        mut keep: impl FnMut(&mut LooseFrame) -> bool,
    ) -> Result<()> {
        let directory = self.directory(pack).await?;
        for chunk in &directory.chunks {
            for mut frame in self.frames_in(pack, *chunk).await? {
                if !keep(&mut frame) {
                    continue;
                }
                let links = frame.links().take(if directory.attachments.is_empty() { 0 } else { usize::MAX });
                for id in links.flat_map(|links| links.attachments()).map(Attachment::id).collect::<Vec<_>>() {
                    if !writer.has_attachment(id)
                        && let Some(packed) = self.attachment_in(pack, id).await?
                    {
                        writer.add_attachment(id, &packed);
                    }
                }
                writer.add_frame(frame);
            }
            tokio::task::yield_now().await;
        }
        Ok(())
    }
}

/// Returns the attachments that they use. A frame without bytes has lost its runs meanwhile.
fn add_frames(
    trigger: TriggerId,
    frames: Vec<(PlannedFrame, Option<Vec<u8>>)>,
    writer: &mut EventWriter,
    ids: &mut Vec<IdEntry>,
) -> Vec<Attachment> {
    let mut attachments = Vec::new();
    for (planned, packed) in frames {
        let (Some(packed), (id, users, spans)) = (packed, &planned) else { continue };
        let mut frame = LooseFrame::of(*id, first_position(&planned), Bytes::from(packed));
        frame.keep_only(|index| users.get(index).is_some_and(|users| *users > 0));
        let mut positions = vec![None; frame.event_count()];
        for (position, count, index) in spans {
            positions
                .iter_mut()
                .skip(*index)
                .zip(*position..position + count)
                .for_each(|(place, at)| *place = Some(at));
        }
        let mut last_id = Bytes::new();
        for (links, position) in frame.links().zip(positions) {
            attachments.extend(links.attachments());
            // The events of a split may share their id.
            if let Some(position) = position.filter(|_| links.id != last_id) {
                ids.extend(
                    links.id.chunks_exact(size_of::<DedupeKey>()).map(|digest| id_entry(digest, trigger, position)),
                );
                last_id = links.id;
            }
        }
        attachments.dedup();
        writer.add_frame(frame);
    }
    attachments
}
