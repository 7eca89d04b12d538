//! Extending lines past the edges of the volume, for the x pass.

use crate::kernels::volume::Mode;

/// Margins are written this many values at a time, so they need room up to a multiple of it.
pub(super) const CHUNK: usize = 4;

/// How lines of `len` values are extended, by up to a whole line at each end.
pub(super) struct Margins<T> {
    pub before: usize,
    pub after: usize,
    pub len: usize,
    /// The values in a pixel. A line that has a margin ends with a whole pixel on that side.
    pub channels: usize,
    pub mode: Mode,
    pub cval: T,
}

impl<T: Copy> Margins<T> {
    /// # Safety
    /// Each line is readable and writable with both margins, rounded up to pixels, and a chunk more at each end.
    pub(super) unsafe fn fill(&self, lines: &[*mut T]) {
        if self.channels > 1 {
            // SAFETY: the contract is the same.
            return unsafe { self.fill_pixels(lines) };
        }
        let (len, chunk) = (self.len as isize, CHUNK as isize);
        let before = (0..self.before as isize).step_by(CHUNK).map(|distance| -distance - chunk);
        let after = (0..self.after as isize).step_by(CHUNK).map(|distance| len + distance);
        let skipped = isize::from(self.mode == Mode::Mirror);
        for place in before.chain(after) {
            // The edge, and the direction in which the line lies from it.
            let (edge, inwards) = if place < 0 { (0, 1) } else { (len, -1) };
            // SAFETY: a chunk's source is no farther inside the line than the chunk is outside.
            unsafe {
                let read = |line: *mut T, at: isize| line.offset(at).cast::<[T; CHUNK]>().read();
                match self.mode {
                    Mode::Reflect | Mode::Mirror => write_each(lines, place, |line| {
                        let [a, b, c, d] = read(line, 2 * edge - place - chunk + inwards * skipped);
                        [d, c, b, a]
                    }),
                    Mode::Wrap => write_each(lines, place, |line| read(line, place + inwards * len)),
                    Mode::Nearest => write_each(lines, place, |line| [*line.offset(edge.min(len - 1)); CHUNK]),
                    Mode::Constant => write_each(lines, place, |_| [self.cval; CHUNK]),
                }
            }
        }
    }

    /// Works outwards, so that what a chunk writes past its pixel is overwritten by the next.
    ///
    /// # Safety
    /// As for [`Self::fill`].
    unsafe fn fill_pixels(&self, lines: &[*mut T]) {
        let (len, channels, chunk) = (self.len as isize, self.channels as isize, CHUNK as isize);
        // Each side has the start of its first chunk, its direction, and its width.
        for (start, outwards, width) in [(-chunk, -1, self.before), (len, 1, self.after)] {
            for pixel in 0..width.div_ceil(self.channels) as isize {
                let inwards = match self.mode {
                    Mode::Reflect => (2 * pixel + 1) * channels,
                    Mode::Mirror => (2 * pixel + 2) * channels,
                    Mode::Nearest | Mode::Constant => (pixel + 1) * channels,
                    Mode::Wrap => len,
                };
                for done in (0..channels).step_by(CHUNK) {
                    let place = start + outwards * (pixel * channels + done);
                    // SAFETY: both chunks start within a pixel of the line or of a margin.
                    unsafe {
                        write_each(lines, place, |line| match self.mode {
                            Mode::Constant => [self.cval; CHUNK],
                            _ => line.offset(place - outwards * inwards).cast::<[T; CHUNK]>().read(),
                        });
                    }
                }
            }
        }
    }
}

/// # Safety
/// Each line is writable for `CHUNK` values from offset `place`.
#[inline(always)]
unsafe fn write_each<T>(lines: &[*mut T], place: isize, values: impl Fn(*mut T) -> [T; CHUNK]) {
    for &line in lines {
        // SAFETY: each line is writable for a chunk at `place`, and an array needs no more alignment than its values.
        unsafe { line.offset(place).cast::<[T; CHUNK]>().write(values(line)) };
    }
}
