//! A run's trials in T4, the results format that Kernel Tuner, KTT and BAT share.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use crate::base::error::Result;
use crate::base::outputs::{self, Output};
use crate::engine::journal::{History, ProblemInfo, Progress, TrialId, check};
use crate::engine::measure::{CPU_TIME, PEAK_MEMORY, Status, TIME};
use crate::engine::stats::rounded;

/// The measurement to rank by: unlike `time`, it does not move with the machine.
pub(crate) const RELATIVE_TIME: &str = "relative_time";

/// Writes a file for each problem that has trials, since T4 knows only one, and returns their paths.
pub(crate) fn write(history: &History, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files: Vec<Output> = Vec::new();
    for (number, (info, progress)) in (1..).zip(history.problems()).filter(|(_, (_, it))| !it.trials.is_empty()) {
        let name = if history.problems.len() > 1 { format!("t4-{number}.json") } else { "t4.json".into() };
        files.push((name, Box::new(move |out| document(history, info, progress, out))));
    }
    let paths = files.iter().map(|(name, _)| folder.join(name)).collect();
    outputs::write(folder, files).map(|()| paths)
}

/// One result to a line, so that a long run is never in memory twice.
fn document(history: &History, info: &ProblemInfo, progress: &Progress, out: &mut dyn Write) -> io::Result<()> {
    let header = &history.header;
    let metadata = json!({
        "timeunit": "milliseconds",
        "tuner": format!("autotune {}", header.autotune),
        "date": header.date,
        "device": info.handling.device.as_ref().unwrap_or(&header.machine.model),
        "kernel": header.kernel,
        "problem": info.key,
        "check": check(progress.doubt(info)),
    });
    write!(out, r#"{{"schema_version":"1.0.0","metadata":{metadata},"results":["#)?;
    for trial in 0..progress.trials.len() {
        let line = serde_json::to_string(&result(progress, trial))?;
        write!(out, "{}\n{line}", if trial == 0 { "" } else { "," })?;
    }
    writeln!(out, "\n]}}")
}

fn result(progress: &Progress, id: TrialId) -> Json {
    let trial = &progress.trials[id];
    let later = progress.rounds().flat_map(|rounds| rounds.samples(id));
    let runtimes: Vec<f64> = trial.pairs.iter().map(|[own, _]| own).chain(later).map(|sample| sample.ms).collect();
    let invalidity = trial.failure.as_ref().map_or("correct", |failure| match failure.status {
        Status::BuildFailed => "compile",
        Status::Crashed => "runtime",
        Status::TimedOut => "timeout",
        Status::Wrong | Status::Implausible => "correctness",
        Status::Rejected => "constraints",
    });
    let is_right = trial.failure.is_none() || trial.is_rejected();
    let value = |name| progress.median(id, name).map(|value| if name == TIME { rounded(value) } else { value });
    let values = progress.objective.reported().into_iter().filter(|_| is_right).map(|name| (name, value(name)));
    let measured = |(name, value): (&str, Option<f64>)| {
        let unit = match name {
            TIME | CPU_TIME => "ms",
            PEAK_MEMORY => "bytes",
            _ => "",
        };
        Some(json!({ "name": name, "value": value?, "unit": unit }))
    };
    let measurements: Vec<_> =
        values.chain([(RELATIVE_TIME, progress.relative_time(id))]).filter_map(measured).collect();
    json!({
        "configuration": trial.config,
        "times": { "runtimes": runtimes },
        "invalidity": invalidity,
        "correctness": u8::from(is_right),
        "objectives": progress.objective.goals.iter().map(|goal| &goal.expression).collect::<Vec<_>>(),
        "measurements": measurements,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::config::Config;
    use crate::engine::journal::Trial;
    use crate::engine::measure::Failure;

    #[test]
    fn the_race_outranks_the_screen_and_a_failure_has_no_time() {
        let trial = |ms, failure| Trial { failure, ..Trial::timed(Config::default(), [ms, 4.0]) };
        let trials = vec![trial(4.0, None), trial(1.0, None), trial(1.0, Some(Failure::new(Status::Wrong, "")))];
        let progress =
            Progress { trials, race: vec![vec![(0, 4.0), (1, 2.0)]; 2].into_iter().collect(), ..Progress::default() };
        let [lucky, wrong] = [1, 2].map(|trial| result(&progress, trial));
        assert_eq!([&lucky["measurements"][0]["value"], &lucky["measurements"][1]["value"]], [2.0, 0.5]);
        assert_eq!(lucky["times"]["runtimes"], json!([1.0, 2.0, 2.0]));
        assert_eq!((&wrong["invalidity"], &wrong["measurements"]), (&json!("correctness"), &json!([])));
    }
}
