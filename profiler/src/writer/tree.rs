//! Builds one thread's frames from its begins and ends, and decides what to fold.
//!
//! Whether a call is folded is decided when it begins, so that its descendants can be summed in
//! place. One that then turns out long is *promoted*: it and its later children are written, while
//! its earlier children stay in the fold, on the same path. Every sum stays exact either way.

use profiler_log::{Detail, Frame, Kind, Node, Thread, Value};

use super::fold::{ANCHOR, Call, FoldTree, Place};
use super::futures::{Poll, Polls};
use super::sites::KnownSite;
use super::values::ValueList;

/// A call longer than this is never folded.
const LONG_NS: u64 = 1_000_000;
const QUOTA_WINDOW_NS: u64 = 1_000_000_000;
/// What a [`Detail`] and its fields add to a line's weight.
const DETAIL_BYTES: usize = 400;
/// Vectors keep this much room however little they hold.
const KEPT_CAPACITY: usize = 16;

/// Children written in the current second of one parent.
#[derive(Clone, Copy, Default)]
struct Quota {
    since_ns: u64,
    used: u32,
}

impl Quota {
    #[inline(always)]
    fn admit(&mut self, limit: u32, now_ns: u64) -> bool {
        if self.used == 0 || now_ns - self.since_ns >= QUOTA_WINDOW_NS {
            *self = Self { since_ns: now_ns, used: 0 };
        }
        let admitted = self.used < limit;
        self.used += u32::from(admitted);
        admitted
    }
}

struct Open {
    site: KnownSite,
    start_ns: u64,
    children_ns: u64,
    quota: Quota,
    /// Where in the last fold tree it is summed, or [`ANCHOR`] if it is to be written.
    place: Place,
    resumed: bool,
    values: ValueList,
    detail: Option<Box<Detail>>,
}

/// How a scope ended.
#[derive(Clone, Copy)]
pub(super) struct Outcome {
    /// False for a poll that does not stand for its future.
    pub(super) is_call: bool,
    pub(super) panicked: bool,
    pub(super) cancelled: bool,
}

impl Outcome {
    #[inline(always)]
    pub(super) fn call(panicked: bool) -> Self {
        Self { is_call: true, panicked, cancelled: false }
    }
}

