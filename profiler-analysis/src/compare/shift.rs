//! Estimates by how much calls became slower, with a confidence range.
//!
//! All figures here are logarithms of factors: 0 is no change, and 0.1 is about 10% slower. `error`
//! is the chance that the truth lies below a range, and also the chance that it lies above.

use profiler_log::Distribution;
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use super::calls::{ScopeCalls, Stat, at_rank, index_of, log_of};
use crate::index::call::Clock;

/// A single run is cut into at most this many stretches of consecutive calls.
const MAX_STRETCHES: usize = 40;

/// A change from old to new, and the range that the data supports. Its ends may be infinite.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shift {
    pub(super) change: f64,
    pub(super) low: f64,
    pub(super) high: f64,
}

impl Shift {
    fn around(change: f64, reach: f64) -> Self {
        Self { change, low: change - reach, high: change + reach }
    }

    /// How far the range stays away from no change, on the side of the estimate.
    pub(super) fn least(self) -> f64 {
        if self.change > 0.0 { self.low } else { -self.high }
    }
}

/// Compares several runs a side. With `in_turns`, those with the same number ran next to each other.
pub(super) fn of_runs(runs: [Vec<(usize, f64)>; 2], in_turns: bool, error: f64) -> Shift {
    let have_same_numbers = runs[0].iter().map(|run| run.0).eq(runs[1].iter().map(|run| run.0));
    let [old, new] = runs.map(|runs| Vec::from_iter(runs.into_iter().map(|run| run.1)));
    if in_turns && have_same_numbers {
        let changes = Vec::from_iter(old.iter().zip(&new).map(|(old, new)| new - old));
        return of_means(&[&changes], 1.0, error);
    }
    of_means(&[&old, &new], 1.0, error)
}

/// Compares the typical calls of two single runs, stretch by stretch. Work that changes in the
/// course of both runs then cancels out, whereas a machine whose speed drifts widens the range.
pub(super) fn of_stretches(sides: [&ScopeCalls; 2], clock: Clock, error: f64) -> Shift {
    let count = sides[0].sample.len().min(sides[1].sample.len()).min(MAX_STRETCHES);
    let typical = |ScopeCalls { sample, .. }: &ScopeCalls, at: usize| {
        let stretch = &sample[sample.len() * at / count..sample.len() * (at + 1) / count];
        log_of(median(stretch.iter().map(|ns| ns[index_of(clock)].into())))
    };
    let changes =
        Vec::from_iter((0..count).map(|at| typical(sides[1], at) - typical(sides[0], at)));
    let mean = of_means(&[&changes], stretches_per_independent(&changes), error);
    // Where the changes are lopsided, their median lies far from their mean. The range reaches past both.
    let (change, margin) = (median(changes), (mean.high - mean.low) / 4.0);
    Shift { change, low: mean.low.min(change - margin), high: mean.high.max(change + margin) }
}

/// Compares the mean or a high percentile of two single runs. The range is that of independent
/// calls, together with the reach of the `typical` call's, which has the drift.
pub(super) fn of_tails(times: &[Distribution; 2], stat: Stat, typical: Shift, error: f64) -> Shift {
    let z = -Normal::standard().inverse_cdf(error);
    // Each side's figure, and how far the truth may lie below and above it.
    let [old, new] = times.each_ref().map(|times| {
        let (ns, count) = (stat.of(times), times.count() as f64);
        let Some(share) = stat.percent().map(|percent| percent / 100.0) else {
            let square =
                |(call_ns, calls): (u64, u64)| (call_ns as f64 - ns).powi(2) * calls as f64;
            let scatter = times.sorted().into_iter().map(square).sum::<f64>().sqrt() / count;
            return [log_of(ns), z * scatter / ns.max(1.0), z * scatter / ns.max(1.0)];
        };
        let reach = z * (count * share * (1.0 - share)).sqrt();
        // By chance, the very slowest few calls can all be on one side.
        let lowest = (count * share - reach).min(count + error.log2());
        let at = |rank: f64| log_of(at_rank(times, rank.ceil() as u64));
        [log_of(ns), log_of(ns) - at(lowest), at(count * share + reach) - log_of(ns)]
    });
    let (change, drift) = (new[0] - old[0], (typical.high - typical.low) / 2.0);
    let [below, above] = [new[1].hypot(old[2]), new[2].hypot(old[1])].map(|it| it.hypot(drift));
    Shift { change, low: change - below, high: change + above }
}

