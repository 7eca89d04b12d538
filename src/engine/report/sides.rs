//! What `autotune compare` found: each side against the baseline at each size, and whether the gate lets it pass.

use super::page::{Page, with_interval};
use super::verdict::WIDEST_TIE;
use crate::base::config::Named;
use crate::base::text::{block, clipped, code, count, joined, markdown, number, time};
use crate::engine::journal::{DEFAULT, Ending, Gate, History, ProblemInfo, Progress, TrialId};
use crate::engine::measure::Failure;
use crate::engine::stats::Ratio;
use crate::engine::tuner::MIN_PROCESSES;

/// A comment on a pull request holds 65,536 characters.
const MAX_ROWS: usize = 100;
const MAX_FAILURES: usize = 5;
const LABEL_LETTERS: usize = 60;

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SideVerdict {
    Faster,
    Tie,
    Unconfirmed,
    Slower,
}

impl Named for SideVerdict {
    const NAMES: &[(Self, &str)] =
        &[(Self::Faster, "faster"), (Self::Tie, "tie"), (Self::Unconfirmed, "unconfirmed"), (Self::Slower, "slower")];
}

impl SideVerdict {
    fn of(speedup: Option<Ratio>, gate: Gate) -> Self {
        let widest = 1.0 + gate.fail_if_slower.unwrap_or(0.0).max(WIDEST_TIE);
        match speedup {
            Some(speedup) if speedup.is_win() => Self::Faster,
            Some(speedup) if speedup.inverse().is_win() || gate.stops(speedup) => Self::Slower,
            Some(speedup) if speedup.high < widest && speedup.inverse().high < widest => Self::Tie,
            _ => Self::Unconfirmed,
        }
    }
}

impl Gate {
    /// Whether the interval shows a slowdown, and the estimate is past the threshold.
    fn stops(self, speedup: Ratio) -> bool {
        self.fail_if_slower.is_some_and(|share| speedup.high < 1.0 && speedup.inverse().value > 1.0 + share)
    }
}

/// One side at one size.
pub(crate) struct Standing<'a> {
    pub info: &'a ProblemInfo,
    pub progress: &'a Progress,
    pub side: TrialId,
    pub failure: Option<&'a Failure>,
    pub speedup: Option<Ratio>,
    pub verdict: SideVerdict,
    /// Why it fails the comparison, if it does, as the end of a sentence about the side.
    pub objection: Option<String>,
}

impl Standing<'_> {
    pub(crate) fn label(&self) -> &str {
        &self.info.cases[self.side].variant
    }

    pub(crate) fn median_ms(&self, side: TrialId) -> Option<f64> {
        self.progress
            .trials
            .get(side)
            .filter(|trial| trial.failure.is_none())
            .and_then(|_| self.progress.median_ms(side))
    }

    fn badness(&self) -> (bool, bool, SideVerdict, Option<f64>) {
        (self.failure.is_some(), self.objection.is_some(), self.verdict, self.speedup.map(|speedup| -speedup.value))
    }
}

/// The standings of each side after the first, at each size.
pub(crate) fn standings(history: &History, gate: Gate) -> Vec<Vec<Standing<'_>>> {
    let sides = history.header.problems.first().map_or(0, |info| info.cases.len());
    let comparisons = history.problems.len() * sides.saturating_sub(1);
    let of_side = |side: TrialId| {
        let mut all = Vec::new();
        for (info, progress) in history.problems().filter(|(info, _)| side < info.cases.len()) {
            let failure = progress.trials.get(side).and_then(|trial| trial.failure.as_ref());
            let logs = progress.confirmed_logs(side, DEFAULT);
            let speedup =
                Ratio::of_one_among(&logs, comparisons).filter(|_| failure.is_none() && logs.len() >= MIN_PROCESSES);
            let verdict = SideVerdict::of(speedup, gate);
            let objection = match (failure, speedup) {
                (Some(failure), _) => Some(format!("failed ({})", failure.status.name())),
                (_, Some(speedup)) if gate.stops(speedup) => Some(format!(
                    "takes {:.1}% longer, and the limit is {}%",
                    100.0 * (speedup.inverse().value - 1.0),
                    number(100.0 * gate.fail_if_slower.unwrap_or_default())
                )),
                _ if matches!(history.ending, Some(Ending::Failed(_) | Ending::Interrupted) | None) => {
                    Some("was not compared to the end".into())
                }
                _ => (verdict == SideVerdict::Unconfirmed)
                    .then(|| "could not be judged within the budget; give a larger --budget".into()),
            };
            all.push(Standing { info, progress, side, failure, speedup, verdict, objection });
        }
        all
    };
    (1..sides).map(of_side).collect()
}

/// The standing that speaks for a side: a failure, else an objection, else the worst verdict and speed-up.
pub(crate) fn worst<'a, 'b>(standings: &'b [Standing<'a>]) -> Option<&'b Standing<'a>> {
    standings.iter().max_by(|a, b| a.badness().partial_cmp(&b.badness()).unwrap_or(std::cmp::Ordering::Equal))
}

