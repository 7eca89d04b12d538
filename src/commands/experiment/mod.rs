//! Experiments. An experiment measures the effect of each factor, whereas tuning looks for the best configuration.

mod design;
mod problem;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::time::Duration;

use design::Design;

use super::prepared::Prepared;
use super::tune::{check_preparation, run_in_workers};
use crate::base::document::{Item, Source};
use crate::base::error::Result;
use crate::base::files::folder_of;
use crate::base::typed;
use crate::engine::journal::Question;
use crate::engine::run::surroundings::{KernelLocation, surroundings};
use crate::engine::run::{Job, Run, Tuning};
use crate::engine::tuner::Observer;
use crate::runtime::machine::Allowance;

const KEYS: [&str; 10] =
    ["name", "question", "notes", "kernel", "budget", "problems", "fixed", "factors", "variants", "baseline"];
const MAX_PROBLEMS: usize = 100;

/// What an experiment's file says.
pub(super) struct Experiment {
    pub name: String,
    /// The problems, each with its cases filled in.
    pub problems: Vec<Prepared>,
    question: Question,
    budget: Option<Duration>,
    allowance: Allowance,
    notes: Vec<String>,
}

pub(crate) fn is_experiment(path: &Path) -> bool {
    Source::read(path).and_then(Source::parse).is_ok_and(|root| root.get("question").is_some())
}

pub(crate) fn run(path: &Path, tuning: &Tuning, observer: &mut dyn Observer) -> Result<Run> {
    let Experiment { name, problems, question, budget, allowance, notes } =
        read(path, &|budget| check_preparation(tuning, budget))?;
    let (tasks, workers) = problems.into_iter().map(|problem| (problem.workload.task, problem.workload.worker)).unzip();
    let mut job = Job::new(&name, "", tasks, &allowance, tuning).noting(notes);
    job.header.experiment = Some(question);
    if let Some(budget) = tuning.budget.or(budget) {
        job.header.budget_s = budget.as_secs_f64();
    }
    run_in_workers(job, workers, None, tuning, observer)
}

/// Reads an experiment's file. `check` is called regularly with the file's budget, and an error from it stops the work.
pub(super) fn read(path: &Path, check: &dyn Fn(Option<Duration>) -> Result<()>) -> Result<Experiment> {
    let root = Source::read(path)?.parse()?;
    if let (Some(parameters), None) = (root.get("parameters"), root.get("question")) {
        return Err(parameters.error("this is a kernel file or a space, and an experiment has a `question`"));
    }
    root.check_keys(&KEYS)?;
    let name = root.optional("name", Item::text)?;
    let name = name.map_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy(), Into::into).into();
    let notes = root.optional("notes", Item::text)?.unwrap_or_default().into();
    let question = Question { question: root.require("question")?.text()?.into(), notes };
    let budget = root.optional("budget", |item| item.read(typed::duration))?;

    let mut tables: Vec<_> = root.items_of("problems").iter().map(Some).collect();
    if let Some(Some(excess)) = tables.get(MAX_PROBLEMS) {
        return Err(excess.error(format!("an experiment has at most {MAX_PROBLEMS} problems")));
    }
    if tables.is_empty() {
        tables.push(None);
    }
    let (mut names, mut kernels) = (Vec::new(), Vec::new());
    for table in tables {
        let name = table.and_then(|table| table.get("kernel")).map_or_else(|| root.require("kernel"), Ok)?;
        kernels.push(problem::read(name, table, folder_of(path))?);
        names.push(name.text()?);
    }

    let has_built_in = kernels.iter().any(|(kernel, _)| kernel.location() == KernelLocation::BuiltIn);
    let (allowance, mut notes) =
        surroundings(if has_built_in { KernelLocation::BuiltIn } else { KernelLocation::External });
    let mut problems = Vec::new();
    for (kernel, name) in kernels.into_iter().zip(&names) {
        let mut problem = Prepared::for_experiment(kernel, name, &allowance)?;
        notes.append(&mut problem.notes);
        if names.iter().any(|other| other != name) {
            problem.workload.task.info.title.insert_str(0, &format!("{name}, "));
        }
        let Design { cases, factors } = Design::read(&root, &problem, &|| check(budget), &mut notes)?;
        let info = &mut problem.workload.task.info;
        (info.default, info.size) = (cases[0].config.clone(), Some(cases.len() as u64));
        (info.cases, info.parameters) = (cases, factors);
        problems.push(problem);
    }
    Ok(Experiment { name, problems, question, budget, allowance, notes })
}
