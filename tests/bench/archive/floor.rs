//! The same I/O with no work: reading a pack, giving errors to Redis, and an empty call.

use std::{fs::File, io::Write, os::unix::fs::FileExt, thread, time::Instant};

use bytes::Bytes;
use hookrun_archive::{Extent, PackKey, PackWriter};
use memchr::memmem;
use rand::seq::IndexedRandom;
use tonic::transport::Channel;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::{
    receivers::{Hookrun, fresh_redis, stop_redis},
    report::Spread,
    support::*,
};

/// As the dispatcher cuts events, and ids.
const CHUNK_BYTES: usize = 256 * 1024;
const ID_CHUNK_BYTES: usize = 12 * 1024;
const RUNS_PER_SHELF: u64 = 1024;
const SAMPLES: usize = 51;

/// A file of chunks that are compressed and sealed as the archive's are, and hold nothing but what they are given.
pub struct BarePack {
    file: File,
    chunks: Vec<Extent>,
}

fn key() -> PackKey {
    PackKey::new(b"bench", "bare")
}

impl BarePack {
    pub fn of_bodies<'a>(bodies: impl Iterator<Item = &'a str>) -> Self {
        let mut bodies = bodies.peekable();
        Self::of(std::iter::from_fn(|| {
            let mut chunk = String::from(bodies.next()?);
            while let Some(body) = bodies.next_if(|_| chunk.len() < CHUNK_BYTES) {
                chunk += body;
            }
            Some(chunk.into_bytes())
        }))
    }

    /// Half of each entry is random.
    pub fn of_ids(count: usize) -> Self {
        let entry = |_| [rand::random::<[u8; 12]>(), [0; 12]].concat();
        let entries = Vec::from_iter((0..count).flat_map(entry));
        Self::of(entries.chunks(ID_CHUNK_BYTES).map(Vec::from))
    }

    fn of(chunks: impl Iterator<Item = Vec<u8>>) -> Self {
        let (mut writer, mut file) = (PackWriter::new(key()), tempfile::tempfile().unwrap());
        let chunks = chunks.map(|chunk| writer.add(&chunk)).collect();
        file.write_all(&writer.finish()).unwrap();
        Self { file, chunks }
    }

    fn read(&self, extent: Extent) -> Bytes {
        let mut sealed = vec![0; extent.length as usize];
        self.file.read_exact_at(&mut sealed, extent.offset).unwrap();
        key().open(extent, sealed).unwrap()
    }

    /// The seconds that two threads take to count a text, and that count.
    pub fn search(&self, text: &str) -> (f64, u64) {
        let count = |half: &[Extent]| half.iter().map(|it| memmem::find_iter(&self.read(*it), text).count()).sum();
        let ((first, second), began) = (self.chunks.split_at(self.chunks.len() / 2), Instant::now());
        let found: [usize; 2] = thread::scope(|scope| {
            [first, second].map(|half| scope.spawn(move || count(half))).map(|it| it.join().unwrap())
        });
        (began.elapsed().as_secs_f64(), found.iter().sum::<usize>() as u64)
    }

    /// The median for one chunk.
    pub fn read_ms(&self) -> f64 {
        let time = |extent: &Extent| {
            let began = Instant::now();
            assert!(!self.read(*extent).is_empty());
            1000.0 * began.elapsed().as_secs_f64()
        };
        Spread::of(self.chunks.sample(&mut rand::rng(), SAMPLES).map(time)).median
    }
}

/// Runs a second for plain commands that give Redis what each brings back from its shelf: two errors, their counts, and its
/// earlier failure. Then one more write stands for the retry of the shelf's runs.
pub async fn retry_rate(runs: u64) -> f64 {
    let (port, value) = (spare_port(), "e".repeat(32));
    let (site, client) = (fresh_redis(port).await, redis::Client::open(("127.0.0.1", port)).unwrap());
    let (mut redis, began) = (client.get_multiplexed_async_connection().await.unwrap(), Instant::now());
    for first in (0..runs).step_by(RUNS_PER_SHELF as usize) {
        let fields = Vec::from_iter((5 * first..5 * (first + RUNS_PER_SHELF)).map(|field| (field, &value)));
        redis::cmd("HSET").arg(("parts", fields)).exec_async(&mut redis).await.unwrap();
        redis::cmd("HSET")
            .arg(("state", first, value.repeat(RUNS_PER_SHELF as usize)))
            .exec_async(&mut redis)
            .await
            .unwrap();
    }
    let rate = runs as f64 / began.elapsed().as_secs_f64();
    stop_redis(site).await;
    rate
}

/// The median for a call of the dispatcher that does nothing, and a round trip to Redis.
pub async fn call_ms(hookrun: &Hookrun) -> f64 {
    let channel = Channel::from_shared(hookrun.stack.dispatcher.url.clone()).unwrap().connect().await.unwrap();
    let client = redis::Client::open(&*hookrun.redis_url).unwrap();
    let (mut health, mut redis) =
        (HealthClient::new(channel), client.get_multiplexed_async_connection().await.unwrap());
    let mut times = Vec::new();
    for _ in 0..SAMPLES {
        let began = Instant::now();
        health.check(HealthCheckRequest::default()).await.unwrap();
        redis::cmd("PING").exec_async(&mut redis).await.unwrap();
        times.push(1000.0 * began.elapsed().as_secs_f64());
    }
    Spread::of(times).median
}
