//! Reads packs a page at a time, and ahead of whoever goes through one, so that a drain or a search does not wait for each chunk.

use std::sync::Arc;

use bytes::Bytes;
use quick_cache::{Weighter, sync::Cache};

use crate::{Archive, Error, Extent, Result};

const PAGE_BYTES: u64 = 512 * 1024;
const CACHE_BYTES: u64 = 16 * 1024 * 1024;
const PAGES_AHEAD: u64 = 2;

/// A pack's name, and a page's number.
type PageKey = (Arc<str>, u64);

/// A pack never changes, so a copy is never out of date. Clones share their pages.
#[derive(Clone)]
pub struct Pages {
    archive: Archive,
    cache: Arc<Cache<PageKey, Bytes, BySize>>,
}

#[derive(Clone)]
struct BySize;

impl Weighter<PageKey, Bytes> for BySize {
    fn weight(&self, _: &PageKey, page: &Bytes) -> u64 {
        page.len() as u64 + 256
    }
}

impl Pages {
    pub fn of(archive: Archive) -> Self {
        let options = quick_cache::OptionsBuilder::new()
            .estimated_items_capacity(256)
            .weight_capacity(CACHE_BYTES)
            .shards(1)
            .build();
        let cache = Cache::with_options(
            options.expect("both capacities are set"),
            BySize,
            Default::default(),
            Default::default(),
        );
        Self { archive, cache: Arc::new(cache) }
    }

    /// `size` is the whole pack's.
    pub async fn read(&self, name: &Arc<str>, size: u64, extent: Extent) -> Result<Vec<u8>> {
        let range = extent.range();
        // No file is larger than that, and so no page's end overflows.
        if range.end > size || size > i64::MAX as u64 {
            return Err(Error::Damaged(name.to_string()));
        }
        // Whoever reads a large pack's last chunk, such as a directory, seldom wants the bytes just before it.
        if extent.length > PAGE_BYTES || range.end == size && size > PAGE_BYTES {
            return Ok(self.archive.get_range(name, range).await?.into());
        }
        let mut bytes = Vec::with_capacity(extent.length as usize);
        for number in range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES) {
            self.read_ahead(name, size, number);
            let (page, start) = (self.page(name, size, number).await?, number * PAGE_BYTES);
            bytes.extend(
                &page[range.start.saturating_sub(start) as usize..page.len().min((range.end - start) as usize)],
            );
        }
        Ok(bytes)
    }

    /// For a pack that has turned out to be damaged, and may be put right.
    pub fn forget(&self, name: &str) {
        self.cache.retain(|(cached, _), _| **cached != *name);
    }

    async fn page(&self, name: &Arc<str>, size: u64, number: u64) -> Result<Bytes> {
        let read = self.archive.get_range(name, number * PAGE_BYTES..size.min((number + 1) * PAGE_BYTES));
        self.cache.get_or_insert_async(&(name.clone(), number), read).await
    }

    /// Whoever has read the page on one side of this one is likely to go on to the other.
    fn read_ahead(&self, name: &Arc<str>, size: u64, number: u64) {
        let has = |number: u64| self.cache.contains_key(&(name.clone(), number));
        let later = (number + 1..=number + PAGES_AHEAD).filter(|_| number > 0 && has(number - 1));
        let earlier = (number.saturating_sub(PAGES_AHEAD)..number).filter(|_| has(number + 1));
        for next in later.chain(earlier).filter(|next| next * PAGE_BYTES < size && !has(*next)) {
            let (pages, name) = (self.clone(), name.clone());
            // Whoever needs the page reads it again, and gets the error.
            tokio::spawn(async move { drop(pages.page(&name, size, next).await) });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn extents_read_the_same_across_pages_and_a_short_or_lost_pack_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let (archive, name) = (Archive::in_folder(&folder.path().join("a b%")).unwrap(), "t/pack".into());
        let bytes: Bytes = (0..3 * PAGE_BYTES + 5).map(|n| (n % 251) as u8).collect();
        archive.put("t/pack", bytes.clone()).await.unwrap();
        let (pages, size) = (Pages::of(archive.clone()), bytes.len() as u64);
        for (offset, length) in
            [(0, 1), (PAGE_BYTES - 1, 2), (PAGE_BYTES, PAGE_BYTES), (7, 2 * PAGE_BYTES), (size - 9, 9)]
        {
            let read = pages.read(&name, size, Extent { offset, length }).await.unwrap();
            assert!(read == bytes[offset as usize..][..length as usize]);
        }

        for (size, offset, length) in
            [(size, size + 1, 1), (size, size - 1, 2), (size, 1, u64::MAX), (u64::MAX, u64::MAX - 1, 1)]
        {
            assert!(matches!(pages.read(&name, size, Extent { offset, length }).await, Err(Error::Damaged(_))));
        }

        let last = async || Pages::of(archive.clone()).read(&name, size, Extent { offset: size - 1, length: 1 }).await;
        archive.put("t/pack", bytes.slice(..10)).await.unwrap();
        assert!(matches!(last().await, Err(Error::Damaged(name)) if name == "t/pack"));
        archive.delete_folder("t").await.unwrap();
        assert!(matches!(last().await, Err(Error::Missing(name)) if name == "t/pack"));
    }
}
