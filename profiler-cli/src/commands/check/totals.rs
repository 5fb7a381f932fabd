//! Sums up a run's calls, and judges budgets on their times and counts.

use std::collections::HashMap;

use profiler_log::{NameId, Nesting, Node, Totals};

use super::budget::{Aggregate, Amount, Budget, Statistic, Subject};
use super::reading::{Reading, calls_needed};
use super::usage::{self, PerCall};
use crate::analysis::flow::Survey;
use crate::dense::slot;
use crate::error::Result;
use crate::input::{Input, Run};

/// What one pass over the input gathers for the budgets.
#[derive(Debug, Default)]
pub(super) struct RunTotals {
    /// By the index of a scope's name.
    scopes: Vec<Totals>,
    /// By the index of an Apollo frame's name.
    frames: Vec<Totals>,
    /// By a scope's name. Empty unless a budget is about the usage of single calls.
    per_call: HashMap<NameId, PerCall>,
    /// Empty unless a budget is about a flow.
    pub(super) values: Survey,
}

impl RunTotals {
    /// With `by_wall`, futures count their wall time.
    pub(super) fn read(input: &Input, budgets: &[Budget], by_wall: bool) -> Result<(Self, Run)> {
        let (mut this, mut nesting) = (Self::default(), Nesting::default());
        let needs = |test: fn(&Budget) -> bool| !by_wall && budgets.iter().any(test);
        let needs_values = needs(|budget| budget.subject == Subject::Flow);
        let needs_per_call = needs(|budget| {
            matches!(budget.statistic, Statistic::Usage(_, Aggregate::Mean | Aggregate::Max))
        });
        let run = input.read_timed(by_wall, |piece| {
            if needs_values {
                this.values.add(&piece);
            }
            let measures = piece.frame.thread.measures;
            let name_of = |node: &Node| piece.catalog.name_of(node.site);
            nesting.visit(
                piece.frame,
                |node| name_of(node).index(),
                |name, node, counted| {
                    slot(&mut this.scopes, name).add(node, counted);
                    if let Some(frame) = piece.frame_name.filter(|_| node.depth == 1) {
                        slot(&mut this.frames, frame.index()).add(node, counted);
                    }
                    if needs_per_call {
                        this.per_call.entry(name_of(node)).or_default().add(node, measures);
                    }
                },
            );
            Ok(())
        })?;
        Ok((this, run))
    }

    /// The totals of the scope or Apollo frame `name`, if a call of it has ended.
    pub(super) fn get(&self, name: NameId) -> Option<&Totals> {
        let both = [&self.scopes, &self.frames].into_iter();
        both.filter_map(|table| table.get(name.index())).find(|totals| totals.times.count() > 0)
    }

    pub(super) fn per_call(&self, name: NameId) -> Option<&PerCall> {
        self.per_call.get(&name)
    }
}

/// Judges `budget` by the `totals` of `name`. A percentile near its limit takes another pass.
pub(super) fn judge(
    budget: &Budget,
    name: NameId,
    totals: &Totals,
    per_call: Option<&PerCall>,
    input: &Input,
) -> Result<Reading> {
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
            return Ok(usage::judge(budget, (measure, aggregate), totals, per_call));
        }
    };
    let mut reading = Reading::exact(Amount::Whole(measured), budget);
    if let Statistic::Percentile(percent) = budget.statistic {
        let needed = calls_needed(budget, percent, times.count());
        reading.exact = times.is_exact() || needed == 1 || needed >= times.count();
        if !reading.exact && verdict_near(budget, measured, times.min(), times.max()).is_none() {
            reading.kept = enough_calls_keep(budget, name, needed, input)?
                .ok_or("folded calls are known within 1%, too near the limit");
        }
    }
    Ok(reading)
}

/// The verdict on `ns`, the middle of a histogram's bucket, if it is the same for every time that
/// the bucket may hold. No call is shorter than `min` or longer than `max`.
fn verdict_near(budget: &Budget, ns: u64, min: u64, max: u64) -> Option<bool> {
    let [low, high] = [(ns - ns / 100).max(min), ns.saturating_add(ns / 100).min(max)];
    Some(budget.allows(low)).filter(|kept| *kept == budget.allows(high))
}

/// Settles a percentile that is too near its limit, by counting the calls that keep the limit.
/// Returns `None` if folded calls could tip the verdict.
fn enough_calls_keep(
    budget: &Budget,
    name: NameId,
    needed: u64,
    input: &Input,
) -> Result<Option<bool>> {
    let (mut keeping, mut unknown) = (0u64, 0u64);
    let mut count = |kept: Option<bool>, calls: u64| match kept {
        Some(true) => keeping = keeping.saturating_add(calls),
        Some(false) => {}
        None => unknown = unknown.saturating_add(calls),
    };
    input.read_timed(budget.subject == Subject::Latencies, |piece| {
        for node in piece.frame.nodes.iter().filter(|node| piece.is_named(node, name)) {
            match node.fold() {
                Some(fold) => fold.histogram.buckets().for_each(|(ns, calls)| {
                    count(verdict_near(budget, ns, fold.min_ns, fold.max_ns), calls);
                }),
                None => count(Some(budget.allows(node.busy_ns())), node.calls()),
            }
        }
        Ok(())
    })?;
    Ok(Some(keeping >= needed).filter(|kept| *kept || keeping.saturating_add(unknown) < needed))
}
