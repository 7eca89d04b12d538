//! Converting runs of a volume's elements to and from the type of the arithmetic.

use std::any::TypeId;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::element::Element;
use crate::runtime::machine::Isa;
use crate::runtime::simd::{LINE, Real, Simd, WithSimd};

/// Converts a number of values. The buffers must meet the contract of [`convert`].
type Convert<From, To> = unsafe fn(*const From, *mut To, usize);

/// How a volume's elements are turned into or from `T`.
#[derive(Clone, Copy)]
pub(crate) struct Format<T> {
    pub element_bytes: usize,
    /// The elements are `T` already.
    pub is_real: bool,
    pub is_float: bool,
    pub load: Convert<u8, T>,
    pub store: Convert<T, u8>,
    /// Like `store`, but past the caches if the elements are `T`. The caller ends with `finish_streaming`.
    pub stream: Convert<T, u8>,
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
/// `from` and `to` are aligned, each points to `count` values, and the two do not overlap. Those at `from` are
/// initialised. Nothing else writes `from` or touches `to` during the call.
#[inline(always)]
unsafe fn convert<T, S: Simd<T>, A: Copy, B>(from: *const A, to: *mut B, count: usize, one: impl Fn(A) -> B) {
    // SAFETY: both hold `count` values, and they do not overlap.
    let (from, to) = unsafe {
        (std::slice::from_raw_parts(from, count), std::slice::from_raw_parts_mut(to.cast::<MaybeUninit<B>>(), count))
    };
    S::enter(
        #[inline(always)]
        |_| {
            for (to, &from) in to.iter_mut().zip(from) {
                to.write(one(from));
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
