//! Keeps the most important spans of a stream, in bounded room.

use std::cmp::{Ordering, Reverse};
use std::collections::{BinaryHeap, HashMap};

use profiler_log::{Datum, Histogram, NameId, Node, Thread, printable};

use super::cells::{Cell, Cells};
use super::cut;
use crate::analysis::call_paths::CallPath;

/// A node of the log on a timeline. A scope that lasts many slices is one span.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    pub(crate) id: u64,
    /// The id of the span around it.
    pub(crate) parent: Option<u64>,
    pub(crate) thread: Thread,
    pub(crate) name: NameId,
    pub(crate) node: Node,
    /// `None` on the marker of a value.
    pub(crate) path: Option<CallPath>,
    /// The thread's key or the series' index, and the row within that.
    pub(crate) lane: u64,
    pub(crate) depth: u32,
    pub(crate) series: Option<usize>,
    /// How many calls of its name or frame name have ended with it.
    pub(crate) number: u64,
    /// How many spans lie directly in it, kept or not.
    pub(crate) children: u64,
    pub(crate) values: Vec<(NameId, Datum)>,
    pub(crate) thinned_values: u64,
    /// It is no scope, but marks a value that was recorded outside any.
    pub(crate) is_value: bool,
    pub(crate) worth: Worth,
}

impl Span {
    pub(crate) fn new(id: u64, thread: &Thread, name: NameId, node: &Node) -> Self {
        Self {
            id,
            parent: None,
            thread: thread.clone(),
            name,
            node: Node::new(node.kind, node.site, node.depth, node.start_ns, node.end_ns),
            path: None,
            lane: thread.key,
            depth: node.depth,
            series: None,
            number: 0,
            children: 0,
            values: Vec::new(),
            thinned_values: 0,
            is_value: false,
            worth: Worth::default(),
        }
    }

    /// Takes all of `node` but a fold's histogram, which can be large.
    pub(crate) fn set_node(&mut self, node: &Node) {
        self.node.clone_from(node);
        if let Some(fold) = self.node.detail.as_mut().and_then(|detail| detail.fold.as_mut()) {
            fold.histogram = Histogram::default();
        }
    }
}

/// When a node ran at its place in the tree: for a future's call, its last poll.
pub(crate) fn stretch_of(node: &Node) -> (u64, u64) {
    match node.future() {
        Some(_) if node.fold().is_none() => {
            (node.end_ns.saturating_sub(node.local_ns()).max(node.start_ns), node.end_ns)
        }
        _ => (node.start_ns, node.end_ns),
    }
}

/// A span's claims to be kept; higher is stronger.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Worth {
    pub(crate) general: f64,
    /// To the room reserved for the slowest frames; 0 if it is in none.
    pub(crate) reserved: f64,
}

struct Ranked(f64, Box<Span>);

impl Ord for Ranked {
    /// Among equals the earlier wins, and so a parent over its child.
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0).then(other.1.id.cmp(&self.1.id))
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

/// The spans kept so far. Half the room is reserved for the slowest frames, if they need it.
pub(crate) struct Pool {
    reserved: BinaryHeap<Reverse<Ranked>>,
    general: BinaryHeap<Reverse<Ranked>>,
    room: usize,
    pub(crate) cells: Cells,
    pub(crate) thinned: u64,
    threads: HashMap<u64, Thread>,
}

impl Pool {
    pub(crate) fn new(room: usize, cells: Cells) -> Self {
        let (reserved, general, threads) = Default::default();
        Self { reserved, general, room, cells, thinned: 0, threads }
    }

    pub(crate) fn offer(&mut self, span: Span) {
        self.threads.entry(span.thread.key).or_insert_with(|| span.thread.clone());
        let Worth { general, reserved } = span.worth;
        let weakest = self.general.peek().map_or(0.0, |Reverse(ranked)| ranked.0);
        if reserved > 0.0 {
            self.reserved.push(Reverse(Ranked(reserved, span.into())));
        } else if self.len() < self.room || general > weakest {
            self.general.push(Reverse(Ranked(general, span.into())));
        } else {
            self.thin_out(&span);
        }
        self.shrink_to(self.room);
    }

    pub(crate) fn shrink_to(&mut self, room: usize) {
        self.room = room;
        while self.reserved.len() > room / 2
            && let Some(Reverse(Ranked(_, span))) = self.reserved.pop()
        {
            self.general.push(Reverse(Ranked(span.worth.general, span)));
        }
        while self.len() > room
            && let Some(Reverse(Ranked(_, span))) = self.general.pop()
        {
            self.thin_out(&span);
        }
    }

    /// Thins out what is worth less than `least` and has no reserved room.
    pub(crate) fn drop_below(&mut self, least: f64) {
        while self.general.peek().is_some_and(|Reverse(ranked)| ranked.0 < least)
            && let Some(Reverse(Ranked(_, span))) = self.general.pop()
        {
            self.thin_out(&span);
        }
    }

    fn thin_out(&mut self, span: &Span) {
        let Span { lane, depth, name, .. } = *span;
        let (start_ns, end_ns) = stretch_of(&span.node);
        let longest_ns = span.node.fold().map_or(end_ns - start_ns, |fold| fold.max_ns);
        let (busy_ns, count) = (span.node.local_ns(), 1);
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
            Some(Thread { name, id, .. }) => format!("{} ({id})", cut(&printable(name), 40)),
            None => String::new(),
        }
    }

    /// By lane and start, parents first.
    pub(crate) fn spans(&self) -> Vec<&Span> {
        let all = self.reserved.iter().chain(&self.general);
        let mut spans: Vec<&Span> = all.map(|Reverse(ranked)| &*ranked.1).collect();
        spans.sort_unstable_by_key(|span| {
            (span.lane, stretch_of(&span.node).0, span.depth, span.id)
        });
        spans
    }
}
