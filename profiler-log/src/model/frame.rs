//! The unit that is written, read and counted: one piece of one thread's call tree.

use std::sync::Arc;

use crate::{Datum, Fold, Glimpse, Holder, Measures, PathId, SiteId, Usage, ValueSummary};

/// A poll that takes longer than this is a stall for all other futures of its thread.
pub const LONG_POLL_NS: u64 = 5_000_000;

/// A root scope with everything below it, or a slice of one.
///
/// `nodes` is a forest in post-order: children come before their parent, and a node's parent is
/// the next node of lesser depth. Ancestors that have not ended are present as [`Kind::Open`], so
/// a frame can be understood alone. At most one depth-1 node is a [`Kind::Call`], and it is last.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Frame {
    /// The thread that ran all of it.
    pub thread: Thread,
    /// The scopes, in post-order.
    pub nodes: Vec<Node>,
    /// The values, in the order in which they were recorded.
    pub values: Vec<Value>,
    /// With `PROFILER_KEEP`, summaries of the values that were not written one by one.
    pub summaries: Vec<ValueSummary>,
    /// What the thread was seen doing in a stall. A frame that has any holds nothing else, and says
    /// nothing about which scopes are open.
    pub glimpses: Vec<Glimpse>,
}

impl Frame {
    /// Whether it holds nothing.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
            && self.values.is_empty()
            && self.summaries.is_empty()
            && self.glimpses.is_empty()
    }

    /// Empties it, but keeps its thread.
    #[inline]
    pub fn clear(&mut self) {
        // Dropping a node is a call that is not inlined, and most nodes own nothing.
        self.nodes.drain(..).filter(|node| node.detail.is_none()).for_each(std::mem::forget);
        self.values.clear();
        self.summaries.clear();
        self.glimpses.clear();
    }

    /// Whether every node has a parent, and every value's node exists.
    pub(crate) fn is_well_formed(&self) -> bool {
        let has_node = |value: &Value| value.node.is_none_or(|it| (it as usize) < self.nodes.len());
        self.nodes.last().is_none_or(|root| root.depth == 1)
            && self.nodes.windows(2).all(|pair| pair[0].depth <= pair[1].depth + 1)
            && self.values.iter().all(has_node)
    }

    /// How many ended calls the frame holds, folded ones included.
    pub fn calls(&self) -> u64 {
        self.nodes.iter().map(Node::calls).fold(0, u64::saturating_add)
    }

    /// How many values it holds, summarised ones included.
    pub fn value_count(&self) -> u64 {
        self.summaries.iter().map(|it| it.count).fold(self.values.len() as u64, u64::saturating_add)
    }
}

/// One thread of one process.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Thread {
    /// Identifies the thread. `id` does not, because the system reuses it.
    pub key: u64,
    /// Tells its run from the others that one reader has read. `process` does not, because every
    /// run in a container can have the id 1.
    pub run_key: u32,
    /// The system's process id, or 0 if unknown.
    pub process: u32,
    /// The system's thread id.
    pub id: u64,
    /// Empty if the thread has none.
    pub name: Arc<str>,
    /// Which kinds of [`Usage`] it measures.
    pub measures: Measures,
}

impl Thread {
    /// A thread that measures only time.
    pub fn new(key: u64, process: u32, id: u64, name: &str) -> Self {
        Self { key, run_key: 0, process, id, name: name.into(), measures: Measures::default() }
    }
}

/// What a [`Node`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// One ended call. For a future, its last poll, which stands for the whole call.
    Call,
    /// A poll of a future that is not its last. It has children, but counts as no call.
    Poll,
    /// Any number of ended calls on one path; see [`Fold`].
    Fold,
    /// A scope that was still open at `end_ns`. It appears again in the thread's next frame.
    Open,
    /// A scope that was still open when its thread or the process ended.
    Unfinished,
}

/// A scope in a frame's tree. Times are nanoseconds of the monotonic clock.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Node {
    /// Its name and source.
    pub site: SiteId,
    /// 1 for a root.
    pub depth: u32,
    /// What it stands for.
    pub kind: Kind,
    /// A panic unwound through it.
    pub panicked: bool,
    /// A future that was dropped before it completed.
    pub cancelled: bool,
    /// It was held across an `.await`, and ended with the poll that it began in.
    pub cut_short: bool,
    /// It was [`Kind::Open`] in the thread's previous frame, which has its earlier children.
    pub resumed: bool,
    /// When it began. For a future's call, the first poll; for a fold, the earliest call.
    pub start_ns: u64,
    /// When it ended, never before `start_ns`.
    pub end_ns: u64,
    /// Its time less its children's on the same thread, over the whole call or fold.
    pub self_ns: u64,
    /// The fields that most nodes do not need.
    pub detail: Option<Box<Detail>>,
    /// Allocations that the replay holds here, so that a call which allocates needs no detail. They
    /// add to those in the detail.
    pub(crate) allocations: u16,
    pub(crate) allocated_bytes: u32,
    /// In the replay: the node and its descendants stay when their siblings are folded.
    pub(crate) is_pinned: bool,
    /// In the replay: the number by which its values refer to it, or 0 if it has none.
    pub(crate) tag: u32,
}

