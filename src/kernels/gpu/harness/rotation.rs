//! Copies of a kernel's arrays that calls use in turn, so that a call does not find its inputs in the L2 cache.

use super::{Array, MARGIN};
use crate::base::error::Result;
use crate::engine::measure::Failure;
use crate::engine::measure::strict::NAN_POISON;
use crate::runtime::device::{Device, Memory, Span};

/// Between two uses of a copy, the calls touch this many times the size of the L2 cache.
const CACHES: usize = 3;

pub(super) struct Rotation {
    memory: Memory,
    /// The scratch arrays, of which there is only one copy. A call may touch little of them, so copies would not
    /// reliably flush the cache, and could take any amount of memory.
    scratch: Memory,
    places: Vec<Place>,
    /// The bytes of one copy of the other arrays, margins included.
    stride: usize,
    copies: usize,
    turn: usize,
}

struct Place {
    name: String,
    is_scratch: bool,
    start: usize,
    bytes: usize,
    /// The initial values of an array that calls both read and write.
    pristine: Option<Memory>,
}

impl Place {
    /// Where each margin starts, and the bytes that it holds. They are a NaN of every type, and differ between
    /// neighbouring arrays, so that copying one array's margin to another's is noticed too.
    fn margins(&self, number: usize) -> [(usize, Vec<u8>); 2] {
        let pattern = [NAN_POISON - 1 - (number % 15) as u8, NAN_POISON];
        let (end, after) = (self.start + self.bytes, self.bytes.next_multiple_of(MARGIN) - self.bytes + MARGIN);
        [(self.start - MARGIN, MARGIN), (end, after)]
            .map(|(start, len)| (start, (start..start + len).map(|at| pattern[at % 2]).collect()))
    }
}

impl Rotation {
    /// Makes enough copies to flush a cache of `cache_bytes`. If that is 0, there is one copy.
    pub(super) fn new(device: &Device, arrays: &[Array], cache_bytes: usize) -> Result<Self> {
        let (mut places, mut stride, mut scratch_bytes, mut touched) = (Vec::new(), 0, 0, 0);
        for &Array { name, bytes, input, is_output } in arrays {
            let keep = |values| Memory::new(device, bytes).and_then(|kept| kept.span().upload(values).map(|()| kept));
            let pristine = input.filter(|_| is_output).map(keep).transpose()?;
            let is_scratch = input.is_none() && !is_output;
            let end = if is_scratch { &mut scratch_bytes } else { &mut stride };
            places.push(Place { name: name.into(), is_scratch, start: *end + MARGIN, bytes, pristine });
            *end += bytes.next_multiple_of(MARGIN) + 2 * MARGIN;
            touched += if is_scratch { 0 } else { bytes.next_multiple_of(MARGIN) };
        }
        let scratch = Memory::new(device, scratch_bytes)?;
        scratch.span().fill(NAN_POISON)?;
        let allocate = |copies: usize| Memory::new(device, copies * stride).map(|memory| (memory, copies));
        let (memory, copies) = match (CACHES * cache_bytes).div_ceil(touched.max(MARGIN)) {
            // With one copy, a call would find what the last one, or the restoring of an array, left in the cache.
            1 if 2 * stride <= device.gpu().memory_bytes / 2 => allocate(2).or_else(|_| allocate(1)),
            needed => allocate(needed.max(1)),
        }?;
        let rotation = Self { memory, scratch, places, stride, copies, turn: 0 };
        let all = rotation.memory.span();
        all.part(0, stride).fill(NAN_POISON)?;
        for (number, place) in rotation.places.iter().enumerate() {
            for (start, bytes) in place.margins(number) {
                rotation.around(place).part(start, bytes.len()).upload(&bytes)?;
            }
        }
        rotation.upload(arrays)?;
        // Double the number of copies in each step, because small arrays need a great many.
        let mut made = stride;
        while let more @ 1.. = made.min(all.len() - made) {
            all.part(made, more).copy_from(all.part(0, more))?;
            made += more;
        }
        device.finish().map(|()| rotation)
    }

    /// The arrays whose turn it is.
    pub(super) fn arrays(&self) -> Vec<Span<'_>> {
        self.places.iter().map(|place| self.around(place).part(place.start, place.bytes)).collect()
    }

    /// Uploads the inputs to the current copy.
    pub(super) fn upload(&self, arrays: &[Array]) -> Result<()> {
        arrays
            .iter()
            .zip(self.arrays())
            .try_for_each(|(array, span)| array.input.map_or(Ok(()), |input| span.upload(input)))
    }

    /// Moves on to the next copy. The last one is restored now, so that it leaves the cache before its next turn.
    pub(super) fn advance(&mut self) -> Result<()> {
        for (place, span) in self.places.iter().zip(self.arrays()) {
            place.pristine.iter().try_for_each(|pristine| span.copy_from(pristine.span()))?;
        }
        self.turn = (self.turn + 1) % self.copies;
        Ok(())
    }

    /// Fails if a margin was written. The GPU itself only faults on accesses that miss every allocation.
    pub(super) fn check_margins(&self) -> Result<(), Failure> {
        for (number, place @ Place { name, .. }) in self.places.iter().enumerate() {
            for (side, (start, before)) in ["before the start", "past the end"].into_iter().zip(place.margins(number)) {
                let mut margin = vec![0; before.len()];
                self.around(place).part(start, before.len()).download(&mut margin).map_err(Failure::crashed)?;
                if margin != before {
                    return Err(Failure::wrong(format!("it wrote {side} of {name}")));
                }
            }
        }
        Ok(())
    }

    /// Fails if the last call changed one of `arrays` that it should only read.
    pub(super) fn check_inputs(&self, arrays: &[Array]) -> Result<(), Failure> {
        for (array, span) in arrays.iter().zip(self.arrays()).filter(|(array, _)| !array.is_output) {
            let Some(before) = array.input else { continue };
            let mut now = vec![0; before.len()];
            span.download(&mut now).map_err(Failure::crashed)?;
            if now != before {
                return Err(Failure::wrong(format!("it changed {}", array.name)));
            }
        }
        Ok(())
    }

    /// The memory that `place` is a part of in this turn.
    fn around(&self, place: &Place) -> Span<'_> {
        if place.is_scratch {
            self.scratch.span()
        } else {
            self.memory.span().part(self.turn * self.stride, self.stride)
        }
    }
}
