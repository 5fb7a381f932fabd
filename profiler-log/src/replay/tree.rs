//! Builds one thread's frames from its ended calls, and decides which of them to fold.
//!
//! A call's fate is decided when it ends, because only then is its length known. Until then its
//! descendants wait at the end of the frame. If it is folded they are taken off again and folded
//! with it, so a call that is written always has all its own children.

use super::calls::PlainCall;
use super::fold::FoldTree;
use super::quota::{CategoryQuotas, Quota};
use super::sites::KnownSite;
use super::values::ValueList;
use super::{Replay, Sink, trim};
use crate::{Frame, Kind, Node, Thread, Value, push_in_place};

/// A call longer than this is never folded.
const LONG_NS: u64 = 1_000_000;
/// An open root is written this often: once a second, less what the writer can be late by.
const SLICE_AGE_NS: u64 = 800_000_000;
/// Folded roots wait this long for more of their kind.
const FOLDED_ROOTS_AGE_NS: u64 = 20_000_000;
/// What a node's detail and its fields add to the memory of its line.
const DETAIL_BYTES: usize = 400;

/// A place in the frame under construction.
#[derive(Clone, Copy, Default)]
struct Mark {
    nodes: usize,
    /// [`Tree::node_bytes`] of the nodes before it.
    node_bytes: usize,
}

/// An open scope, or the thread itself as the parent of its roots.
#[derive(Default)]
struct Level {
    /// Where its descendants begin. Out of date once the scope is certain to be written.
    start: Mark,
    quota: Quota,
    extra: Option<Box<Extra>>,
}

/// What few levels have.
#[derive(Default)]
struct Extra {
    values: ValueList,
    /// Its folded children.
    folds: Option<FoldTree>,
    category_quotas: CategoryQuotas,
}

pub(super) struct Tree {
    /// The thread's level, and then one for each open scope. Never empty.
    levels: Vec<Level>,
    /// This many open scopes, from the outermost, are certain to be written.
    certain: usize,
    /// This many of those were open in the last slice.
    resumed: usize,
    frame: Frame,
    /// False if the frame is known to have no folds.
    has_folds: bool,
    /// The nodes of the frame that have values, by rising index.
    node_values: Vec<(usize, ValueList)>,
    /// About how much memory the frame's nodes take, with their text.
    node_bytes: usize,
    /// The same of its values, and of the folds that are not nodes yet.
    other_bytes: usize,
    /// The start of what the next frame will cover.
    since_ns: u64,
}

impl Tree {
    pub(super) fn new(thread: Thread) -> Self {
        Self {
            levels: vec![Level::default()],
            certain: 0,
            resumed: 0,
            frame: Frame { thread, ..Frame::default() },
            has_folds: false,
            node_values: Vec::new(),
            node_bytes: 0,
            other_bytes: 0,
            since_ns: 0,
        }
    }

    #[inline(always)]
    pub(super) fn depth(&self) -> usize {
        self.levels.len() - 1
    }

    #[inline(always)]
    pub(super) fn pending_bytes(&self) -> usize {
        self.node_bytes + self.other_bytes
    }

    pub(super) fn slice_due_ns(&self) -> Option<u64> {
        let has_folded_roots = self.levels[0].extra.as_ref().is_some_and(|it| it.folds.is_some());
        match (self.depth(), self.pending_bytes()) {
            (0, 0) => None,
            (0, _) => Some(0),
            _ if has_folded_roots => Some(self.since_ns + FOLDED_ROOTS_AGE_NS),
            _ => Some(self.since_ns + SLICE_AGE_NS),
        }
    }

    pub(super) fn has_changed(&self) -> bool {
        self.pending_bytes() > 0 || self.depth() > self.resumed
    }

    /// Whether a root has ended and is to be written, which completes a frame.
    #[inline(always)]
    pub(super) fn has_ended_root(&self) -> bool {
        self.depth() == 0 && !self.frame.nodes.is_empty()
    }

    /// Call it when a root begins. Folded roots and values outside any scope must not wait for
    /// that root to end, unless more roots are about to be folded.
    #[inline(always)]
    pub(super) fn before_root(&mut self, now_ns: u64, replay: &mut Replay, sink: Sink) {
        if self.pending_bytes() > 0 && !replay.is_behind {
            self.hand_on(replay, sink);
        }
        if self.pending_bytes() == 0 {
            self.since_ns = now_ns;
        }
    }

