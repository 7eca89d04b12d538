//! Any built-in kernel on the CPUs.

use std::ffi::OsString;
use std::marker::PhantomData;
use std::path::Path;

use super::registration::{BuiltIn, DeviceSetup, space_file};
use super::settings::{Execution, Parameters, PlanOptions, Setting, Tunable, cached};
use crate::base::config::{Config, Named, Value};
use crate::base::error::{Error, Result};
use crate::base::expression::Variables;
use crate::base::typed;
use crate::engine::journal::ProblemInfo;
use crate::engine::kernel::{
    Choice, Computed, Context, KernelId, KernelSpec, MemoryCheck, NamedValues, Purpose, WorkerSpec, Workload,
};
use crate::engine::measure::Responder;
use crate::engine::run::surroundings::KernelLocation;
use crate::engine::space::Vetted;
use crate::runtime::cache::{Entry, Source, Subject};
use crate::runtime::device::DeviceKind;
use crate::runtime::machine::{Allowance, Isa, Topology};
use crate::runtime::parallel::Pinning;

pub(super) struct OnCpu<B>(PhantomData<B>);

impl<B: BuiltIn> OnCpu<B> {
    pub(super) fn new() -> Self {
        Self(PhantomData)
    }

    fn choose(problem: &NamedValues, options: &PlanOptions) -> Result<Choice> {
        let built_in = B::read(problem)?;
        let (settings, origin, _) = options.choose(built_in.problem())?;
        Ok(Choice { title: built_in.title(), config: settings.config(), origin })
    }
}

impl<B: BuiltIn> KernelSpec for OnCpu<B> {
    fn name(&self) -> &str {
        B::INFO.name
    }

    fn revision(&self) -> &str {
        B::INFO.revision
    }

    fn id(&self) -> KernelId {
        KernelId::BuiltIn { name: B::INFO.name.into(), device: DeviceKind::Cpu }
    }

    fn location(&self) -> KernelLocation {
        KernelLocation::BuiltIn
    }

    fn read_value(&self, name: &str, text: &OsString, folder: &Path) -> Result<OsString> {
        B::INFO.read_value(name, text, folder)
    }

    fn check_problem(&self, values: &NamedValues) -> Result<()> {
        B::read(values).map(drop)
    }

    fn suite(&self, values: &NamedValues, notes: &mut Vec<String>) -> Result<Vec<NamedValues>> {
        B::suite(values, DeviceKind::Cpu, notes)
    }

    fn problem_of(&self, entry: &Entry) -> Option<NamedValues> {
        B::problem_of(&entry.problem).filter(|problem| self.check_problem(problem).is_ok())
    }

    fn awkward_problems(&self, spec: &WorkerSpec) -> Result<Vec<(String, NamedValues)>> {
        Ok(B::read(&spec.problem)?.awkward_problems())
    }

    fn workload(&self, values: &NamedValues, context: &Context, notes: &mut Vec<String>) -> Result<Workload> {
        let (built_in, allowance) = (B::read(values)?, context.allowance);
        let (problem, mut facts) = (built_in.problem(), built_in.facts(context.purpose));
        let default = problem.heuristic(allowance.threads());
        facts.variables = with_machine(facts.variables, allowance);
        let space = space_file(self.name(), B::INFO.space, context)?
            .resolve_vetted(&facts.variables, &mut |name, value| {
                vet(default, Setting { name, value }, allowance, notes)
            })?;

        let as_stored = Allowance { unpinned_because: None, ..allowance.clone() };
        let (mut known, origin) = cached(problem, context.cache, &as_stored);
        // An entry is replaced only by what beats it, so it must be possible to time it as it is.
        let is_pinned = origin.source() == Source::Tuned && known.execution().pinning != Pinning::None;
        if let Some(reason) = allowance.unpinned_because.filter(|_| is_pinned && context.purpose == Purpose::Tuning) {
            facts.obstacle.get_or_insert(Error::input(format!(
                "the stored entry is pinned and cannot be timed here ({reason}); allow pinning or clear the cache"
            )));
        }

        let info =
            ProblemInfo::new(built_in.title(), problem.key(), default.config(), &space).with_usage(built_in.usage());
        let on_cpu = DeviceSetup { info, space, known: (known.config(), origin), memory: MemoryCheck::GuardPages };
        Ok(facts.into_workload(self, values, on_cpu, context))
    }

    fn vet(
        &self,
        problem: &NamedValues,
        (name, value): (&str, &Value),
        allowance: &Allowance,
        notes: &mut Vec<String>,
    ) -> Result<Vetted> {
        vet(B::read(problem)?.problem().heuristic(allowance.threads()), Setting { name, value }, allowance, notes)
    }

    fn look_up(&self, problem: &NamedValues, cache: Option<&Path>) -> Result<Choice> {
        Self::choose(problem, &PlanOptions { cache: cache.map(Into::into), ..PlanOptions::default() })
    }

    fn configure(&self, problem: &NamedValues, changes: &str, _: &Allowance) -> Result<Choice> {
        Self::choose(problem, &PlanOptions::with(typed::settings(changes)?))
    }

    fn check_entry(&self, entry: &Entry) -> Result<()> {
        let Some(problem) = self.problem_of(entry) else { return Ok(()) };
        let accepted = B::read(&problem)?.problem().accept(entry, &Allowance::current(None));
        accepted.map_err(|error| Error::failed(format!("it cannot be run: {error}")))
    }

