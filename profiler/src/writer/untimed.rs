//! Collects the counts of the calls that threads did not time, and ends the counting once the writer
//! has caught up.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, Release};

use profiler_log::events::SiteKey;
use profiler_log::replay::SLICE_AGE_NS;

use super::context::Context;
use super::stream::Stream;
use crate::sys;
use crate::transport::{Counts, Pressure, Transport};

/// Sites are timed again once the writer has kept up for this long.
const CALM_NS: u64 = 20_000_000;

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
    /// When the writer was last seen to be behind.
    pressed_ns: u64,
}

impl Untimed {
    pub(super) fn new(transport: &'static Transport, now_ns: u64) -> Self {
        let (seen, reported) = Default::default();
        Self {
            transport,
            seen,
            reported,
            collected_ns: now_ns,
            read_ns: now_ns,
            due_since_ns: now_ns,
            pressed_ns: 0,
        }
    }

    fn counts(&self) -> &'static Counts {
        &self.transport.counts
    }

    /// Call it after each chunk, and in each round.
    pub(super) fn watch_load(&mut self, now_ns: u64) {
        if self.transport.pressure() > Pressure::None {
            self.pressed_ns = now_ns;
        } else if now_ns - self.pressed_ns >= CALM_NS {
            self.counts().switch_back();
        }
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
        }
        if collects || !is_used {
            (self.collected_ns, self.read_ns) = (now_ns, sys::monotonic_ns());
        }
        if is_due {
            self.due_since_ns = now_ns;
            context.replay.renew_estimates();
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

    /// Collects the stream's own sheet, and returns where that is.
    fn collect_own(&mut self, stream: &mut Stream, context: &mut Context) -> Option<usize> {
        let words = self.counts().words;
        let sheet =
            self.counts().layout().own().find(|it| words[it.start].load(Relaxed) == stream.id)?;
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
