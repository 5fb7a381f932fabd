//! Latencies that are known only within limits.

use profiler_log::{Distribution, readable_ns};
use serde::Serialize;

/// A time that is only known to lie between two limits, because a stage was folded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Bounds {
    pub least_ns: u64,
    /// Never below `least_ns`.
    pub most_ns: u64,
}

impl Bounds {
    /// The time, if the limits are within 1% of each other. Percentiles have that precision too.
    pub fn known_ns(self) -> Option<u64> {
        debug_assert!(self.least_ns <= self.most_ns);
        (self.most_ns - self.least_ns <= self.least_ns / 100).then_some(self.least_ns)
    }

    pub fn shown(self) -> String {
        match self.known_ns() {
            Some(ns) if ns == self.most_ns => readable_ns(ns),
            Some(ns) => format!("~{}", readable_ns(ns)),
            None => format!("{} to {}", readable_ns(self.least_ns), readable_ns(self.most_ns)),
        }
    }
}

/// The latencies of the finished items.
#[derive(Debug, Default)]
pub(crate) struct Latencies {
    least: Distribution,
    most: Distribution,
}

impl Latencies {
    pub(crate) fn add(&mut self, total: Bounds) {
        self.least.add(total.least_ns);
        self.most.add(total.most_ns);
    }

    pub(crate) fn count(&self) -> u64 {
        self.least.count()
    }

    /// Whether percentiles are exact rather than within 1%, apart from the effect of folding.
    pub(crate) fn is_exact(&self) -> bool {
        self.least.is_exact()
    }

    /// The limits of a statistic. It must be one that never falls when a latency rises, such as a
    /// percentile.
    pub(crate) fn bounds(&self, statistic: impl Fn(&Distribution) -> u64) -> Bounds {
        let least_ns = statistic(&self.least);
        Bounds { least_ns, most_ns: statistic(&self.most).max(least_ns) }
    }
}
