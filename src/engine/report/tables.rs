//! `trials.csv`, `samples.csv` and an experiment's `cases.csv`. A new column goes at the end.

use std::io::{self, Write};

use super::experiment::findings;
use super::{device, distinct};
use crate::base::config::{Named, Value};
use crate::base::text::spreadsheet;
use crate::engine::journal::{DEFAULT, History, TrialId};
use crate::engine::measure::{Measurement, Metrics};
use crate::engine::stats::rounded;

/// Passes on a header, and then each row.
pub(super) type Table = fn(&History, Rows) -> io::Result<()>;
type Rows<'a> = &'a mut dyn FnMut(Vec<String>) -> io::Result<()>;

/// The columns of `trials.csv` on either side of the parameters.
const BEFORE: [&str; 2] = ["problem", "trial"];
const AFTER: [&str; 4] = ["median_ms", "screened_speedup", "status", "detail"];

/// One row for each problem and configuration.
pub(super) fn trials(history: &History, add: Rows) -> io::Result<()> {
    let names = distinct(history.header.problems.iter().flat_map(|info| {
        let listed = info.parameters.iter().map(|parameter| parameter.name.as_str());
        listed.chain(info.default.iter().map(|(name, _)| name))
    }));
    let has_device = history.header.problems.iter().any(|info| info.handling.device.is_some());
    let after: Vec<_> = AFTER.into_iter().chain(device::COLUMNS.into_iter().filter(|_| has_device)).collect();
    // No parameter has a dot in its name.
    let is_taken = |name: &str| BEFORE.contains(&name) || after.contains(&name);
    let own: Vec<_> =
        names.iter().map(|&name| if is_taken(name) { format!("parameter.{name}") } else { name.into() }).collect();
    let header: Vec<_> =
        BEFORE.into_iter().chain(own.iter().map(String::as_str)).chain(after.iter().copied()).collect();
    let metrics = metrics(history);
    add(with_metrics(&header, &metrics))?;
    for (info, progress) in history.problems() {
        for (id, trial) in progress.trials.iter().enumerate() {
            let mut row = vec![info.title.clone(), id.to_string()];
            row.extend(names.iter().map(|name| trial.config.get(name).map(Value::to_string).unwrap_or_default()));
            let score = progress.score(id);
            row.extend([number(score.and_then(|_| progress.median_ms(id))), number(score.map(f64::recip))]);
            let failure = trial.failure.as_ref();
            let [status, detail] = failure.map_or(["ok", ""], |failure| [failure.status.name(), &failure.detail]);
            let place = progress.borrowed.get(&id).map(|(shard, _)| format!("tried by shard {shard}. "));
            row.extend([status.into(), (place.unwrap_or_default() + detail).trim_end().into()]);
            row.extend(device::cells(progress.on_device.get(&id)).into_iter().filter(|_| has_device));
            let values = if score.is_some() || trial.is_rejected() { progress.metrics(id) } else { Metrics::new() };
            add(row.into_iter().chain(cells(&metrics, |name| values.get(name).copied())).collect())?;
        }
    }
    Ok(())
}

/// One row for each problem and case of an experiment.
pub(super) fn cases(history: &History, add: Rows) -> io::Result<()> {
    let header =
        ["problem", "trial", "case", "speedup", "speedup_low", "speedup_high", "median_ms", "code_bytes", "status"];
    let metrics = metrics(history);
    add(with_metrics(&header, &metrics))?;
    for (info, progress) in history.problems() {
        for finding in findings(info, progress) {
            let mut row = vec![info.title.clone(), finding.trial.to_string(), finding.label()];
            let speedup = finding.speedup.map_or([None; 3], |ratio| [ratio.value, ratio.low, ratio.high].map(Some));
            row.extend(speedup.into_iter().chain([finding.median_ms]).map(number));
            row.extend([finding.code_bytes.map(|bytes| bytes.to_string()).unwrap_or_default(), finding.status.into()]);
            add(row.into_iter().chain(cells(&metrics, |name| finding.metrics.get(name).copied())).collect())?;
        }
    }
    Ok(())
}

