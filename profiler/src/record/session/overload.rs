//! What a thread does when the writer falls behind: it counts calls instead of timing them.
//!
//! The thread looks for the hot sites itself, because a writer that is behind may not be running.

use profiler_log::events::{Sighting, scan};

use super::Session;
use crate::Overflow;
use crate::record::thread::PerThread;
use crate::transport::Pressure;
use crate::transport::registry::{SITES, SiteInfo, SiteKey};

/// A call is short below a few microseconds, and a window for finding hot sites is a few
/// milliseconds. Both are derived from [`PerThread::long_wait_ticks`], which is about 0.1 ms.
const SHORT_DIVISOR: u64 = 16;
const WINDOW_FACTOR: u64 = 32;

impl Session {
    /// With `PROFILER_OVERFLOW=block` every call is timed, however long that takes.
    pub(super) fn may_count(&self) -> bool {
        self.shared.settings.config.overflow == Overflow::Drop
    }

    /// Called when the thread has filled a chunk, and has got the next.
    pub(super) fn adapt_to_load(&mut self, thread: &PerThread) {
        let (transport, counts) = (&self.shared.transport, &self.shared.transport.counts);
        let pressure = transport.pressure();
        if pressure >= Pressure::High {
            self.switch_hot_sites(thread);
        }
        self.is_counting = counts.is_in_force();
        if self.is_counting {
            thread.counter.set_sampling(pressure < Pressure::Severe);
            // The writer knows of the stream by now, and so can free the sheet in the end.
            thread.counter.ensure_sheet(|| counts.claim_sheet(self.stream));
        }
    }

    fn switch_hot_sites(&self, thread: &PerThread) {
        let unit_ticks = thread.long_wait_ticks.get().max(1);
        let window_shift = (unit_ticks * WINDOW_FACTOR).ilog2();
        scan(thread.cursor.words(), |site, sighting| match (SITES.get(site), sighting) {
            (Some(info), Sighting::Call { ticks, length }) => {
                let is_short = length <= unit_ticks / SHORT_DIVISOR;
                if is_short && info.counting.warm_up((ticks >> window_shift) as u16) {
                    match self.must_be_timed(info) {
                        true => info.counting.exempt(),
                        false => self.shared.transport.counts.switch_over(site),
                    }
                }
            }
            (Some(info), Sighting::Irreplaceable) => info.counting.exempt(),
            (None, _) => {}
        });
    }

    /// A lock's rare long wait, and a call over the user's limit, are what the user is after.
    fn must_be_timed(&self, SiteInfo { description, .. }: &SiteInfo) -> bool {
        let keep = self.shared.settings.keep.as_ref();
        description.is_lock || keep.is_some_and(|keep| keep.limit_of(&description.name).is_some())
    }

    /// Counts a call of a site that is switched over. Returns false if the call is to be timed.
    pub(super) fn counts_instead(&self, thread: &PerThread, site: SiteKey) -> bool {
        self.is_counting && thread.counter.counts_instead(site)
    }

    /// As [`Self::counts_instead`], for a future or a span. One that is counted is not on the stack,
    /// where a limit on depth and a collector would need it.
    pub(in crate::record) fn counts_polled(&self, thread: &PerThread, site: SiteKey) -> bool {
        self.is_counting
            && !self.shared.forwarding
            && !self.shared.settings.limits_depth()
            && self.counts_instead(thread, site)
    }

    /// Counts a call of any site, because there is no room to time it. Returns false if it cannot
    /// even be counted.
    pub(in crate::record) fn count_for_lack_of_room(
        &self,
        thread: &PerThread,
        site: SiteKey,
    ) -> bool {
        let slot = || self.shared.transport.counts.slot_of(site);
        self.may_count() && slot().is_some_and(|slot| thread.counter.count(slot))
    }
}
