//! Decides which scopes became slower. `docs/comparing.md` states these rules for users.

use profiler_log::Distribution;

use super::calls::{Calls, log_of};
use super::machine::{self, Drift, MOST_DRIFT, Paces, Scope};
use super::shift::{self, Shift};

/// The chance that noise alone gives a false alarm, shared among all scopes.
const FALSE_ALARMS: f64 = 0.01;
/// With several runs, a scope is tested twice: by its own change, and by its change relative to the
/// other scopes. Each test gets this share of the scope's error. It is under a half, because a
/// run's pace is itself an estimate.
const RUN_TEST_SHARE: f64 = 0.3;
/// With fewer calls than this, a run says little about its own noise.
const ENOUGH_CALLS: u64 = 5;
/// With this many calls, a scope's median is steady enough to be compared with other scopes'.
const MANY_CALLS: u64 = 30;
/// Fewer than [`ENOUGH_CALLS`] must together become slower by this much, which is more than the
/// scheduler delays a thread now and then.
const FEW_CALLS_FLOOR_NS: f64 = 10e6;
/// A smaller change per call is ignored. The clock and the profiler's own cost can cause it.
const CALL_FLOOR_NS: f64 = 50.0;
/// A smaller change over all calls is ignored. A few cache misses can cause it.
const RUN_FLOOR_NS: f64 = 20_000.0;
/// How much slower a call can be if a busy machine has emptied the caches since the previous one.
const COLD_CALL_NS: f64 = 5000.0;
/// Cold caches are suspected only if the calls together became slower by less than this share of
/// the longest scope's time.
const COLD_SHARE: f64 = 0.002;

/// Why a change that looks large is not believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Doubt {
    FewCalls,
    Noisy,
    RunsDiffer,
    Machine,
    SomeCalls,
    /// A run was not recorded in one way throughout.
    Settings,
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
    /// The lowest and highest likely factor. `None` if there are too few calls.
    pub(super) range: Option<(f64, f64)>,
}

/// Judges the old and new calls of each scope. `threshold` is a fraction, such as 0.1.
pub(super) fn judge_all(scopes: &[[&Calls; 2]], threshold: f64) -> Vec<Judgement> {
    let error = FALSE_ALARMS / scopes.len().max(1) as f64;
    let scopes: Vec<Scope> = scopes.iter().map(|sides| (*sides, measure(*sides, error))).collect();
    let (by_runs, by_calls): (Vec<Scope>, Vec<Scope>) =
        scopes.iter().partition(|(sides, _)| has_several_runs(*sides));
    let total_ns = |calls: &Calls| calls.times.mean() as f64 * calls.times.count() as f64;
    let long_few = by_calls.iter().filter(|(sides, _)| {
        fewer_calls(*sides) < ENOUGH_CALLS && total_ns(sides[0]) >= FEW_CALLS_FLOOR_NS / 2.0
    });
    let judge = Judge {
        limit: threshold.ln_1p(),
        error,
        widening: machine::widening(&by_calls),
        usual_correlation: machine::usual_correlation(&by_calls),
        drift: Drift::of(&by_calls),
        few_calls_noise: shift::normal_quantile(error) * machine::spread(long_few),
        paces: Paces::of(&by_runs),
        longest_ns: scopes.iter().map(|(sides, _)| total_ns(sides[0])).fold(0.0, f64::max),
    };
    scopes.iter().map(|scope| judge.judge(*scope)).collect()
}

fn has_several_runs(sides: [&Calls; 2]) -> bool {
    sides.iter().any(|calls| calls.run_medians().len() > 1)
}

fn fewer_calls([old, new]: [&Calls; 2]) -> u64 {
    old.times.count().min(new.times.count())
}

fn measure(sides: [&Calls; 2], error: f64) -> Shift {
    if !has_several_runs(sides) {
        return shift::of_calls(sides[0], sides[1], error);
    }
    let [old, new] =
        sides.map(|calls| Vec::from_iter(calls.run_medians().into_iter().map(|run| run.1)));
    shift::of_means(&[&old, &new], error * RUN_TEST_SHARE)
}

/// The thresholds and estimates that apply to all scopes. Changes are logarithms, as in [`Shift`].
struct Judge {
    /// The smallest change that is reported: `--fail-over`.
    limit: f64,
    /// Each scope's share of [`FALSE_ALARMS`].
    error: f64,
    widening: f64,
    usual_correlation: f64,
    drift: Option<Drift>,
    /// How far chance moves the scopes that have few calls, as estimated from all of them.
    few_calls_noise: f64,
    paces: Option<Paces>,
    /// The total time of the scope that has the most in the old run.
    longest_ns: f64,
}

/// One scope, to be tested for having become slower. To test for faster, the sides are swapped.
#[derive(Clone, Copy)]
struct Case<'a> {
    sides: [&'a Calls; 2],
    shift: Shift,
    drift: Option<Drift>,
    /// With several runs: the scope's change after subtracting the runs' paces, and the change of
    /// those paces.
    relative: Option<[Shift; 2]>,
}

impl Case<'_> {
    fn inverse(self) -> Self {
        Self {
            sides: [self.sides[1], self.sides[0]],
            shift: self.shift.inverse(),
            drift: self.drift.map(Drift::inverse),
            relative: self.relative.map(|shifts| shifts.map(Shift::inverse)),
        }
    }
}

