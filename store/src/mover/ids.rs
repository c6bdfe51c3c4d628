//! Merges and divides a partition's packs of delivery ids, so that a lookup reads few, and drops the entries of events that
//! are gone.

use std::collections::{BTreeMap, HashMap};

use hookrun_core::{
    time::{days, millis},
    units::MIB,
};
use redis::Cmd;

use crate::{
    Result, Store,
    archive::{
        ids::{Branch, IdEntry, place_of},
        packs::Pack,
    },
    format::{
        ids::{Partition, TriggerId},
        keys::Scope,
    },
    redis::{lexical, link::With, script},
};

/// So many of one branch and about one size are merged.
const PACKS_PER_MERGE: usize = 4;
/// More are divided, which bounds the memory for a merge.
const FULL_ENTRIES: usize = 400_000;
/// Only an id that very many events have makes a larger pack, which is merged no further.
const FULL_BYTES: u64 = 10 * MIB as u64;
const TRIGGERS_PER_READ: usize = 1000;

/// Those to merge, or one that is due to be looked through.
fn choose(packs: Vec<(Pack, u64)>, now_ms: u64) -> Vec<Pack> {
    let stale =
        packs.iter().find(|(_, written_ms)| written_ms + millis(days(7)) < now_ms).map(|(pack, _)| pack.clone());
    let mut tiers = BTreeMap::<_, Vec<_>>::new();
    for (pack, _) in packs.into_iter().filter(|(pack, _)| pack.size < FULL_BYTES) {
        let tier = (pack.size / 4096 + 1).ilog(PACKS_PER_MERGE as u64);
        tiers.entry((Branch::of(&pack), tier)).or_default().push(pack);
    }
    let mut tier = tiers.into_values().find(|tier| tier.len() >= PACKS_PER_MERGE).unwrap_or(Vec::from_iter(stale));
    tier.truncate(PACKS_PER_MERGE);
    tier
}

pub(super) fn replace_id_packs(partition: Partition, new: &[Pack], old: &[Pack]) -> Cmd {
    let call = script::REPLACE_ID_PACKS.call(Scope::Partition(partition)).with(new.len());
    new.iter().chain(old).fold(call, |call, pack| call.with(pack.to_string()))
}

impl Store {
    /// Says whether it has merged any.
    pub(super) async fn merge_ids(&self, partition: Partition, now_ms: u64) -> Result<bool> {
        let (scope, mut packs) = (Scope::Partition(partition), self.id_packs(partition).await?);
        if choose(packs.clone(), now_ms).is_empty() {
            return Ok(false);
        }
        let damaged: Vec<String> = self.0.reads.read(redis::cmd("HKEYS").with(scope.key("damage"))).await?;
        packs.retain(|(pack, _)| !damaged.iter().any(|name| *name == *pack.name));
        let chosen = choose(packs, now_ms);
        let Some(branch) = chosen.first().map(Branch::of) else { return Ok(false) };
        let (_turn, mut entries) = (self.archiving()?.large_packs.acquire().await, Vec::new());
        for pack in &chosen {
            match self.add_ids_in(pack, &mut entries).await {
                // It is now noted as damaged, and the next round passes over it.
                Err(error) if error.is_lost_pack() => return Ok(false),
                read => read?,
            }
        }
        self.drop_dead(partition, &mut entries).await?;
        // Dividing does not shrink the pack of one id, so looking through it must not make its branch ever longer.
        let is_full = chosen.len() > 1 && entries.len() > FULL_ENTRIES;
        let mut written = Vec::new();
        for (branch, entries) in if is_full { branch.divide(entries) } else { vec![(branch, entries)] } {
            written.extend(self.put_ids(partition, &branch, entries).await?);
        }
        self.0.writes.write(scope, replace_id_packs(partition, &written, &chosen)).await
    }

    /// Those from before their trigger's oldest segment.
    async fn drop_dead(&self, partition: Partition, entries: &mut Vec<IdEntry>) -> Result<()> {
        let mut oldest: HashMap<TriggerId, u64> =
            entries.iter().map(|entry| (place_of(entry, partition).0, u64::MAX)).collect();
        for ids in Vec::from_iter(oldest.keys().copied()).chunks(TRIGGERS_PER_READ) {
            let first = |id: &TriggerId| lexical::range(&Scope::Trigger(*id).key("index"), Some("pack"), None, 1);
            let mut replies = self.0.reads.read_all(ids.iter().map(first).collect::<Vec<_>>()).await;
            for id in ids {
                let members: Vec<String> = replies.take()?;
                oldest.extend(members.first().map(|member| (*id, lexical::last_word(member).parse().unwrap_or(0))));
            }
        }
        entries.retain(|entry| {
            let (trigger, position) = place_of(entry, partition);
            position >= oldest[&trigger]
        });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn four_packs_are_merged_only_if_they_are_of_one_branch_and_about_one_size() {
        let chosen = |packs: &[(&str, u64)]| {
            let pack = |(name, size): &(&str, u64)| (Pack::parse(&format!("0/ids/{name} {size} 0")).unwrap(), 0);
            Vec::from_iter(choose(packs.iter().map(pack).collect(), 0).iter().map(|it| it.name[6..].to_owned()))
        };
        let mut packs = Vec::from_iter(["a", "0-a", "1-a", "2-a", "10-a", "1-b", "1-c"].map(|name| (name, 2_000_000)));
        packs.push(("1-small", 100));
        assert_eq!(chosen(&packs), [""; 0]);
        packs.extend([("1-d", 2_100_000), ("1-e", 2_000_000)]);
        assert_eq!(chosen(&packs), ["1-a", "1-b", "1-c", "1-d"]);
    }
}
