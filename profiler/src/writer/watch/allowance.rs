//! Limits how many glimpses are written, and how much time the writer spends on them.

/// It is counted in the writer's nanoseconds, of which one in this many may go to looking.
const TIME_DIVISOR: u64 = 400;
/// A glimpse counts as at least this long, which allows 20 a second.
pub(super) const GLIMPSE_NS: u64 = 125_000;
/// What finding out a thread's state counts as.
pub(super) const LOOK_NS: u64 = 10_000;
const FULL_NS: u64 = 512 * GLIMPSE_NS;

pub(super) struct LookingTime {
    left_ns: u64,
    refilled_ns: u64,
}

impl LookingTime {
    pub(super) fn new() -> Self {
        Self { left_ns: FULL_NS, refilled_ns: 0 }
    }

    pub(super) fn refill(&mut self, now_ns: u64) {
        let passed_ns = now_ns.saturating_sub(std::mem::replace(&mut self.refilled_ns, now_ns));
        self.left_ns = FULL_NS.min(self.left_ns + passed_ns / TIME_DIVISOR);
    }

    pub(super) fn spend(&mut self, ns: u64) {
        self.left_ns = self.left_ns.saturating_sub(ns);
    }

    /// Whether there is time for a look that can be done without.
    pub(super) fn is_ample(&self) -> bool {
        self.left_ns > FULL_NS / 2
    }

    /// Whether there is time for a first look at a stall that became one `ago_ns`. As time runs out
    /// that must be longer ago, so that many small stalls cannot crowd out a large one.
    pub(super) fn allows(&self, ago_ns: u64) -> bool {
        match self.left_ns {
            ..GLIMPSE_NS => false,
            left if left < FULL_NS / 8 => ago_ns >= 500_000_000,
            left if left < FULL_NS / 4 => ago_ns >= 50_000_000,
            left if left < FULL_NS / 8 * 3 => ago_ns >= 10_000_000,
            _ => true,
        }
    }

    /// Runs `work`, and spends what it takes beyond [`GLIMPSE_NS`].
    pub(super) fn charge<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let cpu_ns = || crate::sys::thread_cpu_ns().unwrap_or(0);
        let (before_ns, result) = (cpu_ns(), work());
        self.spend(cpu_ns().saturating_sub(before_ns + GLIMPSE_NS));
        result
    }
}
