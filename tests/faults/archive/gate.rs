//! A proxy in front of Redis and of S3, which has a dispatcher killed at each step of its work on the archive: once
//! just before the step, and once when it is on its way and can no longer be heard of.
//!
//! A step is a script of the archive that writes, or a kind of request to S3. Those scripts are found among the sources,
//! so a new one is a new step.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    sync::{Arc, Mutex},
};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream, tcp::OwnedReadHalf},
    sync::watch,
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

use crate::support::*;

const SCRIPT_FOLDERS: [&str; 3] = ["archive", "mover", "queue/shelves"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Before,
    After,
}

#[derive(Clone, Copy)]
enum Server {
    Redis,
    S3,
}

pub struct Gate {
    redis: String,
    s3: String,
    /// The code of each, by its name.
    pub scripts: BTreeMap<String, String>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    loaded: BTreeSet<Vec<u8>>,
    names_by_sha: BTreeMap<Vec<u8>, String>,
    kills: BTreeSet<(String, Side)>,
    /// How often each step was passed on.
    passed: BTreeMap<String, usize>,
}

/// Of one dispatcher.
#[derive(Clone, Default)]
struct Fate {
    is_doomed: CancellationToken,
    is_dead: CancellationToken,
}

type Reader = BufReader<OwnedReadHalf>;

