//! Reading recorded times: a CSV table, a run's journal, a Kernel Tuner cache or T4 results.

mod json;
mod table;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use crate::base::config::{Config, Value};
use crate::base::encoding;
use crate::base::error::{Error, Result};
use crate::engine::journal::{self, History, ProblemInfo, Progress};
use crate::engine::search::Source;
use crate::engine::space::{MAX_PARAMETERS, Parameter, Point, Space};
use crate::engine::warm_start::of_trials;

/// The largest size of a recording after decompression.
const MAX_MIB: u64 = 1024;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// The times of one problem. A configuration that it lacks is outside its space.
pub(crate) struct Recording {
    pub name: String,
    /// The kernel and the problem, as in a [`Sweep`].
    pub kernel: Option<String>,
    pub key: Config,
    pub space: Space,
    /// The least time.
    pub optimum: f64,
    times: HashMap<Point, f64>,
}

/// The rows that were read for one problem.
#[derive(Default)]
pub(super) struct Sweep {
    /// Only our own files name their kernel.
    pub kernel: Option<String>,
    pub title: String,
    /// The problem's sizes, if the file gives them.
    pub key: Config,
    pub times: Source,
}

/// One recording for each problem in the file, or in the run's folder.
pub(crate) fn read(path: &Path) -> Result<Vec<Recording>> {
    parse(path, &bytes(path)?)
}

/// The unpacked contents of the file, or of the journal in the run's folder.
pub(super) fn bytes(path: &Path) -> Result<Vec<u8>> {
    let file = if path.is_dir() { path.join(journal::FILE_NAME) } else { path.into() };
    encoding::read(&file.display().to_string(), unpacked(&file), MAX_MIB)
}

fn unpacked(path: &Path) -> io::Result<Box<dyn Read>> {
    let mut file = BufReader::new(File::open(path)?);
    let is_packed = file.fill_buf()?.starts_with(&GZIP_MAGIC);
    Ok(if is_packed { Box::new(flate2::bufread::MultiGzDecoder::new(file)) } else { Box::new(file) })
}

pub(crate) fn parse(path: &Path, bytes: &[u8]) -> Result<Vec<Recording>> {
    let refused = |why: String| Error::input(format!("{} cannot be replayed: {why}", path.display()));
    let sweeps = sweeps(path, bytes, refused)?;
    let file = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    let name = |sweep: &Sweep| if sweeps.len() > 1 { format!("{file}: {}", sweep.title) } else { file.to_string() };
    if sweeps.is_empty() {
        Err(refused("it holds no configuration".into()))
    } else {
        sweeps.iter().map(|sweep| Recording::new(name(sweep), sweep).map_err(refused)).collect()
    }
}

/// Tells the form from the contents. `refused` makes an error of the reason why they cannot be read.
pub(super) fn sweeps(path: &Path, bytes: &[u8], refused: impl Fn(String) -> Error) -> Result<Vec<Sweep>> {
    let text = encoding::text(&path.display().to_string(), bytes)?;
    let sweeps = match text.trim_start().lines().next().unwrap_or_default() {
        first if !first.starts_with('{') => table::sweeps(&text),
        first if first.contains("\"autotune-journal\"") => Ok(of_run(&journal::parse(path, text.as_bytes())?.0)),
        _ => json::times(&text).map(|times| vec![Sweep { times, ..Sweep::default() }]),
    };
    sweeps.map_err(refused)
}

fn of_run(history: &History) -> Vec<Sweep> {
    let sweep = |(info, progress): (&ProblemInfo, &Progress)| Sweep {
        kernel: Some(history.header.kernel.clone()),
        title: info.title.clone(),
        key: info.key.clone(),
        times: of_trials(progress),
    };
    history.problems().map(sweep).filter(|sweep| !sweep.times.rows.is_empty()).collect()
}

impl Recording {
    /// Parameters, values and points are sorted, so that how a file is laid out makes no difference to a strategy.
    fn new(name: String, Sweep { kernel, key, times: sweep, .. }: &Sweep) -> Result<Self, String> {
        let mut names = std::collections::HashSet::new();
        if let Some(name) = sweep.parameters.iter().find(|name| !names.insert(*name)) {
            return Err(format!("two parameters are called `{name}`"));
        }
        if sweep.rows.iter().all(|(_, time)| time.is_none()) {
            return Err("it holds no configuration that ran: each lacks a time, or its status is not `ok`".into());
        } else if !(1..=MAX_PARAMETERS).contains(&sweep.parameters.len()) {
            return Err(format!("a space has 1 to {MAX_PARAMETERS} parameters, not {}", sweep.parameters.len()));
        }
        let mut parameters = Vec::new();
        let mut points = vec![Point::new(); sweep.rows.len()];
        let mut columns: Vec<(usize, &String)> = sweep.parameters.iter().enumerate().collect();
        columns.sort_by_key(|(_, name)| name.to_lowercase());
        for (column, name) in columns {
            let cells = sweep.rows.iter().map(|(values, _)| &values[column]);
            let mut places: HashMap<&Value, usize> = cells.clone().map(|value| (value, 0)).collect();
            let mut values: Vec<&Value> = places.keys().copied().collect();
            values.sort_unstable_by(|a, b| ascending(a, b));
            places.extend(values.iter().copied().zip(0..));
            points.iter_mut().zip(cells).for_each(|(point, value)| point.push(places[value]));
            parameters.push(Parameter { name: name.clone(), values: values.into_iter().cloned().collect() });
        }
        let mut repeats: BTreeMap<Point, Vec<f64>> = BTreeMap::new();
        for (point, (_, time)) in points.into_iter().zip(&sweep.rows) {
            repeats.entry(point).or_default().extend(time);
        }
        let space = Space::listing(parameters, repeats.keys().cloned().collect());
        let timed = repeats.into_iter().filter(|(_, times)| !times.is_empty());
        let times: HashMap<Point, f64> =
            timed.map(|(point, times)| (point, crate::engine::stats::median(&times))).collect();
        let optimum = times.values().copied().fold(f64::INFINITY, f64::min);
        Ok(Self { name, kernel: kernel.clone(), key: key.clone(), space, optimum, times })
    }

    /// `None` for a configuration that failed.
    pub(crate) fn time(&self, point: &[usize]) -> Option<f64> {
        self.times.get(point).copied()
    }
}

/// Orders values: anything that is not a number comes first, alphabetically, and then numbers by size.
fn ascending(a: &Value, b: &Value) -> Ordering {
    let size = |value: &Value| value.number().unwrap_or(f64::NEG_INFINITY);
    size(a).total_cmp(&size(b)).then_with(|| format!("{a:?}").cmp(&format!("{b:?}")))
}

/// Refuses a time that is not positive, or is too extreme to divide by.
fn checked(time: f64) -> Result<f64, String> {
    if (1e-30..1e30).contains(&time) { Ok(time) } else { Err(format!("the time {time:?} is out of range")) }
}
