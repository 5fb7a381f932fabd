//! Counts a thread's calls without timing them, while the writer cannot keep up.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::transport::registry::{SITES, SiteKey};

/// Of each [`PERIOD`] calls that could be counted, the first [`SAMPLED_CALLS`] are timed, so that the
/// times of the others can be estimated. They are taken in a row, because a call's self time is right
/// only if its children are timed too. The period is a prime, so that it meets every part of a loop.
const PERIOD: u32 = 16_381;
const SAMPLED_CALLS: u32 = 256;

pub(super) struct Counter {
    /// The thread's own sheet, which may be empty, and the one that it shares with others.
    own: Cell<&'static [AtomicU64]>,
    shared: Cell<&'static [AtomicU64]>,
    /// The place of the latest call in the period.
    phase: Cell<u32>,
    sampled_calls: Cell<u32>,
}

impl Counter {
    pub(super) const fn new() -> Self {
        Self {
            own: Cell::new(&[]),
            shared: Cell::new(&[]),
            phase: Cell::new(SAMPLED_CALLS),
            sampled_calls: Cell::new(SAMPLED_CALLS),
        }
    }

    /// Begins to count for a new session.
    pub(super) fn start(&self, shared: &'static [AtomicU64]) {
        self.own.set(&[]);
        self.shared.set(shared);
    }

    /// Asks `claim` for a sheet, if the thread has none of its own.
    pub(super) fn ensure_sheet(&self, claim: impl FnOnce() -> Option<&'static [AtomicU64]>) {
        if self.own.get().is_empty() {
            self.own.set(claim().unwrap_or_default());
        }
    }

    pub(super) fn set_sampling(&self, samples: bool) {
        self.sampled_calls.set(if samples { SAMPLED_CALLS } else { 0 });
    }

    /// Counts a call if its site is switched over, unless it is to be timed as a sample. Returns
    /// whether it did.
    #[inline(always)]
    pub(super) fn counts_instead(&self, site: SiteKey) -> bool {
        let Some(slot) = SITES.get(site).and_then(|info| info.counting.counted_slot()) else {
            return false;
        };
        let phase = if self.phase.get() + 1 < PERIOD { self.phase.get() + 1 } else { 0 };
        self.phase.set(phase);
        phase >= self.sampled_calls.get() && self.count(slot)
    }

    /// Adds one call in `slot`. Returns false if there is no such slot.
    #[inline(always)]
    pub(super) fn count(&self, slot: usize) -> bool {
        match self.own.get().get(slot) {
            Some(count) => count.store(count.load(Relaxed).wrapping_add(1), Relaxed),
            None => {
                return self.shared.get().get(slot).map(|it| it.fetch_add(1, Relaxed)).is_some();
            }
        }
        true
    }
}
