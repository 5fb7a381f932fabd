//! Builds one thread's frames from its begins and ends, and decides what to fold.
//!
//! Whether a call is folded is decided when it begins, so that its descendants can be summed in
//! place. One that then turns out long is *promoted*: it and its later children are written, while
//! its earlier children stay in the fold, on the same path. Every sum stays exact either way.

use profiler_log::{Detail, Frame, Kind, Node, PathId, Thread, Value};

use super::fold::{ANCHOR, Call, FoldTree, Place};
use super::futures::{Poll, Polls};
use super::quota::{CategoryQuotas, Quota};
use super::sites::KnownSite;
use super::values::ValueList;

/// A call longer than this is never folded.
const LONG_NS: u64 = 1_000_000;
/// What a [`Detail`] and its fields add to a line's weight.
const DETAIL_BYTES: usize = 400;
/// Vectors keep this much room however little they hold.
const KEPT_CAPACITY: usize = 16;

/// An open scope. It is small and `Copy`, because every scope passes through one.
#[derive(Clone, Copy)]
struct Open {
    site: KnownSite,
    start_ns: u64,
    children_ns: u64,
    quota: Quota,
    /// Where in the last fold tree it is summed, or [`ANCHOR`] if it is to be written.
    place: Place,
    /// It has an [`Extra`], and may have folds or category quotas hanging from it.
    has_extra: bool,
}

/// What few open scopes have.
#[derive(Default)]
struct Extra {
    resumed: bool,
    values: ValueList,
    detail: Option<Box<Detail>>,
}

/// How a scope ended.
#[derive(Clone, Copy, Default)]
pub(super) struct Outcome {
    pub(super) panicked: bool,
    pub(super) cancelled: bool,
    /// It is a poll that does not stand for its future.
    pub(super) is_poll: bool,
    /// It is the last poll of a future, and these are all of them.
    pub(super) completes: Option<Polls>,
}

pub(super) struct Tree {
    /// Folded scopes, if any, are the innermost ones.
    stack: Vec<Open>,
    /// By rising depth of their anchors.
    folds: Vec<FoldTree>,
    /// For each scope of `stack` that has one, in the same order.
    extras: Vec<Extra>,
    category_quotas: CategoryQuotas,
    frame: Frame,
    pending_bytes: usize,
    /// The start of what the next frame will cover.
    since_ns: u64,
}

impl Tree {
    pub(super) fn new(thread: Thread) -> Self {
        let mut frame = Frame::default();
        frame.thread = thread;
        Self {
            stack: Vec::new(),
            folds: Vec::new(),
            extras: Vec::new(),
            category_quotas: CategoryQuotas::default(),
            frame,
            pending_bytes: 0,
            since_ns: 0,
        }
    }

    #[inline(always)]
    pub(super) fn depth(&self) -> usize {
        self.stack.len()
    }

    /// About how much memory the ended scopes and values not yet in a frame take, with their text.
    #[inline(always)]
    pub(super) fn pending_bytes(&self) -> usize {
        self.pending_bytes
    }

    /// Since when there has been something to write, if there is.
    pub(super) fn unwritten_since_ns(&self) -> Option<u64> {
        (self.depth() > 0 || self.pending_bytes > 0).then_some(self.since_ns)
    }

    /// Whether a slice would say more than the last one did.
    pub(super) fn has_changed(&self) -> bool {
        self.pending_bytes > 0 || (self.depth() > 0 && !self.extra().is_some_and(|top| top.resumed))
    }

    /// Whether roots have been folded and not yet written.
    pub(super) fn has_loose_ends(&self) -> bool {
        self.folds.first().is_some_and(|folds| folds.depth == 0)
    }

    /// Opens a scope. With `fold_all`, it is folded whatever the quotas say.
    #[inline(always)]
    pub(super) fn begin(&mut self, site: KnownSite, now_ns: u64, fold_all: bool) {
        self.begin_under(site, None, now_ns, fold_all);
    }

