//! The files that a kernel's builds and runs may read, beyond those that it lists.
//!
//! Watching a build would miss files that Make found up to date. So file names are followed instead, from the commands
//! to the files that they name, and on from those files. A script or a build tool can also compute names, so if one is
//! used, all the code in the kernel's folder counts. An extra file only costs a needless run, but a missed file can
//! give a wrong result.

mod kinds;
mod project;
mod words;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Component, Path, PathBuf};

use kinds::Kind;

use super::compilers::{is_build_tool, is_compiler};
use super::recipe::Recipe;
use crate::base::config::{Config, Value};
use crate::base::digest::{MAX_FILES, fingerprint};
use crate::base::document::Item;
use crate::base::error::{Error, Result};
use crate::base::files::folder_of;
use crate::engine::space::{Scope, Space, Template, variables};
use crate::runtime::cache::NOTHING;

/// The keys whose strings may name files.
const COMMAND_KEYS: [&str; 5] = ["build", "build_env", "run", "env", "options"];
const DATA_KEYS: [&str; 2] = ["file", "expected_file"];
/// What a build tool reads without being told.
const BUILD_FILES: [&str; 6] = ["Makefile", "makefile", "GNUmakefile", "CMakeLists.txt", "build.ninja", "meson.build"];
/// Files in these system folders are not tracked. The compiler's identity stands in for them.
const SYSTEM: [&str; 10] = ["/bin", "/dev", "/etc", "/lib", "/lib64", "/proc", "/run/udev", "/sbin", "/sys", "/usr"];
const MAX_VALUES: usize = 1000;
/// A larger source file is assumed to be generated, and is not searched for names.
const LARGEST_FOLLOWED: u64 = 4 << 20;
/// The limit on files looked at. It is above the limit on files tracked, because the search may pass folders of data.
const MAX_SEEN: usize = 20 * MAX_FILES;

/// The name and digest of each file that may be read, except the `listed` ones. Each wildcard, such as `*.c`, also gets
/// an item with the number of files that it matches.
pub(super) fn digests(recipe: &Recipe, space: &Space, listed: &[&str]) -> Result<Config> {
    let (file, table) = (&recipe.file, recipe.file.target()?);
    let home = file.folder();
    let is_listed = table.get("sources").is_some();
    let mut reach = DependencyScan {
        home: home.into(),
        is_listed,
        has_build: !recipe.builds.steps.is_empty(),
        ..DependencyScan::default()
    };
    reach.enter(home.into(), false);
    listed.iter().for_each(|name| reach.take_named(&home.join(name)));
    for recipe in [recipe].into_iter().chain(&recipe.awkward_recipes()?) {
        let arrays = table.items_of("arguments").iter().chain(table.items_of("constants"));
        let data = arrays.flat_map(|argument| DATA_KEYS.map(|key| argument.get(key)));
        for name in texts(recipe, space, data.chain([table.get("library")])) {
            reach.take_named(&home.join(name));
        }
        for text in texts(recipe, space, COMMAND_KEYS.map(|key| table.get(key))) {
            let words = [vec![text.as_str()], words::of_argument(&text)].concat();
            let files = words.iter().map(|word| home.join(word)).filter(|path| path.is_file());
            files.filter(|path| !is_listed || Kind::of(path).is_code()).for_each(|path| reach.take_named(&path));
            reach.record_words(&words, home);
        }
    }
    for program in recipe.builds.steps.iter().flat_map(|step| step.program(&recipe.default)) {
        reach.is_open |= !is_compiler(&program);
        reach.record_words(if is_build_tool(&program) { &BUILD_FILES } else { &[] }, home);
    }
    reach.follow().map_err(|why| table.error(why))?;
    reach.drop_products();

    let listed: Vec<_> = listed.iter().map(|name| plain(&home.join(name))).chain([file.path.clone()]).collect();
    let parameters = file.parameters();
    let counts = |path: &Path| path != file.path && !is_for_exports(path, &parameters);
    let names = reach.files.iter().filter(|path| !listed.contains(path));
    let names = names.map(|path| (relative(path, home), if counts(path) { fingerprint(path) } else { NOTHING.into() }));
    let wildcards = reach.endings.iter().map(|ending| {
        let matched = reach.files.iter().filter(|path| has_ending(path, ending) && counts(path));
        (format!("*.{ending}"), matched.count().to_string())
    });
    Ok(names.chain(wildcards).collect())
}

