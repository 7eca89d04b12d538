//! Treating denormal numbers as zero. The tails of a blurred, mostly empty volume are full of them, and many CPUs
//! take a hundred cycles over each.

/// Runs `work` with denormals flushed, then restores the thread's floating-point mode, also after a panic.
pub(crate) fn flushing_denormals<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(Mode);
    impl Drop for Restore {
        fn drop(&mut self) {
            set_mode(self.0);
        }
    }
    // The compiler assumes the default mode, so it must not move arithmetic across the switch.
    #[inline(never)]
    fn opaquely<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
    let _restore = Restore(mode());
    set_mode(FLUSHING);
    opaquely(work)
}

use register::{FLUSHING, Mode, mode, set_mode};

#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    pub(super) type Mode = u32;
    /// Round to nearest with exceptions masked, flush to zero, and denormals are zero.
    pub(super) const FLUSHING: Mode = 0x1f80 | 0x8000 | 0x40;

    pub(super) fn mode() -> Mode {
        let mut mode = 0;
        // SAFETY: writes four bytes to `mode`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut mode, options(nostack, preserves_flags)) };
        mode
    }

    pub(super) fn set_mode(mode: Mode) {
        // SAFETY: the mode is `FLUSHING` or came from the register, and no branch or address depends on a denormal.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const mode, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    pub(super) type Mode = u64;
    /// Round to nearest with no traps, and flush to zero.
    pub(super) const FLUSHING: Mode = 1 << 24;

    pub(super) fn mode() -> Mode {
        let mode;
        // SAFETY: only reads the register.
        unsafe { asm!("mrs {}, fpcr", out(reg) mode, options(nostack, preserves_flags)) };
        mode
    }

    pub(super) fn set_mode(mode: Mode) {
        // SAFETY: the mode is `FLUSHING` or came from the register, and no branch or address depends on a denormal.
        unsafe { asm!("msr fpcr, {}", in(reg) mode, options(nostack)) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub(super) type Mode = u8;
    pub(super) const FLUSHING: Mode = 0;

    pub(super) fn mode() -> Mode {
        0
    }

    pub(super) fn set_mode(_: Mode) {}
}

#[cfg(all(test, any(target_arch = "x86_64", target_arch = "aarch64")))]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn denormals_vanish_inside_and_come_back_outside() {
        let half_of_smallest = || black_box(black_box(f32::MIN_POSITIVE) * 0.5).to_bits();
        assert_eq!(flushing_denormals(half_of_smallest), 0);
        assert_eq!(half_of_smallest(), 1 << 22);
    }
}
