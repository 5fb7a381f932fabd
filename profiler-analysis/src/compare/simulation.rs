//! Seeded simulations of the verdicts.

use super::calls::{ScopeCalls, Stat};
use super::verdict::{Case, Doubt, Gate, Judgement, Risk, Ruling};
use crate::index::call::Clock;

/// SplitMix64.
struct Random(u64);

impl Random {
    fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let x = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((x ^ (x >> 31)) >> 11) as f64 / (1u64 << 53) as f64
    }

    fn normal(&mut self) -> f64 {
        (-2.0 * (1.0 - self.uniform()).ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos()
    }

    /// A log-normal factor of this spread; one in fifty is an outlier of 3 to 30 times.
    fn noise(&mut self, spread: f64) -> f64 {
        let outlier = if self.uniform() < 0.02 { 3.0 + 27.0 * self.uniform() } else { 1.0 };
        (self.normal() * spread).exp() * outlier
    }
}

fn add_run(side: &mut ScopeCalls, number: usize, times: impl IntoIterator<Item = f64>) {
    let mut run = ScopeCalls::new(true);
    times.into_iter().for_each(|ns| run.add_undisturbed(ns as u64));
    side.add_run(number, run);
}

fn judge(sides: &[ScopeCalls; 2], threshold: f64, error: f64) -> Judgement {
    let gate = Gate { threshold, stat: Stat::Median, clock: Clock::Busy };
    Case::new(sides.each_ref(), gate, true).judge(error)
}

fn one_run_each(
    old: impl IntoIterator<Item = f64>,
    new: impl IntoIterator<Item = f64>,
    scopes: f64,
) -> Judgement {
    let mut sides = <[ScopeCalls; 2]>::default();
    add_run(&mut sides[0], 0, old);
    add_run(&mut sides[1], 0, new);
    judge(&sides, 0.1, Risk::ONLY_LOOK.0 / scopes)
}

/// How many of 300 single runs are found slower. `jitter` is new in every call, and `wander` lasts.
fn slower_runs(calls: usize, (jitter, wander): (f64, f64), factor: f64) -> usize {
    let mut random = Random(calls as u64);
    let mut run = |ns: f64| {
        let mut state = random.normal();
        let next = |_| {
            state = 0.9 * state + 0.436 * random.normal();
            ns * (wander * state).exp() * random.noise(jitter)
        };
        Vec::from_iter((0..calls).map(next))
    };
    let trials = (0..300).map(|_| one_run_each(run(1e7), run(1e7 * factor), 10.0));
    trials.filter(|judgement| judgement.ruling == Ruling::Slower).count()
}

#[test]
fn with_one_run_a_side_twenty_percent_is_caught_and_noise_is_not() {
    for (calls, noise) in [(3, (0.3, 0.0)), (5, (0.3, 0.0)), (30, (0.3, 0.0)), (200, (0.0, 0.3))] {
        let alarms = slower_runs(calls, noise, 1.0);
        assert!(alarms <= 1, "{alarms} with {calls} calls and {noise:?}");
    }
    for (calls, noise) in
        [(10, (0.03, 0.0)), (30, (0.1, 0.0)), (200, (0.2, 0.0)), (1000, (0.0, 0.05))]
    {
        let caught = slower_runs(calls, noise, 1.2);
        assert!(caught >= 210, "{caught} with {calls} calls and {noise:?}");
        assert!(slower_runs(calls, noise, 1.06) <= 12, "{calls} calls and {noise:?}");
    }
}

#[test]
fn looking_again_and_again_keeps_the_false_alarms_at_one_in_a_hundred() {
    // The machine's speed differs widely from one pair of runs to the next, and by 5% within a pair.
    let fails = |seed: u64, factor: f64, threshold: f64| {
        let (mut random, mut sides) = (Random(seed << 32), <[ScopeCalls; 2]>::default());
        (1..=60).any(|runs| {
            let ns = 1e7 * (0.3 * random.normal()).exp();
            add_run(&mut sides[0], runs, [ns * random.noise(0.035)]);
            add_run(&mut sides[1], runs, [ns * factor * random.noise(0.035)]);
            let risk = if runs == 60 { Some(Risk::LAST_LOOK) } else { Risk::of_look_after(runs) };
            risk.is_some_and(|risk| judge(&sides, threshold, risk.0).ruling == Ruling::Slower)
        })
    };
    // Without a threshold, nothing but the ranges stands against a false alarm.
    let alarms = (0..1000).filter(|seed| fails(*seed, 1.0, 0.0)).count();
    let caught = (0..100).filter(|seed| fails(*seed, 1.05, 0.03)).count();
    assert!(alarms <= 10 && caught >= 90, "{alarms} false alarms, {caught} caught");
}

#[test]
fn calls_are_compared_per_call_and_job_by_job() {
    let mut random = Random(1);
    let mut jobs = |ns: f64| {
        Vec::from_iter((1..=30).map(|size| ns * f64::from(size * size) * random.noise(0.03)))
    };
    assert_eq!(one_run_each(jobs(1e4), jobs(1.2e4), 1.0).ruling, Ruling::Slower);
    let mut run =
        |count, ns: f64| Vec::from_iter((0..count).map(|_| ns * (0.1 * random.normal()).exp()));
    assert_eq!(one_run_each(run(5000, 1e4), run(50, 1e4), 1.0).ruling, Ruling::Same);
    assert_eq!(one_run_each(run(5000, 1e4), run(9000, 1.2e4), 1.0).ruling, Ruling::Slower);
    assert_eq!(one_run_each(run(9000, 1.2e4), run(5000, 1e4), 1.0).ruling, Ruling::Faster);
}

#[test]
fn a_single_call_must_double_and_a_few_nanoseconds_are_not_believed() {
    let (few, tiny) = (Some(Doubt::FewCalls), Some(Doubt::Tiny));
    for (calls, old, new, doubt) in [
        (1, 1e9, 1.05e9, few),
        (1, 1e9, 1.5e9, few),
        (1, 1e6, 5e6, few),
        (1, 1e9, 2.1e9, None),
        (2000, 30.0, 60.0, tiny),
        (2000, 0.0, 10.0, tiny),
        (2000, 30.0, 300.0, None),
    ] {
        let judgement = one_run_each(vec![old; calls], vec![new; calls], 1.0);
        assert_eq!((judgement.doubt, judgement.ruling == Ruling::Slower), (doubt, doubt.is_none()));
    }
}

#[test]
fn a_verdict_comes_with_no_range_that_gainsays_it() {
    // The machine's speed changes once in the old run, which makes the range very wide.
    let old = (0..1000).map(|call| if call < 500 { 1e5 } else { 2e6 });
    let judgement = one_run_each(old, vec![1e4; 1000], 3.0);
    assert_eq!((judgement.ruling, judgement.range), (Ruling::Faster, None));
    assert!(one_run_each(vec![1e5; 1000], vec![1e4; 1000], 3.0).range.is_some());
}
