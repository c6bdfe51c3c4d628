//! `run export`: runs with their outputs and bodies, one JSON object a line.

use std::io;

use anyhow::Result;
use bytes::Bytes;
use data_encoding::BASE64;
use hookrun_client::{
    Client, Error,
    api::{GetRunRequest, MatchedRun, Run, RunPart, SearchRunsRequest, UndecidedRun},
};
use hookrun_core::{names::run_name, units::MIB};
use hookrun_service::Pace;
use prost_types::Timestamp;
use serde::Serialize;
use tonic::Code;

use super::{
    search::{Searching, Undecided},
    selection::Selection,
    view::{self, View},
};
use crate::{
    connection::{Connection, reply},
    print::{self, Format, counted},
};

/// All of a line but its output.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    #[serde(flatten)]
    run: View<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body_base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_error: Option<&'a str>,
}

struct Export<'a> {
    client: &'a Client,
    /// Lines that have yet to be printed.
    lines: Vec<u8>,
    written: usize,
    gone: usize,
    unreadable: Vec<UndecidedRun>,
    last_split: Option<(String, String, Option<Timestamp>)>,
}

pub async fn export(client: &Client, connection: &Connection, format: Format, selection: Selection) -> Result<()> {
    if selection.dry_run {
        return selection.print_dry_run(client, connection, format, None, |_| true).await;
    }
    let mut export =
        Export { client, lines: Vec::new(), written: 0, gone: 0, unreadable: Vec::new(), last_split: None };
    let mut undecided = match &selection.id {
        Some(id) => {
            let run = reply(client.runs().get_run(GetRunRequest { name: run_name(connection.namespace(), id) }).await)?;
            export.add(MatchedRun { run: Some(run), ..Default::default() }).await?;
            export.print()?;
            Undecided::default()
        }
        None => {
            let request = SearchRunsRequest { with_contents: true, ..selection.request(connection) };
            export.add_all(Searching::start(client, request).await?, Pace::new(selection.rate)).await?
        }
    };
    let note = match export.gone {
        0 => String::new(),
        gone => format!(" {} had been removed meanwhile.", counted(gone, "run")),
    };
    eprintln!("{} exported.{note}", counted(export.written, "run"));
    undecided.add(export.unreadable);
    undecided.report()
}

impl Export<'_> {
    async fn add_all(&mut self, mut searching: Searching, mut pace: Pace) -> Result<Undecided> {
        while let Some(found) = searching.next().await? {
            let mut found = found.into_iter();
            while let count @ 1.. = found.len().min(pace.step_size(usize::MAX)) {
                pace.admit(count).await;
                for matched in found.by_ref().take(count) {
                    self.add(matched).await?;
                    if self.lines.len() >= MIB {
                        searching.aside(|| self.print())?;
                    }
                }
                searching.aside(|| self.print())?;
            }
        }
        Ok(searching.finish())
    }

    async fn add(&mut self, mut matched: MatchedRun) -> Result<()> {
        let run = matched.run.take().unwrap_or_default();
        let (body, output) = match self.contents(&run, matched).await {
            Err(Error::Call(status)) if status.code() == Code::NotFound => {
                self.gone += 1;
                return Ok(());
            }
            Err(Error::Call(status)) if status.code() == Code::DataLoss => {
                self.unreadable.push(UndecidedRun {
                    run_id: run.id,
                    unreadable: true,
                    message: status.message().into(),
                    ..Default::default()
                });
                return Ok(());
            }
            contents => contents?,
        };
        let text = body.as_deref().and_then(|body| str::from_utf8(body).ok());
        let line = Line {
            run: View::of(&run),
            body: text,
            body_base64: body.as_ref().filter(|_| text.is_none()).map(|body| BASE64.encode(body)),
            output_error: output.as_ref().err().map(String::as_str),
        };
        self.written += 1;
        Ok(print::add_line_with_json(&mut self.lines, &line, &[("output", output.as_deref().unwrap_or(b"null"))])?)
    }

    /// Fetches what the search has left out.
    async fn contents(
        &mut self,
        run: &Run,
        matched: MatchedRun,
    ) -> Result<(Option<Bytes>, Result<Bytes, String>), Error> {
        let output = match matched.output.or(matched.body.clone().filter(|_| matched.output_is_body)) {
            Some(output) => Ok(output),
            None if !matched.output_error.is_empty() => Err(matched.output_error),
            None => view::output(self.client, run).await?,
        };
        // The items of a split share one body, which would otherwise be written thousands of times.
        let split = run.item_index.map(|_| (run.trigger.clone(), run.request_id.clone(), run.create_time));
        if split.is_some() && split == self.last_split && run.replay_of.is_empty() {
            return Ok((None, output));
        }
        let body = match matched.body {
            Some(body) => body,
            None => self.client.read_run(&run.name, RunPart::Body).await?,
        };
        self.last_split = split.or(self.last_split.take());
        Ok((Some(body), output))
    }

    fn print(&mut self) -> io::Result<()> {
        print::bytes(&self.lines).map(|()| self.lines.clear())
    }
}
