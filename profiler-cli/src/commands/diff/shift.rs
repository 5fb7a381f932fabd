//! Estimates by how much calls became slower, with a confidence range.
//!
//! All figures here are logarithms of factors: 0 is no change, and 0.1 is about 10% slower. `error`
//! is the chance that the truth lies below a range, and also the chance that it lies above.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use super::calls::{Calls, log_of};
use super::correlation::calls_per_independent;

/// In a series shorter than this, the measured correlation is much lower than the true one.
const SHORT_SERIES: f64 = 100.0;

/// A change from old to new, and the range that the data supports. Its ends may be infinite.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shift {
    pub(super) change: f64,
    pub(super) low: f64,
    pub(super) high: f64,
    /// The standard error of `change`.
    pub(super) scatter: f64,
    /// See [`calls_per_independent`].
    pub(super) correlation: f64,
}

impl Shift {
    fn around(change: f64, scatter: f64, quantile: f64) -> Self {
        let reach = scatter * quantile;
        Self { change, low: change - reach, high: change + reach, scatter, correlation: 1.0 }
    }

    pub(super) fn inverse(self) -> Self {
        Self { change: -self.change, low: -self.high, high: -self.low, ..self }
    }

    pub(super) fn widened(self, factor: f64) -> Self {
        let end = |end: f64| self.change + (end - self.change) * factor;
        Self { low: end(self.low), high: end(self.high), ..self }
    }

    fn width(self) -> f64 {
        self.high - self.low
    }
}

/// How many standard deviations a normal variable exceeds with the chance `error`.
pub(super) fn normal_quantile(error: f64) -> f64 {
    -Normal::standard().inverse_cdf(error)
}

/// Like [`normal_quantile`], for a standard deviation that was estimated with this many degrees of
/// freedom.
fn t_quantile(error: f64, freedom: f64) -> f64 {
    let t = StudentsT::new(0.0, 1.0, freedom).ok().filter(|_| freedom < 1000.0);
    t.map_or(normal_quantile(error), |t| -t.inverse_cdf(error))
}

/// The quantile for a range that is made from ranks. Correlated calls need a larger one, because
/// their correlation is itself an estimate.
pub(super) fn quantile(error: f64, calls: f64, correlation: f64) -> f64 {
    let fewest = if calls < SHORT_SERIES { 2.5 } else { 5.0 };
    let freedom = if correlation > 1.0 { (calls / correlation).max(fewest) } else { f64::INFINITY };
    t_quantile(error, freedom)
}

/// The middle value, or the lower of the two; 0 if there is none.
pub(super) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
}

/// The median of `values`, and their standard deviation as estimated from the median absolute
/// deviation. Outliers move neither.
pub(super) fn centre_and_spread(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let centre = median(values.clone());
    (centre, 1.483 * median(values.map(|value| (value - centre).abs())))
}

/// Compares one run with one run. It compares all pairs of calls, or each call with the one in the
/// same position if that gives a clearly narrower range.
pub(super) fn of_calls(old: &Calls, new: &Calls, error: f64) -> Shift {
    let samples = [old.sample(), new.sample()];
    let all = of_all_pairs([old, new], &samples, error);
    if old.times.count() != new.times.count() {
        return all;
    }
    let changes: Vec<f64> =
        samples[0].iter().zip(&samples[1]).map(|(old, new)| new - old).collect();
    // A short series of changes may hide its correlation. Its range would then be too narrow.
    let spread = |values: &[f64]| centre_and_spread(values.iter().copied()).1;
    let does_same_jobs = spread(&changes) < 0.5 * spread(&samples[0]);
    if all.correlation > 1.0 && (changes.len() as f64) < SHORT_SERIES && !does_same_jobs {
        return all;
    }
    let matched = of_matched_calls(changes, error);
    // The matched range must be half as wide, or picking the narrower one would overstate the
    // confidence. The exception is work that itself drifts, which only matching can tell from a
    // drift of the machine.
    let needed = if all.correlation > 2.0 * matched.correlation { 1.0 } else { 2.0 };
    if matched.width() * needed < all.width() { matched } else { all }
}

