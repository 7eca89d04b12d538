//! One search on many machines: shards that share only a folder, their merge, and the Slurm jobs for both.

mod merge;
mod options;
mod receipt;
pub(crate) mod sbatch;
mod scripts;

use std::ffi::OsString;
use std::path::PathBuf;

pub(crate) use merge::Shards;
pub(crate) use scripts::{NodeType, Script, Submission};

use crate::base::error::{Error, Result};
use crate::base::text::{joined, shell};
use crate::engine::journal::ShardInfo;
use crate::engine::measure::program;
use crate::engine::space::Shard;
use crate::runtime::cache::Cache;

/// Describes this process for the journal, as the `shard` of the search in `command`.
pub(crate) fn part(shard: Shard, command: &[OsString]) -> Result<ShardInfo> {
    let command = command.iter().cloned().map(text).collect::<Result<_>>()?;
    let folder = std::env::current_dir().map_err(|error| Error::input(format!("the current folder: {error}")))?;
    let node = std::env::var("SLURMD_NODENAME").ok();
    Ok(ShardInfo { shard, command, folder: text(folder.into())?, node, sbatch: options::of_this_job() })
}

/// Refuses an argument that is not valid Unicode, because journals and scripts can only hold text.
pub(crate) fn text(word: OsString) -> Result<String> {
    word.into_string().map_err(|word| Error::input(format!("{word:?} is not valid Unicode, which a shard needs")))
}

/// The cache that this environment names. A job may get another environment, and starts in another folder.
pub(crate) fn usual_cache() -> Option<PathBuf> {
    std::path::absolute(Cache::locate(None).own_folder().ok()?).ok()
}

/// The shell command that passes [`usual_cache`] on to a job, followed by `end`.
fn keeping_cache(end: &str) -> Result<String> {
    let export = |cache: PathBuf| Ok(format!("export AUTOTUNE_CACHE={}{end}", words([&*text(cache.into())?])));
    usual_cache().map_or(Ok(String::new()), export)
}

/// The shell's words for this program with `arguments`.
fn command_line<'a>(arguments: impl IntoIterator<Item = &'a str>) -> Result<String> {
    let program = program::command().into_iter().map(text).collect::<Result<Vec<_>>>()?;
    Ok(format!("{} {}", words(program.iter().map(String::as_str)), words(arguments)))
}

fn words<'a>(arguments: impl IntoIterator<Item = &'a str>) -> String {
    // sbatch refuses a script with what looks like a Windows line ending.
    joined(arguments.into_iter().map(shell), " ").replace("\r\n", "\r''\n")
}
