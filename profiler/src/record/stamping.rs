//! Reads the stamp of an event.

use crate::sys::{self, Clock};

/// Which clock a thread reads, and whether `PROFILER_FENCE` is set. Both are in one value, so that
/// the fast path needs only one comparison for the usual case.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stamping {
    Counter,
    FencedCounter,
    Monotonic,
    FencedMonotonic,
}

impl Stamping {
    pub(super) fn new(clock: Clock, fenced: bool) -> Self {
        match (clock, fenced) {
            (Clock::Counter, false) => Self::Counter,
            (Clock::Counter, true) => Self::FencedCounter,
            (Clock::Monotonic, false) => Self::Monotonic,
            (Clock::Monotonic, true) => Self::FencedMonotonic,
        }
    }

    #[inline(always)]
    pub(super) fn ticks(self) -> u64 {
        /// Calling a cold function tells the compiler that the branch is rarely taken.
        #[cold]
        #[inline(always)]
        fn unusual() {}
        #[inline(never)]
        fn monotonic(stamping: Stamping) -> u64 {
            if stamping == Stamping::FencedMonotonic {
                sys::fence();
            }
            Clock::Monotonic.ticks()
        }
        if self != Self::Counter {
            unusual();
            if self != Self::FencedCounter {
                return monotonic(self);
            }
            sys::fence();
        }
        sys::counter()
    }
}
