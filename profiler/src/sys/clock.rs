//! The processor's counter, and the choice between it and the monotonic clock.

use super::{counter_is_trusted, monotonic_ns};

/// Where ticks come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clock {
    Counter,
    /// Ticks are nanoseconds.
    Monotonic,
}

impl Clock {
    pub(crate) fn choose(allow_counter: bool) -> Self {
        if allow_counter && counter_is_trusted() { Self::Counter } else { Self::Monotonic }
    }

    #[inline]
    pub(crate) fn ticks(self) -> u64 {
        match self {
            Self::Counter => counter(),
            Self::Monotonic => monotonic_ns(),
        }
    }

    /// Ticks and monotonic nanoseconds of one moment.
    pub(crate) fn anchor(self) -> (u64, u64) {
        let sample = || {
            let (before, ns, after) = (counter(), monotonic_ns(), counter());
            let width = after.wrapping_sub(before);
            (width, (before.wrapping_add(width / 2), ns))
        };
        match self {
            // The narrowest of three is one that was not interrupted.
            Self::Counter => sample().min(sample()).min(sample()).1,
            Self::Monotonic => {
                let ns = monotonic_ns();
                (ns, ns)
            }
        }
    }
}

/// Reads the processor's counter. Meaningful only with [`Clock::Counter`].
#[inline(always)]
pub(crate) fn counter() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has `rdtsc`, and it touches no memory.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    return monotonic_ns();
}

/// Lets earlier instructions finish before later ones start. Without it, the processor may read
/// its counter while an earlier load still waits for memory.
#[inline(always)]
pub(crate) fn fence() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has `lfence`, and it changes no register or memory.
    unsafe {
        std::arch::asm!("lfence", options(nostack, preserves_flags));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: `isb` needs no privilege, and changes no register or memory.
    unsafe {
        std::arch::asm!("isb", options(nostack, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
}

/// A number that is the same throughout one call of the function that this is inlined into, and
/// smaller in the calls that it makes.
#[inline(always)]
pub(crate) fn stack_pointer() -> usize {
    #[cfg(all(target_arch = "x86_64", not(profiler_portable)))]
    return {
        let pointer: u64;
        // SAFETY: it only copies a register.
        unsafe {
            std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, preserves_flags))
        };
        pointer as usize
    };
    #[cfg(not(all(target_arch = "x86_64", not(profiler_portable))))]
    return {
        #[inline(never)]
        fn address_of_a_local() -> usize {
            let local = 0u8;
            std::ptr::from_ref(std::hint::black_box(&local)).addr()
        }
        address_of_a_local()
    };
}
