//! The options and start-up steps that the server commands share.

use std::{io, net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, builder::BoolishValueParser};
use hookrun_core::{
    address::{Network, parse_network},
    units::parse_duration,
};
use hookrun_service::{Shutdown, Signals};
use hookrun_store::{RedisSettings, SecretKey, Store};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    net::{TcpListener, TcpSocket},
    time::{Instant, sleep},
};
use tokio_util::task::AbortOnDropHandle;

use crate::input;

/// Long enough for a Redis that is started at the same moment.
const REDIS_PATIENCE: Duration = Duration::from_secs(5);
const REDIS_RETRY_PAUSE: Duration = Duration::from_millis(100);

#[derive(Args)]
#[command(next_help_heading = "Redis")]
pub struct RedisOptions {
    /// redis://HOST:PORT, redis+unix:///PATH, redis+sentinel://HOST:PORT,…/NAME or redis+cluster://HOST:PORT,…;
    /// rediss for TLS
    #[arg(long, env = "HOOKRUN_REDIS_URL", hide_env_values = true, value_name = "URL")]
    redis_url: String,
    /// Encrypts secrets and URL tokens: 64 hex digits, such as from `openssl rand -hex 32`
    #[arg(long, env = "HOOKRUN_SECRET_KEY", hide_env_values = true, value_name = "HEX")]
    secret_key: Option<String>,
    /// How many replicas must have a write before it counts [default: with Sentinel or Cluster, all that could be
    /// promoted, and at least one; else 0]
    #[arg(long, env = "HOOKRUN_REDIS_WAIT_REPLICAS", value_name = "N")]
    redis_wait_replicas: Option<u32>,
    /// The PEM certificates to trust for Redis, in place of the system's
    #[arg(long, env = "HOOKRUN_REDIS_CA", value_name = "FILE")]
    redis_ca: Option<PathBuf>,
    /// A PEM certificate to show to Redis
    #[arg(long, env = "HOOKRUN_REDIS_CERT", requires = "redis_key", value_name = "FILE")]
    redis_cert: Option<PathBuf>,
    /// The key of that certificate
    #[arg(long, env = "HOOKRUN_REDIS_KEY", requires = "redis_cert", value_name = "FILE")]
    redis_key: Option<PathBuf>,
    /// Use a Redis that could lose accepted deliveries, or that hides its settings
    #[arg(long, env = "HOOKRUN_ALLOW_UNSAFE_REDIS", value_parser = BoolishValueParser::new())]
    allow_unsafe_redis: bool,
}

impl RedisOptions {
    pub fn settings(&self) -> Result<RedisSettings> {
        let read = |file: &Option<PathBuf>| file.as_deref().map(input::read).transpose();
        Ok(RedisSettings {
            url: self.redis_url.clone(),
            wait_replicas: self.redis_wait_replicas,
            allow_unsafe: self.allow_unsafe_redis,
            ca: read(&self.redis_ca)?,
            identity: read(&self.redis_cert)?.zip(read(&self.redis_key)?),
        })
    }

    /// Checked here because clap would quote a bad value.
    pub fn secret_key(&self) -> Result<SecretKey> {
        let key = self.secret_key.as_deref().and_then(SecretKey::from_hex);
        key.context("set HOOKRUN_SECRET_KEY to 64 hex digits: make one with `openssl rand -hex 32`, and keep it safe")
    }

    pub async fn open(&self) -> Result<Store> {
        let (settings, key) = (self.settings()?, self.secret_key()?);
        Ok(with_patience(async || Store::open(&settings, key.clone()).await).await?)
    }
}

