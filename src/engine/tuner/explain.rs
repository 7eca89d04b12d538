//! After a win is stored, profiles the winner and the default briefly, so that the report can say why it won.

use super::budget::Costs;
use super::session::{Session, Stop};
use crate::engine::journal::{DEFAULT, Event, Outcome, Verdict};
use crate::engine::measure::{Reply, Request};

/// The time for each kind of measurement, unless one call takes longer.
const LOOK_S: f64 = 0.06;
/// The time to read a program's symbols.
const ANALYSIS_S: f64 = 0.1;
/// Profiling may take this share of a problem's time.
const SHARE: f64 = 0.05;

/// The time to profile two variants. Each needs a warm-up call, counters, samples and a trace.
fn cost_s(costs: Costs) -> f64 {
    2.0 * (2.0 * LOOK_S.max(costs.sample) + 2.0 * costs.sample + ANALYSIS_S)
}

/// The time to reserve for profiling. It is taken from the search, and only if the search has plenty.
pub(super) fn allowance(session: &Session, costs: Costs, end: f64) -> f64 {
    let (time, wanted) = (end - session.now(), 1.25 * cost_s(costs));
    let is_spare = wanted <= SHARE * time && time - wanted >= 2.0 * costs.least_useful();
    if is_spare && is_possible(session) && session.progress().plan.is_none() { wanted } else { 0.0 }
}

/// Profiling needs a worker to spare. In the caller's process it could not be cut short, and would disturb threads and
/// signals. It explains only a gain in time.
fn is_possible(session: &Session) -> bool {
    !session.history().header.confirms_in_blocks() && session.info().objective.goals[0].is_time()
}

pub(super) fn run(session: &mut Session, outcome: Outcome, costs: Costs) -> Result<(), Stop> {
    let Some(probe) = session.progress().probe else { return Ok(()) };
    if outcome.verdict != Verdict::Faster || !is_possible(session) || session.time_left() < cost_s(costs) / 2.0 {
        return Ok(());
    }
    for trial in [outcome.stored, DEFAULT] {
        // When each call is a whole process, the kernel's reported speed-up says little about the wall time.
        let is_quicker = trial != DEFAULT && !session.info().handling.single_calls;
        let batches = LOOK_S / costs.sample * if is_quicker { outcome.speedup.value } else { 1.0 };
        let calls = (batches * f64::from(probe.batch.calls)).clamp(1.0, 1e8) as u32;
        let request = Request::Observe(session.progress().trials[trial].config.clone(), calls);
        // A failure here does not affect the verdict.
        match session.ask(request) {
            Ok(Ok(Reply::Observed(seen))) => {
                session.record(Event::Observed { trial, seen: Box::new((*seen).into()) })?
            }
            Err(Stop::Interrupted) => return Err(Stop::Interrupted),
            _ => break,
        }
    }
    Ok(())
}