/// The verdict of each side in a sentence. `quote` marks up a user's text.
pub(crate) fn sentences(sides: &[Vec<Standing>], quote: fn(&str) -> String) -> Vec<String> {
    let sentence = |standings: &Vec<Standing>| {
        let worst = worst(standings)?;
        let [label, baseline] =
            [worst.side, DEFAULT].map(|side| quote(&clipped(&worst.info.cases[side].variant, LABEL_LETTERS)));
        let place = if standings.len() > 1 { format!(" at {}", quote(&worst.info.title)) } else { String::new() };
        let everywhere = if standings.len() > 1 { " at every size" } else { "" };
        Some(match (&worst.objection, worst.verdict) {
            (Some(objection), _) => format!("Failed{place}: {label} {objection}."),
            (_, SideVerdict::Faster) => format!("{label} is faster than {baseline}{everywhere}."),
            (_, SideVerdict::Slower) => format!("{label} is slower than {baseline}{place}."),
            _ if standings.iter().all(|standing| standing.verdict == SideVerdict::Tie) => {
                format!("{label} ties with {baseline}{everywhere}.")
            }
            _ => format!("{label} is faster than {baseline} at some sizes, and ties at the others."),
        })
    };
    sides.iter().filter_map(sentence).collect()
}

/// The table's header and rows, as plain text. There is a row for each side at each size, the baseline's first.
pub(crate) fn table(sides: &[Vec<Standing>]) -> Vec<Vec<String>> {
    let mut rows = vec![["Size", "Side", "Time", "Speed-up (95% interval)", "Verdict"].map(String::from).into()];
    for (size, first) in sides.iter().take(1).flatten().enumerate() {
        let title = if first.info.key.is_empty() { "" } else { &first.info.title };
        let row = |side: TrialId, speedup: String, verdict: &str| {
            let takes = first.median_ms(side).map(time).unwrap_or_default();
            let label = clipped(&first.info.cases[side].variant.replace(char::is_control, " "), LABEL_LETTERS);
            vec![title.into(), label, takes, speedup, verdict.into()]
        };
        rows.push(row(DEFAULT, String::new(), "baseline"));
        for standing in sides.iter().filter_map(|standings| standings.get(size)) {
            let verdict = standing.failure.map_or(standing.verdict.name(), |failure| failure.status.name());
            rows.push(row(standing.side, with_interval(standing.speedup), verdict));
        }
    }
    rows
}

/// What the first few failures printed, each after the side's name.
pub(crate) fn failures(sides: &[Vec<Standing>]) -> Vec<(String, String)> {
    let described = |standing: &Standing| {
        let place = if standing.info.key.is_empty() { String::new() } else { format!(" at {}", standing.info.title) };
        Some((format!("{}{place}", clipped(standing.label(), LABEL_LETTERS)), standing.failure?.detail.clone()))
    };
    let mut failures: Vec<_> = sides.iter().flatten().filter_map(described).collect();
    failures.dedup_by(|a, b| a.1 == b.1);
    failures.truncate(MAX_FAILURES);
    failures
}

/// Why the answers were not compared, if the sides are revisions of a kernel.
pub(crate) fn unverified(history: &History) -> Option<String> {
    let doubt = history
        .problems()
        .find_map(|(info, progress)| progress.doubt(info))
        .filter(|_| !history.header.kernel.is_empty())?;
    Some(format!("The answers are unverified: {}.", doubt.reason()))
}

/// A page without pictures or links, since it is meant to be pasted.
pub(super) fn render(history: &History, gate: Gate) -> Page {
    let (mut page, sides, header) = (Page::default(), standings(history, gate), &history.header);
    page.say(format!(
        "### Comparison{}",
        if header.kernel.is_empty() { String::new() } else { format!(" of {}", markdown(&header.kernel)) }
    ));
    if let Some(Ending::Failed(why)) = &history.ending {
        page.say("**The comparison failed.**");
        page.say(block("text", why));
    } else {
        sentences(&sides, code).iter().for_each(|sentence| page.say(format!("**{sentence}**")));
    }
    unverified(history).into_iter().for_each(|warning| page.say(warning));
    let mut rows = table(&sides);
    let left_out = rows.drain(rows.len().min(1 + MAX_ROWS)..).count();
    page.folded(rows.len() > 13, "Every size", |page| {
        page.plain_table(rows);
        if left_out > 0 {
            page.say(format!("`--json` has the other {}.", count(left_out as u64, "row")));
        }
    });
    for (name, detail) in failures(&sides) {
        page.say(format!("{}:", markdown(&name)));
        page.say(block("text", &detail));
    }
    let method = match sides.iter().flatten().count() {
        ..=1 => "The sides took turns in random order.".into(),
        all => format!(
            "The sides took turns in random order, and the {all} intervals are widened so that all hold together."
        ),
    };
    let notes = joined(history.notes.iter().map(|note| format!(" Note: {note}.")), "");
    page.say(markdown(&clipped(&format!("A speed-up is the baseline's time divided by the side's. It comes from neighbouring samples, so it can differ from the ratio of the median times. {method}{notes}"), 2000)));
    page.folded(true, "Repeating this comparison", |page| page.circumstances_of(history));
    page
}

#[test]
fn a_wide_interval_is_no_tie_and_the_gate_needs_both_certainty_and_size() {
    let judge = |[low, value, high]: [f64; 3], share: f64| {
        let (speedup, gate) = (Ratio { value, low, high }, Gate { fail_if_slower: Some(share) });
        (SideVerdict::of(Some(speedup), gate), gate.stops(speedup))
    };
    assert_eq!(judge([0.88, 0.9, 0.92], 0.03), (SideVerdict::Slower, true));
    assert_eq!(judge([0.96, 0.98, 0.99], 0.03), (SideVerdict::Slower, false));
    assert_eq!(judge([0.9, 0.95, 1.01], 0.03), (SideVerdict::Tie, false));
    assert_eq!(judge([0.8, 0.95, 1.1], 0.03), (SideVerdict::Unconfirmed, false));
    assert_eq!(judge([0.8, 0.95, 1.1], 0.5), (SideVerdict::Tie, false));
    assert_eq!(judge([1.05, 1.5, 2.0], 0.03), (SideVerdict::Faster, false));
}
