//! The part of `@tuned` that runs on every call. `autotune._decorator.signature` says what a signature is.

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyInt, PyString, PyTuple};

/// A keyed argument: its position, name and default, and the attributes that lead from it to the keyed value.
type Place = (usize, Py<PyString>, Py<PyAny>, Vec<Py<PyString>>);

#[pyclass(frozen, module = "autotune._native")]
pub(crate) struct Signer {
    keyed: Vec<Place>,
    read: Py<PyAny>,
    summary: Py<PyAny>,
}

/// Numbers are kept apart, since bytes are quicker to hash and to compare than tuples.
struct Signature<'py> {
    numbers: Vec<u8>,
    objects: Vec<Bound<'py, PyAny>>,
}

/// What the next numbers and objects of a signature stand for.
enum Tag {
    Unkeyed,
    Array,
    Tensor,
    Whole,
    Other,
}

#[pymethods]
impl Signer {
    #[new]
    fn new(keyed: Vec<Place>, read: Py<PyAny>, summary: Py<PyAny>) -> Self {
        Self { keyed, read, summary }
    }

    fn sign<'py>(&self, args: &Bound<'py, PyTuple>, kwargs: &Bound<'py, PyDict>) -> PyResult<Bound<'py, PyTuple>> {
        let py = args.py();
        let mut signature = Signature { numbers: Vec::with_capacity(256), objects: Vec::with_capacity(8) };
        signature.objects.extend(kwargs.iter().map(|(name, _)| name));
        signature.push([kwargs.len() as isize]);
        for value in args.iter().chain(kwargs.iter().map(|(_, value)| value)) {
            if value.is_instance_of::<PyInt>() || value.is_exact_instance_of::<PyFloat>() || value.is_none() {
                signature.numbers.push(Tag::Unkeyed as u8);
            } else {
                signature.add(&value, self.read.bind(py))?;
            }
        }
        for (index, name, default, attributes) in &self.keyed {
            let given = if *index < args.len() { Some(args.get_item(*index)?) } else { kwargs.get_item(name)? };
            let root = given.unwrap_or_else(|| default.bind(py).clone());
            let value = attributes.iter().try_fold(root, |value, attribute| value.getattr(attribute))?;
            match value.cast_exact::<PyInt>().ok().and_then(|whole| whole.extract().ok()) {
                Some(whole) => {
                    signature.numbers.push(Tag::Whole as u8);
                    signature.push([whole]);
                }
                None => signature.add(&value, self.summary.bind(py))?,
            }
        }
        signature.objects.push(PyBytes::new(py, &signature.numbers).into_any());
        PyTuple::new(py, signature.objects)
    }
}

impl<'py> Signature<'py> {
    fn push(&mut self, numbers: impl IntoIterator<Item = isize>) {
        numbers.into_iter().for_each(|number| self.numbers.extend(number.to_ne_bytes()));
    }

    /// Adds an array or a tensor, or else what `otherwise` makes of `value`.
    fn add(&mut self, value: &Bound<'py, PyAny>, otherwise: &Bound<'py, PyAny>) -> PyResult<()> {
        if let Ok(array) = value.cast::<PyUntypedArray>() {
            self.numbers.extend([Tag::Array as u8, array.ndim() as u8]);
            self.push(array.shape().iter().map(|&length| length as isize).chain(array.strides().iter().copied()));
            self.objects.push(array.dtype().into_any());
        } else if let Some(facts) = tensor_facts(value) {
            self.numbers.push(Tag::Tensor as u8);
            self.objects.extend(facts);
        } else {
            self.numbers.push(Tag::Other as u8);
            self.objects.push(otherwise.call1((value,))?);
        }
        Ok(())
    }
}

/// There are none for a sparse tensor, which has no strides.
fn tensor_facts<'py>(value: &Bound<'py, PyAny>) -> Option<[Bound<'py, PyAny>; 4]> {
    let py = value.py();
    let name = value.get_type().name().ok()?;
    if name != "Tensor" && name != "Parameter" {
        return None;
    }
    let [dtype, shape, device] =
        [intern!(py, "dtype"), intern!(py, "shape"), intern!(py, "device")].map(|name| value.getattr(name).ok());
    Some([dtype?, shape?, value.call_method0(intern!(py, "stride")).ok()?, device?])
}
