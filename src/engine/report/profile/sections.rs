//! The parts of a profile that show times, threads, counters and outside tools.

use super::{Outside, Profile, Profiled, ROOFLINE, TIMELINE, TRACE, roofline, timeline};
use crate::base::text::{amount, block, code, count, joined, markdown, percent, throughput, time};
use crate::engine::journal::Work;
use crate::engine::measure::observe::{HARDWARE, SOFTWARE};
use crate::engine::report::grouped;
use crate::engine::report::observed::{CPI, Row, pass_rows, row, thread_rows};
use crate::engine::report::page::{Page, with_interval};
use crate::engine::report::repeat::caches;

impl Page {
    /// A table with a column for each variant.
    pub(super) fn side_by_side(&mut self, profile: &Profile, rows: impl IntoIterator<Item = Row>) {
        let labels = profile.variants.iter().map(|variant| markdown(&variant.label));
        self.grid([String::new()].into_iter().chain(labels).collect(), rows);
    }

    pub(super) fn verdicts(&mut self, profile: &Profile) {
        self.say(format!("# Profile of {} on {}", markdown(&profile.name), markdown(&profile.title)));
        let line = |variant: &Profiled| {
            format!("- **{}** takes {}. {}", markdown(&variant.label), time(variant.ms), profile.bound(variant))
        };
        self.say(joined(profile.variants.iter().map(line), "\n"));
    }

    pub(super) fn time(&mut self, profile: &Profile) {
        let (Work { operations, bytes }, floor, columns) = (profile.work, profile.floor, &profile.columns());
        let rate = |name, amount: Option<f64>, unit, floor_ms: Option<f64>| {
            row(&format!("{name}{}", if floor.is_some() { " (of the ceiling)" } else { "" }), columns, |variant| {
                let share = floor_ms.filter(|ms| *ms <= variant.ms);
                let share = share.map(|ms| format!(" ({})", percent(ms / variant.ms))).unwrap_or_default();
                Some(throughput(amount? / variant.ms * 1e3, unit) + &share)
            })
        };
        let mut rows = Vec::from_iter(row("Time of a call", columns, |variant| Some(time(variant.ms))));
        rows.extend(row("Speed-up (95% interval)", columns, |variant| {
            variant.speedup.map(|ratio| with_interval(Some(ratio)))
        }));
        let passes = pass_rows(&profile.seen());
        let has_passes = !passes.is_empty();
        rows.extend(passes);
        rows.extend(rate("Arithmetic", operations, "op/s", floor.map(|floor| floor.arithmetic_ms)));
        rows.extend(rate("Bandwidth", bytes, "B/s", floor.map(|floor| floor.memory_ms)));
        self.say("## Time");
        self.side_by_side(profile, rows);
        let mut legend =
            format!("Times are medians of {} in one process", count(profile.variants[0].samples as u64, "sample"));
        legend += if columns.len() > 1 {
            ", taken in turns. Speed-ups are over the first variant, from paired samples, so they need not equal the ratio of the medians."
        } else {
            "."
        };
        if has_passes {
            legend += " A pass's share is of the time that all threads spent in passes during one traced call. It leaves out waiting and set-up.";
        }
        self.say(legend);
        if let Some(((operations, bytes), floor)) = operations.zip(bytes).zip(floor) {
            self.plot(ROOFLINE.into(), "Roofline", roofline::plot(profile, operations, bytes, floor));
            self.say(format!(
                "A call does {} operations and must move {}, which leaves out whatever it moves twice. The ceilings were measured on {} between the samples: {} of arithmetic, and {} for moving data of this size. {}",
                amount(operations),
                throughput(bytes, "B"),
                count(profile.cpus as u64, "CPU"),
                throughput(operations / floor.arithmetic_ms * 1e3, "op/s"),
                throughput(bytes / floor.memory_ms * 1e3, "B/s"),
                if profile.is_built_in { "An addition or a multiply-add of one value is one operation." } else { "The arithmetic is that of `f32`, with a multiply-add as two operations." }
            ));
        }
    }

