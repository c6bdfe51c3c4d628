//! A listener's certificate, which follows its files.

use std::{
    error::Error,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tokio::{sync::watch, time::timeout};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        RootCertStore, ServerConfig,
        crypto::aws_lc_rs,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
        server::WebPkiClientVerifier,
    },
};

use crate::logging::ThrottledLog;

const RELOAD_INTERVAL: Duration = Duration::from_secs(1);

/// Each in PEM.
#[derive(Clone)]
pub struct TlsFiles {
    /// With its chain.
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// If set, a client must show a certificate from one of these authorities.
    pub client_authorities: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
#[error("{file}: {problem}")]
pub struct TlsError {
    file: PathBuf,
    problem: String,
}

#[derive(Clone)]
pub struct Tls(watch::Receiver<Arc<ServerConfig>>);

/// The contents are compared, since Kubernetes swaps links and leaves times unreliable.
#[derive(PartialEq)]
struct Contents {
    certificate: Vec<u8>,
    key: Vec<u8>,
    client_authorities: Option<Vec<u8>>,
}

impl Tls {
    /// New connections get whatever the files hold from then on. While they are unusable, the last good ones serve.
    pub fn load(files: TlsFiles) -> Result<Self, TlsError> {
        let contents = files.read()?;
        let (sender, receiver) = watch::channel(files.config(&contents)?);
        tokio::spawn(follow(files, contents, sender));
        Ok(Self(receiver))
    }

    pub(crate) fn acceptor(&self) -> TlsAcceptor {
        self.0.borrow().clone().into()
    }
}

async fn follow(files: TlsFiles, mut in_use: Contents, configs: watch::Sender<Arc<ServerConfig>>) {
    let log = ThrottledLog::new();
    while timeout(RELOAD_INTERVAL, configs.closed()).await.is_err() {
        let reloaded = files.read().and_then(|contents| {
            if contents != in_use {
                configs.send_replace(files.config(&contents)?);
                in_use = contents;
                tracing::info!("reloaded {}", files.certificate.display());
            }
            Ok(())
        });
        if let Err(error) = reloaded {
            log.error("reload the certificate, so the earlier one stays", &error);
        }
    }
}

impl TlsFiles {
    fn read(&self) -> Result<Contents, TlsError> {
        let read = |file: &Path| about(file, || Ok(fs::read(file)?));
        Ok(Contents {
            certificate: read(&self.certificate)?,
            key: read(&self.key)?,
            client_authorities: self.client_authorities.as_deref().map(read).transpose()?,
        })
    }

    fn config(&self, contents: &Contents) -> Result<Arc<ServerConfig>, TlsError> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let builder = ServerConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
        let builder = builder.expect("the provider has the default versions");
        let builder = match self.client_authorities.as_ref().zip(contents.client_authorities.as_ref()) {
            Some((file, pem)) => builder.with_client_cert_verifier(about(file, || {
                let mut roots = RootCertStore::empty();
                certificates(pem)?.into_iter().try_for_each(|certificate| roots.add(certificate))?;
                Ok(WebPkiClientVerifier::builder_with_provider(roots.into(), provider).build()?)
            })?),
            None => builder.with_no_client_auth(),
        };
        let chain = about(&self.certificate, || certificates(&contents.certificate))?;
        let mut config = about(&self.key, || {
            // The parser's own message can quote a line of the key.
            let key = PrivateKeyDer::from_pem_slice(&contents.key).map_err(|_| "it has no unencrypted key in PEM")?;
            builder
                .with_single_cert(chain, key)
                .map_err(|error| format!("it does not fit the certificate: {error}").into())
        })?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(config.into())
    }
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, Box<dyn Error>> {
    let found = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok();
    Ok(found.filter(|found| !found.is_empty()).ok_or("it has no certificate in PEM")?)
}

fn about<T>(file: &Path, work: impl FnOnce() -> Result<T, Box<dyn Error>>) -> Result<T, TlsError> {
    work().map_err(|problem| TlsError { file: file.into(), problem: problem.to_string() })
}
