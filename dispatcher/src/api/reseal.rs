//! The rotation of `HOOKRUN_SECRET_KEY`.

use futures_util::StreamExt;
use hookrun_core::names::namespace_name;
use hookrun_proto::v1::ResealResponse;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::{Api, ApiError, Chunks, audit::Subject, diagnose::service_name};

impl Api {
    pub(super) async fn reseal(self) -> Result<Chunks<ResealResponse>, ApiError> {
        // A service without the new key would answer 503 from here on.
        if let Some(service) = self.store().services().await?.iter().find(|service| !service.has_same_first_key) {
            return Err(ApiError::KeysDiffer(service_name(service)));
        }
        let (responses, receiver) = mpsc::channel(1);
        tokio::spawn(async move {
            let progress = |resealed| drop(responses.try_send(Ok(ResealResponse { resealed })));
            let reseal = async { Ok(self.store().reseal(progress).await?) };
            let audited = self.audited(Subject::new(None, namespace_name(None), ""), reseal, |_| true);
            let ended = self.dispatcher.shutdown.stopping.run_until_cancelled(audited).await;
            let last = ended.unwrap_or(Err(ApiError::Stopping)).map(|resealed| ResealResponse { resealed });
            let _ = responses.send(last.map_err(Into::into)).await;
        });
        Ok(ReceiverStream::new(receiver).boxed())
    }
}
