//! The second pass: turns frames into segments, and gives each a priority.
//!
//! The points of the charts come first, then the scopes around them. Any other scope's priority is
//! its length relative to the whole picture or, inside a plotted call, relative to that call's
//! median. The slowest frames have room of their own, so that they stay whole.

use std::collections::HashMap;

use profiler_analysis::Result;
use profiler_analysis::cause::ranking::Position;
use profiler_analysis::input::{Input, Piece, RunFacts};
use profiler_log::{Kind, Node, Value};

use super::plan::{Interest, Lanes, Plan};
use super::series::{Selection, Surveyed};
use super::shortlist::{Priority, Segment, Shortlist, stretch_of};
use super::spikes::Paths;
use super::survey::Group;

/// A call that the plan wants has at least this priority, and no other segment does.
pub(super) const POINT_PRIORITY: f64 = 2.0 * ANCESTOR_PRIORITY;
/// The priority of the scopes around a wanted call. All remaining segments have at most half of it.
const ANCESTOR_PRIORITY: f64 = 1e12;
/// An ordinary segment's priority is its width in a picture of this many pixels.
const PIXELS: f64 = 1000.0;
/// In a log with more values than this, a segment keeps only its first [`FEW_VALUES`].
const MANY_VALUES: u64 = 40_000;
const FEW_VALUES: usize = 32;

impl Plan {
    /// Reads `input` again, and fills the empty `shortlist`. `also` is shown each frame with its
    /// number, which saves its caller a pass.
    pub(super) fn thin(
        &self,
        input: &Input,
        surveyed: &Surveyed,
        selection: &Selection,
        shortlist: Shortlist,
        mut also: impl FnMut(Piece<'_>, u64),
    ) -> Result<Shortlist> {
        let has_many_values = surveyed.survey.values > MANY_VALUES;
        let mut pass = SecondPass {
            plan: self,
            selection,
            paths: surveyed.survey.paths.clone(),
            shortlist,
            pixel_ns: surveyed.window_ns() as f64 / PIXELS,
            values_per_segment: if has_many_values { FEW_VALUES } else { usize::MAX },
            open: HashMap::new(),
            call_counts: HashMap::new(),
            last_id: 0,
        };
        // A log that is still being written has grown since the first pass. The new frames are
        // skipped, because their names and figures are not known.
        let (mut frames_left, mut number) = (surveyed.survey.frames, 0);
        let known_names = surveyed.run.catalog.names().count();
        let run = input.read(|piece| {
            let sites = piece.frame.nodes.iter().map(|node| node.site);
            let mut sites = sites.chain(piece.frame.values.iter().map(|value| value.site));
            let is_known = |site| piece.catalog.name_of(site).index() < known_names;
            if frames_left > 0 && sites.all(is_known) {
                frames_left -= 1;
                pass.add(&piece, number);
                also(piece, number);
            }
            number += 1;
            Ok(())
        })?;
        Ok(pass.finish(run))
    }
}

/// A segment whose descendants are being walked. They can still raise its priority.
struct Ancestor {
    segment: Segment,
    /// Set within a wanted call, and handed down to the descendants.
    interest: Option<Interest>,
    /// Whether the segment or one of its ancestors belongs to a series.
    is_within_series: bool,
}

struct SecondPass<'a> {
    plan: &'a Plan,
    selection: &'a Selection,
    /// A copy of the first pass's paths, so that both passes give a path the same number.
    paths: Paths,
    shortlist: Shortlist,
    /// The time that one of the [`PIXELS`] stands for.
    pixel_ns: f64,
    values_per_segment: usize,
    /// By the thread's key, the scopes that its latest frame left open, outermost first.
    open: HashMap<u64, Vec<Ancestor>>,
    /// How many calls of each group have been read. Only a log without start times needs this.
    call_counts: HashMap<Group, u64>,
    last_id: u64,
}