pub(super) struct Tree {
    /// Folded scopes, if any, are the innermost ones.
    stack: Vec<Open>,
    /// By rising depth of their anchors.
    folds: Vec<FoldTree>,
    /// For categories with a limit of their own: the parent's depth, which quota, and its state.
    category_quotas: Vec<(usize, u16, Quota)>,
    /// Set between [`Self::complete_future`] and the end that follows.
    completed: Option<Polls>,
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
            category_quotas: Vec::new(),
            completed: None,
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
        self.pending_bytes > 0 || self.stack.last().is_some_and(|top| !top.resumed)
    }

    /// Whether roots have been folded and not yet written.
    pub(super) fn has_loose_ends(&self) -> bool {
        self.folds.first().is_some_and(|folds| folds.depth == 0)
    }

    /// Opens a scope. With `fold_all`, it is folded whatever the quotas say.
    #[inline(always)]
    pub(super) fn begin(
        &mut self,
        site: KnownSite,
        now_ns: u64,
        detail: Option<Box<Detail>>,
        fold_all: bool,
    ) {
        let mut above = self.stack.last().map_or(ANCHOR, |parent| parent.place);
        if above != ANCHOR
            && self.stack.last().is_some_and(|parent| now_ns - parent.start_ns > LONG_NS)
        {
            self.promote();
            above = ANCHOR;
        }
        if self.stack.is_empty() && self.pending_bytes == 0 {
            self.since_ns = now_ns;
        }
        let mut place = ANCHOR;
        if above != ANCHOR || fold_all || !self.admit(site, now_ns) {
            if above == ANCHOR && self.folds.last().is_none_or(|folds| folds.depth != self.depth())
            {
                self.folds.push(FoldTree::new(self.depth()));
            }
            let key = (site.id, detail.as_ref().and_then(|detail| Some(detail.link?.path)));
            if let Some(folds) = self.folds.last_mut() {
                place = folds.enter(above, key, now_ns, &mut self.pending_bytes);
            }
        }
        let (quota, values) = Default::default();
        self.stack.push(Open {
            site,
            start_ns: now_ns,
            children_ns: 0,
            quota,
            place,
            resumed: false,
            values,
            detail,
        });
    }

    /// Whether the innermost scope may have one more child of `site` written.
    #[inline(always)]
    fn admit(&mut self, site: KnownSite, now_ns: u64) -> bool {
        match self.stack.last_mut() {
            None => true,
            Some(parent) if site.quota == 0 => parent.quota.admit(site.max_children, now_ns),
            Some(_) => self.category_quota(site.quota).admit(site.max_children, now_ns),
        }
    }

    #[inline(never)]
    fn category_quota(&mut self, quota: u16) -> &mut Quota {
        let (depth, quotas) = (self.stack.len(), &mut self.category_quotas);
        let newer = quotas.iter().rev().take_while(|it| it.0 == depth).position(|it| it.1 == quota);
        if newer.is_none() {
            quotas.push((depth, quota, Quota::default()));
        }
        let position = quotas.len() - 1 - newer.unwrap_or(0);
        &mut quotas[position].2
    }

    /// Has all open scopes written.
    #[cold]
    fn promote(&mut self) {
        let folded = self.stack.iter_mut().rev().take_while(|open| open.place != ANCHOR);
        folded.for_each(|open| open.place = ANCHOR);
    }

    /// Ends the innermost scope. True if that completes a frame.
    #[inline(always)]
    pub(super) fn end(&mut self, now_ns: u64, outcome: Outcome) -> bool {
        let Some(mut open) = self.stack.pop() else { return false };
        let local_ns = now_ns - open.start_ns;
        if let Some(parent) = self.stack.last_mut() {
            parent.children_ns += local_ns;
        }
        let (start_ns, busy_ns, self_ns) = match self.completed.take() {
            Some(whole) => (whole.start_ns, whole.busy_ns, whole.self_ns),
            None => (open.start_ns, local_ns, local_ns - open.children_ns),
        };
        let (wall_ns, Outcome { is_call, panicked, cancelled }) = (now_ns - start_ns, outcome);
        if open.place != ANCHOR {
            if wall_ns > LONG_NS {
                self.promote();
            } else if let Some(folds) = self.folds.last_mut() {
                if is_call {
                    let call = Call { busy_ns, wall_ns, self_ns, panicked, cancelled };
                    folds.count(open.place, call, &mut self.pending_bytes);
                }
                folds.leave(open.place, now_ns, &mut open.values, &mut self.frame.values);
                return false;
            }
        }
        let depth = self.depth() + 1;
        while self.category_quotas.pop_if(|quota| quota.0 >= depth).is_some() {}
        let kind = if is_call { Kind::Call } else { Kind::Poll };
        let mut node = Node::new(kind, open.site.id, depth as u32, start_ns, now_ns);
        (node.self_ns, node.panicked, node.cancelled) = (self_ns, panicked, cancelled);
        (node.resumed, node.detail) = (open.resumed, open.detail);
        self.pending_bytes +=
            open.site.line_bytes as usize + node.detail.as_ref().map_or(0, |_| DETAIL_BYTES);
        self.push(node, &mut open.values);
        depth == 1
    }

    /// Appends `node`, after the folds that hang from it.
    #[inline(always)]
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
        match self.stack.last_mut() {
            Some(open) => open.values.push(&mut self.frame.values, value),
            None => self.frame.values.push(value),
        }
    }

    /// Gives the innermost scope an id.
    pub(super) fn mark(&mut self, id: u64) {
        if let Some(open) = self.stack.last_mut() {
            open.detail.get_or_insert_default().id = Some(id);
        }
    }

    #[inline(always)]
    pub(super) fn is_in_poll(&self) -> bool {
        self.stack
            .last()
            .and_then(|open| open.detail.as_ref())
            .is_some_and(|it| it.future.is_some())
    }

    /// The innermost scope, if it is a poll, as it would end at `now_ns`.
    pub(super) fn poll(&self, now_ns: u64) -> Option<Poll> {
        let Open { site, start_ns, children_ns, detail, .. } = self.stack.last()?;
        let (future, busy_ns) = (detail.as_ref()?.future?, now_ns - start_ns);
        let own = Polls {
            site: site.key,
            count: 1,
            start_ns: *start_ns,
            busy_ns,
            self_ns: busy_ns - children_ns,
        };
        Some(Poll { future: future.id, earlier_polls: future.polls, own })
    }

    /// Makes the innermost scope, a poll about to end, stand for its `whole` future.
    pub(super) fn complete_future(&mut self, mut whole: Polls, now_ns: u64) {
        let Some(open) = self.stack.last_mut() else { return };
        // Two threads' clocks may differ by a few nanoseconds.
        whole.start_ns = whole.start_ns.min(now_ns.saturating_sub(whole.busy_ns));
        if let Some(future) = open.detail.as_mut().and_then(|detail| detail.future.as_mut()) {
            (future.polls, future.busy_ns) = (whole.count, whole.busy_ns);
            future.last_poll_ns = now_ns - open.start_ns;
        }
        self.completed = Some(whole);
    }

    /// The futures that are being polled.
    pub(super) fn open_futures(&self) -> impl Iterator<Item = u64> {
        self.stack.iter().filter_map(|open| Some(open.detail.as_ref()?.future?.id))
    }

    /// Completes a frame by adding the open scopes as `kind`.
    pub(super) fn slice(&mut self, kind: Kind, now_ns: u64) {
        let mut stack = std::mem::take(&mut self.stack);
        let mut open_child_ns = 0;
        for (above, open) in stack.iter_mut().enumerate().rev() {
            let mut node = Node::new(kind, open.site.id, above as u32 + 1, open.start_ns, now_ns);
            node.self_ns = node.self_ns.saturating_sub(open.children_ns + open_child_ns);
            open_child_ns = node.wall_ns();
            (node.resumed, node.detail) = (open.resumed, open.detail.clone());
            (open.resumed, open.place) = (true, ANCHOR);
            self.push(node, &mut open.values);
        }
        (self.stack, self.since_ns) = (stack, now_ns);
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
        trim(&mut self.frame.nodes);
        trim(&mut self.frame.values);
    }
}
