//! What a handler is given.

use std::{fmt, time::Duration};

use bytes::Bytes;
use serde::de::DeserializeOwned;

use crate::{
    Client, Error, RETRY_PAUSE,
    api::{
        Callback, CallbackSpec, CreateCallbackRequest, Lease, Resume, Run, RunPart, Verify,
        create_callback_request::Binding,
    },
};

/// One attempt at a run. Its methods wait out a server that is out of reach.
#[derive(Clone)]
pub struct Job {
    pub run: Run,
    /// JSON, in the form that the trigger's settings ask for.
    pub output: Bytes,
    /// Set once the run has suspended. Every call in it has its request and payload.
    pub resume: Option<Resume>,
    /// The W3C trace context in which to record the work, or empty.
    pub traceparent: String,
    /// If it came with the lease.
    body: Option<Bytes>,
    client: Client,
    lease_token: String,
}

/// What a callback accepts. A name alone will do, and a [`CallbackSpec`] has every setting.
#[derive(Clone)]
pub struct CallbackOptions(CallbackSpec);

/// A callback of a job's run.
#[derive(Clone)]
#[non_exhaustive]
pub struct JobCallback {
    /// For whoever is to call it.
    pub url: String,
    pub id: String,
    /// An earlier attempt made it, and may have started the outside job too.
    pub existed: bool,
}

impl Job {
    pub(super) async fn of_lease(
        client: &Client,
        Lease { token, run, output, mut resume, traceparent, body }: Lease,
    ) -> Result<Self, Error> {
        // These calls are rare, and boxed so that not every job pays for copying their futures.
        for callback in resume.iter_mut().flat_map(|resume| resume.callbacks.values_mut()) {
            *callback = Box::pin(patiently(|| client.with_payloads(callback.clone()))).await?;
        }
        let run = run.unwrap_or_default();
        let output = match output {
            Some(output) => output,
            None => Box::pin(patiently(|| client.read_run(&run.name, RunPart::Output))).await?,
        };
        Ok(Self { run, output, resume, traceparent, body, client: client.clone(), lease_token: token })
    }

    /// The output, as a type of yours.
    pub fn json<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_slice(&self.output)
    }

    /// The request's raw body, or the payload in another form.
    pub async fn read(&self, part: RunPart) -> Result<Bytes, Error> {
        match self.body.as_ref().filter(|_| part == RunPart::Body) {
            Some(body) => Ok(body.clone()),
            None => Box::pin(patiently(|| self.client.read_run(&self.run.name, part))).await,
        }
    }

    /// The latest callback of this name, if the run has suspended.
    pub fn callback(&self, name: &str) -> Option<&Callback> {
        self.resume.as_ref()?.callbacks.get(name)
    }

    /// Call it before you start the outside job, then return [`Outcome::suspend`](super::Outcome::suspend).
    pub async fn create_callback(&self, options: impl Into<CallbackOptions>) -> Result<JobCallback, Error> {
        let request = CreateCallbackRequest {
            parent: "namespaces/-".into(),
            spec: Some(options.into().0),
            binding: Some(Binding::LeaseToken(self.lease_token.clone())),
            ..Default::default()
        };
        let create = || async { Ok(self.client.callbacks().create_callback(request.clone()).await?.into_inner()) };
        let created = patiently(create).await?;
        let Callback { url, id, .. } = created.callback.unwrap_or_default();
        Ok(JobCallback { url, id, existed: created.existed })
    }

    /// Lets another process act for this attempt.
    pub fn lease_token(&self) -> &str {
        &self.lease_token
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("run", &self.run.id).field("attempt", &self.run.attempt).finish_non_exhaustive()
    }
}

impl CallbackOptions {
    pub fn named(name: impl Into<String>) -> Self {
        Self(CallbackSpec { name: name.into(), ..CallbackSpec::default() })
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self(CallbackSpec { timeout: timeout.try_into().ok(), ..self.0 })
    }

    /// Requires an HMAC-SHA256 of the body in `X-Hub-Signature-256`.
    pub fn secret(self, secret: impl Into<String>) -> Self {
        Self(CallbackSpec { verify: Some(Verify { secret: Some(secret.into()), ..Verify::default() }), ..self.0 })
    }

    /// Makes it an approval link: a page for a person, with a button for each choice. Its payload is then
    /// `{"choice": …}`, with any `name` and `comment` that were typed.
    pub fn choices(self, choices: impl IntoIterator<Item: Into<String>>) -> Self {
        Self(CallbackSpec { choices: choices.into_iter().map(Into::into).collect(), ..self.0 })
    }

    /// The plain text that an approval link's page shows.
    pub fn prompt(self, prompt: impl Into<String>) -> Self {
        Self(CallbackSpec { prompt: prompt.into(), ..self.0 })
    }

    /// CEL. A call that it turns down, such as a progress report, spends nothing.
    pub fn filter(self, filter: impl Into<String>) -> Self {
        Self(CallbackSpec { filter: filter.into(), ..self.0 })
    }
}

impl From<&str> for CallbackOptions {
    fn from(name: &str) -> Self {
        Self::named(name)
    }
}

impl From<CallbackSpec> for CallbackOptions {
    fn from(spec: CallbackSpec) -> Self {
        Self(spec)
    }
}

/// The job is dropped if its lease is lost, which ends this too.
async fn patiently<T, F: Future<Output = Result<T, Error>>>(call: impl Fn() -> F) -> Result<T, Error> {
    loop {
        match call().await {
            Err(error) if error.is_transient() => tokio::time::sleep(RETRY_PAUSE).await,
            result => return result,
        }
    }
}
