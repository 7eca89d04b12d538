//! Where the cache is, and what a program on this machine finds in it.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use serde_json::json;

use super::{Context, Finding};
use crate::base::error::Result;
use crate::base::text::{count, joined, shell};
use crate::runtime::machine::Identity;

pub(super) fn state(Context { cache, allowance }: &Context) -> Result<Finding> {
    let (own_files, here) = (cache.own_files(), Identity::current());
    let (mut failures, mut warnings) = (Vec::new(), Vec::new());
    let (mut slots, mut others) = (HashSet::new(), HashSet::new());
    for (path, contents) in cache.files() {
        let (place, is_read) = (path.display().to_string(), own_files.contains(&path));
        match contents {
            Ok(contents) if is_read && contents.machine == *here => {
                slots.extend(contents.entries().flatten().map(|entry| (entry.kernel, entry.problem, entry.cpus)));
                let damage = contents.entries().filter_map(Result::err);
                warnings.extend(
                    damage.map(|error| {
                        format!("an entry in {place} is damaged: {error}; delete that entry from the file")
                    }),
                );
            }
            Ok(contents) if path.file_stem() == Some(contents.machine.key().as_ref()) => {
                others.insert(contents.machine.key());
            }
            Ok(_) => warnings.push(format!(
                "{place} is not named after its machine, so no look-up uses it; run autotune cache import {}",
                shell(&place)
            )),
            Err(why) if is_read => failures.push(format!("{place} {why}; {}", why.remedy())),
            Err(why) => warnings.push(format!("{place} {why}; {}", why.remedy())),
        }
    }
    let tuned_for: BTreeSet<_> = slots.iter().map(|(.., cpus)| *cpus).collect();
    if slots.is_empty() {
        let built_ins = crate::kernels::registry::names();
        warnings.push(format!(
            "this machine has no entries, so programs use the defaults; run autotune {built_ins} or cache import"
        ));
    } else if !tuned_for.contains(&allowance.cpus) {
        let counts = joined(tuned_for.iter(), " or ");
        warnings.push(format!(
            "the entries are for {counts} usable CPUs, not {}, so they serve only as `nearest`; tune under the limits that hold here",
            allowance.cpus
        ));
    }
    let writable = cache.check_creatable();
    let folders: Vec<_> = cache.folders().map(Path::to_string_lossy).collect();
    let (entries, machines) = (slots.len(), others.len());
    let summary = format!(
        "{}: {} for this machine, and files for {}",
        folders.join(", then "),
        count(entries as u64, "stored configuration"),
        count(machines as u64, "other machine")
    );
    let facts =
        json!({ "folders": folders, "entries": entries, "other_machines": machines, "writable": writable.is_ok() });
    let read_only = writable.err().map(|error| format!("tuning would be refused: {error}"));
    Ok(Finding::new(summary, facts).failing(failures).warning(warnings).warning(read_only))
}
