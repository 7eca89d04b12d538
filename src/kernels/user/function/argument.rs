//! A function's arguments as the file declares them, and the values that its arrays start with.

use std::path::{Path, PathBuf};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::base::config::{Config, Named};
use crate::base::document::Item;
use crate::base::dtype::Dtype;
use crate::base::error::{Error, Result};
use crate::base::npy;
use crate::engine::measure::answer::Number;
use crate::engine::space::{Formula, Scope, Template};
use crate::runtime::machine::memory;

/// The keys of an argument. A scalar may have only the first three.
pub(crate) const KEYS: [&str; 12] =
    ["name", "type", "value", "length", "intent", "fill", "low", "high", "file", "expected", "expected_file", "align"];
/// Each array needs up to four copies: the buffer, its initial values, its expected values, and a backup while the
/// reference runs.
const COPIES: u128 = 4;
const PAGE: usize = 4096;

pub(super) enum Argument {
    Scalar { element: Dtype, value: Formula },
    Array(Array),
}

#[derive(Clone)]
pub(super) struct Array {
    pub name: String,
    pub element: Dtype,
    pub length: usize,
    pub align: usize,
    pub intent: Intent,
    fill: Fill,
    pub expected: Option<Expected>,
}

/// The values that an array must end with.
#[derive(Clone)]
pub(super) enum Expected {
    Constant(Number),
    File(PathBuf),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Intent {
    In,
    Out,
    InOut,
    /// Written, but no part of the answer.
    Scratch,
}

impl Named for Intent {
    const NAMES: &[(Self, &str)] =
        &[(Self::In, "in"), (Self::Out, "out"), (Self::InOut, "in-out"), (Self::Scratch, "scratch")];
}

impl Intent {
    pub(super) fn is_filled(self) -> bool {
        matches!(self, Self::In | Self::InOut)
    }

    pub(super) fn is_compared(self) -> bool {
        matches!(self, Self::Out | Self::InOut)
    }
}

#[derive(Clone)]
enum Fill {
    Random { low: f64, high: f64, seed: u64 },
    Index,
    Constant(Number),
    File(PathBuf),
}

impl Argument {
    /// The `arguments` of a table.
    pub(super) fn read_all(table: &Item, scope: Scope, folder: &Path) -> Result<Vec<Self>> {
        let numbered = table.items_of("arguments").iter().zip(1..);
        numbered.map(|(item, number)| Self::read(item, number, scope, folder)).collect()
    }

    fn read(table: &Item, number: u64, scope: Scope, folder: &Path) -> Result<Self> {
        table.check_keys(&KEYS)?;
        let fixed = Scope { parameters: &[], ..scope };
        let element = Dtype::read(table.require("type")?, fixed)?;
        match table.get("value") {
            Some(value) => {
                refuse(table, &KEYS[3..], "an argument with a `value` is a scalar, and this is for an array")?;
                Ok(Self::Scalar { element, value: Formula::of_size(value, scope)? })
            }
            None => Array::read(table, number, element, fixed, folder).map(Self::Array),
        }
    }

    /// The parameters that the argument's value depends on.
    pub(super) fn mentions(&self) -> impl Iterator<Item = &str> {
        let value = if let Self::Scalar { value, .. } = self { Some(value) } else { None };
        value.into_iter().flat_map(Formula::mentions)
    }

    /// The bits of a scalar.
    pub(super) fn bits(&self, config: &Config) -> Result<Option<u64>> {
        let Self::Scalar { element, value } = self else { return Ok(None) };
        Ok(Some(element.bits(element.number(&value.number(config)?).map_err(|why| value.error(why))?)))
    }

    /// Whether it is passed in a floating-point register.
    pub(super) fn is_real(&self) -> bool {
        matches!(self, Self::Scalar { element, .. } if element.is_float())
    }
}

pub(super) fn arrays(arguments: &[Argument]) -> impl Iterator<Item = &Array> {
    arguments.iter().filter_map(|argument| if let Argument::Array(array) = argument { Some(array) } else { None })
}

fn refuse(table: &Item, keys: &[&str], why: &str) -> Result<()> {
    keys.iter().find_map(|key| table.get(key)).map_or(Ok(()), |item| Err(item.error(why)))
}

impl Array {
    /// Whether this array is an output for which the file gives no expected values.
    pub(super) fn lacks_expected(&self) -> bool {
        self.intent.is_compared() && self.expected.is_none()
    }

