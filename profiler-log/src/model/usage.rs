//! What a call used besides time: its thread states, page faults and allocations.

use std::ops::AddAssign;
use std::sync::Arc;

use crate::PathId;

/// Thread states are given only if at most one part in this many of the time is in an unknown
/// state.
const MAX_UNKNOWN_FRACTION: u64 = 20;

/// Which kinds of usage a thread measures, or a [`Usage`] lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Measures {
    /// Thread states and page faults.
    pub states: bool,
    /// Allocations, which need `profiler::Allocator`.
    pub allocations: bool,
}

impl Measures {
    /// Both kinds.
    pub const ALL: Self = Self::new(true, true);

    /// Measures from their parts.
    pub const fn new(states: bool, allocations: bool) -> Self {
        Self { states, allocations }
    }

    /// The number that stands for them in logs.
    pub fn to_bits(self) -> u64 {
        u64::from(self.states) | u64::from(self.allocations) << 1
    }

    /// The inverse of [`Self::to_bits`]. Unknown bits are ignored.
    pub fn from_bits(bits: u64) -> Self {
        Self::new(bits & 1 != 0, bits & 2 != 0)
    }
}

/// What one or more calls used, with their children on the same thread.
///
/// A 0 in a field may mean "not measured". To show a figure, get the usage from
/// [`Node::usage`](crate::Node::usage) or a sum of such, and ask [`Self::states`] or
/// [`Self::allocated`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// How many times memory was allocated or reallocated.
    pub allocations: u64,
    /// The sum of the sizes that were asked for.
    pub allocated_bytes: u64,
    /// Time in which the thread was ready to run, but had no CPU.
    pub runnable_ns: u64,
    /// Time in which the thread slept or waited.
    pub blocked_ns: u64,
    /// Minor and major page faults.
    pub page_faults: u64,
    /// An estimate of the time that the page faults took. It overlaps the thread states.
    pub faulting_ns: u64,
    /// Time whose state is not known, or that may have been spent outside the call.
    pub unknown_ns: u64,
    /// The kinds that were not measured for at least one of the calls.
    pub lacks: Measures,
}

/// How the busy time of one or more calls divides. The three states add up to the busy time, less
/// at most a twentieth that is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct States {
    /// On a CPU.
    pub running_ns: u64,
    /// See [`Usage::runnable_ns`].
    pub runnable_ns: u64,
    /// See [`Usage::blocked_ns`].
    pub blocked_ns: u64,
    /// See [`Usage::page_faults`].
    pub page_faults: u64,
    /// See [`Usage::faulting_ns`].
    pub faulting_ns: u64,
}

/// What one or more calls allocated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Allocated {
    /// See [`Usage::allocations`].
    pub count: u64,
    /// See [`Usage::allocated_bytes`].
    pub bytes: u64,
}

impl Usage {
    /// A thread asks the kernel only now and then, so each state of a call can be off by this much.
    /// Time that may be in a wrong state beyond that counts as unknown instead.
    pub const STATE_ERROR_NS: u64 = 500_000;
    /// How many numbers [`Self::to_numbers`] gives.
    pub const NUMBERS: usize = 8;
    /// The names of those numbers in the text log.
    pub(crate) const FIELDS: [&str; Self::NUMBERS] =
        ["allocs", "bytes", "runnable", "blocked", "faults", "faulting", "unknown", "lacks"];

    /// The thread states of calls whose busy time is `busy_ns`, if they are known.
    pub fn states(&self, busy_ns: u64) -> Option<States> {
        if self.lacks.states || self.unknown_ns > busy_ns / MAX_UNKNOWN_FRACTION {
            return None;
        }
        // Each part is capped, so that the parts of a damaged log add up too.
        let known_ns = busy_ns - self.unknown_ns;
        let blocked_ns = self.blocked_ns.min(known_ns);
        let runnable_ns = self.runnable_ns.min(known_ns - blocked_ns);
        Some(States {
            running_ns: known_ns - blocked_ns - runnable_ns,
            runnable_ns,
            blocked_ns,
            page_faults: self.page_faults,
            faulting_ns: self.faulting_ns.min(known_ns),
        })
    }

    /// The allocations, if they were counted.
    pub fn allocated(&self) -> Option<Allocated> {
        let allocated = Allocated { count: self.allocations, bytes: self.allocated_bytes };
        (!self.lacks.allocations).then_some(allocated)
    }

    /// This usage less a `part` of it, such as a child's. It lacks what either of the two lacks.
    #[inline]
    pub fn without(self, part: Self) -> Self {
        self.combine(part, u64::saturating_sub)
    }

    /// This usage, marked as lacking what a thread with these `measures` does not measure.
    #[inline]
    pub fn measured_by(mut self, measures: Measures) -> Self {
        self.lacks.states |= !measures.states;
        self.lacks.allocations |= !measures.allocations;
        self
    }

    /// This usage without the marks that [`Self::measured_by`] would add. Readers add them again,
    /// so a log need not store them for each call.
    #[inline]
    pub(crate) fn stored_for(mut self, measures: Measures) -> Self {
        self.lacks.states &= measures.states;
        self.lacks.allocations &= measures.allocations;
        self
    }

