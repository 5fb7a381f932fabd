//! One thread's open scopes. It pairs begins with ends, and counts each call as it ends.

use super::attribution::Unassigned;
use super::draft::Children;
use super::futures::{Poll, Polls};
use super::sites::KnownSite;
use super::statistics::{Inclusive, Statistics};
use super::trim;
use crate::events::{Ending, SiteKey};
use crate::{Allocated, Catalog, Detail, Kind, Link, Measures, Node, PathId, Usage};

/// The caller's path of a poll is not looked up below this depth, nor once the catalog has this
/// many paths. That bounds the time and memory that futures can cost.
const MAX_PATH_DEPTH: usize = 128;
const MAX_PATHS: usize = 1 << 15;
/// Dropping a future that has completed takes less than this, even with cold caches.
const IDLE_POLL_NS: u64 = 100_000;

/// A scope that has begun and not ended, or the thread itself as the parent of its roots.
pub(super) struct Open {
    pub(super) site: KnownSite,
    pub(super) start_ns: u64,
    /// The time of its ended children, and of its waits for the writer. It is never more than the
    /// scope's age.
    pub(super) children_ns: u64,
    /// Its own allocations and those of its ended children.
    pub(super) allocated: Allocated,
    /// What makes recursion count once in the totals of the scope's name. It has two forms.
    ///
    /// Between [`Stack::resume`] and [`Stack::pause`], it is the name's totals without the calls
    /// that ended inside this scope. When the scope ends, the totals are set to that plus its own
    /// time.
    ///
    /// While the thread is paused, other threads change the totals. It is then the time of the
    /// calls that ended inside this scope, which they cannot change.
    pub(super) counted: Inclusive,
    /// How many children have ended in it. The count wraps.
    pub(super) child_count: u32,
    /// The index in the thread's draft at which its descendants begin.
    pub(super) first_node: u32,
    /// It will be written. If so, its callers will be too.
    pub(super) is_certain: bool,
    /// A slice has shown it, so it is also certain.
    pub(super) is_resumed: bool,
    /// With `PROFILER_KEEP`: it is a scope such as `main`, which will never be written with all its
    /// descendants. If so, its callers are such scopes too.
    pub(super) is_folding: bool,
    /// The program has called `keep` in it, so it is also certain.
    pub(super) is_kept: bool,
    /// It is timed although its site is counted.
    pub(super) is_sample: bool,
    /// Its call path, or the empty one until a poll inside the scope needs it.
    path: PathId,
    /// The usage in it is the scope's own and that of its ended children, without allocations.
    detail: Option<Box<Detail>>,
    pub(super) children: Option<Box<Children>>,
}

impl Open {
    #[inline(always)]
    pub(super) fn new(
        site: KnownSite,
        start_ns: u64,
        counted: Inclusive,
        first_node: usize,
    ) -> Self {
        Self {
            site,
            start_ns,
            children_ns: 0,
            allocated: Allocated::default(),
            counted,
            child_count: 0,
            first_node: first_node as u32,
            is_certain: false,
            is_resumed: false,
            is_folding: false,
            is_kept: false,
            is_sample: false,
            path: PathId::EMPTY,
            detail: None,
            children: None,
        }
    }

    /// Whether it would end as a node without detail, and leave nothing else to do.
    #[inline(always)]
    pub(super) fn is_plain(&self) -> bool {
        !(self.is_certain | self.is_sample)
            && self.detail.is_none()
            && self.children.is_none()
            && self.fits_node()
    }

    /// Whether a node has room for its allocations.
    #[inline(always)]
    fn fits_node(&self) -> bool {
        (self.allocated.count >> u16::BITS | self.allocated.bytes >> u32::BITS) == 0
    }

    /// Its node without the detail. The allocations are right only if it [fits](Self::fits_node).
    #[inline(always)]
    pub(super) fn plain_node(&self, kind: Kind, depth: usize, end_ns: u64) -> Node {
        Node {
            end_ns,
            self_ns: (end_ns - self.start_ns).saturating_sub(self.children_ns),
            allocations: self.allocated.count as u16,
            allocated_bytes: self.allocated.bytes as u32,
            ..Node::new(kind, self.site.id, depth as u32, self.start_ns, self.start_ns)
        }
    }

