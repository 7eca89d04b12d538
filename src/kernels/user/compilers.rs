//! The compilers that a kernel's builds start, and how to tell that one has changed.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use super::launch::launch;
use super::recipe::Recipe;
use super::step::{Invocation, Step};
use crate::base::config::Config;
use crate::base::digest::digest;
use crate::base::error::Result;
use crate::base::text::joined;
use crate::engine::measure::Status;
use crate::engine::measure::child::{Strays, locate};
use crate::engine::space::{Scope, Space, Template, variables};

/// Only programs with such names are asked for their version: a user's own script might do anything with the flag.
const NAMES: [&str; 9] = ["cc", "++", "clang", "fortran", "flang", "rustc", "icx", "icpx", "ifx"];
/// These call the compilers that the environment names.
const BUILD_TOOLS: [&str; 5] = ["make", "gmake", "cmake", "ninja", "meson"];
const VERSION_LIMIT: Duration = Duration::from_secs(10);
/// A larger program gets no digest: it is not a script or a compiler driver, and would take long to read.
const LARGEST_DIGESTED: u64 = 4 << 20;

/// Each compiler's role, and what identifies it.
pub(super) fn identities(recipe: &Recipe, space: &Space) -> Result<Vec<(String, String)>> {
    if recipe.file.kind == Some(super::file::Kind::Cuda) {
        let version = crate::runtime::device::Gpu::find(0)?.compiler;
        return Ok(vec![("NVRTC".into(), format!("{}.{}", version[0], version[1]))]);
    }
    let folder = recipe.file.folder();
    let Some(list) = recipe.file.target()?.get("compiler") else {
        let programs = programs(recipe, space).into_iter();
        return Ok(programs.filter_map(|(role, program)| Some((role, identify(&program, folder)?))).collect());
    };
    let variables = variables(&recipe.problem, &recipe.allowance);
    let step = Step::read(list, None, Scope { variables: &variables, parameters: &[] }, folder)?;
    let printed = ask(&step.expand(&Config::default(), Path::new(""))?).map_err(|why| list.error(why))?;
    Ok(vec![("version".into(), printed.trim().into())])
}

/// The name and the version in one of [`identities`]. A program that was not asked for its version has none.
pub(super) fn version(role: &str, identity: &str) -> Option<String> {
    match role {
        "version" => identity.lines().next().map(String::from),
        "NVRTC" => Some(format!("NVRTC {identity}")),
        _ => identity.rsplit_once(' ').map(|(version, _digest)| format!("{role} {version}")),
    }
}

/// The programs that builds start, under every value of a parameter that chooses one.
fn programs(recipe: &Recipe, space: &Space) -> BTreeMap<String, String> {
    let (default, mut programs) = (&recipe.default, BTreeMap::new());
    for step in &recipe.builds.steps {
        let mentions: Vec<_> = step.leading().iter().flat_map(Template::mentions).collect();
        let choosing = space.parameters().iter().filter(|parameter| mentions.contains(&parameter.name.as_str()));
        let others = choosing.flat_map(|parameter| {
            parameter.values.iter().map(|value| default.clone().with(&parameter.name, value.clone()))
        });
        let names = others.chain([default.clone()]).filter_map(|config| step.program(&config));
        programs.extend(names.map(|name| (name.clone(), name)));
    }
    if programs.keys().any(|program| is_build_tool(program)) {
        // Name these compilers by their variables, because CMake replaces the values with full paths while it runs.
        let named =
            |(variable, usual): (&str, &str)| (format!("${variable}"), std::env::var(variable).unwrap_or(usual.into()));
        programs.extend([("CC", "cc"), ("CXX", "c++")].map(named));
    }
    programs
}

fn identify(program: &str, folder: &Path) -> Option<String> {
    let path = locate(program.as_ref(), folder)?;
    let digest = if path.metadata().ok()?.len() < LARGEST_DIGESTED { digest(&path).ok()? } else { String::new() };
    let (arguments, environment) = (vec!["--version".into()], Vec::new());
    let asked = Invocation {
        program: path.into(),
        arguments,
        environment,
        withheld: Vec::new(),
        is_metered: false,
        folder: folder.into(),
    };
    let printed = is_compiler(program).then(|| ask(&asked).ok()).flatten().unwrap_or_default();
    // Skip the first word, which is the name that the compiler was called by. Skip later lines, which change with the
    // locale, except for nvcc's "release" line. Stored entries hold this text, so any change to it makes them stale.
    let first = printed.lines().next().map(|line| line.split_once(' ').map_or(line, |(_, rest)| rest));
    let version = first.into_iter().chain(printed.lines().skip(1).filter(|line| line.contains("release")));
    Some(joined(version.chain([digest.as_str()]), " "))
}

pub(super) fn is_compiler(program: &str) -> bool {
    stem(program).split(['-', '_']).any(|word| NAMES.iter().any(|name| word.ends_with(name)))
}

pub(super) fn is_build_tool(program: &str) -> bool {
    BUILD_TOOLS.contains(&stem(program).as_str())
}

fn ask(invocation: &Invocation) -> Result<String, String> {
    let finished = launch(invocation, Some(VERSION_LIMIT), Status::Crashed, Strays::Leave);
    finished.map(|finished| finished.streams.concat()).map_err(|failure| failure.detail)
}

fn stem(program: &str) -> String {
    Path::new(program).file_stem().unwrap_or_default().to_string_lossy().to_lowercase()
}
