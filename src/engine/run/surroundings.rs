//! The CPUs that a measurement may use, and notes on what could distort it.

use crate::base::text::count;
use crate::runtime::machine::{Allowance, affinity};

/// Whose code is timed, and where it runs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum KernelLocation {
    BuiltIn,
    /// The user's code, in this program.
    Linked,
    External,
    OnGpu,
}

/// The CPUs that a run may use, and notes on anything that could make its results differ from production's.
pub(crate) fn surroundings(location: KernelLocation) -> (Allowance, Vec<String>) {
    let mut allowance = Allowance::current(None);
    if location == KernelLocation::OnGpu {
        // One thread drives a GPU, so its entries are for one CPU, however many there are.
        return (Allowance { cpus: 1, ..allowance }, Vec::new());
    }
    let mut notes = allowance.notes.clone();
    if allowance.unpinned_because.is_none() && !affinity::pinning_works() {
        allowance.unpinned_because = Some("it is refused or not supported on this system");
    }
    if let Some(reason) =
        allowance.unpinned_because.filter(|_| allowance.threads() > 1 && location == KernelLocation::BuiltIn)
    {
        notes.push(format!("pinning is not searched: {reason}"));
    }
    // A result tuned under a cap on threads must not replace the entry for all the CPUs.
    if allowance.threads() < allowance.cpus {
        allowance.cpus = allowance.threads();
        notes.push(format!(
            "because of AUTOTUNE_THREADS, this tunes the entry for {}",
            count(allowance.cpus as u64, "CPU")
        ));
    }
    if cfg!(debug_assertions) && location != KernelLocation::External {
        notes.push("this is a debug build, whose times say little about a release build; build with --release".into());
    }
    (allowance, notes)
}