/// The strings in `items`, under each value of each parameter that they use.
fn texts<'a>(recipe: &Recipe, space: &Space, items: impl IntoIterator<Item = Option<&'a Item>>) -> BTreeSet<String> {
    fn leaves(item: &Item) -> Vec<&Item> {
        match (item.as_array(), item.entries()) {
            (Some(items), _) => items.iter().flat_map(leaves).collect(),
            (_, Ok(entries)) => entries.iter().flat_map(|(_, item)| leaves(item)).collect(),
            _ => vec![item],
        }
    }
    let items = items.into_iter().flatten().flat_map(leaves);
    let (variables, parameters) = (variables(&recipe.problem, &recipe.allowance), recipe.file.parameters());
    let (default, mut texts) = (&recipe.default, BTreeSet::new());
    for template in
        items.flat_map(|item| Template::argument(item, Scope { variables: &variables, parameters: &parameters }))
    {
        let used = space.parameters().iter().filter(|parameter| template.mentions().any(|name| name == parameter.name));
        let with = |name: &str, value: &Value| default.clone().with(name, value.clone());
        let others = used
            .flat_map(|parameter| parameter.values.iter().take(MAX_VALUES).map(|value| with(&parameter.name, value)));
        texts.extend(others.chain([default.clone()]).flat_map(|config| template.texts(&config)).flatten());
    }
    texts
}

#[derive(Default)]
struct DependencyScan {
    /// The folder of the kernel's file.
    home: PathBuf,
    /// Whether the user has listed `sources`. If so, only code files that something names are added to that list.
    is_listed: bool,
    has_build: bool,
    /// Whether a script or a build tool takes part, which could read files without naming them.
    is_open: bool,
    /// Every component of every path seen so far. Each is matched alone, since a variable may supply the rest.
    names: HashSet<String>,
    /// The headers and modules that the code includes, and that have not been searched for.
    includes: HashSet<String>,
    /// The endings of wildcards such as `*.c`.
    endings: BTreeSet<String>,
    /// The folders in which names are looked for, and whether each was itself named.
    folders: BTreeMap<PathBuf, bool>,
    files: BTreeSet<PathBuf>,
}

