//! Which calls are the slowest, and which one is typical.

use std::collections::BTreeMap;

use profiler_log::{Distribution, Node, Thread};

use crate::index::measure::UsageSum;
use crate::input::{Piece, WallTime, as_latency};

/// This many calls of a name are all candidates for the typical call. Of the later ones, only the
/// first with each rounded time is, which bounds the memory.
const EXACT_CANDIDATES: usize = 1024;
/// A rounded time keeps this many bits after its highest one, and so is off by less than 1%.
const ROUNDED_BITS: u32 = 7;

/// Where a node is in the input. It is the same in every pass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// How many frames come before the node's.
    pub frame: u64,
    /// The node's index in that frame.
    pub node: usize,
}

/// Enough about one written call to find all its parts in a later pass.
#[derive(Clone, Debug)]
pub struct Call {
    /// Its place among the ranked calls in the log, from 1; 0 if it was not ranked.
    pub number: u64,
    pub position: Position,
    pub thread: Thread,
    pub node: Node,
    /// When it began, if the log says.
    pub began: Option<WallTime>,
    /// The time that it is ranked by: its busy time, or its wall time.
    pub ns: u64,
}

impl Call {
    /// A call that is judged by its busy time.
    pub fn new(position: Position, thread: &Thread, node: &Node) -> Self {
        let (thread, ns) = (thread.clone(), node.busy_ns());
        Self { number: 0, position, thread, node: node.clone(), began: None, ns }
    }

    pub fn usage(&self) -> UsageSum {
        UsageSum::of_calls(&self.node, self.thread.measures)
    }
}

/// The written calls that may turn out to be the typical one.
#[derive(Debug, Default)]
pub struct Candidates {
    offered: usize,
    /// From the first [`EXACT_CANDIDATES`] calls.
    first: Vec<Call>,
    /// From the later calls.
    by_rounded_time: BTreeMap<u64, Call>,
    /// Set if an earlier pass has found the median. Calls that cannot be the nearest to it are then
    /// not kept, which saves memory and does not change the result.
    median: Option<KnownMedian>,
}

#[derive(Clone, Copy, Debug)]
struct KnownMedian {
    ns: u64,
    /// How far from it the nearest candidate is.
    least_distance_ns: u64,
}

impl Candidates {
    /// For calls whose median is already known.
    pub fn near(median_ns: u64) -> Self {
        let median = KnownMedian { ns: median_ns, least_distance_ns: u64::MAX };
        Self { median: Some(median), ..Self::default() }
    }

    /// Offers a call that took `ns`. Calls must be offered in the order of the log.
    pub fn offer(&mut self, ns: u64, call: impl FnOnce() -> Call) {
        self.offered += 1;
        let is_exact = self.offered <= EXACT_CANDIDATES;
        let dropped_bits = if is_exact { 0 } else { (ns | 1).ilog2().saturating_sub(ROUNDED_BITS) };
        let rounded_ns = ns >> dropped_bits << dropped_bits;
        if !is_exact && self.by_rounded_time.contains_key(&rounded_ns) {
            return;
        }
        if let Some(median) = &mut self.median {
            let distance_ns = ns.abs_diff(median.ns);
            let rounding_ns = (1 << dropped_bits) - 1;
            if distance_ns.saturating_sub(rounding_ns) > median.least_distance_ns {
                return;
            }
            if distance_ns <= median.least_distance_ns {
                median.least_distance_ns = distance_ns;
                self.first.clear();
            }
        }
        if is_exact {
            self.first.push(call());
        } else {
            self.by_rounded_time.insert(rounded_ns, call());
        }
    }

    pub fn nearest(&self, median_ns: u64) -> Option<&Call> {
        let candidates = self.first.iter().chain(self.by_rounded_time.values());
        // Among equals the last wins, because the first call often runs with cold caches.
        candidates.rev().min_by_key(|call| call.ns.abs_diff(median_ns))
    }
}

/// The calls of one name.
#[derive(Debug, Default)]
pub struct Ranking {
    pub times: Distribution,
    /// Slowest first.
    pub slowest: Vec<Call>,
    /// How many calls were folded.
    pub folded: u64,
    pub longest_folded_ns: u64,
    pub longest_wall_ns: u64,
    candidates: Candidates,
}

/// How to rank.
#[derive(Clone, Copy, Debug)]
pub struct Order {
    /// How many of the slowest calls to keep.
    pub top: usize,
    pub by_wall: bool,
}

impl Ranking {
    /// Adds the call or fold at `position`, which must be in the frame of `piece`.
    pub fn add(&mut self, piece: Piece<'_>, position: Position, order: Order) {
        let node = &piece.frame.nodes[position.node];
        if let Some(fold) = node.fold() {
            if fold.is_untimed {
                return self.times.add_fold(fold);
            }
            self.folded = self.folded.saturating_add(fold.count);
            let mut ranked = node.clone();
            let has_times = !order.by_wall || as_latency(&mut ranked);
            if let Some(fold) = ranked.fold().filter(|_| has_times) {
                self.times.add_fold(fold);
                self.longest_folded_ns = self.longest_folded_ns.max(fold.max_ns);
            }
            return;
        }
        let ns = if order.by_wall { node.wall_ns() } else { node.busy_ns() };
        self.times.add(ns);
        self.longest_wall_ns = self.longest_wall_ns.max(node.wall_ns());
        let number = self.times.count();
        let began =
            WallTime::of(node.start_ns, piece.wall_offset_ns).filter(|_| piece.has_start_times);
        let call = || Call { number, began, ns, ..Call::new(position, &piece.frame.thread, node) };

        let rank = self.slowest.partition_point(|slower| slower.ns >= ns);
        if rank < order.top {
            self.slowest.insert(rank, call());
            self.slowest.truncate(order.top);
        }
        self.candidates.offer(ns, call);
    }

    pub fn is_empty(&self) -> bool {
        self.slowest.is_empty() && self.folded == 0
    }

    /// The written call nearest the median.
    pub fn typical(&self) -> Option<&Call> {
        self.candidates.nearest(self.times.percentile(50.0))
    }
}

#[cfg(test)]
mod tests {
    use profiler_log::{Catalog, Kind, Site};
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), cases: 32, ..Config::default() })]
        #[test]
        fn knowing_the_median_does_not_change_the_typical_call(
            times in prop::collection::vec(prop_oneof![0..50u64, 0..1_000_000u64], 1..3000),
            median_ns in prop_oneof![0..50u64, 0..1_000_000u64],
        ) {
            let mut catalog = Catalog::default();
            let name = catalog.add_name("scope");
            let site = catalog.add_site(Site::new(name, "", 0));
            let found = [Candidates::default(), Candidates::near(median_ns)].map(|mut candidates| {
                for (&ns, frame) in times.iter().zip(0..) {
                    let node = Node::new(Kind::Call, site, 1, 0, ns);
                    let position = Position { frame, node: 0 };
                    candidates.offer(ns, || Call::new(position, &Thread::default(), &node));
                }
                candidates.nearest(median_ns).map(|call| call.position)
            });
            prop_assert_eq!(found[0], found[1]);
        }
    }
}
