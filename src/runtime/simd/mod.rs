//! Instruction-set dispatch and the few vector operations that kernels need.
//!
//! A kernel is written once over [`Simd`] with every function `#[inline(always)]`, and entered through
//! [`Simd::enter`], the only place that has target features. One missed inline gives the right answer 40 times
//! slower, so `tests/hot_loops.rs` reads the disassembly.

mod buffer;
mod lanes;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod native;
mod portable;
mod prefetcher;
mod status;

use std::fmt::Debug;

pub(crate) use buffer::Buffer;
pub(crate) use lanes::{Lanes, WithLanes, from_lanes, lane};
pub(crate) use prefetcher::Prefetcher;
#[cfg(feature = "cli")]
pub(crate) use status::keeping_float_mode;
pub(crate) use status::overflows;

use crate::runtime::machine::Isa;

/// The size of a cache line in bytes, as far as alignment and prefetching care.
pub(crate) const LINE: usize = 64;

/// Proof that the CPU has an instruction set, with its operations on vectors of `T`.
pub trait Simd<T>: Copy + 'static {
    type Vector: bytemuck::Pod;
    const LANES: usize = size_of::<Self::Vector>() / size_of::<T>();
    const REGISTERS: usize;
    /// Whether `mul_add` is one instruction.
    const FUSED: bool = true;

    /// Runs `work` with the instruction set enabled. `dispatch` hands out only sets that the CPU has.
    fn enter<R>(work: impl FnOnce(Self) -> R) -> R;

    fn splat(self, value: T) -> Self::Vector;
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a * b + c`, rounded once except in portable code.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;

    /// Makes the compiler finish computing `vector` here; it emits nothing. Left alone, the compiler may put off
    /// arithmetic until its inputs fill all registers, and spill them.
    #[inline(always)]
    fn pinned(self, vector: Self::Vector) -> Self::Vector {
        vector
    }

    /// # Safety
    /// `from` is readable for one vector.
    #[inline(always)]
    unsafe fn load(self, from: *const T) -> Self::Vector {
        // SAFETY: `from` is readable for one vector, and any bits are a valid vector.
        unsafe { from.cast::<Self::Vector>().read_unaligned() }
    }

    /// Loads the vector `offset` values from `at`. With AVX-512 every unaligned load touches two cache lines, so the
    /// result is shuffled together from loads at whole vectors from `at`, which other offsets can share.
    ///
    /// # Safety
    /// The vector at `offset` is readable, and so are the vectors just before and after it.
    #[inline(always)]
    unsafe fn load_near(self, at: *const T, offset: isize) -> Self::Vector {
        // SAFETY: the vector at `offset` is the middle of the range that must be readable.
        unsafe { self.load(at.offset(offset)) }
    }

    /// Loads the vector `distance` values before `at`. With AVX2 and `f32` it is faster to shuffle it together from
    /// loads at multiples of 16 bytes, which neighbouring distances share. `distance` should be a constant.
    ///
    /// # Safety
    /// As for `load_near`, with an offset of `-distance`.
    #[inline(always)]
    unsafe fn load_before(self, at: *const T, distance: usize) -> Self::Vector {
        // SAFETY: the contract is that of `load_near` for this offset.
        unsafe { self.load_near(at, -(distance as isize)) }
    }

    /// # Safety
    /// `to` is writable for one vector.
    #[inline(always)]
    unsafe fn store(self, to: *mut T, vector: Self::Vector) {
        // SAFETY: `to` is writable for one vector, and the write needs no alignment.
        unsafe { to.cast::<Self::Vector>().write_unaligned(vector) }
    }

    /// Stores past the caches where the instruction set can.
    ///
    /// # Safety
    /// `to` is writable for one vector and aligned to one, and `finish_streaming` comes before any other access.
    #[inline(always)]
    unsafe fn stream(self, to: *mut T, vector: Self::Vector) {
        // SAFETY: `to` is writable for one vector, which is all that `store` needs.
        unsafe { self.store(to, vector) }
    }
}

/// Something to do with whichever instruction set is chosen at run time.
pub trait WithSimd<T> {
    type Output;
    fn with<S: Simd<T>>(self) -> Self::Output;
}

/// A type that arithmetic is done in.
pub trait Real: bytemuck::Pod + Debug + PartialOrd + Send + Sync + Into<f64> {
    /// Adding it changes nothing, not even the sign of a zero.
    const NEUTRAL: Self;
    const SMALLEST_NORMAL: Self;
    const LARGEST: Self;

    fn from_f64(value: f64) -> Self;

    /// Calls `work` for `isa`, or for portable code if the CPU lacks it.
    fn dispatch<W: WithSimd<Self>>(isa: Isa, work: W) -> W::Output;
}

macro_rules! real {
    ($($type:ident)*) => {$(
        impl Real for $type {
            const NEUTRAL: Self = -0.0;
            const SMALLEST_NORMAL: Self = $type::MIN_POSITIVE;
            const LARGEST: Self = $type::MAX;

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }

            fn dispatch<W: WithSimd<Self>>(isa: Isa, work: W) -> W::Output {
                match isa {
                    #[cfg(target_arch = "x86_64")]
                    Isa::Avx2 if isa.is_available() => work.with::<pulp::x86::V3>(),
                    #[cfg(target_arch = "x86_64")]
                    Isa::Avx512 if isa.is_available() => work.with::<pulp::x86::V4>(),
                    #[cfg(target_arch = "aarch64")]
                    Isa::Neon if isa.is_available() => work.with::<pulp::aarch64::Neon>(),
                    _ => work.with::<portable::Portable>(),
                }
            }
        }
    )*};
}

real!(f32 f64);

/// Orders this thread's streaming stores before whatever follows.
pub(crate) fn finish_streaming() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE.
    unsafe {
        std::arch::x86_64::_mm_sfence()
    }
}

/// Asks for the line at `address` in the second-level cache. Any address will do: a prefetch cannot fault.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE, and nothing is accessed.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast())
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: nothing is accessed.
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
    }
    let _ = address;
}

/// Stops the compiler from moving or merging loads across this point; it emits nothing. Left alone, the compiler
/// keeps every value that is used twice in a register, runs out of them, and spills.
#[inline(always)]
pub(crate) fn keep_loads_apart() {
    std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
}

/// Stops the compiler from unrolling the loop around it, so that an unroll factor means what it says.
#[inline(always)]
pub(crate) fn keep_rolled() {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("", options(nomem, nostack, preserves_flags))
    }
}

/// Repeats `$body` with `$index` as each constant below `$count`, which is at most 16.
macro_rules! unrolled {
    ($index:ident < $count:expr => $body:block) => {
        $crate::runtime::simd::unrolled!($index < $count => $body 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($index:ident < $count:expr => $body:block $($value:literal)+) => {{
        $(if const { $value < $count } {
            let $index: usize = $value;
            $body
        })+
    }};
}
pub(crate) use unrolled;
