//! How many bytes of large bodies may be in flight.

use std::sync::Arc;

use hookrun_core::units::{KIB, MIB};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The number of attempts is bound enough for bodies up to this size, so they never wait behind large ones.
pub const LIGHT_BYTES: usize = 64 * KIB;
pub const ROUTE_BYTES: usize = 32 * MIB;
pub const NAMESPACE_BYTES: usize = 96 * MIB;
pub const ALL_BYTES: usize = 384 * MIB;

/// A route's, its namespace's and the dispatcher's.
#[derive(Clone)]
pub struct ByteBudget(pub [Arc<Semaphore>; 3]);

/// Room for one body, until it is dropped.
pub struct Reservation<'a> {
    budget: &'a ByteBudget,
    /// One of each, or none.
    permits: Vec<OwnedSemaphorePermit>,
}

impl ByteBudget {
    pub async fn reserve(&self, size: usize) -> Reservation<'_> {
        let mut permits = Vec::new();
        for budget in self.0.iter().filter(|_| counted(size) > 0) {
            permits.extend(budget.clone().acquire_many_owned(counted(size)).await);
        }
        Reservation { budget: self, permits }
    }
}

impl Reservation<'_> {
    /// False if there is no room for that size just now. It must be dropped then.
    pub fn resize(&mut self, size: usize) -> bool {
        let (held, wanted) = (self.permits.first().map_or(0, |it| it.num_permits()), counted(size));
        if let Some(excess) = held.checked_sub(wanted as usize) {
            self.permits.iter_mut().for_each(|permit| drop(permit.split(excess)));
            return true;
        }
        self.permits.clear();
        self.permits.extend(self.budget.0.iter().map_while(|it| it.clone().try_acquire_many_owned(wanted).ok()));
        self.permits.len() == self.budget.0.len()
    }
}

/// One that is larger than a route may hold goes by itself.
fn counted(size: usize) -> u32 {
    if size > LIGHT_BYTES { size.min(ROUTE_BYTES) as u32 } else { 0 }
}
