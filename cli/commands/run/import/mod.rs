//! `run import`: test runs from the lines of an export.

mod lines;

use std::{collections::HashSet, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use futures_util::{StreamExt, TryStreamExt, stream};
use hookrun_client::{
    Client,
    api::{ImportResult, ImportRunsRequest, ImportedRequest},
};
use hookrun_core::units::MIB;
use prost::Message;
use serde_json::json;

use self::lines::{Export, Numbered};
use crate::{
    connection::{Connection, reply},
    input,
    print::{self, Format, counted, if_set, printable},
};

const REQUESTS_PER_CALL: usize = 500;
/// Of a call, unless one request alone is larger; and of each piece of such a request's body.
const FULL_BYTES: usize = MIB;
const CHECKS_AT_ONCE: usize = 4;
const MAX_SHOWN_PROBLEMS: usize = 100;

#[derive(Args)]
pub struct Import {
    /// The trigger that gets the test runs
    trigger: String,
    /// What `run export` or `listen --json` printed, or - for standard input
    #[arg(short, long, required_unless_present = "source")]
    file: Option<PathBuf>,
    /// The same as --file
    #[arg(conflicts_with = "file", value_name = "FILE")]
    source: Option<PathBuf>,
    /// Check every line, say what it would start, and do nothing
    #[arg(long)]
    dry_run: bool,
    /// Import the good lines even if some are bad. The command still fails
    #[arg(long)]
    skip_bad: bool,
    /// Leave out the requests that begin before this line, to go on with an import that stopped
    #[arg(long, default_value = "1", value_name = "N")]
    from_line: usize,
}

struct Importer<'a> {
    client: &'a Client,
    name: String,
    format: Format,
}

/// What some requests start.
#[derive(Default)]
struct Totals {
    requests: usize,
    queued: usize,
    filtered: usize,
    failed: usize,
}

impl Import {
    pub async fn run(self, client: &Client, connection: &Connection, format: Format) -> Result<()> {
        let importer = Importer { client, name: connection.trigger(&self.trigger)?, format };
        let path = self.file.or(self.source).unwrap_or_default();
        let export =
            Export::read(&input::read_text(&path)?).with_context(|| format!("cannot import {}", path.display()))?;
        if let lacking @ 1.. = export.lacking_events() {
            let advice = "export without --state, or add the lines of `run export --state grouped`";
            tracing::warn!("the file lacks {} of its batches or debounces: {advice}", counted(lacking, "event"));
        }
        let Export { mut requests, mut problems, .. } = export;
        requests.retain(|(line, _)| *line >= self.from_line);
        problems.retain(|(line, _)| *line >= self.from_line);

        // Every line is checked before any is stored, so that a file can be mended and imported again.
        let mut totals = Totals::default();
        let checks = stream::iter(calls(&requests)).map(|some| importer.call(some, true)).buffered(CHECKS_AT_ONCE);
        let checked = requests.iter().map(|(line, _)| *line).zip(checks.try_concat().await?);
        let (good, bad): (Vec<_>, Vec<_>) = checked.partition(|(_, result)| result.reason.is_empty());
        problems.extend(bad.into_iter().map(|(line, result)| (line, result.message)));
        problems.sort();
        importer.report_problems(&problems)?;
        let bad_lines = counted(problems.len(), "bad line");
        if self.dry_run {
            good.iter().try_for_each(|(line, result)| importer.report(*line, result, &mut totals))?;
            importer.summarise(&totals, "would start")?;
        } else {
            ensure!(
                problems.is_empty() || self.skip_bad,
                "{bad_lines}, so nothing is imported; --skip-bad imports the others"
            );
            let good: HashSet<_> = good.into_iter().map(|(line, _)| line).collect();
            requests.retain(|(line, _)| good.contains(line));
            let stored = importer.store(&requests, &mut totals).await;
            importer.summarise(&totals, "started")?;
            stored?;
        }
        ensure!(problems.is_empty(), "left out {bad_lines}");
        Ok(())
    }
}