impl Gate {
    /// In front of the servers at these addresses.
    pub fn new(redis: String, s3: String) -> Arc<Self> {
        let folders = SCRIPT_FOLDERS.map(|folder| format!("{}/store/src/{folder}", env!("CARGO_MANIFEST_DIR")));
        let paths = folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap()).map(|entry| entry.unwrap().path());
        let files =
            paths.map(|path| (path.file_stem().unwrap().display().to_string(), fs::read_to_string(path).unwrap()));
        let scripts = files.filter(|(_, code)| code.starts_with("#!lua") && !code.starts_with("#!lua flags=no-writes"));
        Arc::new(Self { redis, s3, scripts: scripts.collect(), seen: Mutex::default() })
    }

    pub fn kills(&self) -> BTreeSet<(String, Side)> {
        self.seen.lock().unwrap().kills.clone()
    }

    pub fn passed(&self, step: &str) -> usize {
        self.seen.lock().unwrap().passed.get(step).copied().unwrap_or(0)
    }

    /// `start` is given the proxy's addresses for Redis and S3. Returns when that dispatcher has been killed, at a step or
    /// at `end`, and the servers have done all that it sent.
    pub async fn live_one_life(self: &Arc<Self>, start: impl FnOnce(String, String) -> Process, end: impl Future) {
        let [redis, s3] = [TcpListener::bind(ANY_PORT).await.unwrap(), TcpListener::bind(ANY_PORT).await.unwrap()];
        let mut dispatcher = start(redis.local_addr().unwrap().to_string(), s3.local_addr().unwrap().to_string());
        let (fate, mut relays, mut end) = (Fate::default(), JoinSet::new(), std::pin::pin!(end));
        loop {
            let (client, server) = tokio::select! {
                client = redis.accept() => (client, Server::Redis),
                client = s3.accept() => (client, Server::S3),
                () = fate.is_doomed.cancelled() => break,
                _ = &mut end => break,
            };
            relays.spawn(self.clone().relay(client.unwrap().0, server, fate.clone()));
        }
        fate.is_doomed.cancel();
        dispatcher.signal(Signal::KILL);
        dispatcher.exit().await;
        fate.is_dead.cancel();
        soon("the last requests", relays.join_all()).await;
    }

    async fn relay(self: Arc<Self>, client: TcpStream, server: Server, fate: Fate) -> io::Result<()> {
        let upstream = TcpStream::connect(if let Server::Redis = server { &self.redis } else { &self.s3 }).await?;
        [&client, &upstream].iter().try_for_each(|stream| stream.set_nodelay(true))?;
        let ((requests, mut to_client), (mut replies, mut to_server)) = (client.into_split(), upstream.into_split());
        let is_answered = watch::Sender::new(true);
        let pass_requests = async {
            let mut requests = BufReader::new(requests);
            while let Ok((request, step)) = self.read(server, &mut requests).await {
                let kill = step.and_then(|step| self.decide(step, &fate));
                if kill.is_some() {
                    fate.is_dead.cancelled().await;
                }
                if kill != Some(Side::Before) {
                    is_answered.send_replace(false);
                    to_server.write_all(&request).await?;
                }
                if kill.is_some() {
                    break;
                }
            }
            // An HTTP server gives up a request whose client has gone.
            drop(is_answered.subscribe().wait_for(|is_answered| *is_answered).await);
            to_server.shutdown().await
        };
        let pass_replies = async {
            let mut buffer = vec![0; 1 << 16];
            while let count @ 1.. = replies.read(&mut buffer).await? {
                is_answered.send_replace(true);
                drop(to_client.write_all(&buffer[..count]).await);
            }
            Ok(())
        };
        let mut pass_replies = std::pin::pin!(pass_replies);
        tokio::select! {
            ended = &mut pass_replies => ended,
            _ = pass_requests => pass_replies.await,
        }
    }

    fn decide(&self, step: String, fate: &Fate) -> Option<Side> {
        let mut seen = self.seen.lock().unwrap();
        let sides = [Side::Before, Side::After].into_iter().filter(|_| !fate.is_doomed.is_cancelled());
        let kill = sides.into_iter().find(|side| seen.kills.insert((step.clone(), *side)));
        match kill {
            Some(_) => fate.is_doomed.cancel(),
            None => *seen.passed.entry(step).or_default() += 1,
        }
        kill
    }

    /// One whole request, and its step if it is one.
    async fn read(&self, server: Server, reader: &mut Reader) -> io::Result<(Vec<u8>, Option<String>)> {
        let mut bytes = Vec::new();
        let first = line(reader, &mut bytes).await?;
        if let Server::S3 = server {
            let mut length = 0;
            while let Some((name, value)) = line(reader, &mut bytes).await?.split_once(": ") {
                length = if name == "content-length" { value.parse().unwrap() } else { length };
            }
            take(reader, length, &mut bytes).await?;
            return Ok((bytes, Some(step_of_request(&first))));
        }
        let mut words = Vec::new();
        for _ in 0..first[1..].parse().unwrap() {
            let length: usize = line(reader, &mut bytes).await?[1..].parse().unwrap();
            words.push(bytes.len()..bytes.len() + length);
            take(reader, length + 2, &mut bytes).await?;
        }
        let step = self.step_of_command(&Vec::from_iter(words.into_iter().map(|word| &bytes[word])));
        Ok((bytes, step))
    }

    fn step_of_command(&self, words: &[&[u8]]) -> Option<String> {
        let mut seen = self.seen.lock().unwrap();
        match *words {
            [b"EVALSHA", sha, ..] => return seen.names_by_sha.get(sha).cloned(),
            [b"ZREM", key, ..] if key.ends_with(b":garbage") => return Some("forget garbage".into()),
            [b"SCRIPT", b"LOAD", source] if seen.loaded.insert(source.into()) => {
                // What is loaded has libraries first, and no comments.
                let is_it = |code: &str| {
                    let mut own = code.lines().skip(1).map(str::trim).filter(|line| !line.starts_with("--"));
                    let source = text(source);
                    own.all(|line| source.contains(line))
                };
                if let Some((name, _)) = self.scripts.iter().find(|(_, code)| is_it(code)) {
                    seen.names_by_sha.insert(redis::Script::new(text(source)).get_hash().into(), name.clone());
                }
            }
            _ => {}
        }
        None
    }
}

/// Such as `PUT events`.
fn step_of_request(first_line: &str) -> String {
    let (method, target) = first_line.split_once(' ').unwrap();
    let kinds = ["?delete", "list-type", "/events-", "/runs-", "/ids/", "/moves"];
    let kind = kinds.into_iter().find(|kind| target.contains(kind)).unwrap_or("other");
    format!("{method} {}", kind.trim_matches(['/', '-', '?']))
}

async fn line(reader: &mut Reader, bytes: &mut Vec<u8>) -> io::Result<String> {
    let start = bytes.len();
    reader.read_until(b'\n', bytes).await?;
    Ok(text(bytes[start..].strip_suffix(b"\r\n").ok_or(io::ErrorKind::UnexpectedEof)?).into())
}

async fn take(reader: &mut Reader, length: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
    let start = bytes.len();
    bytes.resize(start + length, 0);
    reader.read_exact(&mut bytes[start..]).await.map(drop)
}
