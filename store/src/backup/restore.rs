//! Copies Hookrun's keys from snapshots to a Redis of any topology.
//!
//! The key `restoring` names the one restore that may write, and keeps `init` out. The markers come last, the
//! directory's last of all; until then no service starts, and another restore begins afresh.

use std::{collections::HashMap, iter, sync::Arc, time::Duration};

use data_encoding::HEXLOWER;
use redis::{AsyncConnectionConfig, Cmd, aio::MultiplexedConnection};

use super::{
    BackupError, BackupResult,
    pieces::{PIECE_BYTES, Piece, Pieces},
    random_id,
};
use crate::{
    ANNOUNCE_INTERVAL, Error, RedisSettings, Result, SecretKeys,
    catalog::marker::open_any,
    format::{
        ids::{MAX_PARTITIONS, Partition},
        keys::{PATTERN, Scope},
        seal::Sealer,
    },
    redis::{
        link::{Link, With},
        script,
        server::Server,
    },
};

const KEYS_PER_SCAN: usize = 1000;
const COMMANDS_PER_WRITE: usize = 500;
/// Of the directory and of partitions. They are written apart from the rest, or were about processes that are gone.
const LEFT_OUT: [&str; 5] = ["marker", "restoring", "archive", "archive_hold", "presence"];

pub struct Restore {
    /// Also the installation's new folder in the archive.
    pub id: String,
    server: Arc<Server>,
    link: Link,
    sealer: Sealer,
    /// The directory first.
    scopes: Vec<Scope>,
    markers: HashMap<String, Vec<u8>>,
}

/// Commands for one hash tag that have yet to be sent, and their bytes.
#[derive(Default)]
struct Batch(Vec<Cmd>, usize);

fn scopes(partition_count: u16) -> impl Iterator<Item = Scope> {
    iter::once(Scope::Directory).chain((0..partition_count).map(|number| Scope::Partition(Partition(number))))
}

impl Restore {
    /// Writes nothing yet. `key_ids` are those of the backup's survey.
    pub async fn check(
        settings: &RedisSettings,
        keys: &SecretKeys,
        key_ids: impl IntoIterator<Item = &String>,
        partition_count: u16,
    ) -> BackupResult<Self> {
        let sealer = Sealer::new(keys);
        let given: Vec<_> = sealer.key_ids().iter().map(|id| HEXLOWER.encode(id)).collect();
        if !key_ids.into_iter().all(|id| given.contains(id)) {
            return Err(Error::WrongKey.into());
        }
        let server = Server::open(settings).await?;
        let (link, scopes) = (Link::new(&server), scopes(partition_count).collect());
        let restore = Self { id: random_id(), server, link, sealer, scopes, markers: HashMap::new() };
        restore.check_empty().await.map(|()| restore)
    }

    /// What services write to a Redis that was emptied under them is no data, and nor is an unfinished restore.
    async fn check_empty(&self) -> BackupResult<()> {
        let mut signs = vec![Scope::Directory.key("marker")];
        if !self.link.read(redis::cmd("EXISTS").with(Scope::Directory.key("restoring"))).await? {
            signs.push(Scope::Directory.key("names"));
            signs.extend(scopes(MAX_PARTITIONS).skip(1).flat_map(|it| ["marker", "triggers"].map(|name| it.key(name))));
        }
        let mut replies = self.link.read_all(signs.iter().map(|key| redis::cmd("EXISTS").with(key))).await;
        signs.iter().try_for_each(|_| if replies.take()? { Err(BackupError::NotEmpty) } else { Ok(()) })
    }

    /// Takes over from any earlier restore, and returns that one's id.
    pub async fn claim(&self) -> BackupResult<Option<String>> {
        self.check_empty().await?;
        let mut earlier = Vec::new();
        for scope in &self.scopes {
            let claim = redis::cmd("SET").with((scope.key("restoring"), &self.id, "GET"));
            earlier.push(self.link.write::<Option<String>>(*scope, claim).await?);
        }
        Ok(earlier.swap_remove(0))
    }

    /// A service that has triggers in its cache asks for no marker, and would act on half of the data. So this waits
    /// for as long as one takes to announce itself.
    pub async fn check_unused(&self) -> BackupResult<()> {
        self.link.write::<()>(Scope::Directory, redis::cmd("DEL").with(Scope::Directory.key("presence"))).await?;
        tokio::time::sleep(ANNOUNCE_INTERVAL + Duration::from_secs(1)).await;
        self.check_unheard().await
    }

    async fn check_unheard(&self) -> BackupResult<()> {
        let is_heard = self.link.read(redis::cmd("EXISTS").with(Scope::Directory.key("presence"))).await?;
        if is_heard { Err(BackupError::InUse) } else { Ok(()) }
    }