    /// Divides the unknown time of a reading that covers `interval_ns`. What is neither of the two
    /// given parts was blocked.
    pub(crate) fn divide_sleep(&mut self, runnable_ns: u64, unknown_ns: u64, interval_ns: u64) {
        self.blocked_ns = self.unknown_ns - runnable_ns - unknown_ns;
        (self.runnable_ns, self.unknown_ns) = (runnable_ns, unknown_ns);
        // The thread had to take all of its sleep for a possible wait for the disk.
        self.faulting_ns = self.faulting_ns.min(interval_ns.saturating_sub(runnable_ns));
    }

    #[inline(always)]
    fn combine(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self {
            allocations: operation(self.allocations, other.allocations),
            allocated_bytes: operation(self.allocated_bytes, other.allocated_bytes),
            runnable_ns: operation(self.runnable_ns, other.runnable_ns),
            blocked_ns: operation(self.blocked_ns, other.blocked_ns),
            page_faults: operation(self.page_faults, other.page_faults),
            faulting_ns: operation(self.faulting_ns, other.faulting_ns),
            unknown_ns: operation(self.unknown_ns, other.unknown_ns),
            lacks: Measures::new(
                self.lacks.states | other.lacks.states,
                self.lacks.allocations | other.lacks.allocations,
            ),
        }
    }

    /// The fields in the order in which events, checkpoints and both log formats store them.
    #[inline]
    pub fn to_numbers(self) -> [u64; Self::NUMBERS] {
        [
            self.allocations,
            self.allocated_bytes,
            self.runnable_ns,
            self.blocked_ns,
            self.page_faults,
            self.faulting_ns,
            self.unknown_ns,
            self.lacks.to_bits(),
        ]
    }

    /// The inverse of [`Self::to_numbers`]. Numbers that are missing at the end count as 0.
    #[inline]
    pub fn from_numbers(numbers: &[u64]) -> Self {
        let number = |index: usize| numbers.get(index).copied().unwrap_or(0);
        Self {
            allocations: number(0),
            allocated_bytes: number(1),
            runnable_ns: number(2),
            blocked_ns: number(3),
            page_faults: number(4),
            faulting_ns: number(5),
            unknown_ns: number(6),
            lacks: Measures::from_bits(number(7)),
        }
    }
}

impl From<Allocated> for Usage {
    #[inline]
    fn from(Allocated { count, bytes }: Allocated) -> Self {
        Self { allocations: count, allocated_bytes: bytes, ..Self::default() }
    }
}

impl AddAssign for Usage {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = self.combine(other, u64::saturating_add);
    }
}

/// The thread that had taken a lock while another waited for it.
///
/// The profiler sees when a lock is taken, but not when it is released. So this is the thread that
/// was the lock's latest taker for the largest part of the wait.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holder {
    /// The system's id of the thread.
    pub thread_id: u64,
    /// The start of the thread's name; empty if it has none.
    pub thread_name: Arc<str>,
    /// The scopes that the thread was in when it took the lock.
    pub path: PathId,
    /// When it took the lock.
    pub taken_ns: u64,
}

impl Holder {
    /// A holder from its parts.
    pub fn new(thread_id: u64, thread_name: &str, path: PathId, taken_ns: u64) -> Self {
        Self { thread_id, thread_name: thread_name.into(), path, taken_ns }
    }
}

/// `numbers` without the zeros at its end, which readers fill in again.
#[inline]
pub(crate) fn without_trailing_zeros(numbers: &[u64]) -> &[u64] {
    &numbers[..numbers.iter().rposition(|&number| number != 0).map_or(0, |last| last + 1)]
}

/// `amount * part / whole`, where `part <= whole`.
pub(crate) fn scaled(amount: u64, part: u64, whole: u64) -> u64 {
    if part == whole {
        return amount;
    }
    (u128::from(amount) * u128::from(part) / u128::from(whole)) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn states_add_up_to_the_busy_time_or_are_unknown() {
        let usage = Usage { runnable_ns: 30, blocked_ns: 50, ..Usage::default() };
        let parts = |usage: Usage, busy_ns| {
            usage.states(busy_ns).map(|it| [it.running_ns, it.runnable_ns, it.blocked_ns])
        };
        assert_eq!(parts(usage, 100), Some([20, 30, 50]));
        assert_eq!(parts(usage, 60), Some([0, 10, 50]));
        assert_eq!(parts(Usage { unknown_ns: 5, ..usage }, 100), Some([15, 30, 50]));
        assert_eq!(parts(Usage { unknown_ns: 6, ..usage }, 100), None);
        assert_eq!(parts(usage.measured_by(Measures::new(false, true)), 100), None);
    }

    #[test]
    fn a_sum_lacks_what_any_part_lacks() {
        let mut sum = Usage { allocations: 2, ..Usage::default() };
        assert_eq!(sum.allocated().map(|it| it.count), Some(2));
        sum += Usage::default().measured_by(Measures::new(true, false));
        assert_eq!((sum.allocated(), sum.states(0).is_some()), (None, true));
    }
}
