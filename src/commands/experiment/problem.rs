//! One problem of an experiment, and what its settings may be.

use std::path::Path;

use crate::base::config::{Config, Value};
use crate::base::document::{Item, unknown};
use crate::base::error::{Error, Result};
use crate::base::text::joined;
use crate::commands::prepared::Prepared;
use crate::engine::kernel::{Context, KernelSpec, NamedValues, Purpose};
use crate::engine::objective::Evaluator;
use crate::engine::space::Vetted;
use crate::kernels::registry;
use crate::kernels::user::KernelFile;
use crate::runtime::cache::Cache;
use crate::runtime::device::DeviceKind;
use crate::runtime::machine::Allowance;

/// The kernel that `name` names, and the values that the `problem` table gives it. Paths are relative to `folder`.
pub(super) fn read(name: &Item, problem: Option<&Item>, folder: &Path) -> Result<(Box<dyn KernelSpec>, NamedValues)> {
    let mut entries: Vec<_> = problem.map_or(Ok(&[][..]), Item::entries)?.iter().collect();
    entries.retain(|(key, _)| key.text != "kernel");
    let (text, path) = (name.text()?, folder.join(name.text()?));
    let kernel = match registry::built_in(text) {
        Some(built_in) => {
            entries.retain(|(key, _)| key.text != "device");
            let device = problem.and_then(|table| table.get("device")).map(|item| item.read(str::parse));
            built_in.on(device.transpose()?.unwrap_or(DeviceKind::Cpu))?
        }
        None if path.exists() => KernelFile::open(&path)?,
        None => {
            let built_ins = registry::names();
            return Err(name.error(format!("a kernel is {built_ins} or a kernel file, and there is no file {text}")));
        }
    };
    let mut values = NamedValues::default();
    for (key, item) in entries {
        // For a built-in kernel a list is one value, as in `sigma = [1, 3, 3]`.
        let items = if registry::built_in(text).is_some() { item.items() } else { std::slice::from_ref(item) };
        let text = joined(items.iter().map(Item::value).collect::<Result<Vec<_>>>()?, ",");
        let value = kernel.read_value(&key.text, &text.into(), folder).map_err(|error| item.error(error))?;
        values = values.with(&key.text, value);
    }
    // Values that are each valid may still conflict with each other.
    kernel.check_problem(&values).map_err(|error| problem.unwrap_or(name).error(error))?;
    Ok((kernel, values))
}

impl Prepared {
    /// Prepares a problem without using the cache. `name` is the kernel as the experiment's file names it.
    pub(super) fn for_experiment(
        (kernel, problem): (Box<dyn KernelSpec>, NamedValues),
        name: &str,
        allowance: &Allowance,
    ) -> Result<Self> {
        let (cache, mut notes) = (Cache::none(), Vec::new());
        let mut workload = kernel.workload(&problem, &Context::new(Purpose::Timing, &cache, allowance), &mut notes)?;
        let info = &mut workload.task.info;
        for parameter in &workload.experiment_only {
            info.default = info.default.clone().with(&parameter.name, parameter.values[0].clone());
        }
        // Every case is to be measured. A limit on the error stays, since it says which answers are right.
        let evaluator = Evaluator::new(&info.objective, &workload.variables, &info.default)?;
        info.objective = info.objective.only_measuring(evaluator.error_limits());
        // Drop the absolute path: no cache entry needs it, and the report may be shared with others.
        if let Some(provenance) = &mut info.provenance {
            provenance.file = name.into();
        }
        Ok(Self { kernel, workload, allowance: allowance.clone(), notes, cache: None })
    }

    /// Judges a parameter's value, and adds a note if it cannot be used here.
    pub(super) fn vet(&self, name: &str, value: &Value, notes: &mut Vec<String>) -> Result<Vetted> {
        let Some(parameter) = self.workload.experiment_only.iter().find(|parameter| parameter.name == name) else {
            return self.kernel.vet(&self.workload.worker.problem, (name, value), &self.allowance, notes);
        };
        let (text, known) = (value.to_string(), parameter.values.iter().map(Value::to_string).collect::<Vec<_>>());
        let found = known.iter().find(|known| known.eq_ignore_ascii_case(text.trim()));
        let unknown = || Error::input(unknown(name, &text, known.iter().map(String::as_str)));
        found.map(|known| Vetted::Keep(known.as_str().into())).ok_or_else(unknown)
    }

    pub(super) fn allows(&self, config: &Config) -> bool {
        self.kernel.allows(&self.workload.worker.problem, config, &self.allowance)
    }

    /// Whether the kernel's own space has `text` among the values of `name`.
    pub(super) fn lists(&self, name: &str, text: &str) -> bool {
        self.values_of(name).any(|value| *value == text.into())
    }

    pub(super) fn takes_text(&self, name: &str) -> bool {
        self.values_of(name).any(|value| matches!(value, Value::Text(_)))
    }

    fn values_of(&self, name: &str) -> impl Iterator<Item = &Value> {
        let info = &self.workload.task.info;
        let listed = info.parameters.iter().find(|parameter| parameter.name == name);
        listed.into_iter().flat_map(|parameter| &parameter.values).chain(info.default.get(name))
    }
}
