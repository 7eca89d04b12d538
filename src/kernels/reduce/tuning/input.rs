//! From named values to a problem with data.

use std::path::{Path, PathBuf};

use super::data::Data;
use super::whole::corrected;
use crate::base::config::Named;
use crate::base::dtype::Dtype;
use crate::base::error::{Error, Result};
use crate::base::{npy, typed};
use crate::engine::journal::Snippet;
use crate::engine::kernel::{Computed, Field, NamedValues};
use crate::engine::measure::guarded::Side;
use crate::engine::measure::storage::Storage;
use crate::kernels::builtin::BuiltIn;
use crate::kernels::builtin::usage::{c_constant, python_array};
use crate::kernels::reduce::engine::check_lengths;
use crate::kernels::reduce::problem::{DTYPES, Op, Problem};
use crate::runtime::machine::memory;

pub(super) const FIELDS: &[Field] = &[
    Field::text("op", "OP", |text| op(text).map(drop), "The reduction [default: sum, or all of them in a suite]")
        .offering(Op::names),
    Field::text(
        "dtype",
        "TYPE",
        |text| dtype(text).map(drop),
        "The type of the values [default: the input's, else f32, or i32 for a wrapping sum]",
    )
    .offering(|| Dtype::names(DTYPES)),
    Field::text(
        "len",
        "N",
        |text| typed::length(text).map(drop),
        "The number of random values, as in 100000, 1e6, 1_000_000 or 64Mi",
    ),
    Field::path("input", "IN.npy", "A .npy file of any real type and shape"),
    Field::path("other", "OTHER.npy", "The second file of a dot product [default: the input again]"),
];

/// The names of the inputs, in flags, failures and dumps.
pub(super) const INPUTS: [&str; 2] = ["input", "other"];

/// A problem and the data to run it on.
pub(crate) struct ReduceInput {
    pub problem: Problem,
    /// The input files. If there are none, the data is random. A dot product of one file uses it twice.
    pub(super) files: Vec<PathBuf>,
    /// Whether each input holds `u64`s, whose bits the kernel may take as `i64`s.
    unsigned: [bool; 2],
}

fn op(text: &str) -> Result<Op> {
    Op::named("operation", text)
}

fn dtype(text: &str) -> Result<Dtype> {
    Dtype::among(DTYPES, text)
}

impl ReduceInput {
    pub(super) fn new(values: &NamedValues) -> Result<Self> {
        Self::reading(values, false)
    }

    /// With `widens`, a file of a narrow or unsigned type is read as one of the four types that a GPU reduces.
    pub(crate) fn reading(values: &NamedValues, widens: bool) -> Result<Self> {
        if values.has("other") && !values.has("input") {
            return Err(Error::input("--other is the second input of dot; name the first with --input"));
        }
        values.check_not_both("len", "input")?;
        let op = values.read("op", op)?.unwrap_or(if values.has("other") { Op::Dot } else { Op::Sum });
        if values.has("other") && op != Op::Dot {
            return Err(Error::input(format!("--other is the second input of dot, and {} takes one", op.name())));
        }
        let chosen = values.read("dtype", dtype)?;
        let files: Vec<_> = INPUTS.iter().map_while(|input| values.path(input)).collect();
        let mut arrays: Vec<_> = files.iter().map(|path| inspect(path, chosen)).collect::<Result<_>>()?;
        let are_mixed = arrays.iter().any(|(_, dtype)| *dtype != arrays[0].1);
        let wraps = op == Op::WrappingSum && arrays.iter().all(|(_, dtype)| !dtype.is_float());
        if chosen.is_none() && (widens || are_mixed || wraps) {
            arrays.iter_mut().for_each(|(_, dtype)| *dtype = widened(*dtype));
        }
        let (len, dtype) = match &arrays[..] {
            [(header, dtype)] => (header.shape.iter().product(), *dtype),
            [(first, one), (second, other)] => (paired_len(&first.shape, &second.shape)?, common(*one, *other)),
            _ => {
                let missing = || Error::input("name an array with --input, or its length with --len");
                let usual = if op == Op::WrappingSum { Dtype::I32 } else { Dtype::F32 };
                (values.read("len", typed::length)?.ok_or_else(missing)?, chosen.unwrap_or(usual))
            }
        };
        let is_unsigned = |(header, _): &(npy::Header, Dtype)| chosen.unwrap_or(header.dtype) == Dtype::U64;
        let unsigned = [arrays.first(), arrays.last()].map(|array| array.is_some_and(is_unsigned));
        Ok(Self { problem: Problem::new(op, dtype, len)?, files, unsigned })
    }

    pub(super) fn check_timeable(&self) -> Result<()> {
        if self.problem.len == 0 {
            return Err(Error::input("there are no values, so there is nothing to time"));
        }
        self.check_memory()
    }

    fn check_memory(&self) -> Result<()> {
        memory::require(&self.title(), self.problem.bytes() as u128)
    }

    /// The files' values, or seeded random ones.
    pub(super) fn load<T: Data>(&self, guard: Option<Side>) -> Result<Inputs<T>> {
        self.check_memory()?;
        let load = |input: usize| {
            let mut array = Storage::new(&format!("the {}", INPUTS[input]), self.problem.len, guard)?;
            match self.files.get(input).or(self.files.first()) {
                Some(path) => T::read(path, self.unsigned[input] && T::DTYPE == Dtype::I64, array.values())?,
                None => T::fill_randomly(array.values(), input as u64),
            }
            Ok(array)
        };
        Ok(Inputs { first: load(0)?, second: (self.problem.op == Op::Dot).then(|| load(1)).transpose()? })
    }

