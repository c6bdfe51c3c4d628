//! A TCP listener, with or without TLS.

use std::{io, net::SocketAddr, time::Duration};

use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    time::{sleep, timeout},
};
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use crate::{logging::ThrottledLog, tls::Tls};

/// With `TcpListener::bind`'s short queue, a burst of new connections waits for a second.
const QUEUE_LENGTH: u32 = 4096;
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

pub struct Listener {
    tcp: TcpListener,
    address: SocketAddr,
    tls: Option<Tls>,
}

impl Listener {
    pub async fn bind(address: &str, tls: Option<Tls>) -> io::Result<Self> {
        let bind = |address: SocketAddr| {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            socket.listen(QUEUE_LENGTH)
        };
        let unresolved = Err(io::ErrorKind::AddrNotAvailable.into());
        let tcp = tokio::net::lookup_host(address).await?.fold(unresolved, |bound, it| bound.or_else(|_| bind(it)))?;
        Ok(Self { address: tcp.local_addr()?, tcp, tls })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn has_tls(&self) -> bool {
        self.tls.is_some()
    }

    /// Where this machine reaches it.
    pub fn local_url(&self) -> String {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip([127, 0, 0, 1].into());
        }
        format!("{}://{address}", if self.has_tls() { "https" } else { "http" })
    }

    /// The peer, and its handshake, which must not be waited for where it would hold up the next peer.
    pub async fn accept(&self) -> (SocketAddr, impl Future<Output = Option<Stream>> + use<>) {
        static LOG: ThrottledLog = ThrottledLog::new();
        let (stream, peer) = loop {
            match self.tcp.accept().await {
                Ok(accepted) => break accepted,
                Err(error) => LOG.error("accept a connection", &error),
            }
            sleep(ACCEPT_BACKOFF).await;
        };
        // Fails only if the peer has gone already.
        let _ = stream.set_nodelay(true);
        let acceptor = self.tls.as_ref().map(Tls::acceptor);
        let handshake = async move {
            let Some(acceptor) = acceptor else { return Some(Either::Left(stream)) };
            let shaken = timeout(HANDSHAKE_TIMEOUT, Box::pin(acceptor.accept(stream))).await.ok()?;
            let stream =
                shaken.inspect_err(|error| tracing::debug!("a TLS handshake with {peer} failed: {error}")).ok()?;
            Some(Either::Right(Box::new(stream)))
        };
        (peer, handshake)
    }
}
