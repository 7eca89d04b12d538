//! Kernel Tuner's cache files, and results in the T4 format.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::{checked, table};
use crate::base::config::Value;
use crate::base::python_json::{json_fault, standardised};
use crate::engine::report::t4::RELATIVE_TIME;
use crate::engine::search::Source;

/// Older releases of Kernel Tuner give a failure this time.
const FAILURE_TIME: f64 = 1e20;
/// Marks a configuration that breaks a restriction. It is outside the space, and does not count as a failure.
const RESTRICTED: &str = "InvalidConfig";
/// Kernel Tuner writes these under `__error__` from 1.4 on, and before that in place of the objective.
const ERRORS: [&str; 4] = [RESTRICTED, "CompilationFailedConfig", "RuntimeFailedConfig", "ErrorConfig"];

/// Entries are parsed one at a time, because the whole file as a JSON tree would take many times its size in memory.
#[derive(Deserialize)]
struct Document<'a> {
    tune_params_keys: Option<Vec<String>>,
    #[serde(borrow)]
    cache: Option<BTreeMap<String, &'a RawValue>>,
    #[serde(borrow)]
    results: Option<Vec<&'a RawValue>>,
}

pub(super) fn times(text: &str) -> Result<Source, String> {
    let text = &*standardised(text);
    // Kernel Tuner writes the closing braces only when a run ends normally, so add them if they are missing.
    let closed = text.trim_end().strip_suffix(',').map(|open| format!("{open}}}}}"));
    let text = closed.as_deref().unwrap_or(text);
    match serde_json::from_str(text).map_err(|error| format!("bad JSON: {}", json_fault(text, &error)))? {
        Document { tune_params_keys: Some(parameters), cache: Some(cache), .. } => of_cache(parameters, &cache),
        Document { results: Some(results), .. } => of_t4(&results),
        _ => Err("it has neither T4's `results` nor Kernel Tuner's `tune_params_keys` and `cache`".into()),
    }
}

fn of_cache(parameters: Vec<String>, cache: &BTreeMap<String, &RawValue>) -> Result<Source, String> {
    let mut source = Source { parameters, ..Source::default() };
    for (key, entry) in cache {
        let mut add = || {
            let entry = tree(entry)?;
            let is_error = |field: &&Json| ERRORS.iter().any(|error| *field == error);
            let time = match entry.get("__error__").or_else(|| entry.as_object()?.values().find(is_error)) {
                Some(error) if error == RESTRICTED => return Ok(()),
                Some(_) => None,
                None => measured(entry.get("time").ok_or("it has no `time`")?)?,
            };
            source.rows.push((values(&source.parameters, &entry)?, time));
            Ok(())
        };
        add().map_err(|why: String| format!("entry `{key}`: {why}"))?;
    }
    Ok(source)
}

fn of_t4(results: &[&RawValue]) -> Result<Source, String> {
    let mut source = Source::default();
    for (index, result) in results.iter().enumerate() {
        let mut add = || {
            let result = tree(result)?;
            let configuration = result["configuration"].as_object().ok_or("it has no `configuration`")?;
            if index == 0 {
                source.parameters = configuration.keys().cloned().collect();
            } else if configuration.len() > source.parameters.len() {
                return Err("it has more parameters than the first".into());
            }
            let time = match result["invalidity"].as_str().unwrap_or("correct").trim().to_lowercase().as_str() {
                "constraints" => return Ok(()),
                "correct" => t4_time(&result)?,
                _ => None,
            };
            source.rows.push((values(&source.parameters, &result["configuration"])?, time));
            Ok(())
        };
        add().map_err(|why: String| format!("result {}: {why}", index + 1))?;
    }
    Ok(source)
}

fn t4_time(result: &Json) -> Result<Option<f64>, String> {
    let is_named =
        |json: &Json, name: &str| json["name"].as_str().is_some_and(|own| own.trim().eq_ignore_ascii_case(name));
    let measurement = |name: &str| result["measurements"].as_array()?.iter().find(|other| is_named(other, name));
    match (measurement(RELATIVE_TIME).or_else(|| measurement("time")), &result["times"]["runtimes"]) {
        (Some(measurement), _) => measured(&measurement["value"]),
        (None, runtimes) if number(runtimes).is_some() => measured(runtimes),
        (None, Json::Array(runtimes)) if runtimes.contains(&Json::Null) => Ok(None),
        _ => Err("it has no measurement `time` and no `runtimes`".into()),
    }
}

/// Reads a time. A word in its place means a failure, but a malformed number such as `1,5` or `2 ms` is an error.
fn measured(time: &Json) -> Result<Option<f64>, String> {
    match (number(time), time.as_str()) {
        (None, Some(text)) if text.trim().starts_with(|letter: char| letter.is_ascii_digit()) => {
            Err(format!("the time {time} is not a number"))
        }
        (number, _) => number.filter(|&time| time < FAILURE_TIME).map(checked).transpose(),
    }
}

/// A number, perhaps in quotes, or the mean of several.
fn number(json: &Json) -> Option<f64> {
    match json {
        Json::String(text) => text.trim().parse().ok(),
        Json::Array(items) if !items.is_empty() => {
            Some(items.iter().map(number).sum::<Option<f64>>()? / items.len() as f64)
        }
        other => other.as_f64(),
    }
}

fn values(parameters: &[String], object: &Json) -> Result<Vec<Value>, String> {
    let value = |name: &String| {
        let json = object.get(name).ok_or_else(|| format!("it has no `{name}`"))?;
        // A number may be in quotes. A list, such as a tuple of block sizes, counts as a name.
        Ok(json
            .as_str()
            .map_or_else(|| table::value(&json.to_string(), false), |text| table::value(text.trim(), false)))
    };
    parameters.iter().map(value).collect()
}

fn tree(raw: &RawValue) -> Result<Json, String> {
    serde_json::from_str(raw.get()).map_err(|error| error.to_string())
}
