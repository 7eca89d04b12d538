//! Arrays in a GPU's memory, which come as DLPack capsules, and their reductions.
//!
//! Work is queued on a stream of the caller's. Its library's allocator keeps the memory of an array that was made on that
//! stream until the stream has passed the work. As with the library's own kernels, any other array is the caller's care.

use std::ffi::c_void;

use autotune::cuda::{Buffer, Device, Stream};
use autotune::{Error, Number, Reduction, op};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::array::{Dtype, Plain, with_type};
use crate::raised;

/// `DLTensor` of dlpack.h, with which a capsule's `DLManagedTensor` starts.
#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    ndim: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// In elements. Null stands for C order.
    strides: *const i64,
    byte_offset: u64,
}

/// DLPack's numbers for CUDA's device memory and for its managed memory.
const ON_CUDA: [i32; 2] = [2, 13];

/// A C-contiguous array.
#[pyclass(frozen, module = "autotune._native")]
pub(crate) struct DeviceArray {
    #[pyo3(get)]
    address: u64,
    #[pyo3(get)]
    nbytes: usize,
    dtype: Dtype,
    ordinal: usize,
    /// It keeps the array alive, and frees its own description, since it is never marked as used.
    _capsule: Py<PyCapsule>,
}

#[pymethods]
impl DeviceArray {
    #[new]
    fn new(capsule: Bound<'_, PyCapsule>) -> PyResult<Self> {
        // SAFETY: a capsule of this name holds a tensor, whose shape and any strides have `ndim` values.
        let (tensor, shape, strides) = unsafe {
            let tensor = capsule.pointer_checked(Some(c"dltensor"))?.cast::<Tensor>().as_ref();
            let listed =
                |list: *const i64| (!list.is_null()).then(|| std::slice::from_raw_parts(list, tensor.ndim as usize));
            (tensor, listed(tensor.shape).unwrap_or_default(), listed(tensor.strides))
        };
        let kind = [b'i', b'u', b'f'].get(usize::from(tensor.code)).filter(|_| tensor.lanes == 1);
        let (Some(&kind), true) = (kind, ON_CUDA.contains(&tensor.device_type)) else {
            return Err(PyTypeError::new_err("the array does not hold plain numbers in a CUDA GPU's memory"));
        };
        let (size, len) = (usize::from(tensor.bits) / 8, shape.iter().product::<i64>());
        let is_dense =
            |(axis, &stride): (usize, &i64)| shape[axis] == 1 || stride == shape[axis + 1..].iter().product::<i64>();
        if len > 0 && !strides.unwrap_or_default().iter().enumerate().all(is_dense) {
            return Err(PyValueError::new_err(
                "on a GPU an array must be contiguous in C order; copy it with .contiguous() or cupy.ascontiguousarray",
            ));
        }
        let address = tensor.data.addr() as u64 + tensor.byte_offset;
        if !address.is_multiple_of(size.max(1) as u64) {
            return Err(PyValueError::new_err("the array is not aligned for its type"));
        }
        let ordinal = tensor.device_id as usize;
        Ok(Self { address, nbytes: len as usize * size, dtype: (kind, size), ordinal, _capsule: capsule.unbind() })
    }
}

/// A plan's GPU.
pub(crate) struct Gpu {
    pub device: Device,
    ordinal: usize,
}

impl Gpu {
    pub(crate) fn open(ordinal: usize) -> PyResult<Self> {
        Ok(Self { device: Device::open(ordinal).map_err(raised)?, ordinal })
    }

    pub(crate) fn buffer<T: Number + Plain>(&self, array: &DeviceArray) -> PyResult<Buffer<T>> {
        if (array.dtype, array.ordinal) != (T::DTYPE, self.ordinal) {
            return Err(PyValueError::new_err("the arrays must be of one type, and on one GPU"));
        }
        // SAFETY: the capsule describes that many aligned values on this GPU. CuPy and PyTorch use the primary context.
        Ok(unsafe { Buffer::from_raw(&self.device, array.address, array.nbytes / size_of::<T>()) })
    }
}

/// The stream that a library calls current, from its handle.
pub(crate) fn stream(handle: usize) -> Stream {
    // SAFETY: the package passes only the current stream of the arrays' GPU.
    unsafe { Stream::from_raw(handle) }
}

/// It takes the two inputs, the result and the scratch memory.
type Enqueue = Box<dyn Fn(Stream, [&DeviceArray; 4]) -> PyResult<()> + Send + Sync>;

#[pyclass(frozen, module = "autotune._native")]
pub(crate) struct GpuReducer {
    enqueue: Enqueue,
    #[pyo3(get)]
    scratch_bytes: usize,
}

#[pymethods]
impl GpuReducer {
    /// A plan for about `len` values that are like `values`.
    #[new]
    fn new(py: Python<'_>, name: &str, values: &DeviceArray, len: usize) -> PyResult<Self> {
        let refused = || Err(PyTypeError::new_err("a GPU reduces only float32, float64, int32 and int64"));
        py.detach(
            || with_type!(values.dtype, [f32, f64, i32, i64], T => Self::of::<T>(name, values.ordinal, len), refused()),
        )
    }

    fn enqueue(
        &self,
        handle: usize,
        a: &DeviceArray,
        b: &DeviceArray,
        result: &DeviceArray,
        scratch: &DeviceArray,
    ) -> PyResult<()> {
        (self.enqueue)(stream(handle), [a, b, result, scratch])
    }
}

impl GpuReducer {
    fn of<T: Number<Total: Plain> + Plain>(name: &str, ordinal: usize, len: usize) -> PyResult<Self> {
        let gpu = Gpu::open(ordinal)?;
        macro_rules! reducer {
            ($op:ident, |$a:ident, $b:pat_param| $inputs:expr) => {{
                let plan = Reduction::builder(op::$op, len).build_on::<T>(&gpu.device).map_err(raised)?;
                let scratch_bytes = plan.scratch_bytes();
                let enqueue = move |stream, [a, b, result, scratch]: [&DeviceArray; 4]| {
                    let ($a, $b) = (&gpu.buffer::<T>(a)?, &gpu.buffer::<T>(b)?);
                    let (result, scratch) = (&mut gpu.buffer(result)?, &mut gpu.buffer(scratch)?);
                    // SAFETY: the arrays' library keeps their memory for the stream, and the last two are new.
                    let queued: Result<(), Error> = unsafe { plan.enqueue(stream, $inputs, result, scratch) };
                    queued.map_err(raised)
                };
                Self { enqueue: Box::new(enqueue), scratch_bytes }
            }};
        }
        Ok(match name {
            "sum" => reducer!(Sum, |a, _| a),
            "dot" => reducer!(Dot, |a, b| [a, b]),
            "min" => reducer!(Min, |a, _| a),
            "max" => reducer!(Max, |a, _| a),
            _ => return Err(PyValueError::new_err(format!("the operation is sum, dot, min or max, not {name:?}"))),
        })
    }
}
