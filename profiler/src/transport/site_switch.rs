//! The switch that says whether a site's calls are timed, or *switched over* and only counted.
//!
//! Threads switch their hottest short sites over, for all threads, when the writer is far behind or
//! the budget is used up. The writer then tunes each site's switch, and in the end switches it back.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU32, AtomicU64};

use super::odometer::Odometer;

/// A site is hot if this many of its calls in one window of time were short.
const HOT_CALLS: u32 = 32;

/// A site's switch. All of it is a hint, except that a site never changes its `slot`.
#[derive(Default)]
pub(crate) struct SiteSwitch {
    /// What each of its calls adds to a thread's [`Odometer`]. 0 until it is first switched over.
    step: AtomicU64,
    /// See [`Odometer::threshold`].
    threshold: AtomicU64,
    /// Its slot while it is switched over, [`Self::EXEMPT`], or else 0.
    pub(super) position: AtomicU32,
    /// The number of the latest window with a short call in the high half, and how many there were
    /// in the low half.
    heat: AtomicU32,
    /// Its slot in the sheets, or 0 if it has none yet.
    pub(super) slot: AtomicU16,
    /// Only the writer knows how long its calls take, so threads do not switch it over.
    is_left_to_writer: AtomicBool,
}

impl SiteSwitch {
    /// It is never switched over. This is beyond every sheet.
    const EXEMPT: u32 = u32::MAX;

    /// While it is switched over, its slot less 1. At other times that is beyond every sheet.
    #[inline(always)]
    pub(super) fn index(&self) -> usize {
        // Acquire pairs with `Counts::switch_over`, so that the writer finds the slot's site.
        self.position.load(Acquire).wrapping_sub(1) as usize
    }

    #[inline(always)]
    pub(super) fn step(&self) -> Odometer {
        Odometer(self.step.load(Relaxed))
    }

    #[inline(always)]
    pub(super) fn threshold(&self) -> u64 {
        self.threshold.load(Relaxed)
    }

    #[inline]
    pub(crate) fn is_counted(&self) -> bool {
        self.index() < u16::MAX.into()
    }

    /// Whether it has been switched over before and is not now, and a thread may do so again.
    #[inline]
    pub(super) fn was_counted(&self) -> bool {
        self.step().0 != 0 && self.is_for_threads_to_switch()
    }

    #[inline]
    fn is_for_threads_to_switch(&self) -> bool {
        self.position.load(Relaxed) == 0 && !self.is_left_to_writer.load(Relaxed)
    }

    /// Keeps threads from switching it over, and takes it back if one has.
    pub(crate) fn leave_to_writer(&self) {
        if !self.is_left_to_writer.load(Relaxed) && !self.is_left_to_writer.swap(true, Relaxed) {
            self.switch_back();
        }
    }

    pub(crate) fn is_exempt(&self) -> bool {
        self.position.load(Relaxed) == Self::EXEMPT
    }

    /// Notes a short call in this `window` of time. Returns true if that has made the site hot.
    #[inline]
    pub(crate) fn warm_up(&self, window: u16) -> bool {
        if !self.is_for_threads_to_switch() {
            return false;
        }
        let (cold, heat) = (u32::from(window) << 16, self.heat.load(Relaxed));
        let calls = if heat >> 16 == window.into() { heat - cold + 1 } else { 1 };
        self.heat.store(cold + calls % HOT_CALLS, Relaxed);
        calls == HOT_CALLS
    }

    /// Sets the `share` of its calls that are samples, and the time that is put down for each other.
    pub(crate) fn tune(&self, share: f64, call_ns: f64) {
        self.threshold.store(Odometer::threshold(share), Relaxed);
        self.step.store(Odometer::step(call_ns).0, Relaxed);
    }

    /// Has its calls timed again. It remembers how it was tuned.
    pub(crate) fn switch_back(&self) {
        let _ =
            self.position.fetch_update(Relaxed, Relaxed, |it| (it != Self::EXEMPT).then_some(0));
    }

    /// Has its calls timed from now on, however hot it is.
    pub(crate) fn exempt(&self) {
        if !self.is_exempt() {
            self.position.store(Self::EXEMPT, Relaxed);
        }
    }

    /// Has its calls timed, and forgets all that has been decided about it.
    pub(crate) fn forget(&self) {
        self.position.store(0, Relaxed);
        self.step.store(0, Relaxed);
    }

    /// Also forgets the slot, which belongs to the run of a forked child's parent.
    pub(super) fn reset(&self) {
        self.slot.store(0, Relaxed);
        self.forget();
    }

    /// The switch of a site that is counted in slot 1, for measuring what counting costs.
    pub(super) fn for_trial() -> Self {
        Self { position: AtomicU32::new(1), ..Self::default() }
    }
}
