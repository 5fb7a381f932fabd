//! Finds the other item that held up a stage.

use super::item::Listed;
use super::stage::{self, Stage, WORDS};
use crate::Result;
use crate::sorter::Sorted;

/// A call has stalled if it took more than this many times the median of its name.
const STALL_FACTOR: u64 = 3;
/// A stall explains a delay if it makes up at least one part in this many of the delay.
const SIGNIFICANT_PART: u64 = 4;

/// Whether a call that took `ns` has stalled, and by enough to find_causes a delay of `delay_ns`.
pub(super) fn is_stall(ns: u64, median_ns: u64, delay_ns: u64) -> bool {
    ns > median_ns.saturating_mul(STALL_FACTOR) && ns - median_ns >= delay_ns / SIGNIFICANT_PART
}

/// The time for which an item waited before one of its stages, and what other items did in that
/// time.
///
/// Only calls that ended during the delay count. A call that was still running when the stage began
/// cannot have been blocking it.
#[derive(Debug)]
pub(super) struct Delay {
    listed: Listed,
    /// The names of the item's later stages.
    later: Vec<usize>,
    /// How many calls of the stage's name ended during the delay.
    pub(super) ahead: u64,
    /// How much of the delay is covered by calls that had the stage's name or ran on its thread.
    covered_ns: u64,
    /// Among those calls, the stalled one that covers most of the delay.
    stall_ahead: Option<StallAhead>,
    /// The same among calls of later stages, which hold up earlier ones once a queue is full.
    stall_later: Option<StallAhead>,
}

/// A stalled call of another item.
#[derive(Clone, Copy, Debug)]
struct StallAhead {
    call: Stage,
    /// How much of the delay the call covers.
    covered_ns: u64,
}

impl Delay {
    pub(super) fn new(listed: Listed, later: &[Listed]) -> Self {
        let mut later = Vec::from_iter(later.iter().map(|it| it.stage.name));
        later.sort_unstable();
        later.dedup();
        Self { listed, later, ahead: 0, covered_ns: 0, stall_ahead: None, stall_later: None }
    }

    fn ns(&self) -> u64 {
        self.listed.stage.start_ns - self.listed.ready_ns
    }

    /// Considers a call that ended during the delay. `median_ns` is the median of its name.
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
        if covered_ns >= self.ns() / SIGNIFICANT_PART
            && other.duration_ns().is_some_and(|ns| is_stall(ns, median_ns, self.ns()))
        {
            let best = if is_ahead { &mut self.stall_ahead } else { &mut self.stall_later };
            if best.is_none_or(|best| covered_ns > best.covered_ns) {
                *best = Some(StallAhead { call: *other, covered_ns });
            }
        }
    }

    /// Whether other items kept the stage busy for most of the delay.
    pub(super) fn is_queue(&self) -> bool {
        self.covered_ns > self.ns() / 2
    }

    /// The stalled call that explains the delay, if there is one.
    pub(super) fn stalled_call(&self) -> Option<Stage> {
        let stall = self.stall_ahead.or(self.stall_later.filter(|_| !self.is_queue()));
        stall.map(|stall| stall.call)
    }
}

/// Adds each of `stages` to the delays during which it ended. `medians` has an entry for each stage
/// name.
pub(super) fn find_causes(
    stages: &mut Sorted<WORDS>,
    mut delays: Vec<&mut Delay>,
    medians: &[u64],
) -> Result<()> {
    delays.sort_by_key(|delay| delay.listed.ready_ns);
    // The running maximum of the delays' ends is sorted, so a binary search can skip the delays
    // that were over before a stage ended.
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
