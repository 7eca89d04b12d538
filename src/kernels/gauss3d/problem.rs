//! What is to be computed, and how alike two such things are.

use super::filter::Filter;
use super::settings::Settings;
use super::taps::reach;
use crate::base::config::{Config, Value};
use crate::base::error::Result;
use crate::kernels::builtin::settings::{Parameters, Tunable};
use crate::kernels::volume::{Mode, check_cval, checked_shape, per_axis_text, shape_text, stored_sides};
use crate::runtime::cache::{Entry, Subject};
use crate::runtime::machine::Allowance;

pub(crate) const KERNEL: &str = "gauss3d";
/// An entry is used for problems whose size and number of taps are within these factors of its own.
const NEAR_SIZE: f64 = 8.0;
const NEAR_TAPS: f64 = 2.0;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Axis {
    pub len: usize,
    pub filter: Filter,
    pub mode: Mode,
}

impl Axis {
    /// What stands in for an axis that 1D and 2D input lacks.
    pub(super) const ABSENT: Self = Self { len: 1, filter: Filter::Identity, mode: Mode::Reflect };

    /// The effective radius, after taps that reach beyond the axis are folded into nearer ones.
    pub(crate) fn reach(&self) -> usize {
        reach(&self.filter, self.mode, self.len)
    }

    /// The weights of the inputs from `reach` before an output to as far after it.
    #[cfg(feature = "cuda")]
    pub(crate) fn weights(&self) -> Vec<f32> {
        let taps = super::taps::Taps::<f32>::new(&self.filter, self.mode, self.len);
        taps.before.iter().skip(1).rev().chain(&taps.after).map(|&tap| if tap.is_nan() { 0.0 } else { tap }).collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Problem {
    /// z, y and x.
    pub axes: [Axis; 3],
    pub cval: f64,
    /// Whether the arithmetic is in `f64`.
    pub double: bool,
}

impl Problem {
    pub(super) fn new(axes: [Axis; 3], cval: f64, double: bool) -> Result<Self> {
        let problem = Self { axes, cval, double };
        checked_shape(KERNEL, &problem.shape())?;
        check_cval(cval, double)?;
        Ok(problem)
    }

    /// A problem with the shape, radii and type of a stored `key`.
    fn from_key(key: &Config) -> Option<Self> {
        let mut axes = [Axis::ABSENT; 3];
        for ((axis, len), radius) in axes.iter_mut().zip(stored_sides(key, "shape")?).zip(stored_sides(key, "radius")?)
        {
            (axis.len, axis.filter) = (len, Filter::gaussian(1.0, 0, 0.0, Some(radius)).ok()?);
        }
        Self::new(axes, 0.0, *key.get("dtype")? == "f64".into()).ok()
    }

    pub(crate) fn shape(&self) -> [usize; 3] {
        self.axes.each_ref().map(|axis| axis.len)
    }

    pub(crate) fn shape_text(&self) -> String {
        shape_text(&self.shape())
    }

    pub(crate) fn voxels(&self) -> usize {
        self.shape().iter().product()
    }

    /// The z, y and x of the voxel at a flat `index`.
    #[cfg(feature = "cli")]
    pub(crate) fn position(&self, index: usize) -> [usize; 3] {
        let [_, height, width] = self.shape();
        [index / width / height, index / width % height, index % width]
    }

    pub(crate) fn real_bytes(&self) -> usize {
        if self.double { size_of::<f64>() } else { size_of::<f32>() }
    }

    /// The taps that are computed for each voxel.
    pub(crate) fn taps(&self) -> usize {
        self.axes.iter().map(|axis| 2 * axis.reach() + 1).sum()
    }

    fn per_axis(&self, property: impl Fn(&Axis) -> String) -> String {
        per_axis_text(self.axes.each_ref().map(property))
    }
}

impl Subject for Problem {
    fn kernel(&self) -> &str {
        KERNEL
    }

    /// The weights' values do not change the speed, so sigma counts only through the radius. Their symmetry does.
    fn key(&self) -> Config {
        let key = Config::default()
            .with("shape", self.shape_text())
            .with("radius", self.axes.each_ref().map(|axis| axis.filter.radius().to_string()).join(","))
            .with("mode", self.per_axis(|axis| axis.mode.to_string()))
            .with("dtype", if self.double { "f64" } else { "f32" });
        match self.per_axis(|axis| if axis.filter.is_symmetric() { "yes" } else { "no" }.into()) {
            symmetric if symmetric == "yes" => key,
            symmetric => key.with("symmetric", symmetric),
        }
    }

    fn distance(&self, stored: &Config) -> Result<f64, String> {
        let key = self.key();
        let text = |key: &Config, name: &str| key.get(name).map_or("yes".into(), Value::to_string);
        let differs = |name: &str| format!("{name} is {}, not {}", text(stored, name), text(&key, name));
        let other = Self::from_key(stored).ok_or("the shape or the radius is damaged")?;
        // Asymmetric taps ignore some parameters, whose tuned values then mean nothing.
        for name in ["dtype", "symmetric"] {
            if stored.get(name).is_some_and(|value| Some(value) != key.get(name)) {
                return Err(differs(name));
            }
        }
        let octaves = |measure: fn(&Self) -> usize| (measure(&other) as f64 / measure(self) as f64).log2().abs();
        let within = |measure: fn(&Self) -> usize, factor: f64, name: &str, what: &str| {
            let share = Some(octaves(measure) / factor.log2()).filter(|share| *share <= 1.0);
            share.ok_or_else(|| format!("{} (the {what} differs by more than {factor} times)", differs(name)))
        };
        let size = within(Self::voxels, NEAR_SIZE, "shape", "size")?;
        let taps = |problem: &Self| problem.axes.iter().map(|axis| 2 * axis.filter.radius() + 1).sum();
        // Row length decides most of the tiling, so it breaks near-ties between entries.
        Ok(size + within(taps, NEAR_TAPS, "radius", "number of taps")? + octaves(|problem| problem.axes[2].len) / 8.0)
    }

    fn accept(&self, entry: &Entry, _: &Allowance) -> Result<()> {
        Settings::heuristic(self, 1).with_stored(&entry.config).map(drop)
    }
}

impl Tunable for Problem {
    type Settings = Settings;

    fn heuristic(&self, threads: usize) -> Settings {
        Settings::heuristic(self, threads)
    }

    fn carry_over(&self, tuned: Settings, entry: &Entry, heuristic: Settings) -> Settings {
        let Some(other) = Self::from_key(&entry.problem) else { return tuned };
        tuned.carried_over(other.heuristic(entry.cpus.max(1)), heuristic)
    }
}
