use std::error::Error as _;

use tonic::{Code, Status};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{0}` is not a server address like http://127.0.0.1:50051")]
    BadAddress(String),
    #[error("the API key has characters that no key has")]
    BadApiKey,
    #[error("cannot set up TLS: {0}")]
    Tls(tonic::transport::Error),
    #[error("{}", describe(.0))]
    Call(Status),
}

impl Error {
    /// Whether the same call may succeed later.
    pub fn is_transient(&self) -> bool {
        use Code::*;
        let lasting =
            [Unauthenticated, PermissionDenied, InvalidArgument, NotFound, Unimplemented, OutOfRange, DataLoss];
        matches!(self, Self::Call(status) if !lasting.contains(&status.code()))
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        Self::Call(status)
    }
}

/// Only a status that arose on this side has a source, and its last one says what happened.
fn describe(status: &Status) -> String {
    match std::iter::successors(status.source(), |&error| error.source()).last() {
        Some(cause) => format!("cannot reach the Hookrun server: {cause}"),
        // The ingress answers 404, which gRPC reads as this.
        None if status.code() == Code::Unimplemented => {
            "the server does not know this call: its address must be the dispatcher's gRPC one, not the senders'".into()
        }
        None => status.message().into(),
    }
}
