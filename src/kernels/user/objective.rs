//! A kernel file's `[objective]`, and the names of its `[metrics]`.

use super::file::{KernelFile, Kind};
use crate::base::document::Item;
use crate::base::error::Result;
use crate::base::expression::mentions;
use crate::engine::measure::{ERROR, TIME, usage};
use crate::engine::objective::{Goal, Objective};
use crate::engine::space::{Formula, Scope, claim_name};

pub(super) const KEYS: [&str; 3] = ["minimize", "maximize", "require"];

/// A file with neither table has no metrics. `has_answer` says whether there is an error to measure.
pub(super) fn read(file: &KernelFile, scope: Scope, has_answer: bool) -> Result<Objective> {
    let (root, mut own) = (&file.root, Vec::new());
    if root.get("metrics").is_none() && root.get("objective").is_none() {
        return Ok(Objective::default());
    }
    for (key, _) in root.entries_of("metrics")?.iter().filter(|(key, _)| key.text != TIME) {
        claim_name(&key.text, &mut own).map_err(|why| root.source.error(&key.span, why))?;
    }
    let usage = if file.kind == Some(Kind::Command) { usage::OF_COMMANDS } else { usage::OF_CALLS };
    let free: Vec<&str> = usage.iter().copied().chain(has_answer.then_some(ERROR)).collect();

    let names = [&[TIME][..], &own, &free, scope.parameters].concat();
    // Compiling it here shows a mistake at its place in the file.
    let expression = |item: &Item| {
        let text = item.text()?.trim().to_owned();
        if !names.contains(&ERROR) && !scope.variables.has(ERROR) && mentions(&text, &[ERROR]) {
            return Err(item.error("`error` needs an answer to compare, and this kernel has none"));
        }
        Formula::new(item, Scope { parameters: &names, ..scope }).and(Ok(text))
    };
    let (mut goals, mut require) = (Vec::new(), Vec::new());
    root.optional("objective", |table| table.check_keys(&KEYS))?;
    for (key, list) in root.entries_of("objective")? {
        if list.items().is_empty() && key.text != "require" {
            return Err(list.error("this list is empty"));
        }
        for item in list.items() {
            match key.text.as_str() {
                "require" => require.push(expression(item)?),
                direction => goals.push(Goal::new(&expression(item)?, direction == "maximize")),
            }
        }
    }
    Ok(Objective::new(&own, &free, goals, require))
}
