//! Percentiles of any numbers, in bounded memory.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use profiler_log::Number;

/// Up to this many different numbers are counted exactly.
const EXACT_NUMBERS: usize = 1024;
/// Beyond that, each number keeps only 6 bits of its mantissa. The middle of such a bucket is off
/// by under 0.8%.
const DROPPED_BITS: u32 = 52 - 6;

/// A number other than NaN, in the order of size.
#[derive(Clone, Copy, Debug)]
pub struct BySize(pub Number);

impl Ord for BySize {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp_size(other.0)
    }
}

impl PartialOrd for BySize {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for BySize {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for BySize {}

#[derive(Debug, Default)]
pub struct Spread {
    counts: BTreeMap<BySize, u64>,
    pub count: u64,
    /// Percentiles are only within 1%.
    pub is_rounded: bool,
}

impl Spread {
    pub fn add(&mut self, number: Number) {
        let number = BySize(number);
        self.count += 1;
        *self.counts.entry(if self.is_rounded { rounded(number) } else { number }).or_default() +=
            1;
        if !self.is_rounded && self.counts.len() > EXACT_NUMBERS {
            self.is_rounded = true;
            for (number, count) in std::mem::take(&mut self.counts) {
                *self.counts.entry(rounded(number)).or_default() += count;
            }
        }
    }

    /// The least number that `percent` of all do not exceed.
    pub fn percentile(&self, percent: u64) -> Option<BySize> {
        let (rank, mut seen) = ((self.count * percent).div_ceil(100), 0);
        let (number, _) = self.counts.iter().find(|(_, count)| {
            seen += **count;
            seen >= rank
        })?;
        Some(*number)
    }
}

/// The middle of the number's bucket. An integer stays one, and 0 and the infinities stay exact.
fn rounded(BySize(number): BySize) -> BySize {
    let float = number.to_f64();
    let middle = float.to_bits() >> DROPPED_BITS << DROPPED_BITS | 1 << (DROPPED_BITS - 1);
    BySize(match number {
        _ if !float.is_normal() => number,
        Number::Bool(_) => number,
        Number::Int(_) => Number::Int(f64::from_bits(middle) as i128),
        _ => Number::F64(middle),
    })
}