    fn node(&self, kind: Kind, depth: usize, end_ns: u64, detail: Option<Box<Detail>>) -> Node {
        let mut node = self.plain_node(kind, depth, end_ns.max(self.start_ns));
        (node.resumed, node.detail) = (self.is_resumed, detail);
        if node.detail.is_some() || !self.fits_node() {
            (node.allocations, node.allocated_bytes) = (0, 0);
            node.detail_mut().usage += self.allocated.into();
        }
        node
    }

    pub(super) fn usage(&self) -> Usage {
        let mut usage = self.detail.as_ref().map(|detail| detail.usage).unwrap_or_default();
        usage += self.allocated.into();
        usage
    }

    pub(super) fn add_usage(&mut self, mut usage: Usage) {
        let count = std::mem::take(&mut usage.allocations);
        self.allocate(count, std::mem::take(&mut usage.allocated_bytes));
        if usage != Usage::default() {
            self.detail_mut().usage += usage;
        }
    }

    #[inline(always)]
    pub(super) fn allocate(&mut self, count: u64, bytes: u64) {
        self.allocated.count = self.allocated.count.wrapping_add(count);
        self.allocated.bytes = self.allocated.bytes.wrapping_add(bytes);
    }

    /// Notes a child that has ended after `ns`.
    #[inline(always)]
    pub(super) fn add_child(&mut self, ns: u64) {
        self.children_ns += ns;
        self.child_count = self.child_count.wrapping_add(1);
    }

    pub(super) fn detail(&self) -> Option<&Detail> {
        self.detail.as_deref()
    }

    pub(super) fn detail_mut(&mut self) -> &mut Detail {
        self.detail.get_or_insert_default()
    }

    /// The parent that it was given.
    pub(super) fn link(&self) -> Option<Link> {
        self.detail()?.link
    }

    /// Subtracts `ns` that have passed by `now_ns` from its self time, as far as that goes. Returns how
    /// much it was.
    pub(super) fn subtract(&mut self, ns: u64, now_ns: u64) -> u64 {
        let ns = ns.min((now_ns - self.start_ns).saturating_sub(self.children_ns));
        self.children_ns += ns;
        ns
    }

    /// Subtracts a wait for the writer, which ended at `now_ns`, from its self time.
    pub(super) fn waited(&mut self, ns: u64, now_ns: u64) {
        self.detail_mut().waited_ns += self.subtract(ns, now_ns);
    }

    /// What it is as a poll that ends at `now_ns`, if it is a poll.
    pub(super) fn poll(&self, now_ns: u64) -> Option<Poll> {
        let (future, busy_ns) = (self.detail()?.future?, now_ns - self.start_ns);
        let mut own = Polls::one(self.site.key, self.start_ns, busy_ns, busy_ns - self.children_ns);
        (own.usage, own.is_kept) = (self.usage(), self.is_kept);
        own.ends_idly = busy_ns < IDLE_POLL_NS && self.child_count == 0 && self.children.is_none();
        Some(Poll { future: future.id, earlier_polls: future.polls, own })
    }

    /// Makes it an ordinary call, although it began as a poll.
    pub(super) fn forget_future(&mut self) {
        self.detail_mut().future = None;
        self.detail.take_if(|detail| **detail == Detail::default());
    }
}

/// The usage that a parent gets from its child. The child's `lacks` are not passed on: what the
/// thread had no room to record in the child, it records later in the parent.
fn for_parent(usage: Usage) -> Usage {
    Usage { lacks: Measures::default(), ..usage }
}

/// How a scope ended.
#[derive(Clone, Copy, Default)]
pub(super) struct Outcome {
    pub(super) panicked: bool,
    pub(super) cancelled: bool,
    pub(super) cut_short: bool,
    /// It is a poll and not the call of its future: either more polls follow, or some were lost.
    pub(super) is_poll: bool,
    /// If it is the last poll of a future, the sum of all the future's polls.
    pub(super) completes: Option<Polls>,
    /// The last poll only says that a span was closed. The span's time ended with the poll before.
    pub(super) closes_span: bool,
}

impl Outcome {
    /// The outcome of a scope that is not a poll.
    pub(super) fn of(ending: Ending) -> Self {
        let (panicked, cut_short) = (ending.has(Ending::PANICKED), ending.has(Ending::CUT_SHORT));
        Self { panicked, cut_short, ..Self::default() }
    }
}

