//! Learns how long the calls of one name usually take, from a sample of the latest calls.

use std::ops::RangeInclusive;

/// Nothing counts as slow until this many calls have been sampled.
const LEAST_SAMPLES: u64 = 8;
const KEPT_SAMPLES: usize = 64;
/// A slow call exceeds the usual time by at least this much. An interrupt can delay any call, but
/// by less.
const LEAST_EXCESS_NS: u64 = 300_000;
/// The mean number of calls between two samples grows up to what takes [`GAP_NS`], within this range.
/// A sample costs several times what a short call does.
const MAX_MEAN_GAPS: RangeInclusive<u64> = 64..=4096;
const GAP_NS: u64 = 1_000_000;
/// The next sample comes this soon after a slow call, so that a lasting change is learnt quickly.
pub(super) const MAX_GAP_AFTER_SLOW: u32 = 64;

#[derive(Default)]
pub(super) struct UsualTime {
    /// A ring of at most [`KEPT_SAMPLES`].
    samples: Vec<u64>,
    /// How many samples there have been, including those that were overwritten.
    taken: u64,
    /// A call is slow above this. `None` until enough calls have been seen.
    pub(super) slow_above_ns: Option<u64>,
    /// The lowest that `slow_above_ns` has ever been.
    pub(super) lowest_slow_above_ns: Option<u64>,
    p90_ns: u64,
}

impl UsualTime {
    /// Adds a call's time, and returns how many calls to skip before the next sample.
    pub(super) fn sample(&mut self, ns: u64) -> u32 {
        match self.samples.get_mut(self.taken as usize % KEPT_SAMPLES) {
            Some(oldest) => *oldest = ns,
            None => self.samples.push(ns),
        }
        self.taken += 1;
        if self.taken == LEAST_SAMPLES || self.taken % 16 == 0 {
            let mut sorted = [0; KEPT_SAMPLES];
            let sorted = &mut sorted[..self.samples.len()];
            sorted.copy_from_slice(&self.samples);
            // A name may have a quick and a slow kind of call, both normal. With the median in
            // place of the 90th percentile, the second kind would always count as slow.
            let (_, &mut p90, _) = sorted.select_nth_unstable((sorted.len() - 1) * 9 / 10);
            let above_ns = p90.saturating_add(p90.max(LEAST_EXCESS_NS));
            (self.slow_above_ns, self.p90_ns) = (Some(above_ns), p90);
            self.lowest_slow_above_ns =
                Some(self.lowest_slow_above_ns.unwrap_or(above_ns).min(above_ns));
        }
        // The gaps vary, so that work which recurs every so many calls is sampled too.
        let max_gap =
            (GAP_NS / (self.p90_ns + 1)).clamp(*MAX_MEAN_GAPS.start(), *MAX_MEAN_GAPS.end());
        let mean_gap = (self.taken / KEPT_SAMPLES as u64).saturating_pow(2).min(max_gap);
        let random = self.taken.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        ((random * (2 * mean_gap + 1)) >> 32) as u32
    }
}
