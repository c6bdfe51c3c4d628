use std::time::Duration;

use bytes::{Bytes, BytesMut};
use tonic::{
    Request, Status,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, ClientTlsConfig, Endpoint},
};

use crate::{
    Error,
    api::{
        ReadRunRequest, RunPart, executor_service_client::ExecutorServiceClient, run_service_client::RunServiceClient,
        trigger_service_client::TriggerServiceClient,
    },
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Until a reply begins, so streams can last longer.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);
const KEEPALIVE: Duration = Duration::from_secs(10);

/// What the service stubs send their calls through.
pub type Connection = InterceptedService<Channel, ApiKey>;

/// Adds the API key to each call.
#[derive(Clone)]
pub struct ApiKey(AsciiMetadataValue);

impl Interceptor for ApiKey {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert("authorization", self.0.clone());
        Ok(request)
    }
}

/// Connects on first use, and again after a failure. Clones share the connection.
#[derive(Clone)]
pub struct Client(Connection);

impl Client {
    /// `server` is `http://HOST:PORT` or `https://HOST:PORT`. Needs a Tokio runtime.
    pub fn new(server: &str, api_key: &str) -> Result<Self, Error> {
        let bad_address = || Error::BadAddress(server.into());
        let endpoint = Endpoint::from_shared(server.to_owned()).map_err(|_| bad_address())?;
        let endpoint = match endpoint.uri().scheme_str() {
            Some("http") => endpoint,
            Some("https") => endpoint.tls_config(ClientTlsConfig::new().with_native_roots()).map_err(Error::Tls)?,
            _ => return Err(bad_address()),
        };
        let endpoint =
            endpoint.connect_timeout(CONNECT_TIMEOUT).timeout(CALL_TIMEOUT).http2_keep_alive_interval(KEEPALIVE);
        let mut authorization: AsciiMetadataValue =
            format!("Bearer {}", api_key.trim()).parse().map_err(|_| Error::BadApiKey)?;
        authorization.set_sensitive(true);
        Ok(Self(InterceptedService::new(endpoint.connect_lazy(), ApiKey(authorization))))
    }

    pub fn triggers(&self) -> TriggerServiceClient<Connection> {
        TriggerServiceClient::new(self.0.clone())
    }

    pub fn runs(&self) -> RunServiceClient<Connection> {
        RunServiceClient::new(self.0.clone())
    }

    /// The bare protocol. [`Executor`](crate::Executor) speaks it for you.
    pub fn executors(&self) -> ExecutorServiceClient<Connection> {
        ExecutorServiceClient::new(self.0.clone())
    }

    /// The whole of a run's output or body. `name` is the run's resource name.
    pub async fn read_run(&self, name: &str, part: RunPart) -> Result<Bytes, Error> {
        let mut chunks =
            self.runs().read_run(ReadRunRequest { name: name.into(), part: part.into() }).await?.into_inner();
        let mut whole = BytesMut::new();
        while let Some(response) = chunks.message().await? {
            whole.extend_from_slice(&response.chunk);
        }
        Ok(whole.freeze())
    }
}
