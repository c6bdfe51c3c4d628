//! Every way in which a call can fail, and its gRPC status.

use std::{collections::HashMap, time::Duration};

use hookrun_core::{InvalidField, keyword::Keyword};
use hookrun_proto::v1::RunState;
use hookrun_service::logging::ThrottledLog;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

const RETRY_DELAY: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("this call needs an API key: send `authorization: Bearer KEY`")]
    NoApiKey,
    #[error("the API key is not known")]
    UnknownApiKey,
    #[error(transparent)]
    Invalid(#[from] InvalidField),
    #[error("there is no namespace `{0}`")]
    NoNamespace(String),
    #[error("there is no trigger `{0}`")]
    NoTrigger(String),
    #[error("there is no such run; it may have been discarded, or removed by retention")]
    NoRun,
    #[error("the trigger `{0}` exists already")]
    TriggerExists(String),
    #[error("the trigger has changed since that etag was read; get it again")]
    StaleEtag,
    #[error("the trigger keeps being changed by other calls; try again")]
    Contended,
    #[error("a draft cannot be paused; publish it first")]
    PausingDraft,
    #[error("the trigger has {0} unfinished or failed runs; use force to delete them with it")]
    TriggerHasRuns(u64),
    #[error("the run is {}, so it cannot be {done}", .state.keyword())]
    WrongRunState { state: RunState, done: &'static str },
    #[error("this server is shutting down; try again")]
    Stopping,
    #[error("the run's output cannot be made: {0}")]
    Unreadable(String),
    #[error(transparent)]
    Store(#[from] hookrun_store::Error),
}

impl ApiError {
    /// The reason is stable, for programs to match on.
    fn code_and_reason(&self) -> (Code, &'static str) {
        match self {
            Self::NoApiKey => (Code::Unauthenticated, "API_KEY_MISSING"),
            Self::UnknownApiKey => (Code::Unauthenticated, "API_KEY_INVALID"),
            Self::Invalid(_) => (Code::InvalidArgument, "INVALID_FIELD"),
            Self::NoNamespace(_) => (Code::NotFound, "NAMESPACE_NOT_FOUND"),
            Self::NoTrigger(_) => (Code::NotFound, "TRIGGER_NOT_FOUND"),
            Self::NoRun => (Code::NotFound, "RUN_NOT_FOUND"),
            Self::TriggerExists(_) => (Code::AlreadyExists, "TRIGGER_EXISTS"),
            Self::StaleEtag => (Code::Aborted, "ETAG_MISMATCH"),
            Self::Contended => (Code::Aborted, "CONCURRENT_CHANGE"),
            Self::PausingDraft => (Code::FailedPrecondition, "TRIGGER_IN_DRAFT"),
            Self::TriggerHasRuns(_) => (Code::FailedPrecondition, "TRIGGER_HAS_RUNS"),
            Self::WrongRunState { .. } => (Code::FailedPrecondition, "WRONG_RUN_STATE"),
            Self::Unreadable(_) | Self::Store(hookrun_store::Error::Damaged(_)) => (Code::DataLoss, "DAMAGED_RECORD"),
            Self::Stopping => (Code::Unavailable, "SHUTTING_DOWN"),
            Self::Store(_) => (Code::Unavailable, "STORE_UNAVAILABLE"),
        }
    }
}

impl From<ApiError> for Status {
    fn from(error: ApiError) -> Self {
        static LOG: ThrottledLog = ThrottledLog::new();
        let (code, reason) = error.code_and_reason();
        let mut details = ErrorDetails::with_error_info(reason, "hookrun", HashMap::new());
        match &error {
            ApiError::Invalid(invalid) => {
                details.add_bad_request_violation(&invalid.field, &invalid.problem);
            }
            ApiError::Store(cause) => LOG.error("serve a call", cause),
            _ => {}
        }
        if code == Code::Unavailable {
            details.set_retry_info(Some(RETRY_DELAY));
        }
        Self::with_error_details(code, error.to_string(), details)
    }
}
