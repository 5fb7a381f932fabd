//! Sums up a run's calls, and judges budgets on their times and counts.

use profiler_log::{Counted, Measures, NameId, Nesting, Node, Totals};

use super::budget::{Amount, Budget, Statistic, Subject};
use super::outcome::{CallsByVerdict, Outcome, calls_needed};
use super::usage::{self, PerCall};
use crate::analysis::flow::Survey;
use crate::analysis::measure::UsageSum;
use crate::dense::slot;
use crate::error::Result;
use crate::input::{Input, RunFacts};

/// The sums over the calls of one scope or Apollo frame.
#[derive(Debug, Default)]
pub(super) struct NameTotals {
    pub(super) totals: Totals,
    /// `None` unless a budget is about usage.
    usage: Option<Box<(UsageSum, PerCall)>>,
}

impl NameTotals {
    /// `measures` are those of the node's thread, if usage is wanted.
    fn add(&mut self, node: &Node, counted: Counted, measures: Option<Measures>) {
        self.totals.add(node, counted);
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
        both.filter_map(|table| table.get(name.index())).find(|it| it.totals.times.count() > 0)
    }
}

/// Judges `budget` by the `totals` of `name`. A percentile near its limit takes another pass.
pub(super) fn judge(
    budget: &Budget,
    name: NameId,
    NameTotals { totals, usage }: &NameTotals,
    input: &Input,
) -> Result<Outcome> {
    let times = &totals.times;
    let measured = match budget.statistic {
        Statistic::Percentile(percent) => times.percentile(percent),
        Statistic::Mean => times.mean(),
        Statistic::Total => totals.total_ns,
        Statistic::SelfTime => totals.self_ns,
        Statistic::Wall => totals.wall_ns,
        Statistic::Count => times.count(),
        Statistic::Panics => totals.panics,
        Statistic::Usage(measure, aggregate) => {
            let (total, per_call) =
                usage.as_deref().expect("a budget on usage makes `read` sum it");
            return Ok(usage::judge(budget, (measure, aggregate), *total, per_call));
        }
    };
    let mut outcome = Outcome::exact(Amount::Whole(measured), budget);
    if let Statistic::Percentile(percent) = budget.statistic {
        let needed = calls_needed(budget, percent, times.count());
        outcome.exact = times.is_exact() || needed == 1 || needed >= times.count();
        if !outcome.exact && verdict_near(budget, measured, times.min(), times.max()).is_none() {
            outcome.kept = enough_calls_keep(budget, name, needed, input)?
                .ok_or("folded calls are known within 1%, too near the limit");
        }
    }
    Ok(outcome)
}

/// The verdict on `ns`, the middle of a histogram's bucket, if it is the same for every time that
/// the bucket may hold. No call is shorter than `min` or longer than `max`.
fn verdict_near(budget: &Budget, ns: u64, min: u64, max: u64) -> Option<bool> {
    budget.verdict_between((ns - ns / 100).max(min), ns.saturating_add(ns / 100).min(max))
}

/// Settles a percentile that is too near its limit, by counting the calls that keep the limit.
/// Returns `None` if folded calls could tip the verdict.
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
