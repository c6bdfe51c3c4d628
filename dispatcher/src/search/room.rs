//! Bounds what searches take of a dispatcher, so that leases and destinations always have their share.

use std::{
    collections::HashMap,
    num::NonZero,
    sync::{Arc, Mutex},
    thread::available_parallelism,
};

use hookrun_service::metrics::{Counter, Gauge, Metrics};
use tokio::sync::Semaphore;

use crate::api::{ApiError, off_thread};

const MAX_SEARCHES: usize = 32;
const MAX_SEARCHES_OF_NAMESPACE: usize = 8;

pub struct Room {
    /// By namespace.
    open: Arc<Mutex<HashMap<Option<String>, usize>>>,
    /// Fair, so that a heavy search takes turns with the others.
    threads: Arc<Semaphore>,
    open_count: Gauge,
    pub(super) searched: Counter,
}

/// One search's.
pub struct Place {
    open: Arc<Mutex<HashMap<Option<String>, usize>>>,
    namespace: Option<String>,
    open_count: Gauge,
}

impl Room {
    pub fn new(metrics: &Metrics) -> Self {
        // Two at least, since a thread also waits for what it reads.
        let threads = (available_parallelism().map_or(1, NonZero::get) / 2).clamp(2, 8);
        Self {
            open: Arc::default(),
            threads: Semaphore::new(threads).into(),
            open_count: metrics.add("searches", "Searches and exports that are under way", Gauge::default()),
            searched: metrics.add("searched_runs", "Runs that searches and operations looked at", Counter::default()),
        }
    }

    pub fn enter(&self, namespace: Option<String>) -> Result<Place, ApiError> {
        let mut open = self.open.lock().expect("nothing panics under this lock");
        if open.values().sum::<usize>() >= MAX_SEARCHES || open.get(&namespace) >= Some(&MAX_SEARCHES_OF_NAMESPACE) {
            return Err(ApiError::TooManySearches);
        }
        *open.entry(namespace.clone()).or_default() += 1;
        self.open_count.inc();
        Ok(Place { open: self.open.clone(), namespace, open_count: self.open_count.clone() })
    }

    /// Off the I/O threads, when its turn comes.
    pub(super) async fn work<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let turn = self.threads.clone().acquire_owned().await;
        off_thread(move || (work(), turn).0).await
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut open = self.open.lock().expect("nothing panics under this lock");
        open.entry(self.namespace.clone()).and_modify(|count| *count -= 1);
        open.retain(|_, count| *count > 0);
        self.open_count.dec();
    }
}
