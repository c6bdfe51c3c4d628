//! Encrypts what must not be readable in a Redis dump.

use chacha20poly1305::{
    XChaCha20Poly1305,
    aead::{Aead, Payload},
};
use data_encoding::HEXLOWER_PERMISSIVE;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::{Error, Result, ids::slice_at};

const KEY_ID_BYTES: usize = 4;
const NONCE_BYTES: usize = 24;

/// `HOOKRUN_SECRET_KEY`.
#[derive(Clone)]
pub struct SecretKey([u8; 32]);

impl SecretKey {
    pub fn random_hex() -> String {
        HEXLOWER_PERMISSIVE.encode(&rand::random::<[u8; 32]>())
    }

    /// Reads 64 hex digits.
    pub fn from_hex(text: &str) -> Option<Self> {
        HEXLOWER_PERMISSIVE.decode(text.trim().as_bytes()).ok()?.try_into().ok().map(Self)
    }

    /// An independent key for one purpose.
    pub(crate) fn derive(&self, purpose: &str) -> [u8; 32] {
        keyed_mac(&self.0).chain_update(purpose).finalize().into_bytes().into()
    }
}

pub(crate) fn keyed_mac(key: &[u8]) -> Hmac<Sha256> {
    Hmac::new_from_slice(key).expect("HMAC takes a key of any length")
}

/// A sealed value is the key's id, a random nonce, and the XChaCha20-Poly1305 ciphertext.
pub(crate) struct Sealer {
    key_id: [u8; KEY_ID_BYTES],
    cipher: XChaCha20Poly1305,
}

impl Sealer {
    pub fn new(key: &SecretKey) -> Self {
        Self {
            key_id: slice_at(&key.derive("key id"), 0),
            cipher: XChaCha20Poly1305::new(&key.derive("sealing").into()),
        }
    }

    /// The result opens only with the same `place`, so it cannot be moved to another record.
    pub fn seal(&self, place: &[u8], value: &[u8]) -> Vec<u8> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let ciphertext = self.cipher.encrypt(&nonce.into(), Payload { msg: value, aad: place });
        [&self.key_id[..], &nonce, &ciphertext.expect("the value is far below the cipher's limit")].concat()
    }

    pub fn open(&self, place: &[u8], sealed: &[u8]) -> Result<Vec<u8>> {
        let damaged = || Error::Damaged("sealed value");
        let rest = sealed.strip_prefix(&self.key_id).ok_or(Error::WrongKey)?;
        let (nonce, ciphertext) = rest.split_first_chunk::<NONCE_BYTES>().ok_or_else(damaged)?;
        self.cipher.decrypt(&(*nonce).into(), Payload { msg: ciphertext, aad: place }).map_err(|_| damaged())
    }
}
