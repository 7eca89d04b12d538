//! From named values to a problem with weights.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::base::error::{Error, Result};
use crate::base::{npy, typed};
use crate::engine::kernel::{Field, NamedValues};
use crate::kernels::builtin::array::fields::{self, AWKWARD_SHAPES, Volume};
use crate::kernels::builtin::usage::{Argument, shortened};
use crate::kernels::conv3d::Conv3d;
use crate::kernels::conv3d::builder::check_taps;
use crate::kernels::conv3d::problem::Problem;
use crate::kernels::volume::{Mode, shape_text};

const DEFAULT_TAPS: usize = 7;

pub(super) const FIELDS: &[Field] = &[
    fields::SHAPE,
    fields::INPUT,
    Field::text(
        "taps",
        "ZxYxX",
        |text| typed::shape(text).map(drop),
        "The size of random weights, with as many axes as the volume [default: 7 on each, except in a suite]",
    ),
    Field::path("weights", "PSF.npy", "A .npy file of weights, with as many axes as the volume"),
    Field::text(
        "nonzero",
        "N",
        |text| typed::length(text).map(drop),
        "How many of the random weights are not zero [default: all]",
    ),
    Field::text(
        "separable",
        "yes|no",
        |text| yes_or_no(text).map(drop),
        "Whether the random weights are a product of one list for each axis [default: no]",
    ),
    Field::text(
        "origin",
        "N",
        |text| origins(text).map(drop),
        "The shift of the weights' centre: one, or one for each axis [default: 0]",
    ),
    fields::MODE,
    fields::CVAL,
    fields::DTYPE,
];

/// A problem and the data to run it on.
pub(crate) struct ConvInput {
    pub(super) problem: Problem,
    pub(super) volume: Volume,
    pub(super) values: NamedValues,
    origins: Vec<isize>,
}

fn origins(text: &str) -> Result<Vec<isize>> {
    typed::list(text, &[','], |part| Ok(typed::whole(part)? as isize))
}

fn yes_or_no(text: &str) -> Result<bool> {
    match text.trim().to_lowercase().as_str() {
        "yes" | "true" => Ok(true),
        "no" | "false" => Ok(false),
        _ => Err(Error::input(format!("`{text}` is neither yes nor no"))),
    }
}

/// The shape of the weights, if the values give one.
pub(super) fn taps(values: &NamedValues) -> Result<Option<Vec<usize>>> {
    ["taps", "nonzero", "separable"].into_iter().try_for_each(|name| values.check_not_both(name, "weights"))?;
    let header = values.path("weights").as_deref().map(npy::inspect).transpose()?;
    Ok(header.map(|header| header.shape).or(values.read("taps", typed::shape)?))
}

impl ConvInput {
    pub(super) fn new(values: &NamedValues) -> Result<Self> {
        let volume = Volume::read(values)?;
        let taps = taps(values)?.unwrap_or(vec![DEFAULT_TAPS; volume.shape.len()]);
        check_taps(&taps, volume.shape.len())?;
        let mut weights = vec![0.0; taps.iter().product()];
        match values.path("weights") {
            Some(path) => npy::read_into(&path, &mut weights, |weight: f64| weight)?,
            None => fill_randomly(&mut weights, &taps, values)?,
        }
        let origins = values.read("origin", origins)?.unwrap_or(vec![0]);
        let builder =
            Conv3d::builder(&volume.shape, &taps, &weights).origin(&origins).mode(&volume.modes).cval(volume.cval);
        Ok(Self {
            problem: builder.problem(volume.real().size() == size_of::<f64>())?,
            volume,
            values: values.clone(),
            origins,
        })
    }

    /// The shape of the weights as the user counts the axes.
    pub(super) fn taps(&self) -> &[usize] {
        &self.problem.taps[3 - self.volume.shape.len()..]
    }

    /// The builder's arguments that are not its defaults.
    pub(super) fn arguments(&self) -> Vec<Argument> {
        let Volume { modes, cval, .. } = &self.volume;
        let all = [
            ("origin", shortened(&self.origins), self.origins.iter().any(|&origin| origin != 0)),
            ("mode", shortened(modes), modes.iter().any(|&mode| mode != Mode::default())),
            ("cval", shortened(&[cval]), *cval != 0.0),
        ];
        all.into_iter().filter(|(.., is_unusual)| *is_unusual).map(|(name, values, _)| (name, values)).collect()
    }

    /// The same weights on random data of awkward shapes.
    pub(super) fn awkward_values(&self) -> impl Iterator<Item = (Vec<usize>, NamedValues)> {
        let values =
            self.values.clone().without("input").with("dtype", crate::base::config::Named::name(self.volume.dtype));
        AWKWARD_SHAPES.into_iter().map(move |shape| {
            let shape = shape[3 - self.volume.shape.len()..].to_vec();
            let values = values.clone().with("shape", shape_text(&shape));
            (shape, values)
        })
    }
}

/// Seeded, positive weights that sum to 1, with as many zeros and as separable as the `values` say.
fn fill_randomly(weights: &mut [f64], taps: &[usize], values: &NamedValues) -> Result<()> {
    let (mut rng, count) = (Xoshiro256PlusPlus::seed_from_u64(1), weights.len());
    let nonzero = values.read("nonzero", typed::length)?.unwrap_or(count);
    let impossible = |kind: &str| {
        Error::input(format!("{kind}weights of shape {} cannot have {nonzero} nonzero values", shape_text(taps)))
    };
    let mut list = |len: usize, nonzero: usize| {
        let mut list: Vec<f64> =
            (0..len).map(|at| if at < nonzero { rng.random_range(0.5..1.0) } else { 0.0 }).collect();
        list.shuffle(&mut rng);
        list
    };
    let product = if values.read("separable", yes_or_no)?.unwrap_or(false) {
        let counts = divided(nonzero, taps).ok_or_else(|| impossible("separable "))?;
        taps.iter().zip(counts).map(|(&len, nonzero)| list(len, nonzero)).fold(vec![1.0], |product, factor| {
            product.iter().flat_map(|outer| factor.iter().map(move |inner| outer * inner)).collect()
        })
    } else {
        (nonzero <= count).then(|| list(count, nonzero)).ok_or_else(|| impossible(""))?
    };
    let sum = product.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    weights.iter_mut().zip(product).for_each(|(weight, value)| *weight = value / sum);
    Ok(())
}

/// One number for each of the `limits`, and no larger than it, such that their product is `product`.
fn divided(product: usize, limits: &[usize]) -> Option<Vec<usize>> {
    let Some((&limit, rest)) = limits.split_first() else { return (product == 1).then(Vec::new) };
    let mut divisors = (1..=limit).rev().filter(|divisor| product.is_multiple_of(*divisor));
    divisors.find_map(|divisor| Some([vec![divisor], divided(product / divisor, rest)?].concat()))
}
