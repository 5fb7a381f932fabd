//! What the timelines, the report's included, show of a call's thread states.
//!
//! The log has only each call's sums, and not their order. States are therefore always drawn along
//! a call's whole length, never as stretches within it.

use profiler_log::{Node, Thread, readable_ns};

use crate::analysis::measure::{Measure, UsageSum};
use crate::picture::palette::{BLOCKED, Colour, RUNNABLE, RUNNING};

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
pub(super) struct Split {
    pub(super) running: StateShare,
    pub(super) runnable: StateShare,
    pub(super) blocked: StateShare,
    pub(super) page_faults: u64,
}

/// The name and colour of each state, for legends.
pub(super) const STATES: [(&str, Colour); 3] =
    [("running", RUNNING), ("runnable", RUNNABLE), ("blocked", BLOCKED)];

impl Split {
    /// `None` if the states are unknown, or if the calls are so short that their states are rough.
    pub(super) fn of(node: &Node, thread: &Thread) -> Option<Self> {
        let usage = UsageSum::of_stretch(node, thread.measures);
        let share = |measure, (name, colour)| {
            let ns = usage.get(measure).filter(|_| !usage.is_rough())?;
            Some(StateShare { name, colour, fraction: ns as f64 / usage.busy_ns as f64, ns })
        };
        let [running, runnable, blocked] = STATES;
        Some(Self {
            running: share(Measure::Running, running)?,
            runnable: share(Measure::Runnable, runnable)?,
            blocked: share(Measure::Blocked, blocked)?,
            page_faults: usage.get(Measure::PageFaults)?,
        })
    }

    pub(super) fn shares(self) -> [StateShare; 3] {
        [self.running, self.runnable, self.blocked]
    }

    /// As in `running 2.00 ms, runnable 0 ns, blocked 58.0 ms`.
    pub(super) fn describe(self) -> String {
        self.shares().map(|share| format!("{} {}", share.name, readable_ns(share.ns))).join(", ")
    }
}
