//! The part of `@tuned` that runs on every call. `autotune._decorator.signature` says what a signature is.

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyInt, PyString, PyTuple, PyType};

/// A keyed argument: its position, name and default, and the attributes that lead from it to the keyed value.
type Place = (usize, Py<PyString>, Py<PyAny>, Vec<Py<PyString>>);

#[pyclass(frozen, module = "autotune._native")]
pub(crate) struct Signer {
    keyed: Vec<Place>,
    arrays: Py<PyAny>,
    values: Py<PyAny>,
}

/// Numbers are kept apart, since bytes are quicker to hash and to compare than tuples.
struct Signature<'py> {
    numbers: Vec<u8>,
    objects: Vec<Bound<'py, PyAny>>,
    addresses: Vec<usize>,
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
    fn new(keyed: Vec<Place>, arrays: Py<PyAny>, values: Py<PyAny>) -> Self {
        Self { keyed, arrays, values }
    }

    fn sign<'py>(&self, args: &Bound<'py, PyTuple>, kwargs: &Bound<'py, PyDict>) -> PyResult<Bound<'py, PyTuple>> {
        let py = args.py();
        let mut signature =
            Signature { numbers: Vec::with_capacity(256), objects: Vec::with_capacity(12), addresses: Vec::new() };
        signature.objects.extend(kwargs.iter().map(|(name, _)| name));
        signature.push([kwargs.len()]);
        for value in args.iter().chain(kwargs.iter().map(|(_, value)| value)) {
            if value.is_instance_of::<PyInt>() || value.is_exact_instance_of::<PyFloat>() || value.is_none() {
                signature.numbers.push(Tag::Unkeyed as u8);
            } else {
                signature.add_arrays(&value, self.arrays.bind(py))?;
            }
        }
        for (index, name, default, attributes) in &self.keyed {
            let given = if *index < args.len() { Some(args.get_item(*index)?) } else { kwargs.get_item(name)? };
            let root = given.unwrap_or_else(|| default.bind(py).clone());
            let value = attributes.iter().try_fold(root, |value, attribute| value.getattr(attribute))?;
            if let Some(whole) = value.cast_exact::<PyInt>().ok().and_then(|whole| whole.extract().ok()) {
                signature.numbers.push(Tag::Whole as u8);
                signature.push([whole]);
            } else {
                signature.numbers.push(Tag::Other as u8);
                signature.objects.push(self.values.bind(py).call1((value,))?);
            }
        }
        signature.objects.push(PyBytes::new(py, &signature.numbers).into_any());
        PyTuple::new(py, signature.objects)
    }
}

impl<'py> Signature<'py> {
    fn push(&mut self, numbers: impl IntoIterator<Item = usize>) {
        numbers.into_iter().for_each(|number| self.numbers.extend(number.to_ne_bytes()));
    }

    /// Adds which array is the first to start at `address`.
    fn push_alias(&mut self, address: usize) {
        let first = self.addresses.iter().position(|earlier| *earlier == address);
        self.addresses.push(address);
        self.push([first.unwrap_or(usize::MAX)]);
    }

    /// Adds an array or a tensor, or else what `describe` finds in `value`.
    fn add_arrays(&mut self, value: &Bound<'py, PyAny>, describe: &Bound<'py, PyAny>) -> PyResult<()> {
        if let Ok(array) = value.cast::<PyUntypedArray>() {
            self.numbers.extend([Tag::Array as u8, array.ndim() as u8]);
            self.push(array.shape().iter().copied().chain(array.strides().iter().map(|step| step.cast_unsigned())));
            self.objects.push(array.dtype().into_any());
            self.push_alias(crate::array::address(array));
        } else if self.add_tensor(value).is_none() {
            let (facts, addresses): (_, Vec<usize>) = describe.call1((value,))?.extract()?;
            self.numbers.push(Tag::Other as u8);
            self.objects.push(facts);
            addresses.into_iter().for_each(|address| self.push_alias(address));
        }
        Ok(())
    }

    /// It adds nothing for a tensor without strides or an address, such as a sparse one.
    fn add_tensor(&mut self, value: &Bound<'py, PyAny>) -> Option<()> {
        static TENSOR: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let (py, kind) = (value.py(), value.get_type());
        if !TENSOR.get(py).is_some_and(|tensor| kind.is(tensor)) {
            match &*kind.fully_qualified_name().ok()?.to_cow().ok()? {
                "torch.Tensor" => _ = TENSOR.set(py, kind.unbind()),
                "torch.nn.parameter.Parameter" => {}
                _ => return None,
            }
        }
        let (get, call) = (|name| value.getattr(name).ok(), |name| value.call_method0(name).ok());
        let (dtype, shape) = (get(intern!(py, "dtype"))?, get(intern!(py, "shape"))?);
        let (address, strides) = (call(intern!(py, "data_ptr"))?.extract().ok()?, call(intern!(py, "stride"))?);
        let device = get(intern!(py, "device"))?;
        let has_gradient = get(intern!(py, "requires_grad"))?.is_truthy().ok()?
            && py.import("torch").ok()?.call_method0("is_grad_enabled").ok()?.is_truthy().ok()?;
        self.numbers.extend([Tag::Tensor as u8, has_gradient.into()]);
        self.objects.extend([dtype, shape, strides, device]);
        self.push_alias(address);
        Some(())
    }
}
