//! `autotune report`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use serde_json::json;

use super::output::Output;
use super::running;
use crate::base::error::{Error, Result};
use crate::engine::journal::{self, History};
use crate::engine::report::{self, comparison, t4};

#[derive(Args)]
pub(super) struct Flags {
    /// The run's folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// A run to compare it with, from this machine or another
    #[arg(value_name = "OTHER_DIR")]
    other: Option<PathBuf>,
    /// Markdown and HTML with their plots and CSV tables, or a T4 results file for each problem
    #[arg(long, default_value = "markdown", ignore_case = true, conflicts_with = "other")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Markdown,
    T4,
}

pub(super) fn execute(Flags { folder, other, format }: Flags) -> Result<Output> {
    let (history, name) = (read(&folder)?, folder.to_string_lossy());
    match (other, format) {
        (Some(other), _) => {
            let (text, json) = comparison::compare([(&name, &history), (&other.to_string_lossy(), &read(&other)?)])?;
            Ok(Output::new(text, json))
        }
        (None, Format::Markdown) => report::write(&history, &folder).map(|()| running::results(&history, &folder)),
        (None, Format::T4) => {
            let files = t4::write(&history, &folder)?;
            let files: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
            Ok(Output::new(files.join("\n"), json!({ "out": name, "files": files })))
        }
    }
}

fn read(folder: &Path) -> Result<History> {
    journal::read(folder).map_err(|error| {
        if folder.join(journal::FILE_NAME).exists() {
            error
        } else {
            Error::input(format!("{error}; give the folder that a tuning or an experiment wrote"))
        }
    })
}
