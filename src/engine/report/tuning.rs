//! A tuning run's page.

use std::path::Path;

use super::next_step::{CALL_AS_BEFORE, last_stored, own_usage};
use super::overview::overview;
use super::page::Page;
use super::problem::Section;
use super::verdict::{doubts, label, missing_tables, sentence, unverified};
use super::{SAMPLES, TRIALS, grouped, times};
use crate::base::text::{block, code, count, joined, listed, markdown};
use crate::engine::journal::{Caller, History, KernelKind, MergedShard, TableResult, Verdict};

/// What was gained and how to use it come before the evidence. `out` is the run's folder.
pub(super) fn render(history: &History, out: &Path) -> Page {
    let (mut page, is_suite) = (Page::default(), history.problems.len() > 1);
    let tables = history.tables();
    page.opening(history, &tables);
    page.caveats(history, out);
    page.usage(history);
    tables.iter().zip(1..).for_each(|(table, number)| page.range(history, table, number));
    if !history.header.range.is_empty() {
        page.say("## Each size that was tried");
        page.plain_table(overview(history));
    }
    page.warnings(history);
    page.failures(history);
    page.say("## Repeating this run");
    page.circumstances_of(history);
    page.shards(history);
    // The many sizes of a range are each searched too briefly to deserve a section.
    let in_detail = history.problems().zip(1..).filter(|_| history.header.range.is_empty());
    for ((info, progress), number) in in_detail.filter(|((_, progress), _)| progress.trials.len() > 1) {
        if is_suite {
            page.say(format!("## {}", markdown(&info.title)));
            page.say(joined(
                [sentence(info, progress, code)].into_iter().chain(unverified(history, info, progress)),
                "\n",
            ));
        }
        let section = Section { info, progress, number, heading: if is_suite { "###" } else { "##" } };
        if info.objective.is_plain() {
            page.leaders(&section, history.header.confirms_in_blocks());
        } else {
            page.leaders_by_objective(&section);
            page.front(&section);
        }
        page.why(&section);
        page.parameters(&section);
    }
    page.say(format!("Every trial is in [{TRIALS}]({TRIALS}), and every sample in [{SAMPLES}]({SAMPLES})."));
    page
}

impl Page {
    fn opening(&mut self, history: &History, tables: &[TableResult]) {
        let (kernel, tuned) = (markdown(&history.header.kernel), history.tuned());
        if let ([(info, progress)], true) = (&tuned[..], history.header.range.is_empty()) {
            let problem = if info.key.is_empty() { String::new() } else { format!(" on {}", markdown(&info.title)) };
            self.say(format!("# Tuning {kernel}{problem}"));
            // The caveats give the reason why a problem is left out.
            if progress.left_out.is_none() {
                self.lead(&sentence(info, progress, code));
            }
        } else if history.header.range.is_empty() {
            self.say(format!("# Tuning {kernel}"));
            self.lead(&overall(history));
            self.plain_table(overview(history));
        } else {
            self.say(format!("# Tuning {kernel}"));
            for table in tables {
                let sentences = joined(table.sentences().iter().map(|sentence| markdown(sentence)), "\n");
                self.lead(&format!("For {}: {sentences}", markdown(&table.title())));
            }
            missing_tables(history).iter().for_each(|sentence| self.lead(&markdown(sentence)));
        }
        doubts(history).into_iter().for_each(|doubt| self.say(doubt));
    }

    fn shards(&mut self, history: &History) {
        if history.header.joined.is_empty() {
            return;
        }
        self.say("## Shards");
        self.say(
            "This run merged the shards below. It verified and timed their best configurations again on this machine. For \
             their other trials, it uses the speed-up that each shard measured on its own machine.",
        );
        let row = |joined: &MergedShard| {
            let node = markdown(joined.node.as_deref().unwrap_or_default());
            [joined.shard.to_string(), node, joined.trials.to_string(), markdown(&joined.state)]
        };
        self.table(["Shard", "Node", "Trials", "State"], history.header.joined.iter().map(row));
    }

    fn usage(&mut self, history: &History) {
        let Some(info) = last_stored(history) else { return };
        let (run, is_range) = (&history.header.run, !history.header.range.is_empty());
        self.say("## Using the result");
        if run.caller == Caller::Decorator {
            return self.say(CALL_AS_BEFORE);
        }
        let mut snippets = vec![own_usage(history, info)];
        if info.kind() == KernelKind::File {
            self.say(if info.usage.ends_with(" --all") {
                "This command prints a C header with a function that chooses the configuration by size. The other formats are `rust` and `json`."
            } else {
                "This command prints the configuration as a C header for your build. The other formats are `cmake`, `env` and `json`."
            });
            self.say(block("sh", &snippets.remove(0).code));
        }
        snippets.extend_from_slice(&info.other_usage);
        if snippets.is_empty() {
            return;
        }
        let mut text = match info.kind() {
            KernelKind::BuiltIn => "A program on this machine gets the result when it calls the kernel.",
            KernelKind::File => "A program on this machine can also look the result up while it runs.",
            KernelKind::Linked => "A program on this machine looks the result up while it runs.",
        }
        .to_owned();
        if history.problems.len() > 1 && !is_range {
            text += &format!(" The code below is for {}.", markdown(&info.title));
        }
        text.extend(
            run.cache.iter().map(|cache| format!(" Set `AUTOTUNE_CACHE` to {} for that program.", code(cache))),
        );
        self.say(text);
        for snippet in snippets {
            let Some(name) =
                ["Rust", "Python", "C"].into_iter().find(|name| name.eq_ignore_ascii_case(&snippet.language))
            else {
                continue;
            };
            self.say(format!("In {name}:"));
            self.say(block(&snippet.language, &snippet.code));
        }
    }
}

/// The verdict of a suite.
fn overall(history: &History) -> String {
    let tuned = history.tuned();
    let fate = |(label, problems): (&str, Vec<_>)| {
        let [one, several] = match label {
            "faster" | "better" => ["is now", "are now"].map(|verb| format!("{verb} {label} than the default")),
            "feasible" => ["now meets the requirements", "now meet the requirements"].map(String::from),
            "tie" => ["is a tie", "are ties"].map(String::from),
            "no gain" => ["shows no gain", "show no gain"].map(String::from),
            _ => ["is", "are"].map(|verb| format!("{verb} {label}")),
        };
        format!("{} {}", problems.len(), if problems.len() == 1 { one } else { several })
    };
    let mut groups = grouped(tuned.iter(), |(_, progress)| label(progress));
    groups.sort_by_key(|(_, problems)| problems[0].1.verdict() != Verdict::Faster);
    let fates: Vec<_> = groups.into_iter().map(fate).collect();
    let wins = tuned.iter().filter(|(_, progress)| label(progress) == "faster");
    let wins = wins.filter_map(|(info, progress)| Some((markdown(&info.title), progress.outcome?.speedup)));
    let best = wins
        .max_by(|a, b| a.1.value.total_cmp(&b.1.value))
        .map(|(title, speedup)| format!("\nThe largest gain is on {title}, which is {}.", times(speedup, "as fast")));
    format!("Of {}, {}.{}", count(tuned.len() as u64, "problem"), listed(&fates), best.unwrap_or_default())
}
