//! The processes under test: a Redis group, and two of each service on ports that outlast a restart.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use hookrun_client::Client;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    process::Command,
};
use tokio_util::task::AbortOnDropHandle;

use crate::support::{s3::S3Server, *};

const SMALL_REDIS_BYTES: u64 = 48 << 20;

pub struct Rig {
    /// Its own services are the first of each pair.
    pub stack: Stack<RedisGroup>,
    second: [Service; 2],
    pub s3: Option<S3Server>,
    options: Vec<&'static str>,
    /// For a single Redis: while it is set, each connection passes on its commands and is then cut before their replies.
    pub drops_replies: Arc<AtomicBool>,
    _proxy: Option<AbortOnDropHandle<()>>,
}

impl Rig {
    pub async fn start(topology: Topology, more_options: &[&'static str], has_archive: bool) -> Self {
        let (mut group, drops_replies) = (RedisGroup::start(topology, false).await, Arc::<AtomicBool>::default());
        let mut proxy = None;
        if topology == Topology::Single {
            let listener = TcpListener::bind(ANY_PORT).await.unwrap();
            group.url = format!("redis://{}", listener.local_addr().unwrap());
            let relay = relay(listener, format!("127.0.0.1:{}", group.nodes[0].port), drops_replies.clone());
            proxy = Some(AbortOnDropHandle::new(tokio::spawn(relay)));
        }
        let (mut s3, mut variables) = (None, Vec::new());
        if has_archive {
            group.limit_memory(SMALL_REDIS_BYTES).await;
            variables = s3.insert(S3Server::start().await).variables();
            variables.push(("HOOKRUN_ARCHIVE_AFTER", "0s".into()));
        }
        let stack = Stack::on(Site { variables, ..Site::on(group) }, &[]).await;
        let second = [stack.site.start_ingress(&[]).await, stack.another_dispatcher(&[]).await.0];
        let mut rig = Self {
            stack,
            second,
            s3,
            options: [&["--log", "info"], more_options].concat(),
            drops_replies,
            _proxy: proxy,
        };
        for number in 0..4 {
            rig.service(number).url = format!("http://127.0.0.1:{}", spare_port());
            rig.restart(number, Signal::KILL, None).await;
        }
        rig.stack.client = rig.clients()[0].clone();
        rig
    }

    /// Even numbers are ingresses.
    pub fn service(&mut self, number: usize) -> &mut Service {
        match number {
            0 => &mut self.stack.ingress,
            1 => &mut self.stack.dispatcher,
            _ => &mut self.second[number - 2],
        }
    }

    pub fn ingresses(&self) -> [String; 2] {
        [&self.stack.ingress, &self.second[0]].map(|service| service.url.clone())
    }

    pub fn clients(&self) -> [Client; 2] {
        [&self.stack.dispatcher, &self.second[1]].map(|service| Client::new(&service.url, &self.stack.api_key).unwrap())
    }

    pub fn redis(&mut self) -> &mut RedisGroup {
        &mut self.stack.site.redis
    }

    /// `skew` is an offset for libfaketime, such as `+1h`.
    pub async fn restart(&mut self, number: usize, signal: Signal, skew: Option<&str>) {
        let Service { process, url } = self.service(number);
        process.signal(signal);
        process.exit().await;
        let address = url.trim_start_matches("http://").to_owned();
        let (flag, mut command) = match number % 2 {
            0 => ("http", self.stack.site.command(&["ingress", "--http", &address])),
            _ => (
                "grpc",
                self.stack.site.command(&["dispatcher", "--grpc", &address, "--public-url", &self.stack.ingress.url]),
            ),
        };
        command.args(&self.options).env("HOOKRUN_TICK", "50ms").env("HOOKRUN_HEARTBEAT", "250ms");
        command.env("HOOKRUN_ALLOW_OUTBOUND", "127.0.0.1").env("HOOKRUN_OUTBOUND_LEASE", "2s");
        if let Some(skew) = skew {
            let library = finish(Command::new("faketime").args(["-f", "+0", "printenv", "LD_PRELOAD"]))
                .await
                .ok()
                .trim()
                .to_owned();
            command.env("LD_PRELOAD", library).env("FAKETIME", skew).env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
        }
        let process = Process::start(&mut command);
        process.url(flag).await;
        self.service(number).process = process;
    }
}

async fn relay(listener: TcpListener, redis: String, drops_replies: Arc<AtomicBool>) {
    while let Ok((mut client, _)) = listener.accept().await {
        let (redis, drops_replies) = (redis.clone(), drops_replies.clone());
        tokio::spawn(async move {
            let mut server = TcpStream::connect(redis).await?;
            [&client, &server].iter().try_for_each(|stream| stream.set_nodelay(true))?;
            let ((mut commands, mut to_client), (mut replies, mut to_server)) = (client.split(), server.split());
            let pass_replies = async {
                let mut buffer = vec![0; 1 << 16];
                while let count @ 1.. = replies.read(&mut buffer).await? {
                    if drops_replies.load(Relaxed) {
                        tokio::time::sleep(Duration::from_millis(20)).await;
                        break;
                    }
                    to_client.write_all(&buffer[..count]).await?;
                }
                Ok(0)
            };
            tokio::select! {
                ended = tokio::io::copy(&mut commands, &mut to_server) => ended,
                ended = pass_replies => ended,
            }
        });
    }
}
