//! What a thread does when the writer falls behind, or the budget is used up: it switches its hottest
//! sites over to counting.
//!
//! The thread looks for them itself, because the writer may not get a turn in time.

use std::sync::atomic::Ordering::Relaxed;

use profiler_log::events::{Sighting, scan};

use super::Session;
use super::measuring::is_measured;
use crate::Overflow;
use crate::record::thread::PerThread;
use crate::transport::Pressure;
use crate::transport::registry::{SITES, SiteKey};

/// A call is short below a few microseconds, and a window for finding hot sites is a few
/// milliseconds. Both are derived from [`PerThread::long_wait_ticks`], which is about 0.1 ms.
const SHORT_DIVISOR: u64 = 16;
const WINDOW_FACTOR: u64 = 32;

impl Session {
    /// With `PROFILER_OVERFLOW=block`, or in `measure`, a lack of room is no reason to count a call.
    pub(super) fn drops(&self) -> bool {
        self.shared.settings.config.overflow == Overflow::Drop && !is_measured()
    }

    /// Whether a scope has to ask for its site's switch.
    pub(super) fn is_counting(&self) -> bool {
        (self.shared.transport.counts.is_in_force()
            || self.shared.settings.live().budget().is_some())
            && !is_measured()
    }

    /// Called when the thread has filled a chunk, and has got the next.
    pub(super) fn adapt_to_load(&mut self, thread: &PerThread) {
        let transport = &self.shared.transport;
        let pressure = if self.drops() { transport.pressure() } else { Pressure::None };
        let has_budget = self.shared.settings.live().budget().is_some();
        let switches = pressure >= Pressure::High || has_budget && transport.counts.is_overdrawn();
        // With a budget the writer switches sites over too, and must know which of them are exempt.
        if switches || has_budget {
            self.look_at_chunk(thread, switches, has_budget);
        }
        if pressure == Pressure::Severe {
            transport.counts.takes_samples.store(false, Relaxed);
        }
        thread.counter.renew_wish_for_sheet();
    }

    /// Asks for a sheet of the thread's own, if it wants one and sites are being counted.
    #[inline]
    pub(in crate::record) fn ensure_sheet(&mut self, thread: &PerThread) {
        if thread.counter.wants_sheet() && self.shared.transport.counts.is_in_force() {
            // Only the writer frees a sheet, and it hears of the stream with its first chunk.
            let is_known = self.producer.is_announced() || self.make_room(thread, 1);
            thread.counter.claim_sheet(is_known.then_some(self.stream));
        }
    }

    /// Exempts the sites in the thread's chunk that must be timed. If it `switches`, the hot ones are
    /// switched over.
    fn look_at_chunk(&self, thread: &PerThread, switches: bool, has_budget: bool) {
        let (transport, settings) = (&self.shared.transport, self.shared.settings);
        let unit_ticks = thread.long_wait_ticks.get().max(1);
        let window_shift = (unit_ticks * WINDOW_FACTOR).ilog2();
        scan(thread.cursor.words(), |site, sighting| match (SITES.get(site), sighting) {
            (Some(info), Sighting::Call { ticks, length }) => {
                let is_short = switches && length <= unit_ticks / SHORT_DIVISOR;
                if is_short && info.switch.warm_up((ticks >> window_shift) as u16) {
                    transport.counts.switch_over_unless_needed(site, settings.live());
                }
            }
            // A budget was asked for, so it may cost detail that an overload must not.
            (Some(_), Sighting::Detailed) if has_budget => {}
            (Some(info), Sighting::Suspended) if has_budget => info.switch.leave_to_writer(),
            (Some(info), _) => info.switch.exempt(),
            (None, _) => {}
        });
        if switches {
            transport.nudge_writer();
        }
    }

    /// Counts a call of any site, because there is no room to time it. Returns false if it cannot
    /// even be counted.
    pub(in crate::record) fn count_for_lack_of_room(
        &self,
        thread: &PerThread,
        site: SiteKey,
    ) -> bool {
        thread.counter.cancel_sample();
        self.drops() && thread.count(site)
    }
}
