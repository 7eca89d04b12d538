//! Tuning reductions, and computing one.

use super::job::{Code, Job, Run, Tuning, surroundings};
use crate::adapters::reduce::{Data, Options, REVISION, Workload, space_file, with_type};
use crate::adapters::{Description, builtin};
use crate::cache::Cache;
use crate::config::Named;
use crate::error::{Error, Result};
use crate::kernels::reduce::{Engine, KERNEL, Op, Settings};
use crate::machine::Allowance;
use crate::tuner::{Observer, Task};

pub(crate) fn tune(options: &Options, tuning: &Tuning, observer: &mut dyn Observer) -> Result<Run> {
    let workloads = options.to_tune()?;
    let file = space_file(tuning.space.as_deref())?;
    let cache = Cache::locate(tuning.cache.as_deref());
    let (allowance, mut notes) = surroundings(Code::BuiltIn);
    notes.extend((!options.has_size()).then(|| options.note_on_suite()));
    let task = |workload| builtin::task(workload, &file, (&cache, tuning.cache.as_deref()), &allowance, &mut notes);
    let tasks = Result::<Vec<Task>>::from_iter(workloads.iter().map(task))?;
    let descriptions = workloads.into_iter().map(Description::Reduce).collect();
    Job::new(KERNEL, REVISION, tasks, Some(cache), allowance, notes).run(descriptions, tuning, observer)
}

/// The result, for people and for JSON.
pub(crate) fn compute(workload: &Workload, settings: &Settings) -> Result<(String, serde_json::Value)> {
    let op = workload.problem.op;
    if workload.problem.len == 0 && matches!(op, Op::Min | Op::Max) {
        return Err(Error::input(format!("there are no values, so {} has no result", op.name())));
    }
    with_type!(workload.problem.dtype, T => {
        let mut inputs = workload.load::<T>()?;
        let (a, b) = inputs.values::<T>();
        Ok(T::show(Engine::new(op, settings, &Allowance::current(None)).run(a, b).unwrap_or_default()))
    })
}
