//! A connection to Redis that checks the server, reconnects on demand, and never sends a command twice.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use redis::{
    AsyncConnectionConfig, Cmd, FromRedisValue, IntoConnectionInfo, Pipeline, ProtocolVersion, PushInfo, PushKind,
    Value,
    aio::MultiplexedConnection,
    io::tcp::{TcpSettings, socket2::TcpKeepalive},
};
use tokio::{sync::Mutex, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::{Error, Result, durability, keys::Scope, script};

/// For one exchange, connecting included. Senders are promised an answer within 5 s.
const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(4);
const REPLICA_TIMEOUT_MS: u32 = 2000;
const KEEPALIVE: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct RedisSettings {
    /// May hold a password.
    pub url: String,
    /// How many replicas must have each write before it counts.
    pub wait_replicas: u32,
    /// Skips the checks that Redis will keep what it is given.
    pub allow_unsafe: bool,
}

impl RedisSettings {
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), wait_replicas: 0, allow_unsafe: false }
    }
}

pub(crate) struct Server {
    client: redis::Client,
    settings: RedisSettings,
    /// The last time that a call failed or a link had to connect.
    troubled_at: std::sync::Mutex<Instant>,
}

#[derive(Clone)]
pub(crate) struct Connection {
    pub redis: MultiplexedConnection,
    /// Cancelled when Redis closes it, or when it can no longer be trusted.
    pub closed: CancellationToken,
}

impl Server {
    pub fn new(settings: &RedisSettings) -> Result<Arc<Self>> {
        let info = settings.url.as_str().into_connection_info().map_err(Error::BadUrl)?;
        // RESP3 reports a closed connection at once, so the first call after a restart does not fail.
        let resp3 = info.redis_settings().clone().set_protocol(ProtocolVersion::RESP3);
        let tcp = TcpSettings::default().set_nodelay(true).set_keepalive(TcpKeepalive::new().with_time(KEEPALIVE));
        let client =
            redis::Client::open(info.set_redis_settings(resp3).set_tcp_settings(tcp)).map_err(Error::BadUrl)?;
        Ok(Arc::new(Self { client, settings: settings.clone(), troubled_at: Instant::now().into() }))
    }

    pub async fn connect(&self, on_push: impl Fn(PushInfo) + Send + Sync + 'static) -> Result<Connection> {
        let closed = CancellationToken::new();
        let on_close = closed.clone();
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(EXCHANGE_TIMEOUT))
            .set_response_timeout(None)
            .set_push_sender(move |push: PushInfo| {
                if push.kind == PushKind::Disconnection {
                    on_close.cancel()
                } else {
                    on_push(push)
                }
                Ok::<(), ()>(())
            });
        let redis = self.client.get_multiplexed_async_connection_with_config(&config).await?;
        Ok(Connection { redis, closed })
    }

    /// For how long Redis has taken and confirmed this process's calls without a break.
    pub fn untroubled_for(&self) -> Duration {
        self.troubled_at.lock().expect("nothing panics under this lock").elapsed()
    }

    fn note_trouble(&self) {
        *self.troubled_at.lock().expect("nothing panics under this lock") = Instant::now();
    }

    async fn connect_checked(&self) -> Result<Connection> {
        let mut connection = self.connect(drop).await?;
        durability::check(&mut connection.redis, &self.settings).await?;
        let mut load = redis::pipe();
        for script in script::ALL {
            load.cmd("SCRIPT").arg("LOAD").arg(&script.source);
        }
        load.exec_async(&mut connection.redis).await?;
        Ok(connection)
    }
}

pub(crate) struct Link {
    server: Arc<Server>,
    current: Mutex<Option<Connection>>,
}

/// The replies to a pipeline, each of which can fail on its own.
pub(crate) struct Replies(std::vec::IntoIter<Value>);

