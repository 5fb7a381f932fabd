//! A *draft*: one thread's frame in progress.
//!
//! Every call is appended to it as it ends, after its descendants. Whether the call stays is decided
//! later, for many siblings at once: their parent is *settled*. That happens when the parent ends, and
//! before that only if the draft grows large. A call that goes is folded with all its descendants.
//! So a call that is written has its own children, one by one or in folds of its own.
//!
//! A call that is *pinned* always stays. It is pinned as it ends (`stream/choices.rs`) if it is long,
//! or `PROFILER_KEEP` wants it, or it holds such a call. Settling pins more, up to the parent's quota.

use std::ops::RangeInclusive;

use super::fold_table::{FoldTable, Index};
use super::retention::StallWatcher;
use super::sites::{LINE_BYTES, Sites};
use super::stack::Open;
use super::values::Values;
use super::{Options, Replay, is_oversized, trim};
use crate::{Frame, Kind, Node, Thread};

/// About how much memory a node's detail adds, with its fields in the text.
const DETAIL_BYTES: usize = 400;
/// `PROFILER_MAX_CHILDREN` counts the children of this long a time.
const QUOTA_NS: u64 = 1_000_000_000;
/// A draft with up to this many nodes gives up its spare room whenever its thread has been read.
const MOVED_NODES: usize = 256;
/// How many tables of paths are kept while no thread needs them.
const SPARE_TABLES: usize = 2;
/// A table takes this many paths: the most if it is the only one, and fewer the more threads share
/// the memory of two frames. A frequent path takes about [`PATH_BYTES`].
const PATHS: RangeInclusive<usize> = 256..=4096;
const PATH_BYTES: usize = 1536;

/// What [`Options`] say about frames.
pub(super) struct Limits {
    pub(super) frame_bytes: usize,
    /// By the `quota` of a site, how many children are written each second.
    children: Vec<u32>,
    /// The lowest of those. A scope with no more children than this has none to fold.
    pub(super) fewest_children: u32,
}

impl Limits {
    pub(super) fn new(options: &Options) -> Self {
        let own = options.max_children_by_category.iter().map(|own| own.1);
        let limits = std::iter::once(options.max_children).chain(own);
        let children = Vec::from_iter(limits.map(|it| if it == 0 { u32::MAX } else { it }));
        let fewest_children = children.iter().copied().fold(u32::MAX, u32::min);
        Self { frame_bytes: options.max_frame_bytes, children, fewest_children }
    }
}

/// Memory that passes from thread to thread, so that a busy thread need not allocate it again and
/// again, and an idle one does not hold it.
#[derive(Default)]
pub(super) struct Spares {
    nodes: Vec<Node>,
    tables: Vec<FoldTable>,
    /// How many threads have a table.
    lent_tables: usize,
}

impl Spares {
    /// Makes sure that a thread has a table in its `place`, and tells the table its share of memory.
    fn lend<'a>(
        &mut self,
        place: &'a mut Option<Box<FoldTable>>,
        limits: &Limits,
    ) -> &'a mut FoldTable {
        self.lent_tables += usize::from(place.is_none());
        let table = place.get_or_insert_with(|| Box::new(self.tables.pop().unwrap_or_default()));
        let share = limits.frame_bytes / (PATH_BYTES / 2) / self.lent_tables;
        table.max_entries = share.clamp(*PATHS.start(), *PATHS.end());
        table
    }

    fn take_back(&mut self, table: FoldTable) {
        self.lent_tables -= 1;
        // A full table is dropped, so that the paths that are new get their turn.
        if self.tables.len() < SPARE_TABLES && !table.is_full() {
            self.tables.push(table);
        }
    }
}

/// Which children of a scope stay when it is settled. Those that are pinned always do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stay {
    WithinQuota,
    OnlyPinned,
}

/// How many more children one parent may write in the current second.
#[derive(Clone, Copy, Default)]
struct Quota {
    /// When the current second ends; 0 before the first child.
    until_ns: u64,
    left: u32,
}

impl Quota {
    /// Uses up one child of the quota. False if none is left.
    fn take(&mut self, limit: u32, now_ns: u64) -> bool {
        if now_ns >= self.until_ns {
            *self = Self { until_ns: now_ns.saturating_add(QUOTA_NS), left: limit };
        }
        self.left.checked_sub(1).map(|left| self.left = left).is_some()
    }
}

/// What a draft knows of an open scope's contents. Most scopes need none of it.
#[derive(Default)]
pub(super) struct Children {
    /// How many of its descendants' nodes, from the first, have been settled.
    settled_nodes: usize,
    /// With `PROFILER_KEEP`, how many of those nodes belong to children that are pinned.
    pub(super) pinned_nodes: usize,
    /// Indexed like [`Limits::children`].
    quotas: Vec<Quota>,
    /// Set while it has folds.
    top: Option<Index>,
    /// The tag of its own values, or 0.
    pub(super) tag: u32,
    pub(super) value_count: u32,
}

