//! NumPy arrays as slices. Every `unsafe` of the package is here, but for those of a GPU's arrays.
//!
//! As with NumPy's own functions, a Python thread that changes an array during a call gets an unspecified result.

use std::borrow::Cow;
use std::ops::Range;

use numpy::npyffi::{_PyArray_GET_ITEM_DATA, NPY_ARRAY_WRITEABLE};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;

/// NumPy's letter for the kind of a type, and its size.
pub(crate) type Dtype = (u8, usize);

/// A number for which any bits are valid.
pub(crate) trait Plain: Copy + Send + Sync + 'static {
    const DTYPE: Dtype;
}

macro_rules! plain {
    ($($kind:literal: $($type:ty)*;)*) => {$($(
        impl Plain for $type {
            const DTYPE: Dtype = ($kind, size_of::<$type>());
        }
    )*)*};
}

plain! {
    b'f': f32 f64;
    b'i': i8 i16 i32 i64;
    b'u': u8 u16 u32 u64;
}

impl Plain for autotune::F16 {
    const DTYPE: Dtype = (b'f', 2);
}

/// The memory of an aligned array in this machine's byte order, which the reference keeps alive.
pub(crate) struct Memory<'a> {
    pub dtype: Dtype,
    /// The number of values from the lowest element to the highest.
    pub len: usize,
    start: *mut u8,
    is_writable: bool,
    array: std::marker::PhantomData<&'a PyUntypedArray>,
}

impl<'a> Memory<'a> {
    /// There is none unless the array is contiguous, and can be used without a copy.
    pub(crate) fn of(array: &'a Bound<'_, PyUntypedArray>) -> Option<Self> {
        Self::starting(array, 0, array.len()).filter(|_| array.is_c_contiguous())
    }

    /// The memory that any array spans, gaps included, and its strides in elements. The kernels never touch the gaps.
    pub(crate) fn of_view(array: &'a Bound<'_, PyUntypedArray>) -> Option<(Self, Vec<isize>)> {
        let size = array.dtype().itemsize().max(1) as isize;
        let stride = |(&len, &bytes): (&usize, &isize)| {
            if len > 1 { (bytes % size == 0).then_some(bytes / size) } else { Some(0) }
        };
        let strides: Vec<isize> = array.shape().iter().zip(array.strides()).map(stride).collect::<Option<_>>()?;
        let reaches = array.shape().iter().zip(&strides).map(|(&len, stride)| (len as isize - 1) * stride);
        let lowest = reaches.clone().filter(|&reach| reach < 0).sum::<isize>() * size;
        let span = 1 + reaches.map(isize::unsigned_abs).sum::<usize>();
        Some((Self::starting(array, lowest, span).filter(|_| !array.is_empty())?, strides))
    }

    /// The `len` values from this many `bytes` past the array's first element, all of which are in its allocation.
    fn starting(array: &'a Bound<'_, PyUntypedArray>, bytes: isize, len: usize) -> Option<Self> {
        let dtype = array.dtype();
        // SAFETY: the pointer is to the live array object.
        let fields = unsafe { &*_PyArray_GET_ITEM_DATA(array.as_array_ptr()) };
        let (start, flags) = (fields.data.cast::<u8>().wrapping_offset(bytes), fields.flags);
        let is_aligned = array.is_empty() || start.addr().is_multiple_of(dtype.alignment());
        (is_aligned && dtype.is_native_byteorder() != Some(false)).then(|| Self {
            dtype: (dtype.kind(), dtype.itemsize()),
            len,
            start,
            is_writable: flags & NPY_ARRAY_WRITEABLE != 0,
            array: std::marker::PhantomData,
        })
    }

    pub(crate) fn values<T: Plain>(&self) -> Option<&[T]> {
        // SAFETY: the type, the alignment and the length are the array's, and nothing here writes while it is lent.
        self.pointer().map(|start| unsafe { std::slice::from_raw_parts(start, self.len) })
    }

    /// The values for writing, if `input` is the very same.
    pub(crate) fn shared_with<T: Plain>(&mut self, input: &mut Memory) -> Option<&mut [T]> {
        let is_same = self.is_writable && (self.dtype, self.bytes()) == (input.dtype, input.bytes());
        // SAFETY: as in `values`, and the array may be written.
        self.pointer().filter(|_| is_same).map(|start| unsafe { std::slice::from_raw_parts_mut(start, self.len) })
    }

    /// The values of `input`, copied if they overlap these, and these for writing.
    pub(crate) fn with_input<'b, I: Plain, O: Plain>(
        &'b mut self,
        input: &'b Memory,
    ) -> PyResult<(Cow<'b, [I]>, &'b mut [O])> {
        let (Some(values), Some(start), true) = (input.values::<I>(), self.pointer::<O>(), self.is_writable) else {
            return Err(PyValueError::new_err("the output is read-only, or an array is not of the type stated"));
        };
        // SAFETY: as in `values`. The array may be written, and an input that overlaps it is no longer used by then.
        let output = || unsafe { std::slice::from_raw_parts_mut(start, self.len) };
        if !self.overlaps(input) {
            return Ok((values.into(), output()));
        }
        let mut copy = Vec::new();
        copy.try_reserve_exact(values.len()).map_err(|_| PyMemoryError::new_err("no room for a copy of the input"))?;
        copy.extend_from_slice(values);
        Ok((copy.into(), output()))
    }

    pub(crate) fn overlaps(&self, other: &Memory) -> bool {
        self.bytes().start < other.bytes().end && other.bytes().start < self.bytes().end
    }

    fn pointer<T: Plain>(&self) -> Option<*mut T> {
        (self.dtype == T::DTYPE).then(|| if self.len == 0 { std::ptr::dangling_mut() } else { self.start.cast() })
    }

    fn bytes(&self) -> Range<usize> {
        self.start.addr()..self.start.addr() + self.len * self.dtype.1
    }
}

// SAFETY: the memory belongs to the array, not to a thread.
unsafe impl Send for Memory<'_> {}
// SAFETY: as above.
unsafe impl Sync for Memory<'_> {}

/// Does with `array` all that the numpy crate sets up on first use.
#[pyfunction]
pub(crate) fn prepare(array: &Bound<'_, PyUntypedArray>) {
    Memory::of(array);
}

/// Evaluates `$body` with `$name` as the one of `$types` that `$dtype` names, or else `$otherwise`.
macro_rules! with_type {
    ($dtype:expr, [$($type:ty),*], $name:ident => $body:expr, $otherwise:expr) => {
        match $dtype {
            $(<$type as $crate::array::Plain>::DTYPE => {
                type $name = $type;
                $body
            })*
            _ => $otherwise,
        }
    };
}

pub(crate) use with_type;

/// Where the first element lies.
pub(crate) fn address(array: &Bound<'_, PyUntypedArray>) -> usize {
    // SAFETY: the fields are those of the array's own object, which `array` keeps alive.
    unsafe { (*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data.addr() }
}
