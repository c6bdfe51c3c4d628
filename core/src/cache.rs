//! A cache that is bounded by the memory that its entries take.

use std::hash::Hash;

use quick_cache::{OptionsBuilder, Weighter, sync::Cache};

pub type SizedCache<K, V> = Cache<K, V, Size<K, V>>;

#[derive(Clone)]
pub struct Size<K, V>(fn(&K, &V) -> usize);

impl<K, V> Weighter<K, V> for Size<K, V> {
    fn weight(&self, key: &K, value: &V) -> u64 {
        (self.0)(key, value) as u64
    }
}

/// It has one shard, since an entry is kept only if it fits in its shard.
pub fn sized<K: Eq + Hash + Clone, V: Clone>(
    bytes: usize,
    usual_entries: usize,
    size_of: fn(&K, &V) -> usize,
) -> SizedCache<K, V> {
    let options =
        OptionsBuilder::new().shards(1).estimated_items_capacity(usual_entries).weight_capacity(bytes as u64).build();
    let options = options.expect("both capacities are set");
    Cache::with_options(options, Size(size_of), Default::default(), Default::default())
}
