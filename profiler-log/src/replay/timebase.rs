//! Converts ticks to nanoseconds of the monotonic clock.
//!
//! In each turn the writer reads both clocks at once. Such a pair is an *anchor*, and ticks are
//! interpolated between anchors. Times therefore have no steps and cannot drift, and there is no
//! calibration to wait for at the start. If the rate between two anchors is off, the counter has jumped
//! there, and each tick goes with the nearer anchor.

use std::collections::VecDeque;

use crate::events::{TICK_MASK, TICK_SHIFT, Word};

const SLOPE_SCALE: f64 = (TICK_MASK + 1) as f64;
/// A thread can be preempted between taking a stamp and publishing it, so this many old intervals
/// are kept.
const KEPT_INTERVALS: usize = 64;
/// The counter has jumped if an interval's ticks, at the known rate, miss its time by more than
/// this fraction plus this many nanoseconds.
const RATE_TOLERANCE: f64 = 0.02;
const ANCHOR_TOLERANCE_NS: f64 = 20_000.0;
/// A shorter interval does not measure the rate well enough.
const MIN_RATE_INTERVAL_NS: u64 = 200_000;
/// After this many apparent jumps in a row, the rate itself is taken to have changed.
const JUMPS_TO_RELEARN: u32 = 3;
/// A stamp in no kept interval is taken to be late if it is at most this old. Otherwise it is taken
/// to be ahead of the latest anchor.
const MAX_LATENESS_NS: f64 = 60e9;

#[derive(Clone, Copy, Debug)]
struct Anchor {
    ticks: u64,
    ns: u64,
}

/// The time between two anchors.
#[derive(Clone, Copy, Debug)]
pub(super) struct Interval {
    start: Anchor,
    end: Anchor,
    /// The ticks from `start` to `end`, or 0 if the counter jumped between them.
    ticks: u64,
    /// Nanoseconds per tick, times [`SLOPE_SCALE`].
    slope: u64,
}

impl Interval {
    /// The time of a stamp. `None` if it is not in this interval.
    #[inline(always)]
    pub(super) fn interpolate(&self, ticks: u64) -> Option<u64> {
        // The ticks are shifted to the top of the word. The subtraction then wraps just as the
        // stored 46 bits do, and the time is the high half of one product.
        let age = (self.end.ticks << TICK_SHIFT).wrapping_sub(ticks << TICK_SHIFT);
        let age_ns = (u128::from(age) * u128::from(self.slope)) >> 64;
        (age < self.ticks << TICK_SHIFT).then(|| self.end.ns.wrapping_sub(age_ns as u64))
    }

    /// In an interval with a jump, converts a stamp from whichever anchor is nearer to it.
    fn convert_from_nearer_anchor(&self, ticks: u64, ns_per_tick: f64) -> Option<u64> {
        let ns_between =
            |from: u64, to: u64| ((to.wrapping_sub(from) & TICK_MASK) as f64 * ns_per_tick) as u64;
        let (after, before) =
            (ns_between(self.start.ticks, ticks), ns_between(ticks, self.end.ticks));
        let fits = after.min(before) <= self.end.ns - self.start.ns;
        fits.then(|| if after < before { self.start.ns + after } else { self.end.ns - before })
    }
}

/// Converts ticks to time, by the latest anchors. An anchor is the ticks and the nanoseconds of one
/// moment.
pub struct Timebase {
    /// Nearly all stamps lie in this one.
    pub(super) latest: Interval,
    /// Newest first.
    earlier: VecDeque<Interval>,
    /// The rate of the latest interval that was long enough and had no jump.
    ns_per_tick: Option<f64>,
    jumps_in_a_row: u32,
}

impl Timebase {
    /// A timebase whose first anchor comes before all events.
    pub fn new((ticks, ns): (u64, u64)) -> Self {
        let anchor = Anchor { ticks, ns };
        let latest = Interval { start: anchor, end: anchor, ticks: 1, slope: 0 };
        Self { latest, earlier: VecDeque::new(), ns_per_tick: None, jumps_in_a_row: 0 }
    }

    /// The time of the latest anchor.
    pub fn now_ns(&self) -> u64 {
        self.latest.end.ns
    }

    /// A timebase for a dead run. Its last events came after the writer's last anchor, so the rate
    /// is extended by `reach_ns` on both sides. `None` if the numbers cannot be those of a clock.
    pub(crate) fn extended(
        [first, last]: [(u64, u64); 2],
        ns_per_tick: f64,
        reach_ns: u64,
    ) -> Option<Self> {
        let ticks_in = |ns: u64| (ns as f64 / ns_per_tick) as u64;
        let before_ns = reach_ns.min(first.1);
        let mut timebase =
            Self::new((first.0.wrapping_sub(ticks_in(before_ns)), first.1 - before_ns));
        let end = (last.0.wrapping_add(ticks_in(reach_ns)), last.1.checked_add(reach_ns)?);
        [first, last, end].into_iter().for_each(|anchor| timebase.advance_to(anchor));
        ((1e-3..1e3).contains(&ns_per_tick) && end.1 < 1 << 62).then_some(timebase)
    }

    pub(crate) fn latest_anchor(&self) -> (u64, u64) {
        (self.latest.end.ticks, self.latest.end.ns)
    }

    pub(crate) fn ns_per_tick(&self) -> f64 {
        self.ns_per_tick.unwrap_or(self.latest.slope as f64 / SLOPE_SCALE)
    }

