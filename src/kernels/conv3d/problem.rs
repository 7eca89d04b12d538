//! What is to be computed, and how alike two such things are.

use super::KERNEL;
use super::factors::Factors;
use super::settings::Settings;
use crate::base::config::{Config, Named, Value};
use crate::base::error::Result;
use crate::kernels::builtin::settings::{Parameters, Tunable};
use crate::kernels::volume::{Mode, per_axis_text, shape_text, stored_sides};
use crate::runtime::cache::{Entry, Subject};
use crate::runtime::machine::Allowance;

/// An entry is used for problems whose voxels and weights are within these factors of its own.
const NEAR_SIZE: f64 = 8.0;
const NEAR_WEIGHTS: f64 = 1.5;

/// A correlation. Each array has z, y and x.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub(super) shape: [usize; 3],
    /// The shape of the weights.
    pub(super) taps: [usize; 3],
    /// How far before an output lies the input of the first weight.
    pub(super) before: [usize; 3],
    pub(super) modes: [Mode; 3],
    pub(super) cval: f64,
    /// Whether the arithmetic is in `f64`.
    pub(super) double: bool,
    pub(super) weights: Vec<f64>,
    pub(super) nonzero: usize,
    /// Present if the separable method gives this correlation.
    pub(super) factors: Option<Factors>,
}

impl Problem {
    pub(super) fn voxels(&self) -> usize {
        self.shape.iter().product()
    }

    pub(super) fn real_bytes(&self) -> usize {
        if self.double { size_of::<f64>() } else { size_of::<f32>() }
    }

    /// The sum of the weights' magnitudes.
    pub(super) fn gain(&self) -> f64 {
        self.weights.iter().map(|weight| weight.abs()).sum()
    }

    /// This problem with the sizes of a stored `key`. It has no weights, so it serves only to compare sizes and costs.
    fn with_sizes_of(&self, key: &Config) -> Option<Self> {
        let Some(&Value::Int(nonzero)) = key.get("nonzero") else { return None };
        let sides = |name: &str| {
            let sides: [usize; 3] = stored_sides(key, name)?;
            let count = sides.iter().try_fold(64_usize, |count, &side| count.checked_mul(side));
            count.is_some_and(|count| count > 0).then_some(sides)
        };
        let (shape, taps, nonzero) = (sides("shape")?, sides("taps")?, nonzero.try_into().ok()?);
        Some(Self { shape, taps, nonzero, weights: Vec::new(), factors: self.factors.clone(), ..*self })
    }
}

impl Subject for Problem {
    fn kernel(&self) -> &str {
        KERNEL
    }

    /// Of the weights' values, only two things change the speed: how many are zero, and whether they are separable.
    fn key(&self) -> Config {
        Config::default()
            .with("shape", shape_text(&self.shape))
            .with("taps", shape_text(&self.taps))
            .with("nonzero", self.nonzero)
            .with("separable", if self.factors.is_some() { "yes" } else { "no" })
            .with("mode", per_axis_text(&self.modes.map(|mode| mode.to_string())))
            .with("dtype", if self.double { "f64" } else { "f32" })
    }

    fn distance(&self, stored: &Config) -> Result<f64, String> {
        let other = self.with_sizes_of(stored).ok_or("the shape or the taps are damaged")?;
        let key = self.key();
        let differs = |names: &[&str]| {
            let is_named = |name: &str| names.contains(&name);
            stored.only(is_named).differences(&key.only(is_named)).join(" and ")
        };
        let kind = differs(&["dtype", "separable"]);
        if !kind.is_empty() {
            return Err(kind);
        }
        let within = |measure: fn(&Self) -> usize, factor: f64, name: &str| {
            let share = (measure(&other).max(1) as f64 / measure(self).max(1) as f64).log(factor).abs();
            Some(share)
                .filter(|share| *share <= 1.0)
                .ok_or(format!("{} (more than {factor} times apart)", differs(&[name])))
        };
        let distance = within(Self::voxels, NEAR_SIZE, "shape")?
            + within(|problem| problem.taps.iter().product(), NEAR_WEIGHTS, "taps")?
            + within(|problem| problem.nonzero, NEAR_WEIGHTS, "nonzero")?;
        // What was tuned where one method is the usual one says nothing about another.
        match [&other, self].map(|problem| problem.heuristic(1).method) {
            [there, here] if there != here && *stored != key => {
                Err(format!("its usual method is {}, not {}", there.name(), here.name()))
            }
            _ => Ok(distance),
        }
    }

    fn accept(&self, entry: &Entry, _: &Allowance) -> Result<()> {
        Settings::any(entry.problem.get("separable") == Some(&"yes".into())).with_stored(&entry.config).map(drop)
    }
}

impl Tunable for Problem {
    type Settings = Settings;

    fn heuristic(&self, threads: usize) -> Settings {
        Settings::heuristic(self, threads)
    }

    fn carry_over(&self, tuned: Settings, entry: &Entry, heuristic: Settings) -> Settings {
        let Some(other) = self.with_sizes_of(&entry.problem) else { return heuristic };
        tuned.carried_over(other.heuristic(entry.cpus.max(1)), heuristic)
    }
}
