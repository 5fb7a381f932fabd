//! `--follow --last`: the rows of a window that slides.

use std::collections::BTreeMap;
use std::time::Instant;

use super::Row;
use crate::dense::slot;
use crate::input::Run;

/// The window is cut into this many slices, and moves a slice at a time.
const SLICES: u64 = 20;

/// What the calls that ended in one slice of time add up to.
#[derive(Default)]
pub(super) struct Slice {
    pub(super) scopes: BTreeMap<usize, Row>,
    pub(super) apollo_frames: BTreeMap<usize, Row>,
    pub(super) share_ns: u64,
}

pub(super) struct Recent {
    pub(super) length_ns: u64,
    /// By their start divided by their length. There are hardly more than [`SLICES`].
    slices: BTreeMap<u64, Slice>,
    /// The log's latest time, and when we read it.
    latest: (u64, Instant),
}

impl Recent {
    pub(super) fn new(length_ns: u64) -> Self {
        Self { length_ns, slices: BTreeMap::new(), latest: (0, Instant::now()) }
    }

    fn number(&self, ns: u64) -> u64 {
        ns / self.length_ns.div_ceil(SLICES).max(1)
    }

    /// The slice for a call that ended at `end_ns`.
    pub(super) fn slice(&mut self, end_ns: u64) -> &mut Slice {
        let number = self.number(end_ns);
        if !self.slices.contains_key(&number) {
            let newest = self.slices.last_key_value().map_or(0, |(newest, _)| *newest).max(number);
            self.slices = self.slices.split_off(&newest.saturating_sub(SLICES));
        }
        self.slices.entry(number).or_default()
    }

    /// Where the window starts. While the run `is_live`, time goes on even if the log is silent.
    pub(super) fn start_ns(&mut self, run: &Run, is_live: bool) -> u64 {
        if self.latest.0 != run.end_ns {
            self.latest = (run.end_ns, Instant::now());
        }
        let silent_ns = if is_live { self.latest.1.elapsed().as_nanos() as u64 } else { 0 };
        run.end_ns.saturating_add(silent_ns).min(*run.window.end()).saturating_sub(self.length_ns)
    }

    /// The rows of scopes, those of Apollo's frames, and the time of `--share`, from `start_ns` on.
    pub(super) fn since(&self, start_ns: u64) -> (Vec<Row>, Vec<Row>, u64) {
        let (mut scopes, mut frames, mut share_ns) = (Vec::<Row>::new(), Vec::<Row>::new(), 0u64);
        for (_, slice) in self.slices.range(self.number(start_ns)..) {
            for (sums, rows) in [(&mut scopes, &slice.scopes), (&mut frames, &slice.apollo_frames)]
            {
                rows.iter().for_each(|(index, row)| slot(sums, *index).merge(row));
            }
            share_ns = share_ns.saturating_add(slice.share_ns);
        }
        (scopes, frames, share_ns)
    }
}
