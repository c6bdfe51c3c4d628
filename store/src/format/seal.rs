//! Encrypts what must not be readable in a Redis dump.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use chacha20poly1305::{
    XChaCha20Poly1305,
    aead::{Aead, Payload},
};
use data_encoding::HEXLOWER_PERMISSIVE;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::{Error, Result, format::ids::slice_at};

const KEY_ID_BYTES: usize = 4;
const NONCE_BYTES: usize = 24;

pub(crate) type SealingKeyId = [u8; KEY_ID_BYTES];

/// `HOOKRUN_SECRET_KEY`: one key, or while it is being rotated the new one and then the old.
#[derive(Clone)]
pub struct SecretKeys(Vec<[u8; 32]>);

impl SecretKeys {
    pub fn random_hex() -> String {
        HEXLOWER_PERMISSIVE.encode(&rand::random::<[u8; 32]>())
    }

    /// Reads keys of 64 hex digits, with commas between them.
    pub fn from_hex(text: &str) -> Option<Self> {
        let key = |text: &str| HEXLOWER_PERMISSIVE.decode(text.trim().as_bytes()).ok()?.try_into().ok();
        text.split(',').map(key).collect::<Option<_>>().map(Self)
    }

    /// An independent key for one purpose, from the first.
    pub(crate) fn derive(&self, purpose: &str) -> [u8; 32] {
        derive(&self.0[0], purpose)
    }
}

fn derive(key: &[u8; 32], purpose: &str) -> [u8; 32] {
    keyed_mac(key).chain_update(purpose).finalize().into_bytes().into()
}

pub(crate) fn keyed_mac(key: &[u8]) -> Hmac<Sha256> {
    Hmac::new_from_slice(key).expect("HMAC takes a key of any length")
}

/// A sealed value is the key's id, a random nonce, and the XChaCha20-Poly1305 ciphertext.
pub(crate) struct Sealer {
    keys: Vec<(SealingKeyId, XChaCha20Poly1305)>,
    /// Each partition takes only what is sealed with its own key. This is the last that one asked for.
    in_use: AtomicUsize,
}

impl Sealer {
    pub fn new(keys: &SecretKeys) -> Self {
        let key = |key| (slice_at(&derive(key, "key id"), 0), XChaCha20Poly1305::new(&derive(key, "sealing").into()));
        Self { keys: keys.0.iter().map(key).collect(), in_use: AtomicUsize::new(0) }
    }

    pub fn of_key(key: [u8; 32]) -> Self {
        Self::new(&SecretKeys(vec![key]))
    }

    /// Never empty.
    pub fn key_ids(&self) -> Vec<SealingKeyId> {
        self.keys.iter().map(|(id, _)| *id).collect()
    }

    pub fn switch_to(&self, key_id: &[u8]) -> Result<()> {
        self.index_for(key_id).map(|index| self.in_use.store(index, Relaxed))
    }

    /// The result opens only with the same `place`, so it cannot be moved to another record.
    pub fn seal(&self, place: &[u8], value: &[u8]) -> Vec<u8> {
        self.seal_with(self.in_use.load(Relaxed), place, value)
    }

    /// The same value under the first key, unless it is so already.
    pub fn reseal(&self, place: &[u8], sealed: &[u8]) -> Result<Option<Vec<u8>>> {
        (self.index_for(sealed)? > 0).then(|| Ok(self.seal_with(0, place, &self.open(place, sealed)?))).transpose()
    }

    pub fn open(&self, place: &[u8], sealed: &[u8]) -> Result<Vec<u8>> {
        let (damaged, (_, cipher)) = (|| Error::Damaged("sealed value"), &self.keys[self.index_for(sealed)?]);
        let (nonce, ciphertext) = sealed[KEY_ID_BYTES..].split_first_chunk::<NONCE_BYTES>().ok_or_else(damaged)?;
        cipher.decrypt(&(*nonce).into(), Payload { msg: ciphertext, aad: place }).map_err(|_| damaged())
    }

    fn seal_with(&self, index: usize, place: &[u8], value: &[u8]) -> Vec<u8> {
        let ((key_id, cipher), nonce): (_, [u8; NONCE_BYTES]) = (&self.keys[index], rand::random());
        let ciphertext = cipher.encrypt(&nonce.into(), Payload { msg: value, aad: place });
        [&key_id[..], &nonce, &ciphertext.expect("the value is far below the cipher's limit")].concat()
    }

    fn index_for(&self, sealed: &[u8]) -> Result<usize> {
        self.keys.iter().position(|(id, _)| sealed.starts_with(id)).ok_or(Error::WrongKey)
    }
}
