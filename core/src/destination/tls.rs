//! The certificates that a destination trusts and presents.

use hookrun_proto::v1::DestinationTls;
use rustls::{
    RootCertStore,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};

use crate::{InvalidField, limits::check_length, units::KIB};

pub(super) const MAX_PEM_BYTES: usize = 64 * KIB;

/// As PEM that is known to be usable. Not `Debug`: it holds a secret.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Tls {
    /// `None` trusts the system's authorities.
    pub ca: Option<String>,
    pub identity: Option<Identity>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Identity {
    pub cert: String,
    pub key: String,
}

impl Tls {
    pub(super) fn compile(given: &DestinationTls) -> Result<Self, InvalidField> {
        let ca = (!given.ca.is_empty()).then(|| check_authorities(&given.ca).map(|()| given.ca.clone()));
        let identity = (!given.cert.is_empty() || !given.key.is_empty()).then(|| Identity::compile(given));
        Ok(Self { ca: ca.transpose()?, identity: identity.transpose()? })
    }
}

impl Identity {
    fn compile(DestinationTls { cert, key, .. }: &DestinationTls) -> Result<Self, InvalidField> {
        let chain = certificates("cert", cert)?;
        let unusable =
            || InvalidField::new("key", "expected an RSA, ECDSA or Ed25519 private key as PEM, not encrypted");
        let private = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| unusable())?;
        let private = aws_lc_rs::sign::any_supported_type(&private).map_err(|_| unusable())?;
        match CertifiedKey::new(chain, private).keys_match() {
            Ok(()) => Ok(Self { cert: cert.clone(), key: key.clone() }),
            Err(rustls::Error::InconsistentKeys(_)) => Err(InvalidField::new("key", "is not the key of `cert`")),
            Err(_) => Err(InvalidField::new("cert", "is not a version 3 X.509 certificate")),
        }
    }
}

fn check_authorities(pem: &str) -> Result<(), InvalidField> {
    let added = certificates("ca", pem)?.into_iter().try_for_each(|it| RootCertStore::empty().add(it));
    added.map_err(|_| InvalidField::new("ca", "holds something that is not an X.509 certificate"))
}

fn certificates(field: &str, pem: &str) -> Result<Vec<CertificateDer<'static>>, InvalidField> {
    check_length(field, pem, MAX_PEM_BYTES)?;
    if pem.contains("PRIVATE KEY-----") {
        return Err(InvalidField::new(field, "holds a private key, and is not kept secret; move that to `key`"));
    }
    let found: Option<Vec<_>> = CertificateDer::pem_slice_iter(pem.as_bytes()).map(Result::ok).collect();
    found.filter(|found| !found.is_empty()).ok_or_else(|| {
        InvalidField::new(field, "expected the text of a PEM file, from `-----BEGIN CERTIFICATE-----` on")
    })
}
