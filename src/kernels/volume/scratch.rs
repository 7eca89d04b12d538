//! A thread's scratch memory.

use std::cell::Cell;

use crate::base::error::Result;
use crate::runtime::simd::{Buffer, LINE, Real};

/// Calls `work` with at least `len` values. If it returns true, the memory is kept for the thread's next task.
///
/// Lanes past the end of a row compute on whatever an earlier task left. Huge values there would look like an overflow
/// and cost a second sweep. The bits of the other float type could too, so each type has its own buffer.
pub(crate) fn with_scratch<T: Real>(len: usize, work: impl FnOnce(&mut [T]) -> bool) -> Result<()> {
    thread_local!(static SCRATCH: [Cell<Option<Buffer>>; 2] = const { [Cell::new(None), Cell::new(None)] });
    let place = usize::from(size_of::<T>() == size_of::<f64>());
    let mut kept = SCRATCH.try_with(|kept| kept[place].take()).ok().flatten();
    kept.take_if(|scratch| scratch.values::<T>().len() < len);
    let mut scratch = kept.map_or_else(|| Buffer::new::<T>(len), Ok)?;
    if work(scratch.values()) {
        let _ = SCRATCH.try_with(|kept| kept[place].set(Some(scratch)));
    }
    Ok(())
}

/// The distance between rows of this many `values`. It is an odd number of cache lines, so that rows that are used
/// together fall into different cache sets.
pub(crate) fn pitch_for<T>(values: usize) -> usize {
    let per_line = LINE / size_of::<T>();
    (values.div_ceil(per_line) | 1) * per_line
}
