//! Device memory.

use super::{Device, Stream, Transfer};
use crate::base::error::{Error, Result};

/// An allocation, which is freed when this is dropped.
#[derive(Debug)]
pub(crate) struct Memory {
    device: Device,
    address: u64,
    bytes: usize,
}

impl Memory {
    /// The memory is not initialised. It is aligned to at least 256 bytes.
    pub(crate) fn new(device: &Device, bytes: usize) -> Result<Self> {
        let refusal = |error| format!("could not allocate {} MiB on the GPU: {error}", bytes.div_ceil(1 << 20));
        let address = device.backend().allocate(device, bytes).map_err(|error| Error::failed(refusal(error)))?;
        Ok(Self { device: device.clone(), address, bytes })
    }

    pub(crate) fn span(&self) -> Span<'_> {
        Span { device: &self.device, address: self.address, bytes: self.bytes }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: `new` allocated this address, and no span outlives the `Memory`.
        // Freeing fails only if the context is lost, and then its memory is gone too.
        let _ = unsafe { self.device.backend().free(&self.device, self.address) };
    }
}

/// Borrowed bytes on a device. Operations on them are queued in order with launches.
#[derive(Clone, Copy)]
pub(crate) struct Span<'a> {
    pub(super) device: &'a Device,
    address: u64,
    bytes: usize,
}

impl<'a> Span<'a> {
    /// # Safety
    /// The `bytes` from `address` on are allocated on `device` for as long as the span is used.
    pub(crate) unsafe fn new(device: &'a Device, address: u64, bytes: usize) -> Self {
        Self { device, address, bytes }
    }

    pub(crate) fn address(self) -> u64 {
        self.address
    }

    pub(crate) fn len(self) -> usize {
        self.bytes
    }

    pub(crate) fn part(self, start: usize, bytes: usize) -> Self {
        assert!(start <= self.bytes && bytes <= self.bytes - start);
        Self { address: self.address + start as u64, bytes, ..self }
    }

    pub(crate) fn upload(self, from: &[u8]) -> Result<()> {
        self.transfer(from.len(), Transfer::Upload(from))
    }

    pub(crate) fn download(self, to: &mut [u8]) -> Result<()> {
        self.transfer(to.len(), Transfer::Download(to))
    }

    pub(crate) fn fill(self, byte: u8) -> Result<()> {
        self.fill_on(Stream::DEFAULT, byte)
    }

    pub(crate) fn fill_on(self, stream: Stream, byte: u8) -> Result<()> {
        self.transfer(self.bytes, Transfer::Fill(byte, stream))
    }

    #[cfg(feature = "tuner")]
    pub(crate) fn copy_from(self, from: Span) -> Result<()> {
        assert!(self.device.is(from.device) && self.address.abs_diff(from.address) >= self.bytes as u64);
        self.transfer(from.bytes, Transfer::CopyFrom(from))
    }

    fn transfer(self, other_bytes: usize, transfer: Transfer) -> Result<()> {
        assert_eq!(self.bytes, other_bytes);
        // SAFETY: the assertion has checked that both sides have the same length, and `copy_from` that they
        // are apart on one device.
        if self.bytes == 0 { Ok(()) } else { unsafe { self.device.backend().transfer(self, transfer) } }
    }
}
