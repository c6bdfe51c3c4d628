//! The ingress's view of the store: cached triggers, and batched reads and writes.

use std::{collections::HashMap, net::IpAddr, sync::Arc};

use hookrun_core::{offers::OfferedSecret, rules::Rules, trigger::Credential, units::MIB};
use hookrun_service::{logging::ThrottledLog, now_ms};
use hookrun_store::{Append, Appended, Appender, Partition, Put, Result, Revision, Route, RouteKey, Store, TriggerId};
use quick_cache::sync::Cache;

use crate::{
    batch::{Batcher, Work},
    workers::Share,
};

const MAX_CACHED_TRIGGERS: usize = 100_000;

static LOG: ThrottledLog = ThrottledLog::new();

/// A trigger, as reached through one of its URLs. It may be out of date: whatever is decided from it
/// counts only once Redis has confirmed its revision.
pub struct Target {
    pub id: TriggerId,
    pub revision: Revision,
    pub rules: Rules,
    /// `None` if the trigger has retired this URL.
    pub url: Option<Credential>,
    pub workers: Share,
}

/// The store failed, and the cause has been logged.
pub struct Unavailable;

impl From<hookrun_store::Error> for Unavailable {
    fn from(error: hookrun_store::Error) -> Self {
        LOG.error("use the store", &error);
        Self
    }
}

type Answer<T> = std::result::Result<T, Unavailable>;

pub struct Storage {
    pub store: Store,
    targets: Cache<RouteKey, Arc<Target>>,
    routes: Batcher<FindRoutes>,
    revisions: Batcher<CheckRevisions>,
    public_url: Batcher<ReadPublicUrl>,
    appends: HashMap<Partition, Batcher<Appender>>,
}

impl Storage {
    pub fn start(store: Store) -> Self {
        Self {
            targets: Cache::new(MAX_CACHED_TRIGGERS),
            routes: Batcher::start(FindRoutes(store.clone())),
            revisions: Batcher::start(CheckRevisions(store.clone())),
            public_url: Batcher::start(ReadPublicUrl(store.clone())),
            appends: store
                .partitions()
                .map(|partition| (partition, Batcher::start(store.appender(partition))))
                .collect(),
            store,
        }
    }

    /// `None` if the URL leads to no trigger. That is never cached. A fixed path has no `token`.
    pub async fn target(&self, key: &RouteKey, token: Option<&str>) -> Answer<Option<Arc<Target>>> {
        if let Some(cached) = self.targets.get(key) {
            return Ok(Some(cached));
        }
        let stored = match self.routes.ask(key.clone()).await.ok_or(Unavailable)? {
            Route::To(stored) => stored,
            Route::Nowhere => return Ok(None),
            Route::Changing => return Err(Unavailable),
        };
        let rules = Rules::compile(&stored.trigger).map_err(|error| {
            LOG.error(&format!("use {}", stored.trigger.full_name()), &error);
            Unavailable
        })?;
        let url = match token {
            Some(token) => stored.trigger.urls.into_iter().find(|url| url.value == token),
            None => Some(Credential::of_path()),
        };
        let target =
            Arc::new(Target { id: stored.id, revision: stored.revision, rules, url, workers: Share::default() });
        self.targets.insert(key.clone(), target.clone());
        Ok(Some(target))
    }

    pub fn forget(&self, key: &RouteKey) {
        self.targets.remove(key);
    }

    pub async fn is_current(&self, target: &Target) -> Answer<bool> {
        self.revisions.ask((target.id, target.revision)).await.ok_or(Unavailable)
    }

    /// `None` until a dispatcher has started.
    pub async fn public_url(&self) -> Answer<Option<String>> {
        self.public_url.ask(()).await.ok_or(Unavailable)
    }

    pub async fn append(&self, target: &Target, append: Append) -> Answer<Appended> {
        self.appends.get(&target.id.partition()).ok_or(Unavailable)?.ask(append).await.ok_or(Unavailable)
    }

    /// Whether the trigger holds the offer now, or `None` if it has changed.
    pub async fn hold_offer(&self, target: &Target, offered: &OfferedSecret, client: IpAddr) -> Answer<Option<bool>> {
        let stored = self.store.trigger_by_id(target.id).await?;
        let Some(stored) = stored.filter(|stored| stored.revision == target.revision) else { return Ok(None) };
        let mut trigger = stored.trigger.clone();
        let is_held = trigger.hold_offer(offered, client, now_ms());
        if trigger == stored.trigger {
            self.store.confirm(stored.id).await?;
            return Ok(Some(is_held));
        }
        let put = self.store.put_trigger(stored.id, Some(&stored), &trigger, &target.rules).await?;
        Ok(matches!(put, Put::Stored(_)).then_some(is_held))
    }
}

struct ReadPublicUrl(Store);

impl Work for ReadPublicUrl {
    type Question = ();
    type Answer = Option<String>;
    const PURPOSE: &str = "read the public URL";

    async fn run(&self, batch: &[()]) -> Result<Vec<Result<Option<String>>>> {
        Ok(vec![Ok(self.0.public_url().await?); batch.len()])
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
