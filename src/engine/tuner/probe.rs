//! The first stage: what the default costs, from which all else is planned.

use super::session::{Session, Stop};
use super::{Stage, Task, screen};
use crate::base::text::time;
use crate::engine::journal::{Event, KernelKind, Probe};
use crate::engine::measure::{Failure, Measurement, Request};
use crate::engine::stats::rounded;

/// A metric is questioned once it is this much more than ten times the wall time.
const FAR_ABOVE_MS: f64 = 100.0;

/// Verifies and times the default, which becomes the first trial.
pub(super) fn run(session: &mut Session, task: &Task) -> Result<Probe, Stop> {
    session.show(Stage::Probe);
    let probe = match session.progress().probe {
        Some(probe) => probe,
        None => first_look(session, task)?,
    };
    // A range may well begin with sizes that are too small to time.
    if task.info.handling.min_time.is_some()
        && session.min_time().is_none()
        && session.history().header.range.is_empty()
        && session.history().header.comparison.is_none()
    {
        let remedy = "give it more work, or have it print its own time for `metric`";
        session.note(format!("most of the time of {} goes on starting a process; {remedy}", task.info.title))?;
    }
    // Only a command's own `metric` can be more than the time that its sample took.
    if task.info.handling.single_calls && probe.call_ms > FAR_ABOVE_MS + 10.0 * probe.sample_s * 1e3 {
        let [own, wall] = [probe.call_ms, probe.sample_s * 1e3].map(time);
        let remedy = "check that `metric` matches a time in milliseconds";
        session.note(format!("{} gives its time as {own}, but runs for only {wall}; {remedy}", task.info.title))?;
    }
    screen::ensure(session, &task.info.default)?;
    Ok(probe)
}

fn first_look(session: &mut Session, task: &Task) -> Result<Probe, Stop> {
    let default = || task.info.default.clone();
    let time = |session: &mut Session, request| {
        session.measure(request)?.map(|(sample, _)| sample.ms).map_err(|failure| session.default_failed(&failure))
    };
    let modified = || task.info.provenance.iter().flat_map(|provenance| provenance.modified());
    let before: Vec<_> = modified().collect();
    let began = session.now();
    session.restart()?;
    let started = session.now();
    session.compile(&[default()])?.map_err(|failure| session.default_failed(&failure))?;
    let compiled = session.now();
    let verified = session.measure(Request::Verify(default()))?;
    let (Measurement { ms: first_ms, .. }, doubt) = verified.map_err(|failure| session.default_failed(&failure))?;
    let verify_s = session.now() - compiled;

    let batch = |ms: f64| task.info.batch(ms);
    let sample = |session: &mut Session, guess_ms: f64| {
        let began = session.now();
        time(session, Request::Sample(default(), batch(guess_ms))).map(|ms| (ms, session.now() - began))
    };
    // The first call is cold, so the batch is sized twice.
    let (mut call_ms, mut sample_s) = sample(session, first_ms)?;
    if batch(call_ms).lead_in {
        let (ms, seconds) = sample(session, call_ms)?;
        sample_s = if batch(call_ms) == batch(first_ms) { sample_s.min(seconds) } else { seconds };
        call_ms = call_ms.min(ms);
    }
    let remedy = |failure: Failure| {
        Failure::new(failure.status, failure.detail + "; if the time is right, state or correct its work")
    };
    session.plausible(call_ms).map_err(|failure| session.default_failed(&remedy(failure)))?;
    session.verify_again(&default())?.map_err(|failure| session.default_failed(&failure))?;
    // A problem that the default itself gets wrong would fail every challenger, at the very end.
    if task.info.kind() == KernelKind::File && task.info.cases.is_empty() {
        session.ask(Request::CheckElsewhere(default()))?.map_err(|failure| session.default_failed(&failure))?;
    }
    let [start_s, build_s, verify_s, sample_s] = [started - began, compiled - started, verify_s, sample_s].map(rounded);
    let probe = Probe { start_s, verify_s, call_ms, batch: batch(call_ms), sample_s, build_s, doubt };
    let (written, touched) = (modified().zip(before).filter(|(now, before)| now != before).map(|((name, _), _)| name))
        .partition(|name| task.info.provenance.as_ref().is_some_and(|provenance| provenance.differs(name)));
    session.record(Event::Probed { probe, written, touched })?;
    Ok(probe)
}
