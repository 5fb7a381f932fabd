//! Holds the segments of a timeline that matter most, in bounded memory.

use std::cmp::Reverse;

use foldhash::HashMap;
use profiler_log::{Datum, Histogram, NameId, Node, Thread};

use super::cells::{Cells, TimeCell, stretch_of};
use crate::index::call::Position;
use crate::index::point::Spot;

/// One box of a timeline: a call, a poll, a fold or an open scope. The nodes that one scope has in
/// several slices make a single segment.
#[derive(Clone, Debug)]
pub struct Segment {
    /// Counts up in the order of reading, so a parent's id is below its children's.
    pub id: u64,
    /// The id of the segment around this one on its thread.
    pub parent: Option<u64>,
    pub thread: Thread,
    pub name: NameId,
    pub node: Node,
    /// Where `node` is in the input.
    pub position: Position,
    /// `None` on the marker of a value, and if the pass had no paths.
    pub spot: Option<Spot>,
    /// The thread's key or the series' index, whichever a lane stands for.
    pub lane: u64,
    /// The row within the lane, from 1.
    pub depth: u32,
    pub series: Option<usize>,
    /// In a log without start times, the call's number among those of its name, from 1. Else 0.
    pub number: u64,
    /// How many children the segment has, whether or not they are on the shortlist.
    pub children: u64,
    pub values: Vec<(NameId, Datum)>,
    pub thinned_values: u64,
    /// The segment is no scope, but marks a value that was recorded outside any scope.
    pub is_value: bool,
    pub priority: Priority,
}

impl Segment {
    pub fn new(id: u64, thread: &Thread, name: NameId, node: &Node) -> Self {
        Self {
            id,
            parent: None,
            thread: thread.clone(),
            name,
            node: Node::new(node.kind, node.site, node.depth, node.start_ns, node.end_ns),
            position: Position::default(),
            spot: None,
            lane: thread.key,
            depth: node.depth,
            series: None,
            number: 0,
            children: 0,
            values: Vec::new(),
            thinned_values: 0,
            is_value: false,
            priority: Priority::default(),
        }
    }

    fn cell(&self) -> TimeCell {
        TimeCell::of(&self.node, self.name, (self.lane, self.depth))
    }

    /// Copies `node`, except for a fold's histogram, which can be large.
    pub fn set_node(&mut self, node: &Node) {
        self.node.clone_from(node);
        if let Some(fold) = self.node.detail.as_mut().and_then(|detail| detail.fold.as_mut()) {
            fold.histogram = Histogram::default();
        }
    }
}

/// How much a segment matters. The segments with the lowest priority are thinned out first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Priority {
    /// The priority among all segments.
    pub general: f64,
    /// The priority within the room that is reserved for the slowest frames. It is 0 for a segment
    /// that has nothing to do with them.
    pub reserved: f64,
}

/// The segments that will be drawn one by one, and the cells that stand for the rest.
///
/// Up to half of its room is *reserved*: there the slowest frames do not have to compete with other
/// segments.
pub struct Shortlist {
    /// Once the pass has ended they are at most `room`, sorted by lane and start, with parents before
    /// their children.
    pub segments: Vec<Box<Segment>>,
    room: usize,
    /// Thinned out, and kept for their memory: most segments on a shortlist do not last.
    #[expect(clippy::vec_box)]
    spare: Vec<Box<Segment>>,
    /// A segment that is above this in neither respect has no chance.
    least: Priority,
    pub cells: Cells,
    /// By key, the thread of every frame.
    pub threads: HashMap<u64, Thread>,
}

impl Shortlist {
    pub fn new(room: usize, cells: Cells) -> Self {
        let least = Priority { general: -1.0, reserved: 0.0 };
        Self {
            segments: Vec::new(),
            spare: Vec::new(),
            room,
            least,
            cells,
            threads: HashMap::default(),
        }
    }

    #[inline(always)]
    pub(super) fn would_thin_out(&self, priority: Priority) -> bool {
        priority.general <= self.least.general && priority.reserved <= self.least.reserved
    }

    pub(super) fn boxed(&mut self, segment: Segment) -> Box<Segment> {
        let Some(mut spare) = self.spare.pop() else { return segment.into() };
        *spare = segment;
        spare
    }

    pub(super) fn offer(&mut self, segment: Box<Segment>) {
        self.segments.push(segment);
        // Choosing among many at once is much cheaper than keeping them in order.
        if self.segments.len() > self.room + self.room / 2 {
            self.thin_out_all_but(self.room);
        }
    }

    fn thin_out_all_but(&mut self, room: usize) {
        if self.segments.len() <= room {
            return;
        }
        // Of two equal priorities the lower id ranks higher, so that a parent outlasts its child.
        let key = |priority: f64, id: u64| (Reverse(priority.to_bits()), id);
        let mut ranked = Vec::from_iter(self.segments.drain(..).map(|it| (it.priority, it.id, it)));
        ranked
            .select_nth_unstable_by_key(room / 2, |(priority, id, _)| key(priority.reserved, *id));
        self.least.reserved = ranked[room / 2].0.reserved;
        let reserved = ranked.extract_if(..room / 2, |(priority, ..)| priority.reserved > 0.0);
        self.segments.extend(reserved.map(|(.., it)| it));
        let rest = room - self.segments.len();
        ranked.select_nth_unstable_by_key(rest, |(priority, id, _)| key(priority.general, *id));
        self.least.general = ranked[rest].0.general;
        for (.., segment) in ranked.drain(rest..) {
            self.cells.add(segment.cell());
            self.spare.push(segment);
        }
        self.segments.extend(ranked.into_iter().map(|(.., it)| it));
    }

    /// Leaves at most `room` segments, all with a general priority of `least` or more, and `cells`.
    pub fn shrink_to(&mut self, room: usize, least: f64, cells: usize) {
        self.room = room.min(self.room);
        self.thin_out_all_but(self.room);
        self.segments
            .extract_if(.., |it| it.priority.general < least)
            .for_each(|it| self.cells.add(it.cell()));
        self.cells.shrink_to(cells);
        self.spare = Vec::new();
        self.segments.sort_by_cached_key(|it| (it.lane, stretch_of(&it.node).0, it.depth, it.id));
    }
}
