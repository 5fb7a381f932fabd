//! Which calls are the slowest, and which one is typical.

use std::collections::BTreeMap;

use profiler_log::{Distribution, Frame, Kind, Node, Thread};

use crate::input::{Piece, WallTime};

use crate::input::as_latency;

/// So many calls are all candidates for the typical one; later ones only if their time is new.
const EXACT_CANDIDATES: usize = 1024;

/// Enough about one call to find all its parts in a later pass.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    /// Its place among the ranked calls in the log, from 1.
    pub(crate) number: u64,
    /// The number of its frame in the log, and its index there.
    pub(crate) place: (u64, usize),
    pub(crate) thread: Thread,
    pub(crate) node: Node,
    /// When it began, if the log says.
    pub(crate) began: Option<WallTime>,
    /// What it is ranked by.
    pub(crate) ns: u64,
}

impl Call {
    /// Whether `node` is this call, one of its polls, or it in an earlier slice.
    pub(crate) fn has_part(&self, frame: &Frame, place: (u64, usize), node: &Node) -> bool {
        let own = &self.node;
        match (own.future(), node.future()) {
            _ if place == self.place => true,
            (Some(own), Some(other)) => {
                own.id == other.id && frame.thread.process == self.thread.process
            }
            _ => {
                own.resumed
                    && node.kind == Kind::Open
                    && frame.thread.key == self.thread.key
                    && (node.site, node.depth, node.start_ns) == (own.site, own.depth, own.start_ns)
            }
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Ranking {
    pub(crate) times: Distribution,
    /// Slowest first.
    pub(crate) slowest: Vec<Call>,
    pub(crate) folded: u64,
    pub(crate) longest_folded_ns: u64,
    pub(crate) longest_wall_ns: u64,
    first: Vec<Call>,
    by_rounded_time: BTreeMap<u64, Call>,
}

/// How to rank.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Order {
    pub(crate) top: usize,
    pub(crate) by_wall: bool,
}

impl Ranking {
    pub(crate) fn add(&mut self, piece: Piece<'_>, place: (u64, usize), order: Order) {
        let frame = piece.frame;
        let node = &frame.nodes[place.1];
        if let Some(fold) = node.fold() {
            self.folded = self.folded.saturating_add(fold.count);
            let mut ranked = node.clone();
            let is_known = !order.by_wall || as_latency(&mut ranked);
            if let Some(fold) = ranked.fold().filter(|_| is_known) {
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
        let call =
            || Call { number, place, began, thread: frame.thread.clone(), node: node.clone(), ns };

        let rank = self.slowest.partition_point(|slower| slower.ns >= ns);
        if rank < order.top {
            self.slowest.insert(rank, call());
            self.slowest.truncate(order.top);
        }
        if self.first.len() < EXACT_CANDIDATES {
            self.first.push(call());
        } else {
            let dropped_bits = (ns | 1).ilog2().saturating_sub(7);
            self.by_rounded_time.entry(ns >> dropped_bits << dropped_bits).or_insert_with(call);
        }
    }

    /// The written call nearest the median.
    pub(crate) fn typical(&self) -> Option<&Call> {
        let median = self.times.percentile(50.0);
        let candidates = self.first.iter().chain(self.by_rounded_time.values());
        // The last of equals, because the first call is often a cold one.
        candidates.rev().min_by_key(|call| call.ns.abs_diff(median))
    }
}
