//! The second pass: turns frames into spans, and decides what each is worth.
//!
//! From most to least: the points of the charts and the scopes around them; the slowest frames,
//! whole; then what is long, be it against its point's median or against the whole picture.

use std::cmp::Reverse;
use std::collections::HashMap;

use profiler_log::{Kind, Node, Value};

use super::cells::Cells;
use super::extremes::{Identity, LinkTarget, Point};
use super::pool::{Pool, Span, Worth, stretch_of};
use super::series::{Selection, Surveyed};
use super::spikes::Paths;
use super::survey::Group;
use crate::error::Result;
use crate::input::{Input, Piece, Run};

pub(super) const POINT: f64 = 2.0 * AROUND_A_POINT;
const AROUND_A_POINT: f64 = 1e12;
/// A span is worth its width in a picture of this many pixels.
const PIXELS: f64 = 1000.0;
/// How many of each series' slowest calls are kept whole.
const SLOWEST: usize = 20;
/// In a log with more values than this, a span keeps only its first few.
const ALL_VALUES: u64 = 40_000;
const FEW_VALUES: usize = 32;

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

/// Why the scopes within a point matter.
#[derive(Clone, Copy, Debug)]
struct Interest {
    /// A scope this long is worth as much as a pixel.
    scale_ns: f64,
    /// Its place among the slowest calls, if it is one.
    rank: Option<usize>,
}

/// What to keep.
pub(super) struct Wishes {
    lanes: Lanes,
    points: HashMap<Identity, Interest>,
    /// The same, by what linked work calls them.
    handles: HashMap<LinkTarget, Interest>,
    /// When the slowest calls ran, by rank.
    slowest: Vec<(u64, u64)>,
}

impl Wishes {
    pub(super) fn new(lanes: Lanes) -> Self {
        Self { lanes, points: HashMap::new(), handles: HashMap::new(), slowest: Vec::new() }
    }

    /// Keeps these calls, and those of their descendants that are long against `median_ns`.
    pub(super) fn keep(&mut self, points: &[Point], median_ns: u64) {
        for point in points {
            // A call that is not slow needs less explaining.
            let scale_ns =
                median_ns.max(1) as f64 * if point.busy_ns > median_ns { 1.0 } else { 8.0 };
            if !self.points.contains_key(&point.identity) {
                self.wish(point, Interest { scale_ns, rank: None });
            }
        }
    }

    /// Keeps the slowest calls of each series with all that happened meanwhile, as room allows.
    pub(super) fn keep_slowest_whole(&mut self, selection: &Selection) {
        let mut ranked = Vec::new();
        for series in &selection.series {
            let spikes = series
                .spikes
                .iter()
                .map(|spike| (spike.point, spike.point.busy_ns - spike.excess_ns));
            let slowest = series.extremes.slowest(SLOWEST).into_iter();
            let other_slowest = slowest
                .filter(|point| series.spikes.iter().all(|spike| spike.point != *point))
                .map(|point| (point, series.figures.median));
            let calls = spikes.chain(other_slowest).enumerate();
            ranked.extend(calls.map(|(place, (point, median_ns))| (place, point, median_ns)));
        }
        ranked.sort_by_key(|(place, point, median)| {
            (*place, Reverse(point.busy_ns.saturating_sub(*median)))
        });
        for (_, point, median_ns) in ranked {
            let rank = Some(self.slowest.len());
            self.wish(&point, Interest { scale_ns: median_ns.max(1) as f64, rank });
            self.slowest.push((point.start_ns, point.end_ns));
        }
    }

    fn wish(&mut self, point: &Point, interest: Interest) {
        self.points.insert(point.identity, interest);
        self.handles.extend(point.link_target.map(|handle| (handle, interest)));
    }

    /// Reads `input` again, and keeps at most `room` spans and `cells` cells.
    pub(super) fn thin(
        &self,
        input: &Input,
        (surveyed, selection): (&Surveyed, &Selection),
        room: usize,
        cells: usize,
    ) -> Result<Pool> {
        let extent_ns = (surveyed.window.1 - surveyed.window.0).max(1);
        let mut thinner = Thinner {
            wishes: self,
            selection,
            paths: surveyed.survey.paths.clone(),
            pool: Pool::new(room, Cells::new(extent_ns, cells)),
            pixel_ns: extent_ns as f64 / PIXELS,
            values_each: if surveyed.survey.values > ALL_VALUES { FEW_VALUES } else { usize::MAX },
            open: HashMap::new(),
            ended: HashMap::new(),
            last_id: 0,
        };
        // A log that is still being written has grown since the survey.
        let (mut frames, names) = (surveyed.survey.frames, surveyed.run.catalog.names().count());
        input
            .read(|piece| {
                let sites = piece.frame.nodes.iter().map(|node| node.site);
                let mut sites = sites.chain(piece.frame.values.iter().map(|value| value.site));
                if frames > 0 && sites.all(|site| piece.catalog.name_of(site).index() < names) {
                    frames -= 1;
                    thinner.add(&piece);
                }
                Ok(())
            })
            .map(|run| thinner.finish(run))
    }
}

