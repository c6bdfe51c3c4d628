//! Against listeners of their own on loopback.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use http::Method;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
    sync::mpsc,
};

use super::*;

const OK: &str = "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok";

/// Gives one answer to every request, which must have no body.
struct Listener {
    port: u16,
    connections: Arc<AtomicUsize>,
    heads: mpsc::UnboundedReceiver<String>,
}

async fn listen(answer: impl Into<String>) -> Listener {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), answer.into());
    let (port, connections) = (listener.local_addr().unwrap().port(), Arc::new(AtomicUsize::new(0)));
    let ((heard, heads), counter) = (mpsc::unbounded_channel(), connections.clone());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            counter.fetch_add(1, SeqCst);
            let (mut stream, mut head, heard, answer) =
                (BufReader::new(stream), String::new(), heard.clone(), answer.clone());
            tokio::spawn(async move {
                while stream.read_line(&mut head).await.is_ok_and(|length| length > 0) {
                    if head.ends_with("\r\n\r\n") {
                        let _ = heard.send(std::mem::take(&mut head).to_lowercase());
                        let _ = stream.write_all(answer.as_bytes()).await;
                    }
                }
            });
        }
    });
    Listener { port, connections, heads }
}

fn sender(guard: Guard, proxy: Option<&Listener>, connections: usize) -> Sender {
    let proxy = proxy.map(|proxy| format!("http://user:pass@127.0.0.1:{}", proxy.port).parse().unwrap());
    Sender::new(Terms { guard: Some(guard), proxy, connections })
}

fn local() -> Guard {
    Guard::default().and_local()
}

async fn get_within(sender: &Sender, url: String, time: Duration) -> Result<Reply, String> {
    let request = SignedRequest { method: Method::GET, url, headers: HeaderMap::new(), body: Bytes::new() };
    sender.send(&request, 16, Instant::now() + time).await.map_err(|error| error.to_string())
}

async fn get(sender: &Sender, url: String) -> Result<Reply, String> {
    get_within(sender, url, Duration::from_secs(60)).await
}

#[tokio::test]
async fn a_blocked_address_is_never_dialled_however_it_is_named() {
    let (listener, proxy) = (listen(OK).await, listen(OK).await);
    for sender in [sender(Guard::default(), None, 8), sender(Guard::default(), Some(&proxy), 8)] {
        for origin in ["http://127.0.0.1", "https://127.0.0.1", "http://localhost", "http://[::ffff:127.0.0.1]"] {
            let error = get(&sender, format!("{origin}:{}/", listener.port)).await.err().unwrap();
            assert!(error.contains("is not a public address") && error.contains("--allow-outbound"), "{error}");
        }
    }
    let only_v4 = sender(Guard::allowing(vec!["127.0.0.1/32".parse().unwrap()]), None, 8);
    assert_eq!(get(&only_v4, format!("http://localhost:{}/", listener.port)).await.unwrap().body, b"ok");
    assert_eq!((listener.connections.load(SeqCst), proxy.connections.load(SeqCst)), (1, 0));
}

#[tokio::test]
async fn a_proxy_gets_plain_requests_whole_and_secure_ones_as_a_tunnel() {
    let (target, mut proxy) = (listen(OK).await, listen("HTTP/1.1 403 No\r\ncontent-length: 0\r\n\r\n").await);
    let (sender, authority) = (sender(local(), Some(&proxy), 8), format!("127.0.0.1:{}", target.port));
    assert_eq!(get(&sender, format!("http://{authority}/in")).await.unwrap().status, 403);
    assert!(get(&sender, format!("https://{authority}/in")).await.is_err());
    for start in [format!("get http://{authority}/in "), format!("connect {authority} ")] {
        let head = proxy.heads.recv().await.unwrap();
        assert!(head.starts_with(&start) && head.contains("proxy-authorization: basic dxnlcjpwyxnz"), "{head}");
    }
    assert_eq!(target.connections.load(SeqCst), 0);
}

#[tokio::test]
async fn a_tenant_keeps_only_its_share_of_connections_open() {
    let (first, kept, closed) = (sender(local(), None, 2), listen(OK).await, listen(OK).await);
    for listener in [&kept, &closed, &closed, &closed] {
        get(&first, format!("http://127.0.0.1:{}/", listener.port)).await.unwrap();
    }
    let second = first.for_another_tenant();
    for sender in [&first, &first, &second, &second, &second] {
        get(sender, format!("http://127.0.0.1:{}/", kept.port)).await.unwrap();
    }
    assert_eq!((kept.connections.load(SeqCst), closed.connections.load(SeqCst)), (2, 3));
}

#[tokio::test]
async fn a_reply_is_bounded_in_size_and_time() {
    let (sender, head) = (sender(local(), None, 8), "HTTP/1.1 200 OK\r\ncontent-length: 99999999\r\n\r\n");
    let url = |listener: Listener| format!("http://127.0.0.1:{}/", listener.port);
    let endless = get(&sender, url(listen(format!("{head}{}", "x".repeat(100))).await)).await.unwrap();
    assert_eq!((endless.body.len(), endless.is_whole), (16, false));
    let stalled = get_within(&sender, url(listen(format!("{head}x")).await), Duration::from_secs(1)).await.unwrap();
    assert_eq!((&stalled.body[..], stalled.is_whole), (&b"x"[..], false));
    let mute = get_within(&sender, url(listen("").await), Duration::from_millis(50)).await;
    assert_eq!(mute.err().unwrap(), "the request timed out");
    let long_head = format!("HTTP/1.1 200 OK\r\nx: {}\r\n\r\n", "x".repeat(4 * BUFFER_BYTES));
    assert!(get(&sender, url(listen(long_head).await)).await.is_err());
}
