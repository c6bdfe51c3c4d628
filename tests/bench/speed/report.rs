//! Prints the figures as Markdown, and draws the rates.

use std::fs;

/// Five, unless `ROUNDS` says otherwise.
pub async fn rounds<T>(mut round: impl AsyncFnMut() -> T) -> Vec<T> {
    let mut results = Vec::new();
    for _ in 0..std::env::var("ROUNDS").map_or(5, |count| count.parse().unwrap()) {
        results.push(round().await);
    }
    results
}

#[derive(Clone, Copy)]
pub struct Spread {
    least: f64,
    pub median: f64,
    most: f64,
}

impl Spread {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values: Vec<_> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        Self { least: values[0], median: values[values.len() / 2], most: values[values.len() - 1] }
    }

    pub fn show(self) -> String {
        let decimals = [100.0, 10.0].iter().take_while(|limit| self.median < **limit).count();
        format!("{:.decimals$} ({:.decimals$}–{:.decimals$})", self.median, self.least, self.most)
    }
}

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

#[derive(Default)]
pub struct Report {
    rows: Vec<String>,
    floors: Vec<String>,
    tables: Vec<String>,
    /// The work, the peer, and both rates.
    bars: Vec<(String, &'static str, [f64; 2])>,
}

impl Report {
    /// Each round has Hookrun's figure and the other. The target is for the median of their ratios.
    pub fn compare(&mut self, work: &str, other: &str, rounds: &[[f64; 2]], target: Target) {
        let [ours, theirs] = [0, 1].map(|side| Spread::of(rounds.iter().map(|round| round[side])).show());
        let ratio = Spread::of(rounds.iter().map(|[ours, theirs]| ours / theirs));
        self.add(work, format!("{ours} | {other}: {theirs} | {}", ratio.show()), ratio.median, target);
    }

    /// Each round also has the floor's figure.
    pub fn compare_above_floor(&mut self, work: &str, other: &str, rounds: &[[f64; 3]], target: Target) {
        self.compare(work, other, &Vec::from_iter(rounds.iter().map(|[ours, theirs, _]| [*ours, *theirs])), target);
        let spread = |figure: fn(&[f64; 3]) -> f64| Spread::of(rounds.iter().map(figure)).show();
        let cells = [spread(|it| it[2]), spread(|it| it[2] / it[1]), spread(|it| it[0] / it[2])];
        keep(&mut self.floors, format!("| {work} | {} |", cells.join(" | ")));
    }

    /// The same for rates that go into the chart.
    pub fn race(&mut self, work: &str, peer: &'static str, rounds: &[[f64; 3]], factor: f64) {
        self.compare_above_floor(&format!("{work}, /s"), peer, rounds, Target::AtLeast(factor));
        self.bars.push((work.into(), peer, [0, 1].map(|side| Spread::of(rounds.iter().map(|it| it[side])).median)));
    }

    pub fn bound(&mut self, work: &str, figure: Spread, most: f64) {
        self.add(work, format!("{} | |", figure.show()), figure.most, Target::AtMost(most));
    }

    /// Each round has Hookrun's figure and the floor's.
    pub fn figure_above_floor(&mut self, work: &str, rounds: &[[f64; 2]], target: Target) {
        let spread = |figure: fn(&[f64; 2]) -> f64| Spread::of(rounds.iter().map(figure));
        match target {
            Target::AtLeast(least) => self.at_least(work, spread(|it| it[0]), least),
            Target::AtMost(most) => self.bound(work, spread(|it| it[0]), most),
        }
        let [floor, ratio] = [spread(|it| it[1]), spread(|it| it[0] / it[1])].map(Spread::show);
        keep(&mut self.floors, format!("| {work} | {floor} | | {ratio} |"));
    }

    pub fn at_least(&mut self, work: &str, figure: Spread, least: f64) {
        self.add(work, format!("{} | |", figure.show()), figure.median, Target::AtLeast(least));
    }

    fn add(&mut self, work: &str, cells: String, judged: f64, target: Target) {
        let (is_met, target) = match target {
            Target::AtLeast(least) => (judged >= least, format!("≥ {least}")),
            Target::AtMost(most) => (judged <= most, format!("≤ {most}")),
        };
        keep(&mut self.rows, format!("| {work} | {cells} | {target}{} |", if is_met { "" } else { ", **missed**" }));
    }

    pub fn table(&mut self, head: &[&str], rows: &[String]) {
        keep(&mut self.tables, table(head, rows));
    }

    pub fn print(&self) {
        println!("\n{}", table(&["Work", "Hookrun", "Against", "Ratio", "Target"], &self.rows));
        if !self.floors.is_empty() {
            println!(
                "\n{}",
                table(&["Work", "The floor", "Against the peer", "Hookrun against the floor"], &self.floors)
            );
        }
        self.tables.iter().for_each(|table| println!("\n{table}"));
    }

    /// Also draws the chart, and fails if a peer was faster.
    pub fn finish(self) {
        self.print();
        let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/speed.svg");
        fs::write(path, self.chart()).unwrap();
        println!("\nThe chart is in {path}");
        for (work, peer, [ours, theirs]) in self.bars {
            assert!(ours >= theirs, "{work}: Hookrun is slower than {peer}");
        }
    }

    fn chart(&self) -> String {
        const LONGEST_BAR: f64 = 400.0;
        let top = self.bars.iter().flat_map(|bar| bar.2).fold(1.0, f64::max);
        let mut shapes = String::new();
        for ((work, peer, rates), y) in self.bars.iter().zip((44..).step_by(64)) {
            shapes += &format!("<text x='16' y='{}'>{work}</text>\n", y + 27);
            for ((name, colour, y), rate) in [("Hookrun", "#1f6feb", y), (peer, "#adb5bd", y + 24)].iter().zip(rates) {
                let width = (LONGEST_BAR * rate / top).round();
                shapes += &format!("<rect x='230' y='{y}' width='{width}' height='20' fill='{colour}'/>\n");
                shapes += &format!("<text x='{}' y='{}'>{rate:.0} {name}</text>\n", width + 238.0, y + 15);
            }
        }
        format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='760' height='{}' font-family='sans-serif' font-size='13'>\n\
             <rect width='100%' height='100%' fill='#fff'/>\n\
             <text x='16' y='26' font-weight='bold'>Deliveries a second, each on disk before its reply</text>\n\
             {shapes}</svg>\n",
            44 + 64 * self.bars.len()
        )
    }
}

/// Also shows it at once, so that a later failure does not lose it.
fn keep(all: &mut Vec<String>, figures: String) {
    eprintln!("{figures}");
    all.push(figures);
}

fn table(head: &[&str], rows: &[String]) -> String {
    format!("| {} |\n|{}\n{}", head.join(" | "), "---|".repeat(head.len()), rows.join("\n"))
}
