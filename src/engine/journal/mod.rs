//! The append-only record of a run: one JSON object a line, written as soon as it is known.

mod caller;
mod difference;
mod digest;
mod header;
mod history;
mod line;
mod metrics;
mod progress;
mod reader;
mod rounds;
mod run_info;
mod table;
#[cfg(test)]
mod tests;
mod verdict;
mod writer;

pub(crate) use caller::Caller;
#[cfg(feature = "cli")]
pub(crate) use difference::{difference_of_search, difference_of_work};
pub(crate) use digest::Digest;
pub(crate) use header::{
    Case, Handling, Header, KernelKind, MergedShard, MinPlausibleTime, ProblemInfo, Question, SizeRole, Snippet, Work,
    check,
};
#[cfg(feature = "cli")]
pub(crate) use header::{Gate, ShardInfo};
pub(crate) use history::History;
pub(crate) use line::{Confirmation, DEFAULT, Ending, Event, Probe, TrialId};
pub(crate) use metrics::Gain;
pub(crate) use progress::Progress;
#[cfg(test)]
pub(crate) use progress::Trial;
#[cfg(feature = "cli")]
pub(crate) use reader::{parse, read};
pub(crate) use rounds::{Round, Rounds};
#[cfg(feature = "cli")]
pub(crate) use run_info::without_run_flags;
pub(crate) use run_info::{Checkout, KernelInfo, RunInfo};
pub(crate) use table::{HeldOut, TableResult};
pub(crate) use verdict::Outcome;
pub use verdict::Verdict;
pub(crate) use writer::Journal;

pub(crate) const FILE_NAME: &str = "journal.jsonl";
const FORMAT: &str = "autotune-journal";
/// Raise this for any change of format, except a new field that older releases can ignore.
const VERSION: u64 = 3;

/// The oldest version that can hold a run, so that older releases read all that they can.
fn version_of(header: &Header) -> u64 {
    if header.problems.iter().any(|info| info.objective.is_metered()) {
        VERSION
    } else if header.range.is_empty() {
        1
    } else {
        2
    }
}