    #[inline(always)]
    fn mark(&self) -> Mark {
        Mark { nodes: self.frame.nodes.len(), node_bytes: self.node_bytes }
    }

    #[inline(always)]
    pub(super) fn begin(&mut self) {
        let start = self.mark();
        push_in_place(&mut self.levels, || Level { start, quota: Quota::default(), extra: None });
    }

    /// A begin and a plain end at once.
    #[inline(always)]
    pub(super) fn leaf(&mut self, call: PlainCall, is_behind: bool) {
        if call.self_ns > LONG_NS {
            self.begin();
            return self.end(call.site, node_of(call, self.depth()), is_behind);
        }
        self.add_short(call, self.mark(), is_behind);
    }

    /// [`Self::end`] for a call without flags or detail.
    #[inline(always)]
    pub(super) fn end_plain(&mut self, call: PlainCall, is_behind: bool) {
        let depth = self.depth();
        let level = &self.levels[depth];
        if level.extra.is_some() || depth <= self.certain || call.end_ns - call.start_ns > LONG_NS {
            return self.end(call.site, node_of(call, depth), is_behind);
        }
        let start = level.start;
        self.levels.pop();
        self.add_short(call, start, is_behind);
    }

    /// Adds a child of the innermost level that nothing forces to be written. Its descendants are
    /// the nodes from `start` on.
    #[inline(always)]
    fn add_short(&mut self, call: PlainCall, start: Mark, is_behind: bool) {
        let depth = self.levels.len();
        push_in_place(&mut self.frame.nodes, || node_of(call, depth));
        self.node_bytes += call.site.line_bytes as usize;
        if !self.admit(call.site, call.start_ns, is_behind) {
            self.fold_from(start, depth - 1);
        }
    }

    /// Ends the innermost scope, which `node` stands for.
    #[inline(never)]
    pub(super) fn end(&mut self, site: KnownSite, node: Node, is_behind: bool) {
        let depth = self.depth();
        debug_assert_eq!(node.depth as usize, depth);
        if node.wall_ns() > LONG_NS {
            self.make_certain(is_behind);
        }
        let (is_certain, start) = (depth <= self.certain, self.levels[depth].start);
        // Not `start_ns`, which for a future is that of its first poll.
        let began_ns = node.end_ns - node.local_ns();
        self.node_bytes += site.line_bytes as usize;
        self.push(node);
        self.levels.pop();
        (self.certain, self.resumed) = (self.certain.min(depth - 1), self.resumed.min(depth - 1));
        if !self.admit(site, began_ns, is_behind) && !is_certain {
            self.fold_from(start, depth - 1);
        }
    }

    /// Whether the innermost level may write one more child.
    #[inline(always)]
    fn admit(&mut self, site: KnownSite, now_ns: u64, is_behind: bool) -> bool {
        let depth = self.depth();
        // The children of a scope that may yet be folded wait for it, and are folded only once.
        if is_behind && depth <= self.certain {
            return false;
        }
        let parent = &mut self.levels[depth];
        let quota = match site.quota {
            0 => &mut parent.quota,
            own => parent.extra.get_or_insert_default().category_quotas.of(own),
        };
        depth == 0 || quota.admit(site.max_children, now_ns)
    }

    /// Marks every open scope to be written. A writer that is behind folds the short children that
    /// have waited for this decision.
    #[cold]
    fn make_certain(&mut self, is_behind: bool) {
        if is_behind {
            for depth in (self.certain + 1..self.levels.len()).rev() {
                self.fold_from(self.levels[depth].start, depth);
            }
        }
        self.certain = self.depth();
    }

