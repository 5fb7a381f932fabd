//! Says which calls the second pass must keep, going by what the first pass found.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use profiler_log::{Extent, Frame, Node, Thread};

use super::ending::RunEnd;
use super::series::{Lineup, worst_spikes};
use crate::index::Index;
use crate::index::call::CallKey;
use crate::index::plotted::PlottedRow;
use crate::index::point::Point;
use crate::stacks::Stack;

/// How many of each series' slowest calls are kept whole, besides its spikes.
const SLOWEST: usize = 20;
/// A sample of a name has this many of its spikes, and of its slowest calls, if it has room.
const SAMPLED_SPIKES: usize = 5;
const LISTED_CALLS: usize = 10;

/// What a lane stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lanes {
    /// A series, without what it calls.
    Series,
    /// A thread, with all its scopes.
    Threads,
    /// A thread, with the series and what they call.
    ThreadsWithinSeries,
}

/// How much the scopes within a wanted call matter.
#[derive(Clone, Copy, Debug)]
pub struct Interest {
    /// The scopes' lengths are measured against this. One of this length gets the priority that a
    /// scope outside any wanted call gets for being a pixel wide.
    pub scale_ns: f64,
    /// If the call is to be kept whole, its index in `Plan::whole_calls`.
    pub rank: Option<usize>,
}

impl Interest {
    /// For a scope that lies within two wanted calls: the stronger of the two in each respect.
    pub fn strongest(self, other: Self) -> Self {
        Self {
            scale_ns: self.scale_ns.min(other.scale_ns),
            rank: self.rank.into_iter().chain(other.rank).min(),
        }
    }
}

/// The calls that a timeline must show, here called the *wanted* calls.
pub struct Plan {
    pub(super) lanes: Lanes,
    /// By the number of their frame, and their index in it.
    wanted: HashMap<u64, BTreeMap<usize, Interest>>,
    /// Those of the wanted calls that have earlier polls or slices.
    wanted_parts: HashMap<CallKey, Interest>,
    /// Those of the wanted calls that work given `parent =` can refer to.
    wanted_parents: HashMap<CallKey, Interest>,
    /// The calls that are kept with all that happened meanwhile, the most important first. A
    /// call's index here is its *rank*.
    pub(super) whole_calls: Vec<Range<u64>>,
    /// By the key of a thread whose last nodes are all kept, how many nodes come before those.
    pub(super) nodes_before_last: HashMap<u64, u64>,
}

impl Plan {
    pub fn new(lanes: Lanes) -> Self {
        let (wanted, wanted_parts, wanted_parents, whole_calls, nodes_before_last) =
            Default::default();
        Self { lanes, wanted, wanted_parts, wanted_parents, whole_calls, nodes_before_last }
    }

    /// Keeps these calls, and those of their descendants that are long compared with `median_ns`.
    pub fn keep(&mut self, points: &[Point], median_ns: u64) {
        for point in points {
            // A call that is not slow needs less explaining, so fewer of its descendants are kept.
            let factor = if point.busy_ns > median_ns { 1.0 } else { 8.0 };
            if !self
                .wanted_in(point.position.frame)
                .is_some_and(|it| it.contains_key(&point.position.node))
            {
                let scale_ns = median_ns.max(1) as f64 * factor;
                self.want(point, Interest { scale_ns, rank: None });
            }
        }
    }

    /// Keeps a sample of the calls of one name, with its slowest and some of its spikes.
    pub fn keep_sample(&mut self, index: &Index, ending: &RunEnd, row: PlottedRow, limit: usize) {
        let spikes = worst_spikes(index, ending, &[row], limit.min(SAMPLED_SPIKES));
        let mut points = Vec::from_iter(spikes.iter().map(|spike| spike.point));
        for sample in [&row.plot.extremes].into_iter().chain(row.plot.latencies.as_deref()) {
            points.extend(sample.at_most(limit));
            points.extend(sample.slowest(limit.min(LISTED_CALLS)));
        }
        self.keep(&points, row.times().percentile(50.0));
    }

    /// Keeps what happened in this time, as far as the calls that were named before leave room.
    pub fn keep_time(&mut self, time: Range<u64>) {
        self.whole_calls.push(time);
    }

    /// Keeps the open scopes of a thread, and its last `count` other nodes.
    pub fn keep_last(&mut self, index: &Index, Stack { thread, open, .. }: &Stack, count: u64) {
        let before = index.rows.node_count(thread.key).saturating_sub(count + open.len() as u64);
        self.nodes_before_last.insert(thread.key, before);
    }

    /// Keeps the spikes and the slowest calls of each series with all that happened meanwhile, as
    /// far as there is room. Every series' worst call comes before any series' second worst.
    pub fn keep_slowest_whole(&mut self, lineup: &Lineup) {
        struct Candidate {
            place_in_series: usize,
            point: Point,
            median_ns: u64,
        }
        let mut candidates = Vec::new();
        for series in &lineup.series {
            let spikes = series
                .spikes
                .iter()
                .map(|spike| (spike.point, spike.point.busy_ns - spike.excess_ns));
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
            self.whole_calls.push(point.start_ns..point.end_ns);
        }
    }

    fn want(&mut self, point: &Point, interest: Interest) {
        self.wanted.entry(point.position.frame).or_default().insert(point.position.node, interest);
        self.wanted_parts.extend(point.key.map(|key| (key, interest)));
        self.wanted_parents.extend(point.key_as_parent.map(|key| (key, interest)));
    }

    /// The wanted calls that end in the frame with this number.
    pub(super) fn wanted_in(&self, frame: u64) -> Option<&BTreeMap<usize, Interest>> {
        self.wanted.get(&frame)
    }

    /// The interest in `node`, if it is a slice or a poll of a wanted call.
    pub(super) fn interest_in_part(&self, thread: &Thread, node: &Node) -> Option<Interest> {
        self.wanted_parts.get(&CallKey::of_part(thread, node)?).copied()
    }

    /// The interest in the parent that `node` was given with `parent =`, if that is a wanted call.
    pub fn interest_in_parent(&self, thread: &Thread, node: &Node) -> Option<Interest> {
        self.wanted_parents.get(&CallKey::of_parent(thread, node)?).copied()
    }

    /// The ranks of the whole calls that ran at some time during `frame`.
    pub fn ranks_during(&self, frame: &Frame) -> Vec<usize> {
        if self.whole_calls.is_empty() {
            return Vec::new();
        }
        let Extent { first_ns: from, last_ns: to, .. } = Extent::of(frame);
        let calls = self.whole_calls.iter().enumerate();
        let overlapping = calls.filter(|(_, call)| call.start <= to && from <= call.end);
        overlapping.map(|(rank, _)| rank).collect()
    }
}