/// What is needed to make a confidence range from ranks. That takes no estimate of the noise.
struct Ranks {
    /// How many values there are.
    count: f64,
    /// The standard deviation of the rank at which the true change stands among them.
    deviation: f64,
    /// The number of calls behind the values, and their [`calls_per_independent`].
    calls: f64,
    correlation: f64,
}

impl Ranks {
    /// Returns the median change, and its range. `at` gives the value with a rank, from 1. The
    /// range is `None` if the calls are too few to reach `error`, whatever their order.
    fn shift(&self, error: f64, at: impl Fn(f64) -> f64) -> (f64, Option<Shift>) {
        let Self { count, deviation, calls, correlation } = *self;
        let change = (at((count / 2.0 + 0.5).floor()) + at((count / 2.0 + 1.0).floor())) / 2.0;
        let quantile = quantile(error, calls, correlation);
        // The outermost values are outliers. So the wide range of correlated calls is read from
        // inner ranks, and then scaled up.
        let most = if correlation > 1.0 { 0.35 * count } else { count };
        let reach = (quantile * deviation).min(most);
        let outside = (count / 2.0 - reach).floor();
        let shift = (outside >= 0.0).then(|| {
            let (low, high) = (at(outside + 1.0), at(count - outside));
            let scatter = (high - low) / 2.0 * deviation / reach;
            Shift { change, low, high, scatter, correlation }.widened(quantile * deviation / reach)
        });
        (change, shift)
    }
}

/// The median ratio of every new call to every old one (Hodges-Lehmann), with the Mann-Whitney
/// range. Ranks keep rare outliers of any size from moving either.
fn of_all_pairs(sides: [&Calls; 2], samples: &[Vec<f64>; 2], error: f64) -> Shift {
    let samples = [&samples[0][..], &samples[1][..]];
    let correlation = calls_per_independent(&samples);
    let [old, new] = sides.map(|calls| {
        let times = calls.times.sorted().into_iter();
        times.map(|(ns, count)| (log_of(ns), count as f64)).collect::<Vec<_>>()
    });
    let [m, n] = [&old, &new].map(|side| side.iter().map(|(_, count)| count).sum::<f64>());
    let [kept_m, kept_n] = samples.map(|sample| sample.len() as f64);
    // The variance of the share of pairs in which the new call is slower.
    let variance =
        ((m + n + 1.0) / (m * n) + (correlation - 1.0) * (1.0 / kept_m + 1.0 / kept_n)) / 12.0;
    let (count, calls) = (m * n, kept_m + kept_n);
    let ranks = Ranks { count, deviation: count * variance.sqrt(), calls, correlation };
    let (change, shift) = ranks.shift(error, |rank| pair_change(&old, &new, rank));
    shift.unwrap_or_else(|| of_few_calls(&samples, change, error))
}

/// The `rank`-th smallest of all changes, from 1, found by bisection so that none is stored. Takes
/// ascending values with their counts.
fn pair_change(old: &[(f64, f64)], new: &[(f64, f64)], rank: f64) -> f64 {
    let pairs_up_to = |change: f64| {
        let (mut pairs, mut below, mut rest) = (0.0, 0.0, new.iter().peekable());
        for (old, old_count) in old {
            while let Some((_, count)) = rest.next_if(|(new, _)| new - old <= change) {
                below += count;
            }
            pairs += below * old_count;
        }
        pairs
    };
    // Wide enough for any two `u64`s.
    let (mut low, mut high) = (-45.0, 45.0);
    for _ in 0..40 {
        let middle = (low + high) / 2.0;
        *(if pairs_up_to(middle) >= rank { &mut high } else { &mut low }) = middle;
    }
    high
}

