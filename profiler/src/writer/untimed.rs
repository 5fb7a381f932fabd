//! Collects the counts of the calls that threads did not time.
//!
//! The sheets are read on two schedules. After each short *period* their sums go to the replay's
//! estimates and to the [`Governor`]. Far less often each thread's own counts become folds in the log.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, Release};

use profiler_log::events::SiteKey;
use profiler_log::replay::SLICE_AGE_NS;

use super::context::Context;
use super::governor::Governor;
use super::stream::Stream;
use crate::sys;
use crate::transport::{Counts, Transport};

pub(super) struct Untimed {
    transport: &'static Transport,
    /// A copy of the sheets, as far as the replay has been told of them. Empty until that happens.
    seen: Vec<u64>,
    /// By slot, the sum of `seen` over all sheets.
    pub(super) reported: Vec<u64>,
    /// The replay has the calls up to this time.
    collected_ns: u64,
    /// When the sheets were really read for that. A long round reads them several times.
    read_ns: u64,
    /// When they were last collected for no other reason than that it was time.
    due_since_ns: u64,
    pub(super) governor: Governor,
    /// By slot, the sum over all sheets at the end of the latest period.
    before_period: Vec<u64>,
    /// By sheet, the sum of its counts at that time.
    sheet_sums: Vec<u64>,
}

impl Untimed {
    pub(super) fn new(transport: &'static Transport, governor: Governor, now_ns: u64) -> Self {
        let (seen, reported, before_period) = Default::default();
        Self {
            transport,
            seen,
            reported,
            collected_ns: now_ns,
            read_ns: now_ns,
            due_since_ns: now_ns,
            governor,
            before_period,
            sheet_sums: Vec::new(),
        }
    }

    fn counts(&self) -> &'static Counts {
        &self.transport.counts
    }

    /// Ends the period: estimates its untimed calls, and has the switches set for the next.
    fn end_period(&mut self, threads: usize, context: &mut Context) {
        let (words, layout, sites) =
            (self.counts().words, self.counts().layout(), self.counts().sites());
        let (mut sums, mut busy_threads) = (vec![0u64; sites.len()], 0);
        let sheets = layout.own().map(|sheet| (sheet, 1)).chain([(layout.shared(), threads)]);
        self.sheet_sums.resize(sheets.clone().count(), 0);
        for ((sheet, threads), before) in
            sheets.zip(&mut self.sheet_sums).filter(|_| sites.len() > 1)
        {
            let mut all = 0u64;
            for (sum, count) in sums.iter_mut().zip(&words[sheet]).skip(1) {
                let count = count.load(Relaxed);
                (*sum, all) = (sum.wrapping_add(count), all.wrapping_add(count));
            }
            busy_threads += if std::mem::replace(before, all) == all { 0 } else { threads };
        }
        self.before_period.resize(sums.len(), 0);
        let new =
            sums.iter().zip(&self.before_period).map(|(now, before)| now.saturating_sub(*before));
        let counts = sites
            .zip(new)
            .enumerate()
            .filter(|(slot, (site, _))| self.counts().is_slot_of(*site, *slot));
        let counts = Vec::from_iter(counts.map(|(_, count)| count));
        self.before_period = sums;
        context.replay.end_period(&counts, self.governor.period_ns() * busy_threads.max(1) as u64);
        self.governor.steer(&counts, threads, &mut context.replay);
    }

    /// Passes the new counts on to the replay, if that is due or `urgent`. Returns whether it looked
    /// for any.
    pub(super) fn collect(
        &mut self,
        urgent: bool,
        streams: &mut [Stream],
        context: &mut Context,
    ) -> bool {
        let now_ns = context.now_ns();
        let (is_due, is_used) = (now_ns - self.due_since_ns >= SLICE_AGE_NS, self.is_used());
        let collects = is_used && (urgent || is_due);
        if self.governor.is_due(collects) {
            self.end_period(streams.len(), context);
        }
        if collects {
            let words = self.counts().words;
            let owners = self.counts().layout().own().map(|sheet| words[sheet.start].load(Relaxed));
            let owners: HashSet<u64> = owners.collect();
            for stream in streams.iter_mut().filter(|stream| owners.contains(&stream.id)) {
                self.collect_own(stream, context);
            }
            let counts = self.take_new(self.counts().layout().shared());
            let most_ns = self.unread_ns() * streams.len().max(1) as u64;
            let during_ns = self.collected_ns..now_ns;
            context.with_sink(|replay, sink| replay.add_untimed(&counts, during_ns, most_ns, sink));
            context.replay.forget_periods();
        }
        if collects || !is_used {
            (self.collected_ns, self.read_ns) = (now_ns, sys::monotonic_ns());
        }
        if is_due {
            self.due_since_ns = now_ns;
        }
        collects
    }

    fn unread_ns(&self) -> u64 {
        sys::monotonic_ns().saturating_sub(self.read_ns)
    }

    /// Whether any call of the run has been counted.
    fn is_used(&self) -> bool {
        self.counts().sites().len() > 1
    }

    fn sheet_of(&self, stream: &Stream) -> Option<Range<usize>> {
        self.counts()
            .layout()
            .own()
            .find(|it| self.counts().words[it.start].load(Relaxed) == stream.id)
    }

    /// A number that changes with each call that the thread counts, or 0 if it shares its sheet. `None`
    /// if it counts none.
    pub(super) fn progress_of(&self, stream: &Stream) -> Option<u64> {
        let Some(sheet) = self.is_used().then(|| self.sheet_of(stream))? else {
            return self.counts().is_in_force().then_some(0);
        };
        let counts = self.counts().words[sheet].iter().take(self.counts().sites().len());
        Some(counts.map(|count| count.load(Relaxed)).fold(0, u64::wrapping_add))
    }

    /// Collects the stream's own sheet, and returns where that is.
    fn collect_own(&mut self, stream: &mut Stream, context: &mut Context) -> Option<usize> {
        let sheet = self.sheet_of(stream)?;
        let (counts, during_ns) =
            (self.take_new(sheet.clone()), self.collected_ns..context.now_ns());
        stream.events.add_untimed(&counts, during_ns, self.unread_ns(), &mut context.replay);
        Some(sheet.start)
    }

    /// Collects the last counts of a stream that has ended, and frees its sheet.
    pub(super) fn retire(&mut self, stream: &mut Stream, context: &mut Context) {
        if self.is_used() {
            if let Some(start) = self.collect_own(stream, context) {
                self.counts().words[start].store(0, Release);
            }
        }
    }

    /// Each site with the calls that have been added to `sheet` since it was last looked at.
    fn take_new(&mut self, sheet: Range<usize>) -> Vec<(SiteKey, u64)> {
        let (words, sites) = (self.counts().words, self.counts().sites());
        self.seen.resize(words.len(), 0);
        self.reported.resize(sites.len(), 0);
        let mut new = Vec::new();
        for ((site, at), reported) in
            sites.zip(sheet).zip(&mut self.reported).filter(|it| it.0.0 != 0)
        {
            let count = words[at].load(Relaxed);
            let calls = count.saturating_sub(self.seen[at]);
            (self.seen[at], *reported) = (self.seen[at] + calls, *reported + calls);
            new.extend((calls > 0).then_some((site, calls)));
        }
        new
    }
}
