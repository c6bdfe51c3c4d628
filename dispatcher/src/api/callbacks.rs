//! `CallbackService`.

use std::time::Duration;

use hookrun_core::{
    InvalidField, callback,
    names::{check_name, parse_resource},
    rules::{Rules, check_length},
    runs,
    time::{SECOND, days, duration_within},
    trigger::MAX_REQUEST_ID_BYTES,
};
use hookrun_proto::v1::{callback_service_server::CallbackService, create_callback_request::Binding as Bound, *};
use hookrun_service::now_ms;
use hookrun_store::{Binding, Call, CallbackId, Called, Created, NewCallback, Nonce, StoredCallback};
use tokio::time::timeout;
use tonic::Request;

use super::{Api, ApiError, Chunks, Reply, executor::lease_token, header_map, off_thread};
use crate::{callback_view::describe, run_view::render};

/// Less than clients give a call.
const LONGEST_WAIT: Duration = SECOND.saturating_mul(25);

#[tonic::async_trait]
impl CallbackService for Api {
    type ReadCallbackStream = Chunks<ReadCallbackResponse>;

    async fn create_callback(&self, request: Request<CreateCallbackRequest>) -> Reply<CreateCallbackResponse> {
        self.call(request, async |request| {
            let (settings, timeout) =
                callback::settings(request.spec.clone().unwrap_or_default()).map_err(|it| it.within("spec"))?;
            check_length("request_id", &request.request_id, MAX_REQUEST_ID_BYTES)?;
            let (path, binding) = (settings.spec.path.clone(), self.binding(&request).await?);
            match self
                .store()
                .create_callback(NewCallback { settings, timeout, binding, request_id: &request.request_id })
                .await?
            {
                Created::Yes { stored, existed } => {
                    Ok(CreateCallbackResponse { callback: Some(describe(&self.0, *stored).await?), existed })
                }
                Created::LeaseIsOver => Err(ApiError::LeaseIsOver),
                Created::TooManyForRun => Err(ApiError::TooManyCallbacks),
                Created::PathTaken => Err(ApiError::PathTaken(path)),
                Created::StoreFull => Err(ApiError::StoreFull),
            }
        })
        .await
    }

    async fn get_callback(&self, request: Request<GetCallbackRequest>) -> Reply<Callback> {
        self.call(request, async |request| self.describe_callback(&request.name).await).await
    }

    async fn wait_callback(&self, request: Request<WaitCallbackRequest>) -> Reply<Callback> {
        self.call(request, async |request| {
            let patience =
                duration_within("timeout", request.timeout, Duration::ZERO..=days(90))?.unwrap_or(LONGEST_WAIT);
            let id = self.named_callback(&request.name).await?.callback.ticket.id;
            let has_ended = || async move {
                let stored = self.store().get_callback(id).await.ok()?;
                stored.is_none_or(|stored| stored.callback.state != CallbackState::Waiting).then_some(())
            };
            let ending = timeout(patience.min(LONGEST_WAIT), self.0.bells.wait(id.ending_notice(), has_ended));
            self.0.shutdown.stopping.run_until_cancelled(ending).await;
            self.describe_callback(&request.name).await
        })
        .await
    }

    async fn read_callback(&self, request: Request<ReadCallbackRequest>) -> Reply<Self::ReadCallbackStream> {
        self.call(request, async |request| {
            let id = self.named_callback(&request.name).await?.callback.ticket.id;
            let (summary, content) = self.store().read_call(id, request.late).await?.ok_or(ApiError::NoCall)?;
            let bytes =
                if request.raw { content.body } else { render(&summary, &content, OutputFormat::Payload).await? };
            Ok(self.in_chunks(bytes, |chunk| ReadCallbackResponse { chunk }))
        })
        .await
    }

    async fn resolve_callback(&self, request: Request<ResolveCallbackRequest>) -> Reply<ResolveCallbackResponse> {
        self.call(request, async |ResolveCallbackRequest { name, body, headers }| {
            let (StoredCallback { callback, settings, .. }, headers) =
                (self.named_callback(&name).await?, header_map(&headers)?);
            let admitted = off_thread(move || {
                let invalid = |refusal: hookrun_core::reply::Refusal| InvalidField::new("body", refusal.message());
                let delivery =
                    runs::unverified(&Rules::compile(&settings)?, headers, body, now_ms()).map_err(invalid)?;
                let filter_reason = callback::filter_reason(&delivery).map_err(invalid)?;
                Ok::<_, InvalidField>((
                    filter_reason,
                    Call::new(callback.ticket, &callback.name, Nonce::random(), delivery),
                ))
            });
            let (filter_reason, call) = admitted.await?;
            let called = match filter_reason {
                None => Some(self.store().call_callbacks(&[call]).await.remove(0)?),
                Some(_) => None,
            };
            let callback = self.describe_callback(&name).await?;
            match called {
                Some(Called::WithAnotherBody) => Err(ApiError::CalledDifferently),
                Some(Called::TooLate) => Err(ApiError::CallbackEnded(callback.state())),
                _ => Ok(ResolveCallbackResponse {
                    callback: Some(callback),
                    filter_reason: filter_reason.unwrap_or_default(),
                }),
            }
        })
        .await
    }

    async fn cancel_callback(&self, request: Request<CancelCallbackRequest>) -> Reply<Callback> {
        self.call(request, async |request| {
            self.store().cancel_callback(self.named_callback(&request.name).await?.callback.ticket.id).await?;
            let callback = self.describe_callback(&request.name).await?;
            match callback.state() {
                CallbackState::Cancelled => Ok(callback),
                state => Err(ApiError::CallbackEnded(state)),
            }
        })
        .await
    }
}

impl Api {
    async fn binding<'a>(&self, request: &'a CreateCallbackRequest) -> Result<Binding<'a>, ApiError> {
        callback::check_state("state", &request.state)?;
        if !request.state.is_empty() && !matches!(request.binding, Some(Bound::Queue(_))) {
            return Err(InvalidField::new(
                "state",
                "is for a callback that is bound to a queue; a run suspends with its own",
            )
            .into());
        }
        Ok(match (&request.binding, self.parent(&request.parent).await?) {
            (Some(Bound::LeaseToken(token)), namespace) => {
                let token = lease_token(token)?;
                self.run_in(namespace, token.run()).await?;
                Binding::Run(token)
            }
            (_, None) => return Err(InvalidField::new("parent", "must name one namespace").into()),
            (Some(Bound::Queue(queue)), Some(namespace)) => {
                check_name("queue", queue)?;
                Binding::Queue { namespace, queue, state: request.state.clone() }
            }
            (None, Some(namespace)) => Binding::None { namespace },
        })
    }

    async fn named_callback(&self, name: &str) -> Result<StoredCallback, ApiError> {
        let (namespace, id) = parse_resource("name", "callbacks", name)?;
        let id = CallbackId::parse(id).ok_or_else(|| {
            InvalidField::new("name", "does not hold a callback's id, which is `cb_` and 26 letters and digits")
        })?;
        let stored = self.store().get_callback(id).await?;
        stored
            .filter(|stored| namespace.is_none_or(|namespace| namespace == stored.namespace))
            .ok_or(ApiError::NoCallback)
    }

    async fn describe_callback(&self, name: &str) -> Result<Callback, ApiError> {
        describe(&self.0, self.named_callback(name).await?).await
    }
}
