//! Stores deliveries, many with one write.

use std::collections::{BTreeSet, HashMap};

use hookrun_core::delivery::{Content, DedupeKey, Delivery, NewRun};
use prost::Message;
use redis::Cmd;

use crate::{
    Result, Store,
    ids::{Nonce, Partition, TriggerId},
    keys::Scope,
    link::{Link, With},
    records::{MAX_INLINE_BYTES, RunRecord, pack},
    script,
    triggers::Revision,
};

/// A delivery in its stored form. Making one compresses it, which is work for the request's own task.
pub struct Append {
    trigger: TriggerId,
    revision: Revision,
    serials: [Option<u32>; 2],
    nonce: Nonce,
    dedupe_key: Option<DedupeKey>,
    /// The request's head and body, if they are kept apart from its runs.
    head: Vec<u8>,
    body: Vec<u8>,
    runs: Vec<PackedRun>,
}

struct PackedRun {
    dedupe_key: Option<DedupeKey>,
    record: Vec<u8>,
    item: Vec<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Appended {
    /// With the position of its first run.
    Stored(u64),
    /// With the position of the run that it repeats.
    Duplicate(u64),
    /// The trigger is no longer at the revision under which the request was judged. Nothing was stored.
    Stale,
}

impl Append {
    pub fn new(
        trigger: TriggerId,
        revision: Revision,
        url_serial: Option<u32>,
        nonce: Nonce,
        delivery: Delivery,
    ) -> Self {
        let Delivery { request, body, dedupe_key, secret_serial, runs, .. } = delivery;
        let is_whole = matches!(&runs[..], [only] if only.item.is_none());
        let is_inline = is_whole && request.encoded_len() + body.len() <= MAX_INLINE_BYTES;
        let mut inline = Content { request: Some(request), body, item: None };
        let (head, body) = match is_inline {
            true => Default::default(),
            false => (
                pack(&Content { request: inline.request.take(), ..Content::default() }),
                pack(&std::mem::take(&mut inline)),
            ),
        };
        let runs = runs.into_iter().map(|run| PackedRun::new(run, std::mem::take(&mut inline))).collect();
        Self { trigger, revision, serials: [url_serial, secret_serial], nonce, dedupe_key, head, body, runs }
    }

    /// About how much work it is for Redis, in bytes.
    pub fn weight(&self) -> usize {
        const PER_RUN: usize = 2048;
        self.head.len()
            + self.body.len()
            + self.runs.iter().map(|run| PER_RUN + run.record.len() + run.item.len()).sum::<usize>()
    }

    fn write_arguments(&self, call: &mut Cmd) {
        call.arg(&self.nonce.0).arg(key_bytes(&self.dedupe_key)).arg(&self.head).arg(&self.body).arg(self.runs.len());
        for run in &self.runs {
            call.arg(key_bytes(&run.dedupe_key)).arg(&run.record).arg(&run.item);
        }
    }
}

fn key_bytes(key: &Option<DedupeKey>) -> &[u8] {
    key.as_ref().map_or(&[], |key| &key.0)
}

impl PackedRun {
    fn new(run: NewRun, mut content: Content) -> Self {
        let item_size = run.item.as_ref().map(|item| item.len() as u32);
        let item = match run.item {
            Some(large) if large.len() > MAX_INLINE_BYTES => pack(&Content { item: Some(large), ..Content::default() }),
            small => {
                content.item = small;
                Vec::new()
            }
        };
        Self { dedupe_key: run.dedupe_key, record: pack(&RunRecord { summary: run.summary, content, item_size }), item }
    }
}

/// Writes to one partition, on a connection of its own.
pub struct Appender {
    partition: Partition,
    link: Link,
}

impl Store {
    pub fn appender(&self, partition: Partition) -> Appender {
        Appender { partition, link: Link::new(&self.0.server) }
    }
}

impl Appender {
    /// One script call for each trigger, and one fsync for all. The results are in the order of `batch`.
    pub async fn append(&self, batch: &[Append]) -> Result<Vec<Result<Appended>>> {
        let mut by_trigger: HashMap<_, Vec<usize>> = HashMap::new();
        for (index, append) in batch.iter().enumerate() {
            by_trigger.entry((append.trigger, append.revision)).or_default().push(index);
        }
        let calls = by_trigger.iter().map(|((trigger, revision), indexes)| {
            let serials: BTreeSet<u32> = indexes.iter().flat_map(|&index| batch[index].serials).flatten().collect();
            let serials: Vec<_> = serials.iter().map(u32::to_string).collect();
            let mut call =
                script::APPEND.call(Scope::Trigger(*trigger)).with(revision.to_string()).with(serials.join(" "));
            indexes.iter().for_each(|&index| batch[index].write_arguments(&mut call));
            call
        });
        let mut replies = self.link.write_all(Scope::Partition(self.partition), calls).await?;

        let mut results = vec![Ok(Appended::Stale); batch.len()];
        for indexes in by_trigger.values() {
            match replies.take::<Option<Vec<(String, u64)>>>() {
                Err(error) => indexes.iter().for_each(|&index| results[index] = Err(error.clone())),
                Ok(outcomes) => {
                    for (&index, (outcome, position)) in indexes.iter().zip(outcomes.unwrap_or_default()) {
                        results[index] = Ok(match outcome.as_str() {
                            "stored" => Appended::Stored(position),
                            _ => Appended::Duplicate(position),
                        });
                    }
                }
            }
        }
        Ok(results)
    }
}
