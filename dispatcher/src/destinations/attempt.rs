//! One attempt at a leased run.

use std::sync::Arc;

use bytes::Bytes;
use hookrun_core::{
    signing::SignedRequest,
    units::{KIB, MIB},
};
use hookrun_outbound::{Endpoint, Verdict, Woe};
use hookrun_store::{LeaseAction, LeaseToken, StoredRun, Trouble, Wanted};
use tokio::time::Instant;

use super::{
    Event, Output,
    memory::{ByteBudget, LIGHT_BYTES},
};
use crate::{
    Dispatcher,
    api::ApiError,
    leasing::{give_back, shown},
    run_view,
};

/// A batch's size is known only once it has been made. Until then, each event counts as this much at least.
const BATCH_EVENT_BYTES: usize = 16 * KIB;
const MOST_GUESSED_BYTES: usize = 8 * MIB;

pub async fn make(
    dispatcher: Arc<Dispatcher>,
    endpoint: Arc<Endpoint>,
    (token, run): (LeaseToken, StoredRun),
    traceparent: String,
    budget: ByteBudget,
) -> LeaseAction {
    let (id, mut size) = (run.id.to_string(), expected_size(&run));
    let (mut request, _reservation) = loop {
        let mut reservation = budget.reserve(size).await;
        match request(&dispatcher, &endpoint, token, &run, &traceparent).await {
            Ok(request) if reservation.resize(request.body.len()) => break (request, reservation),
            // It is made again once there is room, so that it takes none meanwhile.
            Ok(request) => size = request.body.len(),
            Err(error) => return give_back(&error),
        }
    };
    // Or a slow attempt would keep the whole frame that its event came in.
    drop(run);
    if request.body.len() <= LIGHT_BYTES {
        request.body = Bytes::copy_from_slice(&request.body);
    }
    let began = Instant::now();
    let verdict = endpoint.attempt(request, &id, None).await.verdict;
    dispatcher.metrics.count_attempt(verdict.name(), began.elapsed());
    action(verdict)
}

fn expected_size(run: &StoredRun) -> usize {
    let events = if run.span.style.is_batch { run.span.group_size.max(1) as usize } else { 1 };
    (events * run.payload_size()).max((events * BATCH_EVENT_BYTES).min(MOST_GUESSED_BYTES))
}

async fn request(
    dispatcher: &Dispatcher,
    endpoint: &Endpoint,
    token: LeaseToken,
    run: &StoredRun,
    traceparent: &str,
) -> Result<SignedRequest, ApiError> {
    let mut read = run.clone();
    let content = run_view::content(&dispatcher.store, &mut read, Wanted::Payload).await?;
    let (shown, output) = (run_view::to_api(read, None), Output::Of(dispatcher, token, run));
    endpoint.request(&Event { run: shown, traceparent, summary: run.summary(), content: &content, output }).await
}

fn action(verdict: Verdict) -> LeaseAction {
    match verdict {
        Verdict::Delivered { answer, reply } => {
            let reply = reply.filter(|reply| hookrun_core::reply::Reply::of_executor(reply).is_ok());
            LeaseAction::Delivered { answer: shown(&answer), reply }
        }
        Verdict::Retry { error, not_before, woe } => {
            let trouble = woe.map(|woe| match woe {
                Woe::Down => Trouble::Down,
                Woe::Busy => Trouble::Busy,
                Woe::Gone => Trouble::Gone,
            });
            LeaseAction::Retry { error: shown(&error), delay: None, min_delay: not_before, trouble }
        }
        Verdict::Fail(error) => LeaseAction::Fail { error: shown(&error) },
    }
}

pub fn retry(error: &str) -> LeaseAction {
    action(Verdict::retry(error.into(), None))
}
