//! From a journal to files: a Markdown page, its SVG plots and CSV tables.

pub(crate) mod comparison;
pub(crate) mod convergence;
pub(crate) mod device;
mod effects;
pub(crate) mod experiment;
pub(crate) mod export;
mod factor_plots;
pub(crate) mod node_types;
pub(crate) mod noise;
mod observed;
mod page;
mod plots;
mod problem;
pub(crate) mod profile;
mod svg;
pub(crate) mod t4;
mod tables;
pub(crate) mod text;
mod tuning;
pub(crate) mod verdict;
mod why;

use std::path::Path;

use crate::error::Result;
use crate::files::replace;
use crate::journal::History;

pub(crate) const PAGE: &str = "report.md";
const TRIALS: &str = "trials.csv";
const CASES: &str = "cases.csv";
const SAMPLES: &str = "samples.csv";

/// Whether a report would overwrite a file of this name.
pub(crate) fn writes(name: &str) -> bool {
    [PAGE, TRIALS, SAMPLES, CASES].contains(&name)
        || ["progress-", "effects-", "cases-"].iter().any(|plot| name.starts_with(plot) && name.ends_with(".svg"))
}

pub(crate) fn write(history: &History, folder: &Path) -> Result<()> {
    let mut files = vec![(TRIALS.into(), tables::trials(history)?), (SAMPLES.into(), tables::samples(history)?)];
    let page = match &history.header.experiment {
        Some(question) => {
            files.push((CASES.into(), tables::cases(history)?));
            experiment::render(history, question)
        }
        None => tuning::render(history),
    };
    files.extend(page.plots);
    files.push((PAGE.into(), page.markdown));
    files
        .into_iter()
        .try_for_each(|(name, contents): (String, String)| replace(&folder.join(name), contents.as_bytes()))
}
