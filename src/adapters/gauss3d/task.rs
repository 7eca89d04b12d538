//! A workload as a task for the tuner: its space on this machine, its default, and what the cache knows.

use std::path::Path;

use super::Workload;
use crate::cache::{Cache, Source, Subject};
use crate::config::{Named, Value};
use crate::error::Result;
use crate::journal::Brief;
use crate::kernels::gauss3d::{Settings, cached};
use crate::machine::{Allowance, Isa, Topology};
use crate::parallel::Pinning;
use crate::space::{SpaceFile, Variables, Vetted};
use crate::tuner::Task;

/// Changes when the kernel changes so much that old times no longer compare. Old entries stay in use.
pub(crate) const REVISION: &str = "1";
/// The input, the output, and the reference that outputs are compared with.
const COPIES: usize = 3;

/// The file at `path`, or the one that is built in.
pub(crate) fn space_file(path: Option<&Path>) -> Result<SpaceFile> {
    path.map_or_else(
        || SpaceFile::parse("search-spaces/gauss3d.toml", include_str!("../../../search-spaces/gauss3d.toml")),
        SpaceFile::read,
    )
}

/// `notes` gets a line for each value of the space that cannot be searched here.
pub(crate) fn task(
    workload: &Workload,
    file: &SpaceFile,
    (cache, named_folder): (&Cache, Option<&Path>),
    allowance: &Allowance,
    notes: &mut Vec<String>,
) -> Result<Task> {
    let problem = &workload.problem;
    let default = Settings::heuristic(problem, allowance.threads());
    let mut vet = |name: &str, value: &Value| {
        let settings = default.with_value(name, value)?;
        let Some(reason) = objection(&settings, allowance) else {
            return Ok(Vetted::Keep(settings.config().get(name).unwrap_or(value).clone()));
        };
        notes.push(format!("{name}={value} is left out of the search: {reason}"));
        Ok(Vetted::LeaveOut)
    };
    let space = file.resolve(&variables(workload, allowance), &mut vet)?;
    let (known, origin) = cached(problem, cache, &Allowance { unpinned_because: None, ..allowance.clone() });
    // An entry is replaced only by what beats it, so it must be possible to time it as it is.
    let pinned = origin.source() == Source::Tuned && known.pinning != Pinning::None;
    let untimeable = allowance.unpinned_because.filter(|_| pinned).map(|reason| {
        format!("the stored entry is pinned and cannot be timed here ({reason}); allow pinning or clear the cache")
    });
    let from = |source: Source| (origin.source() == source).then(|| known.config());
    Ok(Task {
        brief: Brief::new(workload.title(), problem.key(), workload.usage(named_folder), default.config(), &space),
        space,
        incumbent: from(Source::Tuned),
        hint: from(Source::Nearest),
        work: workload.work(),
        obstacle: workload.check_timeable(COPIES).err().map(|error| error.to_string()).or(untimeable),
    })
}

fn objection(settings: &Settings, allowance: &Allowance) -> Option<&'static str> {
    if !settings.isa.is_available() {
        Some("this CPU does not have it")
    } else if !settings.isa.is_candidate() {
        Some("it has no fused multiply-add, so its results differ in the last bits")
    } else if allowance.cap.is_some_and(|cap| settings.threads > cap) {
        Some("AUTOTUNE_THREADS is lower")
    } else {
        allowance.unpinned_because.filter(|_| settings.pinning != Pinning::None)
    }
}

/// The names that a space's expressions may use.
pub(crate) fn variables(workload: &Workload, allowance: &Allowance) -> Variables {
    let [z, y, x] = workload.problem.shape();
    let radius = workload.problem.axes.iter().map(|axis| axis.reach()).max().unwrap_or(0);
    let pinnings =
        Pinning::NAMES.iter().filter(|(pinning, _)| *pinning == Pinning::None || allowance.unpinned_because.is_none());
    Variables::default()
        .with("z", z)
        .with("y", y)
        .with("x", x)
        .with("radius", radius)
        .with("cpus", allowance.cpus)
        .with_list("thread_counts", Topology::current(&allowance.mask).thread_counts(allowance.threads()))
        .with_list("isas", Isa::available().filter(|isa| isa.is_candidate()).map(Isa::name))
        .with_list("pinnings", pinnings.map(|(_, name)| *name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::adapters::gauss3d::Options;

    fn resolve(shape: [usize; 3], file: &SpaceFile, allowance: &Allowance) -> (Task, Vec<String>) {
        let workload = Options { shape: Some(shape.into()), ..Options::default() }.single().unwrap().0;
        let (folder, mut notes) = (tempfile::tempdir().unwrap(), Vec::new());
        (task(&workload, file, (&Cache::locate(Some(folder.path())), None), allowance, &mut notes).unwrap(), notes)
    }

    #[test]
    fn the_built_in_space_lists_every_parameter_and_suits_any_shape_and_machine() {
        for (shape, cpus) in [([1, 1, 1], 1), ([457, 432, 432], 64), ([3, 2048, 5], 3)] {
            let (task, notes) =
                resolve(shape, &space_file(None).unwrap(), &Allowance::new((0..cpus).collect(), None, None, &|_| None));
            assert_eq!(task.brief.parameters.len(), task.brief.default.iter().count());
            assert!(task.brief.size > Some(1) && notes.is_empty());
        }
    }

    #[test]
    fn refused_pinning_leaves_the_search_with_a_note() {
        let allowance = Allowance { unpinned_because: Some("the system refuses it"), ..Allowance::current(None) };
        let file = SpaceFile::parse("test", "[parameters]\npinning = ['none', 'Spread']").unwrap();
        let (task, notes) = resolve([8, 8, 8], &file, &allowance);
        assert_eq!(
            (task.brief.size, notes),
            (Some(1), vec!["pinning=Spread is left out of the search: the system refuses it".into()])
        );
    }
}
