//! The input and output volumes as rows, with their element types erased so that a task is compiled only once.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::format::Format;
use super::scale::Scale;
use super::transpose::{SIDE, transpose};
use crate::base::strides::Strides;
use crate::runtime::simd::{Real, prefetch};

/// A row that is not contiguous is converted through a buffer of this many elements.
const PIECE: usize = 512;
/// How many bytes before their use the blocks of a transposed array are prefetched.
const AHEAD: usize = 2048;

/// Evaluates `$body` with `$Bits` as the unsigned integer of this many `$bytes`.
macro_rules! with_bits {
    ($bytes:expr, $Bits:ident => $body:expr) => {
        with_bits!($bytes, $Bits => $body; 1 u8, 2 u16, 4 u32, 8 u64)
    };
    ($bytes:expr, $Bits:ident => $body:expr; $($size:literal $type:ty),*) => {
        match $bytes {
            $($size => {
                type $Bits = $type;
                $body
            })*
            _ => unreachable!("no element has another size"),
        }
    };
}

/// The addresses of a volume's rows. They are integers that wrap, so that a task can add their parts in any order.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a, T> {
    pub format: Format<T>,
    /// The address of the first element.
    pub start: usize,
    /// The two axes that count the rows, and the axis along them.
    pub strides: &'a [Strides; 3],
}

