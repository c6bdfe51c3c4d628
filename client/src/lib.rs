//! A client for Hookrun's gRPC API, and a loop that executes runs.
//!
//! ```no_run
//! use hookrun_client::{Client, Executor, Job, Outcome};
//!
//! # async fn example() -> Result<(), hookrun_client::Error> {
//! let client = Client::new("http://127.0.0.1:50051", "hrk_…")?;
//! let handler = |job: Job| async move {
//!     println!("{}: {}", job.run.id, String::from_utf8_lossy(&job.output));
//!     Outcome::complete()
//! };
//! let ctrl_c = async { tokio::signal::ctrl_c().await.unwrap() };
//! Executor::new(client).concurrency(8).run(handler, ctrl_c).await
//! # }
//! ```

mod client;
mod error;
mod executor;
mod watch;

/// The API's messages and service stubs.
pub use hookrun_proto::v1 as api;

pub use self::{
    client::{ApiKey, Client, Connection},
    error::Error,
    executor::{Executor, Job, Outcome},
    watch::Watch,
};
