//! Percentiles: exact for few samples, within 1% for many.

use super::histogram::{bucket_of, midpoint_of};
use crate::{Fold, Histogram};

/// Up to this many samples are kept as they are.
const EXACT_SAMPLES: usize = 1024;
/// With folds, up to this many samples are still kept as a list. A histogram takes kilobytes as
/// soon as its samples lie far apart, which is too much if there are a great many call paths.
const LISTED_FOLDED_SAMPLES: u64 = 128;

/// The position, from 1, of the percentile `percent` among `count` sorted samples.
pub fn nearest_rank(percent: f64, count: u64) -> u64 {
    // The small term keeps a product such as 99.9% of 1,000 from rounding up to the next rank.
    (percent * count as f64 / 100.0 - 1e-9).ceil().max(1.0) as u64
}

/// The buckets of a [`Histogram`](crate::Histogram), without gaps. That takes kilobytes, but a sample
/// finds its bucket at once.
#[derive(Clone, Debug, Default)]
struct DenseHistogram {
    first_bucket: usize,
    /// The counts of consecutive buckets, from `first_bucket` on.
    counts: Vec<u64>,
}

impl DenseHistogram {
    #[inline]
    fn add(&mut self, value: u64, count: u64) {
        match self.slot(value) {
            Some(slot) => *slot = slot.saturating_add(count),
            None => self.widen(bucket_of(value), count),
        }
    }

    #[inline(always)]
    fn slot(&mut self, value: u64) -> Option<&mut u64> {
        self.counts.get_mut(bucket_of(value).wrapping_sub(self.first_bucket))
    }

    #[cold]
    fn widen(&mut self, bucket: usize, count: u64) {
        if self.counts.is_empty() {
            self.first_bucket = bucket;
        }
        if bucket < self.first_bucket {
            self.counts.splice(..0, std::iter::repeat_n(0, self.first_bucket - bucket));
            self.first_bucket = bucket;
        } else {
            self.counts.resize(bucket - self.first_bucket + 1, 0);
        }
        self.counts[bucket - self.first_bucket] = count;
    }

    /// The midpoint and count of each bucket in use, ascending.
    fn buckets(&self) -> impl Iterator<Item = (u64, u64)> + '_ {
        let used = (self.first_bucket..).zip(&self.counts).filter(|(_, count)| **count > 0);
        used.map(|(bucket, count)| (midpoint_of(bucket), *count))
    }
}

/// Durations. Count, sum, minimum and maximum are always exact. Calls that were not timed are held
/// apart, and are part of none of those.
#[derive(Clone, Debug, Default)]
#[repr(C)]
pub struct Distribution {
    count: u64,
    sum: u64,
    min: u64,
    /// A sample below `min + usual_width`, and not below `min`, is taken by [`Self::try_add`],
    /// because it changes neither extreme. 0 unless `bucketed`.
    usual_width: u64,
    histogram: DenseHistogram,
    max: u64,
    /// If set, all samples are in `histogram` and `samples` is empty. If not, the other way round.
    bucketed: bool,
    /// Some of `samples` come from folds, and are only the midpoints of buckets. All samples are
    /// then treated as such.
    has_folds: bool,
    samples: Vec<u64>,
    /// The estimated times of the calls that were not timed.
    untimed: Histogram,
}

impl Distribution {
    /// Adds one sample.
    #[inline(always)]
    pub fn add(&mut self, value: u64) {
        if !self.try_add(value) {
            self.add_unusual(value);
        }
    }

    /// Adds a sample if that takes only three additions, as it nearly always does.
    #[inline(always)]
    pub(crate) fn try_add(&mut self, value: u64) -> bool {
        if value.wrapping_sub(self.min) >= self.usual_width || value >> u32::BITS != 0 {
            return false;
        }
        let Some(slot) = self.histogram.slot(value) else { return false };
        *slot = slot.wrapping_add(1);
        self.count = self.count.wrapping_add(1);
        self.sum = self.sum.wrapping_add(value);
        true
    }

    #[cold]
    #[inline(never)]
    fn add_unusual(&mut self, value: u64) {
        self.extend_range(1, value, value, value);
        if self.bucketed {
            self.histogram.add(value, 1);
            // Only this path saturates, so sums that might overflow must not take the short one.
            let width = self.max.saturating_sub(self.min).saturating_add(1);
            self.usual_width = if self.count.max(self.sum) < 1 << 62 { width } else { 0 };
        } else {
            self.keep(value);
        }
    }

    fn keep(&mut self, value: u64) {
        self.samples.push(value);
        if self.samples.len() > EXACT_SAMPLES {
            self.switch_to_buckets();
        }
    }

    /// Adds the busy times of a fold's calls.
    pub fn add_fold(&mut self, fold: &Fold) {
        if fold.is_untimed {
            fold.histogram.buckets().for_each(|(ns, count)| self.untimed.add(ns, count));
        } else if fold.count > 0 {
            self.extend_range(fold.count, fold.total_ns, fold.min_ns, fold.max_ns);
            let buckets = || fold.histogram.buckets();
            let room = |room: u64, (_, count)| room.checked_sub(count);
            let has_room = || buckets().try_fold(LISTED_FOLDED_SAMPLES, room).is_some();
            if !self.bucketed && self.count <= LISTED_FOLDED_SAMPLES && has_room() {
                self.has_folds = true;
                let samples = buckets().flat_map(|(ns, count)| (0..count).map(move |_| ns));
                return self.samples.extend(samples);
            }
            self.switch_to_buckets();
            self.usual_width = 0;
            fold.histogram.buckets().for_each(|(value, count)| self.histogram.add(value, count));
        }
    }

