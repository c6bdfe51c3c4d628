//! Calls, commands and pages, on a store of a usual size and on one ten times as large.

use std::{
    fs,
    future::pending,
    mem::take,
    ops::RangeBounds,
    time::{Duration, Instant},
};

use hookrun_client::{Executor, Job, Outcome, api::*};
use reqwest::Method;
use tonic::transport::Channel;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use super::{
    SCALES, Sheet,
    bare::Bare,
    is_wanted,
    orders::{Post, orders, send_all},
};
use crate::{
    load::BENCH_SECRET,
    receivers::{Hookrun, NginxEndpoint, fresh_redis, stop_redis},
    report::rounds,
    support::*,
};

const RUNS: usize = 2000;
const TRIGGERS: usize = 200;
const REFUSALS: usize = 500;
/// For what takes about a millisecond.
const REPEATS: u32 = 20;
const SETTINGS: &str = "retention: {count: 100000}";

#[derive(Clone, Copy, PartialEq)]
enum Interface {
    Grpc,
    Cli,
    Console,
}

struct Session<'a> {
    sheet: &'a mut Sheet,
    bare: &'a mut Bare,
    hookrun: &'a Hookrun,
    scale: usize,
    /// Of what the next rows depend on.
    size: &'static str,
    /// For I/O of the next row that is not with Redis.
    other_floor: Duration,
    health: HealthClient<Channel>,
    console: String,
}

pub async fn measure(sheet: &mut Sheet) {
    if !is_wanted("calls") {
        return;
    }
    let mut bare = Bare::start().await;
    for scale in SCALES {
        let posts = Vec::from_iter(orders(RUNS * scale, 1).iter().map(Post::json));
        let round = async || {
            let hookrun = Hookrun::start_with(SETTINGS, &[], &["--console", ANY_PORT]).await;
            let dispatcher = &hookrun.stack.dispatcher;
            let channel = Channel::from_shared(dispatcher.url.clone()).unwrap().connect().await.unwrap();
            let (health, console) = (HealthClient::new(channel), dispatcher.process.url("console").await);
            let mut session = Session {
                sheet,
                bare: &mut bare,
                hookrun: &hookrun,
                scale,
                size: "",
                other_floor: Duration::ZERO,
                health,
                console,
            };
            session.triggers().await;
            send_all(&hookrun.url, &posts, "202").await;
            session.lookups().await;
            session.readings(&posts).await;
            session.repairs().await;
            session.refusals(&posts[..REFUSALS * scale]).await;
            hookrun.stop().await;
        };
        rounds(round).await;
    }
    bare.stop().await;
}

/// The bytes that Redis has logged, and those that it has sent.
async fn traffic(site: &Site) -> [u64; 2] {
    let info: String = site.ask(&["INFO", "persistence", "stats"]).await;
    let figure = |name: &str| redis::InfoDict::new(&info).get::<u64>(name).unwrap();
    [figure("aof_current_size"), figure("total_net_output_bytes")]
}

