//! A run's output, for whoever takes or reads it.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use hookrun_core::{
    delivery::{Content, Summary},
    output::{self, Effort, Transform, TransformError},
    routes::RouteSerial,
    rules::Rules,
    units::{KIB, MIB},
};
use hookrun_proto::v1::{OutputFormat, Run, RunPart, RunState};
use hookrun_store::{LeaseAction, LeaseToken, RunId, Store, StoredRun, Wanted};
use tokio::task::coop::consume_budget;

use crate::{
    Dispatcher,
    api::{ApiError, off_thread},
    run_view,
};

/// Making a larger output would hold up other calls.
const LIGHT_PAYLOAD_BYTES: usize = 128 * KIB;
/// A batch closes at 25 MiB of stored payloads, but inflating or transforming them can make far more.
pub const MAX_BATCH_BYTES: usize = 64 * MIB;
const MEMBERS_AT_ONCE: usize = 8;

/// What a lease gives its executor or destination.
pub struct Output {
    pub json: Bytes,
    pub is_transformed: bool,
    /// Events that have just left its batch.
    failed_count: u32,
}

impl Output {
    /// The run as it stands now that this is its output.
    pub fn amend(&self, run: Run) -> Run {
        let output_format = if self.is_transformed { 0 } else { run.output_format };
        Run { output_format, group_size: run.group_size.saturating_sub(self.failed_count), ..run }
    }
}

/// Whether a leased run's output can fail, or be of quite another size than its payload.
pub fn may_be_shaped(run: &StoredRun) -> bool {
    run.span.revision.is_some() || run.span.style.is_batch
}

/// `content` has the run's payload. An event of a batch that has no output is failed, and left out. If that is the run's
/// own, the lease ends with it, and the others are queued again.
pub async fn of_leased(
    dispatcher: &Dispatcher,
    token: LeaseToken,
    run: &StoredRun,
    content: &Content,
) -> Result<Output, ApiError> {
    let (store, mut rules) = (&dispatcher.store, None);
    if run.span.revision.is_some() {
        // Boxed, here and below, or every lease would pay for copying so large a future.
        rules = Some(Box::pin(dispatcher.rules.get(store, run.id.trigger(), run.span.revision)).await?);
    }
    let is_transformed = rules.as_ref().is_some_and(|rules| is_transformed(rules, run));
    if !is_batch(run) {
        return Ok(Output { json: of_event(rules.as_ref(), run, content).await?, is_transformed, failed_count: 0 });
    }
    let (json, mut failures) = Box::pin(of_batch(store, rules.as_ref(), run, content)).await?;
    // Its own goes last, while the lease still holds for the others.
    failures.sort_by_key(|(member, _)| *member == run.id);
    let fail = |(member, error): &(RunId, ApiError)| {
        (token, LeaseAction::FailMember { member: *member, error: error.to_string() })
    };
    Box::pin(store.update_leases(None, &failures.iter().map(fail).collect::<Vec<_>>())).await?;
    match failures.pop_if(|(member, _)| *member == run.id) {
        Some((_, error)) => Err(error),
        None => Ok(Output { json, is_transformed, failed_count: failures.len() as u32 }),
    }
}

/// `content` has what that part is made from.
pub async fn part(
    store: &Store,
    rules: Option<&Arc<Rules>>,
    run: &StoredRun,
    content: &Content,
    part: RunPart,
) -> Result<Bytes, ApiError> {
    match part {
        RunPart::Body => Ok(content.body.clone()),
        RunPart::Payload => render(run.summary(), content, OutputFormat::Payload).await,
        RunPart::Merged => render(run.summary(), content, OutputFormat::Merged).await,
        RunPart::EventOutput if is_in_batch(run) => {
            Ok([b"[", of_event(rules, run, content).await?.trim_ascii(), b"]"].concat().into())
        }
        RunPart::EventOutput | RunPart::Output | RunPart::Unspecified => of_stored(store, rules, run, content).await,
    }
}

/// As its head or folded into it.
pub fn is_in_batch(run: &StoredRun) -> bool {
    run.span.style.is_batch && run.span.state != RunState::Filtered
}

/// What it would get if it were leased under `rules`. An executor reads a large output this way, so no event is left out.
pub async fn of_stored(
    store: &Store,
    rules: Option<&Arc<Rules>>,
    run: &StoredRun,
    content: &Content,
) -> Result<Bytes, ApiError> {
    if !is_batch(run) {
        return of_event(rules, run, content).await;
    }
    let (json, failures) = of_batch(store, rules, run, content).await?;
    failures.into_iter().next().map_or(Ok(json), |(member, error)| Err(ApiError::Member(member, error.into())))
}

