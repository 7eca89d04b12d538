//! `autotune replay`.

use std::path::PathBuf;

use clap::{Args, value_parser};
use serde_json::{Value as Json, json};

use super::flags::one_of;
use super::output::Output;
use crate::base::config::Named;
use crate::base::error::{Error, Result};
use crate::commands::replay::Replay;
use crate::engine::report::convergence::{Curve, Estimate, PAGE, Standing};
use crate::engine::search::Method;
use crate::engine::space::Shard;

#[derive(Args)]
pub(super) struct Flags {
    /// CSV tables, Kernel Tuner caches or T4 results, gzipped or not, or the folders of runs
    #[arg(value_name = "RECORDING", required = true)]
    recordings: Vec<PathBuf>,
    /// Guide each search with the times in a run's folder, a cache, an export or a recording; may be repeated
    #[arg(long, value_name = "PATH")]
    start_from: Vec<PathBuf>,
    /// The strategies to compare
    #[arg(long, value_name = "NAME,NAME", value_delimiter = ',', default_value = "auto")]
    #[arg(value_parser = one_of::<Method>("strategy"))]
    strategy: Vec<Method>,
    /// Report after these numbers of evaluations, failed ones included
    #[arg(long, value_name = "N,N", value_delimiter = ',', default_value = "50,100,200", value_parser = evaluations)]
    evals: Vec<usize>,
    /// Average over this many seeds
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = value_parser!(u32).range(1..=10_000))]
    seeds: u32,
    /// The first seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u32,
    /// Add this much random error to the times that the strategies see, as in 0.05 or 5%
    #[arg(long, value_name = "SIZE", default_value = "0", value_parser = noise, allow_hyphen_values = true)]
    noise: f64,
    /// Divide the space among this many searches, as --shard does; --evals then counts for each
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u64).range(1..=Shard::MAX as u64))]
    shards: u64,
    /// Also write the table and a convergence plot to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub(super) fn execute(flags: Flags) -> Result<Output> {
    let Flags { recordings, start_from, strategy: mut strategies, evals, seeds, seed, noise, shards, out } = flags;
    let mut named = std::collections::HashSet::new();
    strategies.retain(|method| named.insert(method.name()));
    let seeds = u64::from(seed)..u64::from(seed) + u64::from(seeds);
    let (evaluations, shards) = (evals.into_iter().collect(), shards as usize);
    let replay = Replay { recordings, start_from, strategies, evaluations, seeds, noise, shards, out };
    let comparison = replay.run()?;

    let figures = |curve: &Curve| {
        let by_count = |part: fn(Estimate) -> Option<f64>| {
            comparison.evaluations.iter().map(|count| (count.to_string(), part(curve[count]))).collect::<Json>()
        };
        json!({
            "fraction_of_optimum": by_count(|estimate| Some(estimate.mean)),
            "standard_error": by_count(|estimate| estimate.error),
        })
    };
    let strategy = |standing: &Standing| {
        let recordings = standing.recordings.iter().map(|(name, curve)| with(figures(curve), "recording", &**name));
        let json = with(figures(&standing.overall), "strategy", standing.strategy);
        with(with(json, "proposal_ms", standing.proposal_ms), "recordings", recordings.collect::<Json>())
    };
    let strategies: Json = comparison.standings.iter().map(strategy).collect();
    let json = with(figures(&comparison.standings[0].overall), "strategies", strategies);
    let page = replay.out.map(|out| format!("\nReport: {} (or replay.html)", out.join(PAGE).display()));
    Ok(Output::new(comparison.table(str::to_owned) + &page.unwrap_or_default(), json))
}

fn with(mut object: Json, name: &str, value: impl Into<Json>) -> Json {
    object[name] = value.into();
    object
}

fn evaluations(text: &str) -> Result<usize> {
    let count = text.trim().parse().ok().filter(|count| (1..=10_000_000).contains(count));
    count.ok_or_else(|| Error::input("expected a whole number from 1 to 10000000"))
}

fn noise(text: &str) -> Result<f64> {
    let (number, unit) = text.trim().strip_suffix('%').map_or((text, 1.0), |percent| (percent, 100.0));
    let size = number.trim().parse().ok().map(|size: f64| size / unit).filter(|size| (0.0..=1.0).contains(size));
    size.ok_or_else(|| Error::input("expected a size from 0 to 1, such as 0.05 or 5%"))
}
