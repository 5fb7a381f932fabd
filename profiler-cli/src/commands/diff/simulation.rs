//! Seeded simulations of the verdicts. `docs/comparing.md` has the rates that they measure.

use super::calls::Calls;
use super::verdict::{Doubt, Verdict, judge_all};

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

/// A program whose calls take about 10 ms. Spreads are those of logarithms.
#[derive(Clone, Copy, Debug)]
struct Program {
    scopes: usize,
    calls: usize,
    runs: usize,
    /// Noise that is new in every call.
    jitter: f64,
    /// Noise that carries over from call to call, and the share of it that does.
    wander: (f64, f64),
    /// Noise that lasts a whole run: that of all scopes together, and each scope's own.
    by_run: (f64, f64),
}

const PLAIN: Program =
    Program { scopes: 10, calls: 30, runs: 1, jitter: 0.0, wander: (0.0, 0.0), by_run: (0.0, 0.0) };

impl Program {
    /// The first scope is slower by `factor`.
    fn side(self, factor: f64, random: &mut Random) -> Vec<Calls> {
        let mut scopes: Vec<Calls> = (0..self.scopes).map(|_| Calls::default()).collect();
        let (wander, kept) = self.wander;
        for run in 0..self.runs {
            let pace = self.by_run.0 * random.normal();
            for (index, calls) in scopes.iter_mut().enumerate() {
                let level = pace + self.by_run.1 * random.normal();
                let mut state = random.normal();
                for _ in 0..self.calls {
                    state = kept * state + (1.0 - kept * kept).sqrt() * random.normal();
                    let ns = 1e7 * (level + wander * state).exp() * random.noise(self.jitter);
                    let ns = if index == 0 { ns * factor } else { ns };
                    calls.add_call(ns as u64, (self.runs > 1).then_some(run));
                }
            }
        }
        scopes
    }

    /// The share of comparisons that fail: with a `factor` of 1 by any scope, else by the first.
    fn failures(self, factor: f64) -> f64 {
        let trials = std::env::var("DIFF_TRIALS").map_or(30, |trials| trials.parse().unwrap());
        let fails = |seed: &u64| {
            let mut random = Random(seed << 32 | self.calls as u64);
            let (old, new) = (self.side(1.0, &mut random), self.side(factor, &mut random));
            let scopes: Vec<_> = old.iter().zip(&new).map(|(old, new)| [old, new]).collect();
            let judged = judge_all(&scopes, 0.1);
            let counted = if factor == 1.0 { &judged[..] } else { &judged[..1] };
            counted.iter().any(|judgement| judgement.verdict == Verdict::Slower)
        };
        let share = (0..trials).filter(fails).count() as f64 / trials as f64;
        println!("{self:?} x{factor}: {:.1}%", 100.0 * share);
        share
    }
}

#[test]
fn a_program_against_itself_rarely_fails() {
    let programs = [
        Program { scopes: 100, calls: 5, jitter: 0.1, ..PLAIN },
        Program { scopes: 100, calls: 5, jitter: 0.3, ..PLAIN },
        Program { scopes: 100, calls: 3, jitter: 0.3, ..PLAIN },
        Program { scopes: 100, calls: 5, wander: (0.1, 0.9), ..PLAIN },
        Program { scopes: 1, calls: 5, jitter: 0.3, ..PLAIN },
        Program { calls: 10, jitter: 0.3, ..PLAIN },
        Program { jitter: 0.3, ..PLAIN },
        Program { wander: (0.2, 0.9), ..PLAIN },
        Program { calls: 200, wander: (0.3, 0.9), ..PLAIN },
        Program { calls: 200, wander: (0.2, 0.98), ..PLAIN },
        Program { scopes: 1, calls: 200, wander: (0.3, 0.95), ..PLAIN },
        Program { runs: 5, jitter: 0.05, by_run: (0.1, 0.0), ..PLAIN },
        Program { runs: 5, jitter: 0.05, by_run: (0.15, 0.1), ..PLAIN },
        Program { runs: 2, jitter: 0.05, by_run: (0.0, 0.15), ..PLAIN },
    ];
    let shares = programs.map(|program| program.failures(1.0));
    assert!(shares.iter().all(|share| *share < 0.07), "{shares:?}");
    assert!(shares.iter().sum::<f64>() <= 0.01 * shares.len() as f64, "{shares:?}");
}

