//! A production-like installation: a Redis, and the two services as processes of their own.

use std::{path::PathBuf, time::Duration};

use hookrun_client::{Client, Executor, Outcome, api::*};
use hookrun_local_redis::LocalRedis;
use hookrun_store::SecretKeys;
use tempfile::TempDir;
use tokio::process::Command;

use super::{Finished, LONG_LEASE, Process, Subscriber, eventually, finish, hookrun, text};

pub const ANY_PORT: &str = "127.0.0.1:0";

pub trait Redis {
    /// The `HOOKRUN_*` settings that lead to it.
    fn variables(&self) -> Vec<(&'static str, String)>;
}

impl Redis for LocalRedis {
    fn variables(&self) -> Vec<(&'static str, String)> {
        vec![("HOOKRUN_REDIS_URL", self.url())]
    }
}

/// A Redis that `hookrun init` may not have seen yet.
pub struct Site<R = LocalRedis> {
    pub redis: R,
    pub secret_key: String,
    pub dir: TempDir,
    /// For every server command.
    pub variables: Vec<(&'static str, String)>,
}

impl Site {
    pub async fn new(redis_arguments: &[&str]) -> Self {
        let dir = TempDir::new().unwrap();
        let redis = LocalRedis::start(&dir.path().join("redis"), redis_arguments).await.unwrap();
        Self { redis, secret_key: SecretKeys::random_hex(), dir, variables: Vec::new() }
    }

    pub async fn ask<T: redis::FromRedisValue>(&self, command: &[&str]) -> T {
        super::ask(&self.redis.url(), command).await.unwrap()
    }

    pub fn signal_redis(&self, signal: super::Signal) {
        rustix::process::kill_process(self.redis.pid().unwrap(), signal).unwrap();
    }
}

impl<R: Redis> Site<R> {
    pub fn on(redis: R) -> Self {
        Self { redis, secret_key: SecretKeys::random_hex(), dir: TempDir::new().unwrap(), variables: Vec::new() }
    }

    /// In a folder. `after` is its `--archive-after`.
    pub fn with_archive(mut self, after: &str) -> Self {
        let url = format!("file://{}", self.archive().display());
        self.variables.extend([("HOOKRUN_ARCHIVE_URL", url), ("HOOKRUN_ARCHIVE_AFTER", after.into())]);
        self
    }

    pub fn archive(&self) -> PathBuf {
        self.dir.path().join("archive")
    }

    /// A server command.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = hookrun(self.dir.path(), arguments);
        command.envs(self.redis.variables()).envs(self.variables.clone()).env("HOOKRUN_SECRET_KEY", &self.secret_key);
        command.env("HOOKRUN_TICK", "10ms").env("HOOKRUN_HEARTBEAT", "50ms").env("HOOKRUN_LOG", "trace");
        command
    }

    pub async fn start_ingress(&self, options: &[&str]) -> Service {
        let process = Process::start(self.command(&["ingress"]).env("HOOKRUN_HTTP", ANY_PORT).args(options));
        Service { url: process.url("http").await, process }
    }

    pub async fn start_dispatcher(&self, public_url: &str, options: &[&str]) -> Service {
        let mut command = self.command(&["dispatcher", "--public-url", public_url]);
        let process = Process::start(command.env("HOOKRUN_GRPC", ANY_PORT).args(options));
        Service { url: process.url("grpc").await, process }
    }
}

pub struct Service {
    pub process: Process,
    pub url: String,
}

impl Service {
    /// A trigger's URL, on this replica.
    pub fn rebase(&self, url: &str) -> String {
        format!("{}{}", self.url, reqwest::Url::parse(url).unwrap().path())
    }
}

pub struct Stack<R = LocalRedis> {
    pub client: Client,
    pub api_key: String,
    pub ingress: Service,
    pub dispatcher: Service,
    pub site: Site<R>,
}

impl Stack {
    pub async fn start() -> Self {
        Self::on(Site::new(&[]).await, &[]).await
    }
}

impl<R: Redis> Stack<R> {
    /// `options` go to both services.
    pub async fn on(site: Site<R>, options: &[&str]) -> Self {
        let api_key = finish(&mut site.command(&["init", "--partitions", "3"])).await.ok().trim_end().to_owned();
        let ingress = site.start_ingress(options).await;
        let dispatcher = site.start_dispatcher(&ingress.url, options).await;
        Self { client: Client::new(&dispatcher.url, &api_key).unwrap(), api_key, ingress, dispatcher, site }
    }