    /// A begin and a plain end at once, if the scope is simply to be written. Most scopes are such
    /// leaves, and need no place on the stack. False, and nothing is done, otherwise.
    #[inline(always)]
    pub(super) fn try_leaf(&mut self, site: KnownSite, start_ns: u64, end_ns: u64) -> bool {
        let depth = self.depth() as u32 + 1;
        let Some(parent) = self.stack.last_mut() else { return false };
        let written = parent.place == ANCHOR
            && site.quota == 0
            && parent.quota.admit(site.max_children, start_ns);
        if written {
            parent.children_ns += end_ns - start_ns;
            self.pending_bytes += site.line_bytes as usize;
            push_in_place(&mut self.frame.nodes, || {
                Node::new(Kind::Call, site.id, depth, start_ns, end_ns)
            });
        }
        written
    }

    /// Whether the innermost scope is being folded.
    #[inline(always)]
    pub(super) fn is_folding(&self) -> bool {
        self.stack.last().is_some_and(|top| top.place != ANCHOR)
    }

    /// Takes a tight loop at several times the usual speed. The innermost scope, folded and just
    /// begun, ends and begins again for as long as `next` gives such an end and begin. It must
    /// give none later than the time that it is passed, by which a promotion could be due.
    #[inline(always)]
    pub(super) fn repeat(&mut self, mut next: impl FnMut(u64) -> Option<(u64, u64)>) {
        let (Some(top), Some(folds)) = (self.stack.last_mut(), self.folds.last_mut()) else {
            return;
        };
        let (deadline_ns, mut start_ns, mut sum_ns) = (top.start_ns + LONG_NS, top.start_ns, 0);
        let entry = folds.at(top.place);
        while let Some((end_ns, next_start_ns)) = next(deadline_ns) {
            let ns = end_ns - std::mem::replace(&mut start_ns, next_start_ns);
            let call =
                Call { busy_ns: ns, wall_ns: ns, self_ns: ns, panicked: false, cancelled: false };
            self.pending_bytes += entry.leave(end_ns, Some(call));
            sum_ns += ns;
        }
        top.start_ns = start_ns;
        if let [.., parent, _] = &mut self.stack[..] {
            parent.children_ns += sum_ns;
        }
    }

    /// Opens a poll, or a scope with `parent =`.
    pub(super) fn begin_with(
        &mut self,
        site: KnownSite,
        detail: Box<Detail>,
        now_ns: u64,
        fold_all: bool,
    ) {
        self.begin_under(site, detail.link.map(|link| link.path), now_ns, fold_all);
        if let Some(extra) = self.extra_mut() {
            extra.detail = Some(detail);
        }
    }

    #[inline(always)]
    fn begin_under(&mut self, site: KnownSite, under: Option<PathId>, now_ns: u64, fold_all: bool) {
        let mut place = ANCHOR;
        if let Some(above) = self.place_above(site, now_ns, fold_all) {
            if above == ANCHOR && self.folds.last().is_none_or(|it| it.depth != self.depth()) {
                self.add_fold_tree();
            }
            if let Some(folds) = self.folds.last_mut() {
                place = folds.enter(above, (site.id, under), now_ns, &mut self.pending_bytes);
            }
        }
        let quota = Quota::default();
        push_in_place(&mut self.stack, || Open {
            site,
            start_ns: now_ns,
            children_ns: 0,
            quota,
            place,
            has_extra: false,
        });
    }

    /// Below which place a new child of the innermost scope is folded, if it is.
    #[inline(always)]
    fn place_above(&mut self, site: KnownSite, now_ns: u64, fold_all: bool) -> Option<Place> {
        let Some(parent) = self.stack.last_mut() else {
            if self.pending_bytes == 0 {
                self.since_ns = now_ns;
            }
            return fold_all.then_some(ANCHOR);
        };
        let written = if parent.place == ANCHOR && site.quota == 0 {
            !fold_all && parent.quota.admit(site.max_children, now_ns)
        } else if parent.place != ANCHOR && now_ns - parent.start_ns <= LONG_NS {
            return Some(parent.place);
        } else {
            self.promote();
            !fold_all && self.admit_slowly(site, now_ns)
        };
        (!written).then_some(ANCHOR)
    }

    #[inline(never)]
    fn admit_slowly(&mut self, site: KnownSite, now_ns: u64) -> bool {
        let quota = match self.stack.last_mut() {
            Some(parent) if site.quota == 0 => &mut parent.quota,
            _ => {
                self.extra_mut();
                self.category_quotas.of(self.stack.len(), site.quota)
            }
        };
        quota.admit(site.max_children, now_ns)
    }

    #[cold]
    fn add_fold_tree(&mut self) {
        self.extra_mut();
        self.folds.push(FoldTree::new(self.depth()));
    }

