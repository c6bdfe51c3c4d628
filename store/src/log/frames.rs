//! Reads frames and attachments, from Redis with plain commands or else from the archive. All reading of a trigger's log goes through here.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use hookrun_core::{
    cache::{self, SizedCache},
    delivery::Content,
    units::MIB,
};

use crate::{
    Result, Store,
    format::{
        frame::{Attachment, Frame, FrameId},
        ids::{RunId, TriggerId},
        keys::Scope,
        records::unpack_into,
    },
    redis::{link::With, script},
};

/// Enough for the frames that several routes, or one round after another, are reading.
const CACHE_BYTES: usize = 4 * MIB;
/// A reply takes room in Redis until it has been read.
const PIECES_PER_READ: usize = 4;
const ARCHIVED_TRIGGERS_AT_ONCE: usize = 16;

pub(crate) type FrameKey = (TriggerId, FrameId);

/// An event never changes, so a copy is never out of date.
pub(crate) struct FrameCache(SizedCache<FrameKey, Arc<Frame>>);

impl Default for FrameCache {
    fn default() -> Self {
        Self(cache::sized(CACHE_BYTES, 512, |_, frame: &Arc<Frame>| frame.weight()))
    }
}

pub(crate) fn read_frame((trigger, id): FrameKey) -> redis::Cmd {
    redis::cmd("HGET").with(Scope::Trigger(trigger).key("frames")).with(&id)
}

impl Store {
    /// Each comes with the position of one of its runs. Leaves out those that have been removed. One that is damaged, or in
    /// an archive that is away, fails alone.
    pub(crate) async fn read_frames(
        &self,
        wanted: Vec<(FrameKey, u64)>,
    ) -> Result<HashMap<FrameKey, Result<Arc<Frame>>>> {
        let (mut frames, mut missing, mut archived) = (HashMap::new(), Vec::new(), Vec::new());
        for (key, position) in wanted {
            match self.0.frames.0.get(&key) {
                Some(frame) => drop(frames.insert(key, Ok(frame))),
                None if self.known_segment(key.0, position).is_some() => archived.push((key, position)),
                None => missing.push((key, position)),
            }
        }
        missing.sort_unstable();
        missing.dedup_by_key(|(key, _)| *key);
        let mut replies =
            self.0.reads.read_all(missing.iter().map(|(key, _)| read_frame(*key)).collect::<Vec<_>>()).await;
        for (key, position) in missing {
            let Some(bytes) = replies.take::<Option<Vec<u8>>>()? else {
                archived.push((key, position));
                continue;
            };
            frames.insert(key, self.open_frame(key, bytes));
        }
        if !archived.is_empty() {
            frames.extend(Box::pin(self.read_archived_frames(archived)).await?);
        }
        Ok(frames)
    }

    /// And caches it.
    pub(crate) fn open_frame(&self, key: FrameKey, bytes: Vec<u8>) -> Result<Arc<Frame>> {
        Frame::open(bytes.into()).map(Arc::new).inspect(|frame| self.0.frames.0.insert(key, frame.clone()))
    }

    async fn read_archived_frames(
        &self,
        mut wanted: Vec<(FrameKey, u64)>,
    ) -> Result<Vec<(FrameKey, Result<Arc<Frame>>)>> {
        wanted.sort_unstable_by_key(|((trigger, _), position)| (*trigger, *position));
        let of_triggers = wanted.chunk_by(|(a, _), (b, _)| a.0 == b.0);
        let reads: Vec<_> = of_triggers.map(|wanted| self.read_archived_in_order(wanted)).collect();
        let reads: Vec<_> = stream::iter(reads).buffer_unordered(ARCHIVED_TRIGGERS_AT_ONCE).collect().await;
        Ok(reads.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }

    /// One after another, since neighbours share their chunks.
    async fn read_archived_in_order(&self, wanted: &[(FrameKey, u64)]) -> Result<Vec<(FrameKey, Result<Arc<Frame>>)>> {
        let mut frames = Vec::new();
        for (key, position) in wanted {
            match self.archived_frame(key.0, key.1, *position).await {
                Err(error) if error.is_outage() && !error.is_of_archive() => return Err(error),
                frame => frames.extend(frame.transpose().map(|frame| (*key, frame))),
            }
        }
        Ok(frames)
    }

    /// Adds its body or its item to `content`. False if it has been removed.
    pub(crate) async fn read_attachment(
        &self,
        run: RunId,
        attachment: Attachment,
        content: &mut Content,
    ) -> Result<bool> {
        let packed = match self.attachment_in_redis(run.trigger, attachment).await? {
            Some(packed) => Some(packed.into()),
            None => self.archived_attachment(run.trigger, attachment.id(), run.position).await?,
        };
        packed.map_or(Ok(false), |packed| unpack_into(content, &packed).map(|()| true))
    }

    pub(crate) async fn attachment_in_redis(
        &self,
        trigger: TriggerId,
        attachment: Attachment,
    ) -> Result<Option<Vec<u8>>> {
        let (fields, mut packed): (Vec<_>, _) = (attachment.fields().collect(), Vec::new());
        for fields in fields.chunks(PIECES_PER_READ) {
            let read = redis::cmd("HMGET").with(Scope::Trigger(trigger).key("frames")).with(fields);
            for piece in self.0.reads.read::<Vec<Option<Vec<u8>>>>(read).await? {
                let Some(piece) = piece else { return Ok(None) };
                packed.extend(piece);
            }
        }
        Ok(Some(packed))
    }

    /// The calls that cut the events without runs out of these frames, so that a run that stays pins only its own bytes.
    pub(crate) async fn tidying_calls(&self, keys: &[FrameKey]) -> Result<Vec<(TriggerId, redis::Cmd)>> {
        let reads = keys
            .iter()
            .flat_map(|key| [script::READ_FRAME_USERS.call(Scope::Trigger(key.0)).with(&key.1), read_frame(*key)]);
        let (mut replies, mut calls) = (self.0.reads.read_all(reads.collect::<Vec<_>>()).await, Vec::new());
        for (trigger, id) in keys {
            let (users, bytes): (Vec<u32>, Option<Vec<u8>>) = (replies.take()?, replies.take()?);
            // A damaged one stays as it is, for its runs to report.
            let tidy = bytes.and_then(|bytes| Frame::open(Bytes::from(bytes)).ok()?.without_unused(*id, &users).ok());
            let call = script::REPLACE_FRAME.call(Scope::Trigger(*trigger)).with(trigger.to_string()).with(id);
            let (kept, size, bytes) = tidy.map(|it| (it.event_count, it.held_bytes(), it.bytes)).unwrap_or_default();
            calls.push((*trigger, call.with((kept, size)).with(bytes)));
        }
        Ok(calls)
    }
}
