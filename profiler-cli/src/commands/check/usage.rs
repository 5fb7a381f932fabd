//! Judges budgets on thread states, page faults and allocations.

use profiler_log::{Measures, Node, Totals};

use super::budget::{Aggregate, Amount, Budget};
use super::reading::Reading;
use crate::analysis::measure::{Group, Measure, Unit, UsageSum};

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
pub(super) struct PerCall {
    sum: UsageSum,
    /// In the order of [`Measure::ALL`].
    peaks: [Peak; Measure::ALL.len()],
}

impl PerCall {
    /// Adds a node that stands for at least one call. `measures` are those of its thread.
    pub(super) fn add(&mut self, node: &Node, measures: Measures) {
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

/// The usage of a name's calls as `summary` gives it, in which recursion counts once.
pub(super) fn total_of(totals: &Totals) -> UsageSum {
    UsageSum { usage: totals.usage, busy_ns: totals.total_ns, calls: totals.times.count() }
}

pub(super) fn judge(
    budget: &Budget,
    (measure, aggregate): (Measure, Aggregate),
    totals: &Totals,
    per_call: Option<&PerCall>,
) -> Reading {
    let per_call = per_call.filter(|_| aggregate != Aggregate::Total);
    let usage = per_call.map_or(total_of(totals), |per_call| per_call.sum);
    let Some(sum) = usage.get(measure) else {
        return Reading::unknown(usage.why_unknown(measure.group()).unwrap_or_default());
    };
    let mut reading = match (aggregate, per_call) {
        (Aggregate::Mean, _) => Reading::exact(Amount::ratio(sum, usage.calls), budget),
        (Aggregate::Max, Some(per_call)) => judge_peak(budget, per_call.peaks[measure as usize]),
        _ => Reading::exact(Amount::Whole(sum), budget),
    };
    reading.exact &= !(measure.group() == Group::States && usage.is_rough());
    reading
}

fn judge_peak(budget: &Budget, Peak { at_least, at_most }: Peak) -> Reading {
    let (low, high) = (budget.allows(at_least), budget.allows(at_most));
    if low != high {
        return Reading::unknown(
            "the log has only the sum for some calls, as for folded ones; .mean needs no more",
        );
    }
    // Show the bound that proves the verdict: the one that is nearer to the limit.
    let is_below_limit = low == budget.is_upper_limit;
    let measured = Amount::Whole(if is_below_limit { at_most } else { at_least });
    Reading { measured: Some(measured), exact: at_least == at_most, kept: Ok(low) }
}
