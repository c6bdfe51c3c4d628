//! The `hookrun` command.

mod commands;
mod connection;
mod dev_dir;
mod executor;
mod input;
mod print;
mod server;

use std::{io, process::ExitCode, time::Duration};

use clap::{Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use self::commands::{apply, callback, dev, exec, forward, import, run, serve, status, tail, trigger};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Gives a workflow its own URL: verifies each webhook, stores it in Redis, and leases it to your executors.
#[derive(Parser)]
#[command(name = "hookrun", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// off, error, warn, info, debug or trace
    #[arg(long, global = true, env = "HOOKRUN_LOG", default_value = "info", value_name = "LEVEL", display_order = 900)]
    log: LevelFilter,
}

#[derive(Subcommand)]
enum Command {
    /// Run everything in one process, with a private, durable Redis
    Dev(dev::Dev),
    /// Prepare a Redis for production, and print the owner key
    Init(serve::Init),
    /// Serve senders over HTTP
    Ingress(serve::Ingress),
    /// Serve executors and admin calls over gRPC
    Dispatcher(serve::Dispatcher),
    /// Create or update the triggers of a file, showing the difference
    Apply(apply::Apply),
    /// Print a trigger file that behaves like a Cannectors pipeline's input
    Import(import::Import),
    /// Manage triggers
    Trigger(trigger::Triggers),
    /// Find, read and repair runs
    Run(run::Runs),
    /// Manage one-shot URLs that a run or a service waits on
    Callback(callback::Callbacks),
    /// Follow the changes of runs as they happen
    Tail(tail::Tail),
    /// Show backlogs, memory and executors
    Status(status::Status),
    /// Run a command for each run of a queue
    Exec(exec::Exec),
    /// Send each run of a queue to an HTTP endpoint
    Forward(forward::Forward),
}

#[tokio::main]
async fn main() -> ExitCode {
    tokio::spawn(return_freed_memory());
    let Cli { command, log } = Cli::parse();
    hookrun_service::logging::init(log);
    let result = match command {
        Command::Dev(command) => command.run().await,
        Command::Init(command) => command.run().await,
        Command::Ingress(command) => command.run().await,
        Command::Dispatcher(command) => command.run().await,
        Command::Apply(command) => command.run().await,
        Command::Trigger(command) => command.run().await,
        Command::Run(command) => command.run().await,
        Command::Tail(command) => command.run().await,
        Command::Status(command) => command.run().await,
        Command::Import(command) => command.run(),
        Command::Callback(command) => command.run().await,
        Command::Forward(command) => command.run().await,
        Command::Exec(command) => command.run().await,
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    // A reader such as `head` has had enough, and needs no message about it.
    if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        eprintln!("error: {error:#}");
    }
    ExitCode::FAILURE
}

/// Left alone, the allocator keeps it for seconds, in which large bodies can double the size of the process.
/// Having it returned at every free costs a tenth of the ingress's speed.
async fn return_freed_memory() {
    loop {
        tokio::time::sleep(Duration::from_millis(100)).await;
        mimalloc::collect(true);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_two_options_clash() {
        <super::Cli as clap::CommandFactory>::command().debug_assert();
    }
}
