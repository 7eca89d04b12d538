//! Whether a call that finds the helpers asleep should wake them.
//!
//! Waking costs the caller some microseconds, and the helpers come tens of microseconds later with cold caches. That
//! differs so much between machines that it is measured: short calls are timed both ways, and go the quicker one.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::team::SPIN_TIME;

/// A call with more work than this in all is never tried alone.
const LONGEST_ALONE: Duration = Duration::from_millis(2);
/// One call in this many goes the slower way, in case that has become the quicker.
const RETRY_EVERY: u64 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Way {
    Alone,
    Shared,
}

/// What one scheduler's calls have cost when they found the helpers asleep.
#[derive(Debug, Default)]
pub(super) struct Costs {
    /// For each [`Way`], the nanoseconds for one task, or zero if it was never tried.
    per_task: [AtomicU64; 2],
    calls: AtomicU64,
}

impl Costs {
    pub(super) fn choose(&self, tasks: usize, threads: usize) -> Way {
        let [alone, shared] = self.per_task.each_ref().map(|cost| cost.load(Relaxed));
        if shared == 0 || u128::from(shared) * tasks as u128 * threads as u128 > LONGEST_ALONE.as_nanos() {
            return Way::Shared;
        }
        // Sharing must win clearly, since its time varies more and it keeps other cores busy.
        let is_quicker_alone = alone < shared + shared / 8;
        let retries = self.calls.fetch_add(1, Relaxed) % RETRY_EVERY == RETRY_EVERY - 1;
        if is_quicker_alone == retries { Way::Shared } else { Way::Alone }
    }

    /// A cost falls at once and rises slowly, since a disturbance only ever makes a call slower.
    pub(super) fn record(&self, way: Way, tasks: usize, time: Duration) {
        let (cost, sample) = (&self.per_task[way as usize], (time.as_nanos() / tasks as u128).max(1) as u64);
        let old = cost.load(Relaxed);
        cost.store(if old == 0 { sample } else { sample.min(old + old.div_ceil(4)) }, Relaxed);
    }
}

/// The latest run of calls that followed each other so closely that helpers would have stayed awake.
pub(super) struct Burst {
    epoch: Instant,
    /// In nanoseconds since the epoch.
    start: AtomicU64,
    end: AtomicU64,
}

impl Default for Burst {
    fn default() -> Self {
        Self { epoch: Instant::now(), start: AtomicU64::new(0), end: AtomicU64::new(0) }
    }
}

impl Burst {
    /// Notes that a call starts `now`, and says whether calls have kept coming for long enough to repay a wake-up.
    pub(super) fn lasts(&self, now: Instant) -> bool {
        let (now, spin) = (self.clock(now), SPIN_TIME.as_nanos() as u64);
        if now.saturating_sub(self.end.load(Relaxed)) > spin {
            self.start.store(now, Relaxed);
        }
        now.saturating_sub(self.start.load(Relaxed)) > spin
    }

    pub(super) fn extend_to(&self, end: Instant) {
        self.end.store(self.clock(end), Relaxed);
    }

    fn clock(&self, time: Instant) -> u64 {
        time.duration_since(self.epoch).as_nanos() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 320 calls go alone, if they take these microseconds alone and shared.
    fn calls_alone(costs: &Costs, microseconds: [u64; 2]) -> usize {
        let call = |_: &usize| {
            let way = costs.choose(4, 2);
            costs.record(way, 4, Duration::from_micros(microseconds[way as usize]));
            way == Way::Alone
        };
        (0..320).filter(call).count()
    }

    #[test]
    fn short_calls_go_the_quicker_way_and_follow_a_change() {
        let costs = Costs::default();
        assert_eq!(calls_alone(&costs, [36, 46]), 310);
        assert_eq!(calls_alone(&Costs::default(), [400, 250]), 10);
        assert!(calls_alone(&costs, [36, 20]) < 45);
    }

    #[test]
    fn long_calls_are_never_tried_alone() {
        assert_eq!(calls_alone(&Costs::default(), [1, 1100]), 0);
    }

    #[test]
    fn only_calls_that_keep_coming_make_a_burst() {
        let calls_before_one = |period: u64| {
            let burst = Burst::default();
            let at = |microseconds: u64| burst.epoch + Duration::from_micros(1000 + microseconds);
            (0..100).position(|call| (burst.lasts(at(call * period)), burst.extend_to(at(call * period + 30))).0)
        };
        assert_eq!([30, 150, 1000].map(calls_before_one), [Some(7), Some(2), None]);
    }
}
