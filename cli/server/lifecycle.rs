//! Health, metrics, traces and shutdown: what surrounds a service.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, builder::BoolishValueParser};
use hookrun_core::units::parse_duration;
use hookrun_service::{
    Signals, Surroundings,
    metrics::{Gauge, Metrics},
    ops,
    traces::Tracer,
};
use hookrun_store::Store;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio_util::task::AbortOnDropHandle;

use super::{TlsOptions, http_url, listen};

#[derive(Args)]
#[command(next_help_heading = "Monitoring and shutdown")]
pub struct Lifecycle {
    /// Serve /healthz, /readyz and /metrics on this address
    #[arg(long, env = "HOOKRUN_OPS", value_name = "ADDR")]
    ops: Option<String>,
    /// Serve those with --tls-cert too
    #[arg(long, env = "HOOKRUN_OPS_TLS", value_parser = BoolishValueParser::new())]
    ops_tls: bool,
    /// Send traces to this OTLP/gRPC receiver, such as http://127.0.0.1:4317
    #[arg(long, env = "HOOKRUN_OTLP_ENDPOINT", value_parser = http_url, value_name = "URL")]
    otlp_endpoint: Option<String>,
    /// After SIGTERM, how long to go on serving while readiness fails [default: 5s with --ops, else 0s]
    #[arg(long, env = "HOOKRUN_DRAIN_DELAY", value_parser = parse_duration, value_name = "TIME")]
    drain_delay: Option<Duration>,
    /// After that, how long requests in flight may take
    #[arg(long, env = "HOOKRUN_SHUTDOWN_TIMEOUT", value_parser = parse_duration, default_value = "20s", value_name = "TIME")]
    shutdown_timeout: Duration,
}

impl Lifecycle {
    /// Runs a service until a signal has shut it down. `name` is what traces call it.
    pub async fn run(
        &self,
        name: &str,
        store: &Store,
        tls: &TlsOptions,
        work: impl AsyncFnOnce(Surroundings) -> Result<()>,
    ) -> Result<()> {
        let signals = Signals::catch()?;
        // The usual soft limit of 1,024 files is too few connections. Failing to raise it changes nothing.
        let files = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });

        let tracer = self.otlp_endpoint.as_deref().map(|endpoint| Tracer::exporting_to(endpoint, name)).transpose()?;
        let around = Surroundings { tracer: tracer.unwrap_or_default(), ..Surroundings::default() };
        let _ops = self.serve_ops(store, tls, &around).await?;
        // Without a readiness probe, nobody would turn away during the delay.
        let drain_delay = self.drain_delay.unwrap_or(Duration::from_secs(if self.ops.is_some() { 5 } else { 0 }));
        let ended = around.shutdown.run(signals, drain_delay, self.shutdown_timeout, work(around.clone())).await;
        around.tracer.finish().await;
        ended?
    }

    async fn serve_ops(
        &self,
        store: &Store,
        tls: &TlsOptions,
        around: &Surroundings,
    ) -> Result<Option<AbortOnDropHandle<()>>> {
        let Some(address) = &self.ops else { return Ok(None) };
        let tls =
            self.ops_tls.then(|| tls.load(None)?.context("--ops-tls needs --tls-cert and --tls-key")).transpose()?;
        report_store(store.clone(), &around.metrics);
        let store = store.clone();
        let check = move || {
            let store = store.clone();
            async move { store.check_health().await.map_err(|error| error.to_string()) }
        };
        let serve = ops::serve(listen("ops", address, tls).await?, around.clone(), check);
        Ok(Some(AbortOnDropHandle::new(tokio::spawn(serve))))
    }
}

fn report_store(store: Store, metrics: &Metrics) {
    let is_up = metrics.add("redis_up", "1 if Redis answers with Hookrun's data", Gauge::default());
    metrics.before_scrape(move || {
        let (store, is_up) = (store.clone(), is_up.clone());
        async move {
            is_up.set(store.check_health().await.map_or(0.0, |()| 1.0));
        }
    });
}