#[test]
fn twenty_percent_is_caught() {
    for program in [
        Program { scopes: 100, calls: 5, jitter: 0.015, ..PLAIN },
        Program { calls: 10, jitter: 0.03, ..PLAIN },
        Program { jitter: 0.05, ..PLAIN },
        Program { jitter: 0.1, ..PLAIN },
        Program { calls: 200, jitter: 0.2, ..PLAIN },
        Program { calls: 1000, wander: (0.05, 0.9), ..PLAIN },
        Program { calls: 200, wander: (0.1, 0.7), ..PLAIN },
        Program { runs: 5, jitter: 0.05, by_run: (0.0, 0.03), ..PLAIN },
        Program { runs: 10, jitter: 0.05, by_run: (0.1, 0.03), ..PLAIN },
    ] {
        let share = program.failures(1.2);
        assert!(share >= 0.7, "{program:?}: {share}");
    }
}

#[test]
fn a_drift_as_slow_as_the_run_costs_accuracy_both_ways() {
    let hidden = Program { calls: 200, jitter: 0.2, wander: (0.1, 0.98), ..PLAIN };
    assert!(hidden.failures(1.0) <= 0.1);
    assert!(Program { calls: 200, wander: (0.05, 0.9), ..PLAIN }.failures(1.2) >= 0.4);
}

#[test]
fn six_percent_is_below_the_threshold() {
    for (calls, jitter) in [(30, 0.05), (30, 0.1), (200, 0.1)] {
        assert!(Program { calls, jitter, ..PLAIN }.failures(1.06) < 0.04);
    }
}

fn calls(times: impl IntoIterator<Item = f64>) -> Calls {
    let mut calls = Calls::default();
    times.into_iter().for_each(|ns| calls.add_call(ns as u64, None));
    calls
}

fn verdict(old: impl IntoIterator<Item = f64>, new: impl IntoIterator<Item = f64>) -> Verdict {
    judge_all(&[[&calls(old), &calls(new)]], 0.1)[0].verdict
}

#[test]
fn an_unsteady_machine_explains_what_all_scopes_share_but_no_more() {
    let verdicts = |factors: [f64; 8], pace: fn(usize) -> f64| {
        let mut random = Random(3);
        let mut run = |ns: f64, pace: fn(usize) -> f64| {
            calls((0..200).map(|at| ns * pace(at) * random.noise(0.02)))
        };
        let sides = factors.map(|factor| [run(1e6, |_| 1.0), run(1e6 * factor, pace)]);
        let judged = judge_all(&sides.each_ref().map(<[Calls; 2]>::each_ref), 0.1);
        [judged[0].verdict, judged[1].verdict]
    };
    let unsteady = |at: usize| [1.0, 1.06][at / 25 % 2];
    let machine = Verdict::Unsure(Doubt::Machine);
    assert_eq!(verdicts([1.2; 8], |_| 1.0), [Verdict::Slower; 2]);
    assert_eq!(verdicts([1.2; 8], unsteady), [machine; 2]);
    assert_eq!(verdicts([2.5; 8], unsteady), [Verdict::Slower; 2]);
    assert_eq!(
        verdicts([1.6, 1.2, 1.2, 1.2, 1.2, 1.2, 1.2, 1.2], unsteady),
        [Verdict::Slower, machine]
    );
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
    let mut run = |count, ns: f64| (0..count).map(|_| ns * random.noise(0.1)).collect::<Vec<_>>();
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
    let one_in =
        |n: u32, rare: f64, rest: f64| (0..300).map(move |i| if i % n == 0 { rare } else { rest });
    let some_calls = Verdict::Unsure(Doubt::SomeCalls);
    assert_eq!(verdict([1e6; 300], one_in(4, 4e6, 1e6)), some_calls);
    assert_eq!(verdict([1e6; 300], one_in(4, 1e6, 4e6)), some_calls);
    assert_eq!(verdict(one_in(4, 50.0, 1e6), one_in(4, 50.0, 1.2e6)), Verdict::Slower);
}
