//! How many sockets and name lookups one tenant may have. They outlive the attempts that start them.

use std::{
    io,
    net::{SocketAddr, ToSocketAddrs},
    sync::Arc,
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Each takes a thread, which cannot be stopped, for as long as the name server likes.
const LOOKUPS_AT_ONCE: usize = 16;

pub(super) struct Allowance {
    /// Connections that may stay open between requests: among all tenants, and this one's.
    kept: [Arc<Semaphore>; 2],
    open: Arc<Semaphore>,
    lookups: Arc<Semaphore>,
}

/// Held by one connection.
pub(super) struct Ticket {
    _open: OwnedSemaphorePermit,
    kept: Option<(OwnedSemaphorePermit, OwnedSemaphorePermit)>,
}

impl Allowance {
    /// `size` is how many connections all tenants together may keep. Each may keep half.
    pub fn new(kept_by_all: Arc<Semaphore>, size: usize) -> Self {
        let permits = |count| Arc::new(Semaphore::new(count));
        Self {
            kept: [kept_by_all, permits(size.div_ceil(2))],
            // Those that are kept, as many in use, and some whose requests found another connection first.
            open: permits(2 * size),
            lookups: permits(LOOKUPS_AT_ONCE),
        }
    }

    pub fn ticket(&self) -> io::Result<Ticket> {
        let take = |permits: &Arc<Semaphore>| permits.clone().try_acquire_owned().ok();
        let open = take(&self.open).ok_or_else(|| io::Error::other("too many connections are open"))?;
        Ok(Ticket { _open: open, kept: take(&self.kept[0]).zip(take(&self.kept[1])) })
    }

    pub async fn resolve(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        if let Ok(address) = host.parse() {
            return Ok(vec![SocketAddr::new(address, port)]);
        }
        let (host, permit) = (host.to_owned(), self.lookups.clone().acquire_owned().await);
        let look_up = move || {
            let _until_it_ends = permit;
            (host, port).to_socket_addrs().map(Iterator::collect)
        };
        tokio::task::spawn_blocking(look_up).await?
    }
}

impl Ticket {
    /// Otherwise its connection serves one request.
    pub fn may_stay_open(&self) -> bool {
        self.kept.is_some()
    }
}
