//! Works out the levels of the Perfetto counters that show when a thread was off the CPU.
//!
//! The log has only sums for each call, and not the order within it. A counter therefore holds one
//! level, the mean, for all the time in which a call was the innermost long one on its thread.

use std::collections::HashMap;
use std::ops::Range;

use profiler_analysis::index::measure::{Measure, ROUGH_BELOW_NS, UsageSum};
use profiler_log::{Frame, Kind, Usage};

/// A call that was off the CPU for less than this percentage of its time leaves the counters at 0.
const LEAST_PERCENT: f64 = 1.0;
/// This bounds the memory for a scope that stays open for hours. If it has more long children than
/// this, its own level is left out between the later ones.
const MOST_CHILDREN: usize = 1 << 16;

/// The percentages of a stretch of time that a thread spent in each of the two states.
#[derive(Clone, Debug)]
pub(super) struct Level {
    /// At least 2 ns long.
    pub(super) during_ns: Range<u64>,
    pub(super) runnable_percent: f64,
    pub(super) blocked_percent: f64,
}

/// Long calls that have ended at one depth, and whose parent has not.
#[derive(Debug, Default)]
struct LongChildren {
    depth: u32,
    /// When they ran, in order. Those past [`MOST_CHILDREN`] are merged into the last.
    stretches: Vec<Range<u64>>,
    busy_ns: u64,
    usage: Usage,
}

#[derive(Debug, Default)]
pub(super) struct OffCpu {
    /// By thread key. Depths ascend.
    pending: HashMap<u64, Vec<LongChildren>>,
}

impl OffCpu {
    /// The levels of the scopes that end in `frame`. No two levels of a thread overlap.
    pub(super) fn levels(&mut self, frame: &Frame) -> Vec<Level> {
        let mut levels = Vec::new();
        if !frame.thread.measures.states {
            return levels;
        }
        let mut pending = self.pending.remove(&frame.thread.key).unwrap_or_default();
        for node in frame.nodes.iter().filter(|node| node.kind != Kind::Open) {
            let mut children = LongChildren::default();
            while let Some(deeper) = pending.pop_if(|pending| pending.depth > node.depth) {
                children = deeper.followed_by(children);
            }
            let whole = UsageSum::of_stretch(node, frame.thread.measures);
            // When a fold's calls ran is not known, and the states of a short call are rough. Both
            // therefore count as their parent's own time.
            let for_parent = if node.kind == Kind::Fold || whole.busy_ns < ROUGH_BELOW_NS {
                children
            } else {
                let stretch = node.local_start_ns()..node.end_ns;
                add_levels(&mut levels, stretch.clone(), whole, &children);
                let UsageSum { usage, busy_ns, .. } = whole;
                LongChildren { depth: node.depth, stretches: vec![stretch], busy_ns, usage }
            };
            if node.depth > 1 && !for_parent.stretches.is_empty() {
                let earlier = pending.pop_if(|pending| pending.depth == node.depth);
                let siblings = earlier.unwrap_or_default().followed_by(for_parent);
                pending.push(LongChildren { depth: node.depth, ..siblings });
            }
        }
        if !pending.is_empty() {
            self.pending.insert(frame.thread.key, pending);
        }
        levels
    }
}

impl LongChildren {
    fn followed_by(mut self, later: Self) -> Self {
        self.busy_ns = self.busy_ns.saturating_add(later.busy_ns);
        self.usage += later.usage;
        for stretch in later.stretches {
            let is_full = self.stretches.len() >= MOST_CHILDREN;
            match self.stretches.last_mut().filter(|_| is_full) {
                Some(last) => last.end = stretch.end,
                None => self.stretches.push(stretch),
            }
        }
        self
    }
}

/// Adds a level for each part of a call's `stretch` that lies outside its long `children`.
fn add_levels(
    levels: &mut Vec<Level>,
    stretch: Range<u64>,
    whole: UsageSum,
    children: &LongChildren,
) {
    let busy_ns = whole.busy_ns.saturating_sub(children.busy_ns);
    let own = UsageSum::of_one_call(whole.usage.without(children.usage), busy_ns);
    let percent = |measure| Some(100.0 * own.get(measure)? as f64 / busy_ns as f64);
    let (Some(runnable_percent), Some(blocked_percent)) =
        (percent(Measure::Runnable), percent(Measure::Blocked))
    else {
        return;
    };
    if own.is_rough() || runnable_percent + blocked_percent < LEAST_PERCENT {
        return;
    }
    let mut from_ns = stretch.start;
    for child in children.stretches.iter().chain([&(stretch.end..stretch.end)]) {
        if from_ns.saturating_add(1) < child.start {
            let during_ns = from_ns..child.start;
            levels.push(Level { during_ns, runnable_percent, blocked_percent });
        }
        from_ns = from_ns.max(child.end);
    }
}