    /// Has all open scopes written.
    #[inline(never)]
    fn promote(&mut self) {
        let folded = self.stack.iter_mut().rev().take_while(|open| open.place != ANCHOR);
        folded.for_each(|open| open.place = ANCHOR);
    }

    /// The innermost scope's extra, if it has one.
    #[inline(always)]
    fn extra(&self) -> Option<&Extra> {
        self.stack.last().filter(|top| top.has_extra).and_then(|_| self.extras.last())
    }

    /// The innermost scope's extra, made if missing.
    fn extra_mut(&mut self) -> Option<&mut Extra> {
        if !std::mem::replace(&mut self.stack.last_mut()?.has_extra, true) {
            self.extras.push(Extra::default());
        }
        self.extras.last_mut()
    }

    /// Whether the innermost scope can be ended by [`Self::end_plain`].
    #[inline(always)]
    pub(super) fn is_plain(&self) -> bool {
        self.stack.last().is_some_and(|top| !top.has_extra)
    }

    /// [`Self::end`] for a plain scope that returned: the same code, less what it cannot need.
    #[inline(always)]
    pub(super) fn end_plain(&mut self, now_ns: u64) -> bool {
        self.close(now_ns, Outcome::default(), None)
    }

    /// Ends the innermost scope. True if that completes a frame.
    pub(super) fn end(&mut self, now_ns: u64, outcome: Outcome) -> bool {
        let extra = if self.is_plain() { None } else { self.extras.pop() };
        self.close(now_ns, outcome, extra)
    }

    #[inline(always)]
    fn close(&mut self, now_ns: u64, outcome: Outcome, mut extra: Option<Extra>) -> bool {
        let depth = self.depth();
        let Some(Open { site, start_ns, children_ns, place, .. }) = self.stack.pop() else {
            return false;
        };
        let local_ns = now_ns - start_ns;
        if let Some(parent) = self.stack.last_mut() {
            parent.children_ns += local_ns;
        }
        let Outcome { panicked, cancelled, is_poll, completes } = outcome;
        let (start_ns, busy_ns, self_ns) = match completes {
            // Two threads' clocks may differ by a few nanoseconds.
            Some(all) => {
                (all.start_ns.min(now_ns.saturating_sub(all.busy_ns)), all.busy_ns, all.self_ns)
            }
            None => (start_ns, local_ns, local_ns - children_ns),
        };
        let wall_ns = now_ns - start_ns;
        if place != ANCHOR {
            if wall_ns > LONG_NS {
                self.promote();
            } else if let Some(folds) = self.folds.last_mut() {
                let call =
                    (!is_poll).then_some(Call { busy_ns, wall_ns, self_ns, panicked, cancelled });
                let entry = folds.at(place);
                self.pending_bytes += entry.leave(now_ns, call);
                if let Some(extra) = &mut extra {
                    extra.values.move_to(&mut entry.values, &mut self.frame.values);
                }
                return false;
            }
        }
        let kind = if is_poll { Kind::Poll } else { Kind::Call };
        let node = || {
            let mut node = Node::new(kind, site.id, depth as u32, start_ns, now_ns);
            (node.self_ns, node.panicked, node.cancelled) = (self_ns, panicked, cancelled);
            node
        };
        self.pending_bytes += site.line_bytes as usize;
        match extra {
            None => push_in_place(&mut self.frame.nodes, node),
            Some(Extra { resumed, mut values, mut detail }) => {
                let future = detail.as_mut().and_then(|detail| detail.future.as_mut());
                if let Some((future, all)) = future.zip(completes) {
                    (future.polls, future.busy_ns, future.last_poll_ns) =
                        (all.count, busy_ns, local_ns);
                }
                self.pending_bytes += detail.as_ref().map_or(0, |_| DETAIL_BYTES);
                self.category_quotas.forget(depth);
                let mut node = node();
                (node.resumed, node.detail) = (resumed, detail);
                self.push(node, &mut values);
            }
        }
        depth == 1
    }

    /// Appends `node`, after the folds that hang from it.
    fn push(&mut self, node: Node, values: &mut ValueList) {
        if let Some(folds) = self.folds.pop_if(|folds| folds.depth == node.depth as usize) {
            folds.emit(&mut self.frame);
        }
        values.assign(self.frame.nodes.len(), &mut self.frame.values);
        self.frame.nodes.push(node);
    }