/// The median change from each old call to the new one in its place, with the sign test's range.
///
/// Where both runs do the same series of unequal jobs, this is far sharper than all pairs.
fn of_matched_calls(mut changes: Vec<f64>, error: f64) -> Shift {
    let (count, correlation) = (changes.len() as f64, calls_per_independent(&[&changes]));
    changes.sort_by(f64::total_cmp);
    // The 1 corrects for ranks being whole numbers.
    let deviation = ((count * correlation).sqrt() + 1.0 / normal_quantile(error)) / 2.0;
    let ranks = Ranks { count, deviation, calls: count, correlation };
    let (change, shift) = ranks.shift(error, |rank| changes[rank as usize - 1]);
    shift.unwrap_or_else(|| of_few_calls(&[&changes], change, error))
}

/// The range for calls that are too few for [`Ranks`]. It is made from their standard deviation.
fn of_few_calls(groups: &[&[f64]], change: f64, error: f64) -> Shift {
    let means = of_means(groups, error / 2.0);
    Shift { change, low: means.low.min(change), high: means.high.max(change), ..means }
}

/// The mean of one group, or the second group's mean less the first's, with Student's range.
///
/// One outlier would make that range huge. So Yuen's range, which leaves out a fifth at each end,
/// is used if it is narrower.
pub(super) fn of_means(groups: &[&[f64]], error: f64) -> Shift {
    let [whole, trimmed] = [false, true].map(|trims| {
        let (mut change, mut squares, mut freedom, mut weights) = (0.0, 0.0, 0.0, 0.0);
        for group in groups {
            let mut sorted = group.to_vec();
            sorted.sort_by(f64::total_cmp);
            let cut = if trims { sorted.len() / 5 } else { 0 };
            let kept = &sorted[cut..sorted.len() - cut];
            let mean_of = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
            let clamped: Vec<f64> =
                sorted.iter().map(|x| x.clamp(kept[0], kept[kept.len() - 1])).collect();
            let centre = mean_of(&clamped);
            squares += clamped.iter().map(|x| (x - centre).powi(2)).sum::<f64>();
            change = mean_of(kept) - change;
            freedom += kept.len() as f64 - 1.0;
            weights += 1.0 / kept.len() as f64;
        }
        if freedom < 1.0 {
            return Shift::around(change, f64::INFINITY, 1.0);
        }
        Shift::around(
            change,
            (squares / freedom * weights).sqrt(),
            t_quantile(error / 2.0, freedom),
        )
    });
    if trimmed.width() < whole.width() { trimmed } else { whole }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_pairs_agree_with_listing_them() {
        let old = [10, 17, 12, 10, 12, 17, 12, 10, 12];
        let new = [15, 11, 90, 15, 15, 11, 15, 15];
        let mut changes =
            Vec::from_iter(old.iter().flat_map(|a| new.map(|b| log_of(b) - log_of(*a))));
        changes.sort_by(f64::total_cmp);
        let [old, new] = [&old[..], &new].map(|times| {
            let mut calls = Calls::default();
            times.iter().for_each(|ns| calls.add_call(*ns, None));
            calls
        });
        // For 9 and 8 samples, the Mann-Whitney tables leave 15 pairs outside at 95%.
        let shift = of_calls(&old, &new, 0.025);
        for (found, listed) in [(shift.low, 15), (shift.change, 35), (shift.high, 56)] {
            assert!((found - changes[listed]).abs() < 1e-9, "{shift:?}");
        }
    }

    #[test]
    fn means_get_the_range_of_the_t_tables() {
        // The standard error is the root of 2/3, and t is 2.776 at 2.5% with 4 degrees of freedom.
        let shift = of_means(&[&[1.0, 2.0, 3.0], &[4.0, 5.0, 6.0]], 0.05);
        assert!((shift.low - (3.0 - 2.776 * 0.8165)).abs() < 0.001, "{shift:?}");
    }
}
