//! Where the elements of a cropped, stepped or transposed array lie.

use std::ops::Range;

use super::error::{Error, Result};

/// A shorter run is copied sooner by a loop than by a call.
const LONG_RUN: usize = 16;

/// Some axes of an array, counted through in C order as if they were one. Distances are in elements.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Strides {
    /// The length and stride of each axis but the last, from the fastest to the slowest.
    outer: Vec<(usize, isize)>,
    run: usize,
    step: isize,
}

impl Strides {
    /// `axes` are lengths and strides, the slowest first. Axes that continue each other are merged.
    pub(crate) fn new(axes: impl DoubleEndedIterator<Item = (usize, isize)>) -> Self {
        let mut merged: Vec<(usize, isize)> = Vec::new();
        for (len, stride) in axes.rev().filter(|&(len, _)| len != 1) {
            match merged.last_mut() {
                Some((run, step)) if step.checked_mul(*run as isize) == Some(stride) => *run *= len,
                _ => merged.push((len, stride)),
            }
        }
        let (run, step) = if merged.is_empty() { (1, 1) } else { merged.remove(0) };
        Self { outer: merged, run, step }
    }

    pub(crate) fn of(shape: &[usize], strides: &[isize]) -> Self {
        Self::new(shape.iter().copied().zip(strides.iter().copied()))
    }

    pub(crate) fn len(&self) -> usize {
        self.outer.iter().fold(self.run, |len, axis| len * axis.0)
    }

    /// The distance from each element to the next, if it is the same for all.
    pub(crate) fn step(&self) -> Option<isize> {
        self.outer.is_empty().then_some(self.step)
    }

    pub(crate) fn is_contiguous(&self) -> bool {
        self.step() == Some(1)
    }

    /// How far element `index` lies from the first.
    #[inline]
    pub(crate) fn offset(&self, index: usize) -> isize {
        if self.outer.is_empty() {
            return index as isize * self.step;
        }
        let start = (index / self.run, (index % self.run) as isize * self.step);
        self.outer
            .iter()
            .fold(start, |(rest, sum), &(len, stride)| (rest / len, sum + (rest % len) as isize * stride))
            .1
    }

    /// How far the first element lies above the lowest.
    pub(crate) fn origin(&self) -> usize {
        self.reach(|stride| stride < 0)
    }

    /// The number of values from the lowest element to the highest, both included. There must be an element.
    pub(crate) fn span(&self) -> usize {
        self.reach(|_| true) + 1
    }

    fn reach(&self, counts: impl Fn(isize) -> bool) -> usize {
        let axes = self.outer.iter().copied().chain([(self.run, self.step)]).filter(|axis| counts(axis.1));
        axes.map(|(len, stride)| len.saturating_sub(1) * stride.unsigned_abs()).sum()
    }

    /// Calls `visit` with the offset of each run of evenly spaced elements from `start` on, and with its place among
    /// the `count` elements.
    #[inline(always)]
    fn for_each_run(&self, start: usize, count: usize, mut visit: impl FnMut(isize, Range<usize>)) {
        let Some(&(runs, stride)) = self.outer.first() else {
            return if count > 0 {
                visit(self.offset(start), 0..count)
            };
        };
        let mut done = 0;
        while done < count {
            // Runs may be as short as a pixel, so divide only once for all runs along the next axis.
            let (first, mut skipped) = ((start + done) / self.run, (start + done) % self.run);
            let mut offset = self.offset(first * self.run);
            for _ in first % runs..runs {
                let end = count.min(done + self.run - skipped);
                visit(offset + skipped as isize * self.step, done..end);
                (done, skipped, offset) = (end, 0, offset.wrapping_add(stride));
                if done == count {
                    break;
                }
            }
        }
    }

    /// Fills `values` with the elements from `start` on.
    ///
    /// # Safety
    /// There are that many, and each is readable at its offset from `first`.
    pub(crate) unsafe fn gather<E: Copy>(&self, first: *const E, start: usize, values: &mut [E]) {
        let step = self.step;
        self.for_each_run(start, values.len(), |offset, places| {
            let run = &mut values[places];
            // SAFETY: these are the elements that were asked for.
            unsafe { copy([(first.offset(offset).cast_mut(), step), (run.as_mut_ptr(), 1)], run.len()) };
        });
    }

    /// Writes `values` to the elements from `start` on.
    ///
    /// # Safety
    /// There are that many, and each is writable at its offset from `first`.
    pub(crate) unsafe fn scatter<E: Copy>(&self, first: *mut E, start: usize, values: &[E]) {
        let step = self.step;
        self.for_each_run(start, values.len(), |offset, places| {
            let run = &values[places];
            // SAFETY: these are the elements that were asked for, and `run` is only read.
            unsafe { copy([(run.as_ptr().cast_mut(), 1), (first.offset(offset), step)], run.len()) };
        });
    }
}

