//! A tuning run's `report.md`.

use super::page::{Page, with_interval};
use super::problem::{Section, floor_share};
use super::verdict::sentence;
use super::{SAMPLES, TRIALS, interval};
use crate::base::config::Named;
use crate::base::text::{block, code, count, listed, markdown, time};
use crate::engine::journal::{DEFAULT, History, KernelKind, MergedShard, ProblemInfo, Progress, TableResult, Verdict};

/// What to do about the verdict comes before the evidence for it.
pub(super) fn render(history: &History) -> Page {
    let (mut page, is_suite) = (Page::default(), history.problems.len() > 1);
    let tables = history.tables();
    page.opening(history, &tables);
    page.usage(history);
    tables.iter().zip(1..).for_each(|(table, number)| page.range(history, table, number));
    if !tables.is_empty() {
        page.say("## The sizes that were tuned");
        page.overview(history);
    }
    page.warnings(history);
    page.machine(history);
    page.shards(history);
    // The many sizes of a range are each searched too briefly to deserve a section.
    let in_detail = history.problems().zip(1..).filter(|_| history.header.range.is_empty());
    for ((info, progress), number) in in_detail.filter(|((_, progress), _)| !progress.trials.is_empty()) {
        if is_suite {
            page.say(format!("## {}", markdown(&info.title)));
            page.say(sentence(info, progress, code));
        }
        let section = Section { info, progress, number, heading: if is_suite { "###" } else { "##" } };
        if info.objective.is_plain() {
            page.leaders(&section, history.header.confirms_in_blocks());
        } else {
            page.leaders_by_objective(&section);
            page.front(&section);
        }
        if info.objective.goals[0].is_time() {
            page.why(&section, history.header.confirms_in_blocks());
        }
        page.parameters(&section);
    }
    page.failures(history);
    page.say(format!("Every trial is in [{TRIALS}]({TRIALS}), and every sample in [{SAMPLES}]({SAMPLES})."));
    page.markdown.pop();
    page
}

impl Page {
    fn opening(&mut self, history: &History, tables: &[TableResult]) {
        let kernel = markdown(&history.header.kernel);
        if let [(info, progress)] = history.problems().collect::<Vec<_>>()[..] {
            let problem = if info.key.is_empty() { String::new() } else { format!(" on {}", markdown(&info.title)) };
            self.say(format!("# Tuning {kernel}{problem}"));
            self.say(format!("**{}**", sentence(info, progress, code)));
        } else if tables.is_empty() {
            self.say(format!("# Tuning {kernel}"));
            self.say(format!("**{}**", overall(history)));
            self.overview(history);
        } else {
            self.say(format!("# Tuning {kernel}"));
            for table in tables {
                self.say(format!("**For {}: {}**", markdown(&table.title()), markdown(&table.sentences())));
            }
        }
        self.caveats(history);
    }

    fn overview(&mut self, history: &History) {
        let row = |(info, progress): (&ProblemInfo, &Progress)| {
            let outcome = progress.outcome;
            let verdict = if progress.left_out.is_some() { "left out" } else { progress.verdict().name() };
            let speedup = match outcome {
                Some(outcome) if outcome.stored == DEFAULT => "the default is stored".into(),
                _ => with_interval(outcome.filter(|_| progress.has_ratios()).map(|outcome| outcome.speedup)),
            };
            let takes = outcome.and_then(|outcome| progress.median_ms(outcome.stored)).map(time).unwrap_or_default();
            let floor = floor_share(progress).map(|(share, _)| format!("{:.0}%", 100.0 * share)).unwrap_or_default();
            [markdown(&info.title), verdict.into(), speedup, takes, floor, progress.trials.len().to_string()]
        };
        let speedup = if is_by_time(history) { "Speed-up (95% interval)" } else { "Improvement (95% interval)" };
        self.table(
            ["Problem", "Verdict", speedup, "Time", "Of the machine's limit", "Trials"],
            history.tuned().into_iter().map(row),
        );
    }

    fn shards(&mut self, history: &History) {
        if history.header.joined.is_empty() {
            return;
        }
        self.say("## Shards");
        self.say("Their leaders were verified, timed, raced and confirmed again on this machine. Of their other trials only the speed-up is used, each over the default on its own machine.");
        let row = |joined: &MergedShard| {
            let node = markdown(joined.node.as_deref().unwrap_or_default());
            [joined.shard.to_string(), node, joined.trials.to_string(), markdown(&joined.state)]
        };
        self.table(["Shard", "Node", "Trials", "State"], history.header.joined.iter().map(row));
    }

    fn usage(&mut self, history: &History) {
        self.say("## Using the result");
        let stored = history.problems().filter(|(_, progress)| progress.outcome.is_some());
        match stored.last() {
            None if history.header.part.is_some() => {
                self.say("A shard stores nothing. `autotune merge`, given the folders of all, confirms and stores.");
            }
            None => self.say("Nothing was stored, so programs get what they got before."),
            Some((info, _)) if info.usage.ends_with(" --all") => {
                self.say("This prints a function that chooses by size; the other formats are `rust` and `json`:");
                self.say(block("sh", &info.usage));
            }
            Some((info, _)) if info.kind() == KernelKind::File => {
                self.say("This prints the entry for a build to use; the other formats are `cmake`, `env` and `json`:");
                self.say(block("sh", &info.usage));
            }
            Some((info, _)) => {
                let which = match history.problems.len() {
                    _ if !history.header.range.is_empty() => "the table".into(),
                    1 => "the entry".into(),
                    _ => format!("the entry for {}, like the others,", markdown(&info.title)),
                };
                self.say(format!("A program on this machine finds {which} with:"));
                self.say(block(info.language.as_deref().unwrap_or("rust"), &info.usage));
            }
        }
    }
}

fn is_by_time(history: &History) -> bool {
    history.header.problems.iter().all(|info| info.objective.goals[0].is_time())
}

/// The verdict of a suite in a sentence.
fn overall(history: &History) -> String {
    let with = |verdict: Verdict| {
        history
            .tuned()
            .into_iter()
            .filter(move |(_, progress)| progress.left_out.is_none() && progress.verdict() == verdict)
    };
    let wins = with(Verdict::Faster).filter_map(|(info, progress)| Some((info, progress.outcome?.speedup)));
    let best =
        wins.max_by(|a, b| a.1.value.total_cmp(&b.1.value)).filter(|_| is_by_time(history)).map(|(info, speedup)| {
            let title = markdown(&info.title);
            format!(
                " The largest gain is {:.2} times the default's speed (95% interval {}), on {title}.",
                speedup.value,
                interval(speedup)
            )
        });
    let counts = [
        (
            with(Verdict::Faster).count(),
            if is_by_time(history) { "now faster than the default" } else { "now better than the default" },
        ),
        (with(Verdict::Feasible).count(), "now within the requirements"),
        (with(Verdict::Infeasible).count(), "infeasible"),
        (with(Verdict::Tie).count(), "tied with the default"),
        (with(Verdict::Unconfirmed).count(), "unconfirmed"),
        (history.problems.iter().filter(|progress| progress.left_out.is_some()).count(), "left out"),
    ];
    let parts = counts
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, fate)| format!("{number} {} {fate}", if *number == 1 { "is" } else { "are" }));
    format!(
        "Of {}, {}.{}",
        count(history.tuned().len() as u64, "problem"),
        listed(&parts.collect::<Vec<_>>()),
        best.unwrap_or_default()
    )
}
