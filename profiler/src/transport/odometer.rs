//! Three sums in one word, so that a call which is counted advances them all with one addition.

use profiler_log::events::UntimedCalls;

/// ```text
///  63         46 45         29 28          0
/// | distance    | calls       | time        |
/// ```
///
/// Each site has a *step* of the same form. The call that makes the distance overflow is a sample, so
/// the distance in a step sets its site's share of samples. The other two sums are of the calls since
/// the thread's last begin or end.
#[derive(Clone, Copy)]
pub(super) struct Odometer(pub(super) u64);

const CALLS_SHIFT: u32 = 29;
const DISTANCE_SHIFT: u32 = 46;
const SUMS: u64 = (1 << DISTANCE_SHIFT) - 1;
/// The mean distance between two samples.
const MEAN_GAP: u64 = 1 << 17;
/// With a shorter step, the calls between two samples would not fit in their bits.
const LEAST_STEP: u64 = 2;
const UNITS_PER_NS: u64 = 16;
/// The golden ratio's share of [`MEAN_GAP`].
const GOLDEN: u64 = 81_007;

impl Odometer {
    /// The step of a site with this `share` of samples, whose calls take `call_ns`.
    pub(super) fn step(share: f64, call_ns: f64) -> Self {
        let distance = ((share * MEAN_GAP as f64) as u64).clamp(LEAST_STEP, MEAN_GAP);
        let time = ((call_ns * UNITS_PER_NS as f64) as u64).min((1 << CALLS_SHIFT) - 1);
        Self(distance << DISTANCE_SHIFT | 1 << CALLS_SHIFT | time)
    }

    /// After a call with this `step`. `None` if that call is a sample.
    #[inline(always)]
    pub(super) fn after(self, step: Self) -> Option<Self> {
        self.0.checked_add(step.0).map(Self)
    }

    /// Only the distance, or only the other two sums.
    #[inline]
    pub(super) fn distance(self) -> Self {
        Self(self.0 & !SUMS)
    }

    #[inline]
    pub(super) fn sums(self) -> Self {
        Self(self.0 & SUMS)
    }

    /// After a sample with this `step`. Each sample lies at an `offset` in a stretch of the mean length.
    /// Offsets advance by the golden ratio, so they fall into step with no loop, whatever its length,
    /// and spread more evenly than random ones would.
    pub(super) fn after_sample(self, step: Self, offset: &mut u64) -> Self {
        let before = std::mem::replace(offset, (*offset + GOLDEN) % MEAN_GAP);
        let beyond = self.distance().0.wrapping_add(step.distance().0) >> DISTANCE_SHIFT;
        let left = (MEAN_GAP + *offset - before).saturating_sub(beyond).max(1);
        Self((left << DISTANCE_SHIFT).wrapping_neg() | self.sums().0)
    }

    /// A thread's first odometer and offset. Threads that do the same must not all take the same calls
    /// as samples, so they depend on a `seed`.
    pub(super) fn start(seed: u64) -> (Self, u64) {
        let offset = seed.wrapping_mul(GOLDEN) % MEAN_GAP;
        (Self(((offset + 1) << DISTANCE_SHIFT).wrapping_neg()), offset)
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
        for (share, length) in
            [(0.5, 2), (1.0 / 64.0, 64), (1.0 / 64.0, 55), (0.01, 100), (0.003, 7)]
        {
            let ((mut odometer, mut offset), step) =
                (Odometer::start(3), Odometer::step(share, 1.5));
            let (mut samples, calls) = (vec![0.0; length], (1000.0 / share) as usize * length);
            for call in 0..calls {
                odometer = odometer.after(step).unwrap_or_else(|| {
                    let UntimedCalls { calls, ns, .. } = odometer.untimed(false);
                    assert_eq!(ns, calls * 3 / 2);
                    samples[call % length] += 1.0;
                    odometer.distance().after_sample(step, &mut offset)
                });
            }
            assert!(samples.iter().all(|it| (950.0..1050.0).contains(it)), "{share}: {samples:?}");
        }
    }
}
