//! `report.md`.

use super::effects::{Effect, Level, effects};
use super::text::{code, count, duration, fence, interval, markdown, time};
use super::verdict::{changes, sentence};
use super::{SAMPLES, TRIALS, noise, plots};
use crate::config::Named;
use crate::journal::{Brief, DEFAULT, Ending, History, Progress, TrialId, Verdict};
use crate::measure::Floor;
use crate::stats::Ratio;

const LEADERS: usize = 6;
const FAILURES: usize = 10;
/// A fitted effect is named only for values that were timed this often.
const FEWEST_TRIALS: usize = 3;

#[derive(Default)]
pub(super) struct Page {
    pub markdown: String,
    /// The names and contents of the files that it shows.
    pub plots: Vec<(String, String)>,
}

pub(super) fn render(history: &History) -> Page {
    let mut page = Page::default();
    page.opening(history);
    page.machine(history);
    for (number, (brief, progress)) in
        history.problems().enumerate().filter(|(_, (_, progress))| !progress.trials.is_empty())
    {
        let heading = if history.problems.len() > 1 {
            page.say(format!("## {}", markdown(&brief.title)));
            page.say(sentence(brief, progress, code));
            "###"
        } else {
            "##"
        };
        page.leaders(heading, brief, progress, number + 1);
        page.parameters(heading, brief, progress, number + 1);
    }
    page.failures(history);
    page.warnings(history);
    page.usage(history);
    page.markdown.pop();
    page
}

impl Page {
    fn say(&mut self, paragraph: impl AsRef<str>) {
        self.markdown += &format!("{}\n\n", paragraph.as_ref());
    }

    /// The cells are Markdown already.
    fn table<const N: usize>(&mut self, header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        let lines = [header.map(String::from), [(); N].map(|()| "---".into())].into_iter().chain(rows);
        self.say(Vec::from_iter(lines.map(|cells| format!("| {} |", cells.join(" | ")))).join("\n"));
    }

    fn plot(&mut self, name: String, description: &str, svg: String) {
        self.say(format!("![{description}]({name})"));
        self.plots.push((name, svg));
    }

    fn opening(&mut self, history: &History) {
        let kernel = markdown(&history.header.kernel);
        if let [(brief, progress)] = history.problems().collect::<Vec<_>>()[..] {
            self.say(format!("# Tuning {kernel} on {}", markdown(&brief.title)));
            self.say(format!("**{}**", sentence(brief, progress, code)));
        } else {
            self.say(format!("# Tuning {kernel}"));
            self.say(format!("**{}**", overall(history)));
            let row = |(brief, progress): (&Brief, &Progress)| {
                let outcome = progress.outcome;
                let verdict = if progress.left_out.is_some() { "left out" } else { progress.verdict().name() };
                let speedup = outcome.filter(|outcome| outcome.stored != DEFAULT).map(|outcome| outcome.speedup);
                let takes =
                    outcome.and_then(|outcome| progress.median_ms(outcome.stored)).map(time).unwrap_or_default();
                let floor =
                    floor_share(progress).map(|(share, _)| format!("{:.0}%", 100.0 * share)).unwrap_or_default();
                [
                    markdown(&brief.title),
                    verdict.into(),
                    with_interval(speedup),
                    takes,
                    floor,
                    progress.trials.len().to_string(),
                ]
            };
            self.table(
                ["Problem", "Verdict", "Speed-up (95% interval)", "Time", "Of the machine's limit", "Trials"],
                history.problems().map(row),
            );
        }
        for (brief, progress) in history.problems() {
            if let Some(reason) = &progress.left_out {
                self.say(markdown(&format!("{} is left out: {reason}.", brief.title)));
            }
        }
        match &history.ending {
            Some(Ending::Done) => {}
            Some(Ending::Failed(why)) => self.say(format!("The run failed: {}", markdown(why))),
            _ => self.say(
                "The run did not finish. The same command with `--resume`, and this folder as `--out`, continues it.",
            ),
        }
    }

