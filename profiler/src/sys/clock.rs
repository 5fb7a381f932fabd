//! The processor's counter, and the choice between it and the monotonic clock.

use super::processor::{self, counter, fence};
use super::{family, monotonic_ns};

pub(super) const MONOTONIC_NAME: &str = "monotonic";

/// Where ticks come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clock {
    Counter,
    /// Ticks are nanoseconds.
    Monotonic,
}

impl Clock {
    pub(crate) fn choose(allow_counter: bool) -> Self {
        if allow_counter && processor::is_trusted() { Self::Counter } else { Self::Monotonic }
    }

    /// What the log's header calls it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Counter => processor::NAME,
            Self::Monotonic => MONOTONIC_NAME,
        }
    }

    /// The shortest time that this clock can measure, as the system states it, rounded up.
    pub(crate) fn resolution_ns(self) -> u64 {
        match self {
            Self::Counter => processor::resolution_ns(),
            Self::Monotonic => family::monotonic_resolution_ns().max(1),
        }
    }

    #[inline]
    pub(crate) fn ticks(self) -> u64 {
        match self {
            Self::Counter => counter(),
            Self::Monotonic => monotonic_ns(),
        }
    }

    /// Reads this clock and the monotonic clock at the same moment. Returns the ticks and the
    /// nanoseconds.
    pub(crate) fn anchor(self) -> (u64, u64) {
        let ordered_counter = || {
            fence();
            counter()
        };
        let sample = || {
            let (before, ns, after) = (ordered_counter(), monotonic_ns(), ordered_counter());
            let width = after.wrapping_sub(before);
            (width, (before.wrapping_add(width / 2), ns))
        };
        match self {
            // Of three samples, the one whose counter readings lie closest together is the least
            // likely to have been interrupted.
            Self::Counter => sample().min(sample()).min(sample()).1,
            Self::Monotonic => {
                let ns = monotonic_ns();
                (ns, ns)
            }
        }
    }
}

/// How long one call of a very short `work` takes. Of a few tries the quickest counts, because that is
/// the least likely to have been interrupted.
pub(crate) fn ns_per_call<R>(work: impl Fn() -> R) -> f64 {
    const CALLS: u32 = 256;
    let try_once = |_| {
        let began_ns = monotonic_ns();
        (0..CALLS).for_each(|_| _ = std::hint::black_box(work()));
        monotonic_ns().saturating_sub(began_ns)
    };
    (0..3).map(try_once).min().unwrap_or(0) as f64 / f64::from(CALLS)
}

/// The stack pointer, or an address near it. The value is even, is the same throughout one call of
/// the function that this is inlined into, and is smaller in the functions which that one calls.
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
            let local = 0usize;
            std::ptr::from_ref(std::hint::black_box(&local)).addr()
        }
        address_of_a_local()
    };
}
