//! Limits how much is written of single calls, and prefers the worst.
//!
//! Sizes are those by which frames are weighed, which is about 1.7 times their text.

const BYTES_PER_SECOND: i64 = 6 << 10;
/// How much can be saved up, and how much the worst calls can borrow.
const MAX_CREDIT: i64 = 1 << 20;
/// Calls that are late by less than [`GRAVE_NS`] must leave this much credit. A busy machine
/// delays many calls by that little.
const RESERVE: i64 = MAX_CREDIT - (48 << 10);
const GRAVE_NS: u64 = 2_000_000;
/// So many of the worst calls are remembered, each for so long.
const WORST_CALLS: usize = 8;
const WORST_FOR_NS: u64 = 60_000_000_000;

/// How much a call deserves to be written.
#[derive(Clone, Copy, Debug)]
pub(super) struct Claim {
    /// By how much it is over its limit.
    pub(super) excess_ns: u64,
    /// The user has asked for it, by a limit or by a panic.
    pub(super) is_asked_for: bool,
}

pub(super) struct Budget {
    /// Between minus and plus [`MAX_CREDIT`].
    credit: i64,
    credited_ns: u64,
    /// The excess and the time of the worst recent calls; at most [`WORST_CALLS`], worst first.
    worst: Vec<(u64, u64)>,
}

impl Budget {
    pub(super) fn new() -> Self {
        Self { credit: MAX_CREDIT, credited_ns: 0, worst: Vec::new() }
    }

    pub(super) fn allows(&mut self, claim: Claim, now_ns: u64) -> bool {
        let seconds = now_ns.saturating_sub(self.credited_ns) / 1_000_000_000;
        self.credited_ns += seconds * 1_000_000_000;
        self.credit = MAX_CREDIT.min(self.credit + seconds as i64 * BYTES_PER_SECOND);
        self.worst.retain(|(_, at_ns)| now_ns.saturating_sub(*at_ns) < WORST_FOR_NS);

        let Claim { excess_ns, is_asked_for } = claim;
        let floor = match self.worst.iter().take_while(|worse| worse.0 >= excess_ns).count() {
            // Each of these doubles the record, so there are few of them.
            0 if excess_ns / 2 > self.worst.first().map_or(0, |worst| worst.0) => i64::MIN,
            worse if worse < WORST_CALLS && excess_ns > 0 => -MAX_CREDIT,
            _ if is_asked_for || excess_ns >= GRAVE_NS => 0,
            _ => RESERVE,
        };
        self.credit > floor
    }

    /// Whether there is credit for calls that are written only to be compared with.
    pub(super) fn allows_typical(&self) -> bool {
        self.credit > 0
    }

    /// Notes a call that is being written.
    pub(super) fn rank(&mut self, claim: Claim, now_ns: u64) {
        let place = self.worst.partition_point(|worse| worse.0 >= claim.excess_ns);
        self.worst.insert(place, (claim.excess_ns, now_ns));
        self.worst.truncate(WORST_CALLS);
    }

    pub(super) fn charge(&mut self, bytes: usize) {
        self.credit = (self.credit - bytes as i64).max(-MAX_CREDIT);
    }
}
