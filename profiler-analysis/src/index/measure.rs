//! The figures of usage that commands show, sort by and check, and what to say when one is unknown.

use std::collections::BTreeSet;
use std::ops::AddAssign;

use profiler_log::{Counted, Kind, Measures, Node, Usage, readable_ns};

use crate::words::{grouped, readable_bytes};

/// The profiler asks the kernel about a thread only now and then. The thread states and page
/// faults of a call shorter than this may therefore hold a neighbour's stall, or lack its own.
pub const ROUGH_BELOW_NS: u64 = 2_000_000;
/// A sum is rough if such short calls make up this percentage of its time, or more.
const ROUGH_FROM_PERCENT: u64 = 10;

/// The note for output that shows [rough](UsageSum::is_rough) figures.
pub const ROUGH_NOTE: &str =
    "~ rough: in calls under 2 ms, a stall or a page fault may be charged to a neighbour";

/// Measures that are recorded together, so that a log has all of them or none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MeasureGroup {
    /// Running, runnable and blocked time, and page faults
    States,
    /// The number of allocations, and their bytes
    Allocations,
}

impl MeasureGroup {
    pub const ALL: [Self; 2] = [Self::States, Self::Allocations];

    pub fn is_known_for_any(self, mut rows: impl Iterator<Item = UsageSum>) -> bool {
        rows.any(|row| {
            Measure::ALL.into_iter().any(|it| it.group() == self && row.get(it).is_some())
        })
    }
}

/// Why figures of these `groups` are unknown or rough in some of `rows`.
pub fn usage_notes(
    groups: impl Iterator<Item = MeasureGroup>,
    rows: impl Iterator<Item = UsageSum> + Clone,
) -> Vec<String> {
    let (mut notes, mut is_rough) = (Vec::new(), false);
    for group in groups {
        let mark = if group.is_known_for_any(rows.clone()) { "? for some calls, " } else { "" };
        let causes = BTreeSet::from_iter(rows.clone().filter_map(|row| row.why_unknown(group)));
        notes.extend(causes.into_iter().map(|cause| format!("{mark}{cause}")));
        is_rough |= group == MeasureGroup::States && rows.clone().any(|row| row.is_rough());
    }
    notes.extend(is_rough.then(|| ROUGH_NOTE.to_owned()));
    notes
}

/// One figure of usage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Running,
    Runnable,
    Blocked,
    PageFaults,
    Allocations,
    AllocatedBytes,
}

/// What a number counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Nanoseconds,
    Count,
    Bytes,
}

impl Unit {
    pub fn readable(self, number: u64) -> String {
        match self {
            Self::Nanoseconds => readable_ns(number),
            Self::Count => grouped(number),
            Self::Bytes => readable_bytes(number),
        }
    }
}

impl Measure {
    /// In the order of their declaration, which is also that of their columns.
    pub const ALL: [Self; 6] = [
        Self::Running,
        Self::Runnable,
        Self::Blocked,
        Self::PageFaults,
        Self::Allocations,
        Self::AllocatedBytes,
    ];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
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
    pub fn key(self) -> &'static str {
        match self {
            Self::Running => "running_ns",
            Self::Runnable => "runnable_ns",
            Self::Blocked => "blocked_ns",
            Self::PageFaults => "page_faults",
            Self::Allocations => "allocations",
            Self::AllocatedBytes => "allocated_bytes",
        }
    }

    /// The title of its column, which the command line accepts too.
    pub fn title(self) -> &'static str {
        match self {
            Self::PageFaults => "faults",
            Self::Allocations => "allocs",
            Self::AllocatedBytes => "bytes",
            Self::Running | Self::Runnable | Self::Blocked => self.name(),
        }
    }

    /// The measure that has `word` as its name, key or title.
    pub fn named(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| [it.name(), it.key(), it.title()].contains(&word))
    }

    pub fn group(self) -> MeasureGroup {
        match self {
            Self::Running | Self::Runnable | Self::Blocked | Self::PageFaults => {
                MeasureGroup::States
            }
            Self::Allocations | Self::AllocatedBytes => MeasureGroup::Allocations,
        }
    }

    pub fn unit(self) -> Unit {
        match self {
            Self::Running | Self::Runnable | Self::Blocked => Unit::Nanoseconds,
            Self::PageFaults | Self::Allocations => Unit::Count,
            Self::AllocatedBytes => Unit::Bytes,
        }
    }
}

/// The usage of some calls, with the busy time that their thread states divide.
#[derive(Clone, Copy, Debug, Default)]
pub struct UsageSum {
    pub usage: Usage,
    pub busy_ns: u64,
    /// The part of `busy_ns` that was spent in calls under [`ROUGH_BELOW_NS`].
    pub rough_ns: u64,
    pub calls: u64,
}

