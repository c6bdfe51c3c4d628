//! Keeps a request that a trigger has refused. Its reply does not depend on that.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use hookrun_core::{
    admission::Head,
    arrival::Arrival,
    readmission::{self, Kept},
    reply::Refusal,
};
use hookrun_service::now_ms;
use hookrun_store::{Counter, DROPPED_REFUSALS, RequestPlace, SealedRefusal};

use super::Exchange;
use crate::{
    refusals::Place,
    storage::{Kind, Target},
};

/// The longest that a reply waits for a body which it does not depend on.
const BODY_TIME: Duration = Duration::from_secs(5);

type Keep = (Place, SealedRefusal);

impl Exchange<'_> {
    /// Gives the request its place, so it comes before anything that names the request's id.
    pub(super) async fn seal_refused(&mut self, target: &Arc<Target>, refusal: &Refusal) -> Option<Keep> {
        // A test would be readmitted as a real event.
        let is_delivery = matches!(target.kind, Kind::Trigger(_)) && self.test_proof.is_none();
        if !is_delivery || !readmission::is_kept(&target.rules, &self.head, refusal) {
            return None;
        }
        let (rules, refusals) = (&target.rules, &self.ingress.refusals);
        if !self.body.is_whole() {
            match self.body.read(rules.max_body_size, rules.request_timeout.min(BODY_TIME), &refusals.memory).await {
                Ok(body) if body.len() <= rules.max_body_size => self.judged = (body, now_ms()),
                Err(Refusal::Busy) => return self.drop_flooded(target),
                _ => return None,
            }
        }
        let Some(place) = refusals.reserve(target.id, self.head.client, self.judged.0.len()) else {
            return self.drop_flooded(target);
        };
        let (store, path, nonce, refusal) =
            (self.ingress.storage.store.clone(), self.path.to_owned(), self.nonce, refusal.clone());
        let arrived = self.began;
        let seal = move |target: &Target, head: &Head, body: Bytes, received_ms| {
            let claims = readmission::claims(&target.rules, head, &body, received_ms);
            let kept = Kept::new(&target.rules, &refusal, Arrival::new(head, path, body, received_ms));
            store.seal_refusal(target.id, nonce, &kept, &claims, arrived)
        };
        let sealed = self.compute(target, seal).await?;
        self.place = RequestPlace::Refused(sealed.id());
        Some((place, sealed))
    }

    pub(super) async fn keep(&mut self, sealed: Option<Keep>) {
        if let Some((place, sealed)) = sealed {
            self.free_body();
            let _ = self.in_time(self.ingress.refusals.keep(place, sealed)).await;
        }
    }

    fn drop_flooded(&self, target: &Target) -> Option<Keep> {
        self.ingress.refusals.count_flooded();
        self.ingress.activity.count(target.id, Counter::Other(DROPPED_REFUSALS));
        None
    }
}
