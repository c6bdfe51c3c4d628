//! Kills the mover at every step, while triggers go through their whole lives.

use std::sync::Arc;

use hookrun_client::Client;
use tokio::sync::Notify;

use super::{
    MAXMEMORY, archived_bytes,
    gate::{Gate, Side},
    ledger::Ledger,
    small_stack,
};
use crate::support::{s3::*, *};

/// Beside the scripts. Without one of these, the test has not shown what it is for.
const REQUESTS: [&str; 9] = [
    "PUT events",
    "PUT runs",
    "PUT ids",
    "PUT moves",
    "GET events",
    "GET runs",
    "GET ids",
    "POST delete",
    "forget garbage",
];
const MAX_LIFETIMES: usize = 5;
/// Brings forward what would take minutes or a day: the end of the dead mover's lease, the removal of packs that were
/// replaced or never recorded, and the rewriting of those with dead events. A pack that is removed wrongly then shows.
const LET_TIME_PASS: &str = "for partition = 0, 2 do
    local prefix = 'hookrun:{' .. partition .. '}:'
    redis.call('HDEL', prefix .. 'mover', 'until')
    for _, key in ipairs({ prefix .. 'garbage', prefix .. 'tidies' }) do
      redis.call('ZUNIONSTORE', key, 1, key, 'WEIGHTS', 0)
    end
  end";

struct Trial {
    stack: Stack<RedisGroup>,
    s3: S3Server,
    gate: Arc<Gate>,
    /// Has the dispatcher killed wherever it is.
    restart: Notify,
}

impl Trial {
    async fn keep_a_dispatcher_running(&self) {
        let address = self.stack.dispatcher.url.trim_start_matches("http://");
        loop {
            let start = |redis: String, s3: String| {
                let line = ["dispatcher", "--grpc", address, "--public-url", &self.stack.ingress.url, "--log", "info"];
                let mut command = self.stack.site.command(&line);
                command.env("HOOKRUN_REDIS_URL", format!("redis://{redis}")).envs(s3_variables(&s3));
                Process::start(command.env("HOOKRUN_ARCHIVE_AFTER", "0s"))
            };
            self.gate.live_one_life(start, self.restart.notified()).await;
            self.stack.site.redis.nodes[0].ask::<()>(&["EVAL", LET_TIME_PASS, "0"]).await;
        }
    }

    /// However many kills come first.
    async fn until(&self, what: &str, condition: impl AsyncFn() -> bool) {
        while let kills = self.gate.kills().len()
            && !condition().await
        {
            until(what, async || self.gate.kills().len() > kills || condition().await).await;
        }
    }

    async fn until_passed(&self, step: &str, times_before: usize) {
        self.until(step, async || self.gate.passed(step) > times_before).await;
    }

    /// A command that finds no dispatcher, or loses it, is given again.
    async fn command(&self, line: &str) -> Finished {
        eventually(line, async || Some(self.stack.line(line).await).filter(|it| it.0.status.success())).await
    }

    async fn live_a_lifetime(&self, number: usize) -> Ledger {
        self.until_passed("PUT moves", 0).await;
        let ledger = Ledger::new(&self.stack.client, &number.to_string()).await;
        let [shelved, tidied] = ["record_shelf", "replace_segment"].map(|step| self.gate.passed(step));
        // Small moves first, whose packs are written again and merged.
        for _ in 0..6 {
            let before = archived_bytes(&ledger.status().await);
            ledger.send(1).await;
            self.until("a move", async || archived_bytes(&ledger.status().await) > before).await;
        }
        ledger.send(MAXMEMORY).await;
        self.until_passed("record_shelf", shelved).await;

        // The failed runs outlast their neighbours, so their packs are written again around them.
        ledger.execute(|id| id.is_multiple_of(7)).await;
        self.command("run discard --state succeeded").await;
        self.restart.notify_one();
        self.until_passed("replace_segment", tidied).await;
        self.restart.notify_one();
        while ledger.runs_left().await.1 > 0 {
            self.command("run retry --state failed").await;
        }
        ledger.drain().await;

        for (name, _) in &ledger.triggers {
            let is_gone = async || {
                text(&self.stack.line(&format!("trigger delete {name}")).await.0.stderr).contains("no trigger")
            };
            until("a deletion", is_gone).await;
        }
        self.restart.notify_one();
        let is_of_trigger = |name: &String| name.contains("/events-") || name.contains("/runs-");
        self.until("their packs to go", async || !self.s3.objects().await.iter().any(is_of_trigger)).await;
        ledger
    }

    fn steps_left(&self) -> Vec<&str> {
        let (steps, kills) = (self.gate.scripts.keys().map(String::as_str).chain(REQUESTS), self.gate.kills());
        steps.filter(|step| !kills.contains(&(step.to_string(), Side::After))).collect()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mover_that_is_killed_at_every_step_loses_no_payload_and_leaves_no_pack() {
    let s3 = S3Server::start().await;
    let mut stack = Box::pin(small_stack(s3.variables())).await;
    stack.dispatcher.process.signal(Signal::KILL);
    stack.dispatcher.url = format!("http://127.0.0.1:{}", spare_port());
    stack.client = Client::new(&stack.dispatcher.url, &stack.api_key).unwrap();
    let gate = Gate::new(format!("127.0.0.1:{}", stack.site.redis.nodes[0].port), s3.address());
    let trial = Trial { stack, s3, gate, restart: Notify::new() };
    let lifetimes = async {
        for number in (0..MAX_LIFETIMES).take_while(|_| !trial.steps_left().is_empty()) {
            let ledger = Box::pin(trial.live_a_lifetime(number)).await;
            println!("The mover has been killed {} times: {ledger}", trial.gate.kills().len());
        }
    };
    tokio::select! { () = lifetimes => {}, () = Box::pin(trial.keep_a_dispatcher_running()) => unreachable!() }
    assert_eq!(trial.steps_left(), [""; 0], "these steps never came");
    let steps = trial.gate.kills().into_iter().filter(|(_, side)| *side == Side::After).map(|(step, _)| step);
    println!("It was killed before and after each of: {}", Vec::from_iter(steps).join(", "));
}
