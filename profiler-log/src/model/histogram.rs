//! Counts durations in buckets.
//!
//! The histogram is our own because every fold carries one in the log: it has to start at no size,
//! and have buckets that the format fixes.

/// Each power of two is split into `1 << SUB_BITS` buckets, so a midpoint is off by under 0.8%.
const SUB_BITS: u32 = 6;

#[inline(always)]
pub(crate) fn bucket_of(value: u64) -> usize {
    // The bucket is a float's exponent and the top of its mantissa. The bits that a float cannot
    // hold are dropped first, so that it does not round up.
    let exact = if value >> 53 == 0 { value as i64 as f64 } else { (value >> 11 << 11) as f64 };
    let bits = (exact.to_bits() >> (52 - SUB_BITS)) as usize;
    let bucket = bits.wrapping_sub((1023 + SUB_BITS as usize - 1) << SUB_BITS);
    // Small values have a bucket each. In real code, calls are as often below that limit as above.
    super::pick(value < 2 << SUB_BITS, value as usize, bucket)
}

pub(super) fn midpoint_of(bucket: usize) -> u64 {
    let shift = (bucket >> SUB_BITS).saturating_sub(1);
    let lowest = ((bucket - (shift << SUB_BITS)) as u64) << shift;
    lowest + ((1u64 << shift) >> 1)
}

/// Counts of durations in buckets of under 1.6% width.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram {
    /// Each bucket in use with its count, ascending.
    counts: Vec<(u16, u64)>,
}

impl Histogram {
    /// Adds `count` samples of `value`.
    #[inline]
    pub fn add(&mut self, value: u64, count: u64) {
        if count > 0 {
            self.add_to_bucket(bucket_of(value) as u16, count);
        }
    }

    /// `bucket` comes from [`bucket_of`].
    pub(crate) fn add_to_bucket(&mut self, bucket: u16, count: u64) {
        if self.counts.last().is_none_or(|last| last.0 < bucket) {
            return self.counts.push((bucket, count));
        }
        match self.counts.binary_search_by_key(&bucket, |it| it.0) {
            Ok(at) => self.counts[at].1 = self.counts[at].1.saturating_add(count),
            Err(at) => self.counts.insert(at, (bucket, count)),
        }
    }

    /// The midpoint and count of each bucket in use, ascending.
    pub fn buckets(&self) -> impl Iterator<Item = (u64, u64)> + '_ {
        self.counts.iter().map(|&(bucket, count)| (midpoint_of(bucket.into()), count))
    }

    /// Appends a pair for each bucket: its midpoint less the previous one, and its count.
    pub(super) fn append_to(&self, mut numbers: Vec<u64>) -> Vec<u64> {
        let mut previous_ns = 0;
        for (ns, count) in self.buckets() {
            numbers.extend([ns - std::mem::replace(&mut previous_ns, ns), count]);
        }
        numbers
    }

    /// Reads what [`Self::append_to`] has appended.
    pub(super) fn from_numbers(buckets: &[u64]) -> Option<Self> {
        let (mut histogram, mut ns) = (Self::default(), 0u64);
        for bucket in buckets.chunks_exact(2) {
            ns = ns.checked_add(bucket[0])?;
            histogram.add(ns, bucket[1]);
        }
        Some(histogram)
    }

    /// The heap memory that it holds.
    #[inline]
    pub fn heap_bytes(&self) -> usize {
        self.counts.capacity() * size_of::<(u16, u64)>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]
        #[test]
        fn a_midpoint_is_close_and_in_its_own_bucket(bits: u64, shift in 0..64u32) {
            let value = bits >> shift;
            let shift = (value | 1 << SUB_BITS).ilog2() - SUB_BITS;
            prop_assert_eq!(bucket_of(value) as u64, (u64::from(shift) << SUB_BITS) + (value >> shift));
            let midpoint = midpoint_of(bucket_of(value));
            prop_assert_eq!(bucket_of(midpoint), bucket_of(value));
            prop_assert!(midpoint.abs_diff(value) <= value / 128);
        }
    }
}
