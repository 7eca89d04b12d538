//! The table with a row for each problem of a tuning run, which both the terminal and the page show.

use super::objective::quantity;
use super::page::with_interval;
use super::verdict::label;
use crate::engine::journal::{DEFAULT, History, ProblemInfo, Progress};

/// The header and the rows, as plain text.
pub(super) fn overview(history: &History) -> Vec<Vec<String>> {
    let goal = history.header.problems.first().map(|info| &info.objective.goals[0]).filter(|goal| !goal.is_time());
    let row = |(info, progress): (&ProblemInfo, &Progress)| {
        let (outcome, goal) = (progress.outcome, &info.objective.goals[0].expression);
        let doubt = if outcome.is_some() && progress.doubt(info).is_some() { ", unverified" } else { "" };
        let speedup = match outcome {
            Some(outcome) if outcome.stored == DEFAULT => "the default is stored".into(),
            _ => with_interval(outcome.filter(|_| progress.has_ratios()).map(|outcome| outcome.speedup)),
        };
        let value =
            outcome.and_then(|outcome| progress.median(outcome.stored, goal)).map(|value| quantity(goal, value));
        let trials = progress.trials.len().to_string();
        vec![info.title.clone(), format!("{}{doubt}", label(progress)), speedup, value.unwrap_or_default(), trials]
    };
    let [speedup, value] =
        goal.map_or(["Speed-up (95% interval)", "Time"], |goal| ["Improvement (95% interval)", &goal.expression]);
    let header = ["Problem", "Verdict", speedup, value, "Trials"].map(String::from).into();
    [header].into_iter().chain(history.tuned().into_iter().map(row)).collect()
}
