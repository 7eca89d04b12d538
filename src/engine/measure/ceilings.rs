//! The best that this machine's arithmetic and memory can do, measured on all usable CPUs.

use std::hint::black_box;
#[cfg(feature = "cli")]
use std::sync::Mutex;
use std::time::Instant;

#[cfg(feature = "cli")]
use super::Floor;
#[cfg(feature = "cli")]
use crate::base::error::Result;
use crate::runtime::machine::{Allowance, Isa};
use crate::runtime::parallel::{Pinning, Schedule, Scheduler};
#[cfg(feature = "cli")]
use crate::runtime::simd::{Buffer, finish_streaming};
use crate::runtime::simd::{LINE, Real, Simd, WithSimd, unrolled};

/// Unoptimised code needs far less work to fill the time.
const SLOWNESS: usize = if cfg!(debug_assertions) { 512 } else { 1 };
/// A few milliseconds' worth.
const ROUNDS: usize = (1 << 20) / SLOWNESS;
/// Small volumes are copied repeatedly, up to about this many bytes.
#[cfg(feature = "cli")]
const COPIED_BYTES: usize = (64 << 20) / SLOWNESS;

/// Runs `work` once on every usable CPU. Returns the number of threads, and the milliseconds until all were done.
fn on_all_cpus(work: impl Fn() + Sync) -> (usize, f64) {
    let allowance = Allowance::current(None);
    let threads = allowance.threads();
    let scheduler = Scheduler::new(threads, Schedule::Static, Pinning::None, &allowance);
    scheduler.run_shared(threads, &|_| {});
    let start = Instant::now();
    scheduler.run_shared(threads, &|_| work());
    (threads, start.elapsed().as_secs_f64() * 1e3)
}

/// Operations on single values per millisecond, when half are additions and half fused multiply-adds. Some CPUs
/// have separate units for the two.
pub(crate) fn operations_per_ms<T: Real>() -> f64 {
    arithmetic_per_ms::<T, true>()
}

/// Fused multiply-adds on single values per millisecond.
#[cfg(feature = "cli")]
pub(crate) fn multiply_adds_per_ms<T: Real>() -> f64 {
    arithmetic_per_ms::<T, false>()
}

/// The floor of a kernel of `f32` that counts a multiply-add as two operations, and reads as much as it writes.
#[cfg(feature = "cli")]
pub(crate) fn floor(operations: f64, bytes: f64) -> Result<Floor> {
    let per_ms = (1.5 * operations_per_ms::<f32>()).max(2.0 * multiply_adds_per_ms::<f32>());
    let copied = (bytes as usize / 2).clamp(1, 4 * COPIED_BYTES);
    let (mut from, mut to) = (Buffer::new::<u8>(copied)?, Buffer::new::<u8>(copied)?);
    let copy_ms = copy_ms(&from.values()[..copied], &mut to.values()[..copied]);
    Ok(Floor { arithmetic_ms: operations / per_ms, memory_ms: copy_ms * bytes / (2 * copied) as f64 })
}

fn arithmetic_per_ms<T: Real, const ADDS: bool>() -> f64 {
    struct Arithmetic<const ADDS: bool>;
    impl<T: Real, const ADDS: bool> WithSimd<T> for Arithmetic<ADDS> {
        type Output = ();

        fn with<S: Simd<T>>(self) {
            S::enter(
                #[inline(always)]
                |simd| {
                    let [zero, one] = black_box([0.0, 1.0].map(|value| simd.splat(T::from_f64(value))));
                    // Enough independent chains of each kind to hide their latency.
                    let (mut products, mut sums) = (black_box([one; 8]), black_box([one; 6]));
                    for _ in 0..ROUNDS {
                        unrolled!(step < 12 => {
                            unrolled!(half < 2 => {
                                let (product, sum) = ((2 * step + half) % 8, (2 * step + half) % 6);
                                products[product] = simd.mul_add(zero, one, products[product]);
                                sums[sum] = if ADDS { simd.add(sums[sum], zero) } else { simd.mul_add(zero, one, sums[sum]) };
                            });
                        });
                    }
                    black_box((products, sums));
                },
            );
        }
    }
    let isa = Isa::widest();
    let (threads, ms) = on_all_cpus(|| T::dispatch(isa, Arithmetic::<ADDS>));
    (threads * ROUNDS * 48 * isa.vector_bytes() / size_of::<T>()) as f64 / ms
}

