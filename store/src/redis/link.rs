//! A connection to each primary, which checks the server, reconnects on demand, and never sends a command twice.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::{OptionFuture, join_all};
use redis::{
    Arg, Cmd, FromRedisValue, Pipeline, Value,
    aio::{ConnectionLike, MultiplexedConnection},
};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::{
    Error, Result,
    error::Shortfall,
    format::keys::{Scope, slot_of_key},
    redis::{
        durability, script,
        server::{Connection, Node, Server},
    },
};

/// For one exchange, connecting included. Senders are promised an answer within 5 s.
const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(4);
const REPLICA_TIMEOUT_MS: u32 = 2000;
const NUDGE_INTERVAL: Duration = Duration::from_millis(100);
/// The server lost its scripts or its role. A new connection loads the one and checks the other.
const NEEDS_NEW_CONNECTION: [&str; 4] = ["NOSCRIPT", "READONLY", "UNBLOCKED", "LOADING"];

type Slot = Arc<tokio::sync::Mutex<Option<Connection>>>;

pub(crate) struct Link {
    server: Arc<Server>,
    connections: Mutex<Vec<(Arc<Node>, Slot)>>,
}

/// The replies to a pipeline, each of which can fail on its own.
pub(crate) struct Replies(std::vec::IntoIter<Result<Value>>);

impl Replies {
    fn of(values: Vec<Value>) -> Self {
        Self(values.into_iter().map(Ok).collect::<Vec<_>>().into_iter())
    }

    pub fn is_empty(&self) -> bool {
        self.0.len() == 0
    }

    pub fn take<T: FromRedisValue>(&mut self) -> Result<T> {
        let value = self.0.next().expect("there is a reply for each command")?;
        Ok(T::from_redis_value(value.extract_error()?)?)
    }

    /// For work that is to go on while one shard is out. Fails if all are, or on any other error.
    pub fn those_that_came<T: FromRedisValue>(mut self) -> Result<Vec<T>> {
        let (mut replies, mut outage) = (Vec::new(), None);
        while !self.is_empty() {
            match self.take() {
                Err(error) if error.is_outage() => outage = Some(error),
                reply => replies.push(reply?),
            }
        }
        outage.filter(|_| replies.is_empty()).map_or(Ok(replies), Err)
    }
}

impl Link {
    pub fn new(server: &Arc<Server>) -> Self {
        Self { server: server.clone(), connections: Mutex::default() }
    }

    pub async fn read<T: FromRedisValue>(&self, command: Cmd) -> Result<T> {
        self.read_all([command]).await.take()
    }

    /// Each command goes to the primary of its keys, or of the directory if it has none.
    pub async fn read_all(&self, commands: impl IntoIterator<Item = Cmd>) -> Replies {
        let (mut groups, mut replies) = (Vec::<(Arc<Node>, Vec<usize>, Pipeline)>::new(), Vec::new());
        for (index, command) in commands.into_iter().enumerate() {
            replies.push(Err(Error::Moving));
            let Ok(node) = self.server.node_of_slot(|| slot_of(&command)) else { continue };
            let group = groups.iter().position(|(known, ..)| Arc::ptr_eq(known, &node)).unwrap_or_else(|| {
                groups.push((node, Vec::new(), redis::pipe()));
                groups.len() - 1
            });
            groups[group].1.push(index);
            groups[group].2.add_command(command);
        }
        let exchanged = join_all(groups.iter().map(|(node, _, pipeline)| self.exchange(node, pipeline))).await;
        for ((_, indexes, _), values) in groups.iter().zip(exchanged) {
            match values {
                Ok(values) => indexes.iter().zip(values).for_each(|(&index, value)| replies[index] = Ok(value)),
                Err(error) => indexes.iter().for_each(|&index| replies[index] = Err(error.clone())),
            }
        }
        Replies(replies.into_iter())
    }

    /// For commands without keys, such as INFO.
    pub async fn read_at(&self, node: &Arc<Node>, commands: impl IntoIterator<Item = Cmd>) -> Result<Replies> {
        self.exchange(node, &pipeline(commands)).await.map(Replies::of)
    }

    pub async fn write<T: FromRedisValue>(&self, scope: Scope, command: Cmd) -> Result<T> {
        self.write_all(scope, [command]).await?.take()
    }

    /// One fsync and one wait for replicas cover all the commands, whose keys share the hash tag of `scope`.
    pub async fn write_all(&self, scope: Scope, commands: impl IntoIterator<Item = Cmd>) -> Result<Replies> {
        let (node, mut pipeline) = (self.server.node(scope)?, pipeline(commands));
        let mut wanted = self.server.replicas_to_wait_for(&node);
        if wanted == 0 {
            return self.exchange(&node, &pipeline).await.map(Replies::of);
        }
        let (deadline, command_count) = (Instant::now() + EXCHANGE_TIMEOUT, pipeline.len());
        let mut values = self.exchange(&node, wait_for_replicas(&mut pipeline, scope, wanted)).await?;
        let mut confirmation = values.split_off(command_count);
        let confirm = async {
            loop {
                let mut replies = Replies::of(confirmation);
                replies.take::<()>()?;
                match self.server.vouch(&node, replies.take()?).await {
                    // A replica has come back meanwhile, and has had no chance to confirm.
                    Err(Error::Unconfirmed(Shortfall::Replicas { wanted: now, .. })) if now > wanted => wanted = now,
                    verdict => return verdict.inspect_err(|_| self.server.suspect(&node)),
                }
                confirmation = self.exchange(&node, wait_for_replicas(&mut redis::pipe(), scope, wanted)).await?;
            }
        };
        timeout_at(deadline, Box::pin(confirm)).await.unwrap_or(Err(Error::Timeout))?;
        Ok(Replies::of(values))
    }

