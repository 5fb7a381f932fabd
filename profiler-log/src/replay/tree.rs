//! Builds one thread's frames from its ended calls, and decides which of them to fold.
//!
//! A call's fate is decided when it ends, because only then is its length known. Until then its
//! descendants wait at the end of the frame. If it is folded they are taken off again and folded
//! with it, so a call that is written always has all its own children.

use std::sync::Arc;

use super::calls::PlainCall;
use super::fold::FoldTree;
use super::quota::{CategoryQuotas, Quota};
use super::sites::KnownSite;
use super::values::ValueList;
use super::{Options, Replay, Sink, trim};
use crate::{Frame, Kind, Node, SiteId, Thread, Value, push_in_place};

/// A call longer than this is never folded.
const LONG_NS: u64 = 1_000_000;
/// An open root is written this often: once a second, less what the writer can be late by.
const SLICE_AGE_NS: u64 = 800_000_000;
/// Folded roots wait this long for more of their kind.
const FOLDED_ROOTS_AGE_NS: u64 = 20_000_000;
/// What a node's detail and its fields add to the memory of its line.
const DETAIL_BYTES: usize = 400;

/// What [`Options`] say about frames.
pub(super) struct Limits {
    frame_bytes: usize,
    /// By [`KnownSite::quota`], how many children are written each second.
    children: Vec<u32>,
}

impl Limits {
    pub(super) fn new(options: &Options) -> Self {
        let own = options.max_children_by_category.iter().map(|own| own.1);
        let limits = std::iter::once(options.max_children).chain(own);
        let children = limits.map(|limit| if limit == 0 { u32::MAX } else { limit }).collect();
        Self { frame_bytes: options.max_frame_bytes, children }
    }
}

/// A place in the frame under construction.
#[derive(Clone, Copy, Default)]
struct Mark {
    nodes: usize,
    /// The memory of the nodes before it.
    node_bytes: usize,
}

/// An open scope, or the thread itself as the parent of its roots.
#[derive(Default)]
struct Level {
    /// Where its descendants begin. Out of date once the scope is certain to be written.
    start: Mark,
    /// [`Tree::quota`] of its parent when it began.
    parents_quota: Quota,
    extra: Option<Box<Extra>>,
}

impl Level {
    /// Its folds, made if missing. `depth` is its own.
    #[inline(always)]
    fn folds(&mut self, depth: usize) -> &mut FoldTree {
        self.extra.get_or_insert_default().folds.get_or_insert_with(|| FoldTree::new(depth))
    }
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
    /// The innermost level's quota for children whose category has none of its own.
    quota: Quota,
    limits: Arc<Limits>,
    /// Copies of what every call needs from `limits`.
    max_children: u32,
    max_bytes: usize,
    /// This many open scopes, from the outermost, are certain to be written.
    certain: usize,
    /// This many of those were open in the last slice.
    resumed: usize,
    frame: Frame,
    /// False if the frame is known to have no folds.
    has_folds: bool,
    /// The nodes of the frame that have values, by rising index.
    node_values: Vec<(usize, ValueList)>,
    /// About how much memory the frame and the folds take, with their text.
    bytes: usize,
    /// The part of that in values, and in folds that are not nodes yet.
    other_bytes: usize,
    /// The start of what the next frame will cover.
    since_ns: u64,
}

