//! The values of one name in both runs.

use std::collections::HashMap;

use profiler_log::{Datum, NameId, Value};

use super::key::{ValueKey, hash};
use super::matching::Mismatch;

/// What the first pass learns about one name in one run.
#[derive(Clone, Copy, Debug)]
pub(super) struct ValueCounts {
    id: NameId,
    count: u64,
    /// The key of the thread that recorded it. `None` if several did.
    pub(super) thread: Option<u64>,
    /// The sum of the values' hashes, which does not depend on their order.
    digest: u64,
    /// A hash of the values in their order, and the time of the latest. `None` if the log does not
    /// have them in the order of time.
    sequence: Option<(u64, u64)>,
    has_cut_texts: bool,
}

impl ValueCounts {
    pub(super) fn new(id: NameId, thread: u64) -> Self {
        let (thread, sequence) = (Some(thread), Some((0, 0)));
        Self { id, count: 0, thread, digest: 0, sequence, has_cut_texts: false }
    }

    pub(super) fn add(&mut self, value: &Value, thread: u64) {
        let key = hash(ValueKey::of(&value.datum));
        self.count += 1;
        self.has_cut_texts |= value.datum.is_cut();
        self.thread = self.thread.filter(|own| *own == thread);
        self.digest = self.digest.wrapping_add(key);
        let earlier = self.sequence.filter(|(_, latest_ns)| *latest_ns <= value.at_ns);
        self.sequence = earlier.map(|(earlier, _)| (hash((earlier, key)), value.at_ns));
    }
}

/// Where and when a value was recorded.
#[derive(Clone, Debug)]
pub struct ValueSighting {
    pub datum: Datum,
    /// Its place in time among the values of its name, from 1.
    pub occurrence: u64,
    /// How many values came before it, of all names that both runs have.
    pub(super) position: u64,
    pub path: Vec<String>,
    pub file: String,
    pub line: u32,
}

#[derive(Debug, Default)]
pub struct ValueSeries {
    pub name: String,
    pub(super) counts: [Option<ValueCounts>; 2],
    /// Some of its values are only in a summary, in either run.
    pub(super) is_summarised: bool,
    /// Whether the nth value is compared with the nth, and not with any equal one.
    pub in_order: bool,
    pub(super) mismatch: Mismatch,
    /// Each run's earliest value that has no match.
    pub first: [Option<ValueSighting>; 2],
}

impl ValueSeries {
    pub fn count(&self, side: usize) -> u64 {
        self.counts[side].map_or(0, |counts| counts.count)
    }

    /// How many values have no counterpart, in the run that has more of those.
    pub fn differing(&self) -> u64 {
        self.mismatch.unmatched[0].max(self.mismatch.unmatched[1])
    }

    /// The first difference in the new run, or in the old run if the new has none.
    pub fn first_difference(&self) -> Option<&ValueSighting> {
        self.first.iter().flatten().next_back()
    }

    pub fn has_cut_texts(&self) -> bool {
        self.counts.iter().flatten().any(|counts| counts.has_cut_texts)
    }

    pub fn is_only_reordered(&self) -> bool {
        matches!(self.counts, [Some(old), Some(new)] if old.digest == new.digest)
            && self.differing() > 0
    }

    pub(super) fn is_shared(&self) -> bool {
        self.counts.iter().all(Option::is_some)
    }

    /// Whether the first pass has already shown that the runs agree.
    pub(super) fn is_identical(&self) -> bool {
        let [Some(old), Some(new)] = self.counts else { return false };
        let has_same_order =
            old.sequence.zip(new.sequence).is_some_and(|(old, new)| old.0 == new.0);
        old.digest == new.digest && (has_same_order || !self.in_order)
    }

    /// A sort key that puts the earliest difference first. The runs agree up to that point, so
    /// positions in the two can be compared.
    pub(super) fn precedence(&self) -> impl Ord + use<> {
        let position = self.first_difference().map(|seen| seen.position);
        (self.differing() == 0, !self.is_shared(), position, self.first.iter().all(Option::is_some))
    }
}

/// The index in `all` of each name that one run has.
pub(super) fn indices(all: &[ValueSeries], side: usize) -> HashMap<NameId, usize> {
    let ids = all.iter().map(|series| series.counts[side].map(|counts| counts.id));
    ids.enumerate().filter_map(|(place, id)| Some((id?, place))).collect()
}
