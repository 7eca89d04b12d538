//! What `verify` checks of a built-in kernel's parallel tasks.

use std::ops::Range;

use super::settings::Execution;
use crate::base::config::Named;
use crate::base::text::count;
use crate::engine::measure::Failure;
use crate::runtime::parallel::Schedule;
use crate::runtime::parallel::trace::{self, TraceMode};

/// Calls `run` with poisoned scratch memory, and fails unless each task ran exactly once.
pub(crate) fn run_each_task_once<R>(run: impl FnOnce() -> R) -> Result<R, Failure> {
    let (result, stages) = trace::record(TraceMode::Checking, run);
    match stages.iter().flat_map(|tasks| tasks.iter().enumerate()).find(|(_, runs)| runs.len() != 1) {
        Some((task, runs)) => Err(Failure::wrong(format!("task {task} ran {}", count(runs.len() as u64, "time")))),
        None => Ok(result),
    }
}

/// The runs of voxels in each of the `tiles` of a volume of `shape`, with the tile's number.
pub(crate) fn ranges_of_tiles(
    tiles: impl Iterator<Item = [Range<usize>; 3]>,
    [_, height, width]: [usize; 3],
) -> Vec<(usize, Range<usize>)> {
    let mut ranges = Vec::new();
    for (task, [planes, rows, columns]) in tiles.enumerate() {
        let starts = planes.flat_map(|z| rows.clone().map(move |y| (z * height + y) * width));
        ranges.extend(starts.map(|start| (task, start + columns.start..start + columns.end)));
    }
    ranges
}

/// Fails unless the `ranges`, each with its task, cover `len` elements exactly once.
pub(crate) fn check_coverage(mut ranges: Vec<(usize, Range<usize>)>, len: usize) -> Result<(), Failure> {
    ranges.retain(|(_, range)| !range.is_empty());
    ranges.sort_by_key(|(_, range)| range.start);
    let (mut last, mut done) = (0, 0);
    for (task, range) in ranges {
        if range.start < done {
            return Err(Failure::wrong(format!("tasks {last} and {task} both cover element {}", range.start)));
        } else if range.end > len {
            return Err(Failure::wrong(format!("task {task} covers element {}, and there are {len}", range.end - 1)));
        } else if range.start > done {
            break;
        }
        (last, done) = (task, range.end);
    }
    if done == len { Ok(()) } else { Err(Failure::wrong(format!("no task covers element {done}"))) }
}

/// The threads and schedule for run number `run` of `verify`, and a description for failure messages. The first two
/// runs use the variant's own. Later runs cycle through the schedules, with fewer and with more threads.
pub(crate) fn rearranged(own: Execution, run: usize, cap: Option<usize>) -> (Execution, String) {
    let Some(turn) = run.checked_sub(2) else { return (own, format!("run {}", run + 1)) };
    let threads = [own.threads + 1, 2, 2 * own.threads + 3, 3, 1][turn % 5].min(cap.unwrap_or(usize::MAX));
    let (schedule, name) = Schedule::NAMES[turn % Schedule::NAMES.len()];
    (Execution { threads, schedule, ..own }, format!("run {}, with threads={threads},schedule={name}", run + 1))
}

#[test]
fn an_overlap_a_gap_and_an_overhang_are_each_named() {
    let fault = |second: Range<usize>| check_coverage(vec![(1, second), (0, 0..4)], 8).err().map(|fault| fault.detail);
    assert_eq!(fault(4..8), None);
    assert_eq!(fault(3..8).unwrap(), "tasks 0 and 1 both cover element 3");
    assert_eq!(fault(5..8).unwrap(), "no task covers element 4");
    assert_eq!(fault(4..7).unwrap(), "no task covers element 7");
    assert_eq!(fault(4..9).unwrap(), "task 1 covers element 8, and there are 8");
}