/// A span whose descendants are being walked.
struct Ancestor {
    span: Span,
    interest: Option<Interest>,
    is_within_series: bool,
}

struct Thinner<'a> {
    wishes: &'a Wishes,
    selection: &'a Selection,
    /// A copy of the first pass's paths, so that both passes give a path the same number.
    paths: Paths,
    pool: Pool,
    pixel_ns: f64,
    values_each: usize,
    /// By thread, the scopes that its last frame left open, outermost first.
    open: HashMap<u64, Vec<Ancestor>>,
    /// How many calls of each group have ended, in a log without start times.
    ended: HashMap<Group, u64>,
    last_id: u64,
}

impl Thinner<'_> {
    fn add(&mut self, piece: &Piece) {
        let frame = piece.frame;
        let mut values: Vec<&Value> = frame.values.iter().collect();
        values.sort_by_key(|value| value.node);
        let open = frame.nodes.last().and_then(|_| self.open.remove(&frame.thread.key));
        let mut earlier: Vec<Option<Ancestor>> = open.into_iter().flatten().map(Some).collect();
        let meanwhile = self.slowest_during(&frame.nodes);
        let mut paths = Vec::with_capacity(frame.nodes.len());
        self.paths.assign(piece, &mut paths);
        let (mut above, mut still_open) = (Vec::new(), Vec::new());
        for (index, node) in frame.nodes.iter().enumerate().rev() {
            let level = node.depth as usize - 1;
            self.leave_to(level, &mut above, &mut still_open);
            let goes_on = |open: &mut Ancestor| {
                let before = &open.span.node;
                before.site == node.site && (node.resumed || before.start_ns == node.start_ns)
            };
            let before = earlier.get_mut(level).and_then(|open| open.take_if(goes_on));
            let mut entered = self.enter(piece, node, above.last_mut(), before);
            entered.span.path = Some(paths[index]);
            self.claim_reserve(&mut entered, &meanwhile);
            let own = values.partition_point(|value| value.node < Some(index as u32));
            values.drain(own..).for_each(|value| self.attach(piece, value, &mut entered.span));
            above.push(entered);
        }
        self.leave_to(0, &mut above, &mut still_open);
        earlier.into_iter().flatten().for_each(|vanished| self.offer(vanished));
        if !still_open.is_empty() {
            still_open.sort_by_key(|open| open.span.depth);
            self.open.insert(frame.thread.key, still_open);
        }
        for value in values {
            let node = Node::new(Kind::Poll, value.site, 1, value.at_ns, value.at_ns);
            let mut marker = self.enter(piece, &node, None, None);
            (marker.span.is_value, marker.span.series) = (true, None);
            self.attach(piece, value, &mut marker.span);
            self.offer(marker);
        }
    }

    /// `before` is the same scope in the thread's previous frame.
    fn enter(
        &mut self,
        piece: &Piece,
        node: &Node,
        mut parent: Option<&mut Ancestor>,
        before: Option<Ancestor>,
    ) -> Ancestor {
        let (thread, name) = (&piece.frame.thread, piece.catalog.name_of(node.site));
        let mut span = before.map(|before| before.span).unwrap_or_else(|| {
            self.last_id += 1;
            parent.iter_mut().for_each(|parent| parent.span.children += 1);
            Span::new(self.last_id, thread, name, node)
        });
        span.set_node(node);
        span.parent = parent.as_ref().map(|parent| parent.span.id);
        span.series = self.selection.series_of(piece, node);
        if !piece.has_start_times {
            let frame = Group::Frame(piece.frame_name.unwrap_or(name));
            let ended = self.ended.entry(if node.depth == 1 { frame } else { Group::Scope(name) });
            span.number = *ended.and_modify(|count| *count += 1).or_insert(1);
        }

        let point = self.wishes.points.get(&Identity::of(thread, node)).copied();
        let served =
            LinkTarget::parent_of(thread, node).and_then(|parent| self.wishes.handles.get(&parent));
        let inherited = served.copied().or(parent.as_ref().and_then(|parent| parent.interest));
        let interest = match point.zip(inherited) {
            Some((own, outer)) => Some(Interest {
                scale_ns: own.scale_ns.min(outer.scale_ns),
                rank: own.rank.into_iter().chain(outer.rank).min(),
            }),
            None => point.or(inherited),
        };
        let scale_ns = interest.map_or(self.pixel_ns, |i| i.scale_ns.min(self.pixel_ns));
        let worth = match point {
            // Of a future's polls only the last is the point.
            Some(_) if node.calls() > 0 => POINT + node.busy_ns() as f64 / scale_ns,
            _ => (node.local_ns() as f64 / scale_ns).min(AROUND_A_POINT / 2.0),
        };
        span.worth.general = span.worth.general.max(worth);
        let is_within_series = span.series.is_some() || parent.is_some_and(|p| p.is_within_series);
        Ancestor { span, interest, is_within_series }
    }

    /// The ranks of the slowest calls that ran while any of `nodes` did.
    fn slowest_during(&self, nodes: &[Node]) -> Vec<usize> {
        let from = nodes.iter().map(|node| node.start_ns).min().unwrap_or(u64::MAX);
        let to = nodes.iter().map(|node| node.end_ns).max().unwrap_or(0);
        let slowest = self.wishes.slowest.iter().enumerate();
        slowest
            .filter(|(_, (start, end))| *start <= to && from <= *end)
            .map(|(rank, _)| rank)
            .collect()
    }

    /// A slow call's own scopes go before what other threads did meanwhile, each by rank and length.
    fn claim_reserve(&self, entered: &mut Ancestor, meanwhile: &[usize]) {
        let slowest = &self.wishes.slowest;
        let (from, to) = stretch_of(&entered.span.node);
        let during = || {
            meanwhile.iter().copied().find(|&rank| slowest[rank].0 < to && from < slowest[rank].1)
        };
        if entered.span.node.link().is_some_and(|link| link.parent_id != 0)
            && entered.interest.is_none_or(|interest| interest.rank.is_none())
            && let Some(rank) =
                during().filter(|&rank| slowest[rank].0 <= from && to <= slowest[rank].1)
        {
            // It may work for a scope deep in that call, whose id the survey has not noted.
            let scale_ns = entered.interest.map_or(self.pixel_ns, |interest| interest.scale_ns);
            entered.interest = Some(Interest { scale_ns, rank: Some(rank) });
        }
        let own = entered.interest.and_then(|interest| interest.rank);
        if let Some(rank) = own.or_else(during) {
            let place = (slowest.len() - rank) + own.map_or(0, |_| slowest.len());
            let length = (to - from) as f64;
            let share = length / (length + (slowest[rank].1 - slowest[rank].0) as f64 + 1.0);
            let worth = &mut entered.span.worth;
            worth.reserved = worth.reserved.max(place as f64 + share);
        }
    }

    fn attach(&self, piece: &Piece, value: &Value, span: &mut Span) {
        match span.values.len() < self.values_each {
            true => span.values.push((piece.catalog.name_of(value.site), value.datum.clone())),
            false => span.thinned_values += 1,
        }
    }

    fn leave_to(&mut self, level: usize, above: &mut Vec<Ancestor>, open: &mut Vec<Ancestor>) {
        while above.len() > level
            && let Some(left) = above.pop()
        {
            if let Some(parent) = above.last_mut() {
                let Worth { general, reserved } = &mut parent.span.worth;
                *general = general.max(left.span.worth.general.min(AROUND_A_POINT));
                *reserved = reserved.max(left.span.worth.reserved);
            }
            match left.span.node.kind {
                Kind::Open => open.push(left),
                _ => self.offer(left),
            }
        }
    }

    fn offer(&mut self, Ancestor { mut span, is_within_series, .. }: Ancestor) {
        match (self.wishes.lanes, span.series) {
            (Lanes::Series, Some(series)) => (span.lane, span.depth) = (series as u64, 1),
            (Lanes::Series, None) => return,
            (Lanes::ThreadsWithinSeries, _) if !is_within_series => return,
            _ => {}
        }
        self.pool.offer(span);
    }

    fn finish(mut self, run: Run) -> Pool {
        let mut open: Vec<Ancestor> = self.open.drain().flat_map(|(_, open)| open).collect();
        open.sort_by_key(|open| open.span.id);
        for mut open in open {
            // Otherwise a filter has cut its end off.
            if run.gaps.open_threads.contains(&open.span.thread.key) {
                open.span.node.kind = Kind::Unfinished;
            }
            self.offer(open);
        }
        self.pool
    }
}
