//! Fetches the keys that senders publish, and keeps them for the rules to find.
//!
//! Each trigger has a [`Keyring`] of its own, so that neither a slow server nor a flood of made-up key ids holds up another.

mod budget;
mod caller;
mod known;
mod ring;

use std::sync::Arc;

use hookrun_core::{
    cache::{self, SizedCache},
    keys::{Call, KeySet, KeyStore, Wanted},
    rules::Rules,
    units::MIB,
};
use quick_cache::sync::Cache;
use tokio::runtime::Handle;

pub use self::ring::Keyring;
use self::{caller::Caller, known::Known};
use crate::{Guard, Proxy};

const MAX_RINGS: usize = 10_000;
const MAX_NAMESPACES: usize = 1000;
const KEPT_BYTES: usize = 128 * MIB;

/// Told what a call was for, `keys` or `confirmation`, and its outcome: `ok`, `failed`, or `limited` if it was not made.
pub type Tally = Box<dyn Fn(&'static str, &'static str) + Send + Sync>;

pub struct Keys {
    rings: Cache<(String, [u8; 32]), Arc<Keyring>>,
    /// By namespace.
    callers: Cache<String, Caller>,
    caller: Caller,
    shared: Arc<Shared>,
}

struct Shared {
    /// By a ring's serial.
    known: SizedCache<(u64, Arc<Call>), Arc<Known>>,
    tally: Tally,
}

impl Keys {
    pub fn new(guard: Guard, proxy: Option<Proxy>, tally: Tally) -> Self {
        let known = cache::sized(KEPT_BYTES, MAX_RINGS, |_, known: &Arc<Known>| known.keys.weight());
        Self {
            rings: Cache::new(MAX_RINGS),
            callers: Cache::new(MAX_NAMESPACES),
            caller: Caller::new(guard, proxy),
            shared: Shared { known, tally }.into(),
        }
    }

    /// Lets rules find their keys, if they fetch any. What is not at hand is refused, and the ring can wait for it.
    /// `owner` names their trigger within the namespace.
    pub fn lend(&self, rules: &mut Rules, namespace: &str, owner: &str) -> Option<Arc<Keyring>> {
        let ring = self.ring(rules, namespace, owner)?;
        rules.use_keys(ring.clone());
        Some(ring)
    }

    /// The same for rules that are used on a blocking thread, and can wait by themselves.
    pub fn lend_to_thread(&self, rules: &mut Rules, namespace: &str, owner: &str) {
        if let Some(ring) = self.ring(rules, namespace, owner) {
            rules.use_keys(Arc::new(Blocking(ring)));
        }
    }

    fn ring(&self, rules: &Rules, namespace: &str, owner: &str) -> Option<Arc<Keyring>> {
        let make = || {
            let caller = self.callers.get_or_insert_with(namespace, || Ok::<_, ()>(self.caller.for_another_tenant()));
            caller.map(|caller| Keyring::new(self.shared.clone(), caller))
        };
        self.rings.get_or_insert_with(&(format!("{namespace}/{owner}"), rules.key_source()?), make).ok()
    }
}

struct Blocking(Arc<Keyring>);

impl KeyStore for Blocking {
    fn find(&self, wanted: &Wanted) -> Result<Arc<KeySet>, String> {
        Handle::current().block_on(self.0.wait_for(wanted, Keyring::deadline()));
        self.0.find(wanted)
    }
}