    fn harness(&self, spec: &WorkerSpec) -> Result<Responder<'static>> {
        let built_in = B::read(&spec.problem)?;
        spec.check_key(&built_in.problem().key())?;
        built_in.harness(spec.guard)
    }

    fn run(&self, problem: &NamedValues, config: &Config, output: Option<&Path>) -> Result<Computed> {
        B::read(problem)?.run(config, output)
    }
}

/// Checks one parameter's value by applying it to `settings`. A value that cannot be used here is left out with a note.
fn vet(
    mut settings: impl Parameters,
    setting: Setting,
    allowance: &Allowance,
    notes: &mut Vec<String>,
) -> Result<Vetted> {
    let Setting { name, value } = setting;
    settings.set(setting)?;
    let Some(reason) = objection(settings.execution(), allowance) else {
        return Ok(Vetted::Keep(settings.config().get(name).unwrap_or(value).clone()));
    };
    notes.push(format!("{name}={value} is left out of the search: {reason}"));
    Ok(Vetted::LeaveOut)
}

fn objection(execution: &Execution, allowance: &Allowance) -> Option<&'static str> {
    if !execution.isa.is_available() {
        Some("this CPU does not have it")
    } else if !execution.isa.is_candidate() {
        Some("it has no fused multiply-add, so its results differ in the last bits")
    } else if allowance.cap.is_some_and(|cap| execution.threads > cap) {
        Some("AUTOTUNE_THREADS is lower")
    } else {
        allowance.unpinned_because.filter(|_| execution.pinning != Pinning::None)
    }
}

/// Adds the names that describe this machine to a space's expressions.
fn with_machine(variables: Variables, allowance: &Allowance) -> Variables {
    let pinnings =
        Pinning::NAMES.iter().filter(|(pinning, _)| *pinning == Pinning::None || allowance.unpinned_because.is_none());
    variables
        .with("cpus", allowance.cpus)
        .with_list("thread_counts", Topology::current(&allowance.mask).thread_counts(allowance.threads()))
        .with_list("isas", Isa::available().filter(|isa| isa.is_candidate()).map(Isa::name))
        .with_list("pinnings", pinnings.map(|(_, name)| *name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::space::SpaceFile;
    use crate::kernels::registry::BUILT_INS;
    use crate::runtime::cache::Cache;

    #[test]
    fn each_built_in_space_lists_every_parameter_and_suits_any_problem_and_machine() {
        let cache = Cache::none();
        for registration in BUILT_INS {
            let kernel = registration.on(DeviceKind::Cpu).unwrap();
            let mut problems = kernel.suite(&NamedValues::default(), &mut Vec::new()).unwrap();
            problems.extend((registration.info.self_tests)());
            for cpus in [1, 3, 64] {
                let allowance = Allowance::new((0..cpus).collect(), None, None, &|_| None);
                let context = Context::new(Purpose::Tuning, &cache, &allowance);
                let first = kernel.workload(&problems[0], &context, &mut Vec::new()).unwrap();
                let awkward = kernel.awkward_problems(&first.worker).unwrap();
                for problem in problems.iter().chain(awkward.iter().map(|(_, problem)| problem)) {
                    let mut notes = Vec::new();
                    let task = kernel.workload(problem, &context, &mut notes).unwrap().task;
                    assert_eq!(task.info.parameters.len(), task.info.default.iter().count());
                    assert!(task.space.count() > Some(1) && notes.is_empty(), "{}", task.info.title);
                }
            }
        }
    }

    #[test]
    fn a_worker_refuses_an_input_that_is_no_longer_of_the_problem_being_tuned() {
        let folder = tempfile::tempdir().unwrap();
        let (path, cache, allowance) = (folder.path().join("in.npy"), Cache::none(), Allowance::current(None));
        let save = |len: usize| crate::base::npy::write(&path, &[len], &vec![1.0_f32; len]).unwrap();
        for registration in
            BUILT_INS.iter().filter(|kernel| kernel.info.fields.iter().any(|field| field.name == "input"))
        {
            save(9);
            let kernel = registration.on(DeviceKind::Cpu).unwrap();
            let problem =
                kernel.suite(&NamedValues::default().with("input", &path), &mut Vec::new()).unwrap().remove(0);
            let context = Context::new(Purpose::Tuning, &cache, &allowance);
            let spec = kernel.workload(&problem, &context, &mut Vec::new()).unwrap().worker;
            assert!(kernel.harness(&spec).is_ok());
            save(8);
            assert!(kernel.harness(&spec).is_err(), "{}", kernel.name());
        }
    }

    #[test]
    fn refused_pinning_leaves_the_search_with_a_note() {
        let allowance = Allowance { unpinned_because: Some("the system refuses it"), ..Allowance::current(None) };
        let file = SpaceFile::parse("test", "[parameters]\npinning = ['none', 'Spread']").unwrap();
        let (cache, mut notes) = (Cache::none(), Vec::new());
        let context = Context { space: Some(&file), ..Context::new(Purpose::Tuning, &cache, &allowance) };
        let (kernel, problem) = (BUILT_INS[0].on(DeviceKind::Cpu).unwrap(), &(BUILT_INS[0].info.self_tests)()[0]);
        assert_eq!(kernel.workload(problem, &context, &mut notes).unwrap().task.space.count(), Some(1));
        assert_eq!(notes, ["pinning=Spread is left out of the search: the system refuses it"]);
    }
}
