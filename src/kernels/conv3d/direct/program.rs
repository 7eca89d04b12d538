//! The weights that are not zero, in the order in which they are summed.
//!
//! The order is by z, then x, then y. So neighbours along y form runs, whose inputs serve several output rows.
//!
//! A long sum would lose accuracy, so it is cut into segments. Each is summed apart, and the segments are added
//! pairwise: the sums that wait for a partner form a stack of levels.

use crate::kernels::conv3d::stencil::Stencil;
use crate::kernels::volume::narrow;
use crate::runtime::simd::Real;

/// The most weights in a segment. With the levels above it, that makes fewer than 150 roundings.
const SEGMENT: usize = 128;

pub(super) struct Program<T> {
    pub weights: Vec<T>,
    /// The length of the runs, and how many of that length follow each other.
    pub runs: Vec<(u8, u8)>,
    /// The z, y and x of each run's first weight.
    starts: Vec<[u32; 3]>,
    /// There is at least one.
    pub segments: Vec<Segment>,
    pub levels: usize,
}

pub(super) struct Segment {
    /// The index after its last item of `runs`.
    pub end: usize,
    /// The sums at these levels are added to its own, from the top down. The result is stored at the lowest.
    pub levels: std::ops::Range<usize>,
}

impl<T: Real> Program<T> {
    /// No run is longer than `unroll`, which changes no sum.
    pub(super) fn new(stencil: &Stencil, unroll: usize) -> Self {
        let [depth, height, width] = stencil.geometry.taps.map(|len| len as u32);
        let places = (0..depth).flat_map(|z| (0..width).flat_map(move |x| (0..height).map(move |y| [z, y, x])));
        let weight = |place: [u32; 3]| stencil.weight(place.map(|at| at as usize));
        let places: Vec<_> = places.filter(|&place| weight(place) != 0.0).collect();
        let weights = places.iter().map(|&place| narrow(weight(place))).collect();
        let mut program = Self { weights, runs: Vec::new(), starts: Vec::new(), segments: Vec::new(), levels: 1 };

        let count = places.len().div_ceil(SEGMENT).max(1);
        for number in 0..count {
            let start = |number: usize| (number as u64 * places.len() as u64 / count as u64) as usize;
            let first = program.runs.len();
            for column in places[start(number)..start(number + 1)].chunk_by(|a, b| [a[0], a[1] + 1, a[2]] == *b) {
                for run in column.chunks(column.len().div_ceil(column.len().div_ceil(unroll))) {
                    match program.runs[first..].last_mut() {
                        Some((len, count)) if usize::from(*len) == run.len() => *count += 1,
                        _ => program.runs.push((run.len() as u8, 1)),
                    }
                    program.starts.push(run[0]);
                }
            }
            // The stack holds one sum for each bit that is set in the number of finished segments.
            let top = number.count_ones() as usize;
            let lowest = if number + 1 == count { 0 } else { top - number.trailing_ones() as usize };
            program.segments.push(Segment { end: program.runs.len(), levels: lowest..top });
            program.levels = program.levels.max(lowest + 1);
        }
        program
    }

    /// Where the input of each run starts, given where each plane of the weights finds its input.
    pub(super) fn offsets(&self, plane: impl Fn(usize) -> usize, pitch: usize, offsets: &mut Vec<usize>) {
        offsets.clear();
        for starts in self.starts.chunk_by(|a, b| a[0] == b[0]) {
            let plane = plane(starts[0][0] as usize);
            offsets.extend(starts.iter().map(|&[_, y, x]| plane + y as usize * pitch + x as usize));
        }
    }
}