/// Copies `count` elements between two places, each with its step.
///
/// # Safety
/// The first are readable, the second are writable, and they do not overlap.
#[inline(always)]
unsafe fn copy<E: Copy>([(from, from_step), (to, to_step)]: [(*mut E, isize); 2], count: usize) {
    // SAFETY: the contract is this function's own.
    unsafe {
        let stepped = |from_step: isize, to_step: isize| {
            (0..count as isize)
                .for_each(|index| to.offset(index * to_step).write(from.offset(index * from_step).read()));
        };
        match (from_step, to_step) {
            _ if count < LONG_RUN => stepped(from_step, to_step),
            (1, 1) => to.copy_from_nonoverlapping(from, count),
            // Given a small constant step, the compiler loads whole vectors and shuffles them.
            (-1, 1) => stepped(-1, 1),
            (2, 1) => stepped(2, 1),
            (3, 1) => stepped(3, 1),
            (4, 1) => stepped(4, 1),
            _ => stepped(from_step, to_step),
        }
    }
}

/// The strides of a C-order array of `shape`.
pub(crate) fn c_order(shape: &[usize]) -> Vec<isize> {
    (1..=shape.len()).map(|next| shape[next..].iter().product::<usize>() as isize).collect()
}

/// The number of values from an array's lowest element to its highest. `name` says which array it is.
pub(crate) fn checked_span(name: &str, shape: &[usize], strides: &[isize]) -> Result<usize> {
    if strides.len() != shape.len() {
        let (strides, axes) = (strides.len(), shape.len());
        return Err(Error::input(format!("the {name} has {strides} strides, and the shape has {axes} axes")));
    }
    if shape.contains(&0) {
        return Ok(0);
    }
    let reach =
        |span: usize, (len, stride): (&usize, &isize)| (len - 1).checked_mul(stride.unsigned_abs())?.checked_add(span);
    let span =
        shape.iter().zip(strides).try_fold(1, reach).filter(|&span| span <= isize::MAX as usize / size_of::<f64>());
    span.ok_or_else(|| Error::input(format!("the {name}'s strides {strides:?} reach farther than memory can address")))
}

/// Refuses a slice of `len` values that is too short for an array with this `span`.
pub(crate) fn check_span(name: &str, len: usize, span: usize) -> Result<()> {
    if len < span {
        return Err(Error::input(format!("the {name} has {len} values, and its strides reach across {span}")));
    }
    Ok(())
}

/// Whether each axis steps over all of the faster ones, so that no two elements share a place.
pub(crate) fn are_distinct(shape: &[usize], strides: &[isize]) -> bool {
    let mut axes: Vec<_> = strides.iter().map(|stride| stride.unsigned_abs()).zip(shape.iter().copied()).collect();
    axes.retain(|&(_, len)| len > 1);
    axes.sort_unstable();
    let steps_over =
        |reach: usize, &(stride, len): &(usize, usize)| (stride > reach).then(|| reach + (len - 1) * stride);
    shape.contains(&0) || axes.iter().try_fold(0, steps_over).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_stretch_of_a_view_is_gathered_and_scattered_in_c_order() {
        let (shape, strides) = ([2, 3, 1, 4, 3], [100, -30, 7, 4, 1]);
        let places: Vec<usize> =
            (0..72).map(|at| at / 36 * 100 + (2 - at / 12 % 3) * 30 + at / 3 % 4 * 4 + at % 3).collect();
        let (view, memory) =
            (Strides::of(&shape, &strides), (0..checked_span("view", &shape, &strides).unwrap()).collect::<Vec<_>>());
        assert_eq!((view.len(), view.origin(), view.span(), memory.len()), (72, 60, 175, 175));
        for (start, end) in (0..=72).flat_map(|end| (0..=end).map(move |start| (start, end))) {
            let (mut values, mut written) = (vec![0; end - start], vec![0; memory.len()]);
            // SAFETY: both vectors span the view.
            unsafe {
                view.gather(memory.as_ptr().add(60), start, &mut values);
                view.scatter(written.as_mut_ptr().add(60), start, &values);
            }
            assert_eq!(values, places[start..end]);
            assert!(written.iter().enumerate().all(|(at, &value)| value == if values.contains(&at) { at } else { 0 }));
        }
    }

    #[test]
    fn axes_that_continue_each_other_are_one() {
        assert!(Strides::of(&[4, 1, 5, 6], &[30, 99, 6, 1]).is_contiguous());
        assert_eq!(Strides::of(&[4, 5], &[-10, -2]).step(), Some(-2));
        assert_eq!(Strides::of(&[4, 5], &[6, 1]).step(), None);
    }

    #[test]
    fn elements_that_share_a_place_are_noticed() {
        let distinct = |strides: [isize; 2]| are_distinct(&[3, 4], &strides);
        assert_eq!(
            [[4, 1], [1, -3], [7, 2], [3, 1], [0, 1], [2, 2]].map(distinct),
            [true, true, true, false, false, false]
        );
    }
}
