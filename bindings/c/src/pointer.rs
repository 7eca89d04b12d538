//! From the caller's pointers to references, refusing all that can be seen to be wrong.
//!
//! The unsafe functions need what cannot be seen: that a pointer which passes is valid for as much as it is said to
//! be, until the exported function returns.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{NonNull, null_mut};

use crate::status::{Result, autotune_status, bad_input, guarded};

pub(crate) fn checked<T>(name: &str, pointer: *const T) -> Result<NonNull<T>> {
    match NonNull::new(pointer.cast_mut()) {
        None => Err(bad_input(format!("`{name}` is NULL"))),
        Some(pointer) if pointer.is_aligned() => Ok(pointer),
        Some(_) => Err(bad_input(format!("`{name}` is not aligned to {} bytes", align_of::<T>()))),
    }
}

/// An array of no values may be anywhere, as the data of an empty `std::vector` is.
pub(crate) fn array<T>(name: &str, start: *const c_void, len: usize) -> Result<NonNull<[T]>> {
    let start = if len == 0 { NonNull::dangling() } else { checked(name, start.cast::<T>())? };
    let bytes = len.checked_mul(size_of::<T>()).filter(|&bytes| bytes <= isize::MAX as usize);
    match bytes.and_then(|bytes| start.addr().checked_add(bytes)) {
        Some(_) => Ok(NonNull::slice_from_raw_parts(start, len)),
        None => Err(bad_input(format!("`{name}` cannot have {len} values, which is more than memory can address"))),
    }
}

/// Refuses more axes than NumPy allows, before that many values are read.
pub(crate) fn axes(ndim: usize) -> Result<usize> {
    if ndim <= 64 { Ok(ndim) } else { Err(bad_input(format!("`ndim` is {ndim}, and the limit is 64"))) }
}

/// Where the elements of an array lie, counted in values from its first.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    below: usize,
    pub len: usize,
}

impl Extent {
    pub(crate) fn contiguous(len: usize) -> Self {
        Self { below: 0, len }
    }

    /// Strides that reach too far give a length that `array` refuses.
    pub(crate) fn of(shape: &[usize], strides: &[isize]) -> Self {
        let add = |Self { below, len }, (&side, stride): (&usize, &isize)| {
            let reach = side.saturating_sub(1).saturating_mul(stride.unsigned_abs());
            Self { below: below.saturating_add(if *stride < 0 { reach } else { 0 }), len: len.saturating_add(reach) }
        };
        if shape.contains(&0) { Self::contiguous(0) } else { shape.iter().zip(strides).fold(Self::contiguous(1), add) }
    }

    /// The memory from the lowest element to the highest. The kernels never touch the gaps between elements.
    pub(crate) fn around<T>(self, name: &str, first: *const c_void) -> Result<NonNull<[T]>> {
        array(name, if first.is_null() { first } else { first.cast::<T>().wrapping_sub(self.below).cast() }, self.len)
    }
}

pub(crate) unsafe fn one<'a, T>(name: &str, pointer: *const T) -> Result<&'a T> {
    // SAFETY: see the top of the file.
    checked(name, pointer).map(|pointer| unsafe { pointer.as_ref() })
}

pub(crate) unsafe fn text<'a>(name: &str, pointer: *const c_char) -> Result<&'a str> {
    // SAFETY: see the top of the file.
    let bytes = unsafe { CStr::from_ptr(checked(name, pointer)?.as_ptr()) };
    bytes.to_str().map_err(|_| bad_input(format!("`{name}` is not UTF-8 text")))
}

pub(crate) unsafe fn optional_text<'a>(name: &str, pointer: *const c_char) -> Result<Option<&'a str>> {
    // SAFETY: see the top of the file.
    (!pointer.is_null()).then(|| unsafe { text(name, pointer) }).transpose()
}

pub(crate) unsafe fn give<T>(name: &str, place: *mut T, value: T) -> Result {
    // SAFETY: see the top of the file.
    checked(name, place).map(|place| unsafe { place.write(value) })
}

/// Sets `place` to a handle for what `make` gives, or else to null.
pub(crate) unsafe fn create<T>(name: &str, place: *mut *mut T, make: impl FnOnce() -> Result<T>) -> autotune_status {
    // SAFETY: see the top of the file.
    guarded(|| unsafe {
        give(name, place, null_mut())?;
        give(name, place, Box::into_raw(Box::new(make()?)))
    })
}

/// `handle` is null, or came from `create` and is not used again.
pub(crate) unsafe fn destroy<T>(handle: *mut T) {
    guarded(|| {
        // SAFETY: it is a box that nobody else owns.
        drop((!handle.is_null()).then(|| unsafe { Box::from_raw(handle) }));
        Ok(())
    });
}
