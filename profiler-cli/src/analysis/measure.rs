//! The figures of usage that commands show, sort by and check, and what to say when one is unknown.

use std::ops::AddAssign;

use profiler_log::{Kind, Measures, Node, Usage, readable_ns};

use crate::output::grouped;
use crate::quantity::readable_bytes;

/// The recorder asks the kernel about a thread only now and then. The thread states and page
/// faults of a call shorter than this may therefore hold a neighbour's stall, or lack its own.
pub(crate) const ROUGH_BELOW_NS: u64 = 2_000_000;

/// The note for output that shows [rough](UsageSum::is_rough) figures.
pub(crate) const ROUGH_NOTE: &str =
    "~ rough: in calls under 2 ms, a stall or a page fault may be charged to a neighbour";

/// Measures that are recorded together, so that a log has all of them or none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Group {
    /// Running, runnable and blocked time, and page faults
    #[value(aliases = ["running", "runnable", "blocked", "page-faults", "page_faults"])]
    States,
    /// The number of allocations, and their bytes
    #[value(aliases = ["allocated-bytes", "allocated_bytes"])]
    Allocations,
}

/// One figure of usage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Measure {
    Running,
    Runnable,
    Blocked,
    PageFaults,
    Allocations,
    AllocatedBytes,
}

/// What a number counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Nanoseconds,
    Count,
    Bytes,
}

impl Unit {
    pub(crate) fn readable(self, number: u64) -> String {
        match self {
            Self::Nanoseconds => readable_ns(number),
            Self::Count => grouped(number),
            Self::Bytes => readable_bytes(number),
        }
    }
}

impl Measure {
    /// In the order of their declaration, which is also that of their columns.
    pub(crate) const ALL: [Self; 6] = [
        Self::Running,
        Self::Runnable,
        Self::Blocked,
        Self::PageFaults,
        Self::Allocations,
        Self::AllocatedBytes,
    ];

    /// Its name on the command line.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Runnable => "runnable",
            Self::Blocked => "blocked",
            Self::PageFaults => "page-faults",
            Self::Allocations => "allocations",
            Self::AllocatedBytes => "allocated-bytes",
        }
    }

    /// Its field in JSON and CSV, which the command line accepts too.
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Running => "running_ns",
            Self::Runnable => "runnable_ns",
            Self::Blocked => "blocked_ns",
            Self::PageFaults => "page_faults",
            Self::Allocations => "allocations",
            Self::AllocatedBytes => "allocated_bytes",
        }
    }

    /// The measure that has `word` as its name or key.
    pub(crate) fn named(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|measure| word == measure.name() || word == measure.key())
    }

    pub(crate) fn group(self) -> Group {
        match self {
            Self::Running | Self::Runnable | Self::Blocked | Self::PageFaults => Group::States,
            Self::Allocations | Self::AllocatedBytes => Group::Allocations,
        }
    }

    pub(crate) fn unit(self) -> Unit {
        match self {
            Self::Running | Self::Runnable | Self::Blocked => Unit::Nanoseconds,
            Self::PageFaults | Self::Allocations => Unit::Count,
            Self::AllocatedBytes => Unit::Bytes,
        }
    }
}

/// The usage of some calls, with the busy time that their thread states divide.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct UsageSum {
    pub(crate) usage: Usage,
    pub(crate) busy_ns: u64,
    pub(crate) calls: u64,
}

impl UsageSum {
    /// The usage of the calls that `node` stands for: for a future, that of all its polls.
    /// `measures` are those of the node's thread.
    #[inline]
    pub(crate) fn of_calls(node: &Node, measures: Measures) -> Self {
        Self { usage: node.usage(measures), busy_ns: node.busy_ns(), calls: node.calls() }
    }

    /// The usage of the stretch of its thread that `node` fills: for a future, that of one poll.
    pub(crate) fn of_stretch(node: &Node, measures: Measures) -> Self {
        let calls = if node.kind == Kind::Fold { node.calls() } else { 1 };
        Self { usage: node.local_usage(measures), busy_ns: node.local_ns(), calls }
    }

    /// `None` if there are no calls, or if `measure` is not known for all of them.
    pub(crate) fn get(&self, measure: Measure) -> Option<u64> {
        if self.calls == 0 {
            return None;
        }
        let states = || self.usage.states(self.busy_ns);
        Some(match measure {
            Measure::Running => states()?.running_ns,
            Measure::Runnable => states()?.runnable_ns,
            Measure::Blocked => states()?.blocked_ns,
            Measure::PageFaults => states()?.page_faults,
            Measure::Allocations => self.usage.allocated()?.count,
            Measure::AllocatedBytes => self.usage.allocated()?.bytes,
        })
    }

    /// Whether the thread states are known, but the mean call is under [`ROUGH_BELOW_NS`].
    pub(crate) fn is_rough(&self) -> bool {
        self.get(Measure::Running).is_some() && self.busy_ns / self.calls < ROUGH_BELOW_NS
    }

    /// If the measures of `group` are unknown for these calls, says why, and how to get them.
    pub(crate) fn why_unknown(&self, group: Group) -> Option<&'static str> {
        match group {
            _ if self.calls == 0 => None,
            Group::Allocations if self.usage.allocated().is_none() => Some(
                "allocations were not counted; make profiler::Allocator the program's \
                 #[global_allocator]",
            ),
            Group::States if self.usage.lacks.states => Some(
                "thread states and page faults were not measured; record on Linux, with /proc \
                 and PROFILER_THREAD_STATES=1",
            ),
            Group::States if self.usage.states(self.busy_ns).is_none() => Some(
                "the kernel did not tell whether the thread was runnable or blocked; that needs \
                 /proc/thread-self/schedstat",
            ),
            _ => None,
        }
    }
}

impl AddAssign for UsageSum {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.usage += other.usage;
        self.busy_ns = self.busy_ns.saturating_add(other.busy_ns);
        self.calls = self.calls.saturating_add(other.calls);
    }
}
