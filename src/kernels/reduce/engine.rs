//! The tree above the leaves, and its division among threads and streams.
//!
//! A subtree is split at the largest power of two below its length. So every run of 2^k leaves that starts at a
//! multiple of 2^k is a subtree, and can be reduced on its own.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::cast;

use super::exact::ExactSum;
use super::leaves::{Loops, MAX_STREAMS};
use super::number::{Sealed, Wide};
use super::problem::{Op, Problem};
use super::settings::Settings;
use super::view::View;
use super::walk::{LEAF_BYTES, ROW_BYTES};
use crate::base::error::{Error, Result};
use crate::runtime::machine::{Allowance, Isa};
use crate::runtime::parallel::Scheduler;

/// One operation with one configuration, ready for inputs of any length.
pub(crate) struct Engine<T: Sealed> {
    loops: Loops<T>,
    op: Op,
    streams: usize,
    /// The values in a task. With one thread, everything is one task.
    block: usize,
    scheduler: Scheduler,
}

impl<T: Sealed> Engine<T> {
    /// Narrow types have the leaves of `f32`.
    const LEAF: usize = LEAF_BYTES / if size_of::<T>() < size_of::<f32>() { size_of::<f32>() } else { size_of::<T>() };

    pub(crate) fn new(op: Op, settings: &Settings, allowance: &Allowance) -> Self {
        let block = if settings.execution.threads > 1 { settings.block } else { usize::MAX };
        let scheduler = settings.execution.scheduler(allowance);
        Self { loops: T::loops(op, settings), op, streams: settings.streams, block, scheduler }
    }

    /// An engine whose caller shares the `whole` problem among threads, and asks for one subtree at a time.
    pub(crate) fn for_rows(whole: &Problem, isa: Isa, allowance: &Allowance) -> Self {
        let mut settings = Settings::heuristic(whole, 1);
        if isa != settings.execution.isa {
            (settings.execution.isa, settings.accumulators) = (isa, ROW_BYTES / isa.vector_bytes());
        }
        Self::new(whole.op, &settings, allowance)
    }

    /// The result, or `None` without values. The inputs are of one length, and only a dot product reads `b`.
    #[inline]
    pub(crate) fn run(&self, a: &[T], b: &[T]) -> Option<T::Wide> {
        let result = match a.len() {
            0 => return None,
            len if len <= Self::LEAF => (self.loops.single_leaf)(a, b),
            len if len <= self.block => self.subtree(a, b),
            len => self.in_blocks(len, move |block| self.subtree(&a[block.clone()], &b[block])),
        };
        if ExactSum::is_needed::<T>(self.op, result) {
            return Some(ExactSum::of(self.op, a, b));
        }
        Some(self.finished(result))
    }

    /// Like `run`, for inputs that are gathered a leaf at a time.
    pub(super) fn run_views(&self, a: &View<'_, T>, b: &View<'_, T>) -> Option<T::Wide> {
        if let Some((a, b)) = a.as_slice().zip(b.as_slice()) {
            return self.run(a, b);
        }
        let (len, inputs) = (a.len(), &[a, b][..1 + usize::from(self.op == Op::Dot)]);
        // `visit` says whether to go on.
        let for_each_leaf = |range: Range<usize>, visit: &mut dyn FnMut(&[T], &[T]) -> bool| {
            let mut copies = vec![T::zeroed(); inputs.len() * Self::LEAF.min(range.len())];
            range.clone().step_by(Self::LEAF).all(|start| {
                let leaf = Self::LEAF.min(range.end - start);
                inputs.iter().zip(copies.chunks_mut(leaf)).for_each(|(input, copy)| input.copy_to(start, copy));
                visit(&copies[..leaf], &copies[(inputs.len() - 1) * leaf..][..leaf])
            })
        };
        let result = self.in_blocks(len, |block| {
            let mut leaves = Vec::new();
            for_each_leaf(block, &mut |a, b| {
                leaves.push((self.loops.single_leaf)(a, b));
                true
            });
            self.pairwise(&leaves, &|&leaf| leaf)
        });
        if ExactSum::is_needed::<T>(self.op, result) {
            let mut sum = ExactSum::new();
            for_each_leaf(0..len, &mut |a, b| sum.add(self.op, a, b));
            return Some(sum.total::<T>());
        }
        Some(self.finished(result))
    }

