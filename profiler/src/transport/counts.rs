//! Counts of calls that are not timed, and the switch that says which sites are only counted.
//!
//! Threads switch their hottest short sites over, for all threads, when the writer is far behind or
//! the budget is used up. The writer then tunes each site's switch, and in the end switches it back.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU16, AtomicU32, AtomicU64, AtomicUsize};

use profiler_log::events::Sheets;

use super::odometer::Odometer;
use super::registry::{SITES, SiteInfo, SiteKey};
use crate::runtime::{Live, switch};

/// A site is hot if this many of its calls in one window of time were short.
const HOT_CALLS: u32 = 32;
/// The share of a site's calls that are samples, until the writer has chosen one.
const FIRST_SHARE: f64 = 1.0 / 512.0;

/// A site's switch. All of it is a hint, except that a site never changes its `slot`.
#[derive(Default)]
pub(crate) struct Counting {
    /// What each of its calls adds to a thread's [`Odometer`]. 0 until it is first switched over.
    step: AtomicU64,
    /// See [`Odometer::threshold`].
    threshold: AtomicU64,
    /// Its slot while it is switched over, [`Self::EXEMPT`], or else 0.
    position: AtomicU32,
    /// The number of the latest window with a short call in the high half, and how many there were
    /// in the low half.
    heat: AtomicU32,
    /// Its slot in the sheets, or 0 if it has none yet.
    slot: AtomicU16,
    /// Only the writer knows how long its calls take, so threads do not switch it over.
    is_left_to_writer: AtomicBool,
}

impl Counting {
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

/// The sheets of one run. With a flight recorder they lie in its file.
pub(crate) struct Counts {
    pub(crate) words: &'static [AtomicU64],
    /// How many slots have been asked for. It can exceed the number that there are.
    used_slots: AtomicUsize,
    /// Whether any site may be switched over.
    is_in_force: AtomicBool,
    /// With a budget, how many more calls may be timed before threads switch sites over themselves.
    pub(crate) allowance: AtomicI64,
    /// False while the pool is so full that there is no room for samples.
    pub(crate) takes_samples: AtomicBool,
}

impl Counts {
    /// The allowance of a run's first moments, before the writer has set one.
    pub(crate) const FIRST_ALLOWANCE: i64 = 16_384;

    pub(super) fn new(words: &'static [AtomicU64]) -> Self {
        let (used_slots, is_in_force) = Default::default();
        let (allowance, takes_samples) = (Self::FIRST_ALLOWANCE.into(), true.into());
        Self { words, used_slots, is_in_force, allowance, takes_samples }
    }

    pub(crate) fn layout(&self) -> Sheets {
        Sheets { words: self.words.len() }
    }

    /// The key of the site in each slot so far. It is 0 for slot 0, and for one that is just being
    /// taken.
    pub(crate) fn sites(&self) -> impl ExactSizeIterator<Item = SiteKey> {
        let sites = &self.words[self.layout().sites()];
        sites.iter().take(self.used_slots.load(Relaxed) + 1).map(|key| key.load(Relaxed) as SiteKey)
    }

    pub(crate) fn is_in_force(&self) -> bool {
        self.is_in_force.load(Relaxed)
    }

    /// The site's slot, which is taken if need be. `None` if there are no more.
    pub(crate) fn slot_of(&self, site: SiteKey) -> Option<usize> {
        let own = &SITES.get(site)?.counting.slot;
        if own.load(Acquire) == 0 {
            let slots = self.layout().sites().len().min(u16::MAX.into());
            let take = |used: usize| (used + 1 < slots).then_some(used + 1);
            let slot = self.used_slots.fetch_update(Relaxed, Relaxed, take).ok()? + 1;
            self.words[slot].store(site.into(), Relaxed);
            // If another thread was quicker, this slot stays without counts.
            let _ = own.compare_exchange(0, slot as u16, Release, Relaxed);
        }
        Some(own.load(Acquire).into())
    }

    /// Whether `slot` is the one in which `site` is counted. A thread that lost a race leaves another.
    pub(crate) fn is_slot_of(&self, site: SiteKey, slot: usize) -> bool {
        SITES.get(site).is_some_and(|info| usize::from(info.counting.slot.load(Acquire)) == slot)
    }

    /// Whether a budget's allowance has been used up.
    pub(crate) fn is_overdrawn(&self) -> bool {
        self.allowance.load(Relaxed) <= 0
    }

    /// Has the site's calls counted and not timed, unless it is exempt.
    pub(super) fn switch_over(&self, site: SiteKey) {
        let Some(SiteInfo { counting, admitted_in, .. }) = SITES.get(site) else { return };
        // A call that is counted does not ask the filters, so they must still admit the site.
        if admitted_in.load(Relaxed) != switch::edition() {
            counting.switch_back();
        } else if let Some(slot) = self.slot_of(site) {
            if counting.step().0 == 0 {
                counting.tune(FIRST_SHARE, 0.0);
            }
            let _ = counting.position.compare_exchange(0, slot as u32, Release, Relaxed);
            self.is_in_force.store(true, Release);
        }
    }

    /// As [`Self::switch_over`], but first exempts a lock and a name with a limit in `PROFILER_KEEP`:
    /// their rare long calls are what the user is after.
    pub(crate) fn switch_over_unless_needed(&self, site: SiteKey, live: &Live) {
        let Some(SiteInfo { description, counting, .. }) = SITES.get(site) else { return };
        let has_limit = live.keep.as_ref().and_then(|keep| keep.limit_of(&description.name));
        match description.is_lock || has_limit.is_some() {
            true => counting.exempt(),
            false => self.switch_over(site),
        }
    }

    /// Finds out whether a site is still switched over, after some have been switched back.
    pub(crate) fn review(&self) {
        let is_any_counted = || {
            let mut sites = self.sites().filter_map(|site| SITES.get(site));
            sites.any(|info| info.counting.is_counted())
        };
        // A site that is switched over meanwhile sets the flag again, so it is never forgotten.
        if !is_any_counted() && self.is_in_force.swap(false, Acquire) && is_any_counted() {
            self.is_in_force.store(true, Relaxed);
        }
    }

    /// A sheet that only this `stream` adds to, if one is free. The writer frees it when the stream
    /// has ended.
    pub(crate) fn claim_sheet(&self, stream: u64) -> Option<&'static [AtomicU64]> {
        // Acquire pairs with the writer's store, after which the earlier owner's counts are seen.
        let is_claimed = |sheet: &&[AtomicU64]| {
            sheet[0].load(Relaxed) == 0
                && sheet[0].compare_exchange(0, stream, Acquire, Relaxed).is_ok()
        };
        self.layout().own().map(|sheet| &self.words[sheet]).find(is_claimed)
    }

    /// The sheet for threads without one of their own, and for the slots that theirs lack.
    pub(crate) fn shared_sheet(&self) -> &'static [AtomicU64] {
        &self.words[self.layout().shared()]
    }
}
