//! The commands. Here and beside each command's flags, the doc comments are the help text.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Parser, Subcommand};

use super::kernel::WithKernel;
use super::{cache, compare, completions, init, merge, profile, replay, report, run, search, slurm, verify};
use crate::commands::profile::steady::STEADY;
use crate::engine::kernel::WORKER;
use crate::kernels::registry::BUILT_INS;

/// Finds the fastest configuration of a kernel on this machine, and stores it for production code to load
#[derive(Parser)]
#[command(name = "autotune", bin_name = "autotune", version, max_term_width = 120)]
#[command(after_help = format!("Start with: autotune {} --budget 1m", BUILT_INS[0].info.name))]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print the result as one JSON object
    #[arg(long, global = true, help_heading = "Common", display_order = 100)]
    pub json: bool,
}

impl Arguments {
    /// Parses the command line. The first of `words` is the program's name.
    pub(super) fn read(mut words: Vec<OsString>) -> Result<Self, clap::Error> {
        let for_sbatch = slurm::take_sbatch_options(&mut words);
        let mut arguments = Self::try_parse_from(&words).map_err(|error| {
            // After a misspelt kernel, clap would report an unknown flag. Report the kernel's name instead.
            let of_kernel = Self::try_parse_from(words.iter().take(3)).err();
            of_kernel.filter(|earlier| earlier.kind() == ErrorKind::ValueValidation).unwrap_or(error)
        })?;
        if let Command::Slurm(flags) = &mut arguments.command {
            flags.for_sbatch = for_sbatch;
        }
        Ok(arguments)
    }
}

#[derive(Subcommand)]
pub(super) enum Command {
    #[command(flatten)]
    Search(search::SearchCommand),
    /// Write a commented kernel file and its C source, ready to tune
    Init(init::Flags),
    /// Measure what some factors do to a kernel's time, leaving the cache alone
    Experiment(super::experiment::Flags),
    /// Say whether commands, or two revisions of a kernel, differ in speed
    Compare(compare::Flags),
    /// Run a built-in kernel on a .npy file, with the best known configuration
    #[command(mut_arg("file", |file| file.hide(true)), mut_arg("set", |set| set.hide(true)))]
    Run(WithKernel<run::Flags>),
    /// Time one configuration, and say where it came from
    Bench(WithKernel<super::bench::Flags>),
    /// Check configurations for wrong answers, memory errors and races
    Verify(verify::Flags),
    /// Show why a configuration takes the time it does, or set several side by side
    Profile(profile::Flags),
    /// Write a run's report again from its journal, or print two runs side by side
    Report(report::Flags),
    /// Check a search space, and count its configurations on this machine
    Space {
        /// A space in TOML or T1, or a kernel file
        file: PathBuf,
    },
    /// Compare search strategies on recorded times, in place of hardware
    Replay(replay::Flags),
    /// Submit a tuning command to Slurm, for each type of node and shared among several
    Slurm(slurm::Flags),
    /// Join the shards of a search: race and confirm their leaders here, and store the winner
    Merge(merge::Flags),
    /// Look at, check, export, import or clear the stored configurations
    Cache(cache::Flags),
    /// Test this installation and this machine, and say how to fix what is wrong
    Doctor(super::flags::CacheFolder),
    /// Print the script that completes these commands in a shell
    Completions(completions::Flags),
}

/// How the program starts itself. Apart from `Command`, so that no help, suggestion or completion offers it.
#[derive(Parser)]
pub(super) enum Internal {
    #[command(name = WORKER)]
    Worker,
    #[command(name = STEADY)]
    Steady { job: PathBuf, calls: u32 },
}

impl Internal {
    pub(super) fn read(words: &[OsString]) -> Option<Self> {
        words.get(1).filter(|name| *name == WORKER || *name == STEADY).and_then(|_| Self::try_parse_from(words).ok())
    }
}
