//! A segment's pack: chunks of frames in the order of their positions, then their attachments, then a directory.

use std::{mem, sync::Arc};

use bytes::Bytes;
use prost::Message;

use super::packs::{Directory, Draft, Listed, Pack, folder_of};
use crate::{
    Error, Result, Store,
    format::{
        frame::{Frame, FrameId, LooseFrame},
        ids::TriggerId,
        keys::Scope,
    },
    redis::{link::With, script},
};

/// Before compression. Reading one event costs a chunk, and a larger one compresses little better.
const CHUNK_BYTES: usize = 256 * 1024;

/// See `segments.lua`.
#[derive(Clone)]
pub(crate) struct Segment {
    pub first: u64,
    pub last: u64,
    pub pack: Pack,
    pub runs: u64,
    pub gifts: u64,
}

/// A stored format.
#[derive(Message)]
struct Chunk {
    #[prost(message, repeated, tag = "1")]
    frames: Vec<LooseFrame>,
}

/// Makes a segment's pack.
pub(crate) struct EventWriter {
    draft: Draft,
    directory: Directory,
    open: Chunk,
    open_bytes: usize,
}

impl EventWriter {
    /// In the order of their positions.
    pub fn add_frame(&mut self, frame: LooseFrame) {
        self.open_bytes += frame.encoded_len();
        self.open.frames.push(frame);
        if self.open_bytes >= CHUNK_BYTES {
            self.close_chunk();
        }
    }

    pub fn has_attachment(&self, id: FrameId) -> bool {
        self.directory.attachments.iter().any(|listed| listed.key == u64::from_be_bytes(id))
    }

    /// As Redis had it, with its pieces joined.
    pub fn add_attachment(&mut self, id: FrameId, packed: &[u8]) {
        self.directory.attachments.push(Listed::new(u64::from_be_bytes(id), self.draft.writer.add(packed)));
    }

    fn close_chunk(&mut self) {
        let Some(first) = self.open.frames.first().map(|frame| frame.first_position) else { return };
        let chunk = mem::take(&mut self.open).encode_to_vec();
        self.directory.chunks.push(Listed::new(first, self.draft.writer.add(&chunk)));
        self.open_bytes = 0;
    }

    pub async fn finish(mut self, store: &Store) -> Result<Pack> {
        self.close_chunk();
        store.put_pack(self.draft, &self.directory.encode_to_vec()).await
    }
}

type OpenChunk = Vec<(FrameId, Result<Arc<Frame>>)>;

impl Store {
    pub(crate) fn event_writer(&self, trigger: TriggerId) -> EventWriter {
        let draft = self.draft(&format!("{}/events-", folder_of(trigger)));
        EventWriter { draft, directory: Directory::default(), open: Chunk::default(), open_bytes: 0 }
    }

    pub(crate) async fn segment_at(&self, trigger: TriggerId, position: u64) -> Result<Option<Segment>> {
        let reply: Option<_> =
            self.0.reads.read(script::READ_SEGMENT.call(Scope::Trigger(trigger)).with(position)).await?;
        Ok(reply.map(|(first, last, pack, runs, gifts)| Segment { first, last, pack, runs, gifts }))
    }

    /// If it is the one that was read last.
    pub(crate) fn known_segment(&self, trigger: TriggerId, position: u64) -> Option<Segment> {
        self.0.archiving.get()?.segments.get(&trigger).filter(|it| (it.first..=it.last).contains(&position))
    }

    /// Has `read` read from the pack with the event at this position. `None` if there is none.
    async fn read_at<T, F: Future<Output = Result<Option<T>>>>(
        &self,
        trigger: TriggerId,
        position: u64,
        read: impl Fn(Pack) -> F,
    ) -> Result<Option<T>> {
        let (mut failed, known) = (None, self.known_segment(trigger, position));
        if let Some(Segment { pack, .. }) = known {
            match read(pack.clone()).await {
                Err(error) if !error.is_outage() => failed = Some((pack, error)),
                read => return read,
            }
        }
        let segment = self.segment_at(trigger, position).await?;
        if let Some((pack, error)) = failed {
            if segment.as_ref().is_some_and(|segment| segment.pack == pack) {
                return Err(error);
            }
            // It was replaced, and has been removed since.
            self.0
                .reads
                .read::<()>(redis::cmd("HDEL").with((Scope::Trigger(trigger).key("damage"), &*pack.name)))
                .await?;
        }
        let Some(segment) = segment else { return Ok(None) };
        self.archiving()?.segments.insert(trigger, segment.clone());
        read(segment.pack).await
    }

    /// `position` is that of any of its runs.
    pub(crate) async fn archived_frame(
        &self,
        trigger: TriggerId,
        id: FrameId,
        position: u64,
    ) -> Result<Option<Arc<Frame>>> {
        let open = |bytes: Bytes| {
            let (size, frames) = (bytes.len(), Chunk::decode(bytes).ok()?.frames);
            let entries: usize = frames.iter().map(LooseFrame::event_count).sum();
            let frames = frames.into_iter().map(|frame| (frame.id(), frame.into_frame().map(Arc::new)));
            Some((OpenChunk::from_iter(frames), size + 2 * entries * size_of::<Bytes>()))
        };
        let read = |pack: Pack| async move {
            let chunks = &self.directory(&pack).await?.chunks;
            let Some(listed) = chunks[..chunks.partition_point(|it| it.key <= position)].last() else {
                return Ok(None);
            };
            let chunk = self.read_decoded(&pack, listed.extent(), open).await?;
            chunk.iter().find(|(known, _)| *known == id).map(|(_, frame)| frame.clone()).transpose()
        };
        self.read_at(trigger, position, read).await
    }

    /// `position` is that of an event that uses it.
    pub(crate) async fn archived_attachment(
        &self,
        trigger: TriggerId,
        id: FrameId,
        position: u64,
    ) -> Result<Option<Bytes>> {
        self.read_at(trigger, position, |pack| async move { self.attachment_in(&pack, id).await }).await
    }

    pub(crate) async fn attachment_in(&self, pack: &Pack, id: FrameId) -> Result<Option<Bytes>> {
        let listed =
            self.directory(pack).await?.attachments.iter().find(|it| it.key == u64::from_be_bytes(id)).copied();
        let Some(listed) = listed else { return Ok(None) };
        self.read_chunk(pack, listed.extent()).await.map(Some)
    }

    /// For writing them again.
    pub(crate) async fn frames_in(&self, pack: &Pack, chunk: Listed) -> Result<Vec<LooseFrame>> {
        let chunk = Chunk::decode(self.read_chunk(pack, chunk.extent()).await?);
        chunk.map(|chunk| chunk.frames).map_err(|_| Error::Damaged("frame"))
    }
}
