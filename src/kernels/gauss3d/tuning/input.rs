//! From named values to a problem with data.

use crate::base::config::Named;
use crate::base::error::{Error, Result};
use crate::base::{npy, typed};
use crate::engine::kernel::{Field, NamedValues};
use crate::kernels::builtin::array::fields::{self, AWKWARD_SHAPES, Volume};
use crate::kernels::gauss3d::Gauss3d;
use crate::kernels::gauss3d::filter::Filter;
use crate::kernels::gauss3d::problem::Problem;
use crate::kernels::volume::shape_text;
use crate::runtime::machine::memory;

const AWKWARD_RADIUS: usize = 40;
const DEFAULT_SIGMA: f64 = 2.0;

pub(super) const FIELDS: &[Field] = &[
    fields::SHAPE,
    fields::INPUT,
    Field::text(
        "sigma",
        "S",
        |text| typed::reals(text).map(drop),
        "The standard deviation in voxels: one, or one for each axis as in 1,3,3 [default: 2, except in a suite or for `run`]",
    ),
    Field::text(
        "radius",
        "N",
        |text| typed::counts(text).map(drop),
        "Cut the Gaussian off at this many voxels: one, or one for each axis",
    ),
    Field::text(
        "truncate",
        "T",
        |text| typed::real(text).map(drop),
        "Cut the Gaussian off at this many standard deviations [default: 4]",
    ),
    Field::text(
        "order",
        "N",
        |text| typed::counts(text).map(drop),
        "The derivative to take: one, or one for each axis [default: 0]",
    ),
    fields::MODE,
    fields::CVAL,
    fields::DTYPE,
    Field::text(
        "layout",
        "ORDER",
        |text| is_fortran(text).map(drop),
        "F for an array in Fortran order, whose first axis is contiguous [default: C]",
    )
    .offering(|| vec!["C", "F"]),
];

fn is_fortran(text: &str) -> Result<bool> {
    match text.trim().to_uppercase().as_str() {
        "C" => Ok(false),
        "F" => Ok(true),
        _ => Err(Error::input(format!("the layout is C or F, not `{text}`"))),
    }
}

/// A problem and the data to run it on.
#[derive(Clone)]
pub(crate) struct FilterInput {
    pub problem: Problem,
    pub volume: Volume,
    /// Whether the user chose the sigma. Timing can use a default sigma, but `run` requires one.
    pub has_sigma: bool,
    /// Whether the axes are the reverse of the user's.
    pub is_transpose: bool,
}

impl FilterInput {
    pub(super) fn new(values: &NamedValues) -> Result<Self> {
        let mut volume = Volume::read(values)?;
        values.check_not_both("layout", "input").map_err(|error| {
            Error::input(format!("{error}; for the array as a program holds it, give its shape with --shape"))
        })?;
        values.check_not_both("radius", "truncate")?;
        let mut filter = Gauss3d::builder(&volume.shape)
            .sigma(&values.read("sigma", typed::reals)?.unwrap_or(vec![DEFAULT_SIGMA])[..])
            .order(&values.read("order", typed::counts)?.unwrap_or(vec![0])[..])
            .mode(&volume.modes)
            .cval(volume.cval);
        if let Some(radius) = values.read("radius", typed::counts)? {
            filter = filter.radius(&radius[..]);
        }
        if let Some(truncate) = values.read("truncate", typed::real)? {
            filter = filter.truncate(truncate);
        }
        let mut problem = filter.problem(volume.real().size() == size_of::<f64>())?;
        // The library filters a Fortran-order array as its transpose.
        let all_axes: Vec<_> = (0..problem.axes.len()).collect();
        let is_transpose = values.read("layout", is_fortran)? == Some(true) && !problem.needs_order(&all_axes);
        if is_transpose {
            let absent = problem.axes.len() - volume.shape.len();
            problem.axes[absent..].reverse();
            volume.shape.reverse();
        }
        Ok(Self { problem, volume, has_sigma: values.has("sigma"), is_transpose })
    }

    /// The `values` of this problem and, for a Fortran-order file, those of its transpose. `run` reads such a file into C
    /// order, and a program filters it as it is.
    pub(super) fn with_transpose(&self, values: NamedValues, notes: &mut Vec<String>) -> Result<Vec<NamedValues>> {
        if self.is_transpose {
            notes.push("a Fortran-order array is filtered as its transpose, so its axes are shown in reverse".into());
        }
        let header = self.volume.input.as_deref().map(npy::inspect).transpose()?;
        if !header.is_some_and(|header| header.fortran_order) || self.problem.voxels() == 0 {
            return Ok(vec![values]);
        }
        let transpose = Self::new(&self.values().with("layout", "F"))?;
        if transpose.problem == self.problem {
            return Ok(vec![values]);
        }
        notes.push(
            "the file is in Fortran order, so its transpose is tuned too, which is what a program filters".into(),
        );
        Ok(vec![values, transpose.values()])
    }

    /// The values that give this problem on random data.
    pub(super) fn values(&self) -> NamedValues {
        let values = NamedValues::default()
            .with("shape", shape_text(&self.volume.shape))
            .with("dtype", self.volume.dtype.name());
        super::text::arguments(self).iter().fold(values, |values, (name, list)| values.with(name, list.join(",")))
    }

    /// Roughly proportional to the time of a call.
    pub(super) fn cost(&self) -> f64 {
        self.problem.voxels() as f64 * self.problem.taps() as f64
    }

    /// The additions and multiply-adds of a call. With mirrored taps added first, each tap costs one.
    pub(crate) fn operations(&self) -> f64 {
        let taps = self.problem.axes.iter().filter(|axis| axis.reach() > 0).map(|axis| 2 * axis.reach() + 1);
        self.problem.voxels() as f64 * taps.sum::<usize>() as f64
    }

    /// The same filter on random data of awkward shapes.
    pub(super) fn on_awkward_shapes(&self) -> [Self; 5] {
        AWKWARD_SHAPES.map(|shape| {
            let mut problem = self.problem.clone();
            let leading = problem.axes[..problem.axes.len() - 3].iter().map(|axis| axis.len.min(2));
            let shape: Vec<_> = leading.chain(shape).collect();
            for (axis, &len) in problem.axes.iter_mut().zip(&shape) {
                axis.len = len;
                if let Filter::Gaussian { radius, .. } = &mut axis.filter {
                    *radius = AWKWARD_RADIUS.min(*radius);
                }
            }
            Self { problem, volume: Volume { shape, input: None, ..self.volume.clone() }, ..*self }
        })
    }

    /// Fails if the problem cannot be timed, or if this many `volumes` do not fit in memory.
    pub(super) fn check_timeable(&self, volumes: usize) -> Result<()> {
        self.volume.check_timeable(volumes)?;
        let oracle_weights: usize = self.problem.axes.iter().map(|axis| 2 * axis.filter.radius() + 1).sum();
        memory::require("checking a filter this wide", oracle_weights as u128 * size_of::<f64>() as u128)
    }
}