    fn read(table: &Item, number: u64, element: Dtype, scope: Scope, folder: &Path) -> Result<Self> {
        let remedy = |error| {
            Error::input(format!(
                "{error}\nan array is the same for every variant, so only the problem's sizes can be used here"
            ))
        };
        let value = |item: &Item| Formula::new(item, scope).map_err(remedy)?.number(&Config::default());
        let count = |item: &Item| Formula::of_size(item, scope).map_err(remedy)?.count(&Config::default());
        let mut length = table.optional("length", count)?;
        let mut file = |item: &Item| {
            let path = folder.join(Template::new(item, scope)?.text(&Config::default())?);
            let held = npy::inspect(&path).map_err(|error| item.error(error))?.shape.iter().product();
            match *length.get_or_insert(held) {
                length if length == held => Ok(path),
                length => Err(item.error(format!("the file has {held} values, and the array {length}"))),
            }
        };
        let (start, end) = (table.optional("file", &mut file)?, table.optional("expected_file", &mut file)?);
        let length =
            length.ok_or_else(|| table.error("an argument needs a `value`, or for an array a `length` or a `file`"))?;
        let name = table.optional("name", Item::text)?.map_or(format!("argument_{number}"), String::from);
        memory::require(&name, COPIES * length as u128 * element.size() as u128).map_err(|error| table.error(error))?;

        let intent =
            table.optional("intent", |item| item.read(|text| Intent::named("intent", text)))?.unwrap_or(Intent::In);
        let refuse = |keys: &[&str], why: &str| refuse(table, keys, why);
        if !intent.is_filled() {
            refuse(
                &["fill", "file", "low", "high"],
                "this array is poisoned before the call; to give it values, make it \"in-out\"",
            )?;
        }
        if !intent.is_compared() {
            refuse(&["expected", "expected_file"], "only an \"out\" or \"in-out\" array has expected values")?;
        }
        let held = |item: &Item| element.number(&value(item)?).map_err(|why| item.error(why));
        let expected = match end {
            Some(path) => refuse(&["expected"], "give `expected` or `expected_file`, not both")
                .map(|()| Some(Expected::File(path)))?,
            None => table.optional("expected", held)?.map(Expected::Constant),
        };
        let fill = match (start, table.get("fill").filter(|fill| fill.as_text() != Some("random"))) {
            (Some(path), _) => {
                refuse(&["fill", "low", "high"], "the values come from `file`").map(|()| Fill::File(path))?
            }
            (None, Some(fill)) => {
                refuse(&["low", "high"], "only a random fill has a range")?;
                if fill.as_text() == Some("index") { Fill::Index } else { Fill::Constant(held(fill)?) }
            }
            (None, None) => {
                let bound = |item: &Item| value(item)?.number().ok_or_else(|| item.expected("a number"));
                let low = table.optional("low", held)?.map_or(0.0, Number::real);
                let high = table.optional("high", bound)?.unwrap_or(if element.is_float() { 1.0 } else { 100.0 });
                if low >= high || element.fit(Number::Real(high.ceil() - 1.0)).is_none() {
                    return Err(table.error(format!("{} has no random values from {low} up to {high}", element.name())));
                }
                Fill::Random { low, high, seed: number }
            }
        };
        let align = table.optional("align", |item| {
            let align = Some(count(item)?).filter(|align| align.is_power_of_two() && *align <= PAGE);
            align.ok_or_else(|| item.error(format!("`align` is a power of two up to {PAGE}")))
        })?;
        Ok(Self { name, element, length, align: align.unwrap_or(1), intent, fill, expected })
    }

    pub(super) fn bytes(&self) -> usize {
        self.length * self.element.size()
    }

    /// The array's initial bytes.
    pub(super) fn filled(&self) -> Result<Vec<u8>> {
        Ok(match self.fill {
            Fill::File(ref path) => self.loaded(path)?,
            Fill::Index => self.encoded((0..).map(Number::Whole)),
            Fill::Constant(number) => self.encoded(std::iter::repeat(number)),
            Fill::Random { low, high, seed } => {
                let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
                let reals = std::iter::repeat_with(|| low + (high - low) * rng.random::<f64>());
                self.encoded(reals.map(|real| Number::Real(if self.element.is_float() { real } else { real.floor() })))
            }
        })
    }

    /// The bytes that the array must hold after a call, if the file gives them.
    pub(super) fn expected_bytes(&self) -> Result<Option<Vec<u8>>> {
        let bytes = |expected: &Expected| match expected {
            Expected::Constant(number) => Ok(self.encoded(std::iter::repeat(*number))),
            Expected::File(path) => self.loaded(path),
        };
        self.expected.as_ref().map(bytes).transpose()
    }

    fn loaded(&self, path: &Path) -> Result<Vec<u8>> {
        let numbers = Number::of_file(path)?.1;
        match numbers.iter().find(|&&number| self.element.fit(number).is_none()) {
            Some(number) => Err(Error::input(format!(
                "{} has the value {number}, which {} cannot hold",
                path.display(),
                self.element.name()
            ))),
            None => Ok(self.encoded(numbers.into_iter())),
        }
    }

    fn encoded(&self, numbers: impl Iterator<Item = Number>) -> Vec<u8> {
        let mut bytes = vec![0; self.bytes()];
        bytes
            .chunks_exact_mut(self.element.size())
            .zip(numbers)
            .for_each(|(bytes, number)| self.element.store(number, bytes));
        bytes
    }
}
