//! `autotune cache export` and `import`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use crate::base::error::{Error, Result};
use crate::base::files::replace;
use crate::base::text::count;
use crate::cli::flags::{Sizes, one_of};
use crate::cli::note;
use crate::cli::output::Output;
use crate::commands::cache::dispatcher::Dispatcher;
use crate::commands::cache::export::{self, Wanted};
use crate::commands::cache::render::{Language, render};
use crate::runtime::cache::{Cache, Merged, export_of, read_export};

#[derive(Args)]
pub(super) struct ExportFlags {
    /// Another machine's entries alone, by its key in `cache list` or a part of it
    #[arg(long, value_name = "KEY")]
    machine: Option<String>,
    /// Write this file in place of printing; it appears whole or not at all
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The kernel's name, or its file; fails if it has no entry, or a stale one
    #[arg(long, value_name = "KERNEL", help_heading = "One kernel")]
    kernel: Option<String>,
    #[command(flatten, next_help_heading = "One kernel")]
    sizes: Sizes,
    /// Print a function that chooses by size among all of the kernel's entries, as c-header, rust or json
    #[arg(long, requires = "kernel", help_heading = "One kernel")]
    all: bool,
    /// The language to print it in
    #[arg(long, default_value = "json", help_heading = "One kernel", value_parser = one_of::<Language>("format"))]
    format: Language,
    /// Put this before each name
    #[arg(long, value_name = "TEXT", requires = "kernel")]
    prefix: Option<String>,
    /// The entry for this many usable CPUs [default: this process's, or with --machine the most]
    #[arg(long, value_name = "N", requires = "kernel")]
    cpus: Option<NonZeroUsize>,
}

pub(super) fn export(flags: ExportFlags, cache: &Cache) -> Result<Output> {
    let ExportFlags { machine, output, kernel, sizes, all, format, prefix, cpus } = flags;
    output.iter().try_for_each(|output| check_is_no_input(output, kernel.as_deref(), cache))?;
    let (machine, sizes, mut notes) = (machine.as_deref(), sizes.0, Vec::new());
    let exported = match kernel {
        Some(_) if prefix.is_some() && (format == Language::Json || all && format == Language::Rust) => {
            Err(Error::input("--prefix is for the names of --format env, c-header or cmake"))
        }
        Some(_) if all && matches!(format, Language::Env | Language::Cmake) => {
            Err(Error::input("--all prints a function, so its --format is c-header, rust or json"))
        }
        Some(kernel) => {
            let wanted = Wanted { kernel: &kernel, sizes: &sizes, machine, cpus: cpus.map(usize::from) };
            let prefix = &prefix.unwrap_or_default();
            if all {
                export::all_sizes(cache, &wanted, &mut notes).and_then(|all| {
                    let dispatcher = Dispatcher::new(&all);
                    Ok((dispatcher.render(format, prefix)?, dispatcher.json()))
                })
            } else {
                export::entry(cache, &wanted, &mut notes)
                    .and_then(|entry| Ok((render(&entry, format, prefix)?, json!(entry))))
            }
        }
        None if format != Language::Json || !sizes.is_empty() => {
            Err(Error::input("--format and --set are for one entry; name its kernel with --kernel"))
        }
        None => export::everything(cache, machine, &mut notes).map(export_of).map(|json| (format!("{json:#}"), json)),
    };
    let mut told = std::collections::HashSet::new();
    notes.iter().filter(|text| told.insert(*text)).for_each(note);
    let (text, json) = exported?;
    let Some(path) = output else { return Ok(Output::verbatim(text, json)) };
    replace(&path, (text + "\n").as_bytes())?;
    Ok(Output::new(format!("Wrote {}", path.display()), json!({ "output": path.to_string_lossy() })))
}

fn check_is_no_input(output: &Path, kernel: Option<&str>, cache: &Cache) -> Result<()> {
    let Ok(target) = output.canonicalize() else { return Ok(()) };
    let stored = cache.files().filter_map(|(file, contents)| contents.is_ok().then_some(file));
    let kernel_file = kernel.filter(|kernel| kernel.to_lowercase().ends_with(".toml")).map(PathBuf::from);
    if stored.chain(kernel_file).any(|input| input.canonicalize().is_ok_and(|input| input == target)) {
        return Err(Error::input(format!("the export is made from {}; choose another --output", output.display())));
    }
    Ok(())
}

pub(super) fn import(files: &[PathBuf], cache: &Cache) -> Result<Output> {
    let exports = files.iter().map(|path| read_export(path)).collect::<Result<Vec<_>>>()?;
    let merged = cache.import(exports.into_iter().flatten().collect())?;
    let Merged { machines, added, replaced, unchanged, kept, backups } = &merged;
    let mut lines = vec![format!(
        "Entries for {}: {added} added, {replaced} in place of earlier ones, {unchanged} already here, \
         {kept} skipped because the entry here is at least as new",
        count(*machines as u64, "machine")
    )];
    lines.extend(backups.iter().map(|path| format!("The entries that were replaced are kept in {path}")));
    Ok(Output::new(lines.join("\n"), json!(merged)))
}