    pub(super) fn value(&mut self, value: Value, line_bytes: u32) {
        if self.unwritten_since_ns().is_none() {
            self.since_ns = value.at_ns;
        }
        self.pending_bytes += line_bytes as usize + size_of::<Value>();
        self.extra_mut();
        match self.extras.last_mut() {
            Some(extra) => extra.values.push(&mut self.frame.values, value),
            None => self.frame.values.push(value),
        }
    }

    /// Gives the innermost scope an id.
    pub(super) fn mark(&mut self, id: u64) {
        if let Some(extra) = self.extra_mut() {
            extra.detail.get_or_insert_default().id = Some(id);
        }
    }

    /// The innermost scope, if it is a poll, as it would end at `now_ns`.
    pub(super) fn poll(&self, now_ns: u64) -> Option<Poll> {
        let future = self.extra()?.detail.as_ref()?.future?;
        let &Open { site, start_ns, children_ns, .. } = self.stack.last()?;
        let busy_ns = now_ns - start_ns;
        let own =
            Polls { site: site.key, count: 1, start_ns, busy_ns, self_ns: busy_ns - children_ns };
        Some(Poll { future: future.id, earlier_polls: future.polls, own })
    }

    /// The futures that are being polled.
    pub(super) fn open_futures(&self) -> impl Iterator<Item = u64> {
        self.extras.iter().filter_map(|extra| Some(extra.detail.as_ref()?.future?.id))
    }

    /// Completes a frame by adding the open scopes as `kind`.
    pub(super) fn slice(&mut self, kind: Kind, now_ns: u64) {
        let mut extras = Vec::with_capacity(self.depth());
        let mut open_child_ns = 0;
        for above in (0..self.depth()).rev() {
            let open = self.stack[above];
            let mut extra = self.extras.pop_if(|_| open.has_extra).unwrap_or_default();
            let mut node = Node::new(kind, open.site.id, above as u32 + 1, open.start_ns, now_ns);
            node.self_ns = node.self_ns.saturating_sub(open.children_ns + open_child_ns);
            open_child_ns = node.wall_ns();
            (node.resumed, node.detail) = (extra.resumed, extra.detail.clone());
            self.push(node, &mut extra.values);
            self.stack[above] = Open { place: ANCHOR, has_extra: true, ..open };
            extras.push(Extra { resumed: true, ..extra });
        }
        extras.reverse();
        (self.extras, self.since_ns) = (extras, now_ns);
    }

    /// Passes on the frame that [`Self::end`] or [`Self::slice`] completed, unless it is empty.
    #[inline]
    pub(super) fn take_frame(&mut self, emit: impl FnOnce(&Frame)) {
        if let Some(roots) = self.folds.pop() {
            self.prepend(roots);
        }
        if !(self.frame.nodes.is_empty() && self.frame.values.is_empty()) {
            emit(&self.frame);
        }
        self.frame.nodes.clear();
        self.frame.values.clear();
        self.pending_bytes = 0;
    }

    /// Folded roots go first, because a frame ends with the root that names it.
    #[cold]
    fn prepend(&mut self, roots: FoldTree) {
        let others = self.frame.nodes.len();
        roots.emit(&mut self.frame);
        let count = self.frame.nodes.len();
        self.frame.nodes.rotate_left(others);
        for node in self.frame.values.iter_mut().filter_map(|value| value.node.as_mut()) {
            *node = ((*node as usize + count - others) % count) as u32;
        }
    }

    /// Frees room that is far beyond what is in use, since the thread may now stay idle.
    pub(super) fn trim(&mut self) {
        fn trim<T>(items: &mut Vec<T>) {
            if items.capacity() > 4 * items.len() + KEPT_CAPACITY {
                items.shrink_to(2 * items.len() + KEPT_CAPACITY);
            }
        }
        trim(&mut self.stack);
        trim(&mut self.folds);
        trim(&mut self.extras);
        trim(&mut self.frame.nodes);
        trim(&mut self.frame.values);
    }
}

/// `Vec::push` builds its item on the stack and copies it in wide loads, which stall on the narrow
/// stores just made. This has the fields written straight to their place.
#[inline(always)]
fn push_in_place<T>(items: &mut Vec<T>, item: impl FnOnce() -> T) {
    items.extend(std::iter::once_with(item));
}