impl Session<'_> {
    /// `call` returns the length of its answer. The floor is an empty call through the same interface, and plain commands
    /// that write as many bytes, and read as many as Redis sent or the answer has.
    async fn time(&mut self, work: &str, interface: Interface, call: impl AsyncFn() -> usize) {
        let (site, repeats) = (&self.hookrun.stack.site, if interface == Interface::Cli { 1 } else { REPEATS });
        let (earlier, before) = (traffic(site).await, traffic(site).await);
        let (began, mut answered) = (Instant::now(), 0);
        for _ in 0..repeats {
            answered = call().await as u64;
        }
        let (time, after, mut least) = (began.elapsed(), traffic(site).await, take(&mut self.other_floor));
        let own_reply = before[1] - earlier[1];
        let [written, read] = [after[0] - before[0], (after[1] - before[1]).saturating_sub(own_reply)];
        for _ in 0..repeats {
            let [written, read] = [written, read].map(|bytes| bytes / u64::from(repeats));
            least += self.empty_call(interface).await + self.bare.exchange(written, read.max(answered)).await;
        }
        let name = ["gRPC", "CLI", "console"][interface as usize];
        self.sheet.note([work, name, self.size], self.scale, time / repeats, least / repeats);
    }

    async fn empty_call(&mut self, interface: Interface) -> Duration {
        let began = Instant::now();
        if interface == Interface::Cli {
            self.hookrun.stack.line("--version").await.ok();
        }
        if interface == Interface::Console {
            assert_eq!(request(Method::GET, &format!("{}/sign-in", self.console), "").send().await.status, 401);
        } else {
            self.health.check(HealthCheckRequest::default()).await.unwrap();
        }
        began.elapsed()
    }

    /// The row's name ends at `|`. It must succeed, and so many lines of its output must have `shown`.
    async fn command(&mut self, line: &str, shown: &str, lines: impl RangeBounds<usize>) {
        let (stack, work) = (&self.hookrun.stack, format!("`{}`", line.split(" | ").next().unwrap()));
        let run = async || {
            let finished = stack.line(&line.replace(" | ", " ")).await;
            let output = finished.ok();
            let count = output.lines().filter(|line| line.contains(shown)).count();
            assert!(lines.contains(&count), "{line}: {}", &output[..output.floor_char_boundary(2000)]);
            output.len()
        };
        self.time(&work, Interface::Cli, run).await;
    }

    async fn rpc<T: prost::Message>(&mut self, work: &str, call: impl AsyncFn() -> tonic::Result<tonic::Response<T>>) {
        self.time(work, Interface::Grpc, async || call().await.unwrap().get_ref().encoded_len()).await;
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.hookrun.stack.site.dir.path().join(name), text).unwrap();
    }

    async fn triggers(&mut self) {
        let count = TRIGGERS * self.scale;
        let trigger = |n| {
            format!(
                "- {{name: shop-{n}, state: live, sender: stripe, verify: {{secret: whsec_of_shop_{n}}}, \
                 routes: {{billing: {{filter: payload.total > {n}}}, audit: {{queue: audit}}}}}}\n"
            )
        };
        self.write("shops.yaml", &String::from_iter((0..count).map(trigger)));
        self.size = "200 triggers";
        self.command("validate | -f shops.yaml", &count.to_string(), 1..).await;
        self.command("apply | -f shops.yaml", "created", count..).await;
        self.command("apply --dry-run | -f shops.yaml", "unchanged", count..).await;
        self.command("trigger export", "shop-", count..).await;
        self.command("trigger list", "shop-", count..).await;
        self.command("audit --all", "shop-", count..).await;
        self.command("key reseal", "", ..).await;
        self.command("doctor", "ok", 10..).await;
    }

    /// None of these should grow with the store.
    async fn lookups(&mut self) {
        let Stack { client, api_key, .. } = &self.hookrun.stack;
        let (parent, trigger) = (|| "namespaces/default".to_owned(), || trigger_name("bench"));
        let page = || ListRunsRequest { parent: parent(), page_size: 50, ..Default::default() };
        let run = client.runs().list_runs(page()).await.unwrap().into_inner().runs.remove(0);
        self.size = "among 2,000 runs";
        self.rpc("GetRun", async || client.runs().get_run(GetRunRequest { name: run.name.clone() }).await).await;
        self.rpc("ListRuns", async || client.runs().list_runs(page()).await).await;
        let read = async || client.read_run(&run.name, RunPart::Output).await.unwrap().len();
        self.time("ReadRun", Interface::Grpc, read).await;
        let find = || FindRequest { parent: parent(), id: run.delivery_id.clone(), ..Default::default() };
        self.rpc("Find", async || client.runs().find(find()).await).await;
        let status = || GetStatusRequest { parent: parent(), ..Default::default() };
        self.rpc("GetStatus", async || client.runs().get_status(status()).await).await;
        self.rpc("GetTrigger", async || client.triggers().get_trigger(GetTriggerRequest { name: trigger() }).await)
            .await;
        let triggers = || ListTriggersRequest { parent: parent(), page_size: 50, ..Default::default() };
        self.rpc("ListTriggers", async || client.triggers().list_triggers(triggers()).await).await;
        let trial =
            || TestTriggerRequest { name: trigger_name("shop-0"), payload: Some("{}".into()), ..Default::default() };
        self.rpc("TestTrigger", async || client.triggers().test_trigger(trial()).await).await;
        let callback = async || try_create(client, None, named("Pay")).await.map(tonic::Response::new);
        self.rpc("CreateCallback", callback).await;

        self.command("status", "default", 1..).await;
        self.command("run list", "bench", 20..).await;
        self.command(&format!("run get | {}", run.id), &run.delivery_id, 1..).await;
        self.command(&format!("run find | {}", run.delivery_id), &run.id, 1..).await;
        self.command("callback list", "Pay", REPEATS as usize..).await;

        let form = form_urlencoded::Serializer::new(String::new()).append_pair("key", api_key).finish();
        let signed_in = request(Method::POST, &format!("{}/sign-in", self.console), form).send().await;
        let (cookie, of_run) = (signed_in.header("set-cookie").split(';').next().unwrap(), format!("runs/{}", run.id));
        let pages = ["start", "triggers", "triggers/bench", "runs", "queues"].map(|path| (path, path));
        for (work, path) in pages.into_iter().chain([("runs/ID", &of_run[..])]) {
            let url = format!("{}/namespaces/default/{path}", self.console);
            let open = async || {
                let page = request(Method::GET, &url, "").header("cookie", cookie).send().await;
                assert_eq!(page.status, 200, "{url}");
                page.body.len()
            };
            self.time(&format!("`/{work}`"), Interface::Console, open).await;
        }
    }

    async fn readings(&mut self, posts: &[Post]) {
        let (stack, count) = (&self.hookrun.stack, posts.len());
        self.size = "2,000 runs";
        self.command("run list --all", "bench", count..).await;
        self.command("run list --text | order_000007", "bench", 1..=1).await;
        self.command("run list --where | payload.id=='order_000007'", "bench", 1..=1).await;
        self.command("run export | --all", "order.paid", count..).await;
        self.command("listen | bench --json --since 1h --until 0s", "order.paid", count..).await;
        let endpoint = NginxEndpoint::start().await;
        self.other_floor = send_all(&endpoint.url, posts, "204").await;
        let copy = format!("listen --to | {} bench --concurrency 64 --since 1h --until 0s", endpoint.url);
        self.command(&copy, "", ..).await;
        assert_eq!(endpoint.stop().await, 2 * count as u64);

        let (from, dir) = (&self.hookrun.redis_url, stack.site.dir.path().join("backup"));
        let backup = async || finish(stack.site.command(&["backup", "--redis-url", from]).arg(&dir)).await.ok().len();
        self.time("`backup`", Interface::Cli, backup).await;
        let into = Site { secret_key: stack.site.secret_key.clone(), ..fresh_redis(spare_port()).await };
        let began = Instant::now();
        finish(into.command(&["restore", "--log", "info"]).arg(&dir)).await.ok();
        let (time, [written, _]) = (began.elapsed(), traffic(&into).await);
        let least = self.empty_call(Interface::Cli).await + self.bare.exchange(written, 0).await;
        self.sheet.note(["`restore`", "CLI", self.size], self.scale, time, least);
        stop_redis(into).await;

        self.write("runs.jsonl", stack.line("run export --trigger bench").await.ok());
        self.hookrun.add_trigger("copy", "queue: idle").await;
        self.command("run import | copy runs.jsonl", "", ..).await;
        assert_eq!(stack.counts("copy").await.queued, count as u64);
        self.command("trigger delete | copy --force", "", ..).await;
        assert_eq!(stack.line("trigger list --search copy --json").await.ok(), "");
    }

    async fn repairs(&mut self) {
        let (stack, count) = (&self.hookrun.stack, (RUNS * self.scale) as u64);
        let counts = async || stack.counts("bench").await;
        self.hookrun
            .add_trigger("bench", &format!("{SETTINGS}\nroutes: {{default: {{}}, late: {{queue: idle}}}}"))
            .await;
        self.command("route backfill | bench late", "", ..).await;
        assert_eq!(counts().await.queued, 2 * count);
        self.command("run discard | --trigger bench --route late --state queued", "", ..).await;
        self.command("run cancel | --trigger bench --state queued", "", ..).await;
        assert_eq!(counts().await.cancelled, count);
        stack.line("run retry --trigger bench --state cancelled").await.ok();
        let fail = async |job: Job| Outcome::fail(format!("cannot ship {}", job.run.delivery_id));
        tokio::select! {
            ended = Executor::new(stack.client.clone()).concurrency(256).run(fail, pending()) => panic!("{ended:?}"),
            () = until("all to fail", async || counts().await.failed == count) => {}
        }
        until("the executor to go", async || counts().await.running == 0).await;
        self.command("run errors", "cannot ship", 1..).await;
        self.command("run replay | --trigger bench --state failed", "", ..).await;
        self.command("run retry | --trigger bench", "", ..).await;
        assert_eq!(counts().await.queued, 2 * count);
    }

    async fn refusals(&mut self, posts: &[Post]) {
        let stack = &self.hookrun.stack;
        send_all(&stack.live("wrong", "verify: {secret: another-secret}").await, posts, "401").await;
        stack.kept("wrong", posts.len() as u64).await;
        stack.line(&format!("trigger rotate-secret wrong --secret {BENCH_SECRET}")).await.ok();
        self.size = "500 refusals";
        self.command("trigger readmit | wrong", "", ..).await;
        assert_eq!(stack.counts("wrong").await.queued, posts.len() as u64);
    }
}
