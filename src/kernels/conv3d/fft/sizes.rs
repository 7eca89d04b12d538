//! Choosing the size of the transforms.

use crate::kernels::conv3d::problem::Problem;
use crate::kernels::conv3d::stencil::Geometry;

/// The parameter `tile` counts in units of this many points.
const TILE_UNIT: usize = 1024;
pub(in super::super) const MAX_TILE: usize = 1 << 16;
/// What the heuristic chooses among. A tile of `f32` takes 4 bytes a point, and so does the weights' spectrum.
const USUAL_TILES: [usize; 6] = [16, 64, 256, 1024, 2048, 4096];
/// Measured with AVX2 on `f32`, for the forward and the inverse transform together.
const CYCLES_PER_POINT: f64 = 16.0;

pub(super) struct Choice {
    pub sizes: [usize; 3],
    tiles: usize,
    /// The estimated time of a tile, in units of one point of a tile that fits in the caches.
    cost: f64,
}

/// The sizes with the least work whose product is at most `tile` units, unless the weights need more.
pub(super) fn of_tile(geometry: &Geometry, tile: usize) -> Choice {
    let candidates = [0, 1, 2].map(|axis| candidates(geometry.shape[axis].max(1), geometry.taps[axis], axis == 2));
    let smallest = candidates.each_ref().map(|sizes| sizes[0]);
    let limit = (tile * TILE_UNIT).max(smallest.iter().map(|&(size, _)| size).product());
    let choice = |axes: [(usize, usize); 3]| {
        let (sizes, tiles) = (axes.map(|(size, _)| size), axes.iter().map(|(_, tiles)| tiles).product());
        let points = sizes.iter().product::<usize>() as f64;
        // Short transforms cost more in calls, and large tiles in cache misses.
        let calls: f64 = sizes.iter().filter(|&&size| size > 1).map(|&size| 8.0 / size as f64).sum();
        Choice { sizes, tiles, cost: points * (1.0 + calls + 0.1 * (points / 262_144.0).log2().max(0.0)) }
    };
    let mut best = choice(smallest);
    for &z in &candidates[0] {
        for &y in candidates[1].iter().take_while(|y| z.0.saturating_mul(y.0) <= limit) {
            for &x in candidates[2].iter().take_while(|x| (z.0 * y.0).saturating_mul(x.0) <= limit) {
                let other = choice([z, y, x]);
                if other.time(1) < best.time(1) {
                    best = other;
                }
            }
        }
    }
    best
}

impl Choice {
    fn time(&self, threads: usize) -> f64 {
        self.tiles.div_ceil(threads) as f64 * self.cost
    }
}

/// For each number of tiles along an axis, the smallest quick size that needs no more: rising, each with that number.
fn candidates(len: usize, taps: usize, is_real: bool) -> Vec<(usize, usize)> {
    if taps == 1 && !is_real {
        return vec![(1, len)];
    }
    // rustfft is quickest on a power of two times a few small factors.
    let sizes = [8, 9, 10, 12, 15].into_iter().flat_map(|odd| (1..40).map(move |power| (odd as u64) << power));
    let least = taps - 1 + len.min(taps.div_ceil(2));
    let mut sizes: Vec<usize> = sizes.chain([2, 4, 8, 12]).filter_map(|size| size.try_into().ok()).collect();
    sizes.retain(|&size| size >= least);
    sizes.sort_unstable();
    let mut candidates: Vec<_> = sizes.into_iter().map(|size| (size, len.div_ceil(size + 1 - taps))).collect();
    candidates.dedup_by_key(|(_, tiles)| *tiles);
    candidates
}

/// The value of `tile` with which this many `threads` should finish first.
pub(in super::super) fn usual_tile(problem: &Problem, threads: usize) -> usize {
    let geometry = Geometry::of(problem);
    let times = USUAL_TILES.map(|tile| (tile, of_tile(&geometry, tile).time(threads)));
    times.into_iter().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(USUAL_TILES[0], |(tile, _)| tile)
}

pub(in super::super) fn cycles_per_voxel(problem: &Problem) -> f64 {
    let time = of_tile(&Geometry::of(problem), USUAL_TILES[USUAL_TILES.len() - 1]).time(1);
    CYCLES_PER_POINT * (if problem.double { 1.5 } else { 1.0 }) * time / problem.voxels().max(1) as f64
}
