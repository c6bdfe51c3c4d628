//! A search on the server: its progress, and the runs of which it cannot tell.

use anyhow::{Result, ensure};
use hookrun_client::{
    Client, Error,
    api::{MatchedRun, SearchRunsRequest, SearchRunsResponse, UndecidedRun},
};
use indicatif::ProgressBar;
use tonic::Streaming;

use crate::{
    connection::reply,
    print::{self, counted, printable},
};

const MAX_EXAMPLES: usize = 20;

pub struct Searching {
    responses: Streaming<SearchRunsResponse>,
    bar: ProgressBar,
    found: usize,
    undecided: Undecided,
}

impl Searching {
    pub async fn start(client: &Client, request: SearchRunsRequest) -> Result<Self> {
        let responses = reply(client.runs().search_runs(request).await)?;
        Ok(Self { responses, bar: progress(), found: 0, undecided: Undecided::default() })
    }

    /// The next matches, which may be none.
    pub async fn next(&mut self) -> Result<Option<Vec<MatchedRun>>> {
        let Some(response) = self.responses.message().await.map_err(Error::from)? else { return Ok(None) };
        self.found += response.runs.len();
        self.bar.set_message(format!(", {} found", self.found));
        self.bar.set_position(response.searched_count);
        self.undecided.add(response.undecided);
        Ok(Some(response.runs))
    }

    /// For printing, with the progress out of the way.
    pub fn aside<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bar.suspend(print)
    }

    pub fn finish(self) -> Undecided {
        self.undecided
    }
}

pub fn progress() -> ProgressBar {
    print::progress(None, "{spinner} {human_pos} runs searched{msg}")
}

#[derive(Default)]
pub struct Undecided {
    pub unreadable: u64,
    pub where_errors: u64,
    /// One for each cause.
    pub examples: Vec<UndecidedRun>,
}

impl Undecided {
    pub fn add(&mut self, runs: impl IntoIterator<Item = UndecidedRun>) {
        for run in runs {
            *if run.unreadable { &mut self.unreadable } else { &mut self.where_errors } += 1;
            let alike = || self.examples.iter().filter(|known| known.unreadable == run.unreadable);
            if alike().count() < MAX_EXAMPLES && alike().all(|known| known.message != run.message) {
                self.examples.push(run);
            }
        }
    }

    /// Payloads differ, so an expression that does not fit some is only a warning. A run that cannot be read is an error.
    pub fn report(&self) -> Result<()> {
        for run in &self.examples {
            eprintln!("warning: {}: {}", run.run_id, printable(&run.message));
        }
        if self.where_errors > 0 {
            eprintln!(
                "warning: left out {} on which --where ends in an error",
                counted(self.where_errors as usize, "run")
            );
        }
        ensure!(self.unreadable == 0, "left out {} that cannot be read", counted(self.unreadable as usize, "run"));
        Ok(())
    }
}
