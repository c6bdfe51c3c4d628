//! The calls that callbacks get.

use hookrun_core::{
    delivery::{Content, Delivery, Summary},
    reply::Refusal,
};

use prost::Message;

use crate::{
    Result, Store,
    format::{
        frame::Event,
        ids::{CallbackId, Ticket},
        keys::Scope,
        records::{MAX_INLINE_BYTES, pack, unpack_into},
    },
    redis::{link::With, script},
};

/// A stored format. If the call is large, its head and its body are parts of their own.
#[derive(Message)]
pub(super) struct CallRecord {
    #[prost(message, required, tag = "1")]
    pub summary: Summary,
    #[prost(message, required, tag = "2")]
    pub content: Content,
}

/// An admitted call in its stored form.
pub struct Call {
    ticket: Ticket,
    digest: [u8; 16],
    body_size: usize,
    record: Vec<u8>,
    head: Vec<u8>,
    body: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Called {
    /// This call won, or one that said the same did.
    Yes,
    Differently,
    /// The callback had timed out, or been cancelled or removed.
    TooLate,
    /// There is no room for it, and the callback goes on waiting.
    Refused(Refusal),
}

impl Call {
    /// `name` is the callback's, and `digest` is from `callback::call_digest`.
    pub fn new(ticket: Ticket, name: &str, digest: [u8; 16], mut delivery: Delivery) -> Self {
        let summary = outcome_summary(ticket.id, name, delivery.events.pop().map(|it| it.summary).unwrap_or_default());
        let mut content = Content { request: Some(delivery.request), body: delivery.body, item: None };
        let (body_size, mut head, mut body) = (content.body.len(), Vec::new(), Vec::new());
        if content.encoded_len() > MAX_INLINE_BYTES {
            head = pack(&Content { request: content.request.take(), ..Content::default() });
            body = pack(&std::mem::take(&mut content));
        }
        Self { ticket, digest, body_size, record: pack(&CallRecord { summary, content }), head, body }
    }

    pub fn size(&self) -> usize {
        self.record.len() + self.head.len() + self.body.len()
    }
}

pub(super) fn outcome_summary(id: CallbackId, name: &str, of_call: Summary) -> Summary {
    Summary { of_callback: true, delivery_id: id.to_string(), event_type: name.into(), ..of_call }
}

impl Store {
    /// The calls must be for one partition. The results are in their order.
    pub async fn call_callbacks(&self, calls: &[Call]) -> Vec<Result<Called>> {
        let Some(first) = calls.first() else { return Vec::new() };
        let mut memory = match self.memory(first.ticket.id.trigger.partition()).await {
            Ok(memory) => memory,
            Err(error) => return vec![Err(error); calls.len()],
        };
        let mut scripts = Vec::new();
        for call in calls {
            let (Ticket { id, deadline_ms }, room) = (call.ticket, [memory.call_room(), memory.free(), memory.share()]);
            memory.used_bytes += call.size() as u64;
            self.note_stored(id.trigger.partition(), call.size());
            let script = script::CALL_CALLBACK.call(Scope::Trigger(id.trigger)).with((id.key(), deadline_ms));
            let script = script.with(&call.digest).with(call.body_size);
            scripts.push((id.trigger, script.with(&call.record).with(&call.head).with(&call.body).with(&room)));
        }
        let outcomes = self.write_to_triggers::<String>(scripts).await.into_iter().map(|outcome| {
            Ok(match outcome?.as_str() {
                "won" | "same" => Called::Yes,
                "different" => Called::Differently,
                "full" => Called::Refused(Refusal::OverShare),
                "namespace_full" => Called::Refused(Refusal::OverQuota),
                _ => Called::TooLate,
            })
        });
        let outcomes: Vec<_> = outcomes.collect();
        if outcomes.iter().any(|outcome| matches!(outcome, Ok(Called::Refused(_)))) {
            self.note_unstored(first.ticket.id.trigger.partition());
        }
        outcomes
    }

    /// The call that won, or the first that was late.
    pub async fn read_call(&self, id: CallbackId, late: bool) -> Result<Option<(Summary, Content)>> {
        let name = if late { "late" } else { "call" };
        let record = self.read_call_record(id, name, &["_head", "_body"]).await?;
        Ok(record.map(|record| (record.summary, record.content)))
    }

    /// The event of the run that a callback has started.
    pub(crate) async fn outcome_event(&self, id: CallbackId) -> Result<Option<Event>> {
        let record = match self.read_call_record(id, "call", &["_head"]).await? {
            None => self.read_call_record(id, "silent_run", &[]).await?,
            called => called,
        };
        Ok(record.map(|CallRecord { summary, content }| Event {
            summary,
            request: content.request,
            ..Event::default()
        }))
    }

    async fn read_call_record(&self, id: CallbackId, name: &str, parts: &[&str]) -> Result<Option<CallRecord>> {
        let fields: Vec<_> = [""].iter().chain(parts).map(|part| format!("{}:{name}{part}", id.key())).collect();
        let read = redis::cmd("HMGET").with(Scope::Trigger(id.trigger).key("parts")).with(fields);
        let found: Vec<Option<Vec<u8>>> = self.0.reads.read(read).await?;
        let Some((Some(packed), parts)) = found.split_first() else { return Ok(None) };
        let mut record = CallRecord::default();
        unpack_into(&mut record, packed)?;
        parts.iter().flatten().try_for_each(|part| unpack_into(&mut record.content, part))?;
        Ok(Some(record))
    }
}