impl DependencyScan {
    /// Searches the folders repeatedly, until a pass finds nothing new.
    fn follow(&mut self) -> Result<(), Error> {
        let progress = |reach: &Self| (reach.files.len(), reach.folders.clone(), reach.is_open);
        loop {
            let (before, mut seen) = (progress(self), 0);
            let mut pending: Vec<_> = self.folders.keys().cloned().collect();
            while let Some(folder) = pending.pop() {
                let takes_all =
                    self.is_open && !self.is_listed && (self.folders[&folder] || folder.starts_with(&self.home));
                for entry in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
                    pending.extend(self.consider(&entry, takes_all));
                    seen += 1;
                }
                if self.files.len() > MAX_FILES || seen > MAX_SEEN {
                    let remedy = "give the kernel a folder of its own, or list what it is made from in `sources`";
                    let most = if seen > MAX_SEEN { MAX_SEEN } else { MAX_FILES };
                    return Err(Error::input(format!("its commands could read more than {most} files; {remedy}")));
                }
            }
            if progress(self) == before && !self.search_further() {
                return Ok(());
            }
        }
    }

    /// Looks in the whole project for the includes that no folder had, and says whether it found any.
    fn search_further(&mut self) -> bool {
        let mut missing = std::mem::take(&mut self.includes);
        self.files.iter().flat_map(|path| path.file_name()?.to_str()).for_each(|name| _ = missing.remove(name));
        let mut roots = project::roots(&self.home, &self.names);
        roots.retain(|root| !missing.is_empty() && !self.is_shared(root));
        let before = self.files.len();
        roots.into_iter().flat_map(|root| project::find(root, &missing)).for_each(|path| self.take_named(&path));
        self.files.len() > before
    }

    /// Records `entry` if it is a file that may be read. Returns its path if it is a new folder to search.
    fn consider(&mut self, entry: &std::fs::DirEntry, takes_all: bool) -> Option<PathBuf> {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        let is_named = self.names.contains(&name);
        let takes_all = takes_all && !name.starts_with('.');
        let (is_folder, is_link) = entry.file_type().map_or((false, false), |kind| (kind.is_dir(), kind.is_symlink()));
        if is_folder || is_link && path.is_dir() {
            // A link may lead in a circle, or to a whole file system.
            let is_below =
                takes_all && !is_link && (path.starts_with(&self.home) || ["src", "include"].contains(&&*name));
            let is_circle = is_link && path.canonicalize().is_ok_and(|real| self.has_entered(&real));
            let is_wanted = (is_named || is_below) && !kinds::is_foreign(&path) && !is_circle;
            return (is_wanted && self.enter(path.clone(), true)).then_some(path);
        }
        let is_named = is_named || self.endings.iter().any(|ending| has_ending(&path, ending));
        let may_be_code = takes_all && (Kind::of_name(&path).is_code() || path.extension().is_none());
        if (is_named || may_be_code) && !self.files.contains(&path) && path.is_file() {
            match Kind::of(&path) {
                kind @ (Kind::CFamily | Kind::OtherCode | Kind::Export) => self.take(path, kind),
                // If the kernel has a build, the user most likely compiled this file by hand, and it is no input.
                Kind::Compiled if self.has_build => {}
                kind @ (Kind::Data | Kind::Object | Kind::Compiled) if is_named && !self.is_listed => {
                    self.take(path, kind)
                }
                _ => {}
            }
        }
        None
    }

    /// Drops each object file that has a source of the same name, since the build makes it. Other objects are inputs.
    fn drop_products(&mut self) {
        let sources = self.files.iter().filter(|path| self.has_build && Kind::of_name(path).is_code());
        let stems: HashSet<_> = sources.filter_map(|path| path.file_stem().map(ToOwned::to_owned)).collect();
        let has_source = |path: &Path| path.file_stem().is_some_and(|stem| stems.contains(stem));
        self.files.retain(|path| Kind::of_name(path) != Kind::Object || !has_source(path));
    }

    fn has_entered(&self, real: &Path) -> bool {
        self.folders.keys().any(|folder| folder.canonicalize().is_ok_and(|folder| folder == real))
    }

    /// Adds `folder` to the search, and returns whether it is new.
    fn enter(&mut self, folder: PathBuf, is_named: bool) -> bool {
        let is_new = !self.folders.contains_key(&folder);
        *self.folders.entry(folder).or_default() |= is_named;
        is_new
    }

    /// Records a file of any kind, or adds a folder to the search, because something names it directly.
    fn take_named(&mut self, path: &Path) {
        let (path, kind) = (plain(path), Kind::of(path));
        if path.is_dir() {
            self.enter(path, true);
        } else if path.is_file() && !self.is_shared(&path) {
            self.take(path, kind);
        }
    }

    fn take(&mut self, path: PathBuf, kind: Kind) {
        let is_small = path.metadata().is_ok_and(|metadata| metadata.len() <= LARGEST_FOLLOWED);
        if self.files.insert(path.clone()) && kind.is_code() && is_small {
            self.is_open |= kind == Kind::OtherCode;
            // A build file may include another if that exists, so a new one must be noticed.
            self.endings.extend(kinds::ending_of_includes(&path).map(String::from));
            self.enter(folder_of(&path).into(), false);
            let bytes = std::fs::read(&path).unwrap_or_default();
            let text = crate::base::encoding::lossy(&bytes);
            self.includes.extend(words::includes(&text));
            self.record_words(&words::of_code(&text, kind), folder_of(&path));
        }
    }

    /// Records the names, wildcards and folders in `words`, which come from a command or a file in `folder`.
    fn record_words(&mut self, words: &[&str], folder: &Path) {
        for word in words {
            let library = word.strip_prefix("-l").into_iter();
            self.names
                .extend(library.flat_map(|name| ["a", "so", "dylib"].map(|ending| format!("lib{name}.{ending}"))));
            for part in word.split(['/', '\\']) {
                // Python separates a module's path with dots. An import or a macro may also leave out the extension.
                self.names.extend([part].into_iter().chain(part.split('.')).map(String::from));
                self.names.extend(["py", "h", "hpp", "cuh"].map(|ending| format!("{part}.{ending}")));
                self.endings.extend(
                    part.rsplit_once('.').filter(|(stem, _)| stem.ends_with('*')).map(|(_, ending)| ending.into()),
                );
            }
            if !word.contains("..") && !Path::new(word).is_absolute() {
                continue;
            }
            // A leading slash may have followed a variable, as in `$(SRC)/a.c`, so also try the path as a relative one.
            let inner = word.trim_start_matches('/');
            for path in [folder.join(word), folder.join(inner), self.home.join(inner)].map(|path| plain(&path)) {
                let is_folder = path.is_dir();
                let is_wildcard = word.contains('*') && folder_of(&path).is_dir();
                let folder = if is_folder { &path } else { folder_of(&path) };
                if (is_folder || is_wildcard || path.is_file()) && !self.is_shared(folder) {
                    self.enter(folder.into(), is_folder);
                }
            }
        }
    }

    /// Whether `path` belongs to the whole machine, and not to the kernel's project.
    fn is_shared(&self, path: &Path) -> bool {
        let project = folder_of(&self.home);
        let is_system = SYSTEM
            .iter()
            .any(|system| path.starts_with(system) && !(project.starts_with(system) && path.starts_with(project)));
        !path.starts_with(&self.home) && (is_system || path.parent().is_none() || path == std::env::temp_dir())
    }
}