    async fn exchange(&self, node: &Arc<Node>, pipeline: &Pipeline) -> Result<Vec<Value>> {
        if pipeline.is_empty() {
            return Ok(Vec::new());
        }
        let mut used = None;
        let send = async {
            let Connection { mut redis, closed, scripts } = self.connection(node).await?;
            used = Some(closed);
            let nudges = (self.server.replicas_to_wait_for(node) > 0).then(|| keep_nudging(redis.clone()));
            let ask = async {
                scripts.prepare(pipeline, &mut redis).await?;
                Ok(redis.req_packed_commands(pipeline, 0, pipeline.len()).await?)
            };
            tokio::select! {
                biased;
                replies = ask => replies,
                Some(never) = OptionFuture::from(nudges) => match never {},
            }
        };
        let replies = match node.deposed.run_until_cancelled(timeout(EXCHANGE_TIMEOUT, send)).await {
            Some(replies) => replies.unwrap_or(Err(Error::Timeout)),
            None => Err(Error::Moving),
        };
        let any_code = |wanted: &[&str]| {
            let has_code = |reply: &Value| matches!(reply, Value::ServerError(error) if wanted.contains(&error.code()));
            replies.as_ref().map_or(true, |values: &Vec<Value>| values.iter().any(has_code))
        };
        if any_code(&NEEDS_NEW_CONNECTION) {
            used.inspect(|closed| closed.cancel());
            self.server.suspect(node);
        } else if any_code(&Error::MOVING_CODES) {
            self.server.suspect(node);
        }
        replies
    }

    async fn connection(&self, node: &Arc<Node>) -> Result<Connection> {
        let slot = self.slot(node);
        let mut current = slot.lock().await;
        if let Some(connection) = current.take().filter(|connection| !connection.closed.is_cancelled()) {
            return Ok(current.insert(connection).clone());
        }
        // Boxed, since so large a future would swell those of all callers.
        Ok(current.insert(Box::pin(self.connect(node)).await?).clone())
    }

    async fn connect(&self, node: &Node) -> Result<Connection> {
        let mut connection = node.connect(drop).await?;
        durability::check(&mut connection.redis, &self.server, node).await?;
        super::abilities::check(&mut connection.redis, self.server.replicas_to_wait_for(node) > 0).await?;
        node.note_trouble();
        Ok(connection)
    }

    fn slot(&self, node: &Arc<Node>) -> Slot {
        let mut connections = self.connections.lock().expect("nothing panics under this lock");
        connections.iter().find(|(known, _)| Arc::ptr_eq(known, node)).map(|(_, slot)| slot.clone()).unwrap_or_else(
            || {
                connections.retain(|(known, _)| !known.deposed.is_cancelled());
                connections.push((node.clone(), Slot::default()));
                connections[connections.len() - 1].1.clone()
            },
        )
    }
}

/// Valkey 9.1 does not run a command whose end arrives while a WAIT before it blocks, until more bytes come.
async fn keep_nudging(mut redis: MultiplexedConnection) -> Infallible {
    loop {
        sleep(NUDGE_INTERVAL).await;
        // Its reply comes only after those that are held up.
        let _ = timeout(NUDGE_INTERVAL, redis::cmd("PING").exec_async(&mut redis)).await;
    }
}

/// WAIT covers only what its own connection wrote, and a script may have written nothing.
fn wait_for_replicas(pipeline: &mut Pipeline, scope: Scope, wanted: u32) -> &Pipeline {
    pipeline.add_command(script::TOUCH.call(scope)).cmd("WAIT").arg(wanted).arg(REPLICA_TIMEOUT_MS)
}

/// Keys come before any argument that a user chose.
fn slot_of(command: &Cmd) -> u16 {
    let slot = command
        .args_iter()
        .find_map(|argument| if let Arg::Simple(bytes) = argument { slot_of_key(bytes) } else { None });
    slot.unwrap_or_else(|| Scope::Directory.slot())
}

fn pipeline(commands: impl IntoIterator<Item = Cmd>) -> Pipeline {
    let mut pipeline = redis::pipe();
    for command in commands {
        pipeline.add_command(command);
    }
    pipeline
}

/// The reply to TIME, in Unix milliseconds.
pub(crate) struct Clock(pub u64);

impl FromRedisValue for Clock {
    fn from_redis_value(value: Value) -> std::result::Result<Self, redis::ParsingError> {
        <(u64, u64)>::from_redis_value(value).map(|(seconds, micros)| Self(seconds * 1000 + micros / 1000))
    }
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
