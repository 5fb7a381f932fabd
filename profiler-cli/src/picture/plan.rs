//! Says which calls the second pass must keep, going by what the first pass found.

use std::cmp::Reverse;
use std::collections::HashMap;

use profiler_analysis::index::call_key::CallKey;
use profiler_log::{Node, Thread};

use super::extremes::Point;
use super::series::Selection;

/// How many of each series' slowest calls are kept whole, besides its spikes.
const SLOWEST: usize = 20;

/// What a lane stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lanes {
    /// A series, without what it calls.
    Series,
    /// A thread, with all its scopes.
    Threads,
    /// A thread, with the series and what they call.
    ThreadsWithinSeries,
}

/// How much the scopes within a wanted call matter.
#[derive(Clone, Copy, Debug)]
pub(super) struct Interest {
    /// The scopes' lengths are measured against this. One of this length gets the priority that a
    /// scope outside any wanted call gets for being a pixel wide.
    pub(super) scale_ns: f64,
    /// If the call is to be kept whole, its index in [`Plan::whole_calls`].
    pub(super) rank: Option<usize>,
}

impl Interest {
    /// For a scope that lies within two wanted calls: the stronger of the two in each respect.
    pub(super) fn strongest(self, other: Self) -> Self {
        Self {
            scale_ns: self.scale_ns.min(other.scale_ns),
            rank: self.rank.into_iter().chain(other.rank).min(),
        }
    }
}

/// When a call ran.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stretch {
    pub(super) start_ns: u64,
    pub(super) end_ns: u64,
}

/// The calls that a timeline must show, here called the *wanted* calls.
pub(super) struct Plan {
    pub(super) lanes: Lanes,
    wanted: HashMap<CallKey, Interest>,
    /// Those of the wanted calls that work given `parent =` can refer to.
    wanted_parents: HashMap<CallKey, Interest>,
    /// The calls that are kept with all that happened meanwhile, the most important first. A
    /// call's index here is its *rank*. Each is also in `wanted`.
    pub(super) whole_calls: Vec<Stretch>,
}

impl Plan {
    pub(super) fn new(lanes: Lanes) -> Self {
        let (wanted, wanted_parents, whole_calls) = Default::default();
        Self { lanes, wanted, wanted_parents, whole_calls }
    }

    /// Keeps these calls, and those of their descendants that are long compared with `median_ns`.
    pub(super) fn keep(&mut self, points: &[Point], median_ns: u64) {
        for point in points {
            // A call that is not slow needs less explaining, so fewer of its descendants are kept.
            let factor = if point.busy_ns > median_ns { 1.0 } else { 8.0 };
            if !self.wanted.contains_key(&point.key) {
                let scale_ns = median_ns.max(1) as f64 * factor;
                self.want(point, Interest { scale_ns, rank: None });
            }
        }
    }

    /// Keeps the spikes and the slowest calls of each series with all that happened meanwhile, as
    /// far as there is room. Every series' worst call comes before any series' second worst.
    pub(super) fn keep_slowest_whole(&mut self, selection: &Selection) {
        struct Candidate {
            place_in_series: usize,
            point: Point,
            median_ns: u64,
        }
        let mut candidates = Vec::new();
        for series in &selection.series {
            let spikes = series.spikes.iter().map(|spike| (spike.point, spike.median_ns()));
            let slowest = series.extremes.slowest(SLOWEST).into_iter();
            let other_slowest = slowest
                .filter(|point| series.spikes.iter().all(|spike| spike.point != *point))
                .map(|point| (point, series.figures.median));
            for (place_in_series, (point, median_ns)) in spikes.chain(other_slowest).enumerate() {
                candidates.push(Candidate { place_in_series, point, median_ns });
            }
        }
        candidates.sort_by_key(|Candidate { place_in_series, point, median_ns }| {
            (*place_in_series, Reverse(point.busy_ns.saturating_sub(*median_ns)))
        });
        for Candidate { point, median_ns, .. } in candidates {
            let rank = Some(self.whole_calls.len());
            self.want(&point, Interest { scale_ns: median_ns.max(1) as f64, rank });
            self.whole_calls.push(Stretch { start_ns: point.start_ns, end_ns: point.end_ns });
        }
    }

    fn want(&mut self, point: &Point, interest: Interest) {
        self.wanted.insert(point.key, interest);
        if let Some(target) = point.key_as_parent {
            self.wanted_parents.insert(target, interest);
        }
    }

    /// The interest in `node`, if it is a wanted call, or a slice or a poll of one.
    pub(super) fn interest_in(&self, thread: &Thread, node: &Node) -> Option<Interest> {
        self.wanted.get(&CallKey::of(thread, node)).copied()
    }

    /// The interest in the parent that `node` was given with `parent =`, if that is a wanted call.
    pub(super) fn interest_in_parent(&self, thread: &Thread, node: &Node) -> Option<Interest> {
        self.wanted_parents.get(&CallKey::of_parent(thread, node)?).copied()
    }

    /// The ranks of the whole calls that ran at some time from the first to the last of `nodes`.
    pub(super) fn ranks_during(&self, nodes: &[Node]) -> Vec<usize> {
        let from = nodes.iter().map(|node| node.start_ns).min().unwrap_or(u64::MAX);
        let to = nodes.iter().map(|node| node.end_ns).max().unwrap_or(0);
        let calls = self.whole_calls.iter().enumerate();
        let overlapping = calls.filter(|(_, call)| call.start_ns <= to && from <= call.end_ns);
        overlapping.map(|(rank, _)| rank).collect()
    }
}