/// Bytes per millisecond that are loaded from, and at once stored to, the first-level caches.
pub(crate) fn first_level_bytes_per_ms() -> f64 {
    const VALUES: usize = 1024;
    const PASSES: usize = (1 << 13) / SLOWNESS;
    struct Traffic;
    impl WithSimd<f32> for Traffic {
        type Output = ();

        fn with<S: Simd<f32>>(self) {
            let mut lines = [Line([0; LINE]); 3 * VALUES * size_of::<f32>() / LINE];
            S::enter(
                #[inline(always)]
                |simd| {
                    for _ in 0..PASSES {
                        let (out, inputs) = bytemuck::cast_slice_mut::<_, S::Vector>(&mut black_box(&mut lines)[..])
                            .split_at_mut(VALUES / S::LANES);
                        let (a, b) = inputs.split_at(VALUES / S::LANES);
                        for at in 0..VALUES / S::LANES {
                            out[at] = simd.add(a[at], b[at]);
                        }
                    }
                },
            );
        }
    }
    let (threads, ms) = on_all_cpus(|| f32::dispatch(Isa::widest(), Traffic));
    (threads * PASSES * 3 * VALUES * size_of::<f32>()) as f64 / ms
}

/// The time to copy `from` to `to`, with streaming stores or without, whichever is faster.
#[cfg(feature = "cli")]
pub(crate) fn copy_ms(from: &[u8], to: &mut [u8]) -> f64 {
    struct Streamed<'a>(&'a [u8], &'a mut [u8]);
    impl WithSimd<f32> for Streamed<'_> {
        type Output = ();

        fn with<S: Simd<f32>>(self) {
            let (head, vectors, tail) = bytemuck::pod_align_to_mut::<u8, Line>(self.1);
            let (before, rest) = self.0.split_at(head.len());
            let (middle, after) = rest.split_at(size_of_val(vectors));
            head.copy_from_slice(before);
            tail.copy_from_slice(after);
            S::enter(
                #[inline(always)]
                |simd| {
                    let (from, to) = (middle.as_ptr().cast::<f32>(), vectors.as_mut_ptr().cast::<f32>());
                    for at in (0..middle.len() / size_of::<f32>()).step_by(S::LANES) {
                        // SAFETY: both slices hold the same whole number of lines, and the destination is aligned.
                        unsafe { simd.stream(to.add(at), simd.load(from.add(at))) };
                    }
                },
            );
            finish_streaming();
        }
    }
    let repeats = (COPIED_BYTES / from.len().max(1)).clamp(1, 1 << 16);
    let mut timed = |copy: fn(&[u8], &mut [u8])| {
        let share = from.len().div_ceil(Allowance::current(None).threads()).next_multiple_of(LINE).max(LINE);
        let parts = Mutex::new(from.chunks(share).zip(to.chunks_mut(share)));
        let work = || {
            let part = parts.lock().ok().and_then(|mut parts| parts.next());
            if let Some((from, to)) = part {
                (0..repeats).for_each(|_| copy(from, black_box(&mut *to)));
            }
        };
        on_all_cpus(work).1 / repeats as f64
    };
    timed(|from, to| to.copy_from_slice(from)).min(timed(|from, to| f32::dispatch(Isa::widest(), Streamed(from, to))))
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; LINE]);

// SAFETY: plain bytes, with no padding.
unsafe impl bytemuck::Zeroable for Line {}
// SAFETY: it has no padding, and any bytes are a valid value.
unsafe impl bytemuck::Pod for Line {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_timed_copy_really_copies() {
        let from: Vec<u8> = (0..COPIED_BYTES / 2 + 77).map(|index| (index % 251) as u8).collect();
        let mut to = vec![0; from.len() + 3];
        assert!(copy_ms(&from, &mut to[3..]) > 0.0 && to[3..] == from);
    }
}