/// The part of the busy time of `node` that was spent in calls under [`ROUGH_BELOW_NS`].
#[inline]
fn rough_ns(node: &Node) -> u64 {
    match node.fold() {
        None if node.busy_ns() < ROUGH_BELOW_NS => node.busy_ns(),
        None => 0,
        Some(fold) if fold.max_ns < ROUGH_BELOW_NS => fold.total_ns,
        Some(fold) => {
            let short = fold.histogram.buckets().filter(|(ns, _)| *ns < ROUGH_BELOW_NS);
            let sums = short.map(|(ns, calls)| ns.saturating_mul(calls));
            sums.fold(0, u64::saturating_add).min(fold.total_ns)
        }
    }
}

impl UsageSum {
    /// The usage of the calls that `node` stands for: for a future, that of all its polls.
    /// `measures` are those of the node's thread.
    #[inline]
    pub fn of_calls(node: &Node, measures: Measures) -> Self {
        Self::of_counted(node, Counted::whole(node, measures))
    }

    /// The `counted` part of the usage of `node`, with which recursion counts once in a sum.
    #[inline]
    pub fn of_counted(node: &Node, counted: Counted) -> Self {
        let Counted { usage, total_ns: busy_ns, .. } = counted;
        Self { usage, busy_ns, rough_ns: rough_ns(node).min(busy_ns), calls: node.calls() }
    }

    /// The usage during the [local time](Node::local_ns) of `node`: for a future, that of one poll.
    pub fn of_stretch(node: &Node, measures: Measures) -> Self {
        let stretch = Self::of_one_call(node.local_usage(measures), node.local_ns());
        match node.kind {
            Kind::Fold => Self {
                rough_ns: rough_ns(node).min(stretch.busy_ns),
                calls: node.calls(),
                ..stretch
            },
            _ => stretch,
        }
    }

    /// Adds a call that has used nothing but time.
    #[inline(always)]
    pub(super) fn add_plain(&mut self, ns: u64, measures: Measures) {
        self.usage = self.usage.measured_by(measures);
        (self.calls, self.busy_ns) =
            (self.calls.saturating_add(1), self.busy_ns.saturating_add(ns));
        if ns < ROUGH_BELOW_NS {
            self.rough_ns = self.rough_ns.saturating_add(ns);
        }
    }

    pub fn of_one_call(usage: Usage, busy_ns: u64) -> Self {
        let rough_ns = if busy_ns < ROUGH_BELOW_NS { busy_ns } else { 0 };
        Self { usage, busy_ns, rough_ns, calls: 1 }
    }

    /// `None` if there are no calls, or if `measure` is not known for all of them.
    pub fn get(&self, measure: Measure) -> Option<u64> {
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

    /// Whether the thread states are known, but much of their time is in calls under
    /// [`ROUGH_BELOW_NS`].
    pub fn is_rough(&self) -> bool {
        self.rough_states() == Some(true)
    }

    /// The field `rough_states` of JSON and CSV. `None` if the thread states are unknown.
    pub fn rough_states(&self) -> Option<bool> {
        debug_assert!(self.rough_ns <= self.busy_ns);
        self.get(Measure::Running).map(|_| self.rough_ns >= self.busy_ns / 100 * ROUGH_FROM_PERCENT)
    }

    /// Whether the figure for `measure` is rough. Allocations never are.
    pub fn is_rough_for(&self, measure: Measure) -> bool {
        measure.group() == MeasureGroup::States && self.is_rough()
    }

    /// If the measures of `group` are unknown for these calls, says why, and how to get them.
    pub fn why_unknown(&self, group: MeasureGroup) -> Option<&'static str> {
        match group {
            _ if self.calls == 0 => None,
            MeasureGroup::Allocations if self.usage.allocated().is_none() => Some(
                "allocations were not counted; make profiler::Allocator the program's \
                 #[global_allocator]",
            ),
            MeasureGroup::States if self.usage.lacks.states => Some(
                "thread states and page faults were not measured; record on Linux, with /proc \
                 and PROFILER_THREAD_STATES=1",
            ),
            MeasureGroup::States if self.usage.states(self.busy_ns).is_none() => Some(
                "too much of the time is in an unknown thread state: /proc/thread-self/schedstat \
                 could not be read, or the kernel was asked too seldom",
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
        self.rough_ns = self.rough_ns.saturating_add(other.rough_ns);
        self.calls = self.calls.saturating_add(other.calls);
    }
}
