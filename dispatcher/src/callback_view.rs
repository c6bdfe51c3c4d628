//! A stored callback as the API shows it.

use hookrun_core::{
    callback,
    delivery::{Content, Summary},
    names::callback_name,
    time::timestamp,
    units::{KIB, MIB},
};
use hookrun_proto::v1::{Callback, CallbackCall, CallbackSpec, CallbackState, OutputFormat, Resume};
use hookrun_store::{self as store, Store, StoredCallback, StoredRun};
use prost::Message;

use crate::{Dispatcher, api::ApiError, output::render};

const MAX_INLINE_PAYLOAD_BYTES: usize = MIB;
/// With a run's output and state, a lease then stays under 2 MiB.
const MAX_BYTES_IN_LEASE: usize = 512 * KIB;

/// As a run shows it.
pub fn outline(namespace: &str, callback: &store::Callback) -> Callback {
    let id = callback.ticket.id.to_string();
    Callback {
        name: callback_name(namespace, &id),
        id,
        spec: Some(CallbackSpec { name: callback.name.clone(), ..CallbackSpec::default() }),
        state: callback.state.into(),
        run_id: callback.run.map(|run| run.to_string()).unwrap_or_default(),
        create_time: timestamp(callback.created_ms),
        expire_time: timestamp(callback.ticket.deadline_ms),
        end_time: timestamp(callback.ended_ms),
        ..Callback::default()
    }
}

pub async fn describe(dispatcher: &Dispatcher, stored: StoredCallback) -> Result<Callback, ApiError> {
    let StoredCallback { callback, namespace, queue, settings, last_refusal } = stored;
    let (mut shown, is_called) = (outline(&namespace, &callback), callback.state == CallbackState::Called);
    if callback.state != CallbackState::Waiting
        && let Some(stored_call) = dispatcher.store.read_call(callback.ticket.id, !is_called).await?
    {
        *(if is_called { &mut shown.call } else { &mut shown.late_call }) = Some(call(stored_call).await?);
    }
    Ok(Callback {
        url: dispatcher.url("callbacks", &settings),
        spec: Some(callback::spec(settings, callback.timeout())),
        queue: if callback.is_bound_to_queue { queue } else { String::new() },
        last_refusal,
        ..shown
    })
}

/// `None` unless the run has just been leased, and resumes.
pub async fn resume(store: &Store, run: &StoredRun) -> Result<Resume, ApiError> {
    let (mut resume, mut room) =
        (Resume { state: store.resume_state(run).await?, ..Resume::default() }, MAX_BYTES_IN_LEASE);
    for callback in &run.span.callbacks {
        let mut shown = outline(&run.span.trigger.namespace, callback);
        if callback.state == CallbackState::Called {
            let whole = match callback.body_size as usize <= room {
                true => Some(call(store.read_call(callback.ticket.id, false).await?.ok_or(ApiError::NoRun)?).await?),
                false => None,
            };
            let fitting = whole.filter(|call| call.payload.is_some() && call.encoded_len() <= room);
            room -= fitting.as_ref().map_or(0, Message::encoded_len);
            shown.call = fitting.or(Some(CallbackCall { body_size: callback.body_size, ..CallbackCall::default() }));
        }
        resume.callbacks.insert(callback.name.clone(), shown);
    }
    Ok(resume)
}

async fn call((summary, content): (Summary, Content)) -> Result<CallbackCall, ApiError> {
    let is_small = content.body.len() <= MAX_INLINE_PAYLOAD_BYTES;
    let payload = if is_small { Some(render(&summary, &content, OutputFormat::Payload).await?) } else { None };
    let payload = payload.filter(|payload| payload.len() <= MAX_INLINE_PAYLOAD_BYTES);
    Ok(CallbackCall { request: content.request, body_size: summary.body_size, payload })
}
