//! A function's arguments as the file declares them, and the values that its arrays start with.

use std::path::Path;

use super::values::Values;
use crate::base::config::{Config, Named};
use crate::base::document::Item;
use crate::base::dtype::Dtype;
use crate::base::error::{Error, Result};
use crate::engine::measure::answer::Number;
use crate::engine::space::{Formula, Scope, Template};
use crate::runtime::machine::memory;

/// The keys of an argument. A scalar may have only the first three.
pub(crate) const KEYS: [&str; 14] = [
    "name",
    "type",
    "value",
    "length",
    "used",
    "intent",
    "fill",
    "low",
    "high",
    "file",
    "expected",
    "expected_file",
    "raw",
    "align",
];
/// Each array needs up to four copies: the buffer, its initial values, its expected values, and a backup while the
/// reference runs.
const COPIES: u128 = 4;
const PAGE: usize = 4096;

pub(super) enum Argument {
    Scalar { name: Option<String>, element: Dtype, value: Formula },
    Array(Array),
}

#[derive(Clone)]
pub(super) struct Array {
    pub name: String,
    pub element: Dtype,
    /// Without this, the length is `used`.
    length: Option<Formula>,
    /// How many elements at the start hold the problem's values. The rest are padding. Without this, there is none.
    used: Option<usize>,
    pub align: usize,
    pub intent: Intent,
    fill: Values,
    pub expected: Option<Values>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Intent {
    In,
    Out,
    InOut,
    /// Written, but no part of the answer.
    Scratch,
    /// Scratch that was given values to start with, such as a counter.
    FilledScratch,
}

impl Named for Intent {
    const NAMES: &[(Self, &str)] =
        &[(Self::In, "in"), (Self::Out, "out"), (Self::InOut, "in-out"), (Self::Scratch, "scratch")];
}

impl Intent {
    pub(super) fn is_filled(self) -> bool {
        self == Self::In || self.is_restored()
    }

    /// Whether a call both needs its first values and may change them.
    pub(super) fn is_restored(self) -> bool {
        matches!(self, Self::InOut | Self::FilledScratch)
    }

    pub(super) fn is_compared(self) -> bool {
        matches!(self, Self::Out | Self::InOut)
    }
}

impl Argument {
    /// The `arguments` of a table.
    pub(super) fn read_all(table: &Item, scope: Scope, folder: &Path) -> Result<Vec<Self>> {
        let numbered = table.items_of("arguments").iter().zip(1..);
        numbered.map(|(item, number)| Self::read(item, number, scope, folder)).collect()
    }

    pub(super) fn read(table: &Item, number: u64, scope: Scope, folder: &Path) -> Result<Self> {
        table.check_keys(&KEYS)?;
        let fixed = Scope { parameters: &[], ..scope };
        let element = Dtype::read(table.require("type")?, fixed)?;
        match table.get("value") {
            Some(value) => {
                refuse(table, &KEYS[3..], "an argument with a `value` is a scalar, and this is for an array")?;
                let name = table.get("name").and_then(Item::as_text).map(String::from);
                Ok(Self::Scalar { name, element, value: Formula::of_size(value, scope)? })
            }
            None => Array::read(table, number, element, scope, folder).map(Self::Array),
        }
    }

    pub(super) fn name(&self) -> Option<&str> {
        match self {
            Self::Scalar { name, .. } => name.as_deref(),
            Self::Array(array) => Some(&array.name),
        }
    }

    /// The parameters that the argument's value or length depends on.
    pub(super) fn mentions(&self) -> impl Iterator<Item = &str> {
        let formula = match self {
            Self::Scalar { value, .. } => Some(value),
            Self::Array(array) => array.length.as_ref(),
        };
        formula.into_iter().flat_map(Formula::mentions)
    }

