//! Values that must not be forged or read from outside: URL tokens, request ids and lease secrets.

use hmac::{Hmac, Mac};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::{
    Store,
    callbacks::Ticket,
    ids::{
        CallbackId, Nonce, Partition, RunId, TriggerId, from_text, joined, position_bytes, position_from_bytes,
        slice_at, to_text,
    },
    seal::keyed_mac,
};

const RANDOM_BYTES: usize = 20;
const CHECKED_BYTES: usize = RANDOM_BYTES + 2;
const CHECKSUM_BYTES: usize = 8;
const NO_TRIGGER: TriggerId = TriggerId([0; 10]);
/// Above every position.
const REPEATED_BIT: u64 = 1 << 55;
const CALLBACK_BIT: u64 = 1 << 54;
/// A callback's id and deadline.
const TICKET_BYTES: usize = 16 + 7;

/// Where a request went. Its id carries this, so that finding it takes no index.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RequestPlace {
    Nowhere,
    NoRun(TriggerId),
    /// With its first run.
    Started(RunId),
    Repeated(RunId),
    Callback(CallbackId),
}

/// Made by `init` and kept sealed in the marker.
pub(crate) struct TokenKey(Hmac<Sha256>);

impl TokenKey {
    pub fn new(key: &[u8]) -> Self {
        Self(keyed_mac(key))
    }

    fn mac<const N: usize>(&self, purpose: &str, input: &[u8]) -> [u8; N] {
        slice_at(&self.0.clone().chain_update(purpose).chain_update(input).finalize().into_bytes(), 0)
    }

    fn mask<const N: usize>(&self, purpose: &str, input: &[u8], value: [u8; N]) -> [u8; N] {
        let mask: [u8; N] = self.mac(purpose, input);
        std::array::from_fn(|i| value[i] ^ mask[i])
    }

    /// `None` if this installation never issued the token.
    pub fn ticket_of(&self, token: &str) -> Option<Ticket> {
        let bytes: [u8; RANDOM_BYTES + TICKET_BYTES] = from_text(token)?;
        let (proof, named) = bytes.split_at(RANDOM_BYTES);
        bool::from(self.mac::<RANDOM_BYTES>("callback", named).ct_eq(proof)).then(|| Ticket {
            id: CallbackId::from_bytes(slice_at(named, 0)),
            deadline_ms: position_from_bytes(slice_at(named, 16)),
        })
    }

    /// The run id in a `Repeated` has no valid tag. Any text of the right shape gives a place, which need not exist.
    pub fn request_place(&self, request_id: &str) -> Option<RequestPlace> {
        let bytes: [u8; 25] = from_text(request_id.strip_prefix("req_")?)?;
        let nonce = Nonce(slice_at(&bytes, 0));
        let place: [u8; 17] = self.mask("request", &nonce.0, slice_at(&bytes, 8));
        let (trigger, position) = (TriggerId(slice_at(&place, 0)), position_from_bytes(slice_at(&place, 10)));
        let run = RunId::new(trigger, position & !REPEATED_BIT, nonce);
        Some(match position {
            0 if trigger == NO_TRIGGER => RequestPlace::Nowhere,
            0 => RequestPlace::NoRun(trigger),
            _ if position & CALLBACK_BIT != 0 => {
                RequestPlace::Callback(CallbackId { trigger, key: slice_at(&place, 11) })
            }
            _ if position & REPEATED_BIT == 0 => RequestPlace::Started(run),
            _ => RequestPlace::Repeated(run),
        })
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
pub(crate) fn digest(token: impl AsRef<[u8]>) -> [u8; 20] {
    slice_at(&Sha256::digest(token), 0)
}

impl Store {
    /// 160 random bits, the trigger's partition, and a checksum.
    pub fn new_url_token(&self, trigger: TriggerId) -> String {
        let checked: [u8; CHECKED_BYTES] =
            joined(&[&rand::random::<[u8; RANDOM_BYTES]>(), &trigger.partition().0.to_be_bytes()]);
        to_text(&[&checked[..], &self.0.installation.token_key.mac::<CHECKSUM_BYTES>("url", &checked)].concat())
    }

    /// The ticket, and 160 bits that only this installation can derive from it. So Redis need not hold the token.
    pub fn callback_token(&self, ticket: Ticket) -> String {
        let named: [u8; TICKET_BYTES] = joined(&[&ticket.id.to_bytes(), &position_bytes(ticket.deadline_ms)]);
        to_text(&[&self.0.installation.token_key.mac::<RANDOM_BYTES>("callback", &named)[..], &named].concat())
    }

    /// The nonce, then where the request went, masked. The mask makes the id for an unknown URL look like any other.
    pub fn request_id(&self, nonce: Nonce, place: RequestPlace) -> String {
        let (trigger, position) = match place {
            RequestPlace::Nowhere => (NO_TRIGGER, 0),
            RequestPlace::NoRun(trigger) => (trigger, 0),
            RequestPlace::Started(run) => (run.trigger, run.position),
            RequestPlace::Repeated(run) => (run.trigger, run.position | REPEATED_BIT),
            RequestPlace::Callback(id) => (id.trigger, position_from_bytes(joined(&[&[0], &id.key])) | CALLBACK_BIT),
        };
        let place: [u8; 17] = joined(&[&trigger.0, &position_bytes(position)]);
        format!(
            "req_{}",
            to_text(&[&nonce.0[..], &self.0.installation.token_key.mask("request", &nonce.0, place)].concat())
        )
    }

    /// Between the secret that a round of leases shares in Redis and one run's own. It is its own inverse.
    pub(crate) fn mask_lease_secret(&self, run: RunId, secret: [u8; 10]) -> [u8; 10] {
        let subject: [u8; 17] = joined(&[&run.trigger.0, &position_bytes(run.position)]);
        self.0.installation.token_key.mask("lease", &subject, secret)
    }
}
