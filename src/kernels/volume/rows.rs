//! The input and output volumes as rows, with their element types erased so that a task is compiled only once.

use std::any::TypeId;
use std::marker::PhantomData;

use super::element::Element;
use crate::runtime::machine::Isa;
use crate::runtime::simd::{LINE, Real, Simd, WithSimd};

/// Converts a number of values. The buffers must meet the contract of [`convert`].
type Convert<From, To> = unsafe fn(*const From, *mut To, usize);

/// How a volume's elements are laid out, and turned into or from `T`.
pub(crate) struct Format<T> {
    pub element_bytes: usize,
    /// The elements are `T` already.
    pub is_real: bool,
    pub is_float: bool,
    pub load: Convert<u8, T>,
    pub store: Convert<T, u8>,
    /// Like `store`, but past the caches if the elements are `T`. The caller ends with `finish_streaming`.
    stream: Convert<T, u8>,
}

impl<T: Real> Format<T> {
    pub(crate) fn of<E: Element>(isa: Isa) -> Self {
        struct Choose<E>(PhantomData<E>);
        impl<T: Real, E: Element> WithSimd<T> for Choose<E> {
            type Output = Format<T>;

            fn with<S: Simd<T>>(self) -> Format<T> {
                let is_real = TypeId::of::<E>() == TypeId::of::<T>();
                // SAFETY: a `Convert` has the contract of `convert`, and `to` points into a volume of `E`.
                let store =
                    |from, to: *mut u8, count| unsafe { convert::<T, S, _, _>(from, to.cast(), count, E::from_real) };
                Format {
                    element_bytes: size_of::<E>(),
                    is_real,
                    is_float: E::IS_FLOAT,
                    // SAFETY: a `Convert` has the contract of `convert`, and `from` points into a volume of `E`.
                    load: |from, to, count| unsafe { convert::<T, S, _, _>(from.cast(), to, count, E::to_real) },
                    store,
                    stream: if is_real { stream::<T, S> } else { store },
                }
            }
        }
        T::dispatch(isa, Choose::<E>(PhantomData))
    }
}

/// # Safety
/// `from` and `to` are aligned, each points to `count` initialised values, and the two do not overlap. Nothing else
/// writes `from` or touches `to` during the call.
#[inline(always)]
unsafe fn convert<T, S: Simd<T>, A: Copy, B>(from: *const A, to: *mut B, count: usize, one: impl Fn(A) -> B) {
    // SAFETY: both hold `count` values, and they do not overlap.
    let (from, to) = unsafe { (std::slice::from_raw_parts(from, count), std::slice::from_raw_parts_mut(to, count)) };
    S::enter(
        #[inline(always)]
        |_| {
            for (to, &from) in to.iter_mut().zip(from) {
                *to = one(from);
            }
        },
    );
}

/// Copies `count` values, and writes the whole cache lines among them past the caches.
///
/// # Safety
/// As for [`convert`], and `finish_streaming` comes before any other access to `to`.
unsafe fn stream<T: Real, S: Simd<T>>(from: *const T, to: *mut u8, count: usize) {
    let (to, per_line) = (to.cast::<T>(), LINE / size_of::<T>());
    let start = to.align_offset(LINE).min(count);
    let end = start + (count - start) / per_line * per_line;
    S::enter(
        #[inline(always)]
        // SAFETY: all three parts lie within the `count` values, and the middle one is whole, aligned vectors.
        |simd| unsafe {
            for rest in [0..start, end..count].into_iter().filter(|rest| !rest.is_empty()) {
                to.add(rest.start).copy_from_nonoverlapping(from.add(rest.start), rest.len());
            }
            for at in (start..end).step_by(S::LANES) {
                simd.stream(to.add(at), simd.load(from.add(at)));
            }
        },
    );
}

/// The addresses of a volume's rows. They are integers, so that a task can add the z and y parts in either order.
pub(crate) struct Rows<'a, T> {
    pub format: Format<T>,
    start: usize,
    row_bytes: usize,
    plane_bytes: usize,
    /// Planes that are to be read from a copy, because the volume is being overwritten.
    copies: &'a [Option<usize>],
}

impl<'a, T: Real> Rows<'a, T> {
    pub(crate) fn new<E: Element>(start: *mut E, [_, height, width]: [usize; 3], isa: Isa) -> Self {
        let (start, row_bytes) = (start.expose_provenance(), width * size_of::<E>());
        Self { format: Format::of::<E>(isa), start, row_bytes, plane_bytes: height * row_bytes, copies: &[] }
    }

    pub(crate) fn with_copies(self, copies: &'a [Option<usize>]) -> Self {
        Self { copies, ..self }
    }

    pub(crate) fn z_address(&self, z: usize) -> usize {
        self.copies.get(z).copied().flatten().unwrap_or(self.start + z * self.plane_bytes)
    }

    pub(crate) fn y_offset(&self, y: usize) -> usize {
        y * self.row_bytes
    }

    pub(crate) fn x_offset(&self, x: usize) -> usize {
        x * self.format.element_bytes
    }

    pub(crate) fn address(&self, [z, y, x]: [usize; 3]) -> usize {
        self.z_address(z) + self.y_offset(y) + self.x_offset(x)
    }

    /// The flat index of the voxel at `address`, which must not be in a copy.
    pub(crate) fn index_of(&self, address: usize) -> usize {
        (address - self.start) / self.format.element_bytes
    }

    /// Converts `results` into the voxels from `address` on. With `stream`, the caller ends with `finish_streaming`.
    ///
    /// # Safety
    /// Those voxels lie in one row of this volume, which is writable, and nothing else touches them.
    pub(crate) unsafe fn store(&self, results: &[T], address: usize, stream: bool) {
        let store = if stream { self.format.stream } else { self.format.store };
        // SAFETY: the voxels are writable, and the borrow keeps `results` apart from them.
        unsafe { store(results.as_ptr(), address as *mut u8, results.len()) };
    }

    /// Puts the finite voxels from `address` on back into `results`, after a task ran again with [`Scale::Down`].
    /// Scaling down costs tiny values digits, and the result must not depend on which task overflowed.
    ///
    /// [`Scale::Down`]: super::Scale::Down
    ///
    /// # Safety
    /// As for [`store`](Self::store), and the task's first run has written the voxels.
    pub(crate) unsafe fn keep_finite(&self, results: &mut [T], address: usize) {
        if self.format.is_float {
            let mut earlier = results.to_vec();
            // SAFETY: the voxels were written, and `earlier` has room for them.
            unsafe { (self.format.load)(address as *const u8, earlier.as_mut_ptr(), earlier.len()) };
            for (result, earlier) in results.iter_mut().zip(earlier) {
                *result = if earlier.into().is_finite() { earlier } else { *result };
            }
        }
    }
}
