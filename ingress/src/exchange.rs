//! One request, from its path to its reply.

use std::{sync::Arc, time::Duration};

use bytes::{Buf, Bytes};
use futures_util::Stream;
use hookrun_core::{
    admission::{self, Head, Verdict},
    diagnosis::{self, Diagnosis},
    path,
    reply::{Refusal, Reply},
    rules::Rules,
    time::timestamp,
};
use hookrun_proto::v1::ActivityEntry;
use hookrun_service::now_ms;
use hookrun_store::{Append, Appended, Ending, Nonce, Note, Origin, Repeats, RequestPlace, RouteKey};
use http::header;
use tokio::time::{Instant, timeout};

use crate::{
    Ingress,
    body::Body,
    storage::{Target, Unavailable},
};

/// For all of one request's calls to the store. Senders are promised an answer within 5 s.
const STORE_TIME: Duration = Duration::from_millis(4500);

/// The reply, and the request's id.
pub async fn answer<S, B>(ingress: &Ingress, path: &str, head: Head, stream: S) -> (Reply, String)
where
    S: Stream<Item = Result<B, warp::Error>> + Send + 'static,
    B: Buf,
{
    let mut exchange = Exchange {
        ingress,
        path,
        body: Body::new(stream, head.headers.contains_key(header::EXPECT), &ingress.memory),
        head: Arc::new(head),
        judged: (Bytes::new(), 0),
        nonce: Nonce::random(),
        store_time: STORE_TIME,
        place: RequestPlace::Nowhere,
    };
    let (mut reply, target) = exchange.route().await;
    let Exchange { head, body, nonce, place, judged, .. } = exchange;
    drop(judged);
    body.finish();

    if let (Some(target), RequestPlace::Started(run) | RequestPlace::Repeated(run)) = (target, place)
        && let Some(wait) = target.rules.wait
        && let Some(Ok(ending)) = ingress.stop.run_until_cancelled(timeout(wait, ingress.endings.of(run))).await
    {
        reply = reply_to_ending(&target.rules, &head, ending).unwrap_or(reply);
    }
    (reply, ingress.storage.store.request_id(nonce, place))
}

fn reply_to_ending(rules: &Rules, head: &Head, ending: Ending) -> Option<Reply> {
    match ending {
        Ending::Succeeded(given) => {
            Some(admission::success_reply(rules, head, given.and_then(|given| Reply::of_executor(&given).ok())))
        }
        Ending::Failed => Some(admission::refusal_reply(rules, head, &Refusal::RunFailed)),
        Ending::Unknown => None,
    }
}

fn url_token(path: &str) -> Option<&str> {
    path::normalize(path).strip_prefix("/hooks/").filter(|token| !token.is_empty() && !token.contains('/'))
}

struct Exchange<'a> {
    ingress: &'a Ingress,
    path: &'a str,
    head: Arc<Head>,
    body: Body<'a>,
    /// The body and the time that the verdict was given on.
    judged: (Bytes, u64),
    nonce: Nonce,
    /// What is left of `STORE_TIME`.
    store_time: Duration,
    place: RequestPlace,
}

enum Decision {
    Store(Box<Accepted>),
    /// Any but `Verdict::Accept`.
    Other(Verdict),
}

struct Accepted {
    append: Append,
    reply: Reply,
    /// What it leaves out, and how many items that is.
    dropped: (Vec<Diagnosis>, u32),
}

/// `None` if the trigger has changed, so that the request must be judged again.
type Served = Result<Option<Reply>, Unavailable>;

