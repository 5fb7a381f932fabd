//! Judges budgets on the times and counts of calls.

use profiler_log::NameId;

use super::outcome::{CallsByVerdict, Outcome, calls_needed};
use super::rule::{Amount, Budget, Statistic, Subject};
use super::usage::{PerCall, judge_usage};
use crate::Result;
use crate::index::row::Row;
use crate::input::{Input, RunFacts, as_latency};

/// Judges `budget` by the `row` of `name`. A percentile near its limit takes another pass.
pub(super) fn judge_calls(
    budget: &Budget,
    name: NameId,
    row: &Row,
    per_call: &PerCall,
    run: &RunFacts,
    input: &Input,
) -> Result<Outcome> {
    let (totals, times) = (&row.totals, row.times(budget.subject == Subject::Latencies));
    let measured = match budget.statistic {
        Statistic::Percentile(percent) => times.percentile(percent),
        Statistic::Mean => times.mean(),
        Statistic::Total => totals.total_ns,
        Statistic::SelfTime => totals.self_ns,
        Statistic::Wall => totals.wall_ns,
        Statistic::Count => times.calls(),
        Statistic::Panics => totals.panics,
        Statistic::Usage(measure, aggregate) => {
            return Ok(judge_usage(budget, (measure, aggregate), row.usage(), per_call));
        }
    };
    let mut outcome = Outcome::exact(Amount::Whole(measured), budget);
    if let Some([least, most]) = bounds_of_estimate(budget, row, measured, run) {
        outcome.measured = outcome.measured.filter(|_| times.count() > 0);
        outcome.exact = false;
        outcome.kept = match budget.statistic {
            Statistic::Percentile(percent) => enough_calls_keep(
                budget,
                name,
                calls_needed(budget, percent, times.calls()),
                input,
            )?,
            _ => budget.verdict_between(least, most),
        }
        .ok_or("calls were counted but not timed, and an estimate cannot settle it");
    } else if let Statistic::Percentile(percent) = budget.statistic {
        let needed = calls_needed(budget, percent, times.count());
        outcome.exact = times.is_exact() || needed == 1 || needed >= times.count();
        if !outcome.exact && verdict_near(budget, measured, times.min(), times.max()).is_none() {
            outcome.kept = enough_calls_keep(budget, name, needed, input)?
                .ok_or("folded calls are known within 1%, too near the limit");
        }
    }
    Ok(outcome)
}

/// The least and the most that a figure can be, if untimed calls make the `measured` one an estimate.
fn bounds_of_estimate(
    budget: &Budget,
    row: &Row,
    measured: u64,
    run: &RunFacts,
) -> Option<[u64; 2]> {
    let Row { totals, estimated_ns, .. } = row;
    let (untimed, calls) = (totals.times.untimed(), totals.times.calls());
    match budget.statistic {
        // Any call may have had untimed children, whose estimates were taken out of its self time.
        Statistic::SelfTime if run.gaps.untimed > 0 && untimed == 0 => Some([0, totals.total_ns]),
        Statistic::Count => None,
        _ if untimed == 0 => None,
        Statistic::Panics => Some([measured, measured.saturating_add(untimed)]),
        Statistic::Total | Statistic::Wall => {
            Some([measured.saturating_sub(*estimated_ns), u64::MAX])
        }
        Statistic::Mean => {
            Some([row.times(budget.subject == Subject::Latencies).sum() / calls, u64::MAX])
        }
        _ => Some([0, u64::MAX]),
    }
}

/// The verdict on `ns`, the middle of a histogram's bucket, if it is the same for every time that
/// the bucket may hold. No call is shorter than `min` or longer than `max`.
fn verdict_near(budget: &Budget, ns: u64, min: u64, max: u64) -> Option<bool> {
    budget.verdict_between((ns - ns / 100).max(min), ns.saturating_add(ns / 100).min(max))
}

/// Settles a percentile that is too near its limit, by counting the calls that keep the limit.
/// Returns `None` if folded or untimed calls could tip the verdict.
fn enough_calls_keep(
    budget: &Budget,
    name: NameId,
    needed: u64,
    input: &Input,
) -> Result<Option<bool>> {
    let mut counts = CallsByVerdict::default();
    input.read(|piece| {
        for node in piece.frame.nodes.iter().filter(|node| piece.is_named(node, name)) {
            let mut node = node.clone();
            if budget.subject == Subject::Latencies {
                as_latency(&mut node);
            }
            match node.fold() {
                Some(fold) if fold.is_untimed => counts.add(None, fold.count),
                Some(fold) => fold.histogram.buckets().for_each(|(ns, calls)| {
                    counts.add(verdict_near(budget, ns, fold.min_ns, fold.max_ns), calls);
                }),
                None => counts.add(Some(budget.allows(node.busy_ns())), node.calls()),
            }
        }
        Ok(())
    })?;
    Ok(counts.verdict(needed))
}