fn has_ending(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|own| own == ending)
}

/// Whether a file holds only the output of `cache export`. An empty file counts too, because a shell's `>` empties the
/// file before that command runs.
fn is_for_exports(path: &Path, parameters: &[&str]) -> bool {
    let is_setting = |line: &str| {
        let name = line.split_once('=').unwrap_or_default().0;
        !name.contains(' ') && parameters.iter().any(|parameter| name.ends_with(&parameter.to_uppercase()))
    };
    let is_small = path.metadata().is_ok_and(|metadata| metadata.len() < 1 << 16);
    Kind::of(path) == Kind::Export
        || is_small && std::fs::read_to_string(path).is_ok_and(|text| text.lines().all(is_setting))
}

/// `path` without `.` and `..`, so that a file has one name.
fn plain(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        if part == Component::ParentDir {
            // After a symbolic link, `..` is the parent of the link's target.
            plain = if plain.is_symlink() { plain.canonicalize().unwrap_or(plain) } else { plain };
            plain.pop();
        } else {
            plain.push(part);
        }
        plain
    })
}

/// `path` relative to `home`, so that the name stays the same when the project is moved.
fn relative(path: &Path, home: &Path) -> String {
    let shared = home
        .ancestors()
        .enumerate()
        .filter(|(_, folder)| folder.parent().is_some())
        .find_map(|(up, folder)| Some((up, path.strip_prefix(folder).ok()?)));
    shared.map_or_else(
        || path.to_string_lossy().into(),
        |(up, rest)| "../".repeat(up) + &rest.to_string_lossy().replace('\\', "/"),
    )
}
