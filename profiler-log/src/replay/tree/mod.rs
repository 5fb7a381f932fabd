//! Builds one thread's frames from its ended calls, and decides which of them to fold.
//!
//! A call's fate is decided when it ends, because only then is its length known. Until then its
//! descendants wait at the end of the frame. If it is folded they are taken off again and folded
//! with it, so a call that is written always has all its own children.

mod keeping;

use std::sync::Arc;

use foldhash::HashMap;

pub(super) use keeping::OLD_NS;

use super::calls::PlainCall;
use super::fold::FoldTree;
use super::quota::{CategoryQuotas, Quota};
use super::sites::KnownSite;
use super::values::ValueList;
use super::{Options, Replay, Sink, trim};
use crate::{Frame, Kind, Measures, Node, SiteId, Thread, Value, push_in_place};
use keeping::Keeping;

/// Without `PROFILER_KEEP`, a call longer than this is never folded.
pub(super) const LONG_NS: u64 = 1_000_000;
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

/// What has been decided about a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    /// It is written if its parent is, and has room for it.
    Ordinary,
    /// It is written with its callers, but its children may be folded.
    Written,
    /// It is written with its callers and its descendants.
    Whole,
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
    /// Where its descendants begin.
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
    /// With `PROFILER_KEEP`: how many values it has had, and by site the index of the one that the
    /// next may replace.
    value_count: u32,
    latest_values: HashMap<SiteId, usize>,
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
    /// This many levels, from the thread's own, fold each ordinary child as it ends. The children
    /// of deeper ones wait for their parent, so that they are folded only once.
    folding_levels: usize,
    is_behind: bool,
    /// An end that leaves at most this many scopes open may complete a frame.
    due_depth: usize,
    /// Set with `PROFILER_KEEP`.
    keeping: Option<Box<Keeping>>,
    frame: Frame,
    /// False if the frame is known to have no folds.
    has_folds: bool,
    /// The nodes of the frame that have values, by rising index.
    node_values: Vec<(usize, ValueList)>,
    /// About how much memory the frame and the folds take, with their text.
    bytes: usize,
    /// The part of that in values, and in folds that are not nodes yet.
    other_bytes: usize,
    /// The part of that in values.
    value_bytes: usize,
    /// The start of what the next frame will cover.
    since_ns: u64,
}

