//! Decides whether a scope became slower. `docs/comparing.md` states these rules for users.

use profiler_log::{Distribution, Node};

use super::shift::{self, Shift, ratio};

/// The chance that sampling alone gives a false alarm, shared among all scopes.
const FALSE_ALARMS: f64 = 0.01;
/// With fewer calls than this, a run says nothing about its own noise.
const ENOUGH_CALLS: u64 = 5;
/// What those few calls must gain together: more than the scheduler takes now and then.
const FEW_CALLS_FLOOR_NS: u64 = 10_000_000;
/// A change per call that the clock and the recorder's own cost can make.
const CALL_FLOOR_NS: f64 = 50.0;
/// A change over all calls that a few cache misses can make.
const RUN_FLOOR_NS: f64 = 20_000.0;
/// Calls are compared one to one up to this many.
const MATCHED_CALLS: usize = 4096;

/// One scope's durations in one run.
#[derive(Debug, Default)]
pub(super) struct Calls {
    pub(super) times: Distribution,
    first: Vec<u64>,
}

impl Calls {
    pub(super) fn add(&mut self, node: &Node) {
        match node.fold() {
            Some(fold) => self.times.add_fold(fold),
            None => self.add_call(node.busy_ns()),
        }
    }

    fn add_call(&mut self, ns: u64) {
        self.times.add(ns);
        if self.first.len() < MATCHED_CALLS {
            self.first.push(ns);
        }
    }

    fn in_order(&self) -> Option<&[u64]> {
        (self.first.len() as u64 == self.times.count()).then_some(&self.first)
    }
}

