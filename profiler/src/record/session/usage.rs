//! Writes a thread's usage into its stream, just before a begin or an end.

use profiler_log::Usage;
use profiler_log::events::Taking;

use super::Session;
use crate::record::meter::Allocations;
use crate::record::open_scope::flag;
use crate::record::thread::PerThread;
use crate::transport::{Ending, Event, Word};

const MAX_REPORT_WORDS: usize = Event::MAX_USED_WORDS + 1;
/// A thread that takes no readings still leaves the fast path about every 50 ms, so that it notices
/// changed settings. The unit is [`PerThread::long_wait_ticks`].
const LONG_WAITS_BETWEEN_VISITS: u64 = 500;
/// A reading this long is written even if the thread only ran.
const LONG_INTERVAL_NS: u64 = 1_000_000;

impl Session {
    /// Writes the allocations and untimed calls since the previous event, and the thread states if
    /// they are due at the stamp `ticks`. The caller must have made room for [`MAX_REPORT_WORDS`].
    fn report_usage(&mut self, thread: &PerThread, ticks: u64) {
        if self.states.is_none() {
            let ticks_between =
                thread.long_wait_ticks.get().saturating_mul(LONG_WAITS_BETWEEN_VISITS);
            thread.meter.schedule_states(ticks, ticks_between);
        }
        let reader = self.states.as_mut().filter(|_| thread.meter.are_states_due(ticks));
        let reading =
            reader.and_then(|reader| reader.read(thread, self.shared.settings.live().budget()));
        let (mut usage, interval_ns) =
            reading.map_or_else(Default::default, |it| (it.usage, it.interval_ns));
        let Allocations { count, bytes } = thread.meter.take_allocations();
        if thread.reports_allocations.get() {
            (usage.allocations, usage.allocated_bytes) = (count, bytes);
        }
        // Usage outside any scope belongs to no call. The replay needs only to know whether the thread
        // rested or worked, because it may have kept a future waiting.
        if thread.depth.get() == 0 {
            let outside = std::mem::take(&mut usage);
            (usage.blocked_ns, usage.runnable_ns) = (outside.unknown_ns, outside.runnable_ns);
        }
        if usage != Usage::default() || interval_ns > LONG_INTERVAL_NS {
            self.send_at(thread, Event::Used { usage, interval_ns }, ticks);
        }
        if let Some(untimed) = thread.counter.take_unreported() {
            self.producer.push(&thread.cursor, Word::untimed(untimed));
        }
    }

    /// Reports the usage so far, secures room for `words` more, and returns the stamp for a begin.
    /// `None` if there is no room.
    #[inline]
    pub(in crate::record) fn prepare_begin(
        &mut self,
        thread: &PerThread,
        words: usize,
    ) -> Option<u64> {
        /// A thread can lose its CPU while it asks the kernel. That wait must not land in the new
        /// scope, so the thread asks again, up to this many times in all.
        const MAX_REPORTS: usize = 3;
        self.make_room(thread, words).then_some(())?;
        let mut ticks = thread.stamp();
        for _ in 0..MAX_REPORTS {
            if !thread.meter.is_due(ticks) || thread.try_report(ticks, words as u32) {
                break;
            }
            self.make_room(thread, MAX_REPORT_WORDS + words).then_some(())?;
            self.report_usage(thread, thread.stamp());
            ticks = thread.stamp();
        }
        Some(ticks)
    }

    /// Reports the usage up to an end with the stamp `ticks`. An end cannot be refused, so if there
    /// is no room for the usage, this returns flags that mark it as unknown in the scopes that end.
    #[inline]
    pub(super) fn prepare_end(&mut self, thread: &PerThread, ticks: u64) -> Ending {
        if !thread.meter.is_due(ticks) || thread.try_report(ticks, 0) {
            return Ending::PLAIN;
        }
        if self.make_room(thread, MAX_REPORT_WORDS) {
            self.report_usage(thread, ticks);
            return Ending::PLAIN;
        }
        Ending::PLAIN
            .with(Ending::LACKS_STATES, self.states.is_some() && thread.meter.are_states_due(ticks))
            .with(Ending::LACKS_ALLOCATIONS, thread.meter.allocations().count > 0)
    }

    /// Says who held the lock that the scope with this token has waited for, if that scope is the
    /// innermost and there is room.
    pub(in crate::record) fn name_holder(
        &mut self,
        thread: &PerThread,
        token: u64,
        taking: Taking,
    ) {
        let is_innermost = self
            .stack(thread)
            .next_back()
            .is_some_and(|top| top.plain_token() == token && !top.has(flag::UNTIMED));
        if is_innermost && self.make_room(thread, Event::MAX_HELD_BY_WORDS) {
            self.send(thread, Event::HeldBy(taking));
        }
    }
}
