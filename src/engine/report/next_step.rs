//! The one thing to do after a run.

use std::path::Path;

use crate::base::text::typable;
use crate::engine::journal::{Caller, Ending, History, KernelKind, ProblemInfo, Snippet, Verdict};

pub(super) const CALL_AS_BEFORE: &str = "Call the function as before. It loads the result itself.";

/// An instruction. If there is code, it ends in a colon.
pub(crate) struct Step {
    pub instruction: String,
    pub code: Option<Snippet>,
}

impl Step {
    fn new(instruction: &str, code: impl Into<Option<Snippet>>) -> Self {
        Self { instruction: instruction.into(), code: code.into() }
    }
}

impl std::fmt::Display for Step {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.instruction)?;
        self.code.iter().flat_map(|snippet| snippet.code.lines()).try_for_each(|line| write!(f, "\n  {line}"))
    }
}

/// A run that failed has no next step, since its error gives the remedy. Nor has a comparison, which ends in its verdict.
pub(crate) fn next_step(history: &History, out: &Path) -> Option<Step> {
    if history.header.comparison.is_some() || matches!(history.ending, Some(Ending::Failed(_))) {
        return None;
    }
    finishing(history, out).or_else(|| using(history))
}

/// What to do if the run has work left, or found nothing to store.
pub(super) fn finishing(history: &History, out: &Path) -> Option<Step> {
    let header = &history.header;
    match (&history.ending, history.needed_budget_s) {
        (Some(Ending::Failed(_)), _) => None,
        (None | Some(Ending::Interrupted), _) | (_, Some(_)) => Some(resuming(history, out)),
        _ if header.part.is_some() => {
            Some(Step::new("When all shards have finished, give their folders to `autotune merge`.", None))
        }
        _ if history.problems.iter().any(|progress| progress.verdict() == Verdict::Infeasible) => {
            Some(Step::new("Loosen the requirement, and tune again.", None))
        }
        _ => None,
    }
}

fn resuming(history: &History, out: &Path) -> Step {
    let (run, budget_s) = (&history.header.run, history.needed_budget_s);
    let what = if budget_s.is_some() { "Continue the run with a larger budget" } else { "Continue the run" };
    let settings = run.caller.resuming(out, budget_s);
    let (instruction, language, code) = match run.caller {
        Caller::Command if run.command.is_empty() => {
            (format!("{what}, by adding this to its command:"), "sh", settings)
        }
        Caller::Command => (format!("{what}:"), "sh", run.command_with(Some(settings))),
        Caller::Rust => (format!("{what}, by adding this to the `Tuner`:"), "rust", settings),
        Caller::Python => (format!("{what}, by passing this to `autotune.tune`:"), "python", settings),
        Caller::Decorator => {
            let budget = run.caller.budget(budget_s.unwrap_or(history.budget_s));
            ("Pass this to `@autotune.tuned`, and call the function again:".into(), "python", budget)
        }
    };
    Step::new(&instruction, Snippet::new(language, code))
}

/// The last problem for which something was stored.
pub(super) fn last_stored(history: &History) -> Option<&ProblemInfo> {
    let stored = history.problems().filter(|(_, progress)| progress.outcome.is_some());
    stored.last().map(|(info, _)| info)
}

/// The code that loads the result of `info`, in the kernel's own language. A command also names the run's cache.
pub(super) fn own_usage(history: &History, info: &ProblemInfo) -> Snippet {
    let mut snippet = info.own_usage();
    let cache = history.header.run.cache.as_ref().filter(|_| info.kind() == KernelKind::File);
    snippet.code.extend(cache.map(|cache| format!(" --cache {}", typable(cache))));
    snippet
}

fn using(history: &History) -> Option<Step> {
    if history.header.experiment.is_some() {
        return Some(Step::new("Open report.html in a browser to see the plots.", None));
    }
    let (info, run) = (last_stored(history)?, &history.header.run);
    let cache =
        run.cache.as_ref().map(|cache| format!(", with AUTOTUNE_CACHE={} set", typable(cache))).unwrap_or_default();
    Some(match info.kind() {
        _ if run.caller == Caller::Decorator => Step::new(CALL_AS_BEFORE, None),
        KernelKind::BuiltIn => Step::new(
            &format!(
                "Call the kernel from your program{cache}. It loads the result itself.\nThe report shows the code."
            ),
            None,
        ),
        KernelKind::File => Step::new("Print the result as a C header for your build:", own_usage(history, info)),
        KernelKind::Linked => Step::new(&format!("Load the result in your program{cache}:"), own_usage(history, info)),
    })
}
