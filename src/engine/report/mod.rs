//! From a journal to files: a page in Markdown and in HTML, its SVG plots, and CSV tables.

#[cfg(feature = "cli")]
pub(crate) mod comparison;
#[cfg(feature = "cli")]
pub(crate) mod convergence;
pub(crate) mod device;
mod effects;
pub(crate) mod experiment;
mod factor_table;
mod failures;
mod html;
pub(crate) mod next_step;
pub(crate) mod noise;
mod objective;
mod observed;
mod overview;
mod page;
mod plot;
mod problem;
#[cfg(feature = "cli")]
pub(crate) mod profile;
mod repeat;
#[cfg(feature = "cli")]
pub(crate) mod sides;
#[cfg(feature = "cli")]
pub(crate) mod summary;
#[cfg(feature = "cli")]
pub(crate) mod t4;
mod table;
mod tables;
pub(crate) mod terminal;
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
const HTML: &str = "report.html";
const TRIALS: &str = "trials.csv";
const CASES: &str = "cases.csv";
const SAMPLES: &str = "samples.csv";

/// A ratio and its interval, with enough digits to tell the interval's ends from each other and from 1.
fn figures(Ratio { value, low, high }: Ratio) -> [String; 2] {
    let is_fine = (low - 1.0).abs() < 0.02 || (high - 1.0).abs() < 0.005 || (0.001..0.01).contains(&(high - low));
    let decimals = if is_fine { 3 } else { 2 };
    [format!("{value:.decimals$}"), format!("{low:.decimals$} to {high:.decimals$}")]
}

#[cfg(feature = "cli")]
pub(crate) fn interval(ratio: Ratio) -> String {
    let [_, interval] = figures(ratio);
    interval
}

/// "1.25 times as fast (95% interval 1.20 to 1.30)", where `what` is "as fast".
pub(crate) fn times(ratio: Ratio, what: &str) -> String {
    let [value, interval] = figures(ratio);
    format!("{value} times {what} (95% interval {interval})")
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
fn distinct<T: PartialEq + Clone>(items: impl Iterator<Item = T>) -> Vec<T> {
    grouped(items, T::clone).into_iter().map(|(item, _)| item).collect()
}

/// Whether a report would overwrite a file of this name.
pub(crate) fn writes(name: &str) -> bool {
    [PAGE, HTML, TRIALS, SAMPLES, CASES].contains(&name)
        || name.strip_suffix(".svg").and_then(|stem| stem.split_once('-')).is_some_and(|(plot, number)| {
            ["progress", "effects", "cases", "winners", "speed", "front"].contains(&plot)
                && number.starts_with(|first: char| first.is_ascii_digit())
        })
}

pub(crate) fn write(history: &History, folder: &Path) -> Result<()> {
    let mut tables: Vec<(&str, tables::Table)> = vec![(TRIALS, tables::trials)];
    let page = match (&history.header.experiment, history.header.comparison) {
        #[cfg(feature = "cli")]
        (_, Some(gate)) => sides::render(history, gate),
        (Some(question), _) => {
            tables.insert(0, (CASES, tables::cases));
            experiment::render(history, question, folder)
        }
        (None, _) => tuning::render(history, folder),
    };
    let trials = if history.header.comparison.is_some() { String::new() } else { html::trials(history, tables[0].1) };
    let tables = tables
        .into_iter()
        .map(|(name, table)| -> Output { (name.into(), Box::new(move |out| tables::write(history, table, out))) });
    let samples: Output = (SAMPLES.into(), Box::new(|out| tables::samples(history, out)));
    outputs::write(folder, page.into_files([PAGE, HTML], &trials).chain(tables).chain([samples])).map_err(|error| {
        let command = format!("autotune report {}", text::typable(&folder.to_string_lossy()));
        Error::failed(format!("{error}. Nothing is lost: once it can be written, run: {command}"))
    })
}

#[test]
fn an_interval_shows_on_which_side_of_one_it_ends() {
    assert_eq!(figures(Ratio { value: 0.8, low: 0.6, high: 0.998 }), ["0.800", "0.600 to 0.998"]);
}
