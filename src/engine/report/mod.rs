//! From a journal to files: a Markdown page, its SVG plots and CSV tables.

#[cfg(feature = "cli")]
pub(crate) mod comparison;
#[cfg(feature = "cli")]
pub(crate) mod convergence;
pub(crate) mod device;
mod effects;
pub(crate) mod experiment;
mod factor_plots;
mod factor_table;
pub(crate) mod noise;
mod objective;
mod observed;
mod page;
mod plots;
mod problem;
#[cfg(feature = "cli")]
pub(crate) mod profile;
#[cfg(feature = "cli")]
pub(crate) mod sides;
#[cfg(feature = "cli")]
pub(crate) mod summary;
mod svg;
#[cfg(feature = "cli")]
pub(crate) mod t4;
mod table;
mod table_plots;
mod tables;
mod tuning;
pub(crate) mod verdict;
mod why;

use std::path::Path;

use crate::base::error::{Error, Result};
use crate::base::outputs::{self, Output};
use crate::base::text;
use crate::engine::journal::History;
use crate::engine::stats::Ratio;

pub(crate) const PAGE: &str = "report.md";
const TRIALS: &str = "trials.csv";
const CASES: &str = "cases.csv";
const SAMPLES: &str = "samples.csv";

/// An interval, with enough digits to show on which side of 1 it starts and ends.
pub(crate) fn interval(ratio: Ratio) -> String {
    let decimals = if (ratio.low - 1.0).abs() < 0.02 || (ratio.high - 1.0).abs() < 0.005 { 3 } else { 2 };
    format!("{:.decimals$} to {:.decimals$}", ratio.low, ratio.high)
}

/// The items with each key, in the order in which the keys first come.
fn grouped<T, K: PartialEq>(items: impl Iterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<(K, Vec<T>)> {
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    for item in items {
        let key = key(&item);
        match groups.iter_mut().find(|(other, _)| *other == key) {
            Some((_, members)) => members.push(item),
            None => groups.push((key, vec![item])),
        }
    }
    groups
}

/// Each item once, in the order in which they first come.
fn distinct<T: PartialEq + Copy>(items: impl Iterator<Item = T>) -> Vec<T> {
    grouped(items, |item| *item).into_iter().map(|(item, _)| item).collect()
}

/// Whether a report would overwrite a file of this name.
pub(crate) fn writes(name: &str) -> bool {
    [PAGE, TRIALS, SAMPLES, CASES].contains(&name)
        || name.strip_suffix(".svg").and_then(|stem| stem.split_once('-')).is_some_and(|(plot, number)| {
            ["progress", "effects", "cases", "winners", "speed", "front"].contains(&plot)
                && number.starts_with(|first: char| first.is_ascii_digit())
        })
}

pub(crate) fn write(history: &History, folder: &Path) -> Result<()> {
    let mut tables: Vec<(&str, tables::Table)> = vec![(TRIALS, tables::trials), (SAMPLES, tables::samples)];
    let page = match (&history.header.experiment, history.header.comparison) {
        #[cfg(feature = "cli")]
        (_, Some(gate)) => sides::render(history, gate),
        (Some(question), _) => {
            tables.push((CASES, tables::cases));
            experiment::render(history, question)
        }
        (None, _) => tuning::render(history),
    };
    let texts = page.plots.into_iter().chain([(PAGE.into(), page.markdown)]);
    let tables =
        tables.into_iter().map(|(name, table)| -> Output { (name.into(), Box::new(move |out| table(history, out))) });
    outputs::write(folder, texts.map(outputs::text).chain(tables)).map_err(|error| {
        let command = format!("autotune report {}", text::typable(&folder.to_string_lossy()));
        Error::failed(format!("{error}. Nothing is lost: once it can be written, run: {command}"))
    })
}

#[test]
fn an_interval_shows_on_which_side_of_one_it_ends() {
    assert_eq!(interval(Ratio { value: 0.8, low: 0.6, high: 0.998 }), "0.600 to 0.998");
}
