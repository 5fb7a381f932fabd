//! Holds the segments of a timeline that matter most, in bounded memory.

use std::cmp::{Ordering, Reverse};
use std::collections::{BinaryHeap, HashMap};

use profiler_analysis::cause::ranking::Position;
use profiler_analysis::index::call_paths::CallPath;
use profiler_log::{Datum, Histogram, NameId, Node, Thread, printable};

use super::cells::{Cell, Cells};
use super::cut;

/// One box of a timeline: a call, a poll, a fold or an open scope. The nodes that one scope has in
/// several slices make a single segment.
#[derive(Clone, Debug)]
pub(crate) struct Segment {
    /// Counts up in the order of reading, so a parent's id is below its children's.
    pub(crate) id: u64,
    /// The id of the segment around this one on its thread.
    pub(crate) parent: Option<u64>,
    pub(crate) thread: Thread,
    pub(crate) name: NameId,
    pub(crate) node: Node,
    /// Where `node` is in the input.
    pub(crate) position: Position,
    /// For the root of an Apollo frame, the frame's name.
    pub(crate) frame_name: Option<NameId>,
    /// `None` on the marker of a value.
    pub(crate) path: Option<CallPath>,
    /// The thread's key or the series' index, whichever a lane stands for.
    pub(crate) lane: u64,
    /// The row within the lane, from 1.
    pub(crate) depth: u32,
    pub(crate) series: Option<usize>,
    /// In a log without start times, the call's number among those of its name, from 1. Else 0.
    pub(crate) number: u64,
    /// How many children the segment has, whether or not they are on the shortlist.
    pub(crate) children: u64,
    pub(crate) values: Vec<(NameId, Datum)>,
    pub(crate) thinned_values: u64,
    /// The segment is no scope, but marks a value that was recorded outside any scope.
    pub(crate) is_value: bool,
    pub(crate) priority: Priority,
}

impl Segment {
    pub(crate) fn new(id: u64, thread: &Thread, name: NameId, node: &Node) -> Self {
        Self {
            id,
            parent: None,
            thread: thread.clone(),
            name,
            node: Node::new(node.kind, node.site, node.depth, node.start_ns, node.end_ns),
            position: Position::default(),
            frame_name: None,
            path: None,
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

    /// Copies `node`, except for a fold's histogram, which can be large.
    pub(crate) fn set_node(&mut self, node: &Node) {
        self.node.clone_from(node);
        if let Some(fold) = self.node.detail.as_mut().and_then(|detail| detail.fold.as_mut()) {
            fold.histogram = Histogram::default();
        }
    }

    /// For a wait for a lock, the thread that held the lock, as in `mapper (814)`.
    pub(crate) fn holder_label(&self) -> Option<String> {
        self.node.holder().map(|holder| name_and_id(&holder.thread_name, holder.thread_id))
    }
}

fn name_and_id(thread_name: &str, id: u64) -> String {
    const LONGEST_NAME: usize = 40;
    match thread_name {
        "" => id.to_string(),
        name => format!("{} ({id})", cut(&printable(name), LONGEST_NAME)),
    }
}

/// The start and the end of a node's box. For a future's call they are those of its last poll.
pub(crate) fn stretch_of(node: &Node) -> (u64, u64) {
    match node.future() {
        Some(_) if node.fold().is_none() => {
            (node.end_ns.saturating_sub(node.local_ns()).max(node.start_ns), node.end_ns)
        }
        _ => (node.start_ns, node.end_ns),
    }
}

/// How much a segment matters. The segments with the lowest priority are thinned out first.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Priority {
    /// The priority among all segments.
    pub(crate) general: f64,
    /// The priority within the room that is reserved for the slowest frames. It is 0 for a segment
    /// that has nothing to do with them.
    pub(crate) reserved: f64,
}

/// An entry of a heap, with the priority that counts in that heap.
struct Ranked {
    priority: f64,
    segment: Box<Segment>,
}

impl Ord for Ranked {
    /// Of two equal priorities the lower id ranks higher, so that a parent outlasts its child.
    fn cmp(&self, other: &Self) -> Ordering {
        self.priority.total_cmp(&other.priority).then(other.segment.id.cmp(&self.segment.id))
    }
}

impl PartialOrd for Ranked {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ranked {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Ranked {}

/// The segments that will be drawn one by one, and the cells that stand for the rest.
///
/// Between calls of its methods it holds at most `room` segments. Up to half of them are in
/// `reserved`, where the slowest frames do not have to compete with other segments.
pub(crate) struct Shortlist {
    reserved: BinaryHeap<Reverse<Ranked>>,
    general: BinaryHeap<Reverse<Ranked>>,
    room: usize,
    pub(crate) cells: Cells,
    /// How many segments went into `cells`.
    pub(crate) thinned: u64,
    /// By key, the thread of every segment that was offered.
    threads: HashMap<u64, Thread>,
}

impl Shortlist {
    pub(crate) fn new(room: usize, cells: Cells) -> Self {
        let (reserved, general, threads) = Default::default();
        Self { reserved, general, room, cells, thinned: 0, threads }
    }

