//! One request, from its path to its reply.

use std::{sync::Arc, time::Duration};

use bytes::Buf;
use futures_util::Stream;
use hookrun_core::{
    admission::{self, Head, Verdict},
    reply::{Refusal, Reply},
    units::KIB,
};
use hookrun_service::now_ms;
use hookrun_store::{Append, Appended, Nonce, TriggerId};
use http::header;
use tokio::time::{Instant, timeout};

use crate::{
    Ingress,
    body::Body,
    storage::{Target, Unavailable},
};

/// For all of one request's calls to the store. Senders are promised an answer within 5 s.
const STORE_TIME: Duration = Duration::from_millis(4500);
const BODY_TIME: Duration = Duration::from_secs(30);
/// Hashing and compressing more than this would hold up other connections.
const LIGHT_BODY_BYTES: usize = 128 * KIB;

/// The reply, and the request's id.
pub async fn answer<S, B>(ingress: &Ingress, path: &str, head: Head, stream: S) -> (Reply, String)
where
    S: Stream<Item = Result<B, warp::Error>> + Send + 'static,
    B: Buf,
{
    let body = Body::new(stream, head.headers.contains_key(header::EXPECT), &ingress.memory);
    let mut exchange = Exchange {
        ingress,
        head: Arc::new(head),
        body,
        nonce: Nonce::random(),
        store_time: STORE_TIME,
        trigger: None,
        position: 0,
    };
    let reply = match url_token(path) {
        Some(token) => exchange.deliver(token).await.unwrap_or_else(|Unavailable| Refusal::Unavailable.reply()),
        None => Refusal::NotFound.reply(),
    };
    exchange.body.finish();
    (reply, ingress.storage.store.request_id(exchange.nonce, exchange.trigger, exchange.position))
}

fn url_token(path: &str) -> Option<&str> {
    let rest = path.strip_prefix("/hooks/")?;
    Some(rest.strip_suffix('/').unwrap_or(rest)).filter(|token| !token.is_empty() && !token.contains('/'))
}

struct Exchange<'a> {
    ingress: &'a Ingress,
    head: Arc<Head>,
    body: Body<'a>,
    nonce: Nonce,
    /// What is left of `STORE_TIME`.
    store_time: Duration,
    trigger: Option<TriggerId>,
    /// Of the run that the request started or repeated.
    position: u64,
}

enum Decision {
    Store(Append, Reply),
    Reply(Reply),
}

impl Exchange<'_> {
    /// Judges the request again for as long as its trigger turns out to have changed.
    async fn deliver(&mut self, token: &str) -> Result<Reply, Unavailable> {
        let storage = &self.ingress.storage;
        let key = storage.store.route_key(token);
        loop {
            let Some(target) = self.in_time(storage.target(key, token)).await? else {
                return Ok(admission::answer_unknown(&self.head));
            };
            self.trigger = Some(target.id);
            match self.decide(&target).await? {
                Decision::Store(append, reply) => match self.in_time(storage.append(&target, append)).await? {
                    Appended::Stored(position) | Appended::Duplicate(position) => {
                        self.position = position;
                        return Ok(reply);
                    }
                    Appended::Stale => {}
                },
                Decision::Reply(reply) if self.in_time(storage.is_current(&target)).await? => return Ok(reply),
                Decision::Reply(_) => {}
            }
            storage.forget(key);
        }
    }

    async fn decide(&mut self, target: &Arc<Target>) -> Result<Decision, Unavailable> {
        if !target.url.as_ref().is_some_and(|url| url.works_at(now_ms())) {
            return Ok(Decision::Reply(admission::answer_unknown(&self.head)));
        }
        if let Some(verdict) = admission::screen(&target.rules, &self.head) {
            return Ok(decision(target, self.nonce, verdict));
        }
        let body = match self.body.read(target.rules.max_body_size, BODY_TIME).await {
            Ok(body) => body,
            Err(refusal) => return Ok(Decision::Reply(refusal.reply())),
        };
        let (is_light, nonce) = (body.len() <= LIGHT_BODY_BYTES, self.nonce);
        let judge = move |target: &Target, head: &Head| {
            decision(target, nonce, admission::judge(&target.rules, head, body, now_ms()))
        };
        if is_light {
            return Ok(judge(target, &self.head));
        }
        let (target, head) = (target.clone(), self.head.clone());
        tokio::task::spawn_blocking(move || judge(&target, &head)).await.map_err(|_| Unavailable)
    }

    async fn in_time<T>(&mut self, call: impl Future<Output = Result<T, Unavailable>>) -> Result<T, Unavailable> {
        let began = Instant::now();
        let result = timeout(self.store_time, call).await.map_err(|_| Unavailable)?;
        self.store_time = self.store_time.saturating_sub(began.elapsed());
        result
    }
}

fn decision(target: &Target, nonce: Nonce, verdict: Verdict) -> Decision {
    match verdict {
        Verdict::Accept(delivery, reply) => {
            let url_serial = target.url.as_ref().map(|url| url.serial);
            Decision::Store(Append::new(target.id, target.revision, url_serial, nonce, *delivery), reply)
        }
        Verdict::Answer(reply) | Verdict::Handshake(reply) => Decision::Reply(reply),
        Verdict::Offer(..) => Decision::Reply(Refusal::AwaitingSecret.reply()),
        Verdict::Refuse(refusal) => Decision::Reply(refusal.reply()),
    }
}
