//! Undoes `Content-Encoding`, within a limit on the result.

use std::{borrow::Cow, io::Read};

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};

use crate::{reply::Refusal, units::shorten};

pub(crate) fn inflate<'a>(coding: &[u8], wire: &'a [u8], limit_bytes: usize) -> Result<Cow<'a, [u8]>, Refusal> {
    let coding = String::from_utf8_lossy(coding.trim_ascii()).to_ascii_lowercase();
    let mut unread = wire;
    let decoder: Box<dyn Read> = match coding.as_str() {
        _ if wire.is_empty() => return Ok(wire.into()),
        // Some senders put their charset here.
        "" | "identity" | "utf-8" | "utf8" => return Ok(wire.into()),
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(&mut unread)),
        "deflate" if has_zlib_header(wire) => Box::new(ZlibDecoder::new(&mut unread)),
        "deflate" => Box::new(DeflateDecoder::new(&mut unread)),
        other => {
            let cause = format!("the Content-Encoding `{}` is not supported; use gzip or deflate", shorten(other, 40));
            return Err(Refusal::InvalidBody(cause));
        }
    };
    let mut inflated = Vec::new();
    let outcome = decoder.take(limit_bytes as u64 + 1).read_to_end(&mut inflated);
    let damage = match outcome {
        _ if inflated.len() > limit_bytes => return Err(Refusal::TooLargeInflated { limit_bytes }),
        Ok(_) if unread.is_empty() => return Ok(inflated.into()),
        Ok(_) => "more bytes follow its end".into(),
        Err(error) => error.to_string(),
    };
    let offset = wire.len() - unread.len();
    Err(Refusal::InvalidBody(format!("the {coding} data is damaged at byte {offset}: {damage}")))
}

/// `deflate` should be wrapped in zlib, and is often sent bare.
fn has_zlib_header(wire: &[u8]) -> bool {
    matches!(*wire, [method, flags, ..] if method & 0x0F == 8 && u16::from_be_bytes([method, flags]) % 31 == 0)
}
