//! Checks that a request comes from the holder of a secret.

use data_encoding::{BASE64_NOPAD, BASE64URL_NOPAD, HEXLOWER_PERMISSIVE};
use hmac::{EagerHash, Hmac, KeyInit, Mac};
use hookrun_proto::v1::{Verify, VerifyType};
use http::{HeaderMap, HeaderName};
use subtle::ConstantTimeEq;

use crate::{InvalidField, rules::known_value, trigger::Credential};

const DEFAULT_HEADERS: [&str; 2] = ["x-hub-signature-256", "x-doflo-signature"];

pub(crate) struct Verifier {
    mac: fn(key: &[u8], message: &[u8]) -> Vec<u8>,
    /// The first that the request has is used.
    headers: Vec<HeaderName>,
    secrets: Vec<Credential>,
}

impl Verifier {
    pub fn compile(verify: Option<&Verify>, secrets: &[Credential]) -> Result<Option<Self>, InvalidField> {
        let Some(verify) = verify else { return Ok(None) };
        let mac = match known_value("verify.type", verify.r#type)? {
            VerifyType::None => return Ok(None),
            VerifyType::Unspecified | VerifyType::HmacSha256 => hmac::<sha2::Sha256>,
            VerifyType::HmacSha1 => hmac::<sha1::Sha1>,
            VerifyType::HmacSha512 => hmac::<sha2::Sha512>,
        };
        let headers = match verify.header.as_str() {
            "" => DEFAULT_HEADERS.map(HeaderName::from_static).into(),
            name => vec![name.parse().map_err(|_| InvalidField::new("verify.header", "is not a header name"))?],
        };
        Ok(Some(Self { mac, headers, secrets: secrets.into() }))
    }

    pub fn awaits_secret(&self) -> bool {
        self.secrets.is_empty()
    }

    /// The serial of the secret that signed the body, if one did.
    pub fn signer(&self, headers: &HeaderMap, body: &[u8], now_ms: u64) -> Option<u32> {
        let name = self.headers.iter().find(|name| headers.contains_key(*name))?;
        let signed_with = |secret: &&Credential| {
            let expected = (self.mac)(secret.value.as_bytes(), body);
            let values = headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
            values.flat_map(|value| value.split([',', ';', ' '])).any(|signature| matches(signature, &expected))
        };
        self.secrets.iter().filter(|secret| secret.works_at(now_ms)).find(signed_with).map(|secret| secret.serial)
    }
}

fn hmac<D: EagerHash>(key: &[u8], message: &[u8]) -> Vec<u8> {
    let mac = Hmac::<D>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(message).finalize().into_bytes().to_vec()
}

/// Takes hex or base64, after an optional prefix such as `sha256=`.
fn matches(signature: &str, expected: &[u8]) -> bool {
    let unpadded = signature.trim_end_matches('=');
    let encoded = unpadded.rsplit_once('=').map_or(unpadded, |(_prefix, encoded)| encoded);
    [&HEXLOWER_PERMISSIVE, &BASE64_NOPAD, &BASE64URL_NOPAD]
        .into_iter()
        .filter_map(|encoding| encoding.decode(encoded.as_bytes()).ok())
        .any(|decoded| decoded.ct_eq(expected).into())
}
