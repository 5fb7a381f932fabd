//! Estimates changes in the machine's speed. One scope cannot tell those from a change in its code,
//! but all scopes together can.

use profiler_analysis::dense::slot;

use super::calls::Calls;
use super::shift::{self, Shift, centre_and_spread, median};

/// With fewer scopes than this, the median scope may be one whose code has changed.
const FEWEST_SCOPES: usize = 5;
/// It takes this many scopes to measure how far their changes scatter.
const MANY_SCOPES: usize = 20;
/// A run is cut into this many parts, to see whether all scopes slow down at the same times.
const STRETCHES: usize = 8;
/// The machine's speed is assumed to differ between two runs by up to this many times its deviation
/// within them.
const DRIFT_BETWEEN_RUNS: f64 = 12.0;
/// The most that the machine's speed is assumed to differ: a factor of 2, as when a core is shared.
pub(super) const MOST_DRIFT: f64 = std::f64::consts::LN_2;
/// A busy machine is assumed not to slow one scope by 70% more than the median scope. This is the
/// logarithm of 1.7.
const UNEVEN_DRIFT: f64 = 0.53;
/// The greatest factor by which [`widening`] widens ranges. It needs a limit, because real changes
/// to many scopes look like noise too.
const MOST_WIDENING: f64 = 5.0;

/// A scope that has calls on both sides, and its change.
pub(super) type Scope<'a> = ([&'a Calls; 2], Shift);

/// How the speed of an unsteady machine has changed. The figures are logarithms, as in [`Shift`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Drift {
    /// The change of the median scope.
    common: f64,
    /// How far the other scopes' changes scatter around that. A busy machine affects each
    /// differently.
    spread: f64,
    /// The greatest change that this drift can explain.
    most: f64,
}

impl Drift {
    /// `None` if the machine was steady, or there is too little to tell.
    pub(super) fn of(scopes: &[Scope]) -> Option<Self> {
        let scopes = long_enough(scopes)?;
        let changes: Vec<[f64; STRETCHES]> =
            scopes.iter().map(|(sides, _)| by_stretch(*sides)).collect();
        if median(scopes.iter().map(|(_, shift)| shift.correlation)) < 2.0
            || !move_together(&changes)
        {
            return None;
        }
        let within_runs = deviation(std::array::from_fn(|at| {
            median(changes.iter().map(|of_scope| of_scope[at]))
        }));
        let (common, spread) = centre_and_spread(scopes.iter().map(|(_, shift)| shift.change));
        Some(Self { common, spread, most: (DRIFT_BETWEEN_RUNS * within_runs).min(MOST_DRIFT) })
    }

    pub(super) fn inverse(self) -> Self {
        Self { common: -self.common, ..self }
    }

    /// Whether `change` exceeds the other scopes' by so much that the drift cannot be its cause.
    pub(super) fn is_far_exceeded_by(self, change: f64) -> bool {
        change - self.common.max(0.0) > UNEVEN_DRIFT.max(4.0 * self.spread)
    }

    /// The greatest slowdown of one scope that the drift can explain.
    pub(super) fn explains(self) -> f64 {
        (self.common.max(0.0) + 2.0 * self.spread).min(self.most)
    }
}

/// The scopes that have enough calls to show a drift. `None` if they are too few to say anything
/// about the machine.
fn long_enough<'a>(scopes: &[Scope<'a>]) -> Option<Vec<Scope<'a>>> {
    let is_long = |calls: &&Calls| calls.times.count() >= 3 * STRETCHES as u64;
    let scopes =
        Vec::from_iter(scopes.iter().copied().filter(|(sides, _)| sides.iter().all(is_long)));
    (scopes.len() >= FEWEST_SCOPES).then_some(scopes)
}

/// The median [`Shift::correlation`] of the scopes. If many scopes show a drift, the others
/// probably have it too, even where chance hides it.
pub(super) fn usual_correlation(scopes: &[Scope]) -> f64 {
    long_enough(scopes)
        .map_or(1.0, |scopes| median(scopes.iter().map(|(_, shift)| shift.correlation)))
}

fn deviation(values: [f64; STRETCHES]) -> f64 {
    let mean = values.iter().sum::<f64>() / STRETCHES as f64;
    (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (STRETCHES - 1) as f64).sqrt()
}

