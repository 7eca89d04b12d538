//! Fetching the next panel while this one is computed.

use crate::simd::{LINE, prefetch};

/// A walk over memory that will be needed soon, a step for each iteration of an inner loop.
#[derive(Clone, Copy)]
pub(in super::super) struct Ahead {
    next: *const u8,
    step: usize,
}

impl Ahead {
    pub(in super::super) const NOTHING: Self = Self { next: std::ptr::null(), step: 0 };

    /// Covers `bytes` from `start` in the given number of steps. The range need not be valid memory.
    pub(in super::super) fn over(start: *const u8, bytes: usize, steps: usize) -> Self {
        Self { next: start, step: bytes.div_ceil(steps.max(1)) }
    }

    /// One step, in a loop iteration that produces `output_bytes`. A panel has up to twice as many inputs as outputs.
    #[inline(always)]
    pub(super) fn advance(&mut self, output_bytes: usize) {
        if self.step > 0 {
            for line in 0..(3 * output_bytes).div_ceil(2 * LINE) {
                prefetch(self.next.wrapping_add(line * LINE));
            }
            self.next = self.next.wrapping_add(self.step);
        }
    }
}
