//! The [sheets](Sheets) in which untimed calls are counted. A site gets its slot in them when its
//! [switch](super::SiteSwitch) is first thrown, so that is done here too.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, AtomicUsize};

use profiler_log::events::Sheets;

use super::registry::{SITES, SiteInfo, SiteKey};
use crate::runtime::{Live, switch};

/// The share of a site's calls that are samples, until the writer has chosen one.
const FIRST_SHARE: f64 = 1.0 / 512.0;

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
        let own = &SITES.get(site)?.switch.slot;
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
        SITES.get(site).is_some_and(|info| usize::from(info.switch.slot.load(Acquire)) == slot)
    }

    /// Whether a budget's allowance has been used up.
    pub(crate) fn is_overdrawn(&self) -> bool {
        self.allowance.load(Relaxed) <= 0
    }

    /// Has the site's calls counted and not timed, unless it is exempt.
    pub(super) fn switch_over(&self, site: SiteKey) {
        let Some(SiteInfo { switch, admitted_in, .. }) = SITES.get(site) else { return };
        // A call that is counted does not ask the filters, so they must still admit the site.
        if admitted_in.load(Relaxed) != switch::edition() {
            switch.switch_back();
        } else if let Some(slot) = self.slot_of(site) {
            if switch.step().0 == 0 {
                switch.tune(FIRST_SHARE, 0.0);
            }
            let _ = switch.position.compare_exchange(0, slot as u32, Release, Relaxed);
            self.is_in_force.store(true, Release);
        }
    }

    /// As [`Self::switch_over`], but first exempts a lock and a name with a limit in `PROFILER_KEEP`:
    /// their rare long calls are what the user is after.
    pub(crate) fn switch_over_unless_needed(&self, site: SiteKey, live: &Live) {
        let Some(SiteInfo { description, switch, .. }) = SITES.get(site) else { return };
        let has_limit = live.keep.as_ref().and_then(|keep| keep.limit_of(&description.name));
        match description.is_lock || has_limit.is_some() {
            true => switch.exempt(),
            false => self.switch_over(site),
        }
    }

    /// Finds out whether a site is still switched over, after some have been switched back.
    pub(crate) fn review(&self) {
        let is_any_counted = || {
            let mut sites = self.sites().filter_map(|site| SITES.get(site));
            sites.any(|info| info.switch.is_counted())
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
