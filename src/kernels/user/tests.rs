//! Kernel files of the first release must go on meaning what they meant.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::command::{Answer, Command};
use super::recipe::{Recipe, Target};
use super::*;
use crate::base::config::Config;
use crate::base::expression::Variables;
use crate::engine::space::SpaceFile;
use crate::runtime::machine::Allowance;

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/0.1/written").join(name)
}

pub(super) fn recipe<W: Target>(name: &str) -> Recipe<W> {
    let (file, allowance) = (KernelFile::read(&sample(name)).unwrap(), Allowance::current(None));
    let default = file.space(&file.problem, &allowance).unwrap().1;
    Recipe::new(&file, &file.problem, &default, allowance.cpus, Path::new("")).unwrap()
}

#[test]
fn the_stored_space_means_what_it_meant() {
    let file = SpaceFile::read(&sample("space.toml")).unwrap();
    let space = file.resolve(&Variables::default().with("cpus", 2)).unwrap();
    assert_eq!((file.name(), space.cartesian(), space.count()), (Some("every-key"), 96, Some(60)));
    let default = space.config(&space.default_point().unwrap()).to_string();
    assert_eq!(default, "accumulators=1,block=64,fast=false,opt=-O3,scale=0.5,threads=2,unroll=1");
}

#[test]
fn the_stored_commands_mean_what_they_meant() {
    let recipe = recipe::<Command>("command.toml");
    let Recipe { file, default, target, builds, timeout, tolerance, .. } = &recipe;
    let out = Path::new("o");
    assert_eq!((&*file.name, &*file.revision), ("twice-command", "2"));
    let sizes = Config::from([("n", 1_000_000), ("room", 64 << 20)]).with("scale", 2.0).with("label", "007");
    assert_eq!(file.problem, sizes);
    let steps: Vec<_> = builds.steps.iter().map(|step| step.expand_flags(default, out).unwrap().to_string()).collect();
    assert_eq!(
        steps,
        ["cc -DSTEP=2 -c twice.c -o o/twice.o", "cc o/twice.o -o o/twice"]
            .map(|step| format!("LC_ALL=\"$LC_ALL\" {step}"))
    );
    assert_eq!(builds.steps[0].expand(default, out).unwrap().environment[0].value, "C");
    assert_eq!(target.run.expand(default, out).unwrap().to_string(), "OMP_NUM_THREADS=1 o/twice 1000000 '{0.5}'");
    assert_eq!((builds.jobs, *timeout), (3, Some(Duration::from_secs(90))));
    assert_eq!((tolerance.rtol, tolerance.atol), (Some(1e-3), Some(0.25)));
    assert!(matches!((&target.metric, &target.answer), (Some(_), Some(Answer::Printed(_)))));

    // The file's first awkward problem is skipped, because the default breaks a constraint there.
    assert_eq!(recipe.awkward_recipes().unwrap()[0].problem, sizes.clone().with("n", 1000).with("scale", 0.5));
    let variables = crate::engine::space::variables(&sizes, &recipe.allowance);
    let (work, least) = workload::stated_work(file, &variables, Default::default()).unwrap();
    assert_eq!((work.bytes, work.operations, least.unwrap().ms), (Some(8e6), Some(1e6), 0.0025));
    let sources: Vec<_> =
        sources::digests(&self::recipe("command.toml")).unwrap().into_iter().map(|(name, _)| name).collect();
    assert_eq!(sources, ["twice.c", "values.npy"]);

    let Recipe { file, default, target, .. } = self::recipe::<Command>("answer-file.toml");
    let Some(Answer::File(path)) = target.answer else { panic!("there is no answer file") };
    assert_eq!((&*file.name, &*path.text(&default).unwrap()), ("answer-file", "{out}/a.txt"));
}

#[test]
fn every_key_is_on_the_page() {
    let page = concat!(include_str!("../../../docs/own-kernels.md"), include_str!("../../../docs/objectives.md"));
    let keys = [&file::KEYS[..], &file::COMMON_KEYS, &command::KEYS, &function::KEYS, &function::ARGUMENT_KEYS];
    let keys = [&keys.concat()[..], &SpaceFile::KEYS, &workload::WORK_KEYS].concat();
    let keys = [&keys[..], &function::cuda::KEYS, &objective::KEYS].concat();
    for key in keys {
        assert!([format!("`{key}`"), format!("[{key}]")].iter().any(|form| page.contains(form)), "{key}");
    }
}
