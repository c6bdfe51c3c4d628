//! The ingress's view of the store: cached triggers, and batched reads and writes.

use std::{collections::HashMap, sync::Arc};

use hookrun_core::{rules::Rules, trigger::Credential, units::MIB};
use hookrun_service::logging::ThrottledLog;
use hookrun_store::{Append, Appended, Appender, Partition, Result, Revision, Route, RouteKey, Store, TriggerId};
use quick_cache::sync::Cache;

use crate::batch::{Batcher, Work};

const MAX_CACHED_TRIGGERS: usize = 100_000;

/// A trigger, as reached through one of its URLs. It may be out of date: whatever is decided from it
/// counts only once Redis has confirmed its revision.
pub struct Target {
    pub id: TriggerId,
    pub revision: Revision,
    pub rules: Rules,
    /// `None` if the trigger has retired this URL.
    pub url: Option<Credential>,
}

/// The store failed, and the cause has been logged.
pub struct Unavailable;

pub struct Storage {
    pub store: Store,
    targets: Cache<RouteKey, Arc<Target>>,
    routes: Batcher<FindRoutes>,
    revisions: Batcher<CheckRevisions>,
    appends: HashMap<Partition, Batcher<Appender>>,
    compile_log: ThrottledLog,
}

impl Storage {
    pub fn start(store: Store) -> Self {
        Self {
            targets: Cache::new(MAX_CACHED_TRIGGERS),
            routes: Batcher::start(FindRoutes(store.clone())),
            revisions: Batcher::start(CheckRevisions(store.clone())),
            appends: store
                .partitions()
                .map(|partition| (partition, Batcher::start(store.appender(partition))))
                .collect(),
            compile_log: ThrottledLog::new(),
            store,
        }
    }

    /// `None` if the token leads to no trigger. That is never cached.
    pub async fn target(&self, key: RouteKey, token: &str) -> std::result::Result<Option<Arc<Target>>, Unavailable> {
        if let Some(cached) = self.targets.get(&key) {
            return Ok(Some(cached));
        }
        let Route::To(stored) = self.routes.ask(key).await.ok_or(Unavailable)? else { return Ok(None) };
        let rules = Rules::compile(&stored.trigger).map_err(|error| {
            self.compile_log.error(&format!("use {}", stored.trigger.full_name()), &error);
            Unavailable
        })?;
        let url = stored.trigger.urls.into_iter().find(|url| url.value == token);
        let target = Arc::new(Target { id: stored.id, revision: stored.revision, rules, url });
        self.targets.insert(key, target.clone());
        Ok(Some(target))
    }

    pub fn forget(&self, key: RouteKey) {
        self.targets.remove(&key);
    }

    pub async fn is_current(&self, target: &Target) -> std::result::Result<bool, Unavailable> {
        self.revisions.ask((target.id, target.revision)).await.ok_or(Unavailable)
    }

    pub async fn append(&self, target: &Target, append: Append) -> std::result::Result<Appended, Unavailable> {
        self.appends.get(&target.id.partition()).ok_or(Unavailable)?.ask(append).await.ok_or(Unavailable)
    }
}

struct FindRoutes(Store);

impl Work for FindRoutes {
    type Question = RouteKey;
    type Answer = Route;
    const PURPOSE: &str = "look up a URL";

    async fn run(&self, batch: &[RouteKey]) -> Result<Vec<Result<Route>>> {
        self.0.find_routes(batch).await
    }
}

struct CheckRevisions(Store);

impl Work for CheckRevisions {
    type Question = (TriggerId, Revision);
    type Answer = bool;
    const PURPOSE: &str = "check a trigger's revision";

    async fn run(&self, batch: &[Self::Question]) -> Result<Vec<Result<bool>>> {
        self.0.are_current(batch).await
    }
}

impl Work for Appender {
    type Question = Append;
    type Answer = Appended;
    const PURPOSE: &str = "store a delivery";
    const FULL_WEIGHT: usize = 2 * MIB;

    fn weight(append: &Append) -> usize {
        append.weight()
    }

    async fn run(&self, batch: &[Append]) -> Result<Vec<Result<Appended>>> {
        self.append(batch).await
    }
}
