//! `profile.md`, with its plots and its trace.

mod bound;
mod code;
mod roofline;
mod sections;
mod timeline;

use std::path::Path;

use serde_json::json;

use super::observed::Seen;
use super::page::Page;
use crate::base::config::Config;
use crate::base::error::Result;
use crate::base::outputs;
use crate::engine::journal::{KernelInfo, RunInfo, Work};
use crate::engine::measure::Floor;
use crate::engine::measure::observe::Observation;
use crate::engine::stats::Ratio;
use crate::runtime::machine::Identity;
use bound::bound;

pub(crate) const PAGE: &str = "profile.md";
const HTML: &str = "profile.html";
const TRACE: &str = "trace.json";
const ROOFLINE: &str = "roofline.svg";
const TIMELINE: &str = "timeline.svg";
pub(crate) const FILES: [&str; 5] = [PAGE, HTML, TRACE, ROOFLINE, TIMELINE];

pub(crate) struct Profile {
    /// The name of the kernel, or of the experiment whose cases are profiled.
    pub name: String,
    pub kernel: KernelInfo,
    pub run: RunInfo,
    pub title: String,
    pub machine: Identity,
    /// The ceilings were measured on this many.
    pub cpus: usize,
    pub date: String,
    pub is_built_in: bool,
    pub is_on_gpu: bool,
    pub work: Work,
    pub floor: Option<Floor>,
    pub variants: Vec<Profiled>,
    pub notes: Vec<String>,
}

pub(crate) struct Profiled {
    pub label: String,
    pub config: Config,
    /// The median of the samples.
    pub ms: f64,
    pub samples: usize,
    /// Over the first variant.
    pub speedup: Option<Ratio>,
    pub observation: Observation,
    /// One for each tool.
    pub outside: Vec<Outside>,
}

/// What an outside tool made of a variant.
#[derive(serde::Serialize)]
pub(crate) struct Outside {
    pub title: String,
    pub calls: u32,
    /// What it left beside the page.
    pub file: String,
    /// Its own report or, with counts, the caches that it simulated.
    pub text: String,
    /// For one call.
    pub counts: Vec<(String, f64)>,
}

impl Profiled {
    fn seen(&self) -> Seen<'_> {
        Seen { ms: self.ms, observation: &self.observation }
    }
}

impl Profile {
    pub(crate) fn bound(&self, variant: &Profiled) -> String {
        bound(variant.seen(), self.floor, self.work, self.cpus)
    }

    /// For `--json`.
    pub(crate) fn summary(&self, variant: &Profiled) -> serde_json::Value {
        let Observation { counters, passes, balance, hot, .. } = &variant.observation;
        let reading = |(name, reading): &(String, Result<f64, String>)| {
            let (key, value) =
                reading.as_ref().map_or_else(|why| ("unavailable", json!(why)), |value| ("per_call", json!(value)));
            (crate::engine::measure::observe::counter_key(name), json!({ key: value }))
        };
        // Only `share` is measured. `ms` is an estimate, which stays because scripts may read it.
        let pass = |(name, share): &(String, f64)| json!({ "name": name, "share": share, "ms": share * variant.ms });
        let per_second = |amount: Option<f64>| amount.map(|amount| amount / variant.ms * 1e3);
        json!({
            "label": variant.label,
            "config": variant.config,
            "median_ms": variant.ms,
            "speedup": variant.speedup.map(|ratio| ratio.value),
            "speedup_low": variant.speedup.map(|ratio| ratio.low),
            "speedup_high": variant.speedup.map(|ratio| ratio.high),
            "operations_per_second": per_second(self.work.operations),
            "bytes_per_second": per_second(self.work.bytes),
            "bound": self.bound(variant),
            "passes": passes.iter().map(pass).collect::<Vec<_>>(),
            "balance": balance,
            "counters": counters.iter().map(reading).collect::<serde_json::Map<_, _>>(),
            "loops": hot.as_ref().ok().and_then(|hot| hot.loops.as_ref().ok()),
            "outside": variant.outside,
        })
    }

    fn seen(&self) -> Vec<Seen<'_>> {
        self.variants.iter().map(Profiled::seen).collect()
    }

    fn columns(&self) -> Vec<&Profiled> {
        self.variants.iter().collect()
    }
}

pub(crate) fn write(profile: &Profile, folder: &Path) -> Result<()> {
    let mut page = Page::default();
    page.verdicts(profile);
    page.time(profile);
    page.threads(profile);
    page.counters(profile);
    page.outside(profile);
    page.code(profile);
    page.repeating(profile);
    outputs::write(folder, page.into_files([PAGE, HTML], "").chain([outputs::text((TRACE, timeline::trace(profile)))]))
}