    fn machine(&mut self, history: &History) {
        let (header, machine) = (&history.header, &history.header.machine);
        let caches = machine.cache_kib.iter().zip(1..).map(|(kib, level)| format!("L{level} {kib} KiB"));
        let run = format!("{} of a budget of {}", duration(history.spent_s), duration(history.budget_s));
        let rows = [
            ("CPU", machine.model.clone()),
            ("Usable", header.topology.clone()),
            ("Instruction sets", machine.instruction_sets.join(", ")),
            ("Caches", Vec::from_iter(caches).join(", ")),
            ("Key", machine.key()),
            ("Run", format!("{run}; {} search, seed {}", header.strategy, header.seed)),
            ("Made by", format!("autotune {}, {}", header.autotune, header.date)),
        ];
        self.say("## Machine");
        self.table(["Fact", "Value"], rows.map(|(name, value)| [name.into(), markdown(&value)]));
    }

    fn leaders(&mut self, heading: &str, brief: &Brief, progress: &Progress, number: usize) {
        self.say(format!("{heading} Leaders"));
        let size = brief.size.map_or("too many configurations to count".into(), |size| count(size, "configuration"));
        let default = code(&brief.default.to_string().replace(',', ", "));
        self.say(format!(
            "The space has {size}, and the run made {}. The default is {default}.",
            count(progress.trials.len() as u64, "trial")
        ));
        let mut shown: Vec<TrialId> = progress.outcome.iter().map(|outcome| outcome.stored).collect();
        let contestants = progress.plan.iter().flat_map(|plan| plan.contestants());
        for trial in contestants.chain(progress.ranking().into_iter().take(LEADERS)).chain([DEFAULT]) {
            if !shown.contains(&trial) {
                shown.push(trial);
            }
        }
        let row = |trial: TrialId| {
            let name = if trial == DEFAULT {
                "the default".into()
            } else {
                markdown(&changes(brief, &progress.trials[trial].config))
            };
            let stored = progress.outcome.is_some_and(|outcome| outcome.stored == trial);
            let other = Some(trial).filter(|&trial| trial != DEFAULT);
            [
                if stored { format!("**{name}** (stored)") } else { name },
                other
                    .and_then(|trial| progress.score(trial))
                    .map(|score| format!("{:.2}", 1.0 / score))
                    .unwrap_or_default(),
                with_interval(other.and_then(|trial| progress.raced_speedup(trial, DEFAULT))),
                with_interval(
                    other
                        .filter(|_| progress.outcome.is_some())
                        .and_then(|trial| progress.confirmed_speedup(trial, DEFAULT)),
                ),
                progress.median_ms(trial).map(time).unwrap_or_default(),
            ]
        };
        self.table(
            ["Changes from the default", "Screened", "Raced", "Confirmed", "Median time"],
            shown.into_iter().map(row),
        );
        let mut legend = "Figures are speed-ups over the default, with 95% intervals. The leaders were picked by the first two, which therefore flatter them.".to_owned();
        if progress.outcome.is_some() {
            legend += &format!(
                " The third comes from {} and is the verdict.",
                count(progress.finished.len() as u64, "fresh process")
            );
        }
        self.say(legend);
        if let Some((share, floor)) = floor_share(progress) {
            self.say(format!(
                "The stored configuration runs at {:.0}% of this machine's limit. The problem's arithmetic takes {} at the measured peak, and copying its data takes {}.",
                100.0 * share,
                time(floor.arithmetic_ms),
                time(floor.memory_ms)
            ));
        }
        self.plot(format!("progress-{number}.svg"), "Speed-up by trial", plots::progress(brief, progress));
    }

