//! Builds one thread's frames from its ended calls, and decides which of them to fold.
//!
//! Whether a call is folded is decided when it ends, because only then is its length known. Until
//! then its descendants wait at the end of the frame. If it is folded, they are removed and folded
//! with it. So a call that is written has its own children, one by one or in folds of its own.
//!
//! This file has the data, and the begin and end of any scope. `plain` has shortcuts for plain
//! calls, `folding` folds, `keeping` adds what `PROFILER_KEEP` needs, and `frames` decides when a
//! frame is emitted.

mod fold_tree;
mod folding;
mod frames;
mod keeping;
mod plain;
mod quota;
mod value_list;

use std::sync::Arc;

use foldhash::HashMap;

pub(super) use keeping::OLD_NS;

use super::sites::KnownSite;
use super::{Options, Replay, trim};
use crate::{Frame, Kind, Measures, Node, SiteId, Thread, Value, push_in_place};
use fold_tree::FoldTree;
pub use frames::SLICE_AGE_NS;
use keeping::KeepState;
use quota::{CategoryQuotas, Quota};
use value_list::ValueList;

/// Without `PROFILER_KEEP`, a call longer than this is never folded.
pub(super) const LONG_NS: u64 = 1_000_000;
/// About how much memory a node's detail adds, with its fields in the text.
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
pub(super) enum Decision {
    /// The call is written if its parent is, and if the parent's quota allows it.
    MayFold,
    /// The call and its callers are written. Its children may be folded.
    Write,
    /// The call and its callers are written, and so are its descendants that are not yet folded.
    WriteSubtree,
}

/// A position in the frame that is being built.
#[derive(Clone, Copy, Default)]
struct Position {
    /// How many nodes come before it.
    nodes: usize,
    /// The memory of the nodes before it.
    node_bytes: usize,
}

/// An open scope, or the thread itself as the parent of its roots.
#[derive(Default)]
struct Level {
    /// Where its descendants begin.
    start: Position,
    /// The parent's [`Tree::quota`] when this scope began. It is restored at the end.
    parents_quota: Quota,
    extra: Option<Box<LevelExtra>>,
}

impl Level {
    /// Its folds, made if missing. `depth` is its own.
    #[inline(always)]
    fn folds(&mut self, depth: usize) -> &mut FoldTree {
        self.extra.get_or_insert_default().folds.get_or_insert_with(|| FoldTree::new(depth))
    }
}

/// The parts of a [`Level`] that most levels do not need.
#[derive(Default)]
struct LevelExtra {
    /// The values that were recorded directly in the scope.
    values: ValueList,
    /// Its folded children.
    folds: Option<FoldTree>,
    category_quotas: CategoryQuotas,
    /// With `PROFILER_KEEP`, how many values the scope has recorded.
    value_count: u32,
    /// With `PROFILER_KEEP`, by site: the index in the frame of the value that the next one may
    /// replace.
    latest_values: HashMap<SiteId, usize>,
}

/// One thread's frame in progress. [`Self::check_invariants`] checks what the fields' comments
/// state.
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
    /// This many open scopes, from the outermost, were open in the last slice. At most `certain`.
    resumed: usize,
    /// This many levels, from the thread's own, fold each child as it ends, unless it must be
    /// written. The children of deeper levels wait for their parent's end, so that they are folded
    /// only once. At most the number of levels.
    folding_levels: usize,
    /// See [`Self::set_behind`].
    is_behind: bool,
    /// An end that leaves at most this many scopes open may complete a frame. It is 0 unless a
    /// slice has been put off.
    due_depth: usize,
    /// Set with `PROFILER_KEEP`.
    keeping: Option<Box<KeepState>>,
    frame: Frame,
    /// False if the frame is known to have no folds.
    has_folds: bool,
    /// The index and the values of each node that has any. The indices ascend.
    node_values: Vec<(usize, ValueList)>,
    /// About how much memory the frame and the folds take, with their text.
    bytes: usize,
    /// The part of `bytes` that is not in nodes: values, summaries and the levels' folds.
    other_bytes: usize,
    /// The part of `other_bytes` that is in values.
    value_bytes: usize,
    /// The start of the time that the frame covers.
    since_ns: u64,
}

