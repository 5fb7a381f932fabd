//! What the log says of one budget.

use profiler_log::readable_ns;

use super::budget::{Amount, Budget};
use crate::analysis::measure::Unit;
use crate::output::{Cell, grouped};

#[derive(Clone, Copy, Debug)]
pub(super) struct Reading {
    /// `None` if the log does not tell.
    pub(super) measured: Option<Amount>,
    /// Whether `measured` is exact. The verdict can be certain even if it is not.
    pub(super) exact: bool,
    /// Whether the budget is kept, or why that cannot be decided.
    pub(super) kept: Result<bool, &'static str>,
}

impl Reading {
    pub(super) fn exact(measured: Amount, budget: &Budget) -> Self {
        Self { measured: Some(measured), exact: true, kept: Ok(budget.allows_amount(measured)) }
    }

    pub(super) fn unknown(cause: &'static str) -> Self {
        Self { measured: None, exact: false, kept: Err(cause) }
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
            (Unit::Count, Amount::Fraction(mean)) => mean_apart_from(mean, budget.limit.to_f64()),
            _ => unit.readable(number),
        };
        let mark = if self.exact { "" } else { "~" };
        Cell::Figure(format!("{mark}{shown}"), measured.into())
    }
}

/// `mean` with two decimals, or with as many more as it takes to tell it from `limit`.
fn mean_apart_from(mean: f64, limit: f64) -> String {
    let differs = |decimals: &usize| format!("{mean:.decimals$}") != format!("{limit:.decimals$}");
    format!("{mean:.*}", (2..12).find(differs).unwrap_or(2))
}

/// How many of `count` calls must keep the limit for their percentile to keep it.
pub(super) fn calls_needed(budget: &Budget, percent: f64, count: u64) -> u64 {
    let rank = (percent * count as f64 / 100.0 - 1e-9).ceil().max(1.0) as u64;
    if budget.is_upper_limit { rank } else { count.saturating_sub(rank) + 1 }
}