    fn parameters(&mut self, heading: &str, brief: &Brief, progress: &Progress, number: usize) {
        let effects = effects(brief, progress);
        self.say(format!("{heading} What each parameter does"));
        if effects.is_empty() {
            return self.say("No parameter was timed with more than one value.");
        }
        self.say("The effects are fitted together from the screened times, so they hold near the configurations tried. A few percent is within the noise. Importance is a parameter's share of the variation in time, were all its values tried equally often.");
        let row = |effect: &Effect<'_>| {
            let (best, worst) = effect.extremes()?;
            let value = |level: &Level<'_>| markdown(&level.value.to_string());
            let doubt = if best.trials.min(worst.trials) < FEWEST_TRIALS { " (few trials)" } else { "" };
            Some([
                markdown(effect.parameter),
                format!("{:.0}%", 100.0 * effect.importance),
                value(best),
                value(worst),
                format!("{:.0}%{doubt}", 100.0 * (worst.slowdown - 1.0)),
            ])
        };
        self.table(
            ["Parameter", "Importance", "Best value", "Worst value", "Extra time with the worst"],
            effects.iter().filter_map(row),
        );
        self.plot(format!("effects-{number}.svg"), "Extra time by parameter value", plots::effects(brief, &effects));
    }

    fn failures(&mut self, history: &History) {
        let mut rows = Vec::new();
        for (brief, progress) in history.problems() {
            for (trial, failure) in progress.trials.iter().filter_map(|trial| Some((trial, trial.failure.as_ref()?))) {
                let cells = [&brief.title, &changes(brief, &trial.config), failure.status.name(), &failure.detail];
                rows.push(cells.map(|cell| markdown(&cell.chars().take(300).collect::<String>())));
            }
        }
        self.say("## Failures");
        if matches!(history.ending, Some(Ending::Failed(_))) && rows.is_empty() {
            return self.say("The run itself failed, as said above.");
        } else if rows.is_empty() {
            return self.say("None. Every configuration was verified before its time counted.");
        }
        self.say(format!("{} failed. `{TRIALS}` has every one in full.", count(rows.len() as u64, "configuration")));
        self.table(["Problem", "Changes from the default", "Status", "Detail"], rows.into_iter().take(FAILURES));
    }

    fn warnings(&mut self, history: &History) {
        let warnings =
            noise::warnings(history).into_iter().chain(history.notes.iter().map(|note| format!("Note: {note}.")));
        let items: Vec<String> = warnings.map(|warning| format!("- {}", markdown(&warning))).collect();
        self.say("## Warnings");
        self.say(if items.is_empty() { "None.".into() } else { items.join("\n") });
    }

    fn usage(&mut self, history: &History) {
        self.say("## Using the result");
        let stored = history.problems().filter(|(_, progress)| progress.outcome.is_some());
        match stored.last() {
            None => self.say("Nothing was stored, so programs get what they got before."),
            Some((brief, _)) => {
                let fence = fence(&brief.usage, 3);
                self.say("A program on this machine finds the entry when it builds its plan, as do similar problems:");
                self.say(format!("{fence}rust\n{}\n{fence}", brief.usage));
            }
        }
        self.say(format!("Every trial is in [{TRIALS}]({TRIALS}), and every sample in [{SAMPLES}]({SAMPLES})."));
    }
}

/// The verdict of a suite in a sentence.
fn overall(history: &History) -> String {
    let with = |verdict: Verdict| {
        history.problems().filter(move |(_, progress)| progress.left_out.is_none() && progress.verdict() == verdict)
    };
    let wins = with(Verdict::Faster).filter_map(|(brief, progress)| Some((brief, progress.outcome?.speedup)));
    let best = wins.max_by(|a, b| a.1.value.total_cmp(&b.1.value)).map(|(brief, speedup)| {
        let title = markdown(&brief.title);
        format!(
            "; the largest gain is {:.2} times the default's speed (95% interval {}), on {title}",
            speedup.value,
            interval(speedup)
        )
    });
    let counts = [
        (with(Verdict::Faster).count(), "now faster than the default"),
        (with(Verdict::Tie).count(), "tied with the default"),
        (with(Verdict::Unconfirmed).count(), "unconfirmed"),
        (history.problems.iter().filter(|progress| progress.left_out.is_some()).count(), "left out"),
    ];
    let parts = counts
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, fate)| format!("{number} {} {fate}", if *number == 1 { "is" } else { "are" }));
    format!(
        "Of {}, {}{}.",
        count(history.problems.len() as u64, "problem"),
        Vec::from_iter(parts).join(", "),
        best.unwrap_or_default()
    )
}

fn with_interval(ratio: Option<Ratio>) -> String {
    ratio.map(|ratio| format!("{:.2} ({})", ratio.value, interval(ratio))).unwrap_or_default()
}

/// The floor over the stored configuration's time.
fn floor_share(progress: &Progress) -> Option<(f64, Floor)> {
    let floor = Floor::median(&progress.floors)?;
    Some((floor.ms() / progress.median_ms(progress.outcome?.stored)?, floor))
}
