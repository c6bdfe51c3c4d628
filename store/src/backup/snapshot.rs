//! Takes a primary's snapshot as a replica would. Redis forks for it, so it is of one instant and holds up no write.
//!
//! The Redis library cannot read this reply, which has no length and may be larger than memory.

use std::{io, sync::Arc, time::Duration};

use redis::{Cmd, ConnectionAddr, ConnectionInfo, InfoDict};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::{TcpStream, UnixStream},
    time::{sleep, timeout},
};
use tokio_rustls::{
    TlsConnector,
    rustls::{
        ClientConfig, RootCertStore,
        crypto::aws_lc_rs,
        pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
    },
};

use super::{BackupError, BackupResult, survey::Source};
use crate::{RedisSettings, Store, redis::link::With};

/// While it prepares a snapshot, Redis sends a newline each second.
const MAX_SILENCE: Duration = Duration::from_secs(60);
const MAX_LINE_BYTES: u64 = 4096;
const READ_BYTES: usize = 1 << 20;
const POLL: Duration = Duration::from_millis(100);
/// Sentinel would remember any port that can exist as that of a replica which is down.
const NO_PORT: u32 = 65_536;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// The bytes of an RDB file, as they arrive.
pub struct Snapshot {
    stream: BufReader<Box<dyn Stream>>,
    server: String,
    end: End,
}

enum End {
    After(u64),
    /// `held` is the last that was read, which may prove to be the mark.
    Mark {
        mark: Vec<u8>,
        held: Vec<u8>,
    },
}

impl Store {
    /// It has all that was written before this call.
    pub async fn snapshot(&self, Source { node, .. }: &Source) -> BackupResult<Snapshot> {
        // Redis could otherwise hand out one that it began earlier, for a replica.
        loop {
            let mut replies = self.0.reads.read_at(node, [redis::cmd("INFO").with("persistence")]).await?;
            if replies.take::<InfoDict>()?.get("rdb_bgsave_in_progress") != Some(1) {
                break;
            }
            sleep(POLL).await;
        }
        let (server, info) = (node.name(), node.connection_info());
        let stream = match in_time(connect(info, &self.0.server.settings)).await {
            Ok(stream) => BufReader::new(stream),
            Err(cause) => return Err(BackupError::BrokenOff { server, cause }),
        };
        let mut snapshot = Snapshot { stream, server, end: End::After(0) };
        match snapshot.begin(info).await.map_err(|cause| snapshot.broken_off(cause))? {
            None => Ok(snapshot),
            Some(refusal) => Err(BackupError::NoSnapshot { server: snapshot.server, refusal }),
        }
    }
}

impl Snapshot {
    /// `None` once it is whole.
    pub async fn next(&mut self) -> BackupResult<Option<Vec<u8>>> {
        self.read().await.map_err(|cause| self.broken_off(cause))
    }

    fn broken_off(&self, cause: io::Error) -> BackupError {
        BackupError::BrokenOff { server: self.server.clone(), cause }
    }

    /// Returns Redis's error, if it refuses.
    async fn begin(&mut self, info: &ConnectionInfo) -> io::Result<Option<String>> {
        let login = info.redis_settings();
        let sign_in = login.password().map(|password| redis::cmd("AUTH").with(login.username()).with(password));
        // With these, Redis writes no file of its own, and keeps no later writes for us.
        let options = [("capa", "eof"), ("rdb-only", "1")].map(|option| redis::cmd("REPLCONF").with(option));
        for command in sign_in.into_iter().chain(options) {
            if let Some(refusal) = self.ask(command).await?.strip_prefix('-') {
                return Ok(Some(refusal.into()));
            }
        }
        self.ask(redis::cmd("REPLCONF").with(("listening-port", NO_PORT))).await?;
        let reply = self.ask(redis::cmd("SYNC")).await?;
        self.end = match (reply.strip_prefix("$EOF:"), reply.strip_prefix('$').and_then(|it| it.parse().ok())) {
            (Some(mark), _) => End::Mark { mark: mark.into(), held: Vec::new() },
            (_, Some(length)) => End::After(length),
            _ => return Ok(Some(reply.trim_start_matches('-').into())),
        };
        Ok(None)
    }

    /// The first line of the reply.
    async fn ask(&mut self, command: Cmd) -> io::Result<String> {
        in_time(self.stream.write_all(&command.get_packed_command())).await?;
        in_time(self.stream.flush()).await?;
        let mut line = String::new();
        while line.trim().is_empty() {
            if in_time((&mut self.stream).take(MAX_LINE_BYTES).read_line(&mut line)).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(line.trim().into())
    }

    async fn read(&mut self) -> io::Result<Option<Vec<u8>>> {
        let (mut bytes, most) = match &mut self.end {
            End::After(0) => return Ok(None),
            End::Mark { mark, held } if held == mark => return Ok(None),
            End::After(left) => (Vec::new(), *left),
            End::Mark { held, .. } => (std::mem::take(held), u64::MAX),
        };
        bytes.reserve(READ_BYTES);
        let count = in_time((&mut self.stream).take(most).read_buf(&mut bytes)).await?;
        match &mut self.end {
            _ if count == 0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            End::After(left) => *left -= count as u64,
            End::Mark { mark, held } => *held = bytes.split_off(bytes.len().saturating_sub(mark.len())),
        }
        Ok(Some(bytes))
    }
}

async fn in_time<T>(step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(MAX_SILENCE, step).await?
}

async fn connect(info: &ConnectionInfo, settings: &RedisSettings) -> io::Result<Box<dyn Stream>> {
    Ok(match info.addr() {
        ConnectionAddr::Unix(path) => Box::new(UnixStream::connect(path).await?),
        ConnectionAddr::Tcp(host, port) => Box::new(TcpStream::connect((&host[..], *port)).await?),
        ConnectionAddr::TcpTls { host, port, .. } => {
            let connector = TlsConnector::from(Arc::new(tls_config(settings).map_err(io::Error::other)?));
            let name = ServerName::try_from(host.clone()).map_err(io::Error::other)?;
            Box::new(connector.connect(name, TcpStream::connect((&host[..], *port)).await?).await?)
        }
        _ => return Err(io::ErrorKind::Unsupported.into()),
    })
}

fn tls_config(settings: &RedisSettings) -> Result<ClientConfig, Box<dyn std::error::Error + Send + Sync>> {
    let certificates = |pem| CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>();
    let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions()?;
    let builder = match &settings.ca {
        None => builder.with_platform_verifier()?,
        Some(pem) => {
            let mut authorities = RootCertStore::empty();
            authorities.add_parsable_certificates(certificates(pem)?);
            builder.with_root_certificates(authorities)
        }
    };
    Ok(match &settings.identity {
        None => builder.with_no_client_auth(),
        Some((cert, key)) => builder.with_client_auth_cert(certificates(cert)?, PrivateKeyDer::from_pem_slice(key)?)?,
    })
}
