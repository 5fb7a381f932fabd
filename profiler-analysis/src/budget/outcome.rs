//! The outcome of one budget: the measured figure, and whether it keeps the limit.

use profiler_log::nearest_rank;

use super::rule::{Amount, Budget};

#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    /// `None` if the log does not tell.
    pub measured: Option<Amount>,
    /// Whether `measured` is exact. The verdict can be certain even if it is not.
    pub exact: bool,
    /// Whether the budget is kept, or why that cannot be decided.
    pub kept: Result<bool, &'static str>,
    /// Why `measured` is not exact, where the user cannot be expected to know.
    pub note: Option<&'static str>,
}

impl Outcome {
    pub fn exact(measured: Amount, budget: &Budget) -> Self {
        let kept = Ok(budget.allows_amount(measured));
        Self { measured: Some(measured), exact: true, kept, note: None }
    }

    pub fn unknown(cause: &'static str) -> Self {
        Self { measured: None, exact: false, kept: Err(cause), note: None }
    }
}

/// Settles a budget on a percentile by counting the calls on each side of the limit. That is exact
/// where a histogram is not.
#[derive(Debug, Default)]
pub struct CallsByVerdict {
    keeping: u64,
    /// The calls whose time is known too vaguely to say.
    unknown: u64,
}

impl CallsByVerdict {
    /// `is_kept` says whether these calls keep the limit, if that is known.
    pub fn add(&mut self, is_kept: Option<bool>, calls: u64) {
        match is_kept {
            Some(true) => self.keeping = self.keeping.saturating_add(calls),
            Some(false) => {}
            None => self.unknown = self.unknown.saturating_add(calls),
        }
    }

    /// Whether `needed` calls keep the limit. `None` if the unknown ones could tip the verdict.
    pub fn verdict(&self, needed: u64) -> Option<bool> {
        let is_kept = self.keeping >= needed;
        (is_kept || self.keeping.saturating_add(self.unknown) < needed).then_some(is_kept)
    }
}

/// How many of `count` calls must keep the limit for their percentile to keep it.
pub fn calls_needed(budget: &Budget, percent: f64, count: u64) -> u64 {
    let rank = nearest_rank(percent, count);
    if budget.is_upper_limit { rank } else { count.saturating_sub(rank) + 1 }
}
