//! What the timelines, the report's included, show of a call's thread states.
//!
//! The log has only each call's sums, and not their order. States are therefore always drawn along
//! a call's whole length, never as stretches within it.

use profiler_analysis::chart::shortlist::Segment;
use profiler_analysis::index::measure::{Measure, UsageSum};
use profiler_log::{Kind, readable_ns};

use super::palette::{BLOCKED, Colour, RUNNABLE, RUNNING};

/// A thread state, with the fraction of a call's time that it took.
#[derive(Clone, Copy, Debug)]
pub(super) struct StateShare {
    pub(super) name: &'static str,
    pub(super) colour: Colour,
    pub(super) fraction: f64,
    pub(super) ns: u64,
}

/// How one call's time divides. The fractions add up to less than 1 if a small part is unknown.
#[derive(Clone, Copy, Debug)]
pub(super) struct StateShares {
    pub(super) running: StateShare,
    pub(super) runnable: StateShare,
    pub(super) blocked: StateShare,
    pub(super) page_faults: u64,
}

/// The name and colour of each state, for legends.
pub(super) const STATES: [(&str, Colour); 3] =
    [("running", RUNNING), ("runnable", RUNNABLE), ("blocked", BLOCKED)];

impl StateShares {
    /// `None` if the states are unknown, or if the call is so short that they are rough. A fold has
    /// none either: its calls fill only a part of its box, and the states would seem to fill it all.
    pub(super) fn of(segment: &Segment) -> Option<Self> {
        let usage = usage_of(segment);
        if usage.is_rough() || segment.node.kind == Kind::Fold {
            return None;
        }
        let share = |measure, (name, colour)| {
            let ns = usage.get(measure)?;
            Some(StateShare { name, colour, fraction: ns as f64 / usage.busy_ns as f64, ns })
        };
        let [running, runnable, blocked] = STATES;
        let states = Self {
            running: share(Measure::Running, running)?,
            runnable: share(Measure::Runnable, runnable)?,
            blocked: share(Measure::Blocked, blocked)?,
            page_faults: usage.get(Measure::PageFaults)?,
        };
        debug_assert!(states.shares().iter().map(|share| share.ns).sum::<u64>() <= usage.busy_ns);
        Some(states)
    }

    pub(super) fn shares(self) -> [StateShare; 3] {
        [self.running, self.runnable, self.blocked]
    }

    /// As in `running 2.00 ms, runnable 0 ns, blocked 58.0 ms`.
    pub(super) fn describe(self) -> String {
        self.shares().map(|share| format!("{} {}", share.name, readable_ns(share.ns))).join(", ")
    }
}

/// Says so if the log lacks the thread states of calls. They could otherwise be taken for running.
pub(super) fn unknown_note<'a>(
    segments: impl IntoIterator<Item = &'a Segment>,
) -> Option<&'static str> {
    let (mut any_known, mut any_unknown) = (false, false);
    for segment in segments.into_iter().filter(|segment| segment.node.calls() > 0) {
        let is_known = usage_of(segment).get(Measure::Running).is_some();
        any_known |= is_known;
        any_unknown |= !is_known;
    }
    any_unknown.then_some(match any_known {
        true => "Thread states are unknown for some calls: the log does not have them.",
        false => "Thread states are unknown: the log does not have them.",
    })
}

fn usage_of(segment: &Segment) -> UsageSum {
    UsageSum::of_stretch(&segment.node, segment.thread.measures)
}
