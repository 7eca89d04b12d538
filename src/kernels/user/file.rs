//! A kernel file: a search space, named problem sizes, and how to build and run a variant.

use std::path::{Path, PathBuf};

use super::{sizes, t1};
use crate::base::config::{Config, Named, Value};
use crate::base::document::{Item, Quote, Source, unknown};
use crate::base::error::{Error, Result};
use crate::base::expression::Variables;
use crate::base::files::folder_of;
use crate::base::range::Range;
use crate::base::typed;
use crate::engine::kernel::{KernelSpec, NamedValues};
use crate::engine::measure::TIME;
use crate::engine::space::{self, Formula, Scope, Space, SpaceFile, variables};
use crate::kernels::registry::check_name;
use crate::runtime::machine::Allowance;

pub(super) const KEYS: [&str; 10] =
    ["revision", "problem", "range", "awkward", "work", "metrics", "objective", "command", "function", "cuda"];
/// The keys that `[command]` and `[function]` have in common.
pub(super) const COMMON_KEYS: [&str; 10] =
    ["sources", "build", "build_env", "build_jobs", "build_timeout", "compiler", "env", "timeout", "rtol", "atol"];
/// The names that the GPU adds to the problem of a `[cuda]` kernel.
const OF_GPU: [&str; 4] = ["gpu", "compute_capability", "multiprocessors", "driver"];

/// The tables that say how to run a variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Command,
    Function,
    Cuda,
}

impl Named for Kind {
    const NAMES: &[(Self, &str)] = &[(Self::Command, "command"), (Self::Function, "function"), (Self::Cuda, "cuda")];
}

#[derive(Clone, Debug)]
pub(crate) struct KernelFile {
    /// This is `None` if the file holds only a space.
    pub(super) kind: Option<Kind>,
    pub(super) root: Item,
    pub(super) space: SpaceFile,
    /// The file's absolute path. Paths in the file are relative to its folder.
    pub path: PathBuf,
    pub name: String,
    pub revision: String,
    /// A value for each size: the first of each list, and the largest of each range.
    pub problem: Config,
    pub(super) lists: Vec<(String, Vec<Value>)>,
    pub(super) range: Range,
}

impl KernelFile {
    /// The file as a kernel that can be run.
    pub(crate) fn open(path: &Path) -> Result<Box<dyn KernelSpec>> {
        let file = Self::read(path)?;
        file.target()?;
        check_name(&file.name).and(Ok(Box::new(file)))
    }

    pub(crate) fn read(path: &Path) -> Result<Self> {
        let source = Source::read(path)?;
        // Resolve the folder but not the file, so that a symlinked file's paths are relative to the link. Resolving on
        // Windows would give a `\\?\` path, which few compilers accept.
        let folder = if cfg!(windows) { std::path::absolute(folder_of(path)) } else { folder_of(path).canonicalize() };
        Self::new(source, folder.map_err(Error::input)?.join(path.file_name().unwrap_or_default()))
    }