impl Open {
    pub(super) fn has_folds(&self) -> bool {
        self.children.as_ref().is_some_and(|children| children.top.is_some())
    }

    /// Forgets what refers to a frame that has been emitted.
    pub(super) fn leave_frame(&mut self) {
        self.first_node = 0;
        if let Some(children) = &mut self.children {
            (children.settled_nodes, children.pinned_nodes, children.tag) = (0, 0, 0);
        }
    }
}

#[derive(Default)]
pub(super) struct Draft {
    /// Its values are added only when it is complete.
    pub(super) frame: Frame,
    /// About how much memory the nodes take, with their text.
    pub(super) node_bytes: usize,
    pub(super) values: Values,
    /// Set while there are folds.
    table: Option<Box<FoldTable>>,
    /// With `PROFILER_KEEP`, what the thread knows of the others' stalls.
    pub(super) watcher: StallWatcher,
}

/// About how much memory a node takes, with its text.
#[inline(always)]
fn bytes_of(node: &Node, line_bytes: u32) -> usize {
    let detail_bytes = |detail: &crate::Detail| {
        DETAIL_BYTES + detail.fold.as_ref().map_or(0, |fold| fold.heap_bytes())
    };
    line_bytes as usize + node.detail.as_deref().map_or(0, detail_bytes)
}

impl Draft {
    pub(super) fn new(thread: Thread) -> Self {
        Self { frame: Frame { thread, ..Frame::default() }, ..Self::default() }
    }

    /// About how much memory it would take as a frame, with its text. 0 if it holds nothing.
    pub(super) fn bytes(&self) -> usize {
        self.node_bytes + self.values.bytes() + self.table.as_ref().map_or(0, |it| it.line_bytes)
    }

    /// About how much memory it takes now. 0 if it holds nothing.
    pub(super) fn memory(&self) -> usize {
        let nodes = &self.frame.nodes;
        let room = if nodes.is_empty() { 0 } else { nodes.capacity() * size_of::<Node>() };
        let of_nodes = room + self.node_bytes - nodes.len() * LINE_BYTES;
        of_nodes + self.values.bytes() + self.table.as_deref().map_or(0, FoldTable::memory)
    }

    /// Whether it holds folds or summaries of values.
    pub(super) fn has_sums(&self) -> bool {
        self.table.is_some() || self.values.has_summaries()
    }

    /// Appends the node for an `open` scope.
    pub(super) fn push(&mut self, open: &Open, mut node: Node) {
        node.tag = open.children.as_ref().map_or(0, |children| children.tag);
        self.node_bytes += bytes_of(&node, open.site.line_bytes);
        self.frame.nodes.push(node);
    }

    /// Folds the children of the `open` scope at `depth` that are not to `stay`. Its descendants'
    /// nodes come before the index `end`. Returns how many nodes were removed.
    pub(super) fn settle(
        &mut self,
        (open, depth, end): (&mut Open, usize, usize),
        stay: Stay,
        replay: &mut Replay,
    ) -> usize {
        let Replay { sites, limits, spares, retention, .. } = replay;
        let first = open.first_node as usize;
        let start = first + open.children.as_ref().map_or(0, |it| it.settled_nodes);
        let has_no_quota = depth == 0 || limits.fewest_children == u32::MAX;
        if start == end || (stay == Stay::WithinQuota && has_no_quota) {
            return 0;
        }
        let children = open.children.get_or_insert_default();
        let (nodes, child_depth) = (&mut self.frame.nodes[start..end], depth as u32 + 1);
        if stay == Stay::WithinQuota {
            children.quotas.resize(limits.children.len(), Quota::default());
            pin_within_quota(nodes, child_depth, &mut children.quotas, limits, sites);
        }
        if nodes.iter().rev().all(|node| node.is_pinned || node.depth != child_depth) {
            children.settled_nodes = end - first;
            return 0;
        }
        let table = spares.lend(&mut self.table, limits);
        children.top = Some(table.select(open.site, depth));
        // From the last node to the first, so that a parent comes before its children. Those before
        // `left` are still to come, and those from `removed` on stay.
        let (mut left, mut removed, mut bytes) = (nodes.len(), nodes.len(), 0);
        loop {
            left = table.add_plain(&nodes[..left], child_depth, &mut bytes);
            let Some((node, before)) = nodes[..left].split_last_mut() else { break };
            if node.is_pinned && node.depth == child_depth {
                let first =
                    before.iter().rposition(|it| it.depth == child_depth).map_or(0, |at| at + 1);
                while left > first {
                    (left, removed) = (left - 1, removed - 1);
                    nodes.swap(left, removed);
                }
                continue;
            }
            let entry = table.add(node, (node.depth - child_depth) as usize, sites);
            bytes += bytes_of(node, sites.of(node.site).line_bytes);
            if node.tag != 0 {
                let fold = if retention.is_some() { 0 } else { table.tag(entry, node.tag) };
                if fold != node.tag {
                    self.values.note_folded(node.tag, fold);
                }
            }
            (node.detail, left) = (None, left - 1);
        }
        // None of these has a detail any more, so there is nothing to drop.
        self.frame.nodes.drain(start..start + removed).for_each(std::mem::forget);
        self.node_bytes -= bytes;
        children.settled_nodes = end - removed - first;
        removed
    }