/// The middle value, or the lower of the two; 0 if there is none.
pub(super) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values.get(values.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
}

/// The mean of `values` without the `cut` lowest and highest, and each value's distance from the
/// centre once those have been drawn in to the rest.
fn trimmed(values: &[f64], cut: usize) -> (f64, Vec<f64>) {
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let kept = &sorted[cut..sorted.len() - cut];
    let drawn_in = Vec::from_iter(values.iter().map(|it| it.clamp(kept[0], kept[kept.len() - 1])));
    let centre = mean(&drawn_in);
    (mean(kept), drawn_in.iter().map(|value| value - centre).collect())
}

/// How many stretches in a row are worth one independent stretch; at least 1. Neighbours are alike
/// if caches, clock speed or other programs change slowly.
fn stretches_per_independent(changes: &[f64]) -> f64 {
    let (count, (_, offsets)) = (changes.len() as f64, trimmed(changes, changes.len() / 10));
    let squares: f64 = offsets.iter().map(|offset| offset * offset).sum();
    let correlation = offsets.windows(2).map(|two| two[0] * two[1]).sum::<f64>() / squares;
    // A short series understates the correlation, by about this much (Kendall, 1954).
    let correlation = correlation + (1.0 + 3.0 * correlation) / count;
    let is_beyond_chance = squares > 1e-12 && correlation * count.sqrt() > 1.5;
    if is_beyond_chance {
        (1.0 + correlation.min(0.95)) / (1.0 - correlation.min(0.95))
    } else {
        1.0
    }
}

/// The mean of one group, or the second group's mean less the first's, with Student's range. It takes
/// `per_independent` values to tell as much as one independent value.
///
/// One outlier would make that range huge. So Yuen's range, which leaves out a fifth at each end,
/// is used if it is narrower. Each of the two gets half of the error.
fn of_means(groups: &[&[f64]], per_independent: f64, error: f64) -> Shift {
    let [whole, robust] = [0, 1].map(|fifths| {
        let (mut change, mut squares, mut freedom, mut weights) = (0.0, 0.0, 0.0, 0.0);
        for group in groups {
            let cut = fifths * group.len() / 5;
            let ((mean, offsets), kept) = (trimmed(group, cut), (group.len() - 2 * cut) as f64);
            squares += offsets.iter().map(|offset| offset * offset).sum::<f64>();
            (change, freedom, weights) =
                (mean - change, freedom + kept - 1.0, weights + 1.0 / kept);
        }
        let scatter = (squares / freedom * weights * per_independent).sqrt();
        let freedom = (freedom / per_independent).max(freedom.min(3.0));
        let reach =
            StudentsT::new(0.0, 1.0, freedom).map(|t| -t.inverse_cdf(error / 2.0) * scatter);
        Shift::around(change, reach.unwrap_or(f64::INFINITY))
    });
    if robust.high - robust.low < whole.high - whole.low { robust } else { whole }
}

#[test]
fn means_get_the_range_of_the_t_tables() {
    // The standard error is the root of 2/3, and t is 2.776 at 2.5% with 4 degrees of freedom.
    let shift = of_means(&[&[1.0, 2.0, 3.0], &[4.0, 5.0, 6.0]], 1.0, 0.05);
    assert!((shift.low - (3.0 - 2.776 * 0.8165)).abs() < 0.001, "{shift:?}");
}
