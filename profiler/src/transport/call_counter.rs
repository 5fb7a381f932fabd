//! A thread's end of the [`Counts`]: it chooses between counting a call and timing it.

use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use profiler_log::events::UntimedCalls;

use super::counts::Counts;
use super::odometer::Odometer;
use super::registry::{SITES, SiteKey};
use super::site_switch::SiteSwitch;
use crate::sys;

/// A thread charges the allowance for this many timed calls at once, because all threads share it.
const CHARGED_AT_ONCE: u32 = 16;

/// What is to happen to a call.
#[derive(Clone, Copy)]
pub(crate) enum Choice {
    Time,
    /// It is timed, and stands for the calls of its site that are not.
    Sample,
    Count,
}

pub(crate) struct CallCounter {
    /// The counts in the thread's own sheet, from slot 1 on. It is empty if the thread has none.
    own: Cell<&'static [AtomicU64]>,
    /// The same while calls may be counted without the session, and otherwise empty.
    quick: Cell<&'static [AtomicU64]>,
    odometer: Cell<Odometer>,
    wants_sheet: Cell<bool>,
    is_next_a_sample: Cell<bool>,
    has_budget: Cell<bool>,
    timed_calls: Cell<u32>,
    counts: Cell<Option<&'static Counts>>,
}

impl CallCounter {
    pub(crate) const fn new() -> Self {
        Self {
            own: Cell::new(&[]),
            quick: Cell::new(&[]),
            odometer: Cell::new(Odometer(0)),
            wants_sheet: Cell::new(false),
            is_next_a_sample: Cell::new(false),
            has_budget: Cell::new(false),
            timed_calls: Cell::new(0),
            counts: Cell::new(None),
        }
    }

    /// Begins to count for a new `stream`.
    pub(crate) fn start(&self, counts: &'static Counts, stream: u64) {
        self.own.set(&[]);
        self.counts.set(Some(counts));
        self.odometer.set(Odometer::start(stream));
        self.wants_sheet.set(true);
        self.is_next_a_sample.set(false);
    }

    /// Whether the thread has no sheet, and has not just asked for one in vain.
    #[inline]
    pub(crate) fn wants_sheet(&self) -> bool {
        self.wants_sheet.get()
    }

    pub(crate) fn renew_wish_for_sheet(&self) {
        self.wants_sheet.set(self.own.get().is_empty());
    }

    /// Takes a sheet for this `stream`, if one is free.
    pub(crate) fn claim_sheet(&self, stream: Option<u64>) {
        let sheet = self.counts.get().zip(stream).and_then(|(counts, it)| counts.claim_sheet(it));
        self.own.set(sheet.map_or(&[], |sheet| &sheet[1..]));
        self.wants_sheet.set(false);
    }

    /// Says whether [`Self::try_count`] may count.
    #[inline]
    pub(crate) fn set_quick(&self, is_quick: bool) {
        self.quick.set(if is_quick { self.own.get() } else { &[] });
    }

    #[inline]
    pub(crate) fn set_has_budget(&self, has_budget: bool) {
        self.has_budget.set(has_budget);
    }

    #[inline]
    pub(crate) fn has_budget(&self) -> bool {
        self.has_budget.get()
    }

    /// Counts a call if that takes nothing special: its site is switched over, it is no sample, and the
    /// thread has a sheet.
    #[inline(always)]
    pub(crate) fn try_count<'a>(&self, site: impl FnOnce() -> Option<&'a SiteSwitch>) -> bool {
        let counts = self.quick.get();
        let counts = &counts[..sys::zero_if_cloned(counts.len())];
        let Some(site) = (!counts.is_empty()).then(site).flatten() else { return false };
        let Some(count) = counts.get(site.index()) else { return false };
        let odometer = self.odometer.get().after(site.step());
        if odometer.is_sample(site.threshold()) {
            return false;
        }
        self.odometer.set(odometer);
        count.store(count.load(Relaxed).wrapping_add(1), Relaxed);
        true
    }

    /// Chooses for the next call of `site`. The caller then has to [`Self::count`] or [`Self::charge`].
    #[inline]
    pub(crate) fn choose(&self, site: SiteKey) -> Choice {
        let switch = SITES.get(site).map(|info| &info.switch);
        let Some(site) = switch.filter(|it| it.is_counted()) else { return Choice::Time };
        self.odometer.set(self.odometer.get().after(site.step().phase()));
        let is_sample = self.odometer.get().is_sample(site.threshold());
        let takes_samples = || self.counts.get().is_some_and(|it| it.takes_samples.load(Relaxed));
        if is_sample && takes_samples() { Choice::Sample } else { Choice::Count }
    }

    /// Charges the budget for a timed call. If it is used up, a site that has been switched over before
    /// is switched over at once. A program that works in bursts thus pays little at the start of each.
    #[inline]
    pub(crate) fn charge(&self, site: SiteKey) {
        let Some(counts) = self.counts.get().filter(|_| self.has_budget.get()) else { return };
        self.timed_calls.set(self.timed_calls.get().wrapping_add(1));
        if self.timed_calls.get() % CHARGED_AT_ONCE == 0 {
            counts.allowance.fetch_sub(CHARGED_AT_ONCE.into(), Relaxed);
        }
        if SITES.get(site).is_some_and(|it| it.switch.was_counted()) && counts.is_overdrawn() {
            counts.switch_over(site);
        }
    }

    /// Counts a call of any site in any sheet. Returns false if the site cannot have a slot.
    #[inline(never)]
    pub(crate) fn count(&self, site: SiteKey) -> bool {
        let Some((counts, info)) = self.counts.get().zip(SITES.get(site)) else { return false };
        let Some(slot) = counts.slot_of(site) else { return false };
        match self.own.get().get(slot - 1) {
            Some(count) => count.store(count.load(Relaxed).wrapping_add(1), Relaxed),
            None => _ = counts.shared_sheet()[slot].fetch_add(1, Relaxed),
        }
        self.odometer.set(self.odometer.get().after(info.switch.step().sums()));
        true
    }

    /// Notes that the thread's next begin is a sample.
    #[inline]
    pub(crate) fn announce_sample(&self) {
        self.is_next_a_sample.set(true);
    }

    /// Takes that back, because there is no room for the begin.
    pub(crate) fn cancel_sample(&self) {
        self.is_next_a_sample.set(false);
    }

    /// What the replay has yet to be told before the next begin or end.
    #[inline]
    pub(crate) fn unreported(&self) -> Option<UntimedCalls> {
        let untimed = self.odometer.get().untimed(self.is_next_a_sample.get());
        (untimed != UntimedCalls::default()).then_some(untimed)
    }

    #[inline]
    pub(crate) fn take_unreported(&self) -> Option<UntimedCalls> {
        let unreported = self.unreported();
        self.odometer.set(self.odometer.get().phase());
        self.is_next_a_sample.set(false);
        unreported
    }

    /// Measures the nanoseconds in which this processor counts one call, with all in its cache.
    pub(crate) fn measure() -> f64 {
        static SHEET: [AtomicU64; 1] = [AtomicU64::new(0)];
        let (counter, site) =
            (Self { quick: Cell::new(&SHEET), ..Self::new() }, SiteSwitch::for_trial());
        sys::ns_per_call(|| black_box(&counter).try_count(|| Some(&site)))
    }
}
