//! Compares how often a scope's calls allocate. Counts are exact, so no statistics are needed.
//!
//! What needs care is the length of the runs. If calls differ, as when only the first fills a
//! cache, then the same program has another mean in a longer run.

use profiler_log::Allocated;

/// Runs of different lengths differ for certain only if the mean moved by this many allocations a
/// call. A longer run can otherwise have a lower minimum just because it took a rare path once.
const CLEAR_CHANGE: f64 = 0.5;

/// What one scope's calls allocated on one side of a comparison.
#[derive(Clone, Copy, Debug)]
pub(super) struct Allocations {
    calls: u64,
    /// The sum over `calls`. `None` if the allocations of any call were not counted.
    total: Option<u64>,
    /// The fewest allocations of a written call. `u64::MAX` without any.
    fewest_written: u64,
    /// The lowest mean of a fold, rounded down. `u64::MAX` without any.
    fewest_folded: u64,
    /// Some fold's sum is no multiple of its count, so its calls cannot all have been alike.
    has_uneven_fold: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AllocationChange {
    More,
    Fewer,
    /// The means differ, but the lengths of the runs could be the reason.
    Unsure,
    Same,
}

impl AllocationChange {
    pub fn word(self) -> &'static str {
        match self {
            Self::More => "more",
            Self::Fewer => "fewer",
            Self::Unsure => "unsure",
            Self::Same => "same",
        }
    }
}

impl Default for Allocations {
    fn default() -> Self {
        Self {
            calls: 0,
            total: Some(0),
            fewest_written: u64::MAX,
            fewest_folded: u64::MAX,
            has_uneven_fold: false,
        }
    }
}

impl Allocations {
    /// Adds one call, or a fold of several.
    #[inline]
    pub(super) fn add(&mut self, calls: u64, allocated: Option<Allocated>) {
        debug_assert!(calls > 0);
        self.calls = self.calls.saturating_add(calls);
        let Some(allocated) = allocated else {
            self.total = None;
            return;
        };
        self.total = self.total.map(|total| total.saturating_add(allocated.count));
        if calls == 1 {
            self.fewest_written = self.fewest_written.min(allocated.count);
        } else {
            self.fewest_folded = self.fewest_folded.min(allocated.count / calls);
            self.has_uneven_fold |= allocated.count % calls != 0;
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.total = self.total.zip(other.total).map(|(own, more)| own.saturating_add(more));
        self.fewest_written = self.fewest_written.min(other.fewest_written);
        self.fewest_folded = self.fewest_folded.min(other.fewest_folded);
        self.has_uneven_fold |= other.has_uneven_fold;
    }

    /// The mean of a call, if allocations were counted.
    pub(super) fn per_call(&self) -> Option<f64> {
        Some(self.total? as f64 / self.calls as f64)
    }

    /// The fewest allocations of a call, if the calls of each fold were alike.
    fn fewest(&self) -> u64 {
        self.fewest_written.min(self.fewest_folded)
    }

    /// How the calls of `self` changed into those of `new`. `None` unless both were counted.
    pub(super) fn change_to(&self, new: &Self) -> Option<AllocationChange> {
        let (old_total, new_total) = (self.total?, new.total?);
        // Cross-multiplying compares the means exactly.
        let old_scaled = u128::from(old_total) * u128::from(new.calls);
        let new_scaled = u128::from(new_total) * u128::from(self.calls);
        let (lower, higher, direction) = match new_scaled.cmp(&old_scaled) {
            std::cmp::Ordering::Equal => return Some(AllocationChange::Same),
            std::cmp::Ordering::Greater => (self, new, AllocationChange::More),
            std::cmp::Ordering::Less => (new, self, AllocationChange::Fewer),
        };
        if self.calls == new.calls {
            return Some(direction);
        }
        if lower.continues(higher) {
            return Some(AllocationChange::Same);
        }
        // A fold may hide calls that allocate less than its mean. An uneven sum is a sign of that,
        // and so is a total that does not grow with the length of the run.
        let may_hide_fewer = higher.fewest_folded != u64::MAX
            && (self.has_uneven_fold || new.has_uneven_fold || old_total == new_total);
        let is_clear = higher.fewest() > lower.fewest()
            && !may_hide_fewer
            && higher.per_call()? - lower.per_call()? >= CLEAR_CHANGE;
        Some(if is_clear { direction } else { AllocationChange::Unsure })
    }

    /// Whether these calls could be those of `shorter`, followed by more that each allocate as
    /// little as any call does. That is how a longer run of a program with a warm-up looks.
    fn continues(&self, shorter: &Self) -> bool {
        let Some(extra_calls) = self.calls.checked_sub(shorter.calls) else { return false };
        let extra = extra_calls.saturating_mul(self.fewest());
        self.fewest() == shorter.fewest()
            && shorter.total.map(|total| total.saturating_add(extra)) == self.total
    }
}
