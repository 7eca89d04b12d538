//! The append-only record of a run: one JSON object a line, written as soon as it is known.

mod difference;
mod digest;
mod header;
mod history;
mod line;
mod progress;
mod reader;
mod rounds;
mod table;
#[cfg(test)]
mod tests;
mod verdict;
mod writer;

#[cfg(feature = "cli")]
pub(crate) use difference::{difference_of_search, difference_of_work};
pub(crate) use digest::Digest;
#[cfg(feature = "cli")]
pub(crate) use header::ShardInfo;
pub(crate) use header::{
    Case, Handling, Header, KernelKind, MergedShard, MinPlausibleTime, ProblemInfo, Question, SizeRole, Work, check,
};
pub(crate) use history::History;
pub(crate) use line::{Confirmation, DEFAULT, Ending, Event, Probe, TrialId};
pub(crate) use progress::{Progress, Trial, score};
#[cfg(feature = "cli")]
pub(crate) use reader::{parse, read};
pub(crate) use rounds::{Round, Rounds};
pub(crate) use table::{HeldOut, TableResult};
pub(crate) use verdict::Outcome;
pub use verdict::Verdict;
pub(crate) use writer::Journal;

pub(crate) const FILE_NAME: &str = "journal.jsonl";
const FORMAT: &str = "autotune-journal";
/// Raise this for any change of format, except a new field that older releases can ignore.
const VERSION: u64 = 2;
/// Only a run over a range needs more than this version, so older releases can read all the others.
const VERSION_WITHOUT_RANGE: u64 = 1;