    /// Adds an anchor.
    pub fn advance_to(&mut self, (ticks, ns): (u64, u64)) {
        let (start, end) = (self.latest.end, Anchor { ticks, ns });
        let Some(interval_ns) = ns.checked_sub(start.ns).filter(|&interval_ns| interval_ns > 0)
        else {
            return;
        };
        let ticks = ticks.wrapping_sub(start.ticks);
        let rate = interval_ns as f64 / ticks as f64;
        let is_off = |known: f64| {
            let error_ns = (ticks as f64 * known - interval_ns as f64).abs();
            error_ns > interval_ns as f64 * RATE_TOLERANCE + ANCHOR_TOLERANCE_NS
        };
        let jumped = ticks == 0 || ticks > TICK_MASK / 2 || self.ns_per_tick.is_some_and(is_off);
        self.jumps_in_a_row = if jumped { self.jumps_in_a_row + 1 } else { 0 };
        if !jumped && interval_ns >= MIN_RATE_INTERVAL_NS {
            self.ns_per_tick = Some(rate);
        } else if self.jumps_in_a_row >= JUMPS_TO_RELEARN {
            self.ns_per_tick = None;
        }
        let slope = (rate * SLOPE_SCALE) as u64;
        self.earlier.truncate(KEPT_INTERVALS);
        self.earlier.push_front(self.latest);
        self.latest = Interval { start, end, ticks: if jumped { 0 } else { ticks }, slope };
    }

    /// The time of an event's `word`, unless it is an argument, which has none.
    pub(super) fn time_of(&self, word: u64) -> Option<u64> {
        Word::has_ticks(word).then(|| self.time_at(Word::ticks(word)))
    }

    /// How many of `words` come no later than `until_ns`, and the time of the event after them.
    pub fn count_until<W>(&self, words: W, until_ns: u64) -> (usize, Option<u64>)
    where
        W: ExactSizeIterator<Item = u64> + Clone,
    {
        // An argument has the time of the event that it belongs to.
        let time_at = |index: usize| words.clone().skip(index).find_map(|word| self.time_of(word));
        let (mut low, mut high) = (0, words.len());
        while low < high {
            let middle = (low + high) / 2;
            match time_at(middle).is_none_or(|ns| ns <= until_ns) {
                true => low = middle + 1,
                false => high = middle,
            }
        }
        (low, time_at(low))
    }

    /// The time of a stamp. Only the bits of [`TICK_MASK`] count.
    #[inline]
    pub(super) fn time_at(&self, ticks: u64) -> u64 {
        self.latest.interpolate(ticks).unwrap_or_else(|| self.convert_outside_latest(ticks))
    }

    /// The time of a stamp that is not in the latest interval.
    #[cold]
    fn convert_outside_latest(&self, ticks: u64) -> u64 {
        let rate = self.ns_per_tick();
        let mut intervals = std::iter::once(&self.latest).chain(&self.earlier);
        let in_an_interval = intervals.find_map(|interval| match interval.ticks {
            0 => interval.convert_from_nearer_anchor(ticks, self.ns_per_tick?),
            _ => interval.interpolate(ticks),
        });
        in_an_interval.unwrap_or_else(|| {
            let age = self.latest.end.ticks.wrapping_sub(ticks) & TICK_MASK;
            match age as f64 * rate {
                age_ns if age_ns < MAX_LATENESS_NS => {
                    self.now_ns().saturating_sub(age_ns as u64).max(self.latest_jump_ns())
                }
                // The stamp is ahead of the anchor, as when one processor's counter leads by a
                // little.
                _ => self.now_ns(),
            }
        })
    }

    /// The time of the latest jump. A stamp in no kept interval cannot be placed before it, because
    /// the counter had other values then.
    fn latest_jump_ns(&self) -> u64 {
        let mut intervals = std::iter::once(&self.latest).chain(&self.earlier);
        intervals.find(|interval| interval.ticks == 0).map_or(0, |jump| jump.start.ns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    /// Three ticks a nanosecond, anchored each millisecond for 10 ms from one second.
    fn steady(first_ticks: u64) -> Timebase {
        let mut timebase = Timebase::new((first_ticks, 1000 * MS));
        (1..=10).for_each(|n| timebase.advance_to((first_ticks + 3 * n * MS, (1000 + n) * MS)));
        timebase
    }

    #[track_caller]
    fn assert_near(timebase: &Timebase, ticks: u64, expected_ns: u64) {
        let ns = timebase.time_at(ticks & TICK_MASK);
        assert!(ns.abs_diff(expected_ns) <= 2, "{ns} is not {expected_ns}");
    }

    #[test]
    fn ticks_are_placed_across_spans_and_across_the_wrap_of_their_bits() {
        let first = 5 * (TICK_MASK + 1) - 28 * MS;
        let timebase = steady(first);
        for ns in [1, MS, 4 * MS + 17, 9 * MS + MS / 2, 10 * MS] {
            assert_near(&timebase, first + 3 * ns, 1000 * MS + ns);
        }
        assert_near(&timebase, first + 30 * MS + 50, 1010 * MS);
    }

    #[test]
    fn a_jump_of_the_counter_moves_no_tick() {
        let first = 1 << 50;
        let hour = 3 * 3_600_000 * MS;
        for after_jump in [first - hour, first + hour, first + 100 * hour, 10 * MS] {
            let mut timebase = steady(first);
            timebase.advance_to((after_jump, 1012 * MS));
            assert_near(&timebase, first + 30 * MS + 300, 1010 * MS + 100);
            assert_near(&timebase, after_jump - 300, 1012 * MS - 100);
            timebase.advance_to((after_jump + 3 * MS, 1013 * MS));
            assert_near(&timebase, after_jump + 600, 1012 * MS + 200);
        }
    }

    #[test]
    fn a_new_rate_is_learned() {
        let mut timebase = steady(0);
        (1..=5).for_each(|n| timebase.advance_to(((30 + 2 * n) * MS, (1010 + n) * MS)));
        assert_near(&timebase, 39 * MS, 1014 * MS + MS / 2);
    }
}