    pub async fn another_dispatcher(&self, options: &[&str]) -> (Service, Client) {
        let dispatcher = self.site.start_dispatcher(&self.ingress.url, options).await;
        let client = Client::new(&dispatcher.url, &self.api_key).unwrap();
        (dispatcher, client)
    }

    /// A client command.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = hookrun(self.site.dir.path(), arguments);
        command.env("HOOKRUN_SERVER", &self.dispatcher.url).env("HOOKRUN_API_KEY", &self.api_key);
        command
    }

    pub async fn cli(&self, arguments: &[&str]) -> Finished {
        finish(&mut self.command(arguments)).await
    }

    /// Creates or replaces a trigger from the lines of a trigger file.
    pub async fn apply(&self, name: &str, settings: &str) -> Trigger {
        super::apply_as(&self.client, &trigger_name(name), settings).await.unwrap()
    }

    /// The URL of a live trigger with these settings.
    pub async fn live(&self, name: &str, settings: &str) -> String {
        self.apply(name, &format!("state: live\n{settings}")).await.url
    }

    pub async fn trigger(&self, name: &str) -> Trigger {
        self.client.triggers().get_trigger(GetTriggerRequest { name: trigger_name(name) }).await.unwrap().into_inner()
    }

    pub async fn counts(&self, name: &str) -> RunCounts {
        self.trigger(name).await.runs.unwrap()
    }

    /// Every run, newest first.
    pub async fn runs(&self) -> Vec<Run> {
        self.list(RunFilter::default(), 200).await
    }

    pub async fn list(&self, filter: RunFilter, page_size: i32) -> Vec<Run> {
        let parent = "namespaces/default".into();
        let (mut request, mut runs) =
            (ListRunsRequest { parent, page_size, filter: Some(filter), ..Default::default() }, Vec::new());
        loop {
            let page = self.client.runs().list_runs(request.clone()).await.unwrap().into_inner();
            assert!(page.runs.len() <= page_size as usize);
            runs.extend(page.runs);
            if page.next_page_token.is_empty() {
                return runs;
            }
            request.page_token = page.next_page_token;
        }
    }

    pub async fn run(&self, run: &Run) -> Run {
        self.client.runs().get_run(GetRunRequest { name: run.name.clone() }).await.unwrap().into_inner()
    }

    pub async fn run_when(&self, run: &Run, state: RunState) -> Run {
        eventually(state.as_str_name(), async || Some(self.run(run).await).filter(|run| run.state() == state)).await
    }

    pub async fn activity(&self, name: &str) -> TriggerActivity {
        let request = GetTriggerActivityRequest { name: trigger_name(name) };
        self.client.triggers().get_trigger_activity(request).await.unwrap().into_inner()
    }

    /// Every run's output, oldest first.
    pub async fn outputs(&self) -> Vec<String> {
        let mut outputs = Vec::new();
        for run in self.runs().await.iter().rev() {
            outputs.push(text(&self.client.read_run(&run.name, RunPart::Output).await.unwrap()).into());
        }
        outputs
    }

    /// Completes every run of the queue `default` for as long as it is polled.
    pub async fn drain(&self) {
        let executor = Executor::new(self.client.clone()).concurrency(256).lease_duration(LONG_LEASE);
        executor.run(async |_| Outcome::complete(), std::future::pending()).await.unwrap();
    }

    /// To the queue `default`.
    pub async fn subscribe(&self, term: Duration, credit: u32) -> Subscriber {
        Subscriber::open(&self.client, "", term, credit).await
    }
}

/// Two of each service, on one Redis.
pub struct Pair {
    pub stack: Stack,
    pub clients: [Client; 2],
    pub second_ingress: Service,
    pub second_dispatcher: Service,
}

impl Pair {
    pub async fn start() -> Self {
        let stack = Stack::start().await;
        let (second_ingress, (second_dispatcher, client)) =
            tokio::join!(stack.site.start_ingress(&[]), stack.another_dispatcher(&[]));
        Self { clients: [stack.client.clone(), client], stack, second_ingress, second_dispatcher }
    }

    /// The URL of a live trigger on each ingress.
    pub async fn live(&self, name: &str, settings: &str) -> [String; 2] {
        let url = self.stack.live(name, settings).await;
        [self.second_ingress.rebase(&url), url]
    }
}

pub fn trigger_name(name: &str) -> String {
    format!("namespaces/default/triggers/{name}")
}
