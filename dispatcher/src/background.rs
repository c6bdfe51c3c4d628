//! What a dispatcher does without being asked. Any number can do it at once.

use std::{convert::Infallible, future::pending, sync::Arc, time::Duration};

use futures_util::future::join_all;
use hookrun_proto::v1::{executor_service_server, run_service_server, trigger_service_server};
use hookrun_service::logging::ThrottledLog;
use hookrun_store::Partition;
use tokio::time::sleep;
use tonic_health::{ServingStatus, server::HealthReporter};

use crate::Dispatcher;

const HEALTH_INTERVAL: Duration = Duration::from_secs(1);
/// The empty name is the server as a whole.
const HEALTH_NAMES: [&str; 4] =
    ["", trigger_service_server::SERVICE_NAME, run_service_server::SERVICE_NAME, executor_service_server::SERVICE_NAME];

pub async fn run(dispatcher: &Dispatcher, health: HealthReporter) -> Infallible {
    let timers = join_all(dispatcher.store.partitions().map(|partition| keep_time(dispatcher, partition)));
    tokio::join!(timers, relay_wakeups(dispatcher), report_health(dispatcher, health));
    pending().await
}

async fn keep_time(dispatcher: &Dispatcher, partition: Partition) {
    static LOG: ThrottledLog = ThrottledLog::new();
    loop {
        let more_are_due =
            dispatcher.store.fire_timers(partition).await.inspect_err(|error| LOG.error("run timers", error));
        if !more_are_due.unwrap_or(false) {
            sleep(dispatcher.settings.tick).await;
        }
    }
}

async fn relay_wakeups(dispatcher: &Dispatcher) {
    let queues = dispatcher.queues.clone();
    let on_work = Arc::new(move |queue: &str| queues.wake(queue));
    loop {
        match dispatcher.store.listen(on_work.clone()).await {
            Ok(wakeups) => wakeups.ended().await,
            Err(error) => tracing::debug!("cannot listen for new runs, so polling for them: {error}"),
        }
        sleep(dispatcher.settings.tick).await;
    }
}

async fn report_health(dispatcher: &Dispatcher, mut health: HealthReporter) {
    let report = async |status| {
        for name in HEALTH_NAMES {
            health.set_service_status(name, status).await;
        }
    };
    let follow_store = async {
        let mut reported = None;
        loop {
            let is_healthy = dispatcher.store.check_health().await.is_ok();
            if reported.replace(is_healthy) != Some(is_healthy) {
                report(if is_healthy { ServingStatus::Serving } else { ServingStatus::NotServing }).await;
            }
            sleep(HEALTH_INTERVAL).await;
        }
    };
    dispatcher.shutdown.draining.run_until_cancelled(follow_store).await;
    report(ServingStatus::NotServing).await;
    dispatcher.shutdown.stopping.cancelled().await;
    // Ends the Watch streams, for which a graceful shutdown would wait for ever.
    for name in HEALTH_NAMES {
        health.clear_service_status(name).await;
    }
}
