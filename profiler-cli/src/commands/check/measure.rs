//! Holds a budget against a run.

use profiler_log::{NameId, Nesting, Node, Totals};

use super::budget::{Budget, Statistic, Subject};
use crate::analysis::flow::Survey;
use crate::dense::slot;
use crate::error::Result;
use crate::input::{Input, Run};

/// Totals by the index of a scope's name, and by that of an Apollo frame's.
#[derive(Debug, Default)]
pub(super) struct Measures {
    scopes: Vec<Totals>,
    frames: Vec<Totals>,
    /// Empty unless a budget is about a flow.
    pub(super) values: Survey,
}

impl Measures {
    pub(super) fn read(input: &Input, budgets: &[Budget], by_wall: bool) -> Result<(Self, Run)> {
        let (mut this, mut nesting) = (Self::default(), Nesting::default());
        let has_flows = !by_wall && budgets.iter().any(|budget| budget.subject == Subject::Flow);
        let run = input.read_timed(by_wall, |piece| {
            if has_flows {
                this.values.add(&piece);
            }
            let name_of = |node: &Node| piece.catalog.name_of(node.site).index();
            nesting.visit(piece.frame, name_of, |name, node, counted| {
                slot(&mut this.scopes, name).add(node, counted);
                if let Some(frame) = piece.frame_name.filter(|_| node.depth == 1) {
                    slot(&mut this.frames, frame.index()).add(node, counted);
                }
            });
            Ok(())
        })?;
        Ok((this, run))
    }

    pub(super) fn get(&self, name: NameId) -> Option<&Totals> {
        let both = [&self.scopes, &self.frames].into_iter();
        both.filter_map(|table| table.get(name.index())).find(|totals| totals.times.count() > 0)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Reading {
    /// `None` if the log does not tell.
    pub(super) measured: Option<u64>,
    pub(super) exact: bool,
    /// The verdict, or why there is none.
    pub(super) kept: Result<bool, &'static str>,
}

impl Reading {
    pub(super) fn unknown(cause: &'static str) -> Self {
        Self { measured: None, exact: false, kept: Err(cause) }
    }
}

/// How many of `count` calls must keep the limit for their percentile to keep it.
pub(super) fn calls_needed(budget: &Budget, percent: f64, count: u64) -> u64 {
    let rank = (percent * count as f64 / 100.0 - 1e-9).ceil().max(1.0) as u64;
    if budget.below { rank } else { count.saturating_sub(rank) + 1 }
}

pub(super) fn read(
    budget: &Budget,
    name: NameId,
    totals: &Totals,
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
    };
    let mut reading =
        Reading { measured: Some(measured), exact: true, kept: Ok(budget.allows(measured)) };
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

/// The verdict on a bucket's midpoint, if it holds for every time in the bucket.
fn verdict_near(budget: &Budget, ns: u64, min: u64, max: u64) -> Option<bool> {
    let [low, high] = [(ns - ns / 100).max(min), ns.saturating_add(ns / 100).min(max)];
    Some(budget.allows(low)).filter(|kept| *kept == budget.allows(high))
}

/// Settles a percentile that is too near its limit, by counting the calls on the good side.
fn enough_calls_keep(
    budget: &Budget,
    name: NameId,
    needed: u64,
    input: &Input,
) -> Result<Option<bool>> {
    let (mut good, mut unknown) = (0u64, 0u64);
    let mut count = |kept: Option<bool>, calls: u64| match kept {
        Some(true) => good = good.saturating_add(calls),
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
    Ok(Some(good >= needed).filter(|kept| *kept || good.saturating_add(unknown) < needed))
}