    pub(crate) fn offer(&mut self, segment: Segment) {
        self.threads.entry(segment.thread.key).or_insert_with(|| segment.thread.clone());
        let Priority { general, reserved } = segment.priority;
        let lowest = self.general.peek().map_or(0.0, |Reverse(ranked)| ranked.priority);
        if reserved > 0.0 {
            self.reserved.push(Reverse(Ranked { priority: reserved, segment: segment.into() }));
        } else if self.len() < self.room || general > lowest {
            self.general.push(Reverse(Ranked { priority: general, segment: segment.into() }));
        } else {
            self.thin_out(&segment);
        }
        self.shrink_to(self.room);
    }

    pub(crate) fn shrink_to(&mut self, room: usize) {
        self.room = room;
        while self.reserved.len() > room / 2
            && let Some(Reverse(Ranked { segment, .. })) = self.reserved.pop()
        {
            self.general.push(Reverse(Ranked { priority: segment.priority.general, segment }));
        }
        while self.len() > room
            && let Some(Reverse(Ranked { segment, .. })) = self.general.pop()
        {
            self.thin_out(&segment);
        }
        debug_assert!(self.len() <= room && self.reserved.len() <= room / 2);
    }

    /// Thins out the segments whose priority is below `least`, except those in the reserved room.
    pub(crate) fn drop_below(&mut self, least: f64) {
        while self.general.peek().is_some_and(|Reverse(ranked)| ranked.priority < least)
            && let Some(Reverse(Ranked { segment, .. })) = self.general.pop()
        {
            self.thin_out(&segment);
        }
    }

    fn thin_out(&mut self, segment: &Segment) {
        let Segment { lane, depth, name, .. } = *segment;
        let (start_ns, end_ns) = stretch_of(&segment.node);
        let longest_ns = segment.node.fold().map_or(end_ns - start_ns, |fold| fold.max_ns);
        let (busy_ns, count) = (segment.node.local_ns(), 1);
        self.cells.add(Cell { lane, depth, start_ns, end_ns, busy_ns, count, longest_ns, name });
        self.thinned += 1;
    }

    pub(crate) fn len(&self) -> usize {
        self.reserved.len() + self.general.len()
    }

    /// As in `lidar (813)`.
    pub(crate) fn thread_label(&self, key: u64) -> String {
        match self.threads.get(&key) {
            Some(Thread { name, id, .. }) if name.is_empty() => format!("thread {id}"),
            Some(Thread { name, id, .. }) => name_and_id(name, *id),
            None => String::new(),
        }
    }

    /// The segments, sorted by lane and start, with parents before their children.
    pub(crate) fn segments(&self) -> Vec<&Segment> {
        let all = self.reserved.iter().chain(&self.general);
        let mut segments: Vec<&Segment> = all.map(|Reverse(ranked)| &*ranked.segment).collect();
        segments.sort_unstable_by_key(|segment| {
            (segment.lane, stretch_of(&segment.node).0, segment.depth, segment.id)
        });
        segments
    }
}