    /// Loads the inputs and reduces them with `reduce`. For files of integers the result is made exact.
    pub(crate) fn compute<T: Data>(
        &self,
        output: Option<&Path>,
        reduce: impl FnOnce(&[T], &[T]) -> Result<Option<T::Wide>>,
    ) -> Result<Computed> {
        let op = self.problem.op;
        if output.is_some() {
            return Err(Error::input("a reduction prints its result; leave out --output"));
        } else if self.problem.len == 0 && matches!(op, Op::Min | Op::Max) {
            return Err(Error::input(format!("there are no values, so {} has no result", op.name())));
        }
        let mut inputs = self.load::<T>(None)?;
        let (a, b) = inputs.values();
        let result = reduce(a, b)?.unwrap_or_default();
        let wholes = [a, b].map(|values| values.iter().filter_map(|&value| T::whole(value.into())));
        let (text, json) = match T::whole(result) {
            Some(wrapped) if !self.files.is_empty() => corrected(op, wholes, self.unsigned, wrapped)?,
            _ => T::show(result),
        };
        Ok(Computed::Value { text, json })
    }

    /// The Rust that starts a plan for this problem.
    pub(crate) fn builder(&self) -> String {
        format!("autotune::Reduction::builder(autotune::op::{:?}, {})", self.problem.op, self.problem.len)
    }

    /// Python has no wrapping sum.
    pub(crate) fn python(&self, on_gpu: bool) -> Option<Snippet> {
        let Problem { op, dtype, len } = self.problem;
        let (name, arguments) = if op == Op::Dot { ("Each of a and b", "a, b") } else { ("values", "values") };
        let code =
            format!("{}\nresult = autotune.{}({arguments})", python_array(name, &[len], dtype, on_gpu), op.name());
        (op != Op::WrappingSum).then(|| Snippet::new("python", code))
    }

    pub(super) fn c(&self) -> Snippet {
        let Problem { op, dtype, len } = self.problem;
        let arguments = if op == Op::Dot { "a, b" } else { "values, NULL" };
        let [op, dtype] = [c_constant("op", op.name()), c_constant("dtype", dtype.name())];
        let code = format!(
            "autotune_reduction *plan;\nautotune_scalar result;\n\
             if (autotune_reduction_create({op}, {dtype}, {len}, NULL, &plan) == AUTOTUNE_OK)\n    \
             autotune_reduction_run(plan, {arguments}, {len}, &result);"
        );
        Snippet::new("c", code)
    }
}

/// A file's header, and the type to read its values as.
pub(crate) fn inspect(path: &Path, chosen: Option<Dtype>) -> Result<(npy::Header, Dtype)> {
    let header = npy::inspect(path)?;
    let own = if header.dtype == Dtype::Bool { Dtype::U8 } else { header.dtype };
    let dtype = chosen.unwrap_or(own);
    if own.is_float() && !dtype.is_float() {
        return Err(Error::input(format!("{} holds floats, so it is not read as {}", path.display(), dtype.name())));
    }
    Ok((header, dtype))
}

fn widened(dtype: Dtype) -> Dtype {
    match dtype {
        Dtype::F16 | Dtype::Bf16 | Dtype::F32 => Dtype::F32,
        Dtype::F64 => Dtype::F64,
        Dtype::U32 | Dtype::U64 | Dtype::I64 => Dtype::I64,
        Dtype::Bool | Dtype::U8 | Dtype::U16 | Dtype::I8 | Dtype::I16 | Dtype::I32 => Dtype::I32,
    }
}

/// The number of pairs in a dot product. Axes of length 1 do not change which values are paired.
fn paired_len(one: &[usize], other: &[usize]) -> Result<usize> {
    let [len, other_len] = [one, other].map(|shape| shape.iter().product());
    check_lengths(len, other_len)?;
    if one.iter().filter(|&&side| side != 1).ne(other.iter().filter(|&&side| side != 1)) {
        return Err(Error::input(format!(
            "a dot product pairs the values of two arrays of one shape, and these have {one:?} and {other:?}"
        )));
    }
    Ok(len)
}

/// The type for a product of two others, as NumPy chooses it.
fn common(one: Dtype, other: Dtype) -> Dtype {
    if one == other {
        one
    } else if one.is_float() || other.is_float() {
        Dtype::F64
    } else {
        Dtype::I64
    }
}

/// The inputs' values in memory.
pub(super) struct Inputs<T> {
    pub first: Storage<T>,
    second: Option<Storage<T>>,
}

impl<T: Data> Inputs<T> {
    /// Both inputs of a dot product, or the only one twice.
    #[inline]
    pub(super) fn values(&mut self) -> (&[T], &[T]) {
        let first = &*self.first.values();
        (first, self.second.as_mut().map_or(first, |second| second.values()))
    }

    pub(super) fn arrays(&mut self) -> impl Iterator<Item = &mut Storage<T>> {
        std::iter::once(&mut self.first).chain(&mut self.second)
    }
}
