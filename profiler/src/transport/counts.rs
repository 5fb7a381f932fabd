//! Counts of calls that are not timed, and the switch that says which sites are only counted.
//!
//! A thread that finds the writer far behind switches its hottest short sites over, for all threads.
//! The writer switches them back once it has caught up.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU32, AtomicU64, AtomicUsize};

use profiler_log::events::Sheets;

use super::registry::{SITES, SiteKey};

/// A site is hot if this many of its calls in one window of time were short.
const HOT_CALLS: u32 = 32;

/// A site's part of the counting. All of it is a hint, except that a site never changes its `slot`.
#[derive(Default)]
pub(crate) struct Counting {
    /// Its slot in the sheets, or 0 if it has none yet.
    slot: AtomicU16,
    /// The same while it is switched over, and otherwise 0.
    counted_slot: AtomicU16,
    /// It is never switched over.
    is_exempt: AtomicBool,
    /// The number of the latest window with a short call in the high half, and how many there were
    /// in the low half.
    heat: AtomicU32,
}

impl Counting {
    /// Its slot, if its calls are to be counted and not timed.
    #[inline(always)]
    pub(crate) fn counted_slot(&self) -> Option<usize> {
        // Acquire pairs with `Counts::switch_over`, so that the writer finds the slot's site.
        Some(self.counted_slot.load(Acquire).into()).filter(|slot| *slot != 0)
    }

    /// Notes a short call in this `window` of time. Returns true if that has made the site hot.
    #[inline]
    pub(crate) fn warm_up(&self, window: u16) -> bool {
        if self.is_exempt.load(Relaxed) || self.counted_slot.load(Relaxed) != 0 {
            return false;
        }
        let (cold, heat) = (u32::from(window) << 16, self.heat.load(Relaxed));
        let calls = if heat >> 16 == window.into() { heat - cold + 1 } else { 1 };
        self.heat.store(cold + calls % HOT_CALLS, Relaxed);
        calls == HOT_CALLS
    }

    /// Has its calls timed from now on, however hot it is.
    pub(crate) fn exempt(&self) {
        if !self.is_exempt.load(Relaxed) {
            self.is_exempt.store(true, Relaxed);
            self.counted_slot.store(0, Relaxed);
        }
    }

    /// Forgets the slot, which belongs to the run of a forked child's parent.
    pub(super) fn reset(&self) {
        self.slot.store(0, Relaxed);
        self.counted_slot.store(0, Relaxed);
    }
}

/// The sheets of one run. With a flight recorder they lie in its file.
pub(crate) struct Counts {
    pub(crate) words: &'static [AtomicU64],
    /// How many slots have been asked for. It can exceed the number that there are.
    used_slots: AtomicUsize,
    /// Whether any site is switched over.
    is_in_force: AtomicBool,
}

impl Counts {
    pub(super) fn new(words: &'static [AtomicU64]) -> Self {
        Self { words, used_slots: AtomicUsize::new(0), is_in_force: AtomicBool::new(false) }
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

    /// Has the site's calls counted and not timed.
    pub(crate) fn switch_over(&self, site: SiteKey) {
        if let Some((slot, info)) = self.slot_of(site).zip(SITES.get(site)) {
            info.counting.counted_slot.store(slot as u16, Release);
            self.is_in_force.store(true, Release);
        }
    }

    /// Has all sites timed again.
    pub(crate) fn switch_back(&self) {
        // A site that is switched over meanwhile sets the flag again, so it is never forgotten.
        if self.is_in_force.swap(false, Acquire) {
            let sites = self.sites().filter_map(|site| SITES.get(site));
            sites.for_each(|info| info.counting.counted_slot.store(0, Relaxed));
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
