//! Divides what a thread has used since its previous reading among its open scopes.
//!
//! A *reading* is the kernel's account of the thread. The thread takes one at the first begin or
//! end after a short while, so a stall lies in the gap just before that event. The innermost open
//! scope therefore takes as much as fits in its age, and its callers take the rest.
//!
//! Readings come later where they are costly, and a stall may then have come before a scope began.
//! The time for which that is possible counts as unknown, unless it is very short.

use crate::Usage;
use crate::model::scaled;

/// No page fault is quicker than this. It limits how many faults a short scope can take.
const MIN_FAULT_NS: u64 = 250;

/// The usage of one reading that no scope has taken yet.
pub(super) struct Unassigned {
    /// What is left for the scopes further out.
    rest: Usage,
    /// The time since the previous reading.
    interval_ns: u64,
    /// The time off the CPU and the page faults that the inner scopes have taken so far. A caller
    /// contains its children, so `off_cpu_ns` is never more than the age of the next scope.
    off_cpu_ns: u64,
    page_faults: u64,
    /// How much of `off_cpu_ns` may really have passed before those scopes began.
    guessed_ns: u64,
}

impl Unassigned {
    pub(super) fn new(usage: Usage, interval_ns: u64) -> Self {
        Self { rest: usage, interval_ns, off_cpu_ns: 0, page_faults: 0, guessed_ns: 0 }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rest == Usage::default()
    }

    /// The share of the next scope outwards, which has been open for `age_ns`.
    pub(super) fn take(&mut self, age_ns: u64) -> Usage {
        let available = self.rest;
        let share = self.take_what_fits(age_ns);

        // The reading also covers `before_ns` from before the scope began. Time in a state is
        // certainly the scope's own only where it exceeds that. The rest is doubtful.
        let before_ns = self.interval_ns.saturating_sub(age_ns);
        let doubtful = |ns: fn(&Usage) -> u64| {
            ns(&share).saturating_sub(ns(&available).saturating_sub(before_ns))
        };
        let (runnable_ns, blocked_ns) =
            (doubtful(|it| it.runnable_ns), doubtful(|it| it.blocked_ns));
        let doubtful_ns = (runnable_ns + blocked_ns).max(doubtful(|it| it.faulting_ns).min(age_ns));
        let guessed_ns = self.guessed_ns.saturating_add(doubtful_ns);
        if guessed_ns.min(before_ns) <= Usage::STATE_ERROR_NS {
            self.guessed_ns = guessed_ns;
            return share;
        }
        Usage {
            runnable_ns: share.runnable_ns - runnable_ns,
            blocked_ns: share.blocked_ns - blocked_ns,
            unknown_ns: share.unknown_ns.saturating_add(doubtful_ns),
            ..share
        }
    }

    /// Takes as much as there is room for in `age_ns`, beside what the inner scopes have taken.
    fn take_what_fits(&mut self, age_ns: u64) -> Usage {
        debug_assert!(self.off_cpu_ns <= age_ns);
        let rest = self.rest;
        let rest_ns =
            rest.runnable_ns.saturating_add(rest.blocked_ns).saturating_add(rest.unknown_ns);
        let off_cpu_ns = rest_ns.min(age_ns - self.off_cpu_ns);
        self.off_cpu_ns += off_cpu_ns;
        let fitting_faults = (age_ns - self.off_cpu_ns) / MIN_FAULT_NS;
        let page_faults = rest.page_faults.min(fitting_faults.saturating_sub(self.page_faults));
        self.page_faults += page_faults;
        let share = Usage {
            runnable_ns: scaled(rest.runnable_ns, off_cpu_ns, rest_ns),
            blocked_ns: scaled(rest.blocked_ns, off_cpu_ns, rest_ns),
            unknown_ns: scaled(rest.unknown_ns, off_cpu_ns, rest_ns),
            page_faults,
            faulting_ns: scaled(rest.faulting_ns, page_faults, rest.page_faults),
            // Allocations are reported at every begin and end, so all are the innermost scope's.
            ..rest
        };
        self.rest = rest.without(share);
        share
    }
}
