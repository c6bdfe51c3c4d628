//! Reads request bodies under a size limit, a deadline and a memory budget.

use std::{pin::Pin, sync::Arc, time::Duration};

use bytes::{Buf, Bytes, BytesMut};
use futures_util::{Stream, StreamExt};
use hookrun_core::{
    limits::MAX_BODY_SIZE,
    reply::Refusal,
    units::{KIB, MIB},
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout, timeout_at},
};

const SMALL_BODY_BYTES: usize = 64 * KIB;
const LINGER: Duration = Duration::from_secs(30);

/// The bytes of bodies that may be held. The start of each body has a pool of its own, so large uploads cannot crowd
/// out ordinary deliveries.
pub struct MemoryBudget {
    starts: Arc<Semaphore>,
    rests: Arc<Semaphore>,
}

impl MemoryBudget {
    pub fn for_process() -> Self {
        Self::new(64 * MIB, 100 * MIB)
    }

    /// Less, so that slow senders of one trigger cannot shut out the others.
    pub fn for_trigger() -> Self {
        Self::new(32 * MIB, 75 * MIB)
    }

    /// For all bodies that are read only to be kept. Beside one trigger's share, it still fits the process's.
    pub fn for_refusals() -> Self {
        Self::new(8 * MIB, MAX_BODY_SIZE)
    }

    fn new(start_bytes: usize, rest_bytes: usize) -> Self {
        Self { starts: Semaphore::new(start_bytes).into(), rests: Semaphore::new(rest_bytes).into() }
    }
}

type Chunks = Pin<Box<dyn Stream<Item = Result<Bytes, warp::Error>> + Send>>;

pub struct Body<'a> {
    /// `None` once it has ended.
    chunks: Option<Chunks>,
    read: Bytes,
    /// Once part of the body is lost, every read fails: what is left must never pass for the whole.
    failure: Option<Refusal>,
    began: Instant,
    /// The sender sends nothing until the first read asks for it.
    awaits_continue: bool,
    budget: &'a MemoryBudget,
    /// From both pools of the trigger, and of the process.
    permits: [Option<OwnedSemaphorePermit>; 4],
}

impl<'a> Body<'a> {
    pub fn new<S, B>(stream: S, awaits_continue: bool, budget: &'a MemoryBudget) -> Self
    where
        S: Stream<Item = Result<B, warp::Error>> + Send + 'static,
        B: Buf,
    {
        let chunks = stream.map(|chunk| chunk.map(|mut chunk| chunk.copy_to_bytes(chunk.remaining()))).boxed();
        Self {
            chunks: Some(chunks),
            read: Bytes::new(),
            failure: None,
            began: Instant::now(),
            awaits_continue,
            budget,
            permits: Default::default(),
        }
    }

    /// The whole body, or as much as shows that it is over `limit_bytes`. A later call can go on under a new limit.
    pub async fn read(
        &mut self,
        limit_bytes: usize,
        time_limit: Duration,
        share: &MemoryBudget,
    ) -> Result<Bytes, Refusal> {
        self.awaits_continue = false;
        while self.failure.is_none()
            && self.read.len() <= limit_bytes
            && let Some(chunks) = &mut self.chunks
        {
            self.failure = match timeout_at(self.began + time_limit, chunks.next()).await {
                Ok(Some(Ok(chunk))) => self.keep(chunk, share).err(),
                Ok(None) => self.end(None),
                Ok(Some(Err(_))) => self.end(Some(Refusal::InvalidBody("the body was cut short".into()))),
                Err(_) => self.end(Some(Refusal::Timeout)),
            };
        }
        if self.failure == Some(Refusal::Busy) {
            // At once, or every other upload would find the pool empty too, and none would finish.
            (self.read, self.permits) = Default::default();
        }
        self.failure.clone().map_or_else(|| Ok(self.read.clone()), Err)
    }

    pub fn is_whole(&self) -> bool {
        self.chunks.is_none() && self.failure.is_none()
    }

    fn keep(&mut self, chunk: Bytes, share: &MemoryBudget) -> Result<(), Refusal> {
        let start_bytes = chunk.len().min(SMALL_BODY_BYTES.saturating_sub(self.read.len()));
        let needs = [share, self.budget].map(|it| [(&it.starts, start_bytes), (&it.rests, chunk.len() - start_bytes)]);
        for (&(pool, bytes), held) in
            needs.as_flattened().iter().zip(&mut self.permits).filter(|((_, bytes), _)| *bytes > 0)
        {
            let permit = pool.clone().try_acquire_many_owned(bytes as u32).map_err(|_| Refusal::Busy)?;
            match held {
                Some(held) if Arc::ptr_eq(held.semaphore(), pool) => held.merge(permit),
                _ => *held = Some(permit),
            }
        }
        self.read = if self.read.is_empty() {
            chunk
        } else {
            // Takes over the allocation, since nothing else refers to it.
            let mut joined = BytesMut::from(std::mem::take(&mut self.read));
            joined.extend_from_slice(&chunk);
            joined.freeze()
        };
        Ok(())
    }

    fn end(&mut self, failure: Option<Refusal>) -> Option<Refusal> {
        self.chunks = None;
        failure
    }

    /// Throws away what is left, in the background. Closing on a sender that is still writing would reset the
    /// connection before it reads the reply.
    pub fn finish(&mut self) {
        (self.read, self.permits) = Default::default();
        let Some(mut chunks) = self.chunks.take().filter(|_| !self.awaits_continue) else { return };
        tokio::spawn(timeout(LINGER, async move {
            let mut discarded_bytes = 0;
            while discarded_bytes <= 2 * MAX_BODY_SIZE
                && let Some(Ok(chunk)) = chunks.next().await
            {
                discarded_bytes += chunk.len();
            }
        }));
    }
}