impl SecondPass<'_> {
    /// `number` is how many frames come before `piece`.
    fn add(&mut self, piece: &Piece, number: u64) {
        let frame = piece.frame;
        let mut values: Vec<&Value> = frame.values.iter().collect();
        values.sort_by_key(|value| value.node);
        // A frame that holds only values says nothing about the scopes that are open.
        let left_open =
            if frame.nodes.is_empty() { None } else { self.open.remove(&frame.thread.key) };
        let mut left_open = Vec::from_iter(left_open.into_iter().flatten().map(Some));
        let ranks_meanwhile = self.plan.ranks_during(&frame.nodes);
        let mut paths = Vec::with_capacity(frame.nodes.len());
        self.paths.assign(piece, &mut paths);

        let (mut ancestors, mut still_open) = (Vec::new(), Vec::new());
        for (index, node) in frame.nodes.iter().enumerate().rev() {
            let level = node.depth as usize - 1;
            self.leave_to(level, &mut ancestors, &mut still_open);
            debug_assert_eq!(ancestors.len(), level);
            let is_same_scope = |open: &mut Ancestor| {
                let before = &open.segment.node;
                before.site == node.site && (node.resumed || before.start_ns == node.start_ns)
            };
            let before = left_open.get_mut(level).and_then(|open| open.take_if(is_same_scope));
            let mut entered = self.enter(piece, node, ancestors.last_mut(), before);
            entered.segment.path = Some(paths[index]);
            entered.segment.position = Position { frame: number, node: index };
            entered.segment.frame_name = piece.frame_name.filter(|_| node.depth == 1);
            self.set_reserved_priority(&mut entered, &ranks_meanwhile);
            let first_own = values.partition_point(|value| value.node < Some(index as u32));
            for value in values.drain(first_own..) {
                self.attach(piece, value, &mut entered.segment);
            }
            ancestors.push(entered);
        }
        self.leave_to(0, &mut ancestors, &mut still_open);
        // This frame does not go on with these scopes, so their ends were lost or filtered out.
        for abandoned in left_open.into_iter().flatten() {
            self.offer(abandoned);
        }
        if !still_open.is_empty() {
            still_open.sort_by_key(|open| open.segment.depth);
            self.open.insert(frame.thread.key, still_open);
        }
        for value in values {
            self.add_value_outside_scopes(piece, value);
        }
    }

    fn add_value_outside_scopes(&mut self, piece: &Piece, value: &Value) {
        // The node is made a poll because a poll counts as no call.
        let node = Node::new(Kind::Poll, value.site, 1, value.at_ns, value.at_ns);
        let mut marker = self.enter(piece, &node, None, None);
        marker.segment.is_value = true;
        marker.segment.series = None;
        self.attach(piece, value, &mut marker.segment);
        self.offer(marker);
    }

    /// Makes the segment of `node`, or goes on with `before`, the same scope in an earlier slice.
    fn enter(
        &mut self,
        piece: &Piece,
        node: &Node,
        mut parent: Option<&mut Ancestor>,
        before: Option<Ancestor>,
    ) -> Ancestor {
        let (thread, name) = (&piece.frame.thread, piece.catalog.name_of(node.site));
        let mut segment = before.map(|before| before.segment).unwrap_or_else(|| {
            self.last_id += 1;
            if let Some(parent) = &mut parent {
                parent.segment.children += 1;
            }
            Segment::new(self.last_id, thread, name, node)
        });
        segment.set_node(node);
        segment.parent = parent.as_ref().map(|parent| parent.segment.id);
        segment.series = self.selection.series_of(piece, node);
        if !piece.has_start_times {
            let frame = Group::Frame(piece.frame_name.unwrap_or(name));
            let group = if node.depth == 1 { frame } else { Group::Scope(name) };
            let count = self.call_counts.entry(group).or_default();
            *count += 1;
            segment.number = *count;
        }

        let own = self.plan.interest_in(thread, node);
        let of_caller = parent.as_ref().and_then(|parent| parent.interest);
        let inherited = self.plan.interest_in_parent(thread, node).or(of_caller);
        let interest = own.into_iter().chain(inherited).reduce(Interest::strongest);
        let scale_ns = interest.map_or(self.pixel_ns, |it| it.scale_ns.min(self.pixel_ns));
        // All polls of a wanted future have an interest, but only the last one is its point.
        let priority = if own.is_some() && node.calls() > 0 {
            POINT_PRIORITY + node.busy_ns() as f64 / scale_ns
        } else {
            (node.local_ns() as f64 / scale_ns).min(ANCESTOR_PRIORITY / 2.0)
        };
        segment.priority.general = segment.priority.general.max(priority);
        let is_within_series =
            segment.series.is_some() || parent.is_some_and(|parent| parent.is_within_series);
        Ancestor { segment, interest, is_within_series }
    }

    /// Ranks a segment within the room for the slowest frames. The scopes inside such a frame come
    /// before what other threads did meanwhile. Next counts the frame's rank, then the length.
    fn set_reserved_priority(&self, entered: &mut Ancestor, ranks_meanwhile: &[usize]) {
        let calls = &self.plan.whole_calls;
        let (from, to) = stretch_of(&entered.segment.node);
        let overlapped = || {
            let mut ranks = ranks_meanwhile.iter().copied();
            ranks.find(|&rank| calls[rank].start_ns < to && from < calls[rank].end_ns)
        };
        if entered.segment.node.link().is_some_and(|link| link.parent_id != 0)
            && entered.interest.is_none_or(|interest| interest.rank.is_none())
            && let Some(rank) = overlapped()
            && calls[rank].start_ns <= from
            && to <= calls[rank].end_ns
        {
            // This may be work for a scope deep in that call. The plan knows only the call's own
            // id, so the work is taken to be part of the call.
            let scale_ns = entered.interest.map_or(self.pixel_ns, |interest| interest.scale_ns);
            entered.interest = Some(Interest { scale_ns, rank: Some(rank) });
        }
        let enclosing = entered.interest.and_then(|interest| interest.rank);
        if let Some(rank) = enclosing.or_else(overlapped) {
            let by_rank = calls.len() - rank + if enclosing.is_some() { calls.len() } else { 0 };
            let (length, call_length) = (to - from, calls[rank].end_ns - calls[rank].start_ns);
            // This stays below 1, so it only decides between segments of one rank.
            let by_length = length as f64 / (length as f64 + call_length as f64 + 1.0);
            let priority = &mut entered.segment.priority;
            priority.reserved = priority.reserved.max(by_rank as f64 + by_length);
        }
    }

    fn attach(&self, piece: &Piece, value: &Value, segment: &mut Segment) {
        if segment.values.len() < self.values_per_segment {
            segment.values.push((piece.catalog.name_of(value.site), value.datum.clone()));
        } else {
            segment.thinned_values += 1;
        }
    }

    /// Finishes all but the outermost `level` ancestors. Each raises its parent's priority to its
    /// own, so that the scopes around a segment are not thinned out before the segment is.
    fn leave_to(&mut self, level: usize, ancestors: &mut Vec<Ancestor>, open: &mut Vec<Ancestor>) {
        while ancestors.len() > level
            && let Some(left) = ancestors.pop()
        {
            if let Some(parent) = ancestors.last_mut() {
                let Priority { general, reserved } = &mut parent.segment.priority;
                *general = general.max(left.segment.priority.general.min(ANCESTOR_PRIORITY));
                *reserved = reserved.max(left.segment.priority.reserved);
            }
            match left.segment.node.kind {
                Kind::Open => open.push(left),
                _ => self.offer(left),
            }
        }
    }

    /// Offers a finished segment to the shortlist, if the timeline has a lane for it.
    fn offer(&mut self, Ancestor { mut segment, is_within_series, .. }: Ancestor) {
        match (self.plan.lanes, segment.series) {
            (Lanes::Series, Some(series)) => (segment.lane, segment.depth) = (series as u64, 1),
            (Lanes::Series, None) => return,
            (Lanes::ThreadsWithinSeries, _) if !is_within_series => return,
            _ => {}
        }
        self.shortlist.offer(segment);
    }

    fn finish(mut self, run: RunFacts) -> Shortlist {
        let mut open: Vec<Ancestor> = self.open.drain().flat_map(|(_, open)| open).collect();
        open.sort_by_key(|open| open.segment.id);
        for mut open in open {
            // On any other thread the scope did end, and only a filter has hidden its end.
            if run.gaps.open_threads.contains(&open.segment.thread.key) {
                open.segment.node.kind = Kind::Unfinished;
            }
            self.offer(open);
        }
        self.shortlist
    }
}
