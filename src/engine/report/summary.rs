//! A problem's result as `--json` gives it.

use serde_json::{Value as Json, json};

use super::experiment::{Finding, findings};
use super::verdict::challenger;
use crate::base::config::Named;
use crate::engine::journal::{HeldOut, ProblemInfo, Progress, TableResult, check};
use crate::engine::measure::Metrics;
use crate::engine::stats::Ratio;
use crate::runtime::cache::Rule;

/// `config` is what is stored or, if unconfirmed, what looked best. `challenger` met the default, stored or not.
pub(crate) fn of_tuning(info: &ProblemInfo, progress: &Progress) -> Json {
    let (best, has_ratios) = (progress.best(), progress.has_ratios());
    let confirmed = progress.outcome.map(|outcome| outcome.speedup);
    let challenger = challenger(progress).map(|(trial, ratio)| {
        let config = &progress.trials[trial].config;
        with_ratios(json!({ "config": config }), [("speedup", has_ratios.then_some(ratio))])
    });
    let mut summary = json!({
        "problem": info.key,
        "config": best.map_or(&info.default, |(trial, _)| &progress.trials[trial].config),
        "verdict": progress.verdict().name(),
        "speedup": best.filter(|_| has_ratios).map(|(_, speedup)| speedup),
        "speedup_low": confirmed.filter(|_| has_ratios).map(|ratio| ratio.low),
        "speedup_high": confirmed.filter(|_| has_ratios).map(|ratio| ratio.high),
        "median_ms": best.and_then(|(trial, _)| progress.median_ms(trial)),
        "trials": progress.trials.len(),
        "check": check(progress.doubt(info)),
        "challenger": challenger,
        "metrics": of_metrics(best.map(|(trial, _)| progress.metrics(trial)).unwrap_or_default()),
    });
    if !info.objective.is_plain() {
        let gain = confirmed.and_then(|speedup| progress.gain(speedup));
        summary["objective"] = json!({
            "text": info.objective.to_string(), "default_rejected": progress.rejects_default(),
            "gain": gain.map(|gain| gain.value), "gain_low": gain.map(|gain| gain.low), "gain_high": gain.map(|gain| gain.high),
        });
    }
    if info.objective.has_front() {
        let member = |(trial, metrics): (usize, _)| json!({ "config": progress.trials[trial].config, "metrics": of_metrics(metrics) });
        summary["front"] = progress.front().into_iter().map(member).collect();
    }
    if let Some(device) = best.and_then(|(trial, _)| progress.on_device.get(&trial)) {
        summary["device"] = json!(device);
    }
    summary
}

/// A count is written without a fraction, so that a script can read it as an integer.
fn of_metrics(metrics: Metrics) -> Json {
    let written =
        |value: f64| if value.fract() == 0.0 && value.abs() < 1e15 { json!(value as i64) } else { json!(value) };
    metrics.into_iter().map(|(name, value)| (name, written(value))).collect()
}

pub(crate) fn of_table(table: &TableResult) -> Json {
    let held_out = |size: &HeldOut| {
        let [config, best] = [size.choice, size.best].map(|trial| &size.progress.trials[trial].config);
        with_ratios(
            json!({ "problem": size.info.key, "config": config, "best": best }),
            [("loss", Some(size.loss)), ("gain", Some(size.gain))],
        )
    };
    let summary = json!({
        "problem": table.fixed,
        "range": table.range,
        "configs": table.configs.len(),
        "check": check(table.doubted.and_then(|(info, progress)| progress.doubt(info))),
        "rules": table.rules.iter().map(|rule| of_rule(rule, json!(rule.entry.config))).collect::<Json>(),
        "held_out": table.held_out.iter().map(held_out).collect::<Json>(),
    });
    with_ratios(
        summary,
        [
            ("worst_loss", table.worst().map(|size| size.loss)),
            ("typical_loss", table.typical_loss()),
            ("gain", table.gain()),
        ],
    )
}

pub(crate) fn of_rule(rule: &Rule, config: Json) -> Json {
    json!({ "sizes": rule.sizes, "constraints": rule.condition.texts(), "config": config })
}

/// Adds each ratio under its name, and its bounds under that name with `_low` and `_high`.
pub(crate) fn with_ratios<const N: usize>(mut object: Json, ratios: [(&str, Option<Ratio>); N]) -> Json {
    for (name, ratio) in ratios {
        object[name] = json!(ratio.map(|ratio| ratio.value));
        object[format!("{name}_low")] = json!(ratio.map(|ratio| ratio.low));
        object[format!("{name}_high")] = json!(ratio.map(|ratio| ratio.high));
    }
    object
}

pub(crate) fn of_experiment(info: &ProblemInfo, progress: &Progress) -> Json {
    let case = |finding: Finding| {
        let (Finding { case, status, median_ms, code_bytes, .. }, speedup) = (&finding, finding.speedup);
        json!({
            "case": finding.label(), "variant": case.variant, "levels": case.levels, "config": case.config, "status": status,
            "speedup": speedup.map(|ratio| ratio.value), "speedup_low": speedup.map(|ratio| ratio.low),
            "speedup_high": speedup.map(|ratio| ratio.high), "median_ms": median_ms, "code_bytes": code_bytes,
            "device": progress.on_device.get(&finding.trial), "metrics": of_metrics(finding.metrics.clone()),
        })
    };
    let cases: Vec<_> = findings(info, progress).into_iter().map(case).collect();
    json!({ "problem": info.key, "check": check(progress.doubt(info)), "cases": cases })
}
