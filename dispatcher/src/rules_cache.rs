//! The compiled settings of the triggers whose runs need them when they are leased.

use std::sync::Arc;

use hookrun_core::{
    cache::{self, SizedCache},
    rules::Rules,
    units::MIB,
};
use hookrun_store::{Revision, Store, StoredTrigger, TriggerId};
use prost::Message;

use crate::api::{ApiError, off_thread};

const CAPACITY_BYTES: usize = 64 * MIB;
const USUAL_TRIGGERS: usize = 1024;
/// A rough measure of what compiling adds: routes multiply the trigger's settings, and trees outweigh their text.
const BYTES_PER_ROUTE: usize = 4096;
const GROWTH_BY_COMPILING: usize = 16;

type Key = (TriggerId, Revision);

/// A revision never changes, so an entry is never out of date. Those that are no longer asked for drop out.
pub struct RulesCache(SizedCache<Key, Entry>);

#[derive(Clone)]
struct Entry {
    rules: Arc<Rules>,
    bytes: usize,
}

impl Default for RulesCache {
    fn default() -> Self {
        // One that is over the capacity would be compiled anew for every lease.
        Self(cache::sized(CAPACITY_BYTES, USUAL_TRIGGERS, |_, entry: &Entry| entry.bytes.min(CAPACITY_BYTES / 8)))
    }
}

impl RulesCache {
    /// At that revision, or at a later one if it has been replaced. Without one, Redis is asked for the current.
    /// Fails with `NoRun` if the trigger has been deleted, since its runs went with it.
    pub async fn get(&self, store: &Store, id: TriggerId, revision: Option<Revision>) -> Result<Arc<Rules>, ApiError> {
        let read = async || store.trigger_by_id(id).await?.ok_or(ApiError::NoRun);
        let entry = match revision {
            Some(revision) => self.0.get_or_insert_async(&(id, revision), async { compile(read().await?).await }).await,
            None => {
                let stored = read().await?;
                self.0.get_or_insert_async(&(id, stored.revision), compile(stored)).await
            }
        };
        Ok(entry?.rules)
    }
}

async fn compile(StoredTrigger { trigger, .. }: StoredTrigger) -> Result<Entry, ApiError> {
    let text_bytes = trigger.encoded_len();
    let rules = off_thread(move || Rules::compile(&trigger)).await?;
    Ok(Entry {
        bytes: text_bytes * GROWTH_BY_COMPILING + rules.routes.all().len() * BYTES_PER_ROUTE,
        rules: rules.into(),
    })
}
