//! The files that a kernel is made from.

use super::recipe::{AnyTarget, Recipe};
use crate::base::digest::digest;
use crate::base::document::Item;
use crate::base::error::Result;
use crate::engine::measure::child::executable;

/// An argument with such an ending is a source. Any other file that a command names may be its output.
const ENDINGS: [&str; 18] =
    ["c", "cc", "cpp", "cxx", "h", "hpp", "cu", "hip", "cl", "f", "f90", "rs", "py", "sh", "jl", "bat", "cmd", "ps1"];

/// The names and digests of the listed source and input files. If the kernel file has no `sources`, the source files
/// that its commands name are added.
pub(super) fn digests(recipe: &Recipe) -> Result<Vec<(String, String)>> {
    let (table, folder) = (recipe.file.target()?, recipe.file.folder());
    let listed = |item: &Item| {
        let name = item.text()?;
        let digest = digest(&folder.join(name)).map_err(|error| item.error(format!("cannot read {name}: {error}")))?;
        Ok((name.into(), digest))
    };
    let listed = ["source", "sources", "inputs"].into_iter().flat_map(|key| table.items_of(key)).map(listed);
    let named = if table.get("sources").is_some() { Vec::new() } else { named_in_commands(recipe) };
    let found = |name: String| Some(Ok((name.clone(), digest(&executable(folder.join(name))?).ok()?)));
    listed.chain(named.into_iter().filter_map(found)).collect()
}

fn named_in_commands(recipe: &Recipe) -> Vec<String> {
    let default = &recipe.default;
    let (run, code) = match &recipe.target {
        AnyTarget::Command(command) => (Some(&command.run), command.run.program(default)),
        AnyTarget::Function(function) => (None, function.library.as_ref().and_then(|path| path.text(default).ok())),
        AnyTarget::Cuda(_) => (None, None),
    };
    let is_source = |name: &String| ENDINGS.iter().any(|ending| name.to_lowercase().ends_with(&format!(".{ending}")));
    let templates = recipe.builds.steps.iter().chain(run).flat_map(|step| step.templates());
    let sources = templates.flat_map(|template| template.texts(default)).flatten().filter(is_source);
    // If there is no build, the program or library itself counts as a source.
    sources.chain(code.filter(|_| recipe.builds.steps.is_empty())).collect()
}