    pub(crate) fn new(source: Source, path: PathBuf) -> Result<Self> {
        let root = if source.is_json() { t1::translate(source, folder_of(&path))? } else { source.parse()? };
        // An experiment looks much like a kernel file, and an "unknown key" error would not explain the mix-up.
        if root.get("question").is_some() {
            let origin = &root.source.origin;
            return Err(Error::input(format!("{origin} is not a kernel file; run it with `autotune experiment`")));
        }
        root.check_keys(&[&SpaceFile::KEYS[..], &KEYS].concat())?;
        let space = SpaceFile::within(&root)?.with_default();
        let mut tables = Kind::NAMES.iter().filter_map(|&(kind, name)| Some((kind, root.get(name)?)));
        let kind = tables.next().map(|(kind, _)| kind);
        if let Some((one, (other, table))) = kind.zip(tables.next()) {
            return Err(table.error(format!("a kernel is a [{}] or a [{}], not both", one.name(), other.name())));
        }
        root.optional("problem", SpaceFile::check_no_constraints)?;
        root.optional("range", SpaceFile::check_no_constraints)?;
        let (lists, range) = (sizes::lists(&root)?, sizes::range(&root)?);
        let mut taken = Vec::from(space::RESERVED_NAMES);
        if kind == Some(Kind::Cuda) {
            taken.extend(OF_GPU);
        }
        for (key, _) in
            root.entries_of("problem")?.iter().chain(root.entries_of("range")?).chain(root.entries_of("parameters")?)
        {
            space::claim_name(&key.text, &mut taken).map_err(|why| root.source.error(&key.span, why))?;
        }
        let name =
            space.name().map_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into(), String::from);
        let revision = root.optional("revision", Item::value)?.map(|revision| revision.to_string()).unwrap_or_default();
        let problem = range.largest(&lists.iter().map(|(name, values)| (name, values[0].clone())).collect());
        Ok(Self { kind, root, space, path, name, revision, problem, lists, range })
    }

    /// The sizes in `problem` that the file declares, without any values that describe a GPU.
    pub(crate) fn sizes(&self, problem: &Config) -> Config {
        problem.only(|name| self.problem.get(name).is_some())
    }

    /// Parses `text` as a value of the problem size `name`.
    pub(super) fn size(&self, name: &str, text: &str) -> Result<Value> {
        let unknown = || Error::input(unknown("problem size", name, self.problem.iter().map(|(name, _)| name)));
        typed::parse_as(self.problem.get(name).ok_or_else(unknown)?, text)
            .map_err(|error| Error::input(format!("{name}: {error}")))
    }

    /// The file's problem with the `sizes` that were typed.
    pub(crate) fn problem_with(&self, sizes: &NamedValues) -> Result<Config> {
        let is_complete = self.range.0.iter().all(|axis| sizes.has(&axis.name));
        sizes
            .iter()
            .try_fold(if is_complete { self.problem.clone() } else { self.usual_problem() }, |problem, (name, text)| {
                Ok(problem.with(name, self.size(name, &text.to_string_lossy())?))
            })
    }

    /// The problem with the changes of each `[[awkward]]` table.
    pub(super) fn awkward(&self, problem: &Config) -> Result<Vec<Config>> {
        let change = |problem: Config, (key, item): &(Quote, Item)| {
            Ok(problem.with(&key.text, item.read(|text| self.size(&key.text, text))?))
        };
        self.root
            .items_of("awkward")
            .iter()
            .map(|table| table.entries()?.iter().try_fold(problem.clone(), change))
            .collect()
    }

    /// The file's own space, and its default.
    pub(crate) fn space(&self, problem: &Config, allowance: &Allowance) -> Result<(Space, Config)> {
        let space = self.space.resolve(&variables(problem, allowance))?;
        let default = space.default_config();
        Ok((space, default))
    }

    /// Whether `config` has the file's parameters and meets its constraints on `problem`. Its values need not be listed.
    pub(crate) fn meets_constraints(&self, config: &Config, problem: &Config, allowance: &Allowance) -> bool {
        let (variables, parameters) = (variables(problem, allowance), self.parameters());
        let scope = Scope { variables: &variables, parameters: &parameters };
        let mut constraints = self.root.items_of("constraints").iter();
        config.iter().count() == parameters.len()
            && parameters.iter().all(|name| config.get(name).is_some())
            && constraints.all(|item| Formula::new(item, scope).is_ok_and(|constraint| constraint.holds(config)))
    }

    pub(crate) fn parameters(&self) -> Vec<&str> {
        self.root.entries_of("parameters").unwrap_or_default().iter().map(|(key, _)| key.text.as_str()).collect()
    }

    /// The `[command]`, `[function]` or `[cuda]` table.
    pub(crate) fn target(&self) -> Result<&Item> {
        self.kind.and_then(|kind| self.root.get(kind.name())).ok_or_else(|| {
            let origin = &self.root.source.origin;
            Error::input(format!(
                "{origin} has no [command], [function] or [cuda] table; `autotune init` writes an example"
            ))
        })
    }

    pub(crate) fn prints_its_time(&self) -> bool {
        [("command", "metric"), ("metrics", TIME)]
            .iter()
            .any(|(table, key)| self.root.get(table).is_some_and(|table| table.get(key).is_some()))
    }

    pub(super) fn folder(&self) -> &Path {
        folder_of(&self.path)
    }
}

/// The number at `key`, which may be an expression of the problem.
pub(super) fn amount(table: &Item, key: &str, variables: &Variables) -> Result<Option<f64>> {
    table.optional(key, |item| {
        let value = Formula::of_size(item, Scope { variables, parameters: &[] })?.number(&Config::default())?;
        let amount = value.number().filter(|amount| (0.0..f64::INFINITY).contains(amount));
        amount.ok_or_else(|| item.error(format!("`{key}` must be a number of at least 0, not {value}")))
    })
}
