//! A harness's array: ordinary memory for timing, or memory between guard pages for `verify`.

use std::marker::PhantomData;

use bytemuck::Pod;

use super::Failure;
use super::guarded::{Guarded, Side};
use crate::base::error::Result;
use crate::runtime::simd::Buffer;

pub(crate) struct Storage<T> {
    memory: Memory,
    len: usize,
    element: PhantomData<T>,
}

enum Memory {
    Plain(Buffer),
    Guarded(Guarded),
}

impl<T: Pod> Storage<T> {
    /// With a `guard`, that side of the array touches a guard page. `name` is for failures.
    pub(crate) fn new(name: &str, len: usize, guard: Option<Side>) -> Result<Self> {
        Self::of_elements(name, len, size_of::<T>(), guard)
    }

    /// Like `new`, for `len` elements of `size` bytes, each of which is a whole number of `T`.
    pub(crate) fn of_elements(name: &str, len: usize, size: usize, guard: Option<Side>) -> Result<Self> {
        let bytes = len.saturating_mul(size);
        let memory = match guard {
            None => Memory::Plain(Buffer::new::<u8>(bytes)?),
            Some(side) => Memory::Guarded(Guarded::new(name, bytes, size, side)?),
        };
        Ok(Self { memory, len: bytes / size_of::<T>(), element: PhantomData })
    }

    #[inline]
    pub(crate) fn values(&mut self) -> &mut [T] {
        match &mut self.memory {
            Memory::Plain(buffer) => &mut buffer.values()[..self.len],
            Memory::Guarded(guarded) => bytemuck::cast_slice_mut(guarded.bytes()),
        }
    }

    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(self.values())
    }

    /// Fails if a run wrote beside a guarded array.
    pub(crate) fn check_margins(&mut self) -> Result<(), Failure> {
        match &mut self.memory {
            Memory::Plain(_) => Ok(()),
            Memory::Guarded(guarded) => guarded.check_margins(),
        }
    }
}
