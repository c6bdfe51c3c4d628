//! What attempts share: a namespace's connections, and a route's certificates and token.

use std::{sync::Arc, time::Duration};

use hookrun_core::{destination::Destination, routes::Route};
use hookrun_outbound::{Endpoint, Sender};
use hookrun_store::Revision;
use quick_cache::sync::Cache;

use super::RouteKey;
use crate::api::ApiError;

const ENDPOINTS: usize = 4096;
const NAMESPACES: usize = 4096;

pub struct Endpoints {
    first_sender: Sender,
    senders: Cache<String, Sender>,
    /// A revision never changes, so an entry is never out of date. Those that are no longer asked for drop out.
    of_routes: Cache<(RouteKey, Option<Revision>), Arc<Endpoint>>,
}

impl Endpoints {
    pub fn new(first_sender: Sender) -> Self {
        Self { first_sender, senders: Cache::new(NAMESPACES), of_routes: Cache::new(ENDPOINTS) }
    }

    /// `None` if the route has no destination.
    pub fn shared(
        &self,
        namespace: &str,
        key: (RouteKey, Option<Revision>),
        route: &Route,
    ) -> Result<Option<Arc<Endpoint>>, ApiError> {
        let make = |settings| self.make(namespace, settings, route.attempt_timeout).map(Arc::new);
        route
            .destination
            .as_ref()
            .map(|settings| self.of_routes.get_or_insert_with(&key, || make(settings)))
            .transpose()
    }

    /// With a token of its own, and a timeout of at most `time_limit`.
    pub fn make(&self, namespace: &str, settings: &Destination, time_limit: Duration) -> Result<Endpoint, ApiError> {
        let new_sender = || Ok::<_, ApiError>(self.first_sender.for_another_tenant());
        let sender = self.senders.get_or_insert_with(namespace, new_sender)?;
        let settings = Destination { timeout: settings.timeout.min(time_limit), ..settings.clone() };
        Ok(Endpoint::of_destination(settings, &sender)?)
    }
}
