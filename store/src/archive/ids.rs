//! Finds archived events by their delivery ids. Each partition has packs of sorted entries, which the mover merges as
//! they pile up, and divides by their digests as they grow. An entry can outlive its event, so whoever finds one checks the run.

use futures_util::{StreamExt, stream};
use hookrun_core::delivery::DedupeKey;
use prost::Message;

use super::packs::{Directory, Listed, Pack};
use crate::{
    Error, Result, Store,
    format::{
        ids::{Partition, TriggerId, joined, slice_at},
        keys::Scope,
    },
    redis::link::With,
};

const ENTRIES_PER_CHUNK: usize = 512;
/// An id that very many events have is found for the first few thousand.
const MAX_CHUNKS_PER_LOOKUP: usize = 4;
const READS_AT_ONCE: usize = 32;

/// The start of an id's digest, the random part of its trigger's id, and its event's position. A stored format.
pub(crate) type IdEntry = [u8; 24];

pub(crate) fn id_entry(digest: &[u8], trigger: TriggerId, position: u64) -> IdEntry {
    joined(&[&digest[..8], &trigger.0[..8], &position.to_be_bytes()])
}

pub(crate) fn place_of(entry: &IdEntry, partition: Partition) -> (TriggerId, u64) {
    (TriggerId(joined(&[&entry[8..16], &partition.0.to_be_bytes()])), u64::from_be_bytes(slice_at(entry, 16)))
}

fn key_of(bytes: &[u8]) -> u64 {
    u64::from_be_bytes(slice_at(bytes, 0))
}

/// The digests that a pack is for: those that start with these digits, in base four. By default, all. The pack's name
/// has them before a `-`. A stored format.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Branch(String);

impl Branch {
    pub fn of(pack: &Pack) -> Self {
        let file = pack.name.rsplit('/').next().unwrap_or_default();
        Self(file.split_once('-').map_or("", |(digits, _)| digits).into())
    }

    fn start_of_name(&self, partition: Partition) -> String {
        format!("{}/ids/{}{}", partition.0, self.0, if self.0.is_empty() { "" } else { "-" })
    }

    fn digit_of(key: u64, place: usize) -> u8 {
        (key.unbounded_shl(2 * place as u32) >> 62) as u8
    }

    fn has(&self, key: u64) -> bool {
        self.0.bytes().enumerate().all(|(place, digit)| digit == b'0' + Self::digit_of(key, place))
    }

    /// Shares its entries among its four quarters.
    pub fn divide(&self, entries: Vec<IdEntry>) -> Vec<(Self, Vec<IdEntry>)> {
        let mut quarters = Vec::from_iter((0..4).map(|digit| (Self(format!("{}{digit}", self.0)), Vec::new())));
        for entry in entries {
            quarters[usize::from(Self::digit_of(key_of(&entry), self.0.len()))].1.push(entry);
        }
        quarters
    }
}

impl Store {
    /// `None` for no entries.
    pub(crate) async fn put_ids(
        &self,
        partition: Partition,
        branch: &Branch,
        mut entries: Vec<IdEntry>,
    ) -> Result<Option<Pack>> {
        if entries.is_empty() {
            return Ok(None);
        }
        let mut draft = self.draft(&branch.start_of_name(partition));
        let write = tokio::task::spawn_blocking(move || {
            entries.sort_unstable();
            entries.dedup();
            let chunks = entries.chunks(ENTRIES_PER_CHUNK);
            let chunks = chunks.map(|chunk| Listed::new(key_of(&chunk[0]), draft.writer.add(chunk.as_flattened())));
            (Directory { chunks: chunks.collect(), attachments: Vec::new() }, draft)
        });
        let (directory, draft) = write.await.expect("packing does not panic");
        self.put_pack(draft, &directory.encode_to_vec()).await.map(Some)
    }

    /// Each with the time when it was written.
    pub(crate) async fn id_packs(&self, partition: Partition) -> Result<Vec<(Pack, u64)>> {
        self.0.reads.read(redis::cmd("HGETALL").with(Scope::Partition(partition).key("id_packs"))).await
    }

    pub(crate) async fn add_ids_in(&self, pack: &Pack, entries: &mut Vec<IdEntry>) -> Result<()> {
        for listed in &self.directory(pack).await?.chunks {
            entries.extend_from_slice(self.read_chunk_as(pack, listed.extent(), true).await?.as_chunks().0);
        }
        Ok(())
    }

    /// The triggers and positions of the events that may have one of these digests; and if a pack could not be read, why.
    pub(crate) async fn find_archived(
        &self,
        digests: &[DedupeKey],
        partitions: impl Iterator<Item = Partition>,
    ) -> Result<(Vec<(TriggerId, u64)>, Option<Error>)> {
        let mut packs = Vec::new();
        for partition in partitions.filter(|_| self.has_archive()) {
            packs.extend(self.id_packs(partition).await?.into_iter().map(|(pack, _)| pack));
        }
        let mut lookups = Vec::new();
        for pack in &packs {
            let (branch, keys) = (Branch::of(pack), digests.iter().map(|digest| key_of(&digest.0)));
            lookups.extend(keys.filter(|key| branch.has(*key)).map(|key| self.places_in(pack, key)));
        }
        let (mut lookups, mut places, mut failure) = (stream::iter(lookups).buffered(READS_AT_ONCE), Vec::new(), None);
        while let Some(found) = lookups.next().await {
            match found {
                Ok(found) => places.extend(found),
                Err(error) => failure = Some(error),
            }
        }
        places.sort();
        places.dedup();
        Ok((places, failure))
    }

    async fn places_in(&self, pack: &Pack, key: u64) -> Result<Vec<(TriggerId, u64)>> {
        let chunks = &self.directory(pack).await?.chunks;
        let (start, end) =
            (chunks.partition_point(|it| it.key < key).saturating_sub(1), chunks.partition_point(|it| it.key <= key));
        let mut places = Vec::new();
        for listed in chunks[start..end].iter().take(MAX_CHUNKS_PER_LOOKUP) {
            let chunk = self.read_chunk(pack, listed.extent()).await?;
            let entries = chunk.as_chunks().0.iter().filter(|entry: &&IdEntry| key_of(&entry[..]) == key);
            places.extend(entries.map(|entry| place_of(entry, pack.partition())));
        }
        Ok(places)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn however_often_a_pack_is_divided_just_the_one_with_an_entry_is_named_for_it() {
        let mut random = StdRng::seed_from_u64(0);
        let all = Vec::from_iter((0..500).map(|_| random.random::<IdEntry>()).chain([[0; 24], [255; 24]]));
        let mut packs = vec![(Branch::default(), all.clone())];
        for _ in 0..4 {
            for (branch, entries) in &packs {
                let pack = Pack::parse(&format!("{}abc2 9 0", branch.start_of_name(Partition(3)))).unwrap();
                assert_eq!((pack.partition(), pack.trigger()), (Partition(3), None));
                let named = Branch::of(&pack);
                assert_eq!(Vec::from_iter(all.iter().copied().filter(|it| named.has(key_of(it)))), *entries);
            }
            packs = packs.into_iter().flat_map(|(branch, entries)| branch.divide(entries)).collect();
        }
    }
}
