//! Three sums in one word, so that a call which is counted advances them all with one addition.

use profiler_log::events::UntimedCalls;

/// ```text
///  63         40 39         26 25          0
/// | phase       | calls       | time        |
/// ```
///
/// Each site has a *step* of the same form. The calls and their time are those since the thread's last
/// begin or end. A call is a sample if it leaves the phase below its site's *threshold*.
#[derive(Clone, Copy)]
pub(super) struct Odometer(pub(super) u64);

const CALLS_SHIFT: u32 = 26;
const PHASE_SHIFT: u32 = 40;
const SUMS: u64 = (1 << PHASE_SHIFT) - 1;
const UNITS_PER_NS: u64 = 4;
/// The golden ratio's share of a full turn. A phase that advances by this gives each place in a loop its
/// share of the samples, whatever the loop's length, and far more evenly than random numbers would.
const PHASE_STEP: u64 = 10_368_889 << PHASE_SHIFT;
/// No site has a lower share of samples.
const LEAST_SHARE: f64 = 1.0 / 65_536.0;

impl Odometer {
    /// A thread's first. Threads that do the same must not all take the same calls as samples, so it
    /// depends on a `seed`.
    pub(super) fn start(seed: u64) -> Self {
        Self(super::registry::mix(seed, seed << 32) & !SUMS)
    }

    /// The step of a site whose calls take `call_ns`.
    pub(super) fn step(call_ns: f64) -> Self {
        let time = ((call_ns * UNITS_PER_NS as f64).round() as u64).min((1 << CALLS_SHIFT) - 1);
        Self(PHASE_STEP | 1 << CALLS_SHIFT | time)
    }

    /// The threshold of a site with this `share` of samples.
    pub(super) fn threshold(share: f64) -> u64 {
        (share.max(LEAST_SHARE) * u64::MAX as f64) as u64
    }

    #[inline(always)]
    pub(super) fn after(self, step: Self) -> Self {
        Self(self.0.wrapping_add(step.0))
    }

    #[inline(always)]
    pub(super) fn is_sample(self, threshold: u64) -> bool {
        self.0 < threshold
    }

    /// Only the phase, or only the other two sums.
    #[inline]
    pub(super) fn phase(self) -> Self {
        Self(self.0 & !SUMS)
    }

    #[inline]
    pub(super) fn sums(self) -> Self {
        Self(self.0 & SUMS)
    }

    pub(super) fn untimed(self, precedes_sample: bool) -> UntimedCalls {
        let ns = (self.0 & ((1 << CALLS_SHIFT) - 1)) / UNITS_PER_NS;
        UntimedCalls { calls: self.sums().0 >> CALLS_SHIFT, ns, precedes_sample }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_place_in_a_loop_gets_its_share_of_the_samples() {
        let cases =
            [(0.5, 2), (1.0 / 64.0, 64), (1.0 / 64.0, 55), (0.01, 100), (0.01, 1000), (0.003, 7)];
        for (share, length) in cases {
            let (step, threshold) = (Odometer::step(1.5), Odometer::threshold(share));
            let (mut odometer, mut samples) = (Odometer::start(3), vec![0; length]);
            for call in 0..(100.0 / share) as usize * length {
                let UntimedCalls { calls, ns, .. } = odometer.untimed(false);
                odometer = odometer.after(step);
                if odometer.is_sample(threshold) {
                    assert_eq!(ns, calls * 3 / 2);
                    (samples[call % length], odometer) =
                        (samples[call % length] + 1, odometer.phase());
                }
            }
            // Random numbers would be out by 10 on average, and by 30 somewhere.
            assert!(samples.iter().all(|it| (90..=110).contains(it)), "{share}: {samples:?}");
        }
    }
}