impl Tree {
    pub(super) fn new(thread: Thread, replay: &Replay) -> Self {
        let (limits, now_ns) = (replay.limits.clone(), replay.timebase.now_ns());
        let keeping = replay.retention.as_ref().map(|_| Box::new(Keeping::new(now_ns)));
        Self {
            levels: vec![Level::default()],
            quota: Quota::default(),
            max_children: limits.children[0],
            max_bytes: limits.frame_bytes,
            limits,
            certain: 0,
            resumed: 0,
            folding_levels: keeping.is_some().into(),
            is_behind: false,
            due_depth: 0,
            keeping,
            frame: Frame { thread, ..Frame::default() },
            has_folds: false,
            node_values: Vec::new(),
            bytes: 0,
            other_bytes: 0,
            value_bytes: 0,
            since_ns: now_ns,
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
        if let Some(keeping) = &self.keeping {
            let is_busy = self.depth() > 0 || !self.frame.values.is_empty();
            let due_ns = is_busy.then_some(self.since_ns + SLICE_AGE_NS);
            return keeping.waiting_until_ns.or(due_ns).or(self.folds_due_ns(keeping));
        }
        let has_folded_roots = self.levels[0].extra.as_ref().is_some_and(|it| it.folds.is_some());
        match (self.depth(), self.pending_bytes()) {
            (0, 0) => None,
            (0, _) => Some(0),
            _ if has_folded_roots => Some(self.since_ns + FOLDED_ROOTS_AGE_NS),
            _ => Some(self.since_ns + SLICE_AGE_NS),
        }
    }

    /// How many open scopes, from the outermost, were open in the last slice.
    pub(super) fn resumed_scopes(&self) -> usize {
        self.resumed
    }

    /// Says that a slice of another process has shown that many of the open scopes.
    pub(super) fn set_resumed_scopes(&mut self, count: usize) {
        self.resumed = count.min(self.depth());
        self.set_certain(self.resumed);
    }

    pub(super) fn thread_key(&self) -> u64 {
        self.frame.thread.key
    }

    pub(super) fn measures(&self) -> Measures {
        self.frame.thread.measures
    }

    /// Whether a slice at `now_ns` would say more than the last one did.
    pub(super) fn has_changed(&self, now_ns: u64) -> bool {
        let has_news = !self.frame.nodes.is_empty() || !self.frame.values.is_empty();
        has_news || self.depth() > self.resumed || (self.bytes > 0 && self.are_folds_due(now_ns))
    }

    pub(super) fn are_folds_due(&self, now_ns: u64) -> bool {
        let keeping = self.keeping.as_ref();
        keeping.is_none_or(|it| self.folds_due_ns(it).is_some_and(|due_ns| now_ns >= due_ns))
    }

    /// Whether the innermost scope is certain to be written, and whether its parent folds it as
    /// it ends otherwise.
    pub(super) fn prospects(&self) -> (bool, bool) {
        (self.depth() <= self.certain, self.depth() <= self.folding_levels)
    }

    /// While the writer is behind, the scopes that are certain to be written fold all their short
    /// children. With `PROFILER_KEEP` there is no more to fold.
    pub(super) fn set_behind(&mut self, is_behind: bool) {
        self.is_behind = is_behind && self.keeping.is_none();
        self.set_certain(self.certain);
    }

    fn set_certain(&mut self, certain: usize) {
        self.certain = certain;
        self.folding_levels = match self.keeping {
            Some(_) => self.folding_levels.min(self.levels.len()),
            None => usize::from(self.is_behind) * (certain + 1),
        };
    }

    /// Whether the last end may have made a frame due.
    #[inline(always)]
    pub(super) fn needs_attention(&self) -> bool {
        self.depth() <= self.due_depth && (self.has_ended_root() || self.has_awaited_end())
            || self.is_too_large()
    }

    /// Whether a root has ended and is to be written, which completes a frame.
    #[inline(always)]
    pub(super) fn has_ended_root(&self) -> bool {
        self.depth() == 0 && !self.frame.nodes.is_empty()
    }

    /// Whether the scopes that a slice has been put off for have ended.
    #[inline]
    pub(super) fn has_awaited_end(&self) -> bool {
        let is_put_off = self.keeping.as_ref().is_some_and(|it| it.waiting_until_ns.is_some());
        is_put_off && self.depth() <= self.due_depth
    }

    #[inline(always)]
    pub(super) fn is_too_large(&self) -> bool {
        self.bytes > self.max_bytes
    }

    /// Whether [`Self::before_root`] is due if a scope begins now.
    #[inline(always)]
    pub(super) fn awaits_root(&self) -> bool {
        self.depth() == 0 && !(self.is_folding() && self.bytes > 0)
    }

    /// Call it when a root begins. Folded roots and values outside any scope must not wait for
    /// that root to end, unless more roots are about to be folded.
    #[inline(always)]
    pub(super) fn before_root(&mut self, now_ns: u64, replay: &mut Replay, sink: Sink) {
        if self.bytes > 0 {
            self.hand_on(Some(now_ns), replay, sink);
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

    /// A begin and a plain end at once, of an [ordinary](Fate::Ordinary) call.
    #[inline(always)]
    pub(super) fn leaf(&mut self, site: &KnownSite, start_ns: u64, end_ns: u64) {
        if self.admit(site, start_ns) {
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

    /// How many more ordinary leaves of `site` will all be written or all be folded, and before
    /// when they have to end for that.
    #[inline]
    pub(super) fn room_for_leaves(&self, site: &KnownSite) -> (usize, u64) {
        if self.needs_attention() {
            (0, 0)
        } else if self.is_folding() {
            (usize::MAX, u64::MAX)
        } else if site.quota != 0 || self.depth() == 0 {
            (0, 0)
        } else if self.quota.left == 0 {
            (usize::MAX, self.quota.until_ns)
        } else {
            let fitting = (self.max_bytes - self.bytes) / site.line_bytes as usize;
            (fitting.min(self.quota.left as usize), self.quota.until_ns)
        }
    }

    /// Adds leaves, by their starts and ends, for which there is [`Self::room_for_leaves`].
    #[inline]
    pub(super) fn leaves(&mut self, site: &KnownSite, spans: &[[u64; 2]]) {
        if spans.is_empty() {
            return;
        }
        if self.is_folding() || self.quota.left == 0 {
            return self.fold_leaves(site.id, spans);
        }
        let depth = self.levels.len();
        self.frame.nodes.extend(spans.iter().map(|&[start_ns, end_ns]| {
            node_of(PlainCall { site: *site, start_ns, end_ns, self_ns: end_ns - start_ns }, depth)
        }));
        self.quota.left -= spans.len() as u32;
        self.bytes += spans.len() * site.line_bytes as usize;
    }

    #[inline(always)]
    fn add_other_bytes(&mut self, bytes: usize) {
        (self.bytes, self.other_bytes) = (self.bytes + bytes, self.other_bytes + bytes);
    }

    /// [`Self::fold_from`] for leaves that are not in the frame.
    #[inline(never)]
    fn fold_leaves(&mut self, site: SiteId, spans: &[[u64; 2]]) {
        let depth = self.depth();
        let folds = self.levels[depth].folds(depth);
        let bytes_before = folds.bytes();
        folds.add_leaves(site, spans);
        let bytes = folds.bytes() - bytes_before;
        self.add_other_bytes(bytes);
    }

    /// [`Self::end`] for an ordinary call without flags or detail.
    #[inline(always)]
    pub(super) fn end_plain(&mut self, call: PlainCall) {
        let depth = self.depth();
        let level = &self.levels[depth];
        if level.extra.is_some() || depth <= self.certain || self.is_folding() {
            return self.end(call.site, node_of(call, depth), Fate::Ordinary);
        }
        let start = level.start;
        self.pop();
        self.push_plain(call);
        if !self.admit(&call.site, call.start_ns) {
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
    pub(super) fn end(&mut self, site: KnownSite, node: Node, fate: Fate) {
        let depth = self.depth();
        debug_assert_eq!(node.depth as usize, depth);
        if fate != Fate::Ordinary {
            self.make_certain();
        }
        let (is_certain, start) = (depth <= self.certain, self.levels[depth].start);
        // Not `start_ns`, which for a future is that of its first poll.
        let began_ns = node.end_ns - node.local_ns();
        self.push(node, site.line_bytes, is_certain.then_some(fate), true);
        self.pop();
        self.resumed = self.resumed.min(depth - 1);
        self.set_certain(self.certain.min(depth - 1));
        if !self.admit(&site, began_ns) && !is_certain {
            self.fold_from(start, depth - 1);
        }
    }

    /// Whether the innermost level folds each ordinary child as it ends.
    #[inline(always)]
    fn is_folding(&self) -> bool {
        self.levels.len() <= self.folding_levels
    }

    /// Whether the innermost level may write one more child.
    #[inline(always)]
    fn admit(&mut self, site: &KnownSite, now_ns: u64) -> bool {
        if self.is_folding() {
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
    fn make_certain(&mut self) {
        if self.is_behind {
            for depth in (self.certain + 1..self.levels.len()).rev() {
                self.fold_from(self.levels[depth].start, depth);
            }
        }
        self.set_certain(self.depth());
    }

    /// Takes the nodes from `start` on off the frame, and folds them below the level at `depth`.
    #[inline(never)]
    fn fold_from(&mut self, start: Mark, depth: usize) {
        let Frame { nodes, values, .. } = &mut self.frame;
        if start.nodes == nodes.len() {
            return;
        }
        let folds = self.levels[depth].folds(depth);
        let (bytes_before, mut summary_bytes, mut has_summarised) = (folds.bytes(), 0, false);
        let mut end = nodes.len();
        while let Some((index, own)) = self.node_values.last_mut().filter(|it| it.0 >= start.nodes)
        {
            folds.add_all(&nodes[*index + 1..end]);
            let entry = folds.add(&nodes[*index]);
            match &mut self.keeping {
                Some(keeping) => {
                    own.drain(values, |value| summary_bytes += keeping.summarise(value))
                }
                None => own.move_to(&mut entry.values, values),
            }
            (end, has_summarised) = (*index, self.keeping.is_some());
            self.node_values.pop();
        }
        folds.add_all(&nodes[start.nodes..end]);
        nodes.truncate(start.nodes);
        self.other_bytes += folds.bytes() - bytes_before + summary_bytes;
        self.bytes = start.node_bytes + self.other_bytes;
        if has_summarised {
            self.drop_last_gone_values();
        }
    }

    /// Appends the node of an open scope's level, after that level's folds if they are wanted. It
    /// has a `fate` if it is certain to be written.
    fn push(&mut self, mut node: Node, line_bytes: u32, fate: Option<Fate>, with_folds: bool) {
        let depth = node.depth as usize;
        node.resumed = depth <= self.resumed;
        fate.into_iter().for_each(|fate| self.settle_descendants(depth, fate));
        let (other_bytes, is_folding) = (self.other_bytes, depth < self.folding_levels);
        if with_folds || !is_folding {
            self.push_folds(depth);
        }
        self.bytes += line_bytes as usize + node.detail.as_ref().map_or(0, |_| DETAIL_BYTES);
        let values = self.levels[depth].extra.as_mut().map(|it| std::mem::take(&mut it.values));
        if let Some(values) = values.filter(|values| !values.is_empty()) {
            self.node_values.push((self.frame.nodes.len(), values));
        }
        let is_routine = is_folding && node.kind != Kind::Call;
        self.frame.nodes.push(node);
        if fate.is_some() && self.keeping.is_some() {
            let free_bytes = if is_routine { usize::MAX } else { other_bytes - self.other_bytes };
            self.note_kept(self.levels[depth].start, free_bytes);
        }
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
        if self.depth() == 0 && self.bytes == 0 {
            self.since_ns = value.at_ns;
        }
        let Some(value) = self.replace_latest_value(value) else { return };
        // A text is held once in the frame, and may take three times its size in a line.
        let text_bytes = 4 * value.datum.text().map_or(0, str::len);
        let bytes = line_bytes as usize + size_of::<Value>() + text_bytes;
        self.add_other_bytes(bytes);
        self.value_bytes += bytes;
        match &mut self.levels[1..] {
            [] => self.frame.values.push(value),
            [.., top] => {
                top.extra.get_or_insert_default().values.push(&mut self.frame.values, value);
            }
        }
    }

    /// Completes a frame with the nodes of the open scopes, innermost first.
    pub(super) fn slice(
        &mut self,
        open: impl Iterator<Item = (Fate, Node)>,
        now_ns: u64,
        with_folds: bool,
    ) {
        self.make_certain();
        open.for_each(|(fate, node)| self.push(node, 0, Some(fate), with_folds));
        (self.resumed, self.since_ns, self.due_depth) = (self.depth(), now_ns, 0);
        self.keeping.iter_mut().for_each(|keeping| keeping.waiting_until_ns = None);
    }

    /// Passes on the frame that a root's end or a slice has completed, unless it is empty. With
    /// `PROFILER_KEEP`, folded roots and summaries go along only if `folds_at_ns` is given.
    #[inline(never)]
    pub(super) fn hand_on(&mut self, folds_at_ns: Option<u64>, replay: &mut Replay, sink: Sink) {
        debug_assert_eq!(self.certain, self.depth());
        // Folded roots go first, because a frame ends with the root that names it.
        let others = self.frame.nodes.len();
        if folds_at_ns.is_some() || self.keeping.is_none() {
            self.push_folds(0);
        }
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
        self.finish_kept_frame(folds_at_ns);
        if !self.frame.is_empty() {
            sink(&self.frame, catalog);
        }
        self.frame.clear();
        self.other_bytes -= std::mem::take(&mut self.value_bytes);
        self.bytes = self.other_bytes;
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
