//! The connections that the gRPC server takes: from its listener, and from a console in the same process.

use std::{
    convert::Infallible,
    fmt, io,
    net::IpAddr,
    pin::Pin,
    task::{Context, Poll},
};

use futures_util::{Stream, StreamExt, stream};
use hookrun_service::Listener;
use tokio::{
    io::{AsyncRead, AsyncWrite, DuplexStream, ReadBuf},
    sync::mpsc,
};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::transport::server::Connected;

const HANDSHAKES_AT_ONCE: usize = 4096;

#[derive(Clone, Copy)]
pub enum Peer {
    Address(IpAddr),
    Console,
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(address) => address.fmt(f),
            Self::Console => f.write_str("console"),
        }
    }
}

trait Duplex: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Duplex for T {}

pub struct Connection(Pin<Box<dyn Duplex>>, Peer);

pub fn incoming(
    listener: Listener,
    console: mpsc::UnboundedReceiver<DuplexStream>,
) -> impl Stream<Item = Result<Connection, Infallible>> {
    let handshakes = stream::unfold(listener, async |listener| {
        let (address, handshake) = listener.accept().await;
        let peer = Peer::Address(address.ip().to_canonical());
        Some((async move { Some(Connection(Box::pin(handshake.await?), peer)) }, listener))
    });
    let remote = handshakes.buffer_unordered(HANDSHAKES_AT_ONCE).filter_map(std::future::ready);
    let local = UnboundedReceiverStream::new(console).map(|stream| Connection(Box::pin(stream), Peer::Console));
    stream::select(remote, local).map(Ok)
}

impl Connected for Connection {
    type ConnectInfo = Peer;

    fn connect_info(&self) -> Peer {
        self.1
    }
}

impl AsyncRead for Connection {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_read(cx, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.as_mut().poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_shutdown(cx)
    }
}
