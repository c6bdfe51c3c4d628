//! Reads a key of any type and size from a Redis that nobody writes to, as the commands that make it again.

use hookrun_core::units::MIB;
use redis::aio::MultiplexedConnection;

use crate::{Error, Result, redis::link::With};

/// About the most that a piece holds, unless one element is larger.
pub(super) const PIECE_BYTES: usize = MIB;
/// Lua unpacks fewer than 8,000 values.
const MAX_ELEMENTS: usize = 1000;

/// A command's name, and what follows its key.
pub(super) struct Piece(pub &'static str, pub Vec<Vec<u8>>);

pub(super) struct Pieces<'a> {
    redis: &'a mut MultiplexedConnection,
    key: &'a str,
    kind: String,
    /// How many elements to read at a time.
    count: usize,
    /// A scan's cursor, a list's index or a stream's id. `None` at the end.
    place: Option<String>,
    expiry: Option<Piece>,
}

impl<'a> Pieces<'a> {
    pub async fn of(redis: &'a mut MultiplexedConnection, key: &'a str) -> Result<Self> {
        let mut about = redis::pipe();
        about.cmd("TYPE").arg(key).cmd("PEXPIRETIME").arg(key).cmd("MEMORY").arg(("USAGE", key, "SAMPLES", 0));
        let (kind, expires_ms, bytes): (String, i64, Option<usize>) = about.query_async(redis).await?;
        let mut count = MAX_ELEMENTS;
        let lengths = [("hash", "HLEN"), ("zset", "ZCARD"), ("set", "SCARD"), ("list", "LLEN"), ("stream", "XLEN")];
        if let Some(bytes) = bytes.filter(|bytes| *bytes > PIECE_BYTES)
            && let Some((_, command)) = lengths.iter().find(|(of, _)| *of == kind)
        {
            let length: usize = redis::cmd(command).arg(key).query_async(redis).await?;
            count = (length * PIECE_BYTES / bytes).clamp(1, MAX_ELEMENTS);
        }
        let expiry = (expires_ms > 0).then(|| Piece("PEXPIREAT", vec![expires_ms.to_string().into()]));
        Ok(Self { redis, key, kind, count, place: Some("0".into()), expiry })
    }

    /// `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Vec<Piece>>> {
        let Some(place) = self.place.take() else { return Ok(self.expiry.take().map(|expiry| vec![expiry])) };
        let on_key = |command| redis::cmd(command).with(self.key);
        Ok(Some(match &self.kind[..] {
            // It has expired since it was listed.
            "none" => Vec::new(),
            "string" => {
                let value: Option<Vec<u8>> = on_key("GET").query_async(self.redis).await?;
                Vec::from_iter(value.map(|value| Piece("SET", vec![value])))
            }
            "hash" => cut("HSET", 2, self.scan("HSCAN", place).await?),
            "set" => cut("SADD", 1, self.scan("SSCAN", place).await?),
            "zset" => {
                let mut words = self.scan("ZSCAN", place).await?;
                words.chunks_mut(2).for_each(<[_]>::reverse);
                cut("ZADD", 2, words)
            }
            "list" => {
                let first: usize = place.parse().expect("it was written as a number");
                let range = on_key("LRANGE").with((first, first + self.count - 1));
                let items: Vec<Vec<u8>> = range.query_async(self.redis).await?;
                self.place = (items.len() == self.count).then(|| (first + self.count).to_string());
                cut("RPUSH", 1, items)
            }
            "stream" => {
                let range = on_key("XRANGE").with((place, "+", "COUNT", self.count));
                let entries: Vec<(String, Vec<Vec<u8>>)> = range.query_async(self.redis).await?;
                self.place = entries.last().map(|(id, _)| format!("({id}"));
                entries.into_iter().map(|(id, fields)| Piece("XADD", [vec![id.into()], fields].concat())).collect()
            }
            _ => return Err(Error::Damaged("key's type")),
        }))
    }

    async fn scan(&mut self, command: &str, cursor: String) -> Result<Vec<Vec<u8>>> {
        let scan = redis::cmd(command).with((self.key, cursor, "COUNT", self.count));
        let (next, words): (String, _) = scan.query_async(self.redis).await?;
        self.place = Some(next).filter(|next| next != "0");
        Ok(words)
    }
}

/// A scan's count is only a hint, and elements differ in size. Each has `width` words.
fn cut(command: &'static str, width: usize, words: Vec<Vec<u8>>) -> Vec<Piece> {
    let (mut pieces, mut bytes) = (Vec::<Piece>::new(), 0);
    for (index, word) in words.into_iter().enumerate() {
        let has_room = pieces.last().is_some_and(|last| bytes < PIECE_BYTES && last.1.len() < width * MAX_ELEMENTS);
        if index % width == 0 && !has_room {
            pieces.push(Piece(command, Vec::new()));
            bytes = 0;
        }
        bytes += word.len();
        pieces.last_mut().expect("the first word began one").1.push(word);
    }
    pieces
}
