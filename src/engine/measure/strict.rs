//! What the harnesses share for `autotune verify`: its settings, its dumps, and the wording of a wrong element.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Failure;
use crate::base::error::Result;
use crate::base::npy;
use crate::base::text::{count, joined};

/// Every byte of a poisoned real number: a NaN that arithmetic on ordinary data does not produce.
pub(crate) const NAN_POISON: u8 = 0xff;

pub(crate) const ROUNDING: &str =
    "both are within the tolerance, so if the order of a sum may vary, add --allow-rounding";

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Strictness {
    /// How often a variant runs.
    pub runs: usize,
    /// Whether the runs of a user's kernel must give the same bits, or only right answers.
    pub same_bits: bool,
}

/// A folder of arrays.
pub(crate) struct Dump {
    folder: PathBuf,
    pub(super) files: Vec<OsString>,
}

impl Dump {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, files: Vec::new() }
    }

    pub(crate) fn array<T>(&mut self, name: &str, shape: &[usize], values: &[T]) -> Result<()>
    where
        T: npyz::AutoSerialize + bytemuck::Pod,
    {
        npy::write(&self.place(name, "npy"), shape, values)
    }

    pub(crate) fn bytes(&mut self, name: &str, extension: &str, bytes: &[u8]) -> Result<()> {
        crate::base::files::replace(&self.place(name, extension), bytes)
    }

    /// Where to write a file of the dump.
    pub(crate) fn place(&mut self, name: &str, extension: &str) -> PathBuf {
        let name = file_name(name, extension);
        self.files.push(name.clone().into());
        self.folder.join(name)
    }
}

/// The name of a file in a dump. `name` may come from the user, so unsafe characters are replaced.
pub(crate) fn file_name(name: &str, extension: &str) -> String {
    format!("{}.{extension}", name.replace(|letter: char| !letter.is_alphanumeric() && letter != '_', "-"))
}

/// The place of the element at a flat `index`, as in "1, 0, 3".
pub(crate) fn coordinates(shape: &[usize], index: usize) -> String {
    joined((0..shape.len()).map(|axis| index / shape[axis + 1..].iter().product::<usize>() % shape[axis]), ", ")
}

/// Fails if any element of the array `name` is wrong. `fault` describes the first one, as in "is 2, not 1".
pub(crate) fn check_elements(
    name: &str,
    shape: &[usize],
    is_wrong: impl Fn(usize) -> bool,
    fault: impl Fn(usize) -> String,
) -> Result<(), Failure> {
    let len = shape.iter().product();
    let mut wrong = (0..len).filter(|&index| is_wrong(index));
    let Some(first) = wrong.next() else { return Ok(()) };
    let place = coordinates(shape, first);
    let (wrong, all) = (count(1 + wrong.count() as u64, "element"), count(len as u64, "element"));
    Err(Failure::wrong(format!(
        "{name}[{place}] {} ({wrong} of {})",
        fault(first),
        all.split(' ').next().unwrap_or("")
    )))
}

#[test]
fn a_failure_names_the_first_element_by_its_coordinates_and_counts_them_all() {
    let found =
        check_elements("out", &[20, 30, 4], |index| index >= 2399 || index == 127, |index| format!("is {index}"));
    assert_eq!(found.unwrap_err().detail, "out[1, 1, 3] is 127 (2 elements of 2,400)");
}
