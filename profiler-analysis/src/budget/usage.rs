//! Judges budgets on thread states, page faults and allocations.

use profiler_log::{Measures, Node};

use super::outcome::Outcome;
use super::rule::{Aggregate, Amount, Budget};
use crate::index::measure::{Measure, ROUGH_NOTE, Unit, UsageSum};

const BOUND_NOTE: &str =
    "~ a bound: of folded calls, the log has the sum of their usage but not the maximum";

/// Bounds on the most that a single call used. They differ where calls were folded, because a fold
/// has only the sum of its calls' usage.
#[derive(Clone, Copy, Debug, Default)]
struct Peak {
    at_least: u64,
    at_most: u64,
}

/// The usage of one name's calls, each taken alone. A recursive call is thus counted both by itself
/// and in its caller, as it is in the mean and the maximum of times.
#[derive(Debug, Default)]
pub(crate) struct PerCall {
    sum: UsageSum,
    /// In the order of [`Measure::ALL`].
    peaks: [Peak; Measure::ALL.len()],
}

impl PerCall {
    /// Adds a node that stands for at least one call. `measures` are those of its thread.
    pub(crate) fn add(&mut self, node: &Node, measures: Measures) {
        let usage = UsageSum::of_calls(node, measures);
        self.sum += usage;
        let longest_ns = node.fold().map_or(usage.busy_ns, |fold| fold.max_ns);
        for (measure, peak) in Measure::ALL.into_iter().zip(&mut self.peaks) {
            let possible = if measure.unit() == Unit::Nanoseconds { longest_ns } else { u64::MAX };
            let sum = usage.get(measure);
            peak.at_least = peak.at_least.max(sum.map_or(0, |sum| sum.div_ceil(usage.calls)));
            peak.at_most = peak.at_most.max(sum.map_or(possible, |sum| sum.min(possible)));
        }
    }
}

/// `total` is the usage of all calls as `summary` gives it, in which recursion counts once.
pub(super) fn judge_usage(
    budget: &Budget,
    (measure, aggregate): (Measure, Aggregate),
    total: UsageSum,
    per_call: &PerCall,
) -> Outcome {
    let usage = if aggregate == Aggregate::Total { total } else { per_call.sum };
    let Some(sum) = usage.get(measure) else {
        return Outcome::unknown(usage.why_unknown(measure.group()).unwrap_or_default());
    };
    let outcome = match aggregate {
        Aggregate::Total => Outcome::exact(Amount::Whole(sum), budget),
        Aggregate::Mean => Outcome::exact(Amount::ratio(sum, usage.calls), budget),
        Aggregate::Max => judge_peak(budget, per_call.peaks[measure as usize]),
    };
    match usage.is_rough_for(measure) {
        true => Outcome { exact: false, note: Some(ROUGH_NOTE), ..outcome },
        false => outcome,
    }
}

fn judge_peak(budget: &Budget, Peak { at_least, at_most }: Peak) -> Outcome {
    let Some(is_kept) = budget.verdict_between(at_least, at_most) else {
        return Outcome::unknown(
            "calls were folded, and a fold has only the sum of their usage; use .mean, or the sum",
        );
    };
    // Show the bound that proves the verdict: the one that is nearer to the limit.
    let is_below_limit = is_kept == budget.is_upper_limit;
    let shown =
        Outcome::exact(Amount::Whole(if is_below_limit { at_most } else { at_least }), budget);
    match at_least == at_most {
        true => shown,
        false => Outcome { exact: false, note: Some(BOUND_NOTE), ..shown },
    }
}
