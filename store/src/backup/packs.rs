//! The packs that Redis refers to, so that a backup can tell one that the archive has lost from one that it has removed.

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream};

use crate::{
    Result, Store,
    archive::packs::Pack,
    format::{ids::TriggerId, keys::Scope},
    redis::{lexical, link::With, script},
};

const TRIGGERS_AT_ONCE: usize = 16;

impl Store {
    /// Their sizes, by name. It is not of one instant, but each was needed at some time during the call.
    pub async fn needed_packs(&self) -> Result<BTreeMap<String, u64>> {
        let mut packs = Vec::new();
        for partition in self.partitions() {
            packs.extend(self.id_packs(partition).await?.into_iter().map(|(pack, _)| pack));
            let members = self.scan_all::<f64>("ZSCAN", &Scope::Partition(partition).key("members"), "*").await?;
            let reads = stream::iter(&members).map(|(member, _)| self.packs_of(lexical::last_word(member)));
            packs.extend(reads.buffer_unordered(TRIGGERS_AT_ONCE).try_concat().await?);
        }
        Ok(packs.into_iter().map(|pack| (pack.name.to_string(), pack.size)).collect())
    }

    async fn packs_of(&self, trigger: &str) -> Result<Vec<Pack>> {
        let (scope, mut packs, mut cursor) = (Scope::Trigger(TriggerId::parse(trigger)?), Vec::new(), Some(0));
        while let Some(from) = cursor {
            let (next, more): (u64, Vec<Pack>) = self.0.reads.read(script::LIST_PACKS.call(scope).with(from)).await?;
            packs.extend(more);
            cursor = Some(next).filter(|next| *next != 0);
        }
        Ok(packs)
    }
}