/// One thread's open scopes. The times that its methods are given must never decrease.
pub(super) struct Stack {
    /// Indexed by depth, so the thread itself comes first. Never empty.
    pub(super) levels: Vec<Open>,
    /// [`Statistics::resets`] when this thread was last read.
    resets_seen: u64,
}

impl Stack {
    pub(super) fn new() -> Self {
        let thread = Open::new(KnownSite::THREAD, 0, Inclusive::default(), 0);
        let levels = vec![Open { is_certain: true, is_folding: true, ..thread }];
        Self { levels, resets_seen: 0 }
    }

    #[inline(always)]
    pub(super) fn depth(&self) -> usize {
        self.levels.len() - 1
    }

    /// The open scopes, outermost first.
    pub(super) fn scopes(&self) -> &[Open] {
        &self.levels[1..]
    }

    /// The innermost open scope.
    #[inline(always)]
    pub(super) fn top(&mut self) -> Option<&mut Open> {
        self.levels[1..].last_mut()
    }

    /// The innermost open scope, or else the thread.
    #[inline(always)]
    pub(super) fn innermost(&mut self) -> &mut Open {
        let depth = self.depth();
        &mut self.levels[depth]
    }

    /// Call it before reading this thread's words, and [`Self::pause`] after.
    pub(super) fn resume(&mut self, statistics: &mut Statistics) {
        if std::mem::replace(&mut self.resets_seen, statistics.resets) != statistics.resets {
            self.levels.iter_mut().for_each(|open| open.counted = Inclusive::default());
        }
        self.swap_counted(statistics);
    }

    pub(super) fn pause(&mut self, statistics: &mut Statistics) {
        self.swap_counted(statistics);
        trim(&mut self.levels);
    }

    /// Converts [`Open::counted`] to its other form. The two forms add up to the name's totals, so
    /// one subtraction works in both directions.
    fn swap_counted(&mut self, statistics: &mut Statistics) {
        for Open { site, counted, .. } in &mut self.levels[1..] {
            *counted = statistics.of(site.name).counted().without(*counted);
        }
    }

    pub(super) fn begin(
        &mut self,
        site: KnownSite,
        now_ns: u64,
        first_node: usize,
        statistics: &mut Statistics,
    ) {
        let counted = statistics.of(site.name).counted();
        self.levels.push(Open::new(site, now_ns, counted, first_node));
    }

    /// Notes that all open scopes will be written.
    pub(super) fn make_certain(&mut self) {
        let uncertain = self.levels.iter_mut().rev().take_while(|open| !open.is_certain);
        uncertain.for_each(|open| open.is_certain = true);
    }

    /// Divides among the open scopes what the thread has used in the `interval_ns` up to `now_ns`.
    pub(super) fn divide_usage(&mut self, usage: Usage, interval_ns: u64, now_ns: u64) {
        let mut unassigned = Unassigned::new(usage, interval_ns);
        for open in self.levels[1..].iter_mut().rev() {
            let age_ns = now_ns - open.start_ns;
            open.add_usage(unassigned.take(age_ns));
            if unassigned.is_empty() || age_ns >= interval_ns {
                break;
            }
        }
    }

