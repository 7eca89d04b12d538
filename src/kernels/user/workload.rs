//! A kernel file's problem as a workload: its space, its precautions, and what the cache knows.

use super::command::timing::{min_time_of_launch, min_time_of_own_clock};
use super::file::{KernelFile, Kind, amount};
use super::provenance;
use super::recipe::{AnyTarget, Recipe, Target};
use crate::base::config::Config;
use crate::base::document::unknown;
use crate::base::error::{Error, Result};
use crate::base::expression::Variables;
use crate::base::text::typable;
use crate::engine::journal::{Handling, MinPlausibleTime, ProblemInfo, Snippet, Work};
use crate::engine::kernel::{Checks, Context, MemoryCheck, NamedValues, Purpose, WorkerSpec, Workload};
use crate::engine::look_ups::look_ups;
use crate::engine::measure::min_time::{self, Peaks};
use crate::engine::measure::strict::file_name;
use crate::engine::space::{Parameter, Space, SpaceFile, Vetted, variables};
use crate::engine::tuner::Task;
use crate::kernels::gpu::harness as gpu;
use crate::runtime::device::Gpu;
use crate::runtime::machine::Allowance;

pub(super) const WORK_KEYS: [&str; 4] = ["bytes", "operations", "peak_bytes_per_second", "peak_operations_per_second"];

pub(super) fn prepare(
    file: &KernelFile,
    values: &NamedValues,
    context: &Context,
    notes: &mut Vec<String>,
) -> Result<Workload> {
    let (sizes, allowance) = (file.problem_with(values)?, context.allowance);
    let gpu = (file.kind == Some(Kind::Cuda)).then(|| find_gpu(file, &sizes, allowance)).transpose()?;
    let key = sizes.clone().overlaid(&gpu.as_ref().map(Gpu::key).unwrap_or_default());
    let (variables, (own_space, default)) = (variables(&key, allowance), file.space(&key, allowance)?);
    let (work, min_time) = stated_work(file, &variables, gpu.as_ref().map(gpu::peaks).unwrap_or_default())?;
    let recipe = file.recipe(&key, &default, allowance.cpus)?;
    recipe.awkward_recipes()?;
    if let AnyTarget::Command(command) = &recipe.target {
        command.check_answer_file(file, &default)?;
    }
    let provenance = provenance::of(&recipe, &own_space)?;

    let mut title = if sizes.is_empty() { file.name.clone() } else { sizes.title() };
    title.extend(gpu.iter().map(|gpu| format!(", on {}", gpu.model)));
    let space = context.space.map_or_else(|| Ok(own_space.clone()), |other| narrowed(file, other, &variables))?;
    let space = without_inert(&recipe, space, gpu.as_ref().filter(|_| context.purpose == Purpose::Tuning), notes)?;
    let usage = [Snippet::new("sh", export(file, &key))].into_iter().chain(look_ups(&file.name, &key, &file.range));
    let mut info = ProblemInfo::new(title, key.clone(), default, &space).with_usage(usage);
    info.kernel = provenance::described(file, &provenance)?;
    info.handling = handling(&recipe, Handling { min_time, ..gpu.as_ref().map(gpu::handling).unwrap_or_default() });
    info.handling.constraints = file.constraints(&key, &info.default, allowance);
    info.objective = recipe.objective.clone();
    (info.work, info.provenance) = (work, Some(provenance.clone()));

    let mut task = Task::new(info, space);
    let entries = file.own_among(context.cache.entries_in_use(&file.name));
    let staleness = |entry: &_| file.staleness(entry, (&provenance, &recipe.objective), &own_space, allowance);
    task.learn_from(&entries, allowance, staleness, notes);
    let (memory, dump_names, secrets) = match &recipe.target {
        AnyTarget::Command(_) => {
            let names = ["expected", "actual"].map(|name| [file_name(name, "npy"), file_name(name, "txt")]);
            (MemoryCheck::None, names.concat(), Vec::new())
        }
        AnyTarget::Function(function) => {
            let names = function.dump_names().iter().map(|name| file_name(name, "npy")).collect();
            (MemoryCheck::GuardPages, names, function.secrets())
        }
        AnyTarget::Cuda(_) => (MemoryCheck::Margins, Vec::new(), Vec::new()),
    };
    let (compares_with_default, inputs) = (recipe.target.compares_with_default(), provenance.paths().collect());
    let mut worker = WorkerSpec::new(file, values, &task, allowance);
    (worker.secrets, worker.per_process) = (secrets, per_process(&recipe));
    Ok(Workload {
        worker,
        task,
        variables,
        work,
        checks: Checks { memory, compares_with_default, dump_names, inputs },
        can_go_stale: true,
        experiment_only: Vec::new(),
    })
}

/// Finds the GPU. If there is none, a mistake in the kernel file is reported first, since that can be mended anywhere.
fn find_gpu(file: &KernelFile, sizes: &Config, allowance: &Allowance) -> Result<Gpu> {
    Gpu::find(0).or_else(|missing| {
        let key = sizes.clone().overlaid(&Gpu::default().key()).with("multiprocessors", 1);
        let default = file.space(&key, allowance)?.1;
        file.recipe(&key, &default, allowance.cpus).and(Err(missing))
    })
}