    #[inline]
    fn finished(&self, result: T::Wide) -> T::Wide {
        // Each leaf of a wrapping sum may have wrapped, but the total of the leaves has not yet.
        if self.op == Op::WrappingSum { T::narrow(result).into() } else { result.settled(self.op) }
    }

    fn in_blocks(&self, len: usize, subtree: impl Fn(Range<usize>) -> T::Wide + Sync) -> T::Wide {
        let results: Vec<_> = (0..len.div_ceil(self.block)).map(|_| AtomicU64::new(0)).collect();
        let results = &results[..];
        // The closure captures by value, so that a helper thread has fewer cache lines to fetch.
        self.scheduler
            .run(results.len(), &move |task| results[task].store(cast(subtree(self.block_of(task, len))), Relaxed));
        self.pairwise(results, &|result| cast(result.load(Relaxed)))
    }

    #[inline]
    fn block_of(&self, task: usize, len: usize) -> Range<usize> {
        task * self.block..len.min((task + 1) * self.block)
    }

    /// The values that each task reduces.
    #[cfg(feature = "cli")]
    pub(crate) fn task_ranges(&self, len: usize) -> Vec<(usize, Range<usize>)> {
        (0..len.div_ceil(self.block)).map(|task| (task, self.block_of(task, len))).collect()
    }

    #[inline]
    pub(crate) fn subtree(&self, a: &[T], b: &[T]) -> T::Wide {
        if a.len() <= Self::LEAF { (self.loops.single_leaf)(a, b) } else { self.branches(a, b) }
    }

    fn branches(&self, a: &[T], b: &[T]) -> T::Wide {
        if let Some(multi_stream) = &self.loops.multi_stream
            && a.len().is_power_of_two()
            && a.len() >= self.streams * Self::LEAF
        {
            let stride = a.len() / self.streams;
            let span = a.len() - stride + Self::LEAF;
            let leaves = |start: usize| multi_stream(&a[start..][..span], &b[start..][..span], stride);
            return self.pairwise(&self.subtree_per_stream(&leaves, 0, stride)[..self.streams], &|&result| result);
        }
        let half = a.len().next_power_of_two() / 2;
        Wide::merge(self.op, self.subtree(&a[..half], &b[..half]), self.subtree(&a[half..], &b[half..]))
    }

    /// Reduces `len` values from `start` in each stream. Reading several places at once keeps more memory requests in
    /// flight than the CPU's prefetcher does for one.
    fn subtree_per_stream(
        &self,
        leaves: &impl Fn(usize) -> [T::Wide; MAX_STREAMS],
        start: usize,
        len: usize,
    ) -> [T::Wide; MAX_STREAMS] {
        if len == Self::LEAF {
            return leaves(start);
        }
        let (left, right) = (
            self.subtree_per_stream(leaves, start, len / 2),
            self.subtree_per_stream(leaves, start + len / 2, len / 2),
        );
        std::array::from_fn(|stream| Wide::merge(self.op, left[stream], right[stream]))
    }

    fn pairwise<R>(&self, results: &[R], value: &impl Fn(&R) -> T::Wide) -> T::Wide {
        match results {
            [only] => value(only),
            [left, right] => Wide::merge(self.op, value(left), value(right)),
            _ => {
                let (left, right) = results.split_at(results.len().next_power_of_two() / 2);
                Wide::merge(self.op, self.pairwise(left, value), self.pairwise(right, value))
            }
        }
    }
}

/// Refuses a dot product of unequal lengths.
#[inline]
pub(crate) fn check_lengths(a: usize, b: usize) -> Result<()> {
    #[cold]
    fn unequal(a: usize, b: usize) -> Error {
        Error::input(format!("a dot product needs inputs of one length, and these have {a} and {b} values"))
    }
    if a == b { Ok(()) } else { Err(unequal(a, b)) }
}
