//! From a request that is trusted to its events and their runs.

mod imported;
mod keys;
mod labels;
mod manual;
mod preview;

use std::cell::LazyCell;

use bytes::Bytes;

pub use self::imported::imported;
use self::labels::{DeliveryId, Labels};
pub use self::{
    keys::{Keys, keys_of},
    manual::{mark_as_test, offer, replay, unverified},
    preview::preview,
};
use crate::{
    delivery::{DedupeKey, Delivery, NewEvent, Placement, Standing, Summary},
    expression::{Event, KeyExpression, Scope, with_stack},
    reply::Refusal,
    request::{Head, Request},
    rules::Rules,
};

/// Over all routes. One script stores them.
const MAX_RUNS: usize = 100_000;
/// Each of these is a step of its own for that script.
const MAX_KEYED_RUNS: usize = 20_000;

/// What is stored of a request that is trusted. Its runs are decided first, and then credentials are masked.
pub(crate) fn of_request(
    rules: &Rules,
    head: &Head,
    request: &Request,
    body: &Bytes,
    now_ms: u64,
) -> Result<Delivery, Refusal> {
    let mut stored = rules.confidential.stored_request(head);
    let mut delivery = with_stack(|| decide(rules, request, &Request::stored(&stored, body, rules.reading()), now_ms))?;
    let masked = rules.confidential.mask_body(request, &mut stored)?;
    if let Some(masked) = &masked {
        let request = Request::stored(&stored, masked, rules.reading());
        let events = rules.plan.events(request.run_payload()?)?;
        for NewEvent { summary, item, .. } in &mut delivery.events {
            (summary.is_masked, summary.is_verbatim, summary.body_size) = (true, false, masked.len() as u32);
            *item = summary.item_index.map(|index| events.get(index as usize).unwrap_or(&"null").to_string().into());
        }
    }
    Ok(Delivery { request: stored, body: masked.unwrap_or_else(|| body.clone()), ..delivery })
}

/// Expressions read the head as it is stored, so that a replay sees what the first run saw.
fn decide(rules: &Rules, received: &Request, stored: &Request, now_ms: u64) -> Result<Delivery, Refusal> {
    // A GET's payload is its query, which is part of the head.
    let (plan, payload) =
        (&rules.plan, if received.is_get() { stored.run_payload()? } else { received.run_payload()? });
    let events = plan.events(payload)?;
    let scope = LazyCell::new(|| if rules.cost.reads_head { Scope::new(stored) } else { Scope::without_head() });
    let labels = Labels::of(received, &rules.sender, &rules.confidential, plan.split.as_ref().map(|(_, path)| path));

    let naming = Naming { rules, received, labels: &labels, scope: &|| &scope, now_ms };
    let whole_id = naming.whole_id(payload);
    let dedupe_key = |id: &Result<DeliveryId, String>| id.as_ref().ok()?.key;

    let mut made = Delivery { dedupe_key: whole_id.as_ref().and_then(dedupe_key), ..Delivery::default() };
    let mut keyed_count = 0;
    let mut run_count = 0;
    for (index, payload) in events.into_iter().enumerate() {
        if !plan.admits(payload, index, &mut made.skipped)? {
            continue;
        }
        let event_type = labels.event_type(payload);
        let id = whole_id.clone().unwrap_or_else(|| naming.item_id(payload, &event_type));
        let mut runs =
            rules.routes.fan_out(|| Event { scope: &scope, payload, event_type: &event_type, received_ms: now_ms });
        // An event that the filters turn down need not have a usable id.
        if let Err(error) = &id {
            let queued = runs.iter_mut().filter(|run| run.standing == Standing::Queued);
            queued.for_each(|run| {
                *run =
                    Placement { order_key: run.order_key, ..Placement::new(run.route, Standing::Failed(error.clone())) }
            });
        }
        run_count += runs.len();
        if run_count > MAX_RUNS {
            return Err(Refusal::TooMany { things: "runs", limit: MAX_RUNS });
        }
        let is_like_last = |run| made.events.last().is_some_and(|last| last.runs.contains(run));
        keyed_count +=
            runs.iter().filter(|run| run.order_key.is_some() || run.is_timed() && !is_like_last(run)).count();
        if keyed_count > MAX_KEYED_RUNS {
            return Err(Refusal::TooMany { things: "runs with a key or a delay of their own", limit: MAX_KEYED_RUNS });
        }
        made.events.push(NewEvent {
            item: plan.split.as_ref().map(|_| Bytes::copy_from_slice(payload.as_bytes())),
            dedupe_key: dedupe_key(&id).filter(|_| whole_id.is_none()),
            runs,
            summary: Summary {
                received_ms: now_ms,
                body_size: received.wire.len() as u32,
                delivery_id: id.unwrap_or_default().shown,
                event_type,
                item_index: plan.split.as_ref().map(|_| index as u32),
                is_verbatim: plan.split.is_none() && std::ptr::eq(payload.as_bytes(), received.wire),
                ..plan.summary.clone()
            },
        });
    }
    // A delivery that stores nothing uses up no id.
    made.dedupe_key = made.dedupe_key.filter(|_| !made.events.is_empty());
    Ok(made)
}