// Every call becomes a node, so its size decides how many fit in the cache.
const _: () = assert!(size_of::<Node>() <= 56);

impl Node {
    /// A node without children, flags or detail.
    #[inline]
    pub fn new(kind: Kind, site: SiteId, depth: u32, start_ns: u64, end_ns: u64) -> Self {
        let end_ns = end_ns.max(start_ns);
        Self {
            site,
            depth,
            kind,
            panicked: false,
            cancelled: false,
            cut_short: false,
            resumed: false,
            start_ns,
            end_ns,
            self_ns: end_ns - start_ns,
            detail: None,
            allocations: 0,
            allocated_bytes: 0,
            is_pinned: false,
            tag: 0,
        }
    }

    /// Whether it is an ended call without flags or detail, as nearly all nodes are.
    #[inline]
    pub fn is_plain(&self) -> bool {
        // Combined into one number, the four flags are tested with one load.
        let flags = [self.panicked, self.cancelled, self.cut_short, self.resumed].map(u8::from);
        self.kind == Kind::Call && u32::from_ne_bytes(flags) == 0 && self.detail.is_none()
    }

    /// Its fold, if it is a [`Kind::Fold`].
    #[inline]
    pub fn fold(&self) -> Option<&Fold> {
        self.detail.as_ref()?.fold.as_ref()
    }

    /// Its future, if it is a poll or the call of one.
    #[inline]
    pub fn future(&self) -> Option<&FutureCall> {
        self.detail.as_ref()?.future.as_ref()
    }

    /// The parent that it was given with `parent =`.
    #[inline]
    pub fn link(&self) -> Option<&Link> {
        self.detail.as_ref()?.link.as_ref()
    }

    /// See [`Detail::waited_ns`].
    #[inline]
    pub fn waited_ns(&self) -> u64 {
        self.detail.as_ref().map_or(0, |detail| detail.waited_ns)
    }

    /// What it used during its [busy time](Self::busy_ns), given the `measures` of its thread. For
    /// an open scope, that is everything since the scope began.
    #[inline(always)]
    pub fn usage(&self, measures: Measures) -> Usage {
        let mut usage = self.detail.as_ref().map(|detail| detail.usage).unwrap_or_default();
        usage.allocations += u64::from(self.allocations);
        usage.allocated_bytes += u64::from(self.allocated_bytes);
        usage.measured_by(measures)
    }

    /// What it used during its [local time](Self::local_ns). This is its share of its parent's usage.
    #[inline]
    pub fn local_usage(&self, measures: Measures) -> Usage {
        match self.detail.as_ref().and_then(|detail| detail.earlier_usage.as_deref()) {
            Some(earlier) => self.usage(measures).without(*earlier),
            None => self.usage(measures),
        }
    }

    /// The thread that had taken the lock, if the node is a long wait for one.
    #[inline]
    pub fn holder(&self) -> Option<&Holder> {
        self.detail.as_ref().filter(|it| it.future.is_none())?.holder.as_deref()
    }

    /// What kept the thread from this poll, if anything did. See [`Detail::holder`].
    #[inline]
    pub fn held_by(&self) -> Option<&Holder> {
        self.detail.as_ref().filter(|it| it.future.is_some())?.holder.as_deref()
    }

    /// Its detail, made if missing.
    pub fn detail_mut(&mut self) -> &mut Detail {
        self.detail.get_or_insert_default()
    }

    /// How many ended calls it stands for.
    #[inline]
    pub fn calls(&self) -> u64 {
        match self.kind {
            Kind::Call => 1,
            _ => self.fold().map_or(0, |fold| fold.count),
        }
    }

    /// How many of those calls were counted but not timed.
    #[inline]
    pub fn untimed_calls(&self) -> u64 {
        self.fold().filter(|fold| fold.is_untimed).map_or(0, |fold| fold.count)
    }

    /// Time from start to end; for a fold, the sum of that over its calls.
    #[inline]
    pub fn wall_ns(&self) -> u64 {
        self.fold().map_or(self.end_ns.saturating_sub(self.start_ns), |fold| fold.wall_ns)
    }

    /// Time inside the scope: for a future's call, that of all its polls.
    #[inline]
    pub fn busy_ns(&self) -> u64 {
        match (self.fold(), self.future()) {
            (Some(fold), _) => fold.total_ns,
            (_, Some(future)) if self.kind == Kind::Call => future.busy_ns,
            _ => self.wall_ns(),
        }
    }

    /// When its [local time](Self::local_ns) began. For a future's call, that is the start of its
    /// last poll.
    #[inline]
    pub fn local_start_ns(&self) -> u64 {
        self.end_ns.saturating_sub(self.local_ns())
    }

