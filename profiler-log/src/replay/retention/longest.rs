//! The longest calls of one name in the current stretch of time.
//!
//! A call that is longer than all before it sets a *record*. It is written whatever the budget says,
//! so no name can crowd out another. Few calls set one, unless each is longer than the last.

const LISTED_CALLS: usize = 8;
/// After this many records in a stretch, a call must beat the record by a margin to be certain.
const FREE_RECORDS: u32 = 16;
const MARGIN_DIVISOR: u64 = 8;

/// Where a call stands among those of its name that were written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rank {
    Record,
    AmongLongest,
    Other,
}

#[derive(Default)]
pub(super) struct Longest {
    /// Longest first, and filled up with zeros.
    times_ns: [u64; LISTED_CALLS],
    records: u32,
}

impl Longest {
    pub(super) fn record_ns(&self) -> u64 {
        self.times_ns[0]
    }

    pub(super) fn rank(&self, ns: u64) -> Rank {
        let margin_ns =
            if self.records < FREE_RECORDS { 0 } else { self.record_ns() / MARGIN_DIVISOR };
        if ns.saturating_sub(margin_ns) > self.record_ns() {
            Rank::Record
        } else if ns > self.times_ns[LISTED_CALLS - 1] {
            Rank::AmongLongest
        } else {
            Rank::Other
        }
    }

    /// Adds a call that is written.
    pub(super) fn add(&mut self, ns: u64) {
        let place = self.times_ns.partition_point(|longer| *longer >= ns);
        self.records += u32::from(place == 0);
        if place < LISTED_CALLS {
            self.times_ns[place..].rotate_right(1);
            self.times_ns[place] = ns;
        }
    }
}
