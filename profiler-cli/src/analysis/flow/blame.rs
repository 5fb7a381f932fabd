//! Finds the other item that held up a stage.

use super::item::Listed;
use super::stage::{self, Stage, WORDS};
use crate::error::Result;
use crate::sorter::Sorted;

/// A call has stalled if it took this many times the median of its name.
const STALL_FACTOR: u64 = 3;
/// A stall explains a delay if it makes up one part in this many.
const TELLING_PART: u64 = 4;

/// Whether a call of `ns` stalled, by enough to explain a delay of `delay_ns`.
pub(super) fn is_stall(ns: u64, median_ns: u64, delay_ns: u64) -> bool {
    ns > median_ns.saturating_mul(STALL_FACTOR) && ns - median_ns >= delay_ns / TELLING_PART
}

/// The time before a stage began, and what other items did in it.
///
/// Only calls that ended in that time count: one that ran on cannot have been in the way.
#[derive(Debug)]
pub(super) struct Delay {
    listed: Listed,
    /// The names of the item's later stages.
    later: Vec<usize>,
    /// How many calls had the stage's name or its thread, and how much of the delay they cover.
    pub(super) ahead: u64,
    covered_ns: u64,
    /// The stalled call that covers most of the delay, with how much: among those ahead, and among
    /// later stages, which hold up earlier ones once a queue is full.
    stalls: [Option<(u64, Stage)>; 2],
}

impl Delay {
    pub(super) fn new(listed: Listed, later: &[Listed]) -> Self {
        let mut later = Vec::from_iter(later.iter().map(|it| it.stage.name));
        later.sort_unstable();
        later.dedup();
        Self { listed, later, ahead: 0, covered_ns: 0, stalls: [None; 2] }
    }

    fn ns(&self) -> u64 {
        self.listed.stage.start_ns - self.listed.ready_ns
    }

    fn add(&mut self, other: &Stage, median_ns: u64) {
        let Listed { stage, ready_ns, .. } = &self.listed;
        let is_ahead = other.name == stage.name
            || (other.thread == stage.thread && other.entered_ns == other.start_ns);
        if other.id == stage.id || !(is_ahead || self.later.contains(&other.name)) {
            return;
        }
        let covered_ns = other.end_ns - other.start_ns.max(*ready_ns);
        if is_ahead {
            self.ahead += u64::from(other.name == stage.name);
            self.covered_ns = self.covered_ns.saturating_add(covered_ns);
        }
        if covered_ns >= self.ns() / TELLING_PART
            && other.duration_ns().is_some_and(|ns| is_stall(ns, median_ns, self.ns()))
        {
            let best = &mut self.stalls[usize::from(!is_ahead)];
            if best.is_none_or(|(most_ns, _)| covered_ns > most_ns) {
                *best = Some((covered_ns, *other));
            }
        }
    }

    /// Whether other items kept the stage busy for most of the delay.
    pub(super) fn is_queue(&self) -> bool {
        self.covered_ns > self.ns() / 2
    }

    pub(super) fn stalled_call(&self) -> Option<Stage> {
        let [ahead, later] = self.stalls;
        ahead.or(later.filter(|_| !self.is_queue())).map(|(_, stage)| stage)
    }
}

/// Shows each stage to the delays that it ended in. `medians` is by the index of a name.
pub(super) fn explain(
    stages: &mut Sorted<WORDS>,
    mut delays: Vec<&mut Delay>,
    medians: &[u64],
) -> Result<()> {
    delays.sort_by_key(|delay| delay.listed.ready_ns);
    let latest_ends = Vec::from_iter(delays.iter().scan(0, |latest, delay| {
        *latest = delay.listed.stage.start_ns.max(*latest);
        Some(*latest)
    }));
    stage::for_each(stages, |other| {
        let begun = delays.partition_point(|delay| delay.listed.ready_ns < other.end_ns);
        let over = latest_ends[..begun].partition_point(|end_ns| *end_ns < other.end_ns);
        for delay in &mut delays[over..begun] {
            if other.end_ns <= delay.listed.stage.start_ns {
                delay.add(&other, medians[other.name]);
            }
        }
        Ok(())
    })
}