/// What the `[work]` table states, and the limit that follows from it. Its peaks replace those of the `device`.
pub(super) fn stated_work(
    file: &KernelFile,
    variables: &Variables,
    device: Peaks,
) -> Result<(Work, Option<MinPlausibleTime>)> {
    let Some(table) = file.root.get("work") else { return Ok((Work::default(), None)) };
    table.check_keys(&WORK_KEYS)?;
    let stated = |key: &str| amount(table, key, variables).map(|amount| amount.filter(|amount| *amount > 0.0));
    let per_ms = |key: &str| stated(key).map(|per_second| per_second.map(|per_second| per_second / 1e3));
    let work = Work { bytes: stated("bytes")?, operations: stated("operations")? };
    let peaks = Peaks {
        bytes: per_ms("peak_bytes_per_second")?.or(device.bytes),
        operations: per_ms("peak_operations_per_second")?.or(device.operations),
    };
    Ok((work, min_time::of_work(work, peaks)))
}

/// The command that prints the entry for `key` or, if the file has several sizes, for all of them.
fn export(file: &KernelFile, key: &Config) -> String {
    if !file.range.is_empty() || file.lists.iter().any(|(_, values)| values.len() > 1) {
        return format!("autotune cache export --kernel {} --format c-header --all", typable(&file.name));
    }
    let named = key.iter().filter(|(name, _)| file.problem.get(name).is_some() || ["gpu", "driver"].contains(name));
    let sizes: String = named.map(|(name, value)| format!(" --set {}", typable(&format!("{name}={value}")))).collect();
    format!("autotune cache export --kernel {}{sizes} --format c-header", typable(&file.name))
}

/// The default's values of the parameters that a worker process cannot change.
fn per_process(recipe: &Recipe) -> Config {
    recipe.default.only(|name| match &recipe.target {
        AnyTarget::Command(_) => false,
        AnyTarget::Function(function) => function.per_process().any(|used| used == name),
        AnyTarget::Cuda(cuda) => cuda.per_process().any(|used| used == name),
    })
}

/// How the tuner must handle this kernel. `known` has what already follows from the device and the stated work.
fn handling(recipe: &Recipe, known: Handling) -> Handling {
    let known = Handling { own_workers: !per_process(recipe).is_empty(), ..known };
    let (min_time, timeout_s) = (known.min_time.clone(), recipe.timeout.map(|timeout| timeout.as_secs_f64()));
    let compilers = if recipe.builds.steps.is_empty() { 0 } else { recipe.builds.jobs.min(recipe.allowance.threads()) };
    match &recipe.target {
        AnyTarget::Command(command) => Handling {
            compilers,
            single_calls: true,
            stateful: false,
            unverified: command.answer.is_none(),
            timeout_s: None,
            min_time: min_time.or_else(|| {
                if command.metric.is_some() { Some(min_time_of_own_clock()) } else { min_time_of_launch() }
            }),
            ..known
        },
        AnyTarget::Function(function) => Handling {
            compilers,
            single_calls: false,
            stateful: true,
            unverified: !function.has_answer(),
            timeout_s,
            min_time: min_time.or_else(|| Some(min_time::of_empty_call(&function.empty_call()))),
            ..known
        },
        AnyTarget::Cuda(cuda) => Handling {
            compilers: known.compilers.min(recipe.builds.jobs),
            stateful: true,
            unverified: !cuda.has_answer(),
            timeout_s,
            ..known
        },
    }
}

/// Reports the parameters that nothing uses, which are most likely mistakes. Those of a `[cuda]` kernel are not searched.
/// Finding them takes compiling, so that is done only if there is a `gpu` to tune on.
fn without_inert(recipe: &Recipe, space: Space, gpu: Option<&Gpu>, notes: &mut Vec<String>) -> Result<Space> {
    let is_used = |parameter: &Parameter| {
        let is_it = |name: &str| name == parameter.name;
        recipe.builds.steps.iter().flat_map(|step| step.templates()).flat_map(|text| text.mentions()).any(is_it)
            || match &recipe.target {
                AnyTarget::Command(command) => command.run.templates().flat_map(|text| text.mentions()).any(is_it),
                AnyTarget::Function(function) => function.mentions().any(is_it),
                AnyTarget::Cuda(cuda) => gpu.is_none_or(|gpu| cuda.uses(parameter, &recipe.default, gpu)),
            }
    };
    let varied = space.parameters().iter().filter(|parameter| parameter.values.len() > 1);
    let inert: Vec<_> = varied.clone().filter(|it| !is_used(it)).map(|parameter| parameter.name.as_str()).collect();
    let names = inert.join(" or ");
    if inert.is_empty() {
        Ok(space)
    } else if recipe.file.kind != Some(Kind::Cuda) {
        notes.push(format!("no command or argument uses {names}, so its values are all the same variant"));
        Ok(space)
    } else if inert.len() == varied.count() {
        Err(Error::input(format!(
            "there is nothing to tune, since neither the source nor a launch uses {names}; the source gets each \
             parameter as a macro, so check that the names match and that no `#define` replaces one"
        )))
    } else {
        notes.push(format!("neither the source nor a launch uses {names}, so its values are not searched"));
        Ok(space.without_repeats(&inert, &recipe.default))
    }
}

/// The space of `--space`, which may name only the kernel's parameters.
fn narrowed(file: &KernelFile, other: &SpaceFile, variables: &Variables) -> Result<Space> {
    let names = file.parameters();
    other.resolve_vetted(variables, &mut |name, value| {
        if names.contains(&name) {
            Ok(Vetted::Keep(value.clone()))
        } else {
            Err(Error::input(unknown("parameter", name, names.iter().copied())))
        }
    })
}