impl Judge {
    fn judge(&self, (sides, shift): Scope) -> Judgement {
        let by_runs = has_several_runs(sides);
        let shift = if by_runs { shift } else { self.with_hidden_drift(shift, fewer_calls(sides)) };
        let paces = self.paces.as_ref().filter(|_| by_runs);
        let relative = paces
            .map(|paces| [paces.relative_shift(sides, self.error * RUN_TEST_SHARE), paces.shift]);
        let case = Case { sides, shift, drift: self.drift, relative };
        let verdict = match (self.rise(case), self.rise(case.inverse())) {
            (Some(Ok(())), _) => Verdict::Slower,
            (_, Some(Ok(()))) => Verdict::Faster,
            (Some(Err(doubt)), _) | (_, Some(Err(doubt))) => Verdict::Unsure(doubt),
            _ if self.slow_calls_rose(&sides[0].times, &sides[1].times) => {
                Verdict::Unsure(Doubt::SomeCalls)
            }
            _ => Verdict::Same,
        };
        let range = (shift.low.exp(), shift.high.exp());
        let has_range = (by_runs || fewer_calls(sides) >= ENOUGH_CALLS) && range.1 < 1e6;
        Judgement { verdict, factor: shift.change.exp(), range: has_range.then_some(range) }
    }

    /// Widens a range to allow for the drift that other scopes show, but not beyond [`MOST_DRIFT`].
    fn with_hidden_drift(&self, shift: Shift, calls: u64) -> Shift {
        let reach = |correlation: f64| {
            correlation.sqrt() * shift::quantile(self.error, 2.0 * calls as f64, correlation)
        };
        let hidden = reach(self.usual_correlation.min(calls as f64)) / reach(shift.correlation);
        let most =
            (MOST_DRIFT / (shift.change - shift.low).min(shift.high - shift.change)).max(1.0);
        shift.widened(self.widening.max(hidden).min(most))
    }

    /// `None` unless the second side looks slower than the first. Otherwise `Ok` if that is
    /// believed, or the reason for doubt.
    fn rise(&self, Case { sides, shift, drift, relative }: Case) -> Option<Result<(), Doubt>> {
        let [from, to] = sides.map(|calls| &calls.times);
        let calls = fewer_calls(sides);
        let gain_ns = from.percentile(50.0).max(1) as f64 * shift.change.exp_m1();
        let total_gain_ns = gain_ns * calls as f64;
        if shift.change <= self.limit || gain_ns < CALL_FLOOR_NS || total_gain_ns < RUN_FLOOR_NS {
            return None;
        }
        let believed_if = |is_clear: bool, doubt| Some(if is_clear { Ok(()) } else { Err(doubt) });
        let apart = log_of(to.percentile(10.0)) - log_of(from.percentile(90.0));
        let is_large = total_gain_ns >= FEW_CALLS_FLOOR_NS;
        let least = if calls < ENOUGH_CALLS { self.few_calls_noise } else { 0.0 };
        if is_large && apart >= log_of(2).max(self.limit) && shift.change >= least {
            return Some(Ok(()));
        }
        if has_several_runs(sides) {
            // If the other scopes became faster, one that stayed the same would stand out too. The
            // second condition rules that out.
            let stands_out = relative
                .is_some_and(|[own, whole]| own.low > 0.0 && whole.high > -self.limit / 4.0);
            return believed_if(shift.low > 0.0 || stands_out, Doubt::RunsDiffer);
        }
        // The range must lie above half the threshold. That margin is for what differs between any
        // two runs as a whole.
        let half = self.limit / 2.0;
        if calls < ENOUGH_CALLS {
            return believed_if(is_large && shift.low > half, Doubt::FewCalls);
        }
        let may_be_cold = gain_ns < COLD_CALL_NS && total_gain_ns < COLD_SHARE * self.longest_ns;
        let stands_out = |drift: Drift| {
            drift.is_far_exceeded_by(shift.change) && shift.change > 2.0 * self.limit
        };
        Some(match drift {
            Some(drift) if stands_out(drift) && !may_be_cold && calls >= MANY_CALLS => Ok(()),
            _ if shift.low <= half => Err(Doubt::Noisy),
            Some(drift) if shift.low <= drift.explains() => Err(Doubt::Machine),
            _ if may_be_cold && shift.correlation.max(self.usual_correlation) > 1.0 => {
                Err(Doubt::Machine)
            }
            _ if quick_calls_held(from, to, half) => Err(Doubt::SomeCalls),
            _ => Ok(()),
        })
    }

    /// Whether the slowest tenth of the calls became slower. The median does not show that.
    fn slow_calls_rose(&self, old: &Distribution, new: &Distribution) -> bool {
        let z = shift::normal_quantile(self.error);
        let margin = |times: &Distribution| z * 30.0 / (times.count() as f64).sqrt();
        let (before, after) =
            (old.percentile(90.0 + margin(old)), new.percentile(90.0 - margin(new)));
        old.count().min(new.count()) >= 30
            && log_of(after) - log_of(before) > 2.0 * self.limit
            && log_of(new.mean()) - log_of(old.mean()) > self.limit
            && after.saturating_sub(before) as f64 >= CALL_FLOOR_NS
    }
}

/// Whether the quickest tenth of the calls is as quick as before. Slower code delays all calls,
/// whereas a busy machine lets some through.
fn quick_calls_held(from: &Distribution, to: &Distribution, limit: f64) -> bool {
    let quick = log_of(from.percentile(10.0));
    // Where calls differ widely, the quick ones may be early returns that a change never touches.
    let steady = log_of(from.percentile(50.0)) - quick < log_of(2);
    steady && log_of(to.percentile(10.0)) - quick <= limit
}
