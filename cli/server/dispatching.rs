//! The dispatcher's listeners and timers.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::{Args, builder::BoolishValueParser};
use hookrun_core::units::parse_duration;
use hookrun_dispatcher::Settings;
use hookrun_service::{Listener, Surroundings};
use hookrun_store::Store;
use tokio::sync::mpsc;

use super::{TlsOptions, bad_address, listen};

#[derive(Args)]
pub struct Dispatching {
    /// Where executors and admin clients connect
    #[arg(long, env = "HOOKRUN_GRPC", default_value = "127.0.0.1:50051", value_name = "ADDR")]
    grpc: String,
    /// Serve gRPC and the console off loopback without TLS, such as behind a proxy that adds it
    #[arg(long, env = "HOOKRUN_ALLOW_PLAINTEXT", value_parser = BoolishValueParser::new())]
    allow_plaintext: bool,
    /// Besides an API key, require a client certificate from one of these PEM authorities
    #[arg(long, env = "HOOKRUN_TLS_CLIENT_CA", requires = "tls_cert", value_name = "FILE")]
    tls_client_ca: Option<PathBuf>,
    /// How often leases, backoffs and retention are looked at
    #[arg(long, env = "HOOKRUN_TICK", value_parser = interval, default_value = "100ms", value_name = "TIME")]
    tick: Duration,
    /// How often idle executors hear from the server
    #[arg(long, env = "HOOKRUN_HEARTBEAT", value_parser = interval, default_value = "10s", value_name = "TIME")]
    heartbeat: Duration,
}

impl Dispatching {
    pub async fn listen(&self, tls: &TlsOptions) -> Result<Listener> {
        self.listen_for_keys("grpc", &self.grpc, tls).await
    }

    pub async fn serve(&self, grpc: Listener, store: Store, public_url: String, around: Surroundings) -> Result<()> {
        let settings = Settings { public_url, tick: self.tick, heartbeat: self.heartbeat };
        Ok(hookrun_dispatcher::serve(grpc, mpsc::unbounded_channel().1, store, settings, around).await?)
    }

    async fn listen_for_keys(&self, flag: &str, address: &str, tls: &TlsOptions) -> Result<Listener> {
        let tls = tls.load(self.tls_client_ca.as_deref())?;
        let mut addresses = tokio::net::lookup_host(address).await.with_context(|| bad_address(flag, address))?;
        ensure!(
            tls.is_some() || self.allow_plaintext || addresses.all(|address| address.ip().is_loopback()),
            "on {address}, API keys would cross the network unencrypted; pass --tls-cert and --tls-key, or --allow-plaintext"
        );
        listen(flag, address, tls).await
    }
}

fn interval(text: &str) -> Result<Duration, String> {
    parse_duration(text)
        .and_then(|duration| if duration.is_zero() { Err("must not be zero".into()) } else { Ok(duration) })
}
