//! Counts time only once where scopes with the same key are nested, as in recursion.
//!
//! The *key* is whatever the totals are grouped by, such as a name or a category. A call inside
//! another with the same key adds nothing, because the outer call includes it. But in a slice the
//! outer scope is still open, and may never end. So the inner call counts at once, and is
//! subtracted from the outer one if that ends in a later frame.

use std::collections::HashMap;

use crate::{Frame, Kind, Measures, Node, Usage};

/// The part of a node's time and usage that no other node with its key accounts for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counted {
    /// The part of its busy time.
    pub total_ns: u64,
    /// The part of its wall time.
    pub wall_ns: u64,
    /// The part of its usage.
    pub usage: Usage,
}

impl Counted {
    /// All of a node, for keys that cannot nest, such as call paths. `measures` are its thread's.
    #[inline(always)]
    pub fn whole(node: &Node, measures: Measures) -> Self {
        Self { total_ns: node.busy_ns(), wall_ns: node.wall_ns(), usage: node.usage(measures) }
    }
}

const NO_KEY: usize = usize::MAX;

/// What has already been counted inside the open scope that has this key and depth.
#[derive(Debug)]
struct AlreadyCounted {
    key: usize,
    depth: u32,
    ns: u64,
    usage: Usage,
}

impl AlreadyCounted {
    /// Adds `other` if that is inside the same scope.
    fn absorb(&mut self, other: &Self) -> bool {
        let is_same = (self.key, self.depth) == (other.key, other.depth);
        if is_same {
            self.ns = self.ns.saturating_add(other.ns);
            self.usage += other.usage;
        }
        is_same
    }
}

/// Walks frames and says how much of each node's time to add to its key's total.
///
/// Give it each thread's frames in order: it follows scopes from one slice into the next.
#[derive(Debug, Default)]
pub struct Nesting {
    /// By depth, the key of the latest node there, or [`NO_KEY`] if that is open. Above the current
    /// node these are its ancestors that *cover* it: their calls include all below them.
    covering: Vec<usize>,
    /// By key, the depth of the latest node that no other with the key covered. A node is covered
    /// exactly if that is one of its ancestors. So nothing needs to be undone when the walk leaves a
    /// node, which would be a branch that cannot be predicted.
    outermost: Vec<u32>,
    /// The keys of the open ancestors, each with what `nearest_open` held before it.
    open: Vec<(usize, u32)>,
    /// By key, the depth of the nearest open ancestor, or 0.
    nearest_open: Vec<u32>,
    /// By the key of a thread, for the scopes that were open in its latest frame.
    counted_inside: HashMap<u64, Vec<AlreadyCounted>>,
}

impl Nesting {
    /// Calls `count` for every node that stands for ended calls, parents first.
    ///
    /// `key_of` gives a small dense number, such as the index of a node's name or category.
    #[inline]
    pub fn visit(
        &mut self,
        frame: &Frame,
        key_of: impl Fn(&Node) -> usize,
        mut count: impl FnMut(usize, &Node, Counted),
    ) {
        let mut earlier = match self.counted_inside.is_empty() {
            true => Vec::new(),
            false => self.counted_inside.remove(&frame.thread.key).unwrap_or_default(),
        };
        let (mut counted_inside, measures) = (Vec::new(), frame.thread.measures);
        for node in frame.nodes.iter().rev() {
            let (key, depth) = (key_of(node), node.depth as usize);
            if key >= self.outermost.len() || depth >= self.covering.len() {
                self.make_room(key, depth);
            }
            let outermost = self.outermost[key];
            let is_covered = (outermost < node.depth) & (self.covering[outermost as usize] == key);
            self.outermost[key] = super::pick(is_covered, outermost, node.depth);
            self.covering[depth] = key;
            let is_outside_open = self.open.len() < depth && self.nearest_open[key] == 0;
            if node.is_plain()
                && node.allocations == 0
                && node.allocated_bytes == 0
                && is_outside_open
            {
                // Nearly all nodes are like this. The other branch would do the same, but slowly.
                let ns = super::pick(is_covered, 0, node.end_ns - node.start_ns);
                let usage = Usage::default().measured_by(measures);
                count(key, node, Counted { total_ns: ns, wall_ns: ns, usage });
            } else {
                let lists = [&mut earlier, &mut counted_inside];
                let counted = self.enter_unusual(node, key, is_covered, measures, lists);
                if node.calls() > 0 {
                    count(key, node, counted);
                }
            }
        }
        self.leave_to(0);
        if frame.nodes.last().is_some_and(|root| root.kind == Kind::Open) {
            counted_inside.append(&mut earlier);
            self.carry_over(frame.thread.key, counted_inside);
        }
    }

    #[cold]
    fn make_room(&mut self, key: usize, depth: usize) {
        self.outermost.resize(self.outermost.len().max(key + 1), 0);
        self.nearest_open.resize(self.outermost.len(), 0);
        self.covering.resize(self.covering.len().max(depth + 1), NO_KEY);
    }

    /// The lists hold what was counted inside open scopes, in earlier frames and in this one.
    #[inline(never)]
    fn enter_unusual(
        &mut self,
        node: &Node,
        key: usize,
        is_covered: bool,
        measures: Measures,
        [earlier, counted_inside]: [&mut Vec<AlreadyCounted>; 2],
    ) -> Counted {
        self.leave_to(node.depth as usize - 1);
        let mut counted = Counted::whole(node, measures);
        if is_covered {
            counted =
                Counted { usage: Usage::default().measured_by(measures), ..Counted::default() };
        } else if matches!(node.kind, Kind::Open | Kind::Unfinished) && node.future().is_none() {
            self.covering[node.depth as usize] = NO_KEY;
            // An open future above it has no entry of its own.
            self.open.resize(node.depth as usize - 1, (NO_KEY, 0));
            self.open.push((key, std::mem::replace(&mut self.nearest_open[key], node.depth)));
        } else if self.nearest_open[key] > 0 && node.calls() > 0 {
            let (depth, ns, usage) = (self.nearest_open[key], counted.total_ns, counted.usage);
            let inner = AlreadyCounted { key, depth, ns, usage };
            if !counted_inside.last_mut().is_some_and(|last| last.absorb(&inner)) {
                counted_inside.push(inner);
            }
        }
        if node.resumed && node.calls() > 0 {
            let is_inside = |it: &AlreadyCounted| it.key == key && it.depth >= node.depth;
            for inner in earlier.iter().filter(|it| is_inside(it)) {
                counted.total_ns = counted.total_ns.saturating_sub(inner.ns);
                counted.wall_ns = counted.wall_ns.saturating_sub(inner.ns);
                counted.usage = counted.usage.without(inner.usage);
            }
            earlier.retain(|it| !is_inside(it));
        }
        counted
    }

    /// Forgets the open scopes below `depth`.
    fn leave_to(&mut self, depth: usize) {
        for (key, before) in self.open.drain(depth.min(self.open.len())..).rev() {
            if key != NO_KEY {
                self.nearest_open[key] = before;
            }
        }
    }

    /// Stores what has been counted for the thread's next frame. Entries for the same scope are
    /// merged, so that they do not grow with the number of slices.
    fn carry_over(&mut self, thread: u64, mut counted_inside: Vec<AlreadyCounted>) {
        counted_inside.sort_unstable_by_key(|entry| (entry.depth, entry.key));
        counted_inside.dedup_by(|next, kept| kept.absorb(next));
        if !counted_inside.is_empty() {
            self.counted_inside.insert(thread, counted_inside);
        }
    }
}
