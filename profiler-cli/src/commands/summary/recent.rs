//! `--follow --last`: the rows of a window that slides along the log.

use std::collections::BTreeMap;
use std::time::Instant;

use profiler_analysis::dense::slot;
use profiler_analysis::input::RunFacts;

use super::row::Row;

/// The window is cut into this many intervals, and moves by a whole interval at a time.
const INTERVALS: u64 = 20;

/// The sums over the calls that ended in one interval of time. Rows have the indices that they have
/// in [`super::Summary`].
#[derive(Default)]
pub(super) struct Interval {
    pub(super) scopes: BTreeMap<usize, Row>,
    pub(super) apollo_frames: BTreeMap<usize, Row>,
    /// The time in the category of `--share`.
    pub(super) share_ns: u64,
}

/// The sums over the intervals of the window.
#[derive(Default)]
pub(super) struct WindowSums {
    pub(super) scopes: Vec<Row>,
    pub(super) apollo_frames: Vec<Row>,
    pub(super) share_ns: u64,
}

pub(super) struct Recent {
    pub(super) length_ns: u64,
    /// By [`Self::interval_number`]. Old ones are dropped, which leaves about [`INTERVALS`].
    intervals: BTreeMap<u64, Interval>,
    /// The latest time in the log.
    log_end_ns: u64,
    /// When `log_end_ns` last changed.
    log_end_seen_at: Instant,
}

impl Recent {
    pub(super) fn new(length_ns: u64) -> Self {
        let intervals = BTreeMap::new();
        Self { length_ns, intervals, log_end_ns: 0, log_end_seen_at: Instant::now() }
    }

    fn interval_number(&self, ns: u64) -> u64 {
        ns / self.length_ns.div_ceil(INTERVALS).max(1)
    }

    /// The interval for a call that ended at `end_ns`.
    pub(super) fn interval(&mut self, end_ns: u64) -> &mut Interval {
        let number = self.interval_number(end_ns);
        if !self.intervals.contains_key(&number) {
            let newest = self.intervals.last_key_value().map_or(0, |(newest, _)| *newest);
            let oldest_needed = newest.max(number).saturating_sub(INTERVALS);
            self.intervals = self.intervals.split_off(&oldest_needed);
        }
        self.intervals.entry(number).or_default()
    }

    /// Where the window starts. While the run `is_live`, the window moves on even if the log has
    /// nothing new.
    pub(super) fn start_ns(&mut self, run: &RunFacts, is_live: bool) -> u64 {
        if self.log_end_ns != run.end_ns {
            self.log_end_ns = run.end_ns;
            self.log_end_seen_at = Instant::now();
        }
        let silent_ns = if is_live { self.log_end_seen_at.elapsed().as_nanos() as u64 } else { 0 };
        run.end_ns.saturating_add(silent_ns).min(*run.window.end()).saturating_sub(self.length_ns)
    }

    pub(super) fn sums_since(&self, start_ns: u64) -> WindowSums {
        let mut sums = WindowSums::default();
        for (_, interval) in self.intervals.range(self.interval_number(start_ns)..) {
            for (index, row) in &interval.scopes {
                slot(&mut sums.scopes, *index).merge(row);
            }
            for (index, row) in &interval.apollo_frames {
                slot(&mut sums.apollo_frames, *index).merge(row);
            }
            sums.share_ns = sums.share_ns.saturating_add(interval.share_ns);
        }
        sums
    }
}