    /// Adds `nodes`, which are whole trees in post-order, to the folds of the `open` scope at `depth`.
    pub(super) fn add_folds(
        &mut self,
        nodes: &[Node],
        (open, depth): (&mut Open, usize),
        replay: &mut Replay,
    ) {
        if nodes.is_empty() {
            return;
        }
        let table = replay.spares.lend(&mut self.table, &replay.limits);
        open.children.get_or_insert_default().top = Some(table.select(open.site, depth));
        for node in nodes.iter().rev() {
            table.add(node, node.depth as usize - depth - 1, &mut replay.sites);
        }
    }

    /// The folds of the `open` scope at `depth`, which keeps them.
    pub(super) fn copy_folds(
        &mut self,
        (open, depth): (&mut Open, usize),
        replay: &mut Replay,
    ) -> Vec<Node> {
        let (top, mut nodes) = (open.children.as_mut().and_then(|it| it.top.take()), Vec::new());
        if let Some((top, table)) = top.zip(self.table.as_mut()) {
            table.unfold((top, depth as u32), false, &mut nodes);
        }
        self.add_folds(&nodes, (open, depth), replay);
        self.return_unused_table(replay);
        nodes
    }

    fn return_unused_table(&mut self, replay: &mut Replay) {
        if let Some(unused) = self.table.take_if(|table| table.line_bytes == 0) {
            replay.spares.take_back(*unused);
        }
    }

    /// Appends the folds of the `open` scope at `depth`. With `as_calls`, a fold of one call may
    /// become that call again.
    pub(super) fn push_folds(
        &mut self,
        (open, depth): (&mut Open, usize),
        as_calls: bool,
        replay: &mut Replay,
    ) {
        let top = open.children.as_mut().and_then(|children| children.top.take());
        let Some((top, table)) = top.zip(self.table.as_mut()) else { return };
        let first = self.frame.nodes.len();
        table.unfold((top, depth as u32), as_calls, &mut self.frame.nodes);
        for node in &self.frame.nodes[first..] {
            let site = replay.sites.of(node.site);
            self.node_bytes += bytes_of(node, site.line_bytes);
            if node.kind == Kind::Fold && node.calls() > node.untimed_calls() {
                replay.statistics.note_folded(site.name);
            }
        }
        self.return_unused_table(replay);
    }

    /// Takes the spare room for nodes, if `words` more may need it.
    pub(super) fn borrow_room(&mut self, words: usize, spares: &mut Spares) {
        let nodes = &mut self.frame.nodes;
        if nodes.len() + words / 2 > nodes.capacity() && spares.nodes.capacity() > nodes.capacity()
        {
            spares.nodes.append(nodes);
            std::mem::swap(nodes, &mut spares.nodes);
        }
    }

    /// Gives up the memory that is not in use. Call it when the thread has been read for now.
    pub(super) fn return_room(&mut self, spares: &mut Spares) {
        let nodes = &mut self.frame.nodes;
        // Moving many nodes to and fro would be costly. Their room counts as the draft's memory.
        if nodes.len() <= MOVED_NODES {
            if is_oversized(nodes) && nodes.capacity() > spares.nodes.capacity() {
                spares.nodes = std::mem::take(nodes);
                nodes.append(&mut spares.nodes);
            }
            trim(nodes);
        }
        trim(&mut self.frame.values);
        self.values.trim();
    }
}

/// Pins those of `nodes` at `depth` for which their parent's `quotas` have room.
fn pin_within_quota(
    nodes: &mut [Node],
    depth: u32,
    quotas: &mut [Quota],
    limits: &Limits,
    sites: &Sites,
) {
    for node in nodes.iter_mut().filter(|node| node.depth == depth) {
        let quota = usize::from(sites.of(node.site).quota);
        node.is_pinned |= quotas[quota].take(limits.children[quota], node.local_start_ns());
    }
}
