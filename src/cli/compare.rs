//! `autotune compare`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use serde_json::json;

use super::flags::Sizes;
use super::output::Output;
use super::running::{self, RunFlags};
use crate::base::config::Named;
use crate::base::error::{Error, Result};
use crate::base::text::{aligned, joined};
use crate::base::typed;
use crate::commands::compare::{self, Sides};
use crate::engine::journal::{DEFAULT, Ending, Gate, History, check};
use crate::engine::report::sides::{self, Standing};
use crate::engine::report::summary::with_ratios;
use crate::engine::report::verdict::bracketed;

#[derive(Args)]
#[command(mut_arg("set", |set| set.requires("git")))]
pub(super) struct Flags {
    /// Shell commands, of which the first is the baseline; or, with --git, one kernel file
    #[arg(value_name = "COMMAND", required = true)]
    sides: Vec<String>,
    /// Compare the kernel file at these two revisions, and check that their answers agree
    #[arg(long, num_args = 2, value_names = ["BASELINE", "OTHER"], action = clap::ArgAction::Set)]
    git: Option<Vec<String>>,
    /// Exit with 1 if a side is shown to be slower, and takes more than this much longer, as in 3%
    #[arg(long, value_name = "PERCENT", value_parser = share, allow_hyphen_values = true)]
    fail_if_slower: Option<f64>,
    /// The time to spend at most, builds included, as in 90s or 10m [default: 1m]
    #[arg(long, value_name = "TIME", value_parser = typed::duration, allow_hyphen_values = true)]
    budget: Option<Duration>,
    /// The folder for the journal and the report [default: a new temporary one]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    sizes: Sizes<true>,
}

/// A bare 0.5 could mean a half or half a percent, so the sign is needed.
fn share(text: &str) -> Result<f64> {
    let percent =
        text.trim().strip_suffix('%').ok_or_else(|| Error::input("write it with a percent sign, as in 3%"))?;
    let percent = Some(typed::real(percent.trim())?).filter(|percent| *percent >= 0.0);
    Ok(percent.ok_or_else(|| Error::input("it must be at least 0%"))? / 100.0)
}

pub(super) fn execute(Flags { sides, git, fail_if_slower, budget, out, sizes }: Flags) -> Result<Output> {
    let sides = match (&git, &sides[..]) {
        (None, commands) => Sides::Commands(commands),
        (Some(revisions), [file]) => Sides::Revisions { file: Path::new(file), revisions, sizes: &sizes.0 },
        (Some(_), _) => return Err(Error::input("--git takes one kernel file and two revisions")),
    };
    let tuning = RunFlags { budget, out, resume: false }.into_tuning();
    running::run(tuning, |tuning, observer| compare::run(sides, Gate { fail_if_slower }, tuning, observer))
}

/// The text and the JSON of a comparison, and whether it passed.
pub(super) fn results(history: &History, gate: Gate) -> (String, serde_json::Value, bool) {
    let all = sides::standings(history, gate);
    let mut parts = vec![aligned(&sides::table(&all))];
    parts.extend(sides::failures(&all).into_iter().map(|(name, detail)| format!("{name}: {detail}")));
    if history.ending == Some(Ending::Done) {
        parts.push(joined(sides::sentences(&all, bracketed).into_iter().chain(sides::unverified(history)), "\n"));
    }

    let figures = |standing: &Standing| {
        let Standing { info, progress, side, failure, .. } = standing;
        let figures = json!({
            "side": standing.label(), "problem": info.key, "verdict": standing.verdict.name(),
            "passed": standing.objection.is_none(), "check": check(progress.doubt(info)),
            "median_ms": standing.median_ms(*side), "baseline_ms": standing.median_ms(DEFAULT),
            "status": failure.map_or("ok", |failure| failure.status.name()), "detail": failure.map(|failure| &failure.detail),
        });
        with_ratios(figures, [("speedup", standing.speedup)])
    };
    let result = |standings: &Vec<Standing>| {
        let mut result = figures(sides::worst(standings)?);
        result["sizes"] = standings.iter().map(figures).collect();
        Some(result)
    };
    let passed = all.iter().flatten().all(|standing| standing.objection.is_none());
    let json = json!({ "passed": passed, "results": all.iter().filter_map(result).collect::<Vec<_>>() });
    (parts.join("\n\n"), json, passed)
}
