//! How many attempts and bytes may be in flight: in all, for a namespace, and for a route.
//!
//! An attempt cannot be taken back, so slow endpoints end up holding whatever they are allowed. The last quarter of the
//! dispatcher's room is therefore only for namespaces that hold little, and that of a namespace's for such routes.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use tokio::sync::{Notify, Semaphore};

use super::{
    RouteKey,
    memory::{ALL_BYTES, ByteBudget, NAMESPACE_BYTES, ROUTE_BYTES},
};

/// What a route may hold of the part that is kept back, and what share of the whole a namespace may.
const LITTLE_FOR_ROUTE: usize = 2;
const LITTLE_FOR_NAMESPACE: usize = 64;

pub struct Room {
    size: usize,
    ledger: Mutex<Ledger>,
    bytes: Arc<Semaphore>,
    freed: Notify,
}

#[derive(Default)]
struct Ledger {
    held: usize,
    namespaces: HashMap<String, Namespace>,
}

struct Namespace {
    held: usize,
    bytes: Arc<Semaphore>,
    routes: HashMap<RouteKey, Route>,
}

struct Route {
    held: usize,
    bytes: Arc<Semaphore>,
    is_barred: bool,
}

/// Room for some attempts of one route, until it is dropped.
pub struct Claim {
    room: Arc<Room>,
    namespace: String,
    pub route: RouteKey,
    pub count: usize,
    pub bytes: ByteBudget,
    bars: bool,
}

impl Room {
    pub fn new(size: usize) -> Self {
        Self { size, ledger: Mutex::default(), bytes: Semaphore::new(ALL_BYTES).into(), freed: Notify::new() }
    }

    /// Resolves once a claim has been given up since the last time.
    pub async fn freed(&self) {
        self.freed.notified().await;
    }

    /// How many namespaces can start nothing. `None` if that is so of all.
    pub fn full_namespaces(&self) -> Option<usize> {
        let ledger = self.lock();
        let is_full = |it: &&Namespace| self.free(&ledger, it.held, 0) == 0;
        (ledger.held < self.size).then(|| ledger.namespaces.values().filter(is_full).count())
    }

    /// How many of its routes hold some. `None` if none can start anything.
    pub fn busy_routes(&self, namespace: &str) -> Option<usize> {
        let ledger = self.lock();
        let (held, routes) = ledger.namespaces.get(namespace).map_or((0, 0), |it| (it.held, it.routes.len()));
        (self.free(&ledger, held, 0) > 0).then_some(routes)
    }

    /// For up to `most` attempts.
    pub fn claim(self: &Arc<Self>, namespace: &str, route: RouteKey, most: usize) -> Option<Claim> {
        let mut ledger = self.lock();
        let of_namespace = ledger.namespaces.get(namespace);
        let of_route = of_namespace.and_then(|it| it.routes.get(&route));
        let count =
            self.free(&ledger, of_namespace.map_or(0, |it| it.held), of_route.map_or(0, |it| it.held)).min(most);
        if count == 0 || of_route.is_some_and(|it| it.is_barred) {
            return None;
        }
        ledger.held += count;
        let new_namespace =
            || Namespace { held: 0, bytes: Semaphore::new(NAMESPACE_BYTES).into(), routes: HashMap::new() };
        let of_namespace = ledger.namespaces.entry(namespace.into()).or_insert_with(new_namespace);
        of_namespace.held += count;
        let new_route = || Route { held: 0, bytes: Semaphore::new(ROUTE_BYTES).into(), is_barred: false };
        let of_route = of_namespace.routes.entry(route).or_insert_with(new_route);
        of_route.held += count;
        let bytes = ByteBudget([of_route.bytes.clone(), of_namespace.bytes.clone(), self.bytes.clone()]);
        Some(Claim { room: self.clone(), namespace: namespace.into(), route, count, bytes, bars: false })
    }

    /// For a route that holds `by_route`, in a namespace that holds `by_namespace`.
    fn free(&self, ledger: &Ledger, by_namespace: usize, by_route: usize) -> usize {
        let within = |size: usize, held: usize, little: usize, own: usize| {
            let (open_to_all, kept_back) = ((size - size / 4).saturating_sub(held), size - held);
            open_to_all.max(kept_back.min(little.saturating_sub(own)))
        };
        let little = (self.size / LITTLE_FOR_NAMESPACE).max(LITTLE_FOR_ROUTE);
        let for_namespace = within(self.size, ledger.held, little, by_namespace);
        for_namespace.min(within(self.size.div_ceil(2), by_namespace, LITTLE_FOR_ROUTE, by_route))
    }

    fn lock(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("nothing panics under this lock")
    }
}

