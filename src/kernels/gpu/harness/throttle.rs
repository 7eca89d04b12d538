//! Timing a call again if the GPU was throttled.

use std::time::{Duration, Instant};

use crate::engine::measure::ClockRates;
use crate::runtime::device::ClockReading;

/// A reading takes longer than a short call, and the clock changes far more slowly, so one serves for this long.
const READING_LASTS: Duration = Duration::from_millis(10);
/// A GPU that is still throttled after this many repeats is at its limit for good, and then its times are the true ones.
const MAX_REPEATS: u32 = 3;

type Reader = Box<dyn Fn() -> Option<ClockReading>>;

pub(super) struct Throttle {
    read: Option<Reader>,
    latest: Option<(Instant, ClockReading)>,
    /// How many calls in a row were repeated. It starts again only when the GPU is found unthrottled.
    repeats: u32,
    pub rates: ClockRates,
}

impl Throttle {
    pub(super) fn new(read: Option<Reader>) -> Self {
        Self { read, latest: None, repeats: 0, rates: ClockRates::default() }
    }

    /// Whether the call that has just ended must be timed again. If so, the GPU has had a rest.
    pub(super) fn spoiled_the_call(&mut self) -> bool {
        if self.latest.is_none_or(|(time, _)| time.elapsed() >= READING_LASTS) {
            self.latest = self.read.as_ref().and_then(|read| read()).map(|reading| (Instant::now(), reading));
        }
        let Some((_, ClockReading { mhz, throttled_by })) = self.latest else { return false };
        let repeats = throttled_by.is_some() && self.repeats < MAX_REPEATS;
        self.repeats = if throttled_by.is_some() { self.repeats + u32::from(repeats) } else { 0 };
        self.rates.add(ClockRates {
            mhz: Some([mhz; 2]),
            repeated: repeats.into(),
            kept: (throttled_by.is_some() && !repeats).into(),
            reasons: throttled_by.into_iter().map(String::from).collect(),
        });
        if repeats {
            std::thread::sleep(READING_LASTS * self.repeats);
        }
        repeats
    }
}
