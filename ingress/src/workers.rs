//! Keeps heavy work off the I/O threads, and any one trigger from taking all the others.

use std::{
    num::NonZeroUsize,
    sync::{Arc, LazyLock},
    thread::available_parallelism,
};

use tokio::sync::Semaphore;

static CORES: LazyLock<usize> = LazyLock::new(|| available_parallelism().map_or(1, NonZeroUsize::get));

/// Bounds the threads, and with them the memory that inflated and parsed bodies take.
pub struct Workers(Arc<Semaphore>);

/// One trigger's part of the workers: half of them.
pub struct WorkerShare(Arc<Semaphore>);

impl Default for Workers {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(2 * *CORES)))
    }
}

impl Default for WorkerShare {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(*CORES)))
    }
}

impl Workers {
    /// `None` if the work panicked.
    pub async fn run<T: Send + 'static>(
        &self,
        share: &WorkerShare,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let permits = (share.0.clone().acquire_owned().await, self.0.clone().acquire_owned().await);
        // The thread keeps the permits, since it goes on if the sender hangs up.
        let work = move || {
            let _permits = permits;
            work()
        };
        tokio::task::spawn_blocking(work).await.ok()
    }
}
