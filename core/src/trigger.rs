//! A trigger as it is stored, and the changes that it can go through.

use std::{fmt, time::Duration};

use hookrun_proto::v1::{TriggerSpec, TriggerState, VerifyType};

use crate::{InvalidField, file::is_placeholder, names::TriggerName, rules::check_length, time::millis};

const MAX_SECRET_BYTES: usize = 4096;
const MAX_REQUEST_ID_BYTES: usize = 64;
const REMEMBERED_REQUESTS: usize = 16;
/// Of URLs, and of secrets: the current one and those in their grace time.
const MAX_WORKING_CREDENTIALS: usize = 5;

/// A stored format: never reuse or change a tag.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Trigger {
    #[prost(string, tag = "1")]
    pub namespace: String,
    #[prost(string, tag = "2")]
    pub name: String,
    /// Never holds a secret: `set_spec` moves it to `secrets`.
    #[prost(message, required, tag = "3")]
    pub spec: TriggerSpec,
    /// URL tokens, newest first.
    #[prost(message, repeated, tag = "4")]
    pub urls: Vec<Credential>,
    /// Newest first.
    #[prost(message, repeated, tag = "5")]
    pub secrets: Vec<Credential>,
    #[prost(uint32, tag = "6")]
    last_serial: u32,
    #[prost(uint64, tag = "7")]
    pub created_ms: u64,
    #[prost(uint64, tag = "8")]
    pub updated_ms: u64,
    #[prost(string, repeated, tag = "9")]
    recent_requests: Vec<String>,
}

/// A URL token or a secret. A stored format.
#[derive(Clone, PartialEq, prost::Message)]
#[prost(skip_debug)]
pub struct Credential {
    #[prost(uint32, tag = "1")]
    pub serial: u32,
    #[prost(string, tag = "2")]
    pub value: String,
    #[prost(uint64, tag = "3")]
    pub created_ms: u64,
    /// Zero for the current one.
    #[prost(uint64, tag = "4")]
    pub expires_ms: u64,
}

impl Credential {
    pub fn works_at(&self, now_ms: u64) -> bool {
        self.expires_ms == 0 || now_ms < self.expires_ms
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credential").field("serial", &self.serial).finish_non_exhaustive()
    }
}

impl Trigger {
    /// A draft with default settings.
    pub fn new(name: &TriggerName, url_token: String, now_ms: u64) -> Self {
        let mut trigger =
            Self { namespace: name.namespace.clone(), name: name.name.clone(), created_ms: now_ms, ..Self::default() };
        trigger.spec.set_state(TriggerState::Draft);
        trigger.urls = vec![trigger.issue(url_token, now_ms)];
        trigger
    }

    pub fn full_name(&self) -> TriggerName {
        TriggerName::new(&self.namespace, &self.name)
    }

    /// Replaces the settings, but for what is unsafe to lose by leaving it out: the state, a pause,
    /// verification and its secret.
    pub fn set_spec(&mut self, mut spec: TriggerSpec, now_ms: u64) -> Result<(), InvalidField> {
        if spec.state == TriggerState::Unspecified as i32 || self.spec.state() == TriggerState::Paused {
            spec.state = self.spec.state;
        }
        spec.verify = spec.verify.or_else(|| self.spec.verify.clone());
        if let Some(verify) = &mut spec.verify {
            match (verify.secret.take(), verify.r#type()) {
                (Some(_), VerifyType::None) => {
                    return Err(InvalidField::new("verify.secret", "has no use when the type is `none`"));
                }
                (None, VerifyType::None) => self.secrets.clear(),
                (Some(secret), _) => self.set_secret(secret, now_ms)?,
                (None, _) => {}
            }
        }
        self.spec = spec;
        Ok(())
    }

    fn set_secret(&mut self, secret: String, now_ms: u64) -> Result<(), InvalidField> {
        const FIELD: &str = "verify.secret";
        check_length(FIELD, &secret, MAX_SECRET_BYTES)?;
        if secret.trim().is_empty() {
            return Err(InvalidField::new(FIELD, "is empty; to accept anyone with the URL, say `verify: none`"));
        }
        if is_placeholder(&secret) {
            return Err(InvalidField::new(FIELD, "is still a placeholder; send the secret's value"));
        }
        if self.secrets.first().is_none_or(|current| current.value != secret) {
            self.secrets = vec![self.issue(secret, now_ms)];
        }
        Ok(())
    }

    /// Every earlier URL stops working within `grace`.
    pub fn rotate_url(&mut self, token: String, grace: Duration, now_ms: u64) -> Result<(), InvalidField> {
        let fresh = self.issue(token, now_ms);
        supersede(&mut self.urls, fresh, "grace", grace)
    }

    fn issue(&mut self, value: String, now_ms: u64) -> Credential {
        self.last_serial += 1;
        Credential { serial: self.last_serial, value, created_ms: now_ms, expires_ms: 0 }
    }

    pub fn has_applied(&self, request_id: &str) -> bool {
        self.recent_requests.iter().any(|applied| applied == request_id)
    }

    /// Notes a change, made by the call with this id if it is not empty.
    pub fn mark_changed(&mut self, request_id: &str, now_ms: u64) -> Result<(), InvalidField> {
        check_length("request_id", request_id, MAX_REQUEST_ID_BYTES)?;
        self.updated_ms = now_ms;
        if !request_id.is_empty() {
            self.recent_requests.insert(0, request_id.into());
            self.recent_requests.truncate(REMEMBERED_REQUESTS);
        }
        Ok(())
    }
}

fn supersede(held: &mut Vec<Credential>, fresh: Credential, field: &str, grace: Duration) -> Result<(), InvalidField> {
    let now_ms = fresh.created_ms;
    let deadline = now_ms + millis(grace);
    for earlier in held.iter_mut().filter(|earlier| earlier.works_at(deadline)) {
        earlier.expires_ms = deadline;
    }
    held.retain(|earlier| earlier.works_at(now_ms));
    if held.len() >= MAX_WORKING_CREDENTIALS {
        let problem =
            format!("at most {MAX_WORKING_CREDENTIALS} can work at once; rotate without it to end the old ones");
        return Err(InvalidField::new(field, problem));
    }
    held.insert(0, fresh);
    Ok(())
}