impl Claim {
    pub fn shrink_to(&mut self, count: usize) {
        let freed = self.count - count;
        if freed == 0 {
            return;
        }
        self.count = count;
        let mut ledger = self.room.lock();
        ledger.held -= freed;
        let of_namespace = ledger.namespaces.get_mut(&self.namespace).expect("a claim keeps its namespace listed");
        of_namespace.held -= freed;
        let of_route = of_namespace.routes.get_mut(&self.route).expect("a claim keeps its route listed");
        of_route.held -= freed;
        of_route.is_barred &= !self.bars;
        if of_route.held == 0 {
            of_namespace.routes.remove(&self.route);
        }
        if of_namespace.held == 0 {
            ledger.namespaces.remove(&self.namespace);
        }
        self.room.freed.notify_one();
    }

    /// Until this is dropped, its route gets no other.
    pub fn bar_route(&mut self) {
        self.shrink_to(1);
        self.bars = true;
        let mut ledger = self.room.lock();
        let of_route = ledger.namespaces.get_mut(&self.namespace).and_then(|it| it.routes.get_mut(&self.route));
        of_route.expect("a claim keeps its route listed").is_barred = true;
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use hookrun_core::units::{KIB, MIB};
    use hookrun_store::RunId;

    use super::{super::memory::Reservation, *};

    fn route(serial: u16) -> RouteKey {
        (RunId::parse(&format!("run_{}", "a".repeat(32))).unwrap().trigger(), serial)
    }

    /// Each of `routes` takes all that it can, up to 32.
    fn crowd(room: &Arc<Room>, namespace: &str, routes: u16) -> Vec<Claim> {
        (0..routes).filter_map(|serial| room.claim(namespace, route(serial), 32)).collect()
    }

    fn total(claims: &[Claim]) -> usize {
        claims.iter().map(|claim| claim.count).sum()
    }

    #[test]
    fn hundreds_of_slow_routes_leave_room_for_their_neighbour_and_for_other_namespaces() {
        let room = Arc::new(Room::new(4096));
        let slow = crowd(&room, "slow", 300);
        assert_eq!((slow.len(), slow[0].count, slow[299].count), (300, 32, 2));
        assert!(crowd(&room, "slow", 300).is_empty());
        assert_eq!(room.claim("slow", route(300), 32).unwrap().count, 2);
        assert_eq!(room.claim("other", route(0), 256).unwrap().count, 256);
        drop(slow);
        let ledger = room.lock();
        assert_eq!((ledger.held, ledger.namespaces.len()), (0, 0));
    }

    #[test]
    fn a_dozen_slow_namespaces_leave_room_for_another_and_never_pass_the_limit() {
        let room = Arc::new(Room::new(4096));
        let mut slow: Vec<_> = (0..12).flat_map(|n| crowd(&room, &format!("slow{n}"), 2000)).collect();
        assert_eq!((room.full_namespaces(), room.busy_routes("slow0")), (Some(12), None));
        assert_eq!(total(&crowd(&room, "other", 9)), 64);
        slow.extend((12..99).flat_map(|n| crowd(&room, &format!("slow{n}"), 9)));
        assert_eq!((total(&slow), room.full_namespaces()), (4096, None));
    }

    #[test]
    fn a_barred_route_gets_nothing_until_that_claim_is_dropped() {
        let room = Arc::new(Room::new(64));
        let (mut earlier, mut barring) = (room.claim("a", route(0), 4).unwrap(), room.claim("a", route(0), 4).unwrap());
        barring.bar_route();
        earlier.shrink_to(1);
        assert!(room.claim("a", route(0), 4).is_none() && room.claim("a", route(1), 4).is_some());
        drop(barring);
        assert!(room.claim("a", route(0), 4).is_some());
    }

    #[test]
    fn large_bodies_wait_for_their_own_route_and_namespace_and_small_ones_never() {
        let room = Arc::new(Room::new(4096));
        let (claims, other) = (crowd(&room, "slow", 4), crowd(&room, "other", 1));
        fn reserve(claim: &Claim, size: usize) -> Option<Reservation<'_>> {
            claim.bytes.reserve(size).now_or_never()
        }
        let mut first = reserve(&claims[0], 25 * MIB).unwrap();
        assert!(reserve(&claims[0], 25 * MIB).is_none());
        let _held = [&claims[1], &claims[2]].map(|claim| reserve(claim, 99 * MIB).unwrap());
        assert!(reserve(&claims[3], 25 * MIB).is_none());
        assert!(reserve(&claims[0], 64 * KIB).is_some() && reserve(&other[0], 25 * MIB).is_some());
        assert!(first.resize(MIB) && first.resize(2 * MIB));
        let _fourth = reserve(&claims[3], 25 * MIB).unwrap();
        assert!(!first.resize(25 * MIB));
    }
}
