//! The progress bar, or plain lines in a pipe. It is drawn between measurements only, and has no thread of its own.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::output::tell;
use crate::base::text::{count, duration, number, time};
use crate::engine::journal::History;
use crate::engine::tuner::{Observer, Stage};

const REDRAW: Duration = Duration::from_millis(500);
const RELOG: Duration = Duration::from_secs(15);
const STEPS: u64 = 1000;

pub(crate) struct Progress {
    bar: ProgressBar,
    /// When the last update was, and for which problem and stage.
    shown: Option<(Instant, usize, Stage)>,
}

impl Progress {
    pub(crate) fn new() -> Self {
        let style =
            ProgressStyle::with_template("{prefix} [{wide_bar}]\n{wide_msg}").unwrap_or(ProgressStyle::default_bar());
        Self { bar: ProgressBar::new(STEPS).with_style(style.progress_chars("=> ")), shown: None }
    }

    /// After Ctrl-C the bar stays: the terminal's `^C` has moved the cursor, so clearing would miss a line.
    pub(super) fn end(self, interrupted: bool) {
        if interrupted && self.shown.is_some() && !self.bar.is_hidden() {
            self.bar.set_draw_target(ProgressDrawTarget::hidden());
            tell("");
        }
    }
}

impl Observer for Progress {
    fn progress(&mut self, history: &History, problem: usize, stage: Stage) {
        let piped = self.bar.is_hidden();
        let pause = if piped { RELOG } else { REDRAW };
        // A run over a range moves among its sizes too often to log each move.
        let is_range = !history.header.range.is_empty();
        let is_recent = |(at, shown_problem, shown_stage): (Instant, usize, Stage)| {
            (is_range || (shown_problem, shown_stage) == (problem, stage)) && at.elapsed() < pause
        };
        // A problem counts as being sized up until it has its first trial.
        let is_sizing = stage == Stage::Probe || history.problems[problem].trials.is_empty();
        if self.shown.is_some_and(is_recent) || piped && is_sizing {
            return;
        }
        self.shown = Some((Instant::now(), problem, stage));
        let (progress, is_experiment) = (&history.problems[problem], history.header.experiment.is_some());
        let doing = match stage {
            Stage::Probe => "sizing up",
            Stage::Screen if is_experiment => "verifying",
            Stage::Screen => "searching",
            Stage::Race => "racing",
            Stage::Confirm => "confirming",
            Stage::Compare => "measuring",
        };
        let place = if history.problems.len() > 1 && !is_range {
            format!(" ({} of {})", problem + 1, history.problems.len())
        } else {
            String::new()
        };
        let left = duration((history.budget_s - history.spent_s).max(0.0));
        let state = format!("{doing} {}{place}", history.header.problems[problem].title);
        let best = progress.best().filter(|_| !is_experiment).and_then(|(trial, speedup)| {
            if let Some(goal) = progress.objective.goals.first().filter(|goal| !goal.is_time()) {
                return Some(format!(
                    ", best {} = {}",
                    goal.expression,
                    number(progress.median(trial, &goal.expression)?)
                ));
            }
            Some(format!(", best {} ({speedup:.2}x)", time(progress.median_ms(trial)?)))
        });
        let tried = count(progress.trials.len() as u64, if is_experiment { "case" } else { "trial" });
        let message = format!("{state}: {tried}{}", best.unwrap_or_default());
        if piped {
            return tell(&format!("{message}; {left} left"));
        }
        // The bar shrinks to fit the terminal, and the message is cut to fit it.
        self.bar.set_prefix(format!("{left} left"));
        self.bar.set_message(message.replace(char::is_control, " "));
        self.bar.set_position((STEPS as f64 * history.spent_s / history.budget_s) as u64);
    }

    fn note(&mut self, note: &str) {
        self.bar.suspend(|| super::note(note));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