/// Whether the scopes were slow in the same stretches more often than chance would have it.
fn move_together(changes: &[[f64; STRETCHES]]) -> bool {
    let scaled = changes
        .iter()
        .map(|of_scope| of_scope.map(|change| change / deviation(*of_scope).max(1e-9)));
    let sums = scaled
        .fold([0.0; STRETCHES], |sums, of_scope| std::array::from_fn(|at| sums[at] + of_scope[at]));
    // For independent scopes this ratio is 1 on average, and above 1.5 in one case of six.
    deviation(sums).powi(2) / changes.len() as f64 > 1.5
}

/// How far a scope's change in each stretch of the run lies from its usual one.
fn by_stretch(sides: [&Calls; 2]) -> [f64; STRETCHES] {
    let [old, new] = sides.map(Calls::sample);
    let typical = |sample: &[f64], at: usize| {
        median(
            sample[sample.len() * at / STRETCHES..sample.len() * (at + 1) / STRETCHES]
                .iter()
                .copied(),
        )
    };
    let changes = std::array::from_fn(|at| typical(&new, at) - typical(&old, at));
    changes.map(|change| change - median(changes))
}

/// The factor by which all ranges should be widened, because the changes of many scopes scatter
/// more than their ranges allow. That happens if a drift is too slow to show fully within one run.
pub(super) fn widening(scopes: &[Scope]) -> f64 {
    let shifts = scopes.iter().map(|(_, shift)| shift).filter(|shift| shift.scatter.is_normal());
    let count = shifts.clone().count();
    let is_correlated = usual_correlation(scopes) > 1.5;
    if count < MANY_SCOPES && !is_correlated {
        return 1.0;
    }
    let centre = median(shifts.clone().map(|shift| shift.change));
    let (_, spread) =
        centre_and_spread(shifts.map(|shift| (shift.change - centre) / shift.scatter));
    let beyond_chance = spread > 1.1 + 2.0 / (count as f64).sqrt();
    if beyond_chance || is_correlated { spread.clamp(1.0, MOST_WIDENING) } else { 1.0 }
}

/// How far the changes of `scopes` scatter. 0 if they are too few to tell.
pub(super) fn spread<'a>(scopes: impl Iterator<Item = &'a Scope<'a>> + Clone) -> f64 {
    match scopes.clone().count() >= MANY_SCOPES {
        true => centre_and_spread(scopes.map(|(_, shift)| shift.change)).1,
        false => 0.0,
    }
}

/// With several runs a side, the *pace* of each: how much slower than usual its median scope was.
#[derive(Debug)]
pub(super) struct Paces {
    /// Indexed by side, and then by the number of the run.
    paces: [Vec<f64>; 2],
    /// The change from the old runs' paces to the new ones'.
    pub(super) shift: Shift,
}

impl Paces {
    pub(super) fn of(scopes: &[Scope]) -> Option<Self> {
        let mut offsets: [Vec<Vec<f64>>; 2] = Default::default();
        for (sides, _) in scopes {
            let medians = sides.map(Calls::run_medians);
            let usual = median(medians.iter().flatten().map(|(_, median)| *median));
            for (of_side, medians) in offsets.iter_mut().zip(medians) {
                for (run, median) in medians {
                    slot(of_side, run).push(median - usual);
                }
            }
        }
        let is_known = |runs: &Vec<Vec<f64>>| {
            !runs.is_empty() && runs.iter().all(|run| run.len() >= FEWEST_SCOPES)
        };
        offsets.iter().all(is_known).then(|| {
            let paces = offsets.map(|runs| runs.into_iter().map(median).collect::<Vec<_>>());
            Self { shift: shift::of_means(&[&paces[0], &paces[1]], 0.2), paces }
        })
    }

    /// A scope's change, after each run's pace has been subtracted from its times.
    pub(super) fn relative_shift(&self, sides: [&Calls; 2], error: f64) -> Shift {
        let [old, new] = [0, 1].map(|side| {
            let medians = sides[side].run_medians().into_iter();
            medians.map(|(run, median)| median - self.paces[side][run]).collect::<Vec<_>>()
        });
        shift::of_means(&[&old, &new], error)
    }
}
