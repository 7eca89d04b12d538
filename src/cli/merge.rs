//! `autotune merge`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use clap::Args;

use super::flags::CacheFolder;
use super::output::Output;
use super::running::{self, RunFlags};
use super::search::{Search, TuningFlags};
use crate::error::{Error, Result};
use crate::workflows::cluster::Shards;
use crate::workflows::job::{Role, Tuning};

#[derive(Args)]
#[command(mut_arg("budget", |budget| budget.help("The most time to spend [default: a shard's budget, or 1m if that is more]")))]
#[command(mut_arg("cache", |cache| cache.help("The cache's folder [default: the shards' --cache, else as for tuning]")))]
pub(super) struct Flags {
    /// The shards' folders, or a folder that holds them
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    folder: CacheFolder,
}

/// Runs the shards' own command again, with their leaders in place of a search.
pub(super) fn execute(Flags { folders, run, folder: CacheFolder { cache } }: Flags, began: Instant) -> Result<Output> {
    let shards = Shards::find(&folders, cache.as_deref())?;
    let mut own = run.into_tuning(began);
    let absolute = |path: &Path| std::path::absolute(path).map_err(Error::input);
    (own.out, own.cache) = (own.out.as_deref().map(absolute).transpose()?, cache.as_deref().map(absolute).transpose()?);
    own.reports = absolute(&own.reports)?;
    // Its paths are relative to where it ran. If that folder was the job's own and is gone, they may hold here.
    let _ = std::env::set_current_dir(&shards.first.folder);
    let search = Search::read(&shards.first.command)?;
    let TuningFlags { space, folder: theirs, .. } = search.flags().clone();
    let tuning = Tuning { cache: own.cache.or(theirs.cache), space, role: Role::Merge(Arc::new(shards)), ..own };
    running::run(tuning, |tuning, observer| search.tune(tuning, observer))
}
