//! The gRPC side of Hookrun: leases runs to executors, keeps time, and is the control plane.

mod api;
mod background;
mod callback_view;
mod queues;
mod run_view;
mod subscription;

use std::{sync::Arc, time::Duration};

use hookrun_core::trigger::Trigger;
use hookrun_proto::v1::{
    callback_service_server::CallbackServiceServer, executor_service_server::ExecutorServiceServer,
    run_service_server::RunServiceServer, trigger_service_server::TriggerServiceServer,
};
use hookrun_service::{Shutdown, quiet};
use hookrun_store::{Bells, Store};
use tokio::net::TcpListener;
use tokio_util::task::TaskTracker;
use tonic::transport::{Server, server::TcpIncoming};

use self::{api::Api, queues::Queues};

const KEEPALIVE: Duration = Duration::from_secs(20);

pub struct Settings {
    /// Where senders reach the ingress, without a trailing slash.
    pub public_url: String,
    /// How often timers are looked at.
    pub tick: Duration,
    /// How often a subscription hears from the server when there is no work.
    pub heartbeat: Duration,
}

struct Dispatcher {
    store: Store,
    settings: Settings,
    queues: Arc<Queues>,
    bells: Bells,
    shutdown: Shutdown,
    /// Calls and streams.
    in_flight: TaskTracker,
}

impl Dispatcher {
    /// The fixed path of a trigger or a callback, or else its current token under `root`.
    fn url(&self, root: &str, settings: &Trigger) -> String {
        match settings.spec.path.as_str() {
            "" => format!("{}/{root}/{}", self.settings.public_url, settings.urls[0].value),
            path => format!("{}{path}", self.settings.public_url),
        }
    }
}

/// Serves until shutdown, then tells executors to reconnect and finishes the calls in flight.
pub async fn serve(
    listener: TcpListener,
    store: Store,
    settings: Settings,
    shutdown: Shutdown,
) -> Result<(), tonic::transport::Error> {
    let dispatcher = Arc::new(Dispatcher {
        bells: Bells::start(store.clone()),
        store,
        settings,
        queues: Arc::default(),
        shutdown,
        in_flight: TaskTracker::new(),
    });
    let api = Api(dispatcher.clone());
    let (health_reporter, health) = tonic_health::server::health_reporter();
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(hookrun_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
    };
    let server = Server::builder()
        .http2_keepalive_interval(Some(KEEPALIVE))
        .add_service(TriggerServiceServer::new(api.clone()))
        .add_service(RunServiceServer::new(api.clone()))
        .add_service(CallbackServiceServer::new(api.clone()))
        .add_service(ExecutorServiceServer::new(api))
        .add_service(health)
        .add_service(reflection().build_v1().expect("the build wrote valid descriptors"))
        .add_service(reflection().build_v1alpha().expect("the build wrote valid descriptors"))
        .serve_with_incoming_shutdown(
            TcpIncoming::from(listener).with_nodelay(Some(true)),
            dispatcher.shutdown.stopping.cancelled(),
        );
    let served = tokio::select! {
        served = server => served,
        () = async { dispatcher.shutdown.stopping.cancelled().await; quiet(&dispatcher.in_flight).await } => Ok(()),
        never = background::run(&dispatcher, health_reporter) => match never {},
    };
    dispatcher.in_flight.close();
    dispatcher.in_flight.wait().await;
    background::sign_off(&dispatcher).await;
    served
}
