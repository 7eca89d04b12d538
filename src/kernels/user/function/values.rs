//! The values that an array starts with, or must end with.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::base::config::{Config, Named, Value};
use crate::base::document::Item;
use crate::base::dtype::Dtype;
use crate::base::error::{Error, Result};
use crate::base::npy;
use crate::engine::measure::answer::Number;
use crate::engine::space::{Formula, Scope};

/// The name of an element's index in an expression, unless the problem has a size of that name.
const INDEX: &str = "i";

#[derive(Clone)]
pub(super) enum Values {
    Random {
        low: f64,
        high: f64,
        seed: u64,
    },
    Index,
    Constant(Number),
    OfIndex(Box<Formula>),
    Npy(PathBuf),
    /// A file that holds the array's bytes, and nothing else.
    Raw(PathBuf),
}

impl Values {
    /// The values of a file, and their number.
    pub(super) fn of_file(path: PathBuf, element: Dtype, is_raw: bool) -> Result<(Self, usize)> {
        if !is_raw {
            let remedy = |error| Error::input(format!("{error}; for a file of plain bytes, add `raw = true`"));
            let is_other = path.is_file() && path.extension().is_none_or(|ending| ending != "npy");
            let count = npy::inspect(&path)
                .map_err(|error| if is_other { remedy(error) } else { error })?
                .shape
                .iter()
                .product();
            return Ok((Self::Npy(path), count));
        }
        let bytes = path.metadata().map_err(|error| unreadable(&path, &error))?.len() as usize;
        if !bytes.is_multiple_of(element.size()) {
            return Err(Error::input(format!("the file has {bytes} bytes, so it is not all {}", element.name())));
        }
        Ok((Self::Raw(path), bytes / element.size()))
    }

    /// The values of `item`, if it is an expression of the index.
    pub(super) fn of_index(item: &Item, scope: Scope) -> Option<Self> {
        let formula = Formula::new(item, Scope { parameters: &[INDEX], ..scope }).ok()?;
        let reads_index = formula.mentions().next().is_some() && !scope.variables.has(INDEX);
        reads_index.then(|| Self::OfIndex(formula.into()))
    }

    /// Fills `bytes` with the first of these values.
    pub(super) fn write(&self, element: Dtype, bytes: &mut [u8]) -> Result<()> {
        let mut store = |number_at: &mut dyn FnMut(usize) -> Result<Number>| {
            let mut places = bytes.chunks_exact_mut(element.size()).enumerate();
            places.try_for_each(|(index, place)| number_at(index).map(|number| element.store(number, place)))
        };
        match *self {
            Self::Index => store(&mut |index| Ok(Number::Whole(index as i128))),
            Self::Constant(number) => store(&mut |_| Ok(number)),
            Self::Random { low, high, seed } => {
                let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
                store(&mut |_| {
                    let real = low + (high - low) * rng.random::<f64>();
                    Ok(Number::Real(if element.is_float() { real } else { real.floor() }))
                })
            }
            Self::OfIndex(ref formula) => store(&mut |index| {
                let value: Value = formula.number(&Config::from([(INDEX, index)]))?;
                element.number(&value).map_err(|why| formula.error(format!("{why}, at index {index}")))
            }),
            Self::Npy(ref path) => {
                let numbers = Number::of_file(path)?.1;
                store(&mut |index| {
                    let number = numbers.get(index).copied().unwrap_or_default();
                    let (path, name) = (path.display(), element.name());
                    let misfit = || Error::input(format!("{path} has the value {number}, which {name} cannot hold"));
                    element.fit(number).ok_or_else(misfit)
                })
            }
            Self::Raw(ref path) => {
                File::open(path).and_then(|mut file| file.read_exact(bytes)).map_err(|error| unreadable(path, &error))
            }
        }
    }
}

fn unreadable(path: &Path, error: &std::io::Error) -> Error {
    Error::input(format!("cannot read {}: {error}", path.display()))
}
