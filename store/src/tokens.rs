//! The values that senders see: URL tokens and request ids.

use hmac::{Hmac, Mac};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::{
    Store,
    ids::{Nonce, Partition, TriggerId, from_text, joined, position_bytes, slice_at, to_text},
    seal::keyed_mac,
};

const RANDOM_BYTES: usize = 20;
const CHECKED_BYTES: usize = RANDOM_BYTES + 2;
const CHECKSUM_BYTES: usize = 8;

/// Made by `init` and kept sealed in the marker.
pub(crate) struct TokenKey(Hmac<Sha256>);

impl TokenKey {
    pub fn new(key: &[u8]) -> Self {
        Self(keyed_mac(key))
    }

    fn mac<const N: usize>(&self, purpose: &str, input: &[u8]) -> [u8; N] {
        slice_at(&self.0.clone().chain_update(purpose).chain_update(input).finalize().into_bytes(), 0)
    }

    /// The partition of a token that this installation issued, whether or not Redis still knows it.
    pub fn partition_of(&self, token: &str) -> Option<Partition> {
        let bytes: [u8; CHECKED_BYTES + CHECKSUM_BYTES] = from_text(token)?;
        let (checked, checksum) = bytes.split_at(CHECKED_BYTES);
        bool::from(self.mac::<CHECKSUM_BYTES>("url", checked).ct_eq(checksum))
            .then(|| Partition(u16::from_be_bytes(slice_at(checked, RANDOM_BYTES))))
    }
}

/// What Redis holds in place of a URL token or an API key. Both are too random to guess from it.
pub(crate) fn digest(token: &str) -> [u8; 20] {
    slice_at(&Sha256::digest(token), 0)
}

impl Store {
    /// 160 random bits, the trigger's partition, and a checksum.
    pub fn new_url_token(&self, trigger: TriggerId) -> String {
        let checked: [u8; CHECKED_BYTES] =
            joined(&[&rand::random::<[u8; RANDOM_BYTES]>(), &trigger.partition().0.to_be_bytes()]);
        to_text(&[&checked[..], &self.0.installation.token_key.mac::<CHECKSUM_BYTES>("url", &checked)].concat())
    }

    /// The nonce, then the request's trigger and the position of its first run, masked. The mask makes the id
    /// for an unknown URL look like any other.
    pub fn request_id(&self, nonce: Nonce, trigger: Option<TriggerId>, position: u64) -> String {
        let place: [u8; 17] = joined(&[&trigger.map_or([0; 10], |id| id.0), &position_bytes(position)]);
        let mask: [u8; 17] = self.0.installation.token_key.mac("request", &nonce.0);
        let masked: [u8; 17] = std::array::from_fn(|i| place[i] ^ mask[i]);
        format!("req_{}", to_text(&[&nonce.0[..], &masked].concat()))
    }
}
