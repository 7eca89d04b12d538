//! Replayed strategies side by side: a table, and a plot of how they close in on the optimum.

use std::collections::BTreeMap;
use std::iter;
use std::path::Path;

use super::page::Page;
use super::plot::{Canvas, Scale, WIDTH, series};
use crate::base::error::Result;
use crate::base::outputs;
use crate::base::text::{count, joined, markdown};

pub(crate) const PAGE: &str = "replay.md";
const PLOT: &str = "convergence.svg";
const HTML: &str = "replay.html";
pub(crate) const FILES: [&str; 3] = [PAGE, HTML, PLOT];

/// A mean over seeds. One seed gives no standard error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Estimate {
    pub mean: f64,
    pub error: Option<f64>,
}

/// The fraction of the optimum, by the number of evaluations.
pub(crate) type Curve = BTreeMap<usize, Estimate>;

/// How one strategy did.
pub(crate) struct Standing {
    pub strategy: &'static str,
    /// The mean over the recordings.
    pub overall: Curve,
    pub recordings: Vec<(String, Curve)>,
    pub proposal_ms: f64,
}

pub(crate) struct Comparison {
    /// The numbers of evaluations that were asked for. The curves have more.
    pub evaluations: Vec<usize>,
    pub seeds: std::ops::Range<u64>,
    pub noise: f64,
    pub shards: usize,
    /// The paths whose times guided the searches.
    pub start_from: Vec<String>,
    pub standings: Vec<Standing>,
}

impl Comparison {
    /// A caption and a Markdown table, aligned for a terminal. Names pass through `escape`.
    pub(crate) fn table(&self, escape: fn(&str) -> String) -> String {
        let headings = ["Strategy".into(), "Recording".into()].into_iter();
        let mut rows = vec![headings.chain(self.evaluations.iter().map(usize::to_string)).collect::<Vec<_>>()];
        for Standing { strategy, overall, recordings, .. } in &self.standings {
            let mean = (recordings.len() > 1).then(|| (format!("mean of {}", recordings.len()), overall));
            for (name, curve) in recordings.iter().map(|(name, curve)| (escape(name), curve)).chain(mean) {
                let figures = self.evaluations.iter().map(|count| match curve[count] {
                    Estimate { mean, error: Some(error) } => format!("{mean:.3} ± {error:.3}"),
                    Estimate { mean, error: None } => format!("{mean:.3}"),
                });
                rows.push([strategy.to_string(), name].into_iter().chain(figures).collect());
            }
        }
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).fold(3, usize::max).min(80);
        let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
        rows.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
        let line = |row: &Vec<String>| {
            iter::zip(row, &widths).map(|(cell, width)| format!("| {cell:width$} ")).collect::<String>() + "|\n"
        };
        let speeds =
            self.standings.iter().map(|standing| format!("{} {:.3} ms", standing.strategy, standing.proposal_ms));
        let sources = self.start_from.iter().map(|path| format!("\nEach search started from {}.", escape(path)));
        format!(
            "Fraction of the optimum by evaluations: mean ± standard error over {}.{}\n\n{}\nA proposal took: {}.",
            self.conditions(),
            sources.collect::<String>(),
            rows.iter().map(line).collect::<String>(),
            joined(speeds, ", ")
        )
    }

    pub(crate) fn write(&self, folder: &Path) -> Result<()> {
        let mut page = Page::default();
        page.say("# Replay");
        page.say(self.table(markdown));
        page.plot(PLOT.into(), "Fraction of the optimum by evaluations", self.plot());
        outputs::write(folder, page.into_files([PAGE, HTML], ""))
    }

    fn conditions(&self) -> String {
        let seeds = format!("{} from {}", count(self.seeds.end - self.seeds.start, "seed"), self.seeds.start);
        let seeds = if self.shards > 1 { format!("{seeds}, in each of {} shards", self.shards) } else { seeds };
        if self.noise > 0.0 { format!("{seeds}, with noise of {}", self.noise) } else { seeds }
    }

    fn plot(&self) -> String {
        let (height, left, right, top, bottom) = (380.0, 56.0, 620.0, 52.0, 336.0);
        let estimates = self.standings.iter().flat_map(|standing| standing.overall.values());
        let lowest = estimates.map(|estimate| estimate.mean).fold(0.9, f64::min);
        let x = Scale::new(0.0..self.evaluations.iter().fold(5, |most, &count| count.max(most)) as f64, left..right);
        let y = Scale::new(lowest..1.0, bottom..top);

        let title = "Fraction of the optimum found";
        let recordings = count(self.standings[0].recordings.len() as u64, "recording");
        let mut canvas = Canvas::new(title, &format!("The mean over {recordings} and {}.", self.conditions()));
        canvas.levels(&y, left..right);
        x.ticks().for_each(|(at, label)| canvas.text("middle", (at, bottom + 18.0), &label));
        canvas.text("middle", ((left + right) / 2.0, bottom + 36.0), "evaluations");
        for (number, standing) in self.standings.iter().enumerate() {
            let (colour, row) = (series(number), top + 20.0 * number as f64);
            let points = standing.overall.iter().map(|(&count, estimate)| (x.at(count as f64), y.at(estimate.mean)));
            canvas.line(colour, false, points);
            canvas.line(colour, false, [(right + 16.0, row), (right + 44.0, row)]);
            canvas.text("", (right + 50.0, row + 4.0), standing.strategy);
        }
        canvas.finish(WIDTH, height)
    }
}
