//! [`Simd`] for the instruction sets that pulp detects and enables.

use super::Simd;

macro_rules! native {
    ($token:ty, $isa:ident $(, $stream:ident $pin:ident)? $(; $f32:item $($f64:item)?)?) => {
        native!($token, $isa, f32, f32s, splat_f32s, add_f32s, sub_f32s, mul_add_f32s $(, $stream $pin)? $(; $f32)?);
        native!($token, $isa, f64, f64s, splat_f64s, add_f64s, sub_f64s, mul_add_f64s $(, $stream $pin)? $($(; $f64)?)?);
    };
    ($token:ty, $isa:ident, $real:ty, $vector:ident, $splat:ident, $add:ident, $sub:ident, $mul_add:ident
        $(, $stream:ident $pin:ident)? $(; $more:item)?) => {
        impl Simd<$real> for $token {
            type Vector = <$token as pulp::Simd>::$vector;
            const REGISTERS: usize = crate::runtime::machine::Isa::$isa.registers();

            #[inline(always)]
            fn enter<R>(work: impl FnOnce(Self) -> R) -> R {
                let simd = Self::try_new().expect("dispatch checked the instruction set");
                simd.vectorize(
                    #[inline(always)]
                    move || work(simd),
                )
            }

            #[inline(always)]
            fn splat(self, value: $real) -> Self::Vector {
                pulp::Simd::$splat(self, value)
            }

            #[inline(always)]
            fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
                pulp::Simd::$add(self, a, b)
            }

            #[inline(always)]
            fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
                pulp::Simd::$sub(self, a, b)
            }

            #[inline(always)]
            fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector {
                pulp::Simd::$mul_add(self, a, b, c)
            }

            $(
                #[inline(always)]
                unsafe fn stream(self, to: *mut $real, vector: Self::Vector) {
                    // SAFETY: the token proves the instruction set, and `to` is writable and aligned for a vector.
                    unsafe { std::arch::x86_64::$stream(to.cast(), bytemuck::cast(vector)) }
                }

                #[inline(always)]
                fn pinned(self, vector: Self::Vector) -> Self::Vector {
                    // SAFETY: the token proves the instruction set.
                    bytemuck::cast(unsafe { $pin(bytemuck::cast(vector)) })
                }
            )?

            $($more)?
        }
    };
}

#[cfg(target_arch = "x86_64")]
native!(pulp::x86::V3, Avx2, _mm256_stream_ps pin_256;
    #[inline(always)]
    unsafe fn load_before(self, at: *const f32, distance: usize) -> Self::Vector {
        let whole = distance.next_multiple_of(4);
        // SAFETY: these loads start at most 3 values before the wanted vector, and end at most 4 after it.
        let (low, high) = unsafe { (self.load(at.sub(whole)), self.load(at.sub(whole).add(4))) };
        let (low, high) = (bytemuck::cast(low), bytemuck::cast(high));
        bytemuck::cast(match whole - distance {
            0 => low,
            1 => self.avx2._mm256_alignr_epi8::<4>(high, low),
            2 => self.avx2._mm256_alignr_epi8::<8>(high, low),
            _ => self.avx2._mm256_alignr_epi8::<12>(high, low),
        })
    }
);
#[cfg(target_arch = "x86_64")]
native!(pulp::x86::V4, Avx512, _mm512_stream_ps pin_512;
    #[inline(always)]
    unsafe fn load_near(self, at: *const f32, offset: isize) -> Self::Vector {
        // SAFETY: `straddling` has the same contract as `load_near`.
        bytemuck::cast(unsafe { straddling(self, at, offset) })
    }
    #[inline(always)]
    unsafe fn load_near(self, at: *const f64, offset: isize) -> Self::Vector {
        // SAFETY: one `f64` is two `f32` lanes, so twice the offset names the same readable bytes.
        bytemuck::cast(unsafe { straddling(self, at.cast(), 2 * offset) })
    }
);
#[cfg(target_arch = "aarch64")]
native!(pulp::aarch64::Neon, Neon);

/// [`Simd::pinned`] for one class of registers, which only a function with its feature may name.
macro_rules! pin {
    ($name:ident, $feature:literal, $vector:ident, $class:ident) => {
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = $feature)]
        #[inline]
        fn $name(mut vector: std::arch::x86_64::$vector) -> std::arch::x86_64::$vector {
            // SAFETY: there is no instruction.
            unsafe { std::arch::asm!("/* {} */", inout($class) vector, options(nostack, preserves_flags)) };
            vector
        }
    };
}

pin!(pin_256, "avx", __m256, ymm_reg);
pin!(pin_512, "avx512f", __m512, zmm_reg);

/// [`Simd::load_near`] for AVX-512, in lanes of `f32`.
///
/// # Safety
/// The vector at `offset` is readable, and so are the vectors just before and after it.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn straddling(_: pulp::x86::V4, at: *const f32, offset: isize) -> std::arch::x86_64::__m512 {
    use std::arch::x86_64::{__m512, _mm512_add_epi32, _mm512_permutex2var_ps, _mm512_set1_epi32};
    const LANES: [i32; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
    // SAFETY: the token proves the instruction set, and both loads lie within a vector of the one at `offset`.
    unsafe {
        let low = at.offset(offset & !15).cast::<__m512>();
        let lanes = _mm512_add_epi32(bytemuck::cast(LANES), _mm512_set1_epi32(offset as i32 & 15));
        _mm512_permutex2var_ps(low.read_unaligned(), lanes, low.add(1).read_unaligned())
    }
}
