//! Sums up a run's calls, and judges budgets on their times and counts.

use profiler_analysis::Result;
use profiler_analysis::dense::slot;
use profiler_analysis::flow::Survey;
use profiler_analysis::index::measure::UsageSum;
use profiler_analysis::input::{Input, RunFacts};
use profiler_log::{Counted, Measures, NameId, Nesting, Node, Totals};

use super::budget::{Amount, Budget, Statistic, Subject};
use super::outcome::{CallsByVerdict, Outcome, calls_needed};
use super::usage::{self, PerCall};

/// The sums over the calls of one scope or Apollo frame.
#[derive(Debug, Default)]
pub(super) struct NameTotals {
    pub(super) totals: Totals,
    /// The part of the total time that is estimated, for calls that were not timed.
    estimated_ns: u64,
    /// `None` unless a budget is about usage.
    usage: Option<Box<(UsageSum, PerCall)>>,
}

impl NameTotals {
    /// `measures` are those of the node's thread, if usage is wanted.
    fn add(&mut self, node: &Node, counted: Counted, measures: Option<Measures>) {
        self.totals.add(node, counted);
        if node.untimed_calls() > 0 {
            self.estimated_ns = self.estimated_ns.saturating_add(counted.total_ns);
        }
        if let Some(measures) = measures {
            let (total, per_call) = &mut **self.usage.get_or_insert_default();
            *total += UsageSum::of_counted(node, counted);
            per_call.add(node, measures);
        }
    }
}

/// What one pass over the input gathers for the budgets.
#[derive(Debug, Default)]
pub(super) struct RunTotals {
    /// By the index of a scope's name.
    scopes: Vec<NameTotals>,
    /// By the index of an Apollo frame's name.
    frames: Vec<NameTotals>,
    /// Empty unless a budget is about a flow.
    pub(super) values: Survey,
}

impl RunTotals {
    /// With `by_wall`, futures count their wall time.
    pub(super) fn read(
        input: &Input,
        budgets: &[Budget],
        by_wall: bool,
    ) -> Result<(Self, RunFacts)> {
        let (mut this, mut nesting) = (Self::default(), Nesting::default());
        let needs = |test: fn(&Budget) -> bool| !by_wall && budgets.iter().any(test);
        let needs_values = needs(|budget| budget.subject == Subject::Flow);
        let needs_usage = needs(|budget| matches!(budget.statistic, Statistic::Usage(..)));
        let run = input.read_timed(by_wall, |piece| {
            if needs_values {
                this.values.add(&piece);
            }
            let measures = needs_usage.then_some(piece.frame.thread.measures);
            nesting.visit(
                piece.frame,
                |node| piece.catalog.name_of(node.site).index(),
                |name, node, counted| {
                    slot(&mut this.scopes, name).add(node, counted, measures);
                    if let Some(frame) = piece.frame_name.filter(|_| node.depth == 1) {
                        slot(&mut this.frames, frame.index()).add(node, counted, measures);
                    }
                },
            );
            Ok(())
        })?;
        Ok((this, run))
    }

    /// The totals of the scope or Apollo frame `name`, if a call of it has ended.
    pub(super) fn get(&self, name: NameId) -> Option<&NameTotals> {
        let both = [&self.scopes, &self.frames].into_iter();
        both.filter_map(|table| table.get(name.index())).find(|it| it.totals.times.calls() > 0)
    }
}

/// Judges `budget` by the `totals` of `name`. A percentile near its limit takes another pass.
pub(super) fn judge(
    budget: &Budget,
    name: NameId,
    of_name: &NameTotals,
    run: &RunFacts,
    input: &Input,
) -> Result<Outcome> {
    let NameTotals { totals, usage, .. } = of_name;
    let times = &totals.times;
    let measured = match budget.statistic {
        Statistic::Percentile(percent) => times.percentile(percent),
        Statistic::Mean => times.mean(),
        Statistic::Total => totals.total_ns,
        Statistic::SelfTime => totals.self_ns,
        Statistic::Wall => totals.wall_ns,
        Statistic::Count => times.calls(),
        Statistic::Panics => totals.panics,
        Statistic::Usage(measure, aggregate) => {
            let (total, per_call) =
                usage.as_deref().expect("a budget on usage makes `read` sum it");
            return Ok(usage::judge(budget, (measure, aggregate), *total, per_call));
        }
    };
    let mut outcome = Outcome::exact(Amount::Whole(measured), budget);
    if let Some([least, most]) = bounds_of_estimate(budget.statistic, of_name, measured, run) {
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
    statistic: Statistic,
    NameTotals { totals, estimated_ns, .. }: &NameTotals,
    measured: u64,
    run: &RunFacts,
) -> Option<[u64; 2]> {
    let (untimed, calls) = (totals.times.untimed(), totals.times.calls());
    match statistic {
        // Any call may have had untimed children, whose estimates were taken out of its self time.
        Statistic::SelfTime if run.gaps.untimed > 0 && untimed == 0 => Some([0, totals.total_ns]),
        Statistic::Count => None,
        _ if untimed == 0 => None,
        Statistic::Panics => Some([measured, measured.saturating_add(untimed)]),
        Statistic::Total | Statistic::Wall => {
            Some([measured.saturating_sub(*estimated_ns), u64::MAX])
        }
        Statistic::Mean => Some([totals.times.sum() / calls, u64::MAX]),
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
    input.read_timed(budget.subject == Subject::Latencies, |piece| {
        for node in piece.frame.nodes.iter().filter(|node| piece.is_named(node, name)) {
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
