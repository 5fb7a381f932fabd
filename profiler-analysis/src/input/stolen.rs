//! Time that a hypervisor took. A log has it only for the machine, and by the half second.

use std::ops::RangeInclusive;

use profiler_log::readable_ns;

use super::RunFacts;

/// Less than one part in this many of a run is not worth a note.
const NOTABLE_DIVISOR: u64 = 100;

impl RunFacts {
    /// About the most that a thread can have lost to a hypervisor in these `times`.
    pub(crate) fn stolen_in(&self, times: RangeInclusive<u64>) -> u64 {
        let (from_ns, to_ns) = times.into_inner();
        let notes = self.gaps.stolen.iter();
        let around = notes.filter(|(at_ns, it)| it.since_ns < to_ns && from_ns < *at_ns);
        around.map(|(_, it)| it.ns).fold(0, u64::saturating_add).min(to_ns.saturating_sub(from_ns))
    }

    /// What was stolen in the chosen time.
    pub fn stolen(&self) -> StolenShare {
        let from_ns = self.origin_ns.max(*self.window.start());
        let to_ns = self.end_ns.min(*self.window.end());
        StolenShare { ns: self.stolen_in(from_ns..=to_ns), of_ns: to_ns.saturating_sub(from_ns) }
    }
}

/// The stolen part of one or more runs.
#[derive(Clone, Copy, Debug)]
pub struct StolenShare {
    pub(super) ns: u64,
    of_ns: u64,
}

impl StolenShare {
    pub(crate) fn add(&mut self, other: Self) {
        (self.ns, self.of_ns) =
            (self.ns.saturating_add(other.ns), self.of_ns.saturating_add(other.of_ns));
    }

    /// The caveat for an answer that goes by running time.
    pub fn note(self) -> Option<String> {
        (self.ns > self.of_ns / NOTABLE_DIVISOR).then(|| {
            let (stolen, all) = (readable_ns(self.ns), readable_ns(self.of_ns));
            format!("a hypervisor took up to {stolen} of {all} from a CPU, which some kernels count as running time")
        })
    }
}