pub async fn with_patience<T>(call: impl AsyncFn() -> hookrun_store::Result<T>) -> hookrun_store::Result<T> {
    let deadline = Instant::now() + REDIS_PATIENCE;
    loop {
        match call().await {
            Err(error) if error.is_outage() && Instant::now() < deadline => sleep(REDIS_RETRY_PAUSE).await,
            result => return result,
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Health and shutdown")]
pub struct Lifecycle {
    /// Serve /healthz and /readyz on this address
    #[arg(long, env = "HOOKRUN_OPS", value_name = "ADDR")]
    ops: Option<String>,
    /// After SIGTERM, how long to go on serving while readiness fails [default: 5s with --ops, else 0s]
    #[arg(long, env = "HOOKRUN_DRAIN_DELAY", value_parser = parse_duration, value_name = "TIME")]
    drain_delay: Option<Duration>,
    /// After that, how long requests in flight may take
    #[arg(long, env = "HOOKRUN_SHUTDOWN_TIMEOUT", value_parser = parse_duration, default_value = "20s", value_name = "TIME")]
    shutdown_timeout: Duration,
}

impl Lifecycle {
    /// Runs a service until a signal has shut it down.
    pub async fn run(
        &self,
        signals: Signals,
        store: &Store,
        work: impl AsyncFnOnce(Shutdown) -> Result<()>,
    ) -> Result<()> {
        // The usual soft limit of 1,024 files is too few connections. Failing to raise it changes nothing.
        let files = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });

        let shutdown = Shutdown::default();
        let mut _ops = None;
        if let Some(address) = &self.ops {
            let store = store.clone();
            let check = move || {
                let store = store.clone();
                async move { store.check_health().await.map_err(|error| error.to_string()) }
            };
            let serve = hookrun_service::ops::serve(listen("ops", address).await?, shutdown.clone(), check);
            _ops = Some(AbortOnDropHandle::new(tokio::spawn(serve)));
        }
        // Without a readiness probe, nobody would turn away during the delay.
        let drain_delay = self.drain_delay.unwrap_or(Duration::from_secs(if self.ops.is_some() { 5 } else { 0 }));
        shutdown.run(signals, drain_delay, self.shutdown_timeout, work(shutdown.clone())).await?
    }
}

#[derive(Args)]
pub struct Proxies {
    /// The addresses or networks whose X-Forwarded-For is believed, such as 10.0.0.0/8,192.0.2.1
    #[arg(long, env = "HOOKRUN_TRUSTED_PROXIES", value_delimiter = ',', value_name = "NETWORKS")]
    #[arg(value_parser = |text: &str| parse_network(text.trim()))]
    pub trusted_proxies: Vec<Network>,
}

#[derive(Args)]
pub struct GrpcOptions {
    /// Where executors and admin clients connect
    #[arg(long, env = "HOOKRUN_GRPC", default_value = "127.0.0.1:50051", value_name = "ADDR")]
    grpc: String,
    /// Serve gRPC off loopback without TLS, such as behind a proxy that adds it
    #[arg(long, env = "HOOKRUN_ALLOW_PLAINTEXT", value_parser = BoolishValueParser::new())]
    allow_plaintext: bool,
    /// How often leases, backoffs and retention are looked at
    #[arg(long, env = "HOOKRUN_TICK", value_parser = interval, default_value = "100ms", value_name = "TIME")]
    tick: Duration,
    /// How often idle executors hear from the server
    #[arg(long, env = "HOOKRUN_HEARTBEAT", value_parser = interval, default_value = "10s", value_name = "TIME")]
    heartbeat: Duration,
}

impl GrpcOptions {
    pub async fn listen(&self) -> Result<TcpListener> {
        let mut addresses =
            tokio::net::lookup_host(&self.grpc).await.with_context(|| bad_address("grpc", &self.grpc))?;
        if !self.allow_plaintext && addresses.any(|address| !address.ip().is_loopback()) {
            bail!(
                "on {}, API keys would cross the network unencrypted; to allow that, pass --allow-plaintext",
                self.grpc
            );
        }
        listen("grpc", &self.grpc).await
    }

    pub fn settings(&self, public_url: String) -> hookrun_dispatcher::Settings {
        hookrun_dispatcher::Settings { public_url, tick: self.tick, heartbeat: self.heartbeat }
    }
}

fn interval(text: &str) -> Result<Duration, String> {
    parse_duration(text)
        .and_then(|duration| if duration.is_zero() { Err("must not be zero".into()) } else { Ok(duration) })
}

pub fn public_url(text: &str) -> Result<String> {
    let url = reqwest::Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.context("expected a URL like https://hooks.example.com")?;
    ensure!(url.query().is_none() && url.fragment().is_none(), "must have no query or fragment");
    Ok(url.as_str().trim_end_matches('/').into())
}

/// `flag` is the option that gave the address.
pub async fn listen(flag: &str, address: &str) -> Result<TcpListener> {
    let listener = bind(address).await.with_context(|| bad_address(flag, address))?;
    tracing::info!("{flag} listening on {}", listener.local_addr()?);
    Ok(listener)
}

/// As `TcpListener::bind`, whose short queue makes a burst of new connections wait for a second.
async fn bind(address: &str) -> io::Result<TcpListener> {
    const QUEUE_LENGTH: u32 = 4096;
    let bind = |address: SocketAddr| {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(QUEUE_LENGTH)
    };
    let unresolved = Err(io::ErrorKind::AddrNotAvailable.into());
    tokio::net::lookup_host(address).await?.fold(unresolved, |bound, address| bound.or_else(|_| bind(address)))
}

fn bad_address(flag: &str, address: &str) -> String {
    format!("cannot listen on {address} (choose another HOST:PORT with --{flag})")
}

/// The URL at which this machine reaches a listener.
pub fn local_url(listener: &TcpListener) -> Result<String> {
    let address = listener.local_addr()?;
    let reachable =
        if address.ip().is_unspecified() { SocketAddr::from(([127, 0, 0, 1], address.port())) } else { address };
    Ok(format!("http://{reachable}"))
}
