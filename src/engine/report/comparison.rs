//! Two runs side by side, from one machine or from two.

use serde_json::{Value as Json, json};

use super::experiment::findings;
use super::page::{Page, with_interval};
use super::summary;
use super::verdict::label;
use crate::base::error::{Error, Result};
use crate::base::text::{markdown, time};
use crate::engine::journal::{DEFAULT, History, ProblemInfo, Progress};

type Problem<'a> = (&'a ProblemInfo, &'a Progress);

/// The comparison as Markdown and as JSON. Each run comes with the name to call it by.
pub(crate) fn compare(runs: [(&str, &History); 2]) -> Result<(String, Json)> {
    let [a, b] = runs.map(|(_, history)| history);
    let kind = |history: &History| {
        format!(
            "{} `{}`",
            if history.header.experiment.is_some() { "the experiment" } else { "a tuning of" },
            history.header.kernel
        )
    };
    if kind(a) != kind(b) {
        return Err(Error::input(format!("{} is {}, and {} is {}", runs[0].0, kind(a), runs[1].0, kind(b))));
    }
    let mut page = Page::default();
    page.say(format!("# Two runs of {}", markdown(&a.header.kernel)));
    let fact = |name: &str, of: &dyn Fn(&History) -> String| vec![name.into(), markdown(&of(a)), markdown(&of(b))];
    page.grid(
        ["", "A", "B"].map(String::from).into(),
        [
            vec!["Run".into(), markdown(runs[0].0), markdown(runs[1].0)],
            fact("CPU", &|run| run.header.machine.model.clone()),
            fact("Key", &|run| run.header.machine.key()),
            fact("Usable", &|run| run.header.topology.clone()),
            fact("Made by", &|run| format!("autotune {}, {}", run.header.autotune, run.header.date)),
        ],
    );
    page.say(
        "Each speed-up is over its own run's default or baseline, with a 95% interval. The two runs were not timed next to \
         each other, so a ratio of their times has no interval: on a shared machine, drift alone moves it by tens of percent.",
    );
    let mut problems = Vec::new();
    for first in a.problems() {
        let Some(second) = partner(first.0, b) else { continue };
        page.say(format!("## {}", markdown(&first.0.title)));
        if let Some((first, second)) = first.0.provenance.as_ref().zip(second.0.provenance.as_ref()) {
            let changes: Vec<_> = first.changes(second).iter().map(|name| format!("its {name} has changed")).collect();
            (!changes.is_empty()).then(|| page.say(markdown(&format!("From A to B, {}.", changes.join(" and ")))));
        }
        problems.push(if a.header.experiment.is_some() {
            cases(&mut page, [first, second])
        } else {
            winners(&mut page, [first, second])
        });
        for ((info, progress), letter) in [(first, "A"), (second, "B")] {
            if let Some(doubt) = progress.doubt(info) {
                page.say(format!("{letter} is **unverified**: {}.", doubt.reason()));
            }
        }
    }
    let alone = [(a, b), (b, a)].map(|(run, other)| {
        run.header
            .problems
            .iter()
            .filter(|info| partner(info, other).is_none())
            .map(|info| info.title.as_str())
            .collect::<Vec<_>>()
    });
    for (titles, letter) in alone.iter().zip(["A", "B"]).filter(|(titles, _)| !titles.is_empty()) {
        page.say(format!("Only in {letter}: {}.", markdown(&titles.join("; "))));
    }
    let machines = [a, b].map(|run| &run.header.machine);
    let json =
        json!({ "runs": runs.map(|(name, _)| name), "machines": machines, "problems": problems, "unmatched": alone });
    Ok((page.markdown.trim_end().into(), json))
}

fn partner<'a>(info: &ProblemInfo, other: &'a History) -> Option<Problem<'a>> {
    other
        .problems()
        .filter(|(candidate, _)| candidate.key == info.key)
        .min_by_key(|(candidate, _)| candidate.title != info.title)
}

fn time_ratio([a, b]: [Option<f64>; 2]) -> Option<f64> {
    Some(a? / b?)
}

fn two_places(ratio: Option<f64>) -> String {
    ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default()
}

fn winners(page: &mut Page, pair: [Problem; 2]) -> Json {
    let best = |progress: &Progress| progress.best().map(|(trial, _)| trial);
    let row = |name: &str, cell: &dyn Fn(&Progress) -> Option<String>| {
        [name.into()]
            .into_iter()
            .chain(pair.map(|(_, progress)| cell(progress).unwrap_or_default()))
            .map(|cell: String| markdown(&cell))
            .collect::<Vec<_>>()
    };
    let times = pair.map(|(_, progress)| progress.median_ms(best(progress)?));
    let mut rows = vec![
        row("Verdict", &|progress| Some(label(progress).into())),
        row("Objective", &|progress| Some(progress.objective.to_string())),
        row("Speed-up", &|progress| {
            let outcome = progress.outcome?;
            let speedup = Some(outcome.speedup).filter(|_| progress.has_ratios());
            Some(if outcome.stored == DEFAULT { "the default".into() } else { with_interval(speedup) })
        }),
        row("Time", &|progress| progress.median_ms(best(progress)?).map(time)),
        row("The default's time", &|progress| best(progress).and_then(|_| progress.median_ms(DEFAULT)).map(time)),
        row("Trials", &|progress| Some(progress.trials.len().to_string())),
    ];
    rows.retain(|row| row[0] != "Objective" || row[1..].iter().any(|cell| !cell.is_empty()));
    let mut differ = false;
    for (name, _) in pair[0].0.default.clone().overlaid(&pair[1].0.default).iter() {
        let mut cells = row(name, &|progress| Some(progress.trials[best(progress)?].config.get(name)?.to_string()));
        if cells[1] != cells[2] {
            (cells[0], differ) = (format!("**{}**", cells[0]), true);
        }
        rows.push(cells);
    }
    page.grid(["", "A", "B"].map(String::from).into(), rows);
    if let Some(ratio) = time_ratio(times) {
        let differences = if differ { "Parameters in bold differ" } else { "The configurations are the same" };
        page.say(format!("A's time over B's is {ratio:.2}. {differences}."));
    }
    let results = pair.map(|(info, progress)| summary::of_tuning(info, progress));
    json!({ "problem": pair[0].0.key, "results": results, "time_ratio": time_ratio(times) })
}

fn cases(page: &mut Page, pair: [Problem; 2]) -> Json {
    let both = pair.map(|(info, progress)| findings(info, progress));
    let mut labels: Vec<_> = both[0].iter().map(|finding| finding.label()).collect();
    labels.extend(
        both[1].iter().map(|finding| finding.label()).filter(|label| !labels.contains(label)).collect::<Vec<_>>(),
    );
    let row = |label: &String| {
        let found = both.each_ref().map(|findings| findings.iter().find(|finding| finding.label() == *label));
        let times = found.map(|finding| finding?.median_ms);
        let results = found.map(|finding| finding.map(|finding| finding.result()).unwrap_or_default());
        let cells = results.into_iter().chain(times.map(|ms| ms.map(time).unwrap_or_default()));
        [markdown(label)].into_iter().chain(cells).chain([two_places(time_ratio(times))]).collect::<Vec<_>>()
    };
    let header = ["Case", "Speed-up in A", "Speed-up in B", "Time in A", "Time in B", "A's time over B's"];
    page.grid(header.map(String::from).into(), labels.iter().map(row));
    json!({ "problem": pair[0].0.key, "results": pair.map(|(info, progress)| summary::of_experiment(info, progress)) })
}