    /// Ends the innermost scope and counts it. Returns it with its node.
    pub(super) fn end(
        &mut self,
        end_ns: u64,
        outcome: Outcome,
        statistics: &mut Statistics,
    ) -> Option<(Open, Node)> {
        let depth = Some(self.depth()).filter(|depth| *depth > 0)?;
        let mut open = self.levels.pop()?;
        let (ns, own_usage) = (end_ns - open.start_ns, for_parent(open.usage()));
        debug_assert!(open.children_ns <= ns);
        self.innermost().add_child(ns);
        if let Some(parent) = self.top() {
            parent.add_usage(own_usage);
        }
        let Outcome { panicked, cancelled, cut_short, is_poll, completes, closes_span } = outcome;
        let (kind, detail) = (if is_poll { Kind::Poll } else { Kind::Call }, open.detail.take());
        let mut node = open.node(kind, depth, end_ns, detail);
        (node.panicked, node.cancelled, node.cut_short) = (panicked, cancelled, cut_short);
        if let Some(all) = completes {
            let last_usage = if closes_span { Usage::default() } else { own_usage };
            let (detail, earlier) = (node.detail_mut(), for_parent(all.usage.without(last_usage)));
            (detail.usage, detail.id) = (all.usage, detail.id.or(all.mark));
            detail.earlier_usage = (earlier != Usage::default()).then(|| Box::new(earlier));
            // Two threads' clocks may differ by a few nanoseconds.
            node.start_ns = all.start_ns.min(end_ns.saturating_sub(all.busy_ns));
            (node.self_ns, open.is_kept) = (all.self_ns, open.is_kept || all.is_kept);
            let future = node.detail_mut().future.get_or_insert_default();
            (future.polls, future.busy_ns, future.last_poll_ns) = (all.count, all.busy_ns, ns);
            if closes_span {
                (future.polls, future.last_poll_ns) = (all.count - 1, 0);
                // Several threads may be in a span at once, so it can be busy for longer than it lasts.
                (node.start_ns, node.end_ns) = (all.start_ns.min(all.end_ns), all.end_ns);
            }
        }
        let totals = statistics.of(open.site.name);
        if is_poll {
            // The future's call will cover what has ended inside this poll.
            totals.set_counted(open.counted);
        } else {
            let allocated = node.usage(Measures::ALL).allocated();
            let before = open.counted.with_allocations(allocated.unwrap_or_default());
            totals.lacks_allocations |= allocated.is_none();
            totals.add(before, node.busy_ns(), node.wall_ns(), node.self_ns);
            totals.panics += u64::from(panicked);
            totals.cancelled += u64::from(cancelled);
            totals.cut_short += u64::from(cut_short);
        }
        Some((open, node))
    }

    /// The path of the innermost scope's caller. `None` if the scope was given a `parent =`, or if
    /// the path exceeds [`MAX_PATH_DEPTH`] or [`MAX_PATHS`].
    pub(super) fn caller_path(&mut self, catalog: &mut Catalog) -> Option<PathId> {
        let (top, ancestors) = self.levels[1..].split_last_mut()?;
        if top.link().is_some() || ancestors.len() > MAX_PATH_DEPTH {
            return None;
        }
        let known = ancestors.iter().rposition(|open| open.path != PathId::EMPTY);
        let mut path = known.map_or(PathId::EMPTY, |known| ancestors[known].path);
        for open in &mut ancestors[known.map_or(0, |known| known + 1)..] {
            if catalog.path_count() >= MAX_PATHS {
                return None;
            }
            let above = open.link().map_or(path, |link| link.path);
            path = catalog.add_path(Some(above), open.site.name);
            open.path = path;
        }
        Some(path)
    }

    /// The site and id of each future that is being polled, and not for the first time.
    pub(super) fn open_futures(&self) -> impl Iterator<Item = (SiteKey, u64)> {
        self.scopes().iter().filter_map(|open| {
            let future = open.detail()?.future?;
            (future.polls > 0).then_some((open.site.key, future.id))
        })
    }

    /// Each open scope with its node as it is at `now_ns`, innermost first. The last
    /// `unreported_ns` have had no reading yet, so the thread's state in that time is unknown.
    pub(super) fn open_nodes(
        &mut self,
        kind: Kind,
        now_ns: u64,
        unreported_ns: u64,
    ) -> impl Iterator<Item = (&mut Open, Node)> {
        let unknown_ns = if unreported_ns > Usage::STATE_ERROR_NS { unreported_ns } else { 0 };
        let (mut inner_usage, mut inner_ns) = (Usage { unknown_ns, ..Usage::default() }, 0);
        self.levels.iter_mut().enumerate().skip(1).rev().map(move |(depth, open)| {
            let mut node = open.node(kind, depth, now_ns, open.detail.clone());
            node.self_ns = node.self_ns.saturating_sub(inner_ns);
            if inner_usage != Usage::default() {
                node.detail_mut().usage += inner_usage;
            }
            inner_usage += for_parent(open.usage());
            inner_ns = node.wall_ns();
            // A wait for the writer appears in only one slice.
            if let Some(detail) = &mut open.detail {
                detail.waited_ns = 0;
            }
            (open, node)
        })
    }
}