    /// The time that it takes of its parent in this frame. For a future's call, that is only the
    /// last poll.
    #[inline]
    pub fn local_ns(&self) -> u64 {
        match self.future() {
            Some(future) if self.kind == Kind::Call => future.last_poll_ns,
            _ => self.busy_ns(),
        }
    }
}

/// The rarely present parts of a [`Node`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Detail {
    /// The id by which a [`Link`] refers to this scope. It is unique within the process.
    pub id: Option<u64>,
    /// The parent given with `parent =`.
    pub link: Option<Link>,
    /// Set on every poll of a future.
    pub future: Option<FutureCall>,
    /// Set on a [`Kind::Fold`].
    pub fold: Option<Fold>,
    /// How long the thread waited for the writer directly in this scope, since the scope's last
    /// slice. It is part of the scope's duration, but not of its self time.
    pub waited_ns: u64,
    /// On a fold, how many of its calls `PROFILER_KEEP` would have written but for its rate limit.
    pub passed_over: u64,
    /// Read it through [`Node::usage`], which knows what the thread does not measure.
    pub usage: Usage,
    /// On a future's call, the part of `usage` that belongs to the polls before the last.
    pub earlier_usage: Option<Box<Usage>>,
    /// On a long wait for a lock, the thread that had taken the lock, if that is known.
    ///
    /// On a poll that its thread came to only after a long time without rest: that thread, the
    /// start of that time, and a path of one name for what took most of it.
    pub holder: Option<Box<Holder>>,
}

/// A scope's logical parent. It is either the one given with `parent =`, or, for a future that was
/// polled by several callers, the caller in which it spent most of its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Link {
    /// The parent's [`Detail::id`]; 0 if only the path is known, as on a fold.
    pub parent_id: u64,
    /// The parent's whole call path, so that a reader does not need the parent's frame.
    pub path: PathId,
}

impl Link {
    /// A link from its parts.
    pub fn new(parent_id: u64, path: PathId) -> Self {
        Self { parent_id, path }
    }
}

/// Which future a poll belongs to. In a frame, all fields but `id` are 0 except on the future's
/// [`Kind::Call`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FutureCall {
    /// The same on every poll; unique within the process.
    pub id: u64,
    /// How many polls it took.
    pub polls: u64,
    /// The time of all polls.
    pub busy_ns: u64,
    /// The time of the last poll, which ends at the node's `end_ns`.
    pub last_poll_ns: u64,
}

/// One `perf_value!`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Value {
    /// Its name and source.
    pub site: SiteId,
    /// When it was recorded.
    pub at_ns: u64,
    /// What was recorded.
    pub datum: Datum,
    /// The index in [`Frame::nodes`] of the scope that it was recorded in.
    pub node: Option<u32>,
}

impl Value {
    /// A value outside any scope.
    pub fn new(site: SiteId, at_ns: u64, datum: impl Into<Datum>) -> Self {
        Self { site, at_ns, datum: datum.into(), node: None }
    }
}

/// What is known to be missing from a log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loss {
    /// Scopes.
    pub scopes: u64,
    /// Values.
    pub values: u64,
}

impl Loss {
    /// A loss from its parts.
    pub fn new(scopes: u64, values: u64) -> Self {
        Self { scopes, values }
    }

    /// Whether nothing is missing.
    pub fn is_empty(self) -> bool {
        self == Self::default()
    }
}

impl std::ops::AddAssign for Loss {
    fn add_assign(&mut self, other: Self) {
        self.scopes = self.scopes.saturating_add(other.scopes);
        self.values = self.values.saturating_add(other.values);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Catalog, Site};

    /// Futures by their busy and wall times.
    fn fold_of(futures: &[[u64; 2]]) -> Fold {
        let (mut catalog, mut fold) = (Catalog::default(), Fold::default());
        let name = catalog.add_name("fetch");
        let site = catalog.add_site(Site::new(name, "", 0));
        for &[busy_ns, wall_ns] in futures {
            let mut call = Node::new(Kind::Call, site, 1, 0, wall_ns);
            call.detail_mut().future = Some(FutureCall { busy_ns, ..FutureCall::default() });
            fold.add(&call);
        }
        fold
    }

    #[test]
    fn wall_times_count_every_call_however_folds_are_merged() {
        let futures = [[7, 7], [9, 9], [2, 100], [1, 50], [9, 9]];
        assert_eq!(fold_of(&futures[..2]).wall_times, None);
        for split in 0..=futures.len() {
            let mut fold = fold_of(&futures[..split]);
            fold.merge(&fold_of(&futures[split..]));
            let wall = fold.wall_times.unwrap();
            assert_eq!([wall.min_ns, wall.max_ns, fold.min_ns, fold.max_ns], [7, 100, 1, 9]);
            let times = Vec::from_iter(wall.histogram.buckets());
            assert_eq!(times, [(7, 1), (9, 2), (50, 1), (100, 1)]);
        }
    }
}