    pub(super) fn threads(&mut self, profile: &Profile) {
        self.say("## Threads");
        let rows = thread_rows(&profile.seen());
        let has_balance = rows.iter().any(|row| row[0] == "Imbalance");
        if !rows.is_empty() {
            self.side_by_side(profile, rows);
        }
        self.plot(TIMELINE.into(), "Tasks by thread and CPU", timeline::plot(profile));
        let legend = if has_balance {
            "The plot is the median of up to nine traced calls. Imbalance is how much longer the busiest thread worked than the mean. Waiting is the share of the threads' time in that call that went to no task."
        } else if profile.is_on_gpu {
            "The tasks on a GPU cannot be seen, so the plot shows the call as a whole."
        } else if profile.is_built_in {
            "The plot is the median of up to nine traced calls."
        } else {
            "The tasks inside a kernel of your own cannot be seen, so the plot shows the call as a whole."
        };
        self.say(format!("{legend} A thread that spins while it waits counts as busy. [{TRACE}]({TRACE}) has the same in the Chrome trace format, which Perfetto opens."));
    }

    pub(super) fn counters(&mut self, profile: &Profile) {
        let variants = profile.seen();
        let names: Vec<_> =
            HARDWARE[..2].iter().chain(&[CPI]).chain(&HARDWARE[2..]).chain(&SOFTWARE).copied().collect();
        self.say("## Counters");
        let rows: Vec<_> =
            names.iter().filter_map(|name| row(name, &variants, |seen| seen.counter(name).ok())).collect();
        if !rows.is_empty() {
            self.side_by_side(profile, rows);
            self.say("Each is the mean for one call, over all threads. They come from other calls than the median time, so the CPU time can disagree with it. The hardware's counts leave out the operating system.");
        }
        let why_missing = |name: &&str| variants.iter().find_map(|seen| seen.counter(name).err());
        for (why, names) in grouped(names.into_iter(), why_missing) {
            let Some(why) = why else { continue };
            self.say(format!("Unavailable ({}): {}.", names.join("; "), markdown(&why)));
        }
    }

    pub(super) fn outside(&mut self, profile: &Profile) {
        for (tool, first) in profile.variants[0].outside.iter().enumerate() {
            self.say(format!("## Under {}", code(&first.title)));
            if first.counts.is_empty() {
                for Profiled { label, outside, .. } in &profile.variants {
                    let Outside { calls, file, text, .. } = &outside[tool];
                    self.say(format!(
                        "**{}**, {}, in {}:",
                        markdown(label),
                        count((*calls).into(), "call"),
                        code(file)
                    ));
                    self.say(block("text", if text.is_empty() { "It printed nothing." } else { text }));
                }
                continue;
            }
            let simulated = |(at, (name, _)): (usize, &(String, f64))| {
                row(name, &profile.columns(), |variant| Some(amount(variant.outside[tool].counts.get(at)?.1)))
            };
            self.side_by_side(profile, first.counts.iter().enumerate().filter_map(simulated));
            self.say(format!(
                "These are simulated, for one call: the difference between a run with more calls and one with fewer. The simulation has no prefetching, and its threads take turns on one set of caches ({}). Reads can exceed instructions, since one vector instruction may count as a read for each lane.",
                markdown(&first.text)
            ));
        }
    }

    pub(super) fn repeating(&mut self, profile: &Profile) {
        self.say("## Repeating this profile");
        let settings = |variant: &Profiled| format!("{}: {}", variant.label, variant.config.title());
        let facts = vec![
            ("Configurations", profile.variants.iter().map(settings).collect()),
            ("CPU", vec![format!("{}; {} usable", profile.machine.model, profile.cpus)]),
            ("Caches", vec![caches(&profile.machine)]),
            ("Made by", vec![format!("autotune {}, {}", env!("CARGO_PKG_VERSION"), profile.date)]),
        ];
        self.circumstances(&profile.run, None, &[&profile.kernel], facts);
        profile.notes.iter().for_each(|note| self.say(markdown(&format!("Note: {note}."))));
    }
}