    /// Removes what an earlier restore has left.
    pub async fn clear(&self) -> BackupResult<()> {
        let claims: Vec<_> = self.scopes.iter().map(|scope| scope.key("restoring")).collect();
        for node in self.server.primaries() {
            let mut cursor = Some(0);
            while let Some(from) = cursor {
                let (next, keys): (u64, Vec<String>) = self.link.read_at(&node, [scan(from)]).await?.take()?;
                if self.link.read::<Option<String>>(redis::cmd("GET").with(&claims[0])).await?.as_ref()
                    != Some(&self.id)
                {
                    return Err(BackupError::TakenOver);
                }
                let removals =
                    keys.iter().filter(|key| !claims.contains(key)).map(|key| redis::cmd("UNLINK").with(key));
                let mut replies = self.link.read_at(&node, removals).await?;
                while !replies.is_empty() {
                    replies.take::<()>()?;
                }
                cursor = Some(next).filter(|next| *next != 0);
            }
        }
        Ok(())
    }

    /// Copies the keys with these hash tags from the Redis at `url`, which has opened a snapshot. `on_progress` is given
    /// the bytes of each write.
    pub async fn copy(
        &mut self,
        url: &str,
        database: i64,
        tags: &[String],
        on_progress: impl Fn(u64),
    ) -> BackupResult<()> {
        let mut source = open(url, database).await?;
        let mut batches = HashMap::new();
        for scope in self.scopes.iter().filter(|scope| tags.contains(&scope.tag())) {
            let marker: Option<Vec<u8>> = query(&mut source, redis::cmd("GET").with(scope.key("marker"))).await?;
            let marker = marker.ok_or(Error::Damaged("snapshot"))?;
            open_any(&self.sealer, &marker)?;
            self.markers.insert(scope.tag(), marker);
            batches.insert(scope.tag(), (*scope, Batch::default()));
        }
        let mut cursor = Some(0);
        while let Some(from) = cursor {
            let (next, keys): (u64, Vec<String>) = query(&mut source, scan(from)).await?;
            for key in &keys {
                let Some((tag, name)) = Scope::tag_and_name(key) else { continue };
                let Some((scope, batch)) = batches.get_mut(tag).filter(|_| !LEFT_OUT.contains(&name)) else { continue };
                // A scan can give a key twice.
                batch.0.push(self.call(*scope, key, Piece("UNLINK", Vec::new())));
                let mut pieces = Pieces::of(&mut source, key).await?;
                while let Some(some) = pieces.next().await? {
                    for piece in some {
                        batch.1 += piece.1.iter().map(Vec::len).sum::<usize>();
                        batch.0.push(self.call(*scope, key, piece));
                        if batch.1 >= PIECE_BYTES || batch.0.len() >= COMMANDS_PER_WRITE {
                            on_progress(self.send(*scope, std::mem::take(batch)).await?);
                        }
                    }
                }
            }
            cursor = Some(next).filter(|next| *next != 0);
        }
        for (scope, batch) in batches.into_values() {
            on_progress(self.send(scope, batch).await?);
        }
        Ok(())
    }

    /// With `has_archive`, the objects must be under `id` by now.
    pub async fn finish(self, has_archive: bool) -> BackupResult<()> {
        self.check_unheard().await?;
        let directory = Scope::Directory;
        if has_archive {
            let name_folder =
                self.call(directory, &directory.key("archive"), Piece("SET", vec![self.id.clone().into()]));
            self.send(directory, Batch(vec![name_folder], 0)).await?;
        }
        for scope in self.scopes.iter().rev() {
            let marker = self.markers.get(&scope.tag()).ok_or(Error::Damaged("snapshot"))?;
            let finish = script::FINISH_RESTORE.call(*scope).with(&self.id).with(marker);
            self.send(*scope, Batch(vec![finish], 0)).await?;
        }
        Ok(())
    }

    fn call(&self, scope: Scope, key: &str, Piece(command, words): Piece) -> Cmd {
        script::RESTORE_PIECE.call_with_key(scope, key).with((&self.id, command)).with(words)
    }

    async fn send(&self, scope: Scope, Batch(calls, bytes): Batch) -> BackupResult<u64> {
        let mut replies = self.link.write_all(scope, calls).await?;
        while !replies.is_empty() {
            if !replies.take()? {
                return Err(BackupError::TakenOver);
            }
        }
        Ok(bytes as u64)
    }
}

fn scan(cursor: u64) -> Cmd {
    redis::cmd("SCAN").with((cursor, "MATCH", PATTERN, "COUNT", KEYS_PER_SCAN))
}

async fn open(url: &str, database: i64) -> Result<MultiplexedConnection> {
    let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
    let mut redis = redis::Client::open(url)?.get_multiplexed_async_connection_with_config(&config).await?;
    query::<()>(&mut redis, redis::cmd("SELECT").with(database)).await.map(|()| redis)
}

async fn query<T: redis::FromRedisValue>(redis: &mut MultiplexedConnection, command: Cmd) -> Result<T> {
    Ok(command.query_async(redis).await?)
}
