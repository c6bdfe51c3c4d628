//! `hookrun exec`, and through it the client library's executor.

use std::fs;

use futures_util::future::join_all;
use hookrun_client::{Executor, Job, Outcome, api::*};
use tokio_util::sync::CancellationToken;

use crate::support::*;

/// Prints its process id, then waits until the file `go` exists. Standard error passes through `exec`, so the line also
/// shows that `exec` knows of the command.
const WAITS: &str = "echo started $$ >&2; until [ -e go ]; do sleep 0.02; done";

fn exec(stack: &Stack, options: &[&str], script: &str) -> Process {
    Process::start(stack.command(&["exec"]).args(options).args(["--", "sh", "-c", script]))
}

async fn deliver(stack: &Stack, settings: &str, body: &str) -> Run {
    post(&stack.live("orders", settings).await, body).id("d 1; $(true)").accepted().await;
    stack.runs().await.remove(0)
}

#[tokio::test]
async fn the_command_gets_the_output_and_the_runs_facts_and_exit_0_completes() {
    let stack = Stack::start().await;
    let body = format!(r#"{{"tag":"a\u0000b","padding":"{}"}}"#, "x".repeat(3 << 20));
    let run = deliver(&stack, "maxBodySize: 4MiB\nqueue: shop", &body).await;
    let script = r#"cat > input; echo "$HOOKRUN_RUN_ID|$HOOKRUN_ATTEMPT|$HOOKRUN_TRIGGER|$HOOKRUN_DELIVERY_ID""#;
    let executor = exec(&stack, &["--queue", "shop"], script);
    assert_eq!(executor.wait_for(&run.id).await, "|1|orders|d 1; $(true)");
    stack.run_when(&run, RunState::Succeeded).await;
    assert!(fs::read_to_string(stack.site.dir.path().join("input")).unwrap() == body);
}

#[tokio::test]
async fn another_exit_status_retries_and_keeps_the_end_of_standard_error() {
    let stack = Stack::start().await;
    // The command never reads this body, which is larger than a pipe holds.
    let run = deliver(&stack, "retry: {initialBackoff: 1ms}", &format!("[{}0]", "0,".repeat(200_000))).await;
    let _executor = exec(&stack, &[], r#"[ "$HOOKRUN_ATTEMPT" = 3 ] || { echo "no luck" >&2; exit 7; }"#);
    let run = stack.run_when(&run, RunState::Succeeded).await;
    assert_eq!(
        run.failed_attempts.iter().map(|failed| &failed.error[..]).collect::<Vec<_>>(),
        ["exit status: 7\nno luck"; 2]
    );
}

#[tokio::test]
async fn an_executor_that_is_killed_mid_run_loses_nothing() {
    let stack = Stack::start().await;
    let run = deliver(&stack, "retry: {initialBackoff: 1ms}", "[1.10]").await;
    let mut doomed = exec(&stack, &["--lease", "1s"], WAITS);
    let command = doomed.wait_for("started ").await.parse().unwrap();
    doomed.signal(Signal::KILL);
    doomed.exit().await;
    until("its command to be killed", async || !is_running(command)).await;

    let next = exec(&stack, &[], "echo got $(cat)");
    assert_eq!(next.wait_for("got ").await, "[1.10]");
    assert!(stack.run_when(&run, RunState::Succeeded).await.failed_attempts[0].error.contains("lease expired"));
}

#[tokio::test]
async fn a_command_that_outlives_exec_still_reads_its_whole_input() {
    let stack = Stack::start().await;
    let larger_than_a_pipe = format!("[{}0]", "0,".repeat(200_000));
    deliver(&stack, "", &larger_than_a_pipe).await;
    // With `-m`, the reader has a process group of its own, which is not killed.
    let reader = "echo started; for _ in {1..3000}; do [ -e go ] && break; sleep 0.02; done; cat >part; mv part input";
    let mut doomed = exec(&stack, &[], &format!("exec bash -c 'set -m; ({reader}) & wait'"));
    doomed.wait_for("started").await;
    doomed.signal(Signal::KILL);
    doomed.exit().await;

    let file = |name| stack.site.dir.path().join(name);
    fs::write(file("go"), "").unwrap();
    until("the input to be read", async || file("input").exists()).await;
    assert_eq!(fs::read(file("input")).unwrap().len(), larger_than_a_pipe.len());
}

#[tokio::test]
async fn the_lease_is_extended_while_the_command_runs_and_a_cancel_kills_it() {
    let stack = Stack::start().await;
    let run = deliver(&stack, "", "{}").await;
    let executor = exec(&stack, &["--lease", "1m"], WAITS);
    let command = executor.wait_for("started ").await.parse().unwrap();
    let first_end = stack.run(&run).await.due_time;
    until("an extension", async || stack.run(&run).await.due_time != first_end).await;
    assert_eq!(stack.run(&run).await.state(), RunState::Running);

    stack.cli(&["run", "cancel", &run.id]).await.ok();
    until("the command to be killed", async || !is_running(command)).await;
}

#[tokio::test]
async fn a_few_missed_heartbeats_that_are_frequent_do_not_end_the_stream() {
    let stack = Stack::start().await;
    let (other, _) = stack.another_dispatcher(&[]).await;
    let executor = Process::start(stack.command(&["exec", "--", "true"]).env("HOOKRUN_SERVER", &other.url));
    executor.wait_for("taking runs").await;
    other.process.signal(Signal::STOP);
    // The dispatcher that goes on counts out eight heartbeats.
    let mut idle = stack.subscribe(LONG_LEASE, 0).await;
    for _ in 0..2 {
        idle.assert_idle().await;
    }
    other.process.signal(Signal::CONT);
    stack.run_when(&deliver(&stack, "", "{}").await, RunState::Succeeded).await;
    assert!(!executor.lines().concat().contains("gone quiet"));
}

#[tokio::test]
async fn no_more_commands_run_at_once_than_asked_and_sigterm_lets_them_finish() {
    let stack = Stack::start().await;
    let url = stack.live("orders", "").await;
    join_all((0..8).map(|_| post(&url, "{}").accepted())).await;
    let mut executor = exec(&stack, &["--concurrency", "3"], WAITS);
    until("three commands", async || executor.lines().iter().filter(|line| line.starts_with("started")).count() == 3)
        .await;

    executor.signal(Signal::TERM);
    executor.wait_for("finishing the runs").await;
    fs::write(stack.site.dir.path().join("go"), "").unwrap();
    assert!(executor.exit().await.success());
    assert_eq!(stack.counts("orders").await, RunCounts { succeeded: 3, queued: 5, ..Default::default() });
}

#[tokio::test]
async fn a_command_that_outlasts_the_grace_time_is_killed_and_spends_no_attempt() {
    let stack = Stack::start().await;
    deliver(&stack, "", "{}").await;
    let mut executor = exec(&stack, &["--grace", "50ms", "--lease", "1h"], WAITS);
    let command = executor.wait_for("started ").await.parse().unwrap();
    executor.signal(Signal::TERM);
    assert!(executor.exit().await.success());
    let lease = stack.subscribe(LONG_LEASE, 1).await.lease().await;
    assert_eq!((lease.run().attempt, lease.run().failed_attempts.len()), (1, 0));
    until("the command to be killed", async || !is_running(command)).await;
}

#[tokio::test]
async fn a_command_that_cannot_start_or_a_bad_key_stops_exec_and_harms_no_run() {
    let stack = Stack::start().await;
    let run = deliver(&stack, "", "{}").await;
    stack.cli(&["exec", "--", "no-such-program"]).await.assert_fails_with("cannot run no-such-program");
    finish(stack.command(&["exec", "--", "true"]).env("HOOKRUN_API_KEY", "hrk_x")).await.assert_fails_with("not known");

    let script = stack.site.dir.path().join("script");
    let make_script = format!("echo '#!/no/such/interpreter' > {0}; chmod +x {0}", script.display());
    assert!(std::process::Command::new("sh").args(["-c", &make_script]).status().unwrap().success());
    stack.cli(&["exec", "--", "./script"]).await.assert_fails_with("cannot run ./script");
    let run = stack.run(&run).await;
    assert_eq!((run.state(), run.attempt), (RunState::Queued, 0));
}

#[tokio::test]
async fn a_handler_that_panics_or_returns_too_much_fails_only_its_own_run() {
    let stack = Stack::start().await;
    let url = stack.live("orders", "retry: {maxAttempts: 1}").await;
    for body in ["0", "100", "100000", "5000000"] {
        post(&url, body).accepted().await;
    }
    let handler = async |job: Job| {
        let size: std::num::NonZeroUsize = text(&job.output).parse().expect("this panic is the test");
        Outcome::complete_with(vec![b'x'; size.get()])
    };
    let stop = CancellationToken::new();
    let settled = async {
        let expected = RunCounts { succeeded: 1, failed: 3, ..Default::default() };
        until("all to settle", async || stack.counts("orders").await == expected).await;
        stop.cancel();
    };
    tokio::join!(Executor::new(stack.client.clone()).concurrency(4).run(handler, stop.cancelled()), settled).0.unwrap();
    let errors: Vec<_> =
        stack.runs().await.into_iter().flat_map(|run| run.failed_attempts).map(|failed| failed.error).collect();
    assert!(errors[0].contains("1 MiB") && errors[1].contains("16KiB") && errors[2].contains("panicked"), "{errors:?}");
}

#[tokio::test]
async fn a_second_signal_kills_the_commands_and_still_releases_their_runs() {
    let stack = Stack::start().await;
    let run = deliver(&stack, "", "{}").await;
    let mut executor = exec(&stack, &["--grace", "1h", "--lease", "1h"], WAITS);
    executor.wait_for("started ").await;
    executor.signal(Signal::INT);
    executor.wait_for("finishing the runs").await;
    executor.signal(Signal::INT);
    executor.exit().await;
    let run = stack.run(&run).await;
    assert_eq!((run.state(), run.attempt), (RunState::Queued, 0));
}