    /// Adds the samples of another distribution.
    pub fn merge(&mut self, other: &Self) {
        other.untimed.buckets().for_each(|(ns, count)| self.untimed.add(ns, count));
        if !other.bucketed && !other.has_folds {
            return other.samples.iter().for_each(|&value| self.add(value));
        }
        let Self { count, sum: total_ns, min: min_ns, max: max_ns, .. } = *other;
        let mut fold = Fold { count, total_ns, min_ns, max_ns, ..Fold::default() };
        other.sorted().into_iter().for_each(|(value, count)| fold.histogram.add(value, count));
        self.add_fold(&fold);
    }

    #[inline]
    fn extend_range(&mut self, count: u64, sum: u64, min: u64, max: u64) {
        self.min = if self.count == 0 { min } else { self.min.min(min) };
        self.max = self.max.max(max);
        self.count = self.count.saturating_add(count);
        self.sum = self.sum.saturating_add(sum);
    }

    pub(crate) fn switch_to_buckets(&mut self) {
        self.bucketed = true;
        for value in std::mem::take(&mut self.samples) {
            self.histogram.add(value, 1);
        }
    }

    /// How many samples there are.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// How many calls were not timed.
    pub fn untimed(&self) -> u64 {
        self.untimed.buckets().map(|(_, count)| count).fold(0, u64::saturating_add)
    }

    /// The estimated times of those calls.
    pub fn estimates(&self) -> &Histogram {
        &self.untimed
    }

    /// How many calls there were, timed or not.
    pub fn calls(&self) -> u64 {
        self.count.saturating_add(self.untimed())
    }

    /// The sum of the samples.
    #[inline]
    pub fn sum(&self) -> u64 {
        self.sum
    }

    /// The smallest sample, or 0.
    pub fn min(&self) -> u64 {
        self.min
    }

    /// The largest sample, or 0.
    pub fn max(&self) -> u64 {
        self.max
    }

    /// The mean of all calls, to the nearest whole number, or 0. Untimed ones count as estimated.
    pub fn mean(&self) -> u64 {
        let estimates = self.untimed.buckets().map(|(ns, count)| ns.saturating_mul(count));
        let (sum, calls) = (estimates.fold(self.sum, u64::saturating_add), self.calls());
        sum.saturating_add(calls / 2).checked_div(calls).unwrap_or(0)
    }

    /// Whether percentiles are exact. Otherwise they are within 1% for the calls that were timed.
    pub fn is_exact(&self) -> bool {
        !self.bucketed && !self.has_folds && self.untimed() == 0
    }

    /// The samples as ascending values with their counts.
    pub fn sorted(&self) -> Vec<(u64, u64)> {
        debug_assert!(if self.bucketed {
            self.samples.is_empty()
        } else {
            self.histogram.counts.is_empty()
        });
        let in_range = |(value, count): (u64, u64)| (value.min(self.max).max(self.min), count);
        if self.bucketed {
            return self.histogram.buckets().map(in_range).collect();
        }
        let sample = |&value: &u64| match self.has_folds {
            true => in_range((midpoint_of(bucket_of(value)), 1)),
            false => (value, 1),
        };
        let mut samples: Vec<(u64, u64)> = self.samples.iter().map(sample).collect();
        samples.sort_unstable();
        samples
    }

    /// The smallest sample that `percent` of all samples do not exceed (the nearest rank), or 0.
    pub fn percentile(&self, percent: f64) -> u64 {
        let rank = nearest_rank(percent, self.count);
        if rank == 1 {
            return self.min;
        }
        let mut seen = 0u64;
        let reached = self.sorted().into_iter().find(|&(_, count)| {
            seen = seen.saturating_add(count);
            seen >= rank
        });
        reached.filter(|_| rank < self.count).map_or(self.max, |(value, _)| value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: impl IntoIterator<Item = u64>) -> Distribution {
        let mut distribution = Distribution::default();
        values.into_iter().for_each(|value| distribution.add(value));
        distribution
    }

    #[test]
    fn few_samples_give_exact_nearest_ranks() {
        let distribution = of((1..=1000).rev().map(|n| n * 1_000_003));
        assert!(distribution.is_exact());
        for (percent, rank) in [(0.0, 1), (50.0, 500), (99.0, 990), (99.9, 999), (100.0, 1000)] {
            assert_eq!(distribution.percentile(percent), rank * 1_000_003);
        }
    }

    #[test]
    fn few_folded_samples_need_no_histogram_and_give_the_same_percentiles() {
        let (min_ns, max_ns) = (40, 9_000_001);
        let mut fold = Fold { count: 3, min_ns, max_ns, ..Fold::default() };
        [min_ns, 5003, max_ns].into_iter().for_each(|ns| fold.histogram.add(ns, 1));
        let mut listed = of([77_777, 123_456]);
        listed.add_fold(&fold);
        let mut bucketed = listed.clone();
        bucketed.switch_to_buckets();
        assert!(!listed.is_exact() && listed.histogram.counts.is_empty());
        assert_eq!(listed.sorted(), bucketed.sorted());
    }

    #[test]
    fn many_samples_stay_within_one_percent() {
        let distribution = of((1..=100_000).rev().map(|n| n * 37));
        assert!(!distribution.is_exact());
        assert_eq!((distribution.min(), distribution.max()), (37, 3_700_000));
        for percent in [1.0, 50.0, 90.0, 99.0] {
            let error = distribution.percentile(percent) as f64 / (percent * 37_000.0) - 1.0;
            assert!(error.abs() < 0.01, "p{percent} is off by {error}");
        }
    }
}
