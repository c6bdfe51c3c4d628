//! Every feature through every interface, at a usual size and at ten times that, each beside the same I/O with no work.
//! `ONLY=text` runs the rows, or the group of calls, with that text in their name.

mod accepting;
mod bare;
mod calls;
mod consuming;
mod orders;

use std::{collections::BTreeMap, time::Duration};

use crate::{
    report::{Report, Spread},
    targets::millis,
};

const SCALES: [usize; 2] = [1, 10];

/// The work, its interface, and its usual size.
type Title = [String; 3];

/// For each scale, the rounds' times and their floors.
#[derive(Default)]
struct Sheet(BTreeMap<Title, [Vec<[f64; 2]>; 2]>);

impl Sheet {
    fn note(&mut self, title: [&str; 3], scale: usize, time: Duration, floor: Duration) {
        let scales = self.0.entry(title.map(String::from)).or_default();
        scales[usize::from(scale != SCALES[0])].push([time, floor].map(millis));
    }

    /// Worst ratio first.
    fn rows(self) -> Vec<String> {
        let mut rows = Vec::from_iter(self.0.into_iter().map(|(title, scales)| {
            let [(usual, ratio), (large, large_ratio)] = scales.map(|rounds| {
                let median = |figure: fn(&[f64; 2]) -> f64| Spread::of(rounds.iter().map(figure)).median;
                (median(|it| it[0]), median(|it| it[0] / it[1]))
            });
            let cells = [usual, ratio, large, large_ratio, large / usual];
            let cells = cells.map(|figure| format!("{figure:.*}", usize::from(figure < 10.0)));
            (ratio.max(large_ratio), format!("| {} | {} |", title.join(" | "), cells.join(" | ")))
        }));
        rows.sort_by(|a, b| b.0.total_cmp(&a.0));
        rows.into_iter().map(|(_, row)| row).collect()
    }
}

fn is_wanted(name: &str) -> bool {
    std::env::var("ONLY").map_or(true, |only| only.split(',').any(|text| name.contains(text)))
}

pub async fn measure(report: &mut Report) {
    let mut sheet = Sheet::default();
    accepting::measure(&mut sheet).await;
    consuming::measure(&mut sheet).await;
    calls::measure(&mut sheet).await;
    let head = ["Work", "Through", "Usual size", "ms", "× floor", "At ten times, ms", "× floor", "Growth"];
    report.table(&head, &sheet.rows());
}
