//! A pack is a series of chunks, each compressed with zstd and then sealed with AES-256-GCM, so that any one can be read
//! and checked alone. A stored format.

use std::{cell::RefCell, ops::Range};

use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey},
    hmac,
};
use bytes::Bytes;

use crate::{Error, Result};

/// The mover shares its cores with the ingress, and higher levels gain little on JSON.
const LEVEL: i32 = 1;

thread_local! {
    /// Making one takes about as long as reading a small chunk.
    static DECOMPRESSOR: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
}

/// Where a chunk is in its pack.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Extent {
    pub offset: u64,
    pub length: u64,
}

impl Extent {
    pub fn range(self) -> Range<u64> {
        self.offset..self.offset.saturating_add(self.length)
    }
}

/// Each pack has its own, so a chunk's offset serves as its nonce, and no chunk opens in another place.
pub struct PackKey {
    key: LessSafeKey,
    name: String,
}

impl PackKey {
    /// No two packs may ever have one name.
    pub fn new(secret: &[u8], name: &str) -> Self {
        let key = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), format!("pack {name}").as_bytes());
        let key = UnboundKey::new(&AES_256_GCM, key.as_ref()).expect("the digest is as long as a key");
        Self { key: LessSafeKey::new(key), name: name.into() }
    }

    pub fn open(&self, extent: Extent, mut sealed: Vec<u8>) -> Result<Bytes> {
        let compressed = self.key.open_in_place(nonce(extent.offset), Aad::empty(), &mut sealed).ok();
        let chunk = compressed.and_then(|compressed| {
            let size = zstd::zstd_safe::get_frame_content_size(compressed).ok()??;
            DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(compressed, size as usize)).ok()
        });
        chunk.map(Bytes::from).ok_or_else(|| Error::Damaged(self.name.clone()))
    }
}

fn nonce(offset: u64) -> Nonce {
    let mut nonce = [0; 12];
    nonce[4..].copy_from_slice(&offset.to_be_bytes());
    Nonce::assume_unique_for_key(nonce)
}

pub struct PackWriter {
    key: PackKey,
    compressor: zstd::bulk::Compressor<'static>,
    bytes: Vec<u8>,
}

impl PackWriter {
    pub fn new(key: PackKey) -> Self {
        Self { key, compressor: zstd::bulk::Compressor::new(LEVEL).expect("zstd has this level"), bytes: Vec::new() }
    }

    pub fn add(&mut self, chunk: &[u8]) -> Extent {
        let (offset, mut sealed) =
            (self.bytes.len() as u64, self.compressor.compress(chunk).expect("any bytes compress"));
        self.key
            .key
            .seal_in_place_append_tag(nonce(offset), Aad::empty(), &mut sealed)
            .expect("a chunk is under 64 GB");
        self.bytes.extend_from_slice(&sealed);
        Extent { offset, length: sealed.len() as u64 }
    }

    pub fn finish(self) -> Bytes {
        self.bytes.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chunk_opens_only_whole_and_in_its_own_place() {
        let key = |name| PackKey::new(b"secret", name);
        let mut writer = PackWriter::new(key("a"));
        let extents = [writer.add(b"first"), writer.add(b"other")];
        let pack = writer.finish();
        let sealed = |at: usize| pack[extents[at].offset as usize..][..extents[at].length as usize].to_vec();
        assert_eq!(key("a").open(extents[1], sealed(1)).unwrap(), "other");
        assert!(key("a").open(extents[1], sealed(0)).is_err());
        assert!(key("b").open(extents[1], sealed(1)).is_err());
        for at in 0..sealed(0).len() {
            let mut changed = sealed(0);
            changed[at] ^= 1;
            assert!(matches!(key("a").open(extents[0], changed), Err(Error::Damaged(name)) if name == "a"));
        }
    }
}
