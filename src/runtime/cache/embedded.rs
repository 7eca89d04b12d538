//! Entries that a program carries in itself.

use std::sync::atomic::{AtomicBool, Ordering};

use once_cell::race::OnceBox;

use super::file::{Entry, MachineEntries};
use super::other_machines;
use crate::base::error::{Error, Result};
use crate::runtime::machine::Identity;

pub(super) const PLACE: &str = "the embedded cache";

static FIRST: OnceBox<Embedded> = OnceBox::new();
static CLOSED: AtomicBool = AtomicBool::new(false);

/// This machine's part of one export, in a list that only grows and that needs no lock.
pub(super) struct Embedded {
    pub entries: Vec<Entry>,
    /// Why the export has no entries for this machine, if it has none.
    pub remark: Option<String>,
    next: OnceBox<Embedded>,
}

/// Makes an exported cache part of this program, and counts its entries for this machine.
///
/// `export` is what `autotune cache export` printed. Call this at the start of `main`: from then on plans, plain calls
/// such as [`sum`](crate::sum), and [`lookup`](crate::lookup) find its entries, behind those of the cache's folders.
/// Each call adds to the earlier ones.
///
/// ```
/// # macro_rules! include_str { ($_:literal) => { r#"{"format":"autotune-export","version":1,"machines":[]}"# } }
/// autotune::embed(include_str!("tuned.json"))?;
/// let total = autotune::sum(&[1.0, 2.0, 3.0]);
/// # Ok::<(), autotune::Error>(())
/// ```
///
/// # Errors
/// If `export` is not an export that this release reads, and then nothing is added. Or if a plain call came first:
/// those read the cache only once, so the entries then reach only plans and `lookup`.
pub fn embed(export: &str) -> Result<usize> {
    let machines = MachineEntries::all_in(export.as_bytes()).map_err(|why| Error::input(format!("{PLACE} {why}")))?;
    let own = Identity::current();
    let entries: Vec<_> =
        machines.iter().filter(|group| group.machine == *own).flat_map(MachineEntries::sound).collect();
    let likeliest =
        machines.iter().map(|group| &group.machine).min_by_key(|other| (*other != own, other.model != own.model));
    let remark = likeliest.filter(|other| *other != own).map(|other| other_machines::describe(PLACE, other));

    let known = all().any(|found| (&found.entries, &found.remark) == (&entries, &remark));
    let mut place = &FIRST;
    loop {
        let found = place.get_or_init(|| {
            Box::new(Embedded { entries: entries.clone(), remark: remark.clone(), next: OnceBox::new() })
        });
        if (&found.entries, &found.remark) == (&entries, &remark) {
            break;
        }
        place = &found.next;
    }
    if !known && CLOSED.load(Ordering::SeqCst) {
        return Err(Error::failed(
            "the plain calls, such as `sum`, have already read the cache; call `embed` before any of them",
        ));
    }
    Ok(entries.len())
}

pub(super) fn all() -> impl Iterator<Item = &'static Embedded> {
    std::iter::successors(FIRST.get(), |found| found.next.get())
}

/// Records that the cache was read for the last time, so that a later `embed` can report that it came too late.
pub(super) fn close() {
    CLOSED.store(true, Ordering::SeqCst);
}
