//! Fetching what will be needed soon, a little in each iteration of an inner loop.

use std::ops::Range;

use super::{LINE, prefetch};

/// Prefetches two ranges of addresses, one after the other. The addresses need not be valid.
#[derive(Clone, Copy)]
pub(crate) struct Prefetcher {
    next: usize,
    end: usize,
    step: usize,
    then: (usize, usize),
}

impl Prefetcher {
    pub(crate) const NOTHING: Self = Self { next: 0, end: 0, step: 0, then: (0, 0) };

    pub(crate) fn over([first, then]: [Range<usize>; 2], steps: usize) -> Self {
        let step = (first.len() + then.len()).div_ceil(steps.max(1));
        Self { next: first.start, end: first.end, step, then: (then.start, then.end) }
    }

    /// The addresses that lie `lead` bytes ahead of a reader who goes through `this` and then on to `next`.
    pub(crate) fn ahead(this: Range<usize>, next: Range<usize>, lead: usize) -> [Range<usize>; 2] {
        let lead = lead.min(this.len());
        [this.start + lead..this.end, next.start..next.end.min(next.start + lead)]
    }

    /// Prefetches the next `bytes`, which is the most that one iteration of the calling loop consumes.
    #[inline(always)]
    pub(crate) fn advance(&mut self, bytes: usize) {
        if self.next < self.end {
            for line in 0..bytes.div_ceil(LINE) {
                prefetch(std::ptr::without_provenance(self.next + line * LINE));
            }
            self.next += self.step;
        } else if self.then.1 > 0 {
            (self.next, self.end) = std::mem::take(&mut self.then);
        }
    }
}
