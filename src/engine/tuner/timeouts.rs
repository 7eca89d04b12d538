//! How long to wait for a variant before calling it hung.

use crate::engine::journal::{Probe, ProblemInfo};
use crate::engine::measure::Request;

/// A variant has hung once it takes this many times the best one's time, and a few seconds more.
const TIMES_THE_BEST: f64 = 10.0;
const GRACE_S: f64 = 3.0;
/// The default is timed throughout, so it must never time out, however fast the best variant is.
const TIMES_THE_DEFAULT: f64 = 4.0;
/// An experiment wants the times of its slow cases too.
const TIMES_THE_BASELINE: f64 = 100.0;
/// More unrolling and optimisation can take a compiler far longer.
const TIMES_THE_BUILD: f64 = 30.0;
/// Verifying the default also makes the reference.
const CALLS_TO_VERIFY: f64 = 4.0;

/// What a variant's time is judged by.
#[derive(Clone, Copy)]
pub(super) enum Pace {
    /// The best score so far. A variant that is far behind it is of no interest.
    Best(f64),
    /// The seconds of the slowest call so far. Slow variants matter too, so a new one gets all the time it can have.
    Slowest(f64),
}

/// Seconds for one build. The default's has no limit.
pub(super) fn to_compile(probe: Option<Probe>, left_s: f64) -> Option<f64> {
    probe.map(|probe| (2.0 * GRACE_S + TIMES_THE_BUILD * probe.build_s).min(affordable(probe.build_s, left_s)))
}

/// A new variant that hangs must leave time for the rest.
fn affordable(usual_s: f64, left_s: f64) -> f64 {
    (left_s / 3.0).max(GRACE_S / 2.0 + TIMES_THE_DEFAULT * usual_s)
}

/// Seconds for `request`.
pub(super) fn to_answer(request: &Request, info: &ProblemInfo, probe: Option<Probe>, pace: Pace, left_s: f64) -> f64 {
    let timeout_s = info.handling.timeout_s.unwrap_or(f64::INFINITY);
    let request = if let Request::Metered { request, .. } = request { request } else { request };
    let elsewhere = matches!(request, Request::CheckElsewhere(_));
    let Some(probe) = probe else { return if elsewhere { f64::INFINITY } else { CALLS_TO_VERIFY * timeout_s } };
    let usual = probe.verify_s + probe.whole_sample_s() + if let Pace::Slowest(seconds) = pace { seconds } else { 0.0 };
    if elsewhere {
        // It may build and verify several other problems.
        return GRACE_S + TIMES_THE_BUILD * (probe.start_s + probe.build_s + usual);
    }
    let times = match pace {
        Pace::Slowest(_) if matches!(request, Request::Verify(_)) => f64::INFINITY,
        Pace::Slowest(_) => TIMES_THE_BEST,
        Pace::Best(_) if !info.cases.is_empty() => TIMES_THE_BASELINE,
        Pace::Best(best) => (TIMES_THE_BEST * best).max(TIMES_THE_DEFAULT),
    };
    let limit = (GRACE_S + times * usual).min(timeout_s + 2.0 * usual);
    let to_start = if info.handling.own_workers { TIMES_THE_DEFAULT * probe.start_s } else { 0.0 };
    let to_rebuild = if info.handling.just_in_time { TIMES_THE_DEFAULT * probe.build_s } else { 0.0 };
    to_start
        + to_rebuild
        + if matches!(request, Request::Verify(_)) { limit.min(affordable(usual, left_s)) } else { limit }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::config::Config;
    use crate::engine::measure::Batch;

    #[test]
    fn the_limit_follows_the_best_variant_and_the_users_timeout_but_spares_the_default() {
        let probe = Probe {
            start_s: 0.0,
            verify_s: 1.0,
            call_ms: 1e3,
            batch: Batch::SINGLE,
            sample_s: 1.0,
            build_s: 0.0,
            doubt: None,
        };
        let mut info = ProblemInfo::default();
        let limit = |info: &ProblemInfo, best| {
            to_answer(&Request::Verify(Config::default()), info, Some(probe), Pace::Best(best), 600.0)
        };
        assert_eq!([1.0, 0.5, 0.01].map(|best| limit(&info, best)), [23.0, 13.0, 11.0]);
        assert_eq!(to_answer(&Request::Verify(Config::default()), &info, Some(probe), Pace::Best(1.0), 36.0), 12.0);
        let patient = |request| to_answer(&request, &info, Some(probe), Pace::Slowest(5.0), 600.0);
        let requests = [Request::Verify(Config::default()), Request::Sample(Config::default(), Batch::SINGLE)];
        assert_eq!(requests.map(patient), [200.0, 73.0]);
        info.handling.timeout_s = Some(2.0);
        assert_eq!(limit(&info, 1.0), 6.0);
    }
}
