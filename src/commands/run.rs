//! Computing one result, with the configuration that the user asked for.

use std::path::Path;

use crate::base::error::{Error, Result};
use crate::engine::kernel::{Choice, Computed, KernelSpec, NamedValues};
use crate::engine::run::surroundings::surroundings;
use crate::runtime::cache::Source;

pub(crate) fn run(
    kernel: &dyn KernelSpec,
    problem: &NamedValues,
    wanted: Option<&str>,
    cache: Option<&Path>,
    output: Option<&Path>,
) -> Result<(Choice, Computed)> {
    let choice = choose(kernel, problem, wanted, cache)?;
    kernel.run(problem, &choice.config, output).map(|computed| (choice, computed))
}

/// The configuration that `--config` names: `tuned`, `default`, or changes to the default. Without the flag, it is
/// what a program would load.
pub(super) fn choose(
    kernel: &dyn KernelSpec,
    problem: &NamedValues,
    wanted: Option<&str>,
    cache: Option<&Path>,
) -> Result<Choice> {
    if let Some(changes) = wanted.filter(|text| !is_tuned(text)) {
        return kernel.configure(problem, changes, &surroundings(kernel.location()).0);
    }
    let choice = kernel.look_up(problem, cache)?;
    if wanted.is_some() && choice.origin.source() != Source::Tuned {
        return Err(untuned(&choice));
    }
    Ok(choice)
}

pub(super) fn is_tuned(text: &str) -> bool {
    text.trim().eq_ignore_ascii_case("tuned")
}

/// The refusal of `--config tuned`.
pub(super) fn untuned(choice: &Choice) -> Error {
    Error::input(format!("the cache has no up-to-date entry for {}; tune it first", choice.title))
}
