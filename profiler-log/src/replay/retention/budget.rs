//! Limits how many bytes `PROFILER_KEEP` writes.
//!
//! Single calls share a token bucket: credit grows with time, and each call that is written uses
//! some. The more a call matters, the less credit has to be left for it. Folds are never refused, so
//! they are instead written less often the larger they are.

const SECOND_NS: u64 = 1_000_000_000;
/// Together these two rates come to 37 MB an hour.
const CALL_BYTES_PER_SECOND: i64 = 4 << 10;
const SUM_BYTES_PER_SECOND: u64 = 6 << 10;
/// Credit can be saved up for this many calls, or to this many bytes if that is more.
const BURST_CALLS: usize = 6000;
const LEAST_BURST_BYTES: usize = 128 << 10;
/// Folds are written at least this often.
const MAX_SUMS_AGE_NS: u64 = 30 * SECOND_NS;

/// How much a call matters. Its value is how many quarters of a burst must be left for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    /// It is among the longest of its name.
    Worst = -4,
    Serious = 0,
    /// The descendants of a call that can do without them, because they can be folded.
    Detail = 2,
    /// A busy machine delays many calls by this little.
    Minor = 3,
}

pub(in crate::replay) struct Budget {
    /// About how many bytes a call takes.
    call_bytes: i64,
    burst_bytes: i64,
    /// At most `burst_bytes`, and at least twice that below 0.
    credit: i64,
    credited_ns: u64,
    /// The time at which the folds so far will have been paid for.
    sums_paid_ns: u64,
}

impl Budget {
    pub(super) fn new(call_bytes: usize) -> Self {
        let burst_bytes = (BURST_CALLS * call_bytes).max(LEAST_BURST_BYTES) as i64;
        let call_bytes = call_bytes as i64;
        Self { call_bytes, burst_bytes, credit: burst_bytes, credited_ns: 0, sums_paid_ns: 0 }
    }

    /// Adds the credit for the time up to `now_ns`.
    pub(super) fn advance_to(&mut self, now_ns: u64) {
        let seconds = now_ns.saturating_sub(self.credited_ns) / SECOND_NS;
        self.credited_ns += seconds * SECOND_NS;
        self.add(seconds as i64 * CALL_BYTES_PER_SECOND);
    }

    fn add(&mut self, bytes: i64) {
        self.credit = (self.credit + bytes).clamp(-2 * self.burst_bytes, self.burst_bytes);
    }

    /// Whether enough credit would be left after this many `nodes`.
    pub(super) fn allows(&self, need: Need, nodes: usize) -> bool {
        self.credit - nodes as i64 * self.call_bytes > self.burst_bytes / 4 * need as i64
    }

    /// Charges an estimate for nodes that will be written, because their frame may come much later.
    pub(in crate::replay) fn charge(&mut self, nodes: usize) {
        self.add(-(nodes as i64) * self.call_bytes);
    }

    /// Replaces the estimate for `charged` nodes by their share of a frame with `all` nodes and this
    /// many `bytes`. Returns the other nodes' share.
    pub(in crate::replay) fn settle_charge(
        &mut self,
        [charged, all]: [usize; 2],
        bytes: usize,
    ) -> usize {
        let share = (bytes as u64 * charged.min(all) as u64 / all.max(1) as u64) as usize;
        self.add(charged as i64 * self.call_bytes - share as i64);
        bytes - share
    }

    /// Notes that a thread has written this many `bytes` of folds. Returns when it may write more.
    pub(in crate::replay) fn pace_sums(&mut self, bytes: usize, now_ns: u64) -> u64 {
        let cost_ns = bytes as u64 * SECOND_NS / SUM_BYTES_PER_SECOND;
        self.sums_paid_ns = (self.sums_paid_ns.max(now_ns) + cost_ns).min(now_ns + MAX_SUMS_AGE_NS);
        self.sums_paid_ns
    }
}
