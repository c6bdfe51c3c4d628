//! The same I/O with no work: reading a pack, and moving errors through Redis.

use std::{fs::File, io::Write, os::unix::fs::FileExt, thread, time::Instant};

use bytes::Bytes;
use hookrun_archive::{Extent, PackKey, PackWriter};
use memchr::memmem;
use rand::seq::IndexedRandom;

use crate::{
    receivers::{fresh_redis, stop_redis},
    report::Spread,
    support::*,
};

/// As the dispatcher cuts events, and ids.
const CHUNK_BYTES: usize = 256 * 1024;
const ID_CHUNK_BYTES: usize = 12 * 1024;
const RUNS_PER_SHELF: u64 = 1024;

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
        Spread::of(self.chunks.sample(&mut rand::rng(), 51).map(time)).median
    }
}

/// Runs a second for a script that gives Redis each one's five fields, and another that reads and removes them: its two
/// errors, their counts, and its earlier failure. That is a shelf's way back to Redis and out again, with no retry between.
pub async fn retry_rate(runs: u64) -> f64 {
    const EACH_FIELD: &str =
        "for run = ARGV[1], ARGV[1] + ARGV[2] - 1 do for field = 1, 5 do local name = run .. ':' .. field";
    let bring_back = format!("{EACH_FIELD} redis.call('HSET', KEYS[1], name, ARGV[3]) end end");
    let move_out =
        format!("{EACH_FIELD} assert(redis.call('HGET', KEYS[1], name)) redis.call('HDEL', KEYS[1], name) end end");
    let (site, error) = (fresh_redis(spare_port()).await, "e".repeat(32));
    let (count, began) = (RUNS_PER_SHELF.to_string(), Instant::now());
    for first in (0..runs).step_by(RUNS_PER_SHELF as usize) {
        for script in [&bring_back, &move_out] {
            site.ask::<()>(&["EVAL", script, "1", "parts", &first.to_string(), &count, &error]).await;
        }
    }
    let rate = runs as f64 / began.elapsed().as_secs_f64();
    stop_redis(site).await;
    rate
}
