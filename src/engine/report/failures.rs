//! What failed in a run, and which parameter values never worked.

use std::collections::HashSet;

use super::page::Page;
use super::verdict::changes;
use super::{TRIALS, grouped};
use crate::base::config::{Config, Named, Value};
use crate::base::text::{block, clipped, code, count, joined, listed, markdown};
use crate::engine::journal::{History, ProblemInfo};
use crate::engine::measure::Failure;

const MAX_VALUES: usize = 5;
const MAX_ROWS: usize = 10;
/// How much of a failure is quoted.
const LINES: usize = 4;
const LETTERS: usize = 200;

type Failed<'a> = (&'a ProblemInfo, &'a Config, &'a Failure);

/// The trials that failed. In tuning, one that only broke a requirement has not failed.
fn failed(history: &History) -> Vec<Failed<'_>> {
    let trials = history.problems().flat_map(|(info, progress)| progress.trials.iter().map(move |trial| (info, trial)));
    let trials = trials.filter(|(info, trial)| !trial.is_rejected() || !info.cases.is_empty());
    trials.filter_map(|(info, trial)| Some((info, &trial.config, trial.failure.as_ref()?))).collect()
}

/// The values with which every trial failed, each with its failures. A value is left out if others already account
/// for its failures, since it may only have been tried beside them.
fn failing_values<'a>(history: &'a History, failed: &[Failed<'a>]) -> Vec<((&'a str, &'a Value), Vec<&'a Failure>)> {
    let trials = history.problems.iter().flat_map(|progress| &progress.trials);
    let working = trials.filter(|trial| trial.failure.is_none() || trial.is_rejected());
    let worked: HashSet<_> = working.flat_map(|trial| trial.config.iter()).collect();
    let suspects = |config: &'a Config| config.iter().filter(|setting| !worked.contains(setting)).collect::<Vec<_>>();
    // With nothing that worked, no value stands out.
    let all: Vec<_> = failed.iter().filter(|_| !worked.is_empty()).map(|&(_, config, _)| suspects(config)).collect();
    let is_complete =
        history.problems().all(|(info, progress)| info.default.iter().count() == 1 || progress.has_tried_all(info));
    let (mut unexplained, mut found) = (all.iter().collect::<Vec<_>>(), Vec::new());
    while found.len() < MAX_VALUES {
        let mut counts = std::collections::HashMap::new();
        unexplained.iter().copied().flatten().for_each(|setting| *counts.entry(*setting).or_insert(0) += 1);
        // One failure points to a value only if no other configuration has it, and the trial has no other suspect.
        let telling = unexplained.iter().flat_map(|settings| {
            settings.iter().filter(|setting| is_complete && settings.len() == 1 || counts[*setting] > 1)
        });
        let Some(&setting) = telling.min_by_key(|setting| std::cmp::Reverse(counts[*setting])) else { break };
        unexplained.retain(|settings| !settings.contains(&setting));
        let with_it = all.iter().zip(failed).filter(|(settings, _)| settings.contains(&setting));
        found.push((setting, with_it.map(|(_, (.., failure))| *failure).collect()));
    }
    found
}

/// "2 wrong and 1 crashed".
fn statuses<'a>(failures: impl Iterator<Item = &'a Failure>) -> String {
    let groups = grouped(failures, |failure| failure.status);
    let name = |failures: &[&Failure]| failures[0].status.name().replace('_', " ");
    match &groups[..] {
        [(_, failures)] => name(failures),
        _ => listed(
            &groups.iter().map(|(_, failures)| format!("{} {}", failures.len(), name(failures))).collect::<Vec<_>>(),
        ),
    }
}

