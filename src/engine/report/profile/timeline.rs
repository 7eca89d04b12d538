//! One call's tasks on each thread, as a plot and in the Chrome trace format.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::json;

use super::Profile;
use crate::base::text::{clipped, joined, percent, time};
use crate::engine::measure::observe::{Task, Timeline};
use crate::engine::report::plot::{Canvas, NEUTRAL, Scale, series};

const ACROSS: Range<f64> = 80.0..720.0;
const LANE: f64 = 20.0;
/// Tasks that are narrower than this many pixels are drawn together.
const NARROWEST: f64 = 3.0;

fn timelines(profile: &Profile) -> impl Iterator<Item = (&str, &Timeline)> {
    profile.variants.iter().filter_map(|variant| Some((&*variant.label, variant.observation.timeline.as_ref()?)))
}

fn thread_name(thread: usize) -> String {
    if thread == 0 { "caller".into() } else { format!("helper {thread}") }
}

pub(super) fn plot(profile: &Profile) -> String {
    let longest = timelines(profile).map(|(_, timeline)| timeline.call_us).fold(0.0, f64::max);
    let (unit, unit_us) = if longest < 1e3 { ("Microseconds", 1.0) } else { ("Milliseconds", 1e3) };
    let scale = Scale::new(0.0..longest / unit_us, ACROSS);
    let at = |us: f64| scale.at(us / unit_us);
    let colour = |cpu: Option<usize>| cpu.map_or(NEUTRAL, series);
    let legend = "A bar is a task, in the colour of the CPU that ran it. Grey is time that went to no known task.";
    let (mut canvas, mut y) = (Canvas::new("The tasks of one call, by thread", legend), 48.0);
    for (label, timeline) in timelines(profile) {
        canvas.text("bold", (16.0, y + 14.0), &format!("{}: {}", clipped(label, 90), time(timeline.call_us / 1e3)));
        y += LANE + 2.0;
        let busy = timeline.busy_us();
        for thread in 0..busy.len().max(1) {
            canvas.text("end", (ACROSS.start - 8.0, y + 12.0), &thread_name(thread));
            let whole = at(timeline.call_us) - ACROSS.start;
            canvas.bar(
                NEUTRAL,
                if busy.is_empty() { 1.0 } else { 0.25 },
                (ACROSS.start, y),
                whole.max(0.5),
                LANE - 4.0,
            );
            let mut bars: Vec<(Option<usize>, Range<f64>)> = Vec::new();
            for task in timeline.tasks.iter().filter(|task| task.thread == thread) {
                match bars.last_mut() {
                    Some((cpu, bar)) if *cpu == task.cpu && at(task.start_us) < bar.start + NARROWEST => {
                        bar.end = at(task.end_us)
                    }
                    _ => bars.push((task.cpu, at(task.start_us)..at(task.end_us))),
                }
            }
            for (cpu, bar) in bars {
                canvas.bar(colour(cpu), 1.0, (bar.start, y), (bar.end - bar.start - 0.6).max(0.5), LANE - 4.0);
            }
            if let Some(busy) = busy.get(thread) {
                canvas.text("", (ACROSS.end + 10.0, y + 12.0), &format!("{} busy", percent(busy / timeline.call_us)));
            }
            y += LANE;
        }
    }
    canvas.guide("grid", [(ACROSS.start, y + 4.0), (ACROSS.end, y + 4.0)]);
    scale.ticks().for_each(|(x, label)| canvas.text("middle", (x, y + 20.0), &label));
    canvas.text("middle", (f64::midpoint(ACROSS.start, ACROSS.end), y + 38.0), unit);
    let cpus: BTreeSet<_> =
        timelines(profile).flat_map(|(_, timeline)| &timeline.tasks).filter_map(|task| task.cpu).collect();
    for (place, &cpu) in cpus.iter().enumerate() {
        let (x, y) = (ACROSS.start + 80.0 * (place % 8) as f64, y + 54.0 + LANE * (place / 8) as f64);
        canvas.dot(colour(Some(cpu)), (x, y), 4.0);
        canvas.text("", (x + 8.0, y + 4.0), &format!("CPU {cpu}"));
    }
    canvas.finish(820.0, y + 48.0 + LANE * cpus.len().div_ceil(8) as f64)
}

/// A process for each variant. Times are microseconds.
pub(super) fn trace(profile: &Profile) -> String {
    let mut events = Vec::new();
    for ((label, timeline), pid) in timelines(profile).zip(1..) {
        let named = |what: &str, tid: usize, name: &str| json!({ "ph": "M", "name": what, "pid": pid, "tid": tid, "args": { "name": name } });
        events.push(named("process_name", 1, label));
        events.extend(
            (0..timeline.busy_us().len().max(1)).map(|thread| named("thread_name", thread + 1, &thread_name(thread))),
        );
        events.push(
            json!({ "ph": "X", "name": "call", "pid": pid, "tid": 1, "ts": 0, "dur": nanoseconds(timeline.call_us) }),
        );
        events.extend(timeline.tasks.iter().map(|&Task { stage, number, thread, cpu, start_us, end_us }| {
            let (name, args) = (format!("task {number}"), json!({ "stage": stage, "cpu": cpu }));
            let (ts, dur) = (nanoseconds(start_us), nanoseconds(end_us - start_us));
            json!({ "ph": "X", "name": name, "pid": pid, "tid": thread + 1, "ts": ts, "dur": dur, "args": args })
        }));
    }
    format!("{{\"traceEvents\":[\n{}\n]}}\n", joined(events.iter(), ",\n"))
}

/// Microseconds, to the nearest nanosecond.
fn nanoseconds(us: f64) -> f64 {
    (us * 1e3).round() / 1e3
}