impl Exchange<'_> {
    /// Also gives the trigger, if the URL is one of its working ones.
    async fn route(&mut self) -> (Reply, Option<Arc<Target>>) {
        let (storage, token) = (&self.ingress.storage, url_token(self.path));
        let key = match token {
            Some(token) => storage.store.token_key(token),
            None if path::is_possible(self.path) => RouteKey::Path(path::normalize(self.path).into()),
            None => return (Refusal::NotFound.reply(), None),
        };
        loop {
            let target = match self.in_time(storage.target(&key, token)).await {
                Ok(Some(target)) => target,
                Ok(None) if token.is_some() => return (admission::answer_unknown(&self.head), None),
                Ok(None) => return (Refusal::NotFound.reply(), None),
                Err(Unavailable) => return (Refusal::Unavailable.reply(), None),
            };
            self.place = RequestPlace::NoRun(target.id);
            let url_serial = target.url.as_ref().filter(|url| url.works_at(now_ms())).map(|url| url.serial);
            let served = match url_serial {
                Some(url_serial) => self.serve(&target, url_serial).await,
                None => self.serve_retired(&target).await,
            };
            match (served, url_serial) {
                (Ok(None), _) => storage.forget(&key),
                (Ok(Some(reply)), _) => return (reply, url_serial.map(|_| target)),
                (Err(Unavailable), None) => return (Refusal::Unavailable.reply(), None),
                (Err(Unavailable), Some(_)) => {
                    return (admission::refusal_reply(&target.rules, &self.head, &Refusal::Unavailable), None);
                }
            }
        }
    }

    async fn serve_retired(&mut self, target: &Arc<Target>) -> Served {
        if !self.in_time(self.ingress.storage.is_current(target)).await? {
            return Ok(None);
        }
        self.note(target, "retired_url", 1, vec![diagnosis::retired_url()]).await;
        Ok(Some(admission::answer_unknown(&self.head)))
    }

    async fn serve(&mut self, target: &Arc<Target>, url_serial: u32) -> Served {
        let storage = &self.ingress.storage;
        let verdict = match self.decide(target, url_serial).await? {
            Decision::Store(accepted) => return self.store(target, *accepted).await,
            Decision::Other(Verdict::Offer(offered, reply)) => {
                match self.in_time(storage.hold_offer(target, &offered, self.head.client)).await? {
                    Some(true) => Verdict::Offer(offered, reply),
                    Some(false) => Verdict::Refuse(Refusal::AwaitingSecret),
                    None => return Ok(None),
                }
            }
            Decision::Other(verdict) if self.in_time(storage.is_current(target)).await? => verdict,
            Decision::Other(_) => return Ok(None),
        };
        Ok(Some(self.conclude(target, verdict).await))
    }

    async fn decide(&mut self, target: &Arc<Target>, url_serial: u32) -> Result<Decision, Unavailable> {
        let rules = &target.rules;
        if let Some(verdict) = admission::screen(rules, &self.head) {
            return Ok(Decision::Other(verdict));
        }
        match self.body.read(rules.max_body_size, rules.request_timeout).await {
            Ok(body) => self.judged = (body, now_ms()),
            Err(refusal) => return Ok(Decision::Other(Verdict::Refuse(refusal))),
        }
        if rules.signs_url()
            && let Some(public_url) = self.in_time(self.ingress.storage.public_url()).await?
        {
            Arc::make_mut(&mut self.head).url = public_url + self.path;
        }
        let nonce = self.nonce;
        let judge =
            move |target: &Target, head: &Head, body, now_ms| match admission::judge(&target.rules, head, body, now_ms)
            {
                Verdict::Accept(delivery, reply) => Decision::Store(Box::new(Accepted {
                    dropped: (diagnosis::of_delivery(&target.rules, &delivery), delivery.skipped.count),
                    append: Append::new(target.id, target.revision, Origin::Sender { url_serial }, nonce, *delivery),
                    reply,
                })),
                verdict => Decision::Other(verdict),
            };
        self.compute(target, judge).await.ok_or(Unavailable)
    }

    async fn store(&mut self, target: &Arc<Target>, Accepted { append, reply, dropped }: Accepted) -> Served {
        match self.in_time(self.ingress.storage.append(target, append)).await? {
            Appended::Stored { first, repeats, .. } => {
                self.place = first.map_or(self.place, RequestPlace::Started);
                let (diagnoses, skipped) = dropped;
                if let Some(Diagnosis { kind, .. }) = diagnoses.first() {
                    self.note(target, kind, skipped.max(1), diagnoses).await;
                }
                if repeats.count > 0 {
                    self.note_repeats(target, repeats, false).await;
                }
            }
            Appended::Duplicate(repeats) => {
                self.place = repeats.run.map_or(self.place, RequestPlace::Repeated);
                self.note_repeats(target, repeats, true).await;
            }
            Appended::Refused(refusal) => return Ok(Some(self.conclude(target, Verdict::Refuse(refusal)).await)),
            Appended::Stale | Appended::OriginalGone => return Ok(None),
        }
        Ok(Some(reply))
    }

    /// The reply for a verdict that stands and starts no run.
    async fn conclude(&mut self, target: &Arc<Target>, verdict: Verdict) -> Reply {
        let (reply, counter) = match &verdict {
            Verdict::Answer(reply) | Verdict::Accept(_, reply) => return reply.clone(),
            Verdict::Handshake(reply) | Verdict::Offer(_, reply) => (reply.clone(), "handshake"),
            Verdict::Refuse(refusal) => (admission::refusal_reply(&target.rules, &self.head, refusal), refusal.code()),
        };
        if self.ingress.activity.samples(target.id, counter, 1) {
            let explain = move |target: &Target, head: &Head, body: Bytes, now_ms| {
                diagnosis::of_verdict(&target.rules, head, &body, &verdict, now_ms)
            };
            let diagnoses = self.compute(target, explain).await.unwrap_or_default();
            self.write_note(target, counter, 1, diagnoses).await;
        }
        reply
    }

    async fn note_repeats(&mut self, target: &Target, Repeats { count, run }: Repeats, is_whole: bool) {
        let diagnosis = diagnosis::duplicate(count, is_whole, run.map(|run| run.to_string()));
        self.note(target, diagnosis.kind, if is_whole { 1 } else { count }, vec![diagnosis]).await;
    }

    async fn note(&mut self, target: &Target, counter: &'static str, count: u32, diagnoses: Vec<Diagnosis>) {
        if self.ingress.activity.samples(target.id, counter, count.into()) {
            self.write_note(target, counter, count, diagnoses).await;
        }
    }

    /// Before the reply, so that whoever reads the activity next finds it.
    async fn write_note(&mut self, target: &Target, counter: &'static str, count: u32, diagnoses: Vec<Diagnosis>) {
        let entries = diagnoses.into_iter().map(|diagnosis| ActivityEntry {
            time: timestamp(now_ms()),
            kind: diagnosis.kind.into(),
            message: diagnosis.message,
            request_id: self.ingress.storage.store.request_id(self.nonce, self.place),
            client_address: self.head.client.to_string(),
            run_id: diagnosis.run_id.unwrap_or_default(),
        });
        let note = Note { trigger: target.id, counter, count: count.into(), entries: entries.collect() };
        let activity = &self.ingress.activity;
        let _ = self.in_time(async { activity.write(note).await.ok_or(Unavailable) }).await;
    }

    /// Calls `work` with what is judged, on another thread if it may take long. `None` if it panicked there.
    fn compute<T, F>(&self, target: &Arc<Target>, work: F) -> impl Future<Output = Option<T>> + Send
    where
        T: Send + 'static,
        F: FnOnce(&Target, &Head, Bytes, u64) -> T + Send + 'static,
    {
        let (workers, head, (body, now_ms)) = (&self.ingress.workers, &self.head, self.judged.clone());
        async move {
            if !admission::is_heavy(&target.rules, head, body.len()) {
                return Some(work(target, head, body, now_ms));
            }
            let (owned, head) = (target.clone(), head.clone());
            workers.run(&target.workers, move || work(&owned, &head, body, now_ms)).await
        }
    }

    async fn in_time<T>(&mut self, call: impl Future<Output = Result<T, Unavailable>>) -> Result<T, Unavailable> {
        let began = Instant::now();
        let result = timeout(self.store_time, call).await.map_err(|_| Unavailable)?;
        self.store_time = self.store_time.saturating_sub(began.elapsed());
        result
    }
}
