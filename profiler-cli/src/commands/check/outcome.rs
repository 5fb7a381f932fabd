//! The outcome of one budget: the measured figure, and whether it keeps the limit.

use profiler_analysis::index::measure::Unit;
use profiler_analysis::words::{decimals_to_tell_apart, grouped};
use profiler_log::{nearest_rank, readable_ns};

use super::budget::{Amount, Budget};
use crate::output::Cell;

#[derive(Clone, Copy, Debug)]
pub(super) struct Outcome {
    /// `None` if the log does not tell.
    pub(super) measured: Option<Amount>,
    /// Whether `measured` is exact. The verdict can be certain even if it is not.
    pub(super) exact: bool,
    /// Whether the budget is kept, or why that cannot be decided.
    pub(super) kept: Result<bool, &'static str>,
    /// Why `measured` is not exact, where the user cannot be expected to know.
    pub(super) note: Option<&'static str>,
}

impl Outcome {
    pub(super) fn exact(measured: Amount, budget: &Budget) -> Self {
        let kept = Ok(budget.allows_amount(measured));
        Self { measured: Some(measured), exact: true, kept, note: None }
    }

    pub(super) fn unknown(cause: &'static str) -> Self {
        Self { measured: None, exact: false, kept: Err(cause), note: None }
    }

    /// The measured figure, as the table shows it.
    pub(super) fn cell(self, budget: &Budget) -> Cell {
        let Some(measured) = self.measured else { return Cell::unknown() };
        let (unit, number) = (budget.statistic.unit(), measured.rounded());
        let is_like_limit = unit.readable(number) == unit.readable(budget.limit.rounded());
        let shown = match (unit, measured) {
            (Unit::Nanoseconds, _) if !self.exact => readable_ns(number),
            // Three digits would hide on which side of the limit the figure is.
            (Unit::Nanoseconds, _) if is_like_limit => format!("{} ns", grouped(number)),
            (Unit::Bytes, Amount::Fraction(mean)) if is_like_limit => format!("{mean} B"),
            (Unit::Bytes, _) if is_like_limit => format!("{} B", grouped(number)),
            (Unit::Count, Amount::Fraction(mean)) => {
                format!("{mean:.*}", decimals_to_tell_apart(mean, budget.limit.to_f64()))
            }
            _ => unit.readable(number),
        };
        let mark = if self.exact { "" } else { "~" };
        Cell::Figure(format!("{mark}{shown}"), measured.into())
    }
}

/// Settles a budget on a percentile by counting the calls on each side of the limit. That is exact
/// where a histogram is not.
#[derive(Debug, Default)]
pub(super) struct CallsByVerdict {
    keeping: u64,
    /// The calls whose time is known too vaguely to say.
    unknown: u64,
}

impl CallsByVerdict {
    /// `is_kept` says whether these calls keep the limit, if that is known.
    pub(super) fn add(&mut self, is_kept: Option<bool>, calls: u64) {
        match is_kept {
            Some(true) => self.keeping = self.keeping.saturating_add(calls),
            Some(false) => {}
            None => self.unknown = self.unknown.saturating_add(calls),
        }
    }

    /// Whether `needed` calls keep the limit. `None` if the unknown ones could tip the verdict.
    pub(super) fn verdict(&self, needed: u64) -> Option<bool> {
        let is_kept = self.keeping >= needed;
        (is_kept || self.keeping.saturating_add(self.unknown) < needed).then_some(is_kept)
    }
}

/// How many of `count` calls must keep the limit for their percentile to keep it.
pub(super) fn calls_needed(budget: &Budget, percent: f64, count: u64) -> u64 {
    let rank = nearest_rank(percent, count);
    if budget.is_upper_limit { rank } else { count.saturating_sub(rank) + 1 }
}