impl Tree {
    pub(super) fn new(thread: Thread, replay: &Replay) -> Self {
        let (limits, now_ns) = (replay.limits.clone(), replay.timebase.now_ns());
        let keeping = replay.retention.as_ref().map(|_| Box::new(KeepState::new(now_ns)));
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

    /// How many open scopes, from the outermost, were open in the last slice.
    pub(super) fn resumed_scopes(&self) -> usize {
        self.resumed
    }

    /// In a recovery: notes that the log already shows this many of the open scopes.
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

    #[inline(always)]
    fn position(&self) -> Position {
        Position { nodes: self.frame.nodes.len(), node_bytes: self.bytes - self.other_bytes }
    }

    #[inline(always)]
    pub(super) fn begin(&mut self) {
        let start = self.position();
        let parents_quota = std::mem::take(&mut self.quota);
        push_in_place(&mut self.levels, || Level { start, parents_quota, extra: None });
    }

    #[inline(always)]
    fn add_other_bytes(&mut self, bytes: usize) {
        (self.bytes, self.other_bytes) = (self.bytes + bytes, self.other_bytes + bytes);
    }

    #[inline(always)]
    fn pop(&mut self) {
        if let Some(level) = self.levels.pop() {
            self.quota = level.parents_quota;
        }
    }

    /// Ends the innermost scope, which `node` stands for.
    #[inline(never)]
    pub(super) fn end(&mut self, site: KnownSite, node: Node, decision: Decision) {
        let depth = self.depth();
        debug_assert_eq!(node.depth as usize, depth);
        if decision != Decision::MayFold {
            self.make_certain();
        }
        let (is_certain, start) = (self.is_certain(), self.levels[depth].start);
        // For a future, `start_ns` would be the start of its first poll.
        let began_ns = node.local_start_ns();
        self.push(node, site.line_bytes, is_certain.then_some(decision), true);
        self.pop();
        self.resumed = self.resumed.min(depth - 1);
        self.set_certain(self.certain.min(depth - 1));
        if !self.take_quota(&site, began_ns) && !is_certain {
            self.fold_from(start, depth - 1);
        }
    }

    /// Appends the node for a level, after the level's folds. A folding level keeps its folds for
    /// later, unless `with_folds` is set. `decision` is `Some` if the node is certain to be
    /// written.
    fn push(
        &mut self,
        mut node: Node,
        line_bytes: u32,
        decision: Option<Decision>,
        with_folds: bool,
    ) {
        let depth = node.depth as usize;
        node.resumed = depth <= self.resumed;
        decision.into_iter().for_each(|decision| self.fold_unkept_descendants(depth, decision));
        let (other_bytes, is_folding) = (self.other_bytes, depth < self.folding_levels);
        if with_folds || !is_folding {
            self.push_folds(depth);
        }
        self.bytes += line_bytes as usize + node.detail.as_ref().map_or(0, |_| DETAIL_BYTES);
        let values = self.levels[depth].extra.as_mut().map(|it| std::mem::take(&mut it.values));
        if let Some(values) = values.filter(|values| !values.is_empty()) {
            self.node_values.push((self.frame.nodes.len(), values));
        }
        // An open scope such as `main` is written again in every slice, so the budget of
        // `PROFILER_KEEP` is not charged for it.
        let is_routine = is_folding && node.kind != Kind::Call;
        self.frame.nodes.push(node);
        if decision.is_some() && self.keeping.is_some() {
            let free_bytes = if is_routine { usize::MAX } else { other_bytes - self.other_bytes };
            self.note_kept(self.levels[depth].start, free_bytes);
        }
    }

    /// Adds a value to the innermost scope, or to the frame itself if no scope is open.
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

    fn check_invariants(&self) {
        debug_assert!(self.resumed <= self.certain && self.certain <= self.depth());
        debug_assert!(self.folding_levels <= self.levels.len());
        debug_assert!(self.value_bytes <= self.other_bytes && self.other_bytes <= self.bytes);
        debug_assert!(self.node_values.last().is_none_or(|it| it.0 < self.frame.nodes.len()));
    }

    /// Frees spare capacity. Call it when the thread has been read for now.
    pub(super) fn trim(&mut self) {
        self.check_invariants();
        trim(&mut self.levels);
        trim(&mut self.node_values);
        trim(&mut self.frame.nodes);
        trim(&mut self.frame.values);
    }
}
