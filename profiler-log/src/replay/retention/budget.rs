//! Limits how many bytes of single calls `PROFILER_KEEP` writes, and prefers the slowest calls.
//!
//! It is a token bucket: credit grows with time, and each call that is written uses some. The
//! slower a call is, the less credit has to be left for it to be written.
//!
//! Bytes are the tree's estimate of a frame's memory, which is about 1.7 times its text.

const BYTES_PER_SECOND: i64 = 6 << 10;
/// The most credit that can be saved up. The slowest calls may also go this far into debt.
const MAX_CREDIT: i64 = 1 << 20;
/// A call that exceeds its limit by less than [`SERIOUS_EXCESS_NS`] is written only while there is
/// more credit than this. A busy machine delays many calls by that little.
const RESERVE: i64 = MAX_CREDIT - (48 << 10);
const SERIOUS_EXCESS_NS: u64 = 2_000_000;
/// How many of the slowest calls are remembered, and for how long.
const WORST_CALLS: usize = 8;
const WORST_FOR_NS: u64 = 60_000_000_000;

/// How much a call deserves to be written.
#[derive(Clone, Copy, Debug)]
pub(super) struct Priority {
    /// By how much the call's time exceeds its limit.
    pub(super) excess_ns: u64,
    /// The user would expect to see it, for example because it exceeds a limit of theirs or
    /// panicked.
    pub(super) is_expected: bool,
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

    /// Whether there is enough credit for a call of this priority.
    pub(super) fn allows(&mut self, priority: Priority, now_ns: u64) -> bool {
        let seconds = now_ns.saturating_sub(self.credited_ns) / 1_000_000_000;
        self.credited_ns += seconds * 1_000_000_000;
        self.credit = MAX_CREDIT.min(self.credit + seconds as i64 * BYTES_PER_SECOND);
        self.worst.retain(|(_, at_ns)| now_ns.saturating_sub(*at_ns) < WORST_FOR_NS);

        debug_assert!(self.credit.abs() <= MAX_CREDIT && self.worst.len() <= WORST_CALLS);
        let Priority { excess_ns, is_expected } = priority;
        let floor = match self.worst.iter().take_while(|worse| worse.0 >= excess_ns).count() {
            // A call with twice the excess of any recent one is always written. Each such call
            // doubles the record, so there cannot be many.
            0 if excess_ns / 2 > self.worst.first().map_or(0, |worst| worst.0) => i64::MIN,
            worse if worse < WORST_CALLS && excess_ns > 0 => -MAX_CREDIT,
            _ if is_expected || excess_ns >= SERIOUS_EXCESS_NS => 0,
            _ => RESERVE,
        };
        self.credit > floor
    }

    /// Whether there is credit for a typical call, which is written only for comparison.
    pub(super) fn allows_typical(&self) -> bool {
        self.credit > 0
    }

    /// Enters a call that is being written in the list of the slowest.
    pub(super) fn rank(&mut self, priority: Priority, now_ns: u64) {
        let place = self.worst.partition_point(|worse| worse.0 >= priority.excess_ns);
        self.worst.insert(place, (priority.excess_ns, now_ns));
        self.worst.truncate(WORST_CALLS);
    }

    pub(super) fn charge(&mut self, bytes: usize) {
        self.credit = (self.credit - bytes as i64).max(-MAX_CREDIT);
    }
}
