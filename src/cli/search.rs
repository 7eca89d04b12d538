//! The commands that search: one for each built-in kernel, and `tune`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{ArgMatches, Args, FromArgMatches, Parser, Subcommand};

use super::arguments::{Arguments, Command};
use super::flags::{CacheFolder, Sizes, one_of};
use super::kernel::{TypedKernel, chosen_built_in, subcommand};
use super::output::Output;
use super::running::{self, RunFlags};
use crate::base::error::{Error, Result};
use crate::commands::cluster;
use crate::commands::tune::{Role, Search};
use crate::engine::run::Tuning;
use crate::engine::search::Method;
use crate::engine::space::Shard;
use crate::kernels::registry::{self, BUILT_INS};

const TUNE: &str = "tune";

pub(super) struct SearchCommand {
    kernel: TypedKernel,
    pub flags: TuningFlags,
}

#[derive(Args)]
struct FileFlags {
    /// The kernel file; `autotune init` writes one
    #[arg(value_name = "KERNEL.toml")]
    file: PathBuf,
    #[command(flatten)]
    sizes: Sizes<true>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Tuning")]
pub(super) struct TuningFlags {
    #[command(flatten)]
    pub run: RunFlags,
    /// A TOML or T1 file of the values to try [default: the kernel's own]
    #[arg(long, value_name = "FILE")]
    space: Option<PathBuf>,
    /// Guide the search with the times in a run's folder, a cache, an export or a recording; may be repeated
    #[arg(long, value_name = "PATH")]
    start_from: Vec<PathBuf>,
    /// How to search [default: auto]
    #[arg(long, value_name = "NAME", value_parser = one_of::<Method>("strategy"))]
    strategy: Option<Method>,
    /// The seed of the search [default: 0]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    seed: Option<u64>,
    /// Search only part I of N, from 1, and leave confirming and storing to `merge`
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    #[command(flatten)]
    pub folder: CacheFolder,
}

impl Subcommand for SearchCommand {
    fn augment_subcommands(command: clap::Command) -> clap::Command {
        let built_ins =
            BUILT_INS.iter().map(|kernel| subcommand::<TuningFlags>(kernel).about(kernel.info.about_tuning));
        let tune = TuningFlags::augment_args(FileFlags::augment_args(clap::Command::new(TUNE)));
        let about = "Tune a kernel of your own: any command, a C or C++ function, or a CUDA kernel";
        command.subcommands(built_ins).subcommand(tune.about(about))
    }

    fn augment_subcommands_for_update(command: clap::Command) -> clap::Command {
        Self::augment_subcommands(command)
    }

    fn has_subcommand(name: &str) -> bool {
        name == TUNE || registry::built_in(name).is_some()
    }
}

impl FromArgMatches for SearchCommand {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let (_, own) = matches.subcommand().ok_or_else(|| clap::Error::new(ErrorKind::MissingSubcommand))?;
        let kernel = match chosen_built_in(matches) {
            Some((kernel, _)) => TypedKernel::built_in(kernel, own),
            None => FileFlags::from_arg_matches(own)
                .map(|flags| TypedKernel::File { path: flags.file, sizes: flags.sizes.0 })?,
        };
        Ok(Self { kernel, flags: TuningFlags::from_arg_matches(own)? })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

impl SearchCommand {
    /// Parses the arguments after the program's name, as a shard's journal stores them or `slurm` receives them.
    pub(super) fn read(words: &[String]) -> Result<Self> {
        let other = || Error::input(format!("only {} and {TUNE} can be shared among nodes", registry::names()));
        match Arguments::try_parse_from(["autotune"].into_iter().chain(words.iter().map(String::as_str))) {
            Ok(Arguments { command: Command::Search(search), .. }) => Ok(search),
            Ok(_) => Err(other()),
            Err(error) if error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => Err(other()),
            Err(error) => {
                let message = error.to_string();
                Err(Error::input(format!(
                    "in the tuning command: {}",
                    message.trim_start_matches("error: ").trim_end()
                )))
            }
        }
    }

    /// The search that this command describes. Paths are relative to `folder`, which is empty for the current folder.
    pub(super) fn search(&self, folder: &Path) -> Result<Search> {
        let (kernel, values) = self.kernel.open_in(folder)?;
        let start_from = self.flags.start_from.iter().map(|path| folder.join(path)).collect();
        Ok(Search { kernel, values, space: self.flags.space.as_ref().map(|space| folder.join(space)), start_from })
    }
}

pub(super) fn execute(command: SearchCommand, typed: &[OsString]) -> Result<Output> {
    let TuningFlags { run, strategy, seed, shard, folder, .. } = command.flags.clone();
    let role = shard.map(|shard| cluster::part(shard, typed)).transpose()?.map_or(Role::Whole, Role::Shard);
    let tuning = Tuning { strategy, seed, cache: folder.cache, ..run.into_tuning() };
    running::run(tuning, |tuning, observer| command.search(Path::new(""))?.run(role, tuning, observer))
}
