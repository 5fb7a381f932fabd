//! Divides what a thread has used since its previous reading among its open scopes.
//!
//! A thread asks the kernel at the first begin or end after a short while. So all that happened
//! since the previous reading, but for that short while, lies in the gap just before this event.
//! The innermost open scope therefore takes as much as fits in it, and its callers take the rest.

use crate::Usage;

/// No page fault is quicker than this. It limits how many faults a short scope can take.
const MIN_FAULT_NS: u64 = 250;
/// How much of a scope's time may be put in a wrong state before it counts as unknown instead.
pub(super) const TOLERANCE_NS: u64 = 500_000;

/// The usage of one reading that no scope has taken yet.
pub(super) struct Unassigned {
    rest: Usage,
    /// The time since the previous reading.
    interval_ns: u64,
    /// What the inner scopes have taken so far. Their callers contain it too.
    off_cpu_ns: u64,
    page_faults: u64,
}

impl Unassigned {
    pub(super) fn new(usage: Usage, interval_ns: u64) -> Self {
        Self { rest: usage, interval_ns, off_cpu_ns: 0, page_faults: 0 }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rest == Usage::default()
    }

    /// The share of the next scope outwards, which has been open for `age_ns`.
    pub(super) fn take(&mut self, age_ns: u64) -> Usage {
        let rest = self.rest;
        let rest_ns =
            rest.runnable_ns.saturating_add(rest.blocked_ns).saturating_add(rest.unknown_ns);
        let off_cpu_ns = rest_ns.min(age_ns.saturating_sub(self.off_cpu_ns));
        self.off_cpu_ns += off_cpu_ns;
        let fitting_faults = age_ns.saturating_sub(self.off_cpu_ns) / MIN_FAULT_NS;
        let page_faults = rest.page_faults.min(fitting_faults.saturating_sub(self.page_faults));
        self.page_faults += page_faults;
        let share = Usage {
            runnable_ns: scaled(rest.runnable_ns, off_cpu_ns, rest_ns),
            blocked_ns: scaled(rest.blocked_ns, off_cpu_ns, rest_ns),
            unknown_ns: scaled(rest.unknown_ns, off_cpu_ns, rest_ns),
            page_faults,
            faulting_ns: scaled(rest.faulting_ns, page_faults, rest.page_faults),
            // Allocations are reported at every begin and end, so they are all the innermost scope's.
            ..rest
        };
        self.rest = rest.without(share);

        // Readings come late on a thread where they are costly. Much of the time off the CPU may
        // then have been spent before this scope began.
        let before_ns = self.interval_ns.saturating_sub(age_ns);
        let certain_ns = off_cpu_ns.min(rest_ns.saturating_sub(before_ns));
        if off_cpu_ns - certain_ns <= TOLERANCE_NS {
            return share;
        }
        let runnable_ns = scaled(share.runnable_ns, certain_ns, off_cpu_ns);
        let blocked_ns = scaled(share.blocked_ns, certain_ns, off_cpu_ns);
        Usage {
            runnable_ns,
            blocked_ns,
            unknown_ns: off_cpu_ns - runnable_ns - blocked_ns,
            ..share
        }
    }
}

/// `amount * part / whole`, where `part <= whole`.
fn scaled(amount: u64, part: u64, whole: u64) -> u64 {
    if part == whole {
        return amount;
    }
    (u128::from(amount) * u128::from(part) / u128::from(whole)) as u64
}