impl Replies {
    pub fn take<T: FromRedisValue>(&mut self) -> Result<T> {
        let value = self.0.next().expect("there is a reply for each command");
        Ok(T::from_redis_value(value.extract_error()?)?)
    }
}

impl Link {
    pub fn new(server: &Arc<Server>) -> Self {
        Self { server: server.clone(), current: Mutex::default() }
    }

    pub async fn read<T: FromRedisValue>(&self, command: Cmd) -> Result<T> {
        self.read_all([command]).await?.take()
    }

    pub async fn read_all(&self, commands: impl IntoIterator<Item = Cmd>) -> Result<Replies> {
        Ok(Replies(self.exchange(pipeline(commands)).await?.into_iter()))
    }

    pub async fn write<T: FromRedisValue>(&self, scope: Scope, command: Cmd) -> Result<T> {
        self.write_all(scope, [command]).await?.take()
    }

    /// One fsync and one wait for replicas cover all the commands, whose keys share the hash tag of `scope`.
    pub async fn write_all(&self, scope: Scope, commands: impl IntoIterator<Item = Cmd>) -> Result<Replies> {
        let wanted = self.server.settings.wait_replicas;
        let mut pipeline = pipeline(commands);
        if wanted == 0 {
            return Ok(Replies(self.exchange(pipeline).await?.into_iter()));
        }
        let command_count = pipeline.len();
        pipeline.add_command(script::TOUCH.call(scope)).cmd("WAIT").arg(wanted).arg(REPLICA_TIMEOUT_MS);
        let mut values = self.exchange(pipeline).await?;
        let mut confirmation = Replies(values.split_off(command_count).into_iter());
        confirmation.take::<()>()?;
        match confirmation.take()? {
            confirmed if confirmed < wanted => {
                self.server.note_trouble();
                Err(Error::Unconfirmed { confirmed, wanted })
            }
            _ => Ok(Replies(values.into_iter())),
        }
    }

    async fn exchange(&self, pipeline: Pipeline) -> Result<Vec<Value>> {
        if pipeline.is_empty() {
            return Ok(Vec::new());
        }
        let deadline = Instant::now() + EXCHANGE_TIMEOUT;
        let mut connection = timeout(EXCHANGE_TIMEOUT, self.connection()).await.map_err(|_| Error::Timeout)??;
        let sent = redis::aio::ConnectionLike::req_packed_commands(&mut connection.redis, &pipeline, 0, pipeline.len());
        let replies = match tokio::time::timeout_at(deadline.into(), sent).await {
            Ok(replies) => replies.map_err(Error::from),
            Err(_) => Err(Error::Timeout),
        };
        if !replies.as_ref().is_ok_and(|values| !values.iter().any(needs_new_connection)) {
            connection.closed.cancel();
            self.server.note_trouble();
        }
        replies
    }

    async fn connection(&self) -> Result<Connection> {
        let mut current = self.current.lock().await;
        match &*current {
            Some(connection) if !connection.closed.is_cancelled() => Ok(connection.clone()),
            _ => {
                *current = None;
                let connection = self.server.connect_checked().await?;
                self.server.note_trouble();
                Ok(current.insert(connection).clone())
            }
        }
    }
}

fn pipeline(commands: impl IntoIterator<Item = Cmd>) -> Pipeline {
    let mut pipeline = redis::pipe();
    for command in commands {
        pipeline.add_command(command);
    }
    pipeline
}

/// The server lost its scripts or its role. Connecting again loads the one and checks the other.
fn needs_new_connection(reply: &Value) -> bool {
    matches!(reply, Value::ServerError(error) if ["NOSCRIPT", "READONLY", "UNBLOCKED", "LOADING"].contains(&error.code()))
}

/// Lets a command be built and passed on in one expression.
pub(crate) trait With {
    fn with(self, argument: impl redis::ToRedisArgs) -> Self;
}

impl With for Cmd {
    fn with(mut self, argument: impl redis::ToRedisArgs) -> Self {
        self.arg(argument);
        self
    }
}
