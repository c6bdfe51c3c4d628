//! The same I/O with no work, on a Redis of its own.

use std::time::{Duration, Instant};

use redis::aio::MultiplexedConnection;

use crate::{
    receivers::{fresh_redis, stop_redis},
    support::*,
};

const PIECE_BYTES: u64 = 128 * 1024;
/// As many as a dispatcher leases at once.
const RUNS_PER_ROUND: usize = 128;

pub struct Bare {
    site: Site,
    redis: MultiplexedConnection,
    piece: Vec<u8>,
}

impl Bare {
    pub async fn start() -> Self {
        let port = spare_port();
        let (site, client) = (fresh_redis(port).await, redis::Client::open(("127.0.0.1", port)).unwrap());
        let redis = client.get_multiplexed_async_connection().await.unwrap();
        let mut bare = Self { site, redis, piece: vec![b'x'; PIECE_BYTES as usize] };
        redis::cmd("SET").arg(("source", &bare.piece)).exec_async(&mut bare.redis).await.unwrap();
        bare
    }

    /// Writes so many bytes durably, and reads so many, a piece at a time.
    pub async fn exchange(&mut self, written: u64, read: u64) -> Duration {
        let pieces = |bytes: u64| (0..bytes).step_by(PIECE_BYTES as usize).map(move |at| PIECE_BYTES.min(bytes - at));
        let began = Instant::now();
        for size in pieces(written) {
            redis::cmd("SET").arg(("sink", &self.piece[..size as usize])).exec_async(&mut self.redis).await.unwrap();
        }
        for size in pieces(read) {
            redis::cmd("GETRANGE").arg(("source", 0, size - 1)).exec_async(&mut self.redis).await.unwrap();
        }
        began.elapsed()
    }

    /// For each round of 1 KB runs: a write for their leases, a read of their bodies, and a write for their ends.
    pub async fn drain(&mut self, runs: usize) -> Duration {
        let mut time = Duration::ZERO;
        for _ in 0..runs.div_ceil(RUNS_PER_ROUND) {
            time += self.exchange(1, 1024 * RUNS_PER_ROUND as u64).await + self.exchange(1, 0).await;
        }
        time
    }

    pub async fn stop(self) {
        stop_redis(self.site).await;
    }
}
