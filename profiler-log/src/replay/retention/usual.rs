//! Learns how long the calls of one name usually take, from a sample of the latest.

/// It takes this many calls to know.
const LEAST_SAMPLES: u64 = 8;
const KEPT_SAMPLES: usize = 64;
/// A slow call is at least this much slower. Interrupts delay any call by less.
const LEAST_EXCESS_NS: u64 = 300_000;
/// The most calls that are passed over between two samples, on average.
const MAX_MEAN_GAP: u64 = 64;

#[derive(Default)]
pub(super) struct Usual {
    /// A ring of at most [`KEPT_SAMPLES`].
    samples: Vec<u64>,
    taken: u64,
    /// A call is slow above this. `None` until enough calls have been seen.
    pub(super) slow_above_ns: Option<u64>,
}

impl Usual {
    /// Takes a call's time, and returns how many calls to pass over before the next.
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
            // Not the median, or the heavier of a name's two usual kinds of call would be slow.
            let (_, &mut p90, _) = sorted.select_nth_unstable((sorted.len() - 1) * 9 / 10);
            self.slow_above_ns = Some(p90.saturating_add(p90.max(LEAST_EXCESS_NS)));
        }
        // Gaps vary, so that work which comes round every so many calls is sampled too.
        let mean_gap = (self.taken / KEPT_SAMPLES as u64).min(MAX_MEAN_GAP);
        let random = self.taken.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        ((random * (2 * mean_gap + 1)) >> 32) as u32
    }
}
