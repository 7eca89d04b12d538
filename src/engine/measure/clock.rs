//! A clock that stands still while its process is suspended, as by Ctrl-Z or a batch system.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(200);
/// A longer gap between ticks counts as a suspension. Even a busy machine wakes a sleeping thread sooner.
const LONGEST_GAP: Duration = Duration::from_secs(1);

/// A process is not told that it was suspended, so a background thread reads the time regularly to detect gaps.
#[derive(Clone, Debug)]
pub(crate) struct Clock {
    began: Instant,
    /// This is `None` if there is no background thread. A suspension then counts as time spent.
    ticks: Option<Arc<Mutex<Ticks>>>,
}

#[derive(Debug)]
struct Ticks {
    last: Instant,
    suspended: Duration,
}

impl Ticks {
    fn tick(&mut self, now: Instant) {
        let gap = now - std::mem::replace(&mut self.last, now);
        if gap > LONGEST_GAP {
            self.suspended += gap - TICK;
        }
    }
}

fn tick(ticks: &Mutex<Ticks>) -> (Instant, Duration) {
    let mut ticks = ticks.lock().unwrap_or_else(PoisonError::into_inner);
    ticks.tick(Instant::now());
    (ticks.last, ticks.suspended)
}

impl Default for Clock {
    /// A placeholder clock without a thread, for settings whose run has not started.
    fn default() -> Self {
        Self { began: Instant::now(), ticks: None }
    }
}

impl Clock {
    pub(crate) fn start() -> Self {
        let began = Instant::now();
        let ticks = Arc::new(Mutex::new(Ticks { last: began, suspended: Duration::ZERO }));
        let shared = Arc::downgrade(&ticks);
        let ticking = std::thread::Builder::new().spawn(move || {
            while shared.upgrade().map(|ticks| tick(&ticks)).is_some() {
                std::thread::sleep(TICK);
            }
        });
        Self { began, ticks: ticking.ok().map(|_| ticks) }
    }

    pub(crate) fn now(&self) -> Duration {
        let (now, suspended) = self.ticks.as_deref().map_or((Instant::now(), Duration::ZERO), tick);
        (now - self.began).saturating_sub(suspended)
    }

    pub(crate) fn suspended(&self) -> Duration {
        self.ticks.as_deref().map_or(Duration::ZERO, |ticks| tick(ticks).1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_tick_is_time_spent_and_a_long_gap_is_not() {
        let began = Instant::now();
        let mut ticks = Ticks { last: began, suspended: Duration::ZERO };
        let suspended = [900, 1800, 61_800, 62_000].map(|ms| {
            ticks.tick(began + Duration::from_millis(ms));
            ticks.suspended.as_millis()
        });
        assert_eq!(suspended, [0, 0, 59_800, 59_800]);
    }
}