impl Tree {
    pub(super) fn new(thread: Thread, limits: Arc<Limits>) -> Self {
        Self {
            levels: vec![Level::default()],
            quota: Quota::default(),
            max_children: limits.children[0],
            max_bytes: limits.frame_bytes,
            limits,
            certain: 0,
            resumed: 0,
            frame: Frame { thread, ..Frame::default() },
            has_folds: false,
            node_values: Vec::new(),
            bytes: 0,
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
        self.bytes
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

    #[inline(always)]
    pub(super) fn is_too_large(&self) -> bool {
        self.bytes > self.max_bytes
    }

    /// Whether [`Self::before_root`] is due if a scope begins now.
    #[inline(always)]
    pub(super) fn awaits_root(&self, is_behind: bool) -> bool {
        self.depth() == 0 && !(is_behind && self.bytes > 0)
    }

    /// Call it when a root begins. Folded roots and values outside any scope must not wait for
    /// that root to end, unless more roots are about to be folded.
    #[inline(always)]
    pub(super) fn before_root(&mut self, now_ns: u64, replay: &mut Replay, sink: Sink) {
        if self.bytes > 0 {
            self.hand_on(replay, sink);
        }
        self.since_ns = now_ns;
    }

    #[inline(always)]
    fn mark(&self) -> Mark {
        Mark { nodes: self.frame.nodes.len(), node_bytes: self.bytes - self.other_bytes }
    }

    #[inline(always)]
    pub(super) fn begin(&mut self) {
        let start = self.mark();
        let parents_quota = std::mem::take(&mut self.quota);
        push_in_place(&mut self.levels, || Level { start, parents_quota, extra: None });
    }

    /// A begin and a plain end at once.
    #[inline(always)]
    pub(super) fn leaf(&mut self, site: &KnownSite, start_ns: u64, end_ns: u64, is_behind: bool) {
        if end_ns - start_ns > LONG_NS {
            self.long_leaf(site, start_ns, end_ns, is_behind);
        } else if self.admit(site, start_ns, is_behind) {
            self.push_plain(PlainCall {
                site: *site,
                start_ns,
                end_ns,
                self_ns: end_ns - start_ns,
            });
        } else {
            self.fold_leaves(site.id, &[[start_ns, end_ns]]);
        }
    }

    /// How many leaves of `site` that begin from `now_ns` on will all be written or all be folded,
    /// and before when they have to end for that.
    #[inline]
    pub(super) fn room_for_leaves(
        &self,
        site: &KnownSite,
        now_ns: u64,
        is_behind: bool,
    ) -> (usize, u64) {
        let short_until_ns = now_ns + LONG_NS;
        let until_ns = short_until_ns.min(self.quota.until_ns);
        if self.has_ended_root() || self.is_too_large() {
            (0, 0)
        } else if self.folds_to_catch_up(is_behind) {
            (usize::MAX, short_until_ns)
        } else if site.quota != 0 || self.depth() == 0 {
            (0, 0)
        } else if self.quota.left == 0 {
            (usize::MAX, until_ns)
        } else {
            let fitting = (self.max_bytes - self.bytes) / site.line_bytes as usize;
            (fitting.min(self.quota.left as usize), until_ns)
        }
    }

    /// Adds leaves, by their starts and ends, for which there is [`Self::room_for_leaves`].
    #[inline]
    pub(super) fn leaves(&mut self, site: &KnownSite, spans: &[[u64; 2]], is_behind: bool) {
        if spans.is_empty() {
            return;
        }
        if self.folds_to_catch_up(is_behind) || self.quota.left == 0 {
            return self.fold_leaves(site.id, spans);
        }
        let depth = self.levels.len();
        self.frame.nodes.extend(spans.iter().map(|&[start_ns, end_ns]| {
            node_of(PlainCall { site: *site, start_ns, end_ns, self_ns: end_ns - start_ns }, depth)
        }));
        self.quota.left -= spans.len() as u32;
        self.bytes += spans.len() * site.line_bytes as usize;
    }

    #[cold]
    #[inline(never)]
    fn long_leaf(&mut self, site: &KnownSite, start_ns: u64, end_ns: u64, is_behind: bool) {
        self.begin();
        let node = Node::new(Kind::Call, site.id, self.depth() as u32, start_ns, end_ns);
        self.end(*site, node, is_behind);
    }

    /// [`Self::fold_from`] for leaves that are not in the frame.
    #[inline(never)]
    fn fold_leaves(&mut self, site: SiteId, spans: &[[u64; 2]]) {
        let depth = self.depth();
        let folds = self.levels[depth].folds(depth);
        let bytes_before = folds.bytes();
        folds.add_leaves(site, spans);
        let bytes = folds.bytes() - bytes_before;
        (self.bytes, self.other_bytes) = (self.bytes + bytes, self.other_bytes + bytes);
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
        self.pop();
        self.push_plain(call);
        if !self.admit(&call.site, call.start_ns, is_behind) {
            self.fold_from(start, depth - 1);
        }
    }

    /// Appends a child of the innermost level.
    #[inline(always)]
    fn push_plain(&mut self, call: PlainCall) {
        let depth = self.levels.len();
        push_in_place(&mut self.frame.nodes, || node_of(call, depth));
        self.bytes += call.site.line_bytes as usize;
    }

    #[inline(always)]
    fn pop(&mut self) {
        if let Some(level) = self.levels.pop() {
            self.quota = level.parents_quota;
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
        self.bytes += site.line_bytes as usize;
        self.push(node);
        self.pop();
        (self.certain, self.resumed) = (self.certain.min(depth - 1), self.resumed.min(depth - 1));
        if !self.admit(&site, began_ns, is_behind) && !is_certain {
            self.fold_from(start, depth - 1);
        }
    }

    /// Whether the innermost level folds all its short children. Those of a scope that may yet be
    /// folded itself wait for it, so that they are folded only once.
    #[inline(always)]
    fn folds_to_catch_up(&self, is_behind: bool) -> bool {
        is_behind && self.depth() <= self.certain
    }

    /// Whether the innermost level may write one more child.
    #[inline(always)]
    fn admit(&mut self, site: &KnownSite, now_ns: u64, is_behind: bool) -> bool {
        if self.folds_to_catch_up(is_behind) {
            return false;
        }
        let admitted = match site.quota {
            0 => self.quota.admit(self.max_children, now_ns),
            own => self.admit_in_category(own, now_ns),
        };
        admitted || self.depth() == 0
    }

    #[cold]
    #[inline(never)]
    fn admit_in_category(&mut self, quota: u16, now_ns: u64) -> bool {
        let (depth, limit) = (self.depth(), self.limits.children[usize::from(quota)]);
        self.levels[depth]
            .extra
            .get_or_insert_default()
            .category_quotas
            .of(quota)
            .admit(limit, now_ns)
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
        let folds = self.levels[depth].folds(depth);
        let bytes_before = folds.bytes();
        for (index, node) in nodes.iter().enumerate().skip(start.nodes).rev() {
            let entry = folds.add(node);
            if let Some((_, own)) = self.node_values.last_mut().filter(|last| last.0 == index) {
                own.move_to(&mut entry.values, values);
                self.node_values.pop();
            }
        }
        nodes.truncate(start.nodes);
        self.other_bytes += folds.bytes() - bytes_before;
        self.bytes = start.node_bytes + self.other_bytes;
    }

    /// Appends the node of an open scope's level, after that level's folds.
    fn push(&mut self, mut node: Node) {
        let depth = node.depth as usize;
        node.resumed = depth <= self.resumed;
        self.bytes += node.detail.as_ref().map_or(0, |_| DETAIL_BYTES);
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
        let bytes = line_bytes as usize + size_of::<Value>();
        (self.bytes, self.other_bytes) = (self.bytes + bytes, self.other_bytes + bytes);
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
        (self.bytes, self.other_bytes) = (0, 0);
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
    Node { end_ns, self_ns, ..Node::new(Kind::Call, site.id, depth as u32, start_ns, start_ns) }
}
