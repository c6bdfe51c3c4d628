//! `run export`: runs with their outputs and bodies, one JSON object a line.

use anyhow::Result;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use hookrun_client::{
    Client, Error,
    api::{GetRunRequest, Run, RunPart},
};
use hookrun_core::names::run_name;
use tonic::Code;

use super::{selection::Selection, view};
use crate::{
    connection::Connection,
    print::{Format, counted, text_or_base64},
};

const RUNS_PER_STEP: usize = 1000;
const READS_AT_ONCE: usize = 16;

struct Exported {
    run: Run,
    output: Result<Bytes, String>,
    /// Not read yet for an item of a split.
    body: Option<Bytes>,
}

pub async fn export(client: &Client, connection: &Connection, format: Format, selection: Selection) -> Result<()> {
    let mut chosen = selection.choose(client, connection, |_| true).await?;
    if selection.dry_run {
        return chosen.print_dry_run(format, "exported");
    }
    chosen.put_oldest_first();
    let (mut pace, mut written, mut last_split) = (selection.pace(chosen.count()), 0, None);
    let step_size = pace.step_size(RUNS_PER_STEP);
    for runs in chosen.0.values().flat_map(|runs| runs.chunks(step_size)) {
        pace.admit(runs.len()).await;
        let reads = runs.iter().map(|run| read(client, run_name(connection.namespace(), &run.id)));
        let mut reads = stream::iter(reads).buffered(READS_AT_ONCE);
        while let Some(read) = reads.next().await {
            pace.bar.inc(1);
            let Some(mut exported) = unless_gone(read)? else { continue };
            // The items of a split share one body, which would otherwise be written thousands of times.
            let split = Some((exported.run.trigger.clone(), exported.run.request_id.clone(), exported.run.create_time));
            if exported.body.is_none() && (split != last_split || !exported.run.replay_of.is_empty()) {
                let Some(body) = unless_gone(client.read_run(&exported.run.name, RunPart::Body).await)? else {
                    continue;
                };
                (exported.body, last_split) = (Some(body), split);
            }
            print_line(exported)?;
            written += 1;
        }
    }
    drop(pace);
    let gone = chosen.count() - written;
    let note = if gone > 0 { format!(" {} had been removed meanwhile.", counted(gone, "run")) } else { String::new() };
    eprintln!("{} exported.{note}", counted(written, "run"));
    Ok(())
}

async fn read(client: &Client, name: String) -> Result<Exported, Error> {
    let run = client.runs().get_run(GetRunRequest { name }).await?.into_inner();
    let output = view::output(client, &run).await?;
    let body = match run.item_index {
        None => Some(client.read_run(&run.name, RunPart::Body).await?),
        Some(_) => None,
    };
    Ok(Exported { run, output, body })
}

fn unless_gone<T>(read: Result<T, Error>) -> Result<Option<T>, Error> {
    match read {
        Err(Error::Call(status)) if status.code() == Code::NotFound => Ok(None),
        read => read.map(Some),
    }
}

fn print_line(Exported { run, output, body }: Exported) -> std::io::Result<()> {
    let mut object = view::to_json(&run);
    if let Some((name, body)) = body.map(|body| text_or_base64("body", &body)) {
        object[name] = body;
    }
    view::print_with_output(object, output)
}