impl<T: Real> Rows<'_, T> {
    /// The bytes from the start of `axis` to `index`.
    #[inline]
    pub(crate) fn offset(&self, axis: usize, index: usize) -> usize {
        (self.strides[axis].offset(index) as usize).wrapping_mul(self.format.element_bytes)
    }

    /// The address of the start of a row.
    #[inline]
    pub(crate) fn row(&self, outer: usize, inner: usize) -> usize {
        self.start.wrapping_add(self.offset(0, outer)).wrapping_add(self.offset(1, inner))
    }

    /// Whether the arithmetic can use the rows as they are.
    pub(crate) fn is_plain(&self) -> bool {
        self.format.is_real && self.strides[2].is_contiguous()
    }

    /// Fills `values` from the `row` at that address, starting with column `x`.
    ///
    /// # Safety
    /// Those elements are in the volume, and nothing writes them during the call.
    #[inline]
    pub(crate) unsafe fn load(&self, row: usize, x: usize, values: &mut [T]) {
        let (Format { load, element_bytes, .. }, along) = (self.format, &self.strides[2]);
        // SAFETY: the elements are readable, `values` is as long, and the buffer has room for a piece of any type.
        unsafe {
            if along.is_contiguous() {
                return load((row + x * element_bytes) as *const u8, values.as_mut_ptr(), values.len());
            } else if self.format.is_real {
                return along.gather(row as *const T, x, values);
            }
            let mut buffer = [MaybeUninit::<u64>::uninit(); PIECE];
            for (x, piece) in (x..).step_by(PIECE).zip(values.chunks_mut(PIECE)) {
                let buffer = buffer.as_mut_ptr();
                with_bits!(element_bytes, Bits => {
                    along.gather(row as *const MaybeUninit<Bits>, x, std::slice::from_raw_parts_mut(buffer.cast(), piece.len()));
                });
                load(buffer.cast(), piece.as_mut_ptr(), piece.len());
            }
        }
    }

    /// Converts `results` into the `row` at that address, starting with column `x`. With `stream`, the caller ends
    /// with `finish_streaming`.
    ///
    /// # Safety
    /// Those elements are in the volume, which is writable, and nothing else touches them.
    #[inline]
    pub(crate) unsafe fn store(&self, results: &[T], row: usize, x: usize, stream: bool) {
        let (Format { store, element_bytes, .. }, along) = (self.format, &self.strides[2]);
        // SAFETY: the elements are writable, the borrow keeps `results` apart from them, and the buffer has room for a
        // piece of any type.
        unsafe {
            if along.is_contiguous() {
                let store = if stream { self.format.stream } else { store };
                return store(results.as_ptr(), (row + x * element_bytes) as *mut u8, results.len());
            } else if self.format.is_real {
                return along.scatter(row as *mut T, x, results);
            }
            let mut buffer = [MaybeUninit::<u64>::uninit(); PIECE];
            for (x, piece) in (x..).step_by(PIECE).zip(results.chunks(PIECE)) {
                let buffer = buffer.as_mut_ptr();
                store(piece.as_ptr(), buffer.cast(), piece.len());
                with_bits!(element_bytes, Bits => {
                    along.scatter(row as *mut Bits, x, std::slice::from_raw_parts(buffer.cast(), piece.len()));
                });
            }
        }
    }

    /// Loads the `columns` of the first few `rows` into their `lines`, and returns how many it did. Those are the rows
    /// that lie side by side in memory, as a transposed array's do, and so can be moved in blocks.
    ///
    /// # Safety
    /// As for [`load`](Self::load), for each row. Each line is writable for the columns.
    pub(crate) unsafe fn load_side_by_side(&self, rows: &[usize], columns: &Range<usize>, lines: &[*mut T]) -> usize {
        // SAFETY: the blocks are within those rows and lines.
        self.for_each_block(rows, columns, lines, |array, lines| unsafe { transpose(array, lines) })
    }

    /// The reverse of [`load_side_by_side`](Self::load_side_by_side).
    ///
    /// # Safety
    /// As for [`store`](Self::store), for each row. Each line is readable for the columns.
    pub(crate) unsafe fn store_side_by_side(&self, lines: &[*mut T], rows: &[usize], columns: &Range<usize>) -> usize {
        // SAFETY: the blocks are within those rows and lines.
        self.for_each_block(rows, columns, lines, |array, lines| unsafe { transpose(lines, array) })
    }

    /// Covers the rows with square blocks, of which the last step back to end with the rest. `visit` gets each block's
    /// runs in the array and in the lines.
    #[inline(always)]
    fn for_each_block(
        &self,
        rows: &[usize],
        columns: &Range<usize>,
        lines: &[*mut T],
        visit: impl Fn([*mut T; SIDE], [*mut T; SIDE]),
    ) -> usize {
        let count = 1 + rows.windows(2).take_while(|pair| pair[1].wrapping_sub(pair[0]) == size_of::<T>()).count();
        let step = self.strides[2].step().filter(|_| self.format.is_real && count.min(columns.len()) >= SIDE);
        let Some(step) = step else { return 0 };
        let starts = |len: usize| (0..len.div_ceil(SIDE)).map(move |block| (block * SIDE).min(len - SIDE));
        let (first, lines) = ((rows[0] as *mut T).wrapping_offset(columns.start as isize * step), &lines[..count]);
        for x in starts(columns.len()) {
            let runs: [*mut T; SIDE] = std::array::from_fn(|index| first.wrapping_offset((x + index) as isize * step));
            for row in starts(count) {
                prefetch(runs[0].wrapping_add(SIDE * row).cast::<u8>().wrapping_add(AHEAD));
                let lines = lines[row..].first_chunk().expect("a block ends within the rows");
                visit(runs.map(|run| run.wrapping_add(row)), lines.map(|line| line.wrapping_add(x)));
            }
        }
        count
    }

    /// Undoes `scale` on `results`, whose error is within `bound`, and stores them.
    ///
    /// After [`Scale::Down`] it replaces only the elements that are not finite. Scaling down costs tiny values digits,
    /// and the result must not depend on which task overflowed.
    ///
    /// # Safety
    /// As for [`store`](Self::store). With `Scale::Down`, the task's first run has written the elements.
    #[inline]
    pub(crate) unsafe fn finish(
        &self,
        results: &mut [T],
        [row, x]: [usize; 2],
        scale: Scale,
        bound: f64,
        stream: bool,
    ) {
        scale.undo(results, bound);
        if scale == Scale::Down && self.format.is_float {
            let mut earlier = results.to_vec();
            // SAFETY: the elements were written, and nothing else touches them.
            unsafe { self.load(row, x, &mut earlier) };
            for (result, earlier) in results.iter_mut().zip(earlier) {
                *result = if earlier.into().is_finite() { earlier } else { *result };
            }
        }
        // SAFETY: the contract is this function's own.
        unsafe { self.store(results, row, x, stream && scale != Scale::Down) };
    }
}