/// Gives a request's events their ids.
struct Naming<'n, 'r, 'a> {
    rules: &'n Rules,
    received: &'n Request<'a>,
    labels: &'n Labels<'r, 'a>,
    scope: &'n dyn Fn() -> &'n Scope,
    now_ms: u64,
}

impl Naming<'_, '_, '_> {
    /// `None` if each item has its own.
    fn whole_id(&self, payload: &str) -> Option<Result<DeliveryId, String>> {
        let Rules { plan, sender, confidential, .. } = self.rules;
        match &plan.dedupe_by {
            Some(by) if plan.split.is_some() && by.reads_payload() => None,
            Some(by) => Some(self.id_by(
                by,
                payload,
                &Labels::of(self.received, sender, confidential, None).event_type(payload),
            )),
            None => self.labels.whole_id(payload).map(Ok),
        }
    }

    fn item_id(&self, item: &str, event_type: &str) -> Result<DeliveryId, String> {
        match &self.rules.plan.dedupe_by {
            Some(by) => self.id_by(by, item, event_type),
            None => Ok(self.labels.item_id(item)),
        }
    }

    fn id_by(&self, by: &KeyExpression, payload: &str, event_type: &str) -> Result<DeliveryId, String> {
        let event = Event { scope: (self.scope)(), payload, event_type, received_ms: self.now_ms };
        by.key(&event).map(|key| self.labels.given_id(key))
    }
}

/// The digests of the first ids that a request would have if it were trusted.
pub(crate) fn claimed_ids(rules: &Rules, head: &Head, received: &Request, now_ms: u64, most: usize) -> Vec<DedupeKey> {
    let (plan, stored) = (&rules.plan, rules.confidential.stored_request(head));
    with_stack(|| {
        let stored = Request::stored(&stored, received.wire, rules.reading());
        let payload = if received.is_get() { stored.run_payload() } else { received.run_payload() }.unwrap_or("null");
        let scope = LazyCell::new(|| Scope::new(&stored));
        let labels =
            Labels::of(received, &rules.sender, &rules.confidential, plan.split.as_ref().map(|(_, path)| path));
        let naming = Naming { rules, received, labels: &labels, scope: &|| &scope, now_ms };
        let ids: Vec<_> = match naming.whole_id(payload) {
            Some(id) => vec![id],
            None => {
                let items = plan.events(payload).unwrap_or_default().into_iter().take(most);
                items.map(|item| naming.item_id(item, &labels.event_type(item))).collect()
            }
        };
        ids.into_iter().filter_map(|id| Some(id.ok()?.key?.dedupe)).collect()
    })
}

/// The id that a request would have if it were trusted. Empty if it has none.
pub(crate) fn claimed_id(rules: &Rules, head: &Head, body: &[u8], now_ms: u64) -> String {
    let (received, stored) = (Request::received(head, body, rules.reading()), rules.confidential.stored_request(head));
    let (stored, payload) = (Request::stored(&stored, body, rules.reading()), received.run_payload().unwrap_or("null"));
    let labels = Labels::of(&received, &rules.sender, &rules.confidential, None);
    let id = match &rules.plan.dedupe_by {
        Some(by) => with_stack(|| {
            let (scope, event_type) = (LazyCell::new(|| Scope::new(&stored)), labels.event_type(payload));
            let key = by.key(&Event { scope: &scope, payload, event_type: &event_type, received_ms: now_ms });
            key.ok().map(|key| labels.given_id(key))
        }),
        None => labels.whole_id(payload),
    };
    id.unwrap_or_default().shown
}

pub(crate) fn check_size(rules: &Rules, size: usize) -> Result<(), Refusal> {
    if size > rules.max_body_size { Err(Refusal::TooLarge { limit_bytes: rules.max_body_size }) } else { Ok(()) }
}
