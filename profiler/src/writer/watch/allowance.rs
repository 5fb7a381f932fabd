//! Limits how many glimpses are written, and how much time the writer spends on them.

/// One part in this many of the time may go to looking.
const TIME_DIVISOR: u64 = 400;
/// Writing a glimpse counts as this long, which allows fewer than 25 a second.
const WRITING_NS: u64 = 100_000;
/// A look at a stall that is old counts as this much longer. A pool of idle threads never runs out of
/// such stalls, and would otherwise take all the time that there is.
const SURCHARGE_NS: u64 = 1_500_000;
/// How much can be saved up.
const FULL_NS: u64 = 160_000_000;

/// How much a look matters.
#[derive(Clone, Copy)]
pub(super) enum Urgency {
    /// It is the first at a certain stall, which became one this long ago.
    Overdue(u64),
    Likely,
    Optional,
}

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

    /// Each kind of look leaves some time for the more urgent ones. So neither idle threads nor many
    /// small stalls can crowd out a large one.
    pub(super) fn allows(&self, urgency: Urgency) -> bool {
        let reserved_sixteenths = match urgency {
            Urgency::Optional => 8,
            Urgency::Likely => 6,
            Urgency::Overdue(..10_000_000) => 3,
            Urgency::Overdue(..50_000_000) => 2,
            Urgency::Overdue(..500_000_000) => 1,
            Urgency::Overdue(_) => 0,
        };
        self.left_ns > WRITING_NS + FULL_NS / 16 * reserved_sixteenths
    }

    /// Runs `work`, and spends the CPU time that it takes.
    pub(super) fn charge<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let cpu_ns = || crate::sys::thread_cpu_ns().unwrap_or(0);
        let (before_ns, result) = (cpu_ns(), work());
        self.left_ns = self.left_ns.saturating_sub(cpu_ns().saturating_sub(before_ns));
        result
    }

    pub(super) fn charge_for_age(&mut self) {
        self.left_ns = self.left_ns.saturating_sub(SURCHARGE_NS);
    }

    pub(super) fn charge_for_writing(&mut self) {
        self.left_ns = self.left_ns.saturating_sub(WRITING_NS);
    }
}