    /// Takes the nodes from `start` on off the frame, and folds them below the level at `depth`.
    #[inline(never)]
    fn fold_from(&mut self, start: Mark, depth: usize) {
        let Frame { nodes, values, .. } = &mut self.frame;
        if start.nodes == nodes.len() {
            return;
        }
        let extra = self.levels[depth].extra.get_or_insert_default();
        let folds = extra.folds.get_or_insert_with(|| FoldTree::new(depth));
        let bytes_before = folds.bytes();
        for (index, node) in nodes.iter().enumerate().skip(start.nodes).rev() {
            let entry = folds.add(node);
            if let Some((_, own)) = self.node_values.last_mut().filter(|last| last.0 == index) {
                own.move_to(&mut entry.values, values);
                self.node_values.pop();
            }
        }
        nodes.truncate(start.nodes);
        self.node_bytes = start.node_bytes;
        self.other_bytes += folds.bytes() - bytes_before;
    }

    /// Appends the node of an open scope's level, after that level's folds.
    fn push(&mut self, mut node: Node) {
        let depth = node.depth as usize;
        node.resumed = depth <= self.resumed;
        self.node_bytes += node.detail.as_ref().map_or(0, |_| DETAIL_BYTES);
        self.push_folds(depth);
        let values = self.levels[depth].extra.as_mut().map(|it| std::mem::take(&mut it.values));
        if let Some(values) = values.filter(|values| !values.is_empty()) {
            self.node_values.push((self.frame.nodes.len(), values));
        }
        self.frame.nodes.push(node);
    }

    #[inline]
    fn push_folds(&mut self, depth: usize) {
        let Some(folds) = self.levels[depth].extra.as_mut().and_then(|it| it.folds.take()) else {
            return;
        };
        self.has_folds = true;
        self.other_bytes -= folds.bytes();
        self.node_bytes += folds.bytes();
        folds.into_nodes(|node, values| {
            if !values.is_empty() {
                self.node_values.push((self.frame.nodes.len(), values));
            }
            self.frame.nodes.push(node);
        });
    }

    pub(super) fn value(&mut self, value: Value, line_bytes: u32) {
        if self.slice_due_ns().is_none() {
            self.since_ns = value.at_ns;
        }
        self.other_bytes += line_bytes as usize + size_of::<Value>();
        match &mut self.levels[1..] {
            [] => self.frame.values.push(value),
            [.., top] => {
                top.extra.get_or_insert_default().values.push(&mut self.frame.values, value);
            }
        }
    }

    /// Completes a frame with the nodes of the open scopes, innermost first.
    pub(super) fn slice(&mut self, open: impl Iterator<Item = Node>, now_ns: u64, is_behind: bool) {
        self.make_certain(is_behind);
        open.for_each(|node| self.push(node));
        (self.resumed, self.since_ns) = (self.depth(), now_ns);
    }

    /// Passes on the frame that a root's end or a slice has completed, unless it is empty.
    #[inline(never)]
    pub(super) fn hand_on(&mut self, replay: &mut Replay, sink: Sink) {
        debug_assert_eq!(self.certain, self.depth());
        // Folded roots go first, because a frame ends with the root that names it.
        let others = self.frame.nodes.len();
        self.push_folds(0);
        let Frame { nodes, values, .. } = &mut self.frame;
        let folded_roots = nodes.len() - others;
        if folded_roots > 0 {
            nodes.rotate_left(others);
        }
        for (index, mut list) in self.node_values.drain(..) {
            list.assign((index + folded_roots) % nodes.len(), values);
        }
        let catalog = &replay.sites.catalog;
        if std::mem::take(&mut self.has_folds) {
            let folds = nodes.iter().filter(|node| node.kind == Kind::Fold && node.calls() > 0);
            folds.for_each(|node| replay.statistics.note_folded(catalog.name_of(node.site)));
        }
        if !(nodes.is_empty() && values.is_empty()) {
            sink(&self.frame, catalog);
        }
        self.frame.nodes.clear();
        self.frame.values.clear();
        (self.node_bytes, self.other_bytes) = (0, 0);
    }

    pub(super) fn trim(&mut self) {
        trim(&mut self.levels);
        trim(&mut self.node_values);
        trim(&mut self.frame.nodes);
        trim(&mut self.frame.values);
    }
}

#[inline(always)]
fn node_of(PlainCall { site, start_ns, end_ns, self_ns }: PlainCall, depth: usize) -> Node {
    Node { self_ns, ..Node::new(Kind::Call, site.id, depth as u32, start_ns, end_ns) }
}