/// Sentences on the failures, each with the lines that it introduces. `quote` marks up a setting.
pub(super) fn summary(history: &History, quote: fn(&str) -> String) -> Vec<(String, Vec<String>)> {
    let failed = failed(history);
    if failed.is_empty() {
        return Vec::new();
    }
    let trials = count(history.problems.iter().map(|progress| progress.trials.len() as u64).sum(), "trial");
    let all = format!("{} of {trials} failed ({}).", failed.len(), statuses(failed.iter().map(|failed| failed.2)));
    let of_value = |((name, value), failures): ((&str, &Value), Vec<&Failure>)| {
        let (setting, how) = (quote(&format!("{name}={value}")), statuses(failures.iter().copied()));
        let sentence = match failures.len() {
            1 => format!("The only trial with {setting} failed ({how}):"),
            all => format!("All {all} trials with {setting} failed ({how}). The first one said:"),
        };
        (sentence, excerpt(&failures[0].detail))
    };
    let values = failing_values(history, &failed);
    if values.is_empty() {
        let (info, config, failure) = failed[0];
        let first = format!("The first was {}, for {}:", quote(&config.title()), quote(&info.title));
        return vec![(format!("{all} {first}"), excerpt(&failure.detail))];
    }
    [(all, Vec::new())].into_iter().chain(values.into_iter().map(of_value)).collect()
}

impl Page {
    pub(super) fn failures(&mut self, history: &History) {
        let failed = failed(history);
        if failed.is_empty() {
            return;
        }
        self.say("## Failures");
        for (sentence, lines) in summary(history, code) {
            self.say(sentence);
            if !lines.is_empty() {
                self.say(block("text", &lines.join("\n")));
            }
        }
        let row = |&(info, config, failure): &Failed| {
            let problem = if history.problems.len() > 1 { &info.title } else { "" };
            let changed = Some(changes(info, config)).filter(|changed| !changed.is_empty());
            let cells = [problem, changed.as_deref().unwrap_or("none"), failure.status.name(), &failure.detail];
            cells.map(|cell| joined(excerpt(cell).iter().map(|line| markdown(line)), "<br>"))
        };
        let changed =
            if history.header.experiment.is_some() { "Changes from the baseline" } else { "Changes from the default" };
        let values = failing_values(history, &failed);
        let is_explained = |config: &Config| values.iter().any(|((name, value), _)| config.get(name) == Some(value));
        let rows: Vec<_> =
            failed.iter().filter(|(_, config, _)| !is_explained(config)).take(MAX_ROWS).map(row).collect();
        if rows.len() > usize::from(values.is_empty()) {
            self.table(["Problem", changed, "Status", "Detail"], rows);
        }
        self.say(format!("[{TRIALS}]({TRIALS}) has every failure in full."));
    }
}

/// The first lines of `text`.
fn excerpt(text: &str) -> Vec<String> {
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    let mut shown: Vec<_> = lines.by_ref().take(LINES).map(|line| clipped(line, LETTERS)).collect();
    shown.extend(lines.next().map(|_| "…".into()));
    shown
}

#[test]
fn a_value_is_blamed_only_if_it_never_worked_and_no_other_explains_its_failures() {
    use crate::engine::journal::{Header, Journal, Trial};
    let said_of = |size: u64, trials: &[(i32, i32, bool)]| {
        let header =
            Header { problems: vec![ProblemInfo { size: Some(size), ..ProblemInfo::default() }], ..Header::example() };
        let mut history = Journal::in_memory(header).into_history();
        history.problems[0].trials.extend(trials.iter().map(|&(a, b, works)| Trial {
            failure: (!works).then(|| Failure::build("no")),
            ..Trial::timed(Config::from([("a", a), ("b", b)]), [1.0; 2])
        }));
        joined(summary(&history, str::to_owned).into_iter().skip(1).map(|(sentence, _)| sentence), " ")
    };
    let said = |trials: &[(i32, i32, bool)]| said_of(trials.len() as u64, trials);
    assert_eq!(said_of(100, &[(0, 0, true), (0, 1, false)]), "");
    // `b` = 2 never worked either, but was only tried beside `a` = 1.
    assert_eq!(
        said(&[(0, 0, true), (0, 1, true), (1, 0, false), (1, 2, false)]),
        "All 2 trials with a=1 failed (build failed). The first one said:"
    );
    assert_eq!(said(&[(0, 0, true), (0, 1, false)]), "The only trial with b=1 failed (build failed):");
    assert_eq!(said(&[(0, 0, true), (1, 1, false)]), "");
    assert_eq!(said(&[(0, 0, true), (1, 0, true), (0, 1, true), (1, 1, false)]), "");
}
