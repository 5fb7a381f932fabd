//! What a log says about its run, besides frames.

use std::ops::AddAssign;

use crate::{Loss, Signpost};

/// A remark of the writer at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Note {
    /// What was lost since the last such note.
    Loss(Loss),
    /// These settings were changed, as in `keep=all depth=3`.
    Settings(String),
    /// What the profiler has cost since the last such note.
    Overhead(Overhead),
    /// A stretch of the file has just ended.
    Signpost(Signpost),
    /// A hypervisor has taken time from the machine's CPUs.
    Stolen(Stolen),
}

/// Time that a hypervisor took between `since_ns` and the time of the note.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stolen {
    /// The most that any one CPU lost.
    pub ns: u64,
    /// A time before any of it.
    pub since_ns: u64,
}

/// CPU time in a run with `PROFILER_OVERHEAD`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Overhead {
    /// The program's, without the profiler's.
    pub program_ns: u64,
    /// What the budget allowed the profiler.
    pub allowed_ns: u64,
    /// The profiler's, as far as it knows.
    pub own_ns: u64,
    /// The part of `own_ns` in which calls were counted.
    pub counting_ns: u64,
}

impl Overhead {
    /// What the text log calls each of [`Self::to_numbers`].
    pub(crate) const FIELDS: [&str; 4] = ["program", "allowed", "own", "counting"];

    /// From its fields, in the order in which they are declared.
    pub fn from_numbers([program_ns, allowed_ns, own_ns, counting_ns]: [u64; 4]) -> Self {
        Self { program_ns, allowed_ns, own_ns, counting_ns }
    }

    pub(crate) fn to_numbers(self) -> [u64; 4] {
        [self.program_ns, self.allowed_ns, self.own_ns, self.counting_ns]
    }
}

impl AddAssign for Overhead {
    fn add_assign(&mut self, other: Self) {
        let (own, other) = (self.to_numbers(), other.to_numbers());
        *self = Self::from_numbers(std::array::from_fn(|at| own[at].saturating_add(other[at])));
    }
}
