//! `--follow --last`: the rows of a window that slides along the log.

use std::collections::BTreeMap;
use std::time::Instant;

use super::row::Rows;
use crate::Result;
use crate::input::RunFacts;

/// The window is cut into this many intervals, and moves by a whole interval at a time.
const INTERVALS: u64 = 20;

#[derive(Debug)]
pub(super) struct Recent {
    length_ns: u64,
    /// By [`Self::interval_number`]. Old ones are dropped, which leaves about [`INTERVALS`].
    intervals: BTreeMap<u64, Rows>,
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

    /// The rows for a call that ended at `end_ns`.
    pub(super) fn rows_at(&mut self, end_ns: u64) -> &mut Rows {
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
    pub(super) fn start_ns(&mut self, run: &RunFacts, is_live: bool) -> Result<u64> {
        run.need_start_times("--last")?;
        if self.log_end_ns != run.end_ns {
            self.log_end_ns = run.end_ns;
            self.log_end_seen_at = Instant::now();
        }
        let silent_ns = if is_live { self.log_end_seen_at.elapsed().as_nanos() as u64 } else { 0 };
        Ok(run
            .end_ns
            .saturating_add(silent_ns)
            .min(*run.window.end())
            .saturating_sub(self.length_ns))
    }

    pub(super) fn since(&self, start_ns: u64) -> Rows {
        let mut rows = Rows::default();
        self.intervals.range(self.interval_number(start_ns)..).for_each(|(_, it)| rows.merge(it));
        rows
    }
}
