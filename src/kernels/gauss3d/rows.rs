//! The input and output volumes as rows, with their element types erased so that a sweep is compiled only once.

use std::any::TypeId;
use std::marker::PhantomData;

use super::element::Element;
use crate::machine::Isa;
use crate::simd::{Real, Simd, WithSimd};

/// Converts a number of values between buffers that do not overlap.
type Convert<From, To> = unsafe fn(*const From, *mut To, usize);

/// How a volume's elements are laid out, and turned into or from `T`.
pub(super) struct Format<T> {
    pub element_bytes: usize,
    /// The elements are `T` already.
    pub is_real: bool,
    pub load: Convert<u8, T>,
    pub store: Convert<T, u8>,
}

impl<T: Real> Format<T> {
    pub(super) fn of<E: Element>(isa: Isa) -> Self {
        struct Choose<E>(PhantomData<E>);
        impl<T: Real, E: Element> WithSimd<T> for Choose<E> {
            type Output = Format<T>;

            fn with<S: Simd<T>>(self) -> Format<T> {
                Format {
                    element_bytes: size_of::<E>(),
                    is_real: TypeId::of::<E>() == TypeId::of::<T>(),
                    // SAFETY: passed on from the caller of a `Convert`.
                    load: |from, to, count| unsafe { convert::<T, S, _, _>(from.cast(), to, count, E::to_real) },
                    // SAFETY: as above.
                    store: |from, to, count| unsafe { convert::<T, S, _, _>(from, to.cast(), count, E::from_real) },
                }
            }
        }
        T::dispatch(isa, Choose::<E>(PhantomData))
    }
}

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

/// Where the rows of a volume are.
pub(super) struct Rows<'a, T> {
    pub format: Format<T>,
    start: *mut u8,
    row_bytes: usize,
    plane_bytes: usize,
    /// Planes that are to be read from a copy, because the volume is being overwritten.
    copies: &'a [Option<*const u8>],
}

// SAFETY: these are only addresses; whoever follows them answers for the access.
unsafe impl<T> Sync for Rows<'_, T> {}

impl<'a, T: Real> Rows<'a, T> {
    pub(super) fn new<E: Element>(start: *mut E, [_, height, width]: [usize; 3], isa: Isa) -> Self {
        let row_bytes = width * size_of::<E>();
        Self {
            format: Format::of::<E>(isa),
            start: start.cast(),
            row_bytes,
            plane_bytes: height * row_bytes,
            copies: &[],
        }
    }

    pub(super) fn with_copies(self, copies: &'a [Option<*const u8>]) -> Self {
        Self { copies, ..self }
    }

    /// The address of voxel `(z, y, x)`.
    #[inline]
    pub(super) fn at(&self, z: usize, y: usize, x: usize) -> *mut u8 {
        let copy = self.copies.get(z).copied().flatten();
        let plane = copy.map_or(self.start.wrapping_add(z * self.plane_bytes), <*const u8>::cast_mut);
        plane.wrapping_add(y * self.row_bytes + x * self.format.element_bytes)
    }
}
