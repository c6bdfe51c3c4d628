//! What connections trust and present.

use std::sync::{Arc, LazyLock};

use hookrun_core::destination::{Identity, Tls};
use tokio_rustls::rustls::{
    self, ClientConfig, RootCertStore,
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use super::Cause;

static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| aws_lc_rs::default_provider().into());
/// Read once, and only if some endpoint needs them.
static SYSTEM_AUTHORITIES: LazyLock<Result<Arc<dyn ServerCertVerifier>, rustls::Error>> =
    LazyLock::new(|| Ok(Arc::new(rustls_platform_verifier::Verifier::new(PROVIDER.clone())?)));

/// `protocols` are offered by ALPN.
pub(super) fn config(tls: &Tls, protocols: &[&str]) -> Result<Arc<ClientConfig>, Cause> {
    let verifier = match &tls.ca {
        None => SYSTEM_AUTHORITIES.clone()?,
        Some(pem) => {
            let mut authorities = RootCertStore::empty();
            authorities.add_parsable_certificates(certificates(pem)?);
            WebPkiServerVerifier::builder_with_provider(authorities.into(), PROVIDER.clone()).build()?
        }
    };
    let builder = ClientConfig::builder_with_provider(PROVIDER.clone()).with_safe_default_protocol_versions()?;
    let builder = builder.dangerous().with_custom_certificate_verifier(verifier);
    let mut config = match &tls.identity {
        None => builder.with_no_client_auth(),
        Some(Identity { cert, key }) => {
            builder.with_client_auth_cert(certificates(cert)?, PrivateKeyDer::from_pem_slice(key.as_bytes())?)?
        }
    };
    config.alpn_protocols = protocols.iter().map(|name| name.as_bytes().into()).collect();
    Ok(config.into())
}

fn certificates(pem: &str) -> Result<Vec<CertificateDer<'static>>, Cause> {
    Ok(CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>()?)
}