/// Why a change that looks large is not believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Doubt {
    FewCalls,
    Noisy,
    SomeCalls,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Slower,
    Faster,
    Unsure(Doubt),
    Same,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Judgement {
    pub(super) verdict: Verdict,
    pub(super) factor: f64,
    /// Absent with too few calls.
    pub(super) range: Option<(f64, f64)>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Judge {
    /// The factor that counts as a change.
    limit: f64,
    z: f64,
}

impl Judge {
    /// `threshold` is a fraction, such as 0.1; `scopes` is how many will be judged.
    pub(super) fn new(threshold: f64, scopes: usize) -> Self {
        let z = shift::normal_quantile(FALSE_ALARMS / scopes.max(1) as f64);
        Self { limit: 1.0 + threshold, z }
    }

    pub(super) fn judge(self, old: &Calls, new: &Calls) -> Judgement {
        let shift = self.shift(old, new);
        let (old, new) = (&old.times, &new.times);
        let verdict = match (self.rise(old, new, shift), self.rise(new, old, shift.inverse())) {
            (Some(Ok(())), _) => Verdict::Slower,
            (_, Some(Ok(()))) => Verdict::Faster,
            (Some(Err(doubt)), _) | (_, Some(Err(doubt))) => Verdict::Unsure(doubt),
            _ if self.slow_calls_rose(old, new) => Verdict::Unsure(Doubt::SomeCalls),
            _ => Verdict::Same,
        };
        let enough = old.count().min(new.count()) >= ENOUGH_CALLS;
        Judgement {
            verdict,
            factor: shift.factor,
            range: enough.then_some((shift.low, shift.high)),
        }
    }

    fn shift(self, old: &Calls, new: &Calls) -> Shift {
        let all = shift::of_all_pairs(&old.times.sorted(), &new.times.sorted(), self.z);
        let matched = old.in_order().zip(new.in_order());
        let matched = matched.and_then(|(old, new)| shift::of_matched_calls(old, new, self.z));
        // Taking whichever is narrower by luck would overstate the confidence.
        matched.filter(|matched| matched.width().powi(2) < all.width()).unwrap_or(all)
    }

    /// `None` unless `to` looks slower than `from`; then whether to believe it.
    fn rise(self, from: &Distribution, to: &Distribution, by: Shift) -> Option<Result<(), Doubt>> {
        let calls = from.count().min(to.count());
        let gain_ns = from.percentile(50.0).max(1) as f64 * (by.factor - 1.0);
        if by.factor <= self.limit
            || gain_ns < CALL_FLOOR_NS
            || gain_ns * (calls as f64) < RUN_FLOOR_NS
        {
            return None;
        }
        if calls < ENOUGH_CALLS {
            let (before, after) = (from.percentile(90.0), to.percentile(10.0));
            let clear = ratio(before, after) >= self.limit.max(2f64.powf(1.0 / calls as f64))
                && after.saturating_sub(before).saturating_mul(calls) >= FEW_CALLS_FLOOR_NS;
            return Some(if clear { Ok(()) } else { Err(Doubt::FewCalls) });
        }
        // Half the threshold is left for what differs between two runs as a whole.
        let half = self.limit.sqrt();
        Some(match () {
            () if by.low <= half => Err(Doubt::Noisy),
            () if quick_calls_held(from, to, half) => Err(Doubt::SomeCalls),
            () => Ok(()),
        })
    }

    /// Whether the slowest tenth moved, which the typical call does not show.
    fn slow_calls_rose(self, old: &Distribution, new: &Distribution) -> bool {
        let margin = |times: &Distribution| self.z * 30.0 / (times.count() as f64).sqrt();
        let (before, after) =
            (old.percentile(90.0 + margin(old)), new.percentile(90.0 - margin(new)));
        old.count().min(new.count()) >= 30
            && ratio(before, after) > self.limit.powi(2)
            && ratio(old.mean(), new.mean()) > self.limit
            && after.saturating_sub(before) as f64 >= CALL_FLOOR_NS
    }
}

/// A busy machine delays many calls of a steady scope but lets some through; slower code delays all.
fn quick_calls_held(from: &Distribution, to: &Distribution, limit: f64) -> bool {
    let quick = from.percentile(10.0);
    // Where calls differ widely, the quick ones may be early returns that a change never touches.
    let steady = ratio(quick, from.percentile(50.0)) < 2.0;
    steady && ratio(quick, to.percentile(10.0)) <= limit
}

#[cfg(test)]
mod tests {
    use super::*;

    /// SplitMix64.
    struct Random(u64);

    impl Random {
        fn uniform(&mut self) -> f64 {
            self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
            let x = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
            ((x ^ (x >> 31)) >> 11) as f64 / (1u64 << 53) as f64
        }

        /// A log-normal factor of this spread; one in fifty is an outlier of 3 to 30 times.
        fn noise(&mut self, spread: f64) -> f64 {
            let normal = (0..12).map(|_| self.uniform()).sum::<f64>() - 6.0;
            let outlier = if self.uniform() < 0.02 { 3.0 + 27.0 * self.uniform() } else { 1.0 };
            (normal * spread).exp() * outlier
        }
    }

    fn calls(times: impl IntoIterator<Item = f64>) -> Calls {
        let mut calls = Calls::default();
        times.into_iter().for_each(|ns| calls.add_call(ns as u64));
        calls
    }

    fn verdict(old: impl IntoIterator<Item = f64>, new: impl IntoIterator<Item = f64>) -> Verdict {
        Judge::new(0.1, 5).judge(&calls(old), &calls(new)).verdict
    }

    /// Of 200 seeded pairs of runs, how many are called slower.
    fn alarms(count: usize, spread: f64, factor: f64) -> usize {
        let slower = |seed: &u64| {
            let mut random = Random(seed << 32 | count as u64);
            let mut run =
                |ns: f64| (0..count).map(|_| ns * random.noise(spread)).collect::<Vec<_>>();
            verdict(run(1e6), run(1e6 * factor)) == Verdict::Slower
        };
        let alarms = (0..200).filter(slower).count();
        println!("{count} calls, spread {spread}, factor {factor}: {alarms} of 200");
        alarms
    }

    #[test]
    fn one_distribution_raises_no_alarm() {
        for (count, spread) in [(5, 0.05), (10, 0.1), (30, 0.05), (30, 0.3), (200, 0.3)] {
            assert!(alarms(count, spread, 1.0) <= 1);
        }
    }

    #[test]
    fn a_drift_of_six_percent_raises_no_alarm() {
        for (count, spread) in [(30, 0.05), (30, 0.1), (200, 0.1)] {
            assert!(alarms(count, spread, 1.06) <= 2);
        }
    }

    #[test]
    fn twenty_percent_is_caught() {
        for (count, spread, least) in
            [(10, 0.03, 180), (30, 0.05, 199), (30, 0.1, 180), (200, 0.2, 198)]
        {
            assert!(alarms(count, spread, 1.2) >= least);
        }
    }

    #[test]
    fn the_same_series_of_unequal_jobs_is_compared_call_by_call() {
        let mut random = Random(1);
        let mut run = |ns: f64| -> Vec<f64> {
            (1..=30).map(|size| ns * f64::from(size * size) * random.noise(0.03)).collect()
        };
        assert_eq!(verdict(run(1e4), run(1.2e4)), Verdict::Slower);
        assert_eq!(verdict(run(1e4), run(1e4)), Verdict::Same);
    }

    #[test]
    fn bucketed_durations_and_unequal_counts_are_compared_per_call() {
        let mut random = Random(2);
        let mut run =
            |count, ns: f64| (0..count).map(|_| ns * random.noise(0.1)).collect::<Vec<_>>();
        assert_eq!(verdict(run(5000, 1e4), run(50, 1e4)), Verdict::Same);
        assert_eq!(verdict(run(5000, 1e4), run(9000, 1.2e4)), Verdict::Slower);
        assert_eq!(verdict(run(9000, 1.2e4), run(5000, 1e4)), Verdict::Faster);
    }

    #[test]
    fn a_single_call_must_double_and_gain_ten_milliseconds() {
        assert_eq!(verdict([1e9], [1.5e9]), Verdict::Unsure(Doubt::FewCalls));
        assert_eq!(verdict([1e6], [5e6]), Verdict::Unsure(Doubt::FewCalls));
        assert_eq!(verdict([1e9], [2.1e9]), Verdict::Slower);
        assert_eq!(verdict([1e9], [1.05e9]), Verdict::Same);
    }

    #[test]
    fn a_few_nanoseconds_are_no_change() {
        assert_eq!(verdict([30.0; 2000], [60.0; 2000]), Verdict::Same);
        assert_eq!(verdict([0.0; 2000], [10.0; 2000]), Verdict::Same);
        assert_eq!(verdict([30.0; 2000], [300.0; 2000]), Verdict::Slower);
    }

    #[test]
    fn a_change_in_some_calls_is_shown_but_not_believed() {
        let one_in = |n: u32, rare: f64, rest: f64| {
            (0..300).map(move |i| if i % n == 0 { rare } else { rest })
        };
        let some_calls = Verdict::Unsure(Doubt::SomeCalls);
        assert_eq!(verdict([1e6; 300], one_in(4, 4e6, 1e6)), some_calls);
        assert_eq!(verdict([1e6; 300], one_in(4, 1e6, 4e6)), some_calls);
        assert_eq!(verdict(one_in(4, 50.0, 1e6), one_in(4, 50.0, 1.2e6)), Verdict::Slower);
    }
}
