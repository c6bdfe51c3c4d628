//! A search on the server: its progress, and the runs of which it cannot tell.

use anyhow::{Result, ensure};
use hookrun_client::{
    Client, Error,
    api::{MatchedRun, SearchRunsRequest, SearchRunsResponse, UndecidedRun},
};
use hookrun_core::search::note_undecided;
use indicatif::ProgressBar;
use tonic::Streaming;

use crate::{
    connection::reply,
    print::{self, counted, printable},
};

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
        self.undecided.where_has_answered = response.where_has_answered;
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
    pub mixed_groups: u64,
    pub where_has_answered: bool,
    /// One for each of the first few causes.
    pub examples: Vec<UndecidedRun>,
}

impl Undecided {
    pub fn add(&mut self, runs: impl IntoIterator<Item = UndecidedRun>) {
        for run in runs {
            let counts = [&mut self.unreadable, &mut self.where_errors, &mut self.mixed_groups];
            note_undecided(run, counts, &mut self.examples);
        }
    }

    /// Payloads differ, so an expression that does not fit some is only a warning. One that fits none is an error, and so is
    /// a run that cannot be read.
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
        if self.mixed_groups > 0 {
            eprintln!(
                "warning: left out {} in which only some events match",
                counted(self.mixed_groups as usize, "group")
            );
        }
        ensure!(self.where_errors == 0 || self.where_has_answered, "--where ends in an error on every run");
        ensure!(self.unreadable == 0, "left out {} that cannot be read", counted(self.unreadable as usize, "run"));
        Ok(())
    }
}
