//! Stopping in stages: fail readiness, serve on for a while, finish what is in flight, give up.

use std::{io, time::Duration};

use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    time::sleep,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// For the last replies to reach their peers.
const LAST_WRITES: Duration = Duration::from_secs(1);
/// To hand work over, and then for those last replies.
const HANDOVER: Duration = Duration::from_secs(3);

#[derive(Clone, Default)]
pub struct Shutdown {
    /// Readiness fails from here on, so that load balancers turn away.
    pub draining: CancellationToken,
    /// Listeners close from here on, and what is in flight finishes.
    pub stopping: CancellationToken,
    /// The deadline is near: what can be handed to another process is, from here on.
    pub hurrying: CancellationToken,
}

#[derive(Debug, thiserror::Error)]
#[error("stopped before everything in flight had finished")]
pub struct DeadlinePassed;

/// SIGTERM and SIGINT, caught from the moment this is made.
pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        Ok(Self { terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())? })
    }

    pub async fn next(&mut self) -> SignalKind {
        tokio::select! {
            _ = self.terminate.recv() => SignalKind::terminate(),
            _ = self.interrupt.recv() => SignalKind::interrupt(),
        }
    }
}

impl Shutdown {
    /// Runs `work`, which is expected to end after `stopping`. Ctrl-C skips the drain delay, and a second signal
    /// skips all waiting.
    pub async fn run<T>(
        &self,
        mut signals: Signals,
        drain_delay: Duration,
        deadline: Duration,
        work: impl Future<Output = T>,
    ) -> Result<T, DeadlinePassed> {
        let stages = async {
            let is_interrupt = signals.next().await == SignalKind::interrupt();
            tracing::info!("shutting down");
            self.draining.cancel();
            let orderly = async {
                sleep(if is_interrupt { Duration::ZERO } else { drain_delay }).await;
                self.stopping.cancel();
                let handover = HANDOVER.min(deadline / 2);
                sleep(deadline - handover).await;
                self.hurrying.cancel();
                sleep(handover).await;
            };
            tokio::select! {
                () = orderly => {}
                _ = signals.next() => {}
            }
        };
        tokio::select! {
            result = work => Ok(result),
            () = stages => Err(DeadlinePassed),
        }
    }
}

/// Resolves a moment after the last request has ended. A connection that is still open by then belongs to a peer
/// that is idle or stuck, and must not hold up a shutdown.
pub async fn quiet(in_flight: &TaskTracker) {
    in_flight.close();
    loop {
        in_flight.wait().await;
        sleep(LAST_WRITES).await;
        if in_flight.is_empty() {
            return;
        }
    }
}
