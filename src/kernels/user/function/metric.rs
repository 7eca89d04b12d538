//! A function's `[metrics]`: numbers that it returns, or leaves in an array.

use super::argument::{Argument, Intent};
use super::harness::{Buffer, VARIANT_POISON};
use crate::base::document::{Item, unknown};
use crate::base::dtype::Dtype;
use crate::base::error::Result;
use crate::engine::measure::{Failure, TIME};

const RETURNED: &str = "returned";

pub(super) enum Output {
    Returned(Dtype),
    /// The place of an array among the arrays, and of a number in it.
    Element(usize, usize),
}

/// Reads each metric. An array that holds one becomes scratch, since variants are meant to differ in it.
pub(super) fn read(root: &Item, arguments: &mut [Argument], returns: Option<Dtype>) -> Result<Vec<(String, Output)>> {
    let mut arrays: Vec<_> = arguments
        .iter_mut()
        .filter_map(|argument| if let Argument::Array(array) = argument { Some(array) } else { None })
        .collect();
    let mut metrics = Vec::new();
    for (key, item) in root.entries_of("metrics")? {
        if key.text == TIME {
            return Err(item.error("the tuner times a function itself; give this metric another name"));
        }
        let text = item.text()?.trim();
        let indexed = text.strip_suffix(']').and_then(|text| text.split_once('['));
        let (name, index) = indexed.map_or((text, Ok(0)), |(name, index)| (name.trim(), index.trim().parse()));
        let index = index.map_err(|_| item.error("an index is a whole number from 0, as in `sizes[1]`"))?;
        let output = match arrays.iter().position(|array| array.name == name) {
            Some(place) if arrays[place].intent.is_filled() || arrays[place].expected.is_some() => {
                return Err(
                    item.error(format!("`{name}` must have the intent \"out\" or \"scratch\", and no expected values"))
                );
            }
            Some(place) => {
                arrays[place].intent = Intent::Scratch;
                Output::Element(place, index)
            }
            None if text == RETURNED => Output::Returned(returns.ok_or_else(|| item.error("this needs `returns`"))?),
            None => {
                let known = arrays.iter().map(|array| array.name.as_str()).chain([RETURNED]);
                return Err(item.error(unknown("output", name, known)));
            }
        };
        metrics.push((key.text.clone(), output));
    }
    Ok(metrics)
}

impl Output {
    /// The value that the last call gave for the metric `name`.
    pub(super) fn value(&self, name: &str, buffers: &mut [Buffer], returned: u64) -> Result<f64, Failure> {
        let (buffer, index) = match *self {
            Self::Returned(element) => return Ok(element.of_bits(returned).real()),
            Self::Element(place, index) => (&mut buffers[place], index),
        };
        let (element, array) = (buffer.array.element, &buffer.array.name);
        let missing =
            |why: &str| Err(Failure::wrong(format!("the metric `{name}` is `{array}[{index}]`, which {why}")));
        if index >= buffer.length {
            return missing("is past the end of the array");
        }
        let bytes = element.at(buffer.memory.bytes(), index);
        let value = element.load(bytes).real();
        // A single byte may well have the poison's value.
        if value.is_nan() || bytes.len() > 1 && bytes.iter().all(|&byte| byte == VARIANT_POISON) {
            return missing("is NaN or was not written");
        }
        Ok(value)
    }
}
