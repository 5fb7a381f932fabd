//! Which calls are the slowest, and which one is typical.

use profiler_log::{Catalog, Distribution, Kind, NameId, Node, Thread};

use crate::dense::slot;
use crate::index::call::{Clock, Position};
use crate::index::measure::UsageSum;
use crate::index::point::Spot;
use crate::index::tree::is_recursive;
use crate::input::{Piece, WallTime};

/// This many calls of a name are all candidates for the typical call. Of the later ones, only the
/// first with each rounded time is, which bounds the memory.
const EXACT_CANDIDATES: usize = 1024;
/// A rounded time keeps this many bits after its highest one, and so is off by less than 1%.
const ROUNDED_BITS: u32 = 7;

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
    /// The time that it is ranked by, on `clock`.
    pub ns: u64,
    pub clock: Clock,
}

impl Call {
    /// A call that is judged by its busy time.
    pub(crate) fn new(position: Position, thread: &Thread, node: &Node) -> Self {
        let (thread, ns, clock) = (thread.clone(), node.busy_ns(), Clock::Busy);
        Self { number: 0, position, thread, node: node.clone(), began: None, ns, clock }
    }

    /// The node of `piece` at `index`, which took `ns` on `clock`.
    pub(super) fn at(piece: Piece<'_>, index: usize, clock: Clock, ns: u64) -> Self {
        Self::as_node(piece, index, &piece.frame.nodes[index], clock, ns)
    }

    /// As [`Self::at`], with `node` standing for the one that is there.
    pub(super) fn as_node(
        piece: Piece<'_>,
        index: usize,
        node: &Node,
        clock: Clock,
        ns: u64,
    ) -> Self {
        let context = piece.context;
        let began =
            WallTime::of(node.start_ns, context.wall_offset_ns).filter(|_| context.has_start_times);
        let position = Position { frame: piece.number, node: index };
        Self { began, ns, clock, ..Self::new(position, &piece.frame.thread, node) }
    }

    /// The time that a comparison divides among the call's parts.
    pub fn elapsed_ns(&self) -> u64 {
        if self.clock == Clock::Wall { self.node.wall_ns() } else { self.node.busy_ns() }
    }

    pub fn usage(&self) -> UsageSum {
        UsageSum::of_calls(&self.node, self.thread.measures)
    }
}

/// The written calls that may turn out to be the typical one.
#[derive(Debug, Default)]
pub(crate) struct Candidates {
    offered: usize,
    /// A bit for each rounded time that one of the later calls has had.
    rounded_times: Vec<u64>,
    calls: Vec<Call>,
    /// No later call can be the typical one.
    pub(crate) is_settled: bool,
}

impl Candidates {
    /// Offers a call that took `ns`. Calls must be offered in the order of the log. If an earlier
    /// pass has found the median, only the call nearest it is kept, which gives the same result.
    #[inline(always)]
    pub(crate) fn offer(&mut self, ns: u64, median_ns: Option<u64>, call: impl FnOnce() -> Call) {
        self.offered += 1;
        if self.offered > EXACT_CANDIDATES {
            let dropped_bits = (ns | 1 << ROUNDED_BITS).ilog2() - ROUNDED_BITS;
            let rounded = ((dropped_bits as usize) << ROUNDED_BITS) + (ns >> dropped_bits) as usize;
            let (word, bit) = (slot(&mut self.rounded_times, rounded / 64), 1 << (rounded % 64));
            if *word & bit != 0 {
                return;
            }
            *word |= bit;
            // Only this rounded time could have come nearer to the median.
            self.is_settled |= median_ns == Some(ns);
        }
        match median_ns.zip(self.calls.first_mut()) {
            Some((median_ns, kept)) if ns.abs_diff(median_ns) <= kept.ns.abs_diff(median_ns) => {
                *kept = call()
            }
            Some(_) => {}
            None => {
                self.calls.reserve_exact(usize::from(self.calls.is_empty()));
                self.calls.push(call());
            }
        }
    }

    pub(crate) fn nearest(&self, median_ns: u64) -> Option<&Call> {
        // Among equals the last wins, because the first call often runs with cold caches.
        self.calls.iter().rev().min_by_key(|call| call.ns.abs_diff(median_ns))
    }
}

/// Tells the outermost calls of each name from those that lie in another call of the same name.
#[derive(Debug, Default)]
pub(crate) struct Recursion(Vec<Option<bool>>);

impl Recursion {
    /// `name` is the scope's own or, for a root, that of its Apollo frame.
    #[inline(always)]
    pub(crate) fn is_inner(
        &mut self,
        spot: Spot,
        depth: u32,
        name: NameId,
        catalog: &Catalog,
    ) -> bool {
        *slot(&mut self.0, spot.path.index())
            .get_or_insert_with(|| is_recursive(spot.path, catalog))
            | (spot.frame_name == Some(name) && depth > 1)
    }
}

/// The calls of one name.
#[derive(Debug, Default)]
pub(super) struct Ranking {
    pub(super) times: Distribution,
    /// Slowest first.
    pub(super) slowest: Vec<Call>,
    /// How many calls were folded.
    pub(super) folded: u64,
    pub(super) longest_folded_ns: u64,
    pub(super) longest_wall_ns: u64,
    /// How many written calls have no time on the clock.
    pub(super) unmeasured: u64,
    candidates: Candidates,
}

impl Ranking {
    /// Adds the call or fold at `index`, and keeps the `top` slowest.
    #[inline]
    pub(super) fn add(&mut self, piece: Piece<'_>, index: usize, clock: Clock, top: usize) {
        let node = &piece.frame.nodes[index];
        let ns = clock.add_to(&mut self.times, node, &piece.frame.thread);
        if node.kind == Kind::Fold {
            self.folded = self.folded.saturating_add(node.calls() - node.untimed_calls());
            self.longest_folded_ns = self.longest_folded_ns.max(ns.unwrap_or(0));
            return;
        }
        let Some(ns) = ns else { return self.unmeasured += 1 };
        self.longest_wall_ns = self.longest_wall_ns.max(node.wall_ns());
        let call = || Call { number: self.times.count(), ..Call::at(piece, index, clock, ns) };
        if self.slowest.get(top - 1).is_none_or(|last| last.ns < ns) {
            self.slowest.insert(self.slowest.partition_point(|slower| slower.ns >= ns), call());
            self.slowest.truncate(top);
        }
        self.candidates.offer(ns, None, call);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.slowest.is_empty() && self.folded == 0 && self.unmeasured == 0
    }

    /// The written call nearest the median.
    pub(super) fn typical(&self) -> Option<&Call> {
        self.candidates.nearest(self.times.percentile(50.0))
    }
}

#[cfg(test)]
mod tests {
    use profiler_log::Site;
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
            let found = [None, Some(median_ns)].map(|known| {
                let mut candidates = Candidates::default();
                for (&ns, frame) in times.iter().zip(0..) {
                    let node = Node::new(Kind::Call, site, 1, 0, ns);
                    let position = Position { frame, node: 0 };
                    if !candidates.is_settled {
                        candidates.offer(ns, known, || Call::new(position, &Thread::default(), &node));
                    }
                }
                candidates.nearest(median_ns).map(|call| call.position)
            });
            prop_assert_eq!(found[0], found[1]);
        }
    }
}
