//! The runs that a bulk command works on, and its pace.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;
use clap::Args;
use hookrun_client::{
    Client,
    api::{GetRunRequest, Run, RunState},
};
use hookrun_core::{
    keyword::Keyword,
    names::{run_name, short_name},
};
use indicatif::ProgressBar;
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::filters::Filters;
use crate::{
    connection::{Connection, reply},
    print::{self, Column, Format, counted},
};

const DRY_RUN_COLUMNS: &[Column] = &[("TRIGGER", "/trigger"), ("STATE", "/state"), ("RUNS", "/count")];
/// With a rate, work is done in this many steps a second.
const STEPS_PER_SECOND: f64 = 10.0;

#[derive(Args)]
pub struct Selection {
    /// One run, in place of filters
    #[arg(conflicts_with = "Filters")]
    pub id: Option<String>,
    /// Say which runs it would be, and do nothing
    #[arg(long)]
    pub dry_run: bool,
    /// At most this many runs a second
    #[arg(long, value_parser = rate, value_name = "N")]
    rate: Option<f64>,
    #[command(flatten)]
    pub filters: Filters,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix("/s").unwrap_or(text).parse().ok();
    number.filter(|rate| (0.001..=1e9).contains(rate)).ok_or("write a number of runs a second, from 0.001")
}

pub struct Chosen {
    pub id: String,
    pub state: RunState,
    group_size: u32,
}

/// By trigger, each one's newest first.
pub struct ChosenRuns(pub BTreeMap<String, Vec<Chosen>>);

impl Selection {
    /// Lists them all before anything is done, so that a command never meets the runs that it starts.
    pub async fn choose(
        &self,
        client: &Client,
        connection: &Connection,
        wanted: impl Fn(&Run) -> bool,
    ) -> Result<ChosenRuns> {
        let (mut chosen, found) =
            (BTreeMap::<_, Vec<_>>::new(), print::progress(None, "{spinner} listing: {human_pos} runs"));
        let mut take = |run: Run| {
            if wanted(&run) {
                chosen.entry(short_name(&run.trigger).to_owned()).or_default().push(Chosen {
                    state: run.state(),
                    group_size: run.group_size,
                    id: run.id,
                });
                found.inc(1);
            }
            Ok(())
        };
        match &self.id {
            Some(id) => {
                take(reply(client.runs().get_run(GetRunRequest { name: run_name(connection.namespace(), id) }).await)?)?
            }
            None => drop(self.filters.each(client, connection.parent(), usize::MAX, take).await?),
        }
        Ok(ChosenRuns(chosen))
    }

    pub fn pace(&self, total: usize) -> Pace {
        let bar = print::progress(Some(total as u64), "{wide_bar} {human_pos}/{human_len} runs, {eta} left");
        Pace { rate: self.rate, next: Instant::now(), bar }
    }
}

impl ChosenRuns {
    pub fn count(&self) -> usize {
        self.0.values().map(Vec::len).sum()
    }

    /// One run can stand for thousands of events.
    pub fn groups_note(&self) -> String {
        match self.0.values().flatten().map(|run| run.group_size.saturating_sub(1) as usize).sum() {
            0 => String::new(),
            count => format!(" Their groups hold {}.", counted(count, "more event")),
        }
    }

    /// Keeps the order in which events arrived.
    pub fn put_oldest_first(&mut self) {
        self.0.values_mut().for_each(|runs| runs.reverse());
    }

    /// `done` is what would happen to them, such as `retried`.
    pub fn print_dry_run(&self, format: Format, done: &str) -> Result<()> {
        let mut runs = self.0.iter().flat_map(|(trigger, runs)| runs.iter().map(move |run| (trigger, run)));
        if format.json {
            return Ok(runs.try_for_each(|(trigger, run)| {
                print::line(json!({"id": run.id, "trigger": trigger, "state": run.state.keyword()}))
            })?);
        }
        let mut counts: BTreeMap<_, usize> = BTreeMap::new();
        runs.for_each(|(trigger, run)| *counts.entry((trigger, run.state)).or_default() += 1);
        if !counts.is_empty() {
            let rows = counts
                .iter()
                .map(|((trigger, state), count)| json!({"trigger": trigger, "state": state.keyword(), "count": count}));
            format.rows(DRY_RUN_COLUMNS, rows)?;
        }
        Ok(print::line(format!("{} would be {done}.{}", counted(self.count(), "run"), self.groups_note()))?)
    }
}

pub struct Pace {
    rate: Option<f64>,
    next: Instant,
    pub bar: ProgressBar,
}

impl Pace {
    pub fn step_size(&self, most: usize) -> usize {
        self.rate.map_or(most, |rate| ((rate / STEPS_PER_SECOND) as usize).clamp(1, most))
    }

    /// Waits until the next `count` runs may go. Time lost to a slow server is not made up for with a burst.
    pub async fn admit(&mut self, count: usize) {
        if let Some(rate) = self.rate {
            let start = self.next.max(Instant::now());
            sleep_until(start).await;
            self.next = start + Duration::from_secs_f64(count as f64 / rate);
        }
    }
}
