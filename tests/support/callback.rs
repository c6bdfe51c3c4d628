//! Makes callbacks over gRPC.

use std::time::Duration;

use hookrun_client::{
    Client,
    api::{create_callback_request::Binding, settlement::Outcome, *},
};

pub fn named(name: &str) -> CallbackSpec {
    CallbackSpec { name: name.into(), ..Default::default() }
}

pub fn lasting(name: &str, timeout: Duration) -> CallbackSpec {
    CallbackSpec { timeout: timeout.try_into().ok(), ..named(name) }
}

pub fn suspend(state: &str) -> Outcome {
    Outcome::Suspend(Suspend { state: state.to_owned().into() })
}

/// With a lease, it is bound to that run.
pub async fn try_create(
    client: &Client,
    lease: Option<&Lease>,
    spec: CallbackSpec,
) -> tonic::Result<CreateCallbackResponse> {
    let binding = lease.map(|lease| Binding::LeaseToken(lease.token.clone()));
    let request =
        CreateCallbackRequest { parent: "namespaces/default".into(), spec: Some(spec), binding, ..Default::default() };
    Ok(client.callbacks().create_callback(request).await?.into_inner())
}

pub async fn create(client: &Client, lease: Option<&Lease>, spec: CallbackSpec) -> Callback {
    try_create(client, lease, spec).await.unwrap().callback.unwrap()
}

pub async fn refresh(client: &Client, callback: &Callback) -> Callback {
    client.callbacks().get_callback(GetCallbackRequest { name: callback.name.clone() }).await.unwrap().into_inner()
}

/// The payload of its call, or else its state.
pub fn outcome_of(callback: &Callback) -> String {
    use hookrun_core::keyword::Keyword;
    callback.call.as_ref().map_or(callback.state().keyword(), |call| super::text(call.payload()).into())
}

/// Such as `state: Pay={"a":1} Ship=waiting`.
pub fn resumed_with(lease: &Lease) -> String {
    let resume = lease.resume.as_ref().expect("the lease resumes");
    let outcomes = resume.callbacks.iter().map(|(name, callback)| format!(" {name}={}", outcome_of(callback)));
    format!("{}:{}", super::text(&resume.state), outcomes.collect::<String>())
}
