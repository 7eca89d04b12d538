//! Smoothing around missing values.
//!
//! Two channels go through the filter side by side: the values with zeros for the missing ones, and ones with the same
//! zeros. Their quotient is the weighted mean of the values that are there.

use std::borrow::Cow;

use crate::kernels::volume::{Rows, TINY};
use crate::runtime::machine::Isa;
use crate::runtime::simd::{Real, Simd, WithSimd};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Channel {
    Values,
    Weights,
}

/// Which values are missing, with the loops for one instruction set.
pub(super) struct Missing<'a, T> {
    /// Not zero for each voxel that is missing.
    mask: Option<&'a [u8]>,
    /// The address of the input's slice, whose elements the mask follows one by one.
    input: usize,
    /// Whether NaN is missing too.
    nan: bool,
    loops: Loops<T>,
}

type Split<T> = fn(&mut [T], Option<&[u8]>, bool, Channel);

struct Loops<T> {
    split: Split<T>,
    divide: fn(&mut [T], &[T]),
}

impl<'a, T: Real> Missing<'a, T> {
    pub(super) fn new<E>(input: &[E], mask: Option<&'a [u8]>, nan: bool, isa: Isa) -> Self {
        Self { mask, input: input.as_ptr().addr(), nan, loops: T::dispatch(isa, Choose) }
    }

    /// Turns `values` into those of `channel`. They are from column `x` on of the `row` of `input` at that address.
    pub(super) fn split(&self, values: &mut [T], input: &Rows<'_, T>, [row, x]: [usize; 2], channel: Channel) {
        let (first, along) = (row.wrapping_sub(self.input) / input.format.element_bytes, &input.strides[2]);
        let flags = self.mask.map(|mask| -> Cow<'_, [u8]> {
            if along.is_contiguous() {
                return mask[first + x..][..values.len()].into();
            }
            (x..x + values.len()).map(|x| mask[first.wrapping_add_signed(along.offset(x))]).collect()
        });
        (self.loops.split)(values, flags.as_deref(), self.nan, channel);
    }

    /// What `channel` holds beyond an edge where the input holds `cval`.
    pub(super) fn constant(&self, cval: T, channel: Channel) -> T {
        of_channel(cval, false, self.nan, channel)
    }

    pub(super) fn normalise(&self, values: &mut [T], weights: &[T]) {
        (self.loops.divide)(values, weights);
    }
}

#[inline(always)]
fn of_channel<T: Real>(value: T, is_masked: bool, nan: bool, channel: Channel) -> T {
    let present = if channel == Channel::Values { value } else { T::from_f64(1.0) };
    if is_masked | (nan & value.into().is_nan()) { T::from_f64(0.0) } else { present }
}

struct Choose;

impl<T: Real> WithSimd<T> for Choose {
    type Output = Loops<T>;

    fn with<S: Simd<T>>(self) -> Loops<T> {
        Loops {
            split: |values, mask, nan, channel| {
                S::enter(
                    #[inline(always)]
                    move |_| match mask {
                        Some(mask) => {
                            for (value, &masked) in values.iter_mut().zip(mask) {
                                *value = of_channel(*value, masked != 0, nan, channel);
                            }
                        }
                        None => {
                            for value in values {
                                *value = of_channel(*value, false, nan, channel);
                            }
                        }
                    },
                );
            },
            divide: |values, weights| {
                // A smaller total weight has lost its digits on the way, so those values count as out of reach.
                let least = T::from_f64(TINY * T::SMALLEST_NORMAL.into());
                S::enter(
                    #[inline(always)]
                    move |_| {
                        for (value, &weight) in values.iter_mut().zip(weights) {
                            let mean = T::from_f64((*value).into() / weight.into());
                            *value = if weight < least { T::from_f64(f64::NAN) } else { mean };
                        }
                    },
                );
            },
        }
    }
}
