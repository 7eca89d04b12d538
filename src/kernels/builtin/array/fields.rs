//! The named values that the filters share, and how they are read.

use std::path::PathBuf;

use crate::base::config::Named;
use crate::base::dtype::Dtype;
use crate::base::error::{Error, Result};
use crate::base::{npy, typed};
use crate::engine::kernel::{Field, NamedValues};
use crate::kernels::volume::{Mode, shape_text};
use crate::runtime::device::DeviceKind;
use crate::runtime::machine::memory;

/// Single voxels, rows shorter than a vector, and sizes that divide by nothing.
pub(crate) const AWKWARD_SHAPES: [[usize; 3]; 5] = [[1, 1, 1], [3, 5, 7], [2, 37, 67], [21, 2, 131], [9, 11, 1]];

pub(crate) const SHAPE: Field = Field::text(
    "shape",
    "ZxYxX",
    |text| typed::shape(text).map(drop),
    "The size of a volume of random data, with the slowest axis first; YxX and X also work",
);
pub(crate) const INPUT: Field = Field::path("input", "IN.npy", "A .npy file of any real type");
pub(crate) const MODE: Field = Field::text(
    "mode",
    "MODE",
    |text| modes(text).map(drop),
    "What lies beyond the edges: one, or one for each axis [default: reflect]",
)
.offering(Mode::names);
pub(crate) const CVAL: Field = Field::text(
    "cval",
    "VALUE",
    |text| typed::real(text).map(drop),
    "The value beyond the edges in mode constant [default: 0]",
);
pub(crate) const DTYPE: Field = Field::text(
    "dtype",
    "TYPE",
    |text| dtype(text).map(drop),
    "The type of the result [default: f32, or f64 for such input]",
)
.offering(|| Dtype::names(Dtype::NUMBERS));

fn modes(text: &str) -> Result<Vec<Mode>> {
    typed::list(text, &[','], str::parse)
}

fn dtype(text: &str) -> Result<Dtype> {
    Dtype::among(Dtype::NUMBERS, text)
}

/// What those values say.
#[derive(Clone)]
pub(crate) struct Volume {
    /// As the user counts the axes.
    pub shape: Vec<usize>,
    /// The element type of the result.
    pub dtype: Dtype,
    /// Without a file, the data is random.
    pub input: Option<PathBuf>,
    pub modes: Vec<Mode>,
    pub cval: f64,
}

impl Volume {
    pub(crate) fn read(values: &NamedValues) -> Result<Self> {
        values.check_not_both("shape", "input")?;
        let input = values.path("input");
        let header = input.as_deref().map(npy::inspect).transpose()?;
        let is_double = header.as_ref().is_some_and(|header| header.dtype == Dtype::F64);
        let dtype = values.read("dtype", dtype)?.unwrap_or(if is_double { Dtype::F64 } else { Dtype::F32 });
        let shape = header.map(|header| header.shape).or(values.read("shape", typed::shape)?);
        let shape = shape.ok_or_else(|| Error::input("name a volume with --input, or its size with --shape"))?;
        let modes = values.read("mode", modes)?.unwrap_or(vec![Mode::default()]);
        Ok(Self { shape, dtype, input, modes, cval: values.read("cval", typed::real)?.unwrap_or(0.0) })
    }

    /// The type that the result is computed in. The result also uses that type's cache entries.
    pub(crate) fn real(&self) -> Dtype {
        filtered_in(self.dtype)
    }

    pub(crate) fn voxels(&self) -> usize {
        self.shape.iter().product()
    }

    pub(crate) fn arrays(&self) -> [(Vec<usize>, Dtype); 2] {
        [(self.shape.clone(), self.dtype), (self.shape.clone(), self.dtype)]
    }

    /// Fails if there is nothing to time, or if this many `volumes` do not fit in memory.
    pub(crate) fn check_timeable(&self, volumes: usize) -> Result<()> {
        let shape = shape_text(&self.shape);
        if self.voxels() == 0 {
            return Err(Error::input(format!("shape {shape} is empty, so there is nothing to time")));
        }
        memory::require(&format!("a volume of {shape}"), self.voxels() as u128 * (volumes * self.real().size()) as u128)
    }
}

fn filtered_in(dtype: Dtype) -> Dtype {
    if dtype == Dtype::F32 || dtype.size() <= 2 { Dtype::F32 } else { Dtype::F64 }
}

/// `values` with the type that is tuned in place of an integer type, and whether they name a volume or its size.
pub(crate) fn for_tuning(
    values: &NamedValues,
    device: DeviceKind,
    notes: &mut Vec<String>,
) -> Result<(NamedValues, bool)> {
    let (mut values, has_size) = (values.clone(), values.has("shape") || values.has("input"));
    match values.read("dtype", dtype)? {
        _ if device != DeviceKind::Cpu => {}
        Some(dtype) if !dtype.is_float() => {
            let (name, real) = (dtype.name(), filtered_in(dtype).name());
            notes.push(format!("{name} is filtered in {real} and shares its entries, so {real} is what is tuned"));
            values = values.with("dtype", real);
        }
        None if !has_size => notes.push(
            "the suite tunes f32, which also serves integers of 8 and 16 bits; \
             f64 and wider integers need a run with --dtype f64"
                .into(),
        ),
        _ => {}
    }
    Ok((values, has_size))
}