impl Importer<'_> {
    /// Stops after the first call in which any is refused.
    async fn store(&self, requests: &[Numbered], totals: &mut Totals) -> Result<()> {
        let (bar, calls) =
            (print::progress(Some(requests.len() as u64), "{wide_bar} {human_pos}/{human_len}"), calls(requests));
        for (number, some) in calls.iter().enumerate() {
            let rest = calls.get(number + 1).map_or(String::new(), |next| {
                format!(". Later lines were not tried; --from-line {} goes on with them", next[0].0)
            });
            let results = self.call(some, false).await.with_context(|| {
                format!(
                    "lines {} to {} got no answer, so some may be imported{rest}",
                    some[0].0,
                    some[some.len() - 1].0
                )
            })?;
            let mut refused = Vec::new();
            for ((line, _), result) in some.iter().zip(results) {
                match result.reason.is_empty() {
                    true => bar.suspend(|| self.report(*line, &result, totals))?,
                    false => refused.push((*line, result.message)),
                }
            }
            if !refused.is_empty() {
                bar.suspend(|| refused.chunks(MAX_SHOWN_PROBLEMS).try_for_each(|some| self.report_problems(some)))?;
                bail!("{} could not be stored{rest}", counted(refused.len(), "line"));
            }
            bar.inc(some.len() as u64);
        }
        Ok(())
    }

    async fn call(&self, some: &[Numbered], validate_only: bool) -> Result<Vec<ImportResult>> {
        let mut messages = vec![ImportRunsRequest { name: self.name.clone(), validate_only, ..Default::default() }];
        for (_, request) in some {
            let mut rest = request.body.clone();
            let start = ImportedRequest { body: rest.split_to(rest.len().min(FULL_BYTES)), ..request.clone() };
            messages[0].requests.push(start);
            // Such a request is alone in its call.
            while !rest.is_empty() {
                let more_body = rest.split_to(rest.len().min(FULL_BYTES));
                messages.push(ImportRunsRequest { more_body, ..Default::default() });
            }
        }
        Ok(reply(self.client.runs().import_runs(stream::iter(messages)).await)?.results)
    }

    fn report(&self, line: usize, result: &ImportResult, totals: &mut Totals) -> Result<()> {
        let ImportResult { run_id, queued_count, filtered_count, failed_count, .. } = result;
        totals.requests += 1;
        totals.queued += *queued_count as usize;
        totals.filtered += *filtered_count as usize;
        totals.failed += *failed_count as usize;
        if self.format.json {
            print::line(
                json!({"line": line, "id": if_set(run_id), "queued": queued_count, "filtered": filtered_count, "failed": failed_count, "error": null}),
            )?;
        }
        Ok(())
    }

    fn report_problems(&self, problems: &[(usize, String)]) -> Result<()> {
        for (line, problem) in problems.iter().take(MAX_SHOWN_PROBLEMS) {
            eprintln!("error: line {line}: {}", printable(problem));
        }
        if self.format.json {
            problems
                .iter()
                .try_for_each(|(line, problem)| print::line(json!({"line": line, "id": null, "error": problem})))?;
        } else if problems.len() > MAX_SHOWN_PROBLEMS {
            eprintln!("error: and {} more; --json lists them all", problems.len() - MAX_SHOWN_PROBLEMS);
        }
        Ok(())
    }

    fn summarise(&self, &Totals { requests, queued, filtered, failed }: &Totals, verb: &str) -> Result<()> {
        if self.format.json {
            return Ok(());
        }
        let others = [(filtered, "filtered out"), (failed, "failed in an expression")];
        let others = others.iter().filter(|(count, _)| *count > 0).map(|(count, fate)| format!(", {count} {fate}"));
        let (requests, runs) = (counted(requests, "request"), counted(queued + filtered + failed, "test run"));
        Ok(print::line(format!("{requests} {verb} {runs}: {queued} queued{}.", others.collect::<String>()))?)
    }
}

/// Cuts them into what one call takes.
fn calls(mut requests: &[Numbered]) -> Vec<&[Numbered]> {
    let mut calls = Vec::new();
    while !requests.is_empty() {
        let mut bytes = 0;
        let fitting = requests.iter().take(REQUESTS_PER_CALL).take_while(|(_, request)| {
            bytes += request.encoded_len();
            bytes <= FULL_BYTES
        });
        let some;
        (some, requests) = requests.split_at(fitting.count().max(1));
        calls.push(some);
    }
    calls
}
