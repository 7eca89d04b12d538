//! What is to be computed, and how alike two such things are.

use super::arrangement::Arrangement;
use super::filter::Filter;
use super::settings::Settings;
use super::taps::reach;
use crate::base::config::{Config, Value};
use crate::base::error::Result;
use crate::base::strides::c_order;
use crate::kernels::builtin::settings::{Parameters, Tunable};
use crate::kernels::volume::{Mode, check_cval, checked_shape, per_axis_text, shape_text, stored_sides};
use crate::runtime::cache::{Entry, Subject};
use crate::runtime::machine::Allowance;

pub(crate) const KERNEL: &str = "gauss3d";
/// As in NumPy.
pub(super) const MAX_AXES: usize = 64;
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

    /// A Gaussian whose taps all meet one input leaves it as it is.
    pub(super) fn is_filtered(&self) -> bool {
        !(self.keeps_constants() && self.reach() == 0)
    }

    fn keeps_constants(&self) -> bool {
        matches!(self.filter, Filter::Identity | Filter::Gaussian { order: 0, .. })
    }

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
    /// At least three, of which the last are z, y and x.
    pub axes: Vec<Axis>,
    pub cval: f64,
    /// Whether the arithmetic is in `f64`.
    pub double: bool,
    /// Those of the input and the output, unless both are in C order.
    pub strides: Option<[Vec<isize>; 2]>,
}

impl Problem {
    pub(super) fn new(axes: Vec<Axis>, cval: f64, double: bool) -> Result<Self> {
        let problem = Self { axes, cval, double, strides: None };
        checked_shape(KERNEL, &problem.shape(), MAX_AXES)?;
        check_cval(cval, double)?;
        Ok(problem)
    }

    /// A problem with the shape, radii and type of a stored `key`.
    fn from_key(key: &Config) -> Option<Self> {
        let [shape, radii]: [Vec<usize>; 2] = [stored_sides(key, "shape")?, stored_sides(key, "radius")?];
        let axis = |(&len, &radius): (&usize, &usize)| {
            Some(Axis { len, filter: Filter::gaussian(1.0, 0, 0.0, Some(radius)).ok()?, ..Axis::ABSENT })
        };
        let axes = shape.iter().zip(&radii).map(axis).collect::<Option<_>>().filter(|_| shape.len() == radii.len())?;
        Self::new(axes, 0.0, *key.get("dtype")? == "f64".into()).ok()
    }

    /// Whether the result depends on the order in which these `axes` are filtered. SciPy starts with the first, and pads
    /// each pass with the constant, which a filter before it may not have preserved.
    pub(super) fn needs_order(&self, axes: &[usize]) -> bool {
        let mut axes = axes.iter().map(|&index| &self.axes[index]).filter(|axis| axis.is_filtered());
        let is_padded = self.cval != 0.0 && axes.clone().any(|axis| axis.mode == Mode::Constant);
        is_padded && axes.clone().count() > 1 && !axes.all(Axis::keeps_constants)
    }

    pub(super) fn strides(&self) -> [Vec<isize>; 2] {
        self.strides.clone().unwrap_or_else(|| [(); 2].map(|()| c_order(&self.shape())))
    }

    pub(crate) fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    /// The lengths of z, y and x, for `code` that takes nothing but a C-order volume.
    #[cfg(feature = "cuda")]
    pub(crate) fn volume(&self, code: &str) -> Result<[usize; 3]> {
        let sides = self.shape().try_into().ok().filter(|_| self.strides.is_none());
        sides.ok_or_else(|| crate::Error::input(format!("{code} takes only contiguous arrays of up to three axes")))
    }

    pub(crate) fn shape_text(&self) -> String {
        shape_text(&self.shape())
    }

    pub(crate) fn voxels(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }

    pub(crate) fn real_bytes(&self) -> usize {
        if self.double { size_of::<f64>() } else { size_of::<f32>() }
    }

    /// The taps that are computed for each voxel.
    pub(crate) fn taps(&self) -> usize {
        self.axes.iter().map(|axis| 2 * axis.reach() + 1).sum()
    }

    fn per_axis(&self, property: impl Fn(&Axis) -> String) -> String {
        per_axis_text(&self.axes.iter().map(property).collect::<Vec<_>>())
    }
}

impl Subject for Problem {
    fn kernel(&self) -> &str {
        KERNEL
    }

    /// The weights' values do not change the speed, so sigma counts only through the radius. Their symmetry does.
    fn key(&self) -> Config {
        let mut key = Config::default()
            .with("shape", self.shape_text())
            .with("radius", self.axes.iter().map(|axis| axis.filter.radius().to_string()).collect::<Vec<_>>().join(","))
            .with("mode", self.per_axis(|axis| axis.mode.to_string()))
            .with("dtype", if self.double { "f64" } else { "f32" });
        if let Some(kind) = Arrangement::main(self).kind() {
            key = key.with("row", kind);
        }
        match self.per_axis(|axis| if axis.filter.is_symmetric() { "yes" } else { "no" }.into()) {
            symmetric if symmetric == "yes" => key,
            symmetric => key.with("symmetric", symmetric),
        }
    }

    fn distance(&self, stored: &Config) -> Result<f64, String> {
        let key = self.key();
        let text = |key: &Config, name: &str| {
            key.get(name).map_or(if name == "row" { "plain" } else { "yes" }.into(), Value::to_string)
        };
        let differs = |name: &str| format!("{name} is {}, not {}", text(stored, name), text(&key, name));
        let other = Self::from_key(stored).ok_or("the shape or the radius is damaged")?;
        // Asymmetric taps ignore some parameters, whose tuned values then mean nothing.
        for name in ["dtype", "symmetric"] {
            if stored.get(name).is_some_and(|value| Some(value) != key.get(name)) {
                return Err(differs(name));
            }
        }
        if stored.get("row") != key.get("row") {
            return Err(differs("row"));
        }
        let octaves = |measure: fn(&Self) -> usize| (measure(&other) as f64 / measure(self) as f64).log2().abs();
        let within = |measure: fn(&Self) -> usize, factor: f64, name: &str, what: &str| {
            let share = Some(octaves(measure) / factor.log2()).filter(|share| *share <= 1.0);
            share.ok_or_else(|| format!("{} (the {what} differs by more than {factor} times)", differs(name)))
        };
        let size = within(Self::voxels, NEAR_SIZE, "shape", "size")?;
        let taps = |problem: &Self| problem.axes.iter().map(|axis| 2 * axis.filter.radius() + 1).sum();
        // Row length decides most of the tiling, so it breaks near-ties between entries.
        let row = octaves(|problem| Arrangement::main(problem).passes[2].len());
        Ok(size + within(taps, NEAR_TAPS, "radius", "number of taps")? + row / 8.0)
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
