//! What a dispatcher does without being asked. Any number can do it at once.

use std::{convert::Infallible, time::Duration};

use futures_util::future::join_all;
use hookrun_proto::v1::{
    access_service_server, callback_service_server, executor_service_server, run_service_server, trigger_service_server,
};
use hookrun_service::{logging::ThrottledLog, now_ms};
use hookrun_store::{ANNOUNCE_INTERVAL, Channel, Partition, ServiceKind, Subscribers};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};
use tonic_health::{ServingStatus, server::HealthReporter};

use crate::Dispatcher;

const TICKS_PER_QUOTA_ROUND: u32 = 5;
const TICKS_PER_ARCHIVE_CHECK: u32 = 10;
const TICKS_PER_RANKS_CHECK: u32 = 20;
const HEALTH_INTERVAL: Duration = Duration::from_secs(1);
/// The empty name is the server as a whole.
const HEALTH_NAMES: [&str; 6] = [
    "",
    access_service_server::SERVICE_NAME,
    trigger_service_server::SERVICE_NAME,
    run_service_server::SERVICE_NAME,
    executor_service_server::SERVICE_NAME,
    callback_service_server::SERVICE_NAME,
];

pub async fn run(dispatcher: &Dispatcher, health: HealthReporter) -> Infallible {
    let (store, queues) = (&dispatcher.store, dispatcher.queues.clone());
    let wakeups = store.listen(Channel::Work, move |notice| queues.wake(notice));
    tokio::join!(
        wakeups,
        announce(dispatcher),
        tend_partitions(dispatcher),
        tend_quotas(dispatcher),
        watch_archive(dispatcher),
        report_health(dispatcher, health)
    )
    .0
}

async fn tend_quotas(dispatcher: &Dispatcher) {
    static LOG: ThrottledLog = ThrottledLog::new();
    let mut cursor = 0;
    loop {
        sleep(TICKS_PER_QUOTA_ROUND * dispatcher.settings.tick).await;
        let round = dispatcher.store.tend_byte_quotas(cursor).await;
        cursor = round.inspect_err(|error| LOG.error("apply quotas", error)).unwrap_or(cursor);
    }
}

async fn tend_partitions(dispatcher: &Dispatcher) {
    loop {
        let partitions: Vec<_> = dispatcher.store.partitions().collect();
        let tend = async |partition: &Partition| {
            tokio::join!(
                keep_time(dispatcher, *partition),
                free_memory(dispatcher, *partition),
                catch_up_ranks(dispatcher, *partition),
                tend_archive(dispatcher, *partition)
            )
        };
        tokio::select! {
            _ = join_all(partitions.iter().map(tend)) => {}
            () = dispatcher.store.partitions_change(partitions.len()) => {}
        }
    }
}

async fn keep_time(dispatcher: &Dispatcher, partition: Partition) {
    static LOG: ThrottledLog = ThrottledLog::new();
    let mut timekeeper = dispatcher.store.timekeeper(partition, dispatcher.settings.tick);
    loop {
        if let Err(error) = timekeeper.keep_time().await {
            LOG.error("run timers", &error);
        }
    }
}

async fn free_memory(dispatcher: &Dispatcher, partition: Partition) {
    static LOG: ThrottledLog = ThrottledLog::new();
    loop {
        let has_more =
            dispatcher.store.free_memory(partition).await.inspect_err(|error| LOG.error("free memory", error));
        if !has_more.unwrap_or(false) {
            sleep(dispatcher.settings.tick).await;
        }
    }
}

async fn catch_up_ranks(dispatcher: &Dispatcher, partition: Partition) {
    static LOG: ThrottledLog = ThrottledLog::new();
    loop {
        let has_more =
            dispatcher.store.catch_up_ranks(partition).await.inspect_err(|error| LOG.error("index triggers", error));
        if !has_more.unwrap_or(false) {
            sleep(TICKS_PER_RANKS_CHECK * dispatcher.settings.tick).await;
        }
    }
}

async fn watch_archive(dispatcher: &Dispatcher) {
    static LOG: ThrottledLog = ThrottledLog::new();
    while dispatcher.store.has_archive() {
        sleep(TICKS_PER_ARCHIVE_CHECK * dispatcher.settings.tick).await;
        if let Err(error) = dispatcher.store.watch_archive().await {
            LOG.error("reach the archive", &error);
        }
    }
}

/// In tasks of their own, so that packing delays no timer.
async fn tend_archive(dispatcher: &Dispatcher, partition: Partition) {
    static LOG: ThrottledLog = ThrottledLog::new();
    let (store, tick, mut tasks) = (dispatcher.store.clone(), dispatcher.settings.tick, JoinSet::<()>::new());
    let Some(mut mover) = store.mover(partition, tick) else { return };
    tasks.spawn(async move {
        loop {
            mover.work().await.unwrap_or_else(|error| LOG.error("move events to the archive", &error));
        }
    });
    tasks.spawn(async move {
        loop {
            let returned = store.return_shelves(partition, tick).await;
            returned.unwrap_or_else(|error| LOG.error("bring runs back from the archive", &error));
        }
    });
    tasks.join_all().await;
}

/// The public URL goes out only once, so that the dispatcher that started last decides it.
async fn announce(dispatcher: &Dispatcher) {
    let mut last: Option<(Vec<Subscribers>, Instant)> = None;
    loop {
        let subscribers = dispatcher.queues.subscribers();
        if last.as_ref().is_none_or(|(told, at)| *told != subscribers || at.elapsed() >= ANNOUNCE_INTERVAL) {
            let public_url = last.is_none().then_some(dispatcher.settings.public_url.as_str());
            if dispatcher
                .store
                .announce(ServiceKind::Dispatcher, now_ms(), public_url, subscribers.clone())
                .await
                .is_ok()
            {
                last = Some((subscribers, Instant::now()));
            }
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
