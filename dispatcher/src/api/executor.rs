//! `ExecutorService`.

use std::time::{Duration, SystemTime};

use hookrun_core::{
    InvalidField,
    callback::check_state,
    flow::LEASE_TERMS,
    names::queue_or_default,
    redact::without_own_credentials,
    reply,
    time::{days, duration_within, timestamp},
    units::{KIB, format_size},
};
use hookrun_proto::v1::{executor_service_server::ExecutorService, settlement::Outcome, *};
use hookrun_store::{LeaseAction, LeaseOutcome, LeaseToken};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Status, Streaming};

use super::{Api, ApiError, Exceeded, Reply, Services};
use crate::{
    leasing::shown,
    subscription::{self, TRACE_MARK},
};

const DEFAULT_TERM: Duration = Duration::from_secs(30);
const MAX_BATCH: usize = 1000;
const MAX_RESULT_BYTES: usize = 16 * KIB;

#[tonic::async_trait]
impl ExecutorService for Services {
    type SubscribeStream = ReceiverStream<Result<SubscribeResponse, Status>>;

    async fn subscribe(&self, request: Request<Streaming<SubscribeRequest>>) -> Reply<Self::SubscribeStream> {
        self.call(request, async |api, mut requests| {
            let first = api
                .dispatcher
                .shutdown
                .stopping
                .run_until_cancelled(requests.message())
                .await
                .ok_or(ApiError::Stopping)?;
            let Ok(Some(SubscribeRequest { open: Some(mut open), credit })) = first else {
                return Err(InvalidField::new("open", "must be set in the first message").into());
            };
            let queue = queue_or_default("open.queue", &open.queue)?;
            api.grant().confine(&mut open.parent)?;
            api.grant().require_queue(queue)?;
            let line = api.dispatcher.queues.line(queue, api.parent(&open.parent).await?);
            let term =
                duration_within("open.lease_duration", open.lease_duration, LEASE_TERMS)?.unwrap_or(DEFAULT_TERM);
            let terms = subscription::Terms { duration: term, with_bodies: open.with_bodies };
            Ok(subscription::Subscription::start(&api.dispatcher, api.caller, line, terms, credit, requests).into())
        })
        .await
    }

    async fn extend(&self, request: Request<ExtendRequest>) -> Reply<ExtendResponse> {
        self.call(request, async |api, request| {
            let updates = request.tokens.into_iter().map(|token| (token, Ok(LeaseAction::Extend)));
            Ok(ExtendResponse { results: api.update_leases("tokens", updates).await? })
        })
        .await
    }

    async fn settle(&self, request: Request<SettleRequest>) -> Reply<SettleResponse> {
        self.call(request, async |api, request| {
            let updates = request.settlements.into_iter().map(|item| (item.token, action(item.outcome)));
            Ok(SettleResponse { results: api.update_leases("settlements", updates).await? })
        })
        .await
    }
}

impl Api {
    /// A bad item gets its own result, and does not stop the others.
    async fn update_leases(
        &self,
        field: &str,
        updates: impl ExactSizeIterator<Item = (String, Result<LeaseAction, InvalidField>)>,
    ) -> Result<Vec<LeaseResult>, ApiError> {
        if updates.len() > MAX_BATCH {
            return Err(InvalidField::new(field, format!("at most {MAX_BATCH} fit in one call")).into());
        }
        let (mut valid, mut tokens, began) = (Vec::new(), Vec::new(), SystemTime::now());
        let check = |(token, action): (String, Result<_, InvalidField>)| {
            valid.push((lease_token(&token)?, action?));
            tokens.push(token);
            Ok::<_, InvalidField>(())
        };
        let checks: Vec<_> = updates.map(check).collect();
        let outcomes = self.store().update_leases(self.grant().namespace.as_deref(), &valid).await?;
        for (((_, action), token), outcome) in valid.iter().zip(&tokens).zip(&outcomes) {
            if matches!(outcome, LeaseOutcome::Done { .. }) && !matches!(action, LeaseAction::Extend) {
                let traceparent = token.split_once(TRACE_MARK).map_or("", |(_, traceparent)| traceparent);
                self.dispatcher.observe_settlement(traceparent, action, began);
            }
        }
        let mut outcomes = outcomes.into_iter();
        let result = |status: LeaseStatus| LeaseResult { status: status.into(), ..LeaseResult::default() };
        let results = checks.into_iter().map(|check| match check.map(|()| outcomes.next()) {
            Ok(Some(LeaseOutcome::Done { expires_ms })) => {
                LeaseResult { expire_time: timestamp(expires_ms), ..result(LeaseStatus::Ok) }
            }
            Ok(Some(LeaseOutcome::RouteGone)) => result(LeaseStatus::Ok),
            Ok(Some(LeaseOutcome::Cancelled)) => result(LeaseStatus::Cancelled),
            Ok(Some(LeaseOutcome::Suspended)) => result(LeaseStatus::Suspended),
            Ok(Some(LeaseOutcome::NothingToWaitFor)) => LeaseResult {
                message: "suspend: the run has no callback that waits or has news; create one first".into(),
                ..result(LeaseStatus::Invalid)
            },
            Ok(Some(LeaseOutcome::OverQuota)) => LeaseResult {
                message: format!("suspend.state: {}", Exceeded::StoredBytes(None)),
                ..result(LeaseStatus::Invalid)
            },
            Ok(Some(LeaseOutcome::Stale) | None) => result(LeaseStatus::Stale),
            Err(invalid) => LeaseResult { message: invalid.to_string(), ..result(LeaseStatus::Invalid) },
        });
        Ok(results.collect())
    }
}

pub(super) fn lease_token(text: &str) -> Result<LeaseToken, InvalidField> {
    LeaseToken::parse(text.split_once(TRACE_MARK).map_or(text, |(token, _)| token))
        .ok_or_else(|| InvalidField::new("token", "is not a lease's token"))
}

fn action(outcome: Option<Outcome>) -> Result<LeaseAction, InvalidField> {
    let wait = |field, given| duration_within(field, given, Duration::ZERO..=days(30));
    Ok(match outcome.ok_or_else(|| InvalidField::new("outcome", "must be set"))? {
        Outcome::Complete(Complete { result, .. }) if result.len() > MAX_RESULT_BYTES => {
            return Err(InvalidField::new(
                "complete.result",
                format!("must be at most {}", format_size(MAX_RESULT_BYTES)),
            ));
        }
        Outcome::Complete(Complete { result, reply }) => {
            reply.as_ref().map(reply::Reply::of_executor).transpose()?;
            LeaseAction::Complete { result: without_own_credentials(&result).into_owned().into(), reply }
        }
        Outcome::Retry(retry) => LeaseAction::Retry {
            error: shown(&retry.error),
            delay: wait("retry.delay", retry.delay)?,
            min_delay: wait("retry.min_delay", retry.min_delay)?,
            trouble: match retry.trouble() {
                Trouble::Unspecified => None,
                Trouble::Down => Some(hookrun_store::Trouble::Down),
                Trouble::Busy => Some(hookrun_store::Trouble::Busy),
            },
        },
        Outcome::Fail(Fail { error }) => LeaseAction::Fail { error: shown(&error) },
        Outcome::Suspend(Suspend { state }) => {
            check_state("suspend.state", &state)?;
            LeaseAction::Suspend { state }
        }
        Outcome::Release(Release {}) => LeaseAction::Release,
    })
}
