//! The shortest time in which a call can have done its work. A shorter one means that the compiler removed the
//! work, or moved it out of the timed loop.

use std::hint::black_box;
use std::time::Duration;

use super::{Batch, Failure, Kernel, PlainHarness, Runner, ceilings};
use crate::base::config::Config;
use crate::base::error::Result;
use crate::engine::journal::{MinPlausibleTime, Work};
use crate::engine::stats::median;

/// A time is implausible if it implies more than this many times the measured peak rate.
const BEYOND_PEAK: f64 = 4.0;
/// A call must take this many times as long as an empty call, whose time varies that much on a shared machine.
const BEYOND_EMPTY: f64 = 2.5;
const NANOSECOND_MS: f64 = 1e-6;
const SAMPLES: usize = 7;

/// The hardware's peak rates per millisecond. A rate that is `None` is measured on the CPUs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Peaks {
    pub bytes: Option<f64>,
    pub operations: Option<f64>,
}

/// The limit that follows from the work of a call, if any is stated.
pub(crate) fn of_work(work: Work, peaks: Peaks) -> Option<MinPlausibleTime> {
    let bound = |amount: Option<f64>, known: Option<f64>, measure: fn() -> f64, peak: &str| {
        // Unoptimised code cannot measure this machine's peaks, and would call a sound kernel implausible.
        let measured = || (!cfg!(debug_assertions)).then(|| (0..3).map(|_| measure()).fold(0.0, f64::max));
        let ms = amount? / known.or_else(measured)? / BEYOND_PEAK;
        let shorter_is = format!("is over {BEYOND_PEAK} times as fast as {peak} allows, so the work was not all timed");
        Some(MinPlausibleTime { ms, shorter_is, is_advisory: false })
    };
    // Half of the measured operations are multiply-adds, which people count as two.
    let arithmetic = || 1.5 * ceilings::operations_per_ms::<f32>();
    let bounds = [
        bound(work.bytes, peaks.bytes, ceilings::first_level_bytes_per_ms, "the peak bandwidth"),
        bound(work.operations, peaks.operations, arithmetic, "the peak arithmetic"),
    ];
    bounds.into_iter().flatten().max_by(|a, b| a.ms.total_cmp(&b.ms))
}

/// The limit that follows from timing `empty`, which does no work. It should read a clock if the real kernel does.
pub(crate) fn of_empty_call(empty: &dyn Fn() -> Option<Duration>) -> MinPlausibleTime {
    struct Empty<'a>(&'a dyn Fn() -> Option<Duration>);
    impl Kernel for Empty<'_> {
        type Variant = ();

        fn build(&mut self, _: &Config) -> Result<(), Failure> {
            Ok(())
        }

        fn poison(&mut self) {}

        fn run(&mut self, (): &()) -> Result<Option<Duration>, Failure> {
            Ok(self.0())
        }

        fn check(&mut self) -> Result<(), Failure> {
            Ok(())
        }
    }
    let mut runner = Runner::new(PlainHarness(Empty(black_box(empty))));
    let mut sample = || {
        runner.sample(Config::default(), Batch { calls: 10_000, lead_in: true }).map_or(0.0, |(sample, _)| sample.ms)
    };
    let ms = BEYOND_EMPTY * median(&[(); SAMPLES].map(|()| sample())) + NANOSECOND_MS;
    MinPlausibleTime {
        ms,
        shorter_is: "cannot be told from an empty call, so the work was not timed".into(),
        is_advisory: false,
    }
}