/// One that was folded into a batch, or turned down, shows only its own event.
pub fn is_batch(run: &StoredRun) -> bool {
    run.span.style.is_batch && !matches!(run.span.state, RunState::Grouped | RunState::Filtered)
}

/// The array of its events' outputs, and the events that have none.
async fn of_batch(
    store: &Store,
    rules: Option<&Arc<Rules>>,
    head: &StoredRun,
    head_content: &Content,
) -> Result<(Bytes, Vec<(RunId, ApiError)>), ApiError> {
    let members = stream::iter(store.members(head).await?.ok_or(ApiError::NoRun)?);
    let outputs = members.map(|mut member| async move {
        let output = async {
            // Thousands of light outputs in a row would hold up other calls too.
            consume_budget().await;
            if member.id == head.id {
                return of_event(rules, head, head_content).await;
            }
            let content = run_view::content(store, &mut member, Wanted::Payload).await?;
            of_event(rules, &member, &content).await
        };
        let output = output.await;
        (member.id, output)
    });
    let (mut outputs, mut json, mut failures) = (outputs.buffered(MEMBERS_AT_ONCE), vec![b'['], Vec::new());
    while let Some((member, output)) = outputs.next().await {
        match output {
            Ok(output) if json.len() + output.len() > MAX_BATCH_BYTES => return Err(ApiError::BatchTooLarge),
            Ok(output) => {
                json.extend((json.len() > 1).then_some(b','));
                json.extend_from_slice(output.trim_ascii());
            }
            Err(error) if error.is_passing() => return Err(error),
            // It has been discarded meanwhile.
            Err(ApiError::NoRun) => {}
            Err(error) => failures.push((member, error)),
        }
    }
    json.push(b']');
    Ok((json.into(), failures))
}

async fn of_event(rules: Option<&Arc<Rules>>, run: &StoredRun, content: &Content) -> Result<Bytes, ApiError> {
    match rules.filter(|rules| is_transformed(rules, run)) {
        Some(rules) => transform(rules, run.id.route(), run.summary(), content).await,
        None => render(run.summary(), content, run.span.style.output()).await,
    }
}

/// A filtered run is never leased, so it shows the payload that was turned down.
pub fn is_transformed(rules: &Rules, run: &StoredRun) -> bool {
    run.span.state != RunState::Filtered && transform_of(rules, run.id.route()).is_some()
}

/// In that form, whatever its route says.
pub async fn render(summary: &Summary, content: &Content, format: OutputFormat) -> Result<Bytes, ApiError> {
    let rendered = if is_light(content) {
        output::render(summary, content, format)
    } else {
        let (summary, content) = (summary.clone(), content.clone());
        off_thread(move || output::render(&summary, &content, format)).await
    };
    rendered.map_err(ApiError::Unreadable)
}

/// Most transforms take less time than a change of threads, so each is first tried here, with little to spend.
async fn transform(
    rules: &Arc<Rules>,
    route: RouteSerial,
    summary: &Summary,
    content: &Content,
) -> Result<Bytes, ApiError> {
    let apply = move |rules: &Rules, summary: &Summary, content: &Content, effort| {
        output::transform(summary, content, transform_of(rules, route).expect("the caller has checked"), effort)
    };
    let output = match is_light(content).then(|| apply(rules, summary, content, Effort::Light)) {
        None | Some(Err(TransformError::TooHeavy)) => {
            let (rules, summary, content) = (rules.clone(), summary.clone(), content.clone());
            off_thread(move || apply(&rules, &summary, &content, Effort::Full)).await
        }
        Some(output) => output,
    };
    Ok(output?)
}

fn transform_of(rules: &Rules, route: RouteSerial) -> Option<&Transform> {
    rules.routes.by_serial(route)?.transform.as_ref()
}

fn is_light(content: &Content) -> bool {
    let is_compressed = || content.request.iter().flat_map(|it| &it.headers).any(|it| it.name == "content-encoding");
    match &content.item {
        Some(item) => item.len() <= LIGHT_PAYLOAD_BYTES,
        None => content.body.len() <= LIGHT_PAYLOAD_BYTES && !is_compressed(),
    }
}
