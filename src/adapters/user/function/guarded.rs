//! Memory that ends at a page which cannot be touched, so that an overrun is a crash and not another's wrong answer.

use region::{Allocation, Protection};

use crate::error::{Error, Result};

/// Fills the rest of the array's pages. Read as a real number it is a NaN, which spoils whatever it goes into.
const CANARY: u8 = 0xff;

pub(super) struct Guarded {
    allocation: Allocation,
    page: usize,
    /// Where the array is among the pages that can be touched.
    range: std::ops::Range<usize>,
}

impl Guarded {
    /// The array ends at the guard page or, if `align` does not divide its size, just before it.
    pub(super) fn new(bytes: usize, align: usize) -> Result<Self> {
        let refusal = |error: region::Error| Error::failed(format!("could not allocate {bytes} bytes: {error}"));
        let page = region::page::size();
        let open = bytes.max(1).next_multiple_of(page);
        let mut allocation = region::alloc(open + 2 * page, Protection::NONE).map_err(refusal)?;
        // SAFETY: these are the middle pages of the allocation, which nothing else refers to.
        unsafe { region::protect(allocation.as_mut_ptr::<u8>().add(page), open, Protection::READ_WRITE) }
            .map_err(refusal)?;
        let start = open - bytes.next_multiple_of(align);
        let mut guarded = Self { allocation, page, range: start..start + bytes };
        guarded.pages().fill(CANARY);
        Ok(guarded)
    }

    pub(super) fn bytes(&mut self) -> &mut [u8] {
        let range = self.range.clone();
        &mut self.pages()[range]
    }

    /// On which side of the array something was written, if on any.
    pub(super) fn trespass(&mut self) -> Option<&'static str> {
        let (range, pages) = (self.range.clone(), self.pages());
        let sides = [(&pages[..range.start], "before the start"), (&pages[range.end..], "past the end")];
        sides.into_iter().find(|(bytes, _)| bytes.iter().any(|&byte| byte != CANARY)).map(|(_, side)| side)
    }

    fn pages(&mut self) -> &mut [u8] {
        let open = self.allocation.len() - 2 * self.page;
        // SAFETY: `new` made these pages accessible, and they are borrowed along with `self`.
        unsafe { std::slice::from_raw_parts_mut(self.allocation.as_mut_ptr::<u8>().add(self.page), open) }
    }
}