/// One row for each sample. Those with the same problem, stage, process and round were timed next to each other.
pub(super) fn samples(history: &History, out: &mut dyn Write) -> io::Result<()> {
    let (mut table, metrics) = (csv::Writer::from_writer(out), metrics(history));
    let header = with_metrics(&["problem", "stage", "process", "round", "trial", "calls", "ms"], &metrics);
    table.write_record(header.iter().map(|name| spreadsheet(name)))?;
    for (info, progress) in history.problems() {
        let (title, calls) = (spreadsheet(&info.title), progress.probe.map_or(1, |probe| probe.batch.calls));
        let mut add = |stage: &str, process: &str, number: usize, round: &[(TrialId, Measurement)]| {
            round.iter().try_for_each(|(trial, sample)| {
                let [number, trial, calls, ms] =
                    [number.to_string(), trial.to_string(), calls.to_string(), sample.ms.to_string()];
                [&title, stage, process, &number, &trial, &calls, &ms]
                    .into_iter()
                    .try_for_each(|cell| table.write_field(cell))?;
                table.write_record(cells(&metrics, |name| sample.get(name)))
            })
        };
        let pairs =
            (0..).zip(&progress.trials).flat_map(|(id, trial)| trial.pairs.iter().map(move |pair| (id, pair.clone())));
        for (number, (id, [own, default])) in pairs.enumerate() {
            add("screen", "", number, &[(id, own), (DEFAULT, default)][..if id == DEFAULT { 1 } else { 2 }])?;
        }
        for (number, round) in progress.earlier_races.iter().chain(progress.race.iter()).enumerate() {
            add("race", "", number, round)?;
        }
        for (process, rounds) in &progress.processes {
            for (number, round) in rounds.iter().enumerate() {
                add("confirm", &process.to_string(), number, round)?;
            }
        }
    }
    table.flush()
}

/// The names of the metrics that have columns. A run that only times has none.
fn metrics(history: &History) -> Vec<&str> {
    let objectives =
        history.header.problems.iter().map(|info| &info.objective).filter(|objective| objective.is_metered());
    distinct(objectives.flat_map(|objective| objective.reported()))
}

/// The `header`, and a column for each metric. A metric whose name is taken gets the prefix `metric.`.
fn with_metrics(header: &[&str], metrics: &[&str]) -> Vec<String> {
    let column = |&name: &&str| if header.contains(&name) { format!("metric.{name}") } else { name.into() };
    header.iter().map(|&name| name.into()).chain(metrics.iter().map(column)).collect()
}

fn cells(metrics: &[&str], value: impl Fn(&str) -> Option<f64>) -> impl Iterator<Item = String> {
    metrics.iter().map(move |name| value(name).map(|value| value.to_string()).unwrap_or_default())
}

fn number(value: Option<f64>) -> String {
    value.map(|value| rounded(value).to_string()).unwrap_or_default()
}

pub(super) fn write(history: &History, table: Table, out: &mut dyn Write) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    table(history, &mut |row| Ok(csv.write_record(row.iter().map(|cell| spreadsheet(cell)))?))?;
    csv.flush()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::config::Config;
    use crate::engine::journal::{Header, Journal, ProblemInfo};

    #[test]
    fn a_parameter_cannot_take_the_name_of_another_column() {
        let problems =
            vec![ProblemInfo { default: Config::from([("block", 1), ("status", 2)]), ..ProblemInfo::default() }];
        let mut text = Vec::new();
        write(Journal::in_memory(Header { problems, ..Header::example() }).history(), trials, &mut text).unwrap();
        assert_eq!(text, b"problem,trial,block,parameter.status,median_ms,screened_speedup,status,detail\n");
    }
}