    /// The bits of a scalar.
    pub(super) fn bits(&self, config: &Config) -> Result<Option<u64>> {
        let Self::Scalar { element, value, .. } = self else { return Ok(None) };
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

fn require_memory(name: &str, element: Dtype, length: usize) -> Result<()> {
    let bytes = COPIES * length as u128 * element.size() as u128;
    memory::require(name, bytes)?;
    // Not every system says how much memory it has.
    isize::try_from(bytes).map(drop).map_err(|_| Error::input(format!("{name} is too large for memory")))
}

impl Array {
    /// Whether this array is an output for which the file gives no expected values.
    pub(super) fn lacks_expected(&self) -> bool {
        self.intent.is_compared() && self.expected.is_none()
    }

    fn read(table: &Item, number: u64, element: Dtype, scope: Scope, folder: &Path) -> Result<Self> {
        let length = table.optional("length", |item| Formula::of_size(item, scope))?;
        let scope = Scope { parameters: &[], ..scope };
        let remedy = |error| {
            Error::input(format!(
                "{error}\nthis is the same for every variant, so only the problem's sizes can be used here"
            ))
        };
        let value = |item: &Item| Formula::new(item, scope).map_err(remedy)?.number(&Config::default());
        let count = |item: &Item| Formula::of_size(item, scope).map_err(remedy)?.count(&Config::default());
        let fixed = length.as_ref().filter(|length| length.mentions().next().is_none());
        let fixed = fixed.map(|length| length.count(&Config::default())).transpose()?;
        let mut used = table.optional("used", count)?.or(fixed);
        let is_raw = table.optional("raw", |item| Ok(Formula::new(item, scope)?.holds(&Config::default())))?;
        let mut file = |item: &Item| {
            let path = folder.join(Template::new(item, scope)?.text(&Config::default())?);
            let (values, held) = Values::of_file(path, element, is_raw == Some(true)).map_err(|why| item.error(why))?;
            match *used.get_or_insert(held) {
                used if used == held => Ok(values),
                used => Err(item.error(format!("the file has {held} values, and the array {used}"))),
            }
        };
        let (start, end) = (table.optional("file", &mut file)?, table.optional("expected_file", &mut file)?);
        if length.is_none() && start.is_none() && end.is_none() {
            return Err(table.error("an argument needs a `value`, or for an array a `length` or a `file`"));
        }
        let name = table.optional("name", Item::text)?.map_or(format!("argument_{number}"), String::from);
        require_memory(&name, element, fixed.or(used).unwrap_or(0)).map_err(|error| table.error(error))?;

        let intent =
            table.optional("intent", |item| item.read(|text| Intent::named("intent", text)))?.unwrap_or(Intent::In);
        let has_values = start.is_some() || table.get("fill").is_some();
        let intent = if intent == Intent::Scratch && has_values { Intent::FilledScratch } else { intent };
        let refuse = |keys: &[&str], why: &str| refuse(table, keys, why);
        if !intent.is_filled() {
            refuse(
                &["fill", "file", "low", "high"],
                "an output is overwritten with a marker before each call; to give it values, make it \"in-out\"",
            )?;
        }
        if !intent.is_compared() {
            refuse(&["expected", "expected_file"], "only an \"out\" or \"in-out\" array has expected values")?;
        }
        if intent.is_compared() && used.is_none() {
            let remedy = "say how many elements at its start are the answer, as in `used = \"n\"`";
            refuse(&["length"], &format!("outputs of different lengths cannot be compared; {remedy}"))?;
        }
        if used > fixed && fixed.is_some() {
            refuse(&["used"], "`used` cannot be more than `length`")?;
        }
        let held = |item: &Item| element.number(&value(item)?).map_err(|why| item.error(why));
        let computed = |item: &Item| Values::of_index(item, scope).map_or_else(|| held(item).map(Values::Constant), Ok);
        let expected = match end {
            Some(file) => refuse(&["expected"], "give `expected` or `expected_file`, not both").and(Ok(Some(file)))?,
            None => table.optional("expected", computed)?,
        };
        let fill = match (start, table.get("fill").filter(|fill| fill.as_text() != Some("random"))) {
            (Some(file), _) => refuse(&["fill", "low", "high"], "the values come from `file`").and(Ok(file))?,
            (None, Some(fill)) => {
                refuse(&["low", "high"], "only a random fill has a range")?;
                if fill.as_text() == Some("index") { Values::Index } else { computed(fill)? }
            }
            (None, None) => {
                let bound = |item: &Item| value(item)?.number().ok_or_else(|| item.expected("a number"));
                let low = table.optional("low", held)?.map_or(0.0, Number::real);
                let high = table.optional("high", bound)?.unwrap_or(if element.is_float() { 1.0 } else { 100.0 });
                if low >= high || element.fit(Number::Real(high.ceil() - 1.0)).is_none() {
                    return Err(table.error(format!("{} has no random values from {low} up to {high}", element.name())));
                }
                Values::Random { low, high, seed: number }
            }
        };
        let align = table.optional("align", |item| {
            let align = Some(count(item)?).filter(|align| align.is_power_of_two() && *align <= PAGE);
            align.ok_or_else(|| item.error(format!("`align` is a power of two up to {PAGE}")))
        })?;
        Ok(Self { name, element, length, used, align: align.unwrap_or(1), intent, fill, expected })
    }

    /// The parameters that the length depends on.
    pub(super) fn mentions(&self) -> impl Iterator<Item = &str> {
        self.length.iter().flat_map(Formula::mentions)
    }

    /// The number of elements that the variant `config` gets.
    pub(super) fn length(&self, config: &Config) -> Result<usize> {
        let used = self.used.unwrap_or(0);
        let Some(formula) = &self.length else { return Ok(used) };
        let length = formula.count(config)?;
        if length < used {
            return Err(formula.error(format!("{} has {length} elements, and {used} are used", self.name)));
        }
        if self.mentions().next().is_some() {
            require_memory(&self.name, self.element, length).map_err(|error| formula.error(error))?;
        }
        Ok(length)
    }

    /// How many of `length` elements are not padding.
    pub(super) fn used(&self, length: usize) -> usize {
        self.used.unwrap_or(length)
    }

    pub(super) fn bytes(&self, length: usize) -> usize {
        length * self.element.size()
    }

    /// The initial bytes of `length` elements. They start the same whatever the length, and padding is zero.
    pub(super) fn filled(&self, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.bytes(length)];
        self.fill.write(self.element, &mut bytes[..self.bytes(self.used(length))]).map(|()| bytes)
    }

    /// The bytes that the array must start with after a call, if the file gives them.
    pub(super) fn expected_bytes(&self) -> Result<Option<Vec<u8>>> {
        let Some(expected) = &self.expected else { return Ok(None) };
        let mut bytes = vec![0; self.bytes(self.used.unwrap_or(0))];
        expected.write(self.element, &mut bytes).map(|()| Some(bytes))
    }
}
